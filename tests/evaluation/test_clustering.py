import numpy as np
import pytest

from tdgs_pipeline.evaluation.clustering import fit_clustered
from tdgs_pipeline.evaluation.confusion import measure_values
from tdgs_pipeline.evaluation.prediction import closed_form
from tdgs_pipeline.evaluation.tally import Grid, Pool, tally
from tests.evaluation.judged import assess, by_health, judged, noisy_campaign, symmetric

GRID = Grid(degrees=(0.7, 0.9, 1.0), cuts=(0.5,))


def tallied(campaign):
    return [tally(*shot, GRID) for shot in campaign]


def all_or_nothing(seed, shots, channels):
    rng = np.random.default_rng(seed)
    truths = rng.random((shots, channels)) < 0.1
    return [by_health(rng.random(channels) > np.where(truth, 0.8, 0.02), truth) for truth in truths]


def test_independent_errors_give_the_closed_form():
    rng = np.random.default_rng(0)
    campaign = []
    for channels in rng.integers(6, 15, 200):
        truth = rng.random(channels) < 0.25
        chance = np.where(truth | truth[:, None], 0.08, 0.6)
        campaign.append(judged(symmetric(rng.random(chance.shape) < chance), truth))
    evaluation = assess(campaign)
    assert evaluation.clustering == (0, 0)
    assert evaluation.clustered == pytest.approx(evaluation.forecast.closed_form)
    assert evaluation.clustered == pytest.approx(evaluation.measured, abs=0.05)


def test_it_predicts_held_out_shots_at_every_degree():
    model, _ = fit_clustered(tallied(noisy_campaign(0, 1500)), 0)
    held_out = Pool.of(tallied(noisy_campaign(1, 1500)))
    measured = measure_values(held_out.verdicts[:, 0])
    assert model.predict(held_out, GRID.degrees) == pytest.approx(measured, abs=0.02)
    assert measured[-1, 0] - closed_form(held_out, GRID.degrees)[-1, 0, 0] > 0.5


def test_all_or_nothing_errors_carry_over_to_arrays_of_another_size():
    model, clustering = fit_clustered(tallied(all_or_nothing(0, 200, 120)), 0)
    smaller = Pool.of(tallied(all_or_nothing(1, 10, 30)))
    recall, _, kept, _ = model.predict(smaller, [1.0])[0]
    assert (recall, kept) == pytest.approx((0.8, 0.98), abs=0.02)
    assert clustering.incorrect > 0.9


def test_it_predicts_more_recall_on_few_channels_when_errors_cluster_only_in_part():
    model, clustering = fit_clustered(tallied(noisy_campaign(0, 100)), 0)
    few, many = (Pool.of(tallied(all_or_nothing(0, 5, channels))) for channels in (8, 100))
    assert model.predict(few, [1.0])[0, 0] > model.predict(many, [1.0])[0, 0]
    assert 0 < clustering.incorrect < 0.9


def test_a_class_without_channels_has_no_strength():
    assert assess([by_health([0.9] * 5, [0] * 5)]).clustering == (0, None)
