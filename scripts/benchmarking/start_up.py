"""What a command costs before it has any work to do."""

import sys
from collections.abc import Iterator
from statistics import median

from benchmarking.tables import duration
from benchmarking.timing import TDGS, run_command
from benchmarking.workbench import Workbench

ROUNDS = 5


def start_up(bench: Workbench) -> Iterator[dict]:
    """Start-up"""
    commands = {
        '`python -c "import torch"`': (sys.executable, "-c", "import torch"),
        "`tdgs --help`": (TDGS, "--help"),
        "`tdgs clean`, one small shot": (TDGS, "clean", bench.campaign(1)),
    }
    # The commands take turns, so that a change in the machine's load reaches them all.
    rounds = [[run_command(*command) for command in commands.values()] for _ in range(ROUNDS)]
    times = [median(run.seconds for run in runs) for runs in zip(*rounds, strict=True)]
    for name, seconds, run in zip(commands, times, rounds[-1], strict=True):
        yield {
            "Command": name,
            "Time": duration(seconds),
            "Over importing torch": f"{seconds / times[0]:.2f}",
            "Peak memory": run.memory,
        }
