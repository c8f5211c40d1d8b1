"""Traces reduced to their minimum and maximum per bin, so that a spike of one sample still shows."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.excerpt import tiles
from tdgs_pipeline.core.shot import BLOCK_SAMPLES, Shot

# The bins of close-ups hold a power of this many samples.
_REFINEMENT = 16
_MOST_BINS = 1024
_FEWEST_BINS = 64
_BINS_IN_ALL = 240_000
_BRIEF_SHARE = 0.03
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True, eq=False)
class Envelope:
    """(N, bins) extremes from sample `start` on, NaN where a bin has no sample, and the time of each bin's middle."""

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

    def range_showing(self, whole: Sequence[int], beside: Sequence[int]) -> tuple[float, float]:
        """A range that holds all of the rows in `whole`, and those `beside` them but for a brief, tall peak."""
        needed = np.vstack([self.ranges[[*whole]], self._bulk[[*beside]]])
        return _widened(needed, self.ranges[[*whole, *beside]])

    def range_of_most(self, rows: Sequence[int], guests: Sequence[int] = ()) -> tuple[float, float]:
        """A range for `rows` that a brief peak, such as a disruption, and the `guests` widen only a little."""
        return _widened(self._bulk[[*rows]], self.ranges[[*rows, *guests]])

    @cached_property
    def _bulk(self) -> NDArray[np.float64]:
        return self._ranges_without(_BRIEF_SHARE)

    def _ranges_without(self, share: float) -> NDArray[np.float64]:
        rows, ranks = np.arange(len(self.low)), (share * np.isfinite(self.low).sum(axis=1)).astype(int)
        return np.nan_to_num(np.column_stack([np.sort(self.low)[rows, ranks], -np.sort(-self.high)[rows, ranks]]))


def envelope(shot: Shot) -> Envelope:
    """All channels over the judged time. A short record keeps its samples."""
    count, (start, stop) = len(shot.channels), shot.span
    bins = min(max(_BINS_IN_ALL // count, _FEWEST_BINS), _MOST_BINS)
    # A bin takes the room of two samples.
    size = 1 if stop - start <= 2 * bins else math.ceil((stop - start) / bins)
    size += -size % finer_size(size)
    return _reduced(shot, range(count), shot.span, size, tiles(shot.samples, shot.span))


def close_up(shot: Shot, row: int, span: tuple[int, int], size: int) -> Envelope:
    """One channel over a range of samples."""
    firsts = range(*span, BLOCK_SAMPLES)
    blocks = ((slice(row, row + 1), slice(first, min(first + BLOCK_SAMPLES, span[1]))) for first in firsts)
    return _reduced(shot, range(row, row + 1), span, size, blocks)


def finer_size(size: int) -> int:
    """The samples per bin of the level below."""
    finer = 1
    while 4 * _REFINEMENT * finer <= size:
        finer *= _REFINEMENT
    return finer


def _reduced(
    shot: Shot, channels: range, span: tuple[int, int], size: int, blocks: Iterable[tuple[slice, slice]]
) -> Envelope:
    start, stop = span
    edges = np.arange(start, stop, size)
    middles = (edges + np.r_[edges[1:], stop] - 1) // 2
    low, high = np.full((2, len(channels), len(edges)), np.nan)
    time_s = np.empty(len(edges))
    for rows, columns in blocks:
        bins = slice((columns.start - start) // size, math.ceil((columns.stop - start) / size))
        cuts = (edges[bins] - columns.start).clip(0)
        block = np.ascontiguousarray(shot.read(rows, columns))
        place = slice(rows.start - channels.start, rows.stop - channels.start), bins
        for extremes, pick in ((low, np.fmin), (high, np.fmax)):
            extremes[place] = pick(extremes[place], pick.reduceat(block, cuts, axis=1))
        if rows.start == channels.start:
            inside = (columns.start <= middles) & (middles < columns.stop)
            time_s[inside] = shot.time.read(columns.start, columns.stop)[middles[inside] - columns.start]
    undrawable = (low < -_LARGEST) | (high > _LARGEST)
    low[undrawable] = high[undrawable] = np.nan
    return Envelope(low, high, time_s, start, size)


def _widened(needed: NDArray[np.float64], wanted: NDArray[np.float64]) -> tuple[float, float]:
    room = np.ptp(needed) / 2 or np.inf
    return float(max(wanted.min(), needed.min() - room)), float(min(wanted.max(), needed.max() + room))
