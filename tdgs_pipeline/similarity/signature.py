"""The little that is kept of a shot's signals, for later shots to be compared with."""

from typing import Any

from numpy.typing import NDArray

from tdgs_pipeline.similarity.evidence import Evidence


def signature_of(evidence: Evidence) -> dict[str, NDArray[Any]]:
    return {"rows": evidence.rows, "size": evidence.traces.log_size[:, 0].numpy(force=True)}
