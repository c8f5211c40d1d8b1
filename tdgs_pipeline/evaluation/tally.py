"""What is kept of one judged array: its counts at many operating points, without its samples or pair matrix."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.labels import CORRECT, INCORRECT, UNKNOWN, Labels
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.settings import OperatingPoint
from tdgs_pipeline.evaluation.confusion import Confusion, count_verdicts, share
from tdgs_pipeline.judging import flagged_over

_PULSE_DIGITS = 4


class Grid(NamedTuple):
    """Operating points: every degree with every cut, both ascending."""

    degrees: tuple[float, ...]
    cuts: tuple[float, ...]

    def including(self, point: OperatingPoint) -> "Grid":
        return Grid(tuple(sorted({*self.degrees, point.degree})), tuple(sorted({*self.cuts, point.cut})))

    def place(self, point: OperatingPoint) -> tuple[int, int]:
        return self.degrees.index(point.degree), self.cuts.index(point.cut)


# Below degree 0.5, one shot with many faults would lose all its correct channels too.
SEARCH_GRID = Grid(
    degrees=tuple(step / 20 for step in range(10, 21)),
    cuts=(0.001, 0.002, 0.005, 0.01, 0.02, *(step / 20 for step in range(1, 20)), 0.98, 0.99, 0.995, 0.998, 0.999),
)


@dataclass(frozen=True, eq=False)
class Tally:
    """The counts of one array of N channels on a `grid` of D degrees and C cuts. Unknown labels are left out.

    Attributes
    ----------
    discharge
        Equal for the arrays of one discharge, which count as one shot and are held out together.
    point
        The operating point that it was judged at, which is on the grid.
    truth, cuts_passed
        (N,) labels, and (D, N) at how many of the cuts each channel is not flagged.
    verdicts
        (D, C, 4) confusion counts.
    unpaired
        (4,) the part of those counts from channels that take no part in pairs.
    correct
        How many of the P channels that take part in pairs are correct.
    dissimilar
        (C, P, 2) for each of those, correct ones first: its pairs predicted dissimilar with correct partners, and
        with incorrect ones.
    """

    file: str
    shot: str
    array: str
    channels: tuple[str, ...]
    discharge: Hashable
    fingerprint: str
    grid: Grid
    point: OperatingPoint
    truth: NDArray[np.int8]
    cuts_passed: NDArray[np.int8]
    verdicts: NDArray[np.int16]
    unpaired: NDArray[np.int64]
    correct: int
    dissimilar: NDArray[np.int16]

    @property
    def paired(self) -> int:
        return self.dissimilar.shape[1]

    def confusion(self) -> Confusion:
        return Confusion(*self.verdicts[self.grid.place(self.point)].tolist())

    def flagged(self) -> NDArray[np.bool_]:
        degree, cut = self.grid.place(self.point)
        return self.cuts_passed[degree] <= cut

    def pair_counts(self) -> NDArray[np.int64]:
        """(C, 4) pairs that are similar and predicted so, similar and missed, dissimilar and predicted so, missed."""
        similar = self.correct * (self.correct - 1) // 2
        dissimilar = self.paired * (self.paired - 1) // 2 - similar
        missed = self.dissimilar[:, : self.correct, 0].sum(axis=1) // 2
        found = self.dissimilar.sum(axis=(1, 2)) // 2 - missed
        return np.stack([similar - missed, missed, found, dissimilar - found], axis=-1)


def tally(result: Result, labels: Labels, grid: Grid = SEARCH_GRID, fingerprint: str = "") -> Tally:
    """Judge a result again at every point of the grid, from its pair probabilities."""
    grid = grid.including(result.operating_point)
    flagged, unpaired = flagged_over(result, *grid), np.isnan(result.similarity.diagonal())
    similarity, correct = labelled_pairs(result, labels)
    return Tally(
        file=result.file,
        shot=result.shot,
        array=result.array,
        channels=result.channels,
        discharge=discharge(result.file, result.shot),
        fingerprint=fingerprint,
        grid=grid,
        point=result.operating_point,
        truth=labels.incorrect,
        cuts_passed=(~flagged).sum(axis=1, dtype=np.int8),
        verdicts=count_verdicts(flagged, labels.incorrect).astype(np.int16),
        unpaired=count_verdicts(flagged[0, 0, unpaired], labels.incorrect[unpaired]),
        correct=correct,
        dissimilar=_dissimilar_counts(similarity, correct, grid.cuts),
    )


def describe_point(point: OperatingPoint) -> str:
    """On the scale of the scores that users see: a channel is flagged when its score is above the limit."""
    return f"score limit {1 - point.cut:g}" + (f" and degree {point.degree:g}" if point.degree < 1 else "")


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
    return np.array([numbers.setdefault(each.discharge, len(numbers)) for each in tallies], dtype=np.int64)


def split_off_latest(tallies: Sequence[Tally], share: float) -> tuple[list[Tally], list[Tally]]:
    """The arrays of the earlier shots, of which there is at least one, and those of the latest `share` of the shots."""
    shots = shot_numbers(tallies)
    later = shots >= max(1, int((shots.max() + 1) * (1 - share) + 1e-9))
    return list(compress(tallies, ~later)), list(compress(tallies, later))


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
            verdicts=sum((each.verdicts.astype(np.int64) for each in tallies), zero),
            pairs=sum((each.pair_counts() for each in tallies), zero),
            unpaired=sum((each.unpaired for each in tallies), zero),
            sizes=Counter((each.paired, each.correct) for each in tallies),
        )

    def recalls(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Q2 and Q3 at each cut; NaN where there is no such pair."""
        k1, k2, k3, k4 = self.pairs.T
        return share(k1, k1 + k2), share(k3, k3 + k4)
