"""Features of pairs of channels: likeness, sign, lag, copies, and whether two would fit better in each other's row."""

import torch
from torch import Tensor
from torch.nn.functional import embedding, normalize

from tdgs_pipeline.similarity.cells import BINS
from tdgs_pipeline.similarity.features.summaries import SIZES
from tdgs_pipeline.similarity.numerics import Columns, closeness, each, log, median, squash, typical
from tdgs_pipeline.similarity.partners import ADJACENT, CLOSEST, FAR, Partners
from tdgs_pipeline.similarity.traces import Traces

_LAG_REFERENCES = ("before", "after", "adjacent", "far")
_LONGEST_LAG = BINS // 4


def link_columns(partners: Partners, links: Tensor, sizes: Tensor) -> Columns:
    """(N, link, feature) blocks."""
    slow, fast = partners.correlation.gather(1, links), partners.fast_correlation.gather(1, links)
    distance = (links - torch.arange(len(links), device=links.device)[:, None]).abs()
    unexplained = normalize(partners.mean_residuals[FAR])
    likeness = {
        "correlation": slow,
        "unsigned_correlation": slow.abs(),
        "fast_correlation": fast * slow.sign(),
        "closeness": log(1 - slow.square().clamp(max=1)) / -4,
        "fast_closeness": log(1 - fast.square().clamp(max=1)) / -4,
        "weight": squash(partners.weights[:, :2].flatten(1) * 2),
        "nearness": 1 / distance.clamp(min=1),
        "far_residual_correlation": (embedding(links, unexplained) * unexplained[:, None]).sum(2) * slow.sign(),
    }
    return {
        " ".join(likeness): torch.stack(list(likeness.values()), dim=2),
        each("{}_ratio", SIZES): squash(3 * (sizes[:, None] - sizes[links])),
    }


def wiring_columns(traces: Traces, partners: Partners) -> Columns:
    """(N, feature) blocks."""
    single = _signs(traces, partners) | _places(traces, partners)
    return {" ".join(single): torch.stack(list(single.values()), dim=1)} | _lags(traces, partners)


def _signs(traces: Traces, partners: Partners) -> dict[str, Tensor]:
    """A reversed channel is wrong only where the array otherwise shares its sign."""
    adjacent, valid = partners.index[:, ADJACENT, :4], partners.valid[:, ADJACENT, :4]
    shares, successive = valid / valid.sum(1, keepdim=True), partners.correlation.diagonal(1)
    side, reversals = traces.zero[:, 0].tanh(), (successive < -0.5).float()
    return {
        "adjacent_sign": (partners.correlation.gather(1, adjacent) * shares).sum(1),
        "array_sign": partners.correlation.mean(1),
        "adjacent_side_of_zero": side * (side[adjacent] * shares).sum(1),
        "array_side_of_zero": side * side.mean(),
        "reversed_share": reversals.mean().sqrt().mul(2).expand_as(side),
        "reversals": reversals.sum().log1p().expand_as(side),
        "successive_correlation": successive.mean().expand_as(side),
    }


def _places(traces: Traces, partners: Partners) -> dict[str, Tensor]:
    """How well a channel suits the rows around its own, or around another, and whether it has a twin."""
    adjacent, closest = partners.index[:, ADJACENT], partners.index[:, CLOSEST]
    valid = partners.valid[:, ADJACENT]
    before = torch.where(valid[:, 0], adjacent[:, 0], adjacent[:, 1])
    after = torch.where(valid[:, 1], adjacent[:, 1], adjacent[:, 0])
    close = closeness(partners.correlation).fill_diagonal_(0)
    suits = close[before].add_(close[after])  # [place, channel]
    at_home = suits.diagonal().clone()
    gain = suits.sub_(at_home)
    mutual_gain, counterpart = torch.minimum(gain, gain.T).fill_diagonal_(-1).max(1)
    rows, twin = torch.arange(len(close), device=close.device), closest[:, 0]
    remoteness = (closest[:, :3] - rows[:, None]).abs().clamp(min=1).log()
    difference, roughness = _twin_differences(traces, twin)
    return {
        "suits_its_row": at_home,
        "suits_its_row_vs_array": 2 * (at_home - median(at_home, 0)),
        "suits_its_row_vs_bridge": 2 * at_home - 4 * close[before, after],
        "gain_elsewhere": 2 * gain.amax(0),
        "gain_by_swap": 3 * mutual_gain,
        "swap_is_mutual": (counterpart[counterpart] == rows) * (3 * mutual_gain).clamp(0, 1),
        "remoteness_of_closest": remoteness.mean(1) / 2,
        "array_remoteness": remoteness.mean().expand_as(at_home) / 2,
        "twin_remoteness": remoteness[:, 0] / 2,
        "twin_difference": log(difference, 1e-5) / 4 + 1,
        "twin_roughness": log(roughness, 0.01) / 2,
        "suits_its_row_vs_twin": 2 * (at_home - at_home[twin]),
    }


def _twin_differences(traces: Traces, twin: Tensor) -> tuple[Tensor, Tensor]:
    """How far each channel is from being a copy of its `twin`: overall, and as a share of its own finest detail.

    Two sensors can see one signal, but each adds its own noise.
    """
    probes = traces.probes.flatten(1)[:, ::2].contiguous()
    difference = probes - probes.index_select(0, twin)
    scale = (traces.log_size - traces.log_size[twin]).abs() + 0.1 * (traces.zero - traces.zero[twin]).abs().clamp(max=9)
    roughness = typical(difference.diff(n=2)) / (typical(probes.diff(n=2)) + 1e-9)
    return (typical(difference) + scale)[:, 0], roughness[:, 0]


def _lags(traces: Traces, partners: Partners) -> Columns:
    """From the cross-correlation of a channel's changes with those of its neighbours, and of its fits."""
    mean, residuals = traces.mean, partners.mean_residuals
    beside = mean[partners.index[:, ADJACENT, :2].T]
    changes = torch.cat([mean[None], beside, mean - residuals[[ADJACENT, FAR]]]).diff(dim=2)
    spectra = torch.fft.rfft(normalize(changes, dim=2), BINS + _LONGEST_LAG)
    across = torch.fft.irfft(spectra[:1] * spectra[1:].conj())
    across = across.roll(_LONGEST_LAG, 2)[..., : 2 * _LONGEST_LAG + 1]
    early, unshifted, late = across[..., _LONGEST_LAG - 1 : _LONGEST_LAG + 2].unbind(2)
    # A soft choice of the best shift, which rounding cannot tip from one peak to another.
    shifts = torch.arange(-_LONGEST_LAG, _LONGEST_LAG + 1, device=mean.device).float()
    strength = across.abs()
    lag = (strength * 40).softmax(2) @ shifts
    return {
        each("lag_{}", _LAG_REFERENCES): squash(lag).T,
        each("gain_by_lag_{}", _LAG_REFERENCES): squash(20 * (closeness(strength.amax(2)) - closeness(unshifted))).T,
        each("skew_{}", _LAG_REFERENCES): squash(8 * (late - early) * unshifted).T,
    }
