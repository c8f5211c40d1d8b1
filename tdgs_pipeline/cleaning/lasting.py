"""Faults that last: jumps, a gain that changes, and drift."""

import numpy as np

from tdgs_pipeline.cleaning.closeup import Flags, quantile
from tdgs_pipeline.cleaning.edges import CLEAR_CHANGE, change_point, step_place
from tdgs_pipeline.cleaning.inquiry import RESTLESS_KINDS, SLACK, Inquiry
from tdgs_pipeline.cleaning.passing_gain import passing_gain
from tdgs_pipeline.cleaning.suspicion import LASTING, NOWHERE, Suspicion
from tdgs_pipeline.cleaning.trends import (
    SUSPECTED_SHIFT,
    SUSPECTED_TREND,
    UNSUSPECTED_SHIFT,
    UNSUSPECTED_TREND,
    Fit,
    drift_spans,
    shifts,
)
from tdgs_pipeline.core.excerpt import Spans
from tdgs_pipeline.core.shot import BLOCK_SAMPLES
from tdgs_pipeline.core.verdict import Fault

_MOST_TRENDS, _MOST_FITTED = 3, 32
_DRIFT_BESIDE_JUMPS, _CHANGE_ACROSS_DROPOUT = (0.5, 0.04), (0.4, 0.03)


def reconsider_after_dropout(inquiry: Inquiry) -> None:
    """The classifier may take an edge of a dropout for a lasting change, though the channel goes on as before."""
    dropouts = inquiry.found.get(Fault.DROPOUT, NOWHERE)
    if inquiry.kind not in LASTING or inquiry.leaps or not inquiry.is_located:
        return
    if (np.abs(dropouts - inquiry.rough[0, 0]) <= 2 * inquiry.slack).any():
        usable = ~inquiry.outline.bins_of(inquiry.so_far)
        if not _fit(inquiry, usable).strongest_trend(*_CHANGE_ACROSS_DROPOUT):
            inquiry.take_up(Suspicion(Fault.DROPOUT, dropouts))


def find_lasting(inquiry: Inquiry) -> None:
    closeup, kind = inquiry.closeup, inquiry.kind
    leaps = _apart(inquiry, inquiry.leaps)
    inquiry.jumps = [int(closeup.columns[leap + 1]) for leap in leaps]
    usable, onset = ~inquiry.outline.bins_of(inquiry.so_far), _suspected_onset(inquiry)
    if np.count_nonzero(usable) < 8:
        inquiry.add(Fault.JUMP, _offset_spans(inquiry, leaps))
        return
    if kind != Fault.GAIN and len(inquiry.jumps) <= _MOST_FITTED:
        inquiry.jumps = sorted({*inquiry.jumps, *_hidden_jumps(inquiry)})
    is_far = min(inquiry.jumps, default=np.inf) > onset + 2 * inquiry.slack
    if 0 < onset < inquiry.length and (is_far if kind == Fault.GAIN else kind == Fault.JUMP and not inquiry.jumps):
        column, clarity = _level_change(inquiry, onset, usable)
        if clarity > CLEAR_CHANGE or not inquiry.jumps:
            inquiry.jumps.insert(0, column if clarity > CLEAR_CHANGE else max(onset - inquiry.outline.bin_width, 0))
    if _takes_passing_gain(inquiry, usable, leaps):
        return
    if inquiry.jumps and _is_gain(inquiry, inquiry.jumps[0], usable):
        inquiry.add(Fault.GAIN, np.array([[inquiry.jumps.pop(0), inquiry.length]]))
    elif kind == Fault.DRIFT and inquiry.jumps and not _fit(inquiry, usable).strongest_trend(*_DRIFT_BESIDE_JUMPS):
        inquiry.disproved = True
    elif kind != Fault.DRIFT and len(inquiry.jumps) <= _MOST_FITTED:
        tried = list(inquiry.jumps)
        _find_trends(inquiry, usable)
        if inquiry.jumps != tried and _takes_passing_gain(inquiry, usable, leaps):
            return
    if (kind == Fault.DRIFT and not inquiry.disproved) or (kind == Fault.GAIN and not onset):
        inquiry.add(kind, np.array([[onset if onset < inquiry.length else inquiry.rough[0, 0], inquiry.length]]))
    inquiry.add(Fault.JUMP, _offset_spans(inquiry, leaps))


def _apart(inquiry: Inquiry, leaps: list[int]) -> list[int]:
    """Those that touch no fault found so far."""
    columns = inquiry.closeup.columns[np.array(leaps, dtype=np.intp) + 1]
    return [leap for leap, touches in zip(leaps, inquiry.touches(columns), strict=True) if not touches]


