"""How models do on shots that training never saw."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from tdgs_pipeline.cleaning.clean import clean_with_each, judge
from tdgs_pipeline.core.labels import INCORRECT, Labels
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.shot import ArraySamples, Shot
from tdgs_pipeline.core.words import counted
from tdgs_pipeline.evaluation.inputs import LabelledArray, LabelledInputs
from tdgs_pipeline.evaluation.trials import Trial, Trials
from tdgs_pipeline.similarity.model import Model
from tdgs_pipeline.simulation.faults import plant_faults
from tdgs_pipeline.training.device_shots import excerpt_labels, plant_in_healthy
from tdgs_pipeline.training.prepared import PreparedArray
from tdgs_pipeline.training.simulated_cases import healthy_array

_PLANTED_CHANNELS, _MOST_PLANTINGS = 6000, 200

# Trials, by what counts in them as the truth, in words for people.
Checks = dict[str, Trials]


def label_checks(
    models: Mapping[str, Model],
    inputs: LabelledInputs,
    arrays: Sequence[PreparedArray],
    held_out: Sequence[PreparedArray],
    alone: bool,
) -> Checks:
    """On the labels of the held-out arrays: with the history of all `arrays` before them, and each alone."""
    labelled = [array for array in held_out if array.labelled]
    if not labelled:
        return {}
    alone = alone or not labelled[0].shot.id
    needed = {array.origin: array for array in (labelled if alone else arrays)}

    def trial_of(origin: LabelledArray, shot: Shot) -> tuple[PreparedArray, Trial]:
        array = needed[origin]
        results = _without_samples(judge(shot, array.survey, [*models.values()], device="cpu"))
        labels = origin.labels if array in labelled else Labels.unknown(len(shot.channels))
        return array, Trial(results, labels, array.fingerprint)

    judged = dict(inputs.revisit([*needed], trial_of))
    if not judged.keys() & labelled:
        return {}
    trials = Trials([*models], [judged[array] for array in needed.values() if array in judged], alone)
    checks = {f"the labels of {_shots(labelled)} held out": trials}
    return checks if alone else checks | {"the same, each judged alone": replace(trials, alone=True)}


def planted_check(
    models: Mapping[str, Model], arrays: Sequence[PreparedArray], held_out: Sequence[PreparedArray], rng: Generator
) -> Checks:
    """On faults planted in the held-out arrays or, failing those, in the others, or else in simulated shots."""
    if arrays:
        where = f"{_shots(held_out)} held out" if held_out else "the only shot, which was also trained on"
        shots = _planted(held_out or arrays, rng)
    else:
        where, shots = "new simulated shots", (_simulated(number, rng) for number in range(_MOST_PLANTINGS))
    trials = [
        Trial(_without_samples(clean_with_each(shot, [*models.values()], device="cpu")), labels)
        for shot, labels in shots
    ]
    return {f"faults planted in {where}": Trials([*models], trials, alone=True)}


def _without_samples(results: Iterable[Result]) -> list[Result]:
    return [replace(result, source=None) for result in results]


def _shots(arrays: Sequence[PreparedArray]) -> str:
    return counted(len({array.discharge for array in arrays}), "shot")


def _planted(arrays: Sequence[PreparedArray], rng: Generator) -> Iterator[tuple[Shot, Labels]]:
    channels = sum(len(array.labels) for array in arrays)
    numbers = {discharge: number for number, discharge in enumerate(array.discharge for array in arrays)}
    for _ in range(max(1, min(_PLANTED_CHANNELS // channels, _MOST_PLANTINGS // len(arrays)))):
        for array in arrays:
            labels = excerpt_labels(array)
            planted = plant_in_healthy(array.excerpt.read(), labels, rng)
            labels[planted.incorrect] = INCORRECT
            samples, number = ArraySamples(planted.signals), str(numbers[array.discharge])
            yield replace(array.excerpt, samples=samples, id=number, file="planted"), Labels(labels)


def _simulated(number: int, rng: Generator) -> tuple[Shot, Labels]:
    planted = plant_faults(healthy_array(rng), rng)
    return Shot.from_array(planted.signals, id=str(number)), Labels(planted.incorrect.astype(np.int8))
