import json
import re
from dataclasses import replace
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest

import tdgs_pipeline as tdgs
from tdgs_pipeline.core.errors import InputError, OutputError, TdgsWarning, UsageError
from tdgs_pipeline.core.labels import LabelledShot, Labels
from tdgs_pipeline.evaluation import trials
from tdgs_pipeline.evaluation.confusion import Confusion, confusion
from tdgs_pipeline.outputs.plain import write_plain


@pytest.fixture(scope="module")
def shots():
    return list(tdgs.simulate("ece", shots=4, channels=16, samples=400, fault_share=0.2, seed=1))


@pytest.fixture
def folder(shots, tmp_path):
    for labelled in shots:
        write_plain(tmp_path / "shots" / f"{labelled.shot.id}.h5", labelled.shot, labelled.labels)
    return tmp_path / "shots"


@pytest.fixture
def select(tdgs_command, folder, tmp_path):
    def run(*options, out=tmp_path / "chosen.safetensors"):
        return tdgs_command("select", folder, "--prefer", "E1", "--require", "E3>=0.5", "--out", out, *options)

    return run


def test_evaluate_counts_the_verdicts_that_clean_gives(tdgs_command, shots, folder):
    run = tdgs_command("evaluate", folder, "--json", "--degree", 0.8, "--alone")
    printed = json.loads(run.out)
    expected = confusion((tdgs.clean(each.shot, degree=0.8), each.labels) for each in shots)
    assert (run.status, printed["shots"], printed["operating_point"]["degree"]) == (0, 4, 0.8)
    assert printed["measured"] == expected.measures._asdict()
    assert printed["by_fault"]["all"]["found"] == expected.WW
    assert printed["closed_form"].keys() == printed["clustered"].keys() == {"E1", "E2", "E3", "E4"}


def test_paths_shots_and_arrays_give_the_same_figures(shots, folder):
    arrays = [(each.shot.read(), each.labels.incorrect.astype(bool)) for each in shots]
    assert (
        len({tdgs.evaluate(source, alone=True).pairs for source in (folder, sorted(folder.iterdir()), shots, arrays)})
        == 1
    )


def test_labels_in_memory_are_checked(shots):
    with pytest.raises(InputError, match="16 channels needs one label"):
        tdgs.evaluate([(shots[0].shot, [0, 1])])
    with pytest.raises(UsageError, match="label file"):
        tdgs.evaluate(shots, labels="labels.csv")


def test_a_bad_file_is_named_and_the_others_count(tdgs_command, folder):
    (folder / "broken.h5").write_bytes(b"no HDF5")
    (folder / "notes.txt").write_text("unrelated")
    run = tdgs_command("evaluate", folder)
    assert run.status == 1
    assert "broken.h5" in run.err
    assert "Skipped 1 unrelated file." in run.err
    assert "4 shots, 64 labelled channels" in run.out


def test_shots_without_labels_are_left_out_and_counted(shots):
    bare = LabelledShot(shots[0].shot, Labels.unknown(16))
    with pytest.warns(TdgsWarning, match="1 of 2 arrays"):
        assert tdgs.evaluate([bare, shots[1]]).shots == 1
    with pytest.raises(InputError, match="None of the shots has labels"):
        tdgs.evaluate([bare])


def test_a_lone_bad_file_gets_one_line(tdgs_command, tmp_path):
    run = tdgs_command("evaluate", tmp_path / "absent.h5")
    assert (run.status, run.err.count("\n")) == (1, 1)
    assert "absent.h5" in run.err


def test_an_empty_folder_is_an_error(tdgs_command, tmp_path):
    run = tdgs_command("evaluate", tmp_path, "--json")
    assert (run.status, run.out) == (1, "")
    assert "No shots were found" in run.err


def test_the_report_is_self_contained_and_keeps_names_as_text(tdgs_command, shots, tmp_path):
    write_plain(tmp_path / "<script>.h5", shots[0].shot, Labels(1 - shots[0].labels.incorrect))
    assert tdgs_command("evaluate", tmp_path, "--report", tmp_path / "report.html").status == 0
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert re.findall(r'src="(.{10})', page) == ["data:image"] * 2
    assert "&lt;script&gt;.h5" in page
    assert "<script" not in page


