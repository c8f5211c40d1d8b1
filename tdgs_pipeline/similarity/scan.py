"""The one pass over the samples: a record of any length becomes a few statistics per cell of time."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tdgs_pipeline.core.excerpt import tiles
from tdgs_pipeline.core.shot import BLOCK_SAMPLES, Samples
from tdgs_pipeline.similarity.cells import BINS, PROBES, Cells, Digest, blank_statistics, merge_into

__all__ = ["BINS", "PROBES", "Digest", "divided", "even_bins", "scan"]

# Cells are measured in narrow pieces, so that a block of any shape holds whole ones.
_WIDEST_PIECE = 1024
_MOST_CELLS = 1 << 17
_CPU_TILE_BYTES_PER_THREAD = 1 << 21
_VECTOR_ROWS, _NARROW_PIECE = 32, 4
# Any number of samples of this size can be summed in float64.
_LARGEST = 1e290
_GPU_BLOCK_SAMPLES = 1 << 26
_NARROW_TYPES = (np.dtype(np.int16), np.dtype(np.int32))


def even_bins(length: int) -> NDArray[np.int64]:
    """The edges of bins with equal numbers of samples, in a record of at least two."""
    bins = min(BINS, length - 1)
    pieces_per_bin = -(-(length - 1) // (bins * _WIDEST_PIECE))
    return divided(1, length, bins * pieces_per_bin)[::pieces_per_bin]


def divided(start: int, stop: int, parts: int) -> NDArray[np.int64]:
    """The edges of nearly equal parts. The wider ones come first, so that there are only two runs to measure."""
    width, wide_parts = divmod(stop - start, parts)
    numbers = np.arange(parts + 1)
    return start + numbers * width + np.minimum(numbers, wide_parts)


def scan(samples: Samples, edges: NDArray[np.int64], instants: NDArray[np.int64], device: torch.device) -> Cells:
    """Cells that have these `edges`, from 1 on, and more between them where they are far apart."""
    channels = samples.shape[0]
    pieces, owners = _pieces(edges, max(1, _MOST_CELLS // (channels * len(edges))))
    merging = owners[-1] + 1 < len(owners)
    statistics = blank_statistics(channels, owners[-1] + 1, device)
    probes = statistics.new_empty(channels, len(instants))
    for rows, first, last in _blocks(samples, pieces, device):
        origin = int(pieces[first]) - 1
        block = _as_tensor(samples.read(rows, slice(origin, int(pieces[last]))), device)
        measured = statistics.new_empty(8, len(block), last - first) if merging else statistics[:, rows, first:last]
        whole = _measure_block(block, pieces[first : last + 1] - origin, measured)
        if merging:
            merge_into(statistics[:, rows], owners[first:last], measured)
        probed = slice(*instants.searchsorted(pieces[[first, last]]))
        columns = torch.from_numpy(instants[probed] - origin).to(device)
        probes[rows, probed] = block.gather(1, columns.expand(len(block), -1))
        if not whole:
            probes[rows, probed].nan_to_num_(torch.nan, torch.nan, torch.nan).clamp_(-_LARGEST, _LARGEST)
    cell_edges = pieces[owners.searchsorted(np.arange(owners[-1] + 2))] if merging else pieces
    return Cells(cell_edges, statistics, instants, probes)


def _pieces(edges: NDArray[np.int64], most_cells_between: int) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
    """The edges of the pieces to measure, and the cell that each belongs to."""
    widths = edges[1:] - edges[:-1]
    if widths.max() <= _WIDEST_PIECE:
        return edges, np.arange(len(widths))
    counts = -(-widths // _WIDEST_PIECE)
    stretch = np.repeat(np.arange(len(widths)), counts)
    place = np.arange(len(stretch)) - (counts.cumsum() - counts)[stretch]
    width, wide_pieces = np.divmod(widths[stretch], counts[stretch])
    cells = np.minimum(counts, most_cells_between)
    owners = (cells.cumsum() - cells)[stretch] + place * cells[stretch] // counts[stretch]
    return np.append(edges[stretch] + place * width + np.minimum(place, wide_pieces), edges[-1]), owners


def _blocks(samples: Samples, pieces: NDArray[np.int64], device: torch.device) -> Iterator[tuple[slice, int, int]]:
    """Rows and a range of pieces: the tiles of the storage, moved to the pieces' edges."""
    size = BLOCK_SAMPLES if device.type == "cpu" else _GPU_BLOCK_SAMPLES
    # A chunk on the border of two blocks is then read twice, so blocks are wider than chunks.
    if samples.grain[1] < samples.shape[1]:
        size = max(size, min(4 * math.prod(samples.grain), 8 * size))
    for rows, columns in tiles(samples, size=size):
        first, last = np.searchsorted(pieces[:-1], (columns.start, columns.stop)).tolist()
        if first < last:
            yield rows, first, last


def _as_tensor(block: Any, device: torch.device) -> Tensor:
    """Digitisers' integers stay as they are: they cross to a GPU sooner, and are widened tile by tile."""
    if isinstance(block, np.ndarray):
        exact = np.float32 if np.can_cast(block.dtype, np.float32) else np.float64
        block = np.require(block, block.dtype if block.dtype in _NARROW_TYPES else exact, ["WRITEABLE", "ALIGNED"])
        block = torch.from_numpy(block.copy() if min(block.strides) < 0 else block)
    elif not (block.is_floating_point() or block.dtype in (torch.int16, torch.int32)):
        block = block.to(_exact_type(block))
    if device.type == "cuda" and block.is_cpu:
        return block.contiguous().pin_memory().to(device, non_blocking=True)
    return block.to(device)


