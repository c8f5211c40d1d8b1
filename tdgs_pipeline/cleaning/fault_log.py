"""The faults of one channel in a record that grows."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.cleaning.suspicion import NOWHERE
from tdgs_pipeline.core.excerpt import Spans, joined
from tdgs_pipeline.core.findings import Finding, Span
from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.judging import FEWEST_SAMPLES
from tdgs_pipeline.similarity.cells import BINS
from tdgs_pipeline.similarity.coarsening import coarsened

_ENDLESS = 1 << 62


class FaultLog:
    """What the samples have `shown`, by kind, and what the classifier has last `diagnosed`. Neither grows for ever."""

    def __init__(self) -> None:
        self.shown: dict[Fault, Spans] = {}
        self.diagnosed: dict[tuple[Fault, int | None], Spans] = {}

    def prolong(self, start: int, samples: NDArray[np.number]) -> None:
        """A fault that lasted until `start` goes on in the `samples` from there; a held value until it changes."""
        for fault, spans in self.shown.items():
            # A gap is seen anew in every block.
            if spans[-1, 1] == start and fault not in (Fault.SPIKES, Fault.GAP):
                moved = (samples != samples[0]).nonzero()[0] if fault in (Fault.STUCK, Fault.DROPOUT) else NOWHERE
                spans[-1, 1] += moved[0] if len(moved) else len(samples)

    def show(self, found: Mapping[Fault, Sequence[Span]], settled: int) -> None:
        """Add the faults of a block. No later one will find any before the sample `settled`."""
        # A fault that was cut short by the end of a block is now seen whole, and may prove another kind.
        renamed = np.array([span for fault in found if fault is not Fault.GAP for span in found[fault]]).reshape(-1, 2)
        for fault in {**self.shown, **found}:
            spans = self.shown.get(fault, NOWHERE)
            if fault is not Fault.GAP:
                spans = spans[
                    ~((renamed[:, :1] - FEWEST_SAMPLES <= spans[:, 0]) & (spans[:, 0] < renamed[:, 1:])).any(0)
                ]
            spans = np.concatenate([spans, np.array(found.get(fault, NOWHERE), dtype=np.int64)])
            self.shown[fault] = coarsened(joined(spans), settled)
        self.shown = {fault: spans for fault, spans in self.shown.items() if len(spans)}

    def diagnose(self, findings: Sequence[Finding], length: int) -> None:
        """A fault that reaches the end of the judged record is taken to last until the classifier finds otherwise."""
        self.diagnosed = {(each.fault, each.partner): np.array(each.spans, dtype=np.int64) for each in findings}
        for spans in self.diagnosed.values():
            spans[spans[:, 1] >= length, 1] = _ENDLESS

    def findings(self, length: int, step_s: float) -> Iterator[Finding]:
        """In a record of `length` samples, of which the first is at time 0."""
        faults: dict[tuple[Fault, int | None], Spans] = {(fault, None): spans for fault, spans in self.shown.items()}
        slack = 3 * length // BINS
        for key, spans in self.diagnosed.items():
            spans = spans.clip(max=length)
            # The samples showed better than the bins what happened there.
            for shown in self.shown.values():
                last = shown[:, 0].searchsorted(spans[:, 0] + slack, side="right") - 1
                spans = spans[(last < 0) | (spans[:, 1] > shown[last, 1] + slack)]
            if len(spans):
                faults[key] = joined(np.concatenate([faults.get(key, NOWHERE), spans]))
        for (fault, partner), spans in faults.items():
            intervals = (spans - np.array([0, 1])) * step_s
            yield Finding(fault, tuple(map(tuple, spans.tolist())), tuple(map(tuple, intervals.tolist())), partner)
