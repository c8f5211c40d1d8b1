"""The pages of `clean --report`, opened from disk in an offline Chromium."""

import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest

from tdgs_pipeline import Verdict
from tdgs_pipeline.core.spreadsheet import escape_cell
from tdgs_pipeline.labels.labelled import read_labelled
from tdgs_pipeline.outputs.plain import write_plain
from tdgs_pipeline.report.campaign_page import Entry, write_campaign_page
from tdgs_pipeline.report.shot_page import write_shot_page
from tests.handmade import mixed_signals, result_of, shot_of

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)

NAMES = ("<script>", "</script><img src=x onerror=alert(1)>", "=1+1", 'a,"b"', "'-x", "放电", "twin", "twin")
NO_STORAGE = "Object.defineProperty(window, 'localStorage', {get() { throw new Error('denied'); }})"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A tab that fails the test on any console message, script error or request beyond the disk."""
    trouble = []
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request.url))
        yield page
        settle(page)
    assert trouble == []


def settle(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def entry_of(result, page):
    return Entry(result.shot, result.array, result.file, result.channels, result.verdicts, result.faults, page)


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    """Shots 1 to 3, each with its first channel incorrect and its sixth missing."""
    folder = tmp_path_factory.mktemp("campaign")
    entries = []
    for number in "123":
        signals = mixed_signals()
        signals[5] = np.nan
        shot = shot_of(signals, id=number, channels=NAMES, file=str(folder / "shots" / f"{number}.h5"))
        write_plain(shot.file, shot)
        result = result_of(shot, {0: [(400, 600)]}, {5: Verdict.MISSING})
        entries.append(entry_of(result, folder / "pages" / f"shot #{number}?.html"))
        write_shot_page(result, entries[-1].page, folder / "report.html")
    write_campaign_page(entries, folder / "report.html", ["<b>4.h5</b>: is empty."])
    return folder


def open_shot(page, shot):
    page.locator("#shots").get_by_role("link", name=shot, exact=True).click()
    expect(page.locator("h1")).to_have_text(f"Shot {shot} /signals")


def choose(scope, label):
    scope.get_by_role("button", name=label, exact=True).click()


def download(page, path):
    with page.expect_download() as event:
        choose(page, "Download labels")
    event.value.save_as(path)
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def test_names_stay_text(page, campaign):
    page.goto((campaign / "report.html").as_uri())
    assert page.locator(".failing td:first-child").all_text_contents() == ["<script>", "放电"]
    assert page.locator("#failures li").text_content() == "<b>4.h5</b>: is empty."
    open_shot(page, "1")
    assert page.locator(".thumbnail span").all_text_contents() == list(NAMES)
    assert page.locator("#flagged h3").all_text_contents() == ["<script>"]
    assert page.locator("img").count() == 0


@pytest.mark.parametrize("storage", [True, False])
def test_overrulings_from_several_pages_make_one_label_file(page, campaign, tmp_path, storage):
    if not storage:
        page.add_init_script(NO_STORAGE)
    page.goto((campaign / "report.html").as_uri())
    open_shot(page, "1")
    choose(page.locator("#flagged"), "correct")
    page.get_by_text("All shots").click()
    open_shot(page, "2")
    page.locator(".thumbnail").last.click()
    choose(page.locator("dialog"), "incorrect")
    choose(page, "Close")
    page.get_by_text("All shots").click()
    expect(page.locator("#shots td:last-child")).to_have_text(["1 overruled", "1 overruled", ""])

    rows = download(page, tmp_path / "labels.csv")
    assert [row["channel"] for row in rows] == [escape_cell(name) for name in NAMES] * 2
    shots = read_labelled([campaign / "shots"], labels=tmp_path / "labels.csv")
    assert [shot.labels.incorrect.tolist() for shot in shots] == [
        [0, 0, 0, 0, 0, 1, 0, 0],
        [1, 0, 0, 0, 0, 1, 0, 1],
        [-1] * 8,
    ]


def test_a_review_outlasts_the_tab_until_it_is_discarded(page, campaign):
    page.goto((campaign / "pages" / "shot #3?.html").as_uri())
    page.get_by_label("I have reviewed this shot").check()
    page.goto((campaign / "report.html").as_uri())
    expect(page.locator("#shots td:last-child")).to_have_text(["", "", "confirmed"])
    page.once("dialog", lambda dialog: dialog.accept())
    choose(page, "Discard")
    page.reload()
    expect(page.locator("#review-status")).to_have_text("0 shots reviewed")
    expect(page.locator("#download")).to_be_disabled()


def test_a_cell_of_the_map_opens_its_channel(page, campaign):
    page.goto((campaign / "report.html").as_uri())
    page.locator(".health canvas").click(position={"x": 240, "y": 50})
    expect(page.locator("h1")).to_have_text("Shot 2 /signals")
    expect(page.locator("dialog h3")).to_have_text("=1+1")


def test_a_long_shot_makes_a_small_page_that_shows_one_spike(page, tmp_path):
    trace = np.zeros(1_000_000, dtype=np.float32)
    trace[500_123] = 1
    write_shot_page(result_of(shot_of(np.broadcast_to(trace, (384, len(trace))))), tmp_path / "long.html")
    assert (tmp_path / "long.html").stat().st_size < 5e6
    page.goto((tmp_path / "long.html").as_uri())
    settle(page)
    upper_half = (
        "canvas => canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height / 2).data.some(Boolean)"
    )
    assert page.locator(".thumbnail canvas").last.evaluate(upper_half)


@pytest.mark.parametrize(
    "signals", [np.full((3, 5), np.nan), np.ones((1, 1)), np.outer([1, -1], [0, 1e200, 1.7e308, np.inf])]
)
def test_degenerate_shots_open(page, tmp_path, signals):
    result = result_of(shot_of(signals), verdicts=dict.fromkeys(range(len(signals)), Verdict.UNJUDGED))
    write_shot_page(result, tmp_path / "shot.html")
    page.goto((tmp_path / "shot.html").as_uri())
    expect(page.locator(".thumbnail.unjudged")).to_have_count(len(signals))


def test_a_thousand_shots_stay_usable(page, tmp_path):
    entry = entry_of(result_of(shot_of(mixed_signals(384, 10)), {41: [(0, 5)]}), tmp_path / "shot.html")
    write_campaign_page([replace(entry, shot=str(shot)) for shot in range(1000, 0, -1)], tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 1e6
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".failing td")).to_have_text(["42", "1000 of 1000", "", "jump (1000)", "1000"])
    expect(page.locator("#shots tr")).to_have_count(100)
    page.get_by_label("Filter the shots").fill("777")
    expect(page.locator("#shots a")).to_have_text(["777"])


def test_shots_share_a_map_when_they_share_most_channels(page, tmp_path):
    layouts = {"1": "abcd", "2": "abd", "3": "wxyz"}
    results = [
        result_of(shot_of(mixed_signals(len(own)), id=shot, channels=tuple(own))) for shot, own in layouts.items()
    ]
    write_campaign_page([entry_of(result, tmp_path / "shot.html") for result in results], tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".health > .note")).to_contain_text(["4 channels in 2 shots", "4 channels in 1 shot"])
