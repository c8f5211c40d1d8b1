"""The verdicts on one array of channels, with their evidence."""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.errors import InputError
from tdgs_pipeline.core.findings import Event, Finding, Interval, Span, union
from tdgs_pipeline.core.frames import result_dataset, verdict_frame
from tdgs_pipeline.core.settings import OperatingPoint
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.core.timebase import time_text
from tdgs_pipeline.core.verdict import Fault, Verdict

if TYPE_CHECKING:
    import pandas
    import xarray

# The IMAS code 1 means certified by a person, so it is never given.
VALIDITY = {Verdict.CORRECT: 0, Verdict.INCORRECT: -2, Verdict.MISSING: -2, Verdict.UNJUDGED: -1}
_VERDICTS = {verdict.value: verdict for verdict in Verdict}
_CODES = {verdict: code for code, verdict in enumerate(Verdict)}
_LISTED_CHANNELS = 12
_LISTED_INTERVALS = 2

Basis = Literal["shot", "history", "list"]
__all__ = ["VALIDITY", "Basis", "Event", "Finding", "Result"]


@dataclass(frozen=True, eq=False)
class Result:
    """What `clean` found. Every sequence follows the order of `channels`.

    Attributes
    ----------
    scores
        (N,) from 0 to 1, higher for more suspect; NaN for a missing or unjudged channel.
    similarity
        (N, N) symmetric pair probabilities, 1 on the diagonal. The row and column of a channel that takes no part
        in pairs are NaN, and its verdict does not depend on the operating point.
    findings
        The faults of each incorrect channel, the main one first. Empty for other channels.
    reason
        Why the array is unjudged, or None.
    unexamined
        Half-open sample ranges inside the window in which no channel was judged.
    basis
        What each verdict rests on: this shot, earlier shots, or the user's list.
    events
        The channels that broke or recovered.
    signature
        What later shots are compared with.
    length, window, extent_s
        The record's samples, the half-open range of them that was judged, and the first and last time in that range.
        By default, the source's.
    model
        The fingerprint of the model.
    source
        The samples that were judged; None in a result that was read from a file.
    """

    channels: tuple[str, ...]
    verdicts: tuple[Verdict, ...]
    scores: NDArray[np.float64]
    similarity: NDArray[np.float32]
    operating_point: OperatingPoint
    findings: tuple[tuple[Finding, ...], ...] = ()
    reason: str | None = None
    unexamined: tuple[Span, ...] = ()
    basis: tuple[Basis, ...] = ()
    events: tuple[Event, ...] = ()
    signature: dict[str, NDArray[Any]] | None = None
    length: int = 0
    window: Span | None = None
    extent_s: Interval | None = None
    model: str = ""
    shot: str = ""
    array: str = ""
    file: str = ""
    source: Shot | None = None

    def __post_init__(self) -> None:
        count = len(self.channels)
        settled: dict[str, Any] = {
            "verdicts": tuple(map(_VERDICTS.__getitem__, self.verdicts)),
            "findings": self.findings or ((),) * count,
            "basis": self.basis or ("shot",) * count,
        }
        if self.source is not None and not self.length:
            start, stop = self.source.span
            settled |= {"length": self.source.samples.shape[1], "window": self.source.window}
            if stop > start:
                settled["extent_s"] = self.source.time_at(start), self.source.time_at(stop - 1)
        vars(self).update(settled)

    @property
    def span(self) -> Span:
        """The half-open range of samples that was judged."""
        return self.window or (0, self.length)

    @property
    def step_s(self) -> float:
        """The mean time between samples; 0 where it is not known."""
        first_s, last_s = self.extent_s or (0.0, 0.0)
        return (last_s - first_s) / max(1, self.span[1] - self.span[0] - 1)

    @cached_property
    def faults(self) -> tuple[Fault | None, ...]:
        """The main fault of each incorrect channel, else None."""
        return tuple(findings[0].fault if findings else None for findings in self.findings)

    @cached_property
    def spans(self) -> tuple[tuple[Span, ...], ...]:
        """Where any fault affects each channel, as half-open sample ranges of the whole record."""
        return tuple(union(findings)[0] if findings else () for findings in self.findings)

    @cached_property
    def intervals(self) -> tuple[tuple[Interval, ...], ...]:
        """The same as closed intervals in seconds."""
        return tuple(union(findings)[1] if findings else () for findings in self.findings)

    def having(self, verdict: Verdict) -> NDArray[np.bool_]:
        return self._codes == _CODES[verdict]

    @cached_property
    def _codes(self) -> NDArray[np.int8]:
        return np.fromiter(map(_CODES.__getitem__, self.verdicts), np.int8, len(self.verdicts))

    @property
    def incorrect(self) -> NDArray[np.bool_]:
        return self.having(Verdict.INCORRECT)

    @property
    def flagged(self) -> NDArray[np.bool_]:
        """Incorrect or missing: what evaluation counts as flagged."""
        return self.incorrect | self.having(Verdict.MISSING)

    @property
    def good(self) -> list[int]:
        """The 1-based numbers of the correct channels."""
        return (np.flatnonzero(self.having(Verdict.CORRECT)) + 1).tolist()

    @property
    def title(self) -> str:
        """The shot and the array, as far as they are known."""
        return " ".join(filter(None, [self.shot and f"Shot {self.shot}", self.array]))

    @property
    def validity(self) -> NDArray[np.int8]:
        """(N,) IMAS codes: 0 valid, -2 incorrect or missing, -1 unjudged."""
        return np.array([VALIDITY[verdict] for verdict in self.verdicts], dtype=np.int8)

    def validity_timed(self, rows: slice = slice(None), columns: slice = slice(None)) -> NDArray[np.int8]:
        """(N, T) IMAS codes on the source's time base, or a block of them. No sample is read.

        An incorrect channel is -2 in its spans and 0 elsewhere. Every channel is -1 outside the window and where
        nothing was examined.
        """
        start, stop, _ = columns.indices(self.length)
        verdicts = self.verdicts[rows]
        codes = np.array([VALIDITY[verdict] for verdict in verdicts], np.int8)[:, None].repeat(stop - start, axis=1)
        for row, spans in enumerate(self.spans[rows]):
            if spans:
                codes[row] = VALIDITY[Verdict.CORRECT]
                for index in range(bisect_left(spans, start, key=lambda span: span[1]), bisect_left(spans, (stop,))):
                    codes[row, max(spans[index][0] - start, 0) : spans[index][1] - start] = VALIDITY[verdicts[row]]
        for begin, end in ((0, self.span[0]), *self.unexamined, (self.span[1], self.length)):
            codes[:, max(begin - start, 0) : max(end - start, 0)] = VALIDITY[Verdict.UNJUDGED]
        return codes

    def require_source(self) -> Shot:
        if self.source is None:
            raise InputError("This result holds no samples, as is so for one from a file or a monitor. Clean the shot.")
        return self.source

    def describe_fault(self, channel: int) -> str:
        """A channel's faults and their intervals, in a few words."""
        return "; ".join(map(self.describe, self.findings[channel])) or str(self.verdicts[channel])

    def describe(self, finding: Finding) -> str:
        parts = [str(finding.fault)]
        if finding.partner is not None:
            parts[0] += f" {'with' if finding.fault == Fault.SWAPPED else 'of'} {self.channels[finding.partner]}"
        for (start, stop), (first, last) in zip(finding.spans[:_LISTED_INTERVALS], finding.intervals, strict=False):
            # Time may be uneven, and denser here than on average.
            step_s = min(self.step_s, (last - first) / (stop - start - 1)) if stop - start > 1 else self.step_s
            parts.append(f"{time_text(first, step_s)} to {time_text(last, step_s)} s")
        if len(finding.spans) > _LISTED_INTERVALS:
            parts.append(f"and {len(finding.spans) - _LISTED_INTERVALS} more")
        return ", ".join(parts)

    def to_dataframe(self) -> "pandas.DataFrame":
        """One row per channel, with the columns of verdicts.csv."""
        return verdict_frame([self])

    def to_xarray(self, timed: bool = True) -> "xarray.Dataset":
        """The result over the dimensions channel, partner and interval, which is padded with NaN.

        With `timed`, and the source at hand, it also holds `validity_timed` over time: one byte per sample.
        """
        return result_dataset(self, timed)

    def __repr__(self) -> str:
        counts = Counter(self.verdicts)
        tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict])
        name = f" of {self.title!r}" if self.title else ""
        lines = [f"Result{name}: {len(self.channels)} channels, {tally}"]
        if self.reason:
            lines.append(f"  {self.reason}")
        incorrect = np.flatnonzero(self.incorrect)
        for channel in incorrect[:_LISTED_CHANNELS]:
            lines.append(
                f"  {self.channels[channel]!r}: score {self.scores[channel]:.3f}, {self.describe_fault(channel)}"
            )
        if len(incorrect) > _LISTED_CHANNELS:
            lines.append(f"  and {len(incorrect) - _LISTED_CHANNELS} more")
        return "\n".join(lines)
