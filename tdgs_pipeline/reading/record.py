"""Reading an array as its layout says. Nothing is guessed here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tdgs_pipeline.core.reading import NONE, ArrayOptions
from tdgs_pipeline.core.shot import MAX_CHANNELS, Samples, numbered_channels
from tdgs_pipeline.core.words import as_text
from tdgs_pipeline.reading.catalogue import Catalogue, value_of
from tdgs_pipeline.reading.clock import Clock, Clocks
from tdgs_pipeline.reading.encoding import physical
from tdgs_pipeline.reading.formats.imas import ids_of
from tdgs_pipeline.reading.layout import CHANNEL_NUMBER, Channels, rows_named, rows_of
from tdgs_pipeline.reading.limits import LARGE_BYTES, MAX_COMPRESSION, LayoutError, check_array_size
from tdgs_pipeline.reading.samples import Matrix, Picked, Stack
from tdgs_pipeline.reading.shapes import channel_first
from tdgs_pipeline.reading.tree import ALL, Node, child_of


@dataclass(frozen=True, eq=False)
class Record:
    """The channels of an array, each on its own clock, or all on None if there is no time.

    `rows` says which of the stored rows they are, as a table may also hold its time and other columns.
    """

    names: tuple[str, ...]
    samples: Samples
    clocks: Sequence[Clock | None]
    rows: Sequence[int]


def read_record(clocks: Clocks, channels: Channels, options: ArrayOptions) -> Record:
    catalogue = clocks.catalogue
    if channels.matrix:
        node = channel_first(channels.matrix, options.axis_order == "time-first")
        count, length = node.shape
    else:
        count, length = len(channels.nodes), max(node.size for node in channels.stored)
    check_array_size(channels.name, count, length)
    _check_written(channels)
    names = stored_names(catalogue, channels, options, count)
    labels = names or numbered_channels(count)
    dropped = rows_of(options.leave_out or (), labels)
    samples: Samples
    if channels.matrix:
        samples = Matrix(physical(node, catalogue, node.group, count))
        time = clocks.time_of(channels.matrix, time_name(channels, options, 0))
        if not time and (row := time_row(options, labels)) is not None:
            time = replace(node.part((row, ALL), child_of(node.path, labels[row])), attrs={})
            dropped.add(row)
        channel_clocks = _matrix_clocks(clocks, node, time, options)
    else:
        series = [
            node and physical(node, catalogue, channels.home, count, row) for row, node in enumerate(channels.nodes)
        ]
        padded = _padded(channels, length)
        samples = Stack(series, length, padded and physical(padded, catalogue, channels.home, count))
        channel_clocks = _series_clocks(clocks, channels, options)
    rows = [row for row in range(count) if row not in dropped]
    if not rows:
        raise LayoutError(f"{channels.name} has no channel that is not left out.")
    kept = tuple(names[row] for row in rows) if names else numbered_channels(len(rows))
    return Record(
        kept, Picked(samples, rows, length) if dropped else samples, [channel_clocks[row] for row in rows], rows
    )


def stored_names(catalogue: Catalogue, channels: Channels, options: ArrayOptions, count: int) -> Sequence[str] | None:
    """The list that `names` gives. Without one, series are called after their own datasets or groups."""
    if options.names:
        lists = list(catalogue.named(options.names, channels.home))
        if not lists:
            raise LayoutError(f"has no list of names {options.names} for {channels.name}.")
        if names := next(filter(None, (as_names(node, count) for node in lists)), None):
            return names
    if channels.matrix:
        return None
    steps = [path.removeprefix(child_of(channels.home, "")) for path in channels.channel_paths]
    if not all(map(str.isdecimal, steps)):
        return steps
    first = 1 if ids_of(channels.home, catalogue.tree) else 0
    return [
        stated_name(catalogue, path) or (str(int(step) + 1) if first else step)
        for path, step in zip(channels.channel_paths, steps, strict=True)
    ]


def stated_name(catalogue: Catalogue, channel_path: str) -> str:
    """The name that a channel's group states for it, or ""."""
    facts = catalogue.facts(channel_path) if channel_path in catalogue.tree.groups else {}
    stated = (value_of(facts.get(key)) for key in ("name", "identifier"))
    return next((name for name in stated if isinstance(name, str) and name), "")


