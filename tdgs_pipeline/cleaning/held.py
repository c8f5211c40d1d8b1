"""Stretches without samples, or with one value: gaps, and stuck, dropped and clipped channels."""

from typing import NamedTuple

import numpy as np

from tdgs_pipeline.cleaning.closeup import Closeup, Floats, quantile
from tdgs_pipeline.cleaning.inquiry import FLAT_KINDS, LONGEST_SPIKE, Inquiry, extent, overlaps
from tdgs_pipeline.cleaning.suspicion import spans_of
from tdgs_pipeline.core.excerpt import Spans, runs
from tdgs_pipeline.core.verdict import Fault

_SHORTEST_FLAT, _MOST_FLATS, _CONTEXT = 3, 256, 32
_LEAST_CHANCE = 0.5 / (_CONTEXT + 1)
# The least surprise of a flat stretch.
_SUSPECTED_FLAT, _UNSUSPECTED_FLAT = 12.0, 30.0


class Flats(NamedTuple):
    """Stretches of one value, among the samples at hand. `surprise` is -log of the chance of so many repeats there."""

    places: Spans
    surprise: Floats


def _flats(closeup: Closeup, least_surprise: float) -> Flats | None:
    """Those that most partners do not share, and that lie on a rail or are long enough to be so surprising."""
    raw = closeup.raw
    repeats = raw[1:] == raw[:-1]
    if np.count_nonzero(repeats) < _SHORTEST_FLAT - 1:
        return None
    places = runs(repeats) + np.array([0, 1])
    lengths = closeup.columns[places[:, 1] - 1] - closeup.columns[places[:, 0]] + 1
    levels = raw[places[:, 0]]
    on_rail = (levels == np.fmin.reduce(raw)) | (levels == np.fmax.reduce(raw))
    kept = np.where(on_rail, lengths >= _SHORTEST_FLAT, (1 - lengths) * np.log(_LEAST_CHANCE) > least_surprise)
    places, lengths = places[kept], lengths[kept]
    if not len(places):
        return None
    first, stop = places.T
    # A coarse digitiser repeats values all the time, but a channel at its rail repeats only that one.
    offsets = np.arange(_CONTEXT)
    sides = np.stack([first[:, None] - 2 - offsets, stop[:, None] + offsets]).clip(0, len(repeats) - 1)
    other_repeats = (repeats[sides] & (raw[sides] != raw[first, None])).sum(axis=2).max(axis=0)
    chance = other_repeats / (_CONTEXT + 1) + _LEAST_CHANCE
    partners = closeup.values[1:]
    shared = (partners[:, first] == partners[:, stop - 1]) & (partners[:, first] == partners[:, (first + stop) // 2])
    alone = 2 * shared.sum(axis=0) <= len(partners)
    return Flats(places[alone], ((1 - lengths) * np.log(chance))[alone])


def find_gaps(inquiry: Inquiry) -> None:
    if inquiry.gaps.any():
        absent = inquiry.closeup.spans_at(runs(np.isnan(inquiry.closeup.raw)))
        bins = spans_of(inquiry.gaps, inquiry.outline.bounds)
        inquiry.add(Fault.GAP, absent[overlaps(absent, bins) > 0] if len(absent) else bins)


def find_flats(inquiry: Inquiry) -> None:
    closeup = inquiry.closeup
    if not (flat := _flats(closeup, _SUSPECTED_FLAT if inquiry.kind in FLAT_KINDS else _UNSUSPECTED_FLAT)):
        return
    spans, raw = closeup.spans_at(flat.places), closeup.raw
    suspected = (overlaps(spans, inquiry.rough) > 0) & (inquiry.kind in FLAT_KINDS)
    chosen = flat.surprise > np.where(suspected, _SUSPECTED_FLAT, _UNSUSPECTED_FLAT)
    levels = raw[flat.places[:, 0]]
    for rail in (np.fmin.reduce(raw), np.fmax.reduce(raw)):
        on_rail = levels == rail
        if on_rail.any() and _is_clipped(inquiry, rail, flat.places[on_rail], (chosen & on_rail).any()):
            inquiry.add(Fault.CLIP, closeup.spans_at(runs(raw == rail)))
            chosen &= ~on_rail
    for index in np.flatnonzero(chosen)[np.argsort(-flat.surprise[chosen])][:_MOST_FLATS].tolist():
        first, stop = flat.places[index].tolist()
        if fault := _name_flat(inquiry, first, stop, suspected[index]):
            inquiry.add(fault, spans[index : index + 1])


def _is_clipped(inquiry: Inquiry, rail: float, places: Spans, is_surprising: bool) -> bool:
    """Whether the channel runs into its highest or lowest value, without a leap, and stays there."""
    values = inquiry.closeup.values[0]
    level, touches = values[places[0, 0]], len(runs(inquiry.closeup.raw == rail))
    first, stop = places[np.diff(places)[:, 0].argmax()].tolist()
    entry, leave, usual = _approach(inquiry, first, stop)
    if inquiry.kind == Fault.CLIP:
        # Many detectors never read below their baseline.
        spans = inquiry.closeup.spans_at(places)
        is_floor = inquiry.is_baseline(level, 0.25) and overlaps(spans, inquiry.rough).sum() < 0.5 * extent(spans)
        return not is_floor and (touches > 1 or max(entry, leave) < 5 * usual)
    is_gentle = max(entry, leave) <= 3 * usual
    return is_surprising and is_gentle and touches > 1 and not inquiry.is_baseline(level, 1.5)


def _approach(inquiry: Inquiry, first: int, stop: int) -> tuple[float, float, float]:
    """The steps into and out of a flat stretch, and the larger steps near it."""
    values = inquiry.closeup.values[0]
    before, after = (
        np.abs(np.diff(side)) for side in (values[max(first - 16, 0) : first + 1], values[stop - 1 : stop + 16])
    )
    usual = quantile(np.concatenate([before[:-1], after[1:], [0]]), 0.9)
    return np.nansum(before[-1:]), np.nansum(after[:1]), usual


def _name_flat(inquiry: Inquiry, first: int, stop: int, suspected: bool) -> Fault | None:
    """By how the value is reached and left. None if the channel may as well have been at rest."""
    values = inquiry.closeup.values
    level, (entry, leave, usual) = values[0, first], _approach(inquiry, first, stop)
    partners = values[1:, max(first - 2, 0) : stop + 2]
    movement = quantile(np.ptp(values[1:, first:stop], axis=1), 0.5)
    partners_leap = np.fmax.reduce(np.abs(np.diff(partners[:, [0, 1, 2, -3, -2, -1]])[:, [0, 1, 3, 4]]), axis=None)
    is_abrupt, is_baseline = entry > 3 * usual, inquiry.is_baseline(level, max(entry, leave, 0.25))
    leap = max(entry, leave) if max(entry, leave) > 3 * max(usual, partners_leap) else 0
    is_common = np.count_nonzero(values[0] == level) > stop - first + 16 and is_baseline
    if max(leap, movement - 4 * usual * is_common) < (0.3 if is_common and not suspected else 0.02):
        return None if is_common or not suspected else inquiry.kind
    if is_abrupt and leave > 3 * usual and stop - first <= LONGEST_SPIKE and not is_baseline:
        return Fault.SPIKES
    if level == 0 or (is_abrupt and inquiry.is_baseline(level, entry)):
        return Fault.DROPOUT
    return inquiry.kind if is_baseline and suspected and inquiry.kind != Fault.CLIP else Fault.STUCK
