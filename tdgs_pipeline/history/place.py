"""Where and when a shot lies, and what its channels are called: what orders shots and tells instruments apart."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, lru_cache
from typing import Any, Protocol, Self, TypeVar

from tdgs_pipeline.core.words import NUMBER, by_number

_SHARED_NAMES = 0.75
_MAX_SUPERSEDED = 4


class Kinship(IntEnum):
    """How a shot's place relates to that of an earlier one. But for `NONE`, the array and its channels are the same."""

    NONE = 0
    OTHER_WORDS = 1  # ece/501.h5 and sxr/502.h5, but also spring/501.h5 and summer/502.h5
    OTHER_NUMBERS = 2  # 0312/501.h5 and 0313/502.h5
    SAME = 3  # 501/ece.h5 and 502/ece.h5


@dataclass(frozen=True)
class Place:
    shot: str
    file: str
    array: str
    channels: tuple[str, ...]

    def kinship(self, later: "Place") -> tuple[Kinship, int]:
        """With the number of parts that the two paths share, which tells 0313/camera1 to follow 0312/camera1."""
        if later.array != self.array and self._compare(self._array_parts, later._array_parts, later) != Kinship.SAME:
            return Kinship.NONE, 0
        if later.channels != self.channels:
            names, later_names = set(self.channels), set(later.channels)
            if len(names & later_names) < _SHARED_NAMES * len(names | later_names):
                return Kinship.NONE, 0
        if later.shot == self.shot and self.shot:
            return Kinship.NONE, 0
        shared = sum(part == other for part, other in zip(self._file_parts, later._file_parts, strict=False))
        return self._compare(self._file_parts, later._file_parts, later), shared

    def _compare(self, parts: list[str], later_parts: list[str], later: "Place") -> Kinship:
        if parts[::2] != later_parts[::2]:
            return Kinship.OTHER_WORDS
        only_ids_differ = all(
            number == other or (number.lstrip("0") in self._id_numbers and other.lstrip("0") in later._id_numbers)
            for number, other in zip(parts[1::2], later_parts[1::2], strict=True)
        )
        return Kinship.SAME if only_ids_differ else Kinship.OTHER_NUMBERS

    @cached_property
    def _id_numbers(self) -> set[str]:
        return {number.lstrip("0") for number in NUMBER.findall(self.shot)}

    @cached_property
    def _file_parts(self) -> list[str]:
        folder, name = os.path.split(self.file)
        # A file whose name lacks the id may be called anything.
        is_named_by_id = not self._id_numbers.isdisjoint(number.lstrip("0") for number in NUMBER.findall(self.file))
        return self._parts(self.file if is_named_by_id or self.shot in name else folder)

    @cached_property
    def _array_parts(self) -> list[str]:
        return self._parts(self.array)

    def _parts(self, path: str) -> list[str]:
        """Words and numbers in turn. An id that is more than a number, such as 501b, is blanked."""
        if self.shot and not self.shot.isdecimal():
            path = "#".join(path.rsplit(self.shot, 1))
        return NUMBER.split(path)


class Followed(Protocol):
    """An instrument. It is `superseded` once a successor has gone on elsewhere, until a shot turns up in its place."""

    place: Place
    superseded: bool

    def successor(self) -> Self: ...


_Followed = TypeVar("_Followed", bound=Followed)


def locate(
    instruments: list[_Followed],
    place: Place,
    new: Callable[[], _Followed],
    continues: Callable[[_Followed, Kinship], bool],
) -> _Followed:
    """The instrument of the next shot, which is moved or added to the end of the list.

    In a new place an instrument goes on as a copy, as only later shots can show that both places are in use.
    """
    kin = sorted(((*each.place.kinship(place), at) for at, each in enumerate(instruments)), reverse=True)
    if kin and kin[0][0] == Kinship.SAME:
        instrument = instruments.pop(kin[0][2])
    else:
        candidates = (
            (instruments[at], kinship) for kinship, _, at in kin if kinship and not instruments[at].superseded
        )
        if earlier := next((each for each, kinship in candidates if continues(each, kinship)), None):
            instrument, earlier.superseded = earlier.successor(), True
        else:
            instrument = new()
        for at in [at for at, each in enumerate(instruments) if each.superseded][-_MAX_SUPERSEDED - 1 :: -1]:
            del instruments[at]
    instrument.place, instrument.superseded = place, False
    instruments.append(instrument)
    return instrument


@lru_cache(maxsize=64)
def distinct(channels: tuple[str, ...]) -> tuple[str, ...]:
    """A name that stands twice is told apart by its turn."""
    turns: Counter[str] = Counter()
    names = []
    for name in channels:
        names.append(name + "\0" * turns[name])
        turns[name] += 1
    return tuple(names)


def shot_order(shot: str, file: str, array: str) -> tuple[Any, ...]:
    """A sort key that puts 20250312.9 before 20250312.10, and leaves no ties to the order of the arguments."""
    return by_number(shot), by_number(file), by_number(array), shot, file, array
