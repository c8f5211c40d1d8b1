"""Stored arrays as the (channel, time) samples of a shot. None of them reads anything until asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.shot import Samples
from tdgs_pipeline.reading.tree import Node


@dataclass(frozen=True, eq=False)
class Matrix:
    """One (channel, time) node."""

    node: Node

    @property
    def shape(self) -> tuple[int, int]:
        return self.node.shape[0], self.node.shape[1]

    @property
    def grain(self) -> tuple[int, int]:
        rows, columns = self.node.chunks or (self.shape[0] if self.node.column_major else 1, 1)
        return min(rows, self.shape[0]), min(columns, self.shape[1])

    def read(self, rows: slice, columns: slice) -> NDArray[Any]:
        return self.node[rows, columns]


@dataclass(frozen=True, eq=False)
class Stack:
    """A series for each channel, or None for an empty one. Short ones end in NaN.

    If they are the rows of one `padded` matrix, blocks are read from that at once.
    """

    series: Sequence[Node | None]
    length: int
    padded: Node | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.series), self.length

    @cached_property
    def grain(self) -> tuple[int, int]:
        stored = list(filter(None, self.series))
        rows, columns = max(node.chunk_mates for node in stored), max((node.chunks or (1,))[0] for node in stored)
        return min(rows, self.shape[0]), min(columns, self.length)

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.result_type(*{node.dtype for node in self.series if node})

    def read(self, rows: slice, columns: slice) -> NDArray[Any]:
        chosen, wanted = self.series[rows], range(self.shape[1])[columns]
        if len(chosen) == 1 and chosen[0] and chosen[0].size == self.length:
            return chosen[0][columns].astype(self.dtype, copy=False)[None]
        block = self.padded[rows, columns] if self.padded else np.empty((len(chosen), len(wanted)), self.dtype)
        for line, node in zip(block, chosen, strict=True):
            stored = range(wanted.start, min(wanted.stop, node.size if node else 0), wanted.step)
            if node and stored and not self.padded:
                line[: len(stored)] = node[stored.start : stored.stop : stored.step]
            line[len(stored) :] = np.nan
        return block


@dataclass(frozen=True, eq=False)
class Picked:
    """The first `length` samples of some rows of `source`, in rising order."""

    source: Samples
    rows: Sequence[int]
    length: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.length

    @property
    def grain(self) -> tuple[int, int]:
        return min(self.source.grain[0], len(self.rows)), min(self.source.grain[1], self.length)

    def read(self, rows: slice, columns: slice) -> NDArray[Any]:
        chosen, columns = self.rows[rows], slice(*columns.indices(self.length))
        runs = np.split(np.array(chosen, dtype=int), np.flatnonzero(np.diff(chosen) > self.source.grain[0]) + 1)
        blocks = [self._read_run(run, columns) for run in runs]
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)

    def _read_run(self, run: NDArray[np.int_], columns: slice) -> NDArray[Any]:
        """Rows that lie so close that it is cheapest to read those between them too."""
        block = self.source.read(slice(int(run[0]), int(run[-1]) + 1) if len(run) else slice(0, 0), columns)
        return block if len(block) == len(run) else block[run - run[0]]
