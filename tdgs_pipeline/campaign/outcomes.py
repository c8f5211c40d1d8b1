"""What a run tells its caller: each input's outcome, in the order of the inputs."""

import os
import pickle
import tempfile
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import IO, TYPE_CHECKING

from tdgs_pipeline.campaign.folder import Folder
from tdgs_pipeline.campaign.ledger import Receipt
from tdgs_pipeline.campaign.tasks import stored_result
from tdgs_pipeline.core.frames import verdict_frame
from tdgs_pipeline.core.interrupts import interruptible
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.reading.inputs import Input
from tdgs_pipeline.sweep.parts import ARRAYS_PER_PART, Listing
from tdgs_pipeline.sweep.sweep import Warner

if TYPE_CHECKING:
    import pandas

HELD_BYTES = 128 << 20


@dataclass(frozen=True)
class Outcome:
    """What became of one input, or of the next few arrays of one that has many.

    With neither results nor errors, it held no array and was skipped.
    """

    results: tuple[Result, ...] = ()
    errors: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    resumed: bool = False


@dataclass
class Campaign:
    """What a run has done so far.

    Attributes
    ----------
    inputs, done, resumed
        How many inputs were found, how many of them are dealt with, and how many of those an earlier run had finished.
    skipped
        Files that a search passed over: unrelated ones, those with no array of channels, and our own outputs.
    revised
        How many results in the folder, of other inputs than this run's, it has brought up to date.
    results
        One per array, in the order of the inputs, without their `source`.
    failures
        One line per input or array that failed, naming the file and the cause.
    """

    inputs: int = 0
    done: int = 0
    resumed: int = 0
    skipped: int = 0
    revised: int = 0
    results: list[Result] = field(default_factory=list, repr=False)
    failures: list[str] = field(default_factory=list)

    def to_dataframe(self) -> "pandas.DataFrame":
        """One row for each channel of each result."""
        return verdict_frame(self.results)


@dataclass(eq=False)
class InputState:
    """How far a run is with one input.

    Attributes
    ----------
    keys
        Those of the listing's arrays, in the ledger.
    receipts
        Those of its arrays that an earlier run finished.
    told_arrays, told_errors
        How many the caller has been given.
    """

    source: Input
    listing: Listing | None
    receipts: dict[bytes, Receipt]
    keys: list[bytes] = field(default_factory=list)
    is_opened: bool = False
    is_resumed: bool = False
    is_told: bool = False
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    told_arrays: int = 0
    told_errors: int = 0


class HeldResults:
    """Results that wait for their turn.

    Those that do not fit in memory are read back from the folder, or else go to a file that no one else can open.
    """

    def __init__(self, folder: Folder | None) -> None:
        self._folder = folder
        self._held: dict[bytes, Result | Callable[[], Result | None]] = {}
        self._bytes = 0
        self._file: IO[bytes] | None = None

    def __contains__(self, key: bytes) -> bool:
        return key in self._held

    def put(self, key: bytes, receipt: Receipt, result: Result) -> None:
        self.drop(key)
        if self._bytes < HELD_BYTES:
            self._held[key] = result
            self._bytes += _size(result)
        elif self._folder:
            self._held[key] = partial(stored_result, self._folder, receipt)
        else:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._held[key] = partial(_unpickled, self._file, self._file.seek(0, os.SEEK_END))
            pickle.dump(result, self._file)
            self._file.flush()

    def get(self, key: bytes) -> Result | None:
        held = self._held.get(key)
        return held() if callable(held) else held

    def drop(self, key: bytes) -> None:
        if isinstance(held := self._held.pop(key, None), Result):
            self._bytes -= _size(held)

    def close(self) -> None:
        if self._file:
            self._file.close()


class Teller:
    """Counts the outcomes in `campaign` and hands them to `each`. Without `each`, the campaign keeps the results."""

    def __init__(self, campaign: Campaign, each: Callable[[Outcome, Campaign], None] | None) -> None:
        self.campaign, self._each = campaign, each
        self.warner = Warner()

    def tell_ready(self, due: deque[InputState], finished: set[bytes], held: HeldResults) -> None:
        while due and due[0].is_opened:
            state = due[0]
            keys = state.keys[state.told_arrays : state.told_arrays + ARRAYS_PER_PART]
            if not finished.issuperset(keys):
                return
            state.told_arrays += len(keys)
            if state.told_arrays == len(state.keys):
                due.popleft().is_told = True
                self.campaign.done += 1
                self.campaign.resumed += state.is_resumed
                self.campaign.skipped += not (state.keys or state.errors)
            self.tell(state, filter(None, map(held.get, keys)))
            for key in keys:
                held.drop(key)

    def tell(self, state: InputState, results: Iterable[Result] = ()) -> None:
        """Errors that have not been told go with the results."""
        named = tuple(replace(result, file=state.source.address) for result in results)
        errors, state.told_errors = tuple(state.errors[state.told_errors :]), len(state.errors)
        given = self.warner.warn([*(state.listing.doubts if state.listing else ()), *state.warnings], state.source)
        state.warnings.clear()
        self._hand_over(Outcome(named, errors, given, state.is_resumed))

    def tell_error(self, error: str) -> None:
        self._hand_over(Outcome(errors=(error,)))

    def _hand_over(self, outcome: Outcome) -> None:
        self.campaign.failures += outcome.errors
        if self._each is None:
            self.campaign.results += outcome.results
        else:
            with interruptible():
                self._each(outcome, self.campaign)


def _size(result: Result) -> int:
    return result.similarity.nbytes + 1000 * len(result.channels) + 4000


def _unpickled(file: IO[bytes], offset: int) -> Result:
    file.seek(offset)
    return pickle.load(file)
