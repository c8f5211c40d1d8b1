"""`tdgs train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from tdgs_pipeline.cli import options
from tdgs_pipeline.cli.reading_flags import ReadingFlags, with_reading_flags
from tdgs_pipeline.cli.startup import importing_torch
from tdgs_pipeline.cli.terminal import printable
from tdgs_pipeline.core.errors import UsageError

if TYPE_CHECKING:
    from tdgs_pipeline.training.train import Training

Shots = Annotated[
    list[str] | None,
    Argument(metavar="PATH...", help="Files, or folders to search. With none, --config trains on the simulator."),
]
Prefer = Annotated[
    options.MeasureChoice | None,
    Option(case_sensitive=False, help="Pick the checkpoint and the operating point by this measure."),
]


@with_reading_flags
def train(
    flags: ReadingFlags,
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the model.")],
    paths: Shots = None,
    start: Annotated[Path | None, Option("--from", metavar="FILE", help="The model to start from.")] = None,
    config: Annotated[Path | None, Option(metavar="YAML", help="Settings, or 'distances' or 'bundled'.")] = None,
    prefer: Prefer = None,
    require: options.Require = None,
    resume: Annotated[bool, Option("--resume", help="Go on with a run that was interrupted.")] = False,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same model.")] = 0,
    force: options.Force = False,
    alone: options.Alone = False,
    labels: options.LabelFile = None,
    unlisted: options.Unlisted = None,
    device: options.Device = options.DeviceChoice.AUTO,
) -> None:
    """Learn a device from its shots, with or without labels, starting from the bundled model."""
    if not paths and config is None:
        raise UsageError("Name the shots to train on, or a --config to train on the simulator alone.")
    if not paths and (labels or unlisted or flags):
        raise UsageError("Options that say how shots are read or labelled need shots to apply to.")
    with importing_torch():
        from tdgs_pipeline.cli.labelled import labelled_inputs
        from tdgs_pipeline.core.atomic import protect_inputs
        from tdgs_pipeline.evaluation.trials import named_model
        from tdgs_pipeline.training.train import train

    protect_inputs(out, [flags.machine])
    starting = None if start is None else named_model(start)[1]
    stored = starting.reading if starting else None
    reading = flags.over(stored)
    with labelled_inputs(paths or [], reading, labels, unlisted) as inputs:
        outcome = train(
            inputs if paths else None,
            out,
            start=starting,
            config=config,
            prefer=prefer and prefer.value,
            require=require,
            seed=seed,
            resume=resume,
            force=force,
            alone=alone,
            reading=reading if paths else None,
            device=device.value,
            progress=True,
        )
        _print_outcome(outcome, out)


def _print_outcome(outcome: "Training", out: Path) -> None:
    from tdgs_pipeline.cli.measure_text import before_and_after, choice_text
    from tdgs_pipeline.training.train import STARTING

    for basis, candidates in outcome.figures.items():
        print(f"Errors on {basis}:")
        for name, counts in candidates.items():
            print(f"  {name:<18}{counts.errors:>6}   {counts.in_words()}")
    unimproved = "The errors did not fall. " * (outcome.chosen == STARTING and not outcome.choice)
    print(f"\n{unimproved}Wrote the {outcome.chosen} to {printable(out)}.")
    candidates = outcome.figures[outcome.basis]
    if outcome.choice:
        print(f"\nChoosing on {outcome.basis}.\n{choice_text(outcome.choice)}")
    elif STARTING in candidates:
        print(f"On {outcome.basis}:\n{before_and_after(candidates[STARTING], candidates[outcome.chosen])}")
