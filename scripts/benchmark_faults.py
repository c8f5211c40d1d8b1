"""Plant faults in the correct channels of labelled shots, and count those caught. Prints Markdown tables.

One table has the simulator's kinds, in one channel and in a board. The other has forms that no model is trained on.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from benchmarking.tables import print_table
from numpy.random import Generator

import tdgs_pipeline as tdgs
from tdgs_pipeline.core.labels import CORRECT
from tdgs_pipeline.simulation.faults import plant_faults

Planting = Callable[[np.ndarray, Generator], tuple[np.ndarray, np.ndarray]]
LONE = ("polarity", "swapped", "duplicate", "delay", "slow", "coarse", "pickup")
BOARDS = ("dead", "pickup", "clip", "delay", "gain", "jump", "dropout")


def _wrapped(trace: np.ndarray, _: np.ndarray) -> np.ndarray:
    low, span = trace.min(), np.quantile(trace, 0.75) - trace.min()
    return low + (trace - low) % span


def _folded(trace: np.ndarray, _: np.ndarray) -> np.ndarray:
    return trace.mean() + np.abs(trace - trace.mean())


def _fast_clock(trace: np.ndarray, _: np.ndarray) -> np.ndarray:
    return np.interp(np.arange(len(trace)) / 1.25, np.arange(len(trace)), trace)


def _held(trace: np.ndarray, _: np.ndarray) -> np.ndarray:
    return trace[np.arange(len(trace)) // (len(trace) // 16) * (len(trace) // 16)]


def _squared(trace: np.ndarray, _: np.ndarray) -> np.ndarray:
    return trace * np.abs(trace) / np.abs(trace).mean()


def _crosstalk(trace: np.ndarray, distant: np.ndarray) -> np.ndarray:
    slope = np.gradient(distant)
    return trace + slope * trace.std() / slope.std()


UNTRAINED = {
    "An overflow that wraps round": _wrapped,
    "Rectified about its mean": _folded,
    "A clock 25% too fast": _fast_clock,
    "Updated only 16 times": _held,
    "A square-law response": _squared,
    "Capacitive crosstalk from a distant channel": _crosstalk,
}


def untrained(form: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Planting:
    def planting(signals: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        row, changed = rng.integers(len(signals)), signals.copy()
        changed[row] = form(signals[row], signals[row - len(signals) // 2])
        return changed, np.arange(len(signals)) == row

    return planting


def simulated(kind: str, board: bool) -> Planting:
    def planting(signals: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        size = min(16, max(3, len(signals) // 4)) if board else 2 if kind == "swapped" else 1
        planted = plant_faults(signals, rng, share=size / len(signals), kinds=[kind], board=size if board else 0)
        return planted.signals, planted.incorrect

    return planting


def rows(plantings: dict[str, Planting], arrays: list[np.ndarray], model: tdgs.Model, repeats: int) -> Iterator[dict]:
    for number, (name, planting) in enumerate(plantings.items()):
        rng, flagged, faulty = np.random.default_rng(number), [], []
        for signals in arrays * repeats:
            changed, incorrect = planting(signals, rng)
            flagged.append(tdgs.clean(changed, model).incorrect)
            faulty.append(incorrect)
        flags, truth = np.concatenate(flagged), np.concatenate(faulty)
        yield {
            "Fault": name,
            "Caught": f"{flags[truth].sum()} of {truth.sum()}",
            "False alarms": f"{flags[~truth].mean():.2%}",
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="labelled shots")
    parser.add_argument("--model", type=Path, help="in place of the bundled one")
    parser.add_argument("--repeats", type=int, default=2, help="plantings in each array")
    arguments = parser.parse_args()
    model = tdgs.load_model(arguments.model)
    arrays = [
        each.shot.read()[each.labels.incorrect == CORRECT].astype(float)
        for each in tdgs.read_labelled(arguments.folders)
    ]
    known = {kind: simulated(kind, board=False) for kind in LONE}
    known |= {f"A board: {kind}": simulated(kind, board=True) for kind in BOARDS}
    print_table("The simulator's kinds", rows(known, arrays, model, arguments.repeats))
    unknown = {name: untrained(form) for name, form in UNTRAINED.items()}
    print_table("Kept out of training", rows(unknown, arrays, model, arguments.repeats))


if __name__ == "__main__":
    main()
