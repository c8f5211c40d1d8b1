"""How well pairs are classified. A dissimilar pair is the positive class."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from tdgs_pipeline.core.labels import Labels
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.evaluation.confusion import Confusion, defined, share
from tdgs_pipeline.evaluation.tally import labelled_pairs

_BINS = 1 << 16
_MAX_LOGIT = 40.0


class PairMeasures(NamedTuple):
    """Q1 is the share of channels that are correct; Q2 and Q3 are the recalls of similar and dissimilar pairs.

    k1 to k4 are the shares of all pairs that are similar and predicted so, similar and missed, dissimilar and
    predicted so, and dissimilar and missed. None where undefined.
    """

    Q1: float | None
    Q2: float | None
    Q3: float | None
    k1: float | None
    k2: float | None
    k3: float | None
    k4: float | None
    precision: float | None
    F1: float | None
    G_mean: float | None
    ROC_AUC: float | None

    @classmethod
    def of(cls, channels: Confusion, pairs: NDArray[np.int64], roc: "Roc") -> "PairMeasures":
        k1, k2, k3, k4 = pairs
        q1, q2, q3 = share(channels.RW + channels.RR, sum(channels)), share(k1, k1 + k2), share(k3, k3 + k4)
        precision, f1 = share(k3, k3 + k2), share(2 * k3, 2 * k3 + k2 + k4)
        return cls(*map(defined, (q1, q2, q3, *share(pairs, pairs.sum()), precision, f1, np.sqrt(q2 * q3), roc.area())))


class Roc:
    """The pair ROC, from fine histograms of the log odds, so that its memory does not grow with the shots."""

    def __init__(self) -> None:
        self._histograms = np.zeros((2, _BINS + 1), dtype=np.int64)

    def add(self, result: Result, labels: Labels) -> None:
        similarity, correct = labelled_pairs(result, labels)
        first, second = np.triu_indices(len(similarity), 1)
        log_odds = logit(similarity[first, second]).clip(-_MAX_LOGIT, _MAX_LOGIT)
        bins = np.rint((log_odds / _MAX_LOGIT + 1) * _BINS / 2).astype(np.intp)
        np.add.at(self._histograms.ravel(), bins + (second >= correct) * (_BINS + 1), 1)

    def curve(self) -> NDArray[np.float64]:
        """Two rows, 1 - Q2 and Q3, as the cut rises. NaN without pairs of both classes."""
        counts = np.pad(self._histograms[:, self._histograms.any(axis=0)], ((0, 0), (1, 0))).cumsum(axis=1)
        return share(counts, counts[:, -1:])

    def area(self) -> float:
        false_alarms, recall = self.curve()
        return float(np.trapezoid(recall, false_alarms)) if len(recall) > 1 else np.nan
