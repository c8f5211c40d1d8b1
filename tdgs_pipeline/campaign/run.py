"""Cleaning many files in one run."""

import warnings
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from tdgs_pipeline.campaign.distribute import distribute
from tdgs_pipeline.campaign.folder import PAGE, RESULT, Folder
from tdgs_pipeline.campaign.job import Job, Outcome
from tdgs_pipeline.campaign.overview import check_verdicts, update_campaign_page, update_verdicts
from tdgs_pipeline.campaign.task import clean_input
from tdgs_pipeline.cleaning.copies import KINDS
from tdgs_pipeline.core.errors import InputError, TdgsWarning, UsageError
from tdgs_pipeline.core.protection import protect_inputs
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.reading.search import Input, PathOrPaths, find_inputs
from tdgs_pipeline.similarity.device import resolve_device
from tdgs_pipeline.similarity.model import Model, as_model

MAX_DEFAULT_JOBS = 16
MIN_INPUTS_FOR_JOBS = 8


@dataclass
class Campaign:
    """What a run has done so far.

    Attributes
    ----------
    inputs, done, resumed
        How many inputs were found, how many of them are dealt with, and how many of those an earlier run had finished.
    skipped
        Files that a search passed over: unrelated ones, those with no array of channels, and our own outputs.
    results
        One per array, in the order of the inputs, without their `source`.
    failures
        One line per input or array that failed, naming the file and the cause.
    """

    inputs: int
    done: int = 0
    resumed: int = 0
    skipped: int = 0
    results: list[Result] = field(default_factory=list, repr=False)
    failures: list[str] = field(default_factory=list)


def clean_files(
    paths: PathOrPaths,
    model: Model | Path | str | None = None,
    *,
    out: Path | str | None = None,
    write: str | Iterable[str] = (),
    report: bool = False,
    force: bool = False,
    reading: Reading | None = None,
    rule: str | None = None,
    degree: float | None = None,
    device: str = "auto",
    jobs: int | None = None,
    scheduler: str | None = None,
    each: Callable[[Outcome, Campaign], None] | None = None,
) -> Campaign:
    """Judge every array of channels in some files or folders, as `tdgs clean` does.

    An input that fails is listed in the campaign's `failures`, and the others go on.

    Parameters
    ----------
    out
        A folder for verdicts.csv and the result files. Inputs whose results it already holds are not judged again.
    write, report
        Further outputs in `out`: any of "mask", "masked" and "repaired"; the HTML pages.
    force
        Replace a verdicts.csv that a person has edited.
    reading
        How the files are read; by default, as the model's training shots were.
    jobs, scheduler
        The number of local processes, or else the address of a Dask scheduler.
    each
        Is given each input's outcome in turn, and the campaign so far, whose `results` then stay empty.

    Raises
    ------
    TdgsError
        If the call is wrong, nothing is found, or the model, `out` or the cluster cannot be used.
    """
    kinds = _output_kinds(out, write, report)
    if jobs is not None and (jobs < 1 or scheduler is not None):
        raise UsageError("--jobs must be at least 1, and does not go with --scheduler.")
    model = as_model(model)
    job = Job(
        model=model,
        operating_point=model.operating_point.overridden(rule, degree),
        reading=reading or model.reading or Reading(),
        device=device if scheduler else str(resolve_device(device)),
        folder=None if out is None else Folder(Path(out).absolute()),
        kinds=kinds,
    )
    search = find_inputs(paths)
    protect_inputs(out, (source.path for source in search.inputs))
    campaign = Campaign(len(search.inputs), skipped=search.skipped)
    with ExitStack() as stack:
        if job.folder and search.inputs:
            check_verdicts(job.folder, force)
            stack.enter_context(job.folder.in_use())
            # Also after an interruption, these two match the results that are there.
            stack.callback(update_verdicts, job.folder, force)
            if report:
                stack.callback(update_campaign_page, job.folder, campaign.failures)
        outcomes = stack.enter_context(closing(_outcomes(job, search.inputs, jobs, scheduler)))
        _gather(campaign, zip(search.inputs, outcomes, strict=True), each)
    if campaign.skipped == search.skipped + campaign.inputs:
        raise InputError(f"No shots were found ({campaign.skipped} skipped). `tdgs inspect FILE` shows what one holds.")
    return campaign


def default_jobs(inputs: int, device: str) -> int:
    """A few inputs go fastest in one process with all threads, and many with one process per thread."""
    if device != "cpu" or inputs < MIN_INPUTS_FOR_JOBS:
        return 1
    return min(torch.get_num_threads(), MAX_DEFAULT_JOBS)


def _output_kinds(out: Path | str | None, write: str | Iterable[str], report: bool) -> tuple[str, ...]:
    copies = [write] if isinstance(write, str) else list(write)
    for kind in copies:
        if kind not in KINDS:
            raise UsageError(f"Cannot write {kind!r}. Choose from {', '.join(KINDS)}.")
    if out is None and (copies or report):
        raise UsageError("--write and --report need --out, the folder to write to.")
    return (RESULT, *(kind for kind in KINDS if kind in copies), *([PAGE] if report else []))


def _outcomes(
    job: Job, inputs: Sequence[Input], jobs: int | None, scheduler: str | None
) -> Generator[Outcome, None, None]:
    jobs = min(jobs or default_jobs(len(inputs), job.device), len(inputs))
    if scheduler is not None:
        from tdgs_pipeline.campaign.cluster import Cluster

        with closing(Cluster(job, scheduler)) as cluster:
            yield from distribute(cluster, inputs)
    elif jobs > 1:
        from tdgs_pipeline.campaign.processes import Processes

        with closing(Processes(job, jobs)) as processes:
            yield from distribute(processes, inputs)
    else:
        yield from (clean_input(job, source) for source in inputs)


def _gather(
    campaign: Campaign, outcomes: Iterable[tuple[Input, Outcome]], each: Callable[[Outcome, Campaign], None] | None
) -> None:
    warned: set[str] = set()
    for source, outcome in outcomes:
        results = tuple(replace(result, file=str(source.path)) for result in outcome.results)
        campaign.done += 1
        campaign.resumed += outcome.resumed
        campaign.skipped += not (results or outcome.errors)
        campaign.failures += outcome.errors
        for message in outcome.warnings:
            if message not in warned:
                warned.add(message)
                warnings.warn(message, TdgsWarning, stacklevel=3)
        if each is None:
            campaign.results += results
        else:
            each(replace(outcome, results=results), campaign)
