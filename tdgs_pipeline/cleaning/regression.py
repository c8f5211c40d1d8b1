"""One channel as a linear combination of others: cross-validated ridge regression."""

from dataclasses import dataclass

import numpy as np

from tdgs_pipeline.cleaning.closeup import Floats

MIN_HEALTHY_SAMPLES = 30
FOLDS = 5
MOST_PARTNERS = 96
_PENALTIES = np.logspace(-10, 1, 23)


@dataclass(frozen=True, eq=False)
class Regression:
    """The channel is about `weights @ partners + offset`.

    Attributes
    ----------
    rmse, r2
        On stretches that the fit had not seen.
    fold_weights, fold_offsets
        The fits that each left one stretch out.
    """

    weights: Floats
    offset: float
    rmse: float
    r2: float
    fold_weights: Floats
    fold_offsets: Floats

    def predict(self, partners: Floats) -> Floats:
        return self.weights @ partners + self.offset

    def spread(self, partners: Floats) -> float:
        """The jackknife standard error of the prediction. It grows where the partners do something new."""
        predictions = self.fold_weights @ partners + self.fold_offsets[:, None]
        return float(np.sqrt((FOLDS - 1) * predictions.var(axis=0).mean()))


def units_of(sample: Floats) -> Floats:
    """(N, 1) sizes to divide the rows by, so that their squares neither overflow nor vanish."""
    largest = np.fmax.reduce(np.abs(sample), axis=1, keepdims=True, initial=0)
    return np.where(largest > 0, largest, 1)


def regress(partners: Floats, target: Floats) -> Regression:
    """Fit a (T,) target that is not constant on (N, T) partners, all finite and in time order.

    Whole stretches are held out, as in the gap to be filled: single samples would be given away by their neighbours.
    """
    stretches = np.arange(len(target)) * FOLDS // len(target)
    folds = [_ridge_path(partners[:, stretches != fold], target[stretches != fold]) for fold in range(FOLDS)]
    errors = np.array(
        [
            np.mean((weights @ partners[:, stretches == fold] + offsets[:, None] - target[stretches == fold]) ** 2, 1)
            for fold, (weights, offsets) in enumerate(folds)
        ]
    )
    best = np.sqrt(errors).mean(axis=0).argmin()
    mean_square = np.average(errors[:, best], weights=np.bincount(stretches))
    weights, offsets = _ridge_path(partners, target)
    return Regression(
        weights=weights[best],
        offset=float(offsets[best]),
        rmse=float(np.sqrt(mean_square)),
        r2=float(1 - mean_square / target.var()),
        fold_weights=np.array([weights[best] for weights, _ in folds]),
        fold_offsets=np.array([offsets[best] for _, offsets in folds]),
    )


def _ridge_path(partners: Floats, target: Floats) -> tuple[Floats, Floats]:
    """Weights (penalty, N) and offsets (penalty,) for every penalty, from one eigendecomposition."""
    means = partners.mean(axis=1)
    centred, deviation = partners - means[:, None], target - target.mean()
    norms = np.sqrt(np.einsum("nt,nt->n", centred, centred))
    norms[norms == 0] = np.inf
    correlations = centred @ deviation / norms / (np.linalg.norm(deviation) or 1)
    # A partner is penalised by what it leaves unexplained alone, so a few close ones outweigh many loose ones.
    trust = 1 / (1 + 1e-6 - correlations**2)
    chosen = np.argsort(-trust)[:MOST_PARTNERS]
    scales = trust[chosen] / trust.max() / norms[chosen]
    design = centred[chosen] * scales[:, None]
    powers, modes = np.linalg.eigh(design @ design.T)
    weights = np.zeros((len(_PENALTIES), len(partners)))
    weights[:, chosen] = (design @ deviation @ modes / (powers.clip(0) + _PENALTIES[:, None])) @ modes.T * scales
    return weights, target.mean() - weights @ means
