"""One input's outputs: whether they still hold, and writing them."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from tdgs_pipeline.campaign.folder import PAGE, RESULT, Folder, Receipt, digest
from tdgs_pipeline.campaign.job import Job, Outcome
from tdgs_pipeline.cleaning.copies import write_copy
from tdgs_pipeline.core.errors import InputError
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.outputs.results import read_result, write_result
from tdgs_pipeline.outputs.verdicts import as_record
from tdgs_pipeline.reading.search import Input


class Stored:
    """The input's state is noted before its samples are read, so that a change during the run shows in the next."""

    def __init__(self, job: Job, folder: Folder, source: Input) -> None:
        self._job, self._folder = job, folder
        path = source.path
        # A link keeps its own name, since the name may hold the shot's id.
        self._file = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
        self._stamp = source.stamp()
        self._linked: dict[str, str | None] = {}
        self._settings = digest(job.settings)

    def depend_on(self, linked: Iterable[Path]) -> None:
        """Note the other files that the input's samples come from."""
        self._linked = {str(file.absolute()): _stamp([file]) for file in linked}

    def resume(self) -> Outcome | None:
        """The earlier outcome, if it is all that the job asks for. That of a file that has changed is removed."""
        receipt = self._folder.receipt(self._file)
        if receipt is None or self._stamp is None:
            return None
        if receipt.stamp != self._stamp:
            self._discard_outdated()
        elif self._holds(receipt) and self._intact_kinds(receipt) >= set(self._job.kinds):
            try:
                results = tuple(read_result(self._folder.output(RESULT, record)) for record in receipt.records)
            except InputError:
                return None
            return Outcome(results, warnings=tuple(receipt.warnings), resumed=True)
        return None

    def save(self, outcome: Outcome) -> None:
        """Write the outputs, in place of any that no longer hold, and then vouch for them."""
        results = [replace(result, file=str(self._file)) for result in outcome.results]
        records = [as_record(result) for result in results]
        kinds = set(self._job.kinds)
        with self._folder.locked(self._file):
            if earlier := self._folder.receipt(self._file):
                if self._holds(earlier) and not outcome.errors:
                    kinds |= self._intact_kinds(earlier)
                else:
                    self._folder.discard(self._file, earlier)
            for result, record in zip(results, records, strict=True):
                for kind in self._job.kinds:
                    self._write(kind, result, self._folder.output(kind, record))
            receipt = Receipt(
                stamp=self._stamp,
                linked=self._linked,
                settings=self._settings,
                kinds=sorted(kinds),
                records=records,
                warnings=list(outcome.warnings),
                complete=not outcome.errors,
            )
            self._folder.save_receipt(self._file, receipt)

    def _holds(self, receipt: Receipt) -> bool:
        return (
            receipt.complete
            and (receipt.stamp, receipt.settings) == (self._stamp, self._settings)
            and all(_stamp([Path(file)]) == stamp for file, stamp in receipt.linked.items())
        )

    def _intact_kinds(self, receipt: Receipt) -> set[str]:
        output = self._folder.output
        return {kind for kind in receipt.kinds if all(output(kind, record).exists() for record in receipt.records)}

    def _discard_outdated(self) -> None:
        with self._folder.locked(self._file):
            receipt = self._folder.receipt(self._file)  # Another run may have renewed it by now.
            if receipt and receipt.stamp != self._stamp:
                self._folder.discard(self._file, receipt)

    def _write(self, kind: str, result: Result, path: Path) -> None:
        if kind == RESULT:
            created = datetime.now(UTC).isoformat(timespec="seconds")
            provenance = self._job.settings | {"created": created, "model_provenance": self._job.model.provenance}
            write_result(path, result, provenance)
        elif kind == PAGE:
            from tdgs_pipeline.report.shot_page import write_shot_page

            write_shot_page(result, path, self._folder.campaign_page)
        else:
            write_copy(result, kind, path)


def _stamp(files: Iterable[Path]) -> str | None:
    """Changes when the files do; None if they are out of reach. ctime catches a copy that preserves mtime."""
    try:
        states = [(file.name, file.stat()) for file in files]
    except OSError:
        return None
    return digest([(name, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for name, state in states])