def test_no_output_replaces_a_shot(tdgs_command, select, folder):
    first, *others = sorted(folder.iterdir())
    before = first.read_bytes()
    assert tdgs_command("evaluate", "--report", first, *others).status == 1
    assert select("--force", out=first).status == 1
    assert first.read_bytes() == before


@pytest.mark.parametrize("verb", [partial(tdgs.select, prefer="E1"), tdgs.train], ids=["select", "train"])
def test_no_model_replaces_an_input_from_python(verb, shots, folder, tmp_path):
    first, second, *_ = sorted(folder.iterdir())
    packed, labels = folder / "7.npz", tmp_path / "labels.csv"
    np.savez(packed, signals=shots[0].shot.read(), time=np.arange(400) / 100)
    labels.write_text("shot,channel,label\n")
    for source, out, options in [
        (folder, folder / ".." / "shots" / "7.npz", {}),
        (tdgs.read_labelled(packed), packed, {}),
        (folder, labels, {"labels": labels, "unlisted": "correct"}),
        (second, first, {}),
    ]:
        before = out.read_bytes()
        with pytest.raises(OutputError, match=r"would change the input|HDF5"):
            verb(source, out=out, force=True, **options)
        assert out.read_bytes() == before


def test_a_path_that_cannot_be_looked_at_gets_one_line(tdgs_command, select, folder):
    name = "x" * 300
    for run in (select(out=name), select("--model", name), tdgs_command("evaluate", folder, "--report", name)):
        assert (run.status, run.err.count("\n"), name in run.err) == (1, 1, True)


def test_the_selected_model_cleans_at_the_winning_point(tdgs_command, select, folder):
    run = select("--json", "--window", "1:4")
    printed = json.loads(run.out)
    model = tdgs.load_model(printed["out"])
    assert {"model": "bundled", **model.operating_point.model_dump()} == printed["winner"]
    assert model.provenance["selection"]["cross_validated"] == printed["cross_validated"]
    assert model.reading.window_s == (1, 4)
    again = json.loads(tdgs_command("evaluate", folder, "--model", printed["out"], "--json").out)
    assert again["confusion"] == printed["cross_validated"]["confusion"]


def test_select_explains_itself_and_keeps_an_existing_model(select):
    printed = select().out
    for part in ("Ranking", "Trade-off front", "Rank-biased overlap", "left alone", "95% interval", "floors"):
        assert part in printed
    assert re.search(r"Before: missed \d+ of .*\n  After:  missed \d+ of .* false alarms?\.\n$", printed)
    assert "--force" in select().err
    assert select("--force", "--rank-by", "closed-form").status == 0


def test_nothing_is_written_when_no_model_meets_the_floors(select, shots, folder, tmp_path):
    write_plain(folder / "contrary.h5", shots[0].shot, Labels(1 - shots[0].labels.incorrect))
    run = select("--require", "E1>=1", "--require", "E3>=1")
    assert run.status == 1
    assert "No model meets the floors" in run.err
    assert list(tmp_path.iterdir()) == [folder]


def test_each_model_judges_each_shot_once_and_training_shots_are_left_out(shots, monkeypatch):
    cleaner = Mock(wraps=trials.clean_with_each)
    monkeypatch.setattr(trials, "clean_with_each", cleaner)
    trained = replace(tdgs.load_model(), training_shots=frozenset([shots[2].shot.fingerprint()]))
    with pytest.warns(TdgsWarning, match="leave out 1 of 4 arrays, which were in a model's training set"):
        choice = tdgs.select(iter(shots), ["bundled", trained], prefer="E1", require="E3>=0").choice
    assert choice.shots + choice.cross_validated.shots == 3
    assert [(call.args[0], len(call.args[1])) for call in cleaner.call_args_list] == [(each.shot, 2) for each in shots]


def test_rivals_must_read_the_same_samples(select, tmp_path):
    rivals = []
    for last_s in (3, 4):
        rivals += ["--model", tmp_path / f"{last_s}.safetensors"]
        replace(tdgs.load_model(), reading=tdgs.Reading(window_s=(0, last_s))).save(rivals[-1])
    assert select(*rivals).status == 2
    assert select(*rivals, "--window", "0:5").status == 0


def trained_on(shots):
    return replace(tdgs.load_model(), training_shots=frozenset(each.shot.fingerprint() for each in shots))


