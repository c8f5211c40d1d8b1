"""The choice of a candidate and its operating point under a preference."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.errors import InputError, TdgsError
from tdgs_pipeline.core.labels import Labels
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.settings import OperatingPoint
from tdgs_pipeline.evaluation.confusion import MEASURES, Confusion, Measures, measure_values
from tdgs_pipeline.evaluation.prediction import closed_form
from tdgs_pipeline.evaluation.preference import Preference
from tdgs_pipeline.evaluation.tally import SEARCH_GRID, Pool, Tally, shot_numbers, tally
from tdgs_pipeline.similarity.distances import rank_biased_overlap

MAX_FOLDS = 10
RANKS_KEPT = 10


@dataclass(frozen=True)
class Option:
    """A candidate at one operating point, with its figures on the shots of the search."""

    candidate: str
    point: OperatingPoint
    confusion: Confusion
    closed_form: Measures
    meets_floors: bool

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": self.candidate,
            **self.point.model_dump(),
            "measured": self.confusion.measures._asdict(),
            "closed_form": self.closed_form._asdict(),
            "confusion": self.confusion._asdict(),
            "meets_floors": self.meets_floors,
        }


@dataclass(frozen=True)
class CrossValidation:
    """The verdicts on each fold of shots, at the option that the same search picks on the other folds."""

    folds: int
    confusion: Confusion
    floors_held: bool

    def to_dict(self) -> dict[str, Any]:
        figures = {"folds": self.folds, "floors_held": self.floors_held, "confusion": self.confusion._asdict()}
        return self.confusion.measures._asdict() | figures


@dataclass(frozen=True)
class Choice:
    """The outcome of a search.

    Attributes
    ----------
    ranking
        The best options that meet the floors, and then the best of each candidate that is not among them. Of a
        candidate's options with equal figures, only the first is listed.
    front
        The options that no other beats on both the preferred and the opposing measure, whatever the floors.
    cross_validated
        What to expect of the winner on other shots; None with a single shot.
    rank_agreement
        The rank-biased overlap of the ranking by measured values and that by the closed forms.
    """

    preference: Preference
    by_closed_form: bool
    shots: int
    ranking: tuple[Option, ...]
    front: tuple[Option, ...]
    cross_validated: CrossValidation | None
    rank_agreement: float

    @property
    def winner(self) -> Option:
        return self.ranking[0]

    def summary(self) -> dict[str, Any]:
        """What was chosen and why, as a model's provenance records it."""
        return {
            "prefer": self.preference.measure,
            "floors": dict(self.preference.floors),
            "ranked_by": "closed-form" if self.by_closed_form else "measured",
            "shots": self.shots,
            "winner": {"model": self.winner.candidate, **self.winner.point.model_dump()},
            "cross_validated": self.cross_validated and self.cross_validated.to_dict(),
        }

    def to_dict(self) -> dict[str, Any]:
        return self.summary() | {
            "rank_biased_overlap": self.rank_agreement,
            "ranking": [option.to_dict() for option in self.ranking],
            "front": [option.to_dict() for option in self.front],
        }


class FloorsNotMet(TdgsError):
    """No candidate meets the floors at any operating point."""


def choose(
    candidates: Mapping[str, Iterable[tuple[Result, Labels]]], preference: Preference, *, by_closed_form: bool = False
) -> Choice:
    """Search candidates x degree x cut. Each candidate has judged the same arrays, in the same order.

    Raises FloorsNotMet when no option qualifies.
    """
    tallies = {name: [tally(result, labels) for result, labels in judged] for name, judged in candidates.items()}
    return choose_tallied(tallies, preference, by_closed_form=by_closed_form)


def choose_tallied(
    tallies: Mapping[str, Sequence[Tally]], preference: Preference, *, by_closed_form: bool = False
) -> Choice:
    """`choose`, for callers that tally each result as it comes, on the search grid, and drop it."""
    shots = shot_numbers(next(iter(tallies.values()), ()))
    if not len(shots):
        raise InputError("There are no labelled shots to choose on.")
    search = _Search(list(product(tallies, *SEARCH_GRID)), preference, by_closed_form)
    pools = [Pool.of(own) for own in tallies.values()]
    counts = _counts(pools)
    measured, predicted = measure_values(counts), _predicted(pools)
    values = predicted if by_closed_form else measured

    def option(index: int) -> Option:
        name, degree, cut = search.options[index]
        point, meets = OperatingPoint(degree=degree, cut=cut), bool(preference.shortfall(values[index]) == 0)
        return Option(name, point, Confusion(*counts[index].tolist()), Measures.of(predicted[index]), meets)

    if not search.ranking(values):
        raise FloorsNotMet(_why_none(search, values))
    return Choice(
        preference=preference,
        by_closed_form=by_closed_form,
        shots=int(shots.max()) + 1,
        ranking=tuple(map(option, search.shortlist(values))),
        front=tuple(map(option, search.front(values))),
        cross_validated=_cross_validate(search, list(tallies.values()), pools, shots),
        rank_agreement=rank_biased_overlap(search.ranking(measured), search.ranking(predicted)),
    )


