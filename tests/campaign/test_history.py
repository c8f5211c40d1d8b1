"""How `clean` feeds history. Each shot has another constant channel, so its events show which shot came before it."""

import shutil
import sqlite3
import zlib

import h5py
import numpy as np
import pytest

import tdgs_pipeline as tdgs
from tdgs_pipeline.campaign import chronicle, outcomes, pipeline, tasks, verdicts_csv
from tdgs_pipeline.campaign.folder import Folder
from tdgs_pipeline.campaign.ledger import Receipt, Texts, key_of
from tdgs_pipeline.campaign.store import Store, stored_records
from tdgs_pipeline.core.errors import OutputError, TdgsWarning
from tdgs_pipeline.history import fold

IN_TURN = {"100": ["ch1 broke"]} | {str(100 + row): [f"ch{row} recovered", f"ch{row + 1} broke"] for row in (1, 2, 3)}


def events(records):
    return {each["shot"]: [f"{event['channel']} {event['event']}" for event in each["events"]] for each in records}


def written(out, pattern="results/*"):
    return {path.name[:3]: path.stat().st_ino for path in out.glob(pattern)}


@pytest.fixture
def files(shots):
    return sorted(shots.iterdir())


@pytest.fixture(params=["listed first", "in the order of the paths"])
def either_order(request, monkeypatch):
    if request.param != "listed first":
        monkeypatch.setattr(pipeline, "_are_quick_to_list", lambda inputs: False)


@pytest.mark.parametrize("options", [(), ("--jobs", 2), ("--out", "out", "--jobs", 2)])
def test_shots_follow_their_ids_and_lines_the_arguments(clean_json, files, either_order, options, monkeypatch):
    monkeypatch.chdir(files[0].parent.parent)
    monkeypatch.setattr(outcomes, "HELD_BYTES", 15_000)
    for file, name in zip(files, "3142", strict=True):
        with h5py.File(file, "a") as stored:
            stored.attrs["shot"] = file.stem
        file.rename(f"{name}.h5")
    records = clean_json("4.h5", "2.h5", "3.h5", "1.h5", *options).records
    assert [record["shot"] for record in records] == ["102", "103", "100", "101"]
    assert events(records) == IN_TURN
    if "--out" in options:
        assert events(stored_records("out")) == IN_TURN


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0), (1, 3, 0, 2)])
def test_one_shot_a_run_gives_what_one_run_gives(files, out, tmp_path, order):
    tdgs.clean_files(files, out=tmp_path / "whole")
    for number in order:
        tdgs.clean_files(files[number], out=out)
    assert events(stored_records(out)) == IN_TURN
    assert [len(tdgs.read_result(path).events) for path in sorted(out.glob("results/*"))] == [1, 2, 2, 2]
    assert (out / "verdicts.csv").read_bytes() == (tmp_path / "whole/verdicts.csv").read_bytes()


def test_shares_cover_the_inputs_once(tdgs_command, shots, out):
    printed = [tdgs_command("clean", shots, "--share", f"{k}/5", "--out", out, "--json") for k in (5, 1, 3, 2, 4)]
    assert ([run.status for run in printed], sum(run.out.count("\n") for run in printed)) == ([0] * 5, 4)
    assert events(stored_records(out)) == IN_TURN


def test_a_late_shot_rewrites_only_what_it_changes(files, out, either_order):
    tdgs.clean_files([files[0], *files[2:]], out=out, write="mask")
    before = written(out), written(out, "mask/*")
    assert tdgs.clean_files(files[1], out=out).revised == 1
    for was, now in zip(before, (written(out), written(out, "mask/*")), strict=True):
        assert [shot for shot in sorted(was) if was[shot] != now[shot]] == ["102"]


def test_the_copy_of_an_input_that_is_gone_is_kept_with_a_warning(files, out):
    tdgs.clean_files(files[1], out=out, write="masked")
    files[1].unlink()
    with pytest.warns(TdgsWarning, match="101.h5: its verdicts have changed"):
        tdgs.clean_files(files[0], out=out)
    assert list(written(out, "masked/*")) == ["101"]


def test_a_new_shot_reads_no_earlier_result(files, out, monkeypatch):
    tdgs.clean_files(files[:3], out=out)
    monkeypatch.setattr(tasks, "read_result", None)
    assert len(tdgs.clean_files(files[3], out=out).results[0].events) == 2


