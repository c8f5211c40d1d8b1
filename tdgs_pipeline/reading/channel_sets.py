"""The channels that a machine file skips or groups."""

import re
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase

_RANGE = re.compile(r"([0-9]+)(?:\s*(?:[-:\u2013]|\.\.)\s*([0-9]+))?")


def rows_named(pattern: str, channels: Sequence[str]) -> set[int]:
    """The rows with this name, else those that it matches as a glob, else those at this 1-based number or range."""
    for alike in (str.__eq__, fnmatchcase):
        if rows := {row for row, name in enumerate(channels) if alike(name, pattern)}:
            return rows
    numbers = _RANGE.fullmatch(pattern)
    return set(range(len(channels))[max(int(numbers[1]) - 1, 0) : int(numbers[2] or numbers[1])]) if numbers else set()


def rows_of(patterns: Sequence[str], channels: Sequence[str]) -> set[int]:
    rows_by_name = defaultdict(set)  # a layout may list thousands of names
    for row, name in enumerate(channels if patterns else ()):
        rows_by_name[name].add(row)
    return {row for pattern in patterns for row in rows_by_name.get(pattern) or rows_named(pattern, channels)}


def split_into_groups(groups: dict[str, tuple[str, ...]], channels: Sequence[str]) -> dict[str, list[int]]:
    """The rows of each group, and under "" those of none. A channel belongs to the first group that names it."""
    left = set(range(len(channels)))
    split = {}
    for name, patterns in groups.items():
        split[name] = sorted(rows_of(patterns, channels) & left)
        left -= set(split[name])
    return {name: rows for name, rows in (split | {"": sorted(left)}).items() if rows}
