"""Channels, or runs of neighbours such as a board, whose gain is not what it used to be."""

from functools import cached_property, lru_cache

import numpy as np

from tdgs_pipeline.history.memory import Floats, Mask, Rows
from tdgs_pipeline.history.odds import DOUBTFUL, FEWEST_SHOTS, LASTING, NOTEWORTHY, log_density
from tdgs_pipeline.history.profile import Profile

# A log gain of 0.45 is a factor of 1.6. Less is not called a fault, and one that sinks below the second figure is over.
SMALLEST_FAULT, _MENDED = 0.45, 0.3
_NARROW_BOARD, _WIDEST_BOARD = 4, 16
_NEW_FAULT = -4.0
_CANDIDATES = 12
# The share by which a lasting fault's gain follows each shot's estimate, and the scatter that is left in it.
_FOLLOWING, _SCATTER_OF_LASTING = 0.3, 0.08


class GainSearch:
    """Keeps `memory.log_gain` at the gains found so far.

    Attributes
    ----------
    odds, scatter
        For each channel: of a wrong gain, and of its logarithm.
    mended
        The channels that have risen out of a dip to the level of their neighbours: it was their past that was wrong.
    """

    def __init__(self, profile: Profile, suspect: Mask) -> None:
        """`suspect` are the channels in which the shot itself shows a wrong gain. They are not compared."""
        self._profile, self._suspect, self._log_gain = profile, suspect, profile.memory.log_gain
        self.odds = np.full(len(suspect), -np.inf)
        self.scatter = np.full(len(suspect), np.inf)
        self.mended = np.zeros(len(suspect), bool)

    def review(self) -> None:
        """Measure the faults of the last shot again, and drop those that this shot does not bear out."""
        profile, log_gain = self._profile, self._log_gain
        rows = np.flatnonzero(log_gain * profile.compared)
        # Without a sound channel there is nothing to measure against.
        if len(rows) in (0, np.count_nonzero(profile.compared)):
            return
        # Neighbours are one group while they had the same gain, and have not parted in this shot.
        each = np.linalg.solve(profile.precision[rows[:, None], rows], profile.pull()[rows] @ profile.weights)
        apart = (np.abs(np.diff(log_gain[rows])) > _MENDED) | (np.abs(np.diff(each)) > SMALLEST_FAULT)
        group_of = np.concatenate([[0], np.cumsum(apart | (np.diff(np.cumsum(profile.compared)[rows]) > 1))])
        groups = np.zeros((group_of[-1] + 1, len(log_gain)))
        groups[group_of, rows] = 1
        before = groups @ log_gain / groups.sum(1)
        log_gain[rows] = before[group_of]
        # Each is measured with the others set free, so that one that has recovered does not shift its neighbour.
        toward, pull = groups @ profile.precision, profile.pull()
        changes = np.linalg.solve(toward @ groups.T, groups @ pull)
        change, scatter, _ = profile.gains(groups, pull - toward.T @ changes, changes)
        as_before = log_density(change, np.hypot(scatter, _SCATTER_OF_LASTING)) + LASTING
        odds = np.logaddexp(as_before, _size_density(before + change) + _NEW_FAULT) - log_density(
            before + change, scatter
        )
        now = _followed(before, change)
        lasts = (odds > 0) & (np.abs(now) > _MENDED)
        log_gain[rows] = (now * lasts)[group_of]
        self.odds[rows], self.scatter[rows] = np.where(lasts, odds, -np.inf)[group_of], scatter[group_of]

    def best_explanation(self, pull: Floats, rows: Rows) -> float:
        """The most misfit that one gain explains, in a run that holds or nearly touches any of `rows`."""
        starts, stops, sharpness = self._runs
        near = ((starts - 2 <= rows[:, None]) & (rows[:, None] < stops + 2)).any(0)
        return float((self._shifts(pull) ** 2 * sharpness)[near].max(initial=0))

    def find_next(self, pull: Floats, single_gains: Floats) -> bool:
        """Take out the best-founded new fault, if there is one."""
        # Even a wide board shows at its ends.
        if np.abs(single_gains).max() < SMALLEST_FAULT / 4:
            return False
        starts, stops, handicap = self._candidates(pull, single_gains)
        if not len(starts):
            return False
        rows, lengths = np.arange(len(pull)), stops - starts
        groups = ((rows >= starts[:, None]) & (rows < stops[:, None]) & self._profile.compared).astype(float)
        log_gain, scatter, explained = self._profile.gains(groups, pull)
        odds = _NEW_FAULT + _size_density(log_gain) - log_density(log_gain, scatter)
        odds -= 0.5 * np.log(lengths) + 1.5 * (lengths > _NARROW_BOARD)
        # The shot itself often shows only a part of a weak board.
        suspects_before = np.cumsum(np.concatenate([[0, 0], self._suspect, [0]]))
        odds += 2 * ((suspects_before[stops + 2] > suspects_before[starts]) & (log_gain < 0))
        # Where the best explanation of a step in the profile is too weak to count, a worse one must not be taken.
        explained_steps: set[int] = set()
        for at in np.argsort(-explained * handicap, kind="stable").tolist():
            if odds[at] > NOTEWORTHY and explained_steps.isdisjoint((starts[at], stops[at])):
                group = groups[at] > 0
                if odds[at] > 0:
                    self._take_out(group, log_gain[at], scatter[at], odds[at])
                    return True
                self.odds[group] = np.maximum(self.odds[group], odds[at])
            explained_steps.update((starts[at], stops[at]))
        return False

    def measure_suspects(self) -> None:
        """Note the gains of the channels that the shot itself condemned, for the next shot to bear out or not."""
        if self._suspect.any():
            profile = self._profile
            left_out, implied = profile.left_out
            rows = np.flatnonzero(self._suspect)
            change = implied[self._suspect[left_out]] @ profile.departure() @ profile.weights
            now = _followed(self._log_gain[rows], change)
            self._log_gain[rows] = now * (np.abs(now) > SMALLEST_FAULT)

    def _candidates(self, pull: Floats, single_gains: Floats) -> tuple[Rows, Rows, Floats]:
        """The runs that explain most. The handicap makes the commoner kind of fault win where two explain alike."""
        starts, stops, sharpness = self._runs
        shifts = np.where(stops - starts == 1, single_gains[starts], self._shifts(pull))
        large = np.flatnonzero(np.abs(shifts) > _MENDED)
        starts, stops, shifts = starts[large], stops[large], shifts[large]
        at_end = (stops - starts > 1) & ((starts == 0) | (stops == len(pull)))
        handicap = 0.5 ** np.sum([stops - starts > _NARROW_BOARD, at_end, shifts > 0], axis=0)
        best = np.argsort(-(shifts**2) * sharpness[large] * handicap, kind="stable")[:_CANDIDATES]
        return starts[best], stops[best], handicap[best]

    def _take_out(self, group: Mask, log_gain: float, scatter: float, odds: float) -> None:
        # As when one channel of a faulty board recovers.
        recovered = group & (self._log_gain != 0) & (np.abs(self._log_gain + log_gain) < SMALLEST_FAULT)
        self._log_gain[group] += log_gain
        self.odds[group], self.scatter[group] = odds, scatter
        self._log_gain[recovered], self.odds[recovered] = 0, -np.inf
        rows, usual = np.flatnonzero(group), self._profile.memory.usual @ self._profile.weights
        beside = [row for row in (rows[0] - 1, rows[-1] + 1) if 0 <= row < len(group)]
        if log_gain > 0 and abs(usual[rows].mean() + log_gain - usual[beside].mean()) < log_gain / 3:
            self.mended[group & ~recovered], self.odds[group & ~recovered] = True, DOUBTFUL

    def _shifts(self, pull: Floats) -> Floats:
        starts, stops, sharpness = self._runs
        sums = np.concatenate([[0], np.cumsum(pull @ self._profile.weights)])
        return (sums[stops] - sums[starts]) / sharpness

    @cached_property
    def _runs(self) -> tuple[Rows, Rows, Floats]:
        """The runs that can be judged, and the inverse variance of a gain that each has in common."""
        profile = self._profile
        starts, stops = _all_runs(len(profile.compared))
        judged = profile.compared & (profile.memory.sound_shots >= FEWEST_SHOTS)
        kept = judged[starts] & judged[stops - 1]
        starts, stops = starts[kept], stops[kept]
        sums = np.zeros((len(judged) + 1,) * 2)
        sums[1:, 1:] = profile.precision.cumsum(0).cumsum(1)
        return starts, stops, np.maximum(sums[starts, starts] + sums[stops, stops] - 2 * sums[starts, stops], 1e-9)


@lru_cache(maxsize=32)
def _all_runs(channels: int) -> tuple[Rows, Rows]:
    """Of less than half the array: else it would be the others that changed."""
    starts, stops = np.triu_indices(channels + 1, 1)
    kept = stops - starts <= min(_WIDEST_BOARD, (channels - 1) // 2)
    return starts[kept], stops[kept]


def _followed(log_gain: Floats, change: Floats) -> Floats:
    return log_gain + change * np.where(np.abs(change) < SMALLEST_FAULT, _FOLLOWING, 1)


def _size_density(log_gain: Floats) -> Floats:
    """How likely a fault is to be of this size. Faults weaken a channel more often than they strengthen it."""
    large_enough = -np.logaddexp(0, (SMALLEST_FAULT - np.abs(log_gain)) / 0.04)
    return large_enough - np.log(2 + 2 * log_gain**2) - (log_gain > 0)
