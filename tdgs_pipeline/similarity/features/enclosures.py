"""Features of the run of rows around each channel, between the sharpest seams on its two sides.

A board's fault starts and stops at a seam, and the array goes on behind it as it was. Physics fades from row to row,
and a new camera changes the shape along with the level.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from tdgs_pipeline.similarity.features.summaries import SIZES
from tdgs_pipeline.similarity.numerics import Columns, closeness, each, log, squash, typical
from tdgs_pipeline.similarity.partners import AFTER, BEFORE, FAR, Partners

_SEAMS = ("level", "shape")
_REACH, _FADING = 32, 0.985
_VARIATION, _NOISE = SIZES.index("variation"), SIZES.index("noise")


def enclosure_columns(partners: Partners, sizes: Tensor) -> Columns:
    """(N, feature) blocks. Seam k lies between the rows k - 1 and k; the array's ends are seams of no sharpness."""
    channels, residuals, correlation = len(sizes), partners.mean_residuals, partners.correlation
    steps = sizes[:, [_VARIATION, _NOISE]].diff(dim=0).T
    misfit = log(typical(residuals[BEFORE, 1:]) + typical(residuals[AFTER, :-1]), 0.01)[:, 0]
    sharpness = pad(torch.stack([steps[0].abs(), misfit - misfit.min()]), (1, 1))
    successive = correlation.diagonal(1)
    seams = pad(torch.stack([*steps, successive, 2 * closeness(successive), misfit - misfit.mean()]), (1, 1))

    rows = torch.arange(channels, device=sizes.device)
    reach = torch.arange(min(_REACH, channels // 2), device=sizes.device)
    candidates = torch.stack([rows[:, None] - reach, rows[:, None] + 1 + reach]).clamp_(0, channels)
    best = (sharpness[:, candidates] * _FADING**reach).argmax(3)  # (seam kind, side, N)
    first, stop = (rows - best[:, 0]).clamp(min=0), (rows + 1 + best[:, 1]).clamp(max=channels)
    opening, closing = seams[:, first], seams[:, stop]
    before, after = (first - 1).clamp(min=0), stop.clamp(max=channels - 1)

    entering, leaving, unexplained = normalize(residuals[[BEFORE, AFTER, FAR]], dim=2)
    entering, leaving = entering[first], leaving[stop - 1]
    variation = sizes[:, _VARIATION]
    single = {
        "step_in": squash(opening[0]),
        "step_out": squash(-closing[0]),
        "matched_step": (-opening[0] * closing[0]).clamp(min=0).sqrt().log1p(),
        "noise_step_in": squash(opening[1]),
        "noise_step_out": squash(-closing[1]),
        "correlation_in": opening[2],
        "correlation_out": closing[2],
        "closeness_in": opening[3],
        "closeness_out": closing[3],
        "misfit_in": opening[4] / 2,
        "misfit_out": closing[4] / 2,
        "bridge": 2 * closeness(correlation[before, after]),
        "excess": squash(variation - (variation[before] + variation[after]) / 2),
        "matched_misfit": (entering * leaving).sum(2),
        "shares_misfit": ((entering + leaving) * unexplained).sum(2),
        "length": (stop - first).log() / 2,
    }
    names = " ".join(each(f"{{}}_run_{name}", _SEAMS) for name in single)
    return {names: torch.cat(list(single.values())).T}
