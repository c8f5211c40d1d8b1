"""What figures and pages show beside a channel: its closest partners, a common range, and unexamined time."""

import numpy as np

from tdgs_pipeline.core.findings import Interval
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.verdict import Verdict
from tdgs_pipeline.report.envelope import Envelope
from tdgs_pipeline.report.style import PARTNER_COLOURS

_NEIGHBOUR_BONUS = 0.3


def closest_partners(result: Result, traces: Envelope) -> list[list[int]]:
    """For each channel, the correct ones whose shape is nearest to its own outside its faulty intervals.

    Pair probabilities cannot tell, since an incorrect channel is dissimilar from all. Nearby rows get a bonus, which
    decides for a channel that has no shape left. A channel that a finding names, as in a swap, comes first.
    """
    middle = (traces.low + traces.high) / 2
    healthy = ~np.isnan(middle)
    for channel, spans in enumerate(result.spans):
        outside = healthy[channel].copy()
        for span in spans:
            outside[traces.bins_of(span)] = False
        if outside.mean() > 0.1:
            healthy[channel] = outside
    correct = np.flatnonzero(result.having(Verdict.CORRECT))
    shapes, others = _unit_shapes(middle, healthy), _unit_shapes(middle[correct], ~np.isnan(middle[correct]))
    partners, most = [], len(PARTNER_COLOURS)
    for channel, (shape, bins) in enumerate(zip(shapes, healthy, strict=True)):
        candidates = others if bins.all() else _unit_shapes(others, np.broadcast_to(bins, others.shape))
        closeness = candidates @ shape + _NEIGHBOUR_BONUS / np.abs(correct - channel).clip(1)
        named = [finding.partner for finding in result.findings[channel] if finding.partner is not None]
        ranked = dict.fromkeys([channel, *named, *correct[np.argsort(-closeness)[: most + 1]].tolist()])
        partners.append(list(ranked)[1 : most + 1])
    return partners


def overview_range(result: Result, traces: Envelope) -> tuple[float, float]:
    """The range for all traces together, which one wild channel cannot stretch far."""
    correct, incorrect = (np.flatnonzero(rows).tolist() for rows in (result.having(Verdict.CORRECT), result.incorrect))
    trusted = correct or np.flatnonzero(~result.flagged).tolist() or range(len(result.channels))
    return traces.range_of_most(trusted, incorrect)


def unexamined_intervals(result: Result) -> list[Interval]:
    shot = result.require_source()
    return [(shot.time_at(start), shot.time_at(stop - 1)) for start, stop in result.unexamined]


def _unit_shapes(values: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Rows with zero mean and unit length over the kept bins, and zero elsewhere."""
    values = np.where(kept, values, 0)
    centred = (values - values.sum(axis=1, keepdims=True) / kept.sum(axis=1, keepdims=True).clip(1)) * kept
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    return (centred / np.where(lengths > 0, lengths, 1)).astype(np.float32)
