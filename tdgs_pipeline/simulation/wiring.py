"""Faults that are relations between channels, and whether one shot could show them at all."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.simulation.waveforms import Trace, log_uniform, noise_level

_COMPARED_SAMPLES = 512


class Likeness:
    """How the rows of a healthy array resemble each other. A fault that no expert could see teaches false alarms."""

    def __init__(self, signals: Trace) -> None:
        self._signals, self._stride = signals, max(1, signals.shape[1] // _COMPARED_SAMPLES)

    @cached_property
    def _centred(self) -> Trace:
        return self._thinned(self._signals)

    @cached_property
    def _sizes(self) -> Trace:
        return np.linalg.norm(self._centred, axis=1) + 1e-300

    @cached_property
    def _shapes(self) -> Trace:
        return self._centred / self._sizes[:, None]

    @cached_property
    def _successive(self) -> Trace:
        return (self._shapes[1:] * self._shapes[:-1]).sum(1)

    @cached_property
    def busy_time(self) -> tuple[float, float]:
        """The shares of the record between which the array has left its first state, or all of it if that is brief."""
        departure = np.abs(self._shapes - np.median(self._shapes[:, :5], axis=1, keepdims=True)).mean(0)
        busy = np.flatnonzero(departure >= 0.3 * np.quantile(departure, 0.9)) / len(departure)
        first, last = np.quantile(busy, [0.02, 0.98]).tolist()
        return (first, last) if last - first > 0.15 else (0, 1)

    def shows(self, kind: Fault, rows: Sequence[int], faulty: Trace) -> bool:
        """Whether these rows, changed to `faulty`, stand out at every seam with a healthy row."""
        if kind not in (Fault.POLARITY, Fault.DELAY, Fault.SLOW) and (kind != Fault.GAIN or len(rows) == 1):
            return True
        seams = [
            (place, row, beside)
            for place, row in enumerate(rows)
            for beside in (row - 1, row + 1)
            if 0 <= beside < len(self._signals) and beside not in rows
        ]
        if not seams:
            return False
        places, inside, outside = map(list, zip(*seams, strict=True))
        before = (self._shapes[inside] * self._shapes[outside]).sum(1)
        changed = self._thinned(faulty[places])
        sizes = np.linalg.norm(changed, axis=1) + 1e-300
        after = (changed * self._shapes[outside]).sum(1) / sizes
        needed = 0.7 if len(seams) > 1 else 0.88
        if kind == Fault.POLARITY:
            return bool(before.min() > needed and (self._successive < -0.5).mean() <= 0.06)
        reshaped = np.abs(before).max() > 0.85 and (_misfit(after) > np.maximum(0.12, 2 * _misfit(before))).any()
        if kind != Fault.GAIN:
            return bool(reshaped and np.abs(before).min() > 0.5)
        return bool(
            reshaped or (np.abs(before).min() > needed and np.abs(np.log(sizes / self._sizes[outside])).min() > 1)
        )

    def counterparts(self, row: int) -> NDArray[np.intp]:
        """The rows that `row` could visibly trade places with: each suits its own neighbours, and not the other's."""
        rows = np.arange(len(self._signals))
        beside = np.abs(np.stack([rows - 1, rows + 1]))
        beside[1, -1] = rows[-2]
        at_home = _misfit((self._shapes[beside] * self._shapes).sum(2)).max(0)
        going = _misfit(self._shapes[beside] @ self._shapes[row]).min(0)
        coming = _misfit(self._shapes[beside[:, row]] @ self._shapes.T).min(0)
        unlike = (going > np.maximum(0.3, 2 * at_home[row])) & (coming > np.maximum(0.3, 2 * at_home))
        other_level = np.abs(np.log(self._sizes / self._sizes[row])) > 1.2
        return np.flatnonzero((unlike | other_level) & (np.maximum(at_home, at_home[row]) < 0.55))

    def least_alike(self, row: int) -> int:
        likeness = np.abs(self._shapes @ self._shapes[row])
        likeness[row] = np.inf
        return int(likeness.argmin())

    def _thinned(self, signals: Trace) -> Trace:
        thinned = np.nan_to_num(signals[:, :: self._stride].astype(np.float64), posinf=0, neginf=0)
        return thinned - thinned.mean(1, keepdims=True)


def _misfit(correlation: Trace) -> Trace:
    return np.sqrt(np.maximum(1 - correlation**2, 0))


def copied(signals: Trace, rows: Sequence[int], rng: Generator) -> Trace:
    """What `rows` hold when they repeat other rows, or are shorted together: exactly, or through their own gains."""
    others = np.delete(np.arange(len(signals)), rows)
    if not len(others) or (len(rows) > 1 and max(rows) - min(rows) == len(rows) - 1 and rng.random() < 0.7):
        repeated = np.tile(signals[list(rows)].mean(0), (len(rows), 1))
    else:
        first = rng.integers(len(others)) if rng.random() < 0.7 else np.abs(others - rows[0] - rng.normal()).argmin()
        repeated = signals[others[(first + np.arange(len(rows))) % len(others)]]
    if rng.random() < 0.25:
        hiss = log_uniform(rng, 0.02, 0.2) * noise_level(np.nan_to_num(repeated[0]))
        repeated = repeated + hiss * rng.standard_normal(repeated.shape)
    return repeated * (rng.lognormal(0, 0.1, (len(rows), 1)) if rng.random() < 0.15 else 1)
