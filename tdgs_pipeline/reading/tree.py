"""What every format is opened as: lazy arrays under slash-separated paths, with attributes."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.errors import InputError, TdgsError
from tdgs_pipeline.core.shot import MAX_CHANNELS
from tdgs_pipeline.core.words import as_text, folded
from tdgs_pipeline.reading.limits import MAX_OBJECTS, MAX_TEXT_BYTES, LayoutError

Index = tuple[int | slice, ...]
ALL = slice(None)


@dataclass(frozen=True, eq=False)
class Node:
    """One stored array, read on demand.

    Attributes
    ----------
    fetch
        Reads a block, given an integer or a slice for every axis.
    attrs
        Plain Python values under `folded` keys.
    dims
        Per axis, the path of its coordinate (which need not exist), or "". Empty if the format names no axes.
    chunk_mates
        For a view, how many such views lie side by side in each chunk.
    column_major
        Whether the first axis, and not the last, is the one that is contiguous in storage.
    identity
        Equal for two paths that are links to one array.
    row_of
        For a series that is the start of a row in a padded matrix: that matrix, and the row.
    """

    path: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    fetch: Callable[[Index], Any]
    attrs: Mapping[str, Any] = field(default_factory=dict)
    dims: tuple[str, ...] = ()
    chunks: tuple[int, ...] | None = None
    chunk_mates: int = 1
    column_major: bool = False
    stored_bytes: Callable[[], int] | None = None
    identity: Hashable = None
    row_of: "tuple[Node, int] | None" = None

    @classmethod
    def holding(cls, path: str, values: NDArray[Any]) -> "Node":
        return cls(path, values.shape, values.dtype, values.__getitem__, column_major=np.isfortran(values))

    @property
    def name(self) -> str:
        return name_of(self.path)

    @property
    def group(self) -> str:
        return parent_of(self.path)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_real(self) -> bool:
        return self.dtype.kind in "fiu"

    @property
    def is_text(self) -> bool:
        return self.dtype.kind in "SUTO"

    def __getitem__(self, index: int | slice | Index) -> NDArray[Any]:
        index = index if isinstance(index, tuple) else (index,)
        return np.asarray(self.fetch(index + (ALL,) * (self.ndim - len(index))))

    def texts(self) -> list[str]:
        """The entries as text, or none if there are too many or they are too long to be names."""
        spelled_out = self.dtype == "S1" and self.ndim == 2
        count, width = self.shape if spelled_out else (self.size, self.dtype.itemsize)
        if not 0 < count <= MAX_CHANNELS or width > MAX_TEXT_BYTES:
            return []
        entries = [row.tobytes() for row in self[()]] if spelled_out else self[()].ravel().tolist()
        return list(_as_texts(tuple(entries)))

    def part(self, index: Index, path: str | None = None) -> "Node":
        """A lazy view, given for every axis an integer, or a slice with no step."""
        spans = {
            axis: range(self.shape[axis])[choice] for axis, choice in enumerate(index) if isinstance(choice, slice)
        }

        def fetch(inner: Index) -> Any:
            outer = list(index)
            for (axis, span), choice in zip(spans.items(), inner, strict=True):
                chosen = span[choice]
                outer[axis] = slice(chosen.start, chosen.stop, chosen.step) if isinstance(chosen, range) else chosen
            return self.fetch(tuple(outer))

        return replace(
            self,
            path=path or self.path,
            shape=tuple(map(len, spans.values())),
            fetch=fetch,
            dims=self.dims and tuple(self.dims[axis] for axis in spans),
            chunks=self.chunks and tuple(self.chunks[axis] for axis in spans),
            chunk_mates=math.prod(size for axis, size in enumerate(self.chunks or ()) if axis not in spans),
            identity=self.identity and (self.identity, str(index)),
            row_of=None,
        )

    def transposed(self) -> "Node":
        return replace(
            self,
            shape=self.shape[::-1],
            fetch=lambda index: np.asarray(self.fetch(index[::-1])).T,
            dims=self.dims[::-1],
            chunks=self.chunks and self.chunks[::-1],
            column_major=not self.column_major,
        )


@dataclass(eq=False)
class Tree:
    """The arrays and groups of one input.

    Attributes
    ----------
    unread
        The paths that cannot or must not be read, each with the reason.
    linked
        The other files that arrays are stored in.
    is_growing
        Whether a program is still appending to it. The nodes stay as long as they were on opening.
    """

    file: Path | str
    nodes: dict[str, Node] = field(default_factory=dict)
    groups: dict[str, Mapping[str, Any]] = field(default_factory=lambda: {"/": {}})
    unread: dict[str, str] = field(default_factory=dict)
    linked: set[Path] = field(default_factory=set)
    is_growing: bool = False

    def add(self, node: Node) -> None:
        """Add an array. A table becomes a group of its columns, and dates and durations become seconds."""
        if node.dtype.names:
            for column in node.dtype.names:
                self.add(_column(node, column))
            return
        self.add_group(node.group)
        self.nodes[node.path] = _guarded(_in_seconds(node) if node.dtype.kind in "mM" else node, self.file)

    def add_group(self, path: str, attrs: Mapping[str, Any] | None = None) -> None:
        if len(self.nodes) + len(self.groups) + len(self.unread) >= MAX_OBJECTS:
            raise LayoutError(f"holds more arrays and groups than the limit of {MAX_OBJECTS:,}.")
        if path not in self.groups:
            self.add_group(parent_of(path))
        self.groups[path] = attrs or self.groups.get(path, {})

    def take(self, group: str) -> dict[str, Node]:
        """Remove all that lies below a group, and return its arrays by their paths from there."""
        prefix = child_of(group, "")
        for path in [path for path in self.groups if path.startswith(prefix) and path != "/"]:
            del self.groups[path]
        return {path[len(prefix) :]: self.nodes.pop(path) for path in list(self.nodes) if path.startswith(prefix)}


def parent_of(path: str) -> str:
    return path.rpartition("/")[0] or "/"


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def child_of(group: str, name: object) -> str:
    return f"{group.rstrip('/')}/{name}"


def groups_above(path: str) -> Iterator[str]:
    """From the nearest to the root."""
    while path != "/":
        path = parent_of(path)
        yield path


def plain_attrs(attrs: Mapping[str, Any]) -> dict[str, Any]:
    return {folded(as_text(key)): plain_value(value) for key, value in attrs.items()}


def plain_value(value: Any) -> Any:
    """A number, a string or a list of them. A list of one is that one."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.ravel().tolist()
    if isinstance(value, list):
        return plain_value(value[0]) if len(value) == 1 else [plain_value(entry) for entry in value]
    return as_text(value) if isinstance(value, bytes | str) else value


