"""A digest freed of its unit and its holes."""

from dataclasses import dataclass

import torch
from torch import Tensor

from tdgs_pipeline.similarity.cells import Digest
from tdgs_pipeline.similarity.numerics import bin_mean, median

# In up to this many bins, the array may stand at most this far above its level in all the others.
_SPIKED_BINS, _LARGEST_SPIKE = 12, 30


@dataclass(frozen=True)
class Traces:
    """The fields of a digest in float32, each channel centred and divided by its own size.

    Attributes
    ----------
    absent
        (N, bin) 1 where the values are borrowed from another channel.
    zero
        (N, 1) where the signal's own zero now lies.
    log_size
        (N, 1) the logarithm of each channel's size, relative to the median channel, within ±20.
    """

    mean: Tensor
    high: Tensor
    low: Tensor
    step: Tensor
    leap: Tensor
    repeated: Tensor
    probes: Tensor
    absent: Tensor
    zero: Tensor
    log_size: Tensor
    samples: int


def normalise(digest: Digest, samples: int) -> Traces:
    """Scaling happens in float64, where a density of 1e20 is harmless. No channel may be constant or empty."""
    centre = median(digest.mean, 1, keepdim=True)
    mean, high, low = digest.mean - centre, digest.high - centre, digest.low - centre
    probes = digest.probes - centre[..., None]
    holes = bool(probes.sum().isnan())
    if holes:
        probes = torch.where(probes.isnan(), mean[..., None], probes)
    # The mean deviation, which a disruption inflates less than it does the standard deviation.
    deviation = bin_mean(probes.abs()) + 1e-3 * (high - low) + 0.1 * mean.abs()
    damping = _damping(deviation)
    size = (deviation / damping).nanmean(1, keepdim=True)
    scale = size * damping
    levels = (torch.stack([mean, high, low]) / scale).float()
    changes = (torch.stack([digest.step, digest.leap]) / scale).float()
    probes, repeated, absent = (probes / scale[..., None]).float(), digest.repeated.float(), digest.present == 0
    if holes and absent.any():
        _borrow(absent, probes, levels, changes, repeated)
    log_size = size.log()
    return Traces(
        mean=levels[0],
        high=levels[1],
        low=levels[2],
        step=changes[0],
        leap=changes[1],
        repeated=repeated,
        probes=probes,
        absent=absent.float(),
        zero=(-centre / size).clamp(-1e6, 1e6).float(),
        log_size=(log_size - log_size.median()).clamp(-20, 20).float(),
        samples=samples,
    )


def _damping(deviation: Tensor) -> Tensor:
    """(bin,) what to divide all channels by, so that a spike which most of them share does not dwarf the rest."""
    shares = median(deviation / deviation.nanmean(1, keepdim=True), 0).nan_to_num_(0)
    usual = shares.topk(_SPIKED_BINS + 1).values[-1]
    return torch.where(usual > 0, shares / (_LARGEST_SPIKE * usual), 1).clamp_(min=1)


def _borrow(absent: Tensor, probes: Tensor, levels: Tensor, changes: Tensor, repeated: Tensor) -> None:
    """Fill empty bins in place from the best-matching channel, so that a hole looks like no other fault."""
    for values in (probes, levels, changes):
        values.nan_to_num_(0)
    rows = absent.any(1).nonzero()[:, 0]
    flat, holes = probes.flatten(1), absent[rows]
    weights = (~holes).repeat_interleave(probes.shape[2], 1).float()
    weights /= weights.sum(1, keepdim=True)
    holed_mean, other_mean = (weights * flat[rows]).sum(1, keepdim=True), weights @ flat.T
    covariance = (weights * flat[rows]) @ flat.T - holed_mean * other_mean
    slope = covariance / (weights @ flat.square().T - other_mean.square()).clamp(min=1e-4)
    unfit = holes.float() @ absent.float().T > 0
    donor = (slope * covariance).masked_fill(unfit, -1).argmax(1, keepdim=True)
    slope = slope.gather(1, donor).clamp(-3, 3)
    offset, donor = holed_mean - slope * other_mean.gather(1, donor), donor[:, 0]
    mean, one_end, other_end = levels[:, donor] * slope + offset
    borrowed = torch.stack([mean, torch.maximum(one_end, other_end), torch.minimum(one_end, other_end)])
    levels[:, rows] = torch.where(holes, borrowed, levels[:, rows])
    changes[:, rows] = torch.where(holes, changes[:, donor] * slope.abs(), changes[:, rows])
    repeated[rows] = torch.where(holes, repeated[donor], repeated[rows])
    probes[rows] = torch.where(holes[..., None], probes[donor] * slope[..., None] + offset[..., None], probes[rows])
