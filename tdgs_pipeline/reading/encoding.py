"""From stored numbers to physical values, with NaN where there is none."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.words import vocabulary
from tdgs_pipeline.reading.catalogue import Catalogue, value_of
from tdgs_pipeline.reading.limits import LayoutError, check_read_at_once
from tdgs_pipeline.reading.tree import Index, Node

# IMAS marks an absent float by -9e40. In float32 that is -inf, which is absent as it stands.
_IMAS_EMPTY = -8.99e40
# What netCDF writes for a masked value where no `_FillValue` is stated. Bytes have none.
_NETCDF_FILLS = {"i2": 1 - 2**15, "u2": 2**16 - 1, "i4": 1 - 2**31, "u4": 2**32 - 1, "i8": 2 - 2**63, "u8": 2**64 - 2}
_NETCDF_FILLS |= dict.fromkeys(("f4", "f8"), 15 << 119)
_FILL_KEYS = vocabulary("fillvalue missingvalue nodata nodatavalue")
_SCALES = ("scalefactor", "scale", "scales", "scaling", "slope")
_OFFSETS = ("addoffset", "offset", "offsets", "intercept")

Facts = Mapping[str, Any]
Factor = NDArray[np.float64] | None


def physical(node: Node, catalogue: Catalogue, home: str, count: int, row: int | None = None) -> Node:
    """A (channel, time) matrix, or the series in `row`, of the `count` channels in `home`: unpacked and masked."""
    scopes = [node.attrs, catalogue.facts(node.group), catalogue.facts(home)]
    stated = (facts for facts in catalogue.facts_from(node.group) if any(key in facts for key in _FILL_KEYS))
    fills = next(stated, {}) if _FILL_KEYS.isdisjoint(node.attrs) else node.attrs

    def per_channel(factor: Factor) -> Factor:
        if factor is None or not factor.ndim:
            return factor
        if factor.shape != (count,):
            raise LayoutError(f"{node.path} has {factor.size} scales or offsets for {count} channels.")
        return factor[:, None] if row is None else factor[row]

    return _unpacked(node, fills, *map(per_channel, _packing(node, scopes, count)))


def decoded(node: Node) -> Node:
    """A time or a list of codes, unpacked and masked by its own attributes alone."""
    return _unpacked(node, node.attrs, *_packing(node, [node.attrs], 1))


def _unpacked(node: Node, stated: Facts, scale: Factor, offset: Factor) -> Node:
    """The node as native float32 or float64. A block that needs no change is neither copied nor searched."""
    if node.chunks:
        check_read_at_once(f"a chunk of {node.path}", math.prod(node.chunks) * node.dtype.itemsize)
    is_packed = scale is not None or offset is not None
    dtype = np.dtype(np.float32 if np.can_cast(node.dtype, np.float32) and not is_packed else np.float64)
    is_unsigned = node.dtype.kind == "i" and str(node.attrs.get("unsigned")).lower() == "true"
    holds_imas_empty = node.dtype.kind == "f" and node.dtype.itemsize > 4

    def as_stored(number: float) -> Any:
        with np.errstate(over="ignore"):
            stored = node.dtype.type(number) if node.dtype.kind == "f" else number
        return stored % 256**node.dtype.itemsize if is_unsigned else stored

    fills = set(map(as_stored, _fills(node, stated, is_unsigned)))
    bounds = _valid_range(node.attrs)
    # The valid range is in stored numbers, unless it has the type of the unpacked ones.
    bounds_unpacked = is_packed and node.dtype.kind != "f" and any(isinstance(end, float) for _, end in bounds)

    def fetch(index: Index) -> NDArray[Any]:
        stored = node[index]
        if is_unsigned:
            stored = stored.view(stored.dtype.str.replace("i", "u"))
        masks = [stored == fill for fill in fills]
        if holds_imas_empty and np.fmin.reduce(stored, axis=None, initial=0) <= _IMAS_EMPTY:
            masks.append(stored <= _IMAS_EMPTY)
        block = stored.astype(dtype, copy=is_packed)
        if scale is not None:
            block *= np.broadcast_to(scale, node.shape)[index]
        if offset is not None:
            block += np.broadcast_to(offset, node.shape)[index]
        masks += [beyond(block, end) if bounds_unpacked else beyond(stored, as_stored(end)) for beyond, end in bounds]
        for mask in masks:
            block = np.where(mask, np.nan, block) if mask.any() else block
        return block

    return replace(node, dtype=dtype, fetch=fetch)


def _fills(node: Node, facts: Facts, is_unsigned: bool) -> list[float]:
    stated = [value_of(facts.get(key)) for key in _FILL_KEYS]
    # Unwritten parts read as 0 by default, and 0 is a fair measurement. So is a signed default, once unsigned.
    if not is_unsigned:
        has_default = node.attrs.get("netcdf") and "fillvalue" not in node.attrs
        stated += [node.attrs.get("unwritten") or None, _NETCDF_FILLS.get(node.dtype.str[1:]) if has_default else None]
    listed = [fill for entry in stated for fill in (entry if isinstance(entry, list) else [entry])]
    return [fill for fill in listed if isinstance(fill, int | float) and fill > _IMAS_EMPTY]


def _valid_range(attrs: Facts) -> list[tuple[np.ufunc, float]]:
    """Each stated end, with the comparison that finds what lies beyond it."""
    ends = attrs.get("validrange")
    ends = ends if isinstance(ends, list) and len(ends) == 2 else (attrs.get("validmin"), attrs.get("validmax"))
    pairs = zip((np.less, np.greater), ends, strict=True)
    return [(beyond, end) for beyond, end in pairs if isinstance(end, int | float)]


def _packing(node: Node, scopes: list[Facts], count: int) -> tuple[Factor, Factor]:
    """The scale and the offset. Floats are in physical units already, unless their own CF attributes say otherwise."""
    if node.dtype.kind == "f":
        return _factor([node.attrs], _SCALES[:1], count), _factor([node.attrs], _OFFSETS[:1], count)
    scale, offset = _factor(scopes, _SCALES, count), _factor(scopes, _OFFSETS, count)
    # A gain by itself may be an amplifier's, which would divide.
    return _factor(scopes, ("gain", "gains"), count) if scale is None and offset is not None else scale, offset


def _factor(scopes: Iterable[Facts], keys: tuple[str, ...], count: int) -> Factor:
    stated = (facts[key] for facts in scopes for key in keys if key in facts)
    fitting = (fact for fact in stated if not isinstance(fact, Node) or fact.size == 1 or fact.shape == (count,))
    value = value_of(next(fitting, None))
    try:
        return None if value is None else np.array(value, dtype=np.float64)
    except (TypeError, ValueError):
        return None
