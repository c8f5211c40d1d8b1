"""Keeping NumPy's threads out of the way of PyTorch's."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock, _limits, _users = threading.Lock(), ExitStack(), 0


@contextmanager
def one_numpy_thread() -> Iterator[None]:
    """Our products in NumPy are small, and after each its threads would spin on the cores that PyTorch needs.

    The limit holds for the whole process, so it is lifted when the last thread leaves.
    """
    global _users
    with _lock:
        if not _users:
            _limits.enter_context(_numpy_pools().limit(limits=1))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limits.close()


@cache
def _numpy_pools() -> ThreadpoolController:
    """A library that uses OpenMP shares its threads with PyTorch."""
    return ThreadpoolController().select(threading_layer="pthreads")
