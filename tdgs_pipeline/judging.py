"""The judging rule, with all its exceptions: pair probabilities to verdicts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.settings import OperatingPoint
from tdgs_pipeline.core.verdict import Verdict

if TYPE_CHECKING:
    from tdgs_pipeline.similarity.compare import Comparison
    from tdgs_pipeline.similarity.survey import Survey

FEWEST_CHANNELS, FEWEST_SAMPLES = 3, 16
SIMILAR = 0.5
TOO_FEW_SAMPLES = f"fewer than {FEWEST_SAMPLES} samples hold measurements"
TOO_FEW_CHANNELS = f"fewer than {FEWEST_CHANNELS} channels have samples"
NOTHING_VARIES = "fewer than 2 channels vary"
ONLY_NOISE = "the channels hold only noise"
NO_AGREEMENT = "the channels agree on nothing"


@dataclass(frozen=True)
class Ruling:
    """Per channel, as in a `Result`. `reason` says why the array is unjudged."""

    verdicts: NDArray[np.object_]
    scores: NDArray[np.float64]
    similarity: NDArray[np.float32]
    reason: str | None

    def doubting(self, ceilings: Mapping[int, float], point: OperatingPoint) -> "Ruling":
        """With what their samples have shown of some rows; see `capped`."""
        return _by_pairs(self.verdicts.copy(), capped(self.similarity, ceilings), point) if ceilings else self


def reason_not_to_compare(survey: "Survey | None") -> str | None:
    if survey is not None and (~(survey.missing | survey.skipped)).sum() < FEWEST_CHANNELS:
        return TOO_FEW_CHANNELS
    if survey is not None and len(survey.varying) < 2:
        return NOTHING_VARIES
    return TOO_FEW_SAMPLES if survey is None or survey.samples < FEWEST_SAMPLES else None


def rule_on(
    channels: int,
    survey: "Survey | None",
    comparison: "Comparison | None",
    point: OperatingPoint,
) -> Ruling:
    """`comparison` is None where there is a `reason_not_to_compare`."""
    verdicts = np.full(channels, Verdict.UNJUDGED, dtype=object)
    similarity, scores = np.full((channels, channels), np.nan, dtype=np.float32), np.full(channels, np.nan)
    if survey is not None:
        verdicts[survey.missing] = Verdict.MISSING
    if survey is None or comparison is None:
        return Ruling(verdicts, scores, similarity, reason_not_to_compare(survey))
    reason = _reason_not_to_judge(comparison)
    if reason is None:
        _fill_pairs(similarity, survey, comparison)
        return _by_pairs(verdicts, similarity, point)
    if survey.constant.sum() < len(survey.varying):
        # Even without plasma a working channel shows noise, as most of the others here do.
        verdicts[survey.constant], scores[survey.constant] = Verdict.INCORRECT, 1
    return Ruling(verdicts, scores, similarity, reason)


def capped(similarity: NDArray[np.float32], ceilings: Mapping[int, float]) -> NDArray[np.float32]:
    """No pair is likelier to be similar than each of its rows is to be sound, which `ceilings` say for some."""
    rows, ceiling = list(ceilings), np.array(list(ceilings.values()), np.float32)
    lowered = similarity.copy()
    lowered[rows] = np.minimum(lowered[rows], ceiling[:, None])
    lowered[:, rows] = np.minimum(lowered[:, rows], ceiling)
    lowered[rows, rows] = similarity[rows, rows]
    return lowered


@lru_cache(maxsize=4096)
def dissimilar_needed(degree: float, channels: int) -> int:
    """m = ceil(degree * (N - 1)), taken exactly: in floating point 0.56 * 25 would round up to 15."""
    return math.ceil(Fraction(str(degree)) * (channels - 1))


def support(similarity: NDArray[np.floating], degree: float) -> NDArray[np.float64]:
    """Each channel's (N - m)-th highest pair probability, where N counts the channels that take part in pairs.

    A channel is incorrect exactly when this is strictly below the cut, and its score is one minus this.
    Channels with NaN on the diagonal take no part, and get NaN.
    """
    return supports(similarity, [degree])[0]


def supports(similarity: NDArray[np.floating], degrees: Sequence[float]) -> NDArray[np.float64]:
    """(degree, N) `support` at several degrees, for the price of one."""
    paired = ~np.isnan(similarity.diagonal())
    count, values = int(paired.sum()), np.full((len(degrees), len(similarity)), np.nan)
    if count > 1:
        pairs = similarity[paired][:, paired] if count < len(paired) else similarity.copy()
        np.fill_diagonal(pairs, np.inf)
        pairs.sort(axis=1)
        values[:, paired] = pairs[:, [dissimilar_needed(degree, count) - 1 for degree in degrees]].T
    return values


def flagged_over(result: Result, degrees: Sequence[float], cuts: Sequence[float]) -> NDArray[np.bool_]:
    """(degree, cut, N) what `result.flagged` would be at each operating point."""
    backing = supports(result.similarity, degrees)[:, None]
    return np.where(np.isnan(backing), result.flagged, backing < np.array(cuts)[:, None])


def _by_pairs(verdicts: NDArray[np.object_], similarity: NDArray[np.float32], point: OperatingPoint) -> Ruling:
    backing = support(similarity, point.degree)
    verdicts[backing >= point.cut], verdicts[backing < point.cut] = Verdict.CORRECT, Verdict.INCORRECT
    return Ruling(verdicts, 1 - backing, similarity, None)


def _reason_not_to_judge(comparison: "Comparison") -> str | None:
    """These hold at every operating point."""
    if not comparison.has_signal:
        return ONLY_NOISE
    similar = comparison.similarity >= SIMILAR
    np.fill_diagonal(similar, False)
    return None if comparison.agrees and similar.any() else NO_AGREEMENT


def _fill_pairs(similarity: NDArray[np.float32], survey: "Survey", comparison: "Comparison") -> None:
    """A channel that is constant, has a gap or copies another is similar to none."""
    usable, varying = np.flatnonzero(~(survey.missing | survey.skipped)), survey.varying
    sound = ~survey.gaps[varying].any(1) & ~comparison.copies
    pairs = comparison.similarity * (sound & sound[:, None])
    if len(varying) == len(similarity):
        similarity[:] = pairs
    else:
        similarity[np.ix_(usable, usable)] = 0
        similarity[np.ix_(varying, varying)] = pairs
    similarity[usable, usable] = 1
