import numpy as np
import pytest

from tdgs_pipeline import Fault, Verdict
from tdgs_pipeline.history.memory import REMEMBERED_SHOTS
from tdgs_pipeline.judging import flagged_over
from tests.history.series import CHANNELS, events, flags, judged, passed, plasma, scaled, series

FAULTY = range(10, 16)


def swapped(signals):
    signals[[4, 13]] = signals[[13, 4]]
    return signals


@pytest.mark.parametrize(
    ("change", "rows", "fault"),
    [
        (lambda signals: scaled(signals, 7, 0.5), [7], Fault.GAIN),
        (lambda signals: scaled(signals, 23, 0.5), [23], Fault.GAIN),
        (lambda signals: scaled(signals, 7, 2), [7], Fault.GAIN),
        (lambda signals: scaled(signals, [9, 10, 11], 1 / 3), [9, 10, 11], Fault.GAIN),
        (lambda signals: scaled(signals, slice(8, 16), 1 / 3), range(8, 16), Fault.GAIN),
        (lambda signals: scaled(signals, 0, -1), [0], Fault.POLARITY),
        (lambda signals: scaled(signals, [5, 6, 7], -1), [5, 6, 7], Fault.POLARITY),
        (swapped, [4, 13], Fault.SWAPPED),
    ],
)
def test_a_lasting_fault_is_flagged_from_its_first_shot_to_its_last(change, rows, fault):
    results = judged(series(range(18), change, FAULTY))
    assert flags(results) == {row: list(FAULTY) for row in rows}
    assert events(results) == [(row, "broke", 10, fault) for row in rows] + [
        (row, "recovered", 16, None) for row in rows
    ]
    for result in results:
        point = result.operating_point
        assert [basis == "history" for basis in result.basis] == result.incorrect.tolist()
        assert np.array_equal(flagged_over(result, [point.degree], [point.cut])[0, 0], result.flagged)
        assert np.array_equal(result.scores > 1 - point.cut, result.flagged)
    assert (results[12].validity_timed()[list(rows)] == -2).all()


def test_findings_give_the_factor_and_the_partner():
    result = judged(series(range(14), lambda signals: swapped(scaled(signals, 19, 0.4)), FAULTY))[-1]
    assert result.findings[19][0].factor == pytest.approx(0.4, rel=0.1)
    assert (result.findings[4][0].partner, result.findings[13][0].partner) == (13, 4)


@pytest.mark.parametrize("factor", [0.5, -1])
def test_a_lasting_fault_never_becomes_normal(factor):
    end = 10 + 3 * REMEMBERED_SHOTS
    results = judged(series(range(end + 2), lambda signals: scaled(signals, 7, factor), range(10, end)))
    assert flags(results) == {7: list(range(10, end))}


def test_one_channel_of_a_board_recovers_by_itself():
    results = series(range(14), lambda signals: scaled(signals, [9, 10, 11], 1 / 3), FAULTY)
    results += series([14, 15], lambda signals: scaled(signals, [9, 10], 1 / 3), FAULTY)
    assert flags(judged(results)) == {9: list(FAULTY), 10: list(FAULTY), 11: [10, 11, 12, 13]}


@pytest.mark.parametrize(("factor", "first"), [(0.35, 3), (-1, 2)])
def test_a_fault_from_the_very_first_shot_is_found_beside_the_neighbours(factor, first):
    results = judged(series(range(14), lambda signals: scaled(signals, 9, factor), range(12)))
    assert flags(results) == {9: list(range(first, 12))}


def test_an_uncalibrated_array_has_no_standing_faults():
    assert flags(judged(series(range(12), gain_scatter=0.4))) == {}


def test_mending_a_fault_that_was_never_noticed_is_no_fault():
    assert flags(judged(series(range(16), lambda signals: scaled(signals, [9, 10, 11], 0.4), range(10)))) == {}


def test_a_fault_that_single_shots_show_now_and_then_stops_flickering():
    results = series(range(10))
    for number in FAULTY:
        found = {7: [(Fault.GAIN, None)]} if number % 2 == 0 else {}
        results.append(passed(scaled(plasma(number), 7, 0.5), number, findings=found))
    revised = judged(results)
    assert flags(revised) == {7: list(FAULTY)}
    assert [result.basis[7] for result in revised[10:]] == ["shot", "history"] * 3


def test_a_channel_that_was_often_faulty_is_correct_in_its_first_healthy_shot():
    results = []
    for number in range(14):
        signals, is_faulty = plasma(number), number < 12
        signals[7] += is_faulty * np.random.default_rng(number).normal(0, 1000, 256)
        results.append(passed(signals, number, findings={7: [(Fault.NOISE, None)]} if is_faulty else {}))
    assert events(judged(results)) == [(7, "broke", 0, Fault.NOISE), (7, "recovered", 12, None)]


def test_a_change_of_unit_or_sign_of_the_whole_array_is_no_fault():
    assert flags(judged(series(range(14), lambda signals: -1e19 * signals, FAULTY))) == {}


def test_shots_without_verdicts_change_nothing():
    results = series(range(18), lambda signals: scaled(signals, 7, 0.5), FAULTY)
    results[12] = passed(plasma(12), 12, verdicts=dict.fromkeys(range(CHANNELS), Verdict.UNJUDGED))
    assert events(judged(results)) == [(7, "broke", 10, Fault.GAIN), (7, "recovered", 16, None)]


def test_channels_may_come_and_go():
    results = []
    for number in range(18):
        rows = [row for row in range(CHANNELS) if (row, number < 3) != (7, True) and (row, number) != (2, 12)]
        signals = scaled(plasma(number), 7, 0.5 if number in FAULTY else 1)
        results.append(passed(signals[rows], number, names=[f"ch{row}" for row in rows]))
    found = [(event.channel, event.event, event.shot) for result in judged(results) for event in result.events]
    assert found == [("ch7", "broke", "10"), ("ch7", "recovered", "16")]


@pytest.mark.parametrize(("channels", "row"), [(5, 2), (400, 333)])
def test_small_and_large_arrays(channels, row):
    results = series(range(13), lambda signals: scaled(signals, row, -0.3), FAULTY, channels=channels)
    assert flags(judged(results)) == {row: [10, 11, 12]}
