"""The time of one channel, or of all, as a file gives it."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.shot import BLOCK_SAMPLES
from tdgs_pipeline.core.timebase import TimeBase, UniformTime
from tdgs_pipeline.reading.limits import LayoutError

# Times closer than this share of a step are the same instant. Stored times are rounded, often to float32.
SAME_INSTANT = 0.02
_SEARCH_BLOCK = 4096


@dataclass(frozen=True, eq=False)
class Clock:
    """`length` times in seconds. `source` is where they come from, and `unit` is as stored, or "" if assumed."""

    time: TimeBase
    length: int
    source: str
    unit: str = "s"

    def at(self, index: int) -> float:
        return float(self.time.read(index, index + 1)[0])

    def marks(self, length: int) -> NDArray[np.float64]:
        """The first, the last and two more of the first `length` times: enough to tell clocks apart."""
        indices = [(length - 1) * third // 3 for third in range(4)]
        if length <= _SEARCH_BLOCK:
            return self.time.read(0, length)[indices]
        return np.array([self.at(index) for index in indices])

    @cached_property
    def own_marks(self) -> NDArray[np.float64]:
        return self.marks(self.length)

    @property
    def first(self) -> float:
        return float(self.own_marks[0])

    @property
    def last(self) -> float:
        return float(self.own_marks[-1])

    @property
    def step(self) -> float:
        """The mean step."""
        return (self.last - self.first) / (self.length - 1) if self.length > 1 else 1.0

    def begins_with(self, other: "Clock") -> bool:
        """Whether the other's times are the first of these."""
        if other is self or other.length > self.length:
            return other is self
        marks = self.own_marks if other.length == self.length else self.marks(other.length)
        return bool(np.abs(marks - other.own_marks).max() <= SAME_INSTANT * self.step)

    def count_before(self, time_s: float) -> int:
        """How many times lie before this one."""
        blocks = range(0, self.length, _SEARCH_BLOCK)
        start = blocks[bisect_left(blocks, time_s, lo=1, key=self.at) - 1]
        return start + int(np.searchsorted(self.time.read(start, min(start + _SEARCH_BLOCK, self.length)), time_s))

    def span_within(self, first_s: float | None, last_s: float | None) -> tuple[int, int]:
        """The half-open range of samples in a closed interval."""
        slack = SAME_INSTANT * self.step
        return (
            0 if first_s is None else self.count_before(first_s - slack),
            self.length if last_s is None else self.count_before(last_s + slack),
        )

    def check_rising(self) -> None:
        if isinstance(self.time, UniformTime):
            return
        for start in range(0, self.length - 1, BLOCK_SAMPLES // 8):
            times = self.time.read(start, min(start + BLOCK_SAMPLES // 8 + 1, self.length))
            rising = (times[1:] >= times[:-1]) & np.isfinite(times[1:])
            if not rising.all():
                raise LayoutError(f"{self.source} falls or has no value at sample {start + rising.argmin() + 2:,}.")
        if self.length > 1 and not self.step > 0:
            raise LayoutError(f"{self.source} does not advance.")
