"""`tdgs evaluate`."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from tdgs_pipeline.cli import options
from tdgs_pipeline.cli.startup import importing_torch


def evaluate(
    paths: options.Paths,
    model_files: options.ModelFiles = None,
    rule: options.Rule = None,
    degree: options.Degree = None,
    alone: options.Alone = False,
    as_json: options.Json = False,
    report: Annotated[Path | None, Option(metavar="FILE", help="Also write an HTML page with figures.")] = None,
    labels: options.LabelFile = None,
    unlisted: options.Unlisted = None,
    signals: options.Signals = None,
    window: options.Window = None,
    machine: options.Machine = None,
    time_unit: options.TimeUnit = None,
    axis_order: options.AxisOrder = None,
    jobs: options.Jobs = None,
    device: options.Device = options.DeviceChoice.AUTO,
) -> None:
    """Count the faults that models miss, and their false alarms, on labelled shots."""
    with importing_torch():
        from tdgs_pipeline.cli.inputs import reading_from
        from tdgs_pipeline.cli.labelled import labelled_inputs
        from tdgs_pipeline.cli.measure_text import evaluation_text
        from tdgs_pipeline.evaluation.evaluate import evaluate
        from tdgs_pipeline.evaluation.trials import common_reading, named_models

    if report is not None:
        from tdgs_pipeline.report.evaluation_page import check_page_path, write_evaluation_page

        check_page_path(report)
    models = named_models(model_files)
    with_flags = partial(reading_from, signals, window, machine, time_unit=time_unit, axis_order=axis_order)
    reading = common_reading(models, with_flags)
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
