"""How one input is to be read, with nothing left open."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from tdgs_pipeline.core.reading import ArrayOptions
from tdgs_pipeline.reading.tree import Node, parent_of

MIN_CHANNELS = 3
# A shorter list is taken for samples only if a stored time vouches for it.
MIN_UNTIMED_SAMPLES = 32
# In a glob or in the name of a time, the number of each channel.
CHANNEL_NUMBER = "{n}"


@dataclass(frozen=True, eq=False)
class Channels:
    """Where the samples of an array are stored.

    Attributes
    ----------
    name, glob
        What results call the array, and the value of `signals` that names exactly these channels.
    nodes
        The one matrix, or per channel its series or None.
    own_paths, numbers
        For series, per channel the path that is that channel's alone, and the number in it if they are numbered.
    """

    name: str
    glob: str
    nodes: tuple[Node | None, ...]
    own_paths: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()

    @cached_property
    def stored(self) -> list[Node]:
        return [node for node in self.nodes if node]

    @property
    def matrix(self) -> Node | None:
        return None if self.own_paths else self.nodes[0]

    def path_of(self, row: int) -> str:
        """Where a channel's samples are, or for an empty channel where they would be."""
        if node := self.matrix or self.nodes[row]:
            return node.path
        filled = self.nodes.index(self.stored[0])
        return self.own_paths[row] + self.stored[0].path.removeprefix(self.own_paths[filled])

    @cached_property
    def home(self) -> str:
        """The path of the matrix, or of the group that holds all the series."""
        return posixpath.commonpath([parent_of(path) for path in self.own_paths]) if self.own_paths else self.name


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
