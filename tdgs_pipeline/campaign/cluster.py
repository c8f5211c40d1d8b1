"""Workers on a Dask cluster that sees the same files under the same paths."""

import logging
import pickle
import threading
import warnings
from collections.abc import Sequence
from concurrent.futures import CancelledError

import torch

from tdgs_pipeline.campaign.distribute import Batch
from tdgs_pipeline.campaign.job import Job, Outcome
from tdgs_pipeline.campaign.task import clean_input
from tdgs_pipeline.core.errors import TdgsError, TdgsWarning, UsageError
from tdgs_pipeline.reading.search import Input

try:
    import distributed
except ImportError as error:
    raise TdgsError("--scheduler needs Dask. Install it with: pip install 'tdgs-pipeline[dask]'") from error

CONNECT_TIMEOUT_S = 10
_one_batch_at_a_time = threading.Lock()


class Cluster:
    def __init__(self, job: Job, address: str) -> None:
        self._address = address
        try:
            # Dask's client is slow and noisy to give up on a malformed address.
            distributed.comm.resolve_address(address)
            self._client = distributed.Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
        except ValueError as error:
            raise UsageError(f"--scheduler takes an address such as tcp://HOST:8786, not {address!r}.") from error
        except (OSError, RuntimeError) as error:
            raise TdgsError(f"{address}: no Dask scheduler answers there.") from error
        self._executor = self._client.get_executor(pure=False)
        # As a task's result the job travels once per worker and, unlike scattered data, outlives any of them.
        self._job = self._client.submit(pickle.loads, pickle.dumps(job), pure=False)
        if not self.count():
            warnings.warn(f"{address}: the cluster has no workers yet. Waiting for one.", TdgsWarning, stacklevel=2)

    def count(self) -> int:
        try:
            return len(self._client.nthreads())
        except (OSError, RuntimeError) as error:
            raise self._lost() from error

    def submit(self, inputs: Sequence[Input]) -> Batch:
        absolute = [source.anchored() for source in inputs]
        return self._executor.submit(_clean_batch, self._job, absolute)

    def collect(self, batch: Batch) -> list[Outcome] | None:
        try:
            return batch.result()
        except distributed.KilledWorker:
            return None
        except CancelledError as error:
            raise self._lost() from error
        except Exception as error:
            raise TdgsError(
                f"{self._address}: the cluster cannot run the job ({type(error).__name__}: {error}). "
                "Install the same tdgs-pipeline for the scheduler and every worker."
            ) from error

    def close(self) -> None:
        # A client that has lost its scheduler logs a traceback as it closes, which adds nothing to our message.
        logger = logging.getLogger("distributed.client")
        disabled, logger.disabled = logger.disabled, True
        try:
            self._client.close()
        finally:
            logger.disabled = disabled

    def _lost(self) -> TdgsError:
        return TdgsError(f"{self._address}: the scheduler has gone. With --out, a new run resumes from here.")


def _clean_batch(job: Job, inputs: Sequence[Input]) -> list[Outcome]:
    # A worker's threads serve one input together: HDF5 reads and the capture of warnings cannot overlap in a process.
    with _one_batch_at_a_time:
        torch.set_num_threads(distributed.get_worker().state.nthreads)
        return [clean_input(job, source) for source in inputs]
