"""Decoded chunks, kept for the second look, which comes back to them with many small reads."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
from cachetools import FIFOCache
from numpy.typing import NDArray

from tdgs_pipeline.reading.tree import Index

# For all arrays together, however many shots refer to their stores. A small chunk counts as a few kilobytes.
KEPT_BYTES, _LEAST_BYTES = 64 << 20, 4096

_kept: "FIFOCache[tuple[object, tuple[int, ...]], NDArray[Any]]" = FIFOCache(
    KEPT_BYTES, lambda chunk: max(chunk.nbytes, _LEAST_BYTES)
)
_lock = threading.Lock()


@dataclass(frozen=True, eq=False)
class CachedChunks:
    """A `fetch` that reads whole chunks, and answers from recent ones where it can."""

    fetch: Callable[[Index], Any]
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    itemsize: int
    _owner: object = field(default_factory=object)

    def __call__(self, index: Index) -> Any:
        chosen = [range(size)[choice] for size, choice in zip(self.shape, index, strict=True)]
        spans = [each if isinstance(each, range) else range(each, each + 1) for each in chosen]
        if not spans or not all(span and span.step == 1 for span in spans):
            return self.fetch(index)
        starts = [range(s.start - s.start % size, s.stop, size) for s, size in zip(spans, self.chunks, strict=True)]
        # One row of wide chunks would otherwise bring in the whole array.
        if math.prod(len(each) * each.step for each in starts) * self.itemsize > KEPT_BYTES:
            return self.fetch(index)
        with _lock:
            found = {corner: _kept.get((self._owner, corner)) for corner in product(*starts)}
        kept = {corner: chunk for corner, chunk in found.items() if chunk is not None}
        chunks = kept if len(kept) == len(found) else self._read(starts)
        block = np.empty([len(span) for span in spans], next(iter(chunks.values())).dtype)
        first = [span.start for span in spans]
        for corner, chunk in chunks.items():
            block[_part(first, corner, chunk.shape)] = chunk[_part(corner, first, block.shape)]
        return block.reshape([len(each) for each in chosen if isinstance(each, range)])

    def _read(self, starts: list[range]) -> dict[tuple[int, ...], NDArray[Any]]:
        """In one call, so that the library fetches and decodes them side by side."""
        box = np.asarray(self.fetch(tuple(slice(each[0], each[-1] + each.step) for each in starts)))
        first = [each[0] for each in starts]
        chunks = {corner: box[_part(first, corner, self.chunks)] for corner in product(*starts)}
        with _lock:
            _kept.update(((self._owner, corner), chunk) for corner, chunk in chunks.items())
        return chunks


def _part(origin: Sequence[int], corner: Sequence[int], shape: tuple[int, ...]) -> tuple[slice, ...]:
    """The part of an array at `origin` that a box of this shape at `corner` covers."""
    return tuple(slice(max(at - o, 0), at - o + size) for o, at, size in zip(origin, corner, shape, strict=True))
