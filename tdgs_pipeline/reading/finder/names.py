"""The names of channels."""

import numpy as np

from tdgs_pipeline.core.reading import ArrayOptions
from tdgs_pipeline.core.shot import MAX_CHANNELS
from tdgs_pipeline.core.words import as_text, vocabulary, words
from tdgs_pipeline.reading.finder.roles import GENERIC, Role
from tdgs_pipeline.reading.finder.surroundings import Surroundings, fact_value
from tdgs_pipeline.reading.limits import LayoutError
from tdgs_pipeline.reading.tree import Node, groups_above

CHANNEL_WORDS = vocabulary("ch chn chan chans channel channels chord chords detector detectors probe probes columns")
_NAME_WORDS = CHANNEL_WORDS | vocabulary("name names label labels id ids identifier tag tags chnames")
_NUMBER_WORDS = CHANNEL_WORDS | vocabulary("used number numbers no num nr id ids list")
_NOT_NAMES = vocabulary("unit units fault description comment comments type kind status")
_NAME_KEYS = ("channelnames", "channels", "names", "chnames", "channellabels", "labels", "columns")


def listed_names(
    path: str, count: int, around: Surroundings, options: ArrayOptions, node: Node | None = None
) -> list[str] | None:
    """A stored list of `count` names for the array at `path`."""
    if options.names:
        stored = around.lookup(options.names, path)
        if stored is None:
            raise LayoutError(f"has no list of names {options.names} for {path}.")
        return _sized(stored, count)
    for attrs in ([node.attrs] if node else []) + [around.tree.groups[next(groups_above(path))]]:
        for key in _NAME_KEYS:
            listed = attrs.get(key)
            listed = listed.split(",") if isinstance(listed, str) else listed
            if isinstance(listed, list) and len(listed) == count:
                return [as_text(name).strip() for name in listed]
    own = set(words(path))
    for depth, group in enumerate(groups_above(path)):
        lists = [other for other in around.lists(group, count) if _is_list(other, depth == 0)]
        lists.sort(key=lambda other: _merit(other, own), reverse=True)
        if names := next(filter(None, (_sized(other, count) for other in lists)), None):
            return names
    return None


def coordinate_names(path: str, count: int, around: Surroundings) -> list[str] | None:
    """The labels of an axis, if they are text or whole numbers."""
    coordinate = around.nodes.get(path)
    return _sized(coordinate, count) if coordinate and around.roles[path] is not Role.TIME else None


def own_name(home: str, around: Surroundings) -> str:
    """The name that a channel's group states for it, or ""."""
    facts = around.facts(home) if home in around.tree.groups else {}
    stated = (fact_value(facts[key]) for key in ("name", "identifier") if isinstance(facts.get(key), Node))
    return next((name for name in stated if isinstance(name, str) and name), "")


def _is_list(node: Node, beside: bool) -> bool:
    said = set(words(node.name))
    if node.is_text:
        return not said & _NOT_NAMES and (beside or bool(said & _NAME_WORDS))
    return node.is_real and bool(said & CHANNEL_WORDS) and said <= _NUMBER_WORDS


def _merit(node: Node, own: set[str]) -> tuple[bool, int, bool, int]:
    said = set(words(node.name))
    subject = said - _NAME_WORDS - GENERIC
    return node.is_text, len(subject & own), bool(said & _NAME_WORDS), -len(subject - own)


def _sized(node: Node, count: int) -> list[str] | None:
    if node.shape[:1] != (count,) or count > MAX_CHANNELS:
        return None
    if node.is_real and node.ndim == 1:
        numbers = node[()]
        return [as_text(number) for number in numbers.tolist()] if (numbers == np.round(numbers)).all() else None
    names = node.texts() if node.is_text else []
    return names if len(names) == count else None
