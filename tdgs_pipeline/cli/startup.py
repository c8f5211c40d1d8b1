"""The start and the end of a command."""

import gc
import signal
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


class _Terminated(KeyboardInterrupt):
    pass


@contextmanager
def interrupted_by_sigterm() -> Iterator[None]:
    """A batch system's SIGTERM ends the block as Ctrl-C does, so that finished work is saved."""

    def interrupt(*_: object) -> None:
        raise _Terminated

    earlier = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    except _Terminated:
        sys.exit(128 + signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, earlier)
