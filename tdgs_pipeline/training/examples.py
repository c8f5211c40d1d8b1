"""One shot with its truth as a row of tensors per channel, and many of them as a batch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from tdgs_pipeline.core.labels import CORRECT, INCORRECT, UNKNOWN
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.judging import reason_not_to_compare
from tdgs_pipeline.similarity.cells import BINS
from tdgs_pipeline.similarity.evidence import Evidence
from tdgs_pipeline.similarity.habits import Habits
from tdgs_pipeline.similarity.model import Architecture
from tdgs_pipeline.similarity.survey import Survey, survey
from tdgs_pipeline.simulation.faults import Planted

Tensors = dict[str, Tensor]

_PAIRS_PER_CHANNEL = 6
# Few distinct batch sizes keep the convolution library's compiled kernels in its cache.
_BATCH_MULTIPLE = 32
_ROW_INDICES = ("links", "others")
_KIND_NUMBERS = {fault: number for number, fault in enumerate(Fault)}


@dataclass(frozen=True)
class TrainingShot:
    """A surveyed shot, and what is known of it."""

    survey: Survey
    channels: tuple[str, ...]
    labels: NDArray[np.int8]
    planted: Planted | None = None
    has_signal: bool = True
    agrees: bool = True
    habits: Habits | None = None

    @classmethod
    def of_planted(
        cls,
        planted: Planted,
        labels: NDArray[np.int8] | None = None,
        channels: Sequence[str] | None = None,
        habits: Habits | None = None,
    ) -> "TrainingShot":
        """`labels` are those from before the planting; by default all correct."""
        shot = Shot.from_array(planted.signals, channels=channels)
        labels = np.where(planted.incorrect, INCORRECT, CORRECT if labels is None else labels).astype(np.int8)
        return cls(survey(shot, torch.device("cpu")), shot.channels, labels, planted, habits=habits)


def make_example(shot: TrainingShot, architecture: Architecture, rng: Generator) -> Tensors | None:
    """None for a shot that no classifier would be shown."""
    if reason_not_to_compare(shot.survey):
        return None
    evidence = Evidence.of(shot.survey, shot.channels)
    count = len(evidence.rows)
    rows = np.arange(count)[:, None]
    others = torch.from_numpy((rows + rng.integers(1, count, (count, _PAIRS_PER_CHANNEL))) % count)
    kinds, affected = _planted_truth(shot)
    # A gap is found without the classifier, which judges the samples that are there.
    labels = np.where(kinds == _KIND_NUMBERS[Fault.GAP], CORRECT, shot.labels)
    kinds[labels != INCORRECT] = UNKNOWN
    weights = torch.from_numpy(_weights(kinds)[evidence.rows])
    example = {"labels": torch.from_numpy(labels[evidence.rows]), "weights": weights, "others": others}
    if architecture.classifier == "distances":
        return example | {"pairs": evidence.distances[rows, others]}
    familiarity = evidence.familiarity(shot.habits)
    if shot.habits is not None:
        # Channels that always fail have no habits. Healthy ones must lack them too at times, or that would be a clue.
        familiarity[rng.random(count) < rng.choice([0.05, 0.2, 1], p=(0.6, 0.3, 0.1))] = 0
    features = evidence.features
    return example | {
        "courses": features.courses.half(),
        "summaries": features.summaries,
        "link_features": features.link_features,
        "links": features.links,
        "pairs": evidence.correlations[rows, others],
        "familiarity": familiarity,
        "kinds": torch.from_numpy(kinds[evidence.rows]),
        "affected": torch.from_numpy(affected[evidence.rows]),
        "has_signal": torch.full((count,), float(shot.has_signal)),
        "agrees": torch.full((count,), float(shot.agrees and shot.has_signal)),
        # Draws the faulty channels whose faults are located, so that one board does not take every place.
        "lots": torch.from_numpy(rng.random(count, np.float32)),
    }


def _weights(kinds: NDArray[np.int64]) -> NDArray[np.float32]:
    """A board is one event, and rarer than the simulator makes it. At full weight, runs of false alarms follow."""
    run = np.cumsum(np.diff(kinds, prepend=kinds[0]) != 0)
    return np.where(kinds == UNKNOWN, 1, np.bincount(run)[run] ** -0.4).astype(np.float32)


def _planted_truth(shot: TrainingShot) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    kinds, affected = np.full(len(shot.labels), UNKNOWN), np.zeros((len(shot.labels), BINS), dtype=bool)
    if shot.planted is not None:
        for row, fault in enumerate(shot.planted.faults):
            if fault is not None:
                changed_before = np.r_[0, shot.planted.mask[row].cumsum()]
                kinds[row] = _KIND_NUMBERS[fault]
                affected[row] = np.diff(changed_before[shot.survey.digest.bounds])[:, 0] > 0
    return kinds, affected


def make_batch(examples: list[Tensors]) -> Tensors:
    """Join examples along the channels. `array` numbers them; the padding is an array with unknown labels."""
    sizes = [len(example["labels"]) for example in examples]
    padding = -sum(sizes) % _BATCH_MULTIPLE
    blank = {name: values.new_zeros(padding, *values.shape[1:]) for name, values in examples[0].items()}
    for name in {"labels", "kinds", "has_signal", "agrees"} & set(blank):
        blank[name] += UNKNOWN
    batch = {name: torch.cat([example[name] for example in (*examples, blank)]) for name in blank}
    counts = torch.tensor([*sizes, padding])
    batch["array"] = torch.repeat_interleave(counts)
    for name in set(_ROW_INDICES) & set(batch):
        batch[name] += (counts.cumsum(0) - counts)[batch["array"], None]
    return batch
