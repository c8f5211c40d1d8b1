"""Count errors on labelled shots beside the peers, and on simulated stress cases. Prints Markdown tables.

The peers come with the extra `benchmark`. docs/accuracy.md describes the method.
"""

import argparse
import sys
from pathlib import Path

from benchmarking.comparison import compare
from benchmarking.learning import learn
from benchmarking.stress import stress
from benchmarking.tables import print_table

import tdgs_pipeline as tdgs
from tdgs_pipeline.cli.reading_flags import ReadingFlags
from tdgs_pipeline.core.errors import InputError
from tdgs_pipeline.core.labels import UNKNOWN, LabelledShot
from tdgs_pipeline.labels.labelled import read_labelled


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="labelled shots; one table for each")
    parser.add_argument("--model", action="append", default=[], type=Path, help="a model beside the bundled one")
    parser.add_argument("--no-peers", action="store_true", help="leave out pyprep, MNE and PyOD")
    parser.add_argument("--train-first", type=int, metavar="N", help="also train on N shots and test on the rest")
    parser.add_argument("--stress", type=int, nargs="?", const=450, metavar="SHOTS", help="run the stress cases")
    reading = parser.add_argument_group("reading, as in tdgs evaluate")
    reading.add_argument("--signals", action="append", metavar="GLOB")
    reading.add_argument("--window", metavar="T0:T1")
    reading.add_argument("--machine", type=Path, metavar="YAML")
    reading.add_argument("--labels", type=Path, metavar="CSV")
    reading.add_argument("--unlisted", choices=("correct", "unknown"))
    arguments = parser.parse_args()
    if not arguments.folders and not arguments.stress:
        parser.error("name a folder of labelled shots, or use --stress")
    return arguments


def labelled_shots(folder: Path, arguments: argparse.Namespace) -> list[LabelledShot]:
    reading = ReadingFlags(arguments.signals, arguments.window, arguments.machine).over()
    found = read_labelled([folder], reading, arguments.labels, arguments.unlisted)
    shots = [labelled for labelled in found if (labelled.labels.incorrect != UNKNOWN).any()]
    if not shots:
        raise InputError(f"{folder}: holds no labelled shot.")
    if arguments.train_first is not None and not 0 < arguments.train_first < len(shots):
        raise InputError(f"{folder}: has {len(shots)} labelled shots, and --train-first must leave some on each side.")
    return shots


def main() -> None:
    arguments = parse_arguments()
    models = {"bundled": tdgs.load_model()} | {str(path): tdgs.load_model(path) for path in arguments.model}
    for folder in arguments.folders:
        shots = labelled_shots(folder, arguments)
        print_table(folder.resolve().name, compare(shots, models, with_peers=not arguments.no_peers))
        if first := arguments.train_first:
            title = f"{folder.resolve().name}: trained on the first {first}, tested on the last {len(shots) - first}"
            print_table(title, learn(shots[:first], shots[first:]))
    if arguments.stress:
        for name, model in models.items():
            print_table(f"Stress cases, {name}", stress(model, arguments.stress))


if __name__ == "__main__":
    try:
        main()
    except tdgs.TdgsError as error:
        sys.exit(f"error: {error}")
