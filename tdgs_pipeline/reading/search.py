"""From the paths that a user gives to the inputs that may hold shots."""

import hashlib
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.core.words import by_number
from tdgs_pipeline.reading.contents import Contents, open_contents
from tdgs_pipeline.reading.formats.opening import is_store

SUFFIXES = {".h5", ".hdf5", ".hdf", ".he5", ".hd5", ".nc", ".nc4", ".cdf", ".mat", ".npz"}

PathOrPaths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
_SAMPLED_BLOCKS, _SAMPLED_BYTES = 8, 2048


@dataclass(frozen=True)
class Input(ABC):
    """One place that may hold shots. It travels to workers, so it holds nothing that is open.

    Attributes
    ----------
    address
        As the user gave it, or as a search came upon it.
    named
        Whether the user named it, so that holding no array is an error and not a skip.
    """

    address: str
    named: bool = True

    @property
    def path(self) -> Path | None:
        """Where it lies, if on a file system."""
        return None

    @property
    def identity(self) -> str:
        """The address in its one spelling, which holds in any working folder. Outputs know the input by it."""
        return self.address

    def anchored(self) -> Self:
        """The same input, for a process in another working folder."""
        return self

    @abstractmethod
    def stamp(self) -> str | None:
        """Text that changes when the data do. None, and never an error, if that cannot be told."""

    def content_mark(self) -> str | None:
        """Text that is the same for the same data at another address. None if that cannot be told."""
        return None

    @abstractmethod
    def open(self, reading: Reading) -> Contents:
        """Raises InputError only if it cannot be opened at all."""


@dataclass(frozen=True)
class LocalInput(Input):
    """A file, or an IMAS or Zarr folder."""

    @cached_property
    def path(self) -> Path:
        return Path(self.address)

    @cached_property
    def identity(self) -> str:
        if os.path.isdir(self.address):  # noqa: PTH112 (Path.is_dir raises where it may not look)
            return os.path.realpath(self.address)
        # A link keeps its own name, since the name may hold the shot's id.
        return str(Path(os.path.realpath(self.path.parent), self.path.name))

    def anchored(self) -> Self:
        return replace(self, address=str(self.path.absolute()))

    def stamp(self) -> str | None:
        try:
            states = [(file.name, file.stat()) for file in self._files()]
        except OSError:
            return None
        # ctime catches a copy that preserves mtime.
        return digest([(name, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for name, state in states])

    def content_mark(self) -> str | None:
        """From the size and a few blocks of the largest file."""
        try:
            size, largest = max((file.stat().st_size, file) for file in self._files())
            mark = hashlib.sha256(str(size).encode())
            with largest.open("rb", buffering=0) as stream:
                for block in range(_SAMPLED_BLOCKS):
                    stream.seek(size * block // _SAMPLED_BLOCKS)
                    mark.update(stream.read(_SAMPLED_BYTES))
        except (OSError, ValueError):
            return None
        return mark.hexdigest()[:16]

    def open(self, reading: Reading) -> Contents:
        return open_contents(self.path, reading)

    def _files(self) -> list[Path]:
        return sorted(file for file in self.path.rglob("*") if file.is_file()) if self.path.is_dir() else [self.path]


@dataclass(frozen=True)
class Search:
    """The inputs in a fixed order, each once, and the number of unrelated files that were passed over."""

    inputs: list[Input]
    skipped: int


def find_inputs(paths: PathOrPaths, reading: Reading | None = None) -> Search:
    """Search the folders among `paths`. What is missing or cannot be listed stays an input, and fails when read."""
    inputs: dict[str, Input] = {}
    skipped = 0
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if not os.path.isdir(path) or is_store(path):  # noqa: PTH112 (Path.is_dir raises where it may not look)
            inputs[os.path.realpath(path)] = LocalInput(str(path))
            continue
        for entry, is_input in _entries(path, set()):
            if is_input:
                inputs.setdefault(os.path.realpath(entry), LocalInput(str(entry), named=False))
            else:
                skipped += 1
    return Search(list(inputs.values()), skipped)


def digest(value: object) -> str:
    """Twelve characters that stand for anything that JSON can hold. Output folders depend on their staying the same."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def _entries(folder: Path, visited: set[str]) -> Iterator[tuple[Path, bool]]:
    """Each entry below a folder that is not hidden, and whether it is an input."""
    if (real := os.path.realpath(folder)) in visited:
        return
    visited.add(real)
    try:
        listed = [(entry.name, entry.is_dir()) for entry in os.scandir(folder) if not entry.name.startswith(".")]
    except OSError:
        yield folder, True
        return
    for name, is_folder in sorted(listed, key=lambda entry: (by_number(entry[0]), entry[0])):
        path = folder / name
        if is_folder and not is_store(path):
            yield from _entries(path, visited)
        else:
            yield path, is_folder or path.suffix.lower() in SUFFIXES
