"""`tdgs select`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from tdgs_pipeline.cli import options
from tdgs_pipeline.cli.startup import importing_torch
from tdgs_pipeline.cli.terminal import tell


class RankChoice(StrEnum):
    MEASURED = "measured"
    CLOSED_FORM = "closed-form"


Prefer = Annotated[
    options.MeasureChoice,
    Option(case_sensitive=False, help="E1 or E4 if you fear a missed fault; E2 or E3 if you fear a lost good channel."),
]
Models = Annotated[
    list[Path] | None, Option("--model", metavar="FILE", help="A rival, or the word 'bundled'; may be repeated.")
]


def select(
    paths: options.Paths,
    prefer: Prefer,
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the winner, with its operating point.")],
    model_files: Models = None,
    require: options.Require = None,
    rank_by: Annotated[RankChoice, Option(help="The values that decide.")] = RankChoice.MEASURED,
    as_json: options.Json = False,
    force: options.Force = False,
    labels: options.LabelFile = None,
    unlisted: options.Unlisted = None,
    signals: options.Signals = None,
    window: options.Window = None,
    machine: options.Machine = None,
    device: options.Device = options.DeviceChoice.AUTO,
) -> None:
    """Choose the model, degree and cut that serve a preference best on labelled shots.

    The default floors are E3 >= 0.95 when preferring E1 or E4, and E1 >= 0.5 when preferring E2 or E3.
    """
    with importing_torch():
        from tdgs_pipeline.cli.inputs import reading_from
        from tdgs_pipeline.cli.labelled import LabelledInputs
        from tdgs_pipeline.cli.measure_text import choice_text
        from tdgs_pipeline.evaluation.select import common_reading, named_models, select, stored_readings

    inputs = LabelledInputs(paths, labels, unlisted)
    inputs.protect(out, machine)
    models = named_models(model_files)
    reading = common_reading([reading_from(signals, window, machine, stored) for stored in stored_readings(models)])
    choice = select(
        inputs.read(reading),
        models,
        prefer=prefer.value,
        require=require,
        by_closed_form=rank_by == RankChoice.CLOSED_FORM,
        out=out,
        force=force,
        reading=reading,
        device=device.value,
        on_error=inputs.fail,
    ).choice
    print(json.dumps(choice.to_dict() | {"out": str(out)}) if as_json else choice_text(choice))
    tell(f"Wrote {out}, which `tdgs clean --model` uses at this operating point.")
    inputs.exit_if_any_failed()
