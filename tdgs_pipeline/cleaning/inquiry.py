"""What is suspected of one flagged channel, and what has been found so far."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.cleaning.closeup import Closeup, Flags, Floats, Outline, quantile
from tdgs_pipeline.cleaning.edges import Steps
from tdgs_pipeline.cleaning.suspicion import NOWHERE, Suspicion
from tdgs_pipeline.core.excerpt import Spans, joined
from tdgs_pipeline.core.verdict import Fault

FLAT_KINDS = (Fault.STUCK, Fault.DROPOUT, Fault.CLIP)
RESTLESS_KINDS = (Fault.NOISE, Fault.PICKUP)
# How far, in bins, an edge may lie from where the classifier puts it.
SLACK = 3
LONGEST_SPIKE = 24

Found = dict[Fault, Spans]


class Inquiry:
    """Spans are in the columns of the outline.

    Attributes
    ----------
    kind, rough, suspect
        The suspected fault, its spans, and their bins. Where it is not located, they cover everything.
    gaps
        The bins that lack samples.
    found, so_far, jumps
        The spans of each fault and of all of them, and the column of each jump.
    leaps
        Among the samples at hand, the places of the leaps that are neither a spike nor the edge of a dropout.
    disproved
        Whether another fault accounts for the suspicion.
    """

    def __init__(self, outline: Outline, row: int, suspicion: Suspicion, gaps: Flags) -> None:
        self.outline, self.row, self.gaps = outline, row, gaps
        self.length, self.slack = outline.length, SLACK * outline.bin_width
        self.whole = np.array([[0, self.length]])
        self.take_up(suspicion)
        self.closeup = Closeup(outline, row, self.suspect, keeps_signal=self.kind not in (*FLAT_KINDS, Fault.GAP))
        self.found: Found = {}
        self.so_far = NOWHERE
        self.jumps: list[int] = []
        self.leaps: list[int] = []
        self.disproved = False
        if suspicion.is_proven:
            self.add(suspicion.fault, suspicion.spans)

    def take_up(self, suspicion: Suspicion) -> None:
        self.suspicion, self.kind = suspicion, suspicion.fault
        self.rough = suspicion.spans if len(suspicion.spans) else self.whole
        self.is_located = extent(self.rough) < self.length
        self.suspect = self.outline.bins_of(self.rough)

    def add(self, fault: Fault, spans: Spans) -> None:
        if len(spans):
            self.replace(fault, joined(np.concatenate([self.found.get(fault, NOWHERE), spans])))

    def replace(self, fault: Fault, spans: Spans) -> None:
        self.found[fault] = spans
        self.so_far = joined(np.concatenate(list(self.found.values())))

    def is_explained(self, spans: Spans) -> Flags:
        """Whether the faults found so far, as coarsely as the classifier sees them, cover most of each."""
        near = joined(self.so_far + np.array([-self.slack, self.slack]))
        return overlaps(spans, near) > 0.65 * (spans[:, 1] - spans[:, 0])

    def touches(self, columns: NDArray[np.int64]) -> Flags:
        """Whether each lies at a fault found so far."""
        return overlaps(columns[:, None] + np.array([-2, 2]), self.so_far) > 0

    def is_baseline(self, values: Floats | float, fall: float, noise: float = 0.0) -> bool:
        bases = 0, self.closeup.means[0, 0]
        distances = (quantile(np.abs(np.atleast_1d(values) - base), 0.9) for base in bases)
        return any(distance < 0.2 * fall + 4.5 * noise for distance in distances)

    def margin(self, start: int, stop: int) -> int:
        return max(8, min(self.slack, 2 * (stop - start)))

    @cached_property
    def steps(self) -> Steps:
        columns = self.closeup.columns
        edges = np.concatenate([[0], columns.searchsorted(self.so_far).ravel(), [len(columns)]])
        return Steps(self.closeup, excluded=(np.arange(len(edges) - 1) % 2 == 1).repeat(edges[1:] - edges[:-1]))


def extent(spans: Spans) -> int:
    return int((spans[:, 1] - spans[:, 0]).sum())


def overlaps(spans: Spans, others: Spans) -> Floats:
    """How many columns of each span lie in the `others`, which are in order and apart."""
    if not len(others):
        return np.zeros(len(spans))
    before = np.concatenate([[0], (others[:, 1] - others[:, 0]).cumsum()]).repeat(2)[1:-1]
    covered = np.interp(spans, others.ravel(), before)
    return covered[:, 1] - covered[:, 0]
