"""Where a page holds more than bins: the real samples at each fault's edges, and steps of finer bins around them."""

from collections.abc import Iterator
from itertools import islice, zip_longest

import numpy as np

from tdgs_pipeline.core.findings import Span
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.report.envelope import Envelope, close_up, finer_size

_LONGEST_KEPT_WHOLE = 512
_MARGIN, _CROWDED_MARGIN, _CROWD = 192, 32, 100
_MARGIN_BINS = 12
_NEAR_MISSES = 6
_MOST_INTERVALS = 64


def close_ups(result: Result, traces: Envelope, partners: list[list[int]]) -> Iterator[list[tuple[int, Envelope]]]:
    """Groups of (row, close-up), the most needed first. Each close-up replaces whole bins of the one before it."""
    if traces.samples_per_bin == 1:
        return
    shot = result.require_source()
    by_score = np.argsort(-np.nan_to_num(result.scores), kind="stable").tolist()
    faulty = [row for row in by_score if result.findings[row]]
    near_misses = [*islice((row for row in by_score if result.scores[row] > 0 and row not in faulty), _NEAR_MISSES)]
    # The first interval of every finding comes before the second of any.
    first, *later = [
        [place for place in places if place]
        for places in zip_longest(
            *(
                [(row, span) for span in finding.spans[:_MOST_INTERVALS]]
                for row in faulty
                for finding in result.findings[row]
            )
        )
    ] or [[]]
    margin = _MARGIN if len(first) <= _CROWD else _CROWDED_MARGIN
    for places in (first, [(row, shot.span) for row in near_misses], *later):
        targets = [(row, target) for row, span in places for target in _targets(shot, traces, row, span)]
        beside = [(partner, target) for row, target in targets for partner in partners[row]]
        for row, target in dict.fromkeys(targets + beside):
            yield [(row, level) for level in _levels(shot, row, target, margin, traces.samples_per_bin)]


def _targets(shot: Shot, traces: Envelope, row: int, span: Span) -> list[Span]:
    """A short interval whole, a long one at its edges, and one without edges at the channel's sharpest feature."""
    if span[1] - span[0] <= _LONGEST_KEPT_WHOLE:
        return [span]
    if edges := [(edge, edge) for edge in span if edge not in shot.span]:
        return edges
    start, size, level = traces.start, traces.samples_per_bin, traces.high[row] - traces.low[row]
    while size > _LONGEST_KEPT_WHOLE:
        start += size * int(np.nan_to_num(level).argmax())
        finer = close_up(shot, row, (start, min(start + size, shot.span[1])), finer_size(size))
        size, level = finer.samples_per_bin, finer.high[0] - finer.low[0]
    start += size * int(np.nan_to_num(level).argmax())
    return [(start, min(start + size, shot.span[1]))]


def _levels(shot: Shot, row: int, target: Span, margin: int, size: int) -> Iterator[Envelope]:
    first, last = shot.span
    while size > 1:
        finer = finer_size(size)
        reach = margin if finer == 1 else max(margin, _MARGIN_BINS * finer)
        start, stop = max(target[0] - reach, first), target[1] + reach
        yield close_up(shot, row, (start - (start - first) % size, min(stop + (first - stop) % size, last)), finer)
        size = finer
