"""An output folder's results and its ledger, kept in step. Outputs are made aside, and moved in under the lock."""

import json
import secrets
import shutil
import sqlite3
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py

from tdgs_pipeline.campaign.chronicle import Revision
from tdgs_pipeline.campaign.folder import FROM_SAMPLES, IMAS, PAGE, RESULT, Folder
from tdgs_pipeline.campaign.ledger import FORMAT, Ledger, Receipt, Texts, key_of, revision_of, twins_of
from tdgs_pipeline.campaign.tasks import texts_of
from tdgs_pipeline.core.atomic import reporting_failure
from tdgs_pipeline.core.errors import InputError, OutputError, TdgsWarning
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.outputs.results import read_result
from tdgs_pipeline.outputs.verdicts import Record, as_record
from tdgs_pipeline.reading.formats.opening import is_pattern
from tdgs_pipeline.reading.inputs import Input, LocalInput, digest
from tdgs_pipeline.sweep.parts import Listing

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class Store:
    """Changes wait for the next transaction. Without a folder, the ledger is in memory and nothing is written.

    Attributes
    ----------
    settings
        The digest of all that this run's results depend on, apart from their inputs.
    """

    def __init__(self, folder: Folder | None, staging: Folder | None, provenance: Mapping[str, Any]) -> None:
        self.folder, self.staging, self.settings = folder, staging, digest(provenance)
        self._provenances = {self.settings: provenance}
        self._waiting: list[Callable[[Ledger], object]] = []
        self._memory = None if folder else sqlite3.connect(":memory:", isolation_level=None)
        self._was_empty = True
        try:
            self._prepare()
        except _DamagedLedger:
            self._prepare()

    def close(self) -> None:
        if self._memory:
            self._memory.close()

    @contextmanager
    def transaction(self) -> Iterator[Ledger]:
        with ExitStack() as stack:
            if self.folder:
                stack.enter_context(self.folder.locked())
            connection = self._memory or stack.enter_context(_connected(self.folder))  # type: ignore[arg-type]
            connection.execute("BEGIN")
            with connection:
                ledger = Ledger(connection)
                waiting, self._waiting = self._waiting, []
                for change in waiting:
                    change(ledger)
                yield ledger

    def commit(self) -> None:
        if self._waiting:
            with self.transaction():
                pass

    def provenance(self, settings: str) -> Mapping[str, Any]:
        if settings not in self._provenances:
            with self.transaction() as ledger:
                self._provenances[settings] = ledger.note("provenance", settings)
        return self._provenances[settings]

    def finished_work(self, inputs: Sequence[Input]) -> list[tuple[Listing | None, dict[bytes, Receipt]]]:
        """For each input, the listing and the receipts that still hold. Outputs of one that has changed are removed."""
        with self.transaction() as ledger:
            self._was_empty = ledger.is_empty()
            noted = [ledger.listing(source.identity) for source in inputs]
        stamps = [listing and source.stamp() for source, (listing, _) in zip(inputs, noted, strict=True)]
        found: list[tuple[Listing | None, dict[bytes, Receipt]]] = []
        with self.transaction() as ledger:
            for source, (listing, settings), stamp in zip(inputs, noted, stamps, strict=True):
                found.append((None, {}))
                if not listing or not stamp:
                    continue
                if stamp != listing.stamp:
                    # Another run may have renewed some by now.
                    self._discard(ledger, source, lambda receipt, old=listing.state: receipt.stamp == old)  # type: ignore[misc]
                elif settings == self.settings and listing.has_same_links() and not (listing.skipped and source.named):
                    self._drop_moved(ledger, source, listing)
                    receipts = ledger.receipts_of(source.identity).items()
                    wanted = listing.state, settings
                    found[-1] = listing, {key: each for key, each in receipts if (each.stamp, each.settings) == wanted}
        return found

    def note_listing(self, source: Input, listing: Listing) -> list[bytes]:
        """Returns the arrays that leave the ledger: those that the input no longer has, or has moved away from."""
        self._waiting.append(lambda ledger: ledger.set_note("listing", source.identity, [vars(listing), self.settings]))
        if self._was_empty:
            return []
        names = set(listing.arrays)
        with self.transaction() as ledger:
            gone = self._discard(ledger, source, lambda receipt: (receipt.shot, receipt.array) not in names)
            return gone + self._drop_moved(ledger, source, listing)

    def note_left_out(self, file: str, state: str, causes: Sequence[str]) -> None:
        self._waiting.append(lambda ledger: ledger.set_note("left out", file, causes and [state, causes]))

    def new_receipt(self, file: str, listing: Listing, position: int, given: Sequence[str]) -> Receipt:
        """`given` are the warnings that judging the array gave."""
        names = file, *listing.arrays[position]
        twin = twins_of(*names, listing.content_mark)[0]
        return Receipt(*names, listing.state, self.settings, twin, secrets.token_hex(8), warnings=list(given))

    def put(self, revision: Revision, texts: Texts | None = None) -> None:
        """With `texts`, the result file is waiting in the staging folder."""
        self._waiting.append(partial(self._put, revision._replace(result=None), texts))

    def put_outputs(self, receipts: Sequence[Receipt], kinds: Sequence[str], revisions: Sequence[str] | None) -> None:
        """Move in the outputs that the receipts share, made from these revisions. With None, they are given up."""
        self._waiting.append(partial(self._put_outputs, receipts, kinds, revisions))

    def lacking(self, receipt: Receipt, kinds: Iterable[str]) -> list[str]:
        """Those of `kinds` that an array does not have, and those of its outputs that are out of date."""
        assert self.folder is not None
        output = self.folder.output
        there = {kind for kind in kinds if receipt.outputs.get(kind) and output(kind, *receipt.names).exists()}
        due = {*kinds, *(kind for kind, is_new in receipt.outputs.items() if not is_new)}
        return [kind for kind in FROM_SAMPLES if kind in due - there]

    def write_campaign_page(self, failed_now: Iterable[str]) -> None:
        from tdgs_pipeline.report.campaign_page import LeftOut, write_campaign_report

        assert self.folder is not None
        output, failed = self.folder.output, set(failed_now)
        with self.folder.locked("page"):
            with self.transaction() as ledger:
                records, notes = ledger.records(), sorted(ledger.notes("left out"))
            arrays = (
                (record, output(PAGE, *each.names) if each.outputs.get(PAGE) else None) for record, each in records
            )
            left_out = [
                LeftOut(state, file, cause)
                for file, (state, causes) in notes
                if file in failed or not _is_gone(file)
                for cause in causes
            ]
            write_campaign_report(self.folder.campaign_page, arrays, left_out)

    def _prepare(self) -> None:
        with self.transaction() as ledger:
            if not ledger.format:
                ledger.create()
                self._adopt(ledger)
            _check_format(self.folder, ledger)
            ledger.set_note("provenance", self.settings, self._provenances[self.settings])

    def _adopt(self, ledger: Ledger) -> None:
        """Take in the results of a folder that has no ledger. Their inputs are judged again when they are named."""
        if self.folder is None:
            return
        for result, provenance in _results_in(self.folder):
            names = result.file, result.shot, result.array
            alone = provenance.get("alone", True)
            settings = {key: value for key, value in provenance.items() if key not in ("alone", "created")}
            outputs = {kind: True for kind in FROM_SAMPLES if self.folder.output(kind, *names).exists()}
            receipt = Receipt(*names, "", digest(settings), twins_of(*names, None)[1], secrets.token_hex(8))
            known = "unknown" if "list" in result.basis else ""
            receipt = replace(receipt, alone=alone, known=known, revision=revision_of(result), outputs=outputs)
            ledger.set_note("provenance", receipt.settings, settings)
            ledger.put(key_of(*names), receipt, texts_of(result, provenance))

    def _put(self, revision: Revision, texts: Texts | None, ledger: Ledger) -> None:
        key, receipt, _, before, _ = revision
        stored = ledger.receipt(key)
        if before and not (stored and stored.token == before.token and (texts or stored.revision == before.revision)):
            return  # Another run has replaced it meanwhile.
        if stored and (stored.stamp, stored.settings) == (receipt.stamp, receipt.settings):
            holds = stored.revision == receipt.revision
            receipt = replace(receipt, outputs={kind: is_new and holds for kind, is_new in stored.outputs.items()})
        elif not self._was_empty or stored:
            self._remove_outputs(receipt, FROM_SAMPLES)
        if texts:
            self._move_in(RESULT, receipt)
        ledger.put(key, receipt, texts)

    def _put_outputs(
        self, receipts: Sequence[Receipt], kinds: Sequence[str], revisions: Sequence[str] | None, ledger: Ledger
    ) -> None:
        keys = [key_of(*receipt.names) for receipt in receipts]
        stored = list(filter(None, map(ledger.receipt, keys)))
        if [(each.stamp, each.settings) for each in stored] != [(each.stamp, each.settings) for each in receipts]:
            return
        if revisions is not None:
            for kind in kinds:
                self._move_in(kind, receipts[0])
        for at, (key, receipt) in enumerate(zip(keys, stored, strict=True)):
            outputs = {kind: is_new for kind, is_new in receipt.outputs.items() if kind not in kinds}
            if revisions is not None:
                outputs |= dict.fromkeys(kinds, revisions[at] == receipt.revision)
            ledger.put(key, replace(receipt, outputs=outputs))

    def _discard(self, ledger: Ledger, source: Input, is_void: Callable[[Receipt], bool]) -> list[bytes]:
        void = {key: receipt for key, receipt in ledger.receipts_of(source.identity).items() if is_void(receipt)}
        for key, receipt in void.items():
            self._remove_outputs(receipt, (RESULT, *FROM_SAMPLES))
            ledger.remove(key)
        return list(void)

    def _drop_moved(self, ledger: Ledger, source: Input, listing: Listing) -> list[bytes]:
        """Results of the same data at an address that is gone. Their files stay."""
        twins = (twin for names in listing.arrays for twin in twins_of(source.identity, *names, listing.content_mark))
        found = ledger.twins(twins).items()
        moved = [key for key, receipt in found if receipt.file != source.identity and _has_moved(receipt.file)]
        for key in moved:
            ledger.remove(key)
        return moved

    def _move_in(self, kind: str, receipt: Receipt) -> None:
        assert self.folder is not None and self.staging is not None
        made, path = self.staging.output(kind, *receipt.names), self.folder.output(kind, *receipt.names)
        with reporting_failure(path):
            path.parent.mkdir(exist_ok=True)
            # In two steps, because a link may put the outputs of one kind on another file system.
            beside = Path(shutil.move(made, path.with_name(".moving.partial")))
            if kind == IMAS:
                self._remove_outputs(receipt, [IMAS])
            beside.replace(path)

    def _remove_outputs(self, receipt: Receipt, kinds: Iterable[str]) -> None:
        for path in [self.folder.output(kind, *receipt.names) for kind in kinds] if self.folder else []:
            with suppress(FileNotFoundError):
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def stored_records(root: Path | str) -> Iterator[Record]:
    """The JSON record of every array in an output folder, in the order of the shots. The folder may be read-only."""
    folder = Folder(Path(root))
    if _ledger_path(folder).is_file():
        with ExitStack() as stack, suppress(_DamagedLedger):
            with suppress(OutputError):
                stack.enter_context(folder.locked())
            ledger = Ledger(stack.enter_context(_connected(folder)))
            _check_format(folder, ledger)
            if ledger.format:
                return (record for record, _ in ledger.records())
    if not (folder.root / RESULT).is_dir():
        raise InputError(f"{root}: is not a folder that `tdgs clean` has written results to.")
    records = (as_record(result) for result, _ in _results_in(folder))
    return iter(sorted(records, key=lambda record: key_of(record["file"], record["shot"], record["array"])))


