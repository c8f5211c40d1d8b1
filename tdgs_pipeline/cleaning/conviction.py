"""The classifier's runs on a growing record, added up to flags that need not be taken back."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tdgs_pipeline.core.result import Result

# The evidence of a run is its score in log odds beyond the cut. Sudden evidence adds up over runs in a row.
_SUDDEN_AT_ONCE, _SUDDEN_NEEDED = (0.1, 4.0), 5.0
# A short record misleads the classifier, so odds count for less unless the channel was plainly healthy just before.
_PLAINLY_HEALTHY, _JUST_BEFORE, _DISCOUNT = 0.05, 3, 3.5
# Lasting evidence is weighed by the share of the record that is new, so that the size of the blocks hardly matters.
_LASTING_AT_ONCE, _LASTING_NEEDED, _LARGEST_SHARE = (-1.0, 2.0), 0.7, 1 / 16
# Adjacent channels that are suspect together, such as the edge's, often just see the plasma late.
_IN_COMPANY = 0.25
# A doubt ends only with so many runs in a row below this score, or verdicts would flicker near the cut.
_CLEARED, _RUNS_TO_CLEAR = 0.3, 2


class Conviction:
    """The evidence against each channel so far."""

    def __init__(self, channels: int) -> None:
        self.worst_scores = np.zeros(channels)
        self._sudden, self._lasting = np.zeros(channels), np.zeros(channels)
        self._runs_since_healthy = np.full(channels, np.inf)
        self._runs_to_clear = np.zeros(channels, dtype=int)

    @property
    def doubted(self) -> NDArray[np.bool_]:
        """The channels that have looked faulty, and have not been cleared since."""
        return self._runs_to_clear > 0

    def weigh(self, run: Result, new_share: float, excused: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Add a run, which says nothing against the `excused` channels. Gives those that it convicts."""
        scores = np.where(excused, np.nan, run.scores)
        suspect = suspects(run, excused)
        excess = _log_odds(scores) - _log_odds(1 - run.operating_point.cut)
        self.worst_scores = np.fmax(self.worst_scores, scores)

        self._runs_since_healthy = np.where(scores < _PLAINLY_HEALTHY, 0, self._runs_since_healthy + 1)
        sudden = excess - _DISCOUNT * (self._runs_since_healthy > _JUST_BEFORE)
        self._sudden = np.where(suspect, self._sudden + sudden.clip(*_SUDDEN_AT_ONCE), 0)

        if run.reason is None:
            beside = np.pad(suspect, 1)
            weights = np.where(suspect & (beside[:-2] | beside[2:]), _IN_COMPANY, 1) * min(new_share, _LARGEST_SHARE)
            self._lasting = (self._lasting + weights * np.nan_to_num(excess).clip(*_LASTING_AT_ONCE)).clip(min=0)

        is_doubtful = run.incorrect | (self.doubted & (scores >= _CLEARED))
        self._runs_to_clear = np.where(is_doubtful, _RUNS_TO_CLEAR, (self._runs_to_clear - 1).clip(min=0))
        return suspect & ((self._sudden >= _SUDDEN_NEEDED) | (self._lasting >= _LASTING_NEEDED))


def suspects(run: Result, excused: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return run.incorrect & ~excused & (run.reason is None)


def _log_odds(chance: ArrayLike) -> NDArray[np.float64]:
    bounded = np.clip(np.asarray(chance, dtype=np.float64), 1e-9, 1 - 1e-9)
    return np.log(bounded / (1 - bounded))
