"""`tdgs evaluate`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from tdgs_pipeline.cli import options
from tdgs_pipeline.cli.reading_flags import ReadingFlags, with_reading_flags
from tdgs_pipeline.cli.startup import importing_torch


@with_reading_flags
def evaluate(
    flags: ReadingFlags,
    paths: options.Paths,
    model_files: options.ModelFiles = None,
    rule: options.Rule = None,
    degree: options.Degree = None,
    alone: options.Alone = False,
    as_json: options.Json = False,
    report: Annotated[Path | None, Option(metavar="FILE", help="Also write an HTML page with figures.")] = None,
    labels: options.LabelFile = None,
    unlisted: options.Unlisted = None,
    jobs: options.Jobs = None,
    device: options.Device = options.DeviceChoice.AUTO,
) -> None:
    """Count the faults that models miss, and their false alarms, on labelled shots."""
    with importing_torch():
        from tdgs_pipeline.cli.labelled import labelled_inputs
        from tdgs_pipeline.cli.measure_text import evaluation_text
        from tdgs_pipeline.evaluation.evaluate import evaluate
        from tdgs_pipeline.evaluation.trials import common_reading, named_models

    if report is not None:
        from tdgs_pipeline.report.evaluation_page import check_page_path, write_evaluation_page

        check_page_path(report)
    models = named_models(model_files)
    reading = common_reading(models, flags.over)
    with labelled_inputs(paths, reading, labels, unlisted) as inputs:
        evaluations = evaluate(
            inputs, models, rule=rule, degree=degree, alone=alone, reading=reading, jobs=jobs, device=device.value
        )
        lines = [json.dumps(each.to_dict()) for each in evaluations] if as_json else [evaluation_text(evaluations)]
        try:
            if report is not None:  # Before anything is printed: a closed pipe ends the command.
                write_evaluation_page(evaluations, report)
        finally:
            print("\n".join(lines))
