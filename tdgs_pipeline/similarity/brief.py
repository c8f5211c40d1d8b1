"""Faults too brief to show in the bins of a long record. The cells give leads, and the samples there settle them.

Whatever the plasma does, however local, leaves a trace in a second channel, and never repeats a value exactly.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.excerpt import Excerpt, joined, on_host, runs
from tdgs_pipeline.core.findings import Span, merged
from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.similarity.cells import BINS, Cells, CellTable

BriefFaults = dict[int, dict[Fault, tuple[Span, ...]]]
Floats = NDArray[np.float64]

_NARROWEST_CELL, _FEWEST_PAST_CELLS = 16, 8
# What lasts longer is plain in the bins.
_LONGEST_SHARE, _MOST_SAMPLES = 7 / BINS, 1 << 20
_CONTEXT = 128
_SHORTEST_HOLD, _SHORTEST_NOISE, _WIDEST_SPIKE = 12, 32, 3
# The negated log of the chance that a channel repeats its value so often by itself.
_SURPRISE = 30
# In mean steps, of which normal noise exceeds five once in 15,000 samples.
_ABRUPT, _TRACE = 8, 4.5
_NOISIER, _FAR_NOISIER = 2.5, 12
_MOST_OF_THE_WAY, _SHORTEST_LAPSE, _EDGE = 0.6, 32, 16
# Of a channel's range: a smaller spike or dropout harms no analysis.
_SMALLEST_HEIGHT = 0.1
_MOST_LEADS, _MOST_FALSE_LEADS, _FEW_LEADS = 256, 5, 3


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
        if repeats.max() >= _SHORTEST_HOLD / 2:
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
    return (leap / nearby - _TRACE) / (1.25 * _ABRUPT - _TRACE)


def _sag(table: CellTable, rows: NDArray[np.intp] | slice, digit: Floats) -> Floats:
    """Above 1 where a signal that kept clear of zero leaps most of the way to it, which noise may hide in the steps."""
    counts = table.finite[rows]
    least = _MOST_OF_THE_WAY * np.abs(table.total[rows]) / np.where(counts >= 2 * _SHORTEST_LAPSE, counts, np.nan)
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
    stillness = (repeats - expected) / (_SHORTEST_HOLD / 2 + 4 * np.sqrt(variance) + variance * expected / steps)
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


def follow(leads: Iterable[Lead], excerpt: Excerpt, flagged: Container[int] = ()) -> BriefFaults:
    """The faults that the samples confirm, with spans in the record.

    The bins show many faults in a row well. So if it is `flagged` already, only leads that stand out are followed.
    """
    by_row: dict[int, list[Lead]] = defaultdict(list)
    for lead in leads:
        by_row[lead.row].append(lead)
    faults: BriefFaults = {}
    for row, row_leads in by_row.items():
        spans, false_leads = defaultdict(list), 0
        ordinary = row_leads[_FEW_LEADS].strength if row in flagged and len(row_leads) > _FEW_LEADS else 0
        for lead in (lead for lead in row_leads if lead.strength > 3 * ordinary):
            # One leap may be the edge of many kinds of fault, which the classifier tells apart if it sees them.
            found = [each for each in _examine(lead, excerpt) if row not in flagged or each[0] is not Fault.JUMP]
            for fault, span in found:
                spans[fault].append(tuple(excerpt.spans_in_record(np.array(span)).tolist()))
            false_leads += not found
            if false_leads >= _MOST_FALSE_LEADS + sum(map(len, spans.values())):
                break
        if spans:
            faults[row] = {fault: merged(each) for fault, each in spans.items()}
    return faults


def _examine(lead: Lead, excerpt: Excerpt) -> Iterator[tuple[Fault, Span]]:
    columns = slice(max(0, lead.start - 2 * _CONTEXT), min(excerpt.shape[1], lead.stop + 2 * _CONTEXT))

    @cache
    def read(row: int) -> Floats:
        return on_host(excerpt.read(slice(row, row + 1), columns))[0].astype(np.float64)

    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        found = list(_holds(read(lead.row), lead))
        if not found:
            trace = _bridged(read(lead.row))
            for fault, span in _noise(trace) or _excursions(trace, lead.extent) or _lapse(trace, lead.extent):
                shows = partial(_is_noisier, trace) if fault in (Fault.NOISE, Fault.PICKUP) else _leaps_too
                if not any(shows(_bridged(read(witness)), span) for witness in lead.witnesses):
                    found.append((fault, span))
    for fault, (start, stop) in found:
        yield fault, (columns.start + start, excerpt.shape[1] if fault is Fault.JUMP else columns.start + stop)


def _bridged(trace: Floats) -> Floats:
    """With straight lines through its holes, which are neither noise nor a leap."""
    present = np.flatnonzero(np.isfinite(trace))
    if len(present) == len(trace):
        return trace
    return np.interp(np.arange(len(trace)), present, trace[present]) if len(present) else np.zeros(len(trace))


def _sides(steps: Floats, start: int, stop: int) -> list[Floats]:
    """The steps before and after the samples from `start` to `stop`, on each side that has enough."""
    sides = steps[max(0, start - 1 - _CONTEXT) : max(0, start - 1)], steps[stop : stop + _CONTEXT]
    return [side for side in sides if len(side) >= _SHORTEST_HOLD]


def _usual_step(steps: Floats, start: int, stop: int) -> float:
    """On the livelier side. Steps of zero do not count, or one digit of a coarse signal would be a leap."""
    return max((side.sum() / max(1, np.count_nonzero(side)) for side in _sides(steps, start, stop)), default=np.inf)


def _holds(trace: Floats, lead: Lead) -> Iterator[tuple[Fault, Span]]:
    steps = np.abs(np.diff(trace))
    holds = runs(steps == 0)
    holds = holds[holds[:, 1] - holds[:, 0] >= _SHORTEST_HOLD]
    for start, last in holds[np.argsort(holds[:, 0] - holds[:, 1])[:8]].tolist():
        sides, level = _sides(steps, start, last + 1), trace[start]
        chance = max(((np.count_nonzero(side == 0) + 1) / (len(side) + 1) for side in sides), default=1)
        # A coarse signal's repeats come in runs, and so prove less.
        if -(last - start) * np.log(chance) < _SURPRISE * (1 if chance < 0.3 else 4):
            continue
        if start and steps[start - 1] > _TRACE * _usual_step(steps, start, last + 1):
            yield Fault.DROPOUT if abs(level) < abs(trace[start - 1]) else Fault.STUCK, (start, last + 1)
        elif lead.lowest < level < lead.highest:
            # A signal that settles gently on its floor or its rail is not stuck.
            yield (Fault.STUCK, (start + 1, last + 1)) if level else (Fault.DROPOUT, (start, last + 1))


def _noise(trace: Floats) -> list[tuple[Fault, Span]]:
    """A stretch of steady noise or hum. A burst of the plasma's swells or decays."""
    changes = np.diff(trace)
    steps = np.abs(changes)
    # Beside loud noise, the signal's own livelier times must not be taken for a part of it.
    peak = np.convolve(steps, np.full(_SHORTEST_NOISE, 1 / _SHORTEST_NOISE), "same").max()
    calm = max(min(steps[:_CONTEXT].mean(), steps[-_CONTEXT:].mean()), peak / 10)
    if not calm > 0:
        return []
    start, stop = _best_stretch(np.minimum(steps / calm, 6) - 1.7)
    if stop - start < _SHORTEST_NOISE // 2:
        return []
    thirds = [np.median(third) for third in np.array_split(steps[start:stop], 3)]
    inside, scatter = changes[start:stop], 6 / np.sqrt(stop - start)
    steady = max(thirds) < (1.4 + 2 * scatter) * min(thirds)
    rough = inside[1:] @ inside[:-1] < 0.3 * (inside @ inside)
    loudness = np.mean(thirds) / (0.85 * _usual_step(steps, start + 1, stop))
    if rough and stop - start >= _SHORTEST_NOISE:
        loud = loudness > _NOISIER + scatter
    else:
        # A mode or a crash is as smooth and as short, but is not switched on and off.
        ends = min(steps[start + 1 : start + 6].mean(), steps[stop - 6 : stop - 1].mean())
        swings = np.count_nonzero(inside[1:] * inside[:-1] < 0)
        loud = loudness > _FAR_NOISIER and ends > 0.5 * np.mean(thirds) and swings >= 4
    return [(Fault.NOISE if rough else Fault.PICKUP, (start + 1, stop))] if steady and loud else []


