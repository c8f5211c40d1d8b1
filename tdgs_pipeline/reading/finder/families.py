"""Which 1-D series belong together: those whose paths differ only in one number."""

import re
from collections import defaultdict
from dataclasses import dataclass

from tdgs_pipeline.core.words import NUMBER, by_number, words
from tdgs_pipeline.reading.finder.found import MIN_CHANNELS, MIN_UNTIMED_SAMPLES
from tdgs_pipeline.reading.finder.names import CHANNEL_WORDS
from tdgs_pipeline.reading.finder.shot_ids import is_shot_group
from tdgs_pipeline.reading.finder.surroundings import Surroundings
from tdgs_pipeline.reading.tree import Node, groups_above, parent_of


@dataclass(frozen=True)
class Family:
    """Per channel: the dataset or group that is its own, and its series if it has one."""

    name: str
    own_paths: tuple[str, ...]
    series: tuple[Node | None, ...]


def families(series: list[Node], matrices: list[Node], around: Surroundings) -> list[Family]:
    """Where a path has several numbers, that of the channel is tried first, and then each from the last."""
    hosts = {group for node in matrices if max(node.shape) >= MIN_UNTIMED_SAMPLES for group in groups_above(node.path)}
    left = {node.path: _cuts(node.path) for node in series}
    found = []
    for least in (MIN_CHANNELS, 2):
        for attempt in range(max(map(len, left.values()), default=0)):
            alike = defaultdict(list)
            for path, cuts in left.items():
                # A group that holds an array is a shot or a camera, and no channel.
                if attempt < len(cuts) and _own_path(path, cuts[attempt][0]) not in hosts:
                    alike[cuts[attempt]].append(path)
            for (head, tail), paths in alike.items():
                if len(paths) >= least:
                    found.append(_family(head, tail, around))
                    hosts.update(groups_above(head))
                    for path in paths:
                        del left[path]
    return found


def _cuts(path: str) -> list[tuple[str, str]]:
    """The path before and after each number that may count channels."""
    cuts = [(path[: number.start()], path[number.end() :]) for number in NUMBER.finditer(path)][::-1]
    cuts = [(head, tail) for head, tail in cuts if not is_shot_group(_own_path(path, head), is_leaf="/" not in tail)]
    return sorted(cuts, key=lambda cut: CHANNEL_WORDS.isdisjoint(words(cut[0][-12:])[-1:]))


def _own_path(path: str, head: str) -> str:
    return head + path[len(head) :].partition("/")[0]


def _family(head: str, tail: str, around: Surroundings) -> Family:
    """A group or dataset that is named like the others but holds no samples is an empty channel."""
    own_tail, slash, below = tail.partition("/")
    pattern = re.compile(f"{re.escape(head)}[0-9]+{re.escape(own_tail)}")
    own_paths = sorted(filter(pattern.fullmatch, around.children[parent_of(head)]), key=by_number)
    series = [around.nodes.get(own + slash + below) for own in own_paths]
    usable = (node if node and node.is_real and node.ndim == 1 and node.size > 1 else None for node in series)
    return Family(f"{head}*{tail}", tuple(own_paths), tuple(usable))
