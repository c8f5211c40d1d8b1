"""Measure models on labelled shots."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, overload

from tdgs_pipeline.core.errors import TdgsWarning
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.core.words import counted
from tdgs_pipeline.evaluation.assessment import Assessment, Evaluation
from tdgs_pipeline.evaluation.confusion import Confusion
from tdgs_pipeline.evaluation.inputs import LabelledInputs, OnError, Shots
from tdgs_pipeline.evaluation.select import selection_shots
from tdgs_pipeline.evaluation.tally import Tally
from tdgs_pipeline.evaluation.trials import Models, ModelSource, common_reading, named_models, run_trials
from tdgs_pipeline.similarity.model import Model


@overload
def evaluate(shots: Shots | LabelledInputs, model: ModelSource = None, **options: Any) -> Evaluation: ...


@overload
def evaluate(
    shots: Shots | LabelledInputs,
    model: list[ModelSource] | tuple[ModelSource, ...] | Mapping[str, Model],
    **options: Any,
) -> list[Evaluation]: ...


def evaluate(  # type: ignore[misc]
    shots: Shots | LabelledInputs,
    model: Models = None,
    *,
    rule: str | None = None,
    degree: float | None = None,
    alone: bool = False,
    reading: Reading | None = None,
    labels: Path | str | None = None,
    unlisted: str | None = None,
    jobs: int | None = None,
    device: str = "auto",
    on_error: OnError = None,
) -> Evaluation | list[Evaluation]:
    """Clean labelled shots as `clean_files` does, and compare verdicts and pairs with the labels.

    Parameters
    ----------
    shots
        Files or folders; LabelledShots; or (signals, incorrect) pairs, with 1 for incorrect, 0 for correct and -1
        for unknown.
    model
        A model or its file; by default the bundled one. `rule` and `degree` override its own. A list of models, or
        a mapping from names to models, gives a list of evaluations.
    alone
        Judge each shot by itself, without the history of those before it.
    reading, labels, unlisted
        How files are read (by default as the model's training shots were), a CSV file of labels, and whether the
        channels absent from it are "correct" or "unknown".
    jobs
        The number of processes that read and judge files; by default one per core.
    on_error
        Gets the error of each input that fails, and the rest go on. Without it, the error is raised.
    """
    models = {
        name: each.with_operating_point(each.operating_point.overridden(rule, degree))
        for name, each in named_models(model).items()
    }
    inputs = LabelledInputs.of(shots, reading or common_reading(models), labels, unlisted, on_error)
    assessments = [Assessment() for _ in models]
    with run_trials(inputs, models, alone=alone, jobs=jobs, device=device) as trials:
        for trial in trials:
            for assessment, result in zip(assessments, trial.results, strict=True):
                assessment.add(result, trial.labels, trial.fingerprint)
    evaluations = []
    for (name, each), assessment in zip(models.items(), assessments, strict=True):
        if caution := _optimism(name, each, assessment.tallies):
            warnings.warn(caution, TdgsWarning, stacklevel=2)
        history = not alone and any(tally.shot for tally in assessment.tallies)
        evaluation = assessment.finish(name)
        evaluations.append(replace(evaluation, history=history, warning=caution, failed=tuple(inputs.failures)))
    return evaluations[0] if isinstance(model, Model | Path | str | None) else evaluations


def _optimism(name: str, model: Model, tallies: Sequence[Tally]) -> str | None:
    """What to say of a model that has met some of these shots."""
    trained_on = sum(each.fingerprint in model.training_shots for each in tallies)
    met = model.training_shots | selection_shots(model)
    new = [each.confusion() for each in tallies if each.fingerprint not in met]
    if len(new) == len(tallies):
        return None
    selected_on = len(tallies) - len(new) - trained_on
    sets = " or ".join(["training"] * bool(trained_on) + ["selection"] * bool(selected_on))
    arrays = f"{len(tallies) - len(new):,} of these {counted(len(tallies), 'array')}"
    others = f" On the other {len(new):,} it {Confusion.total(new).in_words()}." if new else ""
    return f"{name} had {arrays} in its {sets} set, so its figures are optimistic.{others}"
