"""Completing the options of one array. The user comes first, then the file, then its laboratory, and then a guess."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from tdgs_pipeline.core.reading import NONE, ArrayOptions
from tdgs_pipeline.core.shot import MAX_CHANNELS, numbered_channels
from tdgs_pipeline.core.words import NUMBER, words
from tdgs_pipeline.reading.layout import CHANNEL_NUMBER, MIN_UNTIMED_SAMPLES, Channels, rows_of
from tdgs_pipeline.reading.limits import LayoutError, check_array_size
from tdgs_pipeline.reading.record import as_names, stated_name, stored_names, time_name, time_row
from tdgs_pipeline.reading.shapes import PLAIN_SIGNALS, channel_first, is_ramp, rising_axes
from tdgs_pipeline.reading.suggestion.names import NameLists, diagnostics, other_columns
from tdgs_pipeline.reading.suggestion.roles import CHANNEL_WORDS, TIME_WORDS, Role, is_surely_time
from tdgs_pipeline.reading.suggestion.shot_ids import for_any_shot
from tdgs_pipeline.reading.suggestion.times import Rate, Times, subject_of
from tdgs_pipeline.reading.tree import ALL, Node, child_of, name_of
from tdgs_pipeline.reading.units import seconds_per_step, unit_of

# With nothing else to go by, an axis this many times as long as the other is taken as time, with a warning.
LOPSIDED = 5
_SETTLE_AXES = 'Give `axis_order="channel-first"` or `axis_order="time-first"`.'
_AXES_KEYS = ("dimensionlabels", "dims", "dimensions", "axes", "axisorder", "layout")
_UNITS_OF_PLACE = ("m", "cm", "mm", "ghz", "rad", "deg")
_SAMPLE_WORDS = TIME_WORDS | {"sample", "samples"}


class UntimedError(LayoutError):
    """Something that may be an array of channels has no time. `near_miss` is a time that is almost long enough."""

    def __init__(self, message: str, near_miss: str = "") -> None:
        super().__init__(message)
        self.near_miss = near_miss


class Draft:
    """`options` grow from those that the user gave. `hints` are the laboratory's.

    Attributes
    ----------
    guessed, doubts
        The options that were guessed, and a warning for each guess that could well change the result.
    times, shape
        The stored times that were chosen, and the (channels, samples) that result.
    """

    def __init__(self, channels: Channels, given: ArrayOptions, hints: ArrayOptions, index: Times, lists: NameLists):
        self.channels, self.options, self._given, self._hints = channels, given, given, hints
        self._index, self._lists, self._clocks, self._catalogue = index, lists, index.clocks, index.catalogue
        self.guessed: list[str] = []
        self.doubts: list[str] = []
        self.times: list[Node] = []
        self.shape = len(channels.nodes), max(node.size for node in channels.stored)

    @property
    def is_timed(self) -> bool:
        return bool(self.times) or self.options.has_rate

    def complete(self) -> None:
        if self.channels.matrix:
            self._complete_matrix(self.channels.matrix)
        else:
            self._complete_series()
        self._complete_units()
        for key in ("good_channels", "bad_channels"):
            if (name := getattr(self._hints, key)) and any(self._catalogue.named(name, self.channels.home)):
                self._fill(key, name)

    def _fill(self, key: str, value: Any, is_guess: bool = False, doubt: str = "") -> None:
        """Set an option, unless it is set. A `doubt` follows the array's name."""
        if getattr(self.options, key) in (None, {}):
            self.options = self.options.model_copy(update={key: value})
            self.guessed += [key] * (is_guess or bool(doubt))
            self.doubts += [f"{for_any_shot(self.channels.name)} {doubt}"] * bool(doubt)

    def _complete_matrix(self, stored: Node) -> None:
        times, rate, is_guess = self._timing(stored, 0)
        self._complete_axes(stored, times, bool(rate) or self.options.has_rate)
        node = channel_first(stored, self.options.axis_order == "time-first")
        self.shape = count, length = node.shape[0], node.shape[1]
        check_array_size(node.path, count, length)
        self._complete_names(node)
        times = [time for time in times if time.ndim > 1 or time.size == length]
        if time := self._preferred(stored, times, rate):
            self._use_times([time], is_guess)
        is_table = "table" in node.attrs
        if is_table or not time:
            names = stored_names(self._catalogue, self.channels, self.options, count)
            if not time:
                self._complete_without_time(node, names, rate)
            if names and is_table:
                self._complete_columns(names)

    def _complete_axes(self, node: Node, times: list[Node], has_rate: bool) -> None:
        """Each kind of evidence, from the surest, narrows the axes that may be time. The first two are declared."""
        if self.options.axis_order:
            return None
        last = node.ndim - 1
        evidence = (
            lambda axis: self._axis_kind(node, axis) == "time",
            lambda axis: self._axis_kind(node, last - axis) == "channel",
            lambda axis: any(t.size == node.shape[axis] if t.ndim == 1 else axis in rising_axes(t) for t in times),
            lambda axis: node.ndim == 2 and self._has_names(node, node.shape[last - axis]),
            lambda axis: node.path == PLAIN_SIGNALS and axis == last and bool(times),
            lambda axis: node.shape[axis] > MAX_CHANNELS,
        )
        possible = [0, last]
        for rank, supports in enumerate(evidence):
            if len(possible := list(filter(supports, possible)) or possible) == 1:
                is_guess = rank > 1 and (node.path, possible[0]) != (PLAIN_SIGNALS, last)
                return self._fill("axis_order", "channel-first" if possible[0] else "time-first", is_guess)
        short, long = sorted((node.shape[0], node.shape[-1]))
        if short > MAX_CHANNELS:
            check_array_size(node.path, short, long)
        is_timed = bool(times) or (has_rate and long >= MIN_UNTIMED_SAMPLES)
        if not is_timed and not self.options.time:
            self._refuse_mismatch(node)
        is_lopsided = long >= max(LOPSIDED * short, MIN_UNTIMED_SAMPLES)
        if node.path == PLAIN_SIGNALS and not (is_lopsided and node.shape[0] == long):
            return self._fill("axis_order", "channel-first")
        if not is_lopsided:
            shape = " x ".join(map(str, node.shape))
            message = f"the axis order of {node.path}, {shape}, is ambiguous. {_SETTLE_AXES}"
            raise (LayoutError if is_timed else UntimedError)(message)
        doubt = f"does not say which axis is time, so the longer one is taken. {_SETTLE_AXES}"
        return self._fill("axis_order", "time-first" if node.shape[0] == long else "channel-first", doubt=doubt)

    def _axis_kind(self, node: Node, axis: int) -> str:
        """By the axis's coordinate or by its name: "time", "channel" or ""."""
        dim = node.dims[axis] if node.dims else ""
        role = self._index.roles.get(dim)
        if role is Role.TIME:
            return "time"
        said = set(words(name_of(dim)))
        for stated in (node.attrs[key] for key in _AXES_KEYS if key in node.attrs):
            labels = stated if isinstance(stated, list) else re.split(r"\s+x\s+|[\s,;:]+", str(stated).strip("()[] "))
            said |= set(words(str(labels[axis]))) if len(labels) == node.ndim else set()
        if said & _SAMPLE_WORDS and role is not Role.TEXT:
            return "time"
        is_place = role and unit_of(self._catalogue.nodes[dim]) in _UNITS_OF_PLACE
        return "channel" if role is Role.TEXT or is_place or said & CHANNEL_WORDS else ""

    def _has_names(self, node: Node, count: int) -> bool:
        if self.options.names:
            return any(as_names(listed, count) for listed in self._catalogue.named(self.options.names, node.path))
        return bool(self._lists.beside(node.path, count))

    def _complete_names(self, node: Node) -> None:
        if self.options.names:
            return
        count = node.shape[0]
        coordinate = self._catalogue.nodes.get(node.dims[0]) if node.dims else None
        if coordinate and (self._index.roles[coordinate.path] is Role.TIME or not as_names(coordinate, count)):
            coordinate = None
        is_declared = coordinate and (coordinate.is_text or "table" in node.attrs)
        listed = coordinate if is_declared else self._lists.beside(node.path, count) or coordinate
        is_plain = node.path == PLAIN_SIGNALS
        if listed:
            name = self._catalogue.name_from(listed, node.path)
            self._fill("names", name, listed is not coordinate and not (is_plain and name == "channels"))
        elif is_plain and (plain := self._catalogue.nodes.get("/channels")) and plain.size > 1:
            raise LayoutError(f"{node.path} has {count} channels but /channels has {plain.size} names.")

    def _complete_without_time(self, node: Node, names: Sequence[str] | None, rate: Rate) -> None:
        """A matrix with no stored time beside it may hold one in a column, or state a rate."""
        is_open = self.options.time is None and not self.options.has_rate
        for at, name in enumerate(names or () if is_open else ()):
            if seconds_per_step(name) and rising_axes(node.part((at, ALL))):
                self._fill("time", name, is_guess=True)
        labels = names or numbered_channels(node.shape[0])
        is_bare = not names or ("table" in node.attrs and not NUMBER.search(names[0]))
        may_be_time = is_open and is_bare and not rate and node.dtype.kind == "f" and node.path != PLAIN_SIGNALS
        if may_be_time and node.shape[0] > 1 and is_ramp(node.part((0, ALL))):
            doubt = "has a first column in even steps, which is taken as its time. If it is a channel, give the "
            self._fill("time", labels[0], doubt=doubt + "machine file `time: none`.")
        if (row := time_row(self.options, labels)) is not None:
            self.times = [Node.holding(child_of(node.path, labels[row]), np.zeros(0))]
            self.shape = self.shape[0] - 1, self.shape[1]
        elif self.options.time not in (None, NONE) and not self.options.has_rate:
            raise UntimedError(f"has no time {self.options.time} that fits {node.path}, whose shape is {node.shape}.")
        elif is_open and not self._use_rate(rate):
            self._refuse_mismatch(node)
            self._use_no_time()

    def _complete_columns(self, names: Sequence[str]) -> None:
        time = time_row(self.options, names)
        columns = [name for row, name in enumerate(names) if row != time]
        times = [name for name in columns if seconds_per_step(name)]
        if others := (*times, *other_columns([name for name in columns if name not in times])):
            self._fill("leave_out", others, is_guess=True)
        left_out = rows_of(self.options.leave_out or (), columns)
        if groups := diagnostics([name for row, name in enumerate(columns) if row not in left_out]):
            self._fill("groups", groups, is_guess=True)

    def _complete_series(self) -> None:
        channels = self.channels
        check_array_size(channels.name, *self.shape)
        timings = {row: (node, *self._timing(node, row)) for row, node in enumerate(channels.nodes) if node}
        chosen = {row: self._preferred(node, times, rate) for row, (node, times, rate, _) in timings.items()}
        used = {time.path for time in chosen.values() if time}
        for row, (node, _, rate, _) in timings.items():
            if chosen[row] or self._given.time is not None or self.options.has_rate or self._use_rate(rate):
                continue
            if (time := self._index.nearest(node)) and time.path in used and node.size < time.size:
                chosen[row] = time
                self.doubts.append(
                    f"{for_any_shot(channels.name)} has series shorter than their time, taken to end early."
                )
            elif time and time.size != node.size and (used or time.group in (node.group, channels.channel_paths[row])):
                raise _mismatch(node, time)
        if any(chosen.values()):
            self._use_times(list(map(chosen.get, range(self.shape[0]))), any(timing[3] for timing in timings.values()))
        elif self.options.time not in (None, NONE) and not self.options.has_rate:
            raise UntimedError(f"has no time {self.options.time} that fits {channels.name}.")
        elif not self.options.has_rate:
            self._use_no_time()
        is_named = (
            not name_of(path).isdecimal() or stated_name(self._catalogue, path) for path in channels.channel_paths
        )
        if not any(is_named) and (listed := self._lists.beside(child_of(channels.home, "*"), self.shape[0])):
            self._fill("names", self._catalogue.name_from(listed, channels.home), is_guess=True)

    def _timing(self, node: Node, row: int) -> tuple[list[Node], Rate, bool]:
        """The stored times that may be the node's, a rate that competes with them, and whether they are a guess."""
        index = self._index
        if self._given.time is not None or self._given.has_rate:
            time = self._clocks.time_of(node, time_name(self.channels, self._given, row))
            return [time] if time else [], Rate(), False
        if declared := index.declared(node):
            return declared, Rate(), False
        hinted = [self._hints.time] if isinstance(self._hints.time, str) else self._hints.time or ()
        if times := [time for name in hinted if (time := self._clocks.time_of(node, name))]:
            return (
                [time for time in times if time[-1] - time[0] != time.size - 1 or time[0] > 1] or times,
                Rate(),
                False,
            )
        if self._hints.has_rate:
            names = self._hints.model_dump(include={"sample_rate", "time_step", "start_time"}, exclude_none=True)
            if all(any(self._catalogue.named(str(name), node.path)) for name in names.values()):
                return [], Rate(names, len(node.path)), False
        times, rate = index.by_name(node), index.rate(node)
        if rate:  # it outranks a time that is named for another array, or is only a ramp
            said = set(words(node.path))
            return [time for time in times if subject_of(time.name) <= said], rate, True
        return (
            times or index.by_shape(node),
            rate,
            (node.path, [time.path for time in times]) != (PLAIN_SIGNALS, ["/time"]),
        )

    def _preferred(self, node: Node, times: list[Node], rate: Rate) -> Node | None:
        """The one stored time. None if there is none, or the array's own rate contradicts it."""
        for other in times[1:]:
            if other.ndim == times[0].ndim == 1:
                one, another = (self._clocks.stored(time, node, self.options) for time in (times[0], other))
                if one and another and not one.begins_with(another):
                    raise LayoutError(
                        f"{node.path} could have the time {times[0].path} or {other.path}. "
                        f"Give the machine file `time: {times[0].name}`."
                    )
        if not times or not rate:
            return times[0] if times else None
        time = times[0]
        unit = self._index.unit_that_agrees(time, node, self.options.model_copy(update=rate.options))
        if unit and not self._clocks.stated_unit(time, node):
            self._fill("time_unit", unit)
        if unit is not None or (rate.depth <= len(time.group) and is_surely_time(time)) or rate.depth < len(time.group):
            return time
        if time.group == node.group:
            doubt = f"states a rate that {time.name} contradicts, and the rate is taken. If it is wrong, give the "
            self.doubts.append(f"{for_any_shot(self.channels.name)} {doubt}machine file `time: {time.name}`.")
        return None

    def _use_times(self, times: Sequence[Node | None], is_guess: bool) -> None:
        """One for each series, or one for a matrix. Times that the format itself declares need no name."""
        pairs = [
            (row, node, time) for row, (node, time) in enumerate(zip(self.channels.nodes, times, strict=True)) if node
        ]
        self.times = [time for time in times if time]
        if self.options.time is not None:
            return
        declared = (self._clocks.time_of(node, None) for _, node, _ in pairs)
        if all(one and time and one.path == time.path for one, (_, _, time) in zip(declared, pairs, strict=True)):
            return
        names = {row: self._catalogue.name_from(time, node.path) if time else NONE for row, node, time in pairs}
        first, numbers = pairs[0][0], self.channels.numbers
        head, _, tail = names[first].rpartition(numbers[first]) if numbers else ("", "", "")
        if len(set(names.values())) == 1:
            name: str | tuple[str, ...] = names[first]
        elif numbers and all(name == head + numbers[row] + tail for row, name in names.items()):
            name = head + CHANNEL_NUMBER + tail
        else:
            name = tuple(names.get(row, NONE) for row in range(len(times)))
        is_named = is_surely_time(self.times[0]) or not is_guess or self._index.roles[self.times[0].path] is Role.TIME
        doubt = f"has no time by name, so {self.times[0].name}, which rises evenly, is taken. Name it in the machine "
        self._fill("time", name, is_guess, "" if is_named else f"{doubt}file: `time: {self.times[0].name}`.")

    def _use_rate(self, rate: Rate) -> bool:
        for key, name in rate.options.items():
            self._fill(key, name, is_guess=name != getattr(self._hints, key))
        return bool(rate)

    def _use_no_time(self) -> None:
        doubt = "has no time, so its samples are counted as seconds from 0. Give the machine file its `sample_rate`."
        self._fill("time", NONE, doubt=doubt)

    def _complete_units(self) -> None:
        first, hints = self.channels.stored[0], self._hints
        if self.times and not self.options.time_unit and not self._clocks.stated_unit(self.times[0], first):
            self._fill("time_unit", hints.time_unit or "s", not hints.time_unit and first.path != PLAIN_SIGNALS)
        rate = self.options.sample_rate
        if isinstance(rate, str) and rate is not self._given.sample_rate:
            counted = next(
                (node for node in self.channels.stored if any(self._catalogue.named(rate, node.path))), first
            )
            if not self._clocks.stated_quantity(rate, counted.path)[1]:
                self._fill("rate_unit", hints.rate_unit or "Hz", not hints.rate_unit)

    def _refuse_mismatch(self, node: Node) -> None:
        """A matrix with no time of its own should have fitted the time beside it."""
        if (time := self._index.nearest(node)) and time.group == node.group:
            raise _mismatch(node, time)


def _mismatch(node: Node, time: Node) -> UntimedError:
    length = min(node.shape, key=lambda size: abs(size - max(time.shape)))
    if length == max(time.shape):
        return UntimedError(f"{node.path} has {length:,} channels, and no time that fits it. {_SETTLE_AXES}", time.path)
    return UntimedError(
        f"{node.path} has {length:,} samples but {time.path} has {max(time.shape):,}. "
        "Export both over the same interval.",
        time.path if max(time.shape) / 2 <= length <= 2 * max(time.shape) else "",
    )
