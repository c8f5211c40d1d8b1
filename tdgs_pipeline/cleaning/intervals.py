"""From the classifier's belief about each time bin to the samples that a fault affects."""

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.verdict import Fault

_THROUGHOUT = (Fault.DEAD, Fault.FOREIGN, Fault.COARSE, Fault.UNKNOWN)
_LASTING = (Fault.JUMP, Fault.GAIN, Fault.DRIFT)
_BRIEF = (Fault.SPIKES, Fault.CLIP)
# Keeping a faulty sample costs more than losing a healthy one, so brief faults are masked on a suspicion.
_SUSPICION = -2.0
_LONGEST_PAUSE = 3


def affected_bins(fault: Fault, logits: NDArray[np.floating]) -> NDArray[np.bool_]:
    """The bins to distrust, in the shape that this kind of fault takes; all of them where it cannot be located."""
    affected = logits > (_SUSPICION if fault in _BRIEF else 0)
    if fault in _THROUGHOUT or not affected.any():
        return np.ones_like(affected)
    if fault in _LASTING:
        onset = int(np.cumsum(logits[::-1])[::-1].argmax())
        return (np.arange(len(logits)) >= onset) | (logits > -_SUSPICION)
    if fault not in _BRIEF:
        runs = _runs(affected)
        for stop, start in zip(runs[:-1, 1], runs[1:, 0], strict=True):
            affected[stop:start] = start - stop <= _LONGEST_PAUSE
    return affected


def sample_spans(bins: NDArray[np.bool_], bounds: NDArray[np.int64], span: tuple[int, int]) -> list[tuple[int, int]]:
    """Half-open sample ranges. A fault at either end of the bins reaches that end of `span`."""
    spans: list[tuple[int, int]] = []
    for first, stop in _runs(bins):
        begin = span[0] if first == 0 else int(bounds[first, 0])
        end = span[1] if stop == len(bins) else int(bounds[stop - 1, 1])
        if spans and begin <= spans[-1][1]:
            begin = spans.pop()[0]
        spans.append((begin, end))
    return spans


def _runs(mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
