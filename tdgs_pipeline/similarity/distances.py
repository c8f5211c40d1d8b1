"""Distances between sequences: one pair at a time, and for every pair of an array's channels."""

from collections.abc import Hashable, Sequence

import numpy as np
from dtaidistance import dtw
from numpy.typing import ArrayLike, NDArray
from scipy import stats
from scipy.spatial.distance import jensenshannon, pdist, squareform

from tdgs_pipeline.core.errors import InputError

PAIR_DISTANCES = ("correlation", "rmse", "r_squared", "jensen_shannon", "kolmogorov_smirnov", "dynamic_time_warping")

_LEVEL_EDGES = np.linspace(-3, 3, 22)  # in standard deviations; no edge at 0, where a constant trace lies
_WARPED_LENGTH = 32
_WARPING_BAND = 2


def kullback_leibler(p: ArrayLike, q: ArrayLike) -> float:
    """The divergence of `p` from `q` in bits, infinite where only `q` is zero. Counts are normalised first."""
    return float(stats.entropy(*_distributions(p, q), base=2))


def jensen_shannon(p: ArrayLike, q: ArrayLike) -> float:
    """The divergence in bits, from 0 to 1: the square of SciPy's distance. Counts are normalised first."""
    with np.errstate(invalid="ignore"):  # for equal distributions, SciPy can take the root of a rounding error below 0
        return float(np.nan_to_num(jensenshannon(*_distributions(p, q), base=2)) ** 2)


def kolmogorov_smirnov(x: ArrayLike, y: ArrayLike) -> float:
    """The largest gap between the empirical distribution functions of two samples. Large means that they differ."""
    with np.errstate(divide="ignore"):  # the p-value, which we drop, is undefined for single values
        return float(stats.ks_2samp(_sequence(x), _sequence(y), method="asymp").statistic)


def rmse(x: ArrayLike, y: ArrayLike) -> float:
    """The root of the mean squared difference."""
    first, second = _aligned(x, y)
    return float(np.sqrt(np.mean((first - second) ** 2)))


def r_squared(observed: ArrayLike, predicted: ArrayLike) -> float:
    """1 - residual / total sum of squares: negative when worse than the mean, NaN when `observed` is constant."""
    truth, estimate = _aligned(observed, predicted)
    return float(1 - np.mean((truth - estimate) ** 2) / truth.var()) if np.ptp(truth) else np.nan


def dynamic_time_warping(x: ArrayLike, y: ArrayLike, band: int | None = None) -> float:
    """The root of the least sum of squared differences over monotone alignments.

    `band` is the largest shift in samples, beyond any difference in length; None allows every shift.
    """
    if band is not None and band < 0:
        raise InputError(f"The band must not be negative, not {band}.")
    window = None if band is None else band + 1
    return float(dtw.distance_fast(_sequence(x), _sequence(y), window=window, use_pruning=False))


def rank_biased_overlap(first: Sequence[Hashable], second: Sequence[Hashable], persistence: float = 0.9) -> float:
    """The top-weighted overlap of two rankings, from 0 (disjoint) to 1 (identical).

    This is the extrapolated form of Webber, Moffat and Zobel (2010), so the rankings may differ in length.
    """
    if not 0 < persistence < 1:
        raise InputError(f"The persistence must lie between 0 and 1, not {persistence}.")
    short, long = sorted((first, second), key=len)
    if len(set(short)) < len(short) or len(set(long)) < len(long):
        raise InputError("A ranking must not name an item twice.")
    if len(short) == 0:
        return float(len(long) == 0)
    place = {item: index for index, item in enumerate(long)}
    shared_from = [max(index, place[item]) for index, item in enumerate(short) if item in place]
    overlap = np.bincount(np.array(shared_from, dtype=int), minlength=len(long)).cumsum()
    depth = np.arange(1, len(long) + 1)
    extrapolated = np.maximum(depth - len(short), 0) * overlap[len(short) - 1] / len(short)
    agreement = (overlap + extrapolated) / depth
    within_lists = (1 - persistence) * agreement @ persistence ** (depth - 1)
    return min(1.0, float(within_lists + agreement[-1] * persistence ** len(long)))


