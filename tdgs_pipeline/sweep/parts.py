"""A few arrays of one input: what a worker is given, what it does with them, and what comes back."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, TypeVar

from tdgs_pipeline.core.errors import InputError, TdgsError, TdgsWarning
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.reading.contents import Contents, StoredArray, unmatched_entries
from tdgs_pipeline.reading.inputs import Input, LocalInput, digest
from tdgs_pipeline.reading.shots import is_skipped

ARRAYS_PER_PART = 8
KEPT_INPUTS = 16
# Stands for the address in a warning, which is then the same for like inputs.
ABOUT_INPUT = "{input}: "
T = TypeVar("T")


@dataclass(frozen=True)
class Failure:
    """One line that names the input and the cause. `shot` and `array` are empty if the whole input failed."""

    message: str
    shot: str = ""
    array: str = ""


@dataclass(frozen=True)
class Listing:
    """What an input held when it was opened.

    Attributes
    ----------
    stamp, linked
        The input's stamp, and that of each other file that its samples come from.
    arrays
        The shot and the name of each.
    doubts
        What the user should be warned of.
    skipped
        Why a search passes the input over, or "".
    unmatched
        The machine file's entries that match nothing in it.
    """

    stamp: str | None
    linked: Mapping[str, str | None] = field(default_factory=dict)
    arrays: Sequence[tuple[str, str]] = ()
    doubts: Sequence[str] = ()
    skipped: str = ""
    content_mark: str | None = None
    unmatched: Sequence[str] = ()

    @property
    def state(self) -> str:
        """Stands for all of the stamps."""
        return digest([self.stamp, self.linked])

    def describes(self, source: Input) -> bool:
        """Whether the input is still as it was."""
        return source.stamp() == self.stamp and self.has_same_links()

    def has_same_links(self) -> bool:
        return all(LocalInput(file).stamp() == stamp for file, stamp in self.linked.items())


@dataclass(frozen=True)
class Done(Generic[T]):
    """What became of a part. `values` are by the array's position in the input; `listing` comes with a first part."""

    values: Mapping[int, T] = field(default_factory=dict)
    failures: Sequence[Failure] = ()
    warnings: Sequence[str] = ()
    listing: Listing | None = None


class Opener:
    """What a worker keeps between parts: the work to do, and inputs of many arrays, which are slow to open again."""

    def __init__(self, reading: Reading, work: Callable[[StoredArray], Any]) -> None:
        self.reading, self.work = reading, work
        self._kept: list[tuple[object, Contents, Listing]] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Opener, (self.reading, self.work)

    def open(self, source: Input, reading: Reading) -> tuple[Contents, Listing]:
        # The stamp comes first, so that any later change shows. A forked worker must not share a connection.
        stamp = source.stamp()
        key = (source, stamp, reading, os.getpid())
        for kept in self._kept:
            if kept[0] == key:
                return kept[1:]
        # The shots of several files may take turns. Others than HDF5 files may be held whole in memory.
        self._kept = self._kept[-KEPT_INPUTS:] if is_quick_to_open(source) else []
        contents = source.open(reading)
        if is_skipped(source, contents):
            return contents, Listing(stamp, skipped=contents.problem or "is an output of tdgs.")
        linked = {str(file.absolute()): LocalInput(str(file)).stamp() for file in contents.linked}
        arrays = [(array.shot_id, array.name) for array in contents.arrays]
        doubts = [ABOUT_INPUT + doubt for doubt in contents.doubts]
        listing = Listing(
            stamp, linked, arrays, doubts, content_mark=source.content_mark(), unmatched=sorted(contents.unmatched)
        )
        if len(arrays) > ARRAYS_PER_PART:
            self._kept.append((key, contents, listing))
        return contents, listing

    def release(self) -> None:
        self._kept = []


