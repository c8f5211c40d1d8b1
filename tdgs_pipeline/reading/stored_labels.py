"""The labels that a shot file holds: `incorrect`, a list of good or bad channels, or IMAS validity."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.errors import TdgsWarning
from tdgs_pipeline.core.labels import CORRECT, INCORRECT, UNKNOWN, Labels
from tdgs_pipeline.core.shot import BLOCK_SAMPLES, MAX_CHANNELS, SAME_INSTANT, Shot
from tdgs_pipeline.core.timebase import UniformTime
from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.core.words import NUMBER, as_text, folded, words
from tdgs_pipeline.reading.clock import Clock, Clocks
from tdgs_pipeline.reading.encoding import decoded
from tdgs_pipeline.reading.formats.imas import ids_of
from tdgs_pipeline.reading.layout import MIN_CHANNELS, MIN_UNTIMED_SAMPLES, ArrayLayout, Channels
from tdgs_pipeline.reading.limits import LayoutError
from tdgs_pipeline.reading.record import Record
from tdgs_pipeline.reading.shapes import PLAIN_SIGNALS, channel_first
from tdgs_pipeline.reading.suggestion.selection import Selection
from tdgs_pipeline.reading.suggestion.shot_ids import for_any_shot
from tdgs_pipeline.reading.tree import ALL, Node, child_of, groups_above, parent_of

# IMAS: 0 and 1 are valid, -1 asks for a check by a person, and -2 or less is invalid.
IMAS_VALID, IMAS_INVALID = 0, -2
_GOOD = [f"{state}{what}" for state in ("good", "working", "valid") for what in ("channels", "chans", "chords", "ch")]
_BAD = [
    f"{state}{what}" for state in ("bad", "broken", "dead", "faulty") for what in ("channels", "chans", "chords", "ch")
]

Verdicts = NDArray[np.int8]
Codes = tuple[Node, Clock | None]


def fault_named(text: str) -> Fault | None:
    return Fault(text) if text in Fault.__members__.values() else None


class StoredLabels:
    """The labels of one input. A list labels one array, and never another that merely has as many channels."""

    def __init__(self, selection: Selection, clocks: Clocks) -> None:
        self.selection, self.clocks, self.catalogue = selection, clocks, clocks.catalogue
        self._rivals: dict[str, list[Channels]] = {}

    def of(self, layout: ArrayLayout, record: Record, shot: Shot, rows: Sequence[int]) -> Labels:
        """For some `rows` of the whole array. The first source that knows a channel decides."""
        incorrect = np.full(len(record.names), UNKNOWN, np.int8)
        for verdicts in self._sources(layout, record, shot):
            incorrect = np.where(incorrect == UNKNOWN, verdicts, incorrect).astype(np.int8)
            if (incorrect != UNKNOWN).all():
                break
        kinds, spans = (self._list(layout.channels, [name]) for name in ("plantedfault", "plantedspan"))
        texts = kinds.texts() if kinds and kinds.shape == incorrect.shape else []
        has_spans = spans and spans.is_real and spans.shape == (len(incorrect), 2)
        return Labels(
            incorrect[list(rows)],
            tuple(fault_named(texts[row]) for row in rows) if texts else None,
            decoded(spans)[()][list(rows)].astype(np.float64) if spans and has_spans else None,
        )

    def _sources(self, layout: ArrayLayout, record: Record, shot: Shot) -> Iterator[Verdicts]:
        channels, options, count = layout.channels, layout.options, len(record.names)
        for name, verdict in ((options.bad_channels, INCORRECT), (options.good_channels, CORRECT)):
            if name and not (named := next(self.catalogue.named(name, channels.home), None)):
                raise LayoutError(f"has no list {name}, which the machine file names as labels of {channels.name}.")
            if name and named:
                yield self._from_list(named, verdict, layout, record)
        listed = self._list(channels, ["incorrect"], count)
        if listed and channels.name == PLAIN_SIGNALS and listed.size != count:
            raise LayoutError(f"{PLAIN_SIGNALS} has {count} channels but /incorrect has {listed.size} labels.")
        flags = self._per_channel(listed, "incorrect", channels, record)
        if not np.isin(flags[~np.isnan(flags)], (INCORRECT, CORRECT, UNKNOWN)).all():
            raise LayoutError("`incorrect` must hold only 1 (incorrect), 0 (correct) or -1 (unknown).")
        yield np.nan_to_num(flags, nan=UNKNOWN).astype(np.int8)
        for names, verdict in (([*_BAD, "bads"], INCORRECT), (_GOOD, CORRECT)):
            if listed := self._list(channels, names):
                yield self._from_list(listed, verdict, layout, record)
        yield self._from_validity(layout, record, shot)

    def _from_list(self, listed: Node, verdict: int, layout: ArrayLayout, record: Record) -> Verdicts:
        """The channels that a list flags, names or numbers have the `verdict`, and the others the opposite one."""
        count, other = len(record.names), CORRECT + INCORRECT - verdict
        values = np.zeros(0) if listed.is_text else _numbers(listed)
        if len(values) == count > 2 and np.isin(values[~np.isnan(values)], (0, 1)).all():
            return np.select([values == 1, values == 0], [verdict, other], UNKNOWN).astype(np.int8)
        texts = [name.strip() for text in listed.texts() for name in text.split(",")] if listed.is_text else []
        entries = {*filter(None, texts), *map(as_text, values[~np.isnan(values)].tolist())}
        channels, first = layout.channels, layout.options.count_from
        if first is None:
            first = 0 if "0" in entries else 1 if str(count) in entries else self.catalogue.facts("/").get("countfrom")
        # Numbers are the channels' own if they have any, as names or in those of their datasets, and else positions.
        is_named = listed.is_text or (layout.options.names and all(map(str.isdecimal, record.names)))
        designations = record.names if is_named else [channels.numbers[row] for row in record.rows if channels.numbers]
        designations = designations if listed.is_text else [str(int(number)) for number in designations]
        if (
            not designations
            or not entries <= set(designations)
            or (layout.options.count_from is not None and not listed.is_text)
        ):
            designations = [str(row + (1 if first is None else first)) for row in range(count)]
            if unknown := entries - set(designations):
                raise LayoutError(f"{listed.path} lists {min(unknown)}, which is no channel of {channels.name}.")
            if entries and first is None:
                self._warn(listed, "is taken to count channels from 1. Settle it in the machine file: `count_from: 1`.")
        return np.array([verdict if name in entries else other for name in designations], np.int8)

    def _from_validity(self, layout: ArrayLayout, record: Record, shot: Shot) -> Verdicts:
        channels = layout.channels
        codes = self._per_channel(self._list(channels, ["validity"], len(record.names)), "validity", channels, record)
        if not ids_of(channels.home, self.catalogue.tree) and not (codes < 0).any():
            codes[:] = np.nan  # outside IMAS, 0 may well mean invalid
        labels = np.select([codes >= IMAS_VALID, codes <= IMAS_INVALID], [CORRECT, INCORRECT], UNKNOWN)
        if any(timed := list(self._timed_codes(layout, record))):
            over_time, has_codes = _compared_over_time(timed, shot)
            labels = np.where(has_codes, over_time, labels)
        return labels.astype(np.int8)

    def _timed_codes(self, layout: ArrayLayout, record: Record) -> Iterator[Codes | None]:
        channels = layout.channels
        if channels.matrix:
            codes = self._list(channels, ["validitytimed"], len(record.names))
            if codes and codes.is_real and codes.shape == channels.matrix.shape:
                lines = channel_first(decoded(codes), layout.options.axis_order == "time-first")
                yield from (
                    (lines.part((row, ALL)), clock) for row, clock in zip(record.rows, record.clocks, strict=True)
                )
            return
        for row, clock in zip(record.rows, record.clocks, strict=True):
            # Some IDSs keep the codes in a signal of their own, with a time of its own.
            paths = (
                f"{scope}/validity_timed{end}" for scope in _channel_scopes(channels, row) for end in ("", "/data")
            )
            codes = next(
                (node for node in map(self.catalogue.nodes.get, paths) if node and node.is_real and node.size), None
            )
            signal = channels.nodes[row]
            if codes and signal and (time := self.clocks.time_of(codes, None)):
                yield decoded(codes), self.clocks.stored(time, codes, layout.options)
            else:
                yield (decoded(codes), clock) if codes and signal and codes.shape == signal.shape else None

    def _per_channel(self, listed: Node | None, name: str, channels: Channels, record: Record) -> NDArray[np.float64]:
        """A list beside the array, or a value with each series; NaN where there is none."""
        if listed and listed.size == len(record.names):
            return _numbers(listed)
        values = np.full(len(record.names), np.nan)
        for at, row in enumerate(record.rows if channels.channel_paths else ()):
            scopes = [channels.path_of(row), *_channel_scopes(channels, row)]
            stated = next((facts[name] for facts in map(self.catalogue.facts, scopes) if name in facts), None)
            value = _numbers(stated)[0] if isinstance(stated, Node) and stated.size == 1 else stated
            values[at] = value if isinstance(value, int | float) else np.nan
        return values

    def _list(self, channels: Channels, names: Sequence[str], count: int | None = None) -> Node | None:
        """The list under one of these `folded` names that belongs to the array. With `count`, it has one entry each."""
        start = channels.home if channels.matrix else child_of(channels.home, "*")
        array_name = channels.name.removeprefix(parent_of(start)).strip("/")
        prefixes = dict.fromkeys(filter(None, (folded(array_name), "".join(words(array_name)[:1]))))
        for scope in (start, *groups_above(start)):
            facts = self.catalogue.facts(scope)
            for key in (key for prefix in (*prefixes, "") for name in names if (key := prefix + name) in facts):
                node = next(self.catalogue.named(child_of(scope, key), start), None)
                if node and (scope == start or key not in names or self._is_owner(channels, node, scope, count)):
                    return node
        return None

    def _is_owner(self, channels: Channels, listed: Node, group: str, count: int | None) -> bool:
        """By a shared dimension; or as `/signals`; or as the only array in the group, or else below it, that fits."""
        if channels.matrix and any(listed.dims) and any(channels.matrix.dims):
            return listed.dims[0] in channels.matrix.dims
        if group == "/" and PLAIN_SIGNALS in self.catalogue.nodes:
            return channels.name == PLAIN_SIGNALS
        if group not in self._rivals:
            found = filter(_is_sizeable, self.selection.discovered(self.catalogue.below(group)))
            self._rivals[group] = list({(_identity(other), other.stored[0].shape): other for other in found}.values())
        rivals = [*self._rivals[group], channels]
        rivals = [other for other in rivals if _group_of(other) == group] or rivals
        fitting = {
            _identity(other) for other in rivals if count is None or count in _counts(other) or other is channels
        }
        if len(fitting) > 1 and _identity(channels) in fitting and count in (None, listed.size):
            self._warn(listed, "could label several arrays, and is not used. Name it in the machine file's entry.")
        return fitting == {_identity(channels)}

    def _warn(self, listed: Node, doubt: str) -> None:
        warnings.warn(f"{self.catalogue.tree.file}: {for_any_shot(listed.path)} {doubt}", TdgsWarning, stacklevel=2)


def _identity(channels: Channels) -> str:
    """Equal for the same channels in several shots, and for several quantities of the same channels."""
    return NUMBER.sub("*", channels.channel_paths[0]) if channels.channel_paths else for_any_shot(channels.name)


def _group_of(channels: Channels) -> str:
    return channels.matrix.group if channels.matrix else channels.home


def _counts(channels: Channels) -> tuple[int, ...]:
    return channels.matrix.shape if channels.matrix else (len(channels.nodes),)


def _is_sizeable(channels: Channels) -> bool:
    return min(_counts(channels)) >= MIN_CHANNELS and max(channels.stored[0].shape) >= MIN_UNTIMED_SAMPLES


def _channel_scopes(channels: Channels, row: int) -> list[str]:
    """The groups that belong to one series alone, from the nearest."""
    return [group for group in groups_above(channels.path_of(row)) if len(group) >= len(channels.channel_paths[row])]


def _numbers(node: Node) -> NDArray[np.float64]:
    if node.dtype.kind not in "bfiu" or node.size > MAX_CHANNELS:
        raise LayoutError(f"{node.path} must hold numbers, one at most for each channel.")
    return decoded(replace(node, chunks=None))[()].astype(np.float64).ravel() if node.size else np.zeros(0)


def _compared_over_time(timed: Sequence[Codes | None], shot: Shot) -> tuple[Verdicts, NDArray[np.bool_]]:
    """A channel is incorrect if it is invalid at a time when most others are valid, or at all times while some are."""
    coded, ever_valid, ever_invalid, odd_out, doubted = np.zeros((5, len(timed)), dtype=bool)
    step = max(1, BLOCK_SAMPLES // len(timed))
    for start in range(*shot.span, step):
        times = shot.time.read(start, min(start + step, shot.span[1]))
        block = np.array([_held(*codes, times) if codes else times * np.nan for codes in timed])
        present, valid, invalid = ~np.isnan(block), block >= IMAS_VALID, block <= IMAS_INVALID
        others_valid = (2 * valid.sum(axis=0) > present.sum(axis=0) - 1) & valid.any(axis=0)
        coded |= present.any(axis=1)
        ever_valid |= valid.any(axis=1)
        ever_invalid |= invalid.any(axis=1)
        odd_out |= (invalid & others_valid).any(axis=1)
        doubted |= (present & ~valid & others_valid).any(axis=1)
    incorrect = odd_out | (ever_invalid & ~ever_valid & ever_valid.any())
    return np.select([incorrect, ever_valid & ~doubted], [INCORRECT, CORRECT], UNKNOWN).astype(np.int8), coded


def _held(codes: Node, clock: Clock | None, times: NDArray[np.float64]) -> NDArray[np.float64]:
    """The code in force at each time: that of the last instant not after it, and NaN outside the codes' record."""
    clock = clock or Clock(UniformTime(), codes.size, "")
    clock = clock.mended or clock
    later = times + SAME_INSTANT * min(clock.step, np.diff(times).min(initial=np.inf))
    first, stop = max(clock.count_before(later[0]) - 1, 0), max(clock.count_before(later[-1]), 1)
    places = np.searchsorted(clock.time.read(first, stop), later) - 1
    is_within = (places >= 0) & (later < clock.last + clock.step)
    return np.where(is_within | (clock.length == 1), codes[first:stop][places.clip(0)], np.nan)
