"""Shots on an MDSplus server. Every expression is one of the constants below: names travel as its arguments."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np
from mdsthin import Connection, Int32, exceptions
from numpy.typing import NDArray

from tdgs_pipeline.core.reading import Mdsplus
from tdgs_pipeline.core.words import by_number
from tdgs_pipeline.reading.limits import LayoutError, NoShotError, check_read_at_once
from tdgs_pipeline.reading.remote import UnreachableError
from tdgs_pipeline.reading.tree import Node, Tree
from tdgs_pipeline.reading.units import seconds_per

_OPEN_READ_ONLY = "TreeOpen($,$,1)"
_PROPERTY = "getnci($,$)"
_DATA = 'data(getnci($,"RECORD"))'
_AXIS = 'data(dim_of(getnci($,"RECORD"),$))'
_AXIS_UNIT = 'units_of(dim_of(getnci($,"RECORD"),$))'
_USAGE_ANY, _USAGE_NUMERIC, _USAGE_SIGNAL = 0, 5, 6


def open_shot(source: Mdsplus, shot: int, address: str) -> Tree:
    """Fetches all the samples at once, and leaves no connection open."""
    tree = Tree(address)
    tree.add_group("/", {"shot": str(shot)})
    with _opened(source, shot) as server:
        for array, patterns in source.nodes.items():
            signals = {name: server.signal(path) for name, path in server.channels(patterns).items()}
            _add_array(tree, f"/{array}", signals, is_wild=any(map(_is_wild, patterns)))
    return tree


def shot_stamp(source: Mdsplus, shot: int) -> object:
    """When each node was last written."""
    with _opened(source, shot) as server:
        return [server.listed(path, "TIME_INSERTED") for paths in source.nodes.values() for path in paths]


class _Server:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._bytes = connection, 0
        self._axis = np.empty(0)

    def listed(self, pattern: str, name: str) -> list[Any]:
        """One property of each node that a path matches."""
        with _about(pattern):
            return np.ravel(self._get(_PROPERTY, pattern, name)).tolist()

    def channels(self, patterns: tuple[str, ...]) -> dict[str, str]:
        """Names and paths, in the order given. A wildcard yields signals and filled numeric nodes, by their numbers."""
        paths = []
        for pattern in patterns:
            if not _is_wild(pattern):
                paths.append(pattern)
                continue
            matches = zip(*(self.listed(pattern, name) for name in ("FULLPATH", "USAGE", "LENGTH")), strict=True)
            wanted = (
                path.strip()
                for path, usage, length in matches
                if usage == _USAGE_SIGNAL or (usage in (_USAGE_ANY, _USAGE_NUMERIC) and length)
            )
            paths += sorted(wanted, key=by_number)
        steps = [re.split(r"[\\.:]+", path) for path in paths]
        parents = zip(*(path[:-1] for path in steps), strict=False)
        shared = len(list(takewhile(lambda level: len(set(level)) == 1, parents)))
        return {":".join(name[shared:]).strip(":"): path for name, path in zip(steps, paths, strict=True)}

    def signal(self, path: str) -> list[Node]:
        """A node's samples, followed by the coordinate of each of their axes. Nothing if it holds no data."""
        with _about(path):
            try:
                values = np.asarray(self._get(_DATA, path))
            except exceptions.TreeNODATA:
                return []
            self._count(values)
            nodes = [_node(values)]
            if values.dtype.kind in "fiu":
                # MDSplus numbers dimensions from the fastest.
                nodes += [self._coordinate(path, axis) for axis in reversed(range(values.ndim))]
            return nodes

    def _coordinate(self, path: str, axis: int) -> Node:
        try:
            values, unit = np.asarray(self._get(_AXIS, path, Int32(axis))), self._get(_AXIS_UNIT, path, Int32(axis))
        except exceptions.TdiBAD_INDEX:
            return _node(np.empty(0))
        if not np.array_equal(values, self._axis):  # most channels have the time of the one before
            self._axis = self._count(values)
        return _node(self._axis, unit)

    def _count(self, values: NDArray[Any]) -> NDArray[Any]:
        self._bytes += values.nbytes
        check_read_at_once("the shot", self._bytes, "Name fewer nodes.")
        return values

    def _get(self, expression: str, *arguments: object) -> Any:
        return self._connection.get(expression, *arguments).data()


