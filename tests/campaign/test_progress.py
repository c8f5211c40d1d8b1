import sys

from tdgs_pipeline.cli.progress import Progress


def test_a_log_gets_few_lines_and_a_pace_that_leaves_out_resumed_files(capsys):
    progress = Progress(iter([0, 1, 4, 6, 8]).__next__)
    for done, resumed in [(1, 1), (2, 2), (3, 2), (4, 2)]:
        progress.update(done, resumed, 1003)
    assert capsys.readouterr().err == "3 of 1,003 files, about 0:33:20 left\n"


def test_a_terminal_gets_one_line_that_is_erased(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    progress = Progress(iter([0, 0.1, 2.1]).__next__)
    progress.update(1, 0, 4)
    progress.update(2, 0, 4)
    progress.erase()
    assert capsys.readouterr().err == "\r2 of 4 files, about 0:00:04 left\x1b[K\r\x1b[K"
