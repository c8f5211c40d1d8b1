"""Arrays that are stored as one file for each channel, in a folder or an archive."""

import re
import tarfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import ZipFile

from tdgs_pipeline.core.errors import TdgsError
from tdgs_pipeline.core.words import by_number, words
from tdgs_pipeline.reading.formats.tables import fill_from_table
from tdgs_pipeline.reading.limits import LayoutError, NoShotError, check_read_at_once
from tdgs_pipeline.reading.tree import Node, Tree, child_of
from tdgs_pipeline.reading.units import names_shots, seconds_per_step

TEXT_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".asc"}
# Longer numbers are those of shots.
_CHANNEL_NUMBER = re.compile(r"(?<!\d)\d{1,3}(?!\d)")
_FEWEST_CHANNELS, _FEWEST_SAMPLES = 3, 16

Opener = Callable[[Path], Tree]


def channel_patterns(files: Iterable[Path], open_file: Opener) -> dict[Path, Path]:
    """For each file that is one channel of an array, that array's pattern, such as `85166/ch*.csv`."""
    alike = defaultdict(list)
    for file in files:
        for number in _CHANNEL_NUMBER.finditer(file.stem):
            before, after = file.name[: number.start()], file.name[number.end() :]
            if not any(map(names_shots, words(before)[-1:])):
                alike[file.with_name(f"{before}*{after}")].append(file)
    patterns: dict[Path, Path] = {}
    for pattern, members in sorted(alike.items(), key=lambda entry: -len(entry[1])):
        is_free = len(members) >= _FEWEST_CHANNELS and patterns.keys().isdisjoint(members)
        if is_free and _hold_one_series(members, open_file):
            patterns |= dict.fromkeys(members, pattern)
    return patterns


def files_of(pattern: Path) -> list[Path]:
    """The files that have a channel's number in place of the star, in its order."""
    before, _, after = map(re.escape, pattern.name.rpartition("*"))
    matching = re.compile(rf"{before}\d{{1,3}}{after}")
    files = (file for file in pattern.parent.iterdir() if matching.fullmatch(file.name))
    return sorted(files, key=lambda file: by_number(file.name))


def time_file_of(pattern: Path) -> list[Path]:
    """The file beside them that holds their time, if there is one: `time.txt` or `85166_t_ms.txt`."""
    prefixes = ("", *(pattern.name[: mark.end()] for mark in re.finditer(r"\d[-_.]", pattern.name)))
    stems = ((file, file.stem) for file in sorted(pattern.parent.glob(f"*{pattern.suffix}")))
    return [file for file, stem in stems if any(seconds_per_step(stem.removeprefix(each)) for each in prefixes)][:1]


def open_channel_files(pattern: Path, open_file: Opener) -> Tree:
    """The samples are read at once, as hundreds of files cannot all stay open."""
    tree, files, size = Tree(pattern), files_of(pattern), 0
    if not files:
        raise LayoutError("matches no file.")
    # Without the numbers of shots, so that the array and its channels have the same names in every shot.
    array = "/" + (re.sub(r"\d{4,}|\*", "", pattern.stem).strip("-_. ") or "channels")
    tree.add_group(array, {"channelgroup": True})
    clock = None
    for file in time_file_of(pattern):
        with _in(file.name):
            unit = words(file.stem)[-1]
            clock = _series(open_file(file))[0]
            clock = clock if seconds_per_step(unit) else replace(clock, attrs={"units": unit})
    for file in files:
        with _in(file.name):
            source = open_file(file)
            samples, time = _series(source, clock)
            size += samples.size * samples.dtype.itemsize
            check_read_at_once("the array", size)
            channel = child_of(array, re.sub(r"\d{4,}", "", file.stem).strip("-_. "))
            tree.add_group(channel, {**source.groups["/"], **source.groups[samples.group]})
            if time:
                tree.add(_in_memory(replace(time, attrs={**time.attrs, "axis": "T"}), f"{channel}/time", ()))
            tree.add(_in_memory(samples, f"{channel}/data", (f"{channel}/time",) if time else ()))
    return tree


def open_archive(path: Path) -> Tree:
    """Each table in a zip or tar archive, as a group at its path there."""
    tree, unpacked = Tree(path), 0
    for name, size, stream in _members(path):
        member = PurePosixPath(name)
        if member.suffix.lower() not in TEXT_SUFFIXES or member.name.startswith("."):
            continue
        check_read_at_once("the archive", unpacked := unpacked + size)
        group = "/" + str(member.with_suffix("")).strip("/")
        try:
            with _in(name):
                table = fill_from_table(Tree(path), stream, size, is_wanted=bool(_CHANNEL_NUMBER.search(member.stem)))
        except NoShotError:
            continue
        for inner, attrs in table.groups.items():
            tree.add_group(group + inner.rstrip("/"), attrs)
        for node in table.nodes.values():
            tree.add(replace(node, path=group + node.path, dims=tuple(dim and group + dim for dim in node.dims)))
    if not tree.nodes:
        raise NoShotError("is an archive with no table of signals. Unpack it, and name what it holds.")
    return tree


def _members(path: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    if tarfile.is_tarfile(path):
        with tarfile.open(path) as tar:
            yield from (
                (member.name, member.size, stream)
                for member in tar
                if member.isfile() and (stream := tar.extractfile(member))
            )
    else:
        with ZipFile(path) as archive:
            for entry in archive.infolist():
                with archive.open(entry) as stream:
                    yield entry.filename, entry.file_size, stream


@contextmanager
def _in(name: str) -> Iterator[None]:
    try:
        yield
    except LayoutError as error:
        raise type(error)(f"{name}: {error}") from error


def _hold_one_series(files: list[Path], open_file: Opener) -> bool:
    """The first file that can be read decides."""
    for file in files[:_FEWEST_CHANNELS]:
        try:
            tree = open_file(file)
        except (LayoutError, TdgsError):
            continue
        try:
            return bool(_series(tree))
        except LayoutError:
            return False
    return False


def _series(tree: Tree, clock: Node | None = None) -> tuple[Node, Node | None]:
    """A file's one series, and its time: its own, or else `clock`."""
    long = [node for node in tree.nodes.values() if node.is_real and node.size >= _FEWEST_SAMPLES]
    if len(long) == 1 and long[0].ndim == 2 and min(long[0].shape) == 2:
        pair = long[0] if long[0].shape[0] == 2 else long[0].transposed()
        if (pair[0][1:] >= pair[0][:-1]).all():
            return pair.part((1, slice(None))), replace(pair.part((0, slice(None))), attrs={})
    vectors = [node.part(tuple(0 if size == 1 else slice(None) for size in node.shape)) for node in long]
    times = [node for node in vectors if node.attrs.get("axis") == "T" or seconds_per_step(node.name)]
    series = [node for node in vectors if node not in times] or times
    if len(series) != 1 or len(times) > 1 or series[0].ndim != 1:
        raise LayoutError("does not hold one series, as the files of the other channels do.")
    if times and not seconds_per_step(unit := (*words(times[0].name), "t")[:2][-1]):
        times = [replace(times[0], attrs={"units": unit, **times[0].attrs})]
    return series[0], times[0] if times else clock


def _in_memory(node: Node, path: str, dims: tuple[str, ...]) -> Node:
    return replace(Node.holding(path, node[()]), attrs=node.attrs, dims=dims)