def test_no_model_is_written_from_training_shots_or_from_unjudged_ones(shots, tmp_path):
    with pytest.raises(InputError, match="in a model's training set"):
        tdgs.select(shots, trained_on(shots), prefer="E1", out=tmp_path / "m")
    too_short = [(each.shot.read()[:, :4], each.labels.incorrect) for each in shots]
    with pytest.raises(InputError, match="nothing to choose by"):
        tdgs.select(too_short, prefer="E1", out=tmp_path / "m")
    assert not list(tmp_path.iterdir())


def test_evaluate_knows_the_shots_that_a_model_was_selected_on(shots):
    rivals = {"a": tdgs.load_model(), "b": tdgs.load_model()}
    selected = tdgs.select(shots, rivals, prefer="E1", require="E3>=0").model
    with pytest.warns(TdgsWarning, match="2 of these 4 arrays in its selection set.* On the other 2 it missed"):
        tdgs.evaluate(shots, selected)


def test_several_models_stand_side_by_side_and_the_page_carries_what_went_wrong(tdgs_command, shots, folder, tmp_path):
    trained_on(shots[:1]).with_operating_point(tdgs.OperatingPoint(cut=1)).save(tmp_path / "wary")
    (folder / "broken.h5").write_bytes(b"no HDF5")
    call = ["evaluate", folder, "--model", "bundled", "--model", tmp_path / "wary"]
    first, second = map(json.loads, tdgs_command(*call, "--json").out.splitlines())
    assert first["confusion"]["RW"] < second["confusion"]["RW"]
    printed = tdgs_command(*call, "--report", tmp_path / "page.html").out
    assert printed.startswith(f"The bundled model missed {first['confusion']['WR']} of ")
    assert re.search(rf"false alarms +{first['confusion']['RW']} +{second['confusion']['RW']}\n", printed)
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert [part in page for part in ("broken.h5", "in its training set", "Side by side")] == [True] * 3


def test_a_closed_pipe_does_not_lose_the_page(tdgs_command, shots, tmp_path, monkeypatch):
    write_plain(tmp_path / "1.h5", shots[0].shot, shots[0].labels)
    monkeypatch.setattr("tdgs_pipeline.cli.evaluate.print", Mock(side_effect=BrokenPipeError), raising=False)
    tdgs_command("evaluate", tmp_path, "--report", tmp_path / "page.html")
    assert "Evaluation" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_the_order_of_the_arguments_and_the_jobs_change_nothing(folder, monkeypatch):
    in_order = tdgs.evaluate(folder, jobs=1).to_dict()
    monkeypatch.setattr(trials, "_MOST_BYTES_IN_MEMORY", 1)
    assert tdgs.evaluate(sorted(folder.iterdir(), reverse=True), jobs=2).to_dict() == in_order


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    """With a wrong gain that lasts."""
    folder = tmp_path_factory.mktemp("campaign")
    tdgs.simulate("bolometer", shots=14, channels=24, samples=300, lasting_faults=2, seed=1, out=folder)
    return folder


@pytest.mark.parametrize("alone", [False, True])
def test_evaluate_flags_what_a_run_of_clean_flags(tdgs_command, campaign, alone):
    lines = map(json.loads, tdgs_command("clean", campaign, "--json", *["--alone"] * alone).out.splitlines())
    flagged = [[channel["verdict"] in ("incorrect", "missing") for channel in line["channels"]] for line in lines]
    assert [each.flagged().tolist() for each in tdgs.evaluate(campaign, alone=alone).tallies] == flagged


def test_shots_without_labels_still_add_to_the_history(campaign):
    *earlier, last = list(tdgs.read_labelled(campaign))[:11]
    with pytest.warns(TdgsWarning, match="10 of 11 arrays"):
        followed = tdgs.evaluate([*(each.shot for each in earlier), last]).confusion
    assert followed == tdgs.evaluate(campaign).by_shot[10].confusion
    assert followed.WR < tdgs.evaluate([last]).confusion.WR


def test_a_moved_point_is_measured_with_the_history_that_it_would_have(campaign):
    wary = tdgs.load_model().with_operating_point(tdgs.OperatingPoint(cut=1))
    selection = tdgs.select(campaign, wary, prefer="E4")
    held_out = selection.choice.cross_validated
    with pytest.warns(TdgsWarning, match="selection set"):
        by_shot = tdgs.evaluate(campaign, selection.model).by_shot
    assert held_out.confusion == Confusion.total(row.confusion for row in by_shot[-held_out.shots :])
