"""What measuring and choosing cost beside cleaning."""

from collections.abc import Iterator

from benchmarking.tables import duration
from benchmarking.timing import run_tdgs
from benchmarking.workbench import Workbench


def evaluating(bench: Workbench) -> Iterator[dict]:
    """`tdgs evaluate` and `select` beside `clean`, on 1,000 shots of 120 x 200"""
    shots = bench.campaign(1000, (120, 200))
    calls = {
        "clean": [],
        "evaluate": [],
        "select": ["--prefer", "E1", "--require", "E3>=0", "--out", bench.fresh_path()],
    }
    seconds = {verb: run_tdgs(verb, shots, "--json", "--device", "cpu", *more).seconds for verb, more in calls.items()}
    for verb, taken in seconds.items():
        yield {"Command": f"tdgs {verb}", "Time": duration(taken), "Beside clean": f"{taken / seconds['clean']:.2f}"}
