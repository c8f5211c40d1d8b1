"""Verdicts as text: the records that `clean --json` prints, and the rows of verdicts.csv."""

import csv
import math
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tdgs_pipeline.core.findings import Finding, time_text
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.spreadsheet import escape_cell

COLUMNS = ("file", "shot", "array", "number", "channel", "verdict", "score", "fault", "intervals")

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
        "events": [asdict(event) for event in result.events],
    }


def _finding_record(finding: Finding, result: Result) -> Record:
    partner = {} if finding.partner is None else {"partner": result.channels[finding.partner]}
    return {"fault": finding.fault, "intervals": finding.intervals} | partner


def write_verdicts(path: Path, records: Iterable[Record]) -> None:
    """Write one row per channel. The file is also a label file."""
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as stream:
        writer = csv.writer(stream)
        writer.writerow(COLUMNS)
        for record in records:
            where = [escape_cell(record[key]) for key in ("file", "shot", "array")]
            for number, channel in enumerate(record["channels"], 1):
                name = escape_cell(channel["name"])
                intervals = " ".join(f"[{time_text(first)} {time_text(last)}]" for first, last in channel["intervals"])
                writer.writerow(
                    [*where, number, name, channel["verdict"], channel["score"], channel["fault"], intervals]
                )
