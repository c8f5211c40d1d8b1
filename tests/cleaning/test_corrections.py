from dataclasses import replace

import h5py
import numpy as np
import pytest

import tdgs_pipeline as tdgs
from tdgs_pipeline import Fault
from tdgs_pipeline.cleaning.copies import write_copy
from tests.handmade import profile, result_of, shot_of, small_blocks, with_finding

ROW, LENGTH = 5, 2000


def result_with(signals, *findings, **fields):
    return result_of(shot_of(signals, **fields), findings={ROW: list(findings)})


def misses(repair, truth):
    return np.abs(repair.signals[ROW].astype(float) - truth[ROW])


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_a_jump_is_subtracted_and_the_noise_kept(scale):
    truth = profile() * np.float32(scale)
    signals = truth.copy()
    signals[ROW, 700:] += 0.5 * scale
    repair = tdgs.repair(result_with(signals, (Fault.JUMP, [(700, LENGTH)])))
    assert misses(repair, truth).max() < 0.005 * scale
    assert np.flatnonzero(repair.corrected).tolist() == list(range(ROW * LENGTH + 700, (ROW + 1) * LENGTH))
    assert not repair.rebuilt.any()
    assert repair.signals[~repair.corrected].tobytes() == truth[~repair.corrected].tobytes()
    ((row, fault, start, stop, amount),) = (vars(each).values() for each in repair.corrections)
    assert (row, fault, start, stop, amount) == (ROW, Fault.JUMP, 700, LENGTH, pytest.approx(0.5 * scale, rel=0.01))


def test_many_jumps_are_undone_and_a_dropout_among_them_is_rebuilt():
    truth, steps = profile(), (300, 340, 800, 1500, 1504)
    signals = truth.copy()
    for at, size in zip(steps, (1, 1, -1, 1, 1), strict=True):
        signals[ROW, at:] += size
    signals[ROW, 1000:1100] = 0
    result = result_with(signals, (Fault.JUMP, [(300, LENGTH)]), (Fault.DROPOUT, [(1000, 1100)]))
    repair = tdgs.repair(with_finding(result, ROW, steps=steps))
    assert misses(repair, truth).max() < 0.06
    assert np.flatnonzero(repair.rebuilt[ROW]).tolist() == list(range(1000, 1100))
    assert repair.corrected.sum() == 1600


@pytest.mark.parametrize("span", [(0, LENGTH), (900, LENGTH), (0, 900), (600, 1100)])
def test_a_wrong_gain_is_divided_out(span):
    truth = profile()
    signals = truth.copy()
    signals[ROW, slice(*span)] *= 0.4
    repair = tdgs.repair(result_with(signals, (Fault.GAIN, [span])))
    assert repair.corrections[0].amount == pytest.approx(0.4, rel=0.01)
    assert misses(repair, truth).max() < 0.02


def test_a_gain_throughout_needs_smooth_neighbours_or_history():
    truth = profile() * np.random.default_rng(0).uniform(0.6, 1.6, (12, 1))
    signals = truth.copy()
    signals[ROW] *= 4
    result = result_with(signals, (Fault.GAIN, None))
    assert np.isnan(tdgs.repair(result).signals[ROW]).all()
    assert misses(tdgs.repair(with_finding(result, ROW, factor=4.0)), truth).max() < 1e-6


def test_polarity_is_reversed():
    truth = profile()
    signals = truth.copy()
    signals[ROW] *= -1
    assert tdgs.repair(result_with(signals, (Fault.POLARITY, None))).signals.tobytes() == truth.tobytes()


def test_a_swap_is_undone_and_a_spike_goes_with_its_samples():
    truth = profile()
    signals = truth.copy()
    signals[[1, ROW]] = truth[[ROW, 1]]
    signals[1, 500] = 9
    findings = {1: [(Fault.SWAPPED, None, ROW), (Fault.SPIKES, [(500, 501)])], ROW: [(Fault.SWAPPED, None, 1)]}
    repair = tdgs.repair(result_of(shot_of(signals), findings=findings))
    assert np.argwhere(repair.signals != truth).tolist() == np.argwhere(repair.rebuilt).tolist() == [[ROW, 500]]
    assert misses(repair, truth).max() < 0.05


@pytest.mark.parametrize("lag", [-60, 7, 230])
def test_a_delay_is_taken_back_and_the_lost_end_rebuilt(lag):
    truth = profile(noise=0.002)
    signals = truth.copy()
    signals[ROW] = np.roll(truth[ROW], lag)
    repair = tdgs.repair(result_with(signals, (Fault.DELAY, None)))
    assert repair.corrections[0].amount == lag
    assert (repair.corrected.sum(), repair.rebuilt.sum()) == (LENGTH - abs(lag), abs(lag))
    assert misses(repair, truth)[repair.corrected[ROW]].max() == 0


@pytest.mark.parametrize("finding", [(Fault.POLARITY, None), (Fault.DELAY, None), (Fault.SWAPPED, None, 1)])
def test_a_misnamed_fault_is_not_corrected(finding):
    repair = tdgs.repair(result_with(profile(), finding))
    assert not repair.corrections
    assert np.isnan(repair.signals[ROW]).all()


@pytest.mark.parametrize("hidden", ["drift", "noise", "lost digits"])
def test_a_correction_that_leaves_a_fault_is_dropped(hidden):
    truth = profile()
    signals = truth.copy()
    signals[ROW, 1000:] += 1e9 if hidden == "lost digits" else 0.5
    signals[ROW, 1400:] += np.linspace(0, hidden == "drift", 600)
    signals[ROW, 1400:1600] += np.random.default_rng(0).normal(0, 0.4 * (hidden == "noise"), 200)
    repair = tdgs.repair(result_with(signals, (Fault.JUMP, [(1000, LENGTH)])))
    assert (repair.corrected.sum(), repair.rebuilt.sum()) == (0, 1000)
    assert misses(repair, truth).max() < 0.1


def test_time_that_was_not_judged_is_neither_used_nor_changed():
    signals = profile()
    signals[ROW, 700:] += 0.5
    signals[:, 720:740], signals[:, 1800:] = -999, 1e6
    result = result_with(signals, (Fault.JUMP, [(700, 1800)]), window=(0, 1800))
    repair = tdgs.repair(replace(result, unexamined=((720, 740),)))
    assert repair.corrections[0].amount == pytest.approx(0.5, rel=0.02)
    assert np.flatnonzero(repair.signals[ROW] != signals[ROW]).tolist() == [*range(700, 720), *range(740, 1800)]


def test_the_copy_says_what_was_corrected_and_by_what(tmp_path):
    signals = profile()
    signals[ROW, 700:] += 0.5
    result = result_with(signals, (Fault.JUMP, [(700, LENGTH)]))
    with small_blocks():
        write_copy(result, "repaired", tmp_path / "copy.h5")
    repair = tdgs.repair(result)
    with h5py.File(tmp_path / "copy.h5") as file:
        np.testing.assert_array_equal(file["signals"], repair.signals)
        np.testing.assert_array_equal(file["corrected"], repair.corrected)
        assert file["corrections"][()].tolist() == [(ROW, b"jump", 700, LENGTH, repair.corrections[0].amount)]
