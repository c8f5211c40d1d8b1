"""History over the arrays of a run and those that a folder already holds, in the order of their shots."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from typing import NamedTuple

from tdgs_pipeline.campaign.ledger import Ledger, Receipt, linked, revision_of
from tdgs_pipeline.core.errors import InputError
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.history import fold
from tdgs_pipeline.history.known import KnownList
from tdgs_pipeline.reading.inputs import digest

# One chain in 256 starts like this, however the arrays are spread over runs. A checkpoint is kept for each.
_CHECKPOINT_CHAIN = "00"


class Revision(NamedTuple):
    """A result as it now stands; None if its file is lost. `before` is its receipt in the ledger, if it has one."""

    key: bytes
    receipt: Receipt
    result: Result | None
    before: Receipt | None
    needs_writing: bool


class Chronicle:
    """One pass forward through the shots. Stored results are read only from the last checkpoint before a change.

    Once an array has come too late for the pass, the rest go through unrevised, and need a further pass.
    """

    def __init__(
        self,
        transaction: Callable[[], AbstractContextManager[Ledger]],
        load: Callable[[bytes, Receipt], Result | None],
        known: KnownList | None,
        alone: bool,
    ) -> None:
        self._transaction, self._load, self._known, self._alone = transaction, load, known, alone
        self._list = known.digest if known else ""
        self._chain = digest([fold.VERSION, self._list])
        self._position = b""
        self._history: fold.History | None = None
        self._ahead: deque[tuple[bytes, Receipt]] = deque()
        self._outdated: bytes | None = None
        self._removed: set[bytes] = set()
        self.is_in_order = True
        if not alone:
            with transaction() as ledger:
                self._outdated = ledger.first_outdated(self._chain)

    @property
    def arrays_ahead(self) -> int:
        return len(self._ahead)

    def expect(self, key: bytes) -> None:
        self.is_in_order &= self._alone or key > self._position

    def forget(self, key: bytes) -> None:
        """The array has left the ledger."""
        self.expect(key)
        self._removed.add(key)
        self._outdated = min(key, self._outdated or key)

    def add(self, key: bytes, receipt: Receipt, result: Result) -> Iterator[Revision]:
        """Revise one of the run's arrays, whether new or stored, after the stored ones that lie before it."""
        before = receipt if receipt.revision else None
        asked = replace(receipt, alone=self._alone, known=self._list)
        holds = asked == before and self._history is None and (self._outdated is None or key < self._outdated)
        if self._alone:
            yield self._revision(key, asked, result, fold.History(self._known, alone=True).judge(result), before)
        elif holds or not self.is_in_order:
            if self._known:
                self._known.labels_of(result)  # The list learns which of its rows are of use.
            yield self._revision(key, asked if asked == before else replace(asked, chain=""), result, result, before)
        else:
            yield from self._catch_up(key)
            yield self._follow(key, asked, result, before)
        self._position = max(self._position, key)

    def add_stored(self) -> Iterator[Revision]:
        """Bring all that the ledger holds up to date."""
        if self._outdated is not None:
            yield from self._catch_up(None)

    def finish(self) -> None:
        if self._history and self.is_in_order:
            self._save_checkpoint(self._position)

    def _catch_up(self, until: bytes | None) -> Iterator[Revision]:
        if self._history is None:
            self._rewind(min(key for key in (until, self._outdated) if key is not None))
        while self._ahead and (until is None or self._ahead[0][0] <= until):
            key, stored = self._ahead.popleft()
            if key != until and key not in self._removed:
                # What was judged alone, or by a list that this run lacks, lends its evidence and stays as it is.
                stays = stored.alone or bool(stored.known and not self._list)
                receipt = stored if stays else replace(stored, known=self._list)
                yield self._follow(key, receipt, self._load(key, stored), stored, stays)
                self._position = max(self._position, key)

    def _rewind(self, key: bytes) -> None:
        self._history, start = fold.History(self._known), b""
        with self._transaction() as ledger:
            if checkpoint := ledger.rewind(key):
                with suppress(InputError):
                    self._history = fold.History.from_bytes(checkpoint[2], self._known)
                    start, self._chain = checkpoint[:2]
            self._ahead = deque(ledger.receipts_after(start))

    def _follow(
        self, key: bytes, receipt: Receipt, result: Result | None, before: Receipt | None, stays: bool = False
    ) -> Revision:
        assert self._history is not None
        revised = result and self._history.judge(result)
        self._chain = linked(self._chain, receipt)
        if self._chain.startswith(_CHECKPOINT_CHAIN):
            self._save_checkpoint(key)
        receipt = replace(receipt, chain=self._chain)
        if stays or result is None or revised is None:
            return Revision(key, receipt, result, before, needs_writing=False)
        return self._revision(key, receipt, result, revised, before)

    def _revision(
        self, key: bytes, receipt: Receipt, result: Result, revised: Result, before: Receipt | None
    ) -> Revision:
        revision = revision_of(revised)
        # After a kill, the file may be a revision ahead of its receipt.
        is_same = before is not None and (before.revision, before.alone) == (revision, receipt.alone)
        is_same = is_same and (revised is result or revision_of(result) == revision)
        return Revision(key, replace(receipt, revision=revision), revised, before, not is_same)

    def _save_checkpoint(self, key: bytes) -> None:
        assert self._history is not None
        with self._transaction() as ledger:
            ledger.put_checkpoint(key, self._chain, self._history.to_bytes(), self._chain.startswith(_CHECKPOINT_CHAIN))