@contextmanager
def _opened(source: Mdsplus, shot: int) -> Iterator[_Server]:
    try:
        with Connection(source.server, timeout=source.timeout_s) as connection:
            status = connection.get(_OPEN_READ_ONLY, source.tree, Int32(shot)).data()
            if not status & 1:
                error = exceptions.EXCEPTION_MAP.get(status, lambda: f"status {status}")()
                if isinstance(error, exceptions.TreeFOPENR | exceptions.TreeFILE_NOT_FOUND):
                    raise NoShotError(f"{source.server} cannot open this shot of the tree {source.tree} ({error}).")
                raise LayoutError(f"{source.server} cannot open the tree {source.tree} ({error}).")
            yield _Server(connection)
    except TimeoutError as error:
        wait = f"{source.timeout_s:g} s"
        raise UnreachableError(f"{source.server} did not answer within {wait}. `timeout_s` sets the wait.") from error
    except BrokenPipeError as error:
        raise LayoutError(f"{source.server} closed the connection.") from error
    except OSError as error:
        raise UnreachableError(f"cannot connect to {source.server}: {error.strerror or error}.") from error
    except exceptions.MdsException as error:
        raise LayoutError(f"{source.server} refused: {error}.") from error


@contextmanager
def _about(path: str) -> Iterator[None]:
    try:
        yield
    except exceptions.TreeNNF as error:
        raise LayoutError(f"has no node {path}.") from error
    except exceptions.MdsException as error:
        raise LayoutError(f"the node {path} cannot be read ({error}).") from error


def _is_wild(pattern: str) -> bool:
    return bool(set(pattern) & set("*?%~")) or "..." in pattern or ":::" in pattern


def _node(values: NDArray[Any], unit: object = "") -> Node:
    return replace(
        Node.holding("", values), attrs={"units": unit.strip()} if isinstance(unit, str) and unit.strip() else {}
    )


def _add_array(tree: Tree, group: str, signals: dict[str, list[Node]], is_wild: bool) -> None:
    filled = {name: nodes for name, nodes in signals.items() if nodes}
    if len(signals) == len(filled) == 1 and (nodes := next(iter(filled.values())))[0].ndim == 2:
        _add_signal(tree, group, *nodes)
        return
    series = [name for name, nodes in filled.items() if nodes[0].ndim == 1 and nodes[0].is_real]
    if not is_wild and (others := filled.keys() - series):
        raise LayoutError(f"the node {min(others)} is no series of numbers. A matrix needs an array of its own.")
    if not series:
        tree.unread[group] = "has no node with a series of numbers in this shot"
        return
    tree.add_group(group, {"channelgroup": True})
    template, time = filled[series[0]]
    for name, nodes in signals.items():
        if not nodes:  # a channel that was not recorded keeps its row
            _add_signal(tree, f"{group}/{name}", _node(np.broadcast_to(np.float32("nan"), template.shape)), time)
        elif nodes[0].ndim == 1 and nodes[0].is_real:
            _add_signal(tree, f"{group}/{name}", *nodes)


def _add_signal(tree: Tree, group: str, samples: Node, *coordinates: Node) -> None:
    """A series runs along time. In a matrix, only a unit tells which dimension does."""
    timed = [samples.ndim == 1 or bool(seconds_per(axis.attrs.get("units", ""))) for axis in coordinates]
    names = ["time" if is_time else "channel" for is_time in timed] if sum(timed) == 1 else ["dim1", "dim0"]
    for name, length, coordinate in zip(names, samples.shape, coordinates, strict=True):
        if name == "time" and coordinate.size:
            tree.add(replace(coordinate, path=f"{group}/time", attrs={**coordinate.attrs, "axis": "T"}))
        elif coordinate.shape == (length,):
            tree.add(replace(coordinate, path=f"{group}/{name}"))
    tree.add(replace(samples, path=f"{group}/data", dims=tuple(f"{group}/{name}" for name in names)))
