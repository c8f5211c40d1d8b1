"""Features along time, as (N, feature, bin) blocks."""

import torch
from torch.nn.functional import embedding, pad

from tdgs_pipeline.similarity.cells import BINS
from tdgs_pipeline.similarity.numerics import Columns, bin_mean, change, each, log, median, mix, squash, typical
from tdgs_pipeline.similarity.partners import CLOSEST, FAR, FITS, Partners
from tdgs_pipeline.similarity.traces import Traces

_SPREADS = ("range", "step", "leap", "misfit", "scatter")


def course_columns(traces: Traces, partners: Partners) -> Columns:
    return _signed(traces, partners) | _spreads(traces, partners)


def _signed(traces: Traces, partners: Partners) -> Columns:
    """The signal, and what each fit leaves of it."""
    residuals, misfit = partners.mean_residuals, partners.probe_residuals
    usual_misfit = median(typical(residuals[CLOSEST])[partners.index[:, CLOSEST]], 1)
    levels = torch.cat([residuals, traces.mean[None]])
    changes = change(levels)
    relative_changes = changes / (typical(changes) * 2 + 4e-4)
    fit = traces.probes - misfit - traces.zero[..., None]
    far_fit = traces.mean - residuals[FAR] - traces.zero
    fit_power = torch.stack([bin_mean(fit.square()), far_fit.square()])
    gain = torch.stack([bin_mean(misfit * fit), residuals[FAR] * far_fit])
    gain /= fit_power + 0.05 * fit_power.mean(2, keepdim=True) + 1e-6
    blocks = {
        "signal fit": torch.stack([traces.mean, traces.mean - residuals[CLOSEST]]),
        each("residual_{}", FITS): residuals * 10,
        "residual_vs_partners": (residuals[CLOSEST] / (usual_misfit + 1e-3) / 2)[None],
        each("change_{}", (*FITS, "signal")): relative_changes,
        "plain_change_closest": changes[CLOSEST, None] * 10,
        "gain_closest gain_far": gain * 8,
        "array_change": relative_changes[-1].abs().sqrt().mean(0).square().expand(1, *traces.mean.shape),
    }
    return {" ".join(blocks): squash(torch.cat(list(blocks.values()))).transpose(0, 1)}


def _spreads(traces: Traces, partners: Partners) -> Columns:
    """What happens within each bin, by itself and beside the closest channels."""
    misfit, index, valid = partners.probe_residuals, partners.index[:, CLOSEST], partners.valid[:, CLOSEST]
    scatter = bin_mean((misfit - bin_mean(misfit)[..., None]).square_()).sqrt_()
    misfit_size = bin_mean(misfit.square()).sqrt_()
    spreads = log(torch.stack([traces.high - traces.low, traces.step, traces.leap, misfit_size, scatter], 1))
    spreads = torch.cat([spreads, traces.repeated[:, None] * 4], dim=1)
    relative = spreads - mix(spreads.flatten(1), index, valid / valid.sum(1, keepdim=True)).view_as(spreads)
    leap = spreads[:, 2] - spreads[:, 1].mean(1, keepdim=True)
    linked = torch.where(partners.valid[:, :2], partners.index[:, :2], len(leap))
    linked_leap = embedding(linked, pad(leap, (0, 0, 0, 1), value=-9)).amax(2)
    extreme = torch.minimum(traces.high.amax(1, True) - traces.high, traces.low - traces.low.amin(1, True))
    single = {
        "magnitude": log((traces.mean - traces.zero).abs(), 3e-3) / 3,
        "distance_to_extreme": log(extreme, 1e-3) / 3 + 0.5,
        "leap_vs_usual_step": leap / 2,
        "leap_vs_step": spreads[:, 2] - spreads[:, 1],
        "array_leap": leap.mean(0).expand_as(leap) / 2,
        "absent": traces.absent,
        "time": torch.linspace(-1, 1, BINS, device=leap.device).expand_as(leap),
    }
    return {
        " ".join(_SPREADS): spreads[:, :5] / 3 + 1,
        "repeated": spreads[:, 5:] / 2,
        each("{}_vs_partners", _SPREADS[1:4]): relative[:, 1:4] - relative[:, 1:4].mean(2, keepdim=True) / 2,
        "scatter_vs_partners repeated_vs_partners": relative[:, 4:] / 2,
        "leap_beyond_closest leap_beyond_adjacent": (leap[:, None] - linked_leap).clamp_(-3, 6) / 2,
        " ".join(single): torch.stack(list(single.values()), dim=1),
    }
