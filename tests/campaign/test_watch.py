import json
import shutil
import signal
import subprocess
import sys

import pytest

import tdgs_pipeline as tdgs
from tdgs_pipeline.campaign import changes, watch


class Silent(changes.Observer):
    """As on a network file system, which signals nothing."""

    def schedule(self, *_, **__):
        pass


@pytest.fixture
def watched(shots, monkeypatch):
    """Watch the shots, and take one step of a script at each tick. Returns what was told after each step."""
    for module, name in ((watch, "TICK_S"), (watch, "QUIET_S"), (changes, "POLL_S")):
        monkeypatch.setattr(module, name, 0.02)

    def run(script, **options):
        told = []
        steps, changed_inputs = script(told), watch.Watcher._changed_inputs

        def tick(watcher):
            if next(steps, "end") == "end":
                raise KeyboardInterrupt
            return changed_inputs(watcher)

        def each(outcome, _):
            told.extend([*(result.shot for result in outcome.results), *outcome.errors])

        monkeypatch.setattr(watch.Watcher, "_changed_inputs", tick)
        tdgs.clean_files(shots, watch=True, each=each, **options)
        return told

    return run


def until(told, count):
    for _ in range(5000):
        if len(told) >= count:
            return
        yield
    pytest.fail(f"only {told}")


@pytest.mark.parametrize("observer", [changes.Observer, Silent])
def test_each_shot_is_told_once_when_it_is_complete(watched, shots, write_shot, tmp_path, monkeypatch, observer):
    monkeypatch.setattr(changes, "Observer", observer)
    monkeypatch.setattr(watch, "QUIET_IF_BAD_S", 1e6)
    whole = write_shot(tmp_path / "whole.h5").read_bytes()

    def script(told):
        yield from until(told, 4)
        (shots / "104.h5").write_bytes(whole[:3000])
        write_shot(shots / ".105.h5")
        write_shot(shots / "day" / "106.h5")
        yield from until(told, 5)
        (shots / "104.h5").write_bytes(whole)
        yield from until(told, 6)
        (shots / ".105.h5").rename(shots / "105.h5")
        yield from until(told, 7)
        yield from range(10)

    assert watched(script, out=shots / "out", write="mask") == ["100", "101", "102", "103", "106", "104", "105"]


@pytest.mark.parametrize("observer", [changes.Observer, Silent])
def test_a_folder_that_is_replaced_is_watched_again(watched, shots, write_shot, tmp_path, monkeypatch, observer):
    monkeypatch.setattr(changes, "Observer", observer)

    def script(told):
        yield from until(told, 4)
        shots.rename(tmp_path / "yesterday")
        yield from range(5)
        write_shot(shots / "104.h5")
        yield from until(told, 5)
        shutil.rmtree(shots)
        shots.mkdir()
        yield from range(5)
        write_shot(shots / "105.h5")
        yield from until(told, 6)

    with pytest.warns(tdgs.TdgsWarning, match="shots: is gone"):
        assert watched(script)[4:] == ["104", "105"]


def test_the_list_is_obeyed_as_it_is_edited(watched, shots, write_shot, tmp_path, out, csv_rows):
    known = tmp_path / "known.csv"
    known.write_text("shot,channel,label\n100,ch8,noise\n")

    def script(told):
        yield from until(told, 4)
        known.write_text("shot,channel,label\n103-200,ch7,noise\n")
        write_shot(shots / "104.h5")
        yield from until(told, 5)
        known.write_text("shot,chan")
        write_shot(shots / "105.h5")
        yield from until(told, 6)

    with pytest.warns(tdgs.TdgsWarning, match="as it was before.*known.csv"):
        watched(script, known=known, out=out)
    listed = [(row["shot"], row["channel"]) for row in csv_rows() if row["basis"] == "list"]
    assert listed == [("103", "ch7"), ("104", "ch7"), ("105", "ch7")]


def test_a_bad_file_is_told_once_and_a_locked_one_waits(watched, shots, write_shot, monkeypatch):
    monkeypatch.setattr(watch, "QUIET_IF_BAD_S", 0.05)
    monkeypatch.setattr(changes, "Observer", Silent)

    def script(told):
        yield from until(told, 4)
        hold = "import h5py, sys; file = h5py.File(sys.argv[1], 'a'); print(flush=True); sys.stdin.read()"
        command = [sys.executable, "-c", hold, write_shot(shots / "104.h5")]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
            writer.stdout.readline()
            (shots / "105.h5").write_text("not HDF5")
            yield from until(told, 5)
            yield from range(10)
        yield from until(told, 6)

    bad, late = watched(script)[4:]
    assert (bad.startswith(f"{shots / '105.h5'}: is not"), late) == (True, "104")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells when a file is closed")
def test_a_file_that_is_still_open_waits_though_it_can_be_read(watched, shots, write_shot, tmp_path):
    def script(told):
        yield from until(told, 4)
        with (shots / "104.h5").open("wb", buffering=0) as stream:
            stream.write(write_shot(tmp_path / "whole.h5").read_bytes())
            write_shot(shots / "105.h5")
            yield from until(told, 5)
        yield from until(told, 6)

    assert watched(script)[4:] == ["105", "104"]


@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGTERM to handle")
def test_the_command_prints_only_what_is_new_and_stops_cleanly(start_clean, shots, write_shot, out, csv_rows):
    tdgs.clean_files(shots, out=out)
    run = start_clean(shots, "--watch", "--json", "--out", out, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    write_shot(shots / "104.h5", dead=6)
    record = json.loads(run.stdout.readline())
    run.send_signal(signal.SIGTERM)
    rest, messages = run.communicate()
    assert [(event["channel"], event["event"]) for event in record["events"]] == [
        ("ch4", "recovered"),
        ("ch7", "broke"),
    ]
    assert (run.returncode, rest, "Traceback" in messages, len(csv_rows())) == (0, "", False, 5 * 8)


@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGTERM to handle")
def test_a_signal_in_the_middle_of_saving_history_stops_cleanly(start, shots, out, csv_rows):
    program = """
import signal, zipfile
from tdgs_pipeline.cli.main import main
def open_and_signal(*arguments, **options):
    zipfile.ZipFile.open = plain_open
    member = plain_open(*arguments, **options)
    signal.raise_signal(signal.SIGTERM)
    return member
plain_open, zipfile.ZipFile.open = zipfile.ZipFile.open, open_and_signal
main()
"""
    run = start("-c", program, "clean", shots, "--watch", "--out", out, stderr=subprocess.PIPE)
    assert ("Traceback" in run.communicate(timeout=120)[1], run.returncode, len(csv_rows())) == (False, 0, 4 * 8)


def test_only_folders_are_watched(tdgs_command, shots):
    assert tdgs_command("clean", shots / "100.h5", "--watch").status == 2
