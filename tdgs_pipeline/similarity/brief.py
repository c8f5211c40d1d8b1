"""Faults too brief to show in the bins of a long record. The samples at each lead settle whether it is one.

Whatever the plasma does, however local, leaves a trace in a second channel, and never repeats a value exactly.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from functools import cache, partial

import numpy as np

from tdgs_pipeline.core.excerpt import Excerpt, joined, on_host, runs
from tdgs_pipeline.core.findings import Span, merged
from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.similarity.leads import ABRUPT, SHORTEST_HOLD, SHORTEST_LAPSE, TRACE, Floats, Lead

BriefFaults = dict[int, dict[Fault, tuple[Span, ...]]]

_RESTLESS = (Fault.NOISE, Fault.PICKUP)
_CONTEXT, _EDGE = 128, 16
_SHORTEST_NOISE, _WIDEST_SPIKE = 32, 3
# The negated log of the chance that a channel repeats its value so often by itself.
_SURPRISE = 30
_NOISIER, _FAR_NOISIER = 2.5, 12
# Of a channel's range: a smaller spike or dropout harms no analysis.
_SMALLEST_HEIGHT = 0.1
_MOST_FALSE_LEADS, _FEW_LEADS = 5, 3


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
                shows = partial(_is_noisier, _loudness(trace, span)) if fault in _RESTLESS else _leaps_too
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
    return [side for side in sides if len(side) >= SHORTEST_HOLD]


def _usual_step(steps: Floats, start: int, stop: int) -> float:
    """On the livelier side. Steps of zero do not count, or one digit of a coarse signal would be a leap."""
    return max((side.sum() / max(1, np.count_nonzero(side)) for side in _sides(steps, start, stop)), default=np.inf)


def _holds(trace: Floats, lead: Lead) -> Iterator[tuple[Fault, Span]]:
    steps = np.abs(np.diff(trace))
    holds = runs(steps == 0)
    holds = holds[holds[:, 1] - holds[:, 0] >= SHORTEST_HOLD]
    for start, last in holds[np.argsort(holds[:, 0] - holds[:, 1])[:8]].tolist():
        sides, level = _sides(steps, start, last + 1), trace[start]
        chance = max(((np.count_nonzero(side == 0) + 1) / (len(side) + 1) for side in sides), default=1)
        # A coarse signal's repeats come in runs, and so prove less.
        if -(last - start) * np.log(chance) < _SURPRISE * (1 if chance < 0.3 else 4):
            continue
        if start and steps[start - 1] > TRACE * _usual_step(steps, start, last + 1):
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
    threshold = max(ABRUPT * small.sum() / max(1, np.count_nonzero(small)), 0.15 * largest)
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
    if stop - start < SHORTEST_LAPSE or min(start, len(trace) - stop) < _CONTEXT:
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
    return bool(height > max(2.5 * ABRUPT * usual, _SMALLEST_HEIGHT * extent) and change < 2 * usual + 0.02 * height)


def _returns(trace: Floats, steps: Floats, before: int, after: int, extent: float) -> bool:
    """Whether the samples between these two lie far from both, and the signal goes on as it was."""
    usual = _usual_step(steps, before + 1, after)
    height = np.abs(trace[before + 1 : after] - trace[before]).max()
    is_large = height > max(ABRUPT * usual, _SMALLEST_HEIGHT * extent)
    if after - before - 1 > _WIDEST_SPIKE:
        return bool(is_large)
    # An oscillation moves on meanwhile.
    shift = (np.abs(later := trace[after : after + 4] - trace[before]) - usual * np.arange(len(later))).max()
    # Counting noise has a long tail of its own.
    tail = np.sort(np.concatenate([np.zeros(4), *_sides(steps, before + 1, after)]))[-4]
    return bool(is_large and height > 3.5 * tail and shift < TRACE * usual + 0.03 * height)


def _is_noisier(loudness: float, witness: Floats, span: Span) -> bool:
    """Beyond chance, and by more the greater the suspect's own `loudness`."""
    least = max(1.2 + 4 / np.sqrt(span[1] - span[0]), loudness**0.125)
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
    return bool(at_the_edges > TRACE * usual or shift > max(1.5 * usual, 3 * usual_shift))
