"""The choice of a candidate and its operating point under a preference: made on earlier shots, measured on later."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.errors import TdgsError, UsageError
from tdgs_pipeline.core.settings import OperatingPoint
from tdgs_pipeline.evaluation.confusion import MEASURES, Confusion, Measures, measure_values
from tdgs_pipeline.evaluation.prediction import closed_form
from tdgs_pipeline.evaluation.tally import Pool, Tally, describe_point, shot_numbers, split_off_latest
from tdgs_pipeline.evaluation.uncertainty import BEYOND_CHANCE, Intervals, gain, intervals, standard_errors
from tdgs_pipeline.similarity.distances import rank_biased_overlap

HELD_OUT_SHARE = 1 / 3
FEWEST_TO_SHOW_A_GAIN = int(BEYOND_CHANCE**2)
RANKS_KEPT = 10

_OPPOSING = {"E1": "E3", "E2": "E1", "E3": "E1", "E4": "E3"}
_DEFAULT_FLOORS = {"E1": 0.5, "E3": 0.95}
_FLOOR = re.compile(r"\s*(E[1-4])\s*(?:>=|≥)\s*(\d+\.?\d*|\.\d+)\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Preference:
    measure: str
    floors: Mapping[str, float]

    @classmethod
    def parse(cls, prefer: str, require: str | Iterable[str] | None = None) -> "Preference":
        """Each of `require`, such as 'E3>=0.99', replaces only the floor of the measure it names. 0 lifts a floor."""
        measure = str(prefer).upper()
        if measure not in MEASURES:
            raise UsageError(f"Unknown measure {prefer!r}. Prefer one of {', '.join(MEASURES)}.")
        required = sorted(map(_parse_floor, [require] if isinstance(require, str) else require or ()))
        opposing = _OPPOSING[measure]
        floors = {opposing: _DEFAULT_FLOORS[opposing]} | dict(required)  # sorted, so a measure's highest floor holds
        return cls(measure, {name: floor for name, floor in sorted(floors.items()) if floor > 0})

    @property
    def opposing(self) -> str:
        return _OPPOSING[self.measure]

    def describe_floors(self) -> str:
        return ", ".join(f"{name} >= {floor:g}" for name, floor in self.floors.items()) or "no floor"

    def shortfall(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """How far (..., 4) values of E1-E4 fall below the floors in sum. An undefined value meets no floor."""
        floors = np.array([self.floors.get(name, 0.0) for name in MEASURES])
        return np.maximum(floors - np.nan_to_num(values), 0).sum(axis=-1)

    def trade_off(self, values: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The preferred and the opposing measure among (..., 4) values."""
        return values[..., MEASURES.index(self.measure)], values[..., MEASURES.index(self.opposing)]


@dataclass(frozen=True)
class Option:
    """A candidate at one operating point, with its figures on the shots of the search."""

    candidate: str
    point: OperatingPoint
    confusion: Confusion
    closed_form: Measures
    meets_floors: bool
    gains_beyond_chance: bool

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": self.candidate,
            **self.point.model_dump(),
            "measured": self.confusion.measures._asdict(),
            "closed_form": self.closed_form._asdict(),
            "confusion": self.confusion._asdict(),
            "meets_floors": self.meets_floors,
            "gains_beyond_chance": self.gains_beyond_chance,
        }


@dataclass(frozen=True)
class HeldOut:
    """The winner on the latest `shots`, which the search never saw.

    Attributes
    ----------
    before
        The counts without the choice: those of the candidate that it is compared with, at its own point.
    intervals
        Where E1-E4 will lie, with 95% confidence, on as many shots again.
    """

    shots: int
    before: Confusion
    confusion: Confusion
    intervals: Intervals
    floors_held: bool

    def to_dict(self) -> dict[str, Any]:
        return self.confusion.measures._asdict() | {
            "shots": self.shots,
            "before": self.before._asdict(),
            "confusion": self.confusion._asdict(),
            "intervals": {name: interval and list(interval) for name, interval in self.intervals.items()},
            "floors_held": self.floors_held,
        }


class Reason(StrEnum):
    """Why the operating point moved, or stayed."""

    GAIN = "gain"
    FLOORS = "floors"
    NO_GAIN = "no-gain"
    FEW_SHOTS = "few-shots"
    FAILED_LATER = "failed-later"


