import numpy as np
import pytest

import tdgs_pipeline as tdgs
from tdgs_pipeline import Fault, Verdict
from tests.handmade import mixed_signals, result_of, shot_of, small_blocks

GAP = slice(400, 600)


def repair_of(signals, gap=GAP, verdicts=None, **fields):
    """The repair of a fault in the first channel that cannot be undone."""
    signals = signals.copy()
    signals[0, gap] += signals.dtype.type(5)
    return tdgs.repair(
        result_of(shot_of(signals, **fields), None, verdicts, {0: [(Fault.UNKNOWN, [(gap.start, gap.stop)])]})
    )


def error(repair, truth, gap=GAP):
    return np.sqrt(np.mean((repair.signals[0, gap].astype(float) - truth[0, gap]) ** 2))


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_a_fault_is_rebuilt_to_the_noise_and_nothing_else_changes(scale):
    truth = mixed_signals() * np.float32(scale)
    repair = repair_of(truth)
    assert error(repair, truth) < 0.03 * scale
    assert repair.rmse[0] == pytest.approx(error(repair, truth), rel=0.3)
    assert repair.r2[0] > 0.99
    assert np.isnan(repair.rmse[1:]).all()
    assert repair.refusals == ("",) * 8
    assert repair.rebuilt[0, GAP].all()
    assert repair.rebuilt.sum() == 200
    assert repair.signals[~repair.rebuilt].tobytes() == truth[~repair.rebuilt].tobytes()


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_any_unit_serves(scale):
    truth = mixed_signals(dtype=np.float64)
    assert np.abs(repair_of(truth * scale).signals / scale - truth).max() < 0.1


def test_blocks_do_not_change_the_repair():
    with small_blocks():
        blocked = repair_of(mixed_signals())
    np.testing.assert_allclose(blocked.signals, repair_of(mixed_signals()).signals, atol=1e-6)


def test_nothing_outside_the_window_has_influence():
    calm, disrupted = mixed_signals(), mixed_signals()
    disrupted[:, 800:] = np.random.default_rng(1).normal(0, 1e6, (8, 200))
    disrupted[3, :100] = np.nan
    one, other = (repair_of(signals, window=(100, 800)) for signals in (calm, disrupted))
    assert one.rebuilt[0, GAP].all()
    assert one.signals[:, 100:800].tobytes() == other.signals[:, 100:800].tobytes()
    assert one.rmse[0] == other.rmse[0]
    assert other.signals[:, 800:].tobytes() == disrupted[:, 800:].tobytes()


def test_only_correct_channels_are_drawn_on():
    truth = mixed_signals()
    truth[1] = truth[0]
    truth[1, GAP] = 9
    result = result_of(shot_of(truth), {0: [(400, 600)], 1: [(0, 1)]})
    assert error(tdgs.repair(result), truth) < 0.03


def test_a_partner_that_ends_early_is_passed_over():
    truth = mixed_signals()
    truth[1, 450:] = truth[:, 950:] = np.nan
    assert error(repair_of(truth), truth) < 0.03


def test_samples_stay_absent_where_the_partners_are():
    truth = mixed_signals()
    truth[1:, 500:600] = np.nan
    repair = repair_of(truth)
    assert np.flatnonzero(repair.rebuilt[0]).tolist() == list(range(400, 500))
    assert np.isnan(repair.signals[0, 500:600]).all()


def test_a_quiet_phase_is_rebuilt_at_its_own_level():
    truth = np.abs(mixed_signals()) + 2
    truth[0] = truth[1] * truth[2]
    truth[:, 300:] = np.random.default_rng(0).normal(0, 1e-4, (8, 700))
    assert error(repair_of(truth), truth) < 1.2e-4


def unrelated(signals):
    signals[0] = np.random.default_rng(1).normal(size=1000)


def plasma_only_during_the_fault(signals):
    signals[:] = np.outer(np.arange(1, 9), np.linspace(0, 1, 1000)) + signals / 1000
    signals[:, GAP] += 9 * np.random.default_rng(1).normal(size=(8, 200))


def constant(signals):
    signals[0] = 1


def partners_absent(signals):
    signals[1:, GAP] = np.nan


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (unrelated, "do not predict"),
        (plasma_only_during_the_fault, "too unlike"),
        (constant, "all alike"),
        (partners_absent, "no samples there"),
    ],
)
def test_what_cannot_be_rebuilt_well_stays_nan(spoil, reason):
    signals = mixed_signals()
    spoil(signals)
    repair = repair_of(signals)
    assert reason in repair.refusals[0]
    assert np.isnan(repair.signals[0, GAP]).all()
    assert not repair.rebuilt.any()


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"gap": slice(0, 1000)}, "no healthy samples"),
        ({"gap": slice(10, 1000)}, "too few"),
        ({"verdicts": dict.fromkeys(range(1, 8), Verdict.UNJUDGED)}, "no correct channel"),
    ],
)
def test_a_repair_needs_something_to_learn_from(arguments, reason):
    repair = repair_of(mixed_signals(), **arguments)
    assert reason in repair.refusals[0]
    assert not repair.rebuilt.any()


def test_real_bolometers_beat_the_best_partner_twice_over(shared):
    from scripts.benchmark_repair import measure

    errors = measure(shared / "shots" / "tcv", "fifth", 12, np.random.default_rng(0))
    interpolation, partner, repair = np.median(errors, axis=0)
    assert repair <= min(interpolation, partner) / 2
