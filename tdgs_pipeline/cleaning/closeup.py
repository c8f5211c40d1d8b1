"""A flagged channel beside its closest correct partners: in bins, and sample by sample where that matters.

Columns count the examined samples, so that nothing outside the window or in unexamined time has any influence.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.excerpt import Excerpt, Spans, joined, on_host, outside
from tdgs_pipeline.core.shot import BLOCK_SAMPLES, ArraySamples, Samples, Shot
from tdgs_pipeline.similarity.survey import Survey

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

# Bin means are at hand for any number of partners. Samples are read for the closest only.
PARTNERS, _READ_PARTNERS = 8, 4
READ_WHOLE = 8192
_SMALL_READ = 1 << 17
# In units of a channel's size. Squares of this can be summed.
_LARGEST = 1e100


def examined(shot: Shot, unexamined: tuple[tuple[int, int], ...]) -> Excerpt:
    return Excerpt(shot.samples, outside(np.array(unexamined, dtype=np.int64).reshape(-1, 2), shot.span))


def columns_of(excerpt: Excerpt, indices: Any) -> NDArray[np.int64]:
    """How many of an excerpt's samples lie before each index of the record."""
    if len(excerpt.spans) == 1:
        return np.asarray(indices) - excerpt.spans[0, 0]
    starts, stops = excerpt.spans.T
    before = np.concatenate([[0], np.cumsum(stops - starts)])
    return np.interp(indices, excerpt.spans.ravel(), np.repeat(before, 2)[1:-1]).round().astype(np.int64)


def inside(spans: Spans, indices: NDArray[np.int64]) -> Flags:
    """Spans are in order and apart, so an index lies in one when an odd number of their bounds precede it."""
    return spans.ravel().searchsorted(indices, "right") % 2 == 1


