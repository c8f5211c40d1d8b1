"""Workers on a Dask cluster that sees the same files under the same paths."""

import logging
import pickle
import threading
import warnings
from collections.abc import Sequence
from concurrent.futures import CancelledError
from typing import Any

import torch

from tdgs_pipeline.core.errors import TdgsError, TdgsWarning, UsageError
from tdgs_pipeline.sweep.workers import Batch, Task

try:
    import distributed
except ImportError as error:
    raise TdgsError("`scheduler=` needs Dask. Install it with: pip install 'tdgs-pipeline[dask]'") from error

CONNECT_TIMEOUT_S = 10
_one_batch_at_a_time = threading.Lock()


class Cluster:
    def __init__(self, shared: Any, address: str) -> None:
        self._address = address
        try:
            # Dask's client is slow and noisy to give up on a malformed address.
            distributed.comm.resolve_address(address)
            self._client = distributed.Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
        except ValueError as error:
            raise UsageError(f"`scheduler=` takes an address such as tcp://HOST:8786, not {address!r}.") from error
        except (OSError, RuntimeError) as error:
            raise TdgsError(f"{address}: no Dask scheduler answers there.") from error
        self._executor = self._client.get_executor(pure=False)
        # As a task's result this travels once per worker and, unlike scattered data, outlives any of them.
        self._shared = self._client.submit(pickle.loads, pickle.dumps(shared), pure=False)
        if not self.count():
            warnings.warn(f"{address}: the cluster has no workers yet. Waiting for one.", TdgsWarning, stacklevel=2)

    def count(self) -> int:
        try:
            return len(self._client.nthreads())
        except (OSError, RuntimeError) as error:
            raise self._lost() from error

    def submit(self, tasks: Sequence[Task]) -> Batch:
        # As bytes, because Dask would look through the tasks' fields for work of its own.
        return self._executor.submit(_run_batch, self._shared, pickle.dumps(tasks))

    def collect(self, batch: Batch) -> list[Any] | None:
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
        return TdgsError(f"{self._address}: the scheduler has gone. Run again once it is back.")


def _run_batch(shared: Any, tasks: bytes) -> list[Any]:
    # A worker's threads serve one task together: HDF5 reads and the capture of warnings cannot overlap in a process.
    with _one_batch_at_a_time:
        torch.set_num_threads(distributed.get_worker().state.nthreads)
        return [task(shared) for task in pickle.loads(tasks)]
