from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tdgs_pipeline as tdgs
from tdgs_pipeline import Fault, Verdict
from tdgs_pipeline.core.signature import TABLE
from tdgs_pipeline.history.fold import History
from tdgs_pipeline.history.known import KnownList
from tdgs_pipeline.history.place import shot_order
from tdgs_pipeline.history.revision import alone
from tdgs_pipeline.outputs.results import read_result, write_result
from tdgs_pipeline.outputs.verdicts import as_record
from tests.history.series import events, flags, judged, passed, plasma, scaled, series

FAULTY = range(10, 14)


def halved(signals):
    return scaled(signals, 7, 0.5)


@pytest.fixture(scope="module")
def results():
    return series(range(16), halved, FAULTY)


@pytest.fixture
def known(tmp_path):
    def write(*lines):
        (tmp_path / "known.csv").write_text("\n".join(["shot,channel,label", *lines]))
        return KnownList(tmp_path / "known.csv")

    return write


def in_order(results):
    return sorted(results, key=lambda result: shot_order(result.shot, result.file, result.array))


def test_shots_are_ordered_as_people_count_them():
    ids = ["9", "10", "20250312.9", "20250312.10", "20250313.1"]
    assert sorted(set(ids), key=lambda shot: shot_order(shot, "", "")) == ids


def test_storing_the_history_after_every_shot_changes_nothing(results):
    stored = History().to_bytes()
    for result, expected in zip(results, judged(results), strict=True):
        history = History.from_bytes(stored)
        assert history.judge(result).scores.tobytes() == expected.scores.tobytes()
        stored = history.to_bytes()


def test_the_stored_history_does_not_grow_though_every_shot_has_a_folder_of_its_own(results):
    history, sizes = History(), []
    for number in range(100, 160):
        history.judge(replace(results[number % 10], shot=str(number), file=f"at_{number + 500}/{number}.h5"))
        sizes.append(len(history.to_bytes()))
    assert sizes[-1] == sizes[10]


@pytest.mark.parametrize("damage", [lambda stored: stored[:-999], lambda stored: b"", lambda stored: stored[::-1]])
def test_a_damaged_history_is_refused(results, damage):
    history = History()
    history.judge(results[0])
    with pytest.raises(tdgs.InputError, match="stored history"):
        History.from_bytes(damage(history.to_bytes()))


def test_a_stored_revision_can_be_undone(known, tmp_path):
    results = series(range(11), halved, FAULTY)
    results.append(passed(halved(plasma(11)), 11, spans={2: [(5, 9)], 7: [(30, 40)]}))
    revised = judged(results, History(known("11,3,correct", "11,5,noise")))[-1]
    assert (revised.verdicts[2], revised.faults[4]) == (Verdict.CORRECT, Fault.NOISE)
    write_result(tmp_path / "result.h5", revised, {})
    undone = alone(read_result(tmp_path / "result.h5"))
    assert as_record(undone) == as_record(results[-1])
    assert np.array_equal(undone.similarity, results[-1].similarity)
    assert list(undone.signature) == [TABLE]


@pytest.mark.parametrize(
    "files", [("ece/{}.h5", "sxr/{}.h5"), ("{}/ece.h5", "{}/sxr.h5"), ("camera1_{}.h5", "camera2_{}.h5")]
)
@pytest.mark.parametrize("others", [range(16), range(5, 16), range(-1, 30, 2)[1:]])
def test_instruments_with_the_same_channel_names_are_told_apart(results, files, others):
    first = [replace(result, file=files[0].format(result.shot)) for result in results]
    second = series(others, file=files[1], instrument=1, gain_scatter=0.4)
    assert events(judged(in_order(first + second))) == events(judged(first)) != []


@pytest.mark.parametrize(
    "move",
    [
        lambda number: {"file": f"2025-03-{number // 3 + 1:02}/{number}.h5"},
        lambda number: {"file": f"{number}/bolometers.h5"},
        lambda number: {"file": f"{'old' if number < 11 else 'new'}/{number}.h5"},
        lambda number: {"file": f"shots/{'abcdefghijklmnop'[number]}.h5"},
        lambda number: {"file": "all.h5", "array": f"/shot_{number}/signals"},
    ],
)
def test_one_instrument_may_lie_in_many_places(results, move):
    moved = [replace(result, **move(number)) for number, result in enumerate(results)]
    assert events(judged(moved)) == [(7, "broke", 10, Fault.GAIN), (7, "recovered", 14, None)]


def test_unrelated_arrays_lend_each_other_nothing():
    unrelated = [passed(plasma(number, instrument=number, gain_scatter=0.3), number) for number in range(30)]
    assert flags(judged(unrelated)) == {}


@pytest.mark.parametrize("is_alone", [False, True])
def test_the_list_is_obeyed_and_named(results, known, is_alone):
    revised = judged(results[:6], History(known("2-4,4,bad", "3,4,correct"), alone=is_alone))
    assert flags(revised) == {3: [2, 4]}
    assert [result.basis[3] for result in revised] == ["shot", "shot", "list", "list", "list", "shot"]
    assert len(events(revised)) == (0 if is_alone else 4)


@pytest.mark.parametrize("listed", ["12", "12-15"])
def test_a_channel_listed_as_correct_starts_a_new_history(known, listed):
    results = series(range(26), halved, range(10, 26)) + series([26], lambda signals: scaled(signals, 7, 0.2), [26])
    assert flags(judged(results, History(known(f"{listed},8,correct")))) == {7: [10, 11, 26]}


@given(st.integers(0, 2**32), st.integers(3, 12))
def test_no_mix_of_verdicts_and_signals_clears_a_flag_or_breaks_the_fold(seed, channels):
    rng, history = np.random.default_rng(seed), History()
    for number in range(10):
        signals = plasma(number, channels) * rng.choice([1, 1, 1, 1, 1, 0.3, -1, 1e-12, 1e9], (channels, 1))
        states = rng.choice(6, channels, p=[0.6, *[0.08] * 5] if rng.random() < 0.7 else None)
        kinds = {1: Fault.GAIN, 2: Fault.POLARITY, 3: Fault.SWAPPED, 4: Fault.NOISE}
        findings = {row: [(kinds[state], None)] for row, state in enumerate(states) if state in kinds}
        missing = {row: Verdict.MISSING for row, state in enumerate(states) if state == 5}
        result = passed(signals, number, findings=findings, verdicts=missing)
        revised = history.judge(result)
        assert (revised.flagged >= result.flagged).all()
        assert np.array_equal(np.isnan(revised.scores), np.isnan(result.scores))
        assert as_record(alone(revised)) == as_record(result)


def test_real_shots_gain_from_history(shared):
    errors = {
        folder: [
            tdgs.evaluate(shared / "shots" / folder, alone=each, jobs=1).confusion.errors for each in (True, False)
        ]
        for folder in ("tcv", "planted")
    }
    assert all(with_history <= without for without, with_history in errors.values()), errors
