"""Select a model and its operating point by what a task fears."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tdgs_pipeline.core.errors import UsageError
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.evaluation.choice import Choice, choose_tallied
from tdgs_pipeline.evaluation.preference import Preference
from tdgs_pipeline.evaluation.tally import Tally, tally
from tdgs_pipeline.evaluation.trials import (
    ModelSource,
    OnError,
    Shots,
    check_model_output,
    labelled_shots,
    named_model,
    run_trials,
)
from tdgs_pipeline.similarity.model import Model

Models = ModelSource | Sequence[ModelSource] | Mapping[str, Model]


@dataclass(frozen=True)
class Selection:
    """The winning model, which carries its operating point, and the search that chose it."""

    model: Model
    choice: Choice


def select(
    shots: Shots,
    models: Models = None,
    *,
    prefer: str,
    require: str | Iterable[str] | None = None,
    by_closed_form: bool = False,
    out: Path | str | None = None,
    force: bool = False,
    reading: Reading | None = None,
    labels: Path | str | None = None,
    unlisted: str | None = None,
    device: str = "auto",
    on_error: OnError = None,
) -> Selection:
    """Search models x degree x cut for the highest preferred measure under the floors.

    Raises FloorsNotMet, and writes nothing, when no option qualifies. The parameters not listed are `evaluate`'s.

    Parameters
    ----------
    models
        Models or their files, or a mapping from names to models; by default the bundled one.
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
    reading = reading or common_reading(stored_readings(rivals))
    labelled = labelled_shots(shots, reading, labels, unlisted, on_error, out)
    tallies: dict[str, list[Tally]] = {name: [] for name in rivals}
    for results, truth in run_trials(labelled, rivals, device, on_error):
        for name, result in results.items():
            tallies[name].append(tally(result, truth))
    choice = choose_tallied(tallies, preference, by_closed_form=by_closed_form)
    winner = rivals[choice.winner.candidate].with_operating_point(choice.winner.point, selection=choice.summary())
    winner = replace(winner, reading=reading)
    if out is not None:
        winner.save(out)
    return Selection(winner, choice)


def named_models(models: Models) -> Mapping[str, Model]:
    if isinstance(models, Mapping):
        return models or named_models(None)
    sources = [models] if models is None or isinstance(models, Model | Path | str) else list(models) or [None]
    return dict(named_model(source, f"model {number}") for number, source in enumerate(sources, 1))


def stored_readings(models: Mapping[str, Model]) -> list[Reading | None]:
    """The readings that the models were trained with, or one None if none of them overrides anything."""
    return [model.reading for model in models.values() if model.reading not in (None, Reading())] or [None]


def common_reading(readings: Sequence[Reading | None]) -> Reading | None:
    if any(reading != readings[0] for reading in readings):
        raise UsageError(
            "The models were trained with different ways of reading shots, but must be compared on the same samples. "
            "Give one with --signals, --window or --machine."
        )
    return readings[0]
