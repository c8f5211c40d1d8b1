"""The shots of evaluate, select and train, from paths or from memory, with their labels."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tdgs_pipeline.core.atomic import protect_inputs
from tdgs_pipeline.core.checksums import channel_checksums
from tdgs_pipeline.core.errors import InputError, TdgsError, UsageError
from tdgs_pipeline.core.labels import CORRECT, INCORRECT, UNKNOWN, LabelledShot, Labels
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.core.shot import Forgotten, Shot
from tdgs_pipeline.core.timebase import UniformTime
from tdgs_pipeline.labels.file import LabelFile
from tdgs_pipeline.reading.inputs import Input
from tdgs_pipeline.reading.memory import as_shot
from tdgs_pipeline.reading.search import PathOrPaths, find_inputs
from tdgs_pipeline.sweep.parts import StoredArray
from tdgs_pipeline.sweep.sweep import Swept, sweep

T = TypeVar("T")
OnError = Callable[[TdgsError], object] | None


class LabelledArray(NamedTuple):
    """An array that has been come upon. One from a `source` holds no samples, so that its file can close."""

    shot: Shot
    labels: Labels
    source: Input | None = None


class LabelledInputs:
    """Walks the shots once. The parameters are `evaluate`'s; `progress` is given the arrays done and known.

    Attributes
    ----------
    failures
        One line for each input or array that failed.
    arrays, skipped
        How many arrays were read, and how many unrelated files were passed over.
    """

    def __init__(
        self,
        shots: "Shots",
        reading: Reading | None = None,
        labels: Path | str | None = None,
        unlisted: str | None = None,
        on_error: OnError = None,
        progress: Callable[[int, int], object] | None = None,
    ) -> None:
        self._reading, self._labels, self._on_error, self._progress = reading or Reading(), labels, on_error, progress
        self.failures: list[str] = []
        self.arrays = self.skipped = 0
        self._inputs: Sequence[Input] = []
        self._in_memory: Iterable[Any] = ()
        self._label_file: LabelFile | None = None
        self._output: Path | str | None = None
        items: Iterator[Any] = iter([shots] if isinstance(shots, str | os.PathLike | LabelledShot | Shot) else shots)
        first = next(items, None)
        if unlisted is not None and labels is None:
            raise UsageError("`unlisted=` says what the channels absent from a CSV are, so it needs `labels=`.")
        if isinstance(first, str | os.PathLike):
            search = find_inputs([first, *items], self._reading)
            self._inputs, self.skipped = search.inputs, search.skipped
            if labels is not None:
                self._label_file = LabelFile(Path(labels), unlisted, (source.address for source in self._inputs))
        elif first is not None:
            if labels is not None:
                raise UsageError("A label file applies only to shots that are read from paths.")
            self._in_memory = chain([first], items)

    @classmethod
    def of(cls, shots: "Shots | LabelledInputs", *how: Any) -> "LabelledInputs":
        return shots if isinstance(shots, cls) else cls(shots, *how)  # type: ignore[arg-type]

    def protect(self, output: Path | str | None) -> None:
        """Refuse an output that is a shot's file or the label file. Shots in memory are checked as they come."""
        self._output = output
        protect_inputs(output, [self._labels, *(source.path for source in self._inputs)])

    def map(
        self, work: Callable[[Shot], T], jobs: int | None = 1, device: str = "cpu"
    ) -> Iterator[tuple[LabelledArray, T]]:
        """Every array, with what `work` makes of it. Only files are shared among `jobs`."""
        for array, value in chain(self._from_memory(work), self._from_inputs(work, jobs, device)):
            self.arrays += 1
            yield array, value

    def revisit(self, arrays: Sequence[LabelledArray], work: Callable[[LabelledArray, Shot], T]) -> Iterator[T]:
        """Call `work` on some arrays that `map` gave, each with its samples. Files are opened again, one at a time."""
        yield from self._attempted((array for array in arrays if array.source is None), work)
        wanted = {(array.shot.file, array.shot.array): array for array in arrays if array.source is not None}

        def work_if_wanted(stored: StoredArray) -> list[T]:
            if stored.name not in names:
                return []
            shot = stored.read()
            return [work(wanted[shot.file, shot.array], shot)] if (shot.file, shot.array) in wanted else []

        names = {name for _, name in wanted}
        sources = list(dict.fromkeys(array.source for array in arrays if array.source is not None))
        for swept in self._sweep(sources, work_if_wanted, 1, "cpu"):
            yield from chain.from_iterable(swept.values)

    def _from_memory(self, work: Callable[[Shot], T]) -> Iterator[tuple[LabelledArray, T]]:
        for array, value in self._attempted(map(_labelled, self._in_memory), lambda array, shot: (array, work(shot))):
            protect_inputs(self._output, [array.shot.file])
            yield array, value

    def _attempted(self, arrays: Iterable[LabelledArray], work: Callable[[LabelledArray, Shot], T]) -> Iterator[T]:
        for array in arrays:
            try:
                yield work(array, array.shot)
            except InputError as error:
                self._fail(error)

    def _from_inputs(
        self, work: Callable[[Shot], T], jobs: int | None, device: str
    ) -> Iterator[tuple[LabelledArray, T]]:
        checksums = bool(self._label_file and self._label_file.wants_checksums)
        for swept in self._sweep(self._inputs, partial(_read_and_work, work, checksums), jobs, device):
            self.skipped += not (swept.values or swept.failures)
            shots = [labelled for labelled, _ in swept.values]
            if self._label_file and shots:
                shots = self._label_file.applied_to(shots)
            for labelled, (_, value) in zip(shots, swept.values, strict=True):
                yield LabelledArray(labelled.shot, labelled.labels, swept.source), value
        if self._label_file:
            self._label_file.finish()

    def _sweep(
        self, inputs: Sequence[Input], work: Callable[[StoredArray], T], jobs: int | None, device: str
    ) -> Iterator[Swept[T]]:
        for swept in sweep(inputs, self._reading, work, jobs=jobs, device=device, progress=self._progress):
            for failure in swept.failures:
                self._fail(InputError(failure.message))
            yield swept

    def _fail(self, error: InputError) -> None:
        if self._on_error is None:
            raise error
        if str(error) not in self.failures:
            self.failures.append(str(error))
            self._on_error(error)


