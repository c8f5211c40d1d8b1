"""What every format is opened as: arrays under slash-separated paths, with attributes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(eq=False)
class Node:
    """One stored array. `values` has a shape and a dtype, and is read by slicing."""

    path: str
    values: Any
    attrs: Mapping[str, Any] = field(default_factory=dict)


@dataclass(eq=False)
class Tree:
    nodes: dict[str, Node] = field(default_factory=dict)
    groups: dict[str, Mapping[str, Any]] = field(default_factory=dict)
