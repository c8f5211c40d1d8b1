"""Every figure of an evaluation, from results and their labels."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.labels import CORRECT, INCORRECT, UNKNOWN, Labels
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.settings import OperatingPoint
from tdgs_pipeline.core.verdict import Verdict
from tdgs_pipeline.evaluation.clustering import Clustering, fit_clustered
from tdgs_pipeline.evaluation.confusion import Confusion, Measures, measure_values
from tdgs_pipeline.evaluation.faults import FaultFigures, FaultOutcome, fault_outcomes, figures_by_kind
from tdgs_pipeline.evaluation.pairs import PairMeasures, Roc
from tdgs_pipeline.evaluation.prediction import ErrorModel, closed_form
from tdgs_pipeline.evaluation.tally import Pool, Tally, shot_numbers, split_off_latest, tally
from tdgs_pipeline.evaluation.uncertainty import Intervals, intervals

_PREDICTED_SHARE = 0.5
_UNDEFINED = Measures(None, None, None, None)


class ShotFigures(NamedTuple):
    file: str
    shot: str
    array: str
    confusion: Confusion

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"confusion": self.confusion._asdict()} | self.confusion.measures._asdict()


class ChannelErrors(NamedTuple):
    """The shots in which one channel was judged wrongly. `number` counts from 1."""

    array: str
    channel: str
    number: int
    shots: list[str]


class Forecast(NamedTuple):
    """E1-E4 on the later half of the `shots`: as measured, and as predicted from the pairs of the earlier half."""

    shots: int
    measured: Measures
    closed_form: Measures
    clustered: Measures


class Curves(NamedTuple):
    """A `Forecast` as one setting runs over `positions`. The others have a row of E1-E4 for each; NaN if undefined."""

    positions: tuple[float, ...]
    measured: NDArray[np.float64]
    closed_form: NDArray[np.float64]
    clustered: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Evaluation:
    """How a model did on labelled shots. Channels with unknown labels are left out of every figure.

    Attributes
    ----------
    measured, closed_form
        E1-E4 from the verdicts, and by the paper's closed forms from the pair recalls of the same shots.
    intervals
        For each measure, the 95% interval of its value in the long run; None with a single shot.
    forecast
        The test of both predictions on shots that they were not fitted on; None with a single shot.
    missed, false_alarms
        The channels that were judged wrongly, those in most shots first.
    missing, unjudged
        How many labelled channels had these verdicts. The first count as flagged, the second as not flagged.
    unknown
        How many channels had no label.
    by_shot, by_fault
        A row per array of channels, and per labelled kind of fault.
    history
        Whether each shot was judged with those before it.
    warning, failed
        What is said of shots that the model was trained or selected on, and a line for each input that failed.
    """

    model: str
    operating_point: OperatingPoint
    shots: int
    pairs: PairMeasures
    confusion: Confusion
    measured: Measures
    intervals: Intervals
    closed_form: Measures
    forecast: Forecast | None
    clustering: Clustering
    missing: int
    unjudged: int
    unknown: int
    missed: list[ChannelErrors] = field(repr=False)
    false_alarms: list[ChannelErrors] = field(repr=False)
    by_fault: dict[str, FaultFigures] = field(repr=False)
    by_shot: tuple[ShotFigures, ...] = field(repr=False)
    roc: Roc = field(repr=False)
    tallies: Sequence[Tally] = field(repr=False)
    history: bool = False
    warning: str | None = None
    failed: tuple[str, ...] = ()

    @property
    def clustered(self) -> Measures:
        """What the model of clustered pair errors predicts for the later half of the shots."""
        return self.forecast.clustered if self.forecast else _UNDEFINED

    def errors_by_cut(self) -> tuple[tuple[float, ...], NDArray[np.int64]]:
        """The cuts, and the (cut, 4) confusion counts at each, at this degree."""
        grid = self.tallies[0].grid
        return grid.cuts, Pool.of(self.tallies).verdicts[grid.place(self.operating_point)[0]]

    def curves(self) -> tuple[Curves, Curves]:
        """The `forecast`, which must exist, against the degree at this cut, and against the cut at this degree."""
        earlier, later = split_off_latest(self.tallies, _PREDICTED_SHARE)
        degrees, cuts = grid = self.tallies[0].grid
        (degree, cut), pool = grid.place(self.operating_point), Pool.of(later)
        measured = measure_values(pool.verdicts)
        plain = ErrorModel.independent(*Pool.of(earlier).recalls()).predict(pool, degrees)
        models = [fit_clustered(earlier, index)[0] for index in range(len(cuts))]
        clustered_by_cut = np.concatenate([model.predict(pool, [degrees[degree]]) for model in models])
        return (
            Curves(degrees, measured[:, cut], plain[cut], models[cut].predict(pool, degrees)),
            Curves(cuts, measured[degree], plain[:, degree], clustered_by_cut),
        )

    def to_dict(self) -> dict[str, Any]:
        plain = ("shots", "missing", "unjudged", "unknown", "history", "warning", "failed")
        groups = ("pairs", "confusion", "measured", "closed_form", "clustered", "clustering")
        forecast = self.forecast and {name: getattr(self.forecast, name)._asdict() for name in Forecast._fields[1:]}
        return {
            "model": self.model,
            "operating_point": self.operating_point.model_dump(),
            **{name: getattr(self, name) for name in plain},
            **{name: getattr(self, name)._asdict() for name in groups},
            "intervals": {name: interval and list(interval) for name, interval in self.intervals.items()},
            "forecast": self.forecast and {"shots": self.forecast.shots, **(forecast or {})},
            **{name: [row._asdict() for row in getattr(self, name)] for name in ("missed", "false_alarms")},
            "by_fault": {kind: figures._asdict() for kind, figures in self.by_fault.items()},
            "by_shot": [row.to_dict() for row in self.by_shot],
        }


class Assessment:
    """Gathers one model's results, the earliest first, and keeps none of them."""

    def __init__(self) -> None:
        self.tallies: list[Tally] = []
        self._faults: list[FaultOutcome] = []
        self._verdicts: Counter[Verdict | None] = Counter()
        self._roc = Roc()

    def add(self, result: Result, labels: Labels, fingerprint: str = "") -> None:
        self.tallies.append(tally(result, labels, fingerprint=fingerprint))
        self._faults.extend(fault_outcomes(result, labels))
        pairs = zip(result.verdicts, labels.incorrect.tolist(), strict=True)
        self._verdicts.update(None if label == UNKNOWN else verdict for verdict, label in pairs)
        self._roc.add(result, labels)

    def finish(self, model: str) -> Evaluation:
        tallies, point = self.tallies, self.tallies[0].point
        by_shot = tuple(ShotFigures(each.file, each.shot, each.array, each.confusion()) for each in tallies)
        total, shots = Confusion.total(row.confusion for row in by_shot), int(shot_numbers(tallies).max()) + 1
        pool, (_, cut) = Pool.of(tallies), tallies[0].grid.place(point)
        return Evaluation(
            model=model,
            operating_point=point,
            shots=shots,
            pairs=PairMeasures.of(total, pool.pairs[cut], self._roc),
            confusion=total,
            measured=total.measures,
            intervals=intervals(tallies) if shots > 1 else _UNDEFINED._asdict(),
            closed_form=Measures.of(closed_form(pool, [point.degree])[0, cut]),
            forecast=_forecast(tallies) if shots > 1 else None,
            clustering=fit_clustered(tallies, cut)[1],
            missing=self._verdicts[Verdict.MISSING],
            unjudged=self._verdicts[Verdict.UNJUDGED],
            unknown=self._verdicts[None],
            missed=_wrongly_judged(tallies, INCORRECT),
            false_alarms=_wrongly_judged(tallies, CORRECT),
            by_fault=figures_by_kind(self._faults),
            by_shot=by_shot,
            roc=self._roc,
            tallies=tallies,
        )


def _forecast(tallies: Sequence[Tally]) -> Forecast:
    earlier, later = split_off_latest(tallies, _PREDICTED_SHARE)
    point, pool = tallies[0].point, Pool.of(later)
    degree, cut = tallies[0].grid.place(point)
    q2, q3 = Pool.of(earlier).recalls()
    models = ErrorModel.independent(q2[cut], q3[cut]), fit_clustered(earlier, cut)[0]
    return Forecast(
        len({each.discharge for each in later}),
        Measures.of(measure_values(pool.verdicts[degree, cut])),
        *(Measures.of(model.predict(pool, [point.degree])[0]) for model in models),
    )


def _wrongly_judged(tallies: Sequence[Tally], label: int) -> list[ChannelErrors]:
    shots: dict[tuple[str, str, int], list[str]] = defaultdict(list)
    for position, each in enumerate(tallies, 1):
        for row in np.flatnonzero((each.truth == label) & (each.flagged() != (label == INCORRECT))).tolist():
            shots[each.array, each.channels[row], row + 1].append(each.shot or f"#{position}")
    return sorted((ChannelErrors(*channel, where) for channel, where in shots.items()), key=lambda row: -len(row.shots))
