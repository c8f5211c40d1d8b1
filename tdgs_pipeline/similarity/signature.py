"""The little that is kept of a shot's signals, for later shots to be compared with."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.similarity.evidence import Evidence


def signature_of(evidence: Evidence | None, shot: Shot) -> dict[str, NDArray[Any]]:
    first, stop = shot.span
    signature: dict[str, NDArray[Any]] = {"span_s": np.array([shot.time_at(first), shot.time_at(stop - 1)])}
    if evidence is not None:
        signature["size"] = np.full(len(shot.channels), np.nan, dtype=np.float32)
        signature["size"][evidence.rows] = evidence.traces.log_size[:, 0].numpy(force=True)
    return signature
