"""NumPy's npz archives. Object arrays are pickles, and are never loaded."""

import math
import struct
from pathlib import Path
from typing import Any
from zipfile import ZIP_STORED, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from tdgs_pipeline.reading.formats.unpacked import Unpacked
from tdgs_pipeline.reading.limits import LARGE_BYTES, LayoutError, check_read_at_once
from tdgs_pipeline.reading.tree import Index, Node, Tree

_LOCAL_HEADER = struct.Struct("<26xHH")


def open_npz(path: Path) -> Tree:
    tree = Tree(path)
    with ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        if archive.infolist() and not members:
            raise LayoutError("is a zip archive, but not an npz file. Unpack it, and name what it holds.")
        check_read_at_once("the archive", sum(member.file_size for member in members if not _is_mapped(member)))
        for member in members:
            node = _node(path.absolute(), archive, member)
            if node.dtype.hasobject:
                tree.unread[node.path] = "is a pickled object array, which is never loaded: save numbers or strings"
            else:
                tree.add(node)
    return tree


def _is_mapped(member: ZipInfo) -> bool:
    """Small members go through `zipfile`, which verifies their checksum."""
    return member.compress_type == ZIP_STORED and member.file_size > LARGE_BYTES


def _node(path: Path, archive: ZipFile, member: ZipInfo) -> Node:
    name = "/" + member.filename.removesuffix(".npy").strip("/")
    with archive.open(member) as stream:
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, fortran, dtype = read_header(stream)
        header_bytes = stream.tell()
    if not dtype.hasobject and math.prod(shape) * dtype.itemsize > member.file_size:
        raise LayoutError(f"{name} declares the shape {shape}, but holds only {member.file_size:,} bytes.")

    def unpack() -> NDArray[Any]:
        with ZipFile(path) as reopened, reopened.open(member) as stream:
            return npy.read_array(stream, allow_pickle=False)

    whole = Unpacked(path, unpack, member.file_size)

    def fetch(index: Index) -> Any:
        if not _is_mapped(member):
            return whole.get()[index]
        # A map per block, so that the pages that were read do not stay resident.
        with path.open("rb") as stream:
            stream.seek(member.header_offset)
            name_and_extra = sum(_LOCAL_HEADER.unpack(stream.read(_LOCAL_HEADER.size)))
            start = stream.tell() + name_and_extra + header_bytes
            return np.array(np.memmap(stream, dtype, "r", start, shape, "F" if fortran else "C")[index])

    return Node(name, shape, dtype, fetch, column_major=fortran)
