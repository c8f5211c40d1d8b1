"""IMAS validity codes in HDF5 files."""

import zlib
from collections.abc import Callable
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.result import VALIDITY, Result
from tdgs_pipeline.core.verdict import Verdict
from tdgs_pipeline.outputs.hdf5 import add_datasets, creation_options, stored_type

_CHUNK_SAMPLES = 1 << 18


def write_validity(group: h5py.Group, result: Result) -> None:
    """Add `validity` (N,) and `validity_timed` (N, T). No sample is read."""
    add_datasets(group.id, {"validity": result.validity})
    _write_timed(group, "validity_timed", result, np.int8, lambda codes: codes)


def write_unjudged(group: h5py.Group, result: Result) -> None:
    """Add `unjudged` (N, T): true outside the window, and throughout an unjudged channel."""
    _write_timed(group, "unjudged", result, np.bool_, lambda codes: codes == VALIDITY[Verdict.UNJUDGED])


def create_flags(group: h5py.Group, name: str, shape: tuple[int, int], dtype: type = np.bool_) -> h5py.Dataset:
    """A compressed (channel, time) dataset in which what is never written is zero, and takes no space."""
    chunks = shape if shape[0] * shape[1] <= _CHUNK_SAMPLES else (1, min(shape[1], _CHUNK_SAMPLES))
    kind, space = stored_type(np.dtype(dtype)), h5py.h5s.create_simple(shape)
    return h5py.Dataset(h5py.h5d.create(group.id, name.encode(), kind, space, creation_options(chunks)))


def _write_timed(
    group: h5py.Group, name: str, result: Result, dtype: type, convert: Callable[[NDArray[np.int8]], NDArray[Any]]
) -> None:
    """Channels with one verdict and the same spans have the same codes, so each chunk is compressed only once."""
    dataset = create_flags(group, name, (len(result.channels), result.length), dtype)
    if len(result.channels) * result.length <= _CHUNK_SAMPLES:
        dataset.id.write_direct_chunk((0, 0), zlib.compress(convert(result.validity_timed()).tobytes(), level=1))
        return
    alike: dict[object, list[int]] = {}
    for row, finding in enumerate(zip(result.verdicts, result.spans, strict=True)):
        alike.setdefault(finding, []).append(row)
    width = dataset.chunks[1]
    for rows in alike.values():
        for start in range(0, dataset.shape[1], width):
            values = convert(result.validity_timed(slice(rows[0], rows[0] + 1), slice(start, start + width)))
            if values.any():
                chunk = zlib.compress(values.tobytes().ljust(width, b"\0"), level=1)
                for row in rows:
                    dataset.id.write_direct_chunk((row, start), chunk)
