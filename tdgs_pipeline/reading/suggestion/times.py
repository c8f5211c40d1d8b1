"""Which stored time, or which stated rate, belongs to an array."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from tdgs_pipeline.core.reading import ArrayOptions
from tdgs_pipeline.core.words import NUMBER, words
from tdgs_pipeline.reading.catalogue import value_of
from tdgs_pipeline.reading.clock import Clocks, as_far_as_written, fits
from tdgs_pipeline.reading.limits import LayoutError
from tdgs_pipeline.reading.shapes import is_ramp
from tdgs_pipeline.reading.suggestion.roles import TIME_WORDS, Role, Roles
from tdgs_pipeline.reading.tree import Node, groups_above
from tdgs_pipeline.reading.units import SECONDS, number_and_unit, unit_of

_IN_SECONDS = r"(?:in)?(?:[mun]?s|[mun]?sec|seconds)?"
_TIMING = re.compile(
    r"(?P<prefix>.*?)(?:"
    r"(?P<sample_rate>(?:sampl(?:e|ing)(?:rate|freq|frequency)|fs|fsamp(?:le)?|rate|srate|sfreq)(?:in)?(?:[kmg]?hz)?)"
    rf"|(?P<time_step>(?:dt|deltat|t(?:ime)?step|sampl(?:e|ing)(?:interval|period|time)|(?:x|wf)increment){_IN_SECONDS})"
    rf"|(?P<start_time>(?:starttime|t(?:ime)?(?:start|0|offset|begin)|start|xorigin|wfstartoffset){_IN_SECONDS}))"
)
Subject = frozenset[str]
Numbers = tuple[str, ...]


@dataclass(frozen=True)
class Rate:
    """The options that name a rate or a step, and a start. `depth` is the length of the path that states it."""

    options: dict[str, Any] = field(default_factory=dict)
    depth: int = -1

    def __bool__(self) -> bool:
        return self.depth >= 0


class Times:
    """An index of the times and rates in one input. A group may hold thousands of them."""

    def __init__(self, clocks: Clocks, roles: Roles) -> None:
        self.clocks, self.catalogue, self.roles = clocks, clocks.catalogue, roles
        self._groups: dict[str, _GroupTimes] = {}
        self._timing: dict[str, dict[str, dict[str, str]]] = {}

    def declared(self, node: Node) -> list[Node]:
        """The times among the node's dimensions and coordinates."""
        stated = (
            *node.dims,
            *self.catalogue.referred_to(node, "coordinates"),
            *self.catalogue.referred_to(node, "time"),
        )
        times = (
            as_far_as_written(self.catalogue.nodes[path], node) for path in stated if self.roles.get(path) is Role.TIME
        )
        return [time for time in times if fits(time, node)]

    def by_name(self, node: Node) -> list[Node]:
        """The fitting times from the nearest group that has any, those whose names go best with the node's first."""
        for group in groups_above(node.path):
            if fitting := self._in(group).fitting(node):
                return fitting
        return []

    def by_shape(self, node: Node) -> list[Node]:
        """The fitting series of floats in even steps beside the node, unless they only count."""
        beside = self._in(node.group)
        if beside.ramps is None:
            lines = (line for line in self.catalogue.near(node.group) if line.ndim == 1 and line.dtype.kind == "f")
            free = [line for line in lines if not unit_of(line) and self.roles[line.path] in (None, Role.GEOMETRY)]
            beside.ramps = [line for line in free if is_ramp(line) and line[1] - line[0] != 1]
        ramps = [line for line in beside.ramps if self.roles[line.path] is None or line.path in node.dims]
        siblings = NUMBER.sub("*", node.path) if node.ndim == 1 else None  # a channel that ramps is not their time
        return [line for line in ramps if fits(line, node) and NUMBER.sub("*", line.path) != siblings]

    def nearest(self, node: Node) -> Node | None:
        """A time in the node's group or above it, whatever its length."""
        return next((times[0] for group in groups_above(node.path) if (times := self._in(group).times)), None)

    def rate(self, node: Node) -> Rate:
        """From the nearest scope that gives each quantity. Keys may begin with the node's name, as in `ece_fs`."""
        prefix = "".join(words(node.name)[:1])
        options: dict[str, Any] = {}
        depth = -1
        for scope in (node.path, *groups_above(node.path)):
            timing = self._timing_of(scope)
            stated = timing.get("", {}) | timing.get(prefix, {})
            if depth < 0 and (kind := next((kind for kind in ("sample_rate", "time_step") if kind in stated), None)):
                options[kind], depth = stated[kind], len(scope)
            if "start_time" in stated:
                options.setdefault("start_time", stated["start_time"])
        return Rate(options, depth) if depth >= 0 else Rate()

    def unit_that_agrees(self, time: Node, node: Node, options: ArrayOptions) -> str | None:
        """If a stored time goes with the rate in `options`: the unit that this shows it to be in, or ""."""
        if time.ndim > 1 or not (stored := self.clocks.stored(time, node, options)) or stored.length < 2:
            return ""
        try:
            counted = self.clocks.counted(node, 2, options)
        except LayoutError:
            return ""
        step = np.median(np.diff(stored.time.read(0, min(stored.length, 32))))
        for power, unit in ((0, "s"), (1, "ms"), (2, "us"), (3, "ns"), (-1, ""), (-2, "")):
            if counted and abs(step / counted.step / 1000.0**power - 1) < 0.05:
                starts = (stored.first, stored.first / 1000.0**power)
                starts_alike = min(abs(start - counted.first) for start in starts) <= max(step, counted.step)
                return unit if options.start_time is None or starts_alike else None
        return None

    def _in(self, group: str) -> "_GroupTimes":
        if group not in self._groups:
            times = [node for node in self.catalogue.near(group) if self.roles[node.path] is Role.TIME]
            self._groups[group] = _GroupTimes(group, times)
        return self._groups[group]

    def _timing_of(self, scope: str) -> dict[str, dict[str, str]]:
        """By prefix and option, the names of the numbers that give a rate, a step or a start."""
        if scope not in self._timing:
            self._timing[scope] = defaultdict(dict)
            for key, fact in self.catalogue.facts(scope).items():
                found = _TIMING.fullmatch(key) if getattr(fact, "size", 1) == 1 else None
                if found and found.lastgroup and number_and_unit(value_of(fact)):
                    self._timing[scope][found["prefix"]].setdefault(found.lastgroup, key)
        return self._timing[scope]


