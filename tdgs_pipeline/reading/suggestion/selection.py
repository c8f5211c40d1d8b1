"""What is taken for an array of channels: all that looks like one, or what a glob names."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from tdgs_pipeline.core.words import NUMBER, by_number, words
from tdgs_pipeline.reading.catalogue import Catalogue
from tdgs_pipeline.reading.layout import CHANNEL_NUMBER, MIN_CHANNELS, MIN_UNTIMED_SAMPLES, Channels
from tdgs_pipeline.reading.suggestion.roles import CHANNEL_WORDS, GENERIC, Role, Roles
from tdgs_pipeline.reading.suggestion.shot_ids import is_shot_group, shot_group_of
from tdgs_pipeline.reading.tree import Node, child_of, groups_above, name_of, parent_of

Cut = tuple[str, str]


@dataclass(frozen=True, eq=False)
class Selection:
    catalogue: Catalogue
    roles: Roles

    def discovered(self, nodes: Iterable[Node]) -> list[Channels]:
        free = [node for node in nodes if self.roles[node.path] is None]
        listed = {group: None for node in free if (group := self._channel_group(node))}
        free = [node for node in free if not self._channel_group(node)] if listed else free
        matrices = [node for node in free if node.ndim == 2]
        series = [node for node in free if node.ndim == 1]
        return [*map(_matrix, matrices), *self._families(series, matrices), *map(self._listed, listed)]

    def named_by(self, glob: str) -> list[Channels]:
        """Each matrix that the glob matches, and one array of the series that it matches in each shot.

        A matching group counts as a channel if it holds one series. Otherwise it is searched as a file would be.
        """
        catalogue = self.catalogue
        if CHANNEL_NUMBER in glob:
            head, _, tail = glob.partition(CHANNEL_NUMBER)
            groups = catalogue.matching(parent_of(head)) if "/" in head else catalogue.tree.groups
            families = (self._family(child_of(group, name_of(head)), tail) for group in groups)
            return [family for family in families if family.stored]
        matched = catalogue.matching(glob)
        direct = [node for node in map(catalogue.nodes.get, matched) if node and self._may_be_named(node)]
        # A wildcard does not drag error bars or geometry in, but a glob may name just those.
        wanted = self._free(direct) or direct
        matrices = [_matrix(node) for node in wanted if node.ndim > 1]
        members = {node.path: node for node in wanted if node.ndim == 1}
        searched = list(members.values()) if matrices else []
        below = {group: self._free(catalogue.below(group)) for group in matched if group not in catalogue.nodes}
        for group, free in below.items():
            main = [node for node in free if node.name.lower() in GENERIC] if len(free) > 1 else free
            if len(main) == 1 and main[0].ndim == 1 and len(below) > 1 and not is_shot_group(group):
                members[group] = main[0]
            else:
                searched += free
        found = [*matrices, *self.discovered(dict.fromkeys(searched))]
        return found if matrices else found + self._per_shot(glob, members)

    def _free(self, nodes: Iterable[Node]) -> list[Node]:
        return [node for node in nodes if self.roles[node.path] is None]

    def _may_be_named(self, node: Node) -> bool:
        return node.is_real and node.ndim <= 3 and node.size > 1 and self.roles[node.path] is not Role.TIME

    def _channel_group(self, node: Node) -> str | None:
        """The group above a series whose members, as its format declares, are the channels of one array."""
        groups = (node.group, parent_of(node.group)) if node.ndim == 1 else ()
        return next((group for group in groups if self.catalogue.tree.groups[group].get("channelgroup")), None)

    def _listed(self, group: str) -> Channels:
        prefix, tree = child_of(group, ""), self.catalogue.tree
        stored = (_channel_path(path, prefix) for path in tree.nodes if path.startswith(prefix))
        channel_paths = tuple(
            path for path in dict.fromkeys(stored) if self.roles.get(path) not in (Role.TIME, Role.TEXT)
        )
        series = tuple(self._series(path) or self._series(child_of(path, "data")) for path in channel_paths)
        return Channels(f"{prefix}*", group, series, channel_paths)

    def _families(self, series: list[Node], matrices: list[Node]) -> list[Channels]:
        """Series whose paths differ only in one number: the channel's, or else each in turn from the last."""
        # A group that holds an array is a shot or a camera, and no channel.
        hosts = {
            group for node in matrices if max(node.shape) >= MIN_UNTIMED_SAMPLES for group in groups_above(node.path)
        }
        left = {node.path: _cuts(node) for node in series}
        found = []
        for least in (MIN_CHANNELS, 2):
            for attempt in range(max(map(len, left.values()), default=0)):
                alike = defaultdict(list)
                for path, cuts in left.items():
                    if attempt < len(cuts) and _channel_path(path, cuts[attempt][0]) not in hosts:
                        alike[cuts[attempt]].append(path)
                for (head, tail), paths in alike.items():
                    if len(paths) >= least:
                        found.append(self._family(head, tail))
                        hosts.update(groups_above(head))
                        for path in paths:
                            del left[path]
        return found

    def _family(self, head: str, tail: str) -> Channels:
        """A group or dataset that is named like the others but holds no samples is an empty channel."""
        name_tail, slash, below = tail.partition("/")
        pattern = re.compile(f"{re.escape(head)}([0-9]+){re.escape(name_tail)}")
        alike = sorted(self.catalogue.children(parent_of(head), name_of(head)), key=by_number)
        members = {}
        for member in filter(None, map(pattern.fullmatch, alike)):
            node = self._series(member[0] + slash + below)
            # One that has a first energy band or spectral line, but not this one, is no channel of this array.
            if node or not self._series(member[0] + slash + NUMBER.sub("0", below)):
                members[member[0]] = node, member[1]
        series, numbers = zip(*members.values(), strict=True) if members else ((), ())
        return Channels(f"{head}*{tail}", head + CHANNEL_NUMBER + tail, series, tuple(members), numbers)

    def _series(self, path: str) -> Node | None:
        node = self.catalogue.nodes.get(path)
        return node if node and node.is_real and node.ndim == 1 and node.size > 1 else None

    def _per_shot(self, glob: str, members: dict[str, Node]) -> list[Channels]:
        shots: dict[str, dict[str, Node]] = defaultdict(dict)
        for channel_path, node in members.items():
            shots[shot_group_of(parent_of(channel_path))][channel_path] = node
        found = []
        for shot, of_shot in shots.items():
            # Series that form one family anyway are read as that, with its empty channels and its name.
            series = list(of_shot.values())
            whole = [
                family for family in self.discovered(series) or self._families(series, []) if family.stored == series
            ]
            within = glob.split("/", shot.count("/") + 1)[-1] if glob.startswith("/") else glob
            name = f"{shot}/{within}" if shot else glob
            exact = name if glob.startswith("/") else glob
            found += whole or [Channels(name, exact, tuple(series), tuple(map(_channel_part, of_shot)))]
        return found


def _matrix(node: Node) -> Channels:
    return Channels(node.path, node.path, (node,))


def _cuts(node: Node) -> list[Cut]:
    """The path before and after each number that may count channels."""
    path = node.path
    if declared := node.attrs.get("channelpath"):
        return [(child_of(parent_of(declared), ""), path.removeprefix(declared))]
    cuts = [(path[: number.start()], path[number.end() :]) for number in NUMBER.finditer(path)][::-1]
    cuts = [
        (head, tail) for head, tail in cuts if not is_shot_group(_channel_path(path, head), is_leaf="/" not in tail)
    ]
    return sorted(cuts, key=lambda cut: CHANNEL_WORDS.isdisjoint(words(cut[0][-12:])[-1:]))


def _channel_path(path: str, head: str) -> str:
    return head + path[len(head) :].partition("/")[0]


def _channel_part(path: str) -> str:
    """`/probes/north` for `/probes/north/data`."""
    group, _, name = path.rpartition("/")
    return group if group and name.lower() in GENERIC - {"y"} else path
