"""A 2-D array as channels: which axis is time, and what the rows are called."""

import re
from collections import defaultdict
from dataclasses import replace

from tdgs_pipeline.core.reading import ArrayOptions
from tdgs_pipeline.core.shot import MAX_CHANNELS, numbered_channels
from tdgs_pipeline.core.words import NUMBER, words
from tdgs_pipeline.reading.clock import Clock
from tdgs_pipeline.reading.finder.encoding import physical
from tdgs_pipeline.reading.finder.found import MIN_CHANNELS, MIN_UNTIMED_SAMPLES, Found, UntimedError, mismatch
from tdgs_pipeline.reading.finder.names import CHANNEL_WORDS, coordinate_names, listed_names
from tdgs_pipeline.reading.finder.ramps import is_ramp, rising_axes
from tdgs_pipeline.reading.finder.roles import TIME_WORDS, Role, role_by_name
from tdgs_pipeline.reading.finder.shapes import PLAIN_SIGNALS
from tdgs_pipeline.reading.finder.surroundings import Surroundings
from tdgs_pipeline.reading.finder.times import Times
from tdgs_pipeline.reading.limits import LayoutError, check_array_size
from tdgs_pipeline.reading.samples import Matrix, Picked
from tdgs_pipeline.reading.tree import ALL, Node, child_of, name_of
from tdgs_pipeline.reading.units import SECONDS

# With nothing else to go by, an axis this many times as long as the other is taken as time, with a warning.
LOPSIDED = 5
_SETTLE = "Give --machine a YAML file with `axis_order: channel-first` or `axis_order: time-first`."
_AXES_KEYS = ("dimensionlabels", "dims", "dimensions", "axes", "axisorder", "layout")
_LAST_NUMBER = re.compile(r"[0-9]+(?=[^0-9]*$)")
_SAMPLE_WORDS = TIME_WORDS | {"sample", "samples"}


def matrix_array(stored: Node, times: Times, options: ArrayOptions) -> Found:
    around = times.around
    fitting = times.fitting(stored, options)
    axis, doubts = _time_axis(stored, fitting, times, options)
    node = stored if axis == 1 else stored.transposed()
    count, length = node.shape
    check_array_size(node.path, count, length)
    names = _names(node, around, options)
    if names is None and node.path == PLAIN_SIGNALS and (listed := around.nodes.get("/channels")) and listed.size > 1:
        raise LayoutError(f"{node.path} has {count} channels but /channels has {listed.size} names.")

    rows = _channel_rows(node, names)
    clocks: tuple[Clock | None, ...]
    time_row = _time_row(node, names, has_time=bool(fitting))
    if time_row is not None:
        line = node.part((time_row, ALL), child_of(node.path, names[time_row] if names else "time"))
        around.tree.add_group(node.path)
        rows = [row for row in rows if row != time_row]
        clocks = (times.stored(replace(line, attrs={}), options),) * count
    elif fitting := [time for time in fitting if time.ndim == 2 or time.size == length]:
        clocks = _stored_clocks(times.choose(node, fitting, options), axis, count, times, options)
    else:
        clocks = (times.counted(node, length, options),) * count
        if not clocks[0]:
            _refuse_mismatch(node, times)

    matrix = Matrix(physical(node, around, node.group, count))
    channels = tuple(names[row] for row in rows) if names else numbered_channels(len(rows))
    return Found(
        node.path,
        node.path,
        channels,
        matrix if len(rows) == count else Picked(matrix, rows, length),
        tuple(clocks[row] for row in rows),
        (node,),
        is_time_first=axis == 0,
        left_out=tuple(names[row] for row in sorted(set(range(count)) - set(rows))) if names else (),
        groups=_diagnostics(channels) if "table" in node.attrs else {},
        doubts=doubts,
    )


