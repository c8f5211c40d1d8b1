"""What needs no classifier: which channels are missing, constant or have gaps, over the span that most cover."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.similarity.scan import BINS, Digest, scan, stretch

# Shares of the record. A stray NaN is no fault, nor is a record that starts late or ends early.
_SMALLEST_GAP = 0.01
_SHORTEST_RECORD = 0.5


@dataclass(frozen=True)
class Survey:
    """The digest of every channel, two (N,) masks, and the (N, bin) mask of gaps that count as a fault."""

    digest: Digest
    missing: NDArray[np.bool_]
    constant: NDArray[np.bool_]
    gaps: NDArray[np.bool_]

    @property
    def varying(self) -> NDArray[np.intp]:
        """The rows that a classifier gets to see."""
        return np.flatnonzero(~self.missing & ~self.constant)


def survey(shot: Shot, device: torch.device) -> Survey:
    """Scan a shot of at least two samples."""
    span = shot.span
    while True:
        digest = scan(shot.samples, span, device)
        present = digest.present.numpy(force=True)
        missing = present.max(1) == 0
        if missing.all() or present[~missing].min() == 1:
            gaps = np.zeros(present.shape, dtype=bool)
            break
        usual = np.quantile(present[~missing], 0.5, axis=0, method="higher")
        covered = np.flatnonzero(usual) if usual.any() else np.arange(BINS)
        span = int(digest.bounds[covered[0], 0]), int(digest.bounds[covered[-1], 1])
        # Long padding would leave the signal few bins, so look again at the rest.
        if covered[-1] - covered[0] > BINS // 2 or span[1] - span[0] < 2:
            chosen = stretch(covered)
            digest, present = digest.stretched(covered), present[:, chosen]
            missing = present.max(1) == 0
            gaps = _gaps(present, usual[chosen], span[1] - span[0]) & ~missing[:, None]
            break
    spread = digest.high.nan_to_num(-torch.inf).amax(1) - digest.low.nan_to_num(torch.inf).amin(1)
    return Survey(digest, missing, (spread == 0).numpy(force=True) & ~missing, gaps)


def _gaps(present: NDArray[np.float64], usual: NDArray[np.float64], samples: int) -> NDArray[np.bool_]:
    lacking = np.maximum(usual - present, 0) / max(usual.sum(), 1e-9)
    seen = present > 0
    inside = (seen.cumsum(1) > seen) & (seen[:, ::-1].cumsum(1)[:, ::-1] > seen)
    holes = (lacking * inside).sum(1, keepdims=True)
    # Where every channel loses a sample now and then, only far more than that is a fault.
    holed = holes >= max(_SMALLEST_GAP, 2.5 / samples) + 3 * np.median(holes[seen.any(1)])
    short = lacking.sum(1, keepdims=True) > 1 - _SHORTEST_RECORD
    return (lacking > 0) & (short | (holed & inside))
