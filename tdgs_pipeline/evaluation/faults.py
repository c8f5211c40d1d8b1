"""How well the faults of each kind are found, named and located."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from tdgs_pipeline.core.labels import INCORRECT, Labels
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.verdict import Fault


class FaultOutcome(NamedTuple):
    """What became of one fault whose kind is known. Only one that was found is named or located."""

    kind: Fault
    found: bool
    named: bool
    overlap: float | None


class FaultFigures(NamedTuple):
    """Of the `faults`, `found` were flagged. The last two figures are among those, and None where unknown.

    Attributes
    ----------
    kind_right
        The share that were given their labelled kind.
    median_overlap
        Of the reported intervals with the labelled span, as intersection over union.
    """

    faults: int
    found: int
    E1: float
    kind_right: float | None
    median_overlap: float | None

    @classmethod
    def of(cls, outcomes: Sequence[FaultOutcome]) -> "FaultFigures":
        found = [outcome for outcome in outcomes if outcome.found]
        overlaps = [outcome.overlap for outcome in found if outcome.overlap is not None]
        return cls(
            faults=len(outcomes),
            found=len(found),
            E1=len(found) / len(outcomes),
            kind_right=sum(outcome.named for outcome in found) / len(found) if found else None,
            median_overlap=median(overlaps) if overlaps else None,
        )


def fault_outcomes(result: Result, labels: Labels) -> Iterator[FaultOutcome]:
    flagged = result.flagged
    for row, kind in enumerate(labels.faults or ()):
        if kind is not None and labels.incorrect[row] == INCORRECT:
            span_s = None if labels.spans_s is None or np.isnan(labels.spans_s[row]).any() else labels.spans_s[row]
            located = None if span_s is None else overlap(result.intervals[row], *span_s.tolist())
            yield FaultOutcome(kind, bool(flagged[row]), result.faults[row] == kind, located)


def figures_by_kind(outcomes: Sequence[FaultOutcome]) -> dict[str, FaultFigures]:
    """A row for each kind that occurs, and then one named "all"."""
    groups = {kind.value: [outcome for outcome in outcomes if outcome.kind == kind] for kind in Fault}
    return {name: FaultFigures.of(group) for name, group in (groups | {"all": outcomes}).items() if group}


def overlap(intervals: Sequence[tuple[float, float]], first_s: float, last_s: float) -> float:
    """The intersection over union of disjoint intervals with one span."""
    shared = sum(max(0.0, min(end, last_s) - max(start, first_s)) for start, end in intervals)
    union = sum(end - start for start, end in intervals) + last_s - first_s - shared
    return shared / union if union > 0 else float(tuple(intervals) == ((first_s, last_s),))
