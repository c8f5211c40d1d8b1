import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import h5py
import pytest

import tdgs_pipeline as tdgs
from tdgs_pipeline.campaign import tasks
from tdgs_pipeline.campaign.folder import Folder
from tdgs_pipeline.campaign.store import stored_records
from tdgs_pipeline.core.errors import InputError, OutputError


def test_a_file_of_many_shots_is_told_and_resumed_shot_by_shot(write_shot, tmp_path, out, monkeypatch):
    for shot in range(20):
        file = write_shot(tmp_path / "day.h5", shot % 8, group=str(41000 + shot))

    def interrupt(outcome, campaign):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tdgs.clean_files(file, out=out, each=interrupt)
    saved = len(list(stored_records(out)))
    judged, counts = [], []
    monkeypatch.setattr(tasks, "clean", lambda shot, *_, **__: judged.append(shot.id) or tdgs.clean(shot))
    campaign = tdgs.clean_files(file, out=out, jobs=1, progress=lambda *count: counts.append(count))
    assert (saved, judged) == (8, [str(41000 + shot) for shot in range(8, 20)])
    assert [result.incorrect.argmax() for result in campaign.results] == [shot % 8 for shot in range(20)]
    assert (campaign.done, counts[-1]) == (1, (20, 20))


@pytest.mark.parametrize("step", ["clean", "write_result", "write_copy"])
def test_an_input_that_is_overwritten_gets_no_copy(shots, write_shot, out, monkeypatch, step):
    real = getattr(tasks, step)

    def overwrite(*arguments, **options):
        (shots / "100.h5").write_bytes((shots / "101.h5").read_bytes())
        return real(*arguments, **options)

    monkeypatch.setattr(tasks, step, overwrite)
    (failure,) = tdgs.clean_files(shots / "100.h5", out=out, write="masked").failures
    assert ("100.h5: changed while" in failure, list(out.glob("masked/*"))) == (True, [])


def test_a_failed_write_names_its_file_and_spares_the_others(tdgs_command, shots, out, csv_rows, monkeypatch):
    real = tasks.write_result

    def write(path, result, provenance):
        if result.shot == "101":
            raise OutputError(f"{path}: cannot be written: No space left on device.")
        real(path, result, provenance)

    monkeypatch.setattr(tasks, "write_result", write)
    done = tdgs_command("clean", shots, "--out", out, "--write", "mask")
    assert (done.status, done.err.count("\n"), f"{out / 'results' / '101-'}" in done.err) == (1, 1, True)
    assert [row["shot"] for row in csv_rows()[::8]] == ["100", "102", "103"]


def test_a_full_disk_under_the_ledger_is_one_line(tdgs_command, shots, out):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (8000, limits[1]))
    try:
        done = tdgs_command("clean", shots, "--out", out)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (done.status, done.err.count("\n"), "cannot be written" in done.err) == (1, 1, True)
    assert tdgs_command("clean", shots, "--out", out).status == 0


def test_a_damaged_ledger_is_made_again_from_the_results(shots, out):
    tdgs.clean_files(shots, out=out)
    verdicts, records = (out / "verdicts.csv").read_bytes(), list(stored_records(out))
    (out / ".tdgs/ledger.sqlite").write_text("damaged" * 100)
    tdgs.clean_files(shots / "102.h5", out=out)
    assert ((out / "verdicts.csv").read_bytes(), list(stored_records(out))) == (verdicts, records)


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOSYS, 524])
def test_runs_take_turns_where_flock_fails(shots, out, monkeypatch, number):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    folder = Folder(out)
    with folder.staging() as other, folder.marked_as_judging(other):
        assert [tdgs.clean_files(shots, out=out).resumed for _ in range(2)] == [0, 4]
        assert Folder(out).has_judging_runs()
    assert not Folder(out).has_judging_runs()


@pytest.mark.usefixtures("hdf5_without_locks")
def test_results_are_read_again_where_flock_fails(shots, out):
    campaign = tdgs.clean_files(shots, out=out, write=["mask", "repaired"], report=True, jobs=1)
    assert (campaign.failures, len(list(out.glob("mask/*"))), tdgs.clean_files(shots, out=out).resumed) == ([], 4, 4)


