"""Features of each channel's whole record, as (N, feature) blocks."""

import math

import torch
from torch import Tensor

from tdgs_pipeline.similarity.cells import BINS
from tdgs_pipeline.similarity.numerics import Columns, change, each, log, median, mix, ordered, squash, typical
from tdgs_pipeline.similarity.partners import ADJACENT, CLOSEST, FITS, Partners
from tdgs_pipeline.similarity.traces import Traces

SIZES = ("variation", "level", "range", "noise", "misfit", "slow", "calm")
SHAPES = (
    *(f"relative_{size}" for size in SIZES[1:]),
    *(f"residual_{fit}" for fit in FITS),
    *("residual_change", "distinct_values", "unused_values"),
)
# Few training records are longer, and longer ones look no different.
_LONGEST = 60_000
_SLOW_BINS = 16


def log_sizes(traces: Traces, partners: Partners) -> Tensor:
    """(N, SIZES) logarithms, in one unit for the array.

    `misfit` is what partners leave over. `slow` and `calm` are the variation without hum, and without brief events.
    """
    slow = traces.mean.unflatten(1, (-1, _SLOW_BINS)).mean(2)
    relative = [
        torch.ones_like(traces.zero),
        typical(traces.mean - traces.zero) + 0.3,
        traces.high.amax(1, True) - traces.low.amin(1, True),
        median(traces.step, 1, True),
        typical(partners.probe_residuals.flatten(1)),
        typical(slow - slow.mean(1, keepdim=True)) + 3e-3,
        traces.mean.abs().sqrt_().mean(1, keepdim=True).square_() + 3e-3,
    ]
    return log(torch.cat(relative, dim=1)) + traces.log_size


def summary_columns(traces: Traces, partners: Partners, sizes: Tensor) -> Columns:
    channels, residuals = len(sizes), partners.mean_residuals
    closest, adjacent, valid = partners.index[:, CLOSEST], partners.index[:, ADJACENT], partners.valid[:, CLOSEST]
    beside = sizes[adjacent].masked_fill_(~partners.valid[:, ADJACENT, :, None], torch.nan)[:, :4]
    # The mean of the lower and the upper median, so that a weak and a strong channel are treated alike.
    excess = sizes - (median(beside, 1) - median(-beside, 1)) / 2
    unevenness = median(sizes.diff(dim=0).abs(), 0).expand_as(sizes)
    nearby_unevenness = (beside[:, :2] - beside[:, 2:]).abs().nanmean(1).nan_to_num(0.3)
    spectrum = torch.view_as_real(torch.fft.rfft(residuals[CLOSEST])[:, 4:]).square().sum(2)
    ramp = torch.linspace(-1.7, 1.7, BINS, device=sizes.device)
    misfits = typical(residuals)[..., 0].T
    spacing = ordered(traces.high, 1).diff(dim=1)
    shape = torch.cat(
        [
            sizes[:, 1:] - sizes[:, :1],
            log(misfits),
            log(typical(change(residuals[CLOSEST]))),
            log((spacing > 0).float().mean(1, keepdim=True), 0.01) * 2,
            log(spacing[:, 8:-8].norm(dim=1, keepdim=True) / (spacing[:, 8:-8].sum(1, keepdim=True) + 1e-6), 0.05) * 2,
        ],
        dim=1,
    )
    array_shape = median(shape, 0)
    compared = {
        each("{}_vs_adjacent", SIZES): excess,
        each("{}_vs_unevenness", SIZES[:3]): excess[:, :3] / (unevenness[:, :3] + 0.03) / 2,
        each("{}_vs_nearby_unevenness", SIZES[:3]): excess[:, :3] / (nearby_unevenness[:, :3] + 0.05) / 2,
        each("{}_vs_closest", SIZES): sizes - median(sizes[closest], 1),
        each("{}_vs_array", SIZES): sizes - median(sizes, 0),
        each("{}_vs_closest", SHAPES): shape - mix(shape, closest, valid / valid.sum(1, keepdim=True)),
        each("{}_vs_array", SHAPES): shape - array_shape,
    }
    extent = [math.log(min(channels, 128) / 24), math.log(min(traces.samples, _LONGEST) / 1000) / 2, 3 / channels]
    array_misfits = array_shape[len(SIZES) - 1 :][: len(FITS)]
    return {
        " ".join(compared): squash(2 * torch.cat(list(compared.values()), dim=1)),
        " ".join(SHAPES): shape / 3,
        each("unevenness_of_{}", SIZES): log(unevenness, 0.01) / 2 + 1,
        each("weights_{}", FITS[:3]): log(partners.weights[:, :3].abs().sum(2), 0.1),
        each("trend_{}", FITS): (residuals @ ramp).abs().T / BINS / (misfits + 1e-4),
        "trend_signal zero": squash(torch.cat([traces.mean @ ramp[:, None] / BINS * 3, traces.zero], dim=1))
        * sizes.new_tensor([1, 0.5]),
        "residual_tone": 4 * spectrum.amax(1, True) / (spectrum.sum(1, True) + 1e-9),
        each("array_residual_{}", FITS): (array_misfits / 2 + 1).expand(channels, -1),
        "channels samples few_channels": sizes.new_tensor(extent).expand(channels, -1),
    }
