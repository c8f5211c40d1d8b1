"""The one pass over the samples: a record of any length becomes a few statistics per time bin."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tdgs_pipeline.core.shot import BLOCK_SAMPLES, Samples

BINS = 128
PROBES = 8
# A bin is summed from cells, so that a block of any shape holds whole cells.
_WIDEST_CELL = 1024
_CPU_TILE_SAMPLES_PER_THREAD = 1 << 18
_TRANSPOSED_ROWS, _LARGE_CELL = 32, 100_000
# Any number of samples of this size can be summed in float64.
_LARGEST = 1e290
_GPU_BLOCK_SAMPLES = 1 << 26


@dataclass(frozen=True)
class Digest:
    """Float64 statistics of shape (channel, bin) in the signals' unit, NaN where a bin is empty.

    Attributes
    ----------
    step, leap
        The mean and the largest change between consecutive samples.
    repeated, present
        The shares of samples that equal the one before, and that are finite.
    probes
        (channel, bin, PROBES) single samples, taken at the same instants in every channel.
    bounds
        (bin, 2) half-open sample ranges. In a very short record several bins cover the same samples.
    """

    mean: Tensor
    high: Tensor
    low: Tensor
    step: Tensor
    leap: Tensor
    repeated: Tensor
    present: Tensor
    probes: Tensor
    bounds: NDArray[np.int64]

    def statistics(self) -> dict[str, Tensor]:
        return {field.name: getattr(self, field.name) for field in fields(self) if field.name != "bounds"}

    def of_rows(self, rows: NDArray[np.intp]) -> "Digest":
        if len(rows) == len(self.mean):
            return self
        return Digest(**{name: values[rows] for name, values in self.statistics().items()}, bounds=self.bounds)

    def stretched(self, bins: NDArray[np.intp]) -> "Digest":
        """Only these bins, repeated as needed to make up the full number."""
        if len(bins) == BINS:
            return self
        chosen = stretch(bins)
        kept = {name: values[:, chosen] for name, values in self.statistics().items()}
        return Digest(**kept, bounds=self.bounds[chosen])


def stretch(bins: NDArray[np.intp]) -> NDArray[np.intp]:
    """These bins in order, repeated evenly to make up the full number."""
    return bins[np.arange(BINS) * len(bins) // BINS]


def scan(samples: Samples, span: tuple[int, int], device: torch.device) -> Digest:
    """Digest the half-open `span` of at least two samples. Its first sample counts through the step from it."""
    channels, (start, stop) = samples.shape[0], span
    bins = min(BINS, stop - start - 1)
    cells_per_bin = -(-(stop - start - 1) // (bins * _WIDEST_CELL))
    width, wide_cells = divmod(stop - start - 1, bins * cells_per_bin)
    cells = np.arange(bins * cells_per_bin + 1)
    edges = start + 1 + cells * width + np.minimum(cells, wide_cells)
    bounds = np.stack([edges[:-1:cells_per_bin], edges[cells_per_bin::cells_per_bin]], axis=1)
    instants = (bounds[:, :1] + np.diff(bounds) * _probe_places()[:bins]).astype(np.int64).ravel()

    sums = torch.zeros(5, channels, bins, dtype=torch.float64, device=device)
    peaks = torch.full((3, channels, bins), -torch.inf, dtype=torch.float64, device=device)
    probes = torch.empty(channels, len(instants), dtype=torch.float64, device=device)
    for rows, first, last in _blocks(samples, width, len(cells) - 1, device):
        origin = int(edges[first]) - 1
        block = _as_tensor(samples.read(rows, slice(origin, int(edges[last]))), device)
        for left, right in pairwise(sorted({first, min(max(wide_cells, first), last), last})):
            part = block[:, edges[left] - 1 - origin : edges[right] - origin]
            cell_sums, cell_peaks = _cell_statistics(part, right - left)
            owner = torch.from_numpy(cells[left:right] // cells_per_bin).to(device)
            sums[:, rows].scatter_add_(2, owner.expand_as(cell_sums), cell_sums)
            peaks[:, rows].scatter_reduce_(2, owner.expand_as(cell_peaks), cell_peaks, "amax")
        probed = slice(*np.searchsorted(instants, edges[[first, last]]))
        columns = torch.from_numpy(instants[probed] - origin).to(device)
        probes[rows, probed] = block.gather(1, columns.expand(len(block), -1))

    total, travel, changes, count, steps = sums
    high, negated_low, leap = peaks.nan_to_num_(neginf=torch.nan)
    steps.clamp_(min=1e-9)
    present = count / torch.from_numpy(bounds[:, 1] - bounds[:, 0]).to(device)
    probes = (
        probes.nan_to_num_(torch.nan, torch.nan, torch.nan).clamp_(-_LARGEST, _LARGEST).view(channels, bins, PROBES)
    )
    bounds[0, 0] = start
    digest = Digest(
        total / count, high, -negated_low, travel / steps, leap, (steps - changes) / steps.clamp(min=1), present,
        probes, bounds,
    )  # fmt: skip
    return digest.stretched(np.arange(bins))


@lru_cache
def _probe_places() -> NDArray[np.float64]:
    """Where each probe lies in its bin. Uneven, so that no periodic signal is always met at the same phase."""
    order = np.arange(BINS * PROBES).reshape(BINS, PROBES)
    return (order % PROBES + order**2 * 0.6180339887 % 1) / PROBES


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
