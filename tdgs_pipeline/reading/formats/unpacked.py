"""Samples that can only be unpacked whole. Few stay in memory, however many shots refer to their files."""

import os
import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from tdgs_pipeline.core.errors import InputError

# Beyond this, only the file that was used last is kept.
KEPT_BYTES = 128 << 20
T = TypeVar("T")

_kept: "weakref.WeakKeyDictionary[Unpacked, None]" = weakref.WeakKeyDictionary()
_lock = threading.Lock()


class Unpacked(Generic[T]):
    """What `unpack` makes of a file. It is made again if other files have since taken its room."""

    def __init__(self, file: Path, unpack: Callable[[], T], size_bytes: int) -> None:
        self._file, self._unpack, self._size_bytes = file.absolute(), unpack, size_bytes
        self._stamp = _stamp(file.stat())
        self._value: T | None = None

    def get(self) -> T:
        if (value := self._value) is not None:
            return value
        if _stamp(self._file.stat()) != self._stamp:
            raise InputError(f"{self._file}: changed while it was being read.")
        with _lock:
            others = [other for other in _kept if other._file != self._file]
            excess = sum(other._size_bytes for other in others) + self._size_bytes - KEPT_BYTES
            for other in others:
                if excess > 0:
                    other._value, excess = None, excess - other._size_bytes
                    del _kept[other]
            _kept[self] = None
        self._value = value = self._unpack()
        return value


def _stamp(state: os.stat_result) -> tuple[int, int]:
    return state.st_size, state.st_mtime_ns
