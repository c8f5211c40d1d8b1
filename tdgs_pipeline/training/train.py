"""Train a model: on a user's shots, on the simulator, or on both."""

import hashlib
import json
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tdgs_pipeline.core.atomic import protect_inputs
from tdgs_pipeline.core.errors import OutputError, TdgsWarning, UsageError
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.evaluation.choice import Choice, Preference, choose
from tdgs_pipeline.evaluation.confusion import Confusion
from tdgs_pipeline.evaluation.inputs import LabelledInputs, OnError, Shots
from tdgs_pipeline.evaluation.select import as_chosen
from tdgs_pipeline.evaluation.trials import ModelSource, check_model_output, named_model
from tdgs_pipeline.similarity.device import resolve_device
from tdgs_pipeline.similarity.model import Architecture, Model
from tdgs_pipeline.training.checkpoints import Checkpoints
from tdgs_pipeline.training.device_shots import DeviceShots
from tdgs_pipeline.training.fitting import Fitting
from tdgs_pipeline.training.habit_learning import learn_habits
from tdgs_pipeline.training.prepared import PreparedArray, held_out_arrays, prepare
from tdgs_pipeline.training.settings import TrainingSettings, load_settings
from tdgs_pipeline.training.simulated_cases import simulated_case
from tdgs_pipeline.training.validation import Checks, label_checks, planted_check

STARTING, TRAINED = "starting model", "trained model"


@dataclass(frozen=True)
class Training:
    """The outcome of `train`.

    Attributes
    ----------
    chosen
        Which candidate `model` is: the trained model, an earlier round of it, or the starting model.
    figures
        For each basis of truth, the confusion counts of each candidate on the held-out shots.
    basis
        The first of those, or the one that the search ran on.
    choice
        The search for an operating point, if there was a preference.
    """

    model: Model
    chosen: str
    figures: Mapping[str, Mapping[str, Confusion]]
    basis: str
    choice: Choice | None


def train(
    shots: Shots | LabelledInputs | None = None,
    out: Path | str | None = None,
    *,
    start: ModelSource = None,
    config: TrainingSettings | Path | str | None = None,
    prefer: str | None = None,
    require: str | Iterable[str] | None = None,
    seed: int = 0,
    resume: bool = False,
    force: bool = False,
    alone: bool = False,
    reading: Reading | None = None,
    labels: Path | str | None = None,
    unlisted: str | None = None,
    device: str = "auto",
    progress: bool = False,
    on_error: OnError = None,
) -> Training:
    """Adapt a model to `shots`, of which all, some or no channels are labelled; without shots, use the simulator.

    The starting model is kept unless the trained one makes fewer errors on the latest shots, which are held out.
    The parameters not listed are `select`'s.

    Parameters
    ----------
    start
        The model to continue from; by default the bundled one.
    config
        A YAML file, or the name of a packaged one. One that names an architecture trains from scratch.
    resume
        Go on from the checkpoints that an interrupted run left beside `out`.
    """
    settings, where = load_settings(config), resolve_device(device)
    preference = None if prefer is None else Preference.parse(prefer, require)
    protect_inputs(out, [None if isinstance(config, TrainingSettings) else config])
    _check_call(settings, where, out, start, bool(require and not prefer), seed, resume, force)
    starting = None if settings.architecture else named_model(start)[1]
    reading = reading or (starting.reading if starting else None)
    arrays: list[PreparedArray] = []
    held_out: list[PreparedArray] = []
    inputs = LabelledInputs.of(() if shots is None else shots, reading, labels, unlisted, on_error)
    if shots is not None:
        inputs.protect(out)
        arrays = prepare(inputs, settings.most_shots, starting or named_model(None)[1])
        held_out = held_out_arrays(arrays, settings.held_out_share)
    training = [array for array in arrays if array not in held_out]
    if starting and (known := sum(array.fingerprint in starting.training_shots for array in held_out)):
        share = f"{known:,} of the {len(held_out):,} held-out arrays"
        warnings.warn(f"The starting model was trained on {share}, so the check favours it.", TdgsWarning, 2)

    model = _untrained(settings, starting, training, reading, seed)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) if out is None else Path(f"{out}.checkpoints")
        checkpoints = Checkpoints(folder, _signature(model, training))
        _check_checkpoints(checkpoints, resume, force)
        draw_shot = DeviceShots.of(training, settings.simulated_share) if training else simulated_case
        Fitting(model, draw_shot, settings, seed, checkpoints, progress).run(where)

        candidates = {STARTING: replace(starting, reading=reading)} if starting else {}
        for finished in reversed(checkpoints.rounds() if preference else [settings.rounds]):
            name = TRAINED if finished == settings.rounds else f"model of round {finished}"
            candidates[name] = replace(model, classifier=deepcopy(model.classifier))
            candidates[name].classifier.load_state_dict(checkpoints.weights(finished, settings.averaged_rounds))
        with warnings.catch_warnings():
            # A held-out array may be of a kind that no training shot had.
            warnings.simplefilter("ignore", TdgsWarning)
            on_labels = label_checks(candidates, inputs, arrays, held_out, alone)
            on_planted = planted_check(candidates, arrays, held_out, np.random.default_rng(seed))
        outcome = _conclude(candidates, on_labels, on_planted, preference)
        if out is not None:
            outcome.model.save(out)
        checkpoints.remove()
    return outcome


