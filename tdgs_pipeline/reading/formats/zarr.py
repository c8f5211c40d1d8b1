"""Zarr stores in format 2 or 3, in a folder or behind any other store."""

import base64
import json
import os
import struct
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tdgs_pipeline.core.errors import from_extra
from tdgs_pipeline.reading.formats.chunk_cache import CachedChunks
from tdgs_pipeline.reading.limits import LayoutError
from tdgs_pipeline.reading.tree import Node, Tree, child_of, parent_of, plain_attrs

MARKERS = ("zarr.json", ".zgroup", ".zarray")
DOCUMENTS = (*MARKERS, ".zattrs")


def is_zarr(folder: Path) -> bool:
    return any((folder / marker).is_file() for marker in MARKERS)


def open_zarr(folder: Path) -> Tree:
    zarr = from_extra("zarr", "zarr", "reading Zarr", LayoutError)
    documents = {file.relative_to(folder).as_posix(): json.loads(file.read_bytes()) for file in _documents(folder)}
    return fill_from_zarr(Tree(folder), zarr.storage.LocalStore(folder.absolute(), read_only=True), documents)


def fill_from_zarr(tree: Tree, store: Any, documents: Mapping[str, Any], is_local: bool = True) -> Tree:
    """Add what the metadata describes, given by its keys. It is not read again, so what is checked is what is used."""
    import zarr

    for key, described in documents.items():
        place, _, name = key.rpartition("/")
        if name not in MARKERS:
            continue
        path = f"/{place}"
        attrs = described.get("attributes") or documents.get(key.removesuffix(name) + ".zattrs", {})
        if "shape" not in described:
            tree.add_group(path, plain_attrs(attrs))
        elif _names_pickle(described):
            tree.unread[path] = "is stored with the pickle codec, which is never run"
        else:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # notices for writers, about types and codecs outside the specification
                array = zarr.Array.from_dict(zarr.storage.StorePath(store, place), described | {"attributes": attrs})
            tree.add(_node(path if place else "/data", array, is_local))
    return tree


def _documents(folder: Path) -> list[Path]:
    """The metadata of all groups and arrays, once no link is found to lead out of the store."""
    real = folder.resolve()
    documents = []
    for parent, folders, files in os.walk(folder):
        for entry in (Path(parent, name) for name in folders + files):
            if entry.is_symlink() and not Path(os.path.realpath(entry)).is_relative_to(real):
                raise LayoutError(f"{entry.relative_to(folder)} is a link that leads outside the store.")
        documents += [Path(parent, name) for name in DOCUMENTS if name in files]
    return documents


def _names_pickle(described: dict[str, Any]) -> bool:
    return "pickle" in json.dumps([described.get(key) for key in ("codecs", "filters", "compressor")]).lower()


def _node(path: str, array: Any, is_local: bool) -> Node:
    attrs = plain_attrs(array.attrs)
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS") or ()
    dims = tuple(child_of(parent_of(path), name) if name else "" for name in names)
    if array.dtype.kind in "fiu" and array.fill_value is not None:
        attrs["unwritten"] = float(array.fill_value)
        if array.metadata.zarr_format == 2 and dims and dims != (path,):  # where xarray keeps _FillValue, even 0
            attrs.setdefault("fillvalue", array.fill_value.item())
    if array.dtype.kind == "f" and isinstance(attrs.get("fillvalue"), str) and attrs["fillvalue"].endswith("="):
        (attrs["fillvalue"],) = struct.unpack("<d", base64.b64decode(attrs["fillvalue"]))  # as xarray encodes it
    return Node(
        path,
        array.shape,
        array.dtype,
        CachedChunks(array.__getitem__, array.shape, array.chunks, array.dtype.itemsize),
        attrs,
        dims if len(dims) == array.ndim else (),
        array.chunks or None,
        stored_bytes=array.nbytes_stored if is_local else None,
    )
