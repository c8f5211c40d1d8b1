"""What is known to be true of a shot's channels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.core.verdict import Fault

INCORRECT, CORRECT, UNKNOWN = 1, 0, -1


@dataclass(frozen=True, eq=False)
class Labels:
    """Per channel: INCORRECT, CORRECT or UNKNOWN, and where known the fault's kind and (first, last) time."""

    incorrect: NDArray[np.int8]
    faults: tuple[Fault | None, ...] | None = None
    spans_s: NDArray[np.float64] | None = None

    @classmethod
    def unknown(cls, channels: int) -> "Labels":
        return cls(np.full(channels, UNKNOWN, dtype=np.int8))


@dataclass(frozen=True, eq=False)
class LabelledShot:
    """`checksums`, one per channel, let a label file tell whether a review was made on these samples."""

    shot: Shot
    labels: Labels
    checksums: Sequence[str] | None = None
