"""Keeping NumPy's threads out of the way of PyTorch's."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache

from threadpoolctl import ThreadpoolController


@contextmanager
def one_numpy_thread() -> Iterator[None]:
    """Our products in NumPy are small, and after each its threads would spin on the cores that PyTorch needs.

    The limit holds for the whole process, and only the thread that set it can lift it. So only the main thread sets it.
    """
    is_main = threading.current_thread() is threading.main_thread()
    with _numpy_pools().limit(limits=1) if is_main else nullcontext():
        yield


@cache
def _numpy_pools() -> ThreadpoolController:
    """A library that uses OpenMP shares its threads with PyTorch."""
    return ThreadpoolController().select(threading_layer="pthreads")
