"""A gain that is wrong for a while. Its edges look like jumps that do not cancel, yet the channel goes on as before."""

import numpy as np

from tdgs_pipeline.cleaning.closeup import Flags
from tdgs_pipeline.cleaning.inquiry import LONGEST_SPIKE, Inquiry
from tdgs_pipeline.cleaning.suspicion import NOWHERE
from tdgs_pipeline.cleaning.trends import Fit
from tdgs_pipeline.core.excerpt import Spans

# A root mean square, in the channel's size; and a multiple of the usual step.
_CLOSE_FIT, _SHARP_STEP = 0.025, 8
_MOST_STEPS, _LASTING = 6, 6


def passing_gain(inquiry: Inquiry, usable: Flags, cancel: bool) -> Spans:
    """Its span, if it explains the inquiry's jumps. Those that `cancel` are likelier to be just that."""
    jumps, outline, means = inquiry.jumps, inquiry.outline, inquiry.closeup.means
    if not 0 < len(jumps) <= _MOST_STEPS:
        return NOWHERE
    pairs = [np.sort([min(jumps), other]) for other in (_faint_edges(inquiry) if len(jumps) == 1 else [max(jumps)])]
    pairs = [edges for edges in pairs if not inquiry.touches(edges).any()]
    for edges in pairs:
        if not cancel and _have_one_factor(inquiry, edges):
            return edges[None]
    if len(jumps) != 2 or not pairs:
        return NOWHERE
    (edges,) = pairs
    first, second = map(outline.unit_step, edges.tolist())
    usable = usable & ~outline.bins_of(edges[:, None] + np.array([-1, 1]))
    scaled, shifted = (Fit(means, usable, shapes).misfit for shapes in ([(first - second) * means[0]], [first, second]))
    # Where even the better fit is poor, an offset that is left could hide in it.
    is_close = scaled < _CLOSE_FIT**2 * np.count_nonzero(usable)
    return edges[None] if scaled < (0.3 if cancel else 1.6 if is_close else 0.9) * shifted else NOWHERE


def _faint_edges(inquiry: Inquiry) -> list[int]:
    """The sharpest steps apart from the one jump. A gain changes little where the signal is small."""
    steps, columns = inquiry.steps, inquiry.closeup.columns[1:]
    sharpness = np.abs(steps.unexplained) / np.where(steps.usual > 0, steps.usual, np.inf)
    sharpness[np.abs(columns - inquiry.jumps[0]) < LONGEST_SPIKE] = 0
    sharp = np.flatnonzero(sharpness > _SHARP_STEP)
    return list(columns[sharp[np.argsort(-sharpness[sharp])[:_MOST_STEPS]]].tolist())


def _have_one_factor(inquiry: Inquiry, edges: Spans) -> bool:
    """Whether the channel is multiplied at the first edge by what it is divided by at the second."""
    values, steps = inquiry.closeup.values[0], inquiry.steps
    after = inquiry.closeup.columns.searchsorted(edges).clip(1, len(values) - 1)
    sizes = steps.unexplained[after - 1]
    entering, leaving = sizes[0] / (values[after[0]] - sizes[0]), -sizes[1] / values[after[1]]
    # The two are alike for any fall to zero, and for any fringes that are lost and regained on a high level.
    if not (abs(entering - leaving) < 0.06 * abs(entering) and abs(1 + entering) > 0.15 and abs(entering) > 0.25):
        return False
    is_sharp = (np.abs(sizes) > _SHARP_STEP * steps.usual[after - 1]).all()
    return bool(is_sharp and all(steps.lasts(place, _LASTING) for place in (after - 1).tolist()))
