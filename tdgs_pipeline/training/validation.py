"""How models do on shots that training never saw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from tdgs_pipeline.cleaning.clean import clean_with_each
from tdgs_pipeline.core.labels import INCORRECT, LabelledShot, Labels
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.shot import ArraySamples, Shot
from tdgs_pipeline.evaluation.confusion import Confusion, confusion
from tdgs_pipeline.similarity.model import Model
from tdgs_pipeline.simulation.faults import plant_faults
from tdgs_pipeline.training.own_cases import excerpt_labels, plant_in_healthy
from tdgs_pipeline.training.own_shots import Member, by_shot
from tdgs_pipeline.training.simulated_cases import healthy_array

_PLANTED_CHANNELS, _MOST_PLANTINGS = 6000, 200

Judged = list[tuple[Result, Labels]]


@dataclass(frozen=True)
class Check:
    """The verdicts of several models on the same arrays. `basis` says, for people, what counts as the truth."""

    basis: str
    judged: Mapping[str, Judged]

    def confusion(self, name: str) -> Confusion:
        return confusion(self.judged[name])


def run_checks(
    models: Mapping[str, Model], members: Sequence[Member], held_out: bool, rng: Generator, device: str
) -> list[Check]:
    """On labels where `members` have some, and then on planted faults. Without members, on the simulator."""
    trials: dict[str, list[LabelledShot]] = {}
    if labelled := [member for member in members if member.labelled and held_out]:
        trials[f"the labels of {_count(labelled)} held out"] = [member.given for member in labelled]
    if members:
        where = f"{_count(members)} held out" if held_out else "the only shot, which was also trained on"
        trials[f"faults planted in {where}"] = _planted(members, rng)
    else:
        trials["faults planted in new simulated shots"] = [_simulated(number, rng) for number in range(_MOST_PLANTINGS)]
    return [Check(basis, _judged(models, shots, device)) for basis, shots in trials.items()]


def _count(members: Sequence[Member]) -> str:
    count = len(by_shot(members))
    return f"{count} shot{'s' * (count != 1)}"


def _judged(models: Mapping[str, Model], shots: Sequence[LabelledShot], device: str) -> dict[str, Judged]:
    judged: dict[str, Judged] = {name: [] for name in models}
    for labelled in shots:
        results = clean_with_each(labelled.shot, list(models.values()), device=device)
        for name, result in zip(models, results, strict=True):
            judged[name].append((result, labelled.labels))
    return judged


def _planted(members: Sequence[Member], rng: Generator) -> list[LabelledShot]:
    channels = sum(len(member.own.labels) for member in members)
    trials = []
    for _ in range(max(1, min(_PLANTED_CHANNELS // channels, _MOST_PLANTINGS // len(members)))):
        for number, member in enumerate(members):
            labels = excerpt_labels(member.own)
            planted = plant_in_healthy(member.own.excerpt.read(), labels, rng)
            labels[planted.incorrect] = INCORRECT
            shot = replace(member.own.excerpt, samples=ArraySamples(planted.signals), id=str(number), file="planted")
            trials.append(LabelledShot(shot, Labels(labels)))
    return trials


def _simulated(number: int, rng: Generator) -> LabelledShot:
    planted = plant_faults(healthy_array(rng), rng)
    return LabelledShot(Shot.from_array(planted.signals, id=str(number)), Labels(planted.incorrect.astype(np.int8)))