class _GroupTimes:
    """The times near one group, by the numbers in their names and by what they are named for."""

    def __init__(self, group: str, times: list[Node]) -> None:
        self.group, self.times = group, times
        self.ramps: list[Node] | None = None
        self._by_numbers: dict[Numbers, dict[Subject, list[Node]]] = defaultdict(lambda: defaultdict(list))
        for time in times:
            self._by_numbers[self._numbers(time)][subject_of(time.name)].append(time)
        self._subjects = {word for time in times for word in subject_of(time.name)}

    def fitting(self, node: Node) -> list[Node]:
        numbers, subject = self._numbers(node), frozenset(words(node.path)) & self._subjects
        for count in range(len(numbers), -1, -1):
            alike = self._by_numbers.get(numbers[:count], {})
            namesakes = [time for time in alike.get(subject, ()) if fits(time, node)]
            if fitting := namesakes or [time for times in alike.values() for time in times if fits(time, node)]:
                break
        else:
            fitting = [time for time in self.times if fits(time, node)]

        def affinity(time: Node) -> tuple[int, int]:
            return len(subject_of(time.name) & subject), -len(subject_of(time.name) - subject)

        best = max(map(affinity, fitting), default=None)
        return [time for time in fitting if affinity(time) == best]

    def _numbers(self, node: Node) -> Numbers:
        return tuple(number.lstrip("0") for number in NUMBER.findall(node.path[len(self.group) :]))


@lru_cache(maxsize=4096)
def subject_of(name: str) -> Subject:
    """What a time is named for: `ece` in `ece_time_ms`."""
    return frozenset(words(name)).difference(TIME_WORDS, SECONDS)
