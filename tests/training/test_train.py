import gc
import subprocess
import sys
import time
import tracemalloc
from dataclasses import replace

import numpy as np
import psutil
import pytest
import torch
from scipy.io import savemat

import tdgs_pipeline as tdgs
from tdgs_pipeline.core.errors import ModelError, OutputError, TdgsWarning
from tdgs_pipeline.core.labels import LabelledShot, Labels
from tdgs_pipeline.evaluation.inputs import LabelledInputs
from tdgs_pipeline.outputs.plain import write_plain
from tdgs_pipeline.similarity.model import Architecture
from tdgs_pipeline.simulation.diagnostics import DIAGNOSTICS
from tdgs_pipeline.training import fitting, validation
from tdgs_pipeline.training.checkpoints import Checkpoints
from tdgs_pipeline.training.device_shots import DeviceShots
from tdgs_pipeline.training.prepared import held_out_arrays, prepare
from tdgs_pipeline.training.settings import load_settings
from tdgs_pipeline.training.train import STARTING, TRAINED

NAMES = [f"chord {number}" for number in range(16)]
# So uneven that only a model that knows the device can tell a wrong gain.
GAINS = np.random.default_rng(0).lognormal(0, 0.9, (16, 1))


def settings(**changes):
    quick = {"rounds": 2, "steps_per_round": 3, "channels_per_step": 64, "workers": 0}
    return load_settings().model_copy(update=quick | changes)


def device_signals(seed):
    return GAINS * DIAGNOSTICS["interferometer"](
        np.random.default_rng(seed), 16, 300, hardware=np.random.default_rng(1)
    )


def device_shots(count, labels=None):
    shots = [tdgs.Shot.from_array(device_signals(seed), channels=NAMES, id=str(seed)) for seed in range(count)]
    return [LabelledShot(shot, Labels.unknown(16) if labels is None else Labels(labels)) for shot in shots]


@pytest.fixture(autouse=True)
def short_checks(monkeypatch):
    monkeypatch.setattr(validation, "_MOST_PLANTINGS", 24)


@pytest.fixture(scope="module")
def device_model():
    config = settings(steps_per_round=120, channels_per_step=256, simulated_share=0.2, learning_rate=6e-4)
    return tdgs.train(device_shots(12, labels=np.zeros(16, np.int8)), config=config).model


@pytest.mark.parametrize("rows", [np.arange(16), np.arange(16)[::-1], np.array([9, 3, 5, 6, 12, 0, 1, 2, 14])])
def test_a_trained_model_finds_a_wrong_gain_by_name(device_model, rows):
    signals = device_signals(99)
    signals[5] *= 0.35
    result = tdgs.clean(tdgs.Shot.from_array(signals[rows], channels=[NAMES[row] for row in rows]), device_model)
    assert (rows[result.incorrect].tolist(), result.faults[result.incorrect.argmax()]) == ([5], "gain")


def test_a_new_channel_is_judged_on_its_evidence(device_model):
    shot = tdgs.Shot.from_array(device_signals(99), channels=[*NAMES[:7], "new", *NAMES[8:]])
    assert len(tdgs.clean(shot, device_model).good) == 16


def test_another_array_gets_a_warning(device_model):
    with pytest.warns(TdgsWarning, match="another array"):
        tdgs.clean(tdgs.Shot.from_array(device_signals(1), channels=[f"coil {n}" for n in range(16)]), device_model)


def prepared(shots, most=99):
    return prepare(LabelledInputs(shots), most, tdgs.load_model())


def changed(labelled, **fields):
    return replace(labelled, shot=replace(labelled.shot, **fields))


def as_coils(labelled, **fields):
    return changed(labelled, channels=tuple(f"coil {n}" for n in range(16)), **fields)


def test_unlabelled_faults_are_not_taken_as_normal():
    shots = device_shots(3)
    for labelled in shots:
        labelled.shot.samples.values[4, 150:] *= -3
    assert all(array.labels[4] != 0 and (array.labels == 0).sum() > 10 for array in prepared(shots))


def test_the_latest_shots_are_held_out_whole_and_labelled_ones_among_them():
    shots = device_shots(8, np.zeros(16, np.int8))[:4] + device_shots(8)[4:]
    twins = [changed(labelled, array="/other") for labelled in shots]
    held_out = held_out_arrays(prepared((shots + twins)[::-1]), 0.25)
    assert [array.shot.id for array in held_out] == ["3", "3", "7", "7"]


def test_an_instrument_whose_shots_all_come_late_is_still_trained_on():
    coils = [as_coils(labelled, id=f"9{labelled.shot.id}") for labelled in device_shots(3)]
    assert [array.shot.id for array in held_out_arrays(prepared(device_shots(8) + coils), 0.25)] == ["6", "7", "92"]


