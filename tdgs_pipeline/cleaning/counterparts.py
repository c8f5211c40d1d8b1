"""The channel that a flagged one copies, or has traded places with."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.cleaning.closeup import Floats, Outline
from tdgs_pipeline.core.verdict import Fault

_SAME_NOISE = 0.6
# In likeness to the neighbours, for each of the two. To accuse a channel that was judged correct takes more.
_LEAST_GAIN, _LEAST_GAIN_OF_CORRECT = 0.01, 0.25
_NEIGHBOURS = {-2: 0.25, -1: 1, 1: 1, 2: 0.25}


class Counterparts:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._is_correct = np.zeros(len(outline.mean), dtype=bool)
        self._is_correct[outline.correct] = True

    def of(self, row: int, fault: Fault) -> int | None:
        if fault == Fault.DUPLICATE:
            return self._copied_row(row)
        return self._swapped_row(row) if fault == Fault.SWAPPED else None

    def _copied_row(self, row: int) -> int | None:
        """The channel that shares even this one's noise, if any does."""
        signs, counts = self._wiggles
        likeness = np.abs(signs @ signs[row]) / np.maximum(counts, max(1, counts[row]))
        likeness[row] = 0
        return int(likeness.argmax()) if likeness.max() > _SAME_NOISE else None

    def _swapped_row(self, row: int) -> int | None:
        """The channel with which a trade of places makes both of them clearly more like their neighbours."""
        outline, courses, expected = self._outline, self._outline.courses, self._expected_courses
        at_home = np.einsum("nb,nb->n", expected, courses)
        gains = np.stack([courses @ expected[row] - at_home[row], expected @ courses[row] - at_home])
        gains[:, ~outline.present.any(axis=1) | outline.skipped] = 0
        is_clear = gains.min(axis=0) > np.where(self._is_correct, _LEAST_GAIN_OF_CORRECT, _LEAST_GAIN)
        return int(np.where(is_clear, gains.sum(axis=0), 0).argmax()) if is_clear.any() else None

    @cached_property
    def _wiggles(self) -> tuple[NDArray[np.float32], NDArray[np.intp]]:
        """The signs of each channel's second differences, and how many of them are not zero."""
        bends = np.diff(self._outline.probes.reshape(len(self._is_correct), -1), 2, axis=1)
        signs = (bends > 0).view(np.int8) - (bends < 0).view(np.int8)
        return signs.astype(np.float32), np.count_nonzero(signs, axis=1)

    @cached_property
    def _expected_courses(self) -> Floats:
        """For each row, from the correct ones around it."""
        padded = np.pad(self._outline.courses * self._is_correct[:, None], ((2, 2), (0, 0)))
        expected = np.sum([weight * padded[2 + side :][: len(padded) - 4] for side, weight in _NEIGHBOURS.items()], 0)
        return expected / (np.linalg.norm(expected, axis=1, keepdims=True) + 1e-300)
