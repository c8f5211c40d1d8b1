"""A file cannot make us read outside its folder, or run its pickles."""

import json
import os
import pickle
import warnings

import h5py
import numpy as np
import pytest

from tdgs_pipeline.core.errors import InputError, TdgsWarning
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.reading.inputs import LocalInput
from tdgs_pipeline.reading.shots import read_shots
from tests.reading.files import TIME, hdf5, noise, only_shot, plain
from tests.reading.writers import WRITERS

SIGNALS = noise(4, 200)


def by_link(file, target):
    file["signals"] = h5py.ExternalLink(f"{target}.h5", "/signals")


def by_soft_link(file, target):
    file["hop"] = h5py.ExternalLink(f"{target}.h5", "/")
    file["signals"] = h5py.SoftLink("/hop/signals")


def by_storage(file, target):
    file.create_dataset("signals", SIGNALS.shape, "f4", external=[(f"{target}.bin", 0, SIGNALS.nbytes)])


def by_virtual(file, target):
    layout = h5py.VirtualLayout(SIGNALS.shape, "f4")
    layout[:] = h5py.VirtualSource(f"{target}.h5", "signals", SIGNALS.shape)
    file.create_virtual_dataset("signals", layout)


WAYS = [by_link, by_soft_link, by_storage, by_virtual]


def samples_in(folder):
    hdf5(folder / "samples.h5", {"signals": SIGNALS})
    SIGNALS.tofile(folder / "samples.bin")


def pointing(path, way, target):
    with h5py.File(hdf5(path, {"time": TIME}), "a") as file:
        way(file, target)
    return path


@pytest.mark.parametrize("way", WAYS)
def test_samples_in_the_folder_are_followed(tmp_path, way):
    samples_in(tmp_path / "parts")
    path = pointing(tmp_path / "a.h5", way, "parts/samples")

    np.testing.assert_array_equal(only_shot(path).read(), SIGNALS)
    assert [file.stem for file in LocalInput(str(path)).open(Reading()).linked] == ["samples"]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("route", ["parent", "absolute", "symlink", "working folder"])
def test_samples_outside_are_not(tmp_path, monkeypatch, way, route):
    samples_in(tmp_path)
    monkeypatch.chdir(tmp_path)
    target = {"parent": "../samples", "absolute": tmp_path / "samples", "symlink": "up/samples"}.get(route, "samples")
    path = pointing(tmp_path / "shots/a.h5", way, target)
    (tmp_path / "shots/up").symlink_to(tmp_path)

    with pytest.raises(InputError, match=r"outside the file's folder|which is missing"):
        read_shots(path)


@pytest.mark.parametrize("first", [by_link, by_virtual])
@pytest.mark.parametrize("second", WAYS)
def test_a_file_in_the_folder_cannot_lead_out_either(tmp_path, first, second):
    samples_in(tmp_path)
    pointing(tmp_path / "shots/relay.h5", second, "../samples")

    with pytest.raises(InputError, match=r"outside the file's folder|yet another place"):
        read_shots(pointing(tmp_path / "shots/a.h5", first, "relay"))


def test_an_unrelated_broken_link_is_only_a_warning(tmp_path):
    path = plain(tmp_path / "a.h5", circle=h5py.SoftLink("/circle"))

    with pytest.warns(TdgsWarning, match="/circle is a link that runs in a circle"):
        assert only_shot(path).channels == tuple("abcd")


def test_a_zarr_store_cannot_link_outside(tmp_path):
    store = WRITERS["zarr_2"](tmp_path, SIGNALS, TIME, "abcd")
    chunk = store / "sxr/brightness/0.0"
    chunk.symlink_to(chunk.rename(tmp_path / "elsewhere"))

    with pytest.raises(InputError, match="leads outside the store"):
        read_shots(store)


class LeavesTrace:
    def __init__(self, trace):
        self.trace = str(trace)

    def __reduce__(self):
        return os.mkdir, (self.trace,)


def pickled_npz(folder, payload):
    np.savez(folder / "a.npz", data=np.array([payload]))
    return folder / "a.npz"


def pickled_zarr(folder, payload):
    store = WRITERS["zarr_2"](folder, SIGNALS, TIME, "abcd")
    described = store / "sxr/brightness/.zarray"
    described.write_text(json.dumps(json.loads(described.read_text()) | {"compressor": {"id": "pickle"}}))
    described.with_name("0.0").write_bytes(pickle.dumps(payload))
    return store


def pickled_table(folder, payload):
    import pandas

    with warnings.catch_warnings(action="ignore"):
        pandas.DataFrame(SIGNALS.T).to_hdf(folder / "a.h5", key="ece", format="table")
    with h5py.File(folder / "a.h5", "a") as file:
        file["ece"].attrs["info"] = np.bytes_(pickle.dumps(payload, protocol=0))
    return folder / "a.h5"


@pytest.mark.parametrize("write", [pickled_npz, pickled_zarr, pickled_table])
def test_nothing_is_unpickled(tmp_path, write):
    path = write(tmp_path, LeavesTrace(tmp_path / "trace"))

    with pytest.raises(InputError, match="pickle"):
        only_shot(path).read()
    assert not (tmp_path / "trace").exists()
