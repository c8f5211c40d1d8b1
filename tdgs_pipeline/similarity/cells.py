"""Statistics of short stretches of time that merge into longer ones, and the 128 bins that a classifier sees."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

BINS = 128
PROBES = 8
_SUMS = 5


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
    statistics
        (8, channel, cell) in float64, in the order of `CellTable`.
    instants, probes
        (probe,) in order, and the (channel, probe) samples there.
    """

    edges: NDArray[np.int64]
    statistics: Tensor
    instants: NDArray[np.int64]
    probes: Tensor

    def __len__(self) -> int:
        return len(self.edges) - 1

    @cached_property
    def widths(self) -> NDArray[np.int64]:
        return self.edges[1:] - self.edges[:-1]

    @cached_property
    def table(self) -> "CellTable":
        return CellTable(*self.statistics.numpy(force=True))

    @cached_property
    def spread(self) -> NDArray[np.float64]:
        """The range of each channel; -inf if it has no samples."""
        return self.table.high.max(1) + self.table.negated_low.max(1)

    def merged(self, edges: NDArray[np.int64]) -> "Cells":
        """Into wider cells, whose `edges` are among the present ones and include both ends."""
        if len(edges) == len(self.edges):
            return self
        statistics = blank_statistics(self.statistics.shape[1], len(edges) - 1, self.statistics.device)
        merge_into(statistics, np.searchsorted(edges, self.edges[:-1], side="right") - 1, self.statistics)
        return Cells(edges, statistics, self.instants, self.probes)

    @classmethod
    def in_a_row(cls, parts: Sequence["Cells"]) -> "Cells":
        """Each part starts where the one before ends."""
        return cls(
            np.concatenate([parts[0].edges[:1], *(part.edges[1:] for part in parts)]),
            torch.cat([part.statistics for part in parts], dim=2),
            np.concatenate([part.instants for part in parts]),
            torch.cat([part.probes for part in parts], dim=1),
        )

    def between(self, first: int, stop: int) -> "Cells":
        probed = slice(*self.instants.searchsorted(self.edges[[first, stop]]))
        edges, statistics = self.edges[first : stop + 1], self.statistics[..., first:stop]
        return Cells(edges, statistics, self.instants[probed], self.probes[:, probed])

    def shifted(self, samples: int) -> "Cells":
        return replace(self, edges=self.edges + samples, instants=self.instants + samples)

    def with_probes(self, chosen: NDArray[np.intp]) -> "Cells":
        index = torch.from_numpy(chosen).to(self.probes.device).expand(len(self.probes), -1)
        return replace(self, instants=self.instants[chosen], probes=self.probes.gather(1, index))

    def digest(self) -> Digest:
        """Of cells that are bins, with `PROBES` each. Fewer than `BINS` are repeated to make up the number."""
        statistics, probes = self.statistics, self.probes.view(-1, len(self), PROBES)
        bounds, widths = np.stack([self.edges[:-1], self.edges[1:]], axis=1), self.widths
        bounds[0, 0] -= 1
        if len(self) < BINS:
            chosen = np.arange(BINS) * len(self) // BINS
            statistics, probes = statistics[..., chosen], probes[:, chosen]
            bounds, widths = bounds[chosen], widths[chosen]
        total, travel, changes, count, steps = statistics[:_SUMS]
        high, negated_low, leap = statistics[_SUMS:].nan_to_num(neginf=torch.nan)
        steps = steps.clamp(min=1e-9)
        repeated, present = (steps - changes) / steps.clamp(min=1), count / count.new_tensor(widths)
        return Digest(total / count, high, negated_low.neg_(), travel / steps, leap, repeated, present, probes, bounds)


class CellTable(NamedTuple):
    """(channel, cell) statistics by name, on the host. Five add up when cells merge, and three are peaks.

    Attributes
    ----------
    total, travel
        The sums of the samples, and of the sizes of their steps.
    changes, finite, steps
        The numbers of steps that are not zero, of finite samples, and of steps between those.
    high, negated_low, leap
        The extreme samples and the largest step; -inf in an empty cell.
    """

    total: NDArray[np.float64]
    travel: NDArray[np.float64]
    changes: NDArray[np.float64]
    finite: NDArray[np.float64]
    steps: NDArray[np.float64]
    high: NDArray[np.float64]
    negated_low: NDArray[np.float64]
    leap: NDArray[np.float64]


def blank_statistics(channels: int, cells: int, device: torch.device) -> Tensor:
    statistics = torch.zeros(len(CellTable._fields), channels, cells, dtype=torch.float64, device=device)
    statistics[_SUMS:] = -torch.inf
    return statistics


def merge_into(statistics: Tensor, owners: NDArray[np.intp], further: Tensor) -> None:
    """Add the statistics of `further` cells in place, each to the cell that `owners` names."""
    index = torch.from_numpy(owners).to(statistics.device).expand_as(further)
    statistics[:_SUMS].scatter_add_(2, index[:_SUMS], further[:_SUMS])
    statistics[_SUMS:].scatter_reduce_(2, index[_SUMS:], further[_SUMS:], "amax")


def probe_instants(bin_edges: NDArray[np.int64]) -> NDArray[np.int64]:
    starts, widths = bin_edges[:-1, None], np.diff(bin_edges)[:, None]
    return (starts + widths * _probe_places()[: len(widths)]).astype(np.int64).ravel()


@lru_cache
def _probe_places() -> NDArray[np.float64]:
    """Where each probe lies in its bin. Uneven, so that no periodic signal is always met at the same phase."""
    order = np.arange(BINS * PROBES).reshape(BINS, PROBES)
    return (order % PROBES + order**2 * 0.6180339887 % 1) / PROBES
