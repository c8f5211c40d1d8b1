"""Traces reduced to their minimum and maximum per pixel, so that a spike of one sample still shows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.core.tiles import tiles

_MOST_BINS = 900
_FEWEST_BINS = 128
_BINS_IN_ALL = 400_000
_BRIEF_SHARE = 0.03
_LARGEST = 1e300


@dataclass(frozen=True, eq=False)
class Envelope:
    """(N, bins) extremes over the judged time, NaN where a bin has no sample, and the time of each bin's middle."""

    low: NDArray[np.float64]
    high: NDArray[np.float64]
    time_s: NDArray[np.float64]
    start: int
    samples_per_bin: int

    def bins_of(self, span: tuple[int, int]) -> slice:
        """The bins that a half-open range of samples touches."""
        first, last = (max(0, index - self.start) / self.samples_per_bin for index in span)
        return slice(math.floor(first), math.ceil(last))

    @cached_property
    def ranges(self) -> NDArray[np.float64]:
        """(N, 2): the least and the greatest sample of each channel, or zeros."""
        return self._ranges_without(0)

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        """(2, N, bins): `low` and `high`, from 0 to 1 over each channel's own range."""
        bottom, top = self.ranges[:, :1], self.ranges[:, 1:]
        return (np.stack([self.low, self.high]) - bottom) / np.where(top > bottom, top - bottom, 1)

    def shared_range(self, rows: Sequence[int], guests: Sequence[int] = ()) -> tuple[float, float]:
        """A range on which the channels in `rows` can be compared.

        It leaves out a brief peak that would flatten them, such as a disruption, and widens only a little for `guests`.
        """
        ranges = self.ranges
        if 0 < np.ptp(self._bulk[[*rows]]) < np.ptp(ranges[[*rows]]) / 2:
            ranges = self._bulk
        own, everyone = ranges[[*rows]], ranges[[*rows, *guests]]
        room = np.ptp(own) / 2
        return float(max(everyone.min(), own.min() - room)), float(min(everyone.max(), own.max() + room))

    @cached_property
    def _bulk(self) -> NDArray[np.float64]:
        return self._ranges_without(_BRIEF_SHARE)

    def _ranges_without(self, share: float) -> NDArray[np.float64]:
        rows, ranks = np.arange(len(self.low)), (share * np.isfinite(self.low).sum(axis=1)).astype(int)
        return np.nan_to_num(np.column_stack([np.sort(self.low)[rows, ranks], -np.sort(-self.high)[rows, ranks]]))


def envelope(shot: Shot) -> Envelope:
    """One pass over the judged samples, in blocks."""
    count = len(shot.channels)
    start, stop = shot.span
    size = math.ceil((stop - start) / np.clip(_BINS_IN_ALL // count, _FEWEST_BINS, _MOST_BINS))
    edges = np.arange(start, stop, size)
    low, high = np.full((2, count, len(edges)), np.nan)
    for rows, columns in tiles(shot.samples, shot.span):
        bins = slice((columns.start - start) // size, math.ceil((columns.stop - start) / size))
        cuts = (edges[bins] - columns.start).clip(0)
        block = np.ascontiguousarray(shot.read(rows, columns))
        for extremes, pick in ((low, np.fmin), (high, np.fmax)):
            extremes[rows, bins] = pick(extremes[rows, bins], pick.reduceat(block, cuts, axis=1))
    undrawable = (low < -_LARGEST) | (high > _LARGEST)
    low[undrawable] = high[undrawable] = np.nan
    return Envelope(low, high, _times_at(shot, (edges + np.r_[edges[1:], stop] - 1) // 2), start, size)


def _times_at(shot: Shot, indices: NDArray[np.integer]) -> NDArray[np.float64]:
    return np.concatenate(
        [
            shot.time.read(block.start, block.stop)[
                indices[(block.start <= indices) & (indices < block.stop)] - block.start
            ]
            for block in shot.column_blocks()
        ]
    )
