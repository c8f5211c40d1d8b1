"""`tdgs select`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from tdgs_pipeline.cli import options
from tdgs_pipeline.cli.reading_flags import ReadingFlags, with_reading_flags
from tdgs_pipeline.cli.startup import importing_torch
from tdgs_pipeline.cli.terminal import tell


class RankChoice(StrEnum):
    MEASURED = "measured"
    CLOSED_FORM = "closed-form"


Prefer = Annotated[
    options.MeasureChoice,
    Option(case_sensitive=False, help="E1 or E4 if you fear a missed fault; E2 or E3 if you fear a lost good channel."),
]


@with_reading_flags
def select(
    flags: ReadingFlags,
    paths: options.Paths,
    prefer: Prefer,
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the winner, with its operating point.")],
    model_files: options.ModelFiles = None,
    require: options.Require = None,
    rank_by: Annotated[RankChoice, Option(help="The values that decide.")] = RankChoice.MEASURED,
    alone: options.Alone = False,
    as_json: options.Json = False,
    force: options.Force = False,
    labels: options.LabelFile = None,
    unlisted: options.Unlisted = None,
    jobs: options.Jobs = None,
    device: options.Device = options.DeviceChoice.AUTO,
) -> None:
    """Choose the model and operating point for what you fear, and say what they gave on the latest shots.

    The default floors are E3 >= 0.95 when preferring E1 or E4, and E1 >= 0.5 when preferring E2 or E3.
    """
    with importing_torch():
        from tdgs_pipeline.cli.labelled import labelled_inputs
        from tdgs_pipeline.cli.measure_text import choice_text
        from tdgs_pipeline.core.atomic import protect_inputs
        from tdgs_pipeline.evaluation.select import select
        from tdgs_pipeline.evaluation.trials import common_reading, named_models

    protect_inputs(out, [flags.machine])
    models = named_models(model_files)
    reading = common_reading(models, flags.over)
    with labelled_inputs(paths, reading, labels, unlisted) as inputs:
        choice = select(
            inputs,
            models,
            prefer=prefer.value,
            require=require,
            by_closed_form=rank_by == RankChoice.CLOSED_FORM,
            out=out,
            force=force,
            alone=alone,
            reading=reading,
            jobs=jobs,
            device=device.value,
        ).choice
        tell(f"Wrote {out}, for `tdgs clean --model`.")
        print(json.dumps(choice.to_dict() | {"out": str(out)}) if as_json else choice_text(choice))