def test_like_named_files_are_different_shots():
    shots = [changed(labelled, id="data", file=f"{labelled.shot.id}/data.h5") for labelled in device_shots(4)]
    assert [array.shot.file for array in held_out_arrays(prepared(shots), 0.25)] == ["3/data.h5"]


def test_sampling_an_archive_keeps_each_diagnostic_and_the_labelled_shots():
    shots = [each for labelled in device_shots(15) for each in (labelled, as_coils(labelled))]
    arrays = prepared([*shots, *device_shots(2, np.zeros(16, np.int8))], most=10)
    assert (len(arrays), sum(array.labelled for array in arrays)) == (10, 2)
    assert {array.shot.channels[0] for array in arrays if not array.labelled} == {"chord 0", "coil 0"}


def test_every_diagnostic_is_trained_with_its_own_habits():
    drawn = DeviceShots.of(prepared([*device_shots(6), *map(as_coils, device_shots(6))]), 0).shots
    assert [habits.channels for _, habits in drawn] == [array.shot.channels for array, _ in drawn]
    assert len(drawn) == 12


def test_a_channel_stays_suspect_when_another_is_absent():
    shot = tdgs.Shot.from_array(device_signals(9)[:15], channels=NAMES[:15], id="9")
    arrays = prepared([*device_shots(3, (np.arange(16) == 4).astype(np.int8)), LabelledShot(shot, Labels.unknown(15))])
    assert arrays[-1].labels[4] != 0


def test_the_samples_of_a_file_are_not_kept(tmp_path):
    signals = np.repeat(device_signals(0), 300, axis=1)
    for shot in range(4):
        savemat(tmp_path / f"{shot}.mat", {"ece": signals + shot, "time": np.arange(signals.shape[1]) * 1e-5})
    prepared(tmp_path / "0.mat")
    tracemalloc.start()
    arrays = prepared(tmp_path)
    gc.collect()
    kept_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (len(arrays), kept_bytes < signals.nbytes) == (4, True)


def test_bare_arrays_serve_and_what_weakens_the_result_is_told():
    arrays = [device_signals(seed) for seed in range(3)]
    known = frozenset(tdgs.Shot.from_array(array).fingerprint() for array in arrays)
    with pytest.warns(TdgsWarning) as caught:
        tdgs.train([*arrays, arrays[0][:2]], start=replace(tdgs.load_model(), training_shots=known), config=settings())
    left_out, favoured = (str(warning.message) for warning in caught)
    assert "Left out 1 of 4 arrays" in left_out
    assert "trained on 1 of the 1 held-out arrays" in favoured


def test_the_starting_model_is_written_when_errors_do_not_fall(tmp_path):
    outcome = tdgs.train(device_shots(4, np.zeros(16, np.int8)), tmp_path / "m", config=settings(learning_rate=1.0))
    assert outcome.chosen == STARTING
    assert tdgs.load_model(tmp_path / "m").fingerprint == tdgs.load_model().fingerprint
    assert list(outcome.figures) == [
        "the labels of 1 shot held out",
        "the same, each judged alone",
        "faults planted in 1 shot held out",
    ]


def test_a_resumed_run_equals_an_unbroken_one(tmp_path, monkeypatch):
    config, save = settings(architecture=Architecture(width=16)), Checkpoints.save_checkpoint
    unbroken = tdgs.train(config=config, seed=3).model

    def save_and_fail(*arguments, **keywords):
        save(*arguments, **keywords)
        raise RuntimeError("power cut")

    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="power cut"):
        patch.setattr(Checkpoints, "save_checkpoint", save_and_fail)
        tdgs.train(out=tmp_path / "m", config=config, seed=3)
    with pytest.raises(OutputError, match="resume=True"):
        tdgs.train(out=tmp_path / "m", config=config, seed=3)
    with pytest.raises(ModelError, match="other shots"):
        tdgs.train(out=tmp_path / "m", config=config, seed=4, resume=True)
    assert tdgs.train(out=tmp_path / "m", config=config, seed=3, resume=True).model.fingerprint == unbroken.fingerprint
    assert [path.name for path in tmp_path.iterdir()] == ["m"]


def test_two_processes_train_one_model():
    alone, together = (
        tdgs.train(config=settings(architecture=Architecture(width=16), devices=devices), device="cpu")
        for devices in (1, 2)
    )
    assert together.chosen == TRAINED
    weights = [outcome.model.classifier.stem.weight for outcome in (alone, together)]
    assert 0 < (weights[0] - weights[1]).abs().max() < 0.01


