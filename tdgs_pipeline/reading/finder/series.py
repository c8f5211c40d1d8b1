"""A family of 1-D series as channels: their names and their times."""

import posixpath

from tdgs_pipeline.core.reading import ArrayOptions
from tdgs_pipeline.core.shot import numbered_channels
from tdgs_pipeline.reading.clock import Clock
from tdgs_pipeline.reading.finder.encoding import physical
from tdgs_pipeline.reading.finder.families import Family
from tdgs_pipeline.reading.finder.found import Found, mismatch
from tdgs_pipeline.reading.finder.names import listed_names, own_name
from tdgs_pipeline.reading.finder.surroundings import Surroundings
from tdgs_pipeline.reading.finder.times import Times
from tdgs_pipeline.reading.limits import LayoutError, check_array_size
from tdgs_pipeline.reading.samples import Stack
from tdgs_pipeline.reading.tree import Node, child_of, parent_of


def series_array(family: Family, times: Times, options: ArrayOptions) -> Found:
    around = times.around
    length = max(node.size for node in family.series if node)
    check_array_size(family.name, len(family.series), length)
    clocks = [_clock(node, times, options) if node else None for node in family.series]
    doubts = []
    for row, node in enumerate(family.series):
        if node is None or clocks[row]:
            continue
        time = times.nearest(node)
        shared = time and next((clock for clock in clocks if clock and clock.source == time.path), None)
        if shared and node.size < shared.length:
            clocks[row] = Clock(shared.time, node.size, shared.source, shared.unit)
            doubts.append(node.path)
        elif time and time.size != node.size and (any(clocks) or time.group in (node.group, family.own_paths[row])):
            raise mismatch(node, time)
        elif any(clocks) and not time:
            raise LayoutError(f"{node.path} has no time, though other channels of {family.name} have one.")
    home = posixpath.commonpath([parent_of(path) for path in family.own_paths])
    count = len(family.series)
    return Found(
        family.name,
        home,
        _names(family, home, around, options),
        Stack([node and physical(node, around, home, count, row) for row, node in enumerate(family.series)], length),
        tuple(clocks),
        family.series,
        family.own_paths,
        doubts=(f"shorter than their time, and taken to end early: {', '.join(doubts[:5])}.",) if doubts else (),
    )


def _clock(node: Node, times: Times, options: ArrayOptions) -> Clock | None:
    fitting = times.fitting(node, options)
    if not fitting:
        return times.counted(node, node.size, options)
    return times.stored(times.choose(node, fitting, options), options)


def _names(family: Family, home: str, around: Surroundings, options: ArrayOptions) -> tuple[str, ...]:
    """The names of the channels' own datasets or groups, unless those are mere indices."""
    count = len(family.own_paths)
    own = tuple(path.removeprefix(child_of(home, "")) for path in family.own_paths)
    if not options.names and not all(map(str.isdecimal, own)):
        return own
    if around.ids_of(home):
        own = numbered_channels(count)
    stated = [] if options.names else [own_name(path, around) for path in family.own_paths]
    if any(stated):
        return tuple(name or number for name, number in zip(stated, own, strict=True))
    return tuple(listed_names(child_of(home, "*"), count, around, options) or own)
