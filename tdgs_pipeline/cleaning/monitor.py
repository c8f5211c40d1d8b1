"""Verdicts on a shot while it runs."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from tdgs_pipeline.cleaning.clean import judge
from tdgs_pipeline.cleaning.conviction import Conviction, suspects
from tdgs_pipeline.cleaning.fault_log import FaultLog
from tdgs_pipeline.core.errors import InputError, UsageError
from tdgs_pipeline.core.excerpt import joined
from tdgs_pipeline.core.findings import Finding
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.shot import Forgotten, Shot
from tdgs_pipeline.core.timebase import UniformTime
from tdgs_pipeline.core.verdict import Verdict
from tdgs_pipeline.core.words import counted
from tdgs_pipeline.judging import FEWEST_SAMPLES
from tdgs_pipeline.similarity.cells import BINS
from tdgs_pipeline.similarity.model import Model, as_model
from tdgs_pipeline.similarity.stream import SHORTEST_GAP, Stream
from tdgs_pipeline.similarity.survey import Survey

# A longer block is taken in parts, so that it does not outweigh the samples that it is compared with.
_LONGEST_PART, _LARGE_BLOCK = 1 << 14, 256
# The share by which the record grows between two runs of the classifier. A long one has brief faults found besides.
_GROWTH, _GROWTH_WHEN_LONG, _LONG = 1 / 64, 1 / 8, 1 << 15
# The classifier cannot be relied on for a channel that lacks so many of the first bins.
_LATE_BINS = BINS // 8


class Monitor:
    """Judges a shot from the samples so far, in bounded memory. A channel that is flagged stays flagged.

    Parameters
    ----------
    model
        A model or its file; by default the bundled one.
    channels
        The names of the channels; by default their numbers.
    sample_rate
        In hertz. Without it, times count samples.

    Examples
    --------
    >>> monitor = Monitor(sample_rate=1e6)
    >>> for block in blocks:  # doctest: +SKIP
    ...     print(monitor.update(block).good)
    """

    def __init__(
        self,
        model: Model | Path | str | None = None,
        channels: Sequence[str] | None = None,
        sample_rate: float | None = None,
    ) -> None:
        if sample_rate is not None and not 0 < sample_rate < math.inf:
            raise UsageError(f"`sample_rate=` must be a positive number of hertz, not {sample_rate}.")
        self._model, self._time = as_model(model), UniformTime(step_s=1 / (sample_rate or 1))
        self._channels = None if channels is None else tuple(map(str, channels))
        self._course: _Course | None = None

    @torch.inference_mode()
    def update(self, block: Any) -> Result:
        """Take the next (channel, time) samples, and return the result for the record so far.

        The block is neither changed nor kept, so its memory may be used again. The result holds no samples.
        """
        given = Shot.from_array(block)
        self._channels = self._channels or given.channels
        if len(given.channels) != len(self._channels):
            found, expected = counted(len(given.channels), "channel"), len(self._channels)
            raise InputError(f"The block has {found}, but the monitor {expected}. Blocks are (channel, time).")
        self._course = self._course or _Course(self._model, self._channels, self._time)
        samples = given.read()
        # A flag takes two judgements, so a block that is much of the record is judged shortly before its end too.
        length = self._course.length + samples.shape[1]
        if samples.shape[1] > max(_LARGE_BLOCK, length // 6):
            self._course.advance(samples[:, : -length // 10])
            samples = samples[:, -length // 10 :]
        self._course.advance(samples)
        return self._course.result()


class _Course:
    """One shot's stream, the latest judgement of it, and the faults that are settled."""

    def __init__(self, model: Model, channels: tuple[str, ...], time: UniformTime) -> None:
        self._model, self._stream, self._step_s = model, Stream(len(channels)), time.step_s
        self._shot = Shot(Forgotten((len(channels), 0)), time, channels)
        self._waiting: NDArray[np.number] = np.empty((len(channels), 0), dtype=np.float32)
        self._latest = judge(self._shot, None, [model], device="cpu", second_look=False)[0]
        self._judged_samples = 0
        self._conviction = Conviction(len(channels))
        self._logs: dict[int, FaultLog] = defaultdict(FaultLog)

    @property
    def length(self) -> int:
        return self._shot.span[1]

    def advance(self, block: NDArray[np.number]) -> None:
        length = self.length + block.shape[1]
        self._shot = replace(self._shot, samples=Forgotten((len(block), length)))
        # The very first samples cannot be told from a fill value until there are a few.
        if not self._stream.examined:
            block = np.concatenate([self._waiting, block], axis=1)
            enough = block.shape[1] >= FEWEST_SAMPLES
            block, self._waiting = (block, block[:, :0].copy()) if enough else (block[:, :0], block)
        for left in range(0, block.shape[1], _LONGEST_PART):
            self._take(block[:, left : left + _LONGEST_PART])
        examined = self._stream.examined
        if examined - self._judged_samples > examined * (_GROWTH if examined < _LONG else _GROWTH_WHEN_LONG):
            self._judge()

    def _take(self, block: NDArray[np.number]) -> None:
        start = self._stream.length
        found = self._stream.extend(block, flagged={row for row, log in self._logs.items() if log.diagnosed})
        for row, log in self._logs.items():
            log.prolong(start, block[row])
        for row, faults in found.items():
            self._logs[row].show(faults, self._stream.settled)

    def _judge(self) -> None:
        new_share = 1 - self._judged_samples / self._stream.examined
        self._judged_samples, survey = self._stream.examined, self._stream.survey()
        self._latest = latest = judge(self._shot, survey, [self._model], device="cpu", second_look=False)[0]
        excused = self._excused(survey)
        convicted = self._conviction.weigh(latest, new_share, excused)
        for row in np.flatnonzero(suspects(latest, excused)).tolist():
            if convicted[row] or (row in self._logs and self._logs[row].diagnosed):
                self._logs[row].diagnose(latest.findings[row], latest.length)

    def _excused(self, survey: Survey | None) -> NDArray[np.bool_]:
        """The channels whose absent samples would mislead the classifier."""
        if survey is None:
            return np.zeros(len(self._shot.channels), dtype=bool)
        present = survey.digest.present.numpy()
        # A late start, or a few stray samples, are much of the record so far, but may be little of the whole.
        is_late = ~present[:, :_LATE_BINS].any(1)
        is_stray = survey.gaps.any(1) & ((1 - present.mean(1)) * survey.samples < SHORTEST_GAP)
        # One that has ended gives no news.
        has_ended = (present[:, -1] == 0) & [row in self._logs for row in range(len(present))]
        return is_late | is_stray | has_ended

    def result(self) -> Result:
        latest, length = self._latest, self.length
        undecided = self._conviction.doubted | (latest.having(Verdict.MISSING) & self._stream.has_begun)
        verdicts = [Verdict.UNJUDGED if waits else each for waits, each in zip(undecided, latest.verdicts, strict=True)]
        scores = np.where(undecided, np.nan, latest.scores)
        findings: list[tuple[Finding, ...]] = [()] * len(verdicts)
        for row, log in self._logs.items():
            verdicts[row], scores[row] = Verdict.INCORRECT, 1 if log.shown else self._conviction.worst_scores[row]
            findings[row] = tuple(log.findings(length, self._step_s))
        # Time after a quiet tail stays unexamined until the next judgement shows otherwise.
        unexamined = np.array(latest.unexamined, dtype=np.int64).reshape(-1, 2)
        unexamined[unexamined == latest.length] = length
        return replace(
            latest,
            verdicts=tuple(verdicts),
            scores=scores,
            findings=tuple(findings),
            unexamined=tuple(map(tuple, joined(np.concatenate([unexamined, self._stream.blanks])).tolist())),
            length=length,
            extent_s=(0.0, self._shot.time_at(length - 1)),
            source=None,
        )