def as_names(node: Node, count: int) -> list[str] | None:
    """A list of `count` texts or whole numbers, or one text with commas between them."""
    if node.is_real and node.shape == (count,) and count <= MAX_CHANNELS:
        numbers = node[()].tolist()
        return list(map(as_text, numbers)) if all(number % 1 == 0 for number in numbers) else None
    names = node.texts() if node.is_text and (node.shape[:1] == (count,) or node.size == 1) else []
    if len(names) == 1 < count:
        names = [name.strip() for name in names[0].split(",")]
    return names if len(names) == count else None


def time_name(channels: Channels, options: ArrayOptions, row: int) -> str | None:
    if isinstance(options.time, tuple):
        if len(options.time) != len(channels.nodes):
            raise LayoutError(
                f"{channels.name} has {len(channels.nodes)} series, but `time` lists {len(options.time)}."
            )
        return options.time[row]
    if options.time is None and options.has_rate:
        return NONE
    return options.time and options.time.replace(CHANNEL_NUMBER, channels.numbers[row] if channels.numbers else "")


def time_row(options: ArrayOptions, names: Sequence[str]) -> int | None:
    """The row of a matrix that `time` names."""
    rows = rows_named(options.time, names) if isinstance(options.time, str) else set()
    return rows.pop() if len(rows) == 1 else None


def _padded(channels: Channels, length: int) -> Node | None:
    """The matrix whose first rows are just these series."""
    matrix, _ = channels.stored[0].row_of or (None, 0)
    is_whole = all(node.row_of == (matrix, row) for row, node in enumerate(channels.nodes) if node)
    fits = matrix and is_whole and matrix.shape[0] >= len(channels.nodes)
    return matrix.part((slice(len(channels.nodes)), slice(length))) if matrix and fits else None


def _matrix_clocks(clocks: Clocks, node: Node, time: Node | None, options: ArrayOptions) -> list[Clock | None]:
    count, length = node.shape
    if time is None:
        return [_counted(clocks, node, length, options, options.time)] * count
    if time.ndim == 1 and time.size != length:
        raise LayoutError(f"{node.path} is said to be {options.axis_order}, but then {time.path} does not fit it.")
    if time.ndim == 1:
        found = [clocks.stored(time, node, options)] * count
    else:
        lines = channel_first(time, options.axis_order == "time-first")
        found = [clocks.stored(lines.part((row, ALL)), node, options, row) for row in range(count)]
    if not any(found):
        raise LayoutError(f"{time.path} has no value at its first sample.")
    return found


def _series_clocks(clocks: Clocks, channels: Channels, options: ArrayOptions) -> list[Clock | None]:
    found: list[Clock | None] = [None] * len(channels.nodes)
    misfits, untimed = [], []
    for row, node in enumerate(channels.nodes):
        name = time_name(channels, options, row)
        if node and (time := clocks.time_of(node, name)):
            clock = clocks.stored(time, node, options)
            found[row] = replace(clock, length=node.size) if clock and node.size < clock.length else clock
            misfits += [f"{node.path} has {node.size:,} samples but {time.path} has {time.size:,}."] * (
                time.size > node.size
            )
        elif node:
            found[row] = _counted(clocks, node, node.size, options, name)
            untimed += [] if found[row] else [node.path]
    if len(misfits) == len(channels.stored):
        raise LayoutError(misfits[0])
    if untimed and any(found):
        raise LayoutError(f"{untimed[0]} has no time that fits, though other channels of {channels.name} have one.")
    return found


def _counted(clocks: Clocks, node: Node, length: int, options: ArrayOptions, sought: object) -> Clock | None:
    if sought not in (None, NONE) and not options.has_rate:
        raise LayoutError(f"has no time {sought} that fits {node.path}, whose shape is {node.shape}.")
    return clocks.counted(node, length, options)


def _check_written(channels: Channels) -> None:
    declared = sum(node.size * node.dtype.itemsize for node in channels.stored)
    if declared > LARGE_BYTES:
        stored = sum(node.stored_bytes() if node.stored_bytes else math.inf for node in channels.stored)
        if stored * MAX_COMPRESSION < declared:
            raise LayoutError(
                f"{channels.name} declares {declared:,} bytes but stores {stored:,}: it was never written."
            )
