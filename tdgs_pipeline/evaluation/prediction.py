"""Expected verdicts from the chance that each pair is predicted dissimilar.

Everything is in logarithms, and each tail is summed by itself, so that nothing underflows or cancels at large N.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import gammaln, xlog1py, xlogy

from tdgs_pipeline.evaluation.confusion import measure_values_from_logs
from tdgs_pipeline.evaluation.tally import Pool
from tdgs_pipeline.judging import dissimilar_needed


class PairRates(NamedTuple):
    """The chance that a channel is predicted dissimilar from a correct partner, and from an incorrect one.

    Each has shape (..., G): a channel belongs to one of G groups, with the chances `weights`, and given its group,
    its pairs are independent.
    """

    with_correct: NDArray[np.float64]
    with_incorrect: NDArray[np.float64]
    weights: NDArray[np.float64]


class ErrorModel(NamedTuple):
    """The pair rates of correct channels and of incorrect ones."""

    correct: PairRates
    incorrect: PairRates

    @classmethod
    def independent(cls, q2: ArrayLike, q3: ArrayLike) -> "ErrorModel":
        """The paper's assumption. An undefined recall belongs to pairs that do not occur, so any value serves."""
        q2, q3 = (np.nan_to_num(recall)[..., None] for recall in np.broadcast_arrays(q2, q3))
        return cls(PairRates(1.0 - q2, q3, np.ones(1)), PairRates(q3, q3, np.ones(1)))

    def log_counts(self, channels: int, correct: int, degrees: Sequence[float]) -> NDArray[np.float64]:
        """(..., D, 4) logarithms of the expected confusion counts of one array."""
        needed = np.array([dissimilar_needed(degree, channels) for degree in degrees])
        incorrect = channels - correct
        of_incorrect = _log_verdicts(self.incorrect, correct, max(incorrect - 1, 0), needed)
        of_correct = _log_verdicts(self.correct, max(correct - 1, 0), incorrect, needed)
        return np.concatenate([of_incorrect + _log(incorrect), of_correct + _log(correct)], axis=-1)

    def predict(self, pool: Pool, degrees: Sequence[float]) -> NDArray[np.float64]:
        """(..., D, 4) values of E1-E4, from the expected counts summed over the pool's arrays.

        A channel that takes no part in pairs is counted with its verdict, on which no pair error bears.
        """
        total = np.broadcast_to(_log(pool.unpaired), (*self.correct.with_correct.shape[:-1], len(degrees), 4))
        for (channels, correct), arrays in pool.sizes.items():
            if channels > 1:
                total = np.logaddexp(total, self.log_counts(channels, correct, degrees) + np.log(arrays))
        return measure_values_from_logs(total)


def closed_form(pool: Pool, degrees: Sequence[float]) -> NDArray[np.float64]:
    """(D, C, 4) values of E1-E4 by the paper's closed forms, from the pooled Q2 and Q3 at each cut."""
    return ErrorModel.independent(*pool.recalls()).predict(pool, degrees).swapaxes(0, 1)


def log_binomial(successes: ArrayLike, trials: ArrayLike, rate: ArrayLike) -> NDArray[np.float64]:
    failures = np.subtract(trials, successes)
    ways = gammaln(np.add(trials, 1)) - gammaln(np.add(successes, 1)) - gammaln(failures + 1)
    return ways + xlogy(successes, rate) + xlog1py(failures, np.negative(rate))


def _log_verdicts(rates: PairRates, correct: int, incorrect: int, needed: NDArray[np.int64]) -> NDArray[np.float64]:
    """(..., D, 2) log chances that a channel with these partners is flagged, and that it is not."""
    partners = (correct, rates.with_correct), (incorrect, rates.with_incorrect)
    few, many = sorted(
        (log_binomial(np.arange(count + 1), count, rate[..., None]) for count, rate in partners),
        key=lambda chances: chances.shape[-1],
    )
    never = np.full((*many.shape[:-1], 1), -np.inf)
    at_least = np.logaddexp.accumulate(np.concatenate([many, never], axis=-1)[..., ::-1], axis=-1)[..., ::-1]
    below = np.logaddexp.accumulate(np.concatenate([never, many], axis=-1), axis=-1)
    still_needed = np.clip(needed[:, None] - np.arange(few.shape[-1]), 0, many.shape[-1])
    tails = [np.logaddexp.reduce(few[..., None, :] + tail[..., still_needed], axis=-1) for tail in (at_least, below)]
    chances = np.logaddexp.reduce(np.stack(tails, axis=-1) + _log(rates.weights)[:, None, None], axis=-3)
    return chances - np.logaddexp.reduce(chances, axis=-1, keepdims=True)


def _log(values: ArrayLike) -> NDArray[np.float64]:
    with np.errstate(divide="ignore"):
        return np.log(values)
