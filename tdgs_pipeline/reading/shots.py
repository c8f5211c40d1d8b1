"""Inputs to shots."""

import warnings
from pathlib import Path

from tdgs_pipeline.core.errors import InputError, TdgsWarning
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.reading.contents import Contents
from tdgs_pipeline.reading.inputs import Input
from tdgs_pipeline.reading.search import find_inputs


def read_shots(path: Path | str, reading: Reading | None = None) -> list[Shot]:
    """Every array of channels in a file, in a folder, or at a remote address.

    Samples are read on demand, and the file stays open for as long as a shot refers to it.

    Raises
    ------
    InputError
        If the file cannot be read, or holds no array of channels.
    """
    opened = (open_input(source, reading or Reading()) for source in find_inputs(path, reading).inputs)
    if shots := [array.read() for contents in opened if contents for array in contents.arrays]:
        return shots
    raise InputError(f"{path}: holds no shots.")


def open_input(source: Input, reading: Reading) -> Contents | None:
    """The contents, with their doubts as warnings. None for an input that a search should skip."""
    contents = source.open(reading)
    if is_skipped(source, contents):
        return None
    for doubt in contents.doubts:
        warnings.warn(f"{source.address}: {doubt}", TdgsWarning, stacklevel=3)
    return contents


def is_skipped(source: Input, contents: Contents) -> bool:
    """Whether a search passes the input over. Raises InputError for one that should hold arrays, and has none."""
    if not source.named and contents.is_unrelated:
        return True
    if contents.problem:
        raise InputError(f"{source.address}: {contents.problem}")
    return False
