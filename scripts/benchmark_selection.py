"""Check what `select` promises against the shots that come next. Prints Markdown tables.

docs/choosing.md describes the method.
"""

import argparse
import warnings
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from benchmarking.tables import print_table

import tdgs_pipeline as tdgs
from tdgs_pipeline.core.labels import LabelledShot
from tdgs_pipeline.evaluation.assessment import Evaluation
from tdgs_pipeline.evaluation.choice import Choice
from tdgs_pipeline.evaluation.confusion import MEASURES, Confusion
from tdgs_pipeline.evaluation.tally import describe_point
from tdgs_pipeline.evaluation.uncertainty import BEYOND_CHANCE, gain
from tdgs_pipeline.report.style import figure
from tdgs_pipeline.similarity.model import Model
from tdgs_pipeline.simulation.diagnostics import DIAGNOSTICS

EARLIER, LATER = 15, 10


class Outcome(NamedTuple):
    """A choice on the earlier shots, and the later shots without it and with it."""

    choice: Choice
    before: Evaluation
    after: Evaluation

    def covers(self, measure: str) -> bool:
        interval, value = self.choice.cross_validated.intervals[measure], getattr(self.after.measured, measure)
        return interval is not None and value is not None and interval[0] <= value <= interval[1]

    def is_worse(self) -> bool:
        counts = np.array(
            [[old.confusion, new.confusion] for old, new in zip(self.before.by_shot, self.after.by_shot, strict=True)]
        )
        return gain(counts, counts[:, 0], self.choice.preference.measure)[1] <= -BEYOND_CHANCE


def outcomes(shots: Sequence[LabelledShot], model: Model) -> dict[str, Outcome]:
    """For each preference. The later shots are judged with the history of the earlier ones."""

    @cache
    def later(point: tdgs.OperatingPoint) -> Evaluation:
        unlabelled = [labelled.shot for labelled in shots[:EARLIER]]
        return tdgs.evaluate([*unlabelled, *shots[EARLIER:]], model.with_operating_point(point))

    choices = {prefer: tdgs.select(shots[:EARLIER], model, prefer=prefer).choice for prefer in MEASURES}
    return {
        prefer: Outcome(choice, later(model.operating_point), later(choice.winner.point))
        for prefer, choice in choices.items()
    }


def on_real_shots(shots: Sequence[LabelledShot], model: Model) -> Iterator[dict]:
    for prefer, outcome in outcomes(shots, model).items():
        yield {
            "Prefer": prefer,
            "Chosen": f"{describe_point(outcome.choice.winner.point)} ({outcome.choice.reason})",
            "Printed interval": figure(outcome.choice.cross_validated.intervals[prefer]),
            "Later shots": figure(getattr(outcome.after.measured, prefer)),
            "Measures covered": f"{sum(map(outcome.covers, MEASURES))} of 4",
            "Missed + false alarms": _errors(outcome.after.confusion),
            "Without select": _errors(outcome.before.confusion),
        }


def on_simulated_campaigns(campaigns: int, model: Model | None, seed: int) -> Iterator[dict]:
    """Without a model, one is trained on each campaign's earlier shots."""
    runs = []
    for number, name in enumerate(islice(cycle(DIAGNOSTICS), campaigns), seed):
        faults = {"fault_share": 0.08, "lasting_faults": 2}
        shots = list(tdgs.simulate(name, shots=EARLIER + LATER, samples=400, seed=number, **faults))
        runs.append(outcomes(shots, model or tdgs.train(shots[:EARLIER]).model))
    for prefer in MEASURES:
        chosen = [run[prefer] for run in runs]
        yield {
            "Prefer": prefer,
            "Interval covers": f"{sum(outcome.covers(prefer) for outcome in chosen)} of {campaigns}",
            "Point moved": sum(outcome.after is not outcome.before for outcome in chosen),
            "Worse beyond chance": sum(outcome.is_worse() for outcome in chosen),
        }


def _errors(counts: Confusion) -> str:
    return f"{counts.WR} + {counts.RW}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help=f"more than {EARLIER} labelled shots of one array")
    parser.add_argument("--model", type=Path, help="in place of the bundled model")
    parser.add_argument("--cut", type=float, help="start from this cut, such as a poor one, in place of the model's")
    parser.add_argument("--train", action="store_true", help="train on the earlier shots first: a minute or more each")
    parser.add_argument("--campaigns", type=int, default=20, metavar="N", help="simulated campaigns")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    model = None if arguments.train else tdgs.load_model(arguments.model)
    if model and arguments.cut:
        model = model.with_operating_point(tdgs.OperatingPoint(cut=arguments.cut))
    warnings.filterwarnings("ignore", ".* leave out ")
    if arguments.folder:
        shots = list(tdgs.read_labelled(arguments.folder))
        title = f"{arguments.folder.resolve().name}: selected on {EARLIER} shots, then {len(shots) - EARLIER} more"
        print_table(title, on_real_shots(shots, model or tdgs.train(shots[:EARLIER]).model))
    if arguments.campaigns:
        title = f"Simulated campaigns: selected on {EARLIER} shots, then {LATER} more"
        print_table(title, on_simulated_campaigns(arguments.campaigns, model, arguments.seed))


if __name__ == "__main__":
    main()
