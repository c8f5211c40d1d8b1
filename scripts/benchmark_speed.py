"""Time every feature, through the command line and through Python, beside the peers. Prints Markdown tables.

Run it on an idle machine, with the extras `dev` and `benchmark`. docs/speed.md describes the method.
"""

import argparse
import os
import platform
import secrets
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

from benchmarking.campaigns import campaigns, history_cost, one_more_shot, short_shots, watching
from benchmarking.evaluating import evaluating
from benchmarking.features import features, training
from benchmarking.in_memory import beside_peers, on_gpu
from benchmarking.large_files import large_files
from benchmarking.layouts import layouts
from benchmarking.long_records import monitor, storages
from benchmarking.reading import reading
from benchmarking.second_look import second_look
from benchmarking.sources import sources
from benchmarking.start_up import start_up
from benchmarking.tables import print_table
from benchmarking.workbench import Workbench

# Each section yields the rows of one table, and its docstring is the title.
SECTIONS = {
    "memory": beside_peers,
    "storages": storages,
    "monitor": monitor,
    "startup": start_up,
    "large": large_files,
    "campaign": campaigns,
    "short": short_shots,
    "evaluate": evaluating,
    "look": second_look,
    "history": history_cost,
    "append": one_more_shot,
    "watch": watching,
    "layouts": layouts,
    "reading": reading,
    "sources": sources,
    "features": features,
    "train": training,
    "gpu": on_gpu,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}; by default all")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="by default, new inputs every run")
    parser.add_argument("--shrink", type=int, default=1, metavar="N", help="inputs N times smaller, for a quick look")
    parser.add_argument("--scratch", type=Path, metavar="DIR", help="a folder on a disk with 10 GB free")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"unknown sections {sorted(unknown)}; choose from {', '.join(SECTIONS)}")

    libraries = ", ".join(f"{name} {version(name)}" for name in ("torch", "numpy", "h5py", "mne", "pyprep"))
    print(f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}, {libraries}.")
    print(f"Seed {arguments.seed}.")
    for name in arguments.sections or SECTIONS:
        started = time.perf_counter()
        with tempfile.TemporaryDirectory(dir=arguments.scratch) as folder:
            section = SECTIONS[name]
            print_table(section.__doc__, section(Workbench(Path(folder), arguments.seed, arguments.shrink)))
        print(f"({name} took {time.perf_counter() - started:.0f} s)", file=sys.stderr)


if __name__ == "__main__":
    main()
