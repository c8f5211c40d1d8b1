"""What history costs."""

from collections.abc import Iterator

from benchmarking.tables import duration, shape
from benchmarking.timing import run_tdgs
from benchmarking.workbench import Workbench


def history(bench: Workbench) -> Iterator[dict]:
    """`tdgs clean --out` on 2,000 shots, with history and alone"""
    for size in (32, 1000), (120, 200):
        shots = bench.campaign(2000, size)
        with_history, alone = (
            run_tdgs("clean", shots, "--json", "--device", "cpu", "--out", bench.fresh_path(), *flags).seconds
            for flags in ([], ["--alone"])
        )
        yield {
            "Shots": shape(*size),
            "With history": duration(with_history),
            "Alone": duration(alone),
            "Added": f"{with_history / alone - 1:.0%}",
        }
