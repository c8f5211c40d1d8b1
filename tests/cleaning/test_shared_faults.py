"""Faults of boards and wiring, and what must neither hide a fault nor pass for one."""

import numpy as np
import pytest
import torch
from scipy.signal import lfilter

import tdgs_pipeline as tdgs
from tdgs_pipeline import Fault, Verdict, judging
from tdgs_pipeline.cleaning.clean import examine
from tdgs_pipeline.cleaning.drifts import unnoticed_drifts
from tdgs_pipeline.similarity.evidence import Evidence
from tdgs_pipeline.similarity.rows import are_strangers, towering_rows, trusted_rows, without_edgeless_runs

CHANNELS, SAMPLES = 32, 1500
BOARD = list(range(12, 20))
HUM = np.sin(np.linspace(0, 180, SAMPLES))


def healthy(seed=0):
    """A peaked profile that moves and changes its shape."""
    rng, time, place = np.random.default_rng(seed), np.linspace(0, 1, SAMPLES), np.linspace(-1, 1, CHANNELS)[:, None]
    level, tilt, width = (np.interp(time, np.linspace(0, 1, 40), knots) for knots in rng.standard_normal((3, 40)))
    pulse = np.clip(np.minimum(time - 0.03, 0.97 - time) / 0.05, 0, 1)
    signals = (1.4 - place**2) * pulse * (1 + 0.15 * level + 0.35 * place * tilt + 0.2 * place**2 * width)
    return (signals + 0.01 * rng.standard_normal(signals.shape)) * rng.lognormal(0, 0.03, place.shape)


def noise(*shape):
    return np.random.default_rng(9).standard_normal(shape)


def flagged(signals):
    result = tdgs.clean(signals)
    assert result.reason is None
    return {int(row): result.faults[row] for row in np.flatnonzero(result.incorrect)}


def during(values, start=500, stop=900):
    return values * ((np.arange(SAMPLES) >= start) & (np.arange(SAMPLES) < stop))


@pytest.mark.parametrize(
    ("kind", "spoil"),
    [
        (Fault.DEAD, lambda board: 0.05 * HUM + 0.005 * noise(*board.shape)),
        (Fault.PICKUP, lambda board: board + 0.5 * HUM),
        (Fault.CLIP, lambda board: np.minimum(board, 1.1)),
        (Fault.DELAY, lambda board: np.roll(board, 40, axis=1)),
        (Fault.GAIN, lambda board: board / 10),
        (Fault.POLARITY, lambda board: -board),
        (Fault.JUMP, lambda board: board + during(0.8, stop=SAMPLES)),
        (Fault.DROPOUT, lambda board: board - during(0.8 * board)),
    ],
)
def test_a_board_does_not_vouch_for_itself(kind, spoil):
    signals = healthy()
    signals[BOARD] = spoil(signals[BOARD])
    assert flagged(signals) == dict.fromkeys(BOARD, kind)


@pytest.mark.parametrize(
    ("kind", "spoil"),
    [
        (Fault.POLARITY, lambda signals: -signals[9]),
        (Fault.DUPLICATE, lambda signals: signals[25]),
        (Fault.DELAY, lambda signals: np.roll(signals[9], 30)),
        (Fault.SLOW, lambda signals: lfilter([0.01], [1, -0.99], signals[9])),
        (Fault.COARSE, lambda signals: signals[9] - 0.25 * (np.floor(signals[9] / 0.25) % 2)),
        (Fault.PICKUP, lambda signals: signals[9] + 0.4 * (np.arange(SAMPLES) % 8 < 4)),
    ],
)
def test_wiring_and_electronics_are_found_and_named(kind, spoil):
    signals = healthy()
    signals[9] = spoil(signals)
    assert flagged(signals) == {9: kind}


@pytest.mark.parametrize("offset", [-8, 200])
def test_a_lone_offset_of_many_ranges_spoils_the_whole_record(offset):
    signals = healthy()
    signals[9] += offset
    result = tdgs.clean(signals)
    assert (np.flatnonzero(result.incorrect).tolist(), result.spans[9]) == ([9], ((0, SAMPLES),))
    assert np.isnan(tdgs.repair(result).signals[9]).all()


def test_a_doubtful_row_is_condemned_for_a_plain_drift_only():
    signals = healthy()
    signals[9, 500:] += np.linspace(0, 1.5, SAMPLES - 500)
    signals[20] += 0.3 * np.sin(np.linspace(0, 25, SAMPLES))
    shot, scores = tdgs.Shot.from_array(signals), np.zeros(CHANNELS)
    scores[[4, 9, 20]] = 0.6
    drifts = unnoticed_drifts(shot, examine(shot), scores, scores < 0.85)
    assert list(drifts) == [9]
    np.testing.assert_allclose(drifts[9][Fault.DRIFT], [(400, SAMPLES)], atol=100)


def test_both_of_two_swapped_channels_are_found():
    signals = healthy()
    signals[[5, 26]] = signals[[26, 5]]
    assert flagged(signals) == {5: Fault.SWAPPED, 26: Fault.SWAPPED}


@pytest.mark.parametrize("seed", range(3))
def test_a_copy_of_the_next_row_is_never_correct_beside_it(seed):
    signals = healthy(seed)
    signals[15] = signals[16]
    found = flagged(signals)
    assert found
    assert set(found) <= {15, 16}


