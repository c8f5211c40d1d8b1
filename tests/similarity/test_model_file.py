import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import tdgs_pipeline as tdgs
from tdgs_pipeline.core.errors import ModelError
from tdgs_pipeline.similarity.features import feature_names
from tdgs_pipeline.similarity.model import BUNDLED


def rewritten(path, change):
    with safetensors.safe_open(BUNDLED, framework="pt") as file:
        header = json.loads(file.metadata()["tdgs"])
    tensors = safetensors.torch.load(BUNDLED.read_bytes())
    change(header, tensors)
    safetensors.torch.save_file(tensors, path, {"tdgs": json.dumps(header)})


def test_the_bundled_model_is_small_and_saw_only_the_simulator():
    model = tdgs.load_model()
    assert BUNDLED.stat().st_size <= 2_000_000
    assert not model.training_shots
    assert not model.habits


def test_the_bundled_model_knows_every_feature_and_kind_in_their_order():
    classifier = tdgs.load_model("bundled").classifier
    assert (classifier.feature_names, classifier.kind_names) == (feature_names(), tuple(tdgs.Fault))


def test_kinds_and_features_go_by_their_names_in_the_file(tmp_path):
    def reverse(header, tensors):
        header["kinds"].reverse()
        header["features"]["summaries"].reverse()
        tensors.update({name: tensors[name].flip(0) for name in ("kinds.2.weight", "kinds.2.bias")})
        tensors["from_summaries.0.weight"] = tensors["from_summaries.0.weight"].flip(1)

    rewritten(tmp_path / "reversed", reverse)
    [labelled] = tdgs.simulate("ece", channels=24, fault_share=0.3)
    expected, found = tdgs.clean(labelled.shot), tdgs.clean(labelled.shot, tmp_path / "reversed")
    assert len(set(expected.faults)) > 2
    assert found.faults == expected.faults
    np.testing.assert_allclose(found.scores, expected.scores, atol=1e-4)


def test_a_feature_of_a_later_release_is_refused(tmp_path):
    rewritten(tmp_path / "later", lambda header, _: header["features"]["courses"].__setitem__(0, "novel"))
    with pytest.raises(ModelError, match="unknown feature novel"):
        tdgs.clean(tdgs.simulate()[0].shot, tmp_path / "later")


def test_a_job_leaves_the_copies_on_other_devices_behind():
    model = tdgs.load_model().with_operating_point(tdgs.OperatingPoint())
    plain = pickle.dumps(model)
    model.classifier_on(torch.device("meta"))
    assert len(pickle.dumps(model)) == len(plain)


def test_saving_is_exact_and_repeatable(tmp_path):
    model = tdgs.load_model().with_operating_point(tdgs.OperatingPoint(degree=0.8, cut=0.25), note="a test")
    model.save(tmp_path / "one")
    loaded = tdgs.load_model(tmp_path / "one")
    loaded.save(tmp_path / "two")
    assert (tmp_path / "one").read_bytes() == (tmp_path / "two").read_bytes()
    assert loaded.fingerprint == model.fingerprint != tdgs.load_model().fingerprint
    assert (loaded.operating_point.degree, loaded.provenance["note"]) == (0.8, "a test")


def test_format_1_opens_whole_and_gives_its_old_probabilities():
    """Fails when a change to the inputs of the classifier would silently spoil users' models."""
    folder = Path(__file__).parent
    model, stored = tdgs.load_model(folder / "model_format_1.safetensors"), np.load(folder / "model_format_1.npz")
    assert (model.reading.window_s, len(model.training_shots), len(model.habits)) == ((0.0, None), 3, 1)
    result = tdgs.clean(tdgs.Shot.from_array(stored["signals"], channels=model.habits[0].channels), model)
    np.testing.assert_allclose(result.similarity, stored["similarity"], atol=2e-3)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: None, "no such file"),
        (lambda path: path.mkdir(), "folder"),
        (lambda path: path.write_bytes(b""), "not a readable"),
        (lambda path: path.write_bytes(BUNDLED.read_bytes()[:-100]), "not a readable"),
        (lambda path: path.write_bytes(pickle.dumps({"weights": 1})), "not a readable"),
        (lambda path: safetensors.torch.save_file({"x": torch.zeros(1)}, path), "not a tdgs model"),
        (lambda path: rewritten(path, lambda header, _: header.update(format=3)), "format 3"),
        (lambda path: rewritten(path, lambda header, _: header["architecture"].update(width=10**9)), "width"),
        (lambda path: rewritten(path, lambda header, _: header.update(arrays=[["a", ["b"]]])), "do not fit"),
        (lambda path: rewritten(path, lambda _, tensors: tensors.pop("stem.bias")), "do not fit"),
        (lambda path: rewritten(path, lambda _, tensors: tensors["stem.bias"].fill_(np.nan)), "not finite"),
    ],
)
def test_a_bad_file_gets_one_line_with_its_name_and_cause(tmp_path, spoil, cause):
    spoil(tmp_path / "bad.model")
    with pytest.raises(ModelError, match=rf"^\S*bad\.model: [^\n]*{cause}[^\n]*$"):
        tdgs.load_model(tmp_path / "bad.model")


def test_the_names_of_the_features_can_be_asked_for_in_mixed_precision():
    with torch.autocast("cpu", torch.bfloat16):
        names = feature_names.__wrapped__()
    assert names == feature_names()
