"""The output folder: where each output lies, and how runs take turns in it."""

import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLease, Timeout

from tdgs_pipeline.cleaning import copies
from tdgs_pipeline.core.atomic import reporting_failure
from tdgs_pipeline.reading.inputs import digest

RESULT, PAGE, IMAS = "results", "report", "imas"
WRITABLE = (*copies.KINDS, IMAS)
FROM_SAMPLES = (*WRITABLE, PAGE)
# At up to 4 bytes each, these leave room for the digest in a file name of 255 bytes.
_NAME_CHARACTERS = 56
# A lease is refreshed every few seconds. This leaves room for hosts whose clocks differ.
_ABANDONED_S = 600


@dataclass(frozen=True)
class Folder:
    """What `--out` names. Any number of processes and runs may use it at once."""

    root: Path

    @property
    def state(self) -> Path:
        return self.root / ".tdgs"

    @property
    def verdicts(self) -> Path:
        return self.root / "verdicts.csv"

    @property
    def campaign_page(self) -> Path:
        return self.root / "report.html"

    def output(self, kind: str, file: str, shot: str, array: str) -> Path:
        stem = Path(file).stem
        if kind == IMAS:
            suffix = ".nc" if Path(file).suffix.lower() in (".nc", ".nc4", ".cdf") else ""
            return self.root / kind / f"{_readable(stem)}-{digest(file)}{suffix}"
        words = [stem, "" if shot in stem else shot, "" if array == "/signals" else array]
        suffix = {RESULT: ".h5", PAGE: ".html"}.get(kind, f".{kind}.h5")
        return self.root / kind / f"{_readable(' '.join(words))}-{digest([file, shot, array])}{suffix}"

    def holds_as_output(self, file: str) -> bool:
        return file.startswith(self._output_places)

    @contextmanager
    def locked(self, name: str = "folder") -> Iterator[None]:
        """Have the folder's shared files to oneself."""
        with reporting_failure(self.root), self._lock(self.state / "locks" / name):
            yield

    @contextmanager
    def staging(self) -> Iterator["Folder"]:
        """A folder of this run's own, in which outputs are made. Those of runs that were killed are removed."""
        place = self.state / "runs" / secrets.token_hex(8)
        with self.locked():
            for other in self._runs():
                if not self._is_alive(other):
                    self._remove_run(other)
            alive = self._lock(place)
            alive.acquire()
        try:
            with reporting_failure(self.root):
                place.mkdir()
            yield Folder(place)
        finally:
            alive.release()
            self._remove_run(place)

    @contextmanager
    def marked_as_judging(self, staging: "Folder") -> Iterator[None]:
        with reporting_failure(self.root):
            (mark := staging.root / "judging").touch()
        try:
            yield
        finally:
            mark.unlink(missing_ok=True)

    def has_judging_runs(self) -> bool:
        with self.locked():
            return any((place / "judging").exists() and self._is_alive(place) for place in self._runs())

    def _runs(self) -> list[Path]:
        return [place for place in (self.state / "runs").glob("*") if place.is_dir()]

    def _is_alive(self, place: Path) -> bool:
        lock = self._lock(place)
        try:
            with lock.acquire(blocking=False):
                return False
        except Timeout:
            with suppress(FileNotFoundError):
                return self._has_flock or time.time() - Path(lock.lock_file).stat().st_mtime < _ABANDONED_S
            return False

    def _remove_run(self, place: Path) -> None:
        shutil.rmtree(place, ignore_errors=True)
        with suppress(OSError):
            Path(self._lock(place).lock_file).unlink()

    def _lock(self, path: Path) -> BaseFileLock:
        return FileLock(f"{path}.lock") if self._has_flock else SoftFileLease(f"{path}.lease")

    @cached_property
    def _has_flock(self) -> bool:
        """NFS without lockd, Lustre without its mount option and Cray's DVS each refuse it with another error."""
        try:
            with FileLock(self.state / "locks" / "probe.lock", blocking=False, fallback_to_soft=False):
                return True
        except Timeout:
            return True
        except (OSError, NotImplementedError):
            return False

    @cached_property
    def _output_places(self) -> tuple[str, ...]:
        places = (*(kind + os.sep for kind in (RESULT, *FROM_SAMPLES)), self.verdicts.name, self.campaign_page.name)
        return tuple(f"{self.root.resolve()}{os.sep}{place}" for place in places)


def _readable(text: str) -> str:
    """The part of a file name that is for people. The digest beside it keeps names apart."""
    return "_".join(re.findall(r"[^\W_]+", text))[:_NAME_CHARACTERS] or "shot"
