import json
from dataclasses import replace

import numpy as np
import pytest

from tdgs_pipeline.core.errors import UsageError
from tdgs_pipeline.core.settings import OperatingPoint
from tdgs_pipeline.evaluation.choice import FloorsNotMet, Preference, choose
from tdgs_pipeline.evaluation.confusion import MEASURES, Confusion, confusion, measure_values
from tdgs_pipeline.evaluation.tally import Pool
from tests.evaluation.judged import by_health, judged, lasting_campaign, noisy_campaign, tallied

CAMPAIGN = noisy_campaign(0, 30)
CAMPAIGNS = [tallied(lasting_campaign(seed, 25)) for seed in range(20)]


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


def chosen(campaign, prefer, require=None, **options):
    return choose({"m": tallied(campaign)}, Preference.parse(prefer, require), **options)


def shot(fault=0.1, weakest_correct=0.9):
    """With the usual cut of 0.5, the fault is found and nothing else."""
    return by_health([1.0] * 40 + [weakest_correct, 0.0, fault], [0] * 41 + [1, 1])


def test_the_winner_is_chosen_on_the_earlier_shots_and_measured_on_the_later():
    rivals = {"weak": noisy_campaign(0, 30, separation=1), "strong": CAMPAIGN}
    choice = choose({name: tallied(campaign) for name, campaign in rivals.items()}, Preference.parse("E2"))
    assert (choice.winner.candidate, choice.shots, choice.cross_validated.shots) == ("strong", 20, 10)
    assert choice.winner.confusion == at(choice.winner.point, CAMPAIGN[:20])
    assert choice.cross_validated.confusion == at(choice.winner.point, CAMPAIGN[20:])
    assert choice.cross_validated.before == confusion(rivals["weak"][20:])
    assert json.loads(json.dumps(choice.to_dict(), allow_nan=False))["winner"]["model"] == "strong"


def test_preferences_pull_apart_on_other_shots():
    campaign, other = noisy_campaign(0, 90), noisy_campaign(1, 60)
    recall, precision = (at(chosen(campaign, name, "E3>=0.7").winner.point, other).measures for name in ("E1", "E2"))
    assert recall.E1 > confusion(other).measures.E1 > precision.E1
    assert precision.E2 > confusion(other).measures.E2 > recall.E2


@pytest.mark.parametrize(("gaining", "cut", "reason"), [(3, 0.5, "no-gain"), (4, 0.75, "gain")])
def test_the_point_moves_only_for_a_gain_beyond_chance_and_no_further_than_it_must(gaining, cut, reason):
    choice = chosen([shot(fault=0.72)] * gaining + [shot()] * (12 - gaining), "E1")
    assert (choice.winner.point, choice.reason) == (OperatingPoint(cut=cut), reason)
    assert choice.ranking[0].point == OperatingPoint(cut=0.75)


def test_a_gain_in_one_shot_is_chance_however_many_channels_it_has():
    bad_day = by_health([1.0] * 40 + [0.72] * 30, [0] * 40 + [1] * 30)
    assert chosen([bad_day] + [shot()] * 11, "E1").reason == "no-gain"


def test_a_point_that_breaks_a_floor_on_the_later_shots_is_not_taken():
    choice = chosen([shot(fault=0.72)] * 8 + [shot(weakest_correct=0.6)] * 4, "E1", "E3>=0.99")
    assert (choice.winner.point, choice.reason) == (OperatingPoint(), "failed-later")


def test_a_point_that_serves_the_preference_worse_on_the_later_shots_is_not_taken():
    # A lower cut spares the early false alarms, but later it loses finds and spares none.
    choice = chosen([shot(weakest_correct=0.42)] * 8 + [shot(fault=0.47, weakest_correct=0.0)] * 4, "E2")
    assert (choice.winner.point, choice.reason) == (OperatingPoint(), "failed-later")


def test_a_floor_moves_the_point_on_any_evidence():
    choice = chosen([shot(weakest_correct=0.33)], "E1", "E3>=0.99")
    assert (choice.winner.point, choice.reason, choice.cross_validated) == (OperatingPoint(cut=0.3), "floors", None)


def test_shots_too_few_to_choose_on_all_serve_to_measure():
    choice = chosen([shot(fault=0.72)] * 5, "E1")
    assert (choice.reason, choice.cross_validated.shots, choice.rests_on) == ("few-shots", 5, set())


def test_an_undefined_value_never_wins():
    # Below the cut 0.6 nothing is flagged, so E2 is undefined; above it E2 is a half.
    assert chosen([by_health([1, 1, 0.58, 0.58], [0, 0, 0, 1])], "E2", "E1>=0").winner.confusion.measures.E2 == 0.5
    with pytest.raises(FloorsNotMet, match="E1 is undefined"):
        chosen([by_health([1, 1, 1], [0, 0, 0])], "E1")


def test_unmet_floors_name_the_nearest_option():
    with pytest.raises(FloorsNotMet, match=r"E1 >= 1, E3 >= 1\).* nearest is m at score limit"):
        chosen(CAMPAIGN, "E1", ["E1>=1", "E3>=1"])


@pytest.mark.parametrize("prefer", MEASURES)
def test_the_interval_covers_what_later_shots_give(prefer):
    covered, widths = 0, []
    for campaign in CAMPAIGNS:
        choice = choose({"m": campaign[:15]}, Preference.parse(prefer))
        later = Confusion.total(replace(each, point=choice.winner.point).confusion() for each in campaign[15:])
        low, high = choice.cross_validated.intervals[prefer]
        covered += low <= getattr(later.measures, prefer) <= high
        widths.append(high - low)
    assert covered >= 17
    assert np.median(widths) < (0.8 if prefer in ("E1", "E2") else 0.2)


def test_the_front_holds_just_the_options_that_none_beats():
    values = measure_values(Pool.of(tallied(CAMPAIGN[:20])).verdicts).reshape(-1, 4)
    points = {(e1, e3) for e1, _, e3, _ in values}
    unbeaten = [p for p in points if not any(q != p and q[0] >= p[0] and q[1] >= p[1] for q in points)]
    front = [option.confusion.measures for option in chosen(CAMPAIGN, "E1").front]
    assert [(each.E1, each.E3) for each in front] == sorted(unbeaten, reverse=True)


def test_ranking_by_the_closed_forms_misleads_when_errors_cluster():
    choice = chosen(CAMPAIGN, "E1", by_closed_form=True)
    assert choice.ranking[0].closed_form.E3 >= 0.95 > choice.ranking[0].confusion.measures.E3
    assert choice.rank_agreement < 0.2


def test_the_rankings_agree_for_a_perfect_classifier():
    truth = np.arange(10) < 2
    assert chosen([by_health(~truth, truth)] * 2, "E1").rank_agreement == pytest.approx(1)
