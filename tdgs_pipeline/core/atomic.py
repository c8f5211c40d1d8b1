"""Writes that either happen whole or not at all."""

import secrets
from collections.abc import Iterator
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
