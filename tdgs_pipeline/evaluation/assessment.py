"""Every figure of an evaluation, from results and their labels."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.errors import InputError
from tdgs_pipeline.core.labels import UNKNOWN, Labels
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.settings import OperatingPoint
from tdgs_pipeline.core.verdict import Verdict
from tdgs_pipeline.evaluation.clustering import Clustering, fit_clustered
from tdgs_pipeline.evaluation.confusion import MEASURES, Confusion, Measures, confusion, measure_values
from tdgs_pipeline.evaluation.faults import FaultFigures, Finding, figures_by_kind, findings_of
from tdgs_pipeline.evaluation.pairs import PairMeasures, Roc
from tdgs_pipeline.evaluation.prediction import closed_form
from tdgs_pipeline.evaluation.tally import SEARCH_GRID, Pool, Tally, shot_numbers, tally

RESAMPLES = 2000
CONFIDENCE = 0.95


class ShotFigures(NamedTuple):
    file: str
    shot: str
    array: str
    confusion: Confusion

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"confusion": self.confusion._asdict()} | self.confusion.measures._asdict()


class Curves(NamedTuple):
    """E1-E4 as one setting runs over `positions`. Each of the others has a row per position, NaN where undefined."""

    positions: tuple[float, ...]
    measured: NDArray[np.float64]
    closed_form: NDArray[np.float64]
    clustered: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Evaluation:
    """How a model did on labelled shots. Channels with unknown labels are left out of every figure.

    Attributes
    ----------
    measured, closed_form, clustered
        E1-E4 from the verdicts, by the paper's closed forms, and by the model of clustered pair errors.
    intervals
        For each measure, the 95% interval from resampling whole shots; None with a single shot.
    missing, unjudged
        How many labelled channels had these verdicts. The first count as flagged, the second as not flagged.
    unknown
        How many channels had no label.
    by_shot, by_fault
        A row per array of channels, and per labelled kind of fault.
    """

    model: str
    operating_point: OperatingPoint
    shots: int
    pairs: PairMeasures
    confusion: Confusion
    measured: Measures
    intervals: dict[str, tuple[float, float] | None]
    closed_form: Measures
    clustered: Measures
    clustering: Clustering
    missing: int
    unjudged: int
    unknown: int
    by_fault: dict[str, FaultFigures] = field(repr=False)
    by_shot: tuple[ShotFigures, ...] = field(repr=False)
    roc: Roc = field(repr=False)
    tallies: Sequence[Tally] = field(repr=False)

    def curves(self) -> tuple[Curves, Curves]:
        """E1-E4 against the degree at this cut, and against the cut at this degree."""
        point, pool = self.operating_point, Pool.of(self.tallies)
        degrees, cuts = SEARCH_GRID.including(point)
        degree, cut = degrees.index(point.degree), cuts.index(point.cut)
        measured, predicted = measure_values(pool.verdicts), closed_form(pool, degrees)
        models = [fit_clustered(self.tallies, index)[0] for index in range(len(cuts))]
        clustered_by_cut = np.concatenate([model.predict(pool, [point.degree]) for model in models])
        return (
            Curves(degrees, measured[:, cut], predicted[:, cut], models[cut].predict(pool, degrees)),
            Curves(cuts, measured[degree], predicted[degree], clustered_by_cut),
        )

    def to_dict(self) -> dict[str, Any]:
        groups = ("pairs", "confusion", "measured", "closed_form", "clustered", "clustering")
        return {
            "model": self.model,
            "operating_point": self.operating_point.model_dump(),
            **{name: getattr(self, name) for name in ("shots", "missing", "unjudged", "unknown")},
            **{name: getattr(self, name)._asdict() for name in groups},
            "intervals": {name: interval and list(interval) for name, interval in self.intervals.items()},
            "by_fault": {kind: figures._asdict() for kind, figures in self.by_fault.items()},
            "by_shot": [row.to_dict() for row in self.by_shot],
        }


def assess(judged: Iterable[tuple[Result, Labels]], model: str = "") -> Evaluation:
    """Evaluate results that share one operating point. None of them is kept."""
    tallies: list[Tally] = []
    by_shot: list[ShotFigures] = []
    findings: list[Finding] = []
    verdicts: Counter[Verdict | None] = Counter()
    roc = Roc()
    for result, labels in judged:
        point = result.operating_point
        grid = SEARCH_GRID.including(point)
        tallies.append(tally(result, labels, grid))
        by_shot.append(ShotFigures(result.file, result.shot, result.array, confusion([(result, labels)])))
        findings.extend(findings_of(result, labels))
        pairs = zip(result.verdicts, labels.incorrect.tolist(), strict=True)
        verdicts.update(None if label == UNKNOWN else verdict for verdict, label in pairs)
        roc.add(result, labels)
    if not tallies:
        raise InputError("There are no labelled shots to evaluate.")

    shots = shot_numbers(tallies)
    shot_counts = np.zeros((shots.max() + 1, 4), dtype=np.int64)
    np.add.at(shot_counts, shots, [row.confusion for row in by_shot])
    total = Confusion(*shot_counts.sum(axis=0).tolist())
    pool, cut = Pool.of(tallies), grid.cuts.index(point.cut)
    error_model, clustering = fit_clustered(tallies, cut)
    return Evaluation(
        model=model,
        operating_point=point,
        shots=len(shot_counts),
        pairs=PairMeasures.of(total, pool.pairs[cut], roc),
        confusion=total,
        measured=total.measures,
        intervals=dict(zip(MEASURES, _intervals(shot_counts), strict=True)),
        closed_form=Measures.of(closed_form(pool, [point.degree])[0, cut]),
        clustered=Measures.of(error_model.predict(pool, [point.degree])[0]),
        clustering=clustering,
        missing=verdicts[Verdict.MISSING],
        unjudged=verdicts[Verdict.UNJUDGED],
        unknown=verdicts[None],
        by_fault=figures_by_kind(findings),
        by_shot=tuple(by_shot),
        roc=roc,
        tallies=tallies,
    )


def _intervals(shot_counts: NDArray[np.int64]) -> list[tuple[float, float] | None]:
    shots = len(shot_counts)
    if shots < 2:
        return [None] * len(MEASURES)
    rng = np.random.default_rng(0)
    resampled = [np.bincount(rng.integers(shots, size=shots), minlength=shots) @ shot_counts for _ in range(RESAMPLES)]
    tails = (1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2
    return [
        None if np.isnan(values).all() else tuple(np.nanquantile(values, tails).tolist())
        for values in measure_values(resampled).T
    ]
