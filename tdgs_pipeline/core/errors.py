"""Errors that a user can act on. Each message is one line: where, what, and what next."""

from importlib import import_module
from typing import Any


class TdgsError(Exception):
    """The base of every error that the package raises on purpose."""


class InputError(TdgsError, ValueError):
    """A shot, a label file or an array cannot be used."""


class SettingsError(TdgsError, ValueError):
    """A config or machine file cannot be used."""


class ModelError(TdgsError, ValueError):
    """A model file cannot be used."""


class OutputError(TdgsError, OSError):
    """An output cannot be written, or would replace something that must be kept."""


class UsageError(TdgsError, ValueError):
    """The call itself is wrong. The command line exits with status 2."""


class TdgsWarning(UserWarning):
    """The work went on, but the user should know this."""


def from_extra(module: str, extra: str, purpose: str, error: type[Exception] = UsageError) -> Any:
    """The module, or an `error` that says how to install it."""
    try:
        return import_module(module)
    except ImportError as cause:
        raise error(f"{purpose} needs the extra `{extra}`: pip install 'tdgs-pipeline[{extra}]'.") from cause
