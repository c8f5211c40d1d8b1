"""How far measured values can be trusted, when errors come in groups: a bad shot, or a fault that lasts."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from tdgs_pipeline.core.labels import CORRECT, UNKNOWN
from tdgs_pipeline.evaluation.confusion import HITS, MEASURES, MISSES, share
from tdgs_pipeline.evaluation.tally import Tally, shot_numbers

Intervals = dict[str, tuple[float, float] | None]

# In standard deviations. Four shots that gain alike, and none that loses, just reach it.
BEYOND_CHANCE = 2.0
_TAIL = 0.025


def intervals(tallies: Sequence[Tally], *, next_time: bool = False) -> Intervals:
    """95% intervals of E1-E4 in the long run or, with `next_time`, on as many shots again. None where undefined.

    They are Clopper and Pearson's, or Jeffreys' for the next time, on the number of independent channels that the
    shots are worth.
    """
    truth = np.concatenate([each.truth for each in tallies])
    known = truth != UNKNOWN
    cells = (2 * (truth == CORRECT) + ~np.concatenate([each.flagged() for each in tallies]))[known]
    shots = np.repeat(shot_numbers(tallies), [len(each.truth) for each in tallies])[known]
    channels = channel_numbers(tallies)[known]
    # An error that is yet to come may last as long as the faults here do.
    lasting = _shots_per_fault(channels, truth[known] != CORRECT)
    counts = np.bincount(cells, minlength=4)
    inflation = np.maximum(_inflation(shots, cells, 1), _inflation(channels, cells, lasting)).clip(min=1)
    hits, misses = (counts[places] / inflation for places in (HITS, MISSES))
    return {name: _interval(hits[place], misses[place], next_time) for place, name in enumerate(MEASURES)}


def channel_numbers(tallies: Sequence[Tally]) -> NDArray[np.int64]:
    """For every channel of every tally in turn, a number that is the same for one array and name in all shots."""
    numbers: dict[tuple[str, str], int] = {}
    arrays: dict[tuple[str, tuple[str, ...]], NDArray[np.int64]] = {}
    for array, names in dict.fromkeys((each.array, each.channels) for each in tallies):
        arrays[array, names] = np.array([numbers.setdefault((array, name), len(numbers)) for name in names])
    return np.concatenate([arrays[each.array, each.channels] for each in tallies])


def gain(counts: NDArray[np.integer], before: NDArray[np.integer], measure: str) -> NDArray[np.float64]:
    """How far (shot, option, 4) counts beat the (shot, 4) counts `before` on a measure, in standard deviations.

    Were two options equally good, each shot's difference would be as likely to have either sign.
    """
    hit, miss = HITS[MEASURES.index(measure)], MISSES[MEASURES.index(measure)]
    value = np.nan_to_num(share(before[:, hit].sum(), before[:, [hit, miss]].sum()))
    hits, misses = (counts[..., place] - before[:, None, place] for place in (hit, miss))
    differences = (1 - value) * hits - value * misses
    return np.nan_to_num(share(differences.sum(axis=0), np.linalg.norm(differences, axis=0))).round(9)


def standard_errors(counts: NDArray[np.integer]) -> NDArray[np.float64]:
    """(option, 4) of E1-E4, from the scatter of (shot, option, 4) counts. Zero where a measure is undefined."""
    errors = []
    for hit, miss in zip(HITS, MISSES, strict=True):
        sizes = counts[..., hit] + counts[..., miss]
        residuals = counts[..., hit] - share(counts[..., hit].sum(axis=0), sizes.sum(axis=0)) * sizes
        errors.append(share(np.linalg.norm(residuals, axis=0), sizes.sum(axis=0)))
    return np.nan_to_num(np.stack(errors, axis=-1))


def _shots_per_fault(channels: NDArray[np.int64], faulty: NDArray[np.bool_]) -> float:
    order = np.argsort(channels, kind="stable")
    channels, faulty = channels[order], faulty[order]
    continued = np.sum(faulty[1:] & faulty[:-1] & (channels[1:] == channels[:-1]))
    return max(1, faulty.sum()) / max(1, faulty.sum() - continued)


def _inflation(groups: NDArray[np.int64], cells: NDArray[np.int64], next_errors: float) -> NDArray[np.float64]:
    """(4,) each measure's variance over that of independent channels, with one more group of `next_errors` errors.

    That group decides where errors are too few to show how they gather.
    """
    counts = np.bincount(4 * groups + cells, minlength=4 * (groups.max(initial=0) + 1)).reshape(-1, 4)
    misses, sizes = counts[:, MISSES], counts[:, HITS] + counts[:, MISSES]
    rate, occupied = np.nan_to_num(share(misses.sum(axis=0), sizes.sum(axis=0))), (sizes > 0).sum(axis=0)
    variance = ((misses - rate * sizes) ** 2).sum(axis=0) * occupied / np.maximum(occupied - 1, 1)
    return (variance + next_errors**2) / (sizes.sum(axis=0) * rate * (1 - rate) + next_errors)


def _interval(hits: float, misses: float, next_time: bool) -> tuple[float, float] | None:
    size = hits + misses
    if not size:
        return None
    if not next_time:
        low = betaincinv(hits, misses + 1, _TAIL) if hits else 0.0
        return float(low), float(betaincinv(hits + 1, misses, 1 - _TAIL) if misses else 1.0)
    # The next shots scatter as much as these did, which doubles the variance. Less than one error is none.
    low, high = betaincinv((hits + 1) / 2, (misses + 1) / 2, [_TAIL, 1 - _TAIL]).tolist()
    return low if low * size >= 1 else 0.0, high if (1 - high) * size >= 1 else 1.0
