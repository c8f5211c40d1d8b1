"""`tdgs evaluate`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from tdgs_pipeline.cli import options
from tdgs_pipeline.cli.startup import importing_torch


def evaluate(
    paths: options.Paths,
    model_file: options.ModelFile = None,
    rule: options.Rule = None,
    degree: options.Degree = None,
    as_json: options.Json = False,
    report: Annotated[Path | None, Option(metavar="FILE", help="Also write an HTML page with figures.")] = None,
    labels: options.LabelFile = None,
    unlisted: options.Unlisted = None,
    signals: options.Signals = None,
    window: options.Window = None,
    machine: options.Machine = None,
    device: options.Device = options.DeviceChoice.AUTO,
) -> None:
    """Measure a model on labelled shots: pair recalls, and E1-E4 measured and predicted."""
    with importing_torch():
        from tdgs_pipeline.cli.inputs import reading_from
        from tdgs_pipeline.cli.labelled import LabelledInputs
        from tdgs_pipeline.cli.measure_text import evaluation_text
        from tdgs_pipeline.evaluation.evaluate import evaluate
        from tdgs_pipeline.evaluation.trials import named_model

    if report is not None:
        from tdgs_pipeline.report.evaluation_page import check_page_path, write_evaluation_page

        check_page_path(report)
    inputs = LabelledInputs(paths, labels, unlisted)
    _, model = named_model(model_file)
    shots = inputs.read(reading_from(signals, window, machine, model.reading))
    evaluation = evaluate(shots, model_file, rule=rule, degree=degree, device=device.value, on_error=inputs.fail)
    print(json.dumps(evaluation.to_dict()) if as_json else evaluation_text(evaluation))
    if report is not None:
        write_evaluation_page(evaluation, report)
    inputs.exit_if_any_failed()
