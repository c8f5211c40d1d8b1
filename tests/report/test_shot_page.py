"""The page of one shot, in Chromium."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

from tdgs_pipeline import Fault, OperatingPoint, Shot, Verdict
from tdgs_pipeline.core.findings import Event
from tdgs_pipeline.report.shot_page import write_shot_page
from tdgs_pipeline.report.style import VERDICT_COLOURS
from tests.handmade import mixed_signals, result_of, shot_of
from tests.report.pages import coloured, press, settle, texts, write_pages

expect = pytest.importorskip("playwright.sync_api").expect

BURST = 612_345, 612_645


@pytest.fixture
def show(visit, tmp_path):
    def open_result(result, query=""):
        write_shot_page(result, tmp_path / "shot.html")
        visit(tmp_path / "shot.html", query)

    return open_result


@pytest.fixture(scope="module")
def long_shot(tmp_path_factory):
    """384 x 1,000,000, with a burst of 300 samples in every channel, and a great many spikes in some."""
    trace = mixed_signals(1, 1_000_000)[0]
    trace[slice(*BURST)] += np.resize([5, -5], 300)
    spikes = [(Fault.SPIKES, [(start, start + 2) for start in range(100, 1_000_000, 500)])]
    findings = {row: [(Fault.NOISE, [BURST]), *(spikes if 100 < row < 140 else [])] for row in range(380)}
    path = tmp_path_factory.mktemp("long") / "shot.html"
    write_shot_page(result_of(shot_of(np.broadcast_to(trace, (384, len(trace)))), findings=findings), path)
    return path, trace


def read_out(page, plot, share):
    """The time and the channels' values that show with the pointer at a share of a plot's width."""
    settle(page)
    area = plot.locator(".u-over")
    area.hover(position={"x": share * area.bounding_box()["width"], "y": 40})
    expect(page.locator("#tooltip")).to_be_visible()
    time, *values = page.locator("#tooltip").text_content().split("\n")
    return float(time.removesuffix(" s")), dict(line.split(": ") for line in values)


def drag(page, plot, first, last):
    box = plot.locator(".u-over").bounding_box()
    page.mouse.move(box["x"] + first * box["width"], box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + last * box["width"], box["y"] + 50, steps=2)
    page.mouse.up()


def test_a_burst_in_a_million_samples_is_seen_sample_by_sample_on_a_small_page(page, visit, long_shot):
    path, trace = long_shot
    assert path.stat().st_size < 5e6
    visit(path, "?channel=380")
    plot = page.locator("dialog .plot").first
    assert re.fullmatch(r"\S+ to \S+ in [\d,]+ samples", read_out(page, plot, 0.2)[1]["380"])
    press(page.locator("dialog"), "to")
    for share in (0.17, 0.5, 0.83):
        time_s, values = read_out(page, plot, share)
        assert BURST[0] - 32 < time_s * 1000 < BURST[1] + 32
        assert float(values["380"]) == pytest.approx(trace[round(time_s * 1000)], rel=1e-6)
    drawn = coloured(plot.screenshot(), VERDICT_COLOURS[Verdict.INCORRECT], 0.2)
    assert (drawn.sum(axis=0) > len(drawn) / 2).mean() > 0.25


def test_every_trace_zooms_and_reads_out_on_uneven_time(page, show):
    signals, times = mixed_signals(4, 300) * 1e19, np.linspace(1, 2, 300) ** 3
    show(result_of(Shot.from_array(signals, times), {1: [(100, 200)]}))
    for scope in (page.locator("#overview"), page.locator("#flagged")):
        plot = scope.locator(".plot").last
        read_out(page, plot, 0.5)
        drag(page, plot, 0.5, 0.6)
        time_s, values = read_out(page, scope.locator(".plot").first, 0.01)
        assert time_s == pytest.approx(4.5, abs=0.05)
        ((name, value),) = values.items()
        assert float(value) == pytest.approx(signals[int(name) - 1, np.abs(times - time_s).argmin()], rel=1e-6)
        press(scope, "Whole record")
        assert read_out(page, plot, 0.01)[0] < 1.1


def test_all_findings_and_their_grounds_are_listed(page, show):
    spikes = [(start, start + 1) for start in range(10, 910, 100)]
    findings = {0: [(Fault.SPIKES, spikes), (Fault.SWAPPED, None, 5)], 1: [(Fault.GAIN, None)], 2: [(Fault.DEAD, None)]}
    basis, events = ("shot", "history", "list", *["shot"] * 5), (Event("/signals", "2", 2, "broke", "7"),)
    show(result_of(shot_of(mixed_signals()), findings=findings, basis=basis, events=events, unexamined=((950, 1000),)))
    press(page, "all 9 intervals")
    assert texts(page, ".finding b") == ["spikes", "swapped with 6", "gain", "dead"]
    assert texts(page.locator(".finding").first, ".interval :first-child") == [f"0.{digit}1" for digit in range(9)]
    assert texts(page, "article .key")[:2] == ["1", "6"]
    assert texts(page, ".state") == ["incorrect", "incorrect by its history", "incorrect by the laboratory's list"]
    expect(page.locator("article").nth(1)).to_contain_text("broke in this shot")
    expect(page.locator("#unexamined")).to_contain_text("0.95 to 0.999 s")


def test_a_channel_far_from_its_partners_is_on_the_scale(page, show):
    signals = mixed_signals()
    signals[0] += 1000
    show(result_of(shot_of(signals), {0: [(0, 10)]}))
    page.locator("#flagged").scroll_into_view_if_needed()
    picture = page.locator("#flagged .u-over").last.screenshot()
    assert coloured(picture, VERDICT_COLOURS[Verdict.INCORRECT], 0.3).any(axis=0).mean() > 0.8


def test_a_wrong_gain_shows_on_its_thumbnail_despite_a_disruption(page, show):
    signals = np.outer([1, 1, 1, 0.3, 1, 1], np.sin(np.linspace(0, 9, 1000)))
    signals[:, -5:] *= 100
    show(result_of(shot_of(signals)))
    page.locator("#channels").scroll_into_view_if_needed()
    settle(page)
    pictures = (page.locator(".thumbnail canvas").nth(row).screenshot() for row in (2, 3))
    heights = [coloured(each, VERDICT_COLOURS[Verdict.CORRECT], 0.15)[:, :-10].any(axis=1).sum() for each in pictures]
    assert heights[0] > 30
    assert heights[1] < heights[0] / 2


def test_near_misses_are_found_by_score_and_by_the_matrix(page, show):
    scores = np.array([0.1, 0.99, 0.346, 0.6999, np.nan, 0.75])
    result = result_of(shot_of(mixed_signals(6)), {1: [(0, 9)], 5: [(0, 9)]}, {4: Verdict.MISSING})
    show(replace(result, scores=scores, operating_point=OperatingPoint(cut=0.3)))
    assert "score limit 0.7" in page.locator("#subtitle").inner_text()
    page.get_by_label("Order").select_option(label="highest score first")
    assert texts(page, ".thumbnail .score") == ["0.990", "0.750", "0.699900", "0.346", "0.100", ""]
    page.get_by_label("Order").select_option(label="nearest the limit first")
    page.locator(".thumbnail").first.click()
    shown = texts(page, "dialog h3")
    for key in ("Enter", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
        shown += texts(page, "dialog h3")
    assert shown == ["4", "6", "2", "6"]
    press(page, "Close")
    matrix = page.locator("#matrix canvas")
    side = matrix.bounding_box()["width"]
    matrix.click(position={"x": side * 3.5 / 6, "y": side * 0.5 / 6})
    assert texts(page, "dialog .key") == ["4", "1"]


def test_a_page_sent_alone_has_no_link(page, visit, tmp_path):
    visit(write_pages(tmp_path / "out", [result_of(shot_of(mixed_signals()))]))
    page.locator("#shots a").click()
    expect(page.get_by_role("link")).to_have_text(["← All shots"])
    visit(shutil.copytree(tmp_path / "out/report", tmp_path / "sent") / "0.html")
    expect(page.locator(".thumbnail")).to_have_count(8)
    assert page.locator("a").count() == 0


@pytest.mark.parametrize("origin", ["disk"], indirect=True)
def test_degenerate_shots_open_and_say_why_they_are_unjudged(page, show):
    huge, tiny = np.outer([1, -1], [0, 3e38, 1.7e308, np.inf]), np.outer([1, 2], [1e-40, 2e-40, 0])
    for signals in (np.full((3, 5), np.nan), np.ones((1, 1)), huge, tiny):
        verdicts = dict.fromkeys(range(len(signals)), Verdict.UNJUDGED)
        show(result_of(shot_of(signals), verdicts=verdicts, reason="<b>too short"), "?channel=1")
        assert texts(page, ".tile")[-1] == f"{len(signals)} unjudged"
        assert texts(page, "#reason") == ["Unjudged: <b>too short"]
        assert list(read_out(page, page.locator("dialog .plot").first, 0.5)[1]) == ["1"]
