"""Plant faults in any array, simulated or real, and keep the truth about them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.simulation.fault_kinds import MAKERS, Healthy
from tdgs_pipeline.simulation.waveforms import Trace

_FREQUENCY = dict.fromkeys(Fault, 1.0) | {Fault.GAIN: 2.5, Fault.DEAD: 0.6, Fault.GAP: 0.15, Fault.UNKNOWN: 0.5}
_ADDITIVE = (Fault.NOISE, Fault.SPIKES, Fault.PICKUP, Fault.DRIFT, Fault.JUMP)
_REPLACING = (Fault.DEAD, Fault.FOREIGN, Fault.COARSE)
_ATTEMPTS = 8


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
    """A copy of `signals` with one and the same fault in all of `rows`: the same times, frequency and waveform."""
    seed = int(rng.integers(2**62))
    rows = [int(rows)] if isinstance(rows, int | np.integer) else rows
    return _apply(signals, {row: ([Fault(kind)], seed) for row in rows})


def plant_faults(
    signals: Trace,
    rng: Generator,
    share: float | None = None,
    kinds: Sequence[Fault | str] | None = None,
    rows: Sequence[int] | None = None,
) -> Planted:
    """A copy of `signals` with random faults in a `share` of the channels, or of the given `rows`.

    Now and then several channels get the same fault. Unless `kinds` are given, a few get a second fault on top, and
    are known by their first.
    """
    candidates = np.arange(len(signals)) if rows is None else np.asarray(rows, dtype=np.intp)
    if share is None:
        share = rng.choice([0, rng.uniform(0.02, 0.2), rng.uniform(0.2, 0.45)], p=(0.12, 0.7, 0.18))
    count = min(int(share * len(candidates) + rng.random()), len(candidates))
    if share < 0.5:
        count = min(count, max(0, len(candidates) - 1) // 2)
    order = rng.permutation(candidates)
    alike = int(rng.choice([0, int(rng.integers(2, 7)), count], p=(0.76, 0.2, 0.04)))
    if alike and rng.random() < 0.3 and count:
        neighbours = np.roll(candidates, rng.integers(len(candidates)))[:alike]
        order = np.r_[neighbours, order[~np.isin(order, neighbours)]]
    choices = [Fault(kind) for kind in kinds or MAKERS]
    odds = np.array([_FREQUENCY[kind] for kind in choices])
    plans: dict[int, tuple[list[Fault], int]] = {}
    for position, row in enumerate(order[:count].tolist()):
        if position == 0 or position >= alike:
            chosen = [choices[rng.choice(len(choices), p=odds / odds.sum())]]
            if kinds is None and rng.random() < 0.1 and chosen[0] not in (*_REPLACING, Fault.GAP):
                chosen.append(_ADDITIVE[rng.integers(len(_ADDITIVE))])
            plan = chosen, int(rng.integers(2**62))
        plans[row] = plan
    return _apply(signals, plans)


def _apply(signals: Trace, plans: dict[int, tuple[list[Fault], int]]) -> Planted:
    changed = np.array(signals, dtype=np.result_type(signals.dtype, np.float32))
    mask = np.zeros(changed.shape, dtype=bool)
    faults: list[Fault | None] = [None] * len(changed)
    largest = float(np.finfo(changed.dtype).max)
    sharing = Counter(seed for _, seed in plans.values())
    for row, (kinds, seed) in plans.items():
        present = np.isfinite(changed[row])
        before = changed[row, present]
        if len(before) < 8:
            continue
        rng, trace = np.random.default_rng(seed), before.astype(np.float64)
        for kind in kinds:
            trace = _plain_fault(Healthy.of(trace, alone=sharing[seed] == 1), kind, rng)
        changed[row, present] = trace.clip(-largest, largest)
        mask[row, present] = changed[row, present] != before
        faults[row] = kinds[0] if mask[row].any() else None
    return Planted(changed, tuple(faults), mask)


def _plain_fault(trace: Healthy, kind: Fault, rng: Generator) -> Trace:
    """Draw again when a fault changes next to nothing, as a dropout does on the baseline."""
    best, best_change = trace.values, -1.0
    for _ in range(_ATTEMPTS):
        faulty = MAKERS[kind](trace, rng)
        change = np.abs(faulty - trace.values)
        strength = np.inf if kind == Fault.GAP else np.sqrt((change**2).sum() / max(1, np.count_nonzero(change)))
        if strength > best_change:
            best, best_change = faulty, strength
        if strength > (0.2 if kind in (Fault.COARSE, Fault.NOISE) else 0.4) * trace.size:
            break
    return best
