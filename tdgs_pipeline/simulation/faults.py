"""Plant faults in any array, simulated or real, and keep the truth about them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.simulation.fault_kinds import MAKERS, Healthy
from tdgs_pipeline.simulation.waveforms import Trace, log_uniform
from tdgs_pipeline.simulation.wiring import Likeness, copied

# How often each kind strikes one channel, scattered channels alike, and a board of neighbours.
_LONE_ODDS = dict.fromkeys(Fault, 1.0) | {
    Fault.GAIN: 4.5, Fault.JUMP: 2.4, Fault.DEAD: 0.8, Fault.GAP: 0.1, Fault.UNKNOWN: 1.2, Fault.DUPLICATE: 0.6,
    Fault.SWAPPED: 1.4, Fault.POLARITY: 1.5, Fault.SPIKES: 1.3, Fault.NOISE: 1.2, Fault.DROPOUT: 1.2, Fault.DELAY: 1.2,
}  # fmt: skip
_ALIKE_ODDS = _LONE_ODDS | {Fault.GAIN: 0.7, Fault.POLARITY: 0.2, Fault.SWAPPED: 0, Fault.DUPLICATE: 0}
_BOARD_ODDS = dict.fromkeys(Fault, 0.0) | {
    Fault.GAIN: 4.5, Fault.DROPOUT: 2.5, Fault.DEAD: 1.6, Fault.DELAY: 2, Fault.JUMP: 1.6, Fault.PICKUP: 1.2,
    Fault.CLIP: 0.8, Fault.STUCK: 0.6, Fault.NOISE: 0.6, Fault.SLOW: 0.5, Fault.DUPLICATE: 0.5, Fault.SPIKES: 0.3,
    Fault.COARSE: 0.3, Fault.DRIFT: 0.1,
}  # fmt: skip
_SECOND = (Fault.NOISE, Fault.SPIKES, Fault.PICKUP, Fault.DRIFT, Fault.DRIFT, Fault.JUMP, Fault.DROPOUT, Fault.STUCK)
_WITHOUT_SECOND = (Fault.DEAD, Fault.FOREIGN, Fault.COARSE, Fault.GAP, Fault.SWAPPED, Fault.DUPLICATE)
# These come from outside the channel, so they can be of one size throughout a board.
_ADDED = (Fault.DEAD, Fault.JUMP, Fault.PICKUP, Fault.NOISE, Fault.SPIKES)
# The least change worth planting, as a share of the channel's size.
_FAINTEST = dict.fromkeys(Fault, 0.4) | {Fault.COARSE: 0.15, Fault.NOISE: 0.2, Fault.DELAY: 0.1, Fault.SLOW: 0.1}
_ATTEMPTS = 8
_FEWEST_SAMPLES = 8


@dataclass(frozen=True, eq=False)
class Planted:
    """(N, T) signals, each channel's fault or None, and the (N, T) mask of the samples that were changed."""

    signals: Trace
    faults: tuple[Fault | None, ...]
    mask: NDArray[np.bool_]

    @property
    def incorrect(self) -> NDArray[np.bool_]:
        return np.array([fault is not None for fault in self.faults])


def plant(signals: Trace, rows: int | Iterable[int], kind: Fault | str, rng: Generator) -> Planted:
    """A copy of `signals` with one and the same fault in all of `rows`: the same times, frequency and waveform.

    `swapped` passes the rows' signals round; a single row trades places with the one that is least like it.
    """
    planter = _Planter(signals, rng)
    rows = [int(rows)] if isinstance(rows, int | np.integer) else list(rows)
    if kind == Fault.SWAPPED and len(rows) == 1:
        rows.append(planter.likeness.least_alike(rows[0]))
    planter.strike(rows, Fault(kind), insist=True)
    return planter.planted()


