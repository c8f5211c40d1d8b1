"""Running models over labelled shots as `clean` would: in the order of the shots, and with their history."""

import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

import h5py

from tdgs_pipeline.cleaning.clean import clean_with_each
from tdgs_pipeline.core.atomic import refuse_existing
from tdgs_pipeline.core.errors import InputError, OutputError, TdgsWarning, UsageError
from tdgs_pipeline.core.labels import UNKNOWN, Labels
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.evaluation.inputs import LabelledInputs
from tdgs_pipeline.history.fold import History
from tdgs_pipeline.history.order import shot_order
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


def named_model(source: ModelSource, unnamed: str = "the model") -> tuple[str, Model]:
    """A model, and what to call it. The word `bundled` names the bundled one, unless a file has that name."""
    if isinstance(source, Model):
        return unnamed, source
    if source is None or (str(source) == BUNDLED and not Path(source).is_file()):
        return BUNDLED, load_model()
    return str(source), load_model(source)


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


def run_trials(
    inputs: LabelledInputs, models: Sequence[Model], *, alone: bool, jobs: int | None, device: str, fingerprints: bool
) -> Iterator[Trial]:
    """The trials of the arrays that have labels, the earliest first. Those without still add to the history."""
    judge = partial(_judged, models, device, fingerprints)
    judged = inputs.map(judge, jobs, str(resolve_device(device)))
    trials = _in_order(Trial(results, array.labels, fingerprint) for array, (results, fingerprint) in judged)
    labelled = 0
    for trial in trials if alone else with_history(trials, len(models)):
        if (trial.labels.incorrect != UNKNOWN).any():
            labelled += 1
            yield trial
    if not inputs.arrays:
        raise InputError("No shots were found that could be read.")
    if not labelled:
        raise InputError("None of the shots has labels. Store them as /incorrect, or name a CSV file with `labels=`.")
    if labelled < inputs.arrays:
        left_out = f"{inputs.arrays - labelled:,} of {inputs.arrays:,} arrays"
        warnings.warn(f"The figures leave out {left_out} for having no labels.", TdgsWarning, stacklevel=3)


def with_history(trials: Iterable[Trial], models: int) -> Iterator[Trial]:
    """Each model has a history of its own. A bare array, with no shot id, has no place in one and stays alone."""
    histories = [History() for _ in range(models)]
    for trial in trials:
        if trial.results[0].shot:
            trial = trial._replace(results=list(map(History.judge, histories, trial.results)))
        yield trial


def _judged(models: Sequence[Model], device: str, fingerprints: bool, shot: Shot) -> tuple[list[Result], str]:
    results = [replace(result, source=None) for result in clean_with_each(shot, models, device=device)]
    return results, shot.fingerprint() if fingerprints else ""


def _in_order(trials: Iterable[Trial]) -> Iterator[Trial]:
    """The order is known only when all are read, and an archive's pair matrices outgrow memory: they wait on disk."""
    places = []
    with SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY) as waiting:
        for trial in trials:
            result = trial.results[0]
            places.append((shot_order(result.shot, result.file, result.array), waiting.tell()))
            pickle.dump(trial, waiting, pickle.HIGHEST_PROTOCOL)
        for _, place in sorted(places):
            waiting.seek(place)
            yield pickle.load(waiting)
