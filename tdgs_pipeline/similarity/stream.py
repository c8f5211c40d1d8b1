"""A record that grows, kept as a bounded number of cells and its latest samples."""

import numpy as np
import torch
from numpy.typing import NDArray

from tdgs_pipeline.core.excerpt import Excerpt, Spans, joined, outside, runs
from tdgs_pipeline.core.findings import Span
from tdgs_pipeline.core.shot import ArraySamples, Forgotten
from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.similarity import quiet
from tdgs_pipeline.similarity.blanks import blank_spans
from tdgs_pipeline.similarity.brief import BriefFaults, follow
from tdgs_pipeline.similarity.cells import BINS, PROBES, Cells, probe_instants
from tdgs_pipeline.similarity.coarsening import coarsened, squeezed
from tdgs_pipeline.similarity.leads import find_leads
from tdgs_pipeline.similarity.scan import even_bins, scan
from tdgs_pipeline.similarity.survey import Survey, summarise

_CPU = torch.device("cpu")
_MOST_CELLS, _MOST_PARTS = 8 * BINS, 32
# The samples that a block is compared with, in a hunt for blanks and brief faults.
_LATEST = 4096
_NARROWEST_CELL, _CELLS_OF_LATEST = 16, 96
# A fault that reaches this far back may have been cut short by the end of the block before.
_UNFINISHED = 512
_CELLS_OF_BASELINE = 64
# Fewer absent samples in a row are stray ones. A fault is told from the samples in its lead-up.
SHORTEST_GAP, _LEAD_UP = 16, 128
_GOLDEN = 0.6180339887498949


