"""Channel confusion counts, and E1-E4 from them. Counts are always in the order WW, WR, RW, RR."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tdgs_pipeline.core.labels import CORRECT, INCORRECT, Labels
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.words import counted

# Each measure is hits / (hits + misses). These are the places of both among the counts.
HITS, MISSES = [0, 0, 3, 3], [1, 2, 2, 1]


class Measures(NamedTuple):
    """Recall and precision of incorrect data (E1, E2) and of correct data (E3, E4). None where undefined."""

    E1: float | None
    E2: float | None
    E3: float | None
    E4: float | None

    @classmethod
    def of(cls, values: NDArray[np.float64]) -> "Measures":
        return cls(*map(defined, values))


class Confusion(NamedTuple):
    """Channels by truth, then verdict: W is incorrect and R is correct. So WR are misses and RW false alarms."""

    WW: int
    WR: int
    RW: int
    RR: int

    @classmethod
    def total(cls, counts: Iterable[ArrayLike]) -> "Confusion":
        return cls(*sum(map(np.asarray, counts), np.zeros(4, np.int64)).tolist())

    @property
    def faulty(self) -> int:
        return self.WW + self.WR

    @property
    def healthy(self) -> int:
        return self.RW + self.RR

    @property
    def errors(self) -> int:
        return self.WR + self.RW

    @property
    def measures(self) -> Measures:
        return Measures.of(measure_values(self))

    def in_words(self) -> str:
        faulty, alarms = counted(self.faulty, "faulty channel"), counted(self.RW, "false alarm")
        return f"missed {self.WR:,} of {faulty}, and raised {alarms}"


MEASURES = Measures._fields


def confusion(judged: Iterable[tuple[Result, Labels]]) -> Confusion:
    """The verdicts as they stand against the labels. Unknown labels are left out."""
    return Confusion.total(count_verdicts(result.flagged, labels.incorrect) for result, labels in judged)


def count_verdicts(flagged: NDArray[np.bool_], truth: NDArray[np.int8]) -> NDArray[np.int64]:
    """(..., 4) counts from (..., N) verdicts and (N,) labels."""
    wrong, right = truth == INCORRECT, truth == CORRECT
    found, false_alarms = flagged[..., wrong].sum(axis=-1), flagged[..., right].sum(axis=-1)
    return np.stack([found, wrong.sum() - found, false_alarms, right.sum() - false_alarms], axis=-1)


def measure_values(counts: ArrayLike) -> NDArray[np.float64]:
    """(..., 4) values of E1-E4 from (..., 4) counts; NaN where undefined."""
    counts = np.asarray(counts)
    return share(counts[..., HITS], counts[..., HITS] + counts[..., MISSES])


def measure_values_from_logs(log_counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """The same from the counts' logarithms: expected counts can be far too small for a float, unlike their ratios."""
    hits = log_counts[..., HITS]
    with np.errstate(invalid="ignore"):
        return np.exp(hits - np.logaddexp(hits, log_counts[..., MISSES]))


def share(part: ArrayLike, whole: ArrayLike) -> NDArray[np.float64]:
    """NaN where both are zero."""
    with np.errstate(invalid="ignore"):
        return np.divide(part, whole)


def defined(value: float | NDArray[np.float64]) -> float | None:
    return None if np.isnan(value) else float(value)
