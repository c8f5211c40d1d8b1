"""Measure a model on labelled shots."""

from pathlib import Path

from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.evaluation.assessment import Evaluation, assess
from tdgs_pipeline.evaluation.trials import ModelSource, OnError, Shots, labelled_shots, named_model, run_trials


def evaluate(
    shots: Shots,
    model: ModelSource = None,
    *,
    rule: str | None = None,
    degree: float | None = None,
    reading: Reading | None = None,
    labels: Path | str | None = None,
    unlisted: str | None = None,
    device: str = "auto",
    on_error: OnError = None,
) -> Evaluation:
    """Clean labelled shots, and compare pairs and verdicts with the labels.

    Parameters
    ----------
    shots
        Files or folders; LabelledShots; or (signals, incorrect) pairs, with 1 for incorrect, 0 for correct and -1
        for unknown.
    model
        A model or its file; by default the bundled one. `rule` and `degree` override its own.
    reading, labels, unlisted
        How files are read (by default as the model's training shots were), a CSV file of labels, and whether the
        channels absent from it are "correct" or "unknown".
    on_error
        Gets the error of each input that fails, and the rest go on. Without it, the error is raised.
    """
    name, loaded = named_model(model)
    loaded = loaded.with_operating_point(loaded.operating_point.overridden(rule, degree))
    labelled = labelled_shots(shots, reading or loaded.reading, labels, unlisted, on_error)
    trials = run_trials(labelled, {name: loaded}, device, on_error)
    return assess(((results[name], truth) for results, truth in trials), name)
