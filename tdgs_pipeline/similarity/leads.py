"""The cells in which one channel stands out, and where a fault may lie that is too brief to show in the bins."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.excerpt import joined, runs
from tdgs_pipeline.similarity.cells import BINS, Cells, CellTable

Floats = NDArray[np.float64]

SHORTEST_HOLD, SHORTEST_LAPSE = 12, 32
# In mean steps, of which normal noise exceeds five once in 15,000 samples.
ABRUPT, TRACE = 8, 4.5
_NARROWEST_CELL, _FEWEST_PAST_CELLS = 16, 8
# What lasts longer is plain in the bins.
_LONGEST_SHARE, _MOST_SAMPLES = 7 / BINS, 1 << 20
_MOST_OF_THE_WAY = 0.6
_MOST_LEADS = 256


class Lead(NamedTuple):
    """Samples in which a row stands out, the rows most likely to share a real event, and the row's usual levels."""

    row: int
    start: int
    stop: int
    strength: float
    witnesses: tuple[int, ...]
    lowest: float
    highest: float
    extent: float


def find_leads(cells: Cells, rows: NDArray[np.intp], past: int | None = None) -> tuple[Lead, ...]:
    """Among the varying `rows`; for each, the strongest first. Healthy channels seldom give any.

    In a stream, the first `past` cells show what is usual, and no lead is too long.
    """
    if len(rows) < 3 or cells.widths.max() < _NARROWEST_CELL or (past is not None and past < _FEWEST_PAST_CELLS):
        return ()
    longest = _MOST_SAMPLES if past else max(_LONGEST_SHARE * cells.edges[-1], 4 * cells.widths.max())
    table = cells.table
    chosen = rows if len(rows) < len(table.finite) else slice(None)
    steps = table.steps[chosen]
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        digit = np.fmin.reduce(table.travel[chosen] / table.changes[chosen], axis=1, keepdims=True)
        step, leap = table.travel[chosen] / steps, table.leap[chosen]
        unrest = _unrest(step, leap, digit, cells.widths, past)
        sudden = np.fmax(_crest(step, leap, digit, steps), _sag(table, chosen, digit))
        strength = np.fmax(_lone(unrest), _lone(sudden))
        repeats = steps - table.changes[chosen]
        if repeats.max() >= SHORTEST_HOLD / 2:
            # A real burst may be strong, but it is never still.
            strength = np.fmax(strength, 100 * _stillness(repeats, steps, past))
        places, longest = np.flatnonzero(strength.any(1)).tolist(), min(longest, _MOST_SAMPLES)
        return tuple(lead for place in places for lead in _leads(cells, rows, place, strength, unrest, longest))


