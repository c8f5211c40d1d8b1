"""Handing inputs to workers in batches, and surviving those that crash."""

from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Protocol

from tdgs_pipeline.campaign.job import Outcome
from tdgs_pipeline.reading.search import Input

MAX_BATCH = 8
Batch = Future[list[Outcome]]


class Workers(Protocol):
    """Processes that run `clean_input`, here or on a cluster."""

    def count(self) -> int: ...

    def submit(self, inputs: Sequence[Input]) -> Batch: ...

    def collect(self, batch: Batch) -> list[Outcome] | None:
        """Wait for a batch's outcomes. None means that a worker died, perhaps of another batch."""


def distribute(workers: Workers, inputs: Sequence[Input]) -> Iterator[Outcome]:
    """Each input's outcome, in the order of the inputs."""
    early: dict[int, Outcome] = {}
    due = 0
    for index, outcome in _as_finished(workers, inputs):
        early[index] = outcome
        while due in early:
            yield early.pop(due)
            due += 1


def _as_finished(workers: Workers, inputs: Sequence[Input]) -> Iterator[tuple[int, Outcome]]:
    running: dict[Batch, range] = {}
    suspects: list[int] = []
    sent = 0
    while running or sent < len(inputs):
        # Each worker has one batch in hand and one waiting. Batches shrink at the end, so that all finish together.
        room = 2 * max(1, workers.count())
        while not suspects and sent < len(inputs) and len(running) < room:
            size = min(MAX_BATCH, max(1, (len(inputs) - sent) // (4 * room)))
            running[workers.submit(inputs[sent : sent + size])] = range(sent, sent + size)
            sent += size
        for batch in wait(running, return_when=FIRST_COMPLETED).done:
            indices, outcomes = running.pop(batch), workers.collect(batch)
            if outcomes is None:
                suspects += indices
            else:
                yield from zip(indices, outcomes, strict=True)
        if not running:
            yield from ((index, _alone(workers, inputs[index])) for index in sorted(suspects))
            suspects.clear()


def _alone(workers: Workers, source: Input) -> Outcome:
    """With nothing else running, a crash can be laid at this input's door."""
    if outcomes := workers.collect(workers.submit([source])):
        return outcomes[0]
    return Outcome(errors=(f"{source.path}: its worker died, also on a retry. It may be damaged, or memory ran out.",))