def _exact_type(samples: Tensor) -> torch.dtype:
    return torch.float32 if samples.dtype == torch.float32 or samples.element_size() <= 2 else torch.float64


def _measure_block(block: Tensor, edges: NDArray[np.int64], statistics: Tensor) -> bool:
    """Fill the `statistics` of the pieces between `edges`, which start at 1. Tells whether all samples were finite."""
    widths = edges[1:] - edges[:-1]
    cuts = [0, *((widths[1:] != widths[:-1]).nonzero()[0] + 1).tolist(), len(widths)]
    parts = [(left, right, block[:, edges[left] - 1 : edges[right]]) for left, right in pairwise(cuts)]
    measured = block.new_empty(6, len(block), len(widths), dtype=_exact_type(block))
    for left, right, part in parts:
        _measure_part(part, measured[..., left:right])
    statistics[:3], statistics[3:5], statistics[5:] = measured[:3], statistics.new_tensor(widths), measured[3:]
    statistics[6].neg_()
    # NaN, infinities and overflow all show in the sums, so clean data pays nothing for them.
    sizes = statistics[0].abs().add_(statistics[1])
    if sizes.sum().item() < _LARGEST:
        return True
    for left, right, part in parts:
        spoiled = ~(sizes[:, left:right] < _LARGEST)
        now, before = (values[spoiled].double() for values in _in_pieces(part, int(widths[left])))
        statistics[..., left:right][:, spoiled] = _measure_finite(now, before)
    return False


def _in_pieces(part: Tensor, width: int) -> tuple[Tensor, Tensor]:
    """(row, piece, sample) views of the samples but the first, and of those one step earlier."""
    size, (row, column) = (part.shape[0], (part.shape[1] - 1) // width, width), part.stride()
    strides, offset = (row, width * column, column), part.storage_offset()
    return part.as_strided(size, strides, offset + column), part.as_strided(size, strides, offset)


def _measure_part(part: Tensor, measured: Tensor) -> None:
    """Fill (6, row, piece) from pieces of one width. Reductions are quick only along or across long runs of memory."""
    pieces, exact = measured.shape[2], measured.dtype
    width = (part.shape[1] - 1) // pieces
    for rows, left, right in _cache_tiles(part, pieces, width, exact.itemsize):
        tile, out = part[rows, left * width : right * width + 1], measured[:, rows, left:right]
        if width <= _NARROW_PIECE:
            planes = tile.unfold(1, width + 1, width).permute(2, 0, 1).contiguous().to(exact)
            out.copy_(_measure(planes[1:], planes[:-1], time=0))
        elif tile.stride(0) == 1 and len(tile) % _VECTOR_ROWS == 0:
            now, before = (values.permute(1, 2, 0) for values in _in_pieces(tile.to(exact), width))
            out.copy_(_measure(now, before, time=1).mT)
        else:
            # With a third axis, PyTorch skips its blocked transposition, which is slower for few rows.
            tile = tile if tile.stride(1) == 1 else tile[None].contiguous()[0]
            out.copy_(_measure(*_in_pieces(tile.to(exact), width), time=2))


def _cache_tiles(part: Tensor, pieces: int, width: int, itemsize: int) -> Iterator[tuple[slice, int, int]]:
    """Rows and ranges of pieces that stay in a CPU's cache while `_measure` goes over them several times."""
    channels, room = len(part), max(1, _CPU_TILE_BYTES_PER_THREAD * torch.get_num_threads() // (itemsize * width))
    if not part.is_cpu or channels * pieces <= room:
        yield slice(None), 0, pieces
        return
    if part.stride(1) == 1:
        tops = [*range(0, channels, max(1, room // pieces))]
    else:
        in_vectors = channels - channels % _VECTOR_ROWS
        tops = [*range(0, in_vectors, max(1, room // _VECTOR_ROWS) * _VECTOR_ROWS), in_vectors]
    for top, bottom in pairwise(sorted({*tops, channels})):
        for left, right in pairwise(divided(0, pieces, min(pieces, -(-pieces * (bottom - top) // room))).tolist()):
            yield slice(top, bottom), left, right


def _measure(now: Tensor, before: Tensor, time: int) -> Tensor:
    """The total, travel, changes, high, low and leap along the axis of `time`."""
    total, high, low = now.sum(time), now.amax(time), now.amin(time)
    steps = (now - before).abs_()
    travel = steps.sum(time)
    # Floats without a sign are in the order of their bits, which are quicker to compare.
    leap = steps.view(torch.int32).amax(time).view(steps.dtype) if steps.dtype == torch.float32 else steps.amax(time)
    return torch.stack([total, travel, steps.ne_(0).sum(time), high, low, leap])


def _measure_finite(now: Tensor, before: Tensor) -> Tensor:
    """The sums and peaks of (piece, sample) with holes, which are filled so that they change no statistic."""
    present = now.isfinite()
    stepping = present & before.isfinite()
    now, before = (values.nan_to_num(0, 0, 0).clamp_(-_LARGEST, _LARGEST) for values in (now, before))
    count, total = present.sum(-1), now.sum(-1)
    now = torch.where(present, now, (total / count.clamp(min=1))[:, None])
    _, travel, changes, high, low, leap = _measure(now, torch.where(stepping, before, now), 1)
    peaks = torch.stack([high, -low, leap]).masked_fill(count == 0, -torch.inf)
    return torch.cat([torch.stack([total, travel, changes, count, stepping.sum(-1)]), peaks])
