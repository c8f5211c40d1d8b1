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

from tdgs_pipeline.core.errors import OutputError, TdgsWarning, UsageError
from tdgs_pipeline.core.protection import protect_inputs
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.evaluation.choice import Choice, choose
from tdgs_pipeline.evaluation.confusion import Confusion
from tdgs_pipeline.evaluation.preference import Preference
from tdgs_pipeline.evaluation.trials import ModelSource, OnError, Shots, check_model_output, labelled_shots, named_model
from tdgs_pipeline.similarity.device import resolve_device
from tdgs_pipeline.similarity.model import Architecture, Model
from tdgs_pipeline.training.checkpoints import Checkpoints
from tdgs_pipeline.training.fitting import Fitting
from tdgs_pipeline.training.habit_learning import learn_habits
from tdgs_pipeline.training.own_cases import OwnCases
from tdgs_pipeline.training.own_shots import Member, prepare, split
from tdgs_pipeline.training.settings import TrainingSettings, load_settings
from tdgs_pipeline.training.simulated_cases import simulated_case
from tdgs_pipeline.training.validation import Check, run_checks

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
    choice
        The search for an operating point, if there was a preference.
    """

    model: Model
    chosen: str
    figures: Mapping[str, Mapping[str, Confusion]]
    choice: Choice | None


def train(
    shots: Shots | None = None,
    out: Path | str | None = None,
    *,
    start: ModelSource = None,
    config: TrainingSettings | Path | str | None = None,
    prefer: str | None = None,
    require: str | Iterable[str] | None = None,
    seed: int = 0,
    resume: bool = False,
    force: bool = False,
    reading: Reading | None = None,
    labels: Path | str | None = None,
    unlisted: str | None = None,
    device: str = "auto",
    progress: bool = False,
    on_error: OnError = None,
) -> Training:
    """Adapt a model to `shots`, of which all, some or no channels are labelled; without shots, use the simulator.

    The starting model is kept unless the trained one makes fewer errors on held-out shots. The parameters not listed
    are `select`'s.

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
    rng = np.random.default_rng(seed)
    training: list[Member] = []
    held_out: list[Member] = []
    if shots is not None:
        given = labelled_shots(shots, reading, labels, unlisted, on_error, out)
        members = prepare(given, settings.most_shots, starting or named_model(None)[1], device, on_error)
        training, held_out = split(members, settings.held_out_share, rng)
    if starting and (known := sum(each.given.shot.fingerprint() in starting.training_shots for each in held_out)):
        arrays = f"{known:,} of the {len(held_out):,} held-out arrays"
        warnings.warn(f"The starting model was trained on {arrays}, so the check favours it.", TdgsWarning, 2)

    model = _untrained(settings, starting, training, reading, seed)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) if out is None else Path(f"{out}.checkpoints")
        checkpoints = Checkpoints(folder, _signature(model, training))
        _check_checkpoints(checkpoints, resume, force)
        own = [member.own for member in training]
        draw_case = OwnCases.of(own, settings.simulated_share) if own else simulated_case
        Fitting(model, draw_case, settings, seed, checkpoints, progress).run(where)

        candidates = {STARTING: replace(starting, reading=reading)} if starting else {}
        for finished in reversed(checkpoints.rounds() if preference else [settings.rounds]):
            name = TRAINED if finished == settings.rounds else f"model of round {finished}"
            candidates[name] = replace(model, classifier=deepcopy(model.classifier))
            candidates[name].classifier.load_state_dict(checkpoints.weights(finished))
        with warnings.catch_warnings():
            # A held-out array may be of a kind that no training shot had.
            warnings.simplefilter("ignore", TdgsWarning)
            checks = run_checks(candidates, held_out or training, bool(held_out), rng, device)
        outcome = _conclude(candidates, checks, preference)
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
        raise UsageError("--require sets the floors of a preference, so it needs --prefer.")
    if start is not None and settings.architecture:
        raise UsageError("The config names an architecture, which starts from scratch. Drop that key, or --from.")
    if not 0 <= seed < 2**63:
        raise UsageError(f"The seed must be a whole number from 0 to 2^63 - 1, not {seed}.")
    if device.type == "cuda" and settings.devices > torch.cuda.device_count():
        raise UsageError(f"The config asks for {settings.devices} devices, and there are {torch.cuda.device_count()}.")
    if out is not None:
        check_model_output(out, force)
    elif resume:
        raise UsageError("Checkpoints lie beside the output, so resuming needs `out`.")


def _check_checkpoints(checkpoints: Checkpoints, resume: bool, force: bool) -> None:
    if checkpoints.rounds() and not resume:
        if not force:
            raise OutputError(f"{checkpoints.folder}: holds an unfinished run. Use --resume, or --force to start anew.")
        checkpoints.remove()
    checkpoints.create()


def _untrained(
    settings: TrainingSettings, starting: Model | None, training: Sequence[Member], reading: Reading | None, seed: int
) -> Model:
    """The model to be, with the weights that training starts from."""
    provenance: dict[str, Any] = {
        "settings": settings.model_dump(mode="json"),
        "seed": seed,
        "started_from": starting and starting.fingerprint,
        "shots": [member.given.shot.id for member in training],
        "versions": {name: version(name) for name in ("tdgs-pipeline", "torch")},
    }
    if starting is None:
        architecture = settings.architecture or Architecture()
        starting = Model(architecture, architecture.build(seed))
    return replace(
        starting,
        operating_point=settings.operating_point or starting.operating_point,
        habits=learn_habits([member.own for member in training]) or starting.habits,
        reading=reading,
        training_shots=starting.training_shots | {member.given.shot.fingerprint() for member in training},
        provenance=provenance,
    )


def _signature(model: Model, training: Sequence[Member]) -> str:
    labels = [member.own.labels.tolist() for member in training]
    identity = [model.provenance | {"versions": None}, sorted(model.training_shots), repr(model.reading), labels]
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()


def _conclude(candidates: Mapping[str, Model], checks: Sequence[Check], preference: Preference | None) -> Training:
    """Labels decide. Where they cannot tell two models apart, planted faults do, and then the starting model wins."""
    figures = {check.basis: {name: check.confusion(name) for name in candidates} for check in checks}
    ranked = sorted(candidates, key=lambda name: [counts[name].errors for counts in figures.values()])
    chosen, choice = ranked[0], None
    model = candidates[chosen]
    if preference:
        # A preference needs channels of both kinds.
        check = next((each for each in checks if None not in each.confusion(chosen).measures[::2]), checks[-1])
        choice = choose({name: check.judged[name] for name in ranked}, preference)
        chosen = choice.winner.candidate
        model = candidates[chosen].with_operating_point(choice.winner.point, selection=choice.summary())
    if chosen != STARTING:
        held_out = {basis: counts[chosen]._asdict() for basis, counts in figures.items()}
        model = replace(model, provenance=model.provenance | {"held_out": held_out})
    return Training(model, chosen, figures, choice)
