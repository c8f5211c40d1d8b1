"""The second look at one flagged channel: every fault that it has, by name, with its edges.

Faults are peeled off in the order of their certainty, and the samples of each are kept from the later searches. A
fault of the kind that the classifier suspects is accepted on less evidence than any other.
"""

import numpy as np

from tdgs_pipeline.cleaning.closeup import READ_WHOLE, Flags, Outline, quantile
from tdgs_pipeline.cleaning.held import find_flats, find_gaps
from tdgs_pipeline.cleaning.inquiry import (
    FLAT_KINDS,
    LONGEST_SPIKE,
    RESTLESS_KINDS,
    SLACK,
    Found,
    Inquiry,
    extent,
    overlaps,
)
from tdgs_pipeline.cleaning.lasting import find_lasting, reconsider_after_dropout
from tdgs_pipeline.cleaning.leaps import SUSPECTED_LEAP, UNSUSPECTED_LEAP, find_dropouts, find_spikes
from tdgs_pipeline.cleaning.stretches import find_noise, find_still_stretches, name_stretch
from tdgs_pipeline.cleaning.suspicion import BRIEF, THROUGHOUT, Suspicion, spans_of
from tdgs_pipeline.core.excerpt import Spans, joined, outside
from tdgs_pipeline.core.shot import BLOCK_SAMPLES
from tdgs_pipeline.core.verdict import Fault

# Such a channel holds nothing of its own that a further fault could spoil.
_BEYOND_USE = (Fault.DEAD, Fault.FOREIGN, Fault.COARSE, Fault.DUPLICATE, Fault.SLOW)
_SHORT_RECORD = 512


def as_suspected(suspicion: Suspicion, gaps: Flags, outline: Outline) -> Found:
    """What can be said without reading a sample."""
    is_located = len(suspicion.spans) and suspicion.fault != Fault.UNKNOWN
    found = {suspicion.fault: suspicion.spans if is_located else np.array([[0, outline.length]])}
    return found | {Fault.GAP: spans_of(gaps, outline.bounds)} if gaps.any() else found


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


def examine_channel(inquiry: Inquiry, brief: Found) -> Found:
    """The spans of each fault, the main one first. `brief` faults were found without the classifier."""
    if inquiry.kind == Fault.SPIKES and brief and Fault.SPIKES not in brief:
        # In the bins any brief fault looks like a spike. The samples have shown what it is.
        fault, spans = next(iter(brief.items()))
        inquiry.take_up(Suspicion(fault, spans))
        inquiry.add(fault, spans)
    wanted = _worth_reading(inquiry) if inquiry.length > READ_WHOLE else inquiry.whole
    if extent(wanted) > BLOCK_SAMPLES:
        return brief | as_suspected(inquiry.suspicion, inquiry.gaps, inquiry.outline)
    inquiry.closeup.read(wanted)
    find_gaps(inquiry)
    find_flats(inquiry)
    # A late channel's pellets would pass for jumps, since its partners have theirs at other times.
    is_in_step = inquiry.kind != Fault.DELAY
    if is_in_step:
        inquiry.leaps = find_dropouts(inquiry, find_spikes(inquiry))
    if brief:
        _adopt_brief(inquiry, brief)
    if is_in_step:
        reconsider_after_dropout(inquiry)
        find_noise(inquiry)
        find_still_stretches(inquiry)
        find_lasting(inquiry)
    _settle(inquiry)
    return inquiry.found


