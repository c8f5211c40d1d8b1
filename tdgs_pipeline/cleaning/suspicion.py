"""What the classifier believes of an incorrect channel: its main fault, and roughly when it is affected."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.excerpt import Spans, joined, runs
from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.judging import SIMILAR
from tdgs_pipeline.similarity.compare import Comparison
from tdgs_pipeline.similarity.survey import Survey

THROUGHOUT = frozenset(
    {Fault.DEAD, Fault.FOREIGN, Fault.COARSE, Fault.POLARITY, Fault.SWAPPED, Fault.DUPLICATE, Fault.DELAY, Fault.SLOW}
)
LASTING = (Fault.JUMP, Fault.GAIN, Fault.DRIFT)
BRIEF = (Fault.SPIKES, Fault.CLIP)
NOWHERE: Spans = np.empty((0, 2), dtype=np.int64)
_KINDS = tuple(Fault)
_CONFIDENT_KIND = 0.25
# Keeping a faulty sample costs more than losing a healthy one, so brief faults are suspected on little.
_POSSIBLE, _CERTAIN = -2.0, 2.0
_LONGEST_PAUSE = 3


class Suspicion(NamedTuple):
    """`spans` hold the main fault, and are empty if it cannot be located. In `certain` some fault lies for sure.

    A suspicion `is_proven` once the samples have shown the fault and its edges.
    """

    fault: Fault
    spans: Spans = NOWHERE
    certain: Spans = NOWHERE
    is_proven: bool = False


def suspicions(rows: NDArray[np.intp], survey: Survey, comparison: Comparison, bounds: Spans) -> dict[int, Suspicion]:
    """For each of the incorrect `rows`, in the units of the bins' `bounds`. A classifier may leave the kind unknown."""
    found = {row: Suspicion(Fault.DEAD if survey.constant[row] else Fault.UNKNOWN) for row in rows.tolist()}
    rows = rows[~survey.constant[rows]]
    places = np.searchsorted(survey.varying, rows)
    if comparison.diagnosis and len(rows):
        chances = comparison.diagnosis.kinds(places).softmax(1).numpy(force=True)
        # Gaps are a matter of fact, which the survey has settled.
        chances[:, _KINDS.index(Fault.GAP)] = 0
        faults = [_KINDS[each.argmax()] if each.max() >= _CONFIDENT_KIND else Fault.UNKNOWN for each in chances]
        found |= dict(zip(rows.tolist(), map(Suspicion, faults), strict=True))
        if located := [at for at, fault in enumerate(faults) if fault not in THROUGHOUT]:
            for at, logits in zip(located, comparison.diagnosis.bins(places[located]).numpy(force=True), strict=True):
                found[int(rows[at])] = _located(faults[at], logits, bounds)
    for row, place in zip(rows.tolist(), places, strict=True):
        has_gaps, is_swapped = survey.gaps[row].any(), found[row].fault == Fault.SWAPPED
        if (has_gaps or is_swapped) and np.delete(comparison.similarity[place], place).max() >= SIMILAR:
            # The classifier finds it sound. A swap would accuse a second channel, which takes more than a wary cut.
            found[row] = (
                Suspicion(Fault.GAP, spans_of(survey.gaps[row], bounds)) if has_gaps else Suspicion(Fault.UNKNOWN)
            )
    return found


def in_light_of(brief: Mapping[Fault, Spans], suspicion: Suspicion | None) -> Suspicion:
    """With the faults that the samples have shown. In the bins any `brief` one looks like spikes, or like nothing."""
    if suspicion is None:
        return Suspicion(Fault.SPIKES, brief[Fault.SPIKES])
    if suspicion.fault == Fault.SPIKES and brief and Fault.SPIKES not in brief:
        fault, spans = next(iter(brief.items()))
        return Suspicion(fault, spans, is_proven=True)
    return suspicion


def _located(fault: Fault, logits: NDArray[np.floating], bounds: Spans) -> Suspicion:
    """The bins to distrust take the shape that this kind of fault has."""
    affected = logits > (_POSSIBLE if fault in BRIEF else 0)
    if fault in LASTING and affected.any():
        affected = np.arange(len(logits)) >= np.cumsum(logits[::-1])[::-1].argmax()
    pause = 0 if fault in BRIEF else _LONGEST_PAUSE
    return Suspicion(fault, spans_of(affected, bounds, pause), spans_of(logits > _CERTAIN, bounds))


def spans_of(bins: NDArray[np.bool_], bounds: Spans, pause: int = 0) -> Spans:
    if bins.all():
        return np.array([[bounds[0, 0], bounds[-1, 1]]])
    # The bounds of each run, as places among those of all bins.
    return joined(bounds.ravel()[2 * joined(runs(bins), pause) - np.array([0, 1])])
