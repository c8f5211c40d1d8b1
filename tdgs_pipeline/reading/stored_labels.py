"""The labels that a shot file holds: `incorrect`, or IMAS validity."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.errors import InputError
from tdgs_pipeline.core.labels import CORRECT, INCORRECT, UNKNOWN, Labels
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.core.shot import BLOCK_SAMPLES, Samples
from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.reading.contents import Entry, aligned
from tdgs_pipeline.reading.finder.encoding import masked
from tdgs_pipeline.reading.finder.found import Found
from tdgs_pipeline.reading.finder.shapes import PLAIN_SIGNALS
from tdgs_pipeline.reading.finder.surroundings import Surroundings, fact_value
from tdgs_pipeline.reading.samples import Matrix, Stack
from tdgs_pipeline.reading.tree import Node, child_of, groups_above

# IMAS: 0 and 1 are valid, -1 asks for a check by a person, and -2 or less is invalid.
IMAS_VALID, IMAS_INVALID = 0, -2


def stored_labels(entry: Entry, around: Surroundings, reading: Reading) -> Labels:
    """Of `incorrect`, `validity_timed` and `validity`, the first that knows a channel decides."""
    found, rows = entry.found, list(entry.rows)
    incorrect = _incorrect(found, around)
    if (incorrect == UNKNOWN).any():
        incorrect = np.where(incorrect == UNKNOWN, _from_validity(entry, around, reading), incorrect)
    kinds, spans = _beside(found, "planted_fault", around), _beside(found, "planted_span", around)
    count = len(found.channels)
    texts = kinds.texts() if kinds and kinds.shape == (count,) else []
    return Labels(
        incorrect[rows].astype(np.int8),
        tuple(fault_named(texts[row]) for row in rows) if texts else None,
        masked(spans)[()][rows].astype(np.float64) if spans and spans.is_real and spans.shape == (count, 2) else None,
    )


def fault_named(text: str) -> Fault | None:
    return Fault(text) if text in Fault.__members__.values() else None


def _incorrect(found: Found, around: Surroundings) -> NDArray[np.int8]:
    listed = _beside(found, "incorrect", around)
    if listed and found.name == PLAIN_SIGNALS and listed.size != len(found.channels):
        counts = f"{len(found.channels)} channels but /incorrect has {listed.size} labels"
        raise InputError(f"{around.tree.file}: {PLAIN_SIGNALS} has {counts}.")
    values = _per_channel(found, "incorrect", around)
    if not np.isin(values[~np.isnan(values)], (INCORRECT, CORRECT, UNKNOWN)).all():
        raise InputError(f"{around.tree.file}: `incorrect` must hold only 1 (incorrect), 0 (correct) or -1 (unknown).")
    return np.nan_to_num(values, nan=UNKNOWN).astype(np.int8)


def _from_validity(entry: Entry, around: Surroundings, reading: Reading) -> NDArray[np.int8]:
    codes = _per_channel(entry.found, "validity", around)
    if not around.ids_of(entry.found.home) and (codes == 1).any() and not (codes < 0).any():
        codes[:] = np.nan  # ones and zeros outside IMAS: 0 may well mean invalid
    labels = np.select([codes >= IMAS_VALID, codes <= IMAS_INVALID], [CORRECT, INCORRECT], UNKNOWN)
    if timed := _timed_codes(entry.found, around):
        over_time, has_codes = _compared_over_time(aligned(entry.found, timed, reading)[0], entry.shot.span)
        labels = np.where(has_codes, over_time, labels)
    return labels.astype(np.int8)


def _compared_over_time(codes: Samples, span: tuple[int, int]) -> tuple[NDArray[np.int8], NDArray[np.bool_]]:
    """A channel is incorrect if it is invalid at a time when most others are valid, or at all times while some are."""
    count = codes.shape[0]
    coded, ever_valid, ever_invalid, odd_out, doubted = np.zeros((5, count), dtype=bool)
    step = max(1, BLOCK_SAMPLES // count)
    for start in range(*span, step):
        block = codes.read(slice(None), slice(start, min(start + step, span[1])))
        present, valid, invalid = ~np.isnan(block), block >= IMAS_VALID, block <= IMAS_INVALID
        others_valid = 2 * valid.sum(axis=0) > present.sum(axis=0) - 1
        others_valid &= valid.any(axis=0)
        coded |= present.any(axis=1)
        ever_valid |= valid.any(axis=1)
        ever_invalid |= invalid.any(axis=1)
        odd_out |= (invalid & others_valid).any(axis=1)
        doubted |= (present & ~valid & others_valid).any(axis=1)
    incorrect = odd_out | (ever_invalid & ~ever_valid & ever_valid.any())
    return np.select([incorrect, ever_valid & ~doubted], [INCORRECT, CORRECT], UNKNOWN).astype(np.int8), coded


def _timed_codes(found: Found, around: Surroundings) -> Samples | None:
    if not found.own_paths:
        node = _beside(found, "validity_timed", around)
        node = node.transposed() if node and found.is_time_first else node
        return Matrix(masked(node)) if node and node.is_real and node.shape == found.samples.shape else None
    series = []
    for node, scopes in zip(found.nodes, _own_scopes(found), strict=True):
        # Some IDSs keep the codes in a signal of their own.
        paths = [child_of(scope, name) for scope in scopes for name in ("validity_timed", "validity_timed/data")]
        stored = (around.nodes[path] for path in paths if path in around.nodes)
        series.append(next((masked(own) for own in stored if node and own.is_real and own.shape == node.shape), None))
    return Stack(series, found.samples.shape[1]) if any(series) else None


def _per_channel(found: Found, name: str, around: Surroundings) -> NDArray[np.float64]:
    """A list beside the array, or a value with each series; NaN where there is none."""
    count = len(found.channels)
    listed = _beside(found, name, around)
    if listed and listed.size == count:
        return _numbers(listed, around)
    values = np.full(count, np.nan)
    for row, scopes in enumerate(_own_scopes(found)):
        node = found.nodes[row]
        facts = [node.attrs if node else {}, *(around.facts(scope) for scope in scopes)]
        stated = next((own[name] for own in facts if name in own), None)
        value = _numbers(stated, around)[0] if isinstance(stated, Node) else fact_value(stated)
        values[row] = value if isinstance(value, int | float) else np.nan
    return values


def _numbers(node: Node, around: Surroundings) -> NDArray[np.float64]:
    if node.dtype.kind not in "bfiu":
        raise InputError(f"{around.tree.file}: {node.path} must hold numbers.")
    return masked(replace(node, chunks=None))[()].astype(np.float64).ravel()


def _beside(found: Found, name: str, around: Surroundings) -> Node | None:
    """The array of this name in the channels' group. In the root it also serves an array in a group."""
    home = child_of(found.home, "*") if found.own_paths else found.home
    own = around.nodes.get(f"{found.home}_{name}")
    return own or around.lookup(name, home)


def _own_scopes(found: Found) -> Iterator[list[str]]:
    """Per series, the groups that belong to that channel alone, from the nearest."""
    for own, node in zip(found.own_paths, found.nodes, strict=False):
        above = list(groups_above(node.path)) if node else [own]
        yield [group for group in above if len(group) >= len(own)]
