"""What `tdgs clean` prints as the outcomes arrive."""

import json
import sys
from collections import Counter
from pathlib import Path

from tdgs_pipeline.campaign.outcomes import Campaign, Outcome
from tdgs_pipeline.cli.terminal import printable, tell, write_line
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.verdict import Verdict
from tdgs_pipeline.core.words import counted
from tdgs_pipeline.outputs.verdicts import as_record

_HEADER = ("#", "channel", "verdict", "score", "fault")
_BASES = {"shot": "", "history": " (from earlier shots)", "list": " (from the laboratory's list)"}
_LISTED_EVENTS = 12


class Printer:
    """Prints each outcome and keeps only counts, so that memory does not grow with the run."""

    def __init__(self, as_json: bool, only_new: bool) -> None:
        self._as_json, self._only_new = as_json, only_new
        self._arrays = 0
        self._counts: Counter[Verdict] = Counter()

    def show(self, outcome: Outcome, _: Campaign) -> None:
        for result in () if self._only_new and outcome.resumed else outcome.results:
            write_line(json.dumps(as_record(result)) if self._as_json else _verdict_table(result), sys.stdout)
            self._arrays += 1
            self._counts.update(result.verdicts)
        for error in outcome.errors:
            tell(f"error: {error}")

    def summarise(self, campaign: Campaign, out: Path | None, report: bool) -> None:
        sentences = []
        if self._arrays:
            sentences.append(f"Channels in {counted(self._arrays, 'array')}: {_describe_counts(self._counts)}.")
        files = {"resumed": campaign.resumed, "skipped": campaign.skipped, "failed": len(campaign.failures)}
        if any(files.values()) and (self._arrays or campaign.skipped):
            sentences.append(f"Files: {', '.join(f'{count:,} {what}' for what, count in files.items() if count)}.")
        if campaign.revised:
            sentences.append(f"Brought up to date: {counted(campaign.revised, 'result')} of earlier runs.")
        if out is not None and self._arrays:
            sentences.append(f"See {out / 'verdicts.csv'}" + f" and {out / 'report.html'}" * report)
        for sentence in sentences:
            write_line(printable(sentence), sys.stderr if self._as_json else sys.stdout)


def _verdict_table(result: Result) -> str:
    """A heading with the counts, a row for each incorrect or missing channel, and what has changed."""
    counts = _describe_counts(Counter(result.verdicts)) + (f" ({result.reason})" if result.reason else "")
    lines = [printable(f"{result.file}  shot {result.shot}  {result.array}: {counts}")]
    if flagged := [_row(result, row) for row in result.flagged.nonzero()[0].tolist()]:
        # The library for tables takes as long as reading a short shot.
        line = "".join(f"  {{:{max(map(len, column))}}}" for column in zip(_HEADER, *flagged, strict=True))
        lines += [line.format(*cells).rstrip() for cells in (_HEADER, *flagged)]
    for change in ("broke", "recovered"):
        if names := [event.channel for event in result.events if event.event == change]:
            more = f" and {len(names) - _LISTED_EVENTS} more" * (len(names) > _LISTED_EVENTS)
            lines.append(printable(f"  {change}: {', '.join(names[:_LISTED_EVENTS])}{more}"))
    return "\n".join(lines + [""] * (len(lines) > 1))


def _describe_counts(counts: Counter[Verdict]) -> str:
    return ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in Verdict if counts[verdict])


def _row(result: Result, row: int) -> tuple[str, ...]:
    cells = (str(row + 1), printable(result.channels[row]), result.verdicts[row])
    if result.verdicts[row] == Verdict.MISSING:
        return (*cells, "", "")
    return (*cells, f"{result.scores[row]:.3f}", printable(result.describe_fault(row)) + _BASES[result.basis[row]])
