"""A model of pair errors that cluster by channel.

Each channel has its own chance of being predicted similar to a partner. How those chances are distributed, among
correct and among incorrect channels, is estimated by maximum likelihood from each channel's count of such pairs.
A beta distribution would not do: real classifiers get most channels wholly right or wholly wrong.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.evaluation.confusion import share
from tdgs_pipeline.evaluation.prediction import ErrorModel, PairRates, log_binomial
from tdgs_pipeline.evaluation.tally import Pool, Tally

_CHANCES = np.sin(np.linspace(0, np.pi / 2, 65)) ** 2  # evenly spaced in units of a binomial's spread
_MAX_STEPS = 500
_TOLERANCE = 1e-5
_NEGLIGIBLE = 1e-3  # of one channel; such groups only slow the prediction


class Clustering(NamedTuple):
    """The correlation between two pair outcomes of one channel: 0 when independent, 1 when all or nothing.

    None where no channel of that class has a pair.
    """

    correct: float | None
    incorrect: float | None


def fit_clustered(tallies: Sequence[Tally], cut: int) -> tuple[ErrorModel, Clustering]:
    """Fit the pair outcomes at the tallies' `cut`-th cut. Neither the verdicts nor the degree enter the fit.

    A class whose errors show no significant clustering keeps the rates of the closed form.
    """
    q2, q3 = Pool.of(tallies).recalls()
    independent = ErrorModel.independent(q2[cut], q3[cut])
    dissimilar = np.concatenate([each.dissimilar[cut] for each in tallies])
    sizes = [each.paired for each in tallies]
    incorrect = np.concatenate([np.arange(each.paired) >= each.correct for each in tallies])
    partners = np.repeat([(each.correct, each.paired - each.correct) for each in tallies], sizes, axis=0)
    partners -= np.column_stack([~incorrect, incorrect])
    paired = partners.any(axis=1)
    rates, strengths = zip(
        *(
            _fit_class(dissimilar[members & paired], partners[members & paired], plain)
            for members, plain in zip((~incorrect, incorrect), independent, strict=True)
        ),
        strict=True,
    )
    return ErrorModel(*rates), Clustering(*strengths)


def _fit_class(
    dissimilar: NDArray[np.int16], partners: NDArray[np.int64], independent: PairRates
) -> tuple[PairRates, float | None]:
    """Both arrays have a row per channel, and columns for correct and for incorrect partners."""
    channels = len(partners)
    if not channels:
        return independent, None
    similar_share = 1 - share(dissimilar.sum(axis=0), partners.sum(axis=0))
    reach = np.nan_to_num(share(similar_share, np.nanmax(similar_share)), nan=1.0)
    with_correct, with_incorrect = 1 - np.outer(reach, _CHANCES)

    outcomes = np.hstack([dissimilar, partners])
    codes = np.ravel_multi_index(tuple(outcomes.T), outcomes.max(axis=0) + 1)
    _, first, repeats = np.unique(codes, return_index=True, return_counts=True)
    counts, trials = dissimilar[first].T[..., None], partners[first].T[..., None]

    def log_likelihood(*rates: NDArray[np.float64]) -> NDArray[np.float64]:
        return log_binomial(counts, trials, np.stack(rates)[:, None]).sum(axis=0)

    weights, fitted = _mixture(log_likelihood(with_correct, with_incorrect), repeats)
    gain = fitted - repeats @ log_likelihood(independent.with_correct, independent.with_incorrect)[:, 0]
    if gain < 2 + np.log(channels):  # the information criterion, with a margin for a handful of channels
        return independent, 0.0
    mean = weights @ _CHANCES
    strength = np.nan_to_num(share(weights @ (_CHANCES - mean) ** 2, mean * (1 - mean)))
    kept = weights > _NEGLIGIBLE / channels
    return PairRates(with_correct[kept], with_incorrect[kept], weights[kept]), min(float(strength), 1.0)


def _mixture(log_likelihood: NDArray[np.float64], repeats: NDArray[np.intp]) -> tuple[NDArray[np.float64], float]:
    """The weights of the columns that make the rows most likely (by expectation maximisation), and that likelihood."""
    peak = log_likelihood.max(axis=1)
    likelihood = np.exp(log_likelihood - peak[:, None])
    frequency = repeats / repeats.sum()
    weights = np.full(likelihood.shape[1], 1 / likelihood.shape[1])
    for _ in range(_MAX_STEPS):
        previous, weights = weights, weights * (frequency / (likelihood @ weights) @ likelihood)
        if np.abs(weights - previous).sum() < _TOLERANCE:
            break
    return weights, float(repeats @ (np.log(likelihood @ weights) + peak))
