"""The one pass over the samples: a record of any length becomes a few statistics per cell of time."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tdgs_pipeline.core.shot import BLOCK_SAMPLES, Samples
from tdgs_pipeline.similarity.cells import BINS, PROBES, Cells, Digest, blank_statistics, merge_into

__all__ = ["BINS", "PROBES", "Digest", "divided", "even_bins", "scan"]

# Cells are measured in narrow pieces, so that a block of any shape holds whole ones.
_WIDEST_PIECE = 1024
_MOST_CELLS = 1 << 18
_CPU_TILE_SAMPLES_PER_THREAD = 1 << 18
_TRANSPOSED_ROWS, _LARGE_CELL = 32, 100_000
# Any number of samples of this size can be summed in float64.
_LARGEST = 1e290
_GPU_BLOCK_SAMPLES = 1 << 26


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
    widths = pieces[1:] - pieces[:-1]
    new_widths = (np.flatnonzero(widths[1:] != widths[:-1]) + 1).tolist()
    sums, peaks = blank_statistics(channels, owners[-1] + 1, device)
    probes = sums.new_empty(channels, len(instants))
    for rows, first, last in _blocks(samples, int(widths.max()), len(widths), device):
        origin = int(pieces[first]) - 1
        block = _as_tensor(samples.read(rows, slice(origin, int(pieces[last]))), device)
        for left, right in pairwise([first, *(cut for cut in new_widths if first < cut < last), last]):
            measured = _cell_statistics(block[:, pieces[left] - 1 - origin : pieces[right] - origin], right - left)
            if owners[-1] + 1 == len(owners):
                sums[:, rows, left:right], peaks[:, rows, left:right] = measured
            else:
                merge_into(sums[:, rows], peaks[:, rows], owners[left:right], *measured)
        probed = slice(*np.searchsorted(instants, pieces[[first, last]]))
        columns = torch.from_numpy(instants[probed] - origin).to(device)
        probes[rows, probed] = block.gather(1, columns.expand(len(block), -1))
    probes.nan_to_num_(torch.nan, torch.nan, torch.nan).clamp_(-_LARGEST, _LARGEST)
    return Cells(pieces[np.searchsorted(owners, np.arange(owners[-1] + 2))], sums, peaks, instants, probes)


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


def _blocks(samples: Samples, width: int, cells: int, device: torch.device) -> Iterator[tuple[slice, int, int]]:
    """Rows and a range of cells, shaped to the grain of the storage."""
    (channels, _), (grain_rows, grain_columns) = samples.shape, samples.grain
    budget = BLOCK_SAMPLES if device.type == "cpu" else _GPU_BLOCK_SAMPLES
    rows = min(channels, max(1, budget // (width * cells * grain_rows)) * grain_rows)
    # A chunk on the border of two blocks is read twice, so blocks are wider than chunks.
    step = -(-max(budget // rows, min(4 * grain_columns, 8 * budget // rows), grain_columns) // width)
    for top in range(0, channels, rows):
        for first in range(0, cells, step):
            yield slice(top, min(top + rows, channels)), first, min(first + step, cells)


def _as_tensor(block: Any, device: torch.device) -> Tensor:
    if isinstance(block, np.ndarray):
        exact = np.float32 if np.can_cast(block.dtype, np.float32) else np.float64
        block = np.require(block, exact, ["WRITEABLE", "ALIGNED"])
        block = torch.from_numpy(block.copy() if min(block.strides) < 0 else block)
    elif block.dtype not in (torch.float32, torch.float64):
        block = block.float() if block.element_size() <= 2 else block.double()
    if device.type == "cuda" and block.is_cpu:
        return block.contiguous().pin_memory().to(device, non_blocking=True)
    return block.to(device)


def _cell_statistics(part: Tensor, cells: int) -> tuple[Tensor, Tensor]:
    """Sums (5, row, cell) and peaks (3, row, cell) of equal cells, which follow the first sample of `part`."""
    width = (part.shape[1] - 1) // cells
    measured = part.new_empty(6, len(part), cells)
    for rows, left, right in _tiles(part, cells, width):
        tile = part[rows, left * width : right * width + 1]
        # PyTorch reduces time-first samples quickly only one cell at a time, so more cells are transposed first.
        tile = tile.contiguous() if tile.stride(1) != 1 and right - left > 1 else tile
        measured[:, rows, left:right] = _measure(*_in_cells(tile, width))
    measured = measured.double()
    sums, peaks = torch.cat([measured[:3], torch.full_like(measured[:2], width)]), measured[3:]
    # NaN, infinities and overflow all show in the sums, so clean data pays nothing for them.
    spoiled = ~(sums[0].abs() + sums[1] < _LARGEST)
    if spoiled.any():
        now, before = (values[spoiled].double() for values in _in_cells(part, width))
        sums[:, spoiled], peaks[:, spoiled] = _measure_finite(now, before)
    return sums, peaks


def _in_cells(part: Tensor, width: int) -> tuple[Tensor, Tensor]:
    """(row, cell, sample) views of the samples, and of those one step earlier."""
    return part[:, 1:].unflatten(1, (-1, width)), part[:, :-1].unflatten(1, (-1, width))


def _tiles(part: Tensor, cells: int, width: int) -> Iterator[tuple[slice, int, int]]:
    """Rows and ranges of cells that stay in the CPU's cache while `_measure` goes over them several times."""
    height, length = len(part), cells
    if part.is_cpu:
        room = _CPU_TILE_SAMPLES_PER_THREAD * torch.get_num_threads() // width
        if part.stride(1) == 1:
            height = max(1, room // cells)
            length = max(1, room // height)
        elif height * width >= _LARGE_CELL:
            length = 1
        else:
            height = min(height, _TRANSPOSED_ROWS)
            length = max(1, room // height)
    for left in range(0, cells, length):
        for top in range(0, len(part), height):
            yield slice(top, top + height), left, min(left + length, cells)


def _measure(now: Tensor, before: Tensor) -> Tensor:
    total, high, low = now.sum(-1), now.amax(-1), now.amin(-1)
    steps = (now - before).abs_()
    travel, leap = steps.sum(-1), steps.amax(-1)
    return torch.stack([total, travel, steps.sign_().sum(-1), high, low.neg_(), leap])


def _measure_finite(now: Tensor, before: Tensor) -> tuple[Tensor, Tensor]:
    """`_measure` of (cell, sample) with holes, which are filled so that they change no statistic."""
    present = now.isfinite()
    stepping = present & before.isfinite()
    now, before = (values.nan_to_num(0, 0, 0).clamp_(-_LARGEST, _LARGEST) for values in (now, before))
    count, total = present.sum(-1), now.sum(-1)
    now = torch.where(present, now, (total / count.clamp(min=1))[:, None])
    measured = _measure(now, torch.where(stepping, before, now))
    sums = torch.stack([total, measured[1], measured[2], count, stepping.sum(-1)])
    return sums, measured[3:].masked_fill(count == 0, -torch.inf)
