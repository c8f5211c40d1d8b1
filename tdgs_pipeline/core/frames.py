"""Results as a pandas table."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from tdgs_pipeline.core.errors import from_extra

if TYPE_CHECKING:
    import pandas

    from tdgs_pipeline.core.result import Result

# Verdicts and faults are objects, so that they stay members of their enums.
_TYPES = {
    "file": "str",
    "shot": "str",
    "array": "str",
    "number": "int64",
    "channel": "str",
    "verdict": "object",
    "score": "float64",
    "fault": "object",
    "intervals": "object",
}


def verdict_frame(results: Iterable["Result"]) -> "pandas.DataFrame":
    """One row per channel of each result, with the columns of verdicts.csv."""
    pandas = from_extra("pandas", "pandas", "to_dataframe")
    rows = [
        (result.file, result.shot, result.array, number, *channel)
        for result in results
        for number, channel in enumerate(
            zip(result.channels, result.verdicts, result.scores, result.faults, result.intervals, strict=True), 1
        )
    ]
    return pandas.DataFrame(rows, columns=list(_TYPES), dtype=object).astype(_TYPES)
