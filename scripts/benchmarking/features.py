"""Each verb, through the command line and through Python."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import tdgs_pipeline as tdgs
from benchmarking.tables import duration, shape
from benchmarking.timing import run_tdgs, time_call
from benchmarking.workbench import LARGE, SMALL, Workbench

BOLOMETER = (120, 200)


def both_ways(arguments: Sequence[object], call: Callable[[], object]) -> dict[str, str]:
    """The command line's time includes its start-up; Python's is with the package loaded."""
    run = run_tdgs(*arguments)
    return {"Command line": duration(run.seconds), "Peak memory": run.memory, "Python": duration(time_call(call))}


def features(bench: Workbench) -> Iterator[dict]:
    """Features"""
    for channels, samples in (SMALL, LARGE):
        yield from _on_one_shot(bench, channels, bench.length(samples))
    for shots in (10, 200):
        yield from _on_many_shots(bench, bench.campaign(shots))
    for channels in (11, 10_000):
        yield _measures(channels)


def training(bench: Workbench) -> Iterator[dict]:
    """`train`"""
    brief = bench.fresh_path(".yaml")
    brief.write_text("rounds: 1\nsteps_per_round: 10\n")
    for size in (SMALL, (SMALL[0], bench.length(100_000))):
        shots = bench.campaign(8, size)
        times = both_ways(
            ["train", shots, "--out", bench.fresh_path(), "--config", brief],
            lambda shots=shots: tdgs.train(shots, config=brief),
        )
        yield {"Input": f"8 shots of {shape(*size)}", "Settings": "10 steps", **times}
    if bench.shrink == 1:
        run = run_tdgs("train", bench.campaign(25, BOLOMETER), "--out", bench.fresh_path())
        times = {"Command line": duration(run.seconds), "Peak memory": run.memory, "Python": "-"}
        yield {"Input": f"25 shots of {shape(*BOLOMETER)}", "Settings": "default", **times}


def _on_one_shot(bench: Workbench, channels: int, samples: int) -> Iterator[dict]:
    [path] = bench.campaign(1, (channels, samples)).iterdir()
    fresh, size = bench.fresh_path, {"channels": channels, "samples": samples}

    def row(feature: str, arguments: Sequence[object], call: Callable[[], object]) -> dict:
        return {"Feature": f"`{feature}`", "Input": shape(channels, samples), **both_ways(arguments, call)}

    def clean_row(flags: str, **options: object) -> dict:
        arguments = ["clean", path, "--out", fresh(), *flags.split()]
        return row(f"clean --out {flags}".strip(), arguments, lambda: tdgs.clean_files(path, out=fresh(), **options))

    arguments = ["simulate", "--out", fresh(), "--channels", channels, "--samples", samples]
    yield row("simulate", arguments, lambda: tdgs.simulate(out=fresh(), **size))
    yield row("inspect", ["inspect", path], lambda: tdgs.inspect(path))
    yield clean_row("")
    for kind in ("mask", "masked", "repaired"):
        yield clean_row(f"--write {kind}", write=kind)
    yield clean_row("--report", report=True)


def _on_many_shots(bench: Workbench, shots: Path) -> Iterator[dict]:
    fresh = bench.fresh_path
    ways = {
        "clean --out --report": (
            ["clean", shots, "--out", fresh(), "--report"],
            lambda: tdgs.clean_files(shots, out=fresh(), report=True),
        ),
        "evaluate": (["evaluate", shots], lambda: tdgs.evaluate(shots)),
        "evaluate --report": (
            ["evaluate", shots, "--report", fresh(".html")],
            lambda: tdgs.write_evaluation_page(tdgs.evaluate(shots), fresh(".html")),
        ),
        "select": (
            ["select", shots, "--prefer", "E1", "--require", "E3>=0.5", "--out", fresh()],
            lambda: tdgs.select(shots, prefer="E1", require="E3>=0.5", out=fresh()),
        ),
    }
    described = f"{len(list(shots.iterdir()))} shots of {shape(*SMALL)}"
    for feature, (arguments, call) in ways.items():
        yield {"Feature": f"`{feature}`", "Input": described, **both_ways(arguments, call)}


def _measures(channels: int) -> dict:
    values = {"channels": channels, "correct": channels * 9 // 10, "q2": 0.6, "q3": 0.95, "degree": 0.9}
    arguments = ["measures", *(f"--{name}={value}" for name, value in values.items())]
    times = both_ways(arguments, lambda: tdgs.measures(**values))
    return {"Feature": "`measures`", "Input": f"{channels:,} channels", **times}
