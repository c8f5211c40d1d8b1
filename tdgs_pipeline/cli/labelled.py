"""Reading labelled shots for a command: with progress, and going on past an input that fails."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from typer import Exit

from tdgs_pipeline.cli.progress import Progress
from tdgs_pipeline.cli.terminal import tell
from tdgs_pipeline.core.errors import InputError
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.core.words import counted
from tdgs_pipeline.evaluation.inputs import LabelledInputs


@contextmanager
def labelled_inputs(
    paths: Sequence[Path | str], reading: Reading | None, labels: Path | None, unlisted: str | None
) -> Iterator[LabelledInputs]:
    """Each failure is told as it comes, and makes the command exit with status 1 once the block is done."""
    progress = Progress()
    inputs = LabelledInputs(paths, reading, labels, unlisted, lambda error: tell(f"error: {error}"), progress.update)
    try:
        with progress:
            yield inputs
    except InputError:
        if inputs.arrays or not inputs.failures:  # Otherwise the causes have been told.
            raise
    if inputs.skipped:
        tell(f"Skipped {counted(inputs.skipped, 'unrelated file')}.")
    if inputs.failures:
        raise Exit(1)
