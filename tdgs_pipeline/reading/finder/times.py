"""Which time belongs to an array, and in which unit it is."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import replace

import numpy as np

from tdgs_pipeline.core.reading import ArrayOptions
from tdgs_pipeline.core.timebase import StoredTime
from tdgs_pipeline.core.words import NUMBER, folded, words
from tdgs_pipeline.reading.clock import Clock
from tdgs_pipeline.reading.finder.encoding import masked
from tdgs_pipeline.reading.finder.ramps import is_ramp
from tdgs_pipeline.reading.finder.rates import TIME_UNIT_KEYS, Facts, has_start, timing_facts, uniform_time
from tdgs_pipeline.reading.finder.roles import SURE_TIME, TIME_WORDS, Role
from tdgs_pipeline.reading.finder.surroundings import Surroundings, fact_value
from tdgs_pipeline.reading.limits import LayoutError
from tdgs_pipeline.reading.tree import Node, groups_above, name_of
from tdgs_pipeline.reading.units import SECONDS, plain_unit, unit_of

Numbers = tuple[str, ...]


class Times:
    """The times of one file. Channels that share a stored time share its `Clock`."""

    def __init__(self, around: Surroundings) -> None:
        self.around = around
        self._by_numbers: dict[str, dict[Numbers, list[Node]]] = {}
        self._ramps: dict[str, list[Node]] = {}
        self._timing: dict[str, Facts] = {}
        self._clocks: dict[object, Clock | None] = {}

    def fitting(self, node: Node, options: ArrayOptions) -> list[Node]:
        """The stored times that have the node's shape, or the length of one of its axes, from the nearest place."""
        if options.time:
            return [self._named(node, options.time)]
        stated = (*node.dims, *self.around.named_by(node, "coordinates"), *self.around.named_by(node, "time"))
        own = [self.around.nodes[path] for path in stated if self.around.roles.get(path) is Role.TIME]
        if fitting := [time for time in (_as_far_as_written(time, node) for time in own) if _fits(time, node)]:
            return fitting
        if has_start(node.attrs) and uniform_time([node.attrs], "", options.time_unit):
            # Its own rate outranks another array's time. A matrix's axes are better told by a time that all share.
            shared = self._above(node) if node.ndim > 1 else []
            return [time for time in shared if _subject(time) <= set(words(node.path))]
        return self._above(node) or ([] if self.counted(node, 1, options) else self._unnamed(node))

    def nearest(self, node: Node) -> Node | None:
        """A time in the node's group or above it, whatever its length."""
        return next((alike[0] for group in groups_above(node.path) for alike in self._times_in(group).values()), None)

    def choose(self, node: Node, times: list[Node], options: ArrayOptions) -> Node:
        """The time whose name goes best with the node's."""
        own = set(words(node.path))

        def affinity(time: Node) -> tuple[int, int]:
            return len(_subject(time) & own), -len(_subject(time) - own)

        best, *others = sorted(times, key=affinity, reverse=True)
        for other in others:
            if affinity(other) == affinity(best) and other.ndim == best.ndim == 1:
                one, another = self.stored(best, options), self.stored(other, options)
                if one and another and not one.begins_with(another):
                    raise LayoutError(
                        f"{node.path} could have the time {best.path} or {other.path}. "
                        f"Give --machine a YAML file with `time: {best.name}`."
                    )
        said_by_node = {key: node.attrs[key] for key in (*TIME_UNIT_KEYS, "xunits") if key in node.attrs}
        return replace(best, attrs={**said_by_node, **best.attrs}) if said_by_node else best

    def stored(self, line: Node, options: ArrayOptions, row: int | None = None) -> Clock | None:
        """The clock of a stored time, or of one row of it, without its padding. None if it is all padding."""
        key = (line.path, line.size, row, options.time_unit)
        if key not in self._clocks:
            unit = self._unit(line, options)
            values = masked(line)
            length = _unpadded_length(values)
            time = StoredTime(values, SECONDS.get(unit, 1.0))
            self._clocks[key] = Clock(time, length, line.path, unit) if length else None
        return self._clocks[key]

    def counted(self, node: Node, length: int, options: ArrayOptions) -> Clock | None:
        """The clock that a rate and a start give."""
        unit = options.time_unit and folded(options.time_unit)
        scopes = [node.attrs, *map(self._timing_of, groups_above(node.path))]
        try:
            time = uniform_time(scopes, "".join(words(node.name)[:1]), unit)
        except LayoutError as error:
            raise LayoutError(f"{node.path}: {error}") from error
        return Clock(time, length, "the stated rate and start") if time else None

    def _timing_of(self, group: str) -> Facts:
        if group not in self._timing:
            self._timing[group] = timing_facts(self.around.facts(group))
        return self._timing[group]

    def _named(self, node: Node, name: str) -> Node:
        time = self.around.lookup(name, node.path)
        if time is None or not time.is_real or not _fits(time, node):
            raise LayoutError(f"has no time {name} that fits {node.path}, whose shape is {node.shape}.")
        return time

    def _above(self, node: Node) -> list[Node]:
        for group in groups_above(node.path):
            times, numbers = self._times_in(group), _numbers(node, group)
            for count in range(len(numbers), -1, -1):
                if fitting := [time for time in times.get(numbers[:count], ()) if _fits(time, node)]:
                    return fitting
            if fitting := [time for alike in times.values() for time in alike if _fits(time, node)]:
                return fitting
        return []

    def _times_in(self, group: str) -> dict[Numbers, list[Node]]:
        """Indexed by the numbers in their names, as a group may hold a time for each of thousands of channels."""
        if group not in self._by_numbers:
            self._by_numbers[group] = defaultdict(list)
            for node in self.around.near(group):
                if self.around.roles[node.path] is Role.TIME:
                    self._by_numbers[group][_numbers(node, group)].append(node)
        return self._by_numbers[group]

    def _unnamed(self, node: Node) -> list[Node]:
        """A series in even steps is the time, whatever it is called, unless it only counts."""
        if node.group not in self._ramps:
            lines = [line for line in self.around.near(node.group) if line.ndim == 1 and line.dtype.kind == "f"]
            free = [line for line in lines if self.around.roles[line.path] is None and not unit_of(line)]
            self._ramps[node.group] = [line for line in free if is_ramp(line) and line[1] - line[0] != 1]
        return [line for line in self._ramps[node.group] if _fits(line, node)]

    def _unit(self, time: Node, options: ArrayOptions) -> str:
        if options.time_unit:
            return folded(options.time_unit)
        titles = (plain_unit(str(time.attrs.get(key))) for key in ("longname", "label", "description"))
        unit = unit_of(time) or next((word for word in (*words(time.name)[1:], *titles) if word in SECONDS), "")
        keys = [f"{folded(time.name)}units", f"{folded(time.name)}unit", *TIME_UNIT_KEYS, "xunits"]
        if folded(name_of(time.group)) in SURE_TIME:
            keys += ["units", "unit"]
        if not unit:
            stated = (facts[key] for facts in self.around.facts_for(time) for key in keys if key in facts)
            unit = plain_unit(str(fact_value(next(stated, ""))))
        if unit and unit not in SECONDS:
            raise LayoutError(
                f"{time.path} is in the unknown unit {unit!r}. Give --machine a YAML file with `time_unit: ms`, "
                "or s, us or ns."
            )
        return unit


def _fits(time: Node, node: Node) -> bool:
    return time is not node and (time.shape == node.shape or (time.ndim == 1 and time.size in node.shape))


def _as_far_as_written(time: Node, node: Node) -> Node:
    """Along an unlimited netCDF dimension, a variable is stored only as far as it was written."""
    if "netcdf4dimid" in time.attrs and time.ndim == 1 and time.path in node.dims:
        return time.part((slice(node.shape[node.dims.index(time.path)]),))
    return time


def _subject(time: Node) -> set[str]:
    """What a time is named for: `ece` in `ece_time_ms`."""
    return set(words(time.name)) - TIME_WORDS - SECONDS.keys()


def _numbers(node: Node, group: str) -> Numbers:
    return tuple(number.lstrip("0") for number in NUMBER.findall(node.path[len(group) :]))


def _unpadded_length(times: Node) -> int:
    last = float(times[times.size - 1])
    if last != 0 and np.isfinite(last):
        return times.size
    first = float(times[0])
    if last == 0 and first < 0:
        return times.size
    length = bisect_left(range(times.size), True, lo=1, key=lambda index: not times[index] > first)
    return 0 if not np.isfinite(first) else length if length > 1 else times.size
