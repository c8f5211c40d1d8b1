"""What `tdgs clean` prints as the outcomes arrive."""

import json
from collections import Counter
from pathlib import Path

from tdgs_pipeline.campaign.job import Outcome
from tdgs_pipeline.campaign.run import Campaign
from tdgs_pipeline.cli.progress import Progress
from tdgs_pipeline.cli.terminal import printable, tell
from tdgs_pipeline.cli.verdict_table import describe_counts, verdict_table
from tdgs_pipeline.core.verdict import Verdict
from tdgs_pipeline.outputs.verdicts import as_record


class Printer:
    """Prints each outcome and keeps only counts, so that memory does not grow with the run."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._progress = Progress()
        self._arrays = 0
        self._counts: Counter[Verdict] = Counter()

    def show(self, outcome: Outcome, campaign: Campaign) -> None:
        for result in outcome.results:
            print(json.dumps(as_record(result)) if self._as_json else verdict_table(result), flush=True)
            self._arrays += 1
            self._counts.update(result.verdicts)
        for error in outcome.errors:
            tell(f"error: {error}")
        self._progress.update(campaign.done, campaign.inputs)

    def summarise(self, campaign: Campaign, out: Path | None, report: bool) -> None:
        sentences = []
        if self._arrays:
            arrays = f"{self._arrays:,} array{'s' * (self._arrays > 1)}"
            sentences.append(f"Channels in {arrays}: {describe_counts(self._counts)}.")
        files = {"resumed": campaign.resumed, "skipped": campaign.skipped, "failed": len(campaign.failures)}
        if any(files.values()) and (self._arrays or campaign.skipped):
            sentences.append(f"Files: {', '.join(f'{count:,} {what}' for what, count in files.items() if count)}.")
        if out is not None and self._arrays:
            sentences.append(f"See {out / 'verdicts.csv'}" + f" and {out / 'report.html'}" * report)
        for sentence in sentences:
            if self._as_json:
                tell(sentence)
            else:
                print(printable(sentence))

    def close(self) -> None:
        self._progress.close()
