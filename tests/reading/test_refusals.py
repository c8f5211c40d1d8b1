"""Damaged, locked and oversized files get one line each."""

import fcntl
import os
import re
import struct
import sys
import zlib
from subprocess import PIPE, Popen
from zipfile import ZipFile

import h5py
import numpy as np
import pytest

from tdgs_pipeline.core.errors import InputError
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.core.shot import MAX_CHANNELS
from tdgs_pipeline.reading.inputs import LocalInput
from tdgs_pipeline.reading.shots import read_shots
from tests.reading.files import TIME, hdf5, noise, only_shot, plain
from tests.reading.writers import WRITERS


def refused(path, cause):
    return pytest.raises(InputError, match=rf"^{re.escape(str(path))}: [^\n]*{cause}[^\n]*$")


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "is empty"), (b"time,a,b\n", "is not an HDF5"), (b"CDF\x01" * 9, "is damaged")]
)
def test_a_file_of_the_wrong_type(tmp_path, content, cause):
    (tmp_path / "a.h5").write_bytes(content)

    with refused(tmp_path / "a.h5", cause):
        read_shots(tmp_path / "a.h5")


def test_what_is_no_file(tmp_path):
    os.mkfifo(tmp_path / "pipe.h5")

    for name, cause in [("absent.h5", "No such file"), ("pipe.h5", "not a regular file")]:
        with refused(tmp_path / name, cause):
            read_shots(tmp_path / name)


def test_a_locked_file(tmp_path):
    with plain(tmp_path / "a.h5").open() as writer:
        fcntl.flock(writer, fcntl.LOCK_EX)
        with refused(tmp_path / "a.h5", "is locked"):
            read_shots(tmp_path / "a.h5")


@pytest.mark.parametrize(
    "layout", ["plain", "netcdf", "matlab_v5", "matlab_v73", "npz", "imas_hdf5", "zarr_2", "zarr_3"]
)
def test_a_truncated_input(tmp_path, layout):
    path = WRITERS[layout](tmp_path, noise(4, 2000), np.arange(2000) / 1e3, "abcd")
    largest = max(path.rglob("*"), key=lambda file: file.stat().st_size) if path.is_dir() else path
    os.truncate(largest, largest.stat().st_size // 2)

    with refused(path, "(truncated|damaged)"):
        only_shot(path).read()


def test_a_damaged_chunk_is_reported_when_it_is_read(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["time"] = TIME
        file.create_dataset("signals", data=noise(4, 200), chunks=(1, 200), compression=1)
        file["signals"].id.write_direct_chunk((2, 0), b"not deflate")
    shot = only_shot(tmp_path / "a.h5")

    with refused(tmp_path / "a.h5", "/signals is damaged"):
        shot.read()


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ((64, 10**12), "samples per channel, over the limit"),
        ((MAX_CHANNELS + 1, 10**5), "channels, over the limit"),
        ((4096, 10**9), "samples in all, over the limit"),
        ((64, 10**9), "never written"),
    ],
)
@pytest.mark.parametrize("name", ["signals", "ece"])
def test_declared_sizes_are_refused(tmp_path, name, shape, cause):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset(name, shape, "f4", chunks=(1, 4096))
        file.create_dataset("time", shape[1:], "f8", chunks=(4096,))

    with refused(tmp_path / "a.h5", cause):
        read_shots(tmp_path / "a.h5")


def test_the_most_channels_are_read(tmp_path):
    path = hdf5(tmp_path / "a.h5", {"ece": noise(MAX_CHANNELS, 20), "time": TIME[:20]})

    assert only_shot(path).samples.shape == (MAX_CHANNELS, 20)


def test_a_matlab_file_that_would_unpack_to_too_much(tmp_path):
    variable = zlib.compress(struct.pack("<II", 14, 2**32 - 8))
    header = b"MATLAB 5.0".ljust(124) + b"\0\1IM"
    (tmp_path / "a.mat").write_bytes(header + 2 * (struct.pack("<II", 15, len(variable)) + variable))

    with refused(tmp_path / "a.mat", "over the limit of 4 GiB"):
        read_shots(tmp_path / "a.mat")


def test_a_zip_archive_that_is_no_npz_file(tmp_path):
    with ZipFile(tmp_path / "shot.zarr.zip", "w") as archive:
        archive.writestr("zarr.json", "{}")

    with refused(tmp_path / "shot.zarr.zip", "Unpack it"):
        read_shots(tmp_path / "shot.zarr.zip")


@pytest.mark.usefixtures("hdf5_without_locks")
def test_a_file_system_without_locks(tmp_path):
    np.testing.assert_array_equal(only_shot(plain(tmp_path / "a.h5")).read(), noise(4, 200))


WRITER = """
import sys, h5py, numpy as np
with h5py.File(sys.argv[1], "w", libver="latest") as file:
    signals = file.create_dataset("signals", data=np.ones((4, 210)), maxshape=(4, None))
    file.create_dataset("time", data=np.arange(200.0), maxshape=(None,))
    file.swmr_mode = True
    for _ in range(2):
        print(flush=True)
        input()
        signals.resize(300, axis=1)
        signals.flush()
"""


def test_a_file_that_is_still_growing_is_read_as_it_was(tmp_path):
    with Popen([sys.executable, "-c", WRITER, tmp_path / "a.h5"], stdin=PIPE, stdout=PIPE, bufsize=0) as writer:
        writer.stdout.readline()
        contents = LocalInput(str(tmp_path / "a.h5")).open(Reading())
        writer.stdin.write(b"\n")
        writer.stdout.readline()
        values = contents.arrays[0].read().read(columns=slice(None))
        writer.stdin.write(b"\n")

    assert contents.is_growing
    np.testing.assert_array_equal(values, np.ones((4, 200)))