def plant_faults(
    signals: Trace,
    rng: Generator,
    share: float | None = None,
    kinds: Sequence[Fault | str] | None = None,
    rows: Sequence[int] | None = None,
    board: int | None = None,
) -> Planted:
    """A copy of `signals` with random faults in a `share` of the channels, or of the given `rows`.

    Now and then several channels get the same fault: scattered ones, or a `board` of so many neighbours. Wiring faults
    go only where one shot can show them. Unless `kinds` are given, a few channels get a second fault on top, and are
    known by their first.
    """
    candidates = np.arange(len(signals)) if rows is None else np.asarray(rows, dtype=np.intp)
    if board is None:
        board = int(log_uniform(rng, 2, 2 + min(40, len(candidates) / 3))) if rng.random() < 0.33 else 0
    spare = board if share is None else 0
    if share is None:
        share = rng.choice([0, rng.uniform(0.01, 0.18), rng.uniform(0.18, 0.45)], p=(0.2, 0.68, 0.12))
    count = min(int(share * len(candidates) + rng.random()) + spare, len(candidates))
    if share < 0.5:
        count = min(count, max(0, len(candidates) - 1) // 2)
    planter, wanted = _Planter(signals, rng), [Fault(kind) for kind in kinds or Fault]
    if (board := min(board, count)) > 1:
        first = rng.integers(len(candidates) - board + 1)
        planter.strike_any(candidates[first : first + board].tolist(), wanted, _BOARD_ODDS)
    free = [row for row in rng.permutation(candidates).tolist() if planter.faults[row] is None]
    count -= len(candidates) - len(free)
    alike = min(count, int(rng.choice([0, int(rng.integers(2, 7)), count], p=(0.83, 0.14, 0.03))))
    if alike > 1 and planter.strike_any(free[:alike], wanted, _ALIKE_ODDS):
        count, free = count - alike, free[alike:]
    while count > 0 and free:
        struck = planter.strike_one(free.pop(), wanted, free if count > 1 else [], second=kinds is None)
        count, free = count - len(struck), [row for row in free if row not in struck]
    return planter.planted()


class _Planter:
    def __init__(self, signals: Trace, rng: Generator) -> None:
        self.healthy, self.rng, self.likeness = signals, rng, Likeness(signals)
        self.signals = np.array(signals, dtype=np.result_type(signals.dtype, np.float32))
        self.faults: list[Fault | None] = [None] * len(signals)

    def planted(self) -> Planted:
        mask = np.zeros(self.signals.shape, dtype=bool)
        for row in np.flatnonzero([fault is not None for fault in self.faults]):
            mask[row] = (self.signals[row] != self.healthy[row]) & np.isfinite(self.healthy[row])
        faults = tuple(fault if changed.any() else None for fault, changed in zip(self.faults, mask, strict=True))
        return Planted(self.signals, faults, mask)

    def strike_any(self, rows: list[int], kinds: Sequence[Fault], odds: Mapping[Fault, float]) -> bool:
        return any(self.strike(rows, kind) for kind in self._drawn(kinds, odds))

    def strike_one(self, row: int, kinds: Sequence[Fault], free: list[int], second: bool) -> list[int]:
        """The rows that became faulty: this one if any fault shows in it, and for a swap one of those `free`."""
        for kind in self._drawn(kinds, _LONE_ODDS):
            rows = [row]
            if kind == Fault.SWAPPED:
                others = np.intersect1d(self.likeness.counterparts(row), free) if free else free
                if not len(others):
                    continue
                rows.append(int(self.rng.choice(others)))
            if self.strike(rows, kind):
                if second and kind not in _WITHOUT_SECOND and self.rng.random() < 0.13:
                    self.strike(rows, _SECOND[self.rng.integers(len(_SECOND))])
                return rows
        return []

    def strike(self, rows: list[int], kind: Fault, insist: bool = False) -> bool:
        """Draws again when a fault changes next to nothing, as a dropout does on the baseline."""
        rows = [row for row in rows if np.isfinite(self.signals[row]).sum() >= _FEWEST_SAMPLES]
        if not rows:
            return False
        if kind == Fault.SWAPPED:
            return self._store(rows, kind, self.healthy[np.roll(rows, 1)])
        if kind == Fault.DUPLICATE:
            return self._store(rows, kind, copied(self.signals, rows, self.rng))
        present, traces = np.isfinite(self.signals[rows]), self._traces(rows, kind)
        best, best_strength = self.signals[rows], -1.0
        for seed in self.rng.integers(2**62, size=_ATTEMPTS if insist else _ATTEMPTS // 2):
            made = [MAKERS[kind](trace, np.random.default_rng(seed)) for trace in traces]
            faulty = np.full(present.shape, np.nan)
            faulty[present] = np.concatenate(made)
            # In a board, a few faint channels do not spoil the fault.
            strength = np.inf if kind == Fault.GAP else sorted(map(_strength, traces, made))[len(rows) // 8]
            if strength > _FAINTEST[kind] and (insist or self.likeness.shows(kind, rows, faulty)):
                return self._store(rows, kind, faulty)
            if strength > best_strength:
                best, best_strength = faulty, strength
        return insist and self._store(rows, kind, best)

    def _traces(self, rows: list[int], kind: Fault) -> list[Healthy]:
        values = [trace[np.isfinite(trace)].astype(np.float64) for trace in self.signals[rows]]
        times = self.likeness.busy_time if self.rng.random() < 0.5 else (0, 1)
        traces = [Healthy.of(trace, len(rows) == 1, self.rng, times) for trace in values]
        if kind in _ADDED and len(rows) > 1 and self.rng.random() < 0.6:
            usual = float(np.median([trace.size for trace in traces]))
            return [replace(trace, size=max(usual, 0.6 * trace.size)) for trace in traces]
        return traces

    def _store(self, rows: list[int], kind: Fault, faulty: Trace) -> bool:
        largest = float(np.finfo(self.signals.dtype).max)
        before = self.signals[rows]
        self.signals[rows] = np.where(np.isfinite(before), faulty.clip(-largest, largest), before)
        for row in rows:
            self.faults[row] = self.faults[row] or kind
        return True

    def _drawn(self, kinds: Sequence[Fault], odds: Mapping[Fault, float]) -> list[Fault]:
        """The possible kinds, in a random order in which the likelier tend to come first."""
        possible = [kind for kind in kinds if odds[kind]]
        lots = self.rng.exponential(size=len(possible)) / [odds[kind] for kind in possible]
        return [possible[index] for index in lots.argsort()]


def _strength(trace: Healthy, faulty: Trace) -> float:
    change = faulty - trace.values
    return float(np.sqrt(change @ change / max(1, int(np.count_nonzero(change))))) / trace.size
