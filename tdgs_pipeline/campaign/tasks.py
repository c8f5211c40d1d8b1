"""What workers do for a run: judge an array, write its result, read one back, and write copies and pages."""

import json
import warnings
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, ClassVar

from tdgs_pipeline.campaign.folder import IMAS, PAGE, RESULT, Folder
from tdgs_pipeline.campaign.ledger import Receipt, Texts, revision_of
from tdgs_pipeline.campaign.verdicts_csv import csv_rows
from tdgs_pipeline.cleaning.clean import clean
from tdgs_pipeline.cleaning.copies import write_copy
from tdgs_pipeline.core.errors import InputError, TdgsWarning
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.outputs.results import read_result, write_result
from tdgs_pipeline.outputs.verdicts import as_record
from tdgs_pipeline.reading.contents import Contents
from tdgs_pipeline.similarity.model import Model
from tdgs_pipeline.sweep.parts import Done, Failure, Opener, Part, StoredArray, describe_error


def judge(model: Model, degree: float, device: str, array: StoredArray) -> Result:
    # Without its samples a result lets its file close, and can travel between processes.
    return replace(clean(array.read(), model, degree=degree, device=device), source=None)


def stored_result(folder: Folder, receipt: Receipt) -> Result | None:
    try:
        return replace(read_result(folder.output(RESULT, *receipt.names)), file=receipt.file)
    except InputError:
        return None


def texts_of(result: Result, provenance: Mapping[str, Any]) -> Texts:
    record = json.dumps(as_record(result)).encode()
    return Texts(zlib.compress(record, 1), zlib.compress(csv_rows(result, provenance), 1))


@dataclass(frozen=True, eq=False)
class Load:
    """Gives the result that a receipt vouches for, or no value."""

    folder: Folder
    key: bytes
    receipt: Receipt

    def __call__(self, _: Opener) -> Done[Result]:
        result = stored_result(self.folder, self.receipt)
        return Done({0: result} if result and revision_of(result) == self.receipt.revision else {})

    def after_crash(self) -> Done[Result]:
        return Done()


@dataclass(frozen=True, eq=False)
class Save:
    """Writes a result into the run's staging folder, and gives its texts."""

    staging: Folder
    key: bytes
    receipt: Receipt
    result: Result
    provenance: Mapping[str, Any]

    def __call__(self, _: Opener) -> Done[Texts]:
        provenance = {**self.provenance, "created": datetime.now(UTC).isoformat(timespec="seconds")}
        try:
            write_result(self.staging.output(RESULT, *self.receipt.names), self.result, provenance)
            return Done({0: texts_of(self.result, provenance)})
        except Exception as error:
            return self._failed(describe_error(error))

    def after_crash(self) -> Done[Texts]:
        return self._failed("its worker died while writing the result, also on a retry.")

    def _failed(self, cause: str) -> Done[Texts]:
        return Done(failures=[Failure(f"{self.receipt.file}: {cause}", self.receipt.shot, self.receipt.array)])


@dataclass(frozen=True, eq=False, kw_only=True)
class Copy(Part):
    """Writes some arrays' `kinds` of output into the staging folder, and gives the revision that they show."""

    folder: Folder
    staging: Folder
    receipts: Mapping[int, Receipt]
    kinds: Mapping[int, Sequence[str]]
    allows_growth: ClassVar[bool] = False

    def work_on(self, opener: Opener, contents: Contents, position: int) -> str:
        receipt = self.receipts[position]
        result = self._result(contents, position)
        for kind in self.kinds[position]:
            path = self.staging.output(kind, *receipt.names)
            if kind == PAGE:
                from tdgs_pipeline.report.shot_page import write_shot_page

                write_shot_page(result, path, self.staging.campaign_page)
            else:
                write_copy(result, kind, path)
        return revision_of(result)

    def receipts_at(self, position: int) -> list[Receipt]:
        """Those of the arrays whose verdicts the outputs at a position show."""
        return [self.receipts[position]]

    def _result(self, contents: Contents, position: int) -> Result:
        receipt = self.receipts[position]
        stored = read_result(self.folder.output(RESULT, *receipt.names))
        return replace(stored, file=receipt.file, source=contents.arrays[position].read())


@dataclass(frozen=True, eq=False, kw_only=True)
class ImasCopy(Copy):
    """One copy holds the verdicts of all `receipts`, and is filed under the first."""

    def receipts_at(self, position: int) -> list[Receipt]:
        return list(self.receipts.values())

    def work_on(self, opener: Opener, contents: Contents, position: int) -> str:
        from tdgs_pipeline.outputs.imas import write_imas

        if self.source.path is None:
            raise InputError("is not an IMAS data entry on disk, so it has no IMAS copy.")
        judged = {each: (self._result(contents, each), contents.arrays[each].paths) for each in self.receipts}
        target = self.staging.output(IMAS, *self.receipts[position].names)
        for message in write_imas(self.source.path, list(judged.values()), target):
            warnings.warn(message, TdgsWarning, stacklevel=1)
        return " ".join(revision_of(result) for result, _ in judged.values())
