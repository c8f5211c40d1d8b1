"""What is kept of one judged array: its counts at many operating points, without its samples or pair matrix."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.labels import CORRECT, INCORRECT, UNKNOWN, Labels
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.settings import OperatingPoint
from tdgs_pipeline.evaluation.confusion import count_verdicts, share
from tdgs_pipeline.judging import support

_PULSE_DIGITS = 4


class Grid(NamedTuple):
    """Operating points: every degree with every cut, both ascending."""

    degrees: tuple[float, ...]
    cuts: tuple[float, ...]

    def including(self, point: OperatingPoint) -> "Grid":
        return Grid(tuple(sorted({*self.degrees, point.degree})), tuple(sorted({*self.cuts, point.cut})))


# Below degree 0.5, one shot with many faults would lose all its correct channels too.
SEARCH_GRID = Grid(
    degrees=tuple(step / 20 for step in range(10, 21)),
    cuts=(0.001, 0.002, 0.005, 0.01, 0.02, *(step / 20 for step in range(1, 20)), 0.98, 0.99, 0.995, 0.998, 0.999),
)


@dataclass(frozen=True, eq=False)
class Tally:
    """The counts of one array on a Grid of D degrees and C cuts. Unknown labels are left out.

    Attributes
    ----------
    shot
        Equal for the arrays of one discharge, which are resampled and held out together.
    verdicts
        (D, C, 4) confusion counts.
    unpaired
        (4,) the part of those counts from channels that take no part in pairs.
    channels, correct
        N and n: how many channels take part in pairs, and how many of those are correct.
    dissimilar
        (C, N, 2) for each of them, correct ones first: its pairs predicted dissimilar with correct partners, and
        with incorrect ones.
    """

    shot: Hashable
    verdicts: NDArray[np.int16]
    unpaired: NDArray[np.int64]
    channels: int
    correct: int
    dissimilar: NDArray[np.int16]

    def pair_counts(self) -> NDArray[np.int64]:
        """(C, 4) pairs that are similar and predicted so, similar and missed, dissimilar and predicted so, missed."""
        similar = self.correct * (self.correct - 1) // 2
        dissimilar = self.channels * (self.channels - 1) // 2 - similar
        missed = self.dissimilar[:, : self.correct, 0].sum(axis=1) // 2
        found = self.dissimilar.sum(axis=(1, 2)) // 2 - missed
        return np.stack([similar - missed, missed, found, dissimilar - found], axis=-1)


def tally(result: Result, labels: Labels, grid: Grid = SEARCH_GRID) -> Tally:
    """Judge a result again at every point of the grid, from its pair probabilities."""
    supports = np.stack([support(result.similarity, degree) for degree in grid.degrees])[:, None]
    unpaired, flagged = np.isnan(supports[0, 0]), result.flagged
    verdicts = np.where(unpaired, flagged, supports < np.array(grid.cuts)[:, None])
    similarity, correct = labelled_pairs(result, labels)
    return Tally(
        shot=discharge(result.file, result.shot),
        verdicts=count_verdicts(verdicts, labels.incorrect).astype(np.int16),
        unpaired=count_verdicts(flagged[unpaired], labels.incorrect[unpaired]),
        channels=len(similarity),
        correct=correct,
        dissimilar=_dissimilar_counts(similarity, correct, grid.cuts),
    )


def labelled_pairs(result: Result, labels: Labels) -> tuple[NDArray[np.float32], int]:
    """The pair probabilities of the labelled channels that take part in pairs, correct ones first, and their n."""
    truth = np.where(np.isnan(result.similarity.diagonal()), UNKNOWN, labels.incorrect)
    correct = np.flatnonzero(truth == CORRECT)
    order = np.concatenate([correct, np.flatnonzero(truth == INCORRECT)])
    return result.similarity[order][:, order], len(correct)


def discharge(file: str, shot: str) -> Hashable:
    """A pulse number is one discharge in whichever file. A shorter id may be a mere counter, or a common stem."""
    if len(shot) >= _PULSE_DIGITS and shot.isdigit():
        return shot
    return (file, shot) if file or shot else object()


def _dissimilar_counts(similarity: NDArray[np.float32], correct: int, cuts: Sequence[float]) -> NDArray[np.int16]:
    channels, levels = len(similarity), len(cuts) + 1
    rows = np.arange(channels)
    cells = np.searchsorted(cuts, similarity, side="right")  # how many cuts each pair reaches
    cells += levels * (2 * rows[:, None] + (rows >= correct))
    histogram = np.bincount(cells.ravel(), minlength=channels * 2 * levels).reshape(channels, 2, levels)
    return histogram[..., :-1].cumsum(axis=-1, dtype=np.int16).transpose(2, 0, 1)


def shot_numbers(tallies: Iterable[Tally]) -> NDArray[np.int64]:
    """For each tally, the number of its discharge, counted from 0 in order of appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(own.shot, len(numbers)) for own in tallies], dtype=np.int64)


@dataclass(frozen=True, eq=False)
class Pool:
    """The sums over many tallies. `sizes` counts the arrays of each (N, n)."""

    verdicts: NDArray[np.int64]
    pairs: NDArray[np.int64]
    unpaired: NDArray[np.int64]
    sizes: Counter[tuple[int, int]]

    @classmethod
    def of(cls, tallies: Sequence[Tally]) -> "Pool":
        zero = np.zeros(4, np.int64)
        return cls(
            verdicts=sum((own.verdicts.astype(np.int64) for own in tallies), zero),
            pairs=sum((own.pair_counts() for own in tallies), zero),
            unpaired=sum((own.unpaired for own in tallies), zero),
            sizes=Counter((own.channels, own.correct) for own in tallies),
        )

    def __sub__(self, part: "Pool") -> "Pool":
        return Pool(
            self.verdicts - part.verdicts,
            self.pairs - part.pairs,
            self.unpaired - part.unpaired,
            self.sizes - part.sizes,
        )

    def recalls(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Q2 and Q3 at each cut; NaN where there is no such pair."""
        k1, k2, k3, k4 = self.pairs.T
        return share(k1, k1 + k2), share(k3, k3 + k4)