def _best_stretch(gains: Floats) -> Span:
    totals = np.concatenate([[0], gains.cumsum()])
    stop = int((totals - np.minimum.accumulate(totals)).argmax())
    return int(totals[: stop + 1].argmin()), stop


def _excursions(trace: Floats, extent: float) -> list[tuple[Fault, Span]]:
    """Leaps away from the signal that leap back to it: a spike, or a dropout that keeps its noise; or a lone jump."""
    steps = np.abs(np.diff(trace))
    largest = steps.max()
    if largest < _SMALLEST_HEIGHT / _WIDEST_SPIKE * extent or not len(small := steps[steps < 0.3 * largest]):
        return []
    threshold = max(_ABRUPT * small.sum() / max(1, np.count_nonzero(small)), 0.15 * largest)
    leaps = joined(runs(steps > threshold), pause=_WIDEST_SPIKE - 1)[:16].tolist()
    found = []
    for (before, arrived), following in zip(leaps, [*leaps[1:], None], strict=False):
        if arrived - before > 1 and _returns(trace, steps, before, arrived, extent):
            if arrived - before - 1 <= _WIDEST_SPIKE:
                found.append((Fault.SPIKES, (before + 1, arrived)))
        elif following and _returns(trace, steps, before, following[1], extent):
            inside = np.abs(trace[arrived : following[0] + 1])
            flanks = trace[max(0, before - _CONTEXT) : before + 1], trace[following[1] :][:_CONTEXT]
            if np.quantile(inside, 0.9) < 0.5 * min(np.median(np.abs(flank)) for flank in flanks):
                found.append((Fault.DROPOUT, (before + 1, following[1])))
    if len(leaps) == 1 and _stays(trace, steps, leaps[0][0], leaps[0][1], extent):
        found.append((Fault.JUMP, (leaps[0][0] + 1, leaps[0][1])))
    return found


