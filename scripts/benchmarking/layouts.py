"""Cleaning the same samples in every layout that the tests write."""

import runpy
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import tdgs_pipeline as tdgs
from benchmarking.tables import duration, shape
from benchmarking.timing import run_tdgs, time_call
from benchmarking.workbench import SMALL, Workbench

WRITERS_FILE = Path(__file__).parents[2] / "tests" / "reading" / "writers.py"
LONG = (32, 250_000)


def layouts(bench: Workbench) -> Iterator[dict]:
    """Cleaning one file, by layout"""
    model, small, long = tdgs.load_model(), bench.signals(*SMALL), bench.signals(*LONG)

    def in_python(path: Path) -> str:
        return duration(time_call(partial(tdgs.clean_files, path, model), enough_s=0.1))

    for layout, write in runpy.run_path(str(WRITERS_FILE))["WRITERS"].items():
        small_path, long_path = (written(write, bench.fresh_path(), signals) for signals in (small, long))
        run = run_tdgs("clean", long_path, "--json")
        yield {
            "Layout": layout.replace("_", " "),
            f"Python, {shape(*small.shape)}": in_python(small_path),
            f"Python, {shape(*long.shape)}": in_python(long_path),
            f"Command line, {shape(*long.shape)}": duration(run.seconds),
            "Peak memory": run.memory,
        }


def written(write: Callable[..., Path], folder: Path, signals: np.ndarray) -> Path:
    folder.mkdir()
    channels, samples = signals.shape
    return write(folder, signals, np.arange(samples) * 1e-5, [f"ch{row + 1}" for row in range(channels)])