def test_the_distance_classifier_learns_to_find_a_dead_channel():
    config = load_settings("distances").model_copy(
        update={"rounds": 1, "steps_per_round": 120, "channels_per_step": 128}
    )
    model = tdgs.train(device_shots(6), config=config).model
    signals = device_signals(99)
    signals[3] = 1e-3 * signals[3].std() * np.random.default_rng(0).standard_normal(300)
    scores = tdgs.clean(tdgs.Shot.from_array(signals, channels=NAMES), model).scores
    assert scores[3] > 2 * np.delete(scores, 3).max()


@pytest.fixture
def folder(tmp_path):
    for labelled in device_shots(4):
        write_plain(tmp_path / "shots" / f"{labelled.shot.id}.h5", labelled.shot)
    (tmp_path / "quick.yaml").write_text("rounds: 2\nsteps_per_round: 2\nchannels_per_step: 64\nworkers: 0\n")
    return tmp_path


def test_the_config_is_not_replaced(folder):
    with pytest.raises(OutputError, match="would change the input"):
        tdgs.train(folder / "shots", folder / "quick.yaml", config=folder / "quick.yaml", force=True)


def test_reading_options_need_shots(tdgs_command, folder):
    assert tdgs_command("train", "--config", folder / "quick.yaml", "--out", folder / "m", "--window", "1:").status == 2


def test_the_command_reports_picks_and_goes_on_past_a_bad_file(tdgs_command, folder):
    (folder / "shots" / "9.h5").write_text("not HDF5")
    call = ["train", folder / "shots", "--out", folder / "m", "--config", folder / "quick.yaml", "--window", "10:"]
    run = tdgs_command(*call, "--prefer", "E2")
    assert (run.status, run.err.count("error:")) == (1, 1)
    assert "Errors on faults planted in 1 shot held out" in run.out
    assert run.out.splitlines()[-1].startswith("  After:  missed ")
    model = tdgs.load_model(folder / "m")
    assert (model.reading.window_s, model.provenance["selection"]["prefer"]) == ((10, None), "E2")
    assert "--force" in tdgs_command(*call).err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("roundz: 3", "roundz: unknown key"),
        ("rounds: 0", "rounds"),
        ("rounds: [", "not valid YAML"),
        ("3", "key: value"),
    ],
)
def test_a_bad_config_gets_one_line(tdgs_command, folder, text, cause):
    (folder / "bad.yaml").write_text(text)
    run = tdgs_command("train", folder / "shots", "--out", folder / "m", "--config", folder / "bad.yaml")
    assert (run.status, run.err.count("\n")) == (1, 1)
    assert "bad.yaml" in run.err
    assert cause in run.err


def test_a_mistyped_config_is_told_the_packaged_ones():
    with pytest.raises(tdgs.SettingsError, match=r"distance: is neither a file nor .*default, distances"):
        load_settings("distance")


def command_in_a_process(folder, config, **options):
    (folder / "config.yaml").write_text(f"steps_per_round: 2\nchannels_per_step: 64\n{config}")
    call = ["train", "--config", "config.yaml", "--out", "m"]
    program = [sys.executable, "-c", "from tdgs_pipeline.cli.main import main; main()", *call]
    return subprocess.Popen(program, cwd=folder, stderr=subprocess.PIPE, text=True, **options)


def test_a_terminated_run_fails_and_leaves_its_checkpoints(tmp_path):
    with command_in_a_process(tmp_path, "rounds: 9999\nworkers: 1") as run:
        assert run.stderr.readline().startswith("round 1 of 9999")
        while not psutil.Process(run.pid).children():
            time.sleep(0.001)
        run.terminate()
        run.communicate(timeout=60)  # The pipe closes when the worker has ended too.
    assert run.returncode != 0
    assert (list(tmp_path.glob("m.checkpoints/round-*")) != [], (tmp_path / "m").exists()) == (True, False)


def test_a_worker_needs_no_shared_memory(monkeypatch):
    """Tensors that cross processes go through a file in shared memory, which a small container lacks."""
    received, forward = [], fitting._Objective.forward
    monkeypatch.setattr(
        fitting._Objective, "forward", lambda self, batch: received.extend(batch.values()) or forward(self, batch)
    )
    tdgs.train(config=settings(rounds=1, workers=1))
    assert {type(values) for values in received} == {np.ndarray}


def test_the_last_rounds_can_be_averaged(tmp_path):
    checkpoints = Checkpoints(tmp_path, "a run")
    for finished in (1, 2, 3):
        checkpoints.save_checkpoint(
            {"classifier": {"bias": torch.full((2,), 2.0**finished)}}, checkpoints.path(finished)
        )
    assert [checkpoints.weights(3, averaged)["bias"].tolist() for averaged in (1, 2)] == [[8, 8], [6, 6]]
