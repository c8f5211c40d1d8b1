"""Time in which the array measured nothing: absent from most channels, filled with one value, or frozen."""

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.excerpt import Spans, joined, on_host, runs
from tdgs_pipeline.core.shot import Samples
from tdgs_pipeline.similarity.cells import BINS, Cells

# A shorter absence leaves the other channels enough to be compared with in every bin.
_LONG_ABSENCE = 256
_FEWEST_SHARING = 3
# In usual steps. A measured value that channels share, such as a digitised zero, is reached gradually.
_ABRUPT = 5
# The negated log of the chance that a channel as lively as it is nearby stands still for so long.
_SURPRISE = 13
_SHORTEST_FREEZE, _LONG_FREEZE = 4, 1 / 8
_NEARBY = 64
_BLOCK_SAMPLES = 1 << 19


def blank_spans(samples: Samples, cells: Cells, rows: NDArray[np.intp]) -> Spans:
    """Judged by the varying `rows`. Only the samples of cells that look suspect are read again."""
    if len(rows) < 2 or not (suspect := _suspect_cells(cells, rows)).any():
        return np.empty((0, 2), dtype=np.int64)
    margin = _NEARBY + int(cells.widths.max())
    stretches = joined((cells.edges[runs(suspect)] + [-margin, margin]).clip(0, samples.shape[1])).tolist()
    return joined(np.concatenate([start + _blanks_between(samples, rows, start, stop) for start, stop in stretches]))


def _suspect_cells(cells: Cells, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
    table, most = cells.table, len(rows) // 2 + 1
    chosen = rows if len(rows) < len(table.finite) else slice(None)
    suspect = np.zeros(len(cells), dtype=bool)
    lacking = table.finite[chosen] < cells.widths
    if lacking.any():
        suspect |= lacking.sum(0) >= most
    for extreme in (table.high[chosen], table.negated_low[chosen]):
        # If most rows are equal, two of them are adjacent, or are the first and the last.
        alike = np.flatnonzero(((extreme[1:] == extreme[:-1]).any(0)) | (extreme[0] == extreme[-1]))
        if len(alike):
            suspect[alike] |= _sharing(extreme[:, alike]).sum(0) >= most
    repeats = table.steps[chosen] - table.changes[chosen]
    if ((repeats >= np.minimum(cells.widths, _SHORTEST_FREEZE / 2)).sum(0) >= most).any():
        share = repeats.mean(0) / cells.widths
        padded = np.pad(share, 2, mode="reflect")
        nearby = np.minimum(padded[:-4], padded[4:])
        suspect |= (share > 0.8) | (share > nearby + 3 * np.sqrt(nearby / cells.widths) + 1 / cells.widths)
    # The first sample is in no cell: a fill value there shows only as a leap.
    leaping = table.leap[chosen, 0] > 2 * (table.high[chosen, 0] + table.negated_low[chosen, 0])
    if len(cells) > 1:
        leaping &= table.leap[chosen, 0] > _ABRUPT / 2 * table.leap[chosen, 1]
    suspect[0] |= np.count_nonzero(leaping) >= most
    return suspect


def _sharing(values: NDArray[np.number]) -> NDArray[np.bool_]:
    """Which of (row, instant) equal the middle one of their instant, as they do if most are equal."""
    return values == np.sort(values, axis=0)[(len(values) - 1) // 2]


def _blanks_between(samples: Samples, rows: NDArray[np.intp], start: int, stop: int) -> Spans:
    step = max(_NEARBY, _BLOCK_SAMPLES // samples.shape[0], min(samples.grain[1], 32 * _BLOCK_SAMPLES // len(rows)))
    signs = []
    for left in range(start, stop, step):
        # Blocks overlap, so that each has samples on both sides of an edge to take its usual step from.
        first, last = max(start, left - _NEARBY), min(stop, left + step + _NEARBY)
        block = on_host(samples.read(slice(None), slice(first, last)))[rows]
        signs.append([each[left - first :][:step] for each in _signs(block)])
    absent, shared, abrupt, repeating = (np.concatenate(each) for each in zip(*signs, strict=True))
    length = samples.shape[1]

    absences = runs(absent)
    at_an_end = (absences[:, 0] + start == 0) | (absences[:, 1] + start == length)
    absences = absences[at_an_end | (np.diff(absences)[:, 0] >= min(_LONG_ABSENCE, length // (2 * BINS)))]

    fills, abrupt = runs(shared), np.append(abrupt, False)
    # That most channels stand still is likelier than that all do.
    is_fill = abrupt[fills].any(1) | _too_still(fills + np.array([1, 0]), np.sqrt(repeating), length)
    # One channel in ten may go on, as one with a fault of its own would.
    freezes = runs(repeating * len(rows) > len(rows) - (len(rows) + 6) // 10 - 0.5)
    return np.concatenate([absences, fills[is_fill], freezes[_too_still(freezes, repeating, length)]])


def _signs(block: NDArray[np.number]) -> tuple[NDArray[np.generic], ...]:
    """Per instant: whether most rows are absent, share a value, and arrive by a leap; and the share that repeat."""
    block = block.astype(np.result_type(block.dtype, np.float32), copy=False)
    most, finite = len(block) // 2 + 1, np.isfinite(block)
    absent = finite.sum(0) <= len(block) - most
    shared = (_sharing(block) & finite).sum(0) >= max(most, min(len(block), _FEWEST_SHARING))
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.abs(np.diff(block, prepend=np.full_like(block[:, :1], np.nan)))
        moving = (steps > 0) & (steps < np.inf) & ~(shared | np.roll(shared, 1))
        usual = steps.sum(1, where=moving, keepdims=True, dtype=np.float64) / moving.sum(1, keepdims=True)
        abrupt = (steps > _ABRUPT * usual).sum(0) >= most
    repeating = (steps == 0).sum(0) + np.where(absent, 0, len(block) - finite.sum(0))
    return absent, shared, abrupt, (repeating / len(block)).astype(np.float32)


def _too_still(spans: Spans, repeating: NDArray[np.float32], length: int) -> NDArray[np.bool_]:
    """Coarse or held samples repeat by themselves, so a span is weighed against the livelier of its two sides."""
    durations = spans[:, 1] - spans[:, 0]
    repeats_before = np.concatenate([[0], repeating.cumsum(dtype=np.float64)])
    reach = np.maximum(durations, _NEARBY)
    sides = np.array([[spans[:, 0] - reach, spans[:, 0]], [spans[:, 1], spans[:, 1] + reach]]).clip(0, len(repeating))
    sizes = sides[:, 1] - sides[:, 0]
    # Two repeats are added, so that a side of a few samples proves little.
    chance = ((repeats_before[sides[:, 1]] - repeats_before[sides[:, 0]] + 2) / (sizes + 2)).min(0)
    surprising = -durations * np.log(chance) > _SURPRISE
    return (durations >= _SHORTEST_FREEZE) & (surprising | (durations >= max(_NEARBY, _LONG_FREEZE * length)))
