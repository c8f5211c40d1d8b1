"""How well history finds lasting faults, planted in labelled series and in simulated ones. Prints Markdown tables.

docs/history.md describes the method.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from benchmarking.tables import print_table

import tdgs_pipeline as tdgs
from tdgs_pipeline.core.labels import CORRECT
from tdgs_pipeline.core.shot import ArraySamples
from tdgs_pipeline.core.timebase import StoredTime
from tdgs_pipeline.history.fold import History
from tdgs_pipeline.history.place import shot_order
from tdgs_pipeline.simulation.campaigns import KINDS, faulty_shots, place_faults, with_faults

# Their plasmas vary about as much as those that TCV's bolometers see.
SIMULATED = ("soft_x_ray", "bolometer")
CHANNELS_PER_FAULT = 25


def plant_and_count(series: Sequence[tdgs.LabelledShot], rounds: int, seed: int, counts: dict[str, Counter]) -> None:
    """Plant each kind `rounds` times, in channels that are correct throughout. A large array takes several at once."""
    rng, during = np.random.default_rng(seed), faulty_shots(len(series))
    correct = np.array([each.labels.incorrect == CORRECT for each in series])
    untouched = [tdgs.clean(each.shot) for each in series]
    kinds, at_once = list(KINDS) * rounds, min(len(KINDS), max(1, correct.shape[1] // CHANNELS_PER_FAULT))
    for first in range(0, len(kinds), at_once):
        chosen = kinds[first : first + at_once]
        faults, results, history = place_faults(chosen, correct.all(0), rng), list(untouched), History()
        for at in during:
            shot = series[at].shot
            signals = with_faults(shot.read(columns=slice(None)), faults)
            results[at] = tdgs.clean(replace(shot, samples=ArraySamples(signals)))
        for mode, judged in ("history", map(history.judge, results)), ("alone", results):
            flagged, healthy = np.array([result.flagged for result in judged]), correct.copy()
            for kind, fault in zip(chosen, faults, strict=True):
                healthy[np.ix_(during, fault.rows)] = False
                planted = flagged[:, fault.rows]
                exact = (planted != healthy[:, fault.rows]).all(0)
                counts[kind].update({f"caught {mode}": planted[during].sum(), f"exact {mode}": exact.sum()})
                counts[kind].update({f"faulty {mode}": planted[during].size, f"channels {mode}": len(exact)})
            for kind in chosen:
                counts[kind].update({f"alarms {mode}": flagged[healthy].sum(), f"healthy {mode}": healthy.sum()})


def print_counts(title: str, counts: dict[str, Counter]) -> None:
    def shares(count: Counter, part: str, whole: str, digits: int = 0) -> str:
        return "{:.{digits}%} ({:.{digits}%})".format(
            *(count[f"{part} {mode}"] / count[f"{whole} {mode}"] for mode in ("history", "alone")), digits=digits
        )

    rows = (
        {
            "Fault": kind,
            "Channels": count["channels alone"],
            "Caught": shares(count, "caught", "faulty"),
            "Events exactly right": shares(count, "exact", "channels"),
            "False alarms": shares(count, "alarms", "healthy", 2),
        }
        for kind, count in counts.items()
    )
    print_table(f"{title}, with history (and alone)", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="each with the labelled shots of one instrument")
    parser.add_argument("--rounds", type=int, default=40, help="how often each fault is planted in a folder's shots")
    parser.add_argument("--instruments", type=int, default=20, help="simulated series, which get each fault once")
    parser.add_argument("--seed", type=int, default=100)
    arguments = parser.parse_args()
    for folder in arguments.folders:
        series = [replace(each, shot=_in_memory(each.shot)) for each in tdgs.read_labelled([folder])]
        series.sort(key=lambda each: shot_order(each.shot.id, each.shot.file, each.shot.array))
        counts: dict[str, Counter] = defaultdict(Counter)
        plant_and_count(series, arguments.rounds, arguments.seed, counts)
        print_counts(folder.name, counts)
    counts = defaultdict(Counter)
    for seed in range(arguments.seed, arguments.seed + arguments.instruments):
        series = list(tdgs.simulate(SIMULATED[seed % 2], shots=25, samples=400, fault_share=0, seed=seed))
        plant_and_count(series, 1, seed, counts)
    if counts:
        print_counts("Simulated soft X-ray and bolometer cameras", counts)


def _in_memory(shot: tdgs.Shot) -> tdgs.Shot:
    times = StoredTime(shot.time.read(0, shot.samples.shape[1]))
    return replace(shot, samples=ArraySamples(shot.read(columns=slice(None))), time=times)


if __name__ == "__main__":
    main()
