"""Keeping outputs off inputs."""

import os
from collections.abc import Iterable
from pathlib import Path

from tdgs_pipeline.core.errors import OutputError


def protect_inputs(output: Path | str | None, inputs: Iterable[Path | str | None]) -> None:
    """Refuse an output that is one of the inputs under any name, or lies in one that is an IMAS or Zarr folder."""
    if output is None:
        return
    real = Path(os.path.realpath(output))
    places = set(map(_identity, (real, *real.parents))) - {None}
    for source in filter(None, inputs):
        if _identity(source) in places:
            raise OutputError(f"{output}: would change the input {source}. Name another place.")


def _identity(path: Path | str) -> tuple[int, int] | None:
    try:
        state = Path(path).stat()
    except OSError:
        return None
    return state.st_dev, state.st_ino
