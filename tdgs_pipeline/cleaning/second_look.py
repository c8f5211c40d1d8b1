"""The findings of the flagged channels, with the channel that each copies or has traded places with."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from tdgs_pipeline.cleaning.closeup import Outline, columns_of
from tdgs_pipeline.cleaning.counterparts import Counterparts
from tdgs_pipeline.cleaning.examination import as_suspected, examine_channel
from tdgs_pipeline.cleaning.hints import deserves_examination
from tdgs_pipeline.cleaning.inquiry import Inquiry
from tdgs_pipeline.cleaning.suspicion import in_light_of, suspicions
from tdgs_pipeline.core.excerpt import Spans
from tdgs_pipeline.core.findings import Finding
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
    # Spikes seldom come alone, and once one is certain the others need less proof.
    spiked = {row for row, faults in brief.items() if row not in flagged and list(faults) == [Fault.SPIKES]}
    if flagged or spiked:
        correct = np.array([row for row, verdict in enumerate(verdicts) if verdict == Verdict.CORRECT], dtype=np.intp)
        # Samples may be of any size, and each search treats what is not finite as absent.
        with np.errstate(all="ignore"):
            outline = Outline(shot, survey, correct)
            suspected = suspicions(np.array(sorted(flagged), dtype=np.intp), survey, comparison, outline.bounds)
            counterparts = Counterparts(outline)
            for row in (*suspected, *spiked):
                known = {fault: columns_of(outline.excerpt, spans) for fault, spans in brief.get(row, {}).items()}
                suspicion, gaps, jumps = in_light_of(known, suspected.get(row)), survey.gaps[row], []
                if second_look and deserves_examination(suspicion, row, gaps, outline):
                    inquiry = Inquiry(outline, row, suspicion, gaps)
                    found, jumps = examine_channel(inquiry, known), inquiry.jumps
                else:
                    found = as_suspected(suspicion, gaps, outline)
                findings[row] = tuple(
                    _finding(shot, outline, fault, spans, counterparts.of(row, fault), jumps)
                    for fault, spans in found.items()
                )
    for row, (main, *_) in list(findings.items()):
        if main.fault == Fault.SWAPPED and main.partner is not None:
            others = (each for each in findings.get(main.partner, ()) if each.fault not in _SWAP_LOOKALIKES)
            findings[main.partner] = (replace(main, partner=row), *others)
    return tuple(findings.get(row, ()) for row in range(len(verdicts)))


def _finding(
    shot: Shot, outline: Outline, fault: Fault, spans: Spans, partner: int | None, jumps: list[int]
) -> Finding:
    """From columns to the record. A fault at either end of the examined time reaches that end of the window."""
    places = outline.excerpt.spans_in_record(spans)
    places[spans == 0], places[spans == outline.length] = shot.span
    finding = Finding.on(shot, fault, places, partner)
    if fault == Fault.JUMP and jumps:
        return replace(finding, steps=tuple(outline.excerpt.in_record(np.array(jumps)).tolist()))
    return finding
