"""Where the signal lies in a record that is mostly baseline."""

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.excerpt import joined, runs
from tdgs_pipeline.similarity.cells import BINS, Cells

# Shorter records have bins to spare.
_SHORTEST_RECORD = 512
_LARGEST_SHARE, _MARGIN = 0.25, 0.15
_VOTERS = 15
# In cycles per record.
_SLOWEST_HUM = 5
# A level in median deviations of the baseline, and a step in the baseline's steps.
_RAISED, _LIVELIER = 5, 2
# Anything briefer is a spike.
_FEWEST_CELLS, _FEWEST_SAMPLES = 5, 24


def is_mostly_baseline(bins: Cells, rows: NDArray[np.intp]) -> bool:
    """Whether a few of the `bins` stand out in most of the `rows`, and the others are steady."""
    if bins.edges[-1] - bins.edges[0] < _SHORTEST_RECORD or len(rows) < 3 or len(bins) < BINS // 2:
        return False
    means, steps = _voters(bins, rows)
    baseline = _middle(means)
    # What stands out by lying nearer to zero is the ramp of a plasma.
    farthest = np.abs(means - baseline).argsort(1)[:, -5:]
    if _most(_middle(np.abs(means[np.arange(len(means))[:, None], farthest])) < 0.8 * np.abs(baseline)):
        return False
    if not _is_steady(means - baseline, _middle(steps) / np.sqrt(bins.widths.mean())):
        return False
    strength = _strength(means, steps)
    stretches = runs(strength > 1)
    lasting = stretches[stretches[:, 1] - stretches[:, 0] > 2]
    extent = np.ptp(lasting) if len(lasting) else 0
    return bool(strength.max() > 2 and extent <= (_LARGEST_SHARE + 0.02) * len(bins))


def _is_steady(levels: NDArray[np.float64], noise: NDArray[np.float64]) -> bool:
    """Whether levels hold only noise or hum for most of the time. A plasma wanders, also before a disruption."""
    deviations = np.sort(np.abs(levels), axis=1)
    wander, height = deviations[:, levels.shape[1] // 2, None], deviations[:, -2, None]
    steady = wander <= np.maximum(2 * noise, 0.005 * height)
    if _most(steady):
        return True
    with np.errstate(invalid="ignore", over="ignore"):
        power = np.abs(np.fft.rfft((levels / np.where(wander > 0, wander, 1)).clip(-2, 2))) ** 2
    lines = np.sort(power[:, _SLOWEST_HUM:], axis=1)[:, -4:]
    return _most(steady[:, 0] | (lines.sum(1) > 0.6 * power.sum(1)))


def _most(votes: NDArray[np.bool_]) -> bool:
    return 2 * int(np.count_nonzero(votes)) > len(votes)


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
        return table.total[rows] / table.finite[rows], table.travel[rows] / table.steps[rows]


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
