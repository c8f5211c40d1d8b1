"""Many shots: jobs, a Dask cluster, resuming, history, and a watched folder."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import mean, median

import h5py

import tdgs_pipeline as tdgs
from benchmarking.tables import duration
from benchmarking.timing import TDGS, Run, run_tdgs, time_call, time_once
from benchmarking.workbench import SMALL, Workbench

SHORT = (120, 200)


def campaigns(bench: Workbench) -> Iterator[dict]:
    """`tdgs clean --out` on many small shots"""
    from distributed import LocalCluster

    def clean(shots: Path, *options: object, out: Path | None = None, **environment: str) -> Run:
        out = out or bench.fresh_path()
        return run_tdgs("clean", shots, "--json", "--device", "cpu", "--out", out, *options, **environment)

    for shots in (bench.campaign(200), bench.campaign(2000)):
        alone, out = clean(shots, "--jobs", 1, OMP_NUM_THREADS="1"), bench.fresh_path()
        runs = {"One job, one thread": alone, "Two jobs": clean(shots, "--jobs", 2, out=out)}
        runs["Resumed, nothing left to do"] = clean(shots, "--jobs", 2, out=out)
        if shots == bench.campaign(200):
            with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
                runs["Two new Dask workers"] = clean(shots, "--scheduler", cluster.scheduler_address)
        for name, run in runs.items():
            yield {
                "Shots": f"{len(_verdicts(run)):,}",
                "Run": name,
                "Time": duration(run.seconds),
                "Speed-up": f"{alone.seconds / run.seconds:.2f}",
                "Largest local process": run.memory,
                "Same verdicts": _verdicts(run) == _verdicts(alone),
            }


def _verdicts(run: Run) -> dict[str, list[str]]:
    arrays = map(json.loads, run.out.splitlines())
    return {array["file"]: [channel["verdict"] for channel in array["channels"]] for array in arrays}


def short_shots(bench: Workbench) -> Iterator[dict]:
    """1,000 shots of 120 x 200, beside h5py's reading"""
    shots = bench.campaign(1000, SHORT)

    def read() -> None:
        for path in shots.iterdir():
            with h5py.File(path) as file:
                for name in ("signals", "time", "channels"):
                    file[name][()]

    reading_s = time_call(read)
    runs = {
        "h5py": reading_s,
        "`clean`": run_tdgs("clean", shots).seconds,
        "`clean --out`": run_tdgs("clean", shots, "--out", bench.fresh_path()).seconds,
        "`evaluate`": run_tdgs("evaluate", shots).seconds,
    }
    for name, seconds in runs.items():
        yield {"Run": name, "Time": duration(seconds), "Times h5py": f"{seconds / reading_s:.1f}"}


def history_cost(bench: Workbench) -> Iterator[dict]:
    """`tdgs clean --out` on 2,000 shots, with and without history"""
    for size in (SMALL, SHORT):
        shots = bench.campaign(2000, size)
        # A shared machine's speed drifts by more than history costs, so the two take turns, each going first twice.
        times: dict[bool, list[float]] = {True: [], False: []}
        for alone in (True, False, False, True) * 2:
            times[alone].append(run_tdgs("clean", shots, "--out", bench.fresh_path(), *["--alone"] * alone).seconds)
        added = [with_history / alone - 1 for alone, with_history in zip(times[True], times[False], strict=True)]
        yield {
            "Shot": f"{size[0]} x {size[1]:,}",
            "`--alone`": duration(mean(times[True])),
            "With history": duration(mean(times[False])),
            "Added": f"{sum(times[False]) / sum(times[True]) - 1:.0%}",
            "In each turn": ", ".join(f"{share:.0%}" for share in added),
        }


def one_more_shot(bench: Workbench) -> Iterator[dict]:
    """`clean_files` on one new shot of 16 x 200, after many"""
    originals, out = sorted(bench.campaign(50, (16, 200)).iterdir()), bench.fresh_path()
    (shots := bench.fresh_path()).mkdir()
    copies = (
        shutil.copy(original, shots / f"{number}.h5") for number, original in enumerate(cycle(originals), 100_000)
    )

    def new_shot() -> Path:
        with h5py.File(path := next(copies), "a") as file:
            file.attrs["shot"] = path.stem
        return path

    before = 0
    for count in (max(each // bench.shrink, 10) for each in (200, 5000, 20_000)):
        if count > before:
            tdgs.clean_files([new_shot() for _ in range(count - before)], out=out, each=lambda *_: None)
        times = [time_once(partial(tdgs.clean_files, new_shot(), out=out)) for _ in range(5)]
        before = max(before, count) + len(times)
        yield {"Shots before": f"{count:,}", "Time": duration(median(times))}


def watching(bench: Workbench) -> Iterator[dict]:
    """`tdgs clean --watch --out`: from a complete file of 64 x 100,000 to its verdict"""
    (shots := bench.fresh_path()).mkdir()
    command = [TDGS, "clean", shots, "--watch", "--json", "--out", bench.fresh_path()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        try:
            times = []
            for original in sorted(bench.campaign(5, (64, 100_000)).iterdir()):
                shutil.copy(original, shots)
                times.append(time_once(run.stdout.readline))
        finally:
            run.terminate()
    # The first waits for the command to start.
    yield {"Median": duration(median(times[1:])), "Slowest": duration(max(times[1:]))}
