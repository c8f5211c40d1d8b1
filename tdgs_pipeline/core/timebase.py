"""The time of each sample, read on demand."""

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
