import csv
import json
import subprocess
import sys
import time
from functools import partial

import h5py
import numpy as np
import pytest

CHANNELS, SAMPLES = 8, 300
STALLING = """
import time
from tdgs_pipeline.campaign import pipeline
from tdgs_pipeline.cli.clean_printer import Printer
from tdgs_pipeline.cli.main import main
pipeline.COMMIT_INTERVAL_S = 0
Printer.show = lambda *_: (print(flush=True), time.sleep(600))
main()
"""


@pytest.fixture(scope="session")
def write_shot():
    """Write a plain shot in which one channel is constant, which any model finds incorrect."""

    def write(path, dead=2, names=None, group="/"):
        time_s = 0.1 + np.arange(SAMPLES) / 1000
        rng = np.random.default_rng(dead)
        plasma = 2 + np.sin(40 * time_s) + np.cumsum(rng.normal(0, 0.1, SAMPLES))
        signals = np.outer(np.linspace(1, 1.5, CHANNELS), plasma) + rng.normal(0, 0.01, (CHANNELS, SAMPLES))
        signals[dead] = 0
        path.parent.mkdir(parents=True, exist_ok=True)
        with h5py.File(path, "w" if group == "/" else "a") as file:
            place = file.require_group(group)
            place["signals"], place["time"] = signals.astype(np.float32), time_s
            place["channels"] = names or [f"ch{row + 1}" for row in range(CHANNELS)]
        return path

    return write


@pytest.fixture
def shots(tmp_path, write_shot):
    """A folder with the shots 100 to 103, whose constant channels are the rows 0 to 3."""
    for row in range(4):
        write_shot(tmp_path / "shots" / f"{100 + row}.h5", dead=row)
    return tmp_path / "shots"


@pytest.fixture(scope="session")
def many_shots(tmp_path_factory, write_shot):
    folder = tmp_path_factory.mktemp("many")
    for number in range(30):
        write_shot(folder / f"{1000 + number}.h5", dead=number % CHANNELS)
    return folder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def csv_rows(out):
    def read():
        with (out / "verdicts.csv").open(newline="", encoding="utf-8") as stream:
            return list(csv.DictReader(stream))

    return read


@pytest.fixture
def clean_json(tdgs_command):
    """Run `tdgs clean --json`; what it returns has the `records` too."""

    def run(*arguments):
        done = tdgs_command("clean", *arguments, "--json")
        done.records = [json.loads(line) for line in done.out.splitlines()]
        return done

    return run


@pytest.fixture
def start():
    """Start `python ARGUMENTS`, to be killed at the end of the test if it is still there."""
    processes = []

    def run(*arguments, **options):
        processes.append(subprocess.Popen([sys.executable, *map(str, arguments)], text=True, **options))
        return processes[-1]

    yield run
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def start_clean(start):
    return partial(start, "-c", "from tdgs_pipeline.cli.main import main; main()", "clean")


@pytest.fixture
def stalled_clean(start):
    """Start `tdgs clean`, and return once it has stalled in telling its first outcome."""

    def run(*arguments):
        process = start("-c", STALLING, "clean", *arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        process.stdout.readline()
        return process

    return run


@pytest.fixture(scope="session")
def wait_until():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.005)

    return wait
