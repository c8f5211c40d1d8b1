import numpy as np
import pytest
import torch

import tdgs_pipeline as tdgs
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.similarity.survey import brief_faults, survey
from tests.similarity.records import pulse, with_bursts_and_pellets

LENGTH, START, STOP = 300_000, 140_700, 141_300
HEALTHY = pulse(8, LENGTH)
NOISE = np.random.default_rng(1).standard_normal(STOP - START)


def found_in(signals):
    shot = Shot.from_array(signals)
    return brief_faults(shot, survey(shot, torch.device("cpu")))


@pytest.mark.parametrize("integers", [False, True])
@pytest.mark.parametrize(
    ("fault", "stop", "spoil"),
    [
        (Fault.STUCK, STOP, lambda x: x[START - 1]),
        (Fault.DROPOUT, STOP, lambda x: 0),
        (Fault.DROPOUT, STOP, lambda x: 0.01 * NOISE),
        (Fault.NOISE, STOP, lambda x: x[START:STOP] + 0.08 * NOISE),
        (Fault.SPIKES, START + 1, lambda x: x[START] + 0.5),
        (Fault.JUMP, LENGTH, lambda x: x[START:] + 0.5),
    ],
)
def test_a_brief_fault_is_found_named_and_placed(fault, stop, spoil, integers):
    signals = HEALTHY.copy()
    signals[3, START:stop] = spoil(signals[3])
    found = found_in((2000 * signals).astype(np.int16) if integers else signals)
    assert {row: list(kinds) for row, kinds in found.items()} == {3: [fault]}
    np.testing.assert_allclose(found[3][fault], [(START, stop)], atol=20 if fault is Fault.NOISE else 1)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("length", [150, 600, 5000])
def test_a_dropout_is_found_in_noise_that_hides_its_edges(length, sign):
    signals = sign * pulse(8, LENGTH, noise=0.18)
    signals[3, START : START + length] = np.random.default_rng(1).normal(0, 0.18, length)
    found = found_in(signals)
    assert {row: list(kinds) for row, kinds in found.items()} == {3: [Fault.DROPOUT]}
    np.testing.assert_allclose(found[3][Fault.DROPOUT], [(START, START + length)], atol=2)


def test_a_few_swings_through_zero_are_no_dropout():
    signals = pulse(8, LENGTH, noise=0.18)
    signals[3, START:STOP] += 1.4 * np.sin(np.linspace(0, 8 * np.pi, STOP - START))
    assert found_in(signals) == {}


def test_loud_noise_is_found_where_the_signal_was_livelier_before_than_after():
    signals = HEALTHY.copy()
    signals[:, 100_000:START] += np.random.default_rng(2).normal(0, 0.04, (8, START - 100_000))
    signals[3, START:STOP] += NOISE
    np.testing.assert_allclose(found_in(signals)[3][Fault.NOISE], [(START, STOP)], atol=4)


@pytest.mark.parametrize("length", [20, 100])
@pytest.mark.parametrize(("fault", "wave"), [(Fault.NOISE, NOISE), (Fault.PICKUP, np.sin(0.7 * np.arange(100)))])
def test_a_loud_burst_is_found_in_a_short_record(fault, wave, length):
    signals = pulse(8, 3000)
    signals[3, 1400 : 1400 + length] += 0.6 * wave[:length]
    np.testing.assert_allclose(found_in(signals)[3][fault], [(1400, 1400 + length)], atol=3)


def test_a_witness_that_barely_stirs_does_not_excuse_loud_noise():
    signals = HEALTHY.copy()
    signals[3, START:STOP] += NOISE
    signals[4, START:STOP] += 0.011 * NOISE[::-1]
    assert list(found_in(signals)[3]) == [Fault.NOISE]


def test_a_lead_that_stands_out_is_followed_however_many_a_flagged_row_has():
    signals = HEALTHY.copy()
    signals[3, 20_000:120_000:10_000] += 0.3
    signals[3, START:STOP] += NOISE
    shot = Shot.from_array(signals)
    assert Fault.NOISE in brief_faults(shot, survey(shot, torch.device("cpu")), flagged={3})[3]


def test_spans_count_in_the_record_when_time_is_left_out():
    signals = HEALTHY.copy()
    signals[:, :50_000], signals[2:4, START:STOP] = -999, 0
    assert found_in(signals) == {row: {Fault.DROPOUT: ((START, STOP),)} for row in (2, 3)}


@pytest.mark.parametrize("seed", range(8))
def test_bursts_and_pellets_are_no_faults(seed):
    assert found_in(with_bursts_and_pellets(HEALTHY, seed)) == {}


def test_clean_flags_a_brief_fault():
    signals = HEALTHY.copy()
    signals[5, START:STOP] = signals[5, START - 1]
    result = tdgs.clean(signals)
    assert (np.flatnonzero(result.incorrect).tolist(), result.faults[5]) == ([5], Fault.STUCK)
    assert START - 2 <= result.spans[5][0][0] < result.spans[5][-1][1] <= STOP + 2
