"""Whether one channel can be rebuilt from the correct ones, and how."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.cleaning.closeup import Floats
from tdgs_pipeline.cleaning.regression import MIN_HEALTHY_SAMPLES, Regression, regress

MIN_R2 = 0.5
MAX_DOUBT = 0.6
NO_HEALTHY_SAMPLES = "no healthy samples"
_KEPT_SHARE = 0.95


@dataclass(frozen=True, eq=False)
class Predictor:
    """Two linear fits, with (2, N) weights. The second serves where the first predicts a value within `levels`."""

    weights: Floats
    offsets: Floats
    levels: tuple[float, float]

    def combine(self, products: Floats) -> Floats:
        """The prediction, from `weights @ signals`."""
        overall, nearby = products + self.offsets[:, None]
        return np.where((self.levels[0] <= overall) & (overall <= self.levels[1]), nearby, overall)


@dataclass(frozen=True, eq=False)
class Attempt:
    """A predictor or the reason to refuse one, with the held-out quality if it came to a fit."""

    predictor: Predictor | None = None
    refusal: str = ""
    rmse: float = np.nan
    r2: float = np.nan

    def in_units(self, units: Floats, row: int) -> "Attempt":
        """For the signals themselves, if it was made on rows that were divided by these (N,) units."""
        fit, unit = self.predictor, float(units[row])
        if fit:
            fit = Predictor(
                fit.weights * unit / units, fit.offsets * unit, (fit.levels[0] * unit, fit.levels[1] * unit)
            )
        return Attempt(fit, self.refusal, self.rmse * unit, self.r2)


def attempt(sample: Floats, channel: int, faulty: NDArray[np.bool_], correct: NDArray[np.bool_]) -> Attempt:
    """Fit a channel on an (N, T) sample of the masked signals, given its faulty columns and the correct rows."""
    present = np.isfinite(sample)
    if not present[channel].any():
        return Attempt(refusal=NO_HEALTHY_SAMPLES)
    partners = _steady_partners(present, correct, faulty, present[channel])
    if not len(partners):
        return Attempt(refusal="no correct channel to rebuild it from")
    complete = present[partners].all(axis=0)
    healthy = present[channel] & complete
    target = sample[channel, healthy]
    if not _enough(target):
        return Attempt(refusal="too few healthy samples, or all alike")
    during_health, during_fault = sample[np.ix_(partners, healthy)], sample[np.ix_(partners, faulty & complete)]
    overall = regress(during_health, target)
    if overall.r2 < MIN_R2:
        return Attempt(None, "the correct channels do not predict it", overall.rmse, overall.r2)
    nearby, levels = overall, (0.0, 0.0)
    if during_fault.size:
        if not _carries_over(overall, target, during_health, during_fault):
            return Attempt(None, "the faulty time is too unlike the healthy time", overall.rmse, overall.r2)
        nearby, levels = _fit_nearby(overall, target, during_health, during_fault)
    weights = np.zeros((2, len(sample)))
    weights[:, partners] = overall.weights, nearby.weights
    return Attempt(Predictor(weights, np.array([overall.offset, nearby.offset]), levels), "", overall.rmse, overall.r2)


def _enough(target: Floats) -> bool:
    return len(target) >= MIN_HEALTHY_SAMPLES and target.min() < target.max()


def _steady_partners(
    present: NDArray[np.bool_], correct: NDArray[np.bool_], *periods: NDArray[np.bool_]
) -> NDArray[np.intp]:
    """The correct channels, without those whose absent samples would cost much of any period."""
    rows = np.flatnonzero(correct)
    for period in periods:
        absent = ~present[np.ix_(rows, period)]
        order = np.argsort(absent.sum(axis=1), kind="stable")
        kept = (~np.logical_or.accumulate(absent[order])).sum(axis=1)
        rows = rows[order[kept >= _KEPT_SHARE * kept.max(initial=0)]]
    return rows


def _carries_over(fit: Regression, target: Floats, during_health: Floats, during_fault: Floats) -> bool:
    """Whether a relation learnt in the healthy time can be trusted in the faulty time.

    A high R2 does not say so: before the plasma, channels agree for other reasons. So the folds must agree on the
    faulty time, and the same repair must work on the main partner, whose true samples are known.
    """
    if fit.spread(during_fault) > MAX_DOUBT * np.r_[target, fit.predict(during_fault)].std():
        return False
    if len(during_health) == 1:
        return True
    main = np.argmax(np.abs(fit.weights) * during_health.std(axis=1))
    rehearsal = regress(np.delete(during_health, main, axis=0), during_health[main])
    misses = rehearsal.predict(np.delete(during_fault, main, axis=0)) - during_fault[main]
    allowed = max(MAX_DOUBT * np.r_[during_health[main], during_fault[main]].std(), 1.5 * rehearsal.rmse)
    return bool(np.sqrt(np.mean(misses**2)) <= allowed)


def _fit_nearby(
    overall: Regression, target: Floats, during_health: Floats, during_fault: Floats
) -> tuple[Regression, tuple[float, float]]:
    """The better fit for the levels that the fault hides: a fit over a whole discharge is coarse in a quiet phase."""
    expected, fitted = overall.predict(during_fault), overall.predict(during_health)
    low, high = expected.min() - np.ptp(expected) / 2, expected.max() + np.ptp(expected) / 2
    alike = (low <= fitted) & (fitted <= high)
    if np.ptp(expected) < target.std() and _enough(target[alike]):
        nearby = regress(during_health[:, alike], target[alike])
        if nearby.rmse**2 < np.mean((fitted - target)[alike] ** 2):
            return nearby, (low, high)
    return overall, (low, high)