@dataclass(frozen=True)
class Choice:
    """The outcome of a search on `shots` shots.

    Attributes
    ----------
    before
        The counts on those shots without the choice.
    ranking
        The best options that meet the floors, and then the best of each candidate that is not among them. Of a
        candidate's options that tie on the preferred measure, only the best is listed.
    front
        The options that no other beats on both the preferred and the opposing measure, whatever the floors.
    cross_validated
        What to expect of the winner; None where no shot could be held out.
    rank_agreement
        The rank-biased overlap of the ranking by measured values and that by the closed forms.
    rests_on
        The fingerprints of the search's arrays, unless it left a lone candidate as it was.
    """

    preference: Preference
    by_closed_form: bool
    shots: int
    before: Confusion
    winner: Option
    reason: Reason
    ranking: tuple[Option, ...]
    front: tuple[Option, ...]
    cross_validated: HeldOut | None
    rank_agreement: float
    rests_on: frozenset[str] = field(repr=False)

    def summary(self) -> dict[str, Any]:
        """What was chosen and why, as a model's provenance records it."""
        return {
            "prefer": self.preference.measure,
            "floors": dict(self.preference.floors),
            "ranked_by": "closed-form" if self.by_closed_form else "measured",
            "shots": self.shots,
            "winner": {"model": self.winner.candidate, **self.winner.point.model_dump()},
            "reason": str(self.reason),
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
    tallies: Mapping[str, Sequence[Tally]],
    preference: Preference,
    *,
    by_closed_form: bool = False,
    before: str | None = None,
    tallies_at: Callable[[str, OperatingPoint], Sequence[Tally]] | None = None,
) -> Choice:
    """Search candidates x degree x cut. Each candidate has judged the same arrays, the earliest first.

    The candidates compete at their own operating points, and another point wins only by a gain beyond chance, or
    where none of those meets the floors. Raises FloorsNotMet when no option does. The winner is compared with the
    candidate `before`, by default the first. `tallies_at` judges a candidate's arrays again at the point that it
    would move to; without it, the tallies' own counts there serve.
    """
    first = before or next(iter(tallies))
    halves = {name: split_off_latest(arrays, HELD_OUT_SHARE) for name, arrays in tallies.items()}
    counts = Confusion.total(each.confusion() for each in halves[first][0])
    if not (counts.faulty and counts.healthy):  # A preference cannot be weighed without channels of both kinds.
        halves = {name: (list(arrays), []) for name, arrays in tallies.items()}
    search = _Search({name: earlier for name, (earlier, _) in halves.items()}, preference, by_closed_form)
    index, reason = search.winner()
    # Where nothing was chosen, every shot is a fair test.
    untouched = reason == Reason.FEW_SHOTS and len(tallies) == 1
    later = tallies if untouched else {name: arrays for name, (_, arrays) in halves.items()}
    winner, incumbent = search.option(index), search.option(search.incumbent)
    after = later[winner.candidate]
    if after and winner != incumbent:
        after = [replace(each, point=winner.point) for each in after]
        if tallies_at:
            after = split_off_latest(tallies_at(winner.candidate, winner.point), HELD_OUT_SHARE)[1]
        if reason == Reason.GAIN and _fails(later[incumbent.candidate], after, preference):
            winner, reason, after = incumbent, Reason.FAILED_LATER, later[incumbent.candidate]
    chosen = len(tallies) > 1 or winner != incumbent
    return Choice(
        preference=preference,
        by_closed_form=by_closed_form,
        shots=search.shots,
        before=Confusion.total(each.confusion() for each in halves[first][0]),
        winner=winner,
        reason=reason,
        ranking=tuple(map(search.option, search.shortlist())),
        front=tuple(map(search.option, search.front())),
        cross_validated=_held_out(later[first], after, preference),
        rank_agreement=rank_biased_overlap(search.ranking(search.measured), search.ranking(search.predicted)),
        rests_on=frozenset(each.fingerprint for each in halves[first][0] if chosen),
    )


