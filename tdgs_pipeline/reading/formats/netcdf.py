"""Classic netCDF. netCDF-4 is HDF5."""

from pathlib import Path
from typing import Any

import numpy as np

from tdgs_pipeline.reading.limits import LayoutError
from tdgs_pipeline.reading.tree import Index, Node, Tree, plain_attrs


def open_classic_netcdf(path: Path, version: int) -> Tree:
    if version not in (1, 2):
        raise LayoutError("is netCDF in the 64-bit data format, which is not read. Convert it: nccopy -k nc4 OLD NEW.")
    from scipy.io import netcdf_file

    with path.open("rb") as stream, netcdf_file(stream, mmap=True) as file:
        tree = Tree(path)
        tree.add_group("/", plain_attrs(file._attributes))
        for name in file.variables:
            tree.add(_node(path.absolute(), name, file))
    return tree


def _node(path: Path, name: str, file: Any) -> Node:
    """SciPy finds where the values lie. They are mapped anew for each block, so that no page stays resident."""
    variable = file.variables[name]
    shape, dtype, strides = variable.data.shape, variable.data.dtype, variable.data.strides
    offset = variable.data.ctypes.data - file._mm_buf.ctypes.data if variable.data.size else 0

    def fetch(index: Index) -> Any:
        return np.array(np.ndarray(shape, dtype, np.memmap(path, mode="r"), offset, strides)[index])

    attrs = plain_attrs(variable._attributes) | {"netcdf": True}
    return Node(f"/{name}", shape, dtype, fetch, attrs, tuple(f"/{dimension}" for dimension in variable.dimensions))
