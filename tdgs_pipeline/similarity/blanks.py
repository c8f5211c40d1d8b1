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
# Samples are weighed in so many rows from across the array, which fit the bits of one number.
_VOTERS = 24
_BLOCK_SAMPLES = 1 << 19


def blank_spans(samples: Samples, cells: Cells, rows: NDArray[np.intp]) -> Spans:
    """Judged by the varying `rows`. Only the samples of cells that look suspect are read again."""
    if len(rows) < 2 or not (suspect := _suspect_cells(cells, rows)).any():
        return np.empty((0, 2), dtype=np.int64)
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _VOTERS)).round().astype(np.intp)]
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
    changes = table.changes[chosen]
    repeats = table.steps[chosen] - changes
    for extreme in (table.high[chosen], table.negated_low[chosen]):
        # If most rows are equal, two of them are adjacent, or are the first and the last.
        alike = np.flatnonzero(((extreme[1:] == extreme[:-1]).any(0)) | (extreme[0] == extreme[-1]))
        if len(alike):
            # Noise of a few digits has the same extremes in many rows by chance, but reaches them without a leap.
            is_coarse = (20 * repeats[:, alike] > changes[:, alike]) & (changes[:, alike] >= _NEARBY / 4)
            is_gradual = table.leap[chosen][:, alike] <= (_ABRUPT * table.travel[chosen] / changes.clip(1))[:, alike]
            suspect[alike] |= (_sharing(extreme[:, alike]) & ~(is_coarse & is_gradual)).sum(0) >= most
    if ((repeats >= np.minimum(cells.widths, _SHORTEST_FREEZE / 2)).sum(0) >= most).any():
        share = repeats.mean(0) / cells.widths
        padded = np.pad(share, 2, mode="reflect")
        nearby = np.minimum(padded[:-4], padded[4:])
        suspect |= (changes == 0).sum(0) >= most
        suspect |= share > nearby + 3 * np.sqrt(nearby / cells.widths) + 1 / cells.widths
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
    absent, shared, abrupt, repeating, moved = (np.concatenate(each) for each in zip(*signs, strict=True))
    length = samples.shape[1]

    absences = runs(absent)
    at_an_end = (absences[:, 0] + start == 0) | (absences[:, 1] + start == length)
    absences = absences[at_an_end | (np.diff(absences)[:, 0] >= min(_LONG_ABSENCE, length // (2 * BINS)))]

    fills, abrupt = runs(shared), np.append(abrupt, False)
    held = fills + np.array([1, 0])
    # That most channels stand still is likelier than that all do.
    is_held = _too_still(held, np.sqrt(repeating), length) & (2 * _rows_that_move(moved, held) < len(rows))
    # One channel in ten may go on, as one with a fault of its own would.
    going_on = (len(rows) + 6) // 10
    freezes = runs(repeating * len(rows) > len(rows) - going_on - 0.5)
    is_frozen = _too_still(freezes, repeating, length) & (_rows_that_move(moved, freezes) <= going_on)
    return np.concatenate([absences, fills[abrupt[fills].any(1) | is_held], freezes[is_frozen]])


def _rows_that_move(moved: NDArray[np.int32], spans: Spans) -> NDArray[np.uint8]:
    """Behind a coarse digitiser few rows move at any instant, but they take turns."""
    return np.bitwise_count(np.bitwise_or.reduceat(np.append(moved, 0), spans.ravel())[::2])


def _signs(block: NDArray[np.number]) -> tuple[NDArray[np.generic], ...]:
    """Per instant: whether most rows are absent, share a value, and arrive by a leap; which share repeats; who moves.

    The last has a bit for each row.
    """
    block = block.astype(np.result_type(block.dtype, np.float32), copy=False)
    most, finite = len(block) // 2 + 1, np.isfinite(block)
    present = _count(finite)
    absent = present <= len(block) - most
    shared = _count(_sharing(block) & finite) >= max(most, min(len(block), _FEWEST_SHARING))
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.abs(np.diff(block, prepend=np.full_like(block[:, :1], np.nan)))
        moving = (steps > 0) & (steps < np.inf)
        ordinary = moving & ~(shared | np.roll(shared, 1))
        usual = np.where(ordinary, steps, 0).sum(1, keepdims=True) / ordinary.sum(1, keepdims=True, dtype=block.dtype)
        abrupt = _count(steps > _ABRUPT * usual) >= most
    repeating = _count(steps == 0) + np.where(absent, 0, len(block) - present)
    moved = (moving << np.arange(len(block), dtype=np.int32)[:, None]).sum(0, dtype=np.int32)
    return absent, shared, abrupt, repeating / np.float32(len(block)), moved


def _count(marks: NDArray[np.bool_]) -> NDArray[np.int8]:
    return marks.view(np.int8).sum(0, dtype=np.int8)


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
