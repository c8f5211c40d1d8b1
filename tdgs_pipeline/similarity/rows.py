"""Two things that the order of the rows says for sure, and that a classifier from the simulator is unsure of."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from tdgs_pipeline.similarity.numerics import median

# In log odds between adjacent rows.
_SHARP_EDGE = 1.3
# A log size, and a multiple of the usual difference between adjacent rows. Strike points reach a factor of about three.
_TOWERING, _ABOVE_UNEVENNESS = math.log(5), 8
_FEWEST_TRUSTED, _SUSPECT, _CONDEMNED = 16, -2, -3


def without_edgeless_runs(correct: Tensor) -> Tensor:
    """Logits in which suspicion that fades from row to row, into rows that are trusted, is left at even odds.

    A board ends at a sharp edge on both sides. A part of a camera that the plasma leaves dark does not.
    """
    stretch = (correct.diff(prepend=correct[:1]).abs() > _SHARP_EDGE).cumsum(0)
    best = torch.full_like(correct, -torch.inf).scatter_reduce_(0, stretch, correct, "amax")
    return torch.maximum(correct, best[stretch].clamp_(max=0))


def without_towering_rows(correct: Tensor, log_size: Tensor) -> Tensor:
    """Logits in which a row is condemned if it dwarfs the two trusted rows on each side, in an array that is even."""
    trusted = (correct > _SUSPECT).nonzero()[:, 0]
    if len(trusted) < _FEWEST_TRUSTED:
        return correct
    sizes = log_size[trusted]
    beside = pad(sizes, (2, 2), value=-torch.inf).unfold(0, 5, 1)[:, [0, 1, 3, 4]].amax(1)
    limit = (_ABOVE_UNEVENNESS * median(sizes.diff().abs(), 0)).clamp(min=_TOWERING)
    return correct.index_fill(0, trusted[sizes - beside > limit], _CONDEMNED)
