"""Lasting changes of a channel against its partners, from bin means: a step, a growing offset, another gain."""

from typing import NamedTuple

import numpy as np

from tdgs_pipeline.cleaning.closeup import Flags, Floats, Outline, ridge
from tdgs_pipeline.cleaning.edges import robust_weights
from tdgs_pipeline.core.excerpt import Spans
from tdgs_pipeline.core.verdict import Fault

# The least share of the misfit that a trend must explain, and that much as a root mean square.
SUSPECTED_TREND, UNSUSPECTED_TREND = (0.4, 0.01), (0.8, 0.06)
# A sudden shift against the changes nearby, the partners' changes there, and the channel's size.
SUSPECTED_SHIFT, UNSUSPECTED_SHIFT = (5.0, 1.0, 0.12), (8.0, 2.0, 0.3)
_FEWEST_BINS, _SHORTEST_TREND = 24, 4


class Trend(NamedTuple):
    """A jump or a drift from bin `onset` on."""

    fault: Fault
    onset: int


class Fit:
    """Row 0 of (row, bin) `means` as a combination of the others, a constant and any `known` shapes.

    Attributes
    ----------
    weights
        Of the other rows.
    misfit
        The sum of squares that is left over the `usable` bins.
    """

    def __init__(self, means: Floats, usable: Flags, known: list[Floats] | None = None) -> None:
        table = np.concatenate([means, known]) if known else means
        self._usable = usable & np.isfinite(table).all(axis=0)
        self._count = int(self._usable.sum())
        table = np.where(self._usable, table, 0)
        table -= table.sum(axis=1, keepdims=True) / max(self._count, 1) * self._usable
        # Known shapes may be of any size, so they are taken out exactly.
        shapes = np.linalg.qr(table[len(means) :].T)[0].T if known else table[:0]
        table = table[: len(means)] - table[: len(means)] @ shapes.T @ shapes
        self._partners, self._shapes = table[1:], shapes
        self.weights = ridge(self._partners, table[0])
        self._residual = table[0] - self.weights @ self._partners
        self.misfit = float(self._residual @ self._residual)

    def strongest_trend(self, least_share: float, least_size: float) -> Trend | None:
        """Every onset is tried at once: the product of a row with a step is a sum from there on, with a ramp two."""
        least_gain = max(least_share * self.misfit, least_size**2 * self._count)
        if self._count < _FEWEST_BINS or not self.misfit > least_gain:
            return None
        solver = ridge(self._partners, np.eye(len(self._residual)))
        rows = np.concatenate([[self._residual, self._usable], self._partners, self._shapes, solver, self._shapes])
        with_steps = _from_here_on(rows)
        products = np.stack([with_steps, _from_here_on(with_steps)])
        ramp_sums = products[1, 1]
        squares = np.stack([with_steps[1], 2 * _from_here_on(ramp_sums) - ramp_sums])
        design, solver = np.split(products[:, 2:], 2, axis=1)
        novel = squares - products[:, 1] ** 2 / self._count - (design * solver).sum(axis=1)
        # A shape that the partners all but hold themselves would be a fit to noise.
        possible = (novel > 2e-3 * squares) & (with_steps[1] >= _SHORTEST_TREND) & self._usable
        gains = np.where(possible, products[:, 0] ** 2 / np.maximum(novel, 1e-300), 0)
        shape, onset = divmod(int(gains.argmax()), gains.shape[1])
        return Trend(Fault.DRIFT if shape else Fault.JUMP, onset) if gains[shape, onset] > least_gain else None


def drift_spans(outline: Outline, trend: Trend) -> Spans:
    """A drift that gathers pace began before the ramp that fits it best."""
    column = int(outline.bounds[trend.onset, 0])
    return np.array([[max(column - (outline.length - column) // 8, 0), outline.length]])


def shifts(means: Floats, usable: Flags, least: tuple[float, float, float]) -> list[tuple[int, float]]:
    """The bins across which row 0 of (row, bin) means shifts for good while the other rows do not, and by how much."""
    contrast, shared, least_size = least
    changes = np.diff(means)
    changes[~(np.isfinite(changes) & usable[1:] & usable[:-1])] = 0
    if np.abs(changes[0]).max() < least_size / 2:
        return []
    unexplained = changes[0] - robust_weights(changes) @ changes[1:]
    level = np.concatenate([[0], unexplained.cumsum()])
    across, of_partners = level[2:] - level[:-2], np.abs(changes[1:, 1:] + changes[1:, :-1]).mean(axis=0)
    if np.abs(across).max() <= least_size:
        return []
    windows = level.take(np.arange(1, len(level) - 1)[:, None] + np.arange(-5, 6), mode="clip")
    usual = np.sort(np.abs(np.diff(windows)), axis=1)[:, 5]
    lasting = np.sort(windows[:, 6:9], axis=1)[:, 1] - np.sort(windows[:, 2:5], axis=1)[:, 1]
    sizes = np.abs(across)
    is_shift = (sizes > np.maximum(least_size, np.maximum(contrast * usual, shared * of_partners))) & (
        lasting / across > 0.6
    )
    found: dict[int, float] = {}
    for index in sorted(np.flatnonzero(is_shift).tolist(), key=lambda index: -sizes[index]):
        if not {index, index + 2} & found.keys():
            found[index + 1] = float(across[index])
    return sorted(found.items())


def _from_here_on(rows: Floats) -> Floats:
    return rows[..., ::-1].cumsum(axis=-1)[..., ::-1]
