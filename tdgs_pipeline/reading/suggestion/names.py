"""Which stored list names the channels, and which columns of a table are channels."""

import re
from collections import defaultdict
from collections.abc import Sequence

from tdgs_pipeline.core.words import NUMBER, vocabulary, words
from tdgs_pipeline.reading.catalogue import Catalogue
from tdgs_pipeline.reading.layout import MIN_CHANNELS
from tdgs_pipeline.reading.record import as_names
from tdgs_pipeline.reading.suggestion.roles import CHANNEL_WORDS, GENERIC, role_by_name
from tdgs_pipeline.reading.tree import Node, child_of, groups_above, parent_of

_NAME_WORDS = CHANNEL_WORDS | vocabulary("name names label labels id ids identifier tag tags chnames")
_NUMBER_WORDS = CHANNEL_WORDS | vocabulary("used number numbers no num nr id ids list")
_NOT_NAMES = vocabulary("unit units fault description comment comments type kind status good bad bads")
_NAME_KEYS = ("channelnames", "channels", "names", "chnames", "channellabels", "labels", "columns")
_LAST_NUMBER = re.compile(r"[0-9]+(?=[^0-9]*$)")


class NameLists:
    """The lists of one input that may name channels."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self._lists: dict[str, dict[int, list[Node]]] = {}

    def beside(self, path: str, count: int) -> Node | None:
        """A list of `count` names for the array at `path`: an attribute, or the nearest and best-named dataset."""
        for scope in (path, parent_of(path)):
            attrs = self.catalogue.facts(scope)
            for key in (key for key in _NAME_KEYS if isinstance(attrs.get(key), list | str)):
                if (node := next(self.catalogue.named(child_of(scope, key), path), None)) and as_names(node, count):
                    return node
        said = set(words(path))
        for depth, group in enumerate(groups_above(path)):
            lists = [node for node in self._in(group)[count] if not depth or _NAME_WORDS & set(words(node.name))]
            for node in sorted(lists, key=lambda node: _merit(node, said), reverse=True):
                if (node.is_text and node.ndim == 1 and node.size > 1) or as_names(node, count):
                    return node
        return None

    def _in(self, group: str) -> dict[int, list[Node]]:
        if group not in self._lists:
            self._lists[group] = defaultdict(list)
            for node in filter(_may_be_names, self.catalogue.near(group)):
                self._lists[group][node.shape[0]].append(node)
        return self._lists[group]


def other_columns(names: Sequence[str]) -> list[str]:
    """A table may have columns for the plasma current or for error bars beside its channels."""
    channels = list(names)
    for is_channel in (lambda name: role_by_name(name) is None, NUMBER.search):
        kept = list(filter(is_channel, channels))
        channels = kept if len(kept) >= max(MIN_CHANNELS, len(channels) / 2) else channels
    return sorted(set(names) - set(channels))


def diagnostics(columns: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Like series, the columns of a table belong together if their names differ only in the last number."""
    alike = defaultdict(list)
    for name in columns:
        alike[_LAST_NUMBER.sub("*", name)].append(name)
    families = {pattern: tuple(names) for pattern, names in alike.items() if len(names) >= MIN_CHANNELS}
    return families if len(families) > 1 else {}


def _may_be_names(node: Node) -> bool:
    said = set(words(node.name))
    if node.is_text:
        return bool(node.ndim) and not said & _NOT_NAMES
    return node.is_real and node.ndim == 1 and bool(said & CHANNEL_WORDS) and said <= _NUMBER_WORDS


def _merit(node: Node, of_array: set[str]) -> tuple[bool, int, bool, int]:
    said = set(words(node.name))
    subject = said - _NAME_WORDS - GENERIC
    return node.is_text, len(subject & of_array), bool(said & _NAME_WORDS), -len(subject - of_array)
