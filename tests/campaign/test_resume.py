import os
import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import pytest

import tdgs_pipeline as tdgs
from tdgs_pipeline.campaign import tasks
from tdgs_pipeline.campaign.folder import Folder
from tdgs_pipeline.core.errors import InputError, OutputError
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.reading.inputs import LocalInput


@pytest.fixture
def rerun(shots, out):
    """After a first run, run again with some options."""
    tdgs.clean_files(shots, out=out)
    return lambda **options: tdgs.clean_files(shots, out=out, **options)


def test_resumed_shots_are_reported_but_not_judged(clean_json, shots, out, csv_rows, monkeypatch):
    first, rows = clean_json(shots, "--out", out), csv_rows()
    monkeypatch.setattr(LocalInput, "open", None)
    second = clean_json(shots, "--out", out)
    assert (second.status, second.out, csv_rows()) == (0, first.out, rows)
    assert "4 resumed" in second.err


def test_another_spelling_of_the_paths_resumes(rerun, shots, monkeypatch):
    monkeypatch.chdir(shots)
    campaign = tdgs.clean_files("../shots", out="../out")
    assert (campaign.resumed, campaign.results[0].file) == (4, "../shots/100.h5")


def test_a_changed_file_is_redone_even_with_its_old_size_and_time(rerun, shots, write_shot):
    before = (shots / "100.h5").stat()
    os.utime(write_shot(shots / "100.h5", dead=6), ns=(before.st_atime_ns, before.st_mtime_ns))
    campaign = rerun()
    assert (campaign.resumed, campaign.results[0].incorrect.argmax()) == (3, 6)


def test_a_change_behind_a_link_is_noticed(write_shot, tmp_path, out):
    write_shot(tmp_path / "samples.h5", dead=1)
    with h5py.File(tmp_path / "8.h5", "w") as file:
        file.update({name: h5py.ExternalLink("samples.h5", name) for name in ("signals", "time")})
    assert [tdgs.clean_files(tmp_path / "8.h5", out=out).resumed for _ in range(2)] == [0, 1]
    write_shot(tmp_path / "samples.h5", dead=4)
    assert tdgs.clean_files(tmp_path / "8.h5", out=out).results[0].incorrect.argmax() == 4


def test_files_are_read_as_the_model_says_unless_told_otherwise(clean_json, shots, tmp_path):
    replace(tdgs.load_model(), reading=Reading(window_s=(0.2, None))).save(tmp_path / "model")
    for flags, first_s in [((), 0.2), (("--window", "0.15:"), 0.15)]:
        record = clean_json(shots / "100.h5", "--model", tmp_path / "model", *flags).records[0]
        assert record["channels"][0]["intervals"][0][0] == pytest.approx(first_s, abs=0.0011)


def test_another_model_or_setting_redoes_all(rerun, csv_rows):
    other = tdgs.load_model().with_operating_point(tdgs.OperatingPoint(cut=0.4321))
    for options in [{"model": other}, {"degree": 0.71}, {"reading": Reading(window_s=(0.15, None))}]:
        assert (rerun(**options).resumed, rerun(**options).resumed) == (0, 4)
    assert len(csv_rows()) == 4 * 8


def test_a_lost_or_damaged_output_is_made_again(rerun, out):
    results = sorted(out.glob("results/*"))
    results[0].unlink()
    results[1].write_bytes(results[1].read_bytes()[:500])
    shutil.copy(results[3], results[2])
    assert rerun().resumed == 1
    assert [tdgs.read_result(path).shot for path in results] == ["100", "101", "102", "103"]


def test_outputs_add_up_until_they_are_out_of_date(rerun, out):
    assert [rerun(write=kind).resumed for kind in ("mask", "masked", "mask", ())] == [0, 0, 4, 4]
    assert len(list(out.glob("mask*/*"))) == 8
    rerun(degree=0.71)
    assert not list(out.glob("mask*/*"))


def test_a_failure_drops_earlier_verdicts_only_if_the_file_changed(rerun, shots, csv_rows, monkeypatch):
    def refuse(source, reading):
        raise InputError(f"{source.path}: is locked.")

    (shots / "100.h5").write_text("overwritten")
    monkeypatch.setattr(LocalInput, "open", refuse)
    assert len(rerun(degree=0.71).failures) == 4
    assert {row["shot"] for row in csv_rows()} == {"101", "102", "103"}


def test_a_damaged_array_is_retried_and_spares_the_others(write_shot, tmp_path, out, csv_rows, monkeypatch):
    def clean(shot, *arguments, **options):
        if "sxr" in shot.array:
            raise InputError("A chunk is damaged.")
        return tdgs.clean(shot, *arguments, **options)

    for group in ("ece", "sxr"):
        file = write_shot(tmp_path / "9.h5", group=group)
    with monkeypatch.context() as patch:
        patch.setattr(tasks, "clean", clean)
        assert tdgs.clean_files(file, out=out).failures == [f"{file}: A chunk is damaged."]
    assert len(csv_rows()) == 8
    assert (tdgs.clean_files(file, out=out).resumed, len(csv_rows())) == (0, 16)


def test_an_edited_csv_is_kept_without_force(tdgs_command, rerun, shots, out):
    verdicts = out / "verdicts.csv"
    original = verdicts.read_bytes()
    edited = original.replace(b",correct,", b",incorrect,", 1)
    verdicts.write_bytes(edited)
    done = tdgs_command("clean", shots, "--out", out)
    assert (done.status, done.out, "--force" in done.err, verdicts.read_bytes()) == (1, "", True, edited)
    assert tdgs_command("clean", shots, "--out", out, "--force").status == 0
    assert verdicts.read_bytes() == original
    assert rerun().resumed == 4


def test_a_csv_that_appears_during_the_run_is_kept(shots, out):
    with pytest.raises(OutputError, match="edited"):
        tdgs.clean_files(shots, out=out, each=lambda *_: (out / "verdicts.csv").write_text("mine"))
    assert (out / "verdicts.csv").read_text() == "mine"
    assert tdgs.clean_files(shots, out=out, force=True).resumed == 4


def test_dying_just_before_the_csv_is_replaced_is_not_taken_for_an_edit(rerun, shots, csv_rows, monkeypatch):
    def rename(path, target):
        if target.name == "verdicts.csv":
            raise KeyboardInterrupt
        os.replace(path, target)  # noqa: PTH105

    shutil.copy(shots / "100.h5", shots / "104.h5")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", rename)
        rerun()
    assert (rerun().resumed, len(csv_rows())) == (5, 5 * 8)


def test_half_written_files_go_only_when_their_run_is_dead(rerun, out):
    with Folder(out).staging() as alive:
        killed = alive.root.with_name("0123")
        killed.mkdir()
        rerun()
        assert (alive.root.exists(), killed.exists()) == (True, False)
    assert not list(out.glob(".tdgs/runs/*"))
