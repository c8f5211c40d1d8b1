"""`tdgs clean`."""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Exit, Option

from tdgs_pipeline.cli import options
from tdgs_pipeline.cli.reading_flags import ReadingFlags, with_reading_flags
from tdgs_pipeline.cli.startup import importing_torch, interrupted_by_sigterm
from tdgs_pipeline.cli.terminal import tell


class WriteChoice(StrEnum):
    MASK = "mask"
    MASKED = "masked"
    REPAIRED = "repaired"
    IMAS = "imas"


Out = Annotated[
    Path | None, Option("--out", metavar="DIR", help="Write verdicts.csv and the results here; a rerun resumes.")
]
Write = Annotated[list[WriteChoice] | None, Option("--write", help="Also write this for each array; may be repeated.")]
Report = Annotated[bool, Option("--report", help="Also write HTML pages for review.")]
Force = Annotated[bool, Option("--force", help="Replace a verdicts.csv that has been edited.")]
Known = Annotated[Path | None, Option("--known", metavar="CSV", help="Obey this list of channels by shot range.")]
Watch = Annotated[bool, Option("--watch", help="Go on to judge each new shot as it appears, until Ctrl-C.")]
Share = Annotated[str | None, Option("--share", metavar="K/N", help="Take only the Kth of N shares of the inputs.")]
Scheduler = Annotated[str | None, Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")]


@with_reading_flags
def clean(
    flags: ReadingFlags,
    paths: options.Paths,
    model_file: options.ModelFile = None,
    out: Out = None,
    as_json: options.Json = False,
    rule: options.Rule = None,
    degree: options.Degree = None,
    write: Write = None,
    report: Report = False,
    force: Force = False,
    alone: options.Alone = False,
    known: Known = None,
    watch: Watch = False,
    share: Share = None,
    jobs: options.Jobs = None,
    scheduler: Scheduler = None,
    device: options.Device = options.DeviceChoice.AUTO,
) -> None:
    """Say which channels of each shot are incorrect, when and why."""
    with importing_torch():
        from tdgs_pipeline.campaign.run import clean_files
        from tdgs_pipeline.cli.clean_printer import Printer
        from tdgs_pipeline.cli.progress import Progress
        from tdgs_pipeline.similarity.model import load_model

    model = load_model(model_file)
    if watch:
        tell("Watching for new shots. Ctrl-C stops.")
    printer = Printer(as_json, only_new=watch)
    with interrupted_by_sigterm(), Progress() as progress:
        campaign = clean_files(
            paths,
            model,
            out=out,
            write=write or (),
            report=report,
            force=force,
            alone=alone,
            known=known,
            watch=watch,
            share=None if share is None else _parse_share(share),
            reading=flags.over(model.reading),
            rule=rule,
            degree=degree,
            device=device.value,
            jobs=jobs,
            scheduler=scheduler,
            each=printer.show,
            progress=progress.update,
        )
    printer.summarise(campaign, out, report)
    if campaign.failures and not watch:
        raise Exit(1)


def _parse_share(text: str) -> tuple[int, int]:
    if not (numbers := re.fullmatch(r"([0-9]+)/([0-9]+)", text)):
        raise BadParameter(f"--share takes K/N, such as 3/20, not {text!r}.")
    return int(numbers[1]), int(numbers[2])
