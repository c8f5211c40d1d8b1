"""The findings of the flagged channels, with the channel that each copies or has traded places with."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from tdgs_pipeline.cleaning.closeup import Outline, columns_of, course
from tdgs_pipeline.cleaning.examination import as_suspected, deserves_examination, examine_channel
from tdgs_pipeline.cleaning.inquiry import Inquiry
from tdgs_pipeline.cleaning.suspicion import Suspicion, suspicions
from tdgs_pipeline.core.excerpt import Spans, on_host
from tdgs_pipeline.core.findings import Finding, Span
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.core.verdict import Fault, Verdict
from tdgs_pipeline.similarity.brief import BriefFaults
from tdgs_pipeline.similarity.compare import Comparison
from tdgs_pipeline.similarity.survey import Survey

_SWAP_LOOKALIKES = (Fault.SWAPPED, Fault.FOREIGN, Fault.UNKNOWN)
_SAME_NOISE = 0.6
# In likeness to the neighbours, for each of the two. To accuse a channel that was judged correct takes more.
_LEAST_GAIN, _LEAST_GAIN_OF_CORRECT = 0.01, 0.25


def find_faults(
    shot: Shot,
    survey: Survey,
    comparison: Comparison,
    verdicts: Sequence[Verdict],
    flagged: Collection[int],
    brief: BriefFaults,
    second_look: bool = True,
) -> tuple[tuple[Finding, ...], ...]:
    """For each channel. Those that the classifier has not `flagged` have only their `brief` faults, or a swap.

    Without the `second_look` no sample is read, and each flagged channel has one finding, made of whole bins.
    """
    findings = {row: tuple(Finding.on(shot, *each) for each in faults.items()) for row, faults in brief.items()}
    # Spikes seldom come alone, and once one is certain the others need less proof.
    spiked = [row for row, faults in brief.items() if row not in flagged and list(faults) == [Fault.SPIKES]]
    if flagged or spiked:
        correct = np.array([row for row, verdict in enumerate(verdicts) if verdict == Verdict.CORRECT], dtype=np.intp)
        # Samples may be of any size, and each search treats what is not finite as absent.
        with np.errstate(all="ignore"):
            outline, everywhere = Outline(shot, survey, correct), Finding.on(shot, Fault.UNKNOWN)
            known = {
                row: {fault: columns_of(outline.excerpt, spans) for fault, spans in faults.items()}
                for row, faults in brief.items()
            }
            suspected = suspicions(np.array(sorted(flagged), dtype=np.intp), survey, comparison, outline.bounds)
            suspected |= {row: Suspicion(Fault.SPIKES, known[row][Fault.SPIKES]) for row in spiked}
            for row, suspicion in suspected.items():
                gaps, jumps = survey.gaps[row], []
                if second_look and deserves_examination(suspicion, row, gaps, outline):
                    inquiry = Inquiry(outline, row, suspicion, gaps)
                    found, jumps = examine_channel(inquiry, known.get(row, {})), inquiry.jumps
                else:
                    found = as_suspected(suspicion, gaps, outline)
                steps = tuple(outline.excerpt.in_record(np.array(jumps)).tolist()) if jumps else ()
                row_findings = []
                for fault, spans in found.items():
                    is_whole = spans[0, 1] - spans[0, 0] == outline.length
                    where = everywhere if is_whole else Finding.on(shot, fault, _in_record(spans, shot, outline))
                    partner, onsets = _partner(fault, row, survey, outline), steps if fault == Fault.JUMP else ()
                    row_findings.append(Finding(fault, where.spans, where.intervals, partner, onsets))
                findings[row] = tuple(row_findings)
    for row, (main, *_) in list(findings.items()):
        if main.fault == Fault.SWAPPED and main.partner is not None:
            others = (each for each in findings.get(main.partner, ()) if each.fault not in _SWAP_LOOKALIKES)
            findings[main.partner] = (replace(main, partner=row), *others)
    return tuple(findings.get(row, ()) for row in range(len(verdicts)))


def _partner(fault: Fault, row: int, survey: Survey, outline: Outline) -> int | None:
    if fault == Fault.DUPLICATE:
        return copied_row(row, survey)
    return swapped_row(row, outline) if fault == Fault.SWAPPED else None


def _in_record(spans: Spans, shot: Shot, outline: Outline) -> list[Span]:
    """A fault at either end of the examined time reaches that end of the window."""
    return [
        (shot.span[0] if first == 0 else start, shot.span[1] if last == outline.length else stop)
        for (first, last), (start, stop) in zip(
            spans.tolist(), outline.excerpt.spans_in_record(spans).tolist(), strict=True
        )
    ]


def copied_row(row: int, survey: Survey) -> int | None:
    """The channel that shares even this one's noise, if any does."""
    probes = on_host(survey.digest.probes)
    wiggles = np.nan_to_num(np.diff(probes.reshape(len(probes), -1), 2, axis=1), posinf=0, neginf=0)
    signs = np.sign(wiggles)
    likeness = np.abs(signs @ signs[row]) / np.maximum(np.abs(signs).sum(axis=1), max(1, np.abs(signs[row]).sum()))
    likeness[row] = 0
    return int(likeness.argmax()) if likeness.max() > _SAME_NOISE else None


def swapped_row(row: int, outline: Outline) -> int | None:
    """The channel with which a trade of places makes both of them clearly more like their neighbours."""
    count = len(outline.mean)
    courses = course(outline.mean)
    is_correct = np.zeros(count + 4, dtype=bool)
    is_correct[outline.correct + 2] = True
    near = np.arange(count)[:, None] + np.array([-2, -1, 1, 2])
    weights = is_correct[near + 2] * np.array([0.25, 1, 1, 0.25]) * (near != row)
    expected = np.einsum("nk,nkb->nb", weights, courses[near.clip(0, count - 1)])
    expected /= np.linalg.norm(expected, axis=1, keepdims=True) + 1e-300
    at_home = np.einsum("nb,nb->n", expected, courses)
    gains = np.stack([courses @ expected[row] - at_home[row], expected @ courses[row] - at_home])
    gains[:, ~np.isfinite(outline.mean).any(axis=1) | outline.skipped] = 0
    is_clear = gains.min(axis=0) > np.where(is_correct[2:-2], _LEAST_GAIN_OF_CORRECT, _LEAST_GAIN)
    return int(np.where(is_clear, gains.sum(axis=0), 0).argmax()) if is_clear.any() else None