def _hidden_jumps(inquiry: Inquiry) -> list[int]:
    """Those that the channel's own oscillation or noise hides from one sample to the next, but not in the bins."""
    outline, closeup = inquiry.outline, inquiry.closeup
    if outline.bin_width < 4:
        return []
    others = [spans for fault, spans in inquiry.found.items() if fault not in RESTLESS_KINDS]
    taken = np.concatenate([*others, np.array(inquiry.jumps, dtype=np.int64)[:, None] + np.array([-1, 1])])
    least = SUSPECTED_SHIFT if inquiry.kind == Fault.JUMP else UNSUSPECTED_SHIFT
    columns = []
    for index, size in shifts(closeup.means, ~outline.bins_of(taken), least):
        first, stop = outline.bounds[max(index - 3, 0), 0], outline.bounds[min(index + 3, len(outline.bounds) - 1), 1]
        if stop - first <= BLOCK_SAMPLES:
            values = closeup.between(int(first), int(stop))
            near = outline.bounds[index - 1, 0] - first, outline.bounds[index + 1, 1] - first
            columns.append(int(first) + step_place(values, size, *near))
    return columns


def _fit(inquiry: Inquiry, usable: Flags, rows: int | None = None, more: tuple[int, ...] = ()) -> Fit:
    """Beside the jumps found so far, and any `more`."""
    steps = [inquiry.outline.unit_step(column) for column in {*inquiry.jumps[:_MOST_FITTED], *more}]
    return Fit(inquiry.closeup.means[:rows], usable, steps)


def _suspected_onset(inquiry: Inquiry) -> int:
    """Of a lasting fault. Where an earlier fault has drawn it forward, the next start of certain bins, if any."""
    onset, found, certain = int(inquiry.rough[0, 0]), inquiry.so_far, inquiry.suspicion.certain
    near = found[np.abs(found[:, 0] - onset) <= inquiry.slack]
    if not onset or not len(near):
        return onset
    return int(min(certain[certain[:, 0] > near[0, 1], 0], default=inquiry.length))


def _level_change(inquiry: Inquiry, near: int, usable: Flags) -> tuple[int, float]:
    fit = _fit(inquiry, usable, len(inquiry.closeup.rows), (near,))
    margin = min(max(8, inquiry.slack), BLOCK_SAMPLES // 2)
    first = max(near - margin, 0)
    values = inquiry.closeup.between(first, min(near + margin, inquiry.length))
    place, clarity = change_point(values[0] - fit.weights @ values[1:])
    return first + place, clarity


def _is_gain(inquiry: Inquiry, column: int, usable: Flags) -> bool:
    """Whether the channel was multiplied there, and not shifted. In doubt the classifier is believed."""
    if inquiry.kind == Fault.JUMP and len(inquiry.jumps) > 1:
        return False
    means, step = inquiry.closeup.means, inquiry.outline.unit_step(column)
    others = [inquiry.outline.unit_step(later) for later in inquiry.jumps[1:_MOST_FITTED]]
    shifted = Fit(means, usable, [step, *others])
    expected = shifted.weights @ means[1:]
    expected += quantile((means[0] - expected)[usable & (step == 0)], 0.5)
    scaled = Fit(means, usable, [step * expected, *others])
    odds = {Fault.JUMP: 0.05, Fault.GAIN: 20 if inquiry.is_located else 1}.get(inquiry.kind, 0.5)
    return scaled.misfit < odds * shifted.misfit and bool(np.isfinite(expected).any())


def _takes_passing_gain(inquiry: Inquiry, usable: Flags, leaps: list[int]) -> bool:
    cancel = len(inquiry.jumps) > 1 and _offset_spans(inquiry, leaps)[-1, 1] < inquiry.length
    if len(spans := passing_gain(inquiry, usable, cancel)):
        inquiry.take_up(Suspicion(Fault.GAIN, spans))
        inquiry.add(Fault.GAIN, spans)
        inquiry.jumps = []
    return bool(len(spans))


def _find_trends(inquiry: Inquiry, usable: Flags) -> None:
    outline, certain = inquiry.outline, inquiry.suspicion.certain
    for _ in range(_MOST_TRENDS):
        is_suspected = (
            not inquiry.jumps and usable[-SLACK:].all() and inquiry.length in certain[:, 1] and certain[-1, 0]
        )
        fit = _fit(inquiry, usable)
        if not (trend := fit.strongest_trend(*(SUSPECTED_TREND if is_suspected else UNSUSPECTED_TREND))):
            return
        if trend.fault == Fault.DRIFT:
            inquiry.add(Fault.DRIFT, drift_spans(outline, trend))
            return
        column, _ = _level_change(inquiry, int(outline.bounds[trend.onset, 0]), usable)
        inquiry.jumps = sorted({*inquiry.jumps, column})


def _offset_spans(inquiry: Inquiry, leaps: list[int]) -> Spans:
    """From the first jump on, but for the times in which later ones have undone it exactly."""
    if len(inquiry.jumps) < 2 or len(leaps) != len(inquiry.jumps):
        return np.array([[inquiry.jumps[0], inquiry.length]]) if inquiry.jumps else NOWHERE
    sizes = inquiry.steps.unexplained[leaps]
    is_off = np.abs(sizes.cumsum()) > np.minimum(3 * inquiry.steps.usual[leaps], 0.05 * np.abs(sizes))
    return np.array([inquiry.jumps, [*inquiry.jumps[1:], inquiry.length]]).T[is_off]
