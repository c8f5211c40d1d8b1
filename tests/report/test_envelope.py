from itertools import pairwise

import numpy as np
import pytest

from tdgs_pipeline.report.close_ups import close_ups
from tdgs_pipeline.report.envelope import envelope
from tdgs_pipeline.report.partners import closest_partners, overview_range
from tests.handmade import mixed_signals, result_of, shot_of, small_blocks


@pytest.mark.parametrize("order", ["C", "F"])
def test_bins_hold_the_extremes_of_the_window(order):
    signals = np.array(mixed_signals(4, 10_000), order=order)
    signals[0, 4321], signals[1, 505], signals[2, 600:610] = 99, np.nan, np.nan
    with small_blocks():
        traces = envelope(shot_of(signals, window=(500, 9500)))
    bins = signals[:, 500:9500].reshape(4, 1000, 9)
    np.testing.assert_array_equal(traces.low, np.fmin.reduce(bins, axis=2))
    np.testing.assert_array_equal(traces.high, np.fmax.reduce(bins, axis=2))
    np.testing.assert_allclose(traces.time_s, 0.504 + 0.009 * np.arange(1000))
    assert traces.high[0, traces.bins_of((4321, 4322))].tolist() == [99]


def test_partners_are_correct_and_alike_outside_the_fault():
    signals = np.random.default_rng(0).normal(size=(12, 600))
    signals[0, :300] = 3 * signals[9, :300]
    signals[0, 300:] = 50 * signals[5, 300:]
    signals[1] = signals[0]
    result = result_of(shot_of(signals), {0: [(300, 600)], 1: [(300, 600)]})
    partners = closest_partners(result, envelope(result.source))[0]
    assert partners[0] == 9
    assert 1 not in partners


def test_a_dead_channel_is_shown_with_its_neighbours():
    signals = mixed_signals(12)
    signals[6] = 0
    result = result_of(shot_of(signals), {6: [(0, 1000)]})
    assert set(closest_partners(result, envelope(result.source))[6][:2]) == {5, 7}


def test_neither_a_disruption_nor_a_wild_channel_flattens_the_overview():
    signals = mixed_signals()
    signals[:, -5:] = 100
    signals[0] *= 1000
    result = result_of(shot_of(signals), {0: [(0, 1000)]})
    low, high = overview_range(result, envelope(result.source))
    assert -10 < low < -2 < 2 < high < 10


@pytest.mark.parametrize("length", [3000, 70_001, 5_000_000])
def test_close_ups_hold_the_samples_at_the_edges_and_replace_whole_bins(length):
    signals = mixed_signals(1, length).repeat(2, axis=0)
    edge, peak = length // 3, length // 2 + 1
    signals[1, peak] = 99
    result = result_of(shot_of(signals, window=(17, length)), {0: [(edge, length)], 1: [(17, length)]})
    traces = envelope(result.source)
    groups = list(close_ups(result, traces, [[], []]))
    for group, sample in zip(groups, (edge, peak), strict=True):
        levels = [traces, *(level for _, level in group)]
        for coarse, fine in pairwise(levels):
            stop = fine.start + fine.samples_per_bin * len(fine.time_s)
            assert coarse.start <= fine.start < stop <= coarse.start + coarse.samples_per_bin * len(coarse.time_s)
            assert (
                (fine.start - coarse.start) % coarse.samples_per_bin
                == (stop - coarse.start) % coarse.samples_per_bin
                == 0
            )
        row, samples = group[-1]
        assert samples.start + 100 < sample < stop - 100
        np.testing.assert_array_equal(samples.low[0], signals[row, samples.start : stop])
