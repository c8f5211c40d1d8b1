"""HDF5 files, and with them netCDF-4."""

import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from h5py import h5a, h5d, h5g, h5o, h5p, h5r, h5s, h5z

from tdgs_pipeline.core.shot import MAX_CHANNELS
from tdgs_pipeline.core.words import as_text
from tdgs_pipeline.reading.formats.links import LinkError, Links, Place, open_for_reading
from tdgs_pipeline.reading.limits import LayoutError
from tdgs_pipeline.reading.tree import Index, Node, Tree, child_of, plain_attrs

CHUNK_CACHE_BYTES = 64 << 20
# Every open dataset has a chunk cache of its own, so a file with a dataset per channel keeps only a few open.
OPEN_DATASETS = 3
_UNUSED_ATTRS = {b"REFERENCE_LIST", b"documentation", b"MATLAB_fields", b"TITLE"}
_OPAQUE = np.dtype("V1")


def open_hdf5(path: Path, shown_as: Path) -> Tree:
    """A dataset of object references gets the attribute `references`, and reads as the paths that they point to."""
    real = Path(os.path.realpath(path))
    try:
        file = open_for_reading(real)
    except OSError as error:
        if isinstance(error, BlockingIOError) or "already open for" in str(error):
            raise LayoutError("is locked by a program that is writing it. Try again once that has finished.") from error
        if "truncated file" in str(error):
            raise LayoutError("is truncated: it is shorter than its header says. Copy it again.") from error
        raise
    walk = _Walk(Tree(shown_as, is_growing=file.swmr_mode), Links(real.parent))
    walk.visit(Place(file), "/", frozenset())
    walk.tree.linked = walk.links.reached
    for name, scales in walk.scales.items():
        if node := walk.tree.nodes.get(name):
            dims = tuple(walk.paths.get(scale, "") for scale in scales)
            walk.tree.nodes[name] = replace(node, dims=dims if len(dims) == node.ndim else ())
    _cut_to_common_length(walk.tree, walk.growing)
    return walk.tree


def _cut_to_common_length(tree: Tree, growing: dict[str, int]) -> None:
    """A writer appends to its datasets in turn, and goes on while they are read. `growing` gives each one's axis."""
    nodes = [tree.nodes[path] for path in growing if path in tree.nodes]
    lengths = defaultdict(set)
    for node in nodes:
        lengths[node.group].add(node.shape[growing[node.path]])
    for node in nodes:
        axis, index = growing[node.path], [slice(size) for size in node.shape]
        index[axis] = slice(min(length for length in lengths[node.group] if 2 * length >= node.shape[axis]))
        tree.nodes[node.path] = node.part(tuple(index))