Shots = PathOrPaths | LabelledShot | Shot | Iterable[Any]


def _read_and_work(work: Callable[[Shot], T], checksums: bool, stored: StoredArray) -> tuple[LabelledShot, T]:
    shot = stored.read()
    outline = replace(shot, samples=Forgotten(shot.samples.shape), time=UniformTime())
    return LabelledShot(outline, stored.labels(), channel_checksums(shot) if checksums else None), work(shot)


def _labelled(item: Any) -> LabelledArray:
    if isinstance(item, LabelledShot):
        shot, labels = item.shot, item.labels
    elif isinstance(item, tuple) and len(item) == 2:
        shot, labels = as_shot(item[0]), Labels(np.asarray(item[1]))
    elif isinstance(item, Shot) or getattr(item, "ndim", None) == 2:
        shot = as_shot(item)
        labels = Labels.unknown(len(shot.channels))
    else:
        raise UsageError("Give paths, or a list of arrays, Shots, LabelledShots or (signals, incorrect) pairs.")
    truth = np.asarray(labels.incorrect)
    if truth.shape != (len(shot.channels),) or not np.isin(truth, (INCORRECT, CORRECT, UNKNOWN)).all():
        raise InputError(f"Each of the {len(shot.channels)} channels needs one label: 1 incorrect, 0 correct or -1.")
    return LabelledArray(shot, replace(labels, incorrect=truth.astype(np.int8)))
