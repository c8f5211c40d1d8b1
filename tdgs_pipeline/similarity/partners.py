"""Which channels go together in a shot, and how well each is predicted by the others."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from tdgs_pipeline.similarity.scan import PROBES
from tdgs_pipeline.similarity.traces import Traces

GROUP = 6
CLOSEST, ADJACENT, DISTANT = range(3)
_ROW_OFFSETS = (-1, 1, -2, 2, -3, 3)
_RIDGE = (2e-3, 1e-2, 1e-2)


@dataclass(frozen=True)
class Partners:
    """Three groups of other channels per channel: the best correlated, the adjacent rows, and the next best.

    Channels that share a fault correlate best with each other. The other two groups keep them from vouching.

    Attributes
    ----------
    index, valid
        (N, 3, GROUP). Where an array is too small to fill a group, the index is the channel's own and not valid.
    correlation, fast_correlation
        (N, N), of the signals, and of their changes from bin to bin.
    weights
        (N, 3, GROUP) ridge coefficients.
    mean_residuals, probe_residuals
        (3, N, bin) for each group, and (N, bin, PROBES) for the closest, in units of the channel's size.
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
    emphasis = (1 + 0.25 * traces.probes.square().mean(2).median(0).values).rsqrt()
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
    among = correlation[index[..., None], index[..., None, :]] * (valid[..., None] & valid[..., None, :])
    ridge = among.new_tensor(_RIDGE)[:, None, None] * torch.eye(GROUP, device=among.device)
    toward = correlation.gather(1, index.flatten(1)).view_as(index) * valid
    weights = torch.linalg.solve_ex(among + ridge, toward).result
    scaled = weights * norm[:, None, None] / norm[index]
    mean_fits = mix(mean, index.transpose(0, 1).flatten(0, 1), scaled.transpose(0, 1).flatten(0, 1))
    probe_fit = mix(probes.flatten(1), index[:, CLOSEST], scaled[:, CLOSEST])
    residuals = mean - mean_fits.view(3, channels, -1), probes - probe_fit.view_as(probes)
    return Partners(index, valid, correlation, fast_correlation, weights, *residuals)


def mix(rows: Tensor, index: Tensor, weights: Tensor) -> Tensor:
    """For each (M, k) `index` and `weights`, the weighted sum of those `rows`."""
    return torch.nn.functional.embedding_bag(index, rows, per_sample_weights=weights, mode="sum")


def _groups(closeness: Tensor) -> tuple[Tensor, Tensor]:
    channels = len(closeness)
    own = torch.arange(channels, device=closeness.device)[:, None]
    ranked = closeness.fill_diagonal_(-1).topk(min(2 * GROUP, channels - 1)).indices
    ranked = torch.cat([ranked, own.expand(-1, 2 * GROUP)], dim=1)
    adjacent = own + own.new_tensor(_ROW_OFFSETS)
    adjacent = torch.where((adjacent >= 0) & (adjacent < channels), adjacent, own)
    skipped = min(GROUP, (channels - 1) // 2)
    index = torch.stack([ranked[:, :GROUP], adjacent, ranked[:, skipped : skipped + GROUP]], dim=1)
    return index, index != own[..., None]
