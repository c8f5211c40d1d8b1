"""Training shots from a user's device: as they are, and with faults planted in their healthy channels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from tdgs_pipeline.core.labels import CORRECT, INCORRECT, UNKNOWN
from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.similarity.habits import Habits, habits_for
from tdgs_pipeline.simulation.faults import Planted, plant_faults
from tdgs_pipeline.simulation.waveforms import Trace, either_sign, log_uniform, wander
from tdgs_pipeline.training.examples import TrainingShot
from tdgs_pipeline.training.habit_learning import learn_habits
from tdgs_pipeline.training.prepared import PreparedArray, by_instrument
from tdgs_pipeline.training.simulated_cases import simulated_case

_UNTOUCHED_SHARE = 0.2
_MISCALIBRATED_SHARE = 0.01
_FEWEST_TO_HALVE = 6


@dataclass(frozen=True)
class DeviceShots:
    """Draws from `shots`, each of which comes with the habits to be shown with it, or from the simulator."""

    shots: Sequence[tuple[PreparedArray, Habits | None]]
    simulated_share: float

    @classmethod
    def of(cls, shots: Sequence[PreparedArray], simulated_share: float) -> "DeviceShots":
        """A new shot never takes part in the habits it is judged by, so each half gets those of the other half."""
        paired = []
        for alike in by_instrument(shots):
            middle = len(alike) // 2
            halves = [alike[:middle], alike[middle:]] if len(alike) >= _FEWEST_TO_HALVE else [alike]
            for half, other in zip(halves, map(learn_habits, reversed(halves)), strict=True):
                paired += [(shot, habits_for(shot.excerpt, other)) for shot in half]
        return cls(paired, simulated_share)

    def __call__(self, rng: Generator) -> TrainingShot:
        if rng.random() < self.simulated_share:
            return simulated_case(rng)
        shot, habits = self.shots[int(rng.integers(len(self.shots)))]
        if rng.random() < _UNTOUCHED_SHARE:
            return TrainingShot(shot.survey, shot.excerpt.channels, shot.labels, habits=habits)
        signals, labels = shot.excerpt.read().copy(), excerpt_labels(shot)
        _mend_some(signals, labels, rng)
        signals *= _other_profile(len(signals), rng)
        if rng.random() < 0.4:
            length = signals.shape[1]
            signals = signals[:, int(length * rng.uniform(0, 0.2)) : int(length * rng.uniform(0.8, 1))]
            labels[labels == INCORRECT] = UNKNOWN
        rows = np.flatnonzero(rng.random(len(signals)) < (0.85 if len(signals) > 8 and rng.random() < 0.3 else 1))
        rows = rows[:: either_sign(rng)] if len(rows) > 2 else np.arange(len(signals))
        planted = plant_in_healthy(signals[rows], labels[rows], rng)
        return TrainingShot.of_planted(
            planted, labels[rows], [shot.excerpt.channels[row] for row in rows], habits=habits
        )


def excerpt_labels(shot: PreparedArray) -> NDArray[np.int8]:
    return np.where(shot.thinned & (shot.labels == INCORRECT), UNKNOWN, shot.labels).astype(np.int8)


def plant_in_healthy(signals: Trace, labels: NDArray[np.int8], rng: Generator) -> Planted:
    """The simulator's faults, and wrong gains that are too mild to be seen without knowing the device."""
    planted = plant_faults(signals, rng, share=rng.uniform(0, 0.1), rows=np.flatnonzero(labels == CORRECT).tolist())
    chance = max(_MISCALIBRATED_SHARE, 0.4 / len(signals))
    mild = (labels == CORRECT) & ~planted.incorrect & (rng.random(len(signals)) < chance)
    for row in np.flatnonzero(mild):
        planted.signals[row] *= log_uniform(rng, 1.9, 4) ** either_sign(rng)
    faults = tuple(Fault.GAIN if wrong else fault for wrong, fault in zip(mild, planted.faults, strict=True))
    return Planted(planted.signals, faults, planted.mask | mild[:, None])


def _other_profile(channels: int, rng: Generator) -> Trace:
    """(N, 1) factors. Later plasmas will have other shapes than those seen, which must not pass for wrong gains."""
    smooth = wander(rng, channels, channels / rng.uniform(4, 20)).T
    return np.exp(rng.uniform(0, 0.5) * smooth + rng.uniform(0, 0.15) * rng.standard_normal((channels, 1)))


def _mend_some(signals: Trace, labels: NDArray[np.int8], rng: Generator) -> None:
    """Stand healthy data in for some faulty channels, or a model could learn their place instead of their faults."""
    for row in np.flatnonzero(labels[1:-1] != CORRECT) + 1:
        beside = signals[[row - 1, row + 1]].astype(np.float64)
        healthy = labels[row - 1] == labels[row + 1] == CORRECT and (np.ptp(beside, axis=1) > 0).all()
        if healthy and rng.random() < 0.3 and np.min(np.corrcoef(beside)) > 0.7:
            noise = np.median(np.abs(np.diff(beside, 2))) / 2 * rng.standard_normal(beside.shape[1])
            signals[row], labels[row] = rng.dirichlet([6, 6]) @ beside + noise, CORRECT
