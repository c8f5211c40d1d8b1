"""Shots with what is known to be true of their channels."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from tdgs_pipeline.core.errors import TdgsError, UsageError
from tdgs_pipeline.core.labels import UNKNOWN, LabelledShot
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.labels.file import LabelFile
from tdgs_pipeline.reading.contents import Entry
from tdgs_pipeline.reading.search import PathOrPaths, find_inputs
from tdgs_pipeline.reading.shots import open_input
from tdgs_pipeline.reading.stored_labels import stored_labels


def read_labelled(
    paths: PathOrPaths,
    reading: Reading | None = None,
    labels: Path | str | None = None,
    unlisted: str | None = None,
    on_error: Callable[[TdgsError], object] | None = None,
) -> Iterator[LabelledShot]:
    """Every shot under `paths`, with its labels; those of an unlabelled shot are all unknown.

    Parameters
    ----------
    labels
        A CSV that overrides the labels in the shots' files. A fault in it is always raised; a channel that no shot
        has is known, and raised, only after the last shot.
    unlisted
        "correct" or "unknown": what the channels are that the CSV does not list.
    on_error
        Is given the error of each input that cannot be read, and the others go on. Without it the error is raised.
    """
    if unlisted is not None and labels is None:
        raise UsageError("--unlisted says what the channels absent from a CSV are, so it needs --labels.")
    reading = reading or Reading()
    inputs = find_inputs(paths).inputs
    table = None if labels is None else LabelFile(Path(labels), unlisted, (source.path for source in inputs))
    for source in inputs:
        try:
            if (contents := open_input(source, reading)) is None:
                continue
            shots = [LabelledShot(own.shot, stored_labels(own, contents.around, reading)) for own in contents.entries]
        except TdgsError as error:
            if on_error is None:
                raise
            on_error(error)
            continue
        yield from map(_without_skipped, table.applied_to(shots) if table else shots, contents.entries)
    if table:
        table.finish()


def _without_skipped(labelled: LabelledShot, entry: Entry) -> LabelledShot:
    """A skipped channel is read as missing, which must count neither as a find nor as a false alarm."""
    if not entry.skipped:
        return labelled
    incorrect = np.where(np.isin(entry.rows, list(entry.skipped)), UNKNOWN, labelled.labels.incorrect)
    return replace(labelled, labels=replace(labelled.labels, incorrect=incorrect.astype(np.int8)))
