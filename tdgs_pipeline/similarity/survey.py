"""What needs no classifier: the time worth examining, its digest, and the missing, constant and gapped channels."""

from collections.abc import Container
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from tdgs_pipeline.core.excerpt import Excerpt, outside
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.core.timebase import TimeBase, UniformTime, times_at
from tdgs_pipeline.similarity import quiet
from tdgs_pipeline.similarity.blanks import blank_spans
from tdgs_pipeline.similarity.brief import BriefFaults, follow
from tdgs_pipeline.similarity.cells import BINS, Cells, Digest, probe_instants
from tdgs_pipeline.similarity.leads import Lead, find_leads
from tdgs_pipeline.similarity.scan import divided, even_bins, scan

# Shares of the record. A stray NaN is no fault, nor is a record that starts late or ends early.
_SMALLEST_GAP = 0.01
_SHORTEST_RECORD = 0.5
_FINE_CELLS, _NARROWEST_FINE_CELL = 2048, 4
# The ratio of the slowest to the fastest quarter of a record, beyond which its times are read in full.
_UNEVEN = 1.2
_TIME_MARKS, _BY_SAMPLES = 1 << 14, 0.15


@dataclass(frozen=True)
class Survey:
    """One shot before it is judged.

    Attributes
    ----------
    missing, constant, skipped
        (N,) masks that exclude each other. The first two hold for the examined time.
    gaps
        (N, bin) the gaps that count as a fault.
    unexamined
        The half-open spans of samples within the shot's window that the digest leaves out.
    samples
        How many were examined.
    leads
        Where `brief_faults` is to look.
    """

    digest: Digest
    missing: NDArray[np.bool_]
    constant: NDArray[np.bool_]
    skipped: NDArray[np.bool_]
    gaps: NDArray[np.bool_]
    unexamined: tuple[tuple[int, int], ...]
    samples: int
    leads: tuple[Lead, ...] = ()

    @property
    def varying(self) -> NDArray[np.intp]:
        """The rows that a classifier gets to see."""
        return np.flatnonzero(~(self.missing | self.constant | self.skipped))


def survey(shot: Shot, device: torch.device) -> Survey:
    """Scan a shot of at least two samples. It is scanned again only if some of its time is left out."""
    skipped = np.zeros(len(shot.channels), dtype=bool)
    skipped[list(shot.skipped)] = True

    def scanned(excerpt: Excerpt) -> tuple[Cells, Cells, NDArray[np.intp]]:
        bin_edges = _bin_edges(excerpt, shot.time)
        cells = scan(excerpt, bin_edges, probe_instants(bin_edges), device)
        bins = cells.merged(bin_edges)
        return cells, bins, ((bins.spread > 0) & ~skipped).nonzero()[0]

    excerpt = Excerpt(shot.samples, np.array([shot.span]))
    cells, bins, rows = scanned(excerpt)
    blanks = blank_spans(excerpt, cells, rows)
    if len(blanks):
        rest = excerpt.without(blanks)
        if rest.shape[1] < 2:
            return replace(summarise(bins, excerpt, shot.span, skipped), unexamined=(shot.span,), samples=0)
        excerpt = rest
        cells, bins, rows = scanned(excerpt)
    if signal := _signal_span(excerpt, cells, bins, rows):
        excerpt = excerpt.without(outside(np.array([signal]), (0, excerpt.shape[1])))
        cells, bins, rows = scanned(excerpt)
    return summarise(bins, excerpt, shot.span, skipped, find_leads(cells, rows))


def brief_faults(shot: Shot, surveyed: Survey, flagged: Container[int] = ()) -> BriefFaults:
    """By row and kind, the spans of faults that the bins dilute. `flagged` rows are known to be incorrect anyway."""
    if not surveyed.leads:
        return {}
    examined = outside(np.array(surveyed.unexamined, dtype=np.int64), shot.span)
    return follow(surveyed.leads, Excerpt(shot.samples, examined), flagged)