def pair_distances(traces: NDArray[np.floating]) -> NDArray[np.float32]:
    """The PAIR_DISTANCES of every pair of finite (N, L) traces in one unit, as a symmetric (N, N, 6) array.

    Each is bounded and free of the unit:

    - correlation: Pearson's, and 0 with a constant trace;
    - rmse: over the root of the two traces' summed mean squares;
    - r_squared: the worse of the two directions, mapped to 1 / (2 - R²) in [0, 1];
    - jensen_shannon, kolmogorov_smirnov: of the standardised values, on 23 levels;
    - dynamic_time_warping: per sample, of the standardised traces averaged in 32 bins.
    """
    values = np.asarray(traces, dtype=np.float64)
    values = values / (np.abs(values).max() or 1.0)
    length = values.shape[1]
    variance = np.where(np.ptp(values, axis=1) > 0, values.var(axis=1), 0.0)
    standard = _ratio(values - values.mean(axis=1, keepdims=True), np.sqrt(variance)[:, None])
    distances = np.empty((len(values), len(values), len(PAIR_DISTANCES)), dtype=np.float32)

    distances[..., 0] = standard @ standard.T / length
    squared_error = squareform(pdist(values, "sqeuclidean")) / length
    power = np.mean(values**2, axis=1)
    distances[..., 1] = np.sqrt(_ratio(squared_error, np.add.outer(power, power)))
    distances[..., 2] = 1 - _ratio(squared_error, squared_error + np.minimum.outer(variance, variance))

    shares = _level_counts(standard) / length
    distances[..., 3] = squareform(np.nan_to_num(pdist(shares, "jensenshannon")) ** 2 / np.log(2))
    distances[..., 4] = squareform(pdist(shares.cumsum(axis=1), "chebyshev"))
    distances[..., 5] = squareform(_warping_distances(standard))
    return distances


def _level_counts(standard: NDArray[np.float64]) -> NDArray[np.intp]:
    channels, levels = len(standard), len(_LEVEL_EDGES) + 1
    cells = np.searchsorted(_LEVEL_EDGES, standard) + levels * np.arange(channels)[:, None]
    return np.bincount(cells.ravel(), minlength=channels * levels).reshape(channels, levels)


def _warping_distances(standard: NDArray[np.float64]) -> NDArray[np.float64]:
    if len(standard) < 2:
        return np.empty(0)
    bins = min(_WARPED_LENGTH, standard.shape[1])
    edges = np.arange(bins + 1) * standard.shape[1] // bins
    means = np.ascontiguousarray(np.add.reduceat(standard, edges[:-1], axis=1) / np.diff(edges))
    summed = dtw.distance_matrix_fast(means, window=_WARPING_BAND + 1, compact=True, parallel=False, use_pruning=False)
    return np.asarray(summed) / np.sqrt(bins)


def _ratio(numerator: NDArray[np.float64], denominator: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator > 0)


def _sequence(values: ArrayLike) -> NDArray[np.float64]:
    sequence = np.array(values, dtype=np.float64)
    if sequence.ndim != 1 or not sequence.size:
        raise InputError(f"A sequence must be one-dimensional and not empty, not of shape {sequence.shape}.")
    if not np.isfinite(sequence).all():
        raise InputError("A sequence must hold only finite values.")
    return sequence


def _aligned(x: ArrayLike, y: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    first, second = _sequence(x), _sequence(y)
    if len(first) != len(second):
        raise InputError(f"The sequences differ in length: {len(first)} and {len(second)}.")
    return first, second


def _distributions(p: ArrayLike, q: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    pair = _aligned(p, q)
    if any(weights.min() < 0 or not weights.any() for weights in pair):
        raise InputError("A distribution must have no negative weight, and at least one above zero.")
    return pair
