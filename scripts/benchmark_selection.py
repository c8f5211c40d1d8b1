"""Measure the clustered prediction and what a preference gains, both on held-out shots, and the cost of `select`.

python scripts/benchmark_selection.py TCV_FOLDER [--model FILE] [--shots 1000]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

import tdgs_pipeline as tdgs
from tdgs_pipeline.cli.tables import table
from tdgs_pipeline.core.labels import LabelledShot, Labels
from tdgs_pipeline.evaluation.choice import choose_tallied
from tdgs_pipeline.evaluation.clustering import fit_clustered
from tdgs_pipeline.evaluation.confusion import MEASURES, Confusion, Measures, measure_values
from tdgs_pipeline.evaluation.prediction import ErrorModel
from tdgs_pipeline.evaluation.preference import Preference
from tdgs_pipeline.evaluation.tally import SEARCH_GRID, Grid, Pool, Tally, tally
from tdgs_pipeline.similarity.model import Model
from tdgs_pipeline.simulation.simulate import NAMES

RANDOM_SPLITS = 100
Judged = tuple[tdgs.Result, Labels]


def cleaned(shots: Iterable[LabelledShot], model: Model) -> list[Judged]:
    return [(replace(tdgs.clean(own.shot, model), source=None), own.labels) for own in shots]


def simulated(count: int) -> Iterator[LabelledShot]:
    """Every simulated diagnostic in turn, two shots at a time, so that alternate shots are alike in kind."""
    simulations = [iter(tdgs.simulate(name, shots=count, seed=1)) for name in NAMES]
    return (next(simulations[number // 2 % len(NAMES)]) for number in range(count))


def report_prediction(title: str, fitted_on: Sequence[Judged], tested_on: Sequence[Judged]) -> None:
    point = fitted_on[0][0].operating_point
    grid = Grid((point.degree,), (point.cut,))
    fit, test = ([tally(*shot, grid) for shot in shots] for shots in (fitted_on, tested_on))
    clustered, strength = fit_clustered(fit, 0)
    independent = ErrorModel.independent(*Pool.of(fit).recalls())
    pool = Pool.of(test)
    rows = {
        "measured": measure_values(pool.verdicts),
        "clustered": clustered.predict(pool, grid.degrees),
        "closed form": independent.predict(pool, grid.degrees),
    }
    rows["clustered, off by"] = np.abs(rows["clustered"] - rows["measured"])
    rows["closed form, off by"] = np.abs(rows["closed form"] - rows["measured"])
    print(f"\n{title}: fitted on {len(fit):,} shots, tested on {len(test):,}; {point}; {strength}")
    print(table(("", *MEASURES), [(name, *Measures.of(values.ravel())) for name, values in rows.items()]))


def held_out(tallies: Sequence[Tally], order: Sequence[int], prefer: str) -> tuple[tdgs.OperatingPoint, Confusion]:
    """Select on the first half of `order`, and count on the second."""
    half = len(order) // 2
    point = choose_tallied({"model": [tallies[index] for index in order[:half]]}, Preference.parse(prefer)).winner.point
    counts = Pool.of([tallies[index] for index in order[half:]]).verdicts
    place = SEARCH_GRID.degrees.index(point.degree), SEARCH_GRID.cuts.index(point.cut)
    return point, Confusion(*counts[place].tolist())


def report_preferences(judged: Sequence[Judged]) -> None:
    tallies = [tally(*shot) for shot in judged]
    numbers = list(range(len(tallies)))
    rows = []
    for name, order in (("alternate shots", numbers[1::2] + numbers[::2]), ("the earlier half", numbers)):
        for prefer in ("E1", "E2"):
            point, counts = held_out(tallies, order, prefer)
            rows.append((name, prefer, f"{point.degree:g}", f"{point.cut:g}", *counts.measures))
    print("\nTCV, selected on one half and measured on the other")
    print(table(("selected on", "prefer", "degree", "cut", *MEASURES), rows, text_columns=2))

    orders = (np.random.default_rng(seed).permutation(numbers).tolist() for seed in range(RANDOM_SPLITS))
    halvings = [[held_out(tallies, order, prefer)[1] for prefer in ("E1", "E2")] for order in orders]
    for_recall, for_precision = measure_values(halvings).swapaxes(0, 1)
    print(
        f"Of {RANDOM_SPLITS} random halvings, preferring E1 gave the higher E1 in "
        f"{np.sum(for_recall[:, 0] > for_precision[:, 0])}, and preferring E2 the higher E2 in "
        f"{np.sum(for_precision[:, 1] > for_recall[:, 1])}."
    )


def seconds(*arguments: object) -> float:
    started = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name("tdgs"), *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - started


def report_speed(model: Model, count: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        shots, out, *rivals = (Path(scratch, name) for name in ("shots", "winner", "first", "second", "third"))
        tdgs.simulate(shots=count, out=shots)
        for path in rivals:
            model.save(path)
        options = [f"--model={path}" for path in rivals]
        cleaning = sum(seconds("clean", shots, option, "--json") for option in options)
        selecting = seconds("select", shots, *options, "--prefer", "E1", "--out", out)
    print(
        f"\nOn {count:,} simulated files, `tdgs select` over 3 models took {selecting:.1f} s, and `tdgs clean` with "
        f"each of them {cleaning:.1f} s in all: a ratio of {selecting / cleaning:.2f}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tcv", type=Path, help="the folder of labelled TCV shots")
    parser.add_argument("--model", type=Path, help="a model other than the bundled one")
    parser.add_argument("--shots", type=int, default=1000, help="simulated shots to fit on; as many are held out")
    arguments = parser.parse_args()
    model = tdgs.load_model(arguments.model)

    judged = cleaned(simulated(2 * arguments.shots), model)
    report_prediction("Simulated", judged[::2], judged[1::2])
    tcv = cleaned(tdgs.read_labelled(arguments.tcv), model)
    report_prediction("TCV, the same shots", tcv, tcv)
    report_prediction("TCV, alternate shots", tcv[1::2], tcv[::2])
    report_preferences(tcv)
    report_speed(model, arguments.shots)


if __name__ == "__main__":
    main()
