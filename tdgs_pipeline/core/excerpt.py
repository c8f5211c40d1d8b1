"""Parts of a record: spans, excerpts that read as if they were joined, and tiles that are cheap to read."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.shot import BLOCK_SAMPLES, Samples

# (span, 2) half-open ranges, in order.
Spans = NDArray[np.int64]

_CHEAPER_TO_SKIP = 4096


def runs(mask: NDArray[np.bool_]) -> Spans:
    padded = np.concatenate([[False], mask, [False]])
    return (padded[1:] != padded[:-1]).nonzero()[0].reshape(-1, 2)


def joined(spans: Spans, pause: int = 0) -> Spans:
    """Spans that overlap, or lie at most `pause` apart, as one."""
    if len(spans) < 2:
        return spans
    spans = spans[spans[:, 0].argsort()]
    # Row k of `gaps` lies between the spans k and k + 1, and is dropped where it is too short.
    np.maximum.accumulate(spans[:, 1], out=spans[:, 1])
    gaps = spans.ravel()[1:-1].reshape(-1, 2)
    kept = gaps[gaps[:, 1] > gaps[:, 0] + pause].ravel()
    return np.concatenate([spans[0, :1], kept, spans[-1, 1:]]).reshape(-1, 2)


def outside(spans: Spans, whole: tuple[int, int]) -> Spans:
    rest = np.concatenate([whole[:1], spans.ravel(), whole[1:]]).reshape(-1, 2)
    return rest[rest[:, 1] > rest[:, 0]]


@dataclass(frozen=True, eq=False)
class Excerpt:
    """The `Samples` in some `spans` of a `record`. Its own columns count from zero."""

    record: Samples
    spans: Spans

    @cached_property
    def _starts(self) -> NDArray[np.int64]:
        return np.concatenate([[0], np.cumsum(self.spans[:, 1] - self.spans[:, 0])])

    @cached_property
    def shape(self) -> tuple[int, int]:
        return self.record.shape[0], int((self.spans[:, 1] - self.spans[:, 0]).sum())

    @property
    def grain(self) -> tuple[int, int]:
        return self.record.grain

    def in_record(self, columns: NDArray[np.int64]) -> NDArray[np.int64]:
        if len(self.spans) == 1:
            return columns + self.spans[0, 0]
        span = np.searchsorted(self._starts[1:-1], columns, side="right")
        return columns + (self.spans[span, 0] - self._starts[span])

    def spans_in_record(self, spans: Spans) -> Spans:
        """From the first to the last sample of each, with whatever is left out between them."""
        return self.in_record(spans - np.array([0, 1], dtype=np.int64)) + np.array([0, 1])

    def without(self, spans: Spans) -> "Excerpt":
        """Less these spans of its own columns."""
        whole = 0, self.record.shape[1]
        left_out = np.concatenate([outside(self.spans, whole), self.spans_in_record(spans)])
        return Excerpt(self.record, outside(joined(left_out), whole))

    def read(self, rows: slice, columns: slice) -> Any:
        start, stop, _ = columns.indices(self.shape[1])
        if len(self.spans) == 1:
            return self.record.read(rows, slice(int(self.spans[0, 0]) + start, int(self.spans[0, 0]) + stop))
        first, last = self.in_record(np.array([start, stop - 1])).tolist()
        if last - first == stop - 1 - start:
            return self.record.read(rows, slice(first, last + 1))
        wanted = self.in_record(np.arange(start, stop))
        groups = np.split(wanted, np.flatnonzero(np.diff(wanted) > _CHEAPER_TO_SKIP) + 1)
        parts = [self.record.read(rows, slice(int(each[0]), int(each[-1]) + 1))[:, each - each[0]] for each in groups]
        return np.concatenate([on_host(part) for part in parts], axis=1)


def on_host(block: Any) -> NDArray[Any]:
    return block if isinstance(block, np.ndarray) else block.numpy(force=True)


def tiles(
    samples: Samples, span: tuple[int, int] | None = None, size: int | None = None
) -> Iterator[tuple[slice, slice]]:
    """(rows, columns) of about `size` samples that cover a half-open range of columns, and split no chunk."""
    count, length = samples.shape
    start, stop = span or (0, length)
    size, (grain_rows, grain_columns) = size or BLOCK_SAMPLES, samples.grain
    width = _whole_grains(size // grain_rows, grain_columns)
    height = _whole_grains(size // max(1, min(width, stop - start)), grain_rows)
    for top in range(0, count, height):
        for left in range(start - start % grain_columns, stop, width):
            yield slice(top, min(top + height, count)), slice(max(left, start), min(left + width, stop))


def _whole_grains(size: int, grain: int) -> int:
    return max(1, size // grain) * grain
