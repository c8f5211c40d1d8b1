"""HDF5 files."""

from pathlib import Path

import h5py

from tdgs_pipeline.io.tree import Node, Tree


def open_hdf5(path: Path) -> Tree:
    file = h5py.File(path, "r")
    nodes = {item.name: Node(item.name, item, item.attrs) for item in file.values() if isinstance(item, h5py.Dataset)}
    return Tree(nodes, {"/": file.attrs})
