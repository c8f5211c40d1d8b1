"""How one input is to be read, with nothing left open."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property

from tdgs_pipeline.core.reading import ArrayOptions
from tdgs_pipeline.reading.tree import Node, parent_of

MIN_CHANNELS = 3
# A shorter list is taken for samples only if a stored time vouches for it.
MIN_UNTIMED_SAMPLES = 32
# In a glob or in the name of a time, the number of each channel.
CHANNEL_NUMBER = "{n}"
_RANGE = re.compile(r"([0-9]+)(?:\s*(?:[-:\u2013]|\.\.)\s*([0-9]+))?")


@dataclass(frozen=True, eq=False)
class Channels:
    """Where the samples of an array are stored.

    Attributes
    ----------
    name, glob
        What results call the array, and the value of `signals` that names exactly these channels.
    nodes
        The one matrix, or per channel its series or None.
    channel_paths, numbers
        For series, per channel the path that is that channel's alone, and the number in it if they are numbered.
    """

    name: str
    glob: str
    nodes: tuple[Node | None, ...]
    channel_paths: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()

    @cached_property
    def stored(self) -> list[Node]:
        return [node for node in self.nodes if node]

    @property
    def matrix(self) -> Node | None:
        return None if self.channel_paths else self.nodes[0]

    def path_of(self, row: int) -> str:
        """Where a channel's samples are, or for an empty channel where they would be."""
        if node := self.matrix or self.nodes[row]:
            return node.path
        filled = self.nodes.index(self.stored[0])
        return self.channel_paths[row] + self.stored[0].path.removeprefix(self.channel_paths[filled])

    @cached_property
    def home(self) -> str:
        """The path of the matrix, or of the group that holds all the series."""
        return (
            posixpath.commonpath([parent_of(path) for path in self.channel_paths]) if self.channel_paths else self.name
        )


@dataclass(frozen=True, eq=False)
class ArrayLayout:
    """`guessed` lists the options that neither the user nor the file gave. With a `problem` it cannot be read."""

    channels: Channels
    options: ArrayOptions
    shot_id: str = ""
    guessed: tuple[str, ...] = ()
    problem: str = ""


@dataclass(frozen=True, eq=False)
class Layout:
    """The arrays of an input.

    Attributes
    ----------
    passed_over
        By path, why a stored array is not read.
    doubts
        What the user should be warned of, in words that are the same for like inputs.
    unmatched
        The machine file's entries that name nothing here.
    """

    arrays: tuple[ArrayLayout, ...] = ()
    passed_over: Mapping[str, str] = field(default_factory=dict)
    doubts: tuple[str, ...] = ()
    unmatched: frozenset[str] = frozenset()
    laboratory: str = ""


def rows_named(pattern: str, channels: Sequence[str]) -> set[int]:
    """The rows with this name, else those that it matches as a glob, else those at this 1-based number or range."""
    for alike in (str.__eq__, fnmatchcase):
        if rows := {row for row, name in enumerate(channels) if alike(name, pattern)}:
            return rows
    numbers = _RANGE.fullmatch(pattern)
    return set(range(len(channels))[max(int(numbers[1]) - 1, 0) : int(numbers[2] or numbers[1])]) if numbers else set()


def rows_of(patterns: Sequence[str], channels: Sequence[str]) -> set[int]:
    rows_by_name = defaultdict(set)  # a layout may list thousands of names
    for row, name in enumerate(channels if patterns else ()):
        rows_by_name[name].add(row)
    return {row for pattern in patterns for row in rows_by_name.get(pattern) or rows_named(pattern, channels)}


def split_into_groups(groups: dict[str, tuple[str, ...]], channels: Sequence[str]) -> dict[str, list[int]]:
    """The rows of each group, and under "" those of none. A channel belongs to the first group that names it."""
    left = set(range(len(channels)))
    split = {}
    for name, patterns in groups.items():
        split[name] = sorted(rows_of(patterns, channels) & left)
        left -= set(split[name])
    return {name: rows for name, rows in (split | {"": sorted(left)}).items() if rows}
