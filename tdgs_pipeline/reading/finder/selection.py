"""What is taken for an array of channels: all that looks like one, or what a glob names."""

from collections import defaultdict
from fnmatch import fnmatchcase

from tdgs_pipeline.reading.finder.families import Family, families
from tdgs_pipeline.reading.finder.roles import GENERIC, Role
from tdgs_pipeline.reading.finder.shapes import flattened
from tdgs_pipeline.reading.finder.shot_ids import is_shot_group
from tdgs_pipeline.reading.finder.surroundings import Surroundings
from tdgs_pipeline.reading.tree import Node, groups_above

Candidate = Node | Family


def discovered(nodes: list[Node], around: Surroundings) -> list[Candidate]:
    free = [node for node in nodes if around.roles[node.path] is None]
    matrices = [node for node in free if node.ndim == 2]
    return [*matrices, *families([node for node in free if node.ndim == 1], matrices, around)]


def named_by(glob: str, around: Surroundings) -> list[Candidate]:
    """Each matrix that the glob matches, and one array of the series that it matches in each shot.

    A matching group counts as a channel if it holds one series. Otherwise it is searched as a file would be.
    """
    direct, below = [], defaultdict(list)
    for node in around.nodes.values():
        if not node.is_real or node.ndim not in (1, 2, 3) or around.roles[node.path] is Role.TIME:
            continue
        if matches(glob, node.path):
            direct.append(node)
        elif group := next((group for group in groups_above(node.path) if matches(glob, group)), None):
            below[group].append(node)

    # A wildcard does not drag error bars or geometry in, but a glob may name just those.
    wanted = _without_roles([node for node in direct if node.size > 1], around)
    channels = {node.path: node for node in wanted if node.ndim == 1}
    matrices = [flattened(node) if node.ndim == 3 else node for node in wanted if node.ndim > 1]
    searched = list(channels.values()) if matrices else []
    for group, nodes in below.items():
        free = [node for node in nodes if around.roles[node.path] is None]
        main = [node for node in free if node.name.lower() in GENERIC] if len(free) > 1 else free
        if len(main) == 1 and main[0].ndim == 1 and len(below) > 1 and not is_shot_group(group):
            channels[group] = main[0]
        else:
            searched += nodes
    found: list[Candidate] = [*matrices, *discovered(searched, around)]
    return found if matrices else found + _per_shot(glob, channels, around)


def matches(glob: str, path: str) -> bool:
    """A glob that starts with a slash must match the whole path, and any other its last steps."""
    patterns, steps = glob.strip("/").split("/"), path[1:].split("/")
    if len(steps) < len(patterns) or (glob.startswith("/") and len(steps) > len(patterns)):
        return False
    pairs = zip(steps[-len(patterns) :], patterns, strict=True)
    return all(step == pattern or fnmatchcase(step, pattern) for step, pattern in pairs)


def covers(glob: str, candidate: Candidate) -> bool:
    first = candidate if isinstance(candidate, Node) else next(filter(None, candidate.series))
    return any(matches(glob, path) for path in (first.path, *groups_above(first.path)))


def _without_roles(nodes: list[Node], around: Surroundings) -> list[Node]:
    return [node for node in nodes if around.roles[node.path] is None] or nodes


def _per_shot(glob: str, channels: dict[str, Node], around: Surroundings) -> list[Candidate]:
    shots: dict[str, dict[str, Node]] = defaultdict(dict)
    for own, node in channels.items():
        shots[next(filter(is_shot_group, groups_above(own)), "")][own] = node
    found: list[Candidate] = []
    for shot, members in shots.items():
        # Series that form one family anyway are read as that, with its empty channels and its name.
        series = list(members.values())
        if whole := [family for family in families(series, [], around) if list(filter(None, family.series)) == series]:
            found += whole
            continue
        within = glob.split("/", shot.count("/") + 1)[-1] if glob.startswith("/") else glob
        name = f"{shot}/{within}" if shot else glob
        found.append(Family(name, tuple(map(_own_part, members)), tuple(series)))
    return found


def _own_part(path: str) -> str:
    """`/probes/north` for `/probes/north/data`."""
    group, _, name = path.rpartition("/")
    return group if group and name.lower() in GENERIC - {"y"} else path
