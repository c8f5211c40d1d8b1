"""Faults that last over many shots of one instrument."""

from collections.abc import Iterable, Sequence
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from tdgs_pipeline.core.errors import UsageError
from tdgs_pipeline.core.verdict import Fault

FEWEST_SHOTS = 8
# The kind, the number of channels, and what they are multiplied by.
KINDS = {
    "gain": (Fault.GAIN, 1, 1 / 2),
    "board": (Fault.GAIN, 3, 1 / 3),
    "polarity": (Fault.POLARITY, 1, -1.0),
    "swapped": (Fault.SWAPPED, 2, 1.0),
}


class LastingFault(NamedTuple):
    fault: Fault
    rows: list[int]
    factor: float


def faulty_shots(shots: int) -> range:
    """The positions in a series: from its middle until two shots before its end."""
    return range(shots // 2, shots - 2)


def in_turn(count: int) -> list[str]:
    return list(islice(cycle(KINDS), count))


def place_faults(kinds: Iterable[str], usable: NDArray[np.bool_], rng: Generator) -> list[LastingFault]:
    """One fault of each of `KINDS` named, on random `usable` channels, with a sound one between any two."""
    free, faults = usable.copy(), []
    for kind in kinds:
        fault, count, factor = KINDS[kind]
        rows: list[int] = []
        for width in [1] * count if fault == Fault.SWAPPED else [count]:
            firsts = np.flatnonzero(np.convolve(free, np.ones(width), "full")[width - 1 :] == width)
            if not len(firsts):
                raise UsageError(f"{len(usable)} channels leave no room for so many `lasting_faults=`. Ask for fewer.")
            first = int(rng.choice(firsts))
            rows += range(first, first + width)
            free[max(first - 1, 0) : first + width + 1] = False
        faults.append(LastingFault(fault, rows, factor))
    return faults


def with_faults(signals: NDArray[np.floating], faults: Sequence[LastingFault]) -> NDArray[np.floating]:
    changed = signals.copy()
    for fault, rows, factor in faults:
        changed[rows] = factor * signals[rows[::-1] if fault == Fault.SWAPPED else rows]
    return changed
