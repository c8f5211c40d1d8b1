"""What is wrong with each incorrect channel, and when."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.cleaning.intervals import affected_bins
from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.judging import SIMILAR
from tdgs_pipeline.similarity.compare import Comparison
from tdgs_pipeline.similarity.scan import BINS
from tdgs_pipeline.similarity.survey import Survey

_CONFIDENT_KIND = 0.25
_KINDS = tuple(Fault)


class Explanation(NamedTuple):
    fault: Fault
    bins: NDArray[np.bool_]


def explain(rows: NDArray[np.intp], seen: Survey, comparison: Comparison) -> dict[int, Explanation]:
    """For each of the incorrect `rows`. A classifier that only compares leaves the kind unknown."""
    throughout = np.ones(BINS, dtype=bool)
    found = {row: Explanation(Fault.DEAD if seen.constant[row] else Fault.UNKNOWN, throughout) for row in rows.tolist()}
    rows = rows[~seen.constant[rows]]
    places = np.searchsorted(seen.varying, rows)
    if comparison.diagnose and len(rows):
        kind_logits, bin_logits = comparison.diagnose(places)
        chances, logits = kind_logits.softmax(1).numpy(force=True), bin_logits.numpy(force=True)
        # Gaps are a matter of fact, which the survey has settled.
        chances[:, _KINDS.index(Fault.GAP)] = 0
        for row, chance, own_logits in zip(rows.tolist(), chances, logits, strict=True):
            kind = _KINDS[chance.argmax()] if chance.max() >= _CONFIDENT_KIND else Fault.UNKNOWN
            found[row] = Explanation(kind, affected_bins(kind, own_logits))
    for row, place in zip(rows.tolist(), places, strict=True):
        if seen.gaps[row].any():
            otherwise_sound = np.delete(comparison.similarity[place], place).max() >= SIMILAR
            fault, bins = (Fault.GAP, ~throughout) if otherwise_sound else found[row]
            found[row] = Explanation(fault, bins | seen.gaps[row])
    return found
