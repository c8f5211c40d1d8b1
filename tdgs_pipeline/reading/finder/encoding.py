"""From stored numbers to physical values, with NaN where there is none."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.words import folded
from tdgs_pipeline.reading.finder.rates import Facts
from tdgs_pipeline.reading.finder.surroundings import Surroundings, fact_value
from tdgs_pipeline.reading.limits import LayoutError, check_read_at_once
from tdgs_pipeline.reading.tree import Index, Node, child_of

# IMAS marks an absent float by -9e40. In float32 that is -inf, which is absent as it stands.
_IMAS_EMPTY = -8.99e40
_FILL_KEYS = ("fillvalue", "missingvalue", "nodata", "nodatavalue")
_SCALES = ("scale_factor", "scale", "scales", "scaling", "slope")
_OFFSETS = ("add_offset", "offset", "offsets", "intercept")
_GAINS = ("gain", "gains")

Factor = NDArray[np.float64] | None


def physical(node: Node, around: Surroundings, home: str, count: int, row: int | None = None) -> Node:
    """A (channel, time) matrix, or the series in `row`, of the `count` channels in `home`: unpacked and masked."""
    beside = (around.nodes.get(child_of(home, name)) for name in (*_SCALES, *_OFFSETS, *_GAINS))
    lists = {folded(own.name): own for own in beside if own and own.shape == (count,)}
    scopes = [node.attrs, around.facts(node.group), around.facts(home), lists]
    fills = next((facts for facts in around.facts_for(node) if not facts.keys().isdisjoint(_FILL_KEYS)), {})

    def per_channel(factor: Factor) -> Factor:
        if factor is None or not factor.ndim:
            return factor
        if factor.shape != (count,):
            raise LayoutError(f"{node.path} has {factor.size} scales or offsets for {count} channels.")
        return factor[:, None] if row is None else factor[row]

    return _decoded(node, fills, *map(per_channel, _packing(node, scopes)))


def masked(node: Node) -> Node:
    """A time or a list of codes, unpacked and masked by its own attributes alone."""
    return _decoded(node, node.attrs, *_packing(node, [node.attrs]))


def _decoded(node: Node, stated: Facts, scale: Factor, offset: Factor) -> Node:
    """The node as native float32 or float64. A block that needs no change is neither copied nor searched."""
    if node.chunks:
        check_read_at_once(f"a chunk of {node.path}", int(np.prod(node.chunks, dtype=float)) * node.dtype.itemsize)
    is_packed = scale is not None or offset is not None
    dtype = np.dtype(np.float32 if np.can_cast(node.dtype, np.float32) and not is_packed else np.float64)
    holds_imas_empty = node.dtype.kind == "f" and node.dtype.itemsize > 4
    fills = _fills(node, stated)

    def fetch(index: Index) -> NDArray[Any]:
        stored = node[index]
        absent = [mask for fill in fills if (mask := stored == fill).any()]
        if holds_imas_empty and np.fmin.reduce(stored, axis=None, initial=0) <= _IMAS_EMPTY:
            absent.append(stored <= _IMAS_EMPTY)
        block = stored.astype(dtype, copy=is_packed or bool(absent))
        for mask in absent:
            block[mask] = np.nan
        if scale is not None:
            block *= np.broadcast_to(scale, node.shape)[index]
        if offset is not None:
            block += np.broadcast_to(offset, node.shape)[index]
        return block

    return replace(node, dtype=dtype, fetch=fetch)


def _fills(node: Node, facts: Facts) -> set[Any]:
    stated = [fact_value(facts.get(key)) for key in _FILL_KEYS]
    # What unwritten parts read as is 0 by default, and 0 is a fair measurement.
    stated.append(node.attrs.get("unwritten") or None)
    listed = [fill for entry in stated for fill in (entry if isinstance(entry, list) else [entry])]
    fills = [fill for fill in listed if isinstance(fill, int | float) and fill > _IMAS_EMPTY]
    with np.errstate(over="ignore"):
        return {node.dtype.type(fill) for fill in fills} if node.dtype.kind == "f" else set(fills)


def _packing(node: Node, scopes: Sequence[Facts]) -> tuple[Factor, Factor]:
    """The scale and the offset. Floats are in physical units already, unless their own CF attributes say otherwise."""
    if node.dtype.kind == "f":
        return _factor([node.attrs], _SCALES[:1]), _factor([node.attrs], _OFFSETS[:1])
    scale, offset = _factor(scopes, _SCALES), _factor(scopes, _OFFSETS)
    # A gain by itself may be an amplifier's, which would divide.
    return _factor(scopes, _GAINS) if scale is None and offset is not None else scale, offset


def _factor(scopes: Iterable[Facts], names: tuple[str, ...]) -> Factor:
    stated = fact_value(next((facts[key] for facts in scopes for key in map(folded, names) if key in facts), None))
    try:
        return None if stated is None else np.array(stated, dtype=np.float64)
    except (TypeError, ValueError):
        return None
