import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.simulation.broad import broad_array
from tdgs_pipeline.simulation.faults import plant, plant_faults


@given(st.integers(3, 40), st.integers(16, 600), st.integers(0, 10**6))
def test_broad_arrays_are_finite_and_seeded(channels, samples, seed):
    signals = broad_array(np.random.default_rng(seed), channels, samples)
    assert signals.shape == (channels, samples)
    assert np.isfinite(signals).all()
    np.testing.assert_array_equal(signals, broad_array(np.random.default_rng(seed), channels, samples))


@pytest.mark.parametrize("kind", Fault)
@pytest.mark.parametrize("seed", range(3))
def test_the_mask_is_exactly_what_changed(kind, seed):
    rng = np.random.default_rng(seed)
    signals = (broad_array(rng, 6, 400) * 1e20).astype(np.float32)
    signals[1, -30:] = np.nan
    original = signals.copy()
    planted = plant(signals, [1, 4], kind, rng)
    np.testing.assert_array_equal(signals, original)
    assert planted.faults == (None, kind, None, None, kind, None)
    np.testing.assert_array_equal(planted.mask, (planted.signals != original) & ~np.isnan(original))
    assert np.isnan(planted.signals[1, -30:]).all()


def test_several_channels_get_one_and_the_same_fault():
    rng = np.random.default_rng(0)
    signals = np.sin(np.linspace(0, 9, 500)) * rng.uniform(1, 2, (6, 1))
    added = (plant(signals, [0, 3], "pickup", rng).signals - signals)[[0, 3]]
    assert np.corrcoef(added)[0, 1] > 0.999


def test_share_kinds_and_rows_are_honoured():
    rng = np.random.default_rng(0)
    planted = plant_faults(broad_array(rng, 40, 300), rng, share=0.4, kinds=["jump"], rows=range(20, 40))
    assert planted.faults.count(Fault.JUMP) == planted.incorrect[20:].sum() == planted.incorrect.sum() == 8


def test_a_board_is_a_run_of_neighbours_with_one_kind():
    rng = np.random.default_rng(0)
    planted = plant_faults(broad_array(rng, 40, 300), rng, share=0.2, kinds=["dead"], board=8)
    assert np.diff(np.flatnonzero(planted.incorrect)).tolist() == [1] * 7


@pytest.mark.parametrize(("signs", "planted"), [(np.ones(20), 2), (np.resize([1, 1, -1], 20), 0)])
def test_polarity_is_planted_only_where_the_array_shares_its_sign(signs, planted):
    rng = np.random.default_rng(0)
    signals = signs[:, None] * np.sin(np.linspace(0, 9, 500)) + 0.01 * rng.standard_normal((20, 500))
    assert plant_faults(signals, rng, share=0.1, kinds=["polarity"]).incorrect.sum() == planted
