"""A laboratory's own list of correct and incorrect channels."""

import hashlib
import warnings
from pathlib import Path

from tdgs_pipeline.core.errors import TdgsError, TdgsWarning
from tdgs_pipeline.core.labels import LabelledShot, Labels
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.shot import Forgotten, Shot
from tdgs_pipeline.core.timebase import UniformTime
from tdgs_pipeline.labels.file import LabelFile


class KnownList:
    """A label file that says nothing of the channels it leaves out. `digest` changes when the file does."""

    def __init__(self, path: Path | str) -> None:
        self._path = Path(path)
        self._file = LabelFile(self._path, "unknown", ())
        self.digest = self._last_tried = self._digest_now()

    def refresh(self) -> None:
        """Follow an edit made while shots are watched. One that spoils the file must not end the watch."""
        try:
            if (digest := self._digest_now()) != self._last_tried:
                self._last_tried = digest
                self._file, self.digest = LabelFile(self._path, "unknown", ()), digest
        except (TdgsError, OSError) as error:
            warnings.warn(f"The list is used as it was before. {error}", TdgsWarning, stacklevel=2)

    def labels_of(self, result: Result) -> Labels:
        count = len(result.channels)
        samples = Forgotten((count, 0))
        names = Shot(samples, UniformTime(), result.channels, id=result.shot, array=result.array, file=result.file)
        return self._file.applied_to([LabelledShot(names, Labels.unknown(count))])[0].labels

    def finish(self) -> None:
        """Refuse a channel that none of its shots has, and warn of rows that were not used."""
        self._file.finish()

    def _digest_now(self) -> str:
        return hashlib.sha256(self._path.read_bytes()).hexdigest()
