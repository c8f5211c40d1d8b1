import io
import json
import os
import shutil
import warnings

import h5py
import numpy as np
import pytest

import tdgs_pipeline as tdgs
from tdgs_pipeline.campaign import tasks
from tdgs_pipeline.core.errors import InputError, TdgsWarning, UsageError
from tdgs_pipeline.labels.labelled import read_labelled


def test_json_has_a_line_per_array_and_nothing_else(clean_json, shots):
    done = clean_json(shots)
    assert done.status == 0
    assert [record["shot"] for record in done.records] == ["100", "101", "102", "103"]
    record = done.records[1]
    assert (record["file"], record["array"]) == (str(shots / "101.h5"), "/signals")
    assert record["good"] == [1, 3, 4, 5, 6, 7, 8]
    dead = record["channels"][1]
    assert (dead["name"], dead["verdict"], dead["fault"]) == ("ch2", "incorrect", "dead")
    assert dead["intervals"] == [pytest.approx([0.1, 0.399])]


def test_a_missing_channel_has_a_null_score(clean_json, shots):
    with h5py.File(shots / "100.h5", "a") as file:
        file["signals"][5] = np.nan
    channel = clean_json(shots / "100.h5").records[0]["channels"][5]
    assert (channel["verdict"], channel["score"], channel["fault"]) == ("missing", None, None)


def test_table_shows_the_incorrect_channels(tdgs_command, shots):
    lines = tdgs_command("clean", shots / "102.h5").out.splitlines()
    assert lines[0].endswith("shot 102  /signals: 7 correct, 1 incorrect")
    assert lines[2].split() == ["3", "ch3", "incorrect", "1.000", "dead,", "0.1", "to", "0.399", "s"]


def test_names_stay_text_and_the_csv_is_a_label_file(tdgs_command, write_shot, tmp_path, out, csv_rows):
    names = ["=1+1", "-a", "\x1b[2Jx", 'say "a", b', "'quoted", "Größe", "twin", "twin"]
    shot = write_shot(tmp_path / "7.h5", names=names)
    assert "\x1b" not in tdgs_command("clean", shot, "--out", out).out
    assert [row["channel"] for row in csv_rows()[:2]] == ["'=1+1", "'-a"]
    assert tdgs.read_result(next(out.glob("results/*"))).channels == tuple(names)
    verdicts = out / "verdicts.csv"
    verdicts.write_bytes(verdicts.read_bytes().replace(b"8,twin,correct", b"8,twin,incorrect"))
    (labelled,) = read_labelled([shot], labels=verdicts)
    assert labelled.labels.incorrect.tolist() == [0, 0, 1, 0, 0, 0, 0, 1]


def test_like_named_shots_keep_their_own_results_and_labels(write_shot, tmp_path, out):
    files = [write_shot(tmp_path / folder / "5.h5", dead) for dead, folder in enumerate("ab")]
    tdgs.clean_files(files, out=out)
    stored = {result.file: result.incorrect.argmax() for result in map(tdgs.read_result, out.glob("results/*"))}
    assert stored == {str(files[0]): 0, str(files[1]): 1}
    assert [shot.labels.incorrect.argmax() for shot in read_labelled(files, labels=out / "verdicts.csv")] == [0, 1]


def test_several_shots_and_arrays_in_one_file(write_shot, tmp_path, out, csv_rows):
    for dead, group in enumerate(["41001/ece", "41001/sxr", "41002/ece"]):
        file = write_shot(tmp_path / "day.h5", dead, group=group)
    tdgs.clean_files(file, out=out)
    flagged = [(row["shot"], row["number"]) for row in csv_rows() if row["verdict"] == "incorrect"]
    assert flagged == [("41001", "1"), ("41001", "2"), ("41002", "3")]
    assert len(list(out.glob("results/*"))) == 3


def test_a_file_name_that_is_not_utf8(clean_json, shots, out, csv_rows):
    odd = shutil.copy(shots / "100.h5", shots / os.fsdecode(b"M\xe4rz_9.h5"))
    assert clean_json(odd, "--out", out).status == 0
    assert len(csv_rows()) == 8


def test_bad_files_get_a_line_each_and_the_rest_go_on(clean_json, shots):
    (shots / "101.h5").write_bytes((shots / "101.h5").read_bytes()[:3000])
    done = clean_json(shots, shots / "absent.h5")
    assert (done.status, len(done.records)) == (1, 3)
    errors = [line for line in done.err.splitlines() if line.startswith("error: ")]
    assert [line.split(": ")[1] for line in errors] == [str(shots / "101.h5"), str(shots / "absent.h5")]
    assert len(clean_json(shots / "101.h5").err.splitlines()) == 1


def test_an_unforeseen_error_fails_only_its_file(shots, monkeypatch):
    def clean(shot, *arguments, **options):
        return tdgs.clean(shot, *arguments, **options) if shot.id != "102" else 1 / 0

    monkeypatch.setattr(tasks, "clean", clean)
    campaign = tdgs.clean_files(shots)
    assert campaign.failures == [f"{shots / '102.h5'}: ZeroDivisionError: division by zero"]
    assert len(campaign.results) == 3


def test_a_search_skips_unrelated_files_and_our_outputs(tdgs_command, shots):
    (shots / "notes.txt").write_text("beam on")
    with h5py.File(shots / "geometry.h5", "w") as file:
        file["radius"] = 0.88
    done = tdgs_command("clean", shots, "--out", shots / "out", "--write", "masked")
    assert (done.status, "2 skipped" in done.out) == (0, True)
    again = tdgs.clean_files(shots)
    assert (len(again.results), again.skipped, again.failures) == (4, 2 + 4 + 4 + 1, [])
    assert tdgs_command("clean", shots / "geometry.h5").status == 1


