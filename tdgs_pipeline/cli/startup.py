"""Keeping the start and the end of a command short."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing_torch() -> Iterator[None]:
    """Keep the garbage collector off what the block imports, now, in forked workers and at exit.

    Modules never become garbage, yet going over torch's takes about a third of the time of importing it.
    """
    if "torch" in sys.modules:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
