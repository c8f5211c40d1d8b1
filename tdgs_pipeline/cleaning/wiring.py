"""Which other channel a channel copies, or has traded places with."""

import numpy as np

from tdgs_pipeline.cleaning.closeup import Outline, course
from tdgs_pipeline.core.excerpt import on_host
from tdgs_pipeline.similarity.survey import Survey

_SAME_NOISE = 0.6
# In likeness to the neighbours, for each of the two. To accuse a channel that was judged correct takes more.
_LEAST_GAIN, _LEAST_GAIN_OF_CORRECT = 0.01, 0.25


def copied_row(row: int, survey: Survey) -> int | None:
    """The channel that shares even this one's noise, if any does."""
    probes = on_host(survey.digest.probes)
    wiggles = np.nan_to_num(np.diff(probes.reshape(len(probes), -1), 2, axis=1), posinf=0, neginf=0)
    signs = np.sign(wiggles)
    likeness = np.abs(signs @ signs[row]) / np.maximum(np.abs(signs).sum(axis=1), max(1, np.abs(signs[row]).sum()))
    likeness[row] = 0
    return int(likeness.argmax()) if likeness.max() > _SAME_NOISE else None


def swapped_row(row: int, outline: Outline) -> int | None:
    """The channel with which a trade of places makes both of them clearly more like their neighbours."""
    count = len(outline.mean)
    courses = course(outline.mean)
    is_correct = np.zeros(count + 4, dtype=bool)
    is_correct[outline.correct + 2] = True
    near = np.arange(count)[:, None] + np.array([-2, -1, 1, 2])
    weights = is_correct[near + 2] * np.array([0.25, 1, 1, 0.25]) * (near != row)
    expected = np.einsum("nk,nkb->nb", weights, courses[near.clip(0, count - 1)])
    expected /= np.linalg.norm(expected, axis=1, keepdims=True) + 1e-300
    at_home = np.einsum("nb,nb->n", expected, courses)
    gains = np.stack([courses @ expected[row] - at_home[row], expected @ courses[row] - at_home])
    gains[:, ~np.isfinite(outline.mean).any(axis=1) | outline.skipped] = 0
    is_clear = gains.min(axis=0) > np.where(is_correct[2:-2], _LEAST_GAIN_OF_CORRECT, _LEAST_GAIN)
    return int(np.where(is_clear, gains.sum(axis=0), 0).argmax()) if is_clear.any() else None
