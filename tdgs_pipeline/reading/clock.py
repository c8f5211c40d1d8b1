"""The time of one channel, or of all, as the layout says that the file gives it."""

import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.reading import NONE, ArrayOptions
from tdgs_pipeline.core.shot import BLOCK_SAMPLES, SAME_INSTANT, count_before, span_within
from tdgs_pipeline.core.timebase import StoredTime, TimeBase, UniformTime
from tdgs_pipeline.core.words import folded, vocabulary, words
from tdgs_pipeline.reading.catalogue import Catalogue, value_of
from tdgs_pipeline.reading.encoding import decoded
from tdgs_pipeline.reading.limits import LayoutError
from tdgs_pipeline.reading.tree import Node, name_of
from tdgs_pipeline.reading.units import SECONDS, hertz_per, number_and_unit, plain_unit, seconds_per, unit_of

SURE_TIME = vocabulary("time times timebase timebases timestamp timestamps xdata")
# More of a time than this that lies behind earlier samples is no overlap of segments, but a restart.
MAX_OVERLAP = 0.25
_HELD_SAMPLES = 4096
_TIME_UNIT_KEYS = ("timeunits", "timeunit", "tunits", "tunit")
_UNIT_ENDING = re.compile(r"(?:[kmg]?hz|[mun]s|(?<!f)s|[mun]?sec|seconds)$")


