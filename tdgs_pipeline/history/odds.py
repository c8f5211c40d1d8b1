"""Weighing evidence. Odds are natural logarithms, in favour of a fault."""

from typing import Any

import numpy as np

# Of a fault that was there in the last shot. They are low, so that the present shot's evidence decides.
LASTING = 1.0
# Odds from which a score is raised, and from which a channel's record is not taken as an example of the normal.
NOTEWORTHY, DOUBTFUL = -3.0, -1.0
# A plasma is now and then unlike all before it, so errors follow Student's distribution.
_FREEDOM = 10
FEWEST_SHOTS = 3


def log_density(error: Any, scatter: Any) -> Any:
    return -(_FREEDOM + 1) / 2 * np.log1p((error / scatter) ** 2 / _FREEDOM) - np.log(2.57 * scatter)


def chance(odds: Any) -> Any:
    """Even odds become 0.86, which the bundled model's cut just counts as incorrect; `DOUBTFUL` ones 0.5."""
    return 0.5 + 0.5 * np.tanh(0.925 * (odds - DOUBTFUL))
