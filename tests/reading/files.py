"""Small files for the tests of reading."""

import h5py
import numpy as np

from tdgs_pipeline.core.reading import Reading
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
