"""`tdgs clean`."""

from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from tdgs_pipeline.cli import options
from tdgs_pipeline.cli.startup import importing_torch


class WriteChoice(StrEnum):
    MASK = "mask"
    MASKED = "masked"
    REPAIRED = "repaired"


Out = Annotated[
    Path | None, Option("--out", metavar="DIR", help="Write verdicts.csv and the results here; a rerun resumes.")
]
Write = Annotated[list[WriteChoice] | None, Option("--write", help="Also write this for each array; may be repeated.")]
Report = Annotated[bool, Option("--report", help="Also write HTML pages for review.")]
Force = Annotated[bool, Option("--force", help="Replace a verdicts.csv that has been edited.")]
Jobs = Annotated[
    int | None, Option("--jobs", metavar="N", min=1, help="Processes to use. For many files, one per core by default.")
]
Scheduler = Annotated[str | None, Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")]


def clean(
    paths: options.Paths,
    model_file: options.ModelFile = None,
    out: Out = None,
    as_json: options.Json = False,
    rule: options.Rule = None,
    degree: options.Degree = None,
    write: Write = None,
    report: Report = False,
    force: Force = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    signals: options.Signals = None,
    window: options.Window = None,
    machine: options.Machine = None,
    device: options.Device = options.DeviceChoice.AUTO,
) -> None:
    """Say which channels of each shot are incorrect, when and why."""
    with importing_torch():
        from tdgs_pipeline.campaign.run import clean_files
        from tdgs_pipeline.cli.clean_printer import Printer
        from tdgs_pipeline.cli.inputs import reading_from
        from tdgs_pipeline.similarity.model import load_model

    model = load_model(model_file)
    with closing(Printer(as_json)) as printer:
        campaign = clean_files(
            paths,
            model,
            out=out,
            write=write or (),
            report=report,
            force=force,
            reading=reading_from(signals, window, machine, model.reading),
            rule=rule,
            degree=degree,
            device=device.value,
            jobs=jobs,
            scheduler=scheduler,
            each=printer.show,
        )
    printer.summarise(campaign, out, report)
    if campaign.failures:
        raise Exit(1)
