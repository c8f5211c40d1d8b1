"""The little that is kept of a shot's signals, for later shots to be compared with."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.signature import LEVELS, SHAPE, STEPS, TABLE
from tdgs_pipeline.similarity.evidence import Evidence


def signature_of(evidence: Evidence) -> dict[str, NDArray[Any]]:
    """One table, with a line per varying channel: its row, its `AMPLITUDES`, and its `SHAPE`."""
    traces, count = evidence.traces, len(evidence.rows)
    mean, step, zero, log_size = (
        part.numpy(force=True) for part in (traces.mean, traces.step, traces.zero, traces.log_size)
    )
    levels = _averaged(np.abs(mean - zero), LEVELS)
    steps = _averaged(step, STEPS)
    amplitudes = [
        levels + 0.1 * _averaged(levels, 1),
        steps + 0.01 * _averaged(steps, 1),
        np.ones((count, 1), np.float32),
    ]
    # Averages show how slow signals go together, and single samples how oscillations do.
    slow, every = _averaged(mean, SHAPE // 2), 2 * mean.shape[1] // SHAPE
    fast = traces.probes[:, every // 2 :: every, 0].numpy(force=True) - slow
    shape = np.hstack([slow - _averaged(slow, 1), fast])
    shape /= np.linalg.norm(shape, axis=1, keepdims=True) + 1e-20
    table = [evidence.rows[:, None], np.log(np.hstack(amplitudes) + 1e-9) + log_size, shape]
    return {TABLE: np.hstack(table, dtype=np.float32)}


def _averaged(values: NDArray[np.float32], parts: int) -> NDArray[np.float32]:
    width = values.shape[1] // parts
    return values.reshape(len(values), parts, width) @ np.full(width, 1 / width, np.float32)
