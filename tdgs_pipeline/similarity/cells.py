"""Statistics of short stretches of time that merge into longer ones, and the 128 bins that a classifier sees."""

from dataclasses import dataclass, fields
from functools import cached_property, lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

BINS = 128
PROBES = 8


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
        (bin, 2) half-open sample ranges, which may enclose unexamined time. In a very short record several bins
        cover the same samples.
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


@dataclass(frozen=True)
class Cells:
    """Consecutive stretches of a record. The sample before the first counts through the step from it.

    Attributes
    ----------
    edges
        (cell + 1,) the first sample of each cell, and the end of the last.
    sums
        (5, channel, cell) of the samples and of the sizes of their steps, and the numbers of steps that are not zero,
        of finite samples, and of steps between those.
    peaks
        (3, channel, cell) the highest sample, the lowest negated, and the largest step; -inf in an empty cell.
    instants, probes
        (probe,) in order, and the (channel, probe) samples there.
    """

    edges: NDArray[np.int64]
    sums: Tensor
    peaks: Tensor
    instants: NDArray[np.int64]
    probes: Tensor

    def __len__(self) -> int:
        return len(self.edges) - 1

    @cached_property
    def widths(self) -> NDArray[np.int64]:
        return self.edges[1:] - self.edges[:-1]

    @cached_property
    def table(self) -> "CellTable":
        return CellTable(*self.sums.numpy(force=True), *self.peaks.numpy(force=True))

    def merged(self, cuts: NDArray[np.intp]) -> "Cells":
        """One cell from each of the `cuts` to the next. They count cells, from zero to their number."""
        if len(cuts) == len(self.edges):
            return self
        sums, peaks = blank_statistics(self.sums.shape[1], len(cuts) - 1, self.sums.device)
        merge_into(sums, peaks, np.repeat(np.arange(len(cuts) - 1), np.diff(cuts)), self.sums, self.peaks)
        return Cells(self.edges[cuts], sums, peaks, self.instants, self.probes)

    def digest(self, bin_edges: NDArray[np.int64]) -> Digest:
        """In bins whose edges are among those of the cells. Fewer than `BINS` are repeated to make up the number."""
        bins = self.merged(np.searchsorted(self.edges, bin_edges))
        sums, peaks, probes = bins.sums, bins.peaks, self.probes
        bounds, instants = np.stack([bin_edges[:-1], bin_edges[1:]], axis=1), probe_instants(bin_edges)
        if not np.array_equal(instants, self.instants):
            probes = probes[:, np.searchsorted(self.instants[:-1], instants)]
        probes, widths = probes.unflatten(1, (-1, PROBES)), bins.widths
        bounds[0, 0] -= 1
        if len(bins) < BINS:
            chosen = np.arange(BINS) * len(bins) // BINS
            sums, peaks, probes = sums[..., chosen], peaks[..., chosen], probes[:, chosen]
            bounds, widths = bounds[chosen], widths[chosen]
        total, travel, changes, count, steps = sums
        high, negated_low, leap = peaks.nan_to_num(neginf=torch.nan)
        steps = steps.clamp(min=1e-9)
        repeated, present = (steps - changes) / steps.clamp(min=1), count / torch.from_numpy(widths).to(count.device)
        return Digest(total / count, high, -negated_low, travel / steps, leap, repeated, present, probes, bounds)


@dataclass(frozen=True)
class CellTable:
    """The sums and peaks of `Cells` by name, on the host."""

    total: NDArray[np.float64]
    travel: NDArray[np.float64]
    changes: NDArray[np.float64]
    count: NDArray[np.float64]
    steps: NDArray[np.float64]
    high: NDArray[np.float64]
    negated_low: NDArray[np.float64]
    leap: NDArray[np.float64]


def blank_statistics(channels: int, cells: int, device: torch.device) -> tuple[Tensor, Tensor]:
    sums = torch.zeros(5, channels, cells, dtype=torch.float64, device=device)
    return sums, sums.new_full((3, channels, cells), -torch.inf)


def merge_into(sums: Tensor, peaks: Tensor, owners: NDArray[np.intp], more_sums: Tensor, more_peaks: Tensor) -> None:
    """Add further cells in place, each to the cell that `owners` names. Owners are consecutive and in order."""
    index = torch.from_numpy(owners).to(sums.device)
    sums.scatter_add_(2, index.expand_as(more_sums), more_sums)
    peaks.scatter_reduce_(2, index.expand_as(more_peaks), more_peaks, "amax")


def probe_instants(bin_edges: NDArray[np.int64]) -> NDArray[np.int64]:
    starts, widths = bin_edges[:-1, None], np.diff(bin_edges)[:, None]
    return (starts + widths * _probe_places()[: len(widths)]).astype(np.int64).ravel()


@lru_cache
def _probe_places() -> NDArray[np.float64]:
    """Where each probe lies in its bin. Uneven, so that no periodic signal is always met at the same phase."""
    order = np.arange(BINS * PROBES).reshape(BINS, PROBES)
    return (order % PROBES + order**2 * 0.6180339887 % 1) / PROBES
