"""Blocks that cover a record in the order that is cheap to read."""

from collections.abc import Iterator

from tdgs_pipeline.core.shot import BLOCK_SAMPLES, Samples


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
