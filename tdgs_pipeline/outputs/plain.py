"""Writing the plain layout."""

from pathlib import Path

import h5py
import numpy as np

from tdgs_pipeline.core.excerpt import tiles
from tdgs_pipeline.core.labels import Labels
from tdgs_pipeline.core.shot import BLOCK_SAMPLES, Shot
from tdgs_pipeline.outputs.hdf5 import as_stored_text, new_hdf5, storable


def write_plain(path: Path | str, shot: Shot, labels: Labels | None = None) -> None:
    """Write a shot's whole record, block by block and atomically, with its labels if any."""
    with new_hdf5(path) as file:
        fill_axes(file, shot)
        signals = file.create_dataset("signals", shot.samples.shape, shot.read(slice(0, 1), slice(0, 1)).dtype)
        for rows, columns in tiles(shot.samples):
            signals[rows, columns] = shot.read(rows, columns)
        if labels is None:
            return
        file["incorrect"] = np.asarray(labels.incorrect, dtype=np.int8)
        if labels.faults is not None:
            file["planted_fault"] = as_stored_text([fault or "" for fault in labels.faults])
        if labels.spans_s is not None:
            file["planted_span"] = labels.spans_s


def fill_axes(file: h5py.Group, shot: Shot) -> None:
    """Put `time`, `channels` and the shot's id into an open file."""
    length = shot.samples.shape[1]
    time = file.create_dataset("time", (length,), np.float64)
    time.attrs["units"] = "s"
    for start in range(0, length, BLOCK_SAMPLES):
        stop = min(start + BLOCK_SAMPLES, length)
        time[start:stop] = shot.time.read(start, stop)
    file["channels"] = as_stored_text(shot.channels)
    if shot.id:
        file.attrs["shot"] = storable(shot.id)
