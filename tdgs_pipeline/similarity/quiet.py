"""Where the signal lies in a record that is mostly baseline."""

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.excerpt import joined, runs
from tdgs_pipeline.similarity.cells import Cells

# Shorter records have bins to spare.
SHORTEST_RECORD = 512
_LARGEST_SHARE, _MARGIN = 0.25, 0.15
_VOTERS = 15
# A level in median deviations of the baseline, and a step in the baseline's steps.
_RAISED, _LIVELIER = 5, 2
# Anything briefer is a spike.
_FEWEST_CELLS, _FEWEST_SAMPLES = 5, 24


def is_mostly_baseline(bins: Cells, rows: NDArray[np.intp]) -> bool:
    """Whether a few of the `bins` stand out in most of the `rows`, and the others are steady."""
    means, steps = _voters(bins, rows)
    # A plasma that ends in a disruption also stands out briefly, but its level wanders before that.
    deviations = np.sort(np.abs(means - _middle(means)), axis=1)
    wander, height, scatter = deviations[:, len(bins) // 2], deviations[:, -2], _middle(np.abs(np.diff(means)))[:, 0]
    if 2 * np.count_nonzero(wander <= np.maximum(2 * scatter, 0.005 * height)) <= len(means):
        return False
    strength = _strength(means, steps)
    return bool(strength.max() > 2 and (strength > 1).mean() < 1.5 * _LARGEST_SHARE)


def signal_span(cells: Cells, rows: NDArray[np.intp]) -> tuple[int, int] | None:
    """The samples with signal and a margin of baseline, if they are a small share of a record of mostly baseline."""
    active = _strength(*_voters(cells, rows)) > 1
    if not active.any():
        return None
    active_before = np.concatenate([[0], active.cumsum()])
    stretches = runs(active)
    bursts = joined(stretches, pause=max(2, int(np.diff(stretches).max()) // 2))
    sizes = np.diff(active_before[bursts])[:, 0]
    longest = np.diff(stretches).max()
    lasting = sizes >= max(_FEWEST_CELLS, sizes.max() / 20)
    if longest < _FEWEST_CELLS or sizes[lasting].sum() < 0.6 * sizes.sum():
        return None
    start, stop = int(cells.edges[bursts[lasting][0, 0]]), int(cells.edges[bursts[lasting][-1, 1]])
    if not _FEWEST_SAMPLES <= stop - start <= _LARGEST_SHARE * (cells.edges[-1] - cells.edges[0]):
        return None
    margin = int(_MARGIN * (stop - start))
    return max(int(cells.edges[0]) - 1, start - margin), min(int(cells.edges[-1]), stop + margin)


def _voters(cells: Cells, rows: NDArray[np.intp]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The (row, cell) means and mean steps of a few rows from across the array."""
    table, rows = cells.table, rows[:: -(-len(rows) // _VOTERS)]
    with np.errstate(invalid="ignore"):
        return table.total[rows] / table.count[rows], table.travel[rows] / table.steps[rows]


def _strength(means: NDArray[np.float64], steps: NDArray[np.float64]) -> NDArray[np.float64]:
    """Per cell, how far most rows are from their usual state, where 1 is just beyond noise and hum."""
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        levels = _standardised(means)
        # Hum that two rows share cancels between them, and a weak signal shows in what is left.
        others = np.roll(levels, 1, axis=0)
        calm = np.maximum(np.abs(levels), np.abs(others)) < 2
        slope = (levels * others).sum(1, where=calm) / np.square(others).sum(1, where=calm)
        raised = np.fmax(np.abs(levels), np.abs(_standardised(levels - slope[:, None] * others)))
        strengths = np.fmax(raised / _RAISED, steps / (_LIVELIER * _middle(steps)))
    return _middle(np.fmax(strengths, 0).T)[:, 0]


def _standardised(values: NDArray[np.float64]) -> NDArray[np.float64]:
    centred = values - _middle(values)
    return centred / _middle(np.abs(centred))


def _middle(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The lower median of each row, as a column. NaN counts as high. Several times quicker than `np.median`."""
    return np.sort(values, axis=1)[:, (values.shape[1] - 1) // 2, None]
