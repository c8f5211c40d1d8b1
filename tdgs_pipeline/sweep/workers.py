"""Running tasks here, in local processes or on a cluster, and surviving those that crash their worker."""

import multiprocessing
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import Any, Protocol, TypeVar

import torch
from threadpoolctl import threadpool_limits

from tdgs_pipeline.core.errors import UsageError
from tdgs_pipeline.core.interrupts import allow_interrupt, end_with_parent, holding_interrupts, interruptible

MAX_DEFAULT_JOBS = 16
MIN_TASKS_FOR_JOBS = 8
MAX_BATCH = 8
_INTERRUPT_CHECK_S = 0.1

Task = Callable[[Any], Any]
Batch = Future[list[Any]]
T = TypeVar("T", bound=Task)


class Pool(Protocol):
    def count(self) -> int: ...

    def submit(self, tasks: Sequence[Task]) -> Batch: ...

    def collect(self, batch: Batch) -> list[Any] | None:
        """Wait for a batch's answers. None means that a worker died, perhaps of another batch."""

    def close(self) -> None: ...


class Workers:
    """Calls each task with `shared`, which travels once to each worker. Processes start only when there is need.

    Parameters
    ----------
    jobs, scheduler
        The number of local processes, or else the address of a Dask scheduler.
    device
        Where the tasks compute, once resolved: `cpu`, or a CUDA device.
    """

    def __init__(self, shared: Any, jobs: int | None = None, scheduler: str | None = None, device: str = "cpu") -> None:
        if jobs is not None and (jobs < 1 or scheduler is not None):
            raise UsageError("`jobs=` must be at least 1, and does not go with `scheduler=`.")
        self.shared, self._jobs, self._device = shared, jobs, device
        self._pool: Pool | None = None
        if scheduler is not None:
            from tdgs_pipeline.sweep.cluster import Cluster

            self._pool = Cluster(shared, scheduler)

    @property
    def are_started(self) -> bool:
        return self._pool is not None

    @property
    def are_remote(self) -> bool:
        return self.are_started and not isinstance(self._pool, Processes)

    def run(self, tasks: deque[T]) -> Iterator[tuple[T, Any]]:
        """Each task with its answer, as they finish. The caller may add to `tasks` meanwhile.

        The answer is None for a task that killed its worker, also when it was tried again alone.
        """
        while tasks and self._pool is None:
            jobs = self._jobs or default_jobs(len(tasks), self._device)
            if jobs > 1 and len(tasks) > 1:
                self._pool = Processes(self.shared, jobs, self._device)
            else:
                task = tasks.popleft()
                with interruptible():
                    answer = task(self.shared)
                yield task, answer
        if self._pool is not None:
            yield from _distribute(self._pool, tasks)

    def rest(self) -> None:
        """End the local processes. They start again when there is need."""
        if not self.are_remote:
            self.close()

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()
            self._pool = None


def default_jobs(tasks: int, device: str) -> int:
    """A few tasks go fastest in one process with all threads, and many with one process per thread."""
    if device != "cpu" or tasks < MIN_TASKS_FOR_JOBS:
        return 1
    return min(torch.get_num_threads(), MAX_DEFAULT_JOBS)


def _distribute(pool: Pool, tasks: deque[T]) -> Iterator[tuple[T, Any]]:
    running: dict[Batch, list[T]] = {}
    suspects: list[T] = []
    while running or tasks:
        # Each worker has one batch in hand and one waiting. Batches shrink at the end, so that all finish together.
        room = 2 * max(1, pool.count())
        while tasks and not suspects and len(running) < room:
            size = min(MAX_BATCH, max(1, len(tasks) // (4 * room)))
            chosen = [tasks.popleft() for _ in range(size)]
            running[pool.submit(chosen)] = chosen
        for batch in _first_done(running):
            chosen, answers = running.pop(batch), pool.collect(batch)
            if answers is None:
                suspects += chosen
            else:
                yield from zip(chosen, answers, strict=True)
        # With nothing else running, a crash can be laid at one task's door.
        while suspects and not running:
            task = suspects.pop(0)
            yield task, (pool.collect(*_first_done([pool.submit([task])])) or [None])[0]


def _first_done(batches: Iterable[Batch]) -> set[Batch]:
    """In short waits, since an interrupt inside one could leave a future's lock taken."""
    while True:
        done = wait(batches, _INTERRUPT_CHECK_S, FIRST_COMPLETED).done
        allow_interrupt()
        if done:
            return done


class Processes:
    """Workers on this machine: one process per job, with one thread each."""

    def __init__(self, shared: Any, jobs: int, device: str) -> None:
        self._shared, self._jobs = shared, jobs
        # A fork saves importing torch again. It is safe because a worker with one thread never enters the
        # OpenMP pool that it inherits. CUDA and macOS's system libraries do not survive one.
        self._context = multiprocessing.get_context("fork" if sys.platform == "linux" and device == "cpu" else "spawn")
        self._executor = self._new_executor()

    def count(self) -> int:
        return self._jobs

    def submit(self, tasks: Sequence[Task]) -> Batch:
        # This may fork, and Python discards an exception that arrives in its hooks around a fork.
        with holding_interrupts():
            try:
                return self._executor.submit(_run_batch, tasks)
            except BrokenProcessPool:
                self._executor.shutdown(cancel_futures=True)
                self._executor = self._new_executor()
                return self._executor.submit(_run_batch, tasks)

    def collect(self, batch: Batch) -> list[Any] | None:
        try:
            return batch.result()
        except BrokenProcessPool:
            return None

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)

    def _new_executor(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(self._jobs, self._context, _start_worker, (self._shared,))


_shared: Any = None


def _start_worker(shared: Any) -> None:
    global _shared
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, signal.SIG_DFL)  # These end a worker without a traceback.
    end_with_parent()
    _shared = shared
    torch.set_num_threads(1)
    threadpool_limits(1)


def _run_batch(tasks: Sequence[Task]) -> list[Any]:
    return [task(_shared) for task in tasks]
