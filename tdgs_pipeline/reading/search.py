"""From the paths that a user gives to the inputs that may hold shots."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tdgs_pipeline.core.words import by_number
from tdgs_pipeline.reading.formats.opening import is_store

SUFFIXES = {".h5", ".hdf5", ".hdf", ".he5", ".hd5", ".nc", ".nc4", ".cdf", ".mat", ".npz"}

PathOrPaths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@dataclass(frozen=True)
class Input:
    """A file, or an IMAS or Zarr folder. If the user `named` it, holding no array is an error and not a skip."""

    path: Path
    named: bool = True

    def files(self) -> list[Path]:
        """The files that it consists of."""
        return sorted(file for file in self.path.rglob("*") if file.is_file()) if self.path.is_dir() else [self.path]


@dataclass(frozen=True)
class Search:
    """The inputs in a fixed order, each once, and the number of unrelated files that were passed over."""

    inputs: list[Input]
    skipped: int


def find_inputs(paths: PathOrPaths) -> Search:
    """Search the folders among `paths`. What is missing or cannot be listed stays an input, and fails when read."""
    inputs: dict[str, Input] = {}
    skipped = 0
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if not os.path.isdir(path) or is_store(path):  # noqa: PTH112 (Path.is_dir raises where it may not look)
            inputs[os.path.realpath(path)] = Input(path)
            continue
        for entry, is_input in _entries(path, set()):
            if is_input:
                inputs.setdefault(os.path.realpath(entry), Input(entry, named=False))
            else:
                skipped += 1
    return Search(list(inputs.values()), skipped)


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
