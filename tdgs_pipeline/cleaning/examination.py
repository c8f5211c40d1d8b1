"""The second look at one flagged channel: every fault that it has, by name, with its edges.

Faults are peeled off in the order of their certainty, and the samples of each are kept from the later searches. A
fault of the kind that the classifier suspects is accepted on less evidence than any other.
"""

import numpy as np

from tdgs_pipeline.cleaning.closeup import Flags, Outline
from tdgs_pipeline.cleaning.held import find_flats, find_gaps
from tdgs_pipeline.cleaning.hints import worth_reading
from tdgs_pipeline.cleaning.inquiry import (
    LONGEST_SPIKE,
    RESTLESS_KINDS,
    Found,
    Inquiry,
    extent,
    overlaps,
)
from tdgs_pipeline.cleaning.lasting import find_lasting, reconsider_after_dropout
from tdgs_pipeline.cleaning.leaps import find_dropouts, find_spikes
from tdgs_pipeline.cleaning.remainder import judge_remainder
from tdgs_pipeline.cleaning.stretches import find_noise, find_still_stretches, name_stretch
from tdgs_pipeline.cleaning.suspicion import BRIEF, THROUGHOUT, Suspicion, spans_of
from tdgs_pipeline.core.excerpt import joined, outside
from tdgs_pipeline.core.shot import BLOCK_SAMPLES
from tdgs_pipeline.core.verdict import Fault


def as_suspected(suspicion: Suspicion, gaps: Flags, outline: Outline) -> Found:
    """What can be said without reading a sample."""
    is_located = len(suspicion.spans) and suspicion.fault != Fault.UNKNOWN
    found = {suspicion.fault: suspicion.spans if is_located else np.array([[0, outline.length]])}
    return found | {Fault.GAP: spans_of(gaps, outline.bounds)} if gaps.any() else found


def examine_channel(inquiry: Inquiry, brief: Found) -> Found:
    """The spans of each fault, the main one first. `brief` faults were found without the classifier."""
    wanted = worth_reading(inquiry)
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
    judge_remainder(inquiry)
    return inquiry.found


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
