"""Which paths have changed in some folders."""

import os
import time
import warnings
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver
from watchdog.observers.polling import PollingObserver

from tdgs_pipeline.core.errors import TdgsWarning

POLL_S = 0.4


class _Handler(events.FileSystemEventHandler):
    """The paths that one observer has seen change. Linux also tells which files a program is still writing."""

    def __init__(self, changed: SimpleQueue[Path]) -> None:
        self._changed = changed
        self._open: set[Path] = set()
        self.being_written: set[Path] = set()

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        path = Path(os.fsdecode(event.dest_path or event.src_path))
        match event:
            case events.FileOpenedEvent():
                self._open.add(path)
            case events.FileClosedNoWriteEvent():
                self._open.discard(path)
            case events.FileClosedEvent() | events.FileDeletedEvent():
                self._open.discard(path)
                self.being_written.discard(path)
            case events.FileSystemEvent(is_directory=False):
                if path in self._open:
                    self.being_written.add(path)
                self._changed.put(path)


class Changes:
    """The system signals a change at once, but not one made by another host. So the folders are polled as well."""

    def __init__(self, roots: Sequence[Path]) -> None:
        self._roots = roots
        self._observed: dict[Path, tuple[int, int]] | None = None
        self._observers: list[BaseObserver] = []
        self._changed: SimpleQueue[Path] = SimpleQueue()
        self._signalled = _Handler(self._changed)

    def renew(self) -> list[Path]:
        """Start observing, also after a folder was replaced or out of reach. Returns those that then need a search."""
        present = {root: place for root in self._roots if (place := _place_of(root))}
        if present == self._observed and all(each.is_alive() for one in self._observers for each in one.emitters):
            return []
        for root in sorted(set(self._observed or ()) - set(present)):
            warnings.warn(f"{root}: is gone. It will be watched again when it is back.", TdgsWarning, stacklevel=2)
        self.close()
        self._observed, self._signalled = present, _Handler(self._changed)
        # Polling takes at most about a fifth of the time.
        polling = PollingObserver(timeout=max(POLL_S, 10 * _listing_time_s(present)))
        try:
            self._start(polling, _Handler(self._changed))
        except OSError:  # A folder went just now.
            self._observed = None
            return []
        with suppress(OSError):  # The system may have no watches left.
            self._start(Observer(), self._signalled)
        return list(present)

    def paths(self) -> set[Path]:
        """Those since the last call."""
        paths = set()
        with suppress(Empty):
            while True:
                paths.add(self._changed.get_nowait())
        return paths

    def is_being_written(self, place: Path) -> bool:
        return any(path.is_relative_to(place) for path in set(self._signalled.being_written))

    def close(self) -> None:
        while self._observers:
            self._observers.pop().stop()

    def _start(self, observer: BaseObserver, handler: _Handler) -> None:
        with ExitStack() as on_failure:
            on_failure.callback(observer.stop)
            for root in self._observed or ():
                observer.schedule(handler, str(root), recursive=True)
            observer.start()
            on_failure.pop_all()
        self._observers.append(observer)


def _place_of(folder: Path) -> tuple[int, int] | None:
    try:
        state = folder.stat()
    except OSError:
        return None
    return state.st_dev, state.st_ino


def _listing_time_s(roots: Iterable[Path]) -> float:
    started = time.monotonic()
    for root in roots:
        for folder, _, names in os.walk(root):
            for name in names:
                os.path.exists(Path(folder, name))  # noqa: PTH110
    return time.monotonic() - started
