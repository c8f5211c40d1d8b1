"""Where something sets in, to the sample: leaps, and changes of level or variance."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tdgs_pipeline.cleaning.closeup import Closeup, Flags, Floats, quantile, ridge
from tdgs_pipeline.core.excerpt import Spans, runs

_BLOCK = 32
_FITTED_STEPS = 2048
# The log likelihood per sample that a change must gain.
CLEAR_CHANGE = 0.1
_MEMORY = 8


def robust_weights(changes: Floats) -> Floats:
    """Those with which the other rows of (row, T) changes give the first. No single leap decides them."""
    power = np.einsum("rt,rt->t", changes, changes)
    changes = changes / np.sqrt(power + 4 * quantile(power, 0.8) + 1e-300)
    return ridge(changes[1:], changes[0], 1e-2)


class Steps:
    """The channel's changes from sample to sample, less what its partners account for.

    Attributes
    ----------
    unexplained
        (M - 1,) zero where a step is unknown or `excluded`.
    usual
        (M - 1,) their standard deviation nearby.
    """

    def __init__(self, closeup: Closeup, excluded: Flags) -> None:
        self._all, known = _changes(closeup.values), closeup.adjacent & ~(excluded[1:] | excluded[:-1])
        self._all *= known
        self.weights = robust_weights(self._all[:, :: 1 + len(known) // _FITTED_STEPS])
        self.unexplained = self._all[0] - self.weights @ self._all[1:]
        self.usual = np.zeros(len(known))
        self.usual[known] = _local_scale(np.abs(self.unexplained[known]))

    def of_partners(self, places: NDArray[np.intp]) -> Floats:
        """The largest step that any partner makes at these places, or right beside them."""
        near = np.minimum(np.maximum(places + np.array([[-1], [0], [1]]), 0), len(self.usual) - 1)
        return np.abs(self._all[1:, near]).max(axis=(0, 1), initial=0)

    def returns(self, places: NDArray[np.intp], reach: int) -> tuple[Spans, Floats]:
        """For each leap, the shortest excursion that it begins or ends, and the step at its other end as a share of it.

        An excursion is empty where there is none within `reach` samples.
        """
        size, last = self.unexplained[places], len(self.usual) - 1
        ahead = places[:, None] + np.array([1, -1])[:, None, None] * np.arange(1, reach + 1)
        shares = self.unexplained[np.minimum(np.maximum(ahead, 0), last)] / -size[:, None]
        shares[(ahead < 0) | (ahead > last)] = 1
        undone = shares.cumsum(axis=2) > 0.6
        widths = np.where(undone.any(axis=2), undone.argmax(axis=2) + 1, reach + 1)
        backward, width = widths.argmin(axis=0), widths.min(axis=0)
        counter = shares[backward, np.arange(len(places)), np.minimum(width, reach) - 1]
        width[width > reach] = 0
        first = places + 1 - backward * width
        return np.stack([first, first + width], axis=1), counter

    def _level_near(self, place: int, reach: int) -> tuple[int, Floats]:
        """The first sample within reach of a leap, and from there the channel less what its partners account for."""
        first = max(place - reach, 0)
        return first, np.concatenate([[0], self.unexplained[first : place + 1 + reach].cumsum()])

    def lasts(self, place: int, reach: int) -> bool:
        first, level = self._level_near(place, reach)
        shift = quantile(level[place - first + 1 :], 0.5) - quantile(level[: place - first + 1], 0.5)
        return bool(shift / self.unexplained[place] > 0.6) and len(level) > 2 * reach

    def disturbed(self, place: int, reach: int) -> Spans:
        """The stretches near a leap that lie far from the usual level."""
        first, level = self._level_near(place, reach)
        return first + runs(np.abs(level - quantile(level, 0.5)) > 0.5 * abs(self.unexplained[place]))


def _changes(values: Floats) -> Floats:
    """From sample to sample in each row; zero beside an absent one."""
    changes = values[:, 1:] - values[:, :-1]
    changes[np.isnan(changes)] = 0
    return changes


def _held(values: Floats) -> Floats:
    """Each absent sample repeats the one before, so that the changes still add up to the level."""
    absent = np.isnan(values)
    if not absent.any():
        return values
    latest = np.maximum.accumulate(np.where(absent, 0, np.arange(values.shape[1])), axis=1)
    return np.take_along_axis(values, latest, axis=1)


def _local_scale(sizes: Floats) -> Floats:
    """From the larger of neighbouring blocks, so that the first samples of a burst do not count as leaps."""
    if len(sizes) < _BLOCK:
        return np.full(len(sizes), sizes.max(initial=0))
    count = len(sizes) // _BLOCK
    # Two thirds of normal values lie within one standard deviation.
    blocks = np.sort(sizes[: count * _BLOCK].reshape(count, _BLOCK), axis=1)[:, 2 * _BLOCK // 3]
    padded = np.concatenate([blocks[:1], blocks, blocks[-1:], blocks[-1:], blocks[-1:]])
    return np.repeat(np.maximum(np.maximum(padded[:-2], padded[2:]), padded[1:-1])[: count + 1], _BLOCK)[: len(sizes)]


def change_point(series: Floats) -> tuple[int, float]:
    """Where a series most likely changes its mean and variance, and the log likelihood that this gains per sample."""
    known = np.flatnonzero(np.isfinite(series))
    count = len(known)
    if count < 6:
        return len(series) // 2, 0.0
    values = series[known]
    before, after = _running_variance(values), _running_variance(values[::-1])[::-1]
    whole, split = before[-1] + 1e-300, np.arange(2, count - 1)
    # One imagined sample on each side keeps two samples that happen to be alike from looking like a quiet stretch.
    doubt = quantile(np.diff(values) ** 2, 0.5) + 1e-12 * whole
    cost = split * np.log(before[1:-2] + doubt / split) + (count - split) * np.log(
        after[2:-1] + doubt / (count - split)
    )
    best = int(cost.argmin())
    return int(known[best + 2]), float(np.log(whole) - cost[best] / count) / 2


def _running_variance(values: Floats) -> Floats:
    values, counts = values - values[0], np.arange(1, len(values) + 1)
    return np.maximum((values**2).cumsum() / counts - (values.cumsum() / counts) ** 2, 0)


def step_place(values: Floats, size: float, earliest: int, latest: int) -> int:
    """The first sample after a step of about this size in row 0 of (row, T) values.

    The means on both sides place it roughly. An oscillation blurs that, but can be foretold from the samples before.
    """
    changes, count = _changes(_held(values)), values.shape[1]
    fitted = slice(None, None, 1 + count // _FITTED_STEPS)
    changes = changes[0] - robust_weights(changes[:, fitted]) @ changes[1:]
    level = np.concatenate([[0], changes.cumsum()])
    ends = np.arange(max(earliest, 1), min(latest, count))
    sums = (level - level.mean()).cumsum()[ends - 1]
    rough = int(ends[(-np.sign(size) * sums / np.sqrt(ends * (count - ends))).argmax()])
    if count < 12 * _MEMORY:
        return rough
    past = np.ascontiguousarray(sliding_window_view(changes, _MEMORY + 1)[fitted].T[::-1])
    whitening = np.concatenate([[1], -robust_weights(past)])
    matched = np.convolve(changes, np.correlate(whitening, whitening, "full"), "same") / (whitening @ whitening)
    near = slice(max(rough - 1 - 4 * _MEMORY, 0), rough + 4 * _MEMORY)
    best = near.start + int((matched[near] / size).argmax())
    return best + 1 if matched[best] / size > 0.5 and abs(size) > 2 * matched.std() else rough
