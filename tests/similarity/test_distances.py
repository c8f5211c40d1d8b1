import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tdgs_pipeline.core.errors import InputError
from tdgs_pipeline.similarity import distances
from tdgs_pipeline.similarity.distances import PAIR_DISTANCES, pair_distances, rank_biased_overlap

sequences = st.lists(st.floats(-10, 10), min_size=1, max_size=8)
rankings = st.lists(st.integers(0, 9), min_size=1, unique=True)


def test_divergences_are_in_bits():
    assert distances.kullback_leibler([1, 0], [1, 1]) == pytest.approx(1)
    assert distances.kullback_leibler([1, 1], [1, 0]) == math.inf
    assert distances.jensen_shannon([1, 0], [0, 1]) == pytest.approx(1)
    assert distances.jensen_shannon([1, 0], [1, 1]) == pytest.approx(1.5 - 0.75 * math.log2(3))
    assert distances.jensen_shannon([1, 2, 7], [0.1, 0.2, 0.7]) == pytest.approx(0)


def test_kolmogorov_smirnov_is_the_largest_gap():
    assert distances.kolmogorov_smirnov([1, 2, 3, 4], [4, 3, 2, 1]) == 0
    assert distances.kolmogorov_smirnov([1, 2, 3, 4], [3.5, 5]) == 0.75
    assert distances.kolmogorov_smirnov([1], [2]) == 1


def test_rmse_and_r_squared():
    assert distances.rmse([0, 0], [1, 7]) == 5
    assert distances.r_squared([1, 2, 3], [3, 2, 1]) == pytest.approx(-3)
    assert distances.r_squared([0, 2, 4], [1, 2, 3]) == pytest.approx(0.75)
    assert distances.r_squared([1, 2, 3], [0, 2, 4]) == pytest.approx(0)
    assert math.isnan(distances.r_squared([0.1, 0.1, 0.1], [1, 2, 3]))


@given(sequences, sequences, st.none() | st.integers(0, 3))
def test_warping_finds_the_cheapest_alignment_in_the_band(x, y, band):
    reach = math.inf if band is None else band
    cost = np.full((len(x) + 1, len(y) + 1), np.inf)
    cost[0, 0] = 0
    for i, j in np.ndindex(len(x), len(y)):
        if -reach - max(len(y) - len(x), 0) <= i - j <= reach + max(len(x) - len(y), 0):
            cost[i + 1, j + 1] = (x[i] - y[j]) ** 2 + min(cost[i, j], cost[i + 1, j], cost[i, j + 1])
    assert distances.dynamic_time_warping(x, y, band) == pytest.approx(math.sqrt(cost[-1, -1]))


def test_rank_biased_overlap_on_worked_examples():
    assert rank_biased_overlap("abc", "abc") == pytest.approx(1)
    assert rank_biased_overlap("abc", "xyz") == rank_biased_overlap("abc", "") == 0
    assert rank_biased_overlap("abc", "bac", 0.9) == pytest.approx(0.9)
    assert rank_biased_overlap("abc", "acb", 0.9) == pytest.approx(1 - 0.1 * 0.9 * 0.5)
    assert rank_biased_overlap("ab", "abcde") == pytest.approx(1)
    # The agreements at depths 1 to 3 are 0, 1/2 and (2 + 1/2) / 3.
    assert rank_biased_overlap("ab", "bca", 0.5) == pytest.approx(0.25 * 0.5 + 0.25 * 2.5 / 3)


@given(rankings, rankings)
def test_rank_biased_overlap_is_symmetric_and_bounded(first, second):
    assert 0 <= rank_biased_overlap(first, second) == rank_biased_overlap(second, first) <= 1


@pytest.mark.parametrize(
    ("function", "arguments", "cause"),
    [
        (distances.rmse, ([1, 2], [1]), "differ in length"),
        (distances.rmse, ([], []), "not empty"),
        (distances.kolmogorov_smirnov, ([1, np.nan], [1]), "finite"),
        (distances.jensen_shannon, ([1, -1], [1, 1]), "negative weight"),
        (distances.dynamic_time_warping, ([1], [1], -1), "band"),
        (rank_biased_overlap, ("aa", "ab"), "twice"),
        (rank_biased_overlap, ("a", "a", 1), "persistence"),
    ],
)
def test_bad_arguments_are_named(function, arguments, cause):
    with pytest.raises(InputError, match=cause):
        function(*arguments)


def test_pair_distances_agree_with_the_functions_of_one_pair():
    traces = np.random.default_rng(0).normal(size=(4, 128)).cumsum(axis=1)
    x, y = traces[1], traces[3]
    standard = [(trace - trace.mean()) / trace.std() for trace in (x, y)]
    levels = [np.digitize(trace, np.linspace(-3, 3, 22)) for trace in standard]
    expected = [
        np.corrcoef(x, y)[0, 1],
        distances.rmse(x, y) / np.sqrt(np.mean(x**2 + y**2)),
        1 / (2 - min(distances.r_squared(x, y), distances.r_squared(y, x))),
        distances.jensen_shannon(*(np.bincount(own, minlength=23) for own in levels)),
        distances.kolmogorov_smirnov(*levels),
        distances.dynamic_time_warping(*(own.reshape(32, 4).mean(axis=1) for own in standard), 2) / np.sqrt(32),
    ]
    assert pair_distances(traces)[1, 3] == pytest.approx(expected, rel=1e-5)


@given(st.integers(1, 6), st.integers(1, 200), st.sampled_from([1e-30, 1e-9, 1e20]))
def test_pair_distances_are_symmetric_finite_and_free_of_the_unit(channels, length, unit):
    traces = np.random.default_rng(length).normal(size=(channels, length))
    traces[0], traces[2:3] = 0, 0.1
    found = pair_distances(traces)
    assert found.shape == (channels, channels, len(PAIR_DISTANCES))
    assert np.isfinite(found).all()
    np.testing.assert_array_equal(found, found.swapaxes(0, 1))
    np.testing.assert_allclose(pair_distances(traces * unit), found, atol=1e-6)
