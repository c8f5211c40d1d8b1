"""Which channels go together in a shot, and how well each is predicted by the others."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from tdgs_pipeline.similarity.cells import PROBES
from tdgs_pipeline.similarity.numerics import bin_mean, median, mix
from tdgs_pipeline.similarity.traces import Traces

GROUP = 6
FITS = ("closest", "adjacent", "distant", "before", "after", "far")
CLOSEST, ADJACENT, DISTANT, BEFORE, AFTER, FAR = range(len(FITS))
_ROW_OFFSETS = (-1, 1, -2, 2, -3, 3)
_RIDGE, _FAR_RIDGE = (2e-3, 1e-2, 1e-2, 1e-2, 1e-2), 2e-2
# The far fit leaves out this share of the rows on either side, which is more than one board holds.
_NEAR_SHARE, _FAR_ROWS = 0.28, 24


@dataclass(frozen=True)
class Partners:
    """Each channel is fitted from six groups of others, since channels that share a fault predict each other best.

    The groups are the best correlated, the adjacent rows, the next best correlated, the rows before it, the rows after
    it, and rows from the far parts of the array.

    Attributes
    ----------
    index, valid
        (N, 5, GROUP), all groups but the far one. Where a group cannot be filled, the index is the channel's own.
    correlation, fast_correlation
        (N, N), of the signals, and of their changes from bin to bin.
    weights
        (N, 5, GROUP) ridge coefficients.
    mean_residuals, probe_residuals
        (6, N, bin) for each group, and (N, bin, PROBES) for the closest, in units of the channel's size.
    """

    index: Tensor
    valid: Tensor
    correlation: Tensor
    fast_correlation: Tensor
    weights: Tensor
    mean_residuals: Tensor
    probe_residuals: Tensor


def find_partners(traces: Traces) -> Partners:
    channels = len(traces.mean)
    # Bins in which the whole array is extreme, as in a disruption, would otherwise decide every fit.
    emphasis = (1 + 0.25 * median(bin_mean(traces.probes.square()), 0)).rsqrt()
    centre = traces.mean @ (emphasis.square() / emphasis.square().sum())
    mean, probes = traces.mean - centre[:, None], traces.probes - centre[:, None, None]
    weighted = torch.cat([(probes * emphasis[:, None]).flatten(1), mean * emphasis * PROBES**0.5], dim=1)
    gram = weighted @ weighted.T
    norm = gram.diagonal().sqrt().clamp(min=1e-6)
    correlation = gram / norm / norm[:, None]
    changes = mean.diff(dim=1)
    changes = normalize(changes * (changes.square().mean(0) + changes.square().mean() + 1e-12).rsqrt())
    fast_correlation = changes @ changes.T

    index, valid = _groups(correlation.abs() + 0.25 * fast_correlation.abs())
    among = correlation.take(index[..., None] * channels + index[..., None, :]) * (
        valid[..., None] & valid[..., None, :]
    )
    ridge = among.new_tensor(_RIDGE)[:, None, None] * torch.eye(GROUP, device=among.device)
    toward = correlation.gather(1, index.flatten(1)).view_as(index) * valid
    weights = torch.linalg.solve_ex(among + ridge, toward).result
    scaled = weights * norm[:, None, None] / norm[index]
    near_fits = mix(mean, index.transpose(0, 1).flatten(0, 1), scaled.transpose(0, 1).flatten(0, 1))
    fits = torch.cat([near_fits, _far_fit(mean, correlation, norm)]).view(len(FITS), channels, -1)
    probe_fit = mix(probes.flatten(1), index[:, CLOSEST], scaled[:, CLOSEST])
    mean_residuals = mean - fits
    # The first row has none before it, which is no misfit.
    mean_residuals[BEFORE, 0] = mean_residuals[AFTER, -1] = 0
    return Partners(
        index, valid, correlation, fast_correlation, weights, mean_residuals, probes - probe_fit.view_as(probes)
    )


def _groups(closeness: Tensor) -> tuple[Tensor, Tensor]:
    channels = len(closeness)
    rows = torch.arange(channels, device=closeness.device)[:, None]
    ranked = closeness.fill_diagonal_(-1).topk(min(2 * GROUP, channels - 1)).indices
    ranked = torch.cat([ranked, rows.expand(-1, 2 * GROUP)], dim=1)
    adjacent = rows + rows.new_tensor(_ROW_OFFSETS)
    adjacent = torch.where((adjacent >= 0) & (adjacent < channels), adjacent, rows)
    skipped = min(GROUP, (channels - 1) // 2)
    distant = ranked[:, skipped : skipped + GROUP]
    index = torch.stack([ranked[:, :GROUP], adjacent, distant, adjacent.minimum(rows), adjacent.maximum(rows)], dim=1)
    return index, index != rows[..., None]


def _far_fit(mean: Tensor, correlation: Tensor, norm: Tensor) -> Tensor:
    """From evenly spaced rows. The channels around each of these share one choice of them, and so one inverse."""
    channels, count = len(mean), min(len(mean), _FAR_ROWS)
    anchors = (2 * torch.arange(count, device=mean.device) + 1) * channels // (2 * count)
    zones = torch.arange(channels, device=mean.device) * count // channels
    far = ((anchors - anchors[:, None]).abs() > int(_NEAR_SHARE * channels)).float()
    toward = correlation[:, anchors]
    among = toward[anchors] * far[:, None] * far[..., None] + _FAR_RIDGE * torch.eye(count, device=mean.device)
    weights = (torch.linalg.inv_ex(among).inverse.mT.index_select(0, zones) * (toward * far[zones])[..., None]).sum(1)
    return weights * norm[:, None] / norm[anchors] @ mean[anchors]
