"""The judging rule: pair probabilities to verdicts."""

import math
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray


def dissimilar_needed(degree: float, channels: int) -> int:
    """m = ceil(degree * (N - 1)), taken exactly: in floating point 0.56 * 25 would round up to 15."""
    return math.ceil(Fraction(str(degree)) * (channels - 1))


def support(similarity: NDArray[np.floating], degree: float) -> NDArray[np.float64]:
    """Each channel's (N - m)-th highest pair probability, where N counts the channels that take part in pairs.

    A channel is incorrect exactly when this is strictly below the cut, and its score is one minus this.
    Channels with NaN on the diagonal take no part, and get NaN.
    """
    paired = np.flatnonzero(~np.isnan(similarity.diagonal()))
    values = np.full(len(similarity), np.nan)
    if len(paired) > 1:
        pairs = similarity[np.ix_(paired, paired)]
        np.fill_diagonal(pairs, np.inf)
        position = dissimilar_needed(degree, len(paired)) - 1
        values[paired] = np.partition(pairs, position, axis=1)[:, position]
    return values
