"""Select a model and its operating point by what a task fears."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from tdgs_pipeline.core.errors import InputError, TdgsWarning
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.core.words import counted
from tdgs_pipeline.evaluation.choice import Choice, Preference, choose
from tdgs_pipeline.evaluation.inputs import LabelledInputs, OnError, Shots
from tdgs_pipeline.evaluation.trials import Models, Trials, check_model_output, common_reading, named_models, run_trials
from tdgs_pipeline.similarity.model import Model


@dataclass(frozen=True)
class Selection:
    """The winning model, which carries its operating point, and the search that chose it."""

    model: Model
    choice: Choice


def select(
    shots: Shots | LabelledInputs,
    models: Models = None,
    *,
    prefer: str,
    require: str | Iterable[str] | None = None,
    by_closed_form: bool = False,
    out: Path | str | None = None,
    force: bool = False,
    alone: bool = False,
    reading: Reading | None = None,
    labels: Path | str | None = None,
    unlisted: str | None = None,
    jobs: int | None = None,
    device: str = "auto",
    on_error: OnError = None,
) -> Selection:
    """Choose the model and the operating point that serve a preference, and measure them on the latest shots.

    Shots that a model was trained on only add to the history. An operating point is left alone unless another
    gains beyond chance, or it breaks a floor. Raises FloorsNotMet, and writes nothing, when no option meets the
    floors. The parameters not listed are `evaluate`'s.

    Parameters
    ----------
    models
        Models or their files, or a mapping from names to models; by default the bundled one. The first is the one
        that the winner is compared with.
    prefer, require
        One of E1-E4, and floors such as "E3>=0.99". Preferring E1 or E4 sets E3 >= 0.95, and preferring E2 or E3
        sets E1 >= 0.5, unless `require` names that measure.
    by_closed_form
        Rank, and apply the floors, by the paper's closed forms in place of the measured values.
    out
        Where to write the winner. An existing file is replaced only with `force`.
    """
    preference = Preference.parse(prefer, require)
    if out is not None:
        check_model_output(out, force)
    rivals = named_models(models)
    reading = reading or common_reading(rivals)
    inputs = LabelledInputs.of(shots, reading, labels, unlisted, on_error)
    inputs.protect(out)
    trained_on = frozenset().union(*(model.training_shots for model in rivals.values()))
    with run_trials(inputs, rivals, alone=alone, jobs=jobs, device=device) as all_trials:
        trials = replace(all_trials, left_out=trained_on)
        _check_arrays(trials)
        choice = choose(trials.tallies, preference, by_closed_form=by_closed_form, tallies_at=trials.tallies_at)
    for name, model in rivals.items():
        if trials.tallies[name][-1].fingerprint in selection_shots(model):
            message = f"{name} was itself selected on the latest of these shots, so its figures are optimistic."
            warnings.warn(message, TdgsWarning, stacklevel=2)
    winner = replace(as_chosen(rivals[choice.winner.candidate], choice), reading=reading)
    if out is not None:
        winner.save(out)
    return Selection(winner, choice)


def as_chosen(model: Model, choice: Choice) -> Model:
    """The winner at its operating point, with a record of the choice and of the shots that it rests on."""
    shots = sorted(selection_shots(model) | choice.rests_on)
    return model.with_operating_point(choice.winner.point, selection=choice.summary(), selection_shots=shots)


def selection_shots(model: Model) -> frozenset[str]:
    return frozenset(model.provenance.get("selection_shots", ()))


def _check_arrays(trials: Trials) -> None:
    arrays = usable = judged = 0
    for trial in replace(trials, alone=True, left_out=frozenset()):
        arrays += 1
        if trial.fingerprint not in trials.left_out:
            usable += 1
            judged += any(result.reason is None for result in trial.results)
    if not usable:
        raise InputError(
            f"All {counted(arrays, 'labelled array')} were in a model's training set, and would flatter it. "
            "Select on other shots, best on later ones."
        )
    if not judged:
        raise InputError("None of these shots could be judged, so there is nothing to choose by.")
    if usable < arrays:
        message = f"The choice and its figures leave out {arrays - usable:,} of {arrays:,} arrays"
        warnings.warn(f"{message}, which were in a model's training set.", TdgsWarning, stacklevel=3)
