"""Verdicts as the records that `clean --json` prints."""

import math
from typing import Any

from tdgs_pipeline.core.findings import Finding
from tdgs_pipeline.core.result import Result

Record = dict[str, Any]


def as_record(result: Result) -> Record:
    """A result without its pair probabilities and signature, ready for JSON."""
    return {
        "file": result.file,
        "shot": result.shot,
        "array": result.array,
        **({"reason": result.reason} if result.reason else {}),
        **({"unexamined": result.unexamined} if result.unexamined else {}),
        "good": result.good,
        "channels": [
            {
                "name": name,
                "verdict": result.verdicts[row],
                "score": None if math.isnan(score) else round(score, 6),
                "fault": result.faults[row],
                "intervals": result.intervals[row],
                "findings": [_finding_record(finding, result) for finding in result.findings[row]],
                "basis": result.basis[row],
            }
            for row, (name, score) in enumerate(zip(result.channels, result.scores.tolist(), strict=True))
        ],
        "events": [dict(vars(event)) for event in result.events],
    }


def _finding_record(finding: Finding, result: Result) -> Record:
    partner = {} if finding.partner is None else {"partner": result.channels[finding.partner]}
    return {"fault": finding.fault, "intervals": finding.intervals} | partner