def _lapse(trace: Floats, extent: float) -> list[tuple[Fault, Span]]:
    """A dropout in a signal so noisy that its edges show in the level, but not in any one step."""
    level = min(np.median(trace[:_CONTEXT]), np.median(trace[-_CONTEXT:]), key=abs)
    if not abs(level) > _SMALLEST_HEIGHT * extent:
        return []
    shares = trace / level
    start, stop = _best_stretch(0.5 - shares)
    if stop - start < _SHORTEST_LAPSE or min(start, len(trace) - stop) < _CONTEXT:
        return []
    # An oscillation or a crash is level neither within nor beside its dip.
    within, before, after = (
        np.convolve(part, np.full(_EDGE, 1 / _EDGE), "valid")
        for part in (shares[start:stop], shares[start - _CONTEXT : start], shares[stop : stop + _CONTEXT])
    )
    is_level = np.abs(within).max() < 0.35 and np.abs(np.concatenate([before, after]) - 1).max() < 0.35
    return [(Fault.DROPOUT, (start, stop))] if is_level and abs(within.mean()) < 0.15 else []


def _stays(trace: Floats, steps: Floats, before: int, after: int, extent: float) -> bool:
    """Whether the signal is far from where it was, and goes on as before. What the plasma leaves, decays."""
    if after - before > _WIDEST_SPIKE or len(trace) - after < _CONTEXT:
        return False
    usual, height = _usual_step(steps, before + 1, after), abs(trace[after] - trace[before])
    change = abs(trace[-16:].mean() - trace[after : after + 16].mean())
    return bool(height > max(2.5 * _ABRUPT * usual, _SMALLEST_HEIGHT * extent) and change < 2 * usual + 0.02 * height)


def _returns(trace: Floats, steps: Floats, before: int, after: int, extent: float) -> bool:
    """Whether the samples between these two lie far from both, and the signal goes on as it was."""
    usual = _usual_step(steps, before + 1, after)
    height = np.abs(trace[before + 1 : after] - trace[before]).max()
    is_large = height > max(_ABRUPT * usual, _SMALLEST_HEIGHT * extent)
    if after - before - 1 > _WIDEST_SPIKE:
        return bool(is_large)
    # An oscillation moves on meanwhile.
    shift = (np.abs(later := trace[after : after + 4] - trace[before]) - usual * np.arange(len(later))).max()
    # Counting noise has a long tail of its own.
    tail = np.sort(np.concatenate([np.zeros(4), *_sides(steps, before + 1, after)]))[-4]
    return bool(is_large and height > 3.5 * tail and shift < _TRACE * usual + 0.03 * height)


def _is_noisier(trace: Floats, witness: Floats, span: Span) -> bool:
    """Beyond chance, and by more the louder the `trace` has become."""
    least = max(1.2 + 4 / np.sqrt(span[1] - span[0]), _loudness(trace, span) ** 0.125)
    return bool(_loudness(witness, span) > least)


def _loudness(trace: Floats, span: Span) -> float:
    steps, (start, stop) = np.abs(np.diff(trace)), span
    sides = _sides(steps, start, stop)
    return float(steps[start : stop - 1].mean() / (np.concatenate(sides).mean() if sides else 0))


def _leaps_too(witness: Floats, span: Span) -> bool:
    steps, (start, stop) = np.abs(np.diff(witness)), span
    at_the_edges = max(steps[max(0, edge - 2) : edge + 1].max() for edge in (start, stop))
    # A faint trace that lasts shows in the level.
    shift = abs(witness[max(0, start - 16) : start].mean() - witness[start : start + 16].mean())
    levels = witness[: len(witness) // 16 * 16].reshape(-1, 16).mean(1)
    usual, usual_shift = _usual_step(steps, start, stop), np.sort(np.abs(np.diff(levels)))[len(levels) * 2 // 3 - 1]
    return bool(at_the_edges > _TRACE * usual or shift > max(1.5 * usual, 3 * usual_shift))
