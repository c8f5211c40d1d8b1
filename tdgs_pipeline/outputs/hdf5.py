"""Writing HDF5 files: whole, or not at all."""

import io
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from h5py import h5a, h5d, h5g, h5p, h5s, h5t

from tdgs_pipeline.core.atomic import replacing

# Room for one chunk of flags in each of hundreds of channels, so that blocks in time order compress each only once.
_CHUNK_CACHE = {"rdcc_nbytes": 128 << 20, "rdcc_nslots": 100_003}
_TEXT = h5py.string_dtype()


class _FailingLate(io.FileIO):
    """Keeps a failed write from HDF5, which cannot close such a file and then crashes the process."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        try:
            while len(rest) and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error.with_traceback(None)
        return size

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error.with_traceback(None)
            return 0

    def readinto(self, buffer: Any) -> int:
        """HDF5 may read what it has set aside but not yet written."""
        view = memoryview(buffer).cast("B")
        filled = 0
        while filled < len(view) and (count := super().readinto(view[filled:])):
            filled += count
        view[filled:] = bytes(len(view) - filled)
        return len(view)


@contextmanager
def new_hdf5(path: Path | str, in_memory: bool = False) -> Iterator[h5py.File]:
    """A file that takes the place of `path` once the block has succeeded. A small one is quicker built `in_memory`."""
    with replacing(Path(path)) as partial:
        if in_memory:
            with h5py.File(partial, "w", driver="core", backing_store=False) as file:
                yield file
                file.flush()
                partial.write_bytes(file.id.get_file_image())
            return
        with _FailingLate(partial, "w+") as stream:
            try:
                with h5py.File(stream, "w", **_CHUNK_CACHE) as file:
                    yield file
            finally:
                if stream.failure:
                    raise stream.failure


def add_datasets(group: h5g.GroupID, datasets: Mapping[str, Any]) -> None:
    """As `Group.update` does, several times faster: a short shot takes less time to read than its result to write."""
    for name, given in datasets.items():
        values = np.asarray(given, order="C")
        space = h5s.create_simple(values.shape)
        dataset = h5d.create(group, name.encode(), stored_type(values.dtype), space, creation_options())
        dataset.write(h5s.ALL, h5s.ALL, values, _memory_type(values.dtype))


def add_attributes(group: h5g.GroupID, attributes: Mapping[str, str | float]) -> None:
    space = h5s.create(h5s.SCALAR)
    for name, given in attributes.items():
        value = np.array(storable(given), _TEXT) if isinstance(given, str) else np.array(given)
        h5a.create(group, name.encode(), stored_type(value.dtype), space).write(value, _memory_type(value.dtype))


@lru_cache(64)
def stored_type(dtype: np.dtype[Any]) -> h5t.TypeID:
    return h5t.py_create(dtype, logical=True)


@lru_cache(64)
def _memory_type(dtype: np.dtype[Any]) -> h5t.TypeID:
    return h5t.py_create(dtype)


@lru_cache(64)
def creation_options(compressed_chunks: tuple[int, ...] | None = None) -> h5p.PropDCID:
    options = h5p.create(h5p.DATASET_CREATE)
    options.set_obj_track_times(False)
    if compressed_chunks:
        options.set_chunk(compressed_chunks)
        options.set_deflate(1)
    return options


def as_stored_text(texts: Iterable[str]) -> np.ndarray:
    """Texts as an array that h5py stores as UTF-8."""
    return np.array([storable(text) for text in texts], dtype=_TEXT)


def storable(text: str) -> bytes:
    """A file name may hold bytes that are no UTF-8."""
    return text.encode(errors="backslashreplace")
