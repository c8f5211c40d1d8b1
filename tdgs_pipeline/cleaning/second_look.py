"""The findings of the flagged channels."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from tdgs_pipeline.cleaning.closeup import Outline, columns_of
from tdgs_pipeline.cleaning.examination import as_suspected, deserves_examination, examine_channel
from tdgs_pipeline.cleaning.inquiry import Inquiry
from tdgs_pipeline.cleaning.suspicion import suspicions
from tdgs_pipeline.cleaning.wiring import copied_row, swapped_row
from tdgs_pipeline.core.excerpt import Spans
from tdgs_pipeline.core.findings import Finding, Span
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.core.verdict import Fault, Verdict
from tdgs_pipeline.similarity.brief import BriefFaults
from tdgs_pipeline.similarity.compare import Comparison
from tdgs_pipeline.similarity.survey import Survey

_SWAP_LOOKALIKES = (Fault.SWAPPED, Fault.FOREIGN, Fault.UNKNOWN)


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
    if flagged:
        correct = np.array([row for row, verdict in enumerate(verdicts) if verdict == Verdict.CORRECT], dtype=np.intp)
        # Samples may be of any size, and each search treats what is not finite as absent.
        with np.errstate(all="ignore"):
            outline = Outline(shot, survey, correct)
            everywhere = Finding.on(shot, Fault.UNKNOWN)
            for row, suspicion in suspicions(np.array(sorted(flagged)), survey, comparison, outline.bounds).items():
                gaps, jumps = survey.gaps[row], []
                if second_look and deserves_examination(suspicion, row, gaps, outline):
                    known = {fault: columns_of(outline.excerpt, spans) for fault, spans in brief.get(row, {}).items()}
                    inquiry = Inquiry(outline, row, suspicion, gaps)
                    found, jumps = examine_channel(inquiry, known), inquiry.jumps
                else:
                    found = as_suspected(suspicion, gaps, outline)
                row_findings = []
                for fault, spans in found.items():
                    is_whole = spans[0, 1] - spans[0, 0] == outline.length
                    where = everywhere if is_whole else Finding.on(shot, fault, _in_record(spans, shot, outline))
                    steps = tuple(outline.excerpt.in_record(np.array(jumps)).tolist()) if fault == Fault.JUMP else ()
                    partner = _partner(fault, row, survey, outline)
                    row_findings.append(Finding(fault, where.spans, where.intervals, partner, steps))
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
