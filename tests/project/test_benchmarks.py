import runpy
import sys
from importlib import import_module
from pathlib import Path

import pytest

import tdgs_pipeline as tdgs

SCRIPTS = Path(__file__).parents[2] / "scripts"


@pytest.fixture
def table_rows(monkeypatch, capsys):
    """Run a script, and return its table rows by their first cell."""
    monkeypatch.syspath_prepend(SCRIPTS)

    def run(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        runpy.run_path(str(SCRIPTS / script), run_name="__main__")
        rows = [line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines()]
        return {row[0]: row[1:] for row in rows}

    return run


def test_the_accuracy_benchmark_counts_the_errors_that_evaluate_counts(table_rows, tmp_path):
    tdgs.simulate("mirnov", shots=6, fault_share=0.6, out=tmp_path)
    rows = table_rows("benchmark_accuracy.py", tmp_path, "--no-peers", "--stress", 2)
    assert int(rows["tdgs, with history"][1]) == tdgs.evaluate(tmp_path).confusion.errors
    assert int(rows["tdgs, alone"][1]) == tdgs.evaluate(tmp_path, alone=True).confusion.errors
    assert not rows["No plasma (should be unjudged)"][-1].startswith("0 of")


def test_peak_memory_is_that_of_the_command_and_not_of_the_benchmark(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    import_module("benchmark_speed")  # loads every section, and with them torch
    run_command = import_module("benchmarking.timing").run_command
    idle, hungry = (run_command(sys.executable, "-c", f"print(len(b'x' * {size}))") for size in (1, 200_000_000))
    assert hungry.out.strip() == "200000000"
    assert idle.peak_bytes < 60e6
    assert 200e6 < hungry.peak_bytes < 260e6
