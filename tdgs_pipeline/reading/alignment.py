"""Channels of unequal length or rate, on shared time bins."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median_high, median_low
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.shot import BLOCK_SAMPLES, SAME_INSTANT, Samples
from tdgs_pipeline.reading.clock import Clock
from tdgs_pipeline.reading.limits import LayoutError, check_array_size
from tdgs_pipeline.reading.samples import Picked

Window = tuple[float | None, float | None]

# The slowest channel sets the bins, unless that would cost the others too much of their detail.
MAX_SLOWDOWN = 10
MIN_BINS = 128
# A step this many times its neighbours is a hole in the record, and is not bridged.
HOLE = 4


def on_shared_time(
    name: str, samples: Samples, clocks: Sequence[Clock | None], window_s: Window
) -> tuple[Samples, Clock, tuple[int, int], bool]:
    """The samples of the whole record, their one clock, the span that most channels cover, and if a time was mended.

    `clocks` has one entry per row.
    """
    running = [clock for clock in clocks if clock]
    longest = max(running, key=lambda clock: clock.length)
    if all(map(longest.begins_with, set(running))):
        if longest.length < samples.shape[1]:
            samples = Picked(samples, range(len(clocks)), longest.length)
        span = 0, median_low(clock.length for clock in running)
        return samples, longest.mended or longest, span, bool(longest.mended)
    rising = [clock and (clock.mended or clock) for clock in clocks]
    running = [clock for clock in rising if clock]
    bins, span = _shared_bins(name, [clock for clock in running if clock.length > 1] or running)
    check_array_size(name, len(clocks), bins.length)
    return Rebinned(samples, rising, bins, window_s), bins, span, rising != list(clocks)


def _shared_bins(name: str, clocks: list[Clock]) -> tuple[Clock, tuple[int, int]]:
    first, last = median_high(clock.first for clock in clocks), median_low(clock.last for clock in clocks)
    if first >= last:
        raise LayoutError(f"the channels of {name} share no span of time. Name those that belong together: `signals=`.")
    usual = median_low(clock.step for clock in clocks)
    coarsest = max(usual, min(MAX_SLOWDOWN * usual, (last - first) / MIN_BINS)) * (1 + SAME_INSTANT)
    step = max(clock.step for clock in clocks if clock.step <= coarsest)
    paced = [clock for clock in clocks if abs(clock.step - step) <= SAME_INSTANT * step]
    model = min(paced, key=lambda clock: (max(clock.first - first, 0) + max(last - clock.last, 0), -clock.length))
    # A channel whose time is in the wrong unit must not make the record endless.
    most = MAX_SLOWDOWN * max(clock.length for clock in clocks)
    reaches = model.first - min(clock.first for clock in clocks), max(clock.last for clock in clocks) - model.last
    before, after = (min(int(reach / model.step + SAME_INSTANT), most) for reach in reaches)
    bins = replace(model, time=_Extended(model, before), length=before + model.length + after)
    start, stop = bins.span_within(first, last)
    return bins, (start, max(stop, start + 1))


@dataclass(frozen=True)
class _Extended:
    """A clock's own times, continued at its mean step: `before` of them ahead of it, and any number after."""

    clock: Clock
    before: int

    def read(self, start: int, stop: int) -> NDArray[np.float64]:
        wanted = np.arange(start, stop) - self.before
        nearest = wanted.clip(0, self.clock.length - 1)
        if not len(wanted):
            return np.zeros(0)
        stored = self.clock.time.read(int(nearest[0]), int(nearest[-1]) + 1)
        return stored[nearest - nearest[0]] + (wanted - nearest) * self.clock.step


@dataclass(frozen=True, eq=False)
class Rebinned:
    """Each row of `source`, from its own clock to `bins`.

    A faster channel is averaged over each bin, and a slower one is interpolated, so neither has NaN or held values
    that its record does not have. A sample that falls on a bin of its own rate is kept exactly. No sample outside
    the window reaches a bin inside it.
    """

    source: Samples
    clocks: Sequence[Clock | None]
    bins: Clock
    window_s: Window

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.clocks), self.bins.length

    @property
    def grain(self) -> tuple[int, int]:
        return self.source.grain[0], min(self.source.grain[1], self.bins.length)

    @cached_property
    def _dtype(self) -> np.dtype[Any]:
        return self.source.read(slice(0, 1), slice(0, 1)).dtype

    @cached_property
    def _judged(self) -> tuple[int, int]:
        return self.bins.span_within(*self.window_s)

    def read(self, rows: slice, columns: slice) -> NDArray[Any]:
        chosen, (start, stop, stride) = range(len(self.clocks))[rows], columns.indices(self.bins.length)
        block = np.full((len(chosen), len(range(start, stop, stride))), np.nan, self._dtype)
        for line, row in zip(block, chosen, strict=True):
            if clock := self.clocks[row]:
                width = max(1, round(self.bins.step / clock.step))
                piece = max(1, BLOCK_SAMPLES // (16 * width * stride)) * stride
                for left in range(start, stop, piece):
                    values = self._rebin(row, clock, width, left, min(left + piece, stop))[::stride]
                    line[(left - start) // stride :][: len(values)] = values
        return block

    def _rebin(self, row: int, clock: Clock, width: int, start: int, stop: int) -> NDArray[np.float64]:
        wanted = self.bins.time.read(start, stop)
        first = max(clock.count_before(wanted[0]) - width - 2, 0)
        last = min(clock.count_before(wanted[-1]) + width + 2, clock.length)
        times = clock.time.read(first, last)
        values = self.source.read(slice(row, row + 1), slice(first, last))[0].astype(np.float64)

        # Places among the samples, with one beyond each end.
        edges = np.r_[times[0] - clock.step, times, times[-1] + clock.step]
        places = np.interp(wanted, edges, np.arange(-1, len(times) + 1))
        places = np.where(np.abs(places - np.round(places)) <= SAME_INSTANT, np.round(places), places)
        judged = np.zeros(len(wanted), dtype=bool)
        judged[max(self._judged[0] - start, 0) : max(self._judged[1] - start, 0)] = True
        allowed = np.array(clock.span_within(*self.window_s)) - first
        low = np.where(judged, max(allowed[0], 0), 0)
        high = np.where(judged, min(allowed[1], len(times)), len(times)) - 1
        covered = (places >= low) & (places <= high) & ~_in_holes(times, places)

        spread = places[covered] + (np.arange(width) - (width - 1) / 2)[:, None]
        binned = np.full(len(wanted), np.nan)
        binned[covered] = _between(values, spread.clip(low[covered], high[covered])).mean(axis=0)
        return binned


def _between(values: NDArray[np.float64], places: NDArray[np.float64]) -> NDArray[np.float64]:
    """Linear interpolation that is exact on a sample, even beside a NaN."""
    whole = places.astype(np.intp)
    share = places - whole
    before, after = values.take(whole), values.take(whole + (share > 0))
    with np.errstate(invalid="ignore"):
        return before + (after - before) * share


def _in_holes(times: NDArray[np.float64], places: NDArray[np.float64]) -> NDArray[np.bool_]:
    steps = np.r_[np.inf, np.diff(times), np.inf]
    holes = 1 + np.flatnonzero(steps[1:-1] > HOLE * np.maximum(steps[:-2], steps[2:]))
    after = np.ceil(places)
    return np.isin(after, holes) & (after > places)