class _Walk:
    def __init__(self, tree: Tree, links: Links) -> None:
        self.tree, self.links = tree, links
        self.paths: dict[int | None, str] = {}
        self.scales: dict[str, list[int | None]] = {}
        self.growing: dict[str, int] = {}
        self.open_dataset: Callable[[Place], h5py.Dataset] = lru_cache(OPEN_DATASETS)(_open_dataset)

    def visit(self, place: Place, path: str, above: frozenset[int]) -> None:
        item = h5o.open(place.file.id, place.name or b"/")
        identity = hash(item)
        self.paths.setdefault(identity, path)
        if isinstance(item, h5d.DatasetID):
            self._add_dataset(place, path, item)
        elif isinstance(item, h5g.GroupID) and identity not in above:
            self.tree.add_group(path, plain_attrs(_attrs(item)))
            names: list[bytes] = []
            item.links.iterate(names.append)
            for name in names:
                child = child_of(path, as_text(name))
                try:
                    self.visit(self.links.follow(place, name), child, above | {identity})
                except LinkError as error:
                    self.tree.unread[child] = str(error)

    def _add_dataset(self, place: Place, path: str, item: h5d.DatasetID) -> None:
        creation = item.get_create_plist()
        self.links.check_storage(place, creation)
        _load_filters(creation)
        stored = _attrs(item)
        if "DIMENSION_LIST" in stored:
            scales = stored.pop("DIMENSION_LIST")
            self.scales[path] = [_identity(place, attached[0]) if len(attached) else None for attached in scales]
        attrs = plain_attrs(stored)
        if str(attrs.get("name")).startswith("This is a netCDF dimension but not"):
            return
        if "ncproperties" in self.tree.groups["/"] or "netcdf4coordinates" in attrs:
            attrs["netcdf"] = True
        if self.tree.is_growing and h5s.UNLIMITED in (limits := item.get_space().get_simple_extent_dims(True) or ()):
            self.growing[path] = limits.index(h5s.UNLIMITED)
        dtype = _dtype(item)
        if dtype.kind in "fiu" and dtype.itemsize > 1 and creation.fill_value_defined() == h5d.FILL_VALUE_USER_DEFINED:
            fill = np.zeros(1, dtype)
            creation.get_fill_value(fill)
            attrs["unwritten"] = fill.item()
        open_dataset = _open_externally_stored if creation.get_external_count() else self.open_dataset
        paths = self.paths

        shape = item.shape
        layout = creation.get_layout()
        elsewhere = layout == h5d.VIRTUAL or creation.get_external_count()
        is_simple = layout != h5d.CHUNKED and not elsewhere and (dtype.kind in "fiuS" or h5py.check_string_dtype(dtype))

        def fetch(index: Index) -> Any:
            if not (is_simple and shape and all(map(_is_whole, index, shape))):
                return open_dataset(place)[index]
            # Several times faster for a small dataset than the high-level interface.
            h5d.open(place.file.id, place.name).read(h5s.ALL, h5s.ALL, values := np.empty(shape, dtype))
            return values

        def fetch_paths(index: Index) -> Any:
            return np.vectorize(lambda target: paths.get(_identity(place, target), ""), [object])(fetch(index))

        element = h5py.check_vlen_dtype(dtype)
        if isinstance(element, np.dtype) and element.kind in "fiu" and item.rank == 1 and item.shape[0] <= MAX_CHANNELS:
            _add_ragged(self.tree, Node(path, item.shape, element, fetch, attrs))
            return
        references = h5py.check_ref_dtype(dtype) is h5py.Reference
        self.tree.add(
            Node(
                path,
                (0,) if shape is None else shape,
                dtype if dtype.kind != "O" or h5py.check_string_dtype(dtype) else _OPAQUE,
                fetch_paths if references else fetch,
                attrs | {"references": True} if references else attrs,
                chunks=creation.get_chunk() if layout == h5d.CHUNKED else None,
                stored_bytes=None if elsewhere else lambda: open_dataset(place).id.get_storage_size(),
                identity=hash(item),
            )
        )


def _add_ragged(tree: Tree, rows: Node) -> None:
    """Rows of variable length become series, numbered from 1. HDF5 can only read such a row whole."""
    read_row = lru_cache(1)(lambda row: rows.fetch((row,)))

    def series(row: int) -> Node:
        path, shape = child_of(rows.path, row + 1), read_row(row).shape
        return replace(rows, path=path, shape=shape, fetch=lambda index: read_row(row)[index], chunks=shape)

    for row in range(rows.size):
        tree.add(series(row))


def _is_whole(index: int | slice, size: int) -> bool:
    return isinstance(index, slice) and index.indices(size) == (0, size, 1)


def _open_dataset(place: Place) -> h5py.Dataset:
    access = h5p.create(h5p.DATASET_ACCESS)
    access.set_chunk_cache(10007, CHUNK_CACHE_BYTES, 0.75)
    return h5py.Dataset(h5d.open(place.file.id, place.name, access), readonly=True)


def _open_externally_stored(place: Place) -> h5py.Dataset:
    """Looks for the storage beside the file, not in the working folder. Never kept open: others could not open it."""
    access = h5p.create(h5p.DATASET_ACCESS)
    access.set_efile_prefix(os.fsencode(place.folder))
    return h5py.Dataset(h5d.open(place.file.id, place.name, access), readonly=True)


def _identity(place: Place, reference: h5py.Reference) -> int | None:
    return hash(h5r.dereference(reference, place.file.id)) if reference else None


def _dtype(item: h5d.DatasetID) -> np.dtype[Any]:
    try:
        return item.dtype
    except (TypeError, ValueError):
        return _OPAQUE


def _load_filters(creation: h5p.PropDCID) -> None:
    if not all(h5z.filter_avail(creation.get_filter(index)[0]) for index in range(creation.get_nfilters())):
        import_module("hdf5plugin")


def _attrs(item: h5d.DatasetID | h5g.GroupID) -> dict[str, Any]:
    names: list[bytes] = []
    h5a.iterate(item, names.append)
    if not names:
        return {}
    stored = h5py.AttributeManager(h5py.HLObject(item))
    attrs = {}
    for name in set(names) - _UNUSED_ATTRS:
        try:
            attrs[as_text(name)] = stored[name]
        except (OSError, TypeError):  # PyTables writes types that NumPy does not have
            continue
    return {name: value for name, value in attrs.items() if not isinstance(value, h5py.Empty)}
