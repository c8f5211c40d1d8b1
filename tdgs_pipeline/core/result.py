"""The verdicts on one array of channels, with their evidence."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.errors import InputError, UsageError
from tdgs_pipeline.core.settings import OperatingPoint
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.core.verdict import Fault, Verdict

if TYPE_CHECKING:
    import xarray

# The IMAS code 1 means certified by a person, so it is never given.
VALIDITY = {Verdict.CORRECT: 0, Verdict.INCORRECT: -2, Verdict.MISSING: -2, Verdict.UNJUDGED: -1}
_LISTED_CHANNELS = 12
_LISTED_INTERVALS = 2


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
    faults
        The kind of fault of each incorrect channel, else None.
    spans, intervals
        Where each incorrect channel is affected: as half-open sample ranges of the whole record, and as closed
        intervals in seconds. Empty for other channels.
    model
        The fingerprint of the model.
    source
        The samples that were judged; None in a result that was read from a file.
    """

    channels: tuple[str, ...]
    verdicts: tuple[Verdict, ...]
    scores: NDArray[np.float64]
    similarity: NDArray[np.float32]
    faults: tuple[Fault | None, ...]
    spans: tuple[tuple[tuple[int, int], ...], ...]
    intervals: tuple[tuple[tuple[float, float], ...], ...]
    operating_point: OperatingPoint
    model: str = ""
    shot: str = ""
    array: str = ""
    file: str = ""
    source: Shot | None = None

    def having(self, verdict: Verdict) -> NDArray[np.bool_]:
        return np.array([own == verdict for own in self.verdicts], dtype=bool)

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

        An incorrect channel is -2 in its spans and 0 elsewhere. Outside the window every channel is -1.
        """
        shot = self.require_source()
        start, stop, _ = columns.indices(shot.samples.shape[1])
        channels = range(len(self.channels))[rows]
        codes = np.full((len(channels), stop - start), VALIDITY[Verdict.UNJUDGED], dtype=np.int8)
        first, last = shot.span
        for row, channel in zip(codes, channels, strict=True):
            verdict = self.verdicts[channel]
            spans = self.spans[channel]
            row[max(first - start, 0) : max(last - start, 0)] = VALIDITY[Verdict.CORRECT if spans else verdict]
            for begin, end in spans:
                row[max(begin, first, start) - start : max(min(end, last) - start, 0)] = VALIDITY[verdict]
        return codes

    def require_source(self) -> Shot:
        if self.source is None:
            raise InputError("This result was read from a file and holds no samples. Clean the shot again.")
        return self.source

    def describe_fault(self, channel: int) -> str:
        """A channel's kind of fault and its intervals, in a few words."""
        intervals = self.intervals[channel]
        parts = [f"{first:.6g} to {last:.6g} s" for first, last in intervals[:_LISTED_INTERVALS]]
        if len(intervals) > _LISTED_INTERVALS:
            parts.append(f"and {len(intervals) - _LISTED_INTERVALS} more")
        return ", ".join([self.faults[channel] or self.verdicts[channel], *parts])

    def to_xarray(self, timed: bool = True) -> "xarray.Dataset":
        """The result over the dimensions channel, partner and interval, which is padded with NaN.

        With `timed`, and the source at hand, it also holds `validity_timed` over time: one byte per sample.
        """
        try:
            import xarray
        except ImportError as error:
            raise UsageError("to_xarray needs xarray: pip install 'tdgs-pipeline[xarray]'") from error

        bounds = np.full((len(self.channels), max(map(len, self.intervals)), 2), np.nan)
        for row, intervals in zip(bounds, self.intervals, strict=True):
            row[: len(intervals)] = np.reshape(intervals, (-1, 2))
        dataset = xarray.Dataset(
            {
                "verdict": ("channel", [str(verdict) for verdict in self.verdicts]),
                "incorrect": ("channel", self.incorrect),
                "score": ("channel", self.scores),
                "fault": ("channel", [str(fault or "") for fault in self.faults]),
                "validity": ("channel", self.validity),
                "similarity": (("channel", "partner"), self.similarity),
                "interval_start": (("channel", "interval"), bounds[..., 0], {"units": "s"}),
                "interval_end": (("channel", "interval"), bounds[..., 1], {"units": "s"}),
            },
            coords={"channel": list(self.channels), "partner": list(self.channels)},
            attrs={"shot": self.shot, "array": self.array, "file": self.file, "model": self.model}
            | self.operating_point.model_dump(),
        )
        if timed and self.source is not None:
            dataset.coords["time"] = ("time", self.source.time.read(0, self.source.samples.shape[1]), {"units": "s"})
            dataset["validity_timed"] = (("channel", "time"), self.validity_timed())
        return dataset

    def __repr__(self) -> str:
        counts = Counter(self.verdicts)
        tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict])
        name = f" of {self.title!r}" if self.title else ""
        lines = [f"Result{name}: {len(self.channels)} channels, {tally}"]
        incorrect = np.flatnonzero(self.incorrect)
        for channel in incorrect[:_LISTED_CHANNELS]:
            lines.append(
                f"  {self.channels[channel]!r}: score {self.scores[channel]:.3f}, {self.describe_fault(channel)}"
            )
        if len(incorrect) > _LISTED_CHANNELS:
            lines.append(f"  and {len(incorrect) - _LISTED_CHANNELS} more")
        return "\n".join(lines)
