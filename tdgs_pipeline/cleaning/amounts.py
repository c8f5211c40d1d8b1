"""How large a jump, a wrong gain or a delay is.

Each estimate is rehearsed where the answer is known, at other times or on correct channels, and that gives its error.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tdgs_pipeline.cleaning.closeup import Flags, Floats, ridge
from tdgs_pipeline.cleaning.regression import MIN_HEALTHY_SAMPLES, regress, units_of

WIDEST_MEAN = 512
_REHEARSALS, _TRAINING_PLACES = 4, 400
_STENCILS = ({-1: 1 / 2, 1: 1 / 2}, {-2: -1 / 6, -1: 4 / 6, 1: 4 / 6, 2: -1 / 6})
_SAME_SHAPE = 0.9
_COARSE_SAMPLES = 1024


class Estimate(NamedTuple):
    amount: float
    error: float = np.inf


def best(estimates: list[Estimate]) -> Estimate:
    return min(
        [Estimate(np.nan), *(each for each in estimates if np.isfinite(each).all())], key=lambda each: each.error
    )


def finite_mean(values: Floats) -> Floats:
    """Along the last axis, which is kept; NaN where there is no finite value."""
    return np.nansum(values, axis=-1, keepdims=True) / np.isfinite(values).sum(axis=-1, keepdims=True)


def step_size(values: Floats, at: int, others: NDArray[np.intp]) -> Estimate:
    """Of a step in row 0 of (row, T) values, just before column `at`. Further steps lie before the `others`.

    The means on both sides are compared, less the change that the other rows and the slopes nearby foretell. Short
    means suit a lively signal and long ones a noisy one, so the length that does best at other places is taken.
    """
    absent = np.isnan(values.sum(axis=0))
    centred = np.where(absent, 0, values - finite_mean(values))
    centred[0, at:] -= (first_guess := centred[0, at] - centred[0, at - 1]) * ~absent[at:]
    sums = np.pad(np.concatenate([centred, [~absent]]).cumsum(axis=1), ((0, 0), (1, 0)))
    steps, estimates, width = np.append(others, at), [], 1
    room = min(at, len(absent) - at, np.abs(others - at).min(initial=len(absent)))
    while width <= min(room, WIDEST_MEAN, len(absent) // 12):
        reach = max(128, 24 * width)
        places = np.arange(at - reach, at + reach, 1 + 2 * reach // _TRAINING_PLACES)
        places = np.append(places[np.abs(places[:, None] - steps).min(axis=1) >= 2 * width], at)
        edges = (places + width * np.arange(-2, 3)[:, None]).clip(0, len(absent))
        totals = np.diff(sums[:, edges], axis=1)
        changes = np.diff(totals[:-1] / np.where(totals[-1] > 0.7 * width, totals[-1], np.nan), axis=1)
        slopes = changes[0, ::2] if 2 * width <= room else changes[0, :0]
        design, target = np.concatenate([changes[1:, 1], slopes[np.isfinite(slopes[:, -1])]]), changes[0, 1]
        known = np.isfinite(design).all(axis=0) & np.isfinite(target)
        independent = min(known.sum(), known.sum() * (1 + 2 * reach // _TRAINING_PLACES) / width)
        if known[-1] and independent >= 6:
            estimate = _foretold(design[:, known], target[known], np.abs(places[known] - at) / max(24, 4 * width))
            estimates.append(Estimate(first_guess + estimate.amount, estimate.error * (1 + 4 / independent)))
        width *= 2
    return best(estimates)


def _foretold(design: Floats, target: Floats, distances: Floats) -> Estimate:
    """What the last column's target holds beyond a fit on the others, with the held-out error of the nearer ones."""
    count = len(target) - 1
    weights = 1 / np.sqrt(1 + distances[:-1] ** 2)
    training, wanted = design[:, :-1] * weights, target[:-1] * weights
    folds = np.arange(count) * 4 // count
    estimates = []
    for penalty in (1e-4, 3e-2, 3.0):
        misses = np.concatenate(
            [
                wanted[folds == fold]
                - ridge(training[:, folds != fold], wanted[folds != fold], penalty) @ training[:, folds == fold]
                for fold in range(4)
            ]
        )
        amount = target[-1] - ridge(training, wanted, penalty) @ design[:, -1]
        estimates.append(Estimate(float(amount), float(np.sqrt(misses @ misses / (weights @ weights)))))
    return best(estimates)


