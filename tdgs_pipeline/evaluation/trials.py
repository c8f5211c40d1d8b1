"""Running models over labelled shots, one shot in memory at a time."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from tdgs_pipeline.cleaning.clean import clean_with_each
from tdgs_pipeline.core.atomic import refuse_existing
from tdgs_pipeline.core.errors import InputError, OutputError, TdgsError, TdgsWarning, UsageError
from tdgs_pipeline.core.labels import CORRECT, INCORRECT, UNKNOWN, LabelledShot, Labels
from tdgs_pipeline.core.protection import protect_inputs
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.labels.labelled import read_labelled
from tdgs_pipeline.reading.memory import as_shot
from tdgs_pipeline.reading.search import PathOrPaths, find_inputs
from tdgs_pipeline.similarity.model import Model, load_model

Shots = PathOrPaths | LabelledShot | Shot | Iterable[Any]
ModelSource = Model | Path | str | None
OnError = Callable[[TdgsError], object] | None

BUNDLED = "bundled"


def named_model(source: ModelSource, unnamed: str = "the model") -> tuple[str, Model]:
    """A model, and what to call it. The word `bundled` names the bundled one, unless a file has that name."""
    if isinstance(source, Model):
        return unnamed, source
    if source is None or (str(source) == BUNDLED and not Path(source).is_file()):
        return BUNDLED, load_model()
    return str(source), load_model(source)


def check_model_output(out: Path | str, force: bool) -> None:
    """An HDF5 file may hold the samples behind an input's links, or be the first of `--out shots/*.h5`."""
    if Path(out).is_file() and h5py.is_hdf5(out):
        raise OutputError(f"{out}: is an HDF5 file, which a model never replaces. Name another file.")
    refuse_existing(Path(out), force)


def labelled_shots(
    shots: Shots,
    reading: Reading | None,
    labels: Path | str | None,
    unlisted: str | None,
    on_error: OnError,
    out: Path | str | None = None,
) -> Iterator[LabelledShot]:
    """Shots from paths or from memory, with unknown labels where they have none. `out` must not be among the files."""
    items: Iterator[Any] = iter([shots] if isinstance(shots, str | os.PathLike | LabelledShot | Shot) else shots)
    first = next(items, None)
    if isinstance(first, str | os.PathLike):
        paths = [first, *items]
        if out is not None:
            protect_inputs(out, [labels, *(source.path for source in find_inputs(paths).inputs)])
        yield from read_labelled(paths, reading, labels, unlisted, on_error)
    elif first is not None:
        if labels is not None or unlisted is not None:
            raise UsageError("A label file applies only to shots that are read from paths.")
        for labelled in map(_labelled, chain([first], items)):
            protect_inputs(out, [labelled.shot.file])
            yield labelled


def run_trials(
    shots: Iterable[LabelledShot], models: Mapping[str, Model], device: str, on_error: OnError
) -> Iterator[tuple[dict[str, Result], Labels]]:
    """Each model's result on each array that has labels. Warns of arrays without, and of those a model trained on."""
    unlabelled = judged = 0
    trained_on: Counter[str] = Counter()
    for labelled in shots:
        if (labelled.labels.incorrect == UNKNOWN).all():
            unlabelled += 1
            continue
        try:
            results = dict(
                zip(models, clean_with_each(labelled.shot, list(models.values()), device=device), strict=True)
            )
            fingerprint = labelled.shot.fingerprint() if any(own.training_shots for own in models.values()) else None
        except InputError as error:
            if on_error is None:
                raise
            on_error(error)
            continue
        judged += 1
        trained_on.update(name for name, model in models.items() if fingerprint in model.training_shots)
        yield results, labelled.labels

    if not judged and unlabelled:
        raise InputError("None of the shots has labels. Store them as /incorrect, or name a CSV file with --labels.")
    if not judged:
        raise InputError("No shots were found that could be read.")
    if unlabelled:
        _warn(f"Left out {unlabelled:,} of {judged + unlabelled:,} arrays for having no labels.")
    for name, count in trained_on.items():
        _warn(f"{name} had {count:,} of these {judged:,} arrays in its training set, so its figures are optimistic.")


def _labelled(item: Any) -> LabelledShot:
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
    return LabelledShot(shot, Labels(truth.astype(np.int8), labels.faults, labels.spans_s))


def _warn(message: str) -> None:
    warnings.warn(message, TdgsWarning, stacklevel=2)
