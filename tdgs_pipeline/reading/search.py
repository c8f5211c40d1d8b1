"""From the paths and addresses that a user gives to the inputs that may hold shots."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tdgs_pipeline.core.errors import UsageError
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.core.words import by_number
from tdgs_pipeline.reading.formats.channel_files import channel_patterns, time_file_of
from tdgs_pipeline.reading.formats.opening import IMAS_MASTER, SUFFIXES, is_store, open_tree
from tdgs_pipeline.reading.inputs import Input, LocalInput, MdsplusInput, UrlInput

PathOrPaths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
MAX_REMOTE_SHOTS = 1_000_000
_CHANNEL_SUFFIXES = SUFFIXES | {".npy"}
_MDSPLUS = "mdsplus:"
_SHOTS = re.compile(r"\s*([0-9]{1,10})\s*(?:(?:-|\.\.)\s*([0-9]{1,10})\s*)?")


@dataclass(frozen=True)
class Search:
    """The inputs in a fixed order, each once, and the unrelated files that were passed over."""

    inputs: list[Input]
    skipped_paths: list[str]

    @property
    def skipped(self) -> int:
        return len(self.skipped_paths)


def find_inputs(paths: PathOrPaths, reading: Reading | None = None) -> Search:
    """Search the folders among `paths`. What is missing or cannot be listed stays an input, and fails when read.

    No server is contacted. `reading` says where `mdsplus:` shots are.
    """
    inputs: dict[str, Input] = {}
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        for source in _inputs_at(os.fspath(given), reading or Reading()):
            key = os.path.realpath(source.path) if source.path else source.identity
            if source.named or key not in inputs:
                inputs[key] = source
    files = [path for source in inputs.values() if (path := source.path) and path.suffix.lower() in _CHANNEL_SUFFIXES]
    patterns = channel_patterns(files, open_tree)
    parts = {file for pattern in set(patterns.values()) for file in time_file_of(pattern)}
    entries = {str(Path(key).parent) for key in inputs if key.endswith(IMAS_MASTER) and is_store(Path(key).parent)}
    found, skipped = {}, []
    for key, source in inputs.items():
        path = source.path
        if path is None:
            found[key] = source
        elif path in patterns:
            found[str(patterns[path])] = LocalInput(str(patterns[path]), source.named)
        elif path in parts or _is_part_of_entry(key, entries, inputs):
            continue
        elif source.named or path.suffix.lower() in SUFFIXES or os.path.isdir(path):  # noqa: PTH112
            found[key] = source
        else:
            skipped.append(source.address)
    return Search(list(found.values()), skipped)


def _is_part_of_entry(file: str, mastered: set[str], inputs: dict[str, Input]) -> bool:
    """The files of an IMAS entry are read through its folder or its master file, if that is an input too."""
    folder, name = os.path.split(file)
    return name.endswith(".h5") and (folder in inputs or (folder in mastered and name != IMAS_MASTER))


def _inputs_at(address: str, reading: Reading) -> Iterator[Input]:
    if address.startswith(_MDSPLUS):
        yield from _mdsplus_shots(address, reading)
    elif re.match(r"[a-zA-Z][\w+]+://|https?:/", address):
        if not re.fullmatch(r"https?://[^/@?#\s]+(/[^?#]*)?", address):
            raise UsageError(
                f"{re.sub('//[^/]*@', '//', address).partition('?')[0]}: only a plain http:// or https:// address, as "
                "text, with no password or query, is read. For a public bucket, give https://ENDPOINT/BUCKET/KEY."
            )
        yield UrlInput(address.rstrip("/"))
    elif os.path.isdir(address) and not is_store(Path(address)):  # noqa: PTH112 (Path.is_dir raises where it may not look)
        yield from (LocalInput(str(entry), named=False) for entry in _entries(Path(address), set()))
    else:
        yield LocalInput(str(Path(address)))


def _mdsplus_shots(address: str, reading: Reading) -> Iterator[Input]:
    """Shot numbers have gaps, so a range passes over those that the server lacks, as a folder does other files."""
    if reading.mdsplus is None:
        raise UsageError(f"{address}: needs `reading=` with a section `mdsplus` that gives server, tree and nodes.")
    count = 0
    for part in address.removeprefix(_MDSPLUS).split(","):
        ends = _SHOTS.fullmatch(part)
        shots = range(int(ends[1]), int(ends[2] or ends[1]) + 1) if ends else range(0)
        if not shots or shots.start < 1 or shots.stop > 1 << 31:
            raise UsageError(f"{address}: {part!r} is no shot or rising range. Write mdsplus:85100-85199,85300.")
        if (count := count + len(shots)) > MAX_REMOTE_SHOTS:
            raise UsageError(f"{address}: is over the limit of {MAX_REMOTE_SHOTS:,} shots.")
        for shot in shots:
            yield MdsplusInput(f"{_MDSPLUS}{shot}", len(shots) == 1, shot=shot, source=reading.mdsplus)


def _entries(folder: Path, visited: set[str]) -> Iterator[Path]:
    """Each file or store below a folder that is not hidden, and each folder that cannot be listed."""
    if (real := os.path.realpath(folder)) in visited:
        return
    visited.add(real)
    try:
        listed = [(entry.name, entry.is_dir()) for entry in os.scandir(folder) if not entry.name.startswith(".")]
    except OSError:
        yield folder
        return
    for name, is_folder in sorted(listed, key=lambda entry: (by_number(entry[0]), entry[0])):
        if is_folder and not is_store(folder / name):
            yield from _entries(folder / name, visited)
        else:
            yield folder / name
