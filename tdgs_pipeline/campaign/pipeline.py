"""One pass over some inputs: workers judge, history revises in the order of the shots, and workers write."""

import re
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from heapq import heappop, heappush
from pathlib import Path
from typing import Any

from tdgs_pipeline.campaign.chronicle import Chronicle, Revision
from tdgs_pipeline.campaign.copying import plan_copies
from tdgs_pipeline.campaign.ledger import Receipt, key_of
from tdgs_pipeline.campaign.outcomes import HeldResults, InputState, Teller
from tdgs_pipeline.campaign.store import Store
from tdgs_pipeline.campaign.tasks import Copy, Load, Save, stored_result
from tdgs_pipeline.core.interrupts import allow_interrupt
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.words import by_number
from tdgs_pipeline.history.known import KnownList
from tdgs_pipeline.reading.inputs import Input, LocalInput
from tdgs_pipeline.sweep.parts import Done, Failure, Listing, Part, is_quick_to_open, unmatched_in
from tdgs_pipeline.sweep.sweep import run_parts
from tdgs_pipeline.sweep.workers import Workers

COMMIT_INTERVAL_S = 0.25
MAX_WAITING_SAVES = 256
# Opening inputs twice is worth it where they are few or large: verdicts can then be told as they come.
FEW_INPUTS, LARGE_BYTES = 100, 4 << 20
_LIKELY_SHOT = re.compile(r"(\d{3,}[^/\\]*)(?:[/\\](?:(?!\d{3})[^/\\])*)*$")


@dataclass(frozen=True)
class Request:
    """What is asked beyond judging. `kinds` are the copies and pages to write for each array."""

    kinds: tuple[str, ...]
    known: KnownList | None
    alone: bool
    progress: Callable[[int, int], object] | None


