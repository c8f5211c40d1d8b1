"""From a tree to its arrays of channels, and for everything else the reason why it is not one."""

import math
from dataclasses import dataclass, field

from tdgs_pipeline.core.reading import ArrayOptions, Reading
from tdgs_pipeline.core.timebase import StoredTime
from tdgs_pipeline.core.words import by_number
from tdgs_pipeline.reading.finder.found import MIN_CHANNELS, MIN_UNTIMED_SAMPLES, Found, UntimedError
from tdgs_pipeline.reading.finder.matrices import matrix_array
from tdgs_pipeline.reading.finder.roles import Role
from tdgs_pipeline.reading.finder.selection import Candidate, covers, discovered, named_by
from tdgs_pipeline.reading.finder.series import series_array
from tdgs_pipeline.reading.finder.shapes import PLAIN_SIGNALS
from tdgs_pipeline.reading.finder.surroundings import Surroundings
from tdgs_pipeline.reading.finder.times import Times
from tdgs_pipeline.reading.limits import LARGE_BYTES, MAX_COMPRESSION, LayoutError
from tdgs_pipeline.reading.tree import Node


@dataclass
class Findings:
    """`passed_over` gives the reason for each path that might have been an array of channels, but is not read."""

    arrays: list[tuple[Found, ArrayOptions]] = field(default_factory=list)
    passed_over: dict[str, str] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)

    def pass_over(self, candidate: Candidate, reason: str) -> None:
        self.passed_over |= {node.path: reason for node in _nodes(candidate)}


def find_arrays(around: Surroundings, reading: Reading) -> Findings:
    if reading.globs:
        candidates = [candidate for glob in reading.globs for candidate in named_by(glob, around)]
    else:
        candidates = discovered(list(around.nodes.values()), around)
    times, findings, built, untimed = Times(around), Findings(), [], []
    for candidate in candidates:
        options = reading.options_under(next((own for own in reading.arrays if covers(own.signals, candidate)), None))
        try:
            if isinstance(candidate, Node):
                found = matrix_array(candidate, times, options)
            else:
                found = series_array(candidate, times, options)
        except UntimedError as error:
            findings.pass_over(candidate, "has no time")
            if error.near_miss or max(max(node.shape) for node in _nodes(candidate)) >= MIN_UNTIMED_SAMPLES:
                untimed.append(error)
        else:
            built.append((found, options, candidate))

    # Whatever has a time, and then whatever has enough channels, outranks the rest of the file.
    best = max((_rank(found) for found, _, _ in built), default=0)
    seen, used = set(), {clock.source for found, _, _ in built for clock in set(found.clocks) if clock}
    for found, options, candidate in sorted(built, key=lambda entry: -_rank(entry[0])):
        identity = tuple(node.identity or node.path for node in _nodes(candidate))
        if identity in seen:
            findings.pass_over(candidate, "link to another array")
        elif not reading.globs and used.issuperset(node.path for node in _nodes(candidate)):
            findings.pass_over(candidate, Role.TIME)
        elif reading.globs or found.name == PLAIN_SIGNALS or 0 < _rank(found) == best:
            _check_written(found)
            findings.arrays.append((found, options))
        else:
            findings.pass_over(candidate, "too few channels or samples" if found.is_timed else "has no time")
            if _rank(found) == 1 and not found.doubts:
                findings.doubts.append(f"{found.name} has no time, and is not judged. Name it with --signals.")
        seen.add(identity)
    findings.arrays.sort(key=lambda entry: by_number(entry[0].name))

    for missed in untimed:
        if not findings.arrays or (missed.near_miss and missed.near_miss not in used):
            raise missed
        if missed.near_miss:
            findings.doubts.append(f"not judged: {missed}")
    return findings


def _nodes(candidate: Candidate) -> list[Node]:
    return [candidate] if isinstance(candidate, Node) else list(filter(None, candidate.series))


def _rank(found: Found) -> int:
    """A rate in a file's attributes fits any list, so only a stored time vouches for a short one."""
    has_stored_time = any(clock and isinstance(clock.time, StoredTime) for clock in found.clocks)
    is_long = has_stored_time or found.samples.shape[1] >= MIN_UNTIMED_SAMPLES
    return 2 * found.is_timed + (is_long and len(found.channels) >= MIN_CHANNELS)


def _check_written(found: Found) -> None:
    nodes = list(filter(None, found.nodes))
    declared = sum(node.size * node.dtype.itemsize for node in nodes)
    if declared > LARGE_BYTES:
        stored = sum(node.stored_bytes() if node.stored_bytes else math.inf for node in nodes)
        if stored * MAX_COMPRESSION < declared:
            raise LayoutError(f"{found.name} declares {declared:,} bytes but stores {stored:,}: it was never written.")
