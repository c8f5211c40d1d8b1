"""Safe writes: whole or not at all, and never onto an input."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tdgs_pipeline.core.errors import OutputError, TdgsError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden path beside `path`, which takes its place once the block has succeeded."""
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with reporting_failure(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield partial
            partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


@contextmanager
def reporting_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except TdgsError:
        raise
    except OSError as error:
        raise OutputError(f"{path}: cannot be written: {error.strerror or error}.") from error


def refuse_existing(path: Path, force: bool) -> None:
    if path.is_dir():
        raise OutputError(f"{path}: is a folder. Name a file.")
    if path.exists() and not force:
        raise OutputError(f"{path}: already exists. Use `force=True` to replace it.")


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