class Pipeline:
    """Takes each array, by its key, from the queue through history and saving to the caller.

    A shot's id is known only once its input is open. So inputs join the queue in the order that their paths suggest,
    and where that proves wrong, a second pass revises the results. No verdict is told while it could still change.
    """

    def __init__(self, store: Store, workers: Workers, teller: Teller, request: Request) -> None:
        self._store, self._workers, self._teller, self._request = store, workers, teller, request
        self._tasks: deque[Any] = deque()
        self._states: dict[str, InputState] = {}
        self._owners: dict[bytes, InputState] = {}
        self._untold: deque[InputState] = deque()
        self._unqueued: deque[InputState] = deque()
        self._queue: list[bytes] = []  # a heap
        self._arrived: dict[bytes, tuple[Receipt, Result] | None] = {}  # None for an array that failed
        self._saving: dict[bytes, Revision] = {}
        self._finished: set[bytes] = set()
        self._revised: set[bytes] = set()
        self._held = HeldResults(store.folder)
        self._is_listing = False
        self._may_tell = True
        self._committed_at = 0.0
        self._done = self._total = 0

    def run(self, inputs: Sequence[Input]) -> None:
        folder, staging = self._store.folder, self._store.staging
        with closing(self._held), ExitStack() as leaving:
            leaving.callback(self._note_left_out)
            with ExitStack() as judging:
                if folder and staging:
                    judging.enter_context(folder.marked_as_judging(staging))
                self._judge(inputs)
            # Of the runs that share a folder, the last to finish judging sees to the results of all.
            is_last = not (folder and folder.has_judging_runs())
            if not self._request.alone and (is_last or not self._chronicle.is_in_order):
                with ExitStack() as revising:
                    if folder:
                        revising.enter_context(folder.locked("history"))
                    self._revise_stored()
            self._teller.tell_ready(self._untold, self._finished, self._held)
            self._teller.campaign.revised += len(self._revised)
            if folder:
                self._copy(is_last)

    @property
    def failed(self) -> list[str]:
        return [file for file, state in self._states.items() if state.errors]

    def tell_unmatched(self) -> None:
        if unmatched := unmatched_in(state.listing for state in self._states.values()):
            self._teller.tell_error(unmatched)

    def _judge(self, inputs: Sequence[Input]) -> None:
        for source, (listing, receipts) in zip(inputs, self._store.finished_work(inputs), strict=True):
            self._states[source.identity] = InputState(source, listing, receipts)
        self._untold.extend(self._states.values())
        self._unqueued.extend(sorted(self._untold, key=lambda state: _likely_order(state.source)))
        self._chronicle = self._new_chronicle()
        self._total = len(inputs)
        unopened = [state.source for state in self._unqueued if state.listing is None]
        for state in self._untold:
            if state.listing:
                self._take_listing(state, state.listing)
        if not self._request.alone and len(inputs) > 1 and _are_quick_to_list(unopened):
            self._is_listing = True
            self._work_off(Part(self._reachable(source), ()) for source in unopened)
            self._is_listing = False
        tasks = [task for state in self._states.values() for task in self._tasks_of(state)]
        if any(not state.is_opened for state in self._unqueued):
            turns = {state.source.identity: turn for turn, state in enumerate(self._unqueued)}
            tasks.sort(key=lambda task: turns.get(task[1], -1))
        else:
            tasks.sort(key=lambda task: task[0])
        self._work_off(task for _, _, task in tasks)
        self._chronicle.finish()

    def _revise_stored(self) -> None:
        self._chronicle = self._new_chronicle()
        self._may_tell = False
        for revision in self._chronicle.add_stored():
            self._keep(revision)
            self._count(1, self._done + 1 + self._chronicle.arrays_ahead - self._total)
            if len(self._saving) >= MAX_WAITING_SAVES:
                self._work_off()
            allow_interrupt()
        self._work_off()
        self._chronicle.finish()

    def _copy(self, for_all: bool) -> None:
        sources = {file: self._reachable(state.source) for file, state in self._states.items() if state.listing}
        copies = plan_copies(self._store, sources, self._request.kinds, for_all)
        self._count(0, sum(len(copy.positions) for copy in copies))
        self._work_off(copies)

    def _new_chronicle(self) -> Chronicle:
        def load(key: bytes, receipt: Receipt) -> Result | None:
            folder = self._store.folder
            return self._held.get(key) or (stored_result(folder, receipt) if folder else None)

        return Chronicle(self._store.transaction, load, self._request.known, self._request.alone)

    def _reachable(self, source: Input) -> Input:
        return source.anchored() if self._workers.are_remote else source

    def _take_listing(self, state: InputState, listing: Listing) -> None:
        state.listing, state.is_opened = listing, True
        state.keys = [key_of(state.source.identity, *names) for names in listing.arrays]
        self._owners.update(dict.fromkeys(state.keys, state))
        kinds, receipts = self._request.kinds, [state.receipts.get(key) for key in state.keys]
        state.is_resumed = bool(receipts) and all(each and not self._store.lacking(each, kinds) for each in receipts)
        self._count(0, len(state.keys) - 1)

    def _tasks_of(self, state: InputState, first: int = 0) -> list[tuple[bytes, str, Any]]:
        """For the arrays from `first` on: each task, after the key of its first array and its input."""
        source, file, folder = self._reachable(state.source), state.source.identity, self._store.folder
        if state.listing is None:
            return [] if state.is_opened else [(b"", file, Part(source))]
        fresh = (at for at in range(first, len(state.keys)) if state.keys[at] not in state.receipts)
        parts = Part.covering(source, state.listing, sorted(fresh, key=state.keys.__getitem__))
        loads = [(key, file, Load(folder, key, receipt)) for key, receipt in state.receipts.items() if folder]
        return [*loads, *((state.keys[part.positions[0]], file, part) for part in parts)]

    def _work_off(self, tasks: Iterable[Any] = ()) -> None:
        self._tasks.extend(tasks)
        with closing(run_parts(self._workers, self._tasks)) as answers:
            for task, done in answers:
                self._take(task, done)
                self._pass_on()
                if time.monotonic() - self._committed_at > COMMIT_INTERVAL_S:
                    self._commit()
        self._pass_on()
        self._commit()

    def _take(self, task: Any, done: Done[Any]) -> None:
        match task:
            case Save():
                self._take_saved(self._saving.pop(task.key), done)
            case Load():
                self._take_loaded(self._owners[task.key], task, done.values.get(0))
            case Copy():
                self._take_copies(task, done)
            case Part():
                self._take_judged(self._states[task.source.identity], task, done)

    def _take_judged(self, state: InputState, part: Part, done: Done[Result]) -> None:
        if part.listed is None:
            state.is_opened = True
            if done.listing is None:
                self._count(1)
            else:
                self._take_listing(state, done.listing)
                for key in self._store.note_listing(state.source, done.listing):
                    self._chronicle.forget(key)
                if not self._is_listing:
                    rest = self._tasks_of(state, len(part.positions))
                    self._tasks.extendleft(task for _, _, task in reversed(rest))
        self._fail(state.source.identity, done.failures)
        state.warnings += done.warnings
        for position in part.positions[: len(state.keys)]:
            key, file = state.keys[position], state.source.identity
            self._arrived[key] = None
            if state.listing and (result := done.values.get(position)):
                receipt = self._store.new_receipt(file, state.listing, position, done.warnings)
                self._arrived[key] = receipt, replace(result, file=file)
            self._count(1)

    def _take_loaded(self, state: InputState, load: Load, result: Result | None) -> None:
        if result:
            self._arrived[load.key] = load.receipt, result
            state.warnings += load.receipt.warnings
            self._count(1)
        elif state.listing:
            state.is_resumed = False
            source = self._reachable(state.source)
            self._tasks.extendleft(Part.covering(source, state.listing, [state.keys.index(load.key)]))

    def _take_saved(self, revision: Revision, done: Done[Any]) -> None:
        if done.values:
            self._store.put(revision, done.values[0])
            if revision.key not in self._owners:
                self._revised.add(revision.key)
        else:
            self._held.drop(revision.key)
            self._fail(revision.receipt.file, done.failures)
        self._finished.add(revision.key)

    def _take_copies(self, copy: Copy, done: Done[str]) -> None:
        for position in copy.positions:
            revisions = done.values[position].split() if position in done.values else None
            self._store.put_outputs(copy.receipts_at(position), copy.kinds[position], revisions)
        self._teller.warner.warn(done.warnings, copy.source)
        self._fail(copy.source.identity, done.failures)
        self._count(len(copy.positions))

    def _pass_on(self) -> None:
        """Give history those that have arrived and are next in the order of the shots."""
        while self._unqueued and self._unqueued[0].is_opened:
            for key in self._unqueued.popleft().keys:
                self._chronicle.expect(key)
                heappush(self._queue, key)
        while self._queue and self._queue[0] in self._arrived:
            key = heappop(self._queue)
            if arrival := self._arrived.pop(key):
                for revision in self._chronicle.add(key, *arrival):
                    # A stored array of one of the run's inputs is left alone while its own turn is still to come.
                    has_had_turn = revision.key == key or revision.key in self._finished
                    if has_had_turn or revision.receipt.file not in self._states:
                        self._keep(revision)
            else:
                self._finished.add(key)

    def _keep(self, revision: Revision) -> None:
        key, receipt, result, before, needs_writing = revision
        # A result from other settings stays in the folder when its array fails, but is not this run's.
        if result and key in self._owners and (key not in self._finished or key in self._held):
            self._held.put(key, receipt, result)
        if result and needs_writing and self._store.staging:
            provenance = {**self._store.provenance(receipt.settings), "alone": receipt.alone}
            save = Save(self._store.staging, key, receipt, result, provenance)
            self._saving[key] = revision
            if self._workers.are_started and len(self._saving) <= MAX_WAITING_SAVES:
                self._tasks.appendleft(save)
            else:
                self._take(save, save(self._workers.shared))
        else:
            if receipt != before:
                self._store.put(revision)
            self._finished.add(key)

    def _fail(self, file: str, failures: Sequence[Failure]) -> None:
        if not failures:
            return
        state = self._states.get(file) or InputState(LocalInput(file), None, {}, is_told=True)
        messages: Iterable[str] = (failure.message for failure in failures)
        if self._store.folder and self._store.staging:
            made, meant = str(self._store.staging.root), str(self._store.folder.root)
            messages = (message.replace(made, meant) for message in messages)
        state.errors += [message for message in dict.fromkeys(messages) if message not in state.errors[-1:]]
        if state.is_told:
            self._teller.tell(state)

    def _commit(self) -> None:
        self._store.commit()
        self._committed_at = time.monotonic()
        if self._may_tell and (self._request.alone or (self._chronicle.is_in_order and not self._unqueued)):
            self._teller.tell_ready(self._untold, self._finished, self._held)

    def _count(self, done: int, total: int = 0) -> None:
        self._done, self._total = self._done + done, self._total + total
        if self._request.progress:
            self._request.progress(self._done, self._total)

    def _note_left_out(self) -> None:
        for file, state in self._states.items():
            if state.listing and state.listing.skipped:
                self._store.note_left_out(file, "skipped", [state.listing.skipped])
            elif state.errors or (state.is_opened and self._finished.issuperset(state.keys)):
                self._store.note_left_out(file, "failed", state.errors)
        self._store.commit()


def _likely_order(source: Input) -> tuple[Any, ...]:
    """By the last part of the path that holds a number of three digits or more, from that number on."""
    shot = _LIKELY_SHOT.search(source.identity[: -len(Path(source.identity).suffix) or None])
    return by_number(shot[1] if shot else ""), by_number(source.identity)


def _are_quick_to_list(inputs: Sequence[Input]) -> bool:
    if not all(map(is_quick_to_open, inputs)):
        return False
    if len(inputs) <= FEW_INPUTS:
        return True
    sample, size = inputs[:: len(inputs) // FEW_INPUTS], 0
    for source in sample:
        with suppress(OSError):
            size += Path(source.address).stat().st_size
    return size >= LARGE_BYTES * len(sample)
