"""How an array's log amplitudes vary together from plasma to plasma: a Gaussian model, fitted to earlier shots.

A wrong gain adds the same number to all of a channel's log amplitudes. So the model's prediction of a channel from
the others gives its gain, and the misfit of its neighbours in the same shot tells how far to trust that.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from tdgs_pipeline.core.signature import LEVELS, STEPS
from tdgs_pipeline.history.memory import REMEMBERED_SHOTS, Floats, Mask, Memory, Rows

_KIND = np.repeat([0, 1, 2], [LEVELS, STEPS, 1])
# Averages each amplitude with the others of its kind: a stretch of one shot is no particular stretch of the next.
OVER_KIND = (_KIND[:, None] == _KIND) / np.bincount(_KIND)[_KIND]
# In channels: how far misfit is shared, the plasma is smooth, and measured covariances are believed in full.
_NEAR, _SMOOTH, _BELIEVED = 3, 3, 6
# The prior, that a profile is smooth, counts as this many shots.
_PRIOR_SHOTS = 2
_LEAST_MISFIT, _LEAST_SCATTER = 0.3, 0.04


class Gains(NamedTuple):
    """For each group of channels: the log gain that they share, its scatter, and how much of the misfit it explains."""

    log_gain: Floats
    scatter: Floats
    explained: Floats


@lru_cache(maxsize=32)
def nearness(channels: int, reach: int = _NEAR) -> Floats:
    return np.exp(-np.abs(np.subtract.outer(np.arange(channels), np.arange(channels))) / reach)


def weights_of(amplitudes: Floats) -> Floats:
    """For the amplitudes along the last axis, of sum one. Stretches without plasma say little of a gain."""
    levels = amplitudes[..., :LEVELS].mean(0)
    levels = np.exp(levels - levels.max(-1, keepdims=True))
    weights = np.full(amplitudes.shape[1:], 0.25)
    weights[..., :LEVELS] = (levels / (levels + 0.1 * levels.mean(-1, keepdims=True))) ** 2
    weights[..., -1] = 1
    return weights / weights.sum()


def fit_profile(memory: Memory, shots: int) -> None:
    """Set `usual` and `precision`. It is the steps between neighbours that are modelled: cameras differ."""
    count, amplitudes = len(memory), memory.amplitudes[:, :shots].astype(float)
    weights = weights_of(amplitudes)
    amplitudes -= amplitudes.mean(0)
    memory.usual[:] = ((amplitudes * weights).sum(1) @ OVER_KIND) / (weights.sum(0) @ OVER_KIND)
    steps = np.diff((amplitudes - memory.usual[:, None]) * np.sqrt(weights), axis=0).reshape(count - 1, -1)
    measured = steps @ steps.T
    variance = measured.diagonal() + 0.01 / shots**2 + 1e-5
    spread = np.sqrt(variance + 0.3 * variance.mean())
    measured *= shots * (1 + nearness(count - 1, _BELIEVED)) / 2
    prior = _PRIOR_SHOTS * np.outer(spread, spread) * nearness(count - 1, _SMOOTH)
    covariance = np.zeros((count, count))
    covariance[1:, 1:] = (measured + prior).cumsum(0).cumsum(1) / (shots + _PRIOR_SHOTS)
    # Each channel has some noise of its own, and the size of the whole plasma is anything.
    memory.precision[:, :count] = np.linalg.inv(covariance + 0.02 * np.median(variance) * np.eye(count) + 1e4)


def implied_by_others(memory: Memory, rows: Rows) -> Floats:
    """The matrix that takes departures from the usual to what the other channels do not explain of `rows`."""
    lines = memory.precision[rows, : len(memory)]
    return np.linalg.inv(lines[:, rows]) @ lines


@dataclass
class Profile:
    """One shot beside the model. Only the `compared` channels take part."""

    memory: Memory
    amplitudes: Floats
    compared: Mask

    @cached_property
    def weights(self) -> Floats:
        return weights_of(self.amplitudes[self.compared])

    @cached_property
    def left_out(self) -> tuple[Rows, Floats]:
        """The other rows, and their `implied_by_others`."""
        rows = np.flatnonzero(~self.compared)
        return rows, implied_by_others(self.memory, rows)

    @cached_property
    def precision(self) -> Floats:
        precision = self.memory.precision[:, : len(self.memory)]
        if not self.compared.all():
            rows, implied = self.left_out
            precision = precision - precision[rows].T @ implied
            precision[rows] = precision[:, rows] = 0
        return precision

    @cached_property
    def sharpness(self) -> Floats:
        """(N, 1) the inverse variance of each channel, given all others."""
        return np.maximum(self.precision.diagonal(), 1e-9)[:, None]

    def departure(self) -> Floats:
        """From the usual amplitudes, once the known gains are taken out."""
        return self.amplitudes - self.memory.usual - self.memory.log_gain[:, None]

    def pull(self) -> Floats:
        """Each channel's error of prediction, times its `sharpness`."""
        return self.precision @ self.departure()

    def single_gains(self, pull: Floats) -> Floats:
        """A quick estimate of each channel's log gain."""
        near = nearness(len(pull))
        misfit = pull**2 / self.sharpness
        weights = self.weights / ((near @ misfit - misfit) / (near @ self.compared)[:, None] + _LEAST_MISFIT)
        return (weights * pull).sum(1) / weights.sum(1) / self.sharpness[:, 0]

    def gains(self, groups: Floats, pull: Floats, taken_out: Floats | float = 0.0) -> Gains:
        """What further gain each of the (H, N) groups has, were it the only one, with what was `taken_out` of `pull`.

        Its scatter joins three views: the misfit that remains around the group, the disagreement between stretches
        of the record, and the channels' errors in earlier shots.
        """
        toward = groups @ self.precision
        sharpness = (toward * groups).sum(1, keepdims=True)
        estimates = groups @ pull / sharpness
        remaining = self.sharpness.T - toward**2 / sharpness
        # How many of a member's two sides face out of its group.
        edges, linked = 2 * groups, groups[:, 1:] * groups[:, :-1]
        edges[:, 1:] -= linked
        edges[:, :-1] -= linked
        at_edges = edges @ nearness(len(pull)) * (self.compared & (remaining > 1e-6 * self.sharpness.T))
        at_edges /= (at_edges.sum(1, keepdims=True) + 1e-30) * np.sqrt(np.maximum(remaining, 1e-9))
        # Of absolute values, which a second fault nearby inflates less than it does squares.
        misfit = 1.5 * (at_edges[:, None] @ np.abs(pull - toward[..., None] * estimates[:, None]))[:, 0] ** 2
        weights = self.weights / (misfit + _LEAST_MISFIT)
        estimates += taken_out
        total = weights.sum(1)
        log_gain = (weights * estimates).sum(1) / total
        local = 1 / (total * sharpness[:, 0])
        disagreement = (weights * (estimates - log_gain[:, None]) ** 2).sum(1) / total + 1e-6
        looseness = np.maximum(groups @ self.sharpness / groups.sum(1, keepdims=True) / sharpness, 1)[:, 0]
        earlier = groups @ self._earlier_errors / groups.sum(1) * looseness
        variance = local**0.45 * disagreement**0.35 * earlier**0.2 * (0.72 + 6 / self.memory.shots[0])
        variance = np.maximum(variance, np.minimum(local, earlier))
        return Gains(log_gain, np.sqrt(variance + _LEAST_SCATTER**2), log_gain**2 / local)

    @cached_property
    def _earlier_errors(self) -> Floats:
        errors, counts = self.memory.gain_error, np.clip(self.memory.sound_shots - 1, 0, REMEMBERED_SHOTS)
        return (errors * counts + 2 * (errors @ counts + 0.02) / (counts.sum() + 1)) / (counts + 2)