class _Search:
    """All (candidate, degree, cut) options on the same shots. Arrays of values have a row of E1-E4 for each."""

    def __init__(self, tallies: Mapping[str, Sequence[Tally]], preference: Preference, by_closed_form: bool) -> None:
        self.preference = preference
        self.options = [option for name, arrays in tallies.items() for option in product([name], *arrays[0].grid)]
        points = {name: arrays[0].point for name, arrays in tallies.items()}
        self.moves = np.array([(points[name].degree, points[name].cut) for name, *_ in self.options])
        self.moves = np.abs(self.moves - [option[1:] for option in self.options]).round(9)
        by_shot = _counts_by_shot(tallies)
        self.shots, self.counts = len(by_shot), by_shot.sum(axis=0)
        self.measured, self.errors = measure_values(self.counts), standard_errors(by_shot)
        self.predicted = np.concatenate(
            [closed_form(Pool.of(arrays), arrays[0].grid.degrees).reshape(-1, 4) for arrays in tallies.values()]
        )
        self.values = self.predicted if by_closed_form else self.measured
        self.incumbent = self.nearest(np.flatnonzero(~self.moves.any(axis=1)))
        self.gains = gain(by_shot, by_shot[:, self.incumbent], preference.measure) >= BEYOND_CHANCE

    def winner(self) -> tuple[int, Reason]:
        ranking = self.ranking(self.values)
        if not ranking:
            raise FloorsNotMet(self._why_none())
        # The best option spends all that the floors allow, and would break them on every second run of shots.
        with_margin = self.shortfall(self.values - BEYOND_CHANCE * self.errors) == 0
        safe = [index for index in ranking if with_margin[index]]
        if self.incumbent not in ranking:
            return (safe or ranking)[0], Reason.FLOORS
        if self.shots < FEWEST_TO_SHOW_A_GAIN:
            return self.incumbent, Reason.FEW_SHOTS
        gaining = [index for index in safe if self.gains[index]]
        return (gaining[0], Reason.GAIN) if gaining else (self.incumbent, Reason.NO_GAIN)

    def option(self, index: int) -> Option:
        name, degree, cut = self.options[index]
        return Option(
            candidate=name,
            point=OperatingPoint(degree=degree, cut=cut),
            confusion=Confusion(*self.counts[index].tolist()),
            closed_form=Measures.of(self.predicted[index]),
            meets_floors=bool(self.preference.shortfall(self.values[index]) == 0),
            gains_beyond_chance=bool(self.gains[index]),
        )

    def by_merit(self, values: NDArray[np.float64]) -> NDArray[np.intp]:
        """Best first, whatever the floors. Ties go to the opposing measure, and then to the smallest move."""
        preferred, opposing = self.preference.trade_off(np.nan_to_num(values, nan=-1.0))
        return np.lexsort((self.moves[:, 1], self.moves[:, 0], -opposing, -preferred))

    def shortfall(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        preferred, _ = self.preference.trade_off(values)
        return np.where(np.isnan(preferred), np.inf, self.preference.shortfall(values))

    def ranking(self, values: NDArray[np.float64]) -> list[int]:
        order = self.by_merit(values)
        return order[self.shortfall(values)[order] == 0].tolist()

    def nearest(self, among: NDArray[np.intp]) -> int:
        """The best of these options or, where none meets the floors, the one that comes closest."""
        order = self.by_merit(self.values)
        order = order[np.isin(order, among)]
        return int(order[self.shortfall(self.values)[order].argmin()])

    def shortlist(self) -> list[int]:
        listed: dict[tuple[str, float], int] = {}
        preferred, _ = self.preference.trade_off(self.values)
        for index in self.ranking(self.values):
            candidate = self.options[index][0]
            if len(listed) < RANKS_KEPT or all(name != candidate for name, _ in listed):
                listed.setdefault((candidate, preferred[index]), index)
        return list(listed.values())

    def front(self) -> list[int]:
        order = self.by_merit(self.values)
        preferred, opposing = self.preference.trade_off(self.values[order])
        best_before = np.fmax.accumulate(np.concatenate([[-1.0], opposing[:-1]]))
        return order[(opposing > best_before) & ~np.isnan(preferred)].tolist()

    def _why_none(self) -> str:
        preference, index = self.preference, self.nearest(np.arange(len(self.options)))
        figures = {name: self.values[index, MEASURES.index(name)] for name in (preference.measure, *preference.floors)}
        opening = f"No model meets the floors ({preference.describe_floors()}) at any operating point"
        if undefined := [name for name, value in figures.items() if np.isnan(value)]:
            return f"{opening}: {undefined[0]} is undefined here. The labels need both correct and incorrect channels."
        option = self.option(index)
        reached = ", ".join(f"{measure} {value:.4f}" for measure, value in figures.items())
        return f"{opening}. The nearest is {option.candidate} at {describe_point(option.point)}, with {reached}."


def _counts_by_shot(tallies: Mapping[str, Sequence[Tally]]) -> NDArray[np.int32]:
    """(shot, option, 4)"""
    shots = shot_numbers(next(iter(tallies.values())))
    options = sum(arrays[0].verdicts.size for arrays in tallies.values()) // 4
    counts = np.zeros((shots.max() + 1, options, 4), np.int32)
    for shot, *candidates in zip(shots, *tallies.values(), strict=True):
        counts[shot] += np.concatenate([each.verdicts.reshape(-1, 4) for each in candidates])
    return counts


def _fails(incumbent: Sequence[Tally], challenger: Sequence[Tally], preference: Preference) -> bool:
    """Whether the challenger loses beyond chance on these arrays, or falls further below the floors."""
    shots = shot_numbers(incumbent)
    counts = np.zeros((shots.max() + 1, 2, 4), np.int64)
    np.add.at(
        counts, shots, [(old.confusion(), new.confusion()) for old, new in zip(incumbent, challenger, strict=True)]
    )
    before, after = preference.shortfall(measure_values(counts.sum(axis=0)))
    return bool(after > before or gain(counts, counts[:, 0], preference.measure)[1] <= -BEYOND_CHANCE)


def _held_out(before: Sequence[Tally], after: Sequence[Tally], preference: Preference) -> HeldOut | None:
    if not after:
        return None
    counts = Confusion.total(each.confusion() for each in after)
    return HeldOut(
        shots=int(shot_numbers(after).max()) + 1,
        before=Confusion.total(each.confusion() for each in before),
        confusion=counts,
        intervals=intervals(after, next_time=True),
        floors_held=bool(preference.shortfall(measure_values(counts)) == 0),
    )


def _parse_floor(text: str) -> tuple[str, float]:
    match = _FLOOR.fullmatch(text)
    if not match or float(match[2]) > 1:
        raise UsageError(f"Cannot read the floor {text!r}. Write it like 'E3>=0.99', in quotes, with a value up to 1.")
    return match[1].upper(), float(match[2])
