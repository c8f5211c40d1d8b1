"""Cleaning many files in one run."""

import os
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from importlib.metadata import version
from pathlib import Path

from tdgs_pipeline.campaign.folder import PAGE, WRITABLE, Folder
from tdgs_pipeline.campaign.outcomes import Campaign, Outcome, Teller
from tdgs_pipeline.campaign.pipeline import Pipeline, Request
from tdgs_pipeline.campaign.store import Store
from tdgs_pipeline.campaign.tasks import judge
from tdgs_pipeline.campaign.verdicts_csv import VerdictsCsv
from tdgs_pipeline.core.atomic import protect_inputs
from tdgs_pipeline.core.errors import InputError, UsageError
from tdgs_pipeline.core.interrupts import holding_interrupts
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.history.known import KnownList
from tdgs_pipeline.reading.inputs import Input, LocalInput
from tdgs_pipeline.reading.search import PathOrPaths, find_inputs
from tdgs_pipeline.similarity.device import resolve_device
from tdgs_pipeline.similarity.model import Model, as_model
from tdgs_pipeline.sweep.parts import Opener
from tdgs_pipeline.sweep.workers import Workers


def clean_files(
    paths: PathOrPaths,
    model: Model | Path | str | None = None,
    *,
    out: Path | str | None = None,
    write: str | Iterable[str] = (),
    report: bool = False,
    force: bool = False,
    alone: bool = False,
    known: Path | str | None = None,
    watch: bool = False,
    share: tuple[int, int] | None = None,
    reading: Reading | None = None,
    rule: str | None = None,
    degree: float | None = None,
    device: str = "auto",
    jobs: int | None = None,
    scheduler: str | None = None,
    each: Callable[[Outcome, Campaign], None] | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> Campaign:
    """Judge every array of channels in some files or folders, as `tdgs clean` does.

    Each is judged with the evidence of the earlier shots of its instrument, in the run or in `out`. An array or an
    input that fails is listed in the campaign's `failures`, and the others go on.

    Parameters
    ----------
    out
        A folder for verdicts.csv and the result files. Inputs whose results it already holds are not judged again.
    write, report
        Further outputs in `out`: any of "mask", "masked", "repaired" and "imas"; the HTML pages.
    force
        Replace a verdicts.csv that a person has edited.
    alone, known
        Judge each shot by itself; a label file whose word is obeyed.
    watch
        Go on to judge each shot that appears in the folders, until a KeyboardInterrupt.
    share
        (K, N): take only the Kth of N equal runs of the inputs, counted from 1.
    reading
        How the files are read; by default, as the model's training shots were.
    jobs, scheduler
        The number of local processes, or else the address of a Dask scheduler.
    each
        Is given each input's outcome in turn, and the campaign so far, whose `results` then stay empty.
    progress
        Is given the number of arrays that are done, and of those known so far.

    Raises
    ------
    TdgsError
        If the call is wrong, nothing is found, or the model, `out` or the cluster cannot be used.
    """
    kinds = _output_kinds(out, write, report)
    if share is not None and (watch or not 1 <= share[0] <= share[1]):
        raise UsageError("`share=` takes K of N, with K from 1 to N, and does not go with `watch=True`.")
    addresses = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    model = as_model(model)
    point, reading = model.operating_point.overridden(rule, degree), reading or model.reading or Reading()
    device = device if scheduler else str(resolve_device(device))
    request = Request(kinds, None if known is None else KnownList(known), alone, progress)
    provenance = {
        "version": version("tdgs-pipeline"),
        "model": model.fingerprint,
        "operating_point": point.model_dump(mode="json"),
        "reading": reading.model_dump(mode="json"),
        "model_provenance": model.provenance,
    }
    opener = Opener(reading, partial(judge, model, point.degree, device))
    teller = Teller(campaign := Campaign(), each)
    with ExitStack() as stack:
        if watch and out is None:
            out = stack.enter_context(tempfile.TemporaryDirectory())  # History needs the earlier results.
        folder = None if out is None else Folder(Path(out).absolute())
        if watch and folder:
            from tdgs_pipeline.campaign.watch import Watcher

            watcher = stack.enter_context(closing(Watcher(addresses, reading, folder)))
        search = find_inputs(addresses, reading)
        protect_inputs(out, (source.path for source in search.inputs))
        inputs = _without_outputs(search.inputs, folder)
        campaign.skipped = search.skipped + len(search.inputs) - len(inputs)
        if not inputs and not watch:
            raise _nothing_found(campaign)
        if share:
            inputs = inputs[len(inputs) * (share[0] - 1) // share[1] : len(inputs) * share[0] // share[1]]
        workers = stack.enter_context(closing(Workers(opener, jobs, scheduler, device)))
        staging = folder and stack.enter_context(folder.staging())
        store = stack.enter_context(closing(Store(folder, staging, provenance)))
        for source in _without_outputs([LocalInput(path, named=False) for path in search.skipped_paths], folder):
            store.note_left_out(source.identity, "skipped", ["its name does not end as that of a file of shots does."])
        stack.enter_context(holding_interrupts())
        clean = partial(_clean, store, teller, request, force)
        if watch:
            watcher.follow(inputs, partial(clean, workers))
            return campaign
        searched = campaign.skipped
        pipeline = clean(workers, inputs)
    # A share may lack what the whole archive has.
    if not share:
        if campaign.skipped == searched + campaign.inputs:
            raise _nothing_found(campaign)
        pipeline.tell_unmatched()
        if request.known:
            request.known.finish()
    return campaign


def _clean(
    store: Store, teller: Teller, request: Request, force: bool, workers: Workers, inputs: Sequence[Input]
) -> Pipeline:
    pipeline, folder = Pipeline(store, workers, teller, request), store.folder
    teller.campaign.inputs += len(inputs)
    if request.known:
        request.known.refresh()
    with ExitStack() as leaving:
        if folder:
            verdicts = VerdictsCsv(folder, force)
            with folder.locked():
                verdicts.check()
            # Also after an interruption, these two match the results that are there.
            if PAGE in request.kinds or folder.campaign_page.exists():
                leaving.callback(lambda: store.write_campaign_page(pipeline.failed))
            leaving.callback(_update_verdicts, store, verdicts)
        leaving.callback(workers.rest)
        pipeline.run(inputs)
    return pipeline


def _update_verdicts(store: Store, verdicts: VerdictsCsv) -> None:
    store.commit()
    with store.transaction() as ledger:
        verdicts.update(ledger)


def _output_kinds(out: Path | str | None, write: str | Iterable[str], report: bool) -> tuple[str, ...]:
    copies = [write] if isinstance(write, str) else list(write)
    for kind in copies:
        if kind not in WRITABLE:
            raise UsageError(f"Cannot write {kind!r}. Choose from {', '.join(WRITABLE)}.")
    if out is None and (copies or report):
        raise UsageError("`write=` and `report=True` need `out=`, the folder to write to.")
    return (*(kind for kind in WRITABLE if kind in copies), *([PAGE] if report else []))


def _without_outputs(inputs: Sequence[Input], folder: Folder | None) -> list[Input]:
    return [source for source in inputs if source.named or not (folder and folder.holds_as_output(source.identity))]


def _nothing_found(campaign: Campaign) -> InputError:
    return InputError(f"No shots were found ({campaign.skipped} skipped). `tdgs inspect FILE` shows what one holds.")
