"""The one loop over inputs."""

import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from tdgs_pipeline.core.errors import TdgsWarning
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.reading.inputs import Input
from tdgs_pipeline.sweep.parts import ABOUT_INPUT, Done, Failure, Opener, Part, StoredArray, unmatched_in
from tdgs_pipeline.sweep.workers import Workers

T = TypeVar("T")


@dataclass(frozen=True)
class Swept(Generic[T]):
    """What became of one input: a value for each array that succeeded, in their order.

    With neither values nor failures, it holds no array and is skipped.
    """

    source: Input
    values: Sequence[T]
    failures: Sequence[Failure]


def sweep(
    inputs: Sequence[Input],
    reading: Reading,
    work: Callable[[StoredArray], T],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    device: str = "cpu",
    progress: Callable[[int, int], object] | None = None,
) -> Iterator[Swept[T]]:
    """Call `work` on every array of the inputs, and yield each input's values in the order of the inputs.

    An error fails only its array. Each warning and each of the reader's doubts is given once.

    Parameters
    ----------
    work
        It travels once to each worker, so it and its values must be picklable, unless `jobs` is 1.
    progress
        Is given the number of arrays that are done, and of those known so far: an unopened input counts as one.
    """
    warner = Warner()
    if scheduler is not None:
        inputs = [source.anchored() for source in inputs]
    gathered: dict[Input, list[Done[T]]] = {source: [] for source in inputs}
    listings = []
    left = dict.fromkeys(inputs, 1)
    due, finished, total = deque(inputs), 0, len(inputs)
    with closing(Workers(Opener(reading, work), jobs, scheduler, device)) as workers:
        parts = deque(Part(source) for source in inputs)
        for part, done in run_parts(workers, parts):
            source, count = part.source, len(part.listed or [None])
            if done.listing:
                listings.append(done.listing)
                rest = range(len(part.positions), len(done.listing.arrays))
                parts.extendleft(reversed(Part.covering(source, done.listing, rest)))
                size = max(1, len(done.listing.arrays))
                left[source], total, count = size, total + size - 1, size - len(rest)
            gathered[source].append(done)
            left[source] -= count
            finished += count
            if progress:
                progress(finished, total)
            while due and not left[due[0]]:
                yield _joined(due[0], gathered.pop(due.popleft()), warner)
    if unmatched := unmatched_in(listings):
        warnings.warn(unmatched, TdgsWarning, stacklevel=2)


def run_parts(workers: Workers, parts: deque[Any]) -> Generator[tuple[Any, Done[Any]], None, None]:
    """Each part with what became of it, as they finish. The caller may add to `parts` meanwhile."""
    try:
        for part, done in workers.run(parts):
            answer = done or part.after_crash()
            if isinstance(answer, list):
                parts.extendleft(reversed(answer))
            else:
                yield part, answer
    finally:
        workers.shared.release()


class Warner:
    """Gives each warning once. A doubt names the first input that raised it."""

    def __init__(self) -> None:
        self._given: set[str] = set()

    def warn(self, messages: Iterable[str], source: Input) -> tuple[str, ...]:
        """Returns them all, in the words that they have for this input."""
        worded = {message: message.replace(ABOUT_INPUT, f"{source.address}: ", 1) for message in messages}
        for message in worded:
            if message not in self._given:
                self._given.add(message)
                warnings.warn(worded[message], TdgsWarning, stacklevel=3)
        return tuple(worded.values())


def _joined(source: Input, parts: Sequence[Done[T]], warner: Warner) -> Swept[T]:
    values: dict[int, T] = {}
    for done in parts:
        warner.warn(done.listing.doubts if done.listing else (), source)
        warner.warn(done.warnings, source)
        values |= done.values
    failures = {failure.message: failure for done in parts for failure in done.failures}
    return Swept(source, [values[position] for position in sorted(values)], list(failures.values()))
