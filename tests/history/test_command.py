import json
from dataclasses import replace

import pytest

import tdgs_pipeline as tdgs
from tdgs_pipeline.campaign.logbook import Logbook, read_history
from tdgs_pipeline.outputs.verdicts import as_record
from tests.history.series import judged, scaled, series


@pytest.fixture(scope="module")
def shots(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shots")
    tdgs.simulate("ece", shots=12, channels=20, samples=400, lasting_faults=3, out=folder)
    return folder


def lines(run):
    assert run.status == 0, run.err
    return [json.loads(line) for line in run.out.splitlines()]


def test_the_folder_tells_what_clean_told(tdgs_command, shots, tmp_path):
    cleaned = lines(tdgs_command("clean", shots, "--out", tmp_path, "--json", "--jobs", 1))
    events = lines(tdgs_command("history", tmp_path, "--json"))
    assert events == [event for line in cleaned for event in line["events"]]
    assert read_history(tmp_path)[["channel", "event"]].values.tolist() == [[e["channel"], e["event"]] for e in events]

    planted = next(iter(tdgs.read_labelled([shots / "ece_10007.h5"]))).labels.incorrect.nonzero()[0]
    states = lines(tdgs_command("history", tmp_path, "--json", "--channels"))
    assert read_history(tmp_path, channels=True)["since"].tolist() == [state["since"] for state in states]
    table = tdgs_command("history", tmp_path).out
    assert len(planted) == 5
    for row in planted:
        assert {"state": "correct", "since": "10011", "flagged_shots": 4, "shots": 12}.items() <= states[row].items()
        (line,) = (line for line in table.splitlines() if states[row]["channel"] in line.split())
        assert "broke 10007 (" in line
        assert line.endswith("recovered 10011")


def test_results_that_were_judged_alone_have_a_history_too(tdgs_command, shots, tmp_path):
    (tmp_path / "known.csv").write_text("shot,channel,label\n*,ece_01,good\n10003-10004,ece_01,noise\n")
    tdgs_command("clean", shots, "--out", tmp_path / "out", "--alone", "--known", tmp_path / "known.csv", "--jobs", 1)
    events = [event for event in lines(tdgs_command("history", tmp_path / "out", "--json")) if event["number"] == 1]
    assert [tuple(event.values())[3:] for event in events] == [
        ("broke", "10003", "noise"),
        ("recovered", "10005", None),
    ]


def test_the_logbook_follows_an_instrument_into_another_folder():
    results = series(range(14), lambda signals: scaled(signals, 7, 0.5), range(10, 14))
    moved = results[:12] + [replace(result, file=f"elsewhere/{result.shot}.h5") for result in results[12:]]
    logbook = Logbook.of(map(as_record, judged(moved)))
    assert [(log.place.file, log.shots) for log in logbook.instruments] == [("elsewhere/13.h5", 14)]
    assert [(state["number"], state["since"]) for state in logbook.channels() if state["fault"]] == [(8, "10")]


def test_a_folder_without_results_gets_one_line(tdgs_command, tmp_path):
    run = tdgs_command("history", tmp_path)
    assert (run.status, run.out, run.err.count("\n")) == (1, "", 1)
    assert str(tmp_path) in run.err
