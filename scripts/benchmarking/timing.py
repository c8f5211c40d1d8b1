"""Wall-clock time of calls and of commands."""

import os
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

TDGS = Path(sysconfig.get_path("scripts")) / "tdgs"
ENOUGH_S = 0.5
VERY_SLOW_S = 3
MOST_REPEATS = 25


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    out: str

    @property
    def memory(self) -> str:
        return f"{self.peak_bytes / 1e6:,.0f} MB"


def time_once(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def time_call(call: Callable[[], object], enough_s: float = ENOUGH_S) -> float:
    """The median of the calls that fill `enough_s`, after one to warm up. A very slow call runs only once."""
    first = time_once(call)
    if first > VERY_SLOW_S:
        return first
    times: list[float] = []
    while sum(times) < enough_s and len(times) < MOST_REPEATS:
        times.append(time_once(call))
    return median(times)


def run_command(*command: object, **environment: str) -> Run:
    stopwatch = [sys.executable, "-I", "-S", Path(__file__).with_name("stopwatch.py")]
    words = [str(word) for word in command]
    done = subprocess.run([*stopwatch, *words], capture_output=True, text=True, env=os.environ | environment)
    if done.returncode:
        raise RuntimeError(f"{' '.join(words)} failed:\n{done.stderr}")
    *lines, figures = done.stdout.splitlines()
    seconds, peak_bytes = figures.split()
    return Run(float(seconds), int(peak_bytes), "\n".join(lines))


def run_tdgs(*arguments: object, **environment: str) -> Run:
    return run_command(TDGS, *arguments, **environment)
