"""Many small shots: one job, two jobs, a Dask cluster, and a run with nothing left to do."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarking.tables import duration
from benchmarking.timing import Run, run_tdgs
from benchmarking.workbench import Workbench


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
