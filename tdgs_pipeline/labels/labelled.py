"""Shots with what is known to be true of their channels."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tdgs_pipeline.core.checksums import channel_checksums
from tdgs_pipeline.core.errors import TdgsError, UsageError
from tdgs_pipeline.core.labels import LabelledShot
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.labels.file import LabelFile
from tdgs_pipeline.reading.search import PathOrPaths, find_inputs
from tdgs_pipeline.reading.shots import open_input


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
        Is given the error of each input or array that cannot be read, in place of raising it.
    """
    if unlisted is not None and labels is None:
        raise UsageError("`unlisted=` says what the channels absent from a CSV are, so it needs `labels=`.")
    reading = reading or Reading()
    inputs = find_inputs(paths, reading).inputs
    table = None if labels is None else LabelFile(Path(labels), unlisted, (source.address for source in inputs))
    for source in inputs:
        contents, shots = None, []
        with _reported_to(on_error):
            contents = open_input(source, reading)
        for array in contents.arrays if contents else ():
            with _reported_to(on_error):
                shot = array.read()
                checksums = channel_checksums(shot) if table and table.wants_checksums else None
                shots.append(LabelledShot(shot, array.labels(), checksums))
        yield from table.applied_to(shots) if table else shots
    if table:
        table.finish()


@contextmanager
def _reported_to(on_error: Callable[[TdgsError], object] | None) -> Iterator[None]:
    try:
        yield
    except TdgsError as error:
        if on_error is None:
            raise
        on_error(error)