def test_a_symmetric_model_without_noise_holds_no_copies():
    time, place = np.linspace(0, 1, SAMPLES), np.abs(np.arange(CHANNELS) - 15.5)[:, None] / 16
    assert not flagged((1.4 - place**2) * np.sin(np.pi * time) * (1 + 0.2 * place * np.sin(19 * time)))


@pytest.mark.parametrize(
    "artefact",
    [0.3 * HUM, during(1e4, 300, 302), during(-40, 1100, 1101) + during(60, 200, 201)],
    ids=["hum", "huge spike", "two spikes"],
)
def test_what_all_channels_share_neither_hides_nor_causes_a_fault(artefact):
    signals = healthy()
    assert not flagged(signals + artefact)
    signals[4, 700:] += 0.5
    signals[22] = 0.005 * noise(SAMPLES)
    assert list(flagged(signals + artefact)) == [4, 22]


def bursts():
    kicks = np.zeros(SAMPLES)
    kicks[[300, 520, 610, 900, 1210]] = 1.2
    return np.exp(-0.5 * ((np.arange(CHANNELS)[:, None] - 14) / 1.4) ** 2) * lfilter([1], [1, -0.95], kicks)


@pytest.mark.parametrize(
    "vary",
    [
        lambda signals: signals + bursts(),
        lambda signals: signals * np.sign(noise(CHANNELS, 1)),
        lambda signals: signals * np.linspace(-0.4, 1.5, CHANNELS)[:, None],
        lambda signals: signals + 30 * noise(CHANNELS, 1),
        lambda signals: np.random.default_rng(1).permutation(signals),
        lambda signals: np.vstack([signals, 4 * healthy()[::-2] ** 2]),
    ],
    ids=[
        "local bursts",
        "mixed polarity",
        "a field that changes sign",
        "offsets throughout",
        "no order",
        "a second camera",
    ],
)
def test_healthy_variety_raises_no_alarm(vary):
    assert not flagged(vary(healthy()))


def test_rows_from_different_shots_are_unjudged():
    shots = tdgs.simulate("soft_x_ray", shots=12, channels=12, samples=600, fault_share=0)
    result = tdgs.clean(np.array([labelled.shot.read()[row] for row, labelled in enumerate(shots)]))
    assert (set(result.verdicts), result.reason) == ({Verdict.UNJUDGED}, judging.NO_AGREEMENT)


def test_rows_that_share_only_the_ramps_of_the_pulse_are_strangers_but_noisy_ones_are_not():
    def strangers(signals):
        shot = tdgs.Shot.from_array(signals)
        evidence = Evidence.of(examine(shot), shot.channels)
        return are_strangers(evidence.traces, evidence.partners)

    pulse = np.sin(np.linspace(0, np.pi, SAMPLES))
    wander = lfilter([0.02], [1, -0.99], noise(12, SAMPLES))
    assert strangers(pulse + wander)
    assert not strangers(pulse + 0.5 * noise(12, SAMPLES))
    assert not strangers(pulse + wander[0] + 0.1 * wander)


@pytest.mark.parametrize(
    ("signals", "reason"),
    [
        (healthy()[:2], judging.TOO_FEW_CHANNELS),
        (healthy()[:, 700:705], judging.TOO_FEW_SAMPLES),
        (healthy()[:, :1], judging.TOO_FEW_SAMPLES),
        (np.ones((8, 500)), judging.NOTHING_VARIES),
        (noise(20, 3000), judging.ONLY_NOISE),
    ],
)
def test_an_unjudged_array_says_why(signals, reason):
    result = tdgs.clean(signals)
    assert (set(result.verdicts), result.reason) == ({Verdict.UNJUDGED}, reason)


def test_the_bundled_operating_point_balances_misses_and_false_alarms():
    flags, truth = [], []
    for labelled in tdgs.simulate("broad", shots=120, samples=300, fault_share=0.1, seed=77):
        flags.append(tdgs.clean(labelled.shot).incorrect)
        truth.append(labelled.labels.incorrect == 1)
    flags, truth = np.concatenate(flags), np.concatenate(truth)
    assert flags[~truth].mean() < 0.006
    assert flags[truth].mean() > 0.85


def test_suspicion_without_an_edge_is_no_board():
    fading, board = [-4, -4.5, -3.6, -2.7, -1.8, -0.9, 0, 1], [-5, -5, -5]
    logits = torch.tensor([6, *fading, 6, *board, 6, -1.5, 6])
    assert without_edgeless_runs(logits).tolist() == [6, *[0] * 7, 1, 6, *board, 6, -1.5, 6]


@pytest.mark.parametrize(("factor", "unevenness", "condemned"), [(8, 0.05, [9]), (3, 0.05, []), (8, 0.5, [])])
def test_a_row_that_dwarfs_its_neighbours_in_an_even_array(factor, unevenness, condemned):
    sizes, logits = unevenness * (torch.arange(24) % 2), torch.full((24,), 5.0)
    sizes[9] += np.log(factor)
    sizes[10], logits[10] = 9, -8  # A faulty neighbour is no excuse.
    assert towering_rows(trusted_rows(logits), sizes).tolist() == condemned
