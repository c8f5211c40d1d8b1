import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu

import tdgs_pipeline as tdgs
from tdgs_pipeline.core.findings import Finding
from tdgs_pipeline.core.settings import OperatingPoint
from tdgs_pipeline.core.verdict import Fault, Verdict
from tdgs_pipeline.evaluation.confusion import confusion
from tdgs_pipeline.evaluation.faults import overlap
from tdgs_pipeline.evaluation.tally import SEARCH_GRID, tally
from tests.evaluation.judged import assess, by_health, judged, noisy_campaign, symmetric


def test_one_shot_by_hand():
    # Of four correct channels one is cast out, and of two incorrect ones one passes.
    evaluation = assess([by_health([0.9, 0.9, 0.9, 0.2, 0.8, 0.1], [0, 0, 0, 0, 1, 1])])
    assert evaluation.confusion == (1, 1, 1, 3)
    assert evaluation.measured == (0.5, 0.5, 0.75, 0.75)
    expected = {"Q1": 4 / 6, "Q2": 3 / 6, "Q3": 6 / 9, "k1": 3 / 15, "k2": 3 / 15, "k3": 6 / 15, "k4": 3 / 15}
    expected |= {"precision": 6 / 9, "F1": 6 / 9, "G_mean": (1 / 3) ** 0.5, "ROC_AUC": (27 + 15 + 1.5) / 54}
    assert evaluation.pairs._asdict() == pytest.approx(expected)
    form = tdgs.measures(6, 4, 3 / 6, 6 / 9)
    assert evaluation.closed_form == pytest.approx((form.E1, form.E2, form.E3, form.E4))
    assert set(evaluation.intervals.values()) == {None}


def test_closed_forms_sum_each_shots_own_expected_counts():
    campaign = noisy_campaign(0, 5)
    evaluation = assess(campaign)
    expected = np.zeros(4)
    for _, labels in campaign:
        channels, correct = len(labels.incorrect), int((labels.incorrect == 0).sum())
        form = tdgs.measures(channels, correct, evaluation.pairs.Q2, evaluation.pairs.Q3)
        expected += channels * np.array(list(form.probabilities.values()))
    ww, wr, rw, rr = expected
    assert evaluation.closed_form == pytest.approx((ww / (ww + wr), ww / (ww + rw), rr / (rr + rw), rr / (rr + wr)))


def test_roc_area_is_the_chance_that_a_similar_pair_ranks_higher():
    campaign = noisy_campaign(1, 10)
    similar, dissimilar = [], []
    for result, labels in campaign:
        first, second = np.triu_indices(len(labels.incorrect), 1)
        either = (labels.incorrect[first] | labels.incorrect[second]) == 1
        similar.extend(result.similarity[first, second][~either])
        dissimilar.extend(result.similarity[first, second][either])
    expected = mannwhitneyu(similar, dissimilar).statistic / len(similar) / len(dissimilar)
    assert pytest.approx(expected, abs=1e-5) == assess(campaign).pairs.ROC_AUC


def test_unknown_is_left_out_missing_is_flagged_and_unjudged_is_not():
    evaluation = assess(
        [
            by_health([0.9, 0.9, 0.1, 0.1, 0.9], [0, 0, 1, -1, 1], unpaired={4: Verdict.MISSING}),
            by_health([0.9, 0.9], [0, 1], unpaired=dict.fromkeys((0, 1), Verdict.UNJUDGED)),
        ]
    )
    assert evaluation.confusion == (2, 1, 0, 3)
    assert (evaluation.missing, evaluation.unjudged, evaluation.unknown) == (1, 2, 1)
    assert (evaluation.pairs.Q2, evaluation.pairs.Q3, evaluation.pairs.k1) == (1, 1, 1 / 3)
    assert evaluation.closed_form == pytest.approx(evaluation.measured)


@given(st.lists(st.lists(st.sampled_from([-1, 0, 1]), min_size=2, max_size=5), min_size=1, max_size=3), st.booleans())
def test_any_labels_give_valid_json(truths, unjudged):
    rng = np.random.default_rng(0)
    unpaired = [dict.fromkeys(range(len(truth) * unjudged), Verdict.UNJUDGED) for truth in truths]
    evaluation = assess(by_health(rng.random(len(t)), t, unpaired=u) for t, u in zip(truths, unpaired, strict=True))
    printed = json.loads(json.dumps(evaluation.to_dict(), allow_nan=False))
    assert (printed["measured"]["E1"] is None) == all(1 not in truth for truth in truths)


@given(st.integers(0, 99), st.sampled_from(SEARCH_GRID.degrees), st.sampled_from(SEARCH_GRID.cuts))
def test_a_tally_has_the_counts_of_judging_at_each_point(seed, degree, cut):
    rng = np.random.default_rng(seed)
    similarity, truth = symmetric(rng.choice([0, 0.2, 0.5, 0.7, 1], (12, 12))), rng.integers(-1, 2, 12)
    missing = {3: Verdict.MISSING}
    point = OperatingPoint(degree=degree, cut=cut)
    kept = replace(tally(*judged(similarity, truth, unpaired=missing)), point=point)
    result, labels = judged(similarity, truth, point, missing)
    assert (kept.confusion(), kept.flagged().tolist()) == (
        confusion([(result, labels)]),
        result.flagged.tolist(),
    )


