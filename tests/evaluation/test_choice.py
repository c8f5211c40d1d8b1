import json

import numpy as np
import pytest

from tdgs_pipeline.core.errors import UsageError
from tdgs_pipeline.core.settings import OperatingPoint
from tdgs_pipeline.evaluation.choice import FloorsNotMet, choose
from tdgs_pipeline.evaluation.confusion import confusion, measure_values
from tdgs_pipeline.evaluation.preference import Preference
from tdgs_pipeline.evaluation.tally import Pool, tally
from tests.evaluation.judged import by_health, judged, noisy_campaign

CAMPAIGN = noisy_campaign(0, 30)


def at(point, campaign):
    return confusion(judged(result.similarity, labels.incorrect, point) for result, labels in campaign)


@pytest.mark.parametrize(
    ("prefer", "require", "floors"),
    [
        ("E1", None, {"E3": 0.95}),
        ("e4", [], {"E3": 0.95}),
        ("E2", "E3>=0.99", {"E1": 0.5, "E3": 0.99}),
        ("E3", [" e1 ≥ .2 "], {"E1": 0.2}),
        ("E1", ["E2>=0.9", "E2>=0.8"], {"E2": 0.9, "E3": 0.95}),
        ("E1", ["E3>=0"], {}),
    ],
)
def test_a_requirement_replaces_only_its_own_floor(prefer, require, floors):
    assert Preference.parse(prefer, require).floors == floors


@pytest.mark.parametrize("floor", ["E3", "E3<=0.9", "E5>=0.5", "E3>=99", "E3>=nan", "E3>=0,9"])
def test_a_floor_that_cannot_be_read_is_refused(floor):
    with pytest.raises(UsageError, match="Cannot read the floor"):
        Preference.parse("E1", [floor])


def test_the_winner_is_the_best_option_that_meets_the_floors():
    choice = choose({"weak": noisy_campaign(0, 30, separation=1), "strong": CAMPAIGN}, Preference.parse("E1"))
    values = measure_values(Pool.of([tally(*shot) for shot in CAMPAIGN]).verdicts)
    assert [option.candidate for option in choice.ranking] == ["strong"] * 10 + ["weak"]
    assert choice.winner.confusion == at(choice.winner.point, CAMPAIGN)
    assert values[values[..., 2] >= 0.95, 0].max() == choice.winner.confusion.measures.E1
    assert json.loads(json.dumps(choice.to_dict(), allow_nan=False))["winner"]["model"] == "strong"


def test_preferences_pull_apart_on_other_shots():
    other = noisy_campaign(1, 60)
    recall, precision = (
        at(choose({"m": CAMPAIGN}, Preference.parse(name)).winner.point, other).measures for name in ("E1", "E2")
    )
    assert recall.E1 > precision.E1
    assert precision.E2 > recall.E2


@pytest.mark.parametrize(("fault", "weakest_correct", "cut"), [(0.1, 0.9, 0.5), (0.1, 0.33, 0.3), (0.72, 0.9, 0.75)])
def test_ties_go_to_the_opposing_measure_and_then_to_the_cut_nearest_a_half(fault, weakest_correct, cut):
    shot = by_health([1.0] * 40 + [weakest_correct, fault], [0] * 41 + [1])
    choice = choose({"m": [shot]}, Preference.parse("E1"))
    assert choice.winner.point == OperatingPoint(degree=1, cut=cut)
    assert choice.cross_validated is None


def test_an_undefined_value_never_wins():
    # Below the cut 0.6 nothing is flagged, so E2 is undefined; above it E2 is a half.
    shot = by_health([1, 1, 0.58, 0.58], [0, 0, 0, 1])
    assert choose({"m": [shot]}, Preference.parse("E2", "E1>=0")).winner.confusion.measures.E2 == 0.5
    with pytest.raises(FloorsNotMet, match="E1 is undefined"):
        choose({"m": [by_health([1, 1, 1], [0, 0, 0])]}, Preference.parse("E1"))


def test_unmet_floors_name_the_nearest_option():
    with pytest.raises(FloorsNotMet, match=r"E1 >= 1, E3 >= 1\).* nearest is m at degree"):
        choose({"m": CAMPAIGN}, Preference.parse("E1", ["E1>=1", "E3>=1"]))


def test_cross_validation_shows_what_picking_on_the_same_shots_hides():
    # Each shot needs its own cut, and the one that suits it is wrong for the other.
    shots = [by_health([0.4] * 9 + [0.1], [0] * 9 + [1]), by_health([0.9] * 9 + [0.6], [0] * 9 + [1])]
    choice = choose({"m": shots}, Preference.parse("E1"))
    assert choice.winner.confusion == (1, 1, 0, 18)
    assert choice.cross_validated.confusion == (1, 1, 9, 9)
    assert not choice.cross_validated.floors_held


def test_the_front_holds_just_the_options_that_none_beats():
    values = measure_values(Pool.of([tally(*shot) for shot in CAMPAIGN]).verdicts).reshape(-1, 4)
    points = {(e1, e3) for e1, _, e3, _ in values}
    unbeaten = [p for p in points if not any(q != p and q[0] >= p[0] and q[1] >= p[1] for q in points)]
    front = [option.confusion.measures for option in choose({"m": CAMPAIGN}, Preference.parse("E1")).front]
    assert [(own.E1, own.E3) for own in front] == sorted(unbeaten, reverse=True)


def test_ranking_by_the_closed_forms_misleads_when_errors_cluster():
    choice = choose({"m": CAMPAIGN}, Preference.parse("E1"), by_closed_form=True)
    assert choice.winner.closed_form.E3 >= 0.95 > choice.winner.confusion.measures.E3
    assert not choice.cross_validated.floors_held
    assert choice.rank_agreement < 0.2


def test_the_rankings_agree_for_a_perfect_classifier():
    truth = np.arange(10) < 2
    assert choose({"m": [by_health(~truth, truth)] * 2}, Preference.parse("E1")).rank_agreement == pytest.approx(1)
