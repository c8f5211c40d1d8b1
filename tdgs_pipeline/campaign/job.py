"""What is done to each input, the same in this process, in a local worker and on a cluster."""

import warnings
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from tdgs_pipeline.campaign.folder import PAGE, RESULT, Folder, Receipt, digest
from tdgs_pipeline.cleaning.clean import clean
from tdgs_pipeline.cleaning.copies import write_copy
from tdgs_pipeline.core.errors import InputError, TdgsError, TdgsWarning
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.settings import OperatingPoint
from tdgs_pipeline.io.results import read_result, write_result
from tdgs_pipeline.io.search import Input
from tdgs_pipeline.io.shots import read_input
from tdgs_pipeline.io.verdicts import as_record
from tdgs_pipeline.similarity.model import Model


@dataclass(frozen=True)
class Outcome:
    """What became of one input. With neither results nor errors, it held no array and was skipped."""

    results: tuple[Result, ...] = ()
    errors: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    resumed: bool = False


@dataclass(frozen=True)
class Job:
    """All that a worker needs. `kinds` are the outputs to write into `folder` for each array."""

    model: Model
    operating_point: OperatingPoint
    reading: Reading
    device: str
    folder: Folder | None
    kinds: tuple[str, ...]

    @cached_property
    def settings(self) -> dict[str, Any]:
        """All that a result depends on, apart from its input."""
        from importlib.metadata import version

        return {
            "version": version("tdgs-pipeline"),
            "model": self.model.fingerprint,
            "operating_point": self.operating_point.model_dump(mode="json"),
            "reading": self.reading.model_dump(mode="json"),
        }


def clean_input(job: Job, source: Input) -> Outcome:
    """Judge every array of one input, or take its finished results from the folder. Failures become `errors`."""
    try:
        return _released(_judge(job, source) if job.folder is None else _resume_or_judge(job, job.folder, source))
    except Exception as error:
        return Outcome(errors=(_describe(source, error),))


def _judge(job: Job, source: Input) -> Outcome:
    results, errors = [], []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", TdgsWarning)
        try:
            shots = read_input(source, job.reading)
        except TdgsError as error:
            return Outcome(errors=(_describe(source, error),))
        for shot in shots:
            try:
                results.append(clean(shot, job.model, degree=job.operating_point.degree, device=job.device))
            except TdgsError as error:
                errors.append(_describe(source, error))
    messages = dict.fromkeys(str(warning.message) for warning in caught)
    return Outcome(tuple(results), tuple(errors), tuple(messages))


def _resume_or_judge(job: Job, folder: Folder, source: Input) -> Outcome:
    # A link keeps its own name, since the name may hold the shot's id.
    file = source.path.resolve() if source.path.is_dir() else source.path.parent.resolve() / source.path.name
    stamp, settings = _stamp(source), digest(job.settings)
    kinds = set(job.kinds)
    earlier = folder.receipt(file)
    if earlier and earlier.complete and (earlier.stamp, earlier.settings) == (stamp, settings):
        intact = _intact_kinds(folder, earlier)
        if kinds <= intact and (resumed := _resumed(folder, earlier)):
            return resumed
    outcome = _judge(job, source)
    # A run that fails for a passing reason, such as a mistyped --signals, must not cost the earlier results.
    if outcome.results or (earlier and stamp and earlier.stamp != stamp):
        with folder.locked(file):
            _store(job, folder, file, stamp, outcome)
    return outcome


def _stamp(source: Input) -> str:
    """Changes when the input does; empty if it is out of reach. ctime catches a copy that preserves mtime."""
    try:
        states = [(file.name, file.stat()) for file in source.files()]
    except OSError:
        return ""
    return digest([(name, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for name, state in states])


def _intact_kinds(folder: Folder, receipt: Receipt) -> set[str]:
    return {kind for kind in receipt.kinds if all(folder.output(kind, record).exists() for record in receipt.records)}


def _resumed(folder: Folder, receipt: Receipt) -> Outcome | None:
    try:
        results = tuple(read_result(folder.output(RESULT, record)) for record in receipt.records)
    except InputError:
        return None
    return Outcome(results, warnings=tuple(receipt.warnings), resumed=True)


def _store(job: Job, folder: Folder, file: Path, stamp: str, outcome: Outcome) -> None:
    """Put an input's outputs in place of its earlier ones, and then vouch for them."""
    settings, kinds = digest(job.settings), set(job.kinds)
    if earlier := folder.receipt(file):
        if earlier.complete and not outcome.errors and (earlier.stamp, earlier.settings) == (stamp, settings):
            kinds |= _intact_kinds(folder, earlier)
        else:
            folder.discard(file, earlier)
    records = []
    for result in (replace(result, file=str(file)) for result in outcome.results):
        records.append(as_record(result))
        for kind in job.kinds:
            _write(job, folder, kind, result, folder.output(kind, records[-1]))
    if records:
        receipt = Receipt(stamp, settings, sorted(kinds), records, list(outcome.warnings), not outcome.errors)
        folder.save_receipt(file, receipt)


def _write(job: Job, folder: Folder, kind: str, result: Result, path: Path) -> None:
    if kind == RESULT:
        created = datetime.now(UTC).isoformat(timespec="seconds")
        write_result(path, result, {**job.settings, "created": created, "model_provenance": job.model.provenance})
    elif kind == PAGE:
        from tdgs_pipeline.report.shot_page import write_shot_page

        write_shot_page(result, path, folder.campaign_page)
    else:
        write_copy(result, kind, path)


def _released(outcome: Outcome) -> Outcome:
    """Without the samples, so that the file closes and the outcome can travel between processes."""
    return replace(outcome, results=tuple(replace(result, source=None) for result in outcome.results))


def _describe(source: Input, error: Exception) -> str:
    """One line that names the input. An error that we did not foresee keeps its type, so that it can be reported."""
    cause = str(error) if isinstance(error, TdgsError) else " ".join(f"{type(error).__name__}: {error}".split())
    return cause if cause.startswith(str(source.path)) else f"{source.path}: {cause}"
