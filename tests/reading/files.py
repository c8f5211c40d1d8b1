"""Small files for the tests of reading."""

import warnings

import h5py
import numpy as np

from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.reading.inspection import inspect
from tdgs_pipeline.reading.shots import read_shots

TIME = 0.1 + np.arange(200) / 1000


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def hdf5(path, content, **root_attrs):
    """Write {path: values}, where values may come as (values, attrs), and (None, attrs) is a group."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.attrs.update(root_attrs)
        for name, entry in content.items():
            values, attrs = entry if isinstance(entry, tuple) else (entry, {})
            if values is None:
                file.require_group(name)
            else:
                file[name] = values
            if attrs:
                file[name].attrs.update(attrs)
    return path


def plain(path, channels=("a", "b", "c", "d"), **more):
    return hdf5(path, {"signals": noise(len(channels), 200), "time": TIME, "channels": list(channels), **more})


def only_shot(path, **reading):
    (shot,) = read_shots(path, Reading(**reading))
    return shot


def arrays(path, **reading):
    return {shot.array: shot for shot in read_shots(path, Reading(**reading))}


def times(shot):
    return shot.time.read(0, shot.samples.shape[1])


def assert_its_machine_file_reads_it(path, folder, **given):
    """The same shots and labels, with no guess and no warning."""

    def described(reading):
        shots = read_shots(path, reading)
        return [(s.id, s.array, s.channels, s.window, s.skipped, s.read(columns=slice(None)), times(s)) for s in shots]

    with warnings.catch_warnings(action="ignore"):
        first, expected = inspect(path, Reading(**given)), described(Reading(**given))
    (folder / "printed.yaml").write_text(first.machine_file, encoding="utf-8")
    reading = Reading.from_yaml(folder / "printed.yaml")

    np.testing.assert_equal(described(reading), expected)
    again = inspect(path, reading)
    assert [(array.guessed, array.labels) for array in again.arrays] == [((), array.labels) for array in first.arrays]
    assert (again.warnings, again.machine_file) == ((), first.machine_file)
