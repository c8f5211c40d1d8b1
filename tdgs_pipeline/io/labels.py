"""Shots with what is known to be true of their channels."""

from collections.abc import Callable, Iterator
from pathlib import Path

from tdgs_pipeline.core.errors import TdgsError
from tdgs_pipeline.core.labels import LabelledShot, Labels
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.io.formats.hdf5 import open_hdf5
from tdgs_pipeline.io.search import PathOrPaths, find_inputs
from tdgs_pipeline.io.shots import read_input


def read_labelled(
    paths: PathOrPaths,
    reading: Reading | None = None,
    labels: Path | str | None = None,
    unlisted: str | None = None,
    on_error: Callable[[TdgsError], object] | None = None,
) -> Iterator[LabelledShot]:
    """Every shot under `paths`, with its labels; those of an unlabelled shot are all unknown."""
    for source in find_inputs(paths).inputs:
        try:
            shots = read_input(source, reading)
        except TdgsError as error:
            if on_error is None:
                raise
            on_error(error)
            continue
        for shot in shots:
            stored = {path: node.values for path, node in open_hdf5(source.path).nodes.items()}
            known = Labels.unknown(len(shot.channels))
            if "/planted_fault" in stored:
                faults = tuple(
                    Fault(kind) if kind in list(Fault) else None for kind in stored["/planted_fault"].asstr()
                )
                known = Labels(stored["/incorrect"][()], faults, stored["/planted_span"][()])
            elif "/incorrect" in stored:
                known = Labels(stored["/incorrect"][()])
            yield LabelledShot(shot, known)
