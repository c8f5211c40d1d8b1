"""What is wrong with a channel and when, and what has changed since earlier shots."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tdgs_pipeline.core.excerpt import joined
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.core.timebase import times_at
from tdgs_pipeline.core.verdict import Fault

Span = tuple[int, int]
Interval = tuple[float, float]
_Bound = TypeVar("_Bound", int, float)


@dataclass(frozen=True)
class Finding:
    """One fault of one channel.

    Attributes
    ----------
    spans, intervals
        Where it lies, in order: as half-open sample ranges of the whole record, and as closed intervals in seconds.
    partner
        The row, from 0, that the channel is swapped with or copies.
    steps
        The samples at which a jump sets in, one for each.
    factor
        What a wrong gain has multiplied the channel by, where earlier shots tell it well.
    """

    fault: Fault
    spans: tuple[Span, ...]
    intervals: tuple[Interval, ...]
    partner: int | None = None
    steps: tuple[int, ...] = ()
    factor: float | None = None

    @classmethod
    def on(cls, shot: Shot, fault: Fault, spans: ArrayLike | None = None, partner: int | None = None) -> "Finding":
        """The finding with its times on a shot's clock. Without `spans` it covers all that was judged."""
        ranges = joined(np.array(shot.span if spans is None else spans, dtype=np.int64).reshape(-1, 2))
        times = times_at(shot.time, (ranges - (0, 1)).ravel()).reshape(-1, 2)
        return cls(fault, _pairs(ranges), _pairs(times), partner)


@dataclass(frozen=True)
class Event:
    """A channel, `number` from 1, broke or recovered. `shot` is the first in the new state."""

    array: str
    channel: str
    number: int
    event: Literal["broke", "recovered"]
    shot: str
    fault: Fault | None = None


def merged(ranges: Iterable[tuple[_Bound, _Bound]]) -> tuple[tuple[_Bound, _Bound], ...]:
    """The ranges in order, with those that overlap or touch joined."""
    kept: list[tuple[_Bound, _Bound]] = []
    for start, stop in sorted(ranges):
        if kept and start <= kept[-1][1]:
            kept[-1] = kept[-1][0], max(stop, kept[-1][1])
        else:
            kept.append((start, stop))
    return tuple(kept)


def _pairs(table: NDArray[Any]) -> tuple[tuple[Any, Any], ...]:
    return tuple(zip(*table.T.tolist(), strict=True))


def union(findings: tuple[Finding, ...]) -> tuple[tuple[Span, ...], tuple[Interval, ...]]:
    """The spans and intervals that any of the findings covers."""
    if len(findings) == 1:
        return findings[0].spans, findings[0].intervals
    pairs = [pair for finding in findings for pair in zip(finding.spans, finding.intervals, strict=True)]
    first_s = {start: first for (start, _), (first, _) in pairs}
    last_s = {stop: last for (_, stop), (_, last) in pairs}
    spans = merged(span for span, _ in pairs)
    return spans, tuple((first_s[start], last_s[stop]) for start, stop in spans)
