"""The places that may hold shots: each has an address, a stamp, and a way to open it."""

import hashlib
import json
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from tdgs_pipeline.core.errors import InputError, from_extra
from tdgs_pipeline.core.reading import Mdsplus, Reading
from tdgs_pipeline.reading.contents import Contents, contents_of
from tdgs_pipeline.reading.formats.channel_files import files_of, time_file_of
from tdgs_pipeline.reading.formats.opening import is_pattern, open_tree
from tdgs_pipeline.reading.limits import LayoutError, NoShotError
from tdgs_pipeline.reading.remote import UnreachableError
from tdgs_pipeline.reading.tree import Tree, library_errors

_SAMPLED_BLOCKS, _SAMPLED_BYTES = 8, 2048
# A server that does not answer is left alone for this long, so that a thousand shots do not each wait for it.
_PAUSE_S = 60
_unreachable: dict[str, tuple[float, str]] = {}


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

    def open(self, reading: Reading) -> Contents:
        """Raises InputError only if it cannot be opened at all."""
        try:
            return contents_of(self._tree(reading), reading)
        except LayoutError as error:
            if isinstance(error, NoShotError) and not self.named:
                return contents_of(Tree(self.address), reading)
            raise InputError(f"{self.address}: {error}") from error

    @abstractmethod
    def _tree(self, reading: Reading) -> Tree: ...


@dataclass(frozen=True)
class LocalInput(Input):
    """A file, an IMAS or Zarr folder, or the pattern of an array's files, such as `85166/ch*.csv`."""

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

    def _tree(self, reading: Reading) -> Tree:
        return open_tree(self.path, is_wanted=self.named or bool(reading.time or reading.globs))

    def _files(self) -> list[Path]:
        if is_pattern(self.path):
            return files_of(self.path) + time_file_of(self.path)
        return sorted(file for file in self.path.rglob("*") if file.is_file()) if self.path.is_dir() else [self.path]


@dataclass(frozen=True)
class UrlInput(Input):
    """A Zarr store on a web server, or a group in it."""

    def stamp(self) -> str | None:
        try:
            with self._contact() as http:
                return digest(http.url_stamp(self.address))
        except (LayoutError, InputError):
            return None

    def _tree(self, reading: Reading) -> Tree:
        with self._contact() as http:
            return http.open_url(self.address)

    def _contact(self) -> Any:
        return _contacting(self.address, urlsplit(self.address).netloc, "http", extra="remote")


@dataclass(frozen=True)
class MdsplusInput(Input):
    """One shot of a tree on an MDSplus server."""

    shot: int = field(kw_only=True)
    source: Mdsplus = field(kw_only=True, hash=False)

    @property
    def identity(self) -> str:
        return f"mdsplus://{self.source.server.rpartition('@')[2].rpartition('/')[2]}/{self.source.tree}/{self.shot}"

    def stamp(self) -> str | None:
        try:
            with self._contact() as mdsplus:
                return digest(mdsplus.shot_stamp(self.source, self.shot))
        except (LayoutError, InputError):
            return None

    def _tree(self, reading: Reading) -> Tree:
        with self._contact() as mdsplus:
            return mdsplus.open_shot(self.source, self.shot, self.address)

    def _contact(self) -> Any:
        return _contacting(self.address, self.source.server, "mdsplus", extra="mdsplus")


def digest(value: object) -> str:
    """Twelve characters that stand for anything that JSON can hold. Output folders depend on their staying the same."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


@contextmanager
def _contacting(address: str, server: str, module: str, extra: str) -> Iterator[Any]:
    """Yields the module that speaks to the server."""
    client = from_extra(f"tdgs_pipeline.reading.remote.{module}", extra, "reading this address", LayoutError)
    until, cause = _unreachable.get(server, (0, ""))
    if time.monotonic() < until:
        raise LayoutError(cause)
    try:
        with library_errors(address, "the server's answer cannot be used"):
            yield client
    except UnreachableError as error:
        _unreachable[server] = time.monotonic() + _PAUSE_S, str(error)
        raise