def _time_axis(node: Node, fitting: list[Node], times: Times, options: ArrayOptions) -> tuple[int, tuple[str, ...]]:
    """Each kind of evidence, from the surest, narrows the axes that may be time."""
    if options.axis_order:
        return int(options.axis_order == "channel-first"), ()
    around = times.around
    evidence = (
        lambda axis: _axis_kind(node, axis, around) == "time",
        lambda axis: any(_runs_along(time, node, axis) for time in fitting),
        lambda axis: _axis_kind(node, 1 - axis, around) == "channel",
        lambda axis: node.path == PLAIN_SIGNALS and axis == 1 and node.shape[0] <= MAX_CHANNELS,
        lambda axis: listed_names(node.path, node.shape[1 - axis], around, options, node) is not None,
        lambda axis: node.shape[axis] > MAX_CHANNELS,
    )
    possible = [0, 1]
    for supports in evidence:
        possible = list(filter(supports, possible)) or possible
        if len(possible) == 1:
            return possible[0], ()
    longer = int(node.shape[1] > node.shape[0])
    if min(node.shape) > MAX_CHANNELS:
        check_array_size(node.path, *sorted(node.shape))
    is_timed = bool(fitting or (max(node.shape) >= MIN_UNTIMED_SAMPLES and times.counted(node, 1, options)))
    if not is_timed:
        _refuse_mismatch(node, times)
    if node.shape[longer] >= max(LOPSIDED * min(node.shape), MIN_UNTIMED_SAMPLES):
        return longer, (f"nothing says which axis of {node.path} is time, so the longer one is taken. {_SETTLE}",)
    message = f"the axis order of {node.path}, {node.shape[0]} x {node.shape[1]}, is ambiguous. {_SETTLE}"
    raise (LayoutError if is_timed else UntimedError)(message)


def _refuse_mismatch(node: Node, times: Times) -> None:
    """A matrix with no time of its own should have fitted the time beside it."""
    if (time := times.nearest(node)) and time.group == node.group:
        raise mismatch(node, time)


def _runs_along(time: Node, node: Node, axis: int) -> bool:
    if time.ndim == 1:
        return time.size == node.shape[axis]
    return axis in rising_axes(time)


def _axis_kind(node: Node, axis: int, around: Surroundings) -> str:
    """By the axis's coordinate or by its name: "time", "channel" or ""."""
    dim = node.dims[axis] if node.dims else ""
    if around.roles.get(dim) in (Role.TIME, Role.TEXT):
        return "time" if around.roles[dim] is Role.TIME else "channel"
    said = set(words(name_of(dim)))
    for stated in (node.attrs[key] for key in _AXES_KEYS if key in node.attrs):
        labels = stated if isinstance(stated, list) else re.split(r"\s+x\s+|[\s,;:]+", str(stated).strip("()[] "))
        if len(labels) == 2:
            said |= set(words(str(labels[axis])))
    return "time" if said & _SAMPLE_WORDS else "channel" if said & CHANNEL_WORDS else ""


def _names(node: Node, around: Surroundings, options: ArrayOptions) -> list[str] | None:
    count = node.shape[0]
    dim = node.dims[0] if node.dims and not options.names else ""
    labels = coordinate_names(dim, count, around)
    if labels and (around.roles[dim] is Role.TEXT or "table" in node.attrs):
        return labels
    return listed_names(node.path, count, around, options, node) or labels


def _channel_rows(node: Node, names: list[str] | None) -> list[int]:
    """A table may have columns for the plasma current or for error bars beside its channels."""
    rows = list(range(node.shape[0]))
    if names and "table" in node.attrs:
        for keep in (lambda name: role_by_name(name) is None, NUMBER.search):
            kept = [row for row in rows if keep(names[row])]
            rows = kept if len(kept) >= max(MIN_CHANNELS, len(rows) / 2) else rows
    return rows


def _diagnostics(columns: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    """Like series, the columns of a table belong together if their names differ only in the last number."""
    alike = defaultdict(list)
    for name in columns:
        alike[_LAST_NUMBER.sub("*", name)].append(name)
    families = {pattern: tuple(names) for pattern, names in alike.items() if len(names) >= MIN_CHANNELS}
    return families if len(families) > 1 else {}


def _time_row(node: Node, names: list[str] | None, has_time: bool) -> int | None:
    """The row that is no channel but the time."""
    if has_time or node.shape[0] < 2:
        return None
    for row, said in enumerate(map(words, names or ())):
        if said and said[0] in TIME_WORDS and SECONDS.keys() >= set(said[1:]) and rising_axes(node.part((row, ALL))):
            return row
    is_bare = not names and node.dtype.kind == "f" and node.path != PLAIN_SIGNALS
    return 0 if is_bare and is_ramp(node.part((0, ALL))) else None


def _stored_clocks(time: Node, axis: int, count: int, times: Times, options: ArrayOptions) -> tuple[Clock | None, ...]:
    if time.ndim == 1:
        clocks = (times.stored(time, options),) * count
    else:
        lines = time if axis == 1 else time.transposed()
        clocks = tuple(times.stored(lines.part((row, ALL)), options, row) for row in range(count))
    if not any(clocks):
        raise LayoutError(f"{time.path} has no value at its first sample.")
    return clocks
