"""The findings of the flagged channels."""

from collections.abc import Mapping, Sequence

import numpy as np

from tdgs_pipeline.cleaning.explain import explain
from tdgs_pipeline.cleaning.intervals import sample_spans
from tdgs_pipeline.core.findings import Finding, Span
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.core.verdict import Fault, Verdict
from tdgs_pipeline.similarity.compare import Comparison
from tdgs_pipeline.similarity.survey import Survey


def find_faults(
    shot: Shot,
    survey: Survey,
    comparison: Comparison,
    verdicts: Sequence[Verdict],
    noticed: Mapping[int, Sequence[tuple[Fault, Sequence[Span]]]] | None = None,
) -> tuple[tuple[Finding, ...], ...]:
    """For each channel. The classifier is asked about the incorrect ones whose faults are not `noticed` already."""
    findings = {row: tuple(Finding.on(shot, *each) for each in faults) for row, faults in (noticed or {}).items()}
    rows = [row for row, verdict in enumerate(verdicts) if verdict == Verdict.INCORRECT and row not in findings]
    for row, (fault, bins) in explain(np.array(rows, dtype=np.intp), survey, comparison).items():
        findings[row] = (Finding.on(shot, fault, sample_spans(bins, survey.digest.bounds, shot.span)),)
    return tuple(findings.get(row, ()) for row in range(len(verdicts)))
