"""Which opener an input needs, told from its content and not from its name."""

import codecs
import os
import stat
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZipFile

import h5py
import numpy as np

from tdgs_pipeline.reading.formats.channel_files import TEXT_SUFFIXES, open_archive, open_channel_files
from tdgs_pipeline.reading.formats.hdf5 import open_hdf5
from tdgs_pipeline.reading.formats.imas import unpack_imas
from tdgs_pipeline.reading.formats.matlab import open_matlab_v5, unpack_matlab_v73
from tdgs_pipeline.reading.formats.netcdf import open_classic_netcdf
from tdgs_pipeline.reading.formats.npz import open_npz
from tdgs_pipeline.reading.formats.omas_json import open_omas_json
from tdgs_pipeline.reading.formats.pandas import unpack_pandas
from tdgs_pipeline.reading.formats.tables import fill_from_table
from tdgs_pipeline.reading.formats.zarr import is_zarr, open_zarr
from tdgs_pipeline.reading.limits import LayoutError, NoShotError
from tdgs_pipeline.reading.tree import Node, Tree, library_errors

IMAS_MASTER = "master.h5"
_BINARY_SUFFIXES = {".h5", ".hdf5", ".hdf", ".he5", ".hd5", ".nc", ".nc4", ".cdf", ".mat", ".npz"}
SUFFIXES = _BINARY_SUFFIXES | TEXT_SUFFIXES | {".json", ".zip"}


def is_store(folder: Path) -> bool:
    """Whether a folder is one input: a Zarr store or an IMAS data entry."""
    try:
        if is_zarr(folder):
            return True
        if not (folder / IMAS_MASTER).is_file():
            return False
        with unlocked(folder / IMAS_MASTER) as master:
            return "HDF5_BACKEND_VERSION" in master.attrs
    except OSError:  # its files are then read one by one, and the one at fault is reported
        return False


@contextmanager
def unlocked(path: Path) -> Iterator[h5py.File]:
    """For a quick look. Through a stream, HDF5 takes no lock and does not mind how else the file is open."""
    with path.open("rb") as stream, h5py.File(stream, "r") as file:
        yield file


def is_pattern(path: Path) -> bool:
    """Whether a path stands for the files of an array's channels."""
    return "*" in path.name and not os.path.lexists(path)


def open_tree(path: Path, is_wanted: bool = True) -> Tree:
    """A table that only a search came upon, and so is not `is_wanted`, must look like a record over time."""
    with library_errors(path, "is damaged"):
        try:
            if is_pattern(path):
                return open_channel_files(path, open_tree)
            return _open_folder(path) if path.is_dir() else _open_file(path, is_wanted)
        except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
            raise LayoutError(f"{error.strerror}.") from error


def _open_folder(folder: Path) -> Tree:
    if is_zarr(folder):
        return open_zarr(folder)
    if IMAS_MASTER not in (entry.name for entry in folder.iterdir()):
        raise LayoutError("is a folder, but not a Zarr store or an IMAS data entry. Name a file in it.")
    return _unpacked(open_hdf5(folder / IMAS_MASTER, folder))


def _open_file(path: Path, is_wanted: bool) -> Tree:
    state = path.stat()
    if not stat.S_ISREG(state.st_mode):
        raise LayoutError("is not a regular file.")
    with path.open("rb") as stream:
        head = stream.read(512)
    if head.startswith(b"\x89HDF") or h5py.is_hdf5(path):
        tree = open_hdf5(path, path)
        return unpack_matlab_v73(tree) if head.startswith(b"MATLAB") else _unpacked(tree)
    if head.startswith(b"MATLAB") and b"\0" in head:
        return open_matlab_v5(path)
    if head[:3] == b"CDF" and head[3:4] < b"\t":
        return _unpacked(open_classic_netcdf(path, head[3]))
    if head.startswith(b"\x93NUMPY"):
        return _open_npy(path)
    if head.startswith(b"PK") and b"\0" in head:
        with ZipFile(path) as archive:
            is_npz = path.suffix == ".npz" or any(name.endswith(".npy") for name in archive.namelist())
        return open_npz(path) if is_npz else open_archive(path)
    # A file that is called by a binary format's name should have been one.
    failure = LayoutError if path.suffix.lower() in _BINARY_SUFFIXES else NoShotError
    if not head:
        raise failure("is empty.")
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise failure("is not UTF-8 text. Save it as 'CSV UTF-8'.")
    if b"\0" in head and tarfile.is_tarfile(path):
        return open_archive(path)
    if b"\0" in head or failure is LayoutError:
        raise failure("is not an HDF5, netCDF, MATLAB or npz file, nor a table in text.")
    if path.suffix.lower() == ".json" or head.lstrip().startswith(b"{"):
        return _unpacked(open_omas_json(path))
    with path.open("rb") as stream:
        return fill_from_table(Tree(path), stream, state.st_size, is_wanted)


def _open_npy(path: Path) -> Tree:
    tree = Tree(path)
    tree.add(Node.holding("/data", np.load(path, mmap_mode="r", allow_pickle=False)))
    return tree


def _unpacked(tree: Tree) -> Tree:
    unpack_pandas(tree)
    unpack_imas(tree)
    return tree
