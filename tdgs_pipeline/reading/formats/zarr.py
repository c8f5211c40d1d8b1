"""Zarr folders, in format 2 or 3."""

import base64
import json
import os
import struct
import warnings
from pathlib import Path
from typing import Any

from tdgs_pipeline.reading.limits import LayoutError
from tdgs_pipeline.reading.tree import Node, Tree, child_of, parent_of, plain_attrs

MARKERS = ("zarr.json", ".zgroup", ".zarray")


def is_zarr(folder: Path) -> bool:
    return any((folder / marker).is_file() for marker in MARKERS)


def open_zarr(folder: Path) -> Tree:
    try:
        import zarr
    except ImportError as error:
        raise LayoutError("reading Zarr needs the extra `zarr`: pip install 'tdgs-pipeline[zarr]'.") from error

    tree = Tree(folder)
    for place in _places(folder):
        path = "/" + "/".join(place.relative_to(folder).parts)
        # Read here, and not from consolidated metadata, so that what is checked is what is used.
        described = [json.loads((place / marker).read_bytes()) for marker in MARKERS if (place / marker).is_file()]
        if any(map(_names_pickle, described)):
            tree.unread[path] = "is stored with the pickle codec, which is never run"
            continue
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # notices for writers, about types and codecs outside the specification
            if "shape" in described[0]:
                tree.add(_node("/data" if path == "/" else path, zarr.open_array(place.absolute(), mode="r")))
            else:
                group = zarr.open_group(place.absolute(), mode="r", use_consolidated=False)
                tree.add_group(path, plain_attrs(group.attrs))
    return tree


def _places(folder: Path) -> list[Path]:
    """The folders of all groups and arrays, once no link is found to lead out of the store."""
    real = folder.resolve()
    places = []
    for parent, folders, files in os.walk(folder):
        for entry in (Path(parent, name) for name in folders + files):
            if entry.is_symlink() and not Path(os.path.realpath(entry)).is_relative_to(real):
                raise LayoutError(f"{entry.relative_to(folder)} is a link that leads outside the store.")
        if set(MARKERS) & set(files):
            places.append(Path(parent))
    return places


def _names_pickle(described: dict[str, Any]) -> bool:
    return "pickle" in json.dumps([described.get(key) for key in ("codecs", "filters", "compressor")]).lower()


def _node(path: str, array: Any) -> Node:
    attrs = plain_attrs(array.attrs)
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS") or ()
    if array.dtype.kind in "fiu" and array.fill_value is not None:
        attrs["unwritten"] = float(array.fill_value)
    if array.dtype.kind == "f" and isinstance(attrs.get("fillvalue"), str) and attrs["fillvalue"].endswith("="):
        (attrs["fillvalue"],) = struct.unpack("<d", base64.b64decode(attrs["fillvalue"]))  # as xarray encodes it
    dims = tuple(child_of(parent_of(path), name) if name else "" for name in names)
    return Node(
        path,
        array.shape,
        array.dtype,
        array.__getitem__,
        attrs,
        dims if len(dims) == array.ndim else (),
        array.chunks or None,
        stored_bytes=array.nbytes_stored,
    )
