"""Files to shots."""

import warnings
from pathlib import Path

from tdgs_pipeline.core.errors import InputError, TdgsWarning
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.reading.contents import Contents, open_contents
from tdgs_pipeline.reading.search import Input


def read_shots(path: Path | str, reading: Reading | None = None) -> list[Shot]:
    """Every array of channels in a file, or in an IMAS or Zarr folder.

    Samples are read on demand, and the file stays open for as long as a shot refers to it.

    Raises
    ------
    InputError
        If the file cannot be read, or holds no array of channels.
    """
    contents = open_input(Input(Path(path)), reading or Reading())
    return [entry.shot for entry in contents.entries] if contents else []


def open_input(source: Input, reading: Reading) -> Contents | None:
    """The contents, with their doubts as warnings. None for an input that a search should skip."""
    contents = open_contents(source.path, reading)
    if not source.named and contents.is_unrelated:
        return None
    if contents.problem:
        raise InputError(f"{source.path}: {contents.problem}")
    for doubt in contents.doubts:
        warnings.warn(f"{source.path}: {doubt}", TdgsWarning, stacklevel=3)
    return contents