def gain_during(sample: Floats, faulty: Flags) -> Estimate:
    """The factor in row 0 of a (row, T) sample, against a fit on the other time. Closer partners come first."""
    sample, complete = sample / units_of(sample), np.isfinite(sample).all(axis=0)
    healthy, wrong = sample[:, complete & ~faulty], sample[:, complete & faulty]
    if (
        min(healthy.shape[1], wrong.shape[1] * 4) < MIN_HEALTHY_SAMPLES
        or len(sample) < 3
        or not np.ptp(healthy, axis=1).all()
    ):
        return Estimate(np.nan)

    def factor(row: int) -> float:
        partners = [other for other in range(1, len(sample)) if other != row]
        return _ratio(wrong[row], regress(healthy[partners], healthy[row]).predict(wrong[partners]))

    return _rehearsed(factor(0), [factor(row) for row in range(1, min(len(sample), 1 + _REHEARSALS))])


def gain_among_neighbours(sample: Floats, row: int, correct: Flags) -> Estimate:
    """The factor in a row of the (N, T) sample, where the array is smooth enough to interpolate across rows."""
    estimates = []
    for stencil in _STENCILS:

        def factor(centre: int, stencil: dict[int, float] = stencil) -> float:
            expected = np.array(list(stencil.values())) @ sample[[centre + offset for offset in stencil]]
            return _ratio(sample[centre], expected) if likeness(sample[centre], expected) > _SAME_SHAPE else np.nan

        reach = max(stencil)
        served = [at for at in range(reach, len(sample) - reach) if all(correct[at + offset] for offset in stencil)]
        nearest = sorted((at for at in served if correct[at]), key=lambda at: abs(at - row))[: 2 * _REHEARSALS]
        if row in served and len(nearest) >= 3:
            estimates.append(_rehearsed(factor(row), [factor(at) for at in nearest]))
    return best(estimates)


def _ratio(values: Floats, expected: Floats) -> float:
    return float(np.nansum(values * expected) / np.nansum(np.square(expected + 0 * values)))


def _rehearsed(factor: float, rehearsals: list[float]) -> Estimate:
    """The error is relative."""
    return Estimate(factor, float(np.sqrt(np.mean(np.log(rehearsals) ** 2))) if factor > 0 else np.inf)


def likeness(one: Floats, other: Floats) -> float:
    """The correlation over the samples that both have."""
    both = np.isfinite(one + other)
    one, other = (values[both] - values[both].sum() / both.sum() for values in (one, other))
    return float(one @ other / np.sqrt((one @ one) * (other @ other)))


def delay(sample: Floats, stride: int, shifted: Callable[[int, int], Floats]) -> Estimate:
    """By how many samples row 0 of a (row, T) sample is late. `shifted(row, lag)` is a row, sampled `lag` later."""
    estimates = []
    for order in (0, 1):

        def lag_of(row: int, start: int, reach: int, order: int = order) -> int:
            partners = np.diff(np.delete(sample, [0, row], axis=0), order)
            return _descended(lambda by: _unexplained(np.diff(shifted(row, by), order), partners), start, reach)

        thinning = 1 + sample.shape[1] // _COARSE_SAMPLES
        coarse = _coarse_lag(np.diff(sample[:, ::thinning], order)) * thinning * stride
        lag = lag_of(0, coarse, thinning * stride)
        misses = [lag_of(row, 0, max(1, abs(lag) // 8)) for row in range(1, min(len(sample), _REHEARSALS))]
        estimates.append(Estimate(lag, float(np.mean(np.abs(misses))) + 0.1 * order))
    return best(estimates)


def _coarse_lag(sample: Floats) -> int:
    sample = np.nan_to_num(sample - finite_mean(sample))
    reach = sample.shape[1] // 4
    partners = sample[1:, reach : sample.shape[1] - reach]
    basis = np.linalg.qr((partners - partners.mean(axis=1, keepdims=True)).T)[0]
    windows = sliding_window_view(sample[0], partners.shape[1])
    return int((np.square(windows @ basis).sum(axis=1) / (windows.var(axis=1) + 1e-300)).argmax()) - reach


def _unexplained(values: Floats, partners: Floats) -> float:
    table = np.concatenate([[values], partners])
    table = table[:, np.isfinite(table).all(axis=0)]
    if 2 * table.shape[1] < len(values):
        return np.inf
    table -= table.mean(axis=1, keepdims=True)
    return float(np.square(table[0] - ridge(table[1:], table[0], 1e-3) @ table[1:]).sum() / (table[0] @ table[0]))


def _descended(cost: Callable[[int], float], lag: int, reach: int) -> int:
    """The nearest lag whose neighbours cost more, found in ever smaller steps."""
    lowest = cost(lag)
    for _ in range(64):
        lower, candidate = min((cost(lag + step), lag + step) for step in (-reach, reach))
        if lower < lowest:
            lowest, lag = lower, candidate
        elif not (reach := reach // 2):
            break
    return lag