def summarise(
    bins: Cells, excerpt: Excerpt, span: tuple[int, int], skipped: NDArray[np.bool_], leads: tuple[Lead, ...] = ()
) -> Survey:
    """From the bins of an `excerpt` of the `span` that was to be judged."""
    digest, spread = bins.digest(), bins.spread
    missing, samples = (spread < 0) & ~skipped, excerpt.shape[1]
    gaps, present = np.zeros((len(spread), BINS), dtype=bool), digest.present.numpy(force=True)
    usable = ~missing & ~skipped
    if present.min() < 1 and usable.any():
        gaps[usable] = _gaps(present[usable], samples)
    digest = replace(digest, bounds=excerpt.spans_in_record(digest.bounds))
    unexamined = tuple((start, stop) for start, stop in outside(excerpt.spans, span).tolist())
    return Survey(digest, missing, (spread == 0) & ~skipped, skipped, gaps, unexamined, samples, leads)


def _bin_edges(excerpt: Excerpt, time: TimeBase) -> NDArray[np.int64]:
    """Bins of equal numbers of samples or, where these would differ much in duration, mostly of equal time."""
    length = excerpt.shape[1]
    edges = even_bins(length)
    if isinstance(time, UniformTime) or length <= 2 * BINS:
        return edges
    start, stop = excerpt.spans[0, 0], excerpt.spans[-1, 1]
    landmarks = np.linspace(start, stop - 1, 5).astype(np.int64)
    paces = np.diff(times_at(time, landmarks)) / np.diff(landmarks)
    if not paces.max() > _UNEVEN * paces.min():
        return edges
    marks = divided(0, length - 1, min(_TIME_MARKS, (length - 1) // 2))
    durations = _durations(time, excerpt.in_record(marks)) * np.diff(marks)
    if not durations.sum() > 0:
        return edges
    # Fast sampling is switched on for a reason, so it keeps a part of its share.
    weights = (1 - _BY_SAMPLES) * durations / durations.sum() + _BY_SAMPLES * np.diff(marks) / (length - 1)
    by_time = 1 + np.interp(np.linspace(0, 1, BINS + 1), np.append(0, weights.cumsum()), marks).round().astype(np.int64)
    widths = np.diff(by_time)
    return np.unique(by_time) if widths.max() > 2 * max(1, widths.min()) else edges


def _durations(time: TimeBase, marks: NDArray[np.int64]) -> NDArray[np.float64]:
    """Of one sample between each two `marks`. A pause in the record is no time to spend bins on."""
    paces = np.pad(np.diff(times_at(time, marks)) / np.diff(marks), 1, mode="reflect")
    return np.median([paces[:-2], paces[1:-1], paces[2:]], axis=0)


def _signal_span(excerpt: Excerpt, cells: Cells, bins: Cells, rows: NDArray[np.intp]) -> tuple[int, int] | None:
    if not quiet.is_mostly_baseline(bins, rows):
        return None
    length = excerpt.shape[1]
    wanted = min(_FINE_CELLS, length // _NARROWEST_FINE_CELL)
    if len(cells) < wanted / 2:
        cells = scan(excerpt, divided(1, length, wanted), cells.instants[:0], cells.statistics.device)
    return quiet.signal_span(cells, rows)


def _gaps(present: NDArray[np.float64], samples: int) -> NDArray[np.bool_]:
    usual = np.quantile(present, 0.5, axis=0, method="higher")
    lacking = np.maximum(usual - present, 0) / max(usual.sum(), 1e-9)
    has_samples = present > 0
    inside = (has_samples.cumsum(1) > has_samples) & (has_samples[:, ::-1].cumsum(1)[:, ::-1] > has_samples)
    holes = (lacking * inside).sum(1, keepdims=True)
    # Where every channel loses a sample now and then, only far more than that is a fault.
    holed = holes >= max(_SMALLEST_GAP, 2.5 / samples) + 3 * np.median(holes)
    short = lacking.sum(1, keepdims=True) > 1 - _SHORTEST_RECORD
    return (lacking > 0) & (short | (holed & inside))