@dataclass(frozen=True)
class _Search:
    """Orders of the (candidate, degree, cut) options, given one row of E1-E4 for each."""

    options: list[tuple[str, float, float]]
    preference: Preference
    by_closed_form: bool

    def by_merit(self, values: NDArray[np.float64]) -> NDArray[np.intp]:
        """Best first, whatever the floors. Ties go to the opposing measure, the cut nearest 0.5, the higher degree."""
        preferred, opposing = self.preference.trade_off(np.nan_to_num(values, nan=-1.0))
        degrees, cuts = np.array([option[1:] for option in self.options]).T
        return np.lexsort((-degrees, np.abs(cuts - 0.5).round(9), -opposing, -preferred))

    def shortfall(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        preferred, _ = self.preference.trade_off(values)
        return np.where(np.isnan(preferred), np.inf, self.preference.shortfall(values))

    def ranking(self, values: NDArray[np.float64]) -> list[int]:
        order = self.by_merit(values)
        return order[self.shortfall(values)[order] == 0].tolist()

    def shortlist(self, values: NDArray[np.float64]) -> list[int]:
        listed: dict[tuple[str, bytes], int] = {}
        for index in self.ranking(values):
            candidate = self.options[index][0]
            if len(listed) < RANKS_KEPT or all(name != candidate for name, _ in listed):
                listed.setdefault((candidate, values[index].tobytes()), index)
        return list(listed.values())

    def nearest(self, values: NDArray[np.float64]) -> int:
        """The winner or, where nothing meets the floors, the option that comes closest."""
        order = self.by_merit(values)
        return int(order[self.shortfall(values)[order].argmin()])

    def front(self, values: NDArray[np.float64]) -> list[int]:
        order = self.by_merit(values)
        preferred, opposing = self.preference.trade_off(values[order])
        best_before = np.fmax.accumulate(np.concatenate([[-1.0], opposing[:-1]]))
        return order[(opposing > best_before) & ~np.isnan(preferred)].tolist()


def _counts(pools: Iterable[Pool]) -> NDArray[np.int64]:
    return np.stack([pool.verdicts for pool in pools]).reshape(-1, 4)


def _predicted(pools: Iterable[Pool]) -> NDArray[np.float64]:
    return np.stack([closed_form(pool, SEARCH_GRID.degrees) for pool in pools]).reshape(-1, 4)


def _cross_validate(
    search: _Search, tallies: Sequence[Sequence[Tally]], pools: Sequence[Pool], shots: NDArray[np.int64]
) -> CrossValidation | None:
    folds = min(MAX_FOLDS, int(shots.max()) + 1)
    if folds < 2:
        return None
    counts = np.zeros(4, np.int64)
    for fold in range(folds):
        held_out = [Pool.of(list(compress(own, shots % folds == fold))) for own in tallies]
        rest = [whole - part for whole, part in zip(pools, held_out, strict=True)]
        values = _predicted(rest) if search.by_closed_form else measure_values(_counts(rest))
        counts += _counts(held_out)[search.nearest(values)]
    floors_held = bool(search.preference.shortfall(measure_values(counts)) == 0)
    return CrossValidation(folds, Confusion(*counts.tolist()), floors_held)


def _why_none(search: _Search, values: NDArray[np.float64]) -> str:
    preference, index = search.preference, search.nearest(values)
    figures = {name: values[index, MEASURES.index(name)] for name in (preference.measure, *preference.floors)}
    opening = f"No model meets the floors ({preference.describe_floors()}) at any degree and cut"
    if undefined := [name for name, value in figures.items() if np.isnan(value)]:
        return f"{opening}: {undefined[0]} is undefined here. The labels need both correct and incorrect channels."
    name, degree, cut = search.options[index]
    reached = ", ".join(f"{measure} {value:.4f}" for measure, value in figures.items())
    return f"{opening}. The nearest is {name} at degree {degree:g} and cut {cut:g}, with {reached}."
