"""A tree, indexed for finding arrays and attributes by name or by glob."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from itertools import takewhile
from typing import Any

import numpy as np

from tdgs_pipeline.core.shot import MAX_CHANNELS
from tdgs_pipeline.core.words import by_number, folded, vocabulary
from tdgs_pipeline.reading.shapes import simplified
from tdgs_pipeline.reading.tree import Node, Tree, child_of, groups_above, name_of, parent_of, plain_value

# Groups that describe their parent's arrays.
_ANNEXES = vocabulary(
    """time times timebase timebases axes axis coords coordinates dim dims meta metadata info header params
    parameters settings config acquisition"""
)


class Catalogue:
    """The nodes are `simplified`, and in the order of their names."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.nodes = {node.path: node for node in sorted(simplified(tree), key=lambda node: by_number(node.path))}
        self._children: dict[str, list[str]] = defaultdict(list)
        self._facts: dict[str, dict[str, Any]] = {}
        for path in sorted({**tree.groups, **self.nodes}.keys() - {"/"}):
            self._children[parent_of(path)].append(path)

    def children(self, group: str, prefix: str = "") -> list[str]:
        """The paths in a group whose names begin with `prefix`."""
        paths, start = self._children.get(group, []), child_of(group, prefix)
        later = (paths[at] for at in range(bisect_left(paths, start), len(paths)))
        return list(takewhile(lambda path: path.startswith(start), later))

    def below(self, path: str) -> Iterator[Node]:
        """The array at this path, or all those under it."""
        if path in self.nodes:
            yield self.nodes[path]
        for child in self.children(path):
            yield from self.below(child)

    def near(self, group: str) -> list[Node]:
        """The arrays in a group's groups of axes or metadata, and then its own."""
        paths = [path for annex in self._annexes(group) for path in self.children(annex)] + self.children(group)
        return [self.nodes[path] for path in paths if path in self.nodes]

    def matching(self, glob: str, most: int | None = None) -> list[str]:
        """A glob that starts with a slash must match the whole path, and any other its last steps."""
        found = ["/"] if glob.startswith("/") else list(self._children)
        for step in glob.strip("/").split("/"):
            found = [path for group in found for path in self._children_like(group, step)][:most]
        return sorted(found, key=by_number)

    def facts(self, path: str) -> Mapping[str, Any]:
        """An array's attributes, or a group's attributes and nodes, under `folded` keys. See `value_of`."""
        if path in self.nodes:
            return self.nodes[path].attrs
        if path not in self._facts:
            self._facts[path] = {
                **{key: value for annex in self._annexes(path) for key, value in self.tree.groups[annex].items()},
                **{folded(node.name): node for node in self.near(path)},
                **self.tree.groups.get(path, {}),
            }
        return self._facts[path]

    def facts_from(self, path: str) -> Iterator[Mapping[str, Any]]:
        """From a path's own facts to those of the root."""
        return map(self.facts, (path, *groups_above(path)))

    def named(self, name: str, start: str) -> Iterator[Node]:
        """The arrays and attributes that a path or a name may mean, from the nearest to `start`."""
        for scope in ["/"] if name.startswith("/") else (start, *groups_above(start)):
            path = child_of(scope, name.lstrip("/"))
            fact = self.nodes.get(path) or self.facts(parent_of(path)).get(folded(name_of(path)))
            if isinstance(fact, Node):
                yield fact
            elif _is_array(fact):
                yield Node.holding(path, np.array(fact))

    def name_from(self, node: Node, start: str) -> str:
        """The shortest name that means this node from `start`."""
        prefixes = (child_of(scope, "") for scope in (start, *groups_above(start)))
        name = node.path.removeprefix(next(filter(node.path.startswith, prefixes)))
        return name if next(self.named(name, start), node).path == node.path else node.path

    def referred_to(self, node: Node, key: str) -> list[str]:
        """The paths that an attribute of the node lists."""
        names = node.attrs.get(key)
        listed = names.split() if isinstance(names, str) else []
        return [name if name.startswith("/") else child_of(node.group, name) for name in listed]

    def _annexes(self, group: str) -> list[str]:
        return [path for path in self.children(group) if path in self.tree.groups and folded(name_of(path)) in _ANNEXES]

    def _children_like(self, group: str, pattern: str) -> list[str]:
        if (literal := child_of(group, pattern)) in self.nodes or literal in self.tree.groups:
            return [literal]
        alike = self.children(group, re.split(r"[*?\[]", pattern)[0])
        return [path for path in alike if fnmatchcase(name_of(path), pattern)]


def value_of(fact: Any) -> Any:
    """An attribute as it is, and a small array as an attribute would hold it."""
    if not isinstance(fact, Node):
        return fact
    if fact.is_text:
        return plain_value(fact.texts())
    return plain_value(fact[()]) if fact.dtype.kind in "bfiu" and fact.size <= MAX_CHANNELS else None


def _is_array(value: object) -> bool:
    return all(isinstance(entry, str | int | float) for entry in (value if isinstance(value, list) else [value]))
