"""Running models over labelled shots as `clean` would: in the order of the shots, and with their history."""

import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any, NamedTuple

import h5py
import numpy as np

from tdgs_pipeline.cleaning.clean import clean_with_each
from tdgs_pipeline.core.atomic import refuse_existing
from tdgs_pipeline.core.errors import InputError, OutputError, TdgsWarning, UsageError
from tdgs_pipeline.core.labels import UNKNOWN, Labels
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.settings import OperatingPoint
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.core.verdict import Verdict
from tdgs_pipeline.evaluation.confusion import Confusion
from tdgs_pipeline.evaluation.inputs import LabelledInputs
from tdgs_pipeline.evaluation.tally import Tally, tally
from tdgs_pipeline.history.fold import History
from tdgs_pipeline.history.place import shot_order
from tdgs_pipeline.judging import flagged_over
from tdgs_pipeline.similarity.device import resolve_device
from tdgs_pipeline.similarity.model import Model, load_model

ModelSource = Model | Path | str | None
Models = ModelSource | Sequence[ModelSource] | Mapping[str, Model]

BUNDLED = "bundled"
_MOST_BYTES_IN_MEMORY = 1 << 27


class Trial(NamedTuple):
    """Each model's result on one array, its labels, and the `Shot.fingerprint` of its samples."""

    results: Sequence[Result]
    labels: Labels
    fingerprint: str = ""

    @property
    def is_labelled(self) -> bool:
        return bool((self.labels.incorrect != UNKNOWN).any())


@dataclass(frozen=True)
class Trials:
    """The trials of the models `names`, as `clean` would judge them.

    Attributes
    ----------
    judged_alone
        The earliest first. It can be gone through again.
    left_out
        The fingerprints of arrays that, like those without labels, only add to the history.
    """

    names: Sequence[str]
    judged_alone: Iterable[Trial]
    alone: bool
    left_out: frozenset[str] = frozenset()

    def __iter__(self) -> Iterator[Trial]:
        trials = self.judged_alone if self.alone else with_history(self.judged_alone, len(self.names))
        return (trial for trial in trials if trial.is_labelled and trial.fingerprint not in self.left_out)

    @cached_property
    def tallies(self) -> dict[str, list[Tally]]:
        tallies: dict[str, list[Tally]] = {name: [] for name in self.names}
        for trial in self:
            for kept, result in zip(tallies.values(), trial.results, strict=True):
                kept.append(tally(result, trial.labels, fingerprint=trial.fingerprint))
        return tallies

    def confusion(self, name: str) -> Confusion:
        return Confusion.total(each.confusion() for each in self.tallies[name])

    def tallies_at(self, name: str, point: OperatingPoint) -> list[Tally]:
        """Of one model at another point. Its history is followed anew, since what that learns depends on verdicts."""
        place = self.names.index(name)
        moved = (trial._replace(results=[_moved(trial.results[place], point)]) for trial in self.judged_alone)
        return replace(self, names=[name], judged_alone=moved).tallies[name]


def named_model(source: ModelSource, unnamed: str = "the model") -> tuple[str, Model]:
    """A model, and what to call it."""
    if isinstance(source, Model):
        return unnamed, source
    return str(source or BUNDLED), load_model(source)


def named_models(models: Models) -> dict[str, Model]:
    if isinstance(models, Mapping) and models:
        return dict(models)
    if isinstance(models, Model | Path | str) or not models:
        return dict([named_model(models or None)])  # type: ignore[arg-type]
    return dict(named_model(source, f"model {number}") for number, source in enumerate(models, 1))


def common_reading(
    models: Mapping[str, Model], overridden: Callable[[Reading | None], Reading | None] = lambda stored: stored
) -> Reading | None:
    """How the models' training shots were read, once `overridden`. A model that says nothing of it agrees to any."""
    stored = [model.reading for model in models.values() if model.reading not in (None, Reading())]
    readings = list(map(overridden, stored)) or [overridden(None)]
    if any(reading != readings[0] for reading in readings):
        raise UsageError(
            "The models were trained with different ways of reading shots, but must be compared on the same samples. "
            "Give one with `reading=`."
        )
    return readings[0]


def check_model_output(out: Path | str, force: bool) -> None:
    """An HDF5 file may hold the samples behind an input's links, or be the first of `--out shots/*.h5`."""
    if Path(out).is_file() and h5py.is_hdf5(out):
        raise OutputError(f"{out}: is an HDF5 file, which a model never replaces. Name another file.")
    refuse_existing(Path(out), force)


@contextmanager
def run_trials(
    inputs: LabelledInputs, models: Mapping[str, Model], *, alone: bool, jobs: int | None, device: str
) -> Iterator[Trials]:
    """Each model judges each array once. Raises InputError if none has labels."""
    judged = inputs.map(partial(_judged, list(models.values()), device), jobs, str(resolve_device(device)))
    with SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY) as file:
        spool, unlabelled = _Spool(file), 0
        for array, (results, fingerprint) in judged:
            spool.add(trial := Trial(results, array.labels, fingerprint))
            unlabelled += not trial.is_labelled
        if not inputs.arrays:
            raise InputError("No shots were found that could be read.")
        if unlabelled == inputs.arrays:
            raise InputError("None of the shots has labels. Store them as /incorrect, or name a CSV with `labels=`.")
        if unlabelled:
            message = f"The figures leave out {unlabelled:,} of {inputs.arrays:,} arrays for having no labels."
            warnings.warn(message, TdgsWarning, stacklevel=4)
        yield Trials(list(models), spool, alone)


def with_history(trials: Iterable[Trial], models: int) -> Iterator[Trial]:
    """Each model has a history of its own. A bare array, with no shot id, has no place in one and stays alone."""
    histories = [History() for _ in range(models)]
    for trial in trials:
        if trial.results[0].shot:
            trial = trial._replace(results=list(map(History.judge, histories, trial.results)))
        yield trial


def _judged(models: Sequence[Model], device: str, shot: Shot) -> tuple[list[Result], str]:
    return [replace(result, source=None) for result in clean_with_each(shot, models, device=device)], shot.fingerprint()


def _moved(result: Result, point: OperatingPoint) -> Result:
    """Judged again from its pairs. Without the samples, a channel that is newly flagged gets no finding."""
    flagged = flagged_over(result, [point.degree], [point.cut])[0, 0]
    verdicts, findings = list(result.verdicts), list(result.findings)
    for row in np.flatnonzero(flagged != result.flagged).tolist():
        verdicts[row], findings[row] = Verdict.INCORRECT if flagged[row] else Verdict.CORRECT, ()
    return replace(result, verdicts=tuple(verdicts), findings=tuple(findings), operating_point=point)


class _Spool:
    """Trials wait in a file of our own: their order is known only when all are read, and their pairs outgrow memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._places: list[tuple[Any, int]] = []

    def add(self, trial: Trial) -> None:
        result = trial.results[0]
        self._places.append((shot_order(result.shot, result.file, result.array), self._file.tell()))
        pickle.dump(trial, self._file, pickle.HIGHEST_PROTOCOL)

    def __iter__(self) -> Iterator[Trial]:
        for _, place in sorted(self._places):
            self._file.seek(place)
            yield pickle.load(self._file)
