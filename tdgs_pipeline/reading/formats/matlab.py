"""MATLAB files. A struct becomes a group, and the elements of a cell or struct array are numbered from 1."""

import struct
import warnings
import zlib
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tdgs_pipeline.core.shot import MAX_CHANNELS
from tdgs_pipeline.core.words import as_text
from tdgs_pipeline.reading.formats.unpacked import Unpacked
from tdgs_pipeline.reading.limits import MAX_OBJECTS, MAX_TEXT_BYTES, LayoutError, check_read_at_once
from tdgs_pipeline.reading.tree import Index, Node, Tree, child_of, name_of, parent_of

_HEADER_BYTES = 128
_COMPRESSED = 15
_ROOT = {"countfrom": 1}
_OBJECT = "is a MATLAB object, such as a table or a string: save it as a matrix, char array, cell or struct"


def open_matlab_v5(path: Path) -> Tree:
    check_read_at_once("a MATLAB file before v7.3", size := _unpacked_bytes(path))
    loaded = Unpacked(path, partial(_load_v5, path.absolute()), size)
    tree = Tree(path, unread=loaded.get().unread)
    tree.add_group("/", _ROOT)
    for name, node in loaded.get().nodes.items():
        tree.add(replace(node, fetch=partial(_fetch, loaded, name)))
    return tree


def _fetch(loaded: Unpacked[Tree], path: str, index: Index) -> Any:
    return loaded.get().nodes[path].fetch(index)


def _load_v5(path: Path) -> Tree:
    from scipy.io import loadmat

    with warnings.catch_warnings(), path.open("rb") as stream:
        warnings.simplefilter("ignore")  # of objects, and of a variable that cannot be read: both are listed below
        warnings.simplefilter("error", np.exceptions.ComplexWarning)
        try:
            variables = loadmat(stream, mat_dtype=True)  # which keeps logicals apart from numbers
        except np.exceptions.ComplexWarning:
            variables = loadmat(stream)
    tree = Tree(path)
    for name, value in variables.items():
        if isinstance(value, str) and not name.startswith("__"):
            tree.unread[f"/{name}"] = f"is damaged: {value}"
        elif name == "None" and value.dtype.names:  # how SciPy returns an object
            tree.unread[f"/{as_text(value.flat[0][0])}"] = _OBJECT
        elif not name.startswith("__"):
            _add_value(tree, f"/{name}", value)
    return tree


def _unpacked_bytes(path: Path) -> int:
    """The sum of the sizes that the variables' own tags declare."""
    total = 0
    with path.open("rb") as stream:
        tag = struct.Struct("<II" if stream.read(_HEADER_BYTES).endswith(b"IM") else ">II")
        while len(head := stream.read(tag.size)) == tag.size:
            kind, size = tag.unpack(head)
            end = stream.tell() + size
            if end > path.stat().st_size:
                raise LayoutError("is truncated: it is shorter than its variables say. Copy it again.")
            if kind == _COMPRESSED:
                _, size = tag.unpack(zlib.decompressobj().decompress(stream.read(1024), tag.size))
            total += size
            stream.seek(end)
    return total


def _add_value(tree: Tree, path: str, value: Any) -> None:
    if type(value) is not np.ndarray:
        tree.unread[path] = _OBJECT
        return
    elements = value.ravel("F") if value.dtype.hasobject else ()
    if value.dtype.names:
        for number, element in enumerate(elements, 1):
            for name in value.dtype.names:
                _add_value(tree, child_of(path if value.size == 1 else child_of(path, number), name), element[name])
    elif value.dtype.kind == "U":
        tree.add(Node.holding(path, np.char.rstrip(value)))
    elif not value.dtype.hasobject:
        tree.add(Node.holding(path, value))
    elif all(isinstance(element, np.ndarray) and element.dtype.kind == "U" for element in elements):
        tree.add(Node.holding(path, np.array(["".join(element.ravel()) for element in elements], dtype=str)))
    else:
        for number, element in enumerate(elements, 1):
            _add_value(tree, child_of(path, number), np.zeros(0) if element is None else element)


def unpack_matlab_v73(stored: Tree) -> Tree:
    """The variables of a v7.3 file, which reverses axes, and keeps text as numbers and cells as references."""
    members = defaultdict(list)
    for path in [*stored.groups, *stored.nodes]:
        if not name_of(path).startswith("#") and path != "/":
            members[parent_of(path)].append(path)
    tree = Tree(stored.file, unread=stored.unread, linked=stored.linked)

    def add(path: str, source: str) -> None:
        if node := stored.nodes.get(source):
            add_array(path, node)
            return
        if "matlabsparse" in stored.groups.get(source, {}):
            tree.unread[path] = _OBJECT
            return
        tree.add_group(path)
        for member in members[source]:
            field = stored.nodes.get(member)
            if field and "references" in field.attrs and "matlabclass" not in field.attrs:
                for number, target in enumerate(_targets(field), 1):
                    add(child_of(child_of(path, number), field.name), target)
            else:
                add(child_of(path, name_of(member)), member)

    def add_array(path: str, node: Node) -> None:
        if "matlabobjectdecode" in node.attrs:
            tree.unread[path] = _OBJECT
        elif node.attrs.get("matlabempty"):
            tree.add(Node.holding(path, np.zeros(0)))
        elif _is_char(node):
            tree.add(Node.holding(path, np.array(_lines(node), dtype=str)))
        elif "references" not in node.attrs:
            tree.add(replace(node.transposed(), path=path, dtype=np.dtype(bool) if _is_logical(node) else node.dtype))
        elif all(_is_char(stored.nodes.get(target)) for target in _targets(node)):
            texts = ["".join(_lines(stored.nodes[target])) for target in _targets(node)]
            tree.add(Node.holding(path, np.array(texts, dtype=str)))
        else:
            for number, target in enumerate(_targets(node), 1):
                add(child_of(path, number), target)

    add("/", "/")
    tree.add_group("/", _ROOT)
    return tree


def _targets(node: Node) -> list[str]:
    if node.size > MAX_OBJECTS:
        raise LayoutError(f"{node.path} has {node.size:,} elements, over the limit of {MAX_OBJECTS:,}.")
    return node[()].ravel().tolist()


def _is_char(node: Node | None) -> bool:
    return node is not None and node.attrs.get("matlabclass") == "char"


def _is_logical(node: Node) -> bool:
    return node.attrs.get("matlabclass") == "logical"


def _lines(node: Node) -> list[str]:
    if node.attrs.get("matlabempty") or node.ndim != 2 or node.size > MAX_CHANNELS * MAX_TEXT_BYTES:
        return []
    codec = f"utf-{8 * node.dtype.itemsize}"
    return [line.tobytes().decode(codec, "replace").rstrip(" \0") for line in node[()].T]
