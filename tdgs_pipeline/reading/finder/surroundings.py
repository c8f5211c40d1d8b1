"""What lies around an array: its neighbours, their roles, and the facts that hold for it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from tdgs_pipeline.core.words import by_number, folded, vocabulary
from tdgs_pipeline.reading.finder.roles import Role, role_of
from tdgs_pipeline.reading.finder.shapes import PLAIN_SIGNALS, simplified
from tdgs_pipeline.reading.formats.imas import ids_of
from tdgs_pipeline.reading.tree import Node, Tree, child_of, groups_above, name_of, parent_of, plain_value

# Groups that describe their parent's arrays.
_ANNEXES = vocabulary(
    """time times timebase timebases axes axis coords coordinates dim dims meta metadata info header params
    parameters settings config acquisition"""
)


class Surroundings:
    """An index of a tree. Its nodes are in the order of their names, and `simplified`."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.nodes = {node.path: node for node in sorted(simplified(tree), key=lambda node: by_number(node.path))}
        self.roles = {path: role_of(node, tree) for path, node in self.nodes.items()}
        self.children: dict[str, list[str]] = defaultdict(list)
        self._near: dict[str, list[Node]] = defaultdict(list)
        self._lists: dict[str, dict[int, list[Node]]] = {}
        self._facts: dict[str, dict[str, Any]] = {}
        for path in {**tree.groups, **self.nodes}.keys() - {"/"}:
            self.children[parent_of(path)].append(path)
        for node in self.nodes.values():
            self._near[node.group].append(node)
            if _is_annex(node.group):
                self._near[parent_of(node.group)].append(node)
            for path in (*node.dims, *self.named_by(node, "coordinates"), *self.named_by(node, "ancillaryvariables")):
                if path != node.path and self.roles.get(path, Role.TEXT) is None:
                    self.roles[path] = Role.GEOMETRY
        if (signals := self.nodes.get(PLAIN_SIGNALS)) and signals.is_real and signals.ndim == 2 and signals.size:
            self.roles[PLAIN_SIGNALS] = None

    def near(self, group: str) -> list[Node]:
        """The arrays in a group, and in its groups of axes or metadata."""
        return self._near.get(group, [])

    def lists(self, group: str, length: int) -> list[Node]:
        """Those near a group that are lists of this length."""
        if group not in self._lists:
            self._lists[group] = defaultdict(list)
            for node in self.near(group):
                if node.ndim == 1 or (node.ndim and node.is_text):
                    self._lists[group][node.shape[0]].append(node)
        return self._lists[group][length]

    def ids_of(self, path: str) -> str:
        return ids_of(path, self.tree)

    def named_by(self, node: Node, key: str) -> list[str]:
        """The paths that an attribute of the node lists."""
        names = node.attrs.get(key)
        listed = names.split() if isinstance(names, str) else []
        return [name if name.startswith("/") else child_of(node.group, name) for name in listed]

    def lookup(self, name: str, start: str) -> Node | None:
        """The array with this path, or with this name in the nearest group above `start`."""
        paths = [name] if name.startswith("/") else (child_of(group, name) for group in groups_above(start))
        return next((self.nodes[path] for path in paths if path in self.nodes), None)

    def facts(self, group: str) -> dict[str, Any]:
        """A group's attributes, and as nodes its single values, under `folded` keys. See `fact_value`."""
        if group not in self._facts:
            annexes = [self.tree.groups.get(path, {}) for path in self.children[group] if _is_annex(path)]
            self._facts[group] = {
                **{key: value for attrs in annexes for key, value in attrs.items()},
                **{folded(node.name): node for node in self.near(group) if node.size == 1},
                **self.tree.groups.get(group, {}),
            }
        return self._facts[group]

    def facts_for(self, node: Node) -> Iterator[dict[str, Any]]:
        """From the node's own attributes to the facts of the root."""
        yield dict(node.attrs)
        yield from map(self.facts, groups_above(node.path))


def fact_value(fact: Any) -> Any:
    if not isinstance(fact, Node):
        return fact
    return plain_value(fact[()]) if fact.is_real else "".join(fact.texts()) if fact.is_text else None


def _is_annex(path: str) -> bool:
    return folded(name_of(path)) in _ANNEXES
