"""Arrays of other shapes, as series and matrices."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.words import NUMBER, as_text, vocabulary, words
from tdgs_pipeline.reading.limits import MAX_OBJECTS
from tdgs_pipeline.reading.tree import ALL, Index, Node, Tree, child_of

PLAIN_SIGNALS = "/signals"
SHOT_WORDS = vocabulary("shot shots pulse pulses discharge discharges run runs")
_HEAD = 32


def simplified(tree: Tree) -> list[Node]:
    """The tree's nodes without axes of length 1, with stacked shots and stored pairs of time and value apart."""
    stacks = {node.group for node in tree.nodes.values() if node.ndim == 3}
    numbers = {node.group: node for node in tree.nodes.values() if node.group in stacks and _numbers_shots(node)}
    per_shot = [part for node in tree.nodes.values() for part in _per_shot(node, numbers.get(node.group))]
    nodes = [part for node in per_shot for part in _apart_from_time(_squeezed(node))]
    for node in nodes:
        tree.add_group(node.group)
    return nodes


def channel_first(node: Node, is_time_first: bool) -> Node:
    """As a (channel, time) matrix. The channels of an imaging array, (row, column), are taken row by row."""
    matrix = _flattened(node, int(is_time_first)) if node.ndim == 3 else node
    return matrix.transposed() if is_time_first else matrix


def _flattened(node: Node, axis: int) -> Node:
    height, width = node.shape[axis : axis + 2]

    def merge(sizes: tuple[int, ...], merged: int) -> tuple[int, ...]:
        return (*sizes[:axis], merged, *sizes[axis + 2 :])

    def fetch(index: Index) -> Any:
        rows, time = np.arange(height * width)[index[axis]], index[1 - axis]
        top, bottom = int(rows.min(initial=height * width)) // width, int(rows.max(initial=-1)) // width + 1
        block = node[(time, slice(top, bottom), ALL) if axis else (slice(top, bottom), ALL, time)]
        return block[(ALL,) * (axis and block.ndim == 3) + np.divmod(rows - top * width, width)]

    chunks = node.chunks and merge(node.chunks, node.chunks[axis] * width)
    shape = merge(node.shape, height * width)
    by_rows = None if axis or node.column_major else (width, 1)
    return replace(node, shape=shape, fetch=fetch, dims=(), chunks=chunks or by_rows)


def _numbers_shots(node: Node) -> bool:
    said = set(words(node.name)) - {"number", "numbers", "id", "ids", "no"}
    return bool(said) and said <= SHOT_WORDS and node.is_real and node.ndim == 1 and 1 < node.size < MAX_OBJECTS // 8


def _per_shot(node: Node, numbers: Node | None) -> Iterator[Node]:
    """A (shot, channel, time) stack beside its shot numbers, and what goes with it, in a group for each shot."""
    declared = any(node.dims)
    if numbers is None or node is numbers or not node.ndim or node.is_text:
        is_stacked = False
    else:
        is_stacked = numbers.path in node.dims if declared else node.shape[0] == numbers.size
    if not is_stacked or node.ndim == 1:  # a list may as well be as long as the shots by chance
        yield node
    if numbers and is_stacked:
        axis = node.dims.index(numbers.path) if declared else 0
        for at, number in enumerate(numbers[: node.shape[axis]].tolist()):
            index = tuple(at if other == axis else ALL for other in range(node.ndim))
            yield node.part(index, child_of(node.group, f"shot_{as_text(number)}/{node.name}"))


def _squeezed(node: Node) -> Node:
    if node.ndim < 2 or 1 not in node.shape or not node.size or (node.path, node.ndim) == (PLAIN_SIGNALS, 2):
        return node
    longest = node.shape.index(max(node.shape))
    return node.part(tuple(ALL if size > 1 or axis == longest else 0 for axis, size in enumerate(node.shape)))


def _apart_from_time(node: Node) -> Iterator[Node]:
    """One numbered channel, stored as two columns or rows of which the first is its time."""
    if node.ndim == 2 and node.is_real and min(node.shape) == 2 and NUMBER.search(node.path) and not any(node.dims):
        rows = node if node.shape[0] == 2 else node.transposed()
        if is_ramp(rows.part((0, ALL))):
            unit = node.attrs.get("xunits", node.attrs.get("timeunits"))
            yield replace(rows.part((0, ALL), child_of(node.path, "time")), attrs={"units": unit})
            node = rows.part((1, ALL), child_of(node.path, "data"))
    yield node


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
