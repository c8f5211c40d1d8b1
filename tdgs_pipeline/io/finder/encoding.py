"""From stored numbers to physical values, with NaN where there is none."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.io.finder.surroundings import Surroundings, fact_value
from tdgs_pipeline.io.limits import LayoutError, check_read_at_once
from tdgs_pipeline.io.tree import Index, Node, child_of

# IMAS marks an absent float by -9e40, which in float32 is -inf.
_IMAS_EMPTY = {np.dtype(np.float32): -np.inf, np.dtype(np.float64): -8.99e40}
_FILL_KEYS = ("fillvalue", "missingvalue", "nodata", "nodatavalue")
_SCALE_KEYS = ("scalefactor", "scale", "scaling", "slope")
_OFFSET_KEYS = ("addoffset", "offset", "intercept")


def physical(node: Node, around: Surroundings) -> Node:
    """The node, unpacked and masked. A matrix must be (channel, time), as it may have a scale for each channel."""
    return masked(node, _packing(node, around, _SCALE_KEYS), _packing(node, around, _OFFSET_KEYS))


def masked(node: Node, scale: NDArray[Any] | None = None, offset: NDArray[Any] | None = None) -> Node:
    """The node as native float32 or float64, with NaN for its fill values. A block that needs no change is no copy."""
    if node.chunks:
        check_read_at_once(f"a chunk of {node.path}", int(np.prod(node.chunks, dtype=float)) * node.dtype.itemsize)
    narrow = np.can_cast(node.dtype, np.float32) and scale is None and offset is None
    dtype = np.dtype(np.float32 if narrow else np.float64)
    fills = _fills(node)

    def fetch(index: Index) -> NDArray[Any]:
        stored = node[index]
        block = stored.astype(dtype, copy=False)
        absent = [stored == fill for fill in fills]
        if node.dtype.kind == "f" and block.size and np.fmin.reduce(block, axis=None) <= _IMAS_EMPTY[dtype]:
            absent.append(block <= _IMAS_EMPTY[dtype])
        for mask in filter(np.any, absent):
            block = np.where(mask, np.nan, block)
        if scale is not None:
            block = block * np.broadcast_to(scale, node.shape)[index]
        return block if offset is None else block + np.broadcast_to(offset, node.shape)[index]

    return replace(node, dtype=dtype, fetch=fetch)


def _fills(node: Node) -> set[Any]:
    stated = [node.attrs.get(key) for key in _FILL_KEYS]
    # What unwritten parts read as is 0 by default, and 0 is a fair measurement.
    stated.append(node.attrs.get("unwritten") or None)
    listed = [fill for entry in stated for fill in (entry if isinstance(entry, list) else [entry])]
    fills = [fill for fill in listed if isinstance(fill, int | float) and fill > _IMAS_EMPTY[np.dtype(float)]]
    with np.errstate(over="ignore"):
        return {node.dtype.type(fill) for fill in fills} if node.dtype.kind == "f" else set(fills)


def _packing(node: Node, around: Surroundings, keys: tuple[str, ...]) -> NDArray[np.float64] | None:
    """Floats are scaled only by the CF attribute, the first key. Integers also by others, and by their group's."""
    stated = node.attrs.get(keys[0])
    if stated is None and node.dtype.kind in "iu":
        stated = _stated_for_integers(node, around, keys)
    if stated is None:
        return None
    try:
        factor = np.array(stated, dtype=np.float64)
    except (TypeError, ValueError):
        return None
    if factor.ndim and (node.ndim, factor.shape) != (2, node.shape[:1]):
        raise LayoutError(f"{node.path} has {factor.size} values of {keys[0]}, and not one for each channel.")
    return factor[:, None] if factor.ndim else factor


def _stated_for_integers(node: Node, around: Surroundings, keys: tuple[str, ...]) -> Any:
    for facts in (node.attrs, around.facts(node.group)):
        if (key := next((key for key in keys if key in facts), None)) is not None:
            return fact_value(facts[key])
    for name in (*keys, "scale_factor" if keys is _SCALE_KEYS else "add_offset"):
        beside = around.nodes.get(child_of(node.group, name))
        if beside and beside.is_real and node.ndim == 2 and beside.shape == node.shape[:1]:
            return beside[()]
    return None