def read_rows(samples: Samples, rows: list[int], columns: slice) -> Floats:
    """Rows are read together where those between them come at little cost, as in a file that is stored time first."""
    top, bottom, values = min(rows), max(rows) + 1, np.empty((len(rows), max(0, columns.stop - columns.start)))
    if (bottom - top) * values.shape[1] > _SMALL_READ and samples.grain[0] < bottom - top:
        for line, row in zip(values, rows, strict=True):
            line[:] = on_host(samples.read(slice(row, row + 1), columns))[0]
        return values
    step, places = max(samples.grain[1], BLOCK_SAMPLES // 4 // (bottom - top)), [row - top for row in rows]
    for left in range(columns.start, columns.stop, step):
        block = samples.read(slice(top, bottom), slice(left, min(left + step, columns.stop)))
        values[:, left - columns.start :][:, :step] = on_host(block)[places]
    return values


def quantile(values: Floats, share: float) -> float:
    """Of finite values, without the overhead of `np.quantile`. NaN if there are none."""
    ordered = np.sort(values[np.isfinite(values)])
    return float(ordered[int(share * (len(ordered) - 1) + 0.5)]) if len(ordered) else np.nan


def ridge(design: Floats, target: Floats, penalty: float = 1e-4) -> Floats:
    """The weights of the rows of `design`, for one target or for a (T, target) array of them."""
    gram = design @ design.T
    gram.flat[:: len(gram) + 1] *= 1 + penalty
    gram.flat[:: len(gram) + 1] += 1e-300
    return np.asarray(np.linalg.solve(gram, design @ target), dtype=np.float64)


class Outline:
    """The digest of a shot on the host, with the correct rows that may serve as partners."""

    def __init__(self, shot: Shot, survey: Survey, correct: NDArray[np.intp]) -> None:
        self.excerpt = examined(shot, survey.unexamined)
        self.length, self.skipped = self.excerpt.shape[1], survey.skipped
        self.bounds = columns_of(self.excerpt, survey.digest.bounds)
        self.bin_width = max(1, self.length // len(self.bounds))
        table = {name: on_host(values) for name, values in survey.digest.statistics().items()}
        self.mean, self.high, self.low, self.probes = table["mean"], table["high"], table["low"], table["probes"]
        self.step, self.leap, self.repeated, self.present = (
            table[name] for name in ("step", "leap", "repeated", "present")
        )
        complete = correct[self.present[correct].all(axis=1)]
        self.correct = complete if len(complete) >= _READ_PARTNERS else correct

    @cached_property
    def courses(self) -> Floats:
        return course(self.mean)

    @cached_property
    def samples(self) -> Samples:
        """Those of the excerpt. A small one is read once for all channels."""
        is_small = len(self.mean) * self.length <= _SMALL_READ
        return ArraySamples(on_host(self.excerpt.read(slice(None), slice(None)))) if is_small else self.excerpt

    @cached_property
    def liveliness(self) -> Floats:
        """For each bin, how many times their usual size the largest steps of some correct channels are; at least 1."""
        leaps = self.leap[self.correct[:: 1 + len(self.correct) // PARTNERS]]
        usual = np.sort(leaps, axis=1)[:, leaps.shape[1] // 2, None]
        return np.fmax(np.sort(leaps / usual, axis=0)[3 * len(leaps) // 4], 1)

    def closest(self, row: int) -> list[int]:
        """The correct rows whose changes from bin to bin are most like this row's, whatever their sign."""
        likeness = np.abs(self.courses @ self.courses[row])[self.correct]
        return self.correct[np.argsort(-likeness)[:PARTNERS]].tolist()

    def unit_step(self, column: int) -> Floats:
        """The bin means of a step from 0 to 1 there."""
        starts, stops = self.bounds.T
        return np.minimum(np.maximum((stops - column) / (stops - starts), 0), 1)

    def bins_of(self, spans: Spans) -> Flags:
        """Those that any of the spans touches."""
        marks = np.bincount(self.bounds[:, 1].searchsorted(spans[:, 0], "right"), minlength=len(self.bounds) + 1)
        marks -= np.bincount(self.bounds[:, 0].searchsorted(spans[:, 1]), minlength=len(self.bounds) + 1)
        return marks.cumsum()[:-1] > 0


def course(means: Floats) -> Floats:
    """Unit vectors of each row's changes over three bins, limited so that no jump or spike decides a comparison."""
    changes = means[:, 3:] - means[:, :-3]
    changes[~np.isfinite(changes)] = 0
    sizes = np.abs(changes)
    usual = np.partition(sizes, -12, axis=1)[:, -12, None]
    changes /= sizes + usual + 1e-300
    return changes / np.sqrt(np.einsum("nb,nb->n", changes, changes) + 1e-300)[:, None]


class Closeup:
    """One channel and its partners, each in units of its own size. Row 0 is the channel.

    A short record is read whole. Of a long one only the spans given to `read` are, and each other bin is stood in for
    by its highest and lowest value, so that a stretch of one value, or of none, can be followed across it.

    Attributes
    ----------
    means
        (row, bin)
    columns, raw, values
        (M,) where each sample that is at hand lies, the channel's (M,) stored values, and all (row, M) scaled ones.
    """

    def __init__(self, outline: Outline, row: int, suspect: Flags, keeps_signal: bool) -> None:
        self.outline, self.row = outline, row
        rows = [row, *outline.closest(row)]
        high, low = outline.high[rows], outline.low[rows]
        sizes = _spread(high, low)
        if 0 < np.count_nonzero(suspect) <= len(suspect) - 6:
            # A fault is no part of the channel's size, but the healthy time may hold little of the signal.
            healthy = _spread(high[:, ~suspect], low[:, ~suspect])
            estimate = healthy[0] * max(1, quantile(sizes[1:] / healthy[1:], 0.5))
            sizes[0] = (min(sizes[0], estimate) if keeps_signal else estimate) or sizes[0]
        sizes = np.where(sizes > 0, sizes, 1)[:, None]
        self.rows, self.sizes = rows[: 1 + _READ_PARTNERS], sizes[: 1 + _READ_PARTNERS]
        self.means = _limited(outline.mean[rows] / sizes)

    def _scaled(self, values: Floats) -> Floats:
        """In place, with NaN for what is not finite."""
        values[np.isinf(values)] = np.nan
        return _limited(np.divide(values, self.sizes, out=values))

    def read(self, spans: Spans) -> None:
        outline = self.outline
        if outline.length <= READ_WHOLE:
            self.columns = np.arange(outline.length)
            stored = read_rows(outline.samples, self.rows, slice(0, outline.length))
            self.adjacent = np.ones(outline.length - 1, dtype=bool)
        else:
            unread = ~outline.bins_of(spans)
            stand_ins = np.repeat(outline.mean[self.rows][:, unread], 2, axis=1)
            stand_ins[0, ::2], stand_ins[0, 1::2] = outline.high[self.row, unread], outline.low[self.row, unread]
            places = (outline.bounds[unread] - [0, 1]).ravel()
            pieces: list[Floats] = []
            columns: list[NDArray[Any]] = []
            done = 0
            for start, stop in joined(spans).tolist():
                before = slice(done, done := int(places.searchsorted(start)))
                pieces += [stand_ins[:, before], read_rows(outline.samples, self.rows, slice(start, stop))]
                columns += [places[before], np.arange(start, stop)]
            stored = np.concatenate([*pieces, stand_ins[:, done:]], axis=1)
            pieces.clear()
            self.columns = np.concatenate([*columns, places[done:]])
            self.adjacent = np.diff(self.columns) == 1
            at = self.columns.searchsorted(places)
            self.adjacent[(at - 1).clip(0)] = self.adjacent[at.clip(0, len(self.adjacent) - 1)] = False
        self.raw = np.where(np.isinf(stored[0]), np.nan, stored[0])
        self.values = self._scaled(stored)

    def between(self, start: int, stop: int) -> Floats:
        """(row, sample) scaled values of any stretch, which is read if it is not at hand."""
        first, last = self.columns.searchsorted((start, stop))
        if last - first == stop - start:
            return self.values[:, first:last]
        return self._scaled(read_rows(self.outline.samples, self.rows, slice(start, stop)))

    def spans_at(self, places: Spans) -> Spans:
        """From places among the samples at hand to columns. What was not read beside a span is counted in."""
        if len(self.columns) == self.outline.length:
            return places
        padded = np.concatenate([[-1], self.columns, [self.outline.length]])
        return np.stack([padded[places[:, 0]] + 1, padded[places[:, 1] + 1]], axis=1)


def _limited(values: Floats) -> Floats:
    return values.clip(-_LARGEST, _LARGEST, out=values)


def _spread(high: Floats, low: Floats) -> Floats:
    """The range of each row, without its most extreme twelfth of the bins where the rest has any."""
    high, low = np.sort(-high, axis=1), np.sort(low, axis=1)
    cut = high.shape[1] // 12
    inner, whole = -high[:, cut] - low[:, cut], -high[:, 0] - low[:, 0]
    return np.where(inner > 0, inner, np.where(whole > 0, whole, 0))
