import numpy as np
import pytest

import tdgs_pipeline as tdgs
from tdgs_pipeline.cli.simulate import DIAGNOSTIC_HELP
from tdgs_pipeline.labels.labelled import read_labelled
from tdgs_pipeline.simulation.simulate import NAMES


@pytest.mark.parametrize("name", NAMES)
def test_files_hold_the_shots_and_labels_that_python_returns(name, tdgs_command, tmp_path):
    run = tdgs_command("simulate", "--out", tmp_path, "--diagnostic", name, "--shots", 2, "--fault-share", 0.4)
    assert run.status == 0
    assert name in DIAGNOSTIC_HELP
    made = tdgs.simulate(name, shots=2, fault_share=0.4)
    for expected, read in zip(made, read_labelled([tmp_path]), strict=True):
        assert (read.shot.id, read.shot.channels) == (expected.shot.id, expected.shot.channels)
        assert read.labels.faults == expected.labels.faults
        np.testing.assert_array_equal(read.shot.read(), expected.shot.read())
        np.testing.assert_array_equal(read.labels.incorrect, expected.labels.incorrect)
        np.testing.assert_array_equal(read.labels.spans_s, expected.labels.spans_s)


def test_labels_and_spans_say_exactly_what_differs_from_the_healthy_shot():
    healthy, faulty = (tdgs.simulate("ece", shots=5, channels=20, fault_share=share) for share in (0, 0.3))
    for before, after in zip(healthy, faulty, strict=True):
        changed = before.shot.read() != after.shot.read()
        assert not before.labels.incorrect.any()
        assert after.labels.incorrect.sum() == 6
        assert np.array_equal(changed.any(axis=1), after.labels.incorrect)
        for row, span_s in zip(changed, after.labels.spans_s, strict=True):
            expected = [after.shot.time_at(index) for index in np.flatnonzero(row)[[0, -1]]] if row.any() else np.nan
            np.testing.assert_array_equal(span_s, expected)


def test_lasting_faults_stay_on_their_channels_from_the_middle_until_two_shots_before_the_end():
    size = {"shots": 10, "channels": 24, "samples": 200}
    healthy, faulty = tdgs.simulate("ece", fault_share=0, **size), tdgs.simulate("ece", lasting_faults=4, **size)
    incorrect = np.array([labelled.labels.incorrect for labelled in faulty])
    assert incorrect.sum(1).tolist() == [0] * 5 + [7] * 3 + [0] * 2
    assert incorrect.any(0).sum() == 7
    before, after, faults = healthy[6].shot.read(), faulty[6].shot.read(), np.array(faulty[6].labels.faults)
    assert np.array_equal((before != after).any(1), incorrect[6])
    assert np.array_equal(after[faults == "swapped"], before[faults == "swapped"][::-1])
    assert np.array_equal(after[faults == "polarity"], -before[faults == "polarity"])
    assert sorted((before.sum(1) / after.sum(1))[faults == "gain"]) == pytest.approx([2, 3, 3, 3], rel=1e-4)


def test_a_shot_depends_on_its_number_and_the_seed_alone():
    second = tdgs.simulate(shots=2, samples=200)[-1].shot.read()
    np.testing.assert_array_equal(second, tdgs.simulate(shots=9, samples=200)[1:3][0].shot.read())
    assert not np.array_equal(second, tdgs.simulate(shots=2, samples=200, seed=1)[1].shot.read())


def test_the_shots_of_a_run_come_from_one_instrument():
    shots = tdgs.simulate("ece_imaging", shots=10, fault_share=0)
    assert len({labelled.shot.channels for labelled in shots}) == 1
    profiles = [labelled.shot.read().mean(axis=1) for labelled in shots]
    assert np.median(np.corrcoef(profiles)) > 0.7


def test_nothing_is_written_over_an_existing_file_without_force(tdgs_command, tmp_path):
    kept = tmp_path / "interferometer_10002.h5"
    kept.write_text("mine")
    run = tdgs_command("simulate", "--out", tmp_path, "--shots", 2)
    assert (run.status, list(tmp_path.iterdir()), kept.read_text()) == (1, [kept], "mine")
    assert "--force" in run.err
    assert tdgs_command("simulate", "--out", tmp_path, "--shots", 2, "--force").status == 0
    assert len(list(read_labelled([tmp_path]))) == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--diagnostic", "lidar"], "bolometer"),
        (["--shots", 0], "shots"),
        (["--channels", 2], "channels"),
        (["--samples", 99], "samples"),
        (["--fault-share", "nan"], "share"),
        (["--seed", -1], "seed"),
        (["--lasting-faults", 1, "--shots", 7], "8 shots"),
        (["--lasting-faults", 9, "--shots", 8, "--channels", 9], "--lasting-faults"),
        (["--channels", 8000, "--samples", 1_000_000], "at most"),
    ],
)
def test_a_wrong_call_gets_one_line_and_writes_nothing(arguments, cause, tdgs_command, tmp_path):
    run = tdgs_command("simulate", "--out", tmp_path / "out", *arguments)
    assert (run.status, run.err.count("\n")) == (2, 1)
    assert cause in run.err
    assert not any(tmp_path.iterdir())
