import sys

import pytest

from tdgs_pipeline.cli.progress import Progress
from tdgs_pipeline.cli.terminal import tell


def run(monkeypatch, seconds):
    """One array is done in each second."""
    now = 0
    monkeypatch.setattr("tqdm.std.time", lambda: now)
    with Progress() as progress:
        for now in range(seconds):
            progress.update(now + 1, 1006)
        tell("a message")


def test_a_log_gets_ever_fewer_lines_and_a_short_run_none(capsys, monkeypatch):
    run(monkeypatch, 4)
    assert capsys.readouterr().err == "a message\n"
    run(monkeypatch, 20)
    lines = ["6 of 1,006 arrays, about 16:40 left", "16 of 1,006 arrays, about 16:30 left", "a message"]
    assert capsys.readouterr().err.splitlines() == lines


def test_a_terminal_gets_a_bar_that_makes_way_for_messages(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    run(monkeypatch, 3)
    drawn = capsys.readouterr().err.split("\r")
    assert any("3/1006" in line for line in drawn)
    assert ("a message\n" in drawn, drawn[-2].strip()) == (True, "")


@pytest.mark.parametrize(
    ("python", "flags"),
    [("`time_unit=`", "--time-unit"), ('`device="cpu"`', "--device cpu"), ("`force=True`, `x`", "--force, `x`")],
)
def test_messages_name_flags_in_place_of_arguments(capsys, python, flags):
    tell(f"Use {python}.")
    assert capsys.readouterr().err == f"Use {flags}.\n"
