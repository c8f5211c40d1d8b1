"""Stretches in which a channel moves too much or too little: noise, pickup, and dropouts without a leap."""

import numpy as np

from tdgs_pipeline.cleaning.closeup import READ_WHOLE, Closeup, Floats, quantile
from tdgs_pipeline.cleaning.edges import CLEAR_CHANGE, change_point, robust_weights
from tdgs_pipeline.cleaning.inquiry import RESTLESS_KINDS, SLACK, Inquiry, overlaps
from tdgs_pipeline.cleaning.suspicion import spans_of
from tdgs_pipeline.core.excerpt import Spans, joined, runs
from tdgs_pipeline.core.shot import BLOCK_SAMPLES
from tdgs_pipeline.core.verdict import Fault

# A bin's unrest against the calm bins', and against the channel's size.
_LOUD, _LOUD_SIZE = 3.0, 0.06
_SHORTEST_NOISE, _LONGEST_NAMED, _PROBE_LAG = 16, 1 << 16, 5


def find_noise(inquiry: Inquiry) -> None:
    """Where the channel moves far more than elsewhere, and than its partners do, in a way of its own."""
    outline, is_suspected = inquiry.outline, inquiry.kind in RESTLESS_KINDS
    if (
        is_suspected
        and not inquiry.is_located
        and not inquiry.leaps
        and (len(inquiry.suspicion.spans) or not inquiry.found)
    ):
        inquiry.add(inquiry.kind, inquiry.whole)
        return
    unrest, of_partners = _unrest(inquiry.closeup)
    loud = unrest > np.maximum(_LOUD_SIZE, 2 * of_partners)
    if not is_suspected and np.count_nonzero(loud) < 3:
        return
    # A probe is compared with a later one, so an edge shows in the bin before it too.
    edges = np.concatenate([inquiry.so_far, inquiry.closeup.columns[inquiry.leaps, None] + np.array([0, 2])])
    clean = ~outline.bins_of(edges - np.array([outline.bin_width, 0]))
    # A dropout or a low gain is calmer than health.
    calm = np.fmax(quantile(unrest[clean], 0.3), quantile(unrest[clean & ~inquiry.suspect], 0.3))
    loud &= clean & (unrest > _LOUD * calm)
    cores = [(first, stop) for first, stop in joined(runs(loud), SLACK).tolist() if loud[first:stop].sum() >= 3]
    bins = np.zeros_like(loud)
    for first, stop in cores:
        wide = joined(runs(clean & (unrest > max(0.4 * quantile(unrest[first:stop], 0.5), 1.5 * calm))), SLACK)
        for begin, end in wide[(wide[:, 0] < stop) & (wide[:, 1] > first)].tolist():
            bins[begin:end] = True
    if is_suspected:
        # The classifier marks the bins of any other fault as well.
        suspect = inquiry.suspect & clean
        bins |= suspect & (unrest > 0.12 * quantile(unrest[suspect], 0.8))
    spans = spans_of(bins, outline.bounds, SLACK)
    for start, stop in spans[~inquiry.is_explained(spans)].tolist():
        fault = name_stretch(inquiry, start, stop)
        if is_suspected and overlaps(np.array([[start, stop]]), inquiry.rough)[0]:
            fault = fault if fault and len(spans) > 1 else inquiry.kind
        if fault:
            inquiry.add(fault, _sharpened(inquiry, start, stop, fault))


def _unrest(closeup: Closeup) -> tuple[Floats, Floats]:
    """For each bin, how far the channel moves between probes in a way of its own, and how far its partners move."""
    probes = closeup.outline.probes[closeup.rows]
    values = probes.reshape(len(probes), -1) / closeup.sizes
    moves = values[:, _PROBE_LAG:] - values[:, :-_PROBE_LAG]
    moves = np.concatenate([moves, moves[:, -_PROBE_LAG:]], axis=1)
    moves[~np.isfinite(moves)] = 0
    moves[0] -= robust_weights(moves[:, ::2]) @ moves[1:]
    sizes = np.abs(moves).reshape(probes.shape) @ np.full(probes.shape[2], 1 / probes.shape[2])
    return sizes[0], sizes[1:].sum(axis=0) / (len(sizes) - 1)


