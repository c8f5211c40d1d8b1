"""The paper's closed forms for one shot."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.errors import UsageError
from tdgs_pipeline.core.settings import OperatingPoint
from tdgs_pipeline.evaluation.confusion import MEASURES, Confusion, Measures, measure_values_from_logs
from tdgs_pipeline.evaluation.prediction import ErrorModel

MAX_CHANNELS = 20_000
CLOSE_ENOUGH = 0.9
_RECALLS = np.linspace(0, 1, 21)


@dataclass(frozen=True)
class ClosedForm:
    """E1-E4 when pair errors are independent; None where undefined.

    Attributes
    ----------
    probabilities
        The chances WW, WR, RW and RR that a channel has that truth and verdict. They sum to 1.
    """

    channels: int
    correct: int
    Q2: float
    Q3: float
    degree: float
    probabilities: dict[str, float]
    E1: float | None
    E2: float | None
    E3: float | None
    E4: float | None

    @property
    def Q1(self) -> float:
        return self.correct / self.channels

    def surface(self, recalls: NDArray[np.float64]) -> NDArray[np.float64]:
        """(Q2, Q3, 4) values of E1-E4 at this N, n and degree, with Q2 and Q3 each running over `recalls`."""
        rows = (
            ErrorModel.independent(q2, recalls).log_counts(self.channels, self.correct, [self.degree]) for q2 in recalls
        )
        return measure_values_from_logs(np.stack([row[:, 0] for row in rows]))

    @cached_property
    def stand_ins(self) -> dict[str, str | None]:
        """For each measure, the pair recall that can replace it at this N, n and degree, if either can.

        That is one with which the measure rises, and which alone explains CLOSE_ENOUGH of its variance over all
        Q2 and Q3.
        """
        planes = np.moveaxis(self.surface(_RECALLS), -1, 0)
        return {name: _stand_in(plane) for name, plane in zip(MEASURES, planes, strict=True)}

    def to_dict(self) -> dict[str, Any]:
        names = ("channels", "correct", "Q1", "Q2", "Q3", "degree", "probabilities", *MEASURES, "stand_ins")
        return {name: getattr(self, name) for name in names}


def measures(channels: int, correct: int, q2: float, q3: float, degree: float = 1.0) -> ClosedForm:
    """E1-E4 in closed form, when `correct` of the `channels` are correct.

    Parameters
    ----------
    q2, q3
        The recalls of similar and of dissimilar pairs.
    degree
        That of the threshold rule. 1 is the absolute rule.
    """
    if not isinstance(channels, Integral) or not 2 <= channels <= MAX_CHANNELS:
        raise UsageError(f"The number of channels must be a whole number from 2 to {MAX_CHANNELS:,}, not {channels}.")
    if not isinstance(correct, Integral) or not 0 <= correct <= channels:
        raise UsageError(f"The number of correct channels must be a whole number from 0 to {channels}, not {correct}.")
    for name, recall in (("Q2", q2), ("Q3", q3)):
        if not 0 <= recall <= 1:
            raise UsageError(f"{name} must be from 0 to 1, not {recall}.")
    degree = OperatingPoint().overridden(degree=degree).degree
    log_counts = ErrorModel.independent(q2, q3).log_counts(channels, correct, [degree])[0]
    probabilities = dict(zip(Confusion._fields, np.exp(log_counts - np.log(channels)).tolist(), strict=True))
    values = Measures.of(measure_values_from_logs(log_counts))
    return ClosedForm(int(channels), int(correct), float(q2), float(q3), degree, probabilities, *values)


def _stand_in(plane: NDArray[np.float64]) -> str | None:
    values = np.ma.masked_invalid(plane)
    for recall, other_axis in (("Q2", 1), ("Q3", 0)):
        trend = values.mean(axis=other_axis, keepdims=True)
        steps = np.diff(trend.compressed())
        rises = steps.sum() > max(CLOSE_ENOUGH * np.abs(steps).sum(), 1e-9)
        if rises and (values - trend).var() <= (1 - CLOSE_ENOUGH) * values.var():
            return recall
    return None
