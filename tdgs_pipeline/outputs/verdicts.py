"""Verdicts as text: the records that `clean --json` prints, and the rows of verdicts.csv."""

import csv
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.spreadsheet import escape_cell

COLUMNS = ("file", "shot", "array", "number", "channel", "verdict", "score", "fault", "intervals")

Record = dict[str, Any]


def as_record(result: Result) -> Record:
    """A result without its pair probabilities, ready for JSON."""
    channels = zip(
        result.channels, result.verdicts, result.scores.tolist(), result.faults, result.intervals, strict=True
    )
    return {
        "file": result.file,
        "shot": result.shot,
        "array": result.array,
        "good": result.good,
        "channels": [
            {
                "name": name,
                "verdict": verdict,
                "score": None if math.isnan(score) else round(score, 6),
                "fault": fault,
                "intervals": intervals,
            }
            for name, verdict, score, fault, intervals in channels
        ],
    }


def write_verdicts(path: Path, records: Iterable[Record]) -> None:
    """Write one row per channel. The file is also a label file."""
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as stream:
        writer = csv.writer(stream)
        writer.writerow(COLUMNS)
        for record in records:
            where = [escape_cell(record[key]) for key in ("file", "shot", "array")]
            for number, channel in enumerate(record["channels"], 1):
                name = escape_cell(channel["name"])
                intervals = " ".join(f"[{first:.10g} {last:.10g}]" for first, last in channel["intervals"])
                writer.writerow(
                    [*where, number, name, channel["verdict"], channel["score"], channel["fault"], intervals]
                )
