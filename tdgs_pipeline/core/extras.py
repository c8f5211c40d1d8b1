"""Libraries that are installed only with an extra."""

from importlib import import_module
from typing import Any

from tdgs_pipeline.core.errors import UsageError


def from_extra(module: str, extra: str, purpose: str, error: type[Exception] = UsageError) -> Any:
    """The module, or an `error` that says how to install it."""
    try:
        return import_module(module)
    except ImportError as cause:
        raise error(f"{purpose} needs the extra `{extra}`: pip install 'tdgs-pipeline[{extra}]'.") from cause