@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGTERM to handle")
def test_sigterm_leaves_a_csv_of_what_was_finished(stalled_clean, shots, out, csv_rows):
    run = stalled_clean(shots, "--out", out, "--jobs", 1)
    run.terminate()
    assert (run.communicate()[1], run.returncode) == ("", 128 + signal.SIGTERM)
    assert [row["shot"] for row in csv_rows()] == ["100"] * 8


def test_what_was_left_out_stays_on_the_page_until_it_succeeds(shots, write_shot, out):
    (shots / "101.h5").write_text("not HDF5")
    (shots / "plasma.png").touch()
    tdgs.clean_files(shots, out=out, report=True)
    tdgs.clean_files(write_shot(shots / "104.h5"), out=out)
    page = (out / "report.html").read_text()
    assert [text in page for text in ("is not an HDF5", "plasma.png", "104.h5")] == [True] * 3
    tdgs.clean_files(write_shot(shots / "101.h5"), out=out)
    assert "is not an HDF5" not in (out / "report.html").read_text()


def test_a_folder_of_the_first_format_opens_whole(shots, out, csv_rows):
    """It holds the shots 100 and 101 with their masks, from an archive that has moved since."""
    shutil.unpack_archive(Path(__file__).with_name("folder_format_1.zip"), out)
    before, files = csv_rows(), {path: path.read_bytes() for path in out.glob("[!.]*/*")}
    assert [record["good"][0] for record in stored_records(out)] == [2, 1]

    (result,) = tdgs.clean_files(shots / "102.h5", out=out).results
    assert [(event.channel, event.event) for event in result.events][-1] == ("ch3", "broke")
    assert [{column: row[column] for column in before[0]} for row in csv_rows()[:16]] == before
    assert csv_rows()[0]["settings"].endswith("alone")

    tdgs.clean_files(shots, out=out)
    assert [row["file"] for row in csv_rows()[::8]] == sorted(map(str, shots.iterdir()))
    assert {path: path.read_bytes() for path in files} == files


def test_an_edited_csv_of_the_first_format_is_kept(shots, out):
    shutil.unpack_archive(Path(__file__).with_name("folder_format_1.zip"), out)
    (out / "verdicts.csv").write_bytes((out / "verdicts.csv").read_bytes().replace(b",correct", b",incorrect", 1))
    with pytest.raises(OutputError, match="edited"):
        tdgs.clean_files(shots, out=out)


def test_only_an_output_folder_has_records(shots):
    with pytest.raises(InputError, match="is not a folder that"):
        stored_records(shots)


def test_an_imas_copy_is_made_once_and_is_no_input(tmp_path, shots):
    pytest.importorskip("imas")
    from tests.reading.writers import WRITERS

    with h5py.File(shots / "102.h5") as file:
        WRITERS["imas_hdf5"](tmp_path / "in", file["signals"][()], file["time"][()], "abcdefgh")
    options = {"out": tmp_path / "in/out", "write": "imas"}
    runs = [tdgs.clean_files(tmp_path / "in", **options, degree=degree) for degree in (0.6, 0.6, 0.7)]
    assert [(len(run.results), run.resumed, run.failures) for run in runs] == [(1, 0, []), (1, 1, []), (1, 0, [])]
    (copy,) = tdgs.read_labelled(tmp_path / "in/out/imas")
    assert copy.labels.incorrect.tolist() == [0, 0, 1, 0, 0, 0, 0, 0]
    assert "IMAS" in tdgs.clean_files(shots / "100.h5", **options).failures[0]


def test_a_file_that_grows_under_a_single_writer_is_judged(start, shots, monkeypatch):
    write = """
import h5py, sys
with h5py.File(sys.argv[1]) as whole, h5py.File(sys.argv[2], "w", libver="latest") as file:
    file.update(signals=whole["signals"][()], time=whole["time"][()])
    file.swmr_mode = True
    print(flush=True)
    sys.stdin.read()
"""
    start(
        "-c", write, shots / "102.h5", shots / "7.h5", stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ).stdout.readline()
    monkeypatch.setattr(tasks, "clean", lambda shot, *_, **__: os.utime(shot.file, (1, 1)) or tdgs.clean(shot))
    assert tdgs.clean_files(shots / "7.h5").results[0].incorrect.argmax() == 2
