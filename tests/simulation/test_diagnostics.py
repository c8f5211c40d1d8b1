import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tdgs_pipeline.simulation.diagnostics import DIAGNOSTICS
from tdgs_pipeline.simulation.discharge import random_discharge
from tdgs_pipeline.simulation.plasma import Response, observe


def generators(count):
    return map(np.random.default_rng, range(count))


@pytest.mark.parametrize("name", DIAGNOSTICS)
@given(seed=st.integers(0, 2**32), channels=st.integers(3, 130), samples=st.integers(100, 2000))
def test_any_size_gives_finite_channels_that_vary(name, seed, channels, samples):
    signals = DIAGNOSTICS[name](np.random.default_rng(seed), channels, samples)
    assert signals.shape == (channels, samples)
    assert np.isfinite(signals).all()
    assert np.ptp(signals, axis=1).all()


@pytest.mark.parametrize("name", DIAGNOSTICS)
def test_the_seed_decides_the_signals(name):
    first, again, other = (DIAGNOSTICS[name](np.random.default_rng(seed), 8, 200) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_faraday_angle_changes_sign_across_eleven_chords():
    for rng in generators(20):
        means = DIAGNOSTICS["polarimeter"](rng).mean(axis=1)
        assert len(means) == 11
        assert means[:3].sum() * means[-3:].sum() < 0


def test_sawteeth_invert_outside_the_core():
    only_sawteeth = Response(peaking=1, floor=0.1, sawteeth=0.5, edge_bursts=0, pellets=0, mode=0, local_changes=0)
    discharges = [(rng, random_discharge(rng, 3000, disruption=False)) for rng in generators(30)]
    correlations = []
    for rng, discharge in discharges:
        if discharge.sawteeth.any():
            shape = discharge.shape
            axis, outward = np.median(shape.x) + 1j * np.median(shape.y), np.median(shape.radius)
            places = np.array([[axis], [axis + 1.5 * discharge.inversion_radius * outward]])
            steps = np.diff(observe(rng, discharge, places, only_sawteeth))
            correlations.append(np.corrcoef(steps)[0, 1])
    assert np.median(correlations) < -0.2


def test_a_forced_disruption_quenches_the_plasma_with_a_flash():
    for rng in generators(20):
        discharge = random_discharge(rng, 2000, disruption=True)
        assert discharge.flash[1000:].max() > 0.3
        assert discharge.temperature[-1] < 0.05 * discharge.temperature.max()


@pytest.mark.parametrize("wanted", [True, False])
def test_edge_bursts_can_be_forced(wanted):
    assert all(random_discharge(rng, 500, edge_bursts=wanted).edge_bursts.any() == wanted for rng in generators(20))
