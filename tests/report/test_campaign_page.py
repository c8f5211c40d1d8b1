"""The page of a campaign, in Chromium."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from tdgs_pipeline import Fault, Verdict
from tdgs_pipeline.outputs.plain import write_plain
from tdgs_pipeline.outputs.verdicts import as_record
from tdgs_pipeline.report.campaign_page import LeftOut, write_campaign_report
from tdgs_pipeline.report.style import VERDICT_COLOURS
from tests.handmade import mixed_signals, result_of, shot_of
from tests.report.pages import coloured, settle, table, texts, write_pages

expect = pytest.importorskip("playwright.sync_api").expect

RED = VERDICT_COLOURS[Verdict.INCORRECT]
# Shot and row of each flagged cell on the map. No two touch, so that a screenshot tells them apart.
FLAGGED = [(shot, shot % 11) for shot in range(101, 1101) if (shot - 101) % 27 == 0]
NOTE_CLICKS = """() => {
  window.opened = [];
  addEventListener("click", event => (opened.push(event.target.closest("a").href), event.preventDefault()));
}"""
POINT_AT = """points => points.map(([clientX, clientY]) => {
  const target = document.elementFromPoint(clientX, clientY);
  target.dispatchEvent(new PointerEvent("pointermove", {clientX, clientY, bubbles: true}));
  return target.closest("a").href;
})"""


def judged(shot, faulty=(), channels=tuple("abcd"), **fields):
    source = shot_of(mixed_signals(len(channels), 20), id=str(shot), channels=tuple(channels), file=f"{shot}.h5")
    return result_of(source, findings={row: [(Fault.GAIN, None)] for row in faulty}, **fields)


@pytest.fixture(scope="module")
def long_campaign(tmp_path_factory):
    folder, flagged = tmp_path_factory.mktemp("long"), dict(FLAGGED)
    records = {row: as_record(judged(0, [] if row is None else [row], "abcdefghijk")) for row in (None, *range(11))}
    for shot in range(1, 1101):
        (folder / f"{shot}.html").touch()
    arrays = [
        (records[flagged.get(shot)] | {"shot": str(shot)}, folder / f"{shot}.html") for shot in range(1100, 0, -1)
    ]
    write_campaign_report(folder / "report.html", arrays)
    return folder / "report.html"


def red_cells(page):
    """The pixels (x, y) of each red cell of the map, left to right, after scrolling it whole into view."""
    scroller = page.locator(".map .scrolls")
    scroller.scroll_into_view_if_needed()
    box, (width, room) = scroller.bounding_box(), scroller.evaluate("node => [node.scrollWidth, node.clientWidth]")
    for offset in range(0, width - 20, room - 20):
        scroller.evaluate("(node, left) => node.scrollLeft = left", offset + room - width)
        left, top = round(box["x"]), round(box["y"])
        clip = {"x": left, "y": top, "width": room, "height": int(box["height"])}
        red = coloured(page.screenshot(clip=clip, style="#tooltip, .marker { visibility: hidden }"), RED)
        cells = sorted(ndimage.find_objects(ndimage.label(red)[0]), key=lambda cell: cell[1].start)
        for rows, columns in cells:
            yield [[left + x, top + y] for x in range(columns.start, columns.stop) for y in (rows.start, rows.stop - 1)]


def cell_of(address):
    shot, channel = re.search(r"/(\d+)\.html\?channel=(\d+)", address).groups()
    return int(shot), int(channel) - 1


def test_every_flagged_cell_of_a_thousand_shots_opens_its_own(page, visit, long_campaign):
    visit(long_campaign)
    page.evaluate(NOTE_CLICKS)
    for index, pixels in enumerate(red_cells(page)):
        page.mouse.click(*pixels[-(index % 2)])
    assert list(dict.fromkeys(map(cell_of, page.evaluate("opened")))) == FLAGGED


def test_every_red_pixel_points_to_its_shot_at_any_width(page, visit, long_campaign):
    visit(long_campaign)
    for width in (1733, 4300):
        page.set_viewport_size({"width": width, "height": 300})
        settle(page)
        cells = [set(map(cell_of, page.evaluate(POINT_AT, pixels))) for pixels in red_cells(page)]
        assert [cell for (cell,) in dict.fromkeys(map(frozenset, cells))] == FLAGGED


def test_it_opens_on_the_latest_shots(page, visit, long_campaign):
    visit(long_campaign)
    assert texts(page, "#shots a")[:2] == ["1100", "1099"]
    assert texts(page, ".health option") == ["Shots 101 to 1100", "Shots 1 to 100"]
    shown, latest = (page.locator(selector).bounding_box() for selector in (".map .scrolls", ".map :text-is('1100')"))
    assert shown["x"] < latest["x"] < shown["x"] + shown["width"]
    page.get_by_label("Filter the shots").fill("777")
    assert texts(page, "#shots a") == ["777"]


def test_it_says_what_broke_and_since_when(page, visit, tmp_path):
    results = [
        judged("1.8", [0]),
        judged("1.9"),
        judged("1.10", [0]),
        judged("1.11", verdicts=dict.fromkeys(range(4), Verdict.UNJUDGED)),
        judged("1.12", [0, 2], basis=("shot", "shot", "history", "shot")),
    ]
    visit(write_pages(tmp_path, results))
    assert table(page, ".events") == [
        ["1.12", "c", "broke", "gain by its history"],
        ["1.10", "a", "broke", "gain"],
        ["1.9", "a", "recovered", ""],
        ["1.8", "a", "broke", "gain"],
    ]
    assert table(page, ".faulty") == [
        ["c", "faulty since 1.12", "1.12", "1 of 4", "gain by its history (1)"],
        ["a", "faulty since 1.10", "1.8", "3 of 4", "gain (3)"],
    ]
    page.mouse.click(*list(red_cells(page))[1][0])
    expect(page.locator("h1")).to_have_text("Shot 1.10 /signals")
    expect(page.locator("dialog h3")).to_have_text("a")


def test_inputs_without_verdicts_or_pages_are_listed_and_do_not_look_healthy(page, visit, tmp_path):
    unjudged = judged(2, verdicts=dict.fromkeys(range(4), Verdict.UNJUDGED), reason="no plasma")
    left_out = [LeftOut("failed", "<b>4.h5", "<b>4.h5: is empty."), LeftOut("skipped", "5.h5", "holds no array")]
    campaign = write_pages(tmp_path, [unjudged])
    arrays = [(as_record(judged(1, [3])), None), (as_record(unjudged), tmp_path / "report/0.html")]
    write_campaign_report(campaign, arrays, left_out)
    visit(campaign)
    assert texts(page, ".tile") == ["2 shots", "3 correct", "1 incorrect", "4 unjudged", "1 failed", "1 skipped"]
    assert table(page, "#failed") == [["<b>4.h5", "is empty."]]
    assert table(page, "#skipped") == [["5.h5", "holds no array"]]
    assert table(page, "#unjudged") == [["2", "/signals", "2.h5", "no plasma"]]
    assert [[row[0], row[4]] for row in table(page, "#shots")] == [["2", "unjudged: no plasma"], ["1 (no page)", "d"]]
    assert "0 of" not in page.locator("#shots").text_content()
    expect(page.locator(".size")).to_contain_text("The latest, 2 in 2.h5, is unjudged.")
    expect(page.locator("#without-page")).to_contain_text("1 array")
    assert set(texts(page, "a[href]")) == {"2"}


def test_long_names_and_narrow_windows_stay_readable(page, visit, tmp_path):
    names = [f"{'a_very_long_name_' * 8}{row}" for row in range(4)]
    results = [replace(judged(f"{'9' * 60}{shot}", [1], names), array="/x" * 80, file="y" * 200) for shot in range(3)]
    campaign = write_pages(tmp_path, results, [LeftOut("failed", "z" * 300, "is empty.")])
    page.set_viewport_size({"width": 420, "height": 900})
    for path in (tmp_path / "report/0.html", campaign):
        visit(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 420
    assert len(list(red_cells(page))) == 3
    boxes = np.array([list(label.bounding_box().values()) for label in page.locator(".row-labels span").all()])
    assert (boxes[:, 0] > 0).all()
    assert (np.diff(boxes[:, 1]) >= 14).all()


def test_each_instrument_has_a_map_of_its_own(page, visit, tmp_path):
    files = {"ece/1": "abcd", "sxr/2": "abcd", "ece/3": "abd", "sxr/3": "abcd", "sxr/4": "wxyz", "moved/5": "wxyz"}
    records = [as_record(judged(file[-1], channels=names)) | {"file": f"{file}.h5"} for file, names in files.items()]
    write_campaign_report(tmp_path / "report.html", [(record, None) for record in records])
    visit(tmp_path / "report.html")
    assert [text.split(", has")[0] for text in texts(page, ".size")] == [
        f"4 channels in 2 shots. The latest, {file[-1]} in {file}.h5" for file in ("moved/5", "ece/3", "sxr/3")
    ]


def test_failures_and_shots_without_pages_outlast_later_runs(page, visit, tmp_path, tdgs_command):
    for shot in "123":
        write_plain(tmp_path / f"{shot}.h5", shot_of(mixed_signals(samples=5 if shot == "2" else 500), id=shot))
    (tmp_path / "4.h5").touch()
    for files, options in (("24", ["--report"]), ("1", ["--report"]), ("3", [])):
        tdgs_command("clean", *(tmp_path / f"{shot}.h5" for shot in files), "--out", tmp_path / "out", *options)
    visit(tmp_path / "out/report.html")
    assert [row[0] for row in table(page, "#shots")] == ["3 (no page)", "2", "1"]
    ((file, cause),), ((shot, *_, reason),) = table(page, "#failed"), table(page, "#unjudged")
    assert (file, shot) == (str(tmp_path / "4.h5"), "2")
    assert "empty" in cause
    assert "samples" in reason
    page.locator("#shots").get_by_role("link", name="1").click()
    page.get_by_label("I checked this whole shot").check()
    page.get_by_role("link", name="All shots").click()
    expect(page.locator("#shots td:last-child")).to_have_text(["", "", "checked"])
