"""Workers on this machine: one process per job, with one thread each."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

import torch
from threadpoolctl import threadpool_limits

from tdgs_pipeline.campaign.distribute import Batch
from tdgs_pipeline.campaign.job import Job, Outcome
from tdgs_pipeline.campaign.task import clean_input
from tdgs_pipeline.reading.search import Input

_job: Job


class Processes:
    def __init__(self, job: Job, jobs: int) -> None:
        self._job, self._jobs = job, jobs
        self._pool = self._new_pool()

    def count(self) -> int:
        return self._jobs

    def submit(self, inputs: Sequence[Input]) -> Batch:
        try:
            return self._pool.submit(_clean_batch, inputs)
        except BrokenProcessPool:
            self.close()
            self._pool = self._new_pool()
            return self._pool.submit(_clean_batch, inputs)

    def collect(self, batch: Batch) -> list[Outcome] | None:
        try:
            return batch.result()
        except BrokenProcessPool:
            return None

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _new_pool(self) -> ProcessPoolExecutor:
        # A fork saves importing torch again. It is safe because a worker with one thread never enters the
        # OpenMP pool that it inherits. CUDA and macOS's system libraries do not survive one.
        method = "fork" if sys.platform == "linux" and self._job.device == "cpu" else "spawn"
        return ProcessPoolExecutor(self._jobs, multiprocessing.get_context(method), _start_worker, (self._job,))


def _start_worker(job: Job) -> None:
    global _job
    _job = job
    torch.set_num_threads(1)
    threadpool_limits(1)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker without a traceback.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """The pool's workers would otherwise wait for ever after a `kill -9` of the run."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _clean_batch(inputs: Sequence[Input]) -> list[Outcome]:
    return [clean_input(_job, source) for source in inputs]
