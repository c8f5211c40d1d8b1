"""What is done to each input, the same in this process, in a local worker and on a cluster."""

import warnings
from collections.abc import Iterable
from dataclasses import replace

from tdgs_pipeline.campaign.job import Job, Outcome
from tdgs_pipeline.campaign.stored import Stored
from tdgs_pipeline.cleaning.clean import clean
from tdgs_pipeline.core.errors import TdgsError, TdgsWarning
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.reading.search import Input
from tdgs_pipeline.reading.shots import open_input


def clean_input(job: Job, source: Input) -> Outcome:
    """Judge every array of one input, or take its finished results from the folder. Failures become `errors`."""
    try:
        stored = job.folder and Stored(job, job.folder, source)
        if stored and (resumed := stored.resume()):
            return resumed
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", TdgsWarning)
            contents = open_input(source, job.reading)
            if contents is None:
                return Outcome()
            if stored:
                stored.depend_on(contents.linked)
            outcome = _judge(job, source, (entry.shot for entry in contents.entries))
        outcome = replace(outcome, warnings=tuple(dict.fromkeys(str(warning.message) for warning in caught)))
        if stored and outcome.results:
            stored.save(outcome)
    except Exception as error:
        return Outcome(errors=(_describe(source, error),))
    # Without its samples a result lets its file close, and can travel between processes.
    return replace(outcome, results=tuple(replace(result, source=None) for result in outcome.results))


def _judge(job: Job, source: Input, shots: Iterable[Shot]) -> Outcome:
    results, errors = [], []
    for shot in shots:
        try:
            results.append(clean(shot, job.model, degree=job.operating_point.degree, device=job.device))
        except TdgsError as error:
            errors.append(_describe(source, error))
    return Outcome(tuple(results), tuple(errors))


def _describe(source: Input, error: Exception) -> str:
    """One line that names the input. An error that we did not foresee keeps its type, so that it can be reported."""
    cause = str(error) if isinstance(error, TdgsError) else " ".join(f"{type(error).__name__}: {error}".split())
    return cause if cause.startswith(str(source.path)) else f"{source.path}: {cause}"