def _worth_reading(inquiry: Inquiry) -> Spans:
    """The edges of what is suspected, and the bins whose statistics hint at an edge."""
    outline, closeup, row = inquiry.outline, inquiry.closeup, inquiry.row
    leaps = outline.leap[closeup.rows] / closeup.sizes
    _, _, smallest = SUSPECTED_LEAP if inquiry.kind in (Fault.JUMP, Fault.SPIKES) else UNSUSPECTED_LEAP
    hinted = (leaps[0] > smallest) & (outline.leap[row] > 7 * outline.step[row])
    hinted &= leaps[0] > np.fmin.reduce(leaps[1:], initial=np.inf) * 1.5
    repeated = outline.repeated[row]
    flat = outline.high[row] == outline.low[row]
    beside_flat = np.convolve(flat, [1, 1, 1], "same") > 0
    hinted |= ~flat & (beside_flat | (repeated > 3 * quantile(repeated, 0.5) + 6 / outline.bin_width))
    hinted |= inquiry.gaps & (outline.present[row] > 0)
    if inquiry.kind == Fault.CLIP:
        high, low = outline.high[row], outline.low[row]
        hinted |= ~flat & ((high == np.fmax.reduce(high)) | (low == np.fmin.reduce(low)))
    wanted = [outline.bounds[hinted] + [-LONGEST_SPIKE, LONGEST_SPIKE]]
    if inquiry.is_located and inquiry.kind == Fault.SPIKES:
        wanted.append(inquiry.rough + np.array([-LONGEST_SPIKE, LONGEST_SPIKE]))
    elif inquiry.is_located and inquiry.kind not in (Fault.DRIFT, Fault.CLIP, Fault.GAP):
        for start, stop in inquiry.rough.tolist():
            margin = inquiry.margin(start, stop)
            inner = [edge for edge in (start, stop) if 0 < edge < inquiry.length]
            wanted += [np.array([[edge - margin, edge + margin]]) for edge in inner]
    return joined(np.concatenate(wanted).clip(0, inquiry.length))


def _adopt_brief(inquiry: Inquiry, brief: Found) -> None:
    """But for those at the edge of a longer fault, which makes the healthy samples beside it look noisy."""
    long = inquiry.rough[np.diff(inquiry.rough)[:, 0] > 2 * inquiry.slack].ravel()
    edges = long[(long > 0) & (long < inquiry.length), None] + np.array([-inquiry.slack, inquiry.slack])
    taken = joined(np.concatenate([edges, inquiry.so_far + np.array([-LONGEST_SPIKE, LONGEST_SPIKE])]))
    for fault, spans in brief.items():
        inquiry.add(fault, spans[overlaps(spans, taken) == 0])


def _settle(inquiry: Inquiry) -> None:
    """Put the main fault first, and keep what the classifier suspects and nothing has explained."""
    kind = inquiry.kind
    if kind not in inquiry.found:
        spans = inquiry.suspicion.spans
        rest = spans[~inquiry.is_explained(spans)]
        if (len(rest) and not inquiry.disproved) or kind in THROUGHOUT or not inquiry.found:
            inquiry.add(kind, rest if len(rest) and kind != Fault.UNKNOWN else inquiry.whole)
        else:
            kind = max(inquiry.found, key=lambda fault: overlaps(inquiry.found[fault], inquiry.rough).sum())
    inquiry.found = {kind: inquiry.found[kind]} | inquiry.found
    # The classifier is vague about when a jump came, and takes it to last even where another has undone it.
    certain = inquiry.suspicion.certain[inquiry.suspicion.certain[:, 1] < min(inquiry.jumps, default=np.inf)]
    if len(certain) and overlaps(certain, inquiry.so_far).sum() < extent(certain) - inquiry.slack:
        covered = joined(inquiry.so_far + np.array([-inquiry.slack, inquiry.slack])).clip(0, inquiry.length)
        rest = outside(joined(np.concatenate([covered, outside(certain, (0, inquiry.length))])), (0, inquiry.length))
        for start, stop in rest[np.diff(rest)[:, 0] > inquiry.slack].tolist():
            fault = name_stretch(inquiry, start, stop) or (kind if kind in (*BRIEF, *RESTLESS_KINDS) else Fault.UNKNOWN)
            inquiry.add(fault, np.array([[max(start - inquiry.slack, 0), min(stop + inquiry.slack, inquiry.length)]]))
