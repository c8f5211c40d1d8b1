"""Which opener an input needs, told from its content and not from its name."""

import stat
from pathlib import Path

import h5py

from tdgs_pipeline.reading.formats.hdf5 import open_hdf5
from tdgs_pipeline.reading.formats.imas import unpack_imas
from tdgs_pipeline.reading.formats.matlab import open_matlab_v5, unpack_matlab_v73
from tdgs_pipeline.reading.formats.npz import open_npz
from tdgs_pipeline.reading.formats.pandas import unpack_pandas
from tdgs_pipeline.reading.formats.zarr import is_zarr, open_zarr
from tdgs_pipeline.reading.limits import LayoutError
from tdgs_pipeline.reading.tree import Tree, library_errors

IMAS_MASTER = "master.h5"


def is_store(folder: Path) -> bool:
    """Whether a folder is one input: a Zarr store or an IMAS data entry."""
    try:
        if is_zarr(folder):
            return True
        if not (folder / IMAS_MASTER).is_file():
            return False
        with h5py.File(folder / IMAS_MASTER, "r") as master:
            return "HDF5_BACKEND_VERSION" in master.attrs
    except OSError:  # its files are then read one by one, and the one at fault is reported
        return False


def open_tree(path: Path) -> Tree:
    with library_errors(path, "is damaged"):
        try:
            return _open_folder(path) if path.is_dir() else _open_file(path)
        except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
            raise LayoutError(f"{error.strerror}.") from error


def _open_folder(folder: Path) -> Tree:
    if is_zarr(folder):
        return open_zarr(folder)
    if IMAS_MASTER not in (entry.name for entry in folder.iterdir()):
        raise LayoutError("is a folder, but not a Zarr store or an IMAS data entry. Name a file in it.")
    return _unpacked(open_hdf5(folder / IMAS_MASTER, folder))


def _open_file(path: Path) -> Tree:
    if not stat.S_ISREG(path.stat().st_mode):
        raise LayoutError("is not a regular file.")
    with path.open("rb") as stream:
        head = stream.read(16)
    if not head:
        raise LayoutError("is empty.")
    if head.startswith(b"PK"):
        return open_npz(path)
    if head.startswith(b"\x89HDF") or h5py.is_hdf5(path):
        tree = open_hdf5(path, path)
        return unpack_matlab_v73(tree) if head.startswith(b"MATLAB") else _unpacked(tree)
    if head.startswith(b"MATLAB"):
        return open_matlab_v5(path)
    if head.startswith(b"CDF"):
        raise LayoutError("is classic netCDF, which is not read. Convert it: nccopy -k nc4 OLD NEW.")
    raise LayoutError("is not an HDF5, netCDF-4, MATLAB or npz file.")


def _unpacked(tree: Tree) -> Tree:
    unpack_pandas(tree)
    unpack_imas(tree)
    return tree