def campaign_of(healths, truths):
    return [by_health(health, truth) for health, truth in zip(healths, truths, strict=True)]


def test_intervals_count_a_bad_shot_once():
    truths = [np.roll([0] * 20 + [1] * 20, 20 * shot) for shot in range(16)]
    healths = [np.where(truth & (shot % 4 < 2), 0.1, 0.9) for shot, truth in enumerate(truths)]
    # 16 shots that are each right or wrong; 320 independent faults would give 0.44 to 0.56.
    assert assess(campaign_of(healths, truths)).intervals["E1"] == pytest.approx((0.24, 0.76), abs=0.01)


def test_few_faults_without_an_error_leave_room_for_doubt_and_lasting_ones_more():
    passing = [np.roll([1] * 3 + [0] * 9, 3 * shot) for shot in range(4)]
    lasting = [passing[0]] * 4
    twelve, three = (assess(campaign_of(1 - np.array(truths), truths)).intervals["E1"] for truths in (passing, lasting))
    assert (twelve, three) == (pytest.approx((0.025 ** (1 / 12), 1)), pytest.approx((0.025 ** (1 / 3), 1)))


def test_wrongly_judged_channels_are_named_with_their_shots():
    shots = {"7": [0.9, 0.9, 0.1, 0.9, 0.9], "8": [0.9, 0.9, 0.9, 0.1, 0.9]}
    evaluation = assess(by_health(health, [0, 0, 0, 1, 1], shot=shot, array="/a") for shot, health in shots.items())
    assert evaluation.missed == [("/a", "4", 5, ["7", "8"]), ("/a", "3", 4, ["7"])]
    assert evaluation.false_alarms == [("/a", "2", 3, ["7"])]


def test_the_clustered_prediction_never_sees_the_shots_that_it_is_held_against():
    truth = [0] * 10 + [1] * 10
    caught, missed = by_health([0.9] * 10 + [0.1] * 10, truth), by_health([0.9] * 20, truth)
    forecast = assess([caught] * 3 + [missed] * 3).forecast
    assert (forecast.shots, forecast.measured.E1, forecast.clustered.E1) == (3, 0, pytest.approx(1))
    assert assess([caught]).forecast is None


def test_arrays_of_one_discharge_are_one_shot():
    evaluation = assess(by_health([0.9, 0.9, 0.1], [0, 0, 1], file="1.h5", shot="1", array=name) for name in "ab")
    assert (evaluation.shots, len(evaluation.by_shot), evaluation.intervals["E1"]) == (1, 2, None)


@pytest.mark.parametrize(("shot", "shots"), [("39915", 1), ("1", 2), ("signals", 2)])
def test_only_a_pulse_number_joins_the_arrays_of_different_files(shot, shots):
    assert assess(by_health([0.9, 0.9, 0.1], [0, 0, 1], file=file, shot=shot) for file in "ab").shots == shots


def test_faults_are_counted_named_and_located_by_kind():
    found = {2: (Fault.JUMP, 0.0), 3: (Fault.DRIFT, 0.5), 5: (Fault.NOISE, 0.0)}
    findings = [
        (Finding(found[row][0], ((0, 2),), ((found[row][1], 1.0),)),) if row in found else () for row in range(6)
    ]
    result, labels = by_health([0.9, 0.9, 0.1, 0.1, 0.9, 0.1], [0, 0, 1, 1, 1, 1], findings=tuple(findings))
    kinds = (None, None, Fault.JUMP, Fault.JUMP, Fault.JUMP, Fault.NOISE)
    spans_s = np.array([[np.nan] * 2] * 2 + [[0.0, 1.0]] * 3 + [[np.nan] * 2])
    assert assess([(result, replace(labels, faults=kinds, spans_s=spans_s))]).by_fault == {
        "jump": (3, 2, 2 / 3, 0.5, 0.75),
        "noise": (1, 1, 1, 1, None),
        "all": (4, 3, 3 / 4, 2 / 3, 0.75),
    }


def test_overlap_of_several_intervals_and_of_instants():
    assert overlap([(0, 1), (2, 5)], 0, 4) == 3 / 5
    assert (overlap([(2, 2)], 2, 2), overlap([(3, 3)], 2, 2), overlap([], 2, 2)) == (1, 0, 0)


def test_curves_pass_through_an_operating_point_off_the_grid():
    point = OperatingPoint(degree=0.33, cut=0.42)
    evaluation = assess(judged(result.similarity, labels.incorrect, point) for result, labels in noisy_campaign(2, 6))
    for curves, position in zip(evaluation.curves(), (0.33, 0.42), strict=True):
        for curve, expected in zip(curves[1:], evaluation.forecast[1:], strict=True):
            assert curve[curves.positions.index(position)] == pytest.approx(expected)