class Stream:
    """Cells count the examined samples only, and double in width whenever there are too many.

    Attributes
    ----------
    blanks
        Spans that cover all the time in which the array measured nothing.
    settled
        The first sample that is still kept.
    """

    def __init__(self, channels: int) -> None:
        self.length = 0
        self.examined = 0
        self.settled = 0
        self.blanks: Spans = np.empty((0, 2), dtype=np.int64)
        self._skipped = self.blanks
        self._latest: NDArray[np.number] = np.empty((channels, 0), dtype=np.float32)
        self._latest_cells: list[Cells] = []
        self._parts: list[Cells] = []
        self._start = 1
        self._first_samples = np.full(channels, -1)
        self._lowest, self._highest = np.full(channels, np.inf), np.full(channels, -np.inf)

    @property
    def excerpt(self) -> Excerpt:
        return Excerpt(Forgotten((len(self._latest), self.length)), outside(self._skipped, (0, self.length)))

    @property
    def has_begun(self) -> NDArray[np.bool_]:
        """Which channels have had a sample."""
        return self._first_samples >= 0

    def extend(self, block: NDArray[np.number], flagged: set[int]) -> BriefFaults:
        """Take the next samples, at least two at first. Gives the gaps and brief faults that reach into them."""
        known, origin = self._latest.shape[1], self.length
        self.length += block.shape[1]
        window = np.concatenate([self._latest, block], axis=1)
        added, cells = self._scanned(window)
        rows, whole = (cells.spread > 0).nonzero()[0], (known, window.shape[1])
        blanks = blank_spans(ArraySamples(window), cells, rows) if len(rows) > 1 else np.array([whole])
        kept = outside(blanks[blanks[:, 1] > known].clip(min=known), whole)
        if known + (kept[:, 1] - kept[:, 0]).sum() < max(2, known + 1):
            self._leave_out(np.array([[origin, self.length]]))
            return {}
        if len(blanks):
            window = np.concatenate([self._latest, *(window[:, start:stop] for start, stop in kept)], axis=1)
            added, cells = self._scanned(window)
            self._leave_out(outside(kept, whole) + (origin - known))
        offset = self.examined - known
        self.examined = offset + window.shape[1]
        first = max(0, int(cells.edges.searchsorted(window.shape[1] - _LATEST)) - 1)
        self._latest = window[:, cells.edges[first] - 1 :].copy()
        self._latest_cells = [cells.between(first, len(cells)).shifted(offset)]
        excerpt = self.excerpt
        self.settled = int(excerpt.in_record(np.array(self.examined - self._latest.shape[1])))
        self._parts.append(added)
        if len(self._parts) > _MOST_PARTS:
            self._compacted()

        for row in np.flatnonzero(~self.has_begun & cells.table.finite.any(1)).tolist():
            self._first_samples[row] = offset + np.isfinite(window[row]).argmax()
        found = self._brief_faults(window, cells, rows, known, flagged)
        for row, absences in _absences(window, cells, self.has_begun).items():
            found[row] = {
                fault: tuple(span for span in spans if not _follows(span, absences))
                for fault, spans in found.get(row, {}).items()
            }
            # A late start is no fault.
            gaps = absences[(absences[:, 1] > known) & (absences[:, 0] + offset > self._first_samples[row])]
            found[row][Fault.GAP] = tuple(map(tuple, gaps.tolist()))
        return {
            row: {
                fault: tuple(map(tuple, excerpt.spans_in_record(np.array(spans) + offset).tolist()))
                for fault, spans in faults.items()
                if spans
            }
            for row, faults in found.items()
            if any(faults.values())
        }

    def _leave_out(self, spans: Spans) -> None:
        self.blanks = coarsened(joined(np.concatenate([self.blanks, spans])), self.settled)
        # These turn the cells' columns into the record's, and so must keep their number of samples.
        self._skipped = squeezed(joined(np.concatenate([self._skipped, spans])), self.settled)

    def _brief_faults(
        self, window: NDArray[np.number], cells: Cells, rows: NDArray[np.intp], known: int, flagged: set[int]
    ) -> BriefFaults:
        self._lowest = np.minimum(self._lowest, -cells.table.negated_low.max(1))
        self._highest = np.maximum(self._highest, cells.table.high.max(1))
        leads = [
            lead._replace(
                lowest=self._lowest[lead.row],
                highest=self._highest[lead.row],
                extent=max(lead.extent, (self._highest[lead.row] - self._lowest[lead.row]) / 2),
            )
            for lead in find_leads(cells, rows, past=int(cells.edges.searchsorted(known)))
            if lead.stop > known - _UNFINISHED
        ]
        return follow(leads, Excerpt(ArraySamples(window), np.array([[0, window.shape[1]]])), flagged)

    def survey(self) -> Survey | None:
        """Of the record so far, less a long quiet lead-in; None while nothing has been examined."""
        if not self._parts:
            return None
        cells = self._compacted()
        bins, skipped = _as_bins(cells), np.zeros(len(self._latest), dtype=bool)
        rows, stop = (bins.spread > 0).nonzero()[0], self.examined
        if quiet.is_mostly_baseline(bins, rows) and (signal := quiet.signal_span(cells, rows)):
            # The signal has only begun, so it gets more baseline than a finished record would keep.
            first = max(0, int(cells.edges.searchsorted(signal[0])) - _CELLS_OF_BASELINE)
            self._parts, self._start = [cells.between(first, len(cells))], int(cells.edges[first])
            last = int(cells.edges.searchsorted(signal[1]))
            bins, stop = _as_bins(cells.between(first, last)), int(cells.edges[last])
        left_out = outside(np.array([[self._start - 1, stop]]), (0, self.examined))
        return summarise(bins.shifted(1 - self._start), self.excerpt.without(left_out), (0, self.length), skipped)

    def _cell_width(self, examined: int) -> int:
        return 1 << ((examined - self._start - 1) // _MOST_CELLS).bit_length()

    def _scanned(self, window: NDArray[np.number]) -> tuple[Cells, Cells]:
        """Of the latest samples and some new ones: the new cells in the record, and all cells within the window."""
        offset = self.examined - self._latest.shape[1]
        start, stop = max(1, self.examined), offset + window.shape[1]
        width = self._cell_width(stop)
        window_width = max(_NARROWEST_CELL, 1 << (window.shape[1] // _CELLS_OF_LATEST).bit_length())
        step = min(width, window_width)
        edges = np.concatenate([[start], np.arange(start + step - (start - 1) % step, stop, step), [stop]])
        instants = start + _is_probe(np.arange(start, stop), width).nonzero()[0]
        added = scan(ArraySamples(window[:, start - 1 - offset :]), edges - start + 1, instants - start + 1, _CPU)
        added = added.shifted(start - 1)
        cells = Cells.in_a_row([*self._latest_cells, added.with_probes(instants[:0])])
        return added, _on_grid(cells, window_width).shifted(-offset)

    def _compacted(self) -> Cells:
        width = self._cell_width(self.examined)
        cells = _on_grid(Cells.in_a_row(self._parts), width)
        self._parts = [cells.with_probes(_is_probe(cells.instants, width).nonzero()[0])]
        return self._parts[0]


def _absences(window: NDArray[np.number], cells: Cells, begun: NDArray[np.bool_]) -> dict[int, Spans]:
    """The long runs of absent samples in the rows that have `begun`. What most of them lack counts against none."""
    rows = np.flatnonzero(begun & (cells.table.finite < cells.widths).any(1))
    if not len(rows):
        return {}
    absent = ~np.isfinite(window[rows])
    # Rows that have no sample in the whole window are gone, and have no vote.
    is_live = cells.table.finite.sum(1) > 0
    absent[is_live[rows]] &= 2 * absent[is_live[rows]].sum(0) <= is_live.sum()
    found = dict(zip(rows.tolist(), map(runs, absent), strict=True))
    return {row: spans[spans[:, 1] - spans[:, 0] >= SHORTEST_GAP] for row, spans in found.items()}


def _follows(span: Span, absences: Spans) -> bool:
    """Beside absent samples, which pass for a quiet past, a healthy signal looks loud."""
    return bool(((absences[:, 0] <= span[0]) & (span[0] < absences[:, 1] + _LEAD_UP)).any())


def _on_grid(cells: Cells, width: int) -> Cells:
    on_the_grid = (cells.edges - 1) % width == 0
    on_the_grid[[0, -1]] = True
    return cells.merged(cells.edges[on_the_grid])


def _is_probe(instants: NDArray[np.int64], cell_width: int) -> NDArray[np.bool_]:
    """Two in a cell, at uneven distances. The probes of wider cells are among those of narrower ones."""
    phases = instants * _GOLDEN
    return phases - np.floor(phases) < 2 / cell_width


def _as_bins(cells: Cells) -> Cells:
    """As near as the cells allow to the bins and probes of a finished record."""
    origin = cells.edges[0] - 1
    wanted = origin + even_bins(int(cells.edges[-1] - origin))
    edges = np.unique(cells.edges[_nearest(cells.edges, wanted)])
    if not len(cells.instants):
        blank = cells.probes.new_full((len(cells.probes), PROBES * (len(edges) - 1)), torch.nan)
        return Cells(edges, cells.merged(edges).statistics, probe_instants(edges), blank)
    return cells.merged(edges).with_probes(_nearest(cells.instants, probe_instants(edges)))


def _nearest(ordered: NDArray[np.int64], wanted: NDArray[np.int64]) -> NDArray[np.intp]:
    return ((ordered[1:] + ordered[:-1]) / 2).searchsorted(wanted)
