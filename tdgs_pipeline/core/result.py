"""The verdicts on one array of channels, with their evidence."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.settings import OperatingPoint
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.core.verdict import Fault, Verdict


@dataclass(frozen=True, eq=False)
class Result:
    """What `clean` found. Every sequence follows the order of `channels`.

    Attributes
    ----------
    scores
        (N,) from 0 to 1, higher for more suspect; NaN for a missing or unjudged channel.
    similarity
        (N, N) symmetric pair probabilities, 1 on the diagonal. The row and column of a channel that takes no part
        in pairs are NaN, and its verdict does not depend on the operating point.
    faults
        The kind of fault of each incorrect channel, else None.
    spans, intervals
        Where each incorrect channel is affected: as half-open sample ranges of the whole record, and as closed
        intervals in seconds. Empty for other channels.
    model
        The fingerprint of the model.
    source
        The samples that were judged; None in a result that was read from a file.
    """

    channels: tuple[str, ...]
    verdicts: tuple[Verdict, ...]
    scores: NDArray[np.float64]
    similarity: NDArray[np.float32]
    faults: tuple[Fault | None, ...]
    spans: tuple[tuple[tuple[int, int], ...], ...]
    intervals: tuple[tuple[tuple[float, float], ...], ...]
    operating_point: OperatingPoint
    model: str = ""
    shot: str = ""
    array: str = ""
    file: str = ""
    source: Shot | None = None

    def having(self, verdict: Verdict) -> NDArray[np.bool_]:
        return np.array([own == verdict for own in self.verdicts], dtype=bool)

    @property
    def incorrect(self) -> NDArray[np.bool_]:
        return self.having(Verdict.INCORRECT)

    @property
    def flagged(self) -> NDArray[np.bool_]:
        """Incorrect or missing: what evaluation counts as flagged."""
        return self.incorrect | self.having(Verdict.MISSING)

    @property
    def good(self) -> list[int]:
        """The 1-based numbers of the correct channels."""
        return (np.flatnonzero(self.having(Verdict.CORRECT)) + 1).tolist()
