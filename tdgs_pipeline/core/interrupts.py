"""Where Ctrl-C and SIGTERM may end a run.

An exception from a signal handler can arrive between any two lines. There a library may turn it into another error,
as `zipfile` does, or lose it, as a finaliser does. So it is held, and raised only within `interruptible` blocks.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial


class _State(threading.local):
    """Handlers run in the main thread, so the blocks of other threads see no interrupt."""

    held: BaseException | None = None
    is_interruptible = False


_state = _State()


@contextmanager
def holding_interrupts() -> Iterator[None]:
    """The program's handlers still run at once. What they raise is held, unless it is the second time."""
    with ExitStack() as undo:
        undo.callback(allow_interrupt)
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if callable(handler := signal.getsignal(number)):
                    undo.callback(signal.signal, number, handler)
                    signal.signal(number, partial(_hold, handler))
        yield


@contextmanager
def interruptible() -> Iterator[None]:
    """For waits, and work that can be thrown away. Whatever becomes of an interrupt inside, the block ends in it."""
    earlier, _state.is_interruptible = _state.is_interruptible, True
    try:
        allow_interrupt()
        yield
    finally:
        _state.is_interruptible = earlier
        allow_interrupt()


def allow_interrupt() -> None:
    if interrupt := _state.held:
        _state.held = None
        raise interrupt from None


def end_with_parent(*_: object) -> None:
    """For a worker process, which would otherwise wait for ever after its run is killed."""
    threading.Thread(target=_exit_after_parent, daemon=True).start()


def _exit_after_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _hold(handler: Callable[..., object], *arguments: object) -> None:
    try:
        handler(*arguments)
    except BaseException as interrupt:
        is_second, _state.held = _state.held is not None, interrupt
        if is_second or _state.is_interruptible:
            raise
