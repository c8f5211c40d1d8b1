"""The review, in Chromium."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tdgs_pipeline import Verdict, read_labelled
from tdgs_pipeline.core.labels import Labels
from tdgs_pipeline.core.spreadsheet import escape_cell
from tdgs_pipeline.outputs.plain import write_plain
from tdgs_pipeline.outputs.verdicts import as_record
from tdgs_pipeline.report.campaign_page import write_campaign_report
from tests.handmade import mixed_signals, result_of, shot_of
from tests.report.pages import download, press, table, texts, write_pages

expect = pytest.importorskip("playwright.sync_api").expect

HERE = Path(__file__).parent
NAMES = ("<script>", "</script><img src=x onerror=alert(1)>", "=1+1", 'a,"b"', "'-x", "放电", "twin", "twin")
WHOLE_SHOT = "I checked this whole shot"


def judged(number, faulty=(0,), signals=None, verdicts=None, **fields):
    signals = mixed_signals(samples=100, seed=number) if signals is None else signals
    fields = {"id": str(number), "channels": tuple("abcdefgh"), "file": f"/data/shots/{number}.h5"} | fields
    return result_of(shot_of(signals, **fields), {row: [(40, 60)] for row in faulty}, verdicts)


def decide(page, row, label):
    """By the thumbnail and the dialog's button, at once: drawing the dialog each time would double the tests' time."""
    page.evaluate(
        """([row, label]) => {
          document.querySelectorAll(".thumbnail")[row].click();
          document.querySelector(`dialog .choices .${label}`).click();
          document.querySelector("dialog").close();
        }""",
        [row, label],
    )


def exported(page, tmp_path):
    return [(row["shot"], row["channel"], row["label"]) for row in download(page, tmp_path / "labels.csv")]


def load(page, path):
    page.locator("#label-file").set_input_files(path)
    expect(page.locator("#load-status")).to_contain_text(path.name)
    return page.locator("#load-status").text_content()


def test_only_decisions_are_exported_also_without_storage(page, visit, tmp_path, without_storage):
    results = [judged(number, channels=NAMES, file=str(tmp_path / "shots" / f"{number}.h5")) for number in (1, 2)]
    for result in results:
        write_plain(result.file, result.source, Labels(np.int8([0, 0, 0, 0, 1, 0, 0, 0])))
    visit(write_pages(tmp_path / "out", results))
    for shot, row in (("1", 2), ("2", 7)):
        page.locator("#shots").get_by_role("link", name=shot, exact=True).click()
        expect(page.locator(".thumbnail .name")).to_have_text(NAMES)
        decide(page, row, "incorrect")
        expect(page.get_by_label(WHOLE_SHOT)).not_to_be_checked()
        page.get_by_text("All shots").click()
    expect(page.locator("#shots td:last-child")).to_have_text(["1 overruled"] * 2)
    expect(page.locator("#review-status")).to_contain_text("does not keep")
    assert exported(page, tmp_path) == [("1", escape_cell("=1+1"), "incorrect"), ("2", "twin", "incorrect")]
    shots = read_labelled([tmp_path / "shots"], labels=tmp_path / "labels.csv")
    assert [np.flatnonzero(shot.labels.incorrect).tolist() for shot in shots] == [[2, 4], [4, 7]]


def test_counts_lists_and_headings_follow_the_review(page, visit, tmp_path):
    campaign = write_pages(tmp_path, [judged(1, (0, 1)), judged(2, (0, 1))])
    visit(tmp_path / "report/1.html")
    press(page.locator("#flagged article").first, "correct")
    decide(page, 1, "unknown")
    decide(page, 5, "incorrect")
    assert texts(page, ".tile") == ["6 correct", "1 incorrect", "1 unknown"]
    assert (texts(page, "#flagged h3"), texts(page, "#cleared h3")) == (["f"], ["a", "b"])
    expect(page.get_by_role("heading", name="Incorrect channels: 1")).to_be_visible()
    press(page.locator("#cleared article").last, "undo")
    assert texts(page, "#flagged h3") == ["b", "f"]
    visit(campaign)
    assert texts(page, ".tile") == ["2 shots", "12 correct", "4 incorrect"]
    assert [row[:2] for row in table(page, ".faulty")] == [
        ["f", "faulty since 2"],
        ["b", "faulty since 1"],
        ["a", "last faulty in 1"],
    ]
    assert table(page, ".events")[0] == ["2", "a", "recovered", "overruled as correct"]
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Discard")
    page.reload()
    expect(page.locator("#review-status")).to_have_text("Nothing reviewed")


def test_another_model_adds_no_overrulings(page, visit, tmp_path):
    write_pages(tmp_path, [judged(1, verdicts={7: Verdict.UNJUDGED})])
    visit(tmp_path / "report/0.html")
    decide(page, 0, "correct")
    page.get_by_label(WHOLE_SHOT).check()
    before = exported(page, tmp_path)
    assert before == [("1", name, "correct") for name in "abcdefg"]
    visit(write_pages(tmp_path, [judged(1, (0, 2, 3))]))
    assert table(page, "#shots")[0][-1] == "checked, 1 overruled, 2 against the verdict"
    assert exported(page, tmp_path) == before
    visit(tmp_path / "report/0.html")
    page.once("dialog", lambda dialog: dialog.dismiss())
    page.get_by_label(WHOLE_SHOT).uncheck()
    assert exported(page, tmp_path) == [("1", "a", "correct")]


def test_a_decision_stays_with_its_samples(page, visit, tmp_path):
    signals = mixed_signals(samples=100)
    write_pages(tmp_path / "out", [judged(1, signals=signals.copy())])
    visit(tmp_path / "out/report/0.html")
    for row in (1, 3, 6):
        decide(page, row, "incorrect")
    decided = [("1", name, "incorrect") for name in "bdg"]

    visit((tmp_path / "out").rename(tmp_path / "renamed") / "report.html")
    assert exported(page, tmp_path) == decided

    halves = {"/right": (signals[4:], "efgh"), "/left": (signals[:3], "abc")}
    regrouped = [
        judged(1, signals=half, channels=tuple(names), array=array, file="/moved/1.h5")
        for array, (half, names) in halves.items()
    ]
    visit(write_pages(tmp_path / "regrouped", regrouped))
    rows = download(page, tmp_path / "labels.csv")
    assert [[row[key] for key in ("array", "channel", "number", "file")] for row in rows] == [
        ["/left", "b", "2", "/moved/1.h5"],
        ["/right", "g", "3", "/moved/1.h5"],
    ]
    expect(page.locator("#review-status")).to_contain_text("Not used here: 1 label")

    signals[1, 17] += 1
    visit(write_pages(tmp_path / "out", [judged(1, signals=signals)]))
    assert exported(page, tmp_path) == decided[1:]


def test_a_downloaded_file_loads_back(page, visit, tmp_path):
    results = [judged(1, channels=NAMES, verdicts={4: Verdict.UNJUDGED}), judged(2, channels=NAMES)]
    campaign = write_pages(tmp_path, results)
    visit(tmp_path / "report/0.html")
    decide(page, 3, "incorrect")
    page.get_by_label(WHOLE_SHOT).check()
    visit(tmp_path / "report/1.html")
    decide(page, 7, "unknown")
    visit(campaign)
    rows = download(page, tmp_path / "first.csv")
    page.evaluate("localStorage.clear()")
    page.reload()
    assert load(page, tmp_path / "first.csv") == "Loaded 8 labels from first.csv."
    assert texts(page, "#shots td:last-child") == ["1 overruled", "checked, 1 overruled"]
    assert download(page, tmp_path / "second.csv") == rows

    visit(write_pages(tmp_path, [judged(2, signals=mixed_signals(samples=100, seed=9), channels=NAMES)]))
    assert "Loaded 0 labels from first.csv. Left out: 8 rows" in load(page, tmp_path / "first.csv")


def test_a_typed_label_file_loads_or_says_why_not(page, visit, tmp_path):
    visit(write_pages(tmp_path, [judged(number) for number in (1, 2, 3)]))
    refused = {
        "a,b\n1,2": "no header row",
        "shot,channel,label\n1,b,bad\n1,c,maybe": 'row 3: the label "maybe"',
        "shot,channel,label\n1,b,bad\n1,b,good": "rows 2 and 3 disagree",
    }
    for index, (text, cause) in enumerate(refused.items()):
        (tmp_path / f"{index}.csv").write_text(text)
        assert cause in load(page, tmp_path / f"{index}.csv")
    expect(page.locator("#download")).to_be_disabled()
    typed = 'Our list\r\nLabel;Shot;Channel\r\nok;02;"B"\r\n\r\ndrift;*;b\r\n-1;2-3;c\r\nbad;99;a\r\n'
    (tmp_path / "typed.csv").write_text(typed, encoding="utf-8-sig")
    assert "Left out: 1 row " in load(page, tmp_path / "typed.csv")
    assert [" ".join(row) for row in exported(page, tmp_path)] == [
        *("1 b incorrect", "2 b correct", "2 c unknown", "3 b incorrect", "3 c unknown")
    ]


def labels_of_release_1():
    """What the pages of 0.1.0 downloaded for the review that they stored as review_format_1.json."""
    lines = (HERE / "review_format_1.csv").read_text(encoding="utf-8-sig").splitlines()[1:]
    return [(shot, channel, label) for shot, _, channel, label, *_ in (line.split(",") for line in lines)]


def store_review_of_release_1(page):
    page.evaluate(
        "items => Object.assign(localStorage, items)", json.loads((HERE / "review_format_1.json").read_text())
    )
    page.reload()


def test_a_review_of_release_1_is_kept_and_meets_no_later_samples(page, visit, tmp_path):
    visit(write_pages(tmp_path, [judged(number, (0, 1)) for number in (1, 2, 3)]))
    store_review_of_release_1(page)
    assert exported(page, tmp_path) == labels_of_release_1()
    visit(write_pages(tmp_path, [judged(1), judged(2, signals=mixed_signals(samples=100, seed=9))]))
    assert exported(page, tmp_path) == labels_of_release_1()[:8]
    page.evaluate("localStorage.clear()")
    page.reload()
    assert "Loaded 16 labels" in load(page, HERE / "review_format_1.csv")


def test_a_review_of_release_1_is_kept_while_its_shots_have_their_old_pages(page, visit, tmp_path):
    results = [judged(number) for number in (1, 2)]
    campaign = write_pages(tmp_path, results)
    old = tmp_path / "report/0.html"
    old.write_text(re.sub('<meta name="tdgs-checksums".*', "", old.read_text()))
    elsewhere = replace(results[1], file="/data/other instrument/2.h5")
    write_campaign_report(campaign, [(as_record(results[0]), old), (as_record(elsewhere), tmp_path / "report/1.html")])
    visit(campaign)
    store_review_of_release_1(page)
    assert exported(page, tmp_path) == labels_of_release_1()[:8]
    visit(write_pages(tmp_path, results))
    assert exported(page, tmp_path) == labels_of_release_1()
