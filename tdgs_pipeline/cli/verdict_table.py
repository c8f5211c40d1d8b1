"""Verdicts as people read them."""

from collections import Counter

from tdgs_pipeline.cli.tables import table
from tdgs_pipeline.cli.terminal import printable
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.verdict import Verdict

_HEADER = ("#", "channel", "verdict", "score", "fault")


def verdict_table(result: Result) -> str:
    """A heading with the counts, and a row for each incorrect or missing channel."""
    counts = Counter(result.verdicts)
    lines = [printable(f"{result.file}  shot {result.shot}  {result.array}: {describe_counts(counts)}")]
    if counts[Verdict.UNJUDGED]:
        lines[0] += " (too few usable channels or samples, or nothing for them to agree on)"
    if flagged := [_row(result, row) for row in result.flagged.nonzero()[0].tolist()]:
        lines += [table(_HEADER, flagged, text_columns=len(_HEADER)), ""]
    return "\n".join(lines)


def describe_counts(counts: Counter[Verdict]) -> str:
    return ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in Verdict if counts[verdict])


def _row(result: Result, row: int) -> tuple[str, ...]:
    cells = (str(row + 1), result.channels[row], result.verdicts[row])
    if result.verdicts[row] == Verdict.MISSING:
        return (*cells, "", "")
    return (*cells, f"{result.scores[row]:.3f}", result.describe_fault(row))
