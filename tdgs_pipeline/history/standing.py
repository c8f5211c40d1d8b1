"""Faults that were there before an instrument's history began, and so show only beside the neighbours.

A plasma can put one channel far below its neighbours, but not by the same factor in one shot after another.
"""

import numpy as np

from tdgs_pipeline.history.gains import SMALLEST_FAULT
from tdgs_pipeline.history.memory import REMEMBERED_SHOTS, Floats, Mask, Memory, Rows
from tdgs_pipeline.history.odds import FEWEST_SHOTS

# The columns of `Memory.standing`: a channel's log height above its two neighbours, and above the slopes that lead to
# it from either side; the square of its height above their mean; its correlation with each; and whether the shot
# itself showed a wrong gain.
_HEIGHTS, _SQUARE, _CORRELATIONS, _SUSPECT = slice(0, 4), 4, slice(5, 7), 7
_ALIKE = 0.7
# Scatters of the log height from shot to shot: one that a wrong gain stays below, and one that only a plasma exceeds.
_STEADY, _UNSTEADY = 0.15, 0.25
_ABOVE_UNEVENNESS = 4


def find_standing_faults(memory: Memory, levels: Floats, shapes: Floats, sound: Mask, wrong_gain: Mask) -> bool:
    """Add a shot. What has stood out for some shots becomes a lasting fault, with its neighbours as the reference."""
    mended = memory.presumed & (memory.log_gain == 0)
    memory.presumed[mended], memory.standing_shots[mended] = False, 0
    as_usual = (memory.log_gain == 0) & (memory.swapped_with == 0)
    if not (sound & as_usual).any():
        return False
    neighbours = left, right, _, _ = _neighbours(sound & as_usual)
    everyone = np.arange(len(memory))
    between = (left < everyone) & (everyone < right) & (right - left <= 4)
    _add_shot(
        memory, levels, shapes, neighbours, between & (sound | wrong_gain) & (as_usual | memory.presumed), wrong_gain
    )

    shots, standing = memory.standing_shots, memory.standing
    if not (shots >= FEWEST_SHOTS).any():
        return False
    height = standing[:, :2].mean(1)
    scatter = np.sqrt(np.maximum(standing[:, _SQUARE] - height**2, 0) * shots / np.maximum(shots - 1, 1))
    memory.forget(memory.presumed & (scatter > _UNSTEADY) & (standing[:, _SUSPECT] < 0.2))

    open_to_doubt = between & (shots >= FEWEST_SHOTS) & ~memory.ever_cleared
    # Less is asked of a channel that the single shots have often condemned. Strike points make lasting peaks.
    often = standing[:, _SUSPECT] >= 0.2
    unevenness = np.median(np.abs(height[shots > 0]))
    gains = np.flatnonzero(
        open_to_doubt
        & as_usual
        & (standing[:, _CORRELATIONS].prod(1) > _ALIKE**2)
        & ((standing[:, _HEIGHTS] * np.sign(height)[:, None]).min(1) > SMALLEST_FAULT)
        & (np.abs(height) > _ABOVE_UNEVENNESS * unevenness * np.where(often, 1, 2))
        & np.where(often, scatter < _UNSTEADY, (scatter < _STEADY) & (height < 0) & (shots > FEWEST_SHOTS))
    )
    memory.amplitudes[gains] = (memory.amplitudes[left[gains]] + memory.amplitudes[right[gains]]) / 2
    memory.log_gain[gains], memory.presumed[gains], memory.sound_shots[gains] = height[gains], True, 1

    # A reversed channel and its two neighbours make four negative correlations. Many more mean that signs are free.
    negative = (standing[shots > 0, _CORRELATIONS] < 0).sum()
    opposed = open_to_doubt & ~memory.reversed & (standing[:, _CORRELATIONS].max(1) < -_ALIKE)
    signs = np.flatnonzero(opposed & (negative <= 4 * max(1, len(memory) // 20)))
    memory.shapes[signs] = (memory.shapes[left[signs]] + memory.shapes[right[signs]]) / 2
    memory.agreement[signs], memory.reversed[signs] = memory.agreement[left[signs]], True
    memory.sound_shots[signs], shots[signs] = 1, 0
    return len(gains) + len(signs) > 0


def _add_shot(memory: Memory, levels: Floats, shapes: Floats, neighbours: Rows, usable: Mask, wrong_gain: Mask) -> None:
    shapes = np.where(memory.reversed[:, None], -shapes, shapes)
    correlations, beside = (shapes * shapes[neighbours[:2]]).sum(2), levels[neighbours]
    heights = levels - np.concatenate([beside[:2], 2 * beside[:2] - beside[2:]])
    rows = np.flatnonzero(usable & (np.abs(correlations).min(0) > _ALIKE))
    memory.standing_shots[rows] += 1
    now = np.vstack([heights, heights[:2].mean(0) ** 2, correlations, wrong_gain]).T[rows]
    rate = 1 / np.minimum(memory.standing_shots[rows], REMEMBERED_SHOTS)
    memory.standing[rows] += rate[:, None] * (now - memory.standing[rows])


def _neighbours(sound: Mask) -> Rows:
    """(4, N) the nearest sound rows to the left and right, and the next; the last one again where there is no more."""
    rows, everyone = np.flatnonzero(sound), np.arange(len(sound))
    left, right = np.searchsorted(rows, everyone) - 1, np.searchsorted(rows, everyone, "right")
    return rows.take([left, right, left - 1, right + 1], mode="clip")
