"""One array of one diagnostic over many shots: how it is recognised, and what is remembered of it."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.words import NUMBER

Memory = dict[str, NDArray[Any]]
_SHARED_NAMES = 0.75


@dataclass
class Instrument:
    """`array` and `file` are those of its last shot, with the shot's id blanked. `memory` has a row per channel."""

    array: str
    file: str
    shot: str
    channels: tuple[str, ...]
    memory: Memory = field(default_factory=dict)

    @classmethod
    def of(cls, result: Result) -> "Instrument":
        own_id = re.compile(rf"(?<![0-9])0*{re.escape(result.shot)}(?![0-9])" if result.shot else "^$")
        return cls(own_id.sub("#", result.array), own_id.sub("#", result.file), result.shot, _unique(result.channels))

    def kinship(self, later: "Instrument") -> tuple[int, float] | None:
        """How well a later shot fits this instrument, or None if it cannot be one of its shots."""
        if later.array != self.array or NUMBER.sub("#", later.file) != NUMBER.sub("#", self.file):
            return None
        if later.shot == self.shot and later.file != self.file:
            return None
        shared = len(set(self.channels) & set(later.channels)) / len({*self.channels, *later.channels})
        same_parts = sum(a == b for a, b in zip(NUMBER.split(self.file), NUMBER.split(later.file), strict=False))
        return (same_parts, shared) if shared >= _SHARED_NAMES else None

    def follow(self, later: "Instrument") -> NDArray[np.intp]:
        """Move on to a later shot, and return the rows of its channels."""
        self.file, self.shot = later.file, later.shot
        self.channels = tuple(dict.fromkeys(self.channels + later.channels))
        rows = {name: row for row, name in enumerate(self.channels)}
        return np.array([rows[name] for name in later.channels])


@lru_cache(maxsize=64)
def _unique(channels: tuple[str, ...]) -> tuple[str, ...]:
    """A name that stands twice is told apart by its turn."""
    turns: Counter[str] = Counter()
    names = []
    for name in channels:
        names.append(name + "\0" * turns[name])
        turns[name] += 1
    return tuple(names)