def name_stretch(inquiry: Inquiry, start: int, stop: int) -> Fault | None:
    """Pickup if a few frequencies hold most of what the partners do not explain, and noise if it is white."""
    stop = min(stop, start + max(READ_WHOLE, min(16 * inquiry.outline.bin_width, _LONGEST_NAMED)))
    values = inquiry.closeup.between(start, stop)
    rest = values[0] - inquiry.steps.weights @ values[1:]
    rest = np.nan_to_num(rest - quantile(rest, 0.5))
    if len(rest) < _SHORTEST_NOISE:
        return None
    # The lowest frequencies hold what the partners miss of any healthy channel.
    power = np.abs(np.fft.rfft(rest * np.hanning(len(rest)))[3:]) ** 2
    peak = int(power.argmax())
    if peak and power[max(peak - 2, 0) : peak + 3].sum() > (0.5 + 4 / len(power)) * power.sum():
        return Fault.PICKUP
    return Fault.NOISE if power[len(power) // 2 :].sum() > 0.3 * power.sum() else None


def find_still_stretches(inquiry: Inquiry) -> None:
    """Suspected ones that neither hold one value nor lie between two leaps."""
    kind, spans = inquiry.kind, inquiry.rough
    if kind not in (Fault.DROPOUT, Fault.STUCK) or not inquiry.is_located:
        return
    spans = spans[overlaps(spans, inquiry.so_far) == 0]
    if kind in inquiry.found:
        spans = spans[overlaps(spans, inquiry.suspicion.certain) > inquiry.slack]
    for span in spans:
        bins = inquiry.outline.bins_of(span[None])
        means = inquiry.closeup.means[0, bins]
        if quantile(means, 0.75) - quantile(means, 0.25) < 0.1:
            is_baseline = inquiry.is_baseline(quantile(means, 0.5), 0.25)
            fault = Fault.DROPOUT if is_baseline else kind
            steps = inquiry.outline.step[inquiry.row]
            # A fast oscillation has steady means too.
            if is_baseline or quantile(steps[bins], 0.75) < 3 * quantile(steps[~bins], 0.5):
                inquiry.add(fault, _sharpened(inquiry, int(span[0]), int(span[1]), fault))


def _sharpened(inquiry: Inquiry, start: int, stop: int, fault: Fault) -> Spans:
    """A span with each edge moved to where the channel's level or variance clearly changes."""

    def series(first: int, last: int) -> Floats:
        values = inquiry.closeup.between(first, last)
        if fault not in RESTLESS_KINDS:
            return values[0]
        rest = values[0] - inquiry.steps.weights @ values[1:]
        return np.diff(rest, prepend=np.nan) if fault == Fault.NOISE else rest

    margin = inquiry.margin(start, stop)
    earliest, latest = max(start - margin, 0), min(stop + margin, inquiry.length)
    if latest - earliest > BLOCK_SAMPLES and margin > BLOCK_SAMPLES // 4:
        return np.array([[start, stop]])
    inside = min(start + margin, (start + stop) // 2), max(stop - margin, (start + stop) // 2)
    if stop - start <= margin:
        # The fault may fill only a part of its span.
        widened = series(earliest, latest)
        oddness = np.nan_to_num(np.abs(widened - quantile(widened, 0.5)))[start - earliest : stop - earliest].cumsum()
        width = min(16, (stop - start) // 2)
        if width:
            core = start + int((oddness[width:] - oddness[:-width]).argmax()) + 1
            inside = core + width, core
    edges = [start, stop]
    for side, (first, last) in enumerate([(earliest, inside[0]), (inside[1], latest)]):
        if 0 < edges[side] < inquiry.length:
            place, clarity = change_point(series(first, last))
            if clarity > CLEAR_CHANGE:
                edges[side] = first + place
    return np.array([edges if edges[0] < edges[1] else [start, stop]])
