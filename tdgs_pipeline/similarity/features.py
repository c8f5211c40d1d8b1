"""The inputs of the context classifier: each channel by itself, and relative to its partners and its array."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from tdgs_pipeline.similarity.partners import ADJACENT, CLOSEST, GROUP, Partners, mix
from tdgs_pipeline.similarity.scan import BINS, PROBES
from tdgs_pipeline.similarity.traces import Traces

COURSES, SUMMARIES, LINKS, LINK_FEATURES = 32, 67, 2 * GROUP, 12
# Few training records are longer, and longer ones look no different.
_LONGEST = 60_000


class Features(NamedTuple):
    """Free of unit, and of about unit size.

    Attributes
    ----------
    courses
        (N, bin, COURSES), along time.
    summaries
        (N, SUMMARIES), of the whole record.
    links, link_features
        (N, LINKS) rows of the closest and the adjacent channels, and (N, LINKS, LINK_FEATURES) how each compares.
    """

    courses: Tensor
    summaries: Tensor
    links: Tensor
    link_features: Tensor


def describe(traces: Traces, partners: Partners, sizes: Tensor) -> Features:
    index, valid = partners.index[:, CLOSEST], partners.valid[:, CLOSEST]
    shares = valid / valid.sum(1, keepdim=True)
    courses = _courses(traces, partners, index, shares)
    links = partners.index[:, :2].flatten(1)
    summaries = _summaries(traces, partners, sizes, shares)
    return Features(courses, summaries, links, _link_features(partners, links, sizes))


def squash(values: Tensor) -> Tensor:
    """Linear near zero and logarithmic beyond, keeping the sign."""
    return values.abs().log1p_().copysign_(values)


def _log(values: Tensor, floor: float = 1e-4) -> Tensor:
    return (values + floor).log_()


def _change(values: Tensor) -> Tensor:
    return values.diff(dim=-1, prepend=values[..., :1])


def _typical(values: Tensor) -> Tensor:
    return values.abs().mean(-1, keepdim=True)


def _courses(traces: Traces, partners: Partners, index: Tensor, shares: Tensor) -> Tensor:
    residuals, misfit = partners.mean_residuals, partners.probe_residuals
    average = misfit.new_full((PROBES,), 1 / PROBES)
    misfit_power = misfit.square() @ average
    scatter = ((misfit - (misfit @ average)[..., None]).square_() @ average).sqrt_()
    own = _log(torch.stack([traces.high - traces.low, traces.step, traces.leap, misfit_power.sqrt(), scatter], 1))
    own = torch.cat([own, traces.repeated[:, None] * 4], dim=1)
    relative = own - mix(own.flatten(1), index, shares).view_as(own)
    level = relative.mean(2, keepdim=True)
    leap = own[:, 2] - own[:, 1].mean(1, keepdim=True)
    linked_leap = leap[partners.index[:, :2]].masked_fill_(~partners.valid[:, :2, :, None], -9).amax(2)
    extreme = torch.minimum(traces.high.amax(1, True) - traces.high, traces.low - traces.low.amin(1, True))
    usual_misfit = _typical(residuals[CLOSEST])[index].median(1).values
    misfit_changes, own_change = _change(residuals), _change(traces.mean)
    fit = traces.probes - misfit - traces.zero[..., None]
    fit_power = fit.square() @ average
    local_gain = ((misfit * fit) @ average) / (fit_power + 0.05 * fit_power.mean(1, keepdim=True) + 1e-6)
    signed = torch.stack(
        [
            traces.mean,
            traces.mean - residuals[CLOSEST],
            *(residuals * 10),
            residuals[CLOSEST] / (usual_misfit + 1e-3) / 2,
            *(misfit_changes / (_typical(misfit_changes) + 2e-4) / 2),
            misfit_changes[CLOSEST] * 10,
            own_change / (_typical(own_change) + 2e-4) / 2,
            local_gain * 8,
        ],
        dim=1,
    )
    others = [
        _log((traces.mean - traces.zero).abs(), 3e-3) / 3,
        _log(extreme, 1e-3) / 3 + 0.5,
        leap / 2,
        own[:, 2] - own[:, 1],
        leap.mean(0).expand_as(leap) / 2,
        traces.absent,
        torch.linspace(-1, 1, BINS, device=leap.device).expand_as(leap),
    ]
    parts = [
        squash(signed),
        own[:, :5] / 3 + 1,
        own[:, 5:] / 2,
        (relative - level)[:, 1:4] + level[:, 1:4] / 2,
        relative[:, 4:] / 2,
        (leap[:, None] - linked_leap).clamp_(-3, 6) / 2,
        torch.stack(others, dim=1),
    ]
    return torch.cat(parts, dim=1).transpose(1, 2).contiguous()


def log_sizes(traces: Traces, partners: Partners) -> Tensor:
    """(N, 5) logarithms, in one unit for the array: variation, level, range, noise and what partners leave over."""
    relative = [
        torch.ones_like(traces.zero),
        _typical(traces.mean - traces.zero) + 0.3,
        traces.high.amax(1, True) - traces.low.amin(1, True),
        traces.step.median(1, True).values,
        _typical(partners.probe_residuals.flatten(1)),
    ]
    return _log(torch.cat(relative, dim=1)) + traces.log_size


def _summaries(traces: Traces, partners: Partners, sizes: Tensor, shares: Tensor) -> Tensor:
    channels, residuals = len(sizes), partners.mean_residuals
    closest, adjacent = partners.index[:, CLOSEST], partners.index[:, ADJACENT]
    beside = sizes[adjacent].masked_fill_(~partners.valid[:, ADJACENT, :, None], torch.nan)[:, :4]
    # The mean of the lower and the upper median, so that a weak and a strong channel are treated alike.
    excess = sizes - (beside.nanmedian(1).values - (-beside).nanmedian(1).values) / 2
    unevenness = sizes.diff(dim=0).abs().median(0).values.expand_as(sizes)
    nearby_unevenness = (beside[:, :2] - beside[:, 2:]).abs().nanmean(1).nan_to_num(0.3)
    spectrum = torch.view_as_real(torch.fft.rfft(residuals[CLOSEST])[:, 4:]).square().sum(2)
    ramp = torch.linspace(-1.7, 1.7, BINS, device=sizes.device)
    shape = torch.cat(
        [
            sizes[:, 1:] - sizes[:, :1],
            _log(_typical(residuals))[..., 0].T,
            _log(_typical(_change(residuals[CLOSEST]))),
            _log((traces.high.sort(1).values.diff(dim=1) > 0).float().mean(1, keepdim=True), 0.01) * 2,
        ],
        dim=1,
    )
    compared = [
        excess,
        excess[:, :3] / (unevenness[:, :3] + 0.03) / 2,
        excess[:, :3] / (nearby_unevenness[:, :3] + 0.05) / 2,
        sizes - sizes[closest].median(1).values,
        sizes - sizes.median(0).values,
        shape - mix(shape, closest, shares),
        shape - shape.median(0).values,
    ]
    plain = [
        shape / 3,
        _log(unevenness, 0.01) / 2 + 1,
        _log(partners.weights.abs().sum(2), 0.1),
        ((residuals @ ramp).abs() / BINS / (_typical(residuals)[..., 0] + 1e-4)).T,
        squash(traces.mean @ ramp[:, None] / BINS * 3),
        squash(traces.zero) / 2,
        4 * spectrum.amax(1, True) / (spectrum.sum(1, True) + 1e-9),
        _log(_typical(residuals[ADJACENT])).median().expand(channels, 1) / 2 + 1,
        _log(_typical(residuals[CLOSEST])).median().expand(channels, 1) / 2 + 1,
        sizes.new_tensor(
            [math.log(min(channels, 128) / 24), math.log(min(traces.samples, _LONGEST) / 1000) / 2, 3 / channels]
        ).expand(channels, -1),
    ]
    return torch.cat([squash(2 * torch.cat(compared, dim=1)), *plain], dim=1)


def _link_features(partners: Partners, links: Tensor, sizes: Tensor) -> Tensor:
    slow, fast = partners.correlation.gather(1, links), partners.fast_correlation.gather(1, links)
    distance = (links - torch.arange(len(links), device=links.device)[:, None]).abs()
    likeness = [
        slow,
        slow.abs(),
        fast * slow.sign(),
        _log(1 - slow.square().clamp(max=1)) / -4,
        _log(1 - fast.square().clamp(max=1)) / -4,
        squash(partners.weights[:, :2].flatten(1) * 2),
        1 / distance.clamp(min=1),
    ]
    return torch.cat([torch.stack(likeness, dim=2), squash(3 * (sizes[:, None] - sizes[links]))], dim=2)
