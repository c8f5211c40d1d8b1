"""Writing the plain layout."""

from pathlib import Path

import h5py
import numpy as np

from tdgs_pipeline.core.labels import Labels
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.io.atomic import replacing


def write_plain(path: Path | str, shot: Shot, labels: Labels | None = None) -> None:
    """Write a shot's whole record, block by block and atomically, with its labels if any."""
    with replacing(Path(path)) as partial, h5py.File(partial, "w") as file:
        fill_plain(file, shot)
        if labels is None:
            return
        file["incorrect"] = np.asarray(labels.incorrect, dtype=np.int8)
        if labels.faults is not None:
            file["planted_fault"] = as_stored_text([fault or "" for fault in labels.faults])
        if labels.spans_s is not None:
            file["planted_span"] = labels.spans_s


def fill_plain(file: h5py.Group, shot: Shot) -> None:
    """Put `signals`, `time`, `channels` and the shot's id into an open file."""
    length = shot.samples.shape[1]
    signals = file.create_dataset("signals", shot.samples.shape, shot.read(columns=slice(0, 1)).dtype)
    time = file.create_dataset("time", (length,), np.float64)
    time.attrs["units"] = "s"
    for columns in shot.column_blocks((0, length)):
        signals[:, columns] = shot.read(columns=columns)
        time[columns] = shot.time.read(columns.start, columns.stop)
    file["channels"] = as_stored_text(shot.channels)
    if shot.id:
        file.attrs["shot"] = shot.id


def as_stored_text(texts: "list[str] | tuple[str, ...]") -> np.ndarray:
    """Texts as an array that h5py stores as UTF-8."""
    return np.array([str(text) for text in texts], dtype=h5py.string_dtype())
