"""Lists of spans that stay short however long a record grows: the old ones that lie close together become one."""

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.excerpt import Spans

_MOST_SPANS, _STRETCHES = 1024, 512


def coarsened(spans: Spans, settled: int) -> Spans:
    """The ordered `spans`, or fewer that cover them. Those that start from `settled` on stay as they are."""
    if len(spans) <= _MOST_SPANS:
        return spans
    firsts = _firsts(spans, settled)
    return np.stack([spans[firsts, 0], np.maximum.reduceat(spans[:, 1], firsts)], axis=1)


def squeezed(spans: Spans, settled: int) -> Spans:
    """As `coarsened`, but each group is pushed together at its start, and so holds as many samples as before."""
    if len(spans) <= _MOST_SPANS:
        return spans
    firsts = _firsts(spans, settled)
    return np.stack([spans[firsts, 0], spans[firsts, 0] + np.add.reduceat(spans[:, 1] - spans[:, 0], firsts)], axis=1)


def _firsts(spans: Spans, settled: int) -> NDArray[np.intp]:
    """Where each group begins. Stretches double in width, so that a later group is made of whole earlier ones."""
    stretch = spans[:, 0] >> (settled // _STRETCHES).bit_length()
    return np.flatnonzero((np.diff(stretch, prepend=-1) > 0) | (spans[:, 0] >= settled))
