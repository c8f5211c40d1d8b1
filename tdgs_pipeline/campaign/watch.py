"""Waiting for shots to appear in folders, and for their files to be complete."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tdgs_pipeline.campaign.changes import Changes
from tdgs_pipeline.campaign.folder import Folder
from tdgs_pipeline.core.errors import InputError, UsageError
from tdgs_pipeline.core.interrupts import interruptible
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.reading.formats.opening import SUFFIXES, is_pattern, is_store
from tdgs_pipeline.reading.inputs import Input, LocalInput
from tdgs_pipeline.reading.search import find_inputs
from tdgs_pipeline.reading.shots import is_skipped

TICK_S = 0.1
# How long an input must stay unchanged before it is judged, and before it is reported as bad.
QUIET_S, QUIET_IF_BAD_S = 0.6, 5.0
OLD_S = 60.0


@dataclass
class _Pending:
    source: Input
    stamp: str | None
    changed_at: float
    quiet_s: float = QUIET_S


class Watcher:
    def __init__(self, paths: Sequence[str], reading: Reading, out: Folder) -> None:
        self._reading, self._out = reading, out
        self._roots = [Path(path) for path in paths]
        for root in self._roots:
            if not root.is_dir() or is_store(root):
                raise UsageError(f"`watch=True` takes folders in which shots will appear, and {root} is none.")
        self._changes = Changes(self._roots)
        self._pending: dict[str, _Pending] = {}
        self._handled: dict[str, str | None] = {}

    def follow(self, found: Sequence[Input], clean: Callable[[Sequence[Input]], object]) -> None:
        """Hand over the inputs that were `found`, and then each new one once it is complete, until interrupted."""
        with suppress(KeyboardInterrupt):
            # Older files are not opened twice. Should one be incomplete, its next change brings it back.
            old = [source for source in found if _age_s(source) > OLD_S]
            self._handled = {source.identity: source.stamp() for source in old}
            clean(old)
            while True:
                with interruptible():
                    self._consider(self._changed_inputs())
                    complete = self._complete()
                if complete:
                    clean(complete)

    def close(self) -> None:
        self._changes.close()

    def _changed_inputs(self) -> list[Input]:
        time.sleep(TICK_S)
        changed = list(filter(None, map(self._input_at, self._changes.paths())))
        for root in self._changes.renew():
            with suppress(InputError, OSError):  # It is gone again, and will be searched when it is back.
                found = find_inputs(root, self._reading).inputs
                changed += [source for source in found if source.stamp() != self._handled.get(source.identity)]
        return changed

    def _input_at(self, path: Path) -> Input | None:
        """The input that a search would find at, or above, a path."""
        for root in filter(path.is_relative_to, self._roots):
            place = root
            for name in path.relative_to(root).parts:
                place /= name
                if name.startswith("."):
                    break
                if is_store(place) if place.is_dir() else place.suffix.lower() in SUFFIXES:
                    return LocalInput(str(place), named=False)
        return None

    def _consider(self, inputs: Iterable[Input]) -> None:
        for source in inputs:
            if source.identity not in self._pending and not self._out.holds_as_output(source.identity):
                self._pending[source.identity] = _Pending(source, source.stamp(), time.monotonic())

    def _complete(self) -> list[Input]:
        complete = []
        for identity, pending in list(self._pending.items()):
            stamp = pending.source.stamp()
            # A file may have become a part of an IMAS or Zarr folder since.
            is_input = self._input_at(Path(pending.source.address)) == pending.source
            if not is_input or stamp is None or stamp == self._handled.get(identity):
                del self._pending[identity]
            elif stamp != pending.stamp:
                self._pending[identity] = _Pending(pending.source, stamp, time.monotonic())
            elif (quiet_s := time.monotonic() - pending.changed_at) >= pending.quiet_s:
                pending.quiet_s = self._quiet_needed(pending.source, quiet_s)
                if quiet_s >= pending.quiet_s:
                    self._handled[identity] = self._pending.pop(identity).stamp
                    complete.append(pending.source)
        return complete

    def _quiet_needed(self, source: Input, quiet_s: float) -> float:
        if quiet_s < OLD_S and self._changes.is_being_written(Path(source.address)):
            return quiet_s + TICK_S
        try:
            contents = source.open(self._reading)
            if contents.is_growing:
                return quiet_s + QUIET_S
            if not is_skipped(source, contents):
                return QUIET_S
            # It may be one channel of an array that has a file for each.
            beside = find_inputs(Path(source.address).parent, self._reading).inputs
            self._consider(other for other in beside if is_pattern(Path(other.address)))
            return QUIET_IF_BAD_S
        except Exception as error:
            return quiet_s + QUIET_S if "is locked by" in str(error) else QUIET_IF_BAD_S


def _age_s(source: Input) -> float:
    try:
        return time.time() - Path(source.address).stat().st_ctime
    except OSError:
        return 0
