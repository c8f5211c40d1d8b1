"""Files to shots."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tdgs_pipeline.core.errors import InputError
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.core.shot import Shot, numbered_channels
from tdgs_pipeline.core.timebase import StoredTime
from tdgs_pipeline.io.formats.hdf5 import open_hdf5
from tdgs_pipeline.io.search import Input

OUTPUT_MARK = "tdgs_output"


@dataclass(frozen=True, eq=False)
class _Matrix:
    values: Any

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    @property
    def grain(self) -> tuple[int, int]:
        return self.values.chunks or (1, 1)

    def read(self, rows: slice, columns: slice) -> Any:
        return self.values[rows, columns]


def read_shots(path: Path | str, reading: Reading | None = None) -> list[Shot]:
    """Every array of channels in a file. Samples are read on demand."""
    return read_input(Input(Path(path)), reading)


def read_input(source: Input, reading: Reading | None = None) -> list[Shot]:
    """As `read_shots`, but empty for an input that a search should skip."""
    try:
        tree = open_hdf5(source.path)
    except OSError as error:
        raise InputError(f"{source.path}: cannot be read: {error}") from error
    if not source.named and ("/signals" not in tree.nodes or OUTPUT_MARK in tree.groups["/"]):
        return []
    if "/signals" not in tree.nodes:
        raise InputError(f"{source.path}: holds no array of channels.")
    signals, time, names = tree.nodes["/signals"].values, tree.nodes["/time"].values, tree.nodes.get("/channels")
    channels = tuple(names.values.asstr()[()]) if names else numbered_channels(len(signals))
    window = None
    if reading and reading.window_s:
        first, last = reading.window_s
        window = (
            0 if first is None else int(np.searchsorted(time, first)),
            len(time) if last is None else int(np.searchsorted(time, last, "right")),
        )
    shot = [source.path.stem, *re.findall(r"\d+", source.path.stem)][-1]
    return [Shot(_Matrix(signals), StoredTime(time), channels, shot, "/signals", str(source.path), window)]