def _check_call(
    settings: TrainingSettings,
    device: torch.device,
    out: Path | str | None,
    start: ModelSource,
    floors_alone: bool,
    seed: int,
    resume: bool,
    force: bool,
) -> None:
    if floors_alone:
        raise UsageError("`require=` sets the floors of a preference, so it needs `prefer=`.")
    if start is not None and settings.architecture:
        raise UsageError("The config names an architecture, which starts from scratch. Drop that key, or `start=`.")
    if not 0 <= seed < 2**63:
        raise UsageError(f"The seed must be a whole number from 0 to 2^63 - 1, not {seed}.")
    if device.type == "cuda" and settings.devices > torch.cuda.device_count():
        raise UsageError(f"The config asks for {settings.devices} devices, and there are {torch.cuda.device_count()}.")
    if out is not None:
        check_model_output(out, force)
    elif resume:
        raise UsageError("Checkpoints lie beside the output, so resuming needs `out=`.")


def _check_checkpoints(checkpoints: Checkpoints, resume: bool, force: bool) -> None:
    if checkpoints.rounds() and not resume:
        if not force:
            raise OutputError(
                f"{checkpoints.folder}: holds an unfinished run. Use `resume=True`, or `force=True` to start anew."
            )
        checkpoints.remove()
    checkpoints.create()


def _untrained(
    settings: TrainingSettings,
    starting: Model | None,
    training: Sequence[PreparedArray],
    reading: Reading | None,
    seed: int,
) -> Model:
    """The model to be, with the weights that training starts from."""
    provenance: dict[str, Any] = {
        "settings": settings.model_dump(mode="json"),
        "seed": seed,
        "started_from": starting and starting.fingerprint,
        "shots": [array.shot.id for array in training],
        "versions": {name: version(name) for name in ("tdgs-pipeline", "torch")},
    }
    if starting is None:
        architecture = settings.architecture or Architecture()
        starting = Model(architecture, architecture.build(seed))
    return replace(
        starting,
        operating_point=settings.operating_point or starting.operating_point,
        habits=learn_habits(training) or starting.habits,
        reading=reading,
        training_shots=starting.training_shots | {array.fingerprint for array in training},
        provenance=provenance,
    )


def _signature(model: Model, training: Sequence[PreparedArray]) -> str:
    labels = [array.labels.tolist() for array in training]
    identity = [model.provenance | {"versions": None}, sorted(model.training_shots), repr(model.reading), labels]
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()


def _conclude(
    candidates: Mapping[str, Model], on_labels: Checks, on_planted: Checks, preference: Preference | None
) -> Training:
    """Labels decide. Where they cannot tell two models apart, planted faults do, and then the starting model wins."""
    checks = on_labels | on_planted
    figures = {basis: {name: trials.confusion(name) for name in candidates} for basis, trials in checks.items()}

    def errors(name: str) -> list[int]:
        return [sum(figures[basis][name].errors for basis in bases) for bases in (on_labels, on_planted)]

    ranked = sorted(candidates, key=errors)
    chosen, basis, choice = ranked[0], next(iter(checks)), None
    model = candidates[chosen]
    if preference:
        if not (figures[basis][chosen].faulty and figures[basis][chosen].healthy):
            [basis] = on_planted
        tallies = {name: checks[basis].tallies[name] for name in ranked}
        choice = choose(tallies, preference, before=next(iter(candidates)), tallies_at=checks[basis].tallies_at)
        chosen = choice.winner.candidate
        model = as_chosen(candidates[chosen], choice)
    if chosen != STARTING:
        held_out = {basis: counts[chosen]._asdict() for basis, counts in figures.items()}
        model = replace(model, provenance=model.provenance | {"held_out": held_out})
    return Training(model, chosen, figures, basis, choice)