@contextmanager
def library_errors(file: Path | str, what: str) -> Iterator[None]:
    """Around calls into a format's library, which meets a damaged file with almost any kind of exception."""
    try:
        yield
    except (TdgsError, LayoutError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        raise InputError(f"{file}: {what}: {cause}.") from error


@lru_cache(maxsize=8)  # shot after shot has the same names
def _as_texts(entries: tuple[object, ...]) -> list[str]:
    """Without padding, be it spaces or what follows the end of a C string."""
    return [as_text(entry.partition(b"\0")[0] if isinstance(entry, bytes) else entry).strip() for entry in entries]


def _guarded(node: Node, file: Path | str) -> Node:
    def fetch(index: Index) -> Any:
        try:
            return node.fetch(index)
        except Exception:
            with library_errors(file, f"{node.path} is damaged"):
                raise

    return replace(node, fetch=fetch)


def _column(table: Node, name: str) -> Node:
    kind = table.dtype[name]
    return Node(
        child_of(table.path, name),
        table.shape + kind.shape,
        kind.base,
        lambda index: np.asarray(table.fetch(index[: table.ndim]))[name][(..., *index[table.ndim :])],
        table.attrs,
    )


def _in_seconds(node: Node) -> Node:
    def fetch(index: Index) -> Any:
        origin = node.fetch((0,) * node.ndim) if node.dtype.kind == "M" else np.timedelta64(0, "s")
        return (node.fetch(index) - origin) / np.timedelta64(1, "s")

    return replace(node, dtype=np.dtype(np.float64), fetch=fetch, attrs={"units": "s", "axis": "T"})