def test_the_ledgers_work_for_a_new_shot_does_not_grow(files, tmp_path, monkeypatch):
    monkeypatch.setattr(verdicts_csv, "LARGE_BYTES", 500)
    connect, steps = sqlite3.connect, []

    def counting(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(lambda: steps.append(1), 1)
        return connection

    def steps_after(count):
        out = tmp_path / str(count)
        with Store(Folder(out), None, {}).transaction() as ledger:
            for shot in range(count):
                receipt = Receipt("/old.h5", f"1.{shot}", "/signals", "", "", twin=str(shot), token=str(shot))
                ledger.put(key_of(*receipt.names), receipt, Texts(b"", zlib.compress(b"row\n")))
        tdgs.clean_files(files[:3], out=out)
        steps.clear()
        with monkeypatch.context() as patch:
            patch.setattr(sqlite3, "connect", counting)
            tdgs.clean_files(files[3], out=out)
        return len(steps)

    assert steps_after(1000) < steps_after(10) + 500


def test_a_late_shot_reads_only_from_the_checkpoint_before_it(files, out, monkeypatch):
    monkeypatch.setattr(chronicle, "_CHECKPOINT_CHAIN", "")
    tdgs.clean_files([*files[:2], files[3]], out=out)
    read = []
    monkeypatch.setattr(tasks, "read_result", lambda path: read.append(path.name[:3]) or tdgs.read_result(path))
    tdgs.clean_files(files[2], out=out)
    assert (read, events(stored_records(out))) == (["103"], IN_TURN)


def test_alone_and_the_list_need_no_new_judging(clean_json, shots, out, tmp_path, csv_rows, monkeypatch):
    assert not any(events(clean_json(shots, "--out", out, "--alone").records).values())
    assert csv_rows()[0]["settings"].endswith(" alone")
    monkeypatch.setattr(tasks, "clean", None)
    assert events(clean_json(shots, "--out", out).records) == IN_TURN
    (tmp_path / "known.csv").write_text("shot,channel,verdict\n101-102,ch8,incorrect\n")
    assert clean_json(shots, "--out", out, "--known", tmp_path / "known.csv", "--write", "mask").status == 0
    assert [row["basis"] for row in csv_rows()[7::8]] == ["shot", "list", "list", "shot"]
    with h5py.File(next(out.glob("mask/101*"))) as mask:
        assert np.flatnonzero(mask["mask"][()].all(1)).tolist() == [1, 7]
    clean_json(shots / "101.h5", "--out", out)
    assert [row["basis"] for row in csv_rows()[7::8]] == ["shot", "shot", "list", "shot"]
    with h5py.File(next(out.glob("mask/101*"))) as mask:
        assert np.flatnonzero(mask["mask"][()].all(1)).tolist() == [1]


def test_a_new_rule_goes_over_the_stored_results(files, out, monkeypatch):
    tdgs.clean_files(files[:3], out=out)
    monkeypatch.setattr(fold, "VERSION", fold.VERSION + 1)
    monkeypatch.setattr(fold.History, "from_bytes", None)
    assert len(tdgs.clean_files(files[3], out=out).results[0].events) == 2


def test_a_moved_archive_is_shown_once_and_loses_no_result(shots, out, csv_rows, either_order):
    tdgs.clean_files(shots, out=out)
    moved = shots.rename(shots.with_name("moved"))
    (moved / "100.h5").unlink()
    tdgs.clean_files(moved, out=out, degree=0.71)
    rows = [(row["file"].split("/")[-2], row["shot"], "degree=0.71" in row["settings"]) for row in csv_rows()[::8]]
    assert rows == [("shots", "100", False), *(("moved", str(shot), True) for shot in (101, 102, 103))]
    assert len(list(out.glob("results/*"))) == 7


def test_a_link_left_in_place_of_a_moved_archive_doubles_no_shot(shots, out, csv_rows):
    tdgs.clean_files(shots, out=out)
    shots.symlink_to(shots.rename(shots.with_name("moved")))
    tdgs.clean_files(shots, out=out)
    assert [row["shot"] for row in csv_rows()[::8]] == ["100", "101", "102", "103"]


def test_another_instruments_shot_does_not_hide_one_that_was_deleted(write_shot, tmp_path, out, csv_rows):
    for dead, instrument in enumerate(["ece", "sxr"]):
        tdgs.clean_files(write_shot(tmp_path / instrument / "501.h5", dead), out=out)
        shutil.rmtree(tmp_path / instrument)
    assert len(csv_rows()) == 2 * 8


def test_only_the_end_of_a_large_csv_is_written(files, out, tmp_path, monkeypatch):
    tdgs.clean_files(files, out=tmp_path / "whole")
    whole, verdicts = (tmp_path / "whole/verdicts.csv").read_bytes(), out / "verdicts.csv"
    monkeypatch.setattr(verdicts_csv, "LARGE_BYTES", len(whole) // 3)
    tdgs.clean_files(files[:2], out=out)
    before = verdicts.stat().st_ino
    with monkeypatch.context() as patch:
        patch.setattr(verdicts_csv, "_checksum", None)
        for number in (3, 2):
            tdgs.clean_files(files[number], out=out)
            assert verdicts.stat().st_ino == before
    assert verdicts.read_bytes() == whole
    verdicts.write_bytes(whole.replace(b",correct,", b",unknown,", 1))
    with pytest.raises(OutputError, match="edited"):
        tdgs.clean_files(files, out=out)


def test_a_kill_while_the_end_is_written_is_not_taken_for_an_edit(files, out, csv_rows, monkeypatch):
    def write_half(stream, *_):
        stream.write(b"/half/a/ro")
        raise KeyboardInterrupt

    monkeypatch.setattr(verdicts_csv, "LARGE_BYTES", 500)
    tdgs.clean_files(files[:3], out=out)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(verdicts_csv, "_write_rows", write_half)
        tdgs.clean_files(files[3], out=out)
    tdgs.clean_files(files[3], out=out)
    assert [row["shot"] for row in csv_rows()[::8]] == list(IN_TURN)