def _usual(values: Floats) -> Floats:
    """The upper quartile of each row, from a sample of its cells, as a column."""
    sample = np.sort(np.fmax(values[:, :: max(1, values.shape[1] // 32)], 0), axis=1)
    return sample[:, 3 * sample.shape[1] // 4, None]


def _unrest(step: Floats, leap: Floats, digit: Floats, widths: NDArray[np.int64], past: int | None) -> Floats:
    """How far the mean or the largest step exceeds the usual one; chance stays below 1, and so does a single digit."""
    usual_step, usual_leap = np.fmax(_usual(step[:, :past]), digit / 2), np.fmax(_usual(leap[:, :past]), 2 * digit)
    return np.fmax((step / usual_step - 1) / (0.2 + 5 / np.sqrt(widths)), leap / usual_leap - 1)


def _crest(step: Floats, leap: Floats, digit: Floats, steps: Floats) -> Floats:
    """As `_unrest`, but against the steps around the leap, which shows a spike while the whole array is restless."""
    nearby = np.fmax(step - 2 * leap / steps, digit)
    nearby[:, 1:-1] = np.fmax(nearby[:, 1:-1], np.minimum(step[:, :-2], step[:, 2:]))
    return (leap / nearby - TRACE) / (1.25 * ABRUPT - TRACE)


def _sag(table: CellTable, rows: NDArray[np.intp] | slice, digit: Floats) -> Floats:
    """Above 1 where a signal that kept clear of zero leaps most of the way to it, which noise may hide in the steps."""
    counts = table.finite[rows]
    least = _MOST_OF_THE_WAY * np.abs(table.total[rows]) / np.where(counts >= 2 * SHORTEST_LAPSE, counts, np.nan)
    clearance, leap = np.maximum(-table.negated_low[rows], -table.high[rows]), table.leap[rows]
    sag, before, after = np.zeros_like(least), np.s_[:, :-1], np.s_[:, 1:]
    for here, beside in ((after, before), (before, after)):
        fall = np.minimum(clearance[beside] - clearance[here], leap[here])
        sag[here] += 2 * ((fall > np.maximum(least[beside], 2.5 * digit)) & (clearance[beside] > 0))
    return sag


def _lone(unrest: Floats) -> Floats:
    """The unrest that is far above that of the adjacent rows and of most others, and zero elsewhere."""
    lone = np.zeros_like(unrest)
    columns = np.flatnonzero((unrest > 1).any(0))
    if not len(columns):
        return lone
    busy = np.nan_to_num(unrest[:, columns], posinf=0)
    padded = np.pad(busy, ((1, 1), (0, 0)))
    rivals = np.maximum(np.maximum(padded[:-2], padded[2:]), np.sort(busy, axis=0)[(len(busy) - 1) * 3 // 4])
    lone[:, columns] = busy * (busy > np.maximum(1, 3 * rivals))
    return lone


def _stillness(repeats: Floats, steps: Floats, past: int | None) -> Floats:
    """Above 1 where a channel repeats far more samples than it usually does, while most do not; zero elsewhere."""
    expected = _usual((repeats / steps)[:, :past]) * steps
    variance = expected * (1 - expected / steps)
    # A coarse signal repeats more wherever it is level, which scatters far beyond chance.
    stillness = (repeats - expected) / (SHORTEST_HOLD / 2 + 4 * np.sqrt(variance) + variance * expected / steps)
    still = stillness > 1
    return np.where(still & (2 * still.sum(0) <= len(still)), stillness, 0)


def _leads(
    cells: Cells, rows: NDArray[np.intp], place: int, strength: Floats, unrest: Floats, longest: float
) -> Iterator[Lead]:
    table, row = cells.table, int(rows[place])
    means = table.total[row] / table.finite[row]
    stretches = joined(runs(strength[place] > 0), pause=1)
    # A dropout that keeps its noise stands out only at its two ends.
    for (first, left), (right, last) in zip(stretches[:-1].tolist(), stretches[1:].tolist(), strict=True):
        if np.abs(means[left:right]).max() < 0.5 * min(abs(means[max(first - 1, 0)]), abs(means[last % len(means)])):
            stretches = np.concatenate([stretches, [[first, last]]])
    stretches = joined(stretches)
    stretches = stretches[np.diff(cells.edges[stretches])[:, 0] <= longest]
    if not len(stretches):
        return
    high, low = table.high[row], -table.negated_low[row]
    extent = float(_usual(np.abs(np.fmax(high - np.nanmin(means), np.nanmax(means) - low))[None])[0, 0])
    adjacent = {other for other in (place - 2, place - 1, place + 1, place + 2) if 0 <= other < len(rows)}
    ranked = sorted((-float(strength[place, first:stop].max()), first, stop) for first, stop in stretches.tolist())
    for weakness, first, stop in ranked[:_MOST_LEADS]:
        busiest = np.argsort(-np.fmax.reduce(unrest[:, first:stop], axis=1))[:4].tolist()
        witnesses = tuple(rows[sorted((adjacent | set(busiest)) - {place})].tolist())
        start, end = cells.edges[[first, stop]].tolist()
        yield Lead(row, start, end, -weakness, witnesses, low.min(), high.max(), extent)
