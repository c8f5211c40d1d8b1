"""What is left of a channel once its faults are taken out, beside the adjacent rows.

A local fault draws the classifier's whole attention, and it takes the time before a change for the healthy one.
"""

import numpy as np

from tdgs_pipeline.cleaning.closeup import Flags, Floats, quantile
from tdgs_pipeline.cleaning.inquiry import Inquiry
from tdgs_pipeline.cleaning.suspicion import NOWHERE
from tdgs_pipeline.core.excerpt import outside
from tdgs_pipeline.core.verdict import Fault

_FEWEST_BINS, _ROWS_A_SIDE = 12, 4
_ALIKE = 0.7
# A log size beyond both adjacent rows, and a multiple of the usual difference between the rows nearby.
_WRONG_SIZE, _ABOVE_UNEVENNESS = np.log(1.7), 3


def judge_remainder(inquiry: Inquiry) -> None:
    """Add a polarity or a gain that is wrong throughout, or move a gain to the other side of its edge."""
    outline = inquiry.outline
    if (rest := _Stretch.of(inquiry, ~outline.bins_of(inquiry.so_far))) is None:
        return
    if rest.is_reversed:
        inquiry.add(Fault.POLARITY, inquiry.whole)
    elif rest.has_wrong_size:
        gain = inquiry.found.get(Fault.GAIN, NOWHERE)
        other_side = outside(gain, (0, inquiry.length))
        accused = _Stretch.of(inquiry, outline.bins_of(gain) & ~outline.bins_of(other_side))
        is_other_side = accused is not None and accused.is_alike and not accused.has_wrong_size
        inquiry.replace(Fault.GAIN, other_side if is_other_side else inquiry.whole)


class _Stretch:
    """Some bins of the row, and of the nearest correct rows, which are in order; `place` of them lie before it."""

    def __init__(self, row: Floats, nearest: Floats, place: int) -> None:
        means = np.concatenate([[row], nearest])
        variation = means - means.mean(axis=1, keepdims=True)
        norms = np.sqrt(np.einsum("rb,rb->r", variation, variation))
        self._shapes = variation / norms[:, None]
        # With an offset only the first tells the gain, and on a flat top only the second does.
        self._sizes = np.log([norms, np.abs(means).sum(axis=1)])
        self._beside = slice(max(place, 1), place + 2)
        self._likeness = self._shapes[self._beside] @ self._shapes[0]
        self._is_at_end = len(self._likeness) < 2

    @classmethod
    def of(cls, inquiry: Inquiry, bins: Flags) -> "_Stretch | None":
        outline = inquiry.outline
        if np.count_nonzero(bins) < _FEWEST_BINS or len(outline.correct) < _ROWS_A_SIDE:
            return None
        place = int(outline.correct.searchsorted(inquiry.row))
        others = outline.correct[outline.correct != inquiry.row]
        first = max(place - _ROWS_A_SIDE, 0)
        means = outline.mean[[inquiry.row, *others[first : place + _ROWS_A_SIDE]]]
        means = means[:, bins & np.isfinite(means).all(axis=0)] / inquiry.closeup.sizes[0]
        return cls(means[0], means[1:], place - first) if means.shape[1] >= _FEWEST_BINS else None

    @property
    def is_alike(self) -> bool:
        return bool(self._likeness.max() > _ALIKE)

    @property
    def is_reversed(self) -> bool:
        successive = np.einsum("rb,rb->r", self._shapes[1:-1], self._shapes[2:])
        return bool(self._likeness.max() < 0 and self._likeness.min() < -_ALIKE and successive.min() > 0)

    @property
    def has_wrong_size(self) -> bool:
        """A profile may fall steeply toward the end of an array, but does not leap up there."""
        if not self.is_alike:
            return False
        size, beside = self._sizes[:, 0], self._sizes[:, self._beside]
        unevenness = [quantile(np.abs(each), 0.5) for each in np.diff(self._sizes[:, 1:])]
        limit = np.maximum(_WRONG_SIZE, _ABOVE_UNEVENNESS * np.min(unevenness))
        is_weak = (beside.min(axis=1) - size > limit).all() and not self._is_at_end
        return bool(is_weak or (size - beside.max(axis=1) > limit).all())
