"""What the bins say is worth a second look: which channels of a short record, and which samples of a long one."""

import numpy as np

from tdgs_pipeline.cleaning.closeup import READ_WHOLE, Flags, Outline, quantile, read_rows
from tdgs_pipeline.cleaning.inquiry import FLAT_KINDS, LONGEST_SPIKE, SLACK, Inquiry, extent
from tdgs_pipeline.cleaning.leaps import SUSPECTED_LEAP, UNSUSPECTED_LEAP
from tdgs_pipeline.cleaning.suspicion import NOWHERE, THROUGHOUT, Suspicion
from tdgs_pipeline.core.excerpt import Spans, joined
from tdgs_pipeline.core.verdict import Fault

# Such a channel holds nothing of its own that a further fault could spoil.
_BEYOND_USE = (Fault.DEAD, Fault.FOREIGN, Fault.COARSE, Fault.DUPLICATE, Fault.SLOW)
_SHORT_RECORD = 512
_WIDE_BIN, _AROUND_LEAP, _CHEAPER_TO_READ_ON = 4096, 256, 2048
# In mean steps, of which normal noise exceeds this many once in 100,000 samples; and as a share of the bin's largest.
_STANDING_OUT, _NEARLY_LARGEST = 5.5, 0.8


def deserves_examination(suspicion: Suspicion, row: int, gaps: Flags, outline: Outline) -> bool:
    """Archives hold thousands of short shots, so a short channel that is all masked anyway needs a hint of more."""
    if suspicion.fault in _BEYOND_USE or not len(outline.correct):
        return False
    is_whole = suspicion.fault in THROUGHOUT or extent(suspicion.spans) == outline.length
    if outline.length > _SHORT_RECORD or not is_whole or suspicion.fault in (*FLAT_KINDS, Fault.JUMP, Fault.SPIKES):
        return True
    leaps = outline.leap[row]
    is_lone = leaps > UNSUSPECTED_LEAP[0] * quantile(leaps, 0.5) * outline.liveliness
    return bool(gaps.any() or is_lone.any() or np.count_nonzero(outline.repeated[row] == 1) > SLACK)


def worth_reading(inquiry: Inquiry) -> Spans:
    """The edges of what is suspected, and the bins whose statistics hint at an edge."""
    if inquiry.length <= READ_WHOLE:
        return inquiry.whole
    outline, leaping, holding = inquiry.outline, _leaping_bins(inquiry), _holding_bins(inquiry)
    edges, margin = _suspected_edges(inquiry), np.array([-LONGEST_SPIKE, LONGEST_SPIKE])
    if outline.bin_width < _WIDE_BIN:
        wanted = [outline.bounds[holding | leaping] + margin, edges]
    else:
        searched = np.flatnonzero((leaping | outline.bins_of(edges)) & ~holding).tolist()
        wanted = [outline.bounds[holding] + margin, *(_around_leaps(inquiry, index) for index in searched)]
    return joined(np.concatenate(wanted).clip(0, inquiry.length))


def _suspected_edges(inquiry: Inquiry) -> Spans:
    if not inquiry.is_located or inquiry.kind in (Fault.SPIKES, Fault.DRIFT, Fault.CLIP, Fault.GAP):
        return NOWHERE
    edges = [
        (edge - inquiry.margin(*span), edge + inquiry.margin(*span))
        for span in inquiry.rough.tolist()
        for edge in span
        if 0 < edge < inquiry.length
    ]
    return np.array(edges, dtype=np.int64).reshape(-1, 2).clip(0, inquiry.length)


def _leaping_bins(inquiry: Inquiry) -> Flags:
    outline, closeup, row = inquiry.outline, inquiry.closeup, inquiry.row
    leaps = outline.leap[closeup.rows] / closeup.sizes
    _, _, smallest = SUSPECTED_LEAP if inquiry.kind in (Fault.JUMP, Fault.SPIKES) else UNSUSPECTED_LEAP
    leaping = (leaps[0] > smallest) & (outline.leap[row] > 7 * outline.step[row])
    leaping &= leaps[0] > np.fmin.reduce(leaps[1:], initial=np.inf) * 1.5
    return leaping | inquiry.suspect if inquiry.is_located and inquiry.kind == Fault.SPIKES else leaping


def _holding_bins(inquiry: Inquiry) -> Flags:
    """Those in which a stretch of one value, or of none, may start or end."""
    outline, row = inquiry.outline, inquiry.row
    high, low, repeated = outline.high[row], outline.low[row], outline.repeated[row]
    flat = high == low
    holding = (np.convolve(flat, [1, 1, 1], "same") > 0) | (
        repeated > 3 * quantile(repeated, 0.5) + 6 / outline.bin_width
    )
    if inquiry.kind == Fault.CLIP:
        holding |= (high == np.fmax.reduce(high)) | (low == np.fmin.reduce(low))
    return (holding & ~flat) | (inquiry.gaps & (outline.present[row] > 0))


def _around_leaps(inquiry: Inquiry, index: int) -> Spans:
    """The channel alone shows where in a wide bin its partners need to be read."""
    outline, row = inquiry.outline, inquiry.row
    start, stop = outline.bounds[index].tolist()
    start = max(start - 1, 0)
    steps = np.abs(np.diff(read_rows(outline.samples, [row], slice(start, stop))[0]))
    least = _STANDING_OUT * outline.step[row, index]
    if inquiry.kind == Fault.SPIKES:
        least = min(least, _NEARLY_LARGEST * outline.leap[row, index])
    # Every digit of a coarse signal stands out, but none of those can be a fault.
    places = start + np.flatnonzero(steps > max(least, 0.5 * SUSPECTED_LEAP[2] * inquiry.closeup.sizes[0, 0]))
    return joined(places[:, None] + np.array([-_AROUND_LEAP, _AROUND_LEAP]), _CHEAPER_TO_READ_ON)
