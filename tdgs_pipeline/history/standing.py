"""Faults that were there before an instrument's history began, and so show only beside the neighbours.

A plasma can put one channel far below its neighbours in a shot, but not by the same factor in one shot after another.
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
# A fault stands out from the unevenness of the array, and from its own scatter, by these factors.
_ABOVE_UNEVENNESS, _ABOVE_SCATTER = 4, 2.5


def find_standing_faults(memory: Memory, levels: Floats, shapes: Floats, sound: Mask, suspect: Mask) -> bool:
    """Add a shot. What has stood out for some shots becomes a lasting fault, with its neighbours as the reference."""
    if not sound.any():
        return False
    neighbours = _neighbours(sound)
    left, right = neighbours[:2]
    levels, shapes = levels - memory.log_gain, np.where(memory.reversed[:, None], -shapes, shapes)
    correlations = (shapes * shapes[neighbours[:2]]).sum(2)
    beside = levels[neighbours]
    heights = levels - np.concatenate([beside[:2], 2 * beside[:2] - beside[2:]])
    rows = np.arange(len(levels))
    between = (left < rows) & (rows < right) & (right - left <= 4)
    counted = np.flatnonzero((sound | suspect) & between & (np.abs(correlations).min(0) > _ALIKE))
    if len(counted) < 3:
        return False
    memory.standing_shots[counted] += 1
    now = np.vstack([heights, heights[:2].mean(0) ** 2, correlations, suspect]).T[counted]
    rate = 1 / np.minimum(memory.standing_shots[counted], REMEMBERED_SHOTS)
    memory.standing[counted] += rate[:, None] * (now - memory.standing[counted])

    rows = np.flatnonzero(memory.standing_shots >= FEWEST_SHOTS)
    if len(rows) < 4:
        return False
    standing = memory.standing[rows]
    height, suspected = standing[:, :2].mean(1), standing[:, _SUSPECT] > 0
    margin = (standing[:, _HEIGHTS] * np.sign(height)[:, None]).min(1)
    open_to_doubt = between[rows] & ~memory.ever_cleared[rows]
    wrong_gain = (
        (margin > SMALLEST_FAULT)
        & (np.abs(height) > _ABOVE_UNEVENNESS * np.median(np.abs(height)) * np.where(suspected, 1, 2))
        & (
            height**2
            > np.where(suspected, _ABOVE_SCATTER, 2 * _ABOVE_SCATTER) ** 2 * (standing[:, _SQUARE] - height**2)
        )
        & (suspected | (memory.standing_shots[rows] > FEWEST_SHOTS))
        # Strike points and the like make lasting peaks, but not dips.
        & ((height < 0) | (standing[:, _SUSPECT] > 0.25))
        & (standing[:, _CORRELATIONS].prod(1) > _ALIKE**2)
        & open_to_doubt
        & (memory.log_gain[rows] == 0)
    )
    opposed = standing[:, _CORRELATIONS].max(1) < -_ALIKE
    signs_are_kept = (standing[:, _CORRELATIONS] < 0).sum() <= 4 * max(1, len(rows) // 20)
    wrong_sign = opposed & signs_are_kept & open_to_doubt & ~memory.reversed[rows]
    for row, log_gain in zip(rows[wrong_gain], height[wrong_gain], strict=True):
        amplitudes = memory.amplitudes
        amplitudes[row] = (amplitudes[left[row]] + amplitudes[right[row]]) / 2
        memory.log_gain[row] = log_gain
    for row in rows[wrong_sign]:
        memory.shapes[row] = (memory.shapes[left[row]] + memory.shapes[right[row]]) / 2
        memory.agreement[row], memory.reversed[row] = memory.agreement[left[row]], True
    found = rows[wrong_gain | wrong_sign]
    memory.sound_shots[found], memory.standing_shots[found] = 1, 0
    return len(found) > 0


def _neighbours(sound: Mask) -> Rows:
    """(4, N) the nearest sound rows to the left and right, and the next; the last one again where there is no more."""
    rows, everyone = np.flatnonzero(sound), np.arange(len(sound))
    left, right = np.searchsorted(rows, everyone) - 1, np.searchsorted(rows, everyone, "right")
    return rows.take([left, right, left - 1, right + 1], mode="clip")
