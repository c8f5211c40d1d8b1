"""What the rows of an array say for sure, and that a classifier from the simulator is unsure of."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from tdgs_pipeline.similarity.cells import BINS
from tdgs_pipeline.similarity.numerics import change, median, typical
from tdgs_pipeline.similarity.partners import CLOSEST, Partners
from tdgs_pipeline.similarity.traces import Traces

# In log odds between adjacent rows.
_SHARP_EDGE = 1.3
# A log size, and a multiple of the usual difference between adjacent rows. Strike points reach a factor of about three.
_TOWERING, _ABOVE_UNEVENNESS = math.log(5), 8
_FEWEST_TRUSTED, _FEWEST_FOR_A_PATTERN, _SUSPECT, _CONDEMNED = 16, 8, -2, -3
# Correlations of adjacent rows.
_OPPOSED, _MIRRORED = -0.2, -0.7
# In ranges of the signals, and in multiples of how far the other rows' levels lie apart.
_FAR_OFF, _ABOVE_SCATTER = 2.5, 6


def without_edgeless_runs(correct: Tensor) -> Tensor:
    """Logits in which suspicion that fades from row to row, into rows that are trusted, is left at even odds.

    A board ends at a sharp edge on both sides. A part of a camera that the plasma leaves dark does not.
    """
    stretch = (correct.diff(prepend=correct[:1]).abs() > _SHARP_EDGE).cumsum(0)
    best = torch.full_like(correct, -torch.inf).scatter_reduce_(0, stretch, correct, "amax")
    return torch.maximum(correct, best[stretch].clamp_(max=0))


def trusted_rows(correct: Tensor) -> Tensor:
    return (correct > _SUSPECT).nonzero()[:, 0]


def condemning(correct: Tensor, rows: Tensor) -> Tensor:
    return correct.index_fill(0, rows, _CONDEMNED)


def towering_rows(trusted: Tensor, log_size: Tensor) -> Tensor:
    """Those that dwarf the two trusted rows on each side, in an array that is even."""
    if len(trusted) < _FEWEST_TRUSTED:
        return trusted[:0]
    sizes = log_size[trusted]
    limit = (_ABOVE_UNEVENNESS * median(sizes.diff().abs(), 0)).clamp(min=_TOWERING)
    return trusted[sizes - _largest_beside(sizes) > limit]


def displaced_rows(trusted: Tensor, traces: Traces) -> Tensor:
    """Those with an offset of several ranges, as after a jump before the record, where the others have none."""
    if len(trusted) < _FEWEST_FOR_A_PATTERN:
        return trusted[:0]
    sizes = traces.log_size[trusted, 0].exp()
    levels, ranges = -traces.zero[trusted, 0] * sizes, (traces.high.amax(1) - traces.low.amin(1))[trusted] * sizes
    offsets = (levels - median(levels, 0)).abs()
    scatter = offsets.topk(2 + len(trusted) // 16).values[-1]
    is_far = offsets > _FAR_OFF * torch.maximum(ranges, _largest_beside(ranges))
    return trusted[is_far & (offsets > _ABOVE_SCATTER * scatter)]


def reversed_rows(trusted: Tensor, traces: Traces, partners: Partners) -> Tensor:
    """The one negative run of rows in a positive array, if it mirrors the rest at full size right up to an edge.

    A field that changes its sign along the array fades toward that place.
    """
    levels = ((traces.mean.mean(1) - traces.zero[:, 0]) * traces.log_size[:, 0].exp())[trusted].tolist()
    run, count = [at for at, level in enumerate(levels) if level < 0], len(levels)
    if count < _FEWEST_FOR_A_PATTERN or not run or run[-1] - run[0] >= len(run) or 3 * len(run) > count:
        return trusted[:0]
    successive = partners.correlation[trusted[:-1], trusted[1:]].tolist()
    seams = [seam for seam in (run[0] - 1, run[-1]) if 0 <= seam < count - 1]

    def is_mirror(seam: int) -> bool:
        outer, one, other, beyond = (abs(levels[min(max(seam + step, 0), count - 1)]) for step in (-1, 0, 1, 2))
        is_level = max(one, other) < 2 * min(one, other) and 2 * one * other > outer * beyond
        return bool(is_level and successive[seam] < _MIRRORED)

    opposed = {seam for seam, correlation in enumerate(successive) if correlation < _OPPOSED}
    is_alone = opposed >= set(seams) and len(opposed) <= len(seams) + count // 32
    return trusted[run] if is_alone and any(map(is_mirror, seams)) else trusted[:0]


def are_strangers(traces: Traces, partners: Partners) -> bool:
    """Whether the rows have courses of their own and share no changes, as rows of different discharges do.

    Noise hides shared changes too, but what it leaves unexplained is rough.
    """
    if len(traces.mean) < _FEWEST_FOR_A_PATTERN or traces.samples <= BINS:
        return False
    shared = partners.fast_correlation.abs().fill_diagonal_(0).amax(1)
    if median(shared, 0) > 0.5 or shared.quantile(0.75) > 0.65:
        return False
    misfit = typical(partners.mean_residuals[CLOSEST])[:, 0]
    roughness = typical(change(partners.mean_residuals[CLOSEST]))[:, 0] / misfit
    return bool(median(misfit, 0) > 0.12 and median(roughness, 0) < 0.85)


def _largest_beside(values: Tensor) -> Tensor:
    return pad(values, (2, 2), value=-torch.inf).unfold(0, 5, 1)[:, [0, 1, 3, 4]].amax(1)