class _DamagedLedger(OutputError):
    pass


def _ledger_path(folder: Folder) -> Path:
    return folder.state / "ledger.sqlite"


@contextmanager
def _connected(folder: Folder) -> Iterator[sqlite3.Connection]:
    """SQLite's own locks fail on many network file systems. The folder's lock serves, and the file is closed after."""
    path = _ledger_path(folder).absolute()
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?nolock=1", uri=True, isolation_level=None)) as connection:
            connection.execute("PRAGMA synchronous = OFF")  # It can be made again from the result files.
            yield connection
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF not in _DAMAGE:
            raise OutputError(f"{path}: cannot be written: {error}.") from error
        with suppress(OSError):
            path.unlink()
        raise _DamagedLedger(f"{path}: was damaged. Run again, to have it made anew.") from error


def _check_format(folder: Folder | None, ledger: Ledger) -> None:
    if folder and ledger.format > FORMAT:
        raise OutputError(f"{folder.root}: has folder format {ledger.format}. Upgrade tdgs-pipeline to use it.")


def _results_in(folder: Folder) -> Iterator[tuple[Result, dict[str, Any]]]:
    for path in sorted((folder.root / RESULT).glob("*.h5")):
        try:
            result = read_result(path)
        except InputError as error:
            warnings.warn(str(error), TdgsWarning, stacklevel=2)
            continue
        with h5py.File(path, "r", locking=False) as file:
            provenance = json.loads(file.attrs["provenance"])
        yield result, provenance


def _has_moved(file: str) -> bool:
    """A link that was left in its folder's place does not keep it there."""
    return _is_gone(file) or (Path(file).is_absolute() and LocalInput(file).identity != file)


def _is_gone(file: str) -> bool:
    """Only for a local file, and not for one that is merely out of reach."""
    try:
        Path(file).stat()
    except (FileNotFoundError, NotADirectoryError):
        return Path(file).is_absolute() and not is_pattern(Path(file))
    except OSError:
        pass
    return False
