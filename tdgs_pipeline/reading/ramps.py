"""Whether the first values of an array rise as a time does."""

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.reading.tree import Node

_HEAD = 32


def rising_axes(node: Node) -> list[int]:
    """The axes along which a known time advances. It may repeat values, and have lines that are only padding."""
    return [axis for axis in range(node.ndim) if _advances(_steps(node, axis))]


def rises_strictly(node: Node) -> bool:
    """Along the longest axis, in every line."""
    steps = _steps(node, int(np.argmax(node.shape)))
    return bool((steps > 0).any() and not (steps <= 0).any())


def is_ramp(node: Node) -> bool:
    """In even steps along the longest axis, as no measurement does."""
    if max(node.shape) < _HEAD:
        return False
    steps = _steps(node, int(np.argmax(node.shape)))
    return bool(steps.min() > 0.8 * steps.max() > 0)


def _advances(steps: NDArray[np.float64]) -> bool:
    return bool(((steps > 0).any(axis=-1) & ~(steps < 0).any(axis=-1)).any())


def _steps(node: Node, axis: int) -> NDArray[np.float64]:
    """With `axis` last."""
    with np.errstate(all="ignore"):
        return np.diff(np.moveaxis(node[(slice(_HEAD),) * node.ndim].astype(np.float64), axis, -1))
