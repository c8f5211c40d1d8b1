"""A laboratory's own list of correct and incorrect channels."""

import hashlib
from pathlib import Path

from tdgs_pipeline.core.labels import LabelledShot, Labels
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.shot import Forgotten, Shot
from tdgs_pipeline.core.timebase import UniformTime
from tdgs_pipeline.labels.file import LabelFile


class KnownList:
    """A label file that says nothing of the channels it leaves out. `digest` changes when the file does."""

    def __init__(self, path: Path | str) -> None:
        self._file = LabelFile(Path(path), "unknown", ())
        self.digest = hashlib.sha256(Path(path).read_bytes()).hexdigest()

    def labels_of(self, result: Result) -> Labels:
        count = len(result.channels)
        samples = Forgotten((count, 0))
        names = Shot(samples, UniformTime(), result.channels, id=result.shot, array=result.array, file=result.file)
        return self._file.applied_to([LabelledShot(names, Labels.unknown(count))])[0].labels

    def finish(self) -> None:
        """Refuse a channel that none of its shots has, and warn of rows that were not used."""
        self._file.finish()
