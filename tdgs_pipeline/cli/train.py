"""`tdgs train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from tdgs_pipeline.cli import options
from tdgs_pipeline.cli.startup import importing_torch
from tdgs_pipeline.cli.terminal import printable
from tdgs_pipeline.core.errors import UsageError

if TYPE_CHECKING:
    from tdgs_pipeline.training.train import Training

Shots = Annotated[
    list[Path] | None,
    Argument(metavar="PATH...", help="Files, or folders to search. With none, --config trains on the simulator."),
]
Prefer = Annotated[
    options.MeasureChoice | None,
    Option(case_sensitive=False, help="Pick the checkpoint and the operating point by this measure."),
]


def train(
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the model.")],
    paths: Shots = None,
    start: Annotated[Path | None, Option("--from", metavar="FILE", help="The model to start from.")] = None,
    config: Annotated[Path | None, Option(metavar="YAML", help="Settings, or 'distances' or 'bundled'.")] = None,
    prefer: Prefer = None,
    require: options.Require = None,
    resume: Annotated[bool, Option("--resume", help="Go on with a run that was interrupted.")] = False,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same model.")] = 0,
    force: options.Force = False,
    labels: options.LabelFile = None,
    unlisted: options.Unlisted = None,
    signals: options.Signals = None,
    window: options.Window = None,
    machine: options.Machine = None,
    device: options.Device = options.DeviceChoice.AUTO,
) -> None:
    """Learn a device from its shots, with or without labels, starting from the bundled model."""
    if not paths and config is None:
        raise UsageError("Name the shots to train on, or a --config to train on the simulator alone.")
    if not paths and any((labels, unlisted, signals, window, machine)):
        raise UsageError("--labels, --unlisted, --signals, --window and --machine need shots to apply to.")
    with importing_torch():
        from tdgs_pipeline.cli.inputs import reading_from
        from tdgs_pipeline.cli.labelled import LabelledInputs
        from tdgs_pipeline.evaluation.trials import named_model
        from tdgs_pipeline.training.train import train

    inputs = LabelledInputs(paths or [], labels, unlisted)
    inputs.protect(out, machine, config)
    starting = None if start is None else named_model(start)[1]
    reading = reading_from(signals, window, machine, starting.reading if starting else None) if paths else None
    outcome = train(
        inputs.read(reading) if paths else None,
        out,
        start=starting,
        config=config,
        prefer=prefer and prefer.value,
        require=require,
        seed=seed,
        resume=resume,
        force=force,
        reading=reading,
        device=device.value,
        progress=True,
        on_error=inputs.fail,
    )
    _print_outcome(outcome, out)
    inputs.exit_if_any_failed()


def _print_outcome(outcome: "Training", out: Path) -> None:
    from tdgs_pipeline.cli.measure_text import choice_text
    from tdgs_pipeline.report.measure_tables import counted
    from tdgs_pipeline.training.train import STARTING

    for basis, candidates in outcome.figures.items():
        print(f"Errors on {basis}:")
        for name, counts in candidates.items():
            alarms, faults = counted(counts.RW, "false alarm"), counted(counts.WW + counts.WR, "fault")
            print(f"  {name:<18}{counts.errors:>6}   ({alarms}, {counts.WR} of {faults} missed)")
    if outcome.choice:
        print(f"\n{choice_text(outcome.choice)}")
    elif outcome.chosen == STARTING:
        print("The errors did not fall.")
    print(f"Wrote the {outcome.chosen} to {printable(out)}.")
