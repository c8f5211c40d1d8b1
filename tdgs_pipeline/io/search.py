"""From the paths that a user gives to the inputs that may hold shots. No file is opened."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

SUFFIXES = {".h5", ".hdf5", ".hdf", ".he5", ".hd5", ".nc", ".nc4", ".cdf", ".mat", ".npz"}
ZARR_MARKERS = ("zarr.json", ".zgroup", ".zarray")
IMAS_MARKER = "master.h5"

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
    """Search the folders among `paths`. A path that does not exist stays an input, and fails when it is read."""
    inputs: dict[str, Input] = {}
    skipped = 0
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if not path.is_dir() or _is_store(path):
            inputs[os.path.realpath(path)] = Input(path)
            continue
        for entry in sorted(path.rglob("*")):
            if entry.suffix.lower() in SUFFIXES:
                inputs.setdefault(os.path.realpath(entry), Input(entry, named=False))
            else:
                skipped += entry.is_file()
    return Search(list(inputs.values()), skipped)


def _is_store(folder: Path) -> bool:
    return any((folder / marker).is_file() for marker in (*ZARR_MARKERS, IMAS_MARKER))
