"""Reading labelled shots for a command: with progress, and going on past an input that fails."""

from collections.abc import Iterator
from pathlib import Path

from typer import Exit

from tdgs_pipeline.cli.progress import Progress
from tdgs_pipeline.cli.terminal import tell
from tdgs_pipeline.core.errors import TdgsError
from tdgs_pipeline.core.labels import LabelledShot
from tdgs_pipeline.core.protection import protect_inputs
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.labels.labelled import read_labelled
from tdgs_pipeline.reading.search import find_inputs


class LabelledInputs:
    def __init__(self, paths: list[Path], labels: Path | None, unlisted: str | None) -> None:
        self._paths, self._labels, self._unlisted = paths, labels, unlisted
        self._search = find_inputs(paths)
        self._progress = Progress()
        self._failed = False

    def protect(self, output: Path, *settings: Path | None) -> None:
        """Refuse an output that is a shot file, the label file or a file of settings."""
        protect_inputs(output, [self._labels, *settings, *(source.path for source in self._search.inputs)])

    def read(self, reading: Reading | None) -> Iterator[LabelledShot]:
        files: set[str] = set()
        unreadable = 0

        def refuse(error: TdgsError) -> None:
            nonlocal unreadable
            unreadable += 1
            self.fail(error)

        for labelled in read_labelled(self._paths, reading, self._labels, self._unlisted, refuse):
            self._progress.update(len(files) + unreadable, len(self._search.inputs))
            files.add(labelled.shot.file)
            yield labelled
        self._progress.close()
        if not files:
            self.exit_if_any_failed()
        if skipped := self._search.skipped + max(len(self._search.inputs) - len(files) - unreadable, 0):
            tell(f"Skipped {skipped:,} unrelated file{'s' * (skipped != 1)}.")

    def fail(self, error: TdgsError) -> None:
        self._failed = True
        self._progress.close()
        tell(f"error: {error}")

    def exit_if_any_failed(self) -> None:
        if self._failed:
            raise Exit(1)
