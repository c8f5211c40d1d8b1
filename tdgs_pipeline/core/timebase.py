"""The time of each sample, read on demand."""

import math
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

_TIMES_PER_READ = 1 << 14


class TimeBase(Protocol):
    """Increasing times in seconds, one per sample."""

    def read(self, start: int, stop: int) -> NDArray[np.float64]: ...


@dataclass(frozen=True)
class UniformTime:
    start_s: float = 0.0
    step_s: float = 1.0

    def read(self, start: int, stop: int) -> NDArray[np.float64]:
        return self.start_s + self.step_s * np.arange(start, stop, dtype=np.float64)


@dataclass(frozen=True, eq=False)
class StoredTime:
    """Times held by anything that can be sliced, such as an array or an HDF5 dataset."""

    values: Any
    seconds_per_unit: float = 1.0

    def read(self, start: int, stop: int) -> NDArray[np.float64]:
        return np.asarray(self.values[start:stop], dtype=np.float64) * self.seconds_per_unit


def times_at(time: TimeBase, indices: NDArray[np.int64]) -> NDArray[np.float64]:
    """For indices in order. Those that lie close together share one read."""
    times, first = np.empty(len(indices)), 0
    while first < len(indices):
        stop = int(indices.searchsorted(indices[first] + _TIMES_PER_READ))
        near = indices[first:stop]
        times[first:stop], first = time.read(int(near[0]), int(near[-1]) + 1)[near - near[0]], stop
    return times


def time_text(seconds: float, step_s: float = 0.0) -> str:
    """A time with the digits that tell it from samples `step_s` away; without a step, to a nanosecond or better."""
    if not math.isfinite(seconds):
        return str(seconds)
    magnitude = math.floor(math.log10(abs(seconds) or 1))
    decimals = 1 - math.floor(math.log10(step_s * 1.001)) if step_s > 0 else max(9, 9 - magnitude)
    # A double holds no more than 16 digits.
    text = np.format_float_positional(seconds, precision=max(0, min(decimals, 15 - magnitude)), trim="-")
    return "0" if text == "-0" else text


def extent_text(first_s: float, last_s: float, samples: int) -> str:
    """`0.1 to 0.5 s`, with the digits that tell so many samples apart."""
    step_s = (last_s - first_s) / max(1, samples - 1)
    return f"{time_text(first_s, step_s)} to {time_text(last_s, step_s)} s"