@dataclass(frozen=True, eq=False)
class Part:
    """Some arrays of an input, by position. Each succeeds or fails by itself.

    Attributes
    ----------
    listed
        The shot and name at each position, and `stamp` the input's, from an earlier part. None in a first part.
    reading
        In place of the opener's.
    """

    source: Input
    positions: Sequence[int] = range(ARRAYS_PER_PART)
    listed: Sequence[tuple[str, str]] | None = None
    stamp: str | None = None
    reading: Reading | None = None
    # Samples that are appended meanwhile leave the verdicts on those before them true.
    allows_growth: ClassVar[bool] = True

    @classmethod
    def covering(cls, source: Input, listing: Listing, positions: Sequence[int]) -> list["Part"]:
        groups = (positions[start : start + ARRAYS_PER_PART] for start in range(0, len(positions), ARRAYS_PER_PART))
        return [cls(source, group, [listing.arrays[at] for at in group], listing.stamp) for group in groups]

    def __call__(self, opener: Opener) -> Done[Any]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", TdgsWarning)
            try:
                done = self._work_through(opener)
            except Exception as error:
                done = self.failed(error)
        given = (str(warning.message).replace(f"{self.source.address}: ", ABOUT_INPUT, 1) for warning in caught)
        return replace(done, warnings=list(dict.fromkeys(given)))

    def work_on(self, opener: Opener, contents: Contents, position: int) -> Any:
        return opener.work(contents.arrays[position])

    def failed(self, error: Exception) -> Done[Any]:
        return Done(failures=[self._failure(error, *names) for names in self.listed or [("", "")]])

    def after_crash(self) -> "list[Part] | Done[Any]":
        """Smaller parts that find the array at fault, or the failure once it is found."""
        if self.listed is None and self.positions:
            return [replace(self, positions=())]
        if self.listed and len(self.listed) > 1:
            pairs = zip(self.positions, self.listed, strict=True)
            return [replace(self, positions=[position], listed=[names]) for position, names in pairs]
        worker = f"the worker of {self.listed[0][1]}" if self.listed else "its worker"
        return self.failed(InputError(f"{worker} died, also on a retry. It may be damaged, or memory ran out."))

    def _work_through(self, opener: Opener) -> Done[Any]:
        contents, listing = opener.open(self.source, self.reading or opener.reading)
        may_change = self.allows_growth and contents.is_growing
        if self.listed is not None:
            names = [listing.arrays[position] for position in self.positions if position < len(listing.arrays)]
            if names != self.listed or not (may_change or listing.stamp == self.stamp):
                raise _changed()
        values, failures = {}, []
        for position in self.positions:
            if position < len(listing.arrays):
                try:
                    values[position] = self.work_on(opener, contents, position)
                except Exception as error:
                    failures.append(self._failure(error, *listing.arrays[position]))
        if not (may_change or listing.describes(self.source)):
            raise _changed()
        return Done(values, failures, listing=listing if self.listed is None else None)

    def _failure(self, error: Exception, shot: str, array: str) -> Failure:
        cause, address = describe_error(error), self.source.address
        return Failure(cause if cause.startswith(address) else f"{address}: {cause}", shot, array)


def is_quick_to_open(source: Input) -> bool:
    return source.path is not None and source.path.suffix.lower() in (".h5", ".hdf5", ".nc")


def unmatched_in(listings: Iterable[Listing | None]) -> str:
    """A line on the machine file's entries that match nothing in any of the inputs that hold arrays, or ""."""
    each = [set(listing.unmatched) for listing in listings if listing and listing.arrays]
    everywhere = set.intersection(*each) if each else ()
    return unmatched_entries(everywhere) if everywhere else ""


def describe_error(error: Exception) -> str:
    """In one line. An error that we did not foresee keeps its type, so that it can be reported."""
    return str(error) if isinstance(error, TdgsError) else " ".join(f"{type(error).__name__}: {error}".split())


def _changed() -> InputError:
    return InputError("changed while it was being read. Run again once it is complete.")
