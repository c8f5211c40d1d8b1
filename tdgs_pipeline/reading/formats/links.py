"""Following HDF5 links by hand, so that none leads out of the file's folder."""

import errno
import os
from dataclasses import dataclass, field
from pathlib import Path

import h5py
from h5py import h5d, h5l, h5o, h5p

MAX_LINK_DEPTH = 16


class LinkError(Exception):
    """Why a link, or the storage of a dataset, is not followed."""


def open_for_reading(path: Path, swmr: bool = False) -> h5py.File:
    """Also where the file system has no locks, and while a single writer allows many readers."""
    try:
        return h5py.File(path, "r", swmr=swmr)
    except OSError as error:
        if "unable to lock file" in str(error) and error.errno not in (errno.EAGAIN, errno.EACCES):
            return h5py.File(path, "r", swmr=swmr, locking=False)
        if "already open for write" in str(error) and not swmr:
            return open_for_reading(path, swmr=True)
        raise


@dataclass(frozen=True)
class Place:
    """An object in an open file, by a name that passes through hard links only."""

    file: h5py.File
    name: bytes = b""

    @property
    def folder(self) -> Path:
        return Path(self.file.filename).parent


@dataclass
class Links:
    """Resolves links within `folder`, and keeps the other files that it has been led to."""

    folder: Path
    reached: set[Path] = field(default_factory=set)
    _open: dict[Path, h5py.File] = field(default_factory=dict)

    def follow(self, place: Place, name: bytes, depth: int = 0) -> Place:
        """Where `name` leads from `place`. HDF5 itself would also try the working folder and absolute paths."""
        if depth > MAX_LINK_DEPTH:
            raise LinkError("is a link that runs in a circle")
        if name.startswith(b"/"):
            place = Place(place.file)
        for step in name.split(b"/"):
            if step not in (b"", b"."):
                place = self._step(place, step, depth)
        return place

    def check_storage(self, place: Place, creation: h5p.PropDCID) -> None:
        """Refuse external or virtual storage that lies outside the folder."""
        for index in range(creation.get_external_count()):
            self._inside(place, os.fsdecode(creation.get_external(index)[0]))
        if creation.get_layout() != h5d.VIRTUAL:
            return
        for index in range(creation.get_virtual_count()):
            file, name = creation.get_virtual_filename(index), creation.get_virtual_dsetname(index)
            if "%" in file + name:
                raise LinkError("is a virtual dataset over a pattern of names, which is not followed")
            root = Place(place.file) if file == "." else self._root(place, file)
            source = self.follow(root, name.encode())
            stored = h5o.open(source.file.id, source.name or b"/").get_create_plist()
            # HDF5 reads the sources by its own rules, so they must lead no further.
            if source.file is not root.file or stored.get_external_count() or stored.get_layout() == h5d.VIRTUAL:
                raise LinkError("is a virtual dataset whose source is stored in yet another place")

    def _step(self, place: Place, step: bytes, depth: int) -> Place:
        name = place.name + b"/" + step
        links = place.file.id.links
        if not links.exists(name):
            raise LinkError("is a link to something that does not exist")
        kind = links.get_info(name).type
        if kind == h5l.TYPE_HARD:
            return Place(place.file, name)
        if kind == h5l.TYPE_SOFT:
            return self.follow(place, links.get_val(name), depth + 1)
        file, target = links.get_val(name)
        return self.follow(self._root(place, os.fsdecode(file)), target, depth + 1)

    def _root(self, place: Place, file: str) -> Place:
        path = self._inside(place, file)
        if path not in self._open:
            self._open[path] = open_for_reading(path)
        return Place(self._open[path])

    def _inside(self, place: Place, file: str) -> Path:
        path = Path(os.path.realpath(place.folder / file))
        if not path.is_relative_to(self.folder):
            raise LinkError(f"leads to {file}, outside the file's folder, and is not followed")
        self.reached.add(path)
        if not path.is_file():
            raise LinkError(f"leads to {file}, which is missing")
        return path