@dataclass(frozen=True, eq=False)
class Clock:
    """`length` times in seconds. `source` is where they come from, and `unit` is as stored."""

    time: TimeBase
    length: int
    source: str
    unit: str = "s"

    def marks(self, length: int) -> NDArray[np.float64]:
        """The first, the last and two more of the first `length` times: enough to tell clocks apart."""
        return np.concatenate([self.time.read(at, at + 1) for at in ((length - 1) * third // 3 for third in range(4))])

    @cached_property
    def landmarks(self) -> NDArray[np.float64]:
        return self.marks(self.length)

    @property
    def first(self) -> float:
        return float(self.landmarks[0])

    @property
    def last(self) -> float:
        return float(self.landmarks[-1])

    @property
    def step(self) -> float:
        """The mean step."""
        return (self.last - self.first) / (self.length - 1) if self.length > 1 else 1.0

    def begins_with(self, other: "Clock") -> bool:
        """Whether the other's times are the first of these."""
        if other is self or other.length > self.length:
            return other is self
        marks = self.landmarks if other.length == self.length else self.marks(other.length)
        return bool(np.abs(marks - other.landmarks).max() <= SAME_INSTANT * abs(self.step))

    def count_before(self, time_s: float) -> int:
        return count_before(self.time, self.length, time_s)

    def span_within(self, first_s: float | None, last_s: float | None) -> tuple[int, int]:
        return span_within(self.time, self.length, first_s, last_s)

    @cached_property
    def mended(self) -> "Clock | None":
        """None if the time never falls. Otherwise with the samples that lie behind, or have no time, spread evenly."""
        if isinstance(self.time, UniformTime):
            return None
        step = BLOCK_SAMPLES // 8
        blocks = (self.time.read(at, min(at + step + 1, self.length)) for at in range(0, self.length - 1, step))
        if all((times[1:] >= times[:-1]).all() and np.isfinite(times[-1]) for times in blocks):
            if self.length > 1 and not self.step > 0:
                raise LayoutError(f"{self.source} does not advance.")
            return None
        times = self.time.read(0, self.length)
        times = np.where(np.isfinite(times), times, -np.inf)
        ahead = np.flatnonzero(times > np.r_[-np.inf, np.maximum.accumulate(times)[:-1]])
        if len(ahead) < (1 - MAX_OVERLAP) * self.length:
            at = np.argmin(times[1:] >= times[:-1]) + 2
            raise LayoutError(f"{self.source} falls or has no value at sample {at:,}.")
        return replace(self, time=StoredTime(np.interp(np.arange(self.length), ahead, times[ahead])))


class Clocks:
    """The clocks of one input. Channels that share a stored time share its `Clock`."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self._stored: dict[object, Clock | None] = {}

    def time_of(self, signal: Node, name: str | None) -> Node | None:
        """The stored time with this name, or without one the time that the format declares."""
        if name is None:
            stated = (self.catalogue.nodes.get(dim) for dim in signal.dims)
            times = [time for time in stated if time and time.attrs.get("axis") == "T"]
        else:
            times = [] if name == NONE else [time for time in self.catalogue.named(name, signal.path) if time.is_real]
        fitting = (time for time in (as_far_as_written(time, signal) for time in times) if fits(time, signal))
        longer = (time for time in times if signal.ndim == time.ndim == 1 and time.size > signal.size)
        return next(fitting, None) or next(longer, None)

    def stored(self, time: Node, signal: Node, options: ArrayOptions, row: int | None = None) -> Clock | None:
        """The clock of a stored time, or of one row of it, without its padding. None if it is all padding."""
        unit = options.time_unit or self.stated_unit(time, signal) or "s"
        if (key := (time.path, time.size, row, unit)) not in self._stored:
            if not (seconds := seconds_per(unit)):
                raise LayoutError(f"{time.path} is in the unknown unit {unit!r}. Give `time_unit=`.")
            values = decoded(time)
            length = _unpadded_length(held := values[()] if values.size <= _HELD_SAMPLES else values)
            self._stored[key] = Clock(StoredTime(held, seconds), length, time.path, unit) if length else None
        return self._stored[key]

    def counted(self, signal: Node, length: int, options: ArrayOptions) -> Clock | None:
        """The clock that a rate or a step, and a start, give."""
        if not options.has_rate:
            return None
        unit = options.time_unit or self.stated_unit(signal, signal, _TIME_UNIT_KEYS) or "s"
        if options.sample_rate is not None:
            rate = self.quantity(options.sample_rate, signal.path, hertz_per, options.rate_unit or "Hz")
            step = 1 / rate if rate else 0.0
        else:
            step = self.quantity(options.time_step or 0.0, signal.path, seconds_per, unit)
        start = self.quantity(options.start_time or 0.0, signal.path, seconds_per, unit)
        if not (0 < step < np.inf and np.isfinite(start)):
            raise LayoutError(f"{signal.path}: its sampling rate or step is not above zero, or its start has no value.")
        return Clock(UniformTime(start, step), length, "the stated rate and start")

    def quantity(self, source: float | str, start: str, size_of: Callable[[str], float | None], unit: str) -> float:
        """A number, or the first value of what it names. `unit` serves if that states none."""
        number, stated = self.stated_quantity(source, start) if isinstance(source, str) else (source, "")
        if not (size := size_of(stated or unit)):
            raise LayoutError(f"{source} is in the unknown unit {stated!r}.")
        return number * size

    def stated_quantity(self, name: str, start: str) -> tuple[float, str]:
        for node in self.catalogue.named(name, start):
            value = value_of(decoded(node) if node.is_real else node)
            value = value[0] if isinstance(value, list) and value else value
            if given := (value, "") if isinstance(value, float) else number_and_unit(value):
                facts, key = self.catalogue.facts(node.group), folded(node.name)
                beside = value_of(facts.get(f"{key}units", facts.get(f"{key}unit", "")))
                ending = "".join(_UNIT_ENDING.findall(key))
                return given[0], given[1] or unit_of(node) or plain_unit(str(beside)) or ending
        raise LayoutError(f"has no number called {name} for {start}.")

    def stated_unit(self, time: Node, signal: Node, keys: tuple[str, ...] = ()) -> str:
        """The unit that the file states for a time, or "". With `keys`, only those facts are consulted."""
        if not keys:
            titles = (
                plain_unit(str(time.attrs[key])) for key in ("longname", "label", "description") if key in time.attrs
            )
            if unit := unit_of(time) or next(
                (word for word in (*words(time.name)[1:], *titles) if word in SECONDS), ""
            ):
                return unit
            keys = (f"{folded(time.name)}units", f"{folded(time.name)}unit", *_TIME_UNIT_KEYS, "xunits")
        scopes = [time.attrs, signal.attrs, *self.catalogue.facts_from(time.group)]
        stated = [facts[key] for facts in scopes for key in keys if key in facts]
        if folded(name_of(time.group)) in SURE_TIME:
            stated += [scopes[2][key] for key in ("units", "unit") if key in scopes[2]]
        return plain_unit(str(value_of(stated[0]))) if stated else ""


def fits(time: Node, signal: Node) -> bool:
    lengths = (signal.shape[0], signal.shape[-1])
    return time.path != signal.path and (time.shape == signal.shape or (time.ndim == 1 and time.size in lengths))


def as_far_as_written(time: Node, signal: Node) -> Node:
    """Along an unlimited netCDF dimension, a variable is stored only as far as it was written."""
    if "netcdf4dimid" in time.attrs and time.ndim == 1 and time.path in signal.dims:
        return time.part((slice(signal.shape[signal.dims.index(time.path)]),))
    return time


def _unpadded_length(times: Node | NDArray[np.floating]) -> int:
    last = float(times[times.size - 1])
    if last != 0 and np.isfinite(last):
        return times.size
    first = float(times[0])
    if last == 0 and first < 0 and not (times.size > 2 and times[times.size - 2] == 0):
        return times.size

    def is_padding(index: int) -> bool:
        return not np.any(np.nan_to_num(times[index : index + 2], posinf=0, neginf=0))

    length = bisect_left(range(times.size), True, lo=1, key=is_padding)
    return 0 if not np.isfinite(first) else length if length > 1 else times.size