def test_finding_nothing_is_an_error(tmp_path, out):
    with pytest.raises(InputError, match="No shots were found"):
        tdgs.clean_files(tmp_path, out=out)
    assert not out.exists()


@pytest.mark.parametrize(
    "flags",
    ["--write mask", "--report", "--jobs 0", "--degree 2", "--rule absolute --degree 0.5", "--window 2:1"],
)
def test_a_wrong_call_has_status_2(tdgs_command, shots, flags):
    done = tdgs_command("clean", shots, *flags.split())
    assert (done.status, done.out) == (2, "")


def test_an_unknown_kind_of_output_is_refused(shots, out):
    with pytest.raises(UsageError, match="mask, masked, repaired"):
        tdgs.clean_files(shots, out=out, write="masks")


def test_an_out_that_is_a_file_is_refused(tdgs_command, shots):
    before = (shots / "100.h5").read_bytes()
    done = tdgs_command("clean", shots, "--out", shots / "100.h5")
    assert (done.status, len(done.err.splitlines()), "would change the input" in done.err) == (1, 1, True)
    assert "cannot be written" in tdgs_command("clean", shots / "101.h5", "--out", shots / "100.h5").err
    assert (shots / "100.h5").read_bytes() == before


def test_copies_and_pages_are_written_for_each_array(tdgs_command, shots, out):
    flags = ["--write", "mask", "--write", "repaired", "--report"]
    assert tdgs_command("clean", shots / "100.h5", "--out", out, *flags).status == 0
    assert {path.parent.name for path in out.glob("[!.]*/100-*")} == {"results", "mask", "repaired", "report"}
    assert next(out.glob("report/*")).name in (out / "report.html").read_text()
    tdgs_command("clean", shots / "100.h5", "--out", out, "--degree", "0.71")
    assert list(out.rglob("*.html")) == [out / "report.html"]


def test_provenance_holds_the_resolved_settings(tdgs_command, shots, out):
    tdgs_command("clean", shots / "100.h5", "--out", out, "--degree", "0.8", "--window", "0.15:")
    with h5py.File(next(out.glob("results/*"))) as file:
        provenance = json.loads(file.attrs["provenance"])
        assert file["validity"][()].tolist() == [-2] + 7 * [0]
    assert provenance["model"] == tdgs.load_model().fingerprint
    assert (provenance["operating_point"]["degree"], provenance["reading"]["window_s"]) == (0.8, [0.15, None])


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_warning_is_shown_once_and_again_on_resuming(tdgs_command, shots, out, monkeypatch, jobs):
    def clean(*arguments, **options):
        warnings.warn("another array", TdgsWarning, stacklevel=1)
        return tdgs.clean(*arguments, **options)

    monkeypatch.setattr(tasks, "clean", clean)
    for _ in range(2):
        assert tdgs_command("clean", shots, "--jobs", jobs, "--out", out).err == "warning: another array\n"


def test_the_csv_follows_the_order_of_the_shots(write_shot, tmp_path, out, csv_rows):
    files = [str(write_shot(tmp_path / array / name)) for name in ("9.h5", "10.h5") for array in ("ece", "sxr")]
    tdgs.clean_files(files[::-1], out=out)
    assert list(dict.fromkeys(row["file"] for row in csv_rows())) == files


def test_no_output_goes_into_an_input_store(tdgs_command, tmp_path):
    store = tmp_path / "7.zarr"
    store.mkdir()
    (store / "zarr.json").write_text('{"zarr_format": 3, "node_type": "group"}')
    run = tdgs_command("clean", store, "--out", store / "out")
    assert (run.status, "would change the input" in run.err, (store / "out").exists()) == (1, True, False)


def test_a_name_outside_the_terminals_encoding_is_spelled_out(tdgs_command, write_shot, tmp_path, monkeypatch):
    file = write_shot(tmp_path / "1.h5", names=[f"\N{GREEK SMALL LETTER PSI}{row}" for row in range(8)])
    monkeypatch.setattr("sys.stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    assert tdgs_command("clean", file).status == 0
    assert rb"\u03c82" in terminal.buffer.getvalue()


def test_an_entry_of_the_machine_file_that_no_input_has_is_an_error(tdgs_command, shots, tmp_path):
    (tmp_path / "machine.yaml").write_text("arrays:\n  - signals: /signals\n  - signals: /typo\n")
    done = tdgs_command("clean", shots, "--machine", tmp_path / "machine.yaml")
    assert (done.status, done.err.count("/typo"), done.out.count("/signals")) == (1, 1, 4)


def test_the_bundled_model_has_a_name(tdgs_command, shots):
    assert tdgs_command("clean", shots, "--model", "bundled").out == tdgs_command("clean", shots).out != ""


@pytest.mark.parametrize("end", ["/meta/DownTime", "{table}[t_end [ms]]"])
def test_each_shots_own_window_reaches_every_output(tdgs_command, shots, out, tmp_path, csv_rows, end):
    table = tmp_path / "ends.csv"
    table.write_text("shot,t_end [ms]\n" + "".join(f"{100 + at},{300.5 + 10 * at}\n" for at in range(4)))
    for at, path in enumerate(sorted(shots.iterdir())):
        with h5py.File(path, "a") as file:
            file["meta/DownTime"] = 0.3005 + 0.01 * at
    window = f":{end.format(table=table)} - 30 ms"
    assert tdgs_command("clean", shots, "--window", window, "--out", out, "--write", "masked", "--report").status == 0
    assert [tdgs.read_result(path).span for path in sorted(out.glob("results/*"))] == [
        (0, 171 + 10 * at) for at in range(4)
    ]
    assert f"window={window}" in csv_rows()[0]["settings"]
