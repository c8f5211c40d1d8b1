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
from tdgs_pipeline.core.errors import InputError, UsageError
from tdgs_pipeline.core.excerpt import outside
from tdgs_pipeline.core.findings import Finding, Span, merged
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.shot import Forgotten, Shot
from tdgs_pipeline.core.timebase import UniformTime
from tdgs_pipeline.core.verdict import Fault, Verdict
from tdgs_pipeline.core.words import counted
from tdgs_pipeline.judging import FEWEST_SAMPLES
from tdgs_pipeline.similarity.cells import BINS
from tdgs_pipeline.similarity.model import Model, as_model
from tdgs_pipeline.similarity.stream import Stream

# A longer block is taken in parts, so that it does not outweigh the samples that it is compared with.
_LONGEST_PART, _LARGE_BLOCK = 1 << 14, 256
# The share by which the record grows between two runs of the classifier. A long one has brief faults found besides.
_GROWTH, _GROWTH_WHEN_LONG, _LONG = 1 / 64, 1 / 8, 1 << 15
# The evidence of each run is its score in log odds beyond the cut, and adds up while the channel stays suspect.
_EVIDENCE_AT_ONCE, _CONVINCING = (0.1, 4.0), 5.0
# A short record misleads the classifier, so odds count for less unless the channel was plainly healthy just before.
_PLAINLY_HEALTHY, _JUST_BEFORE, _DISCOUNT = 0.05, 3, 3.5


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
        self._model, self._stream = model, Stream(len(channels))
        self._shot = Shot(Forgotten((len(channels), 0)), time, channels)
        self._waiting: NDArray[np.number] = np.empty((len(channels), 0), dtype=np.float32)
        self._latest = judge(self._shot, None, [model], device="cpu", second_look=False)[0]
        self._judged_samples = 0
        self._evidence, self._worst_scores = np.zeros(len(channels)), np.zeros(len(channels))
        self._runs_since_healthy = np.full(len(channels), np.inf)
        self._diagnosed: dict[int, tuple[Finding, ...]] = {}
        self._brief: dict[int, list[tuple[Fault, Span]]] = defaultdict(list)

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
        found = self._stream.extend(block, flagged=set(self._diagnosed))
        for row, faults in self._brief.items():
            faults[:] = [(fault, _continued(fault, span, start, block[row])) for fault, span in faults]
        for row, kinds in found.items():
            for fault, span in ((fault, span) for fault, spans in kinds.items() for span in spans):
                # A fault that was cut short by the end of a block is now seen whole, and may prove another kind.
                earlier = [each for each in self._brief[row] if span[0] - FEWEST_SAMPLES <= each[1][0] < span[1]]
                self._brief[row] = [each for each in self._brief[row] if each not in earlier] + [(fault, span)]

    def _judge(self) -> None:
        self._judged_samples, survey = self._stream.examined, self._stream.survey()
        self._latest = latest = judge(self._shot, survey, [self._model], device="cpu", second_look=False)[0]
        suspect = latest.incorrect & (latest.reason is None)
        excess = _log_odds(latest.scores) - _log_odds(1 - latest.operating_point.cut)
        self._runs_since_healthy = np.where(latest.scores < _PLAINLY_HEALTHY, 0, self._runs_since_healthy + 1)
        excess -= _DISCOUNT * (self._runs_since_healthy > _JUST_BEFORE)
        self._evidence = np.where(suspect, self._evidence + excess.clip(*_EVIDENCE_AT_ONCE), 0)
        self._worst_scores = np.fmax(self._worst_scores, latest.scores)
        for row in suspect.nonzero()[0].tolist():
            if row in self._diagnosed or self._evidence[row] >= _CONVINCING:
                self._diagnosed[row] = latest.findings[row]
        for row, findings in self._diagnosed.items():
            self._diagnosed[row] = tuple(_open_ended(each, latest.length) for each in findings)

    def result(self) -> Result:
        latest, length = self._latest, self.length
        verdicts: list[Verdict] = [Verdict.UNJUDGED if each == Verdict.INCORRECT else each for each in latest.verdicts]
        scores = np.where(latest.incorrect, np.nan, latest.scores)
        findings: list[tuple[Finding, ...]] = [()] * len(verdicts)
        for row in {*self._diagnosed, *self._brief}:
            verdicts[row], scores[row] = Verdict.INCORRECT, 1 if row in self._brief else self._worst_scores[row]
            findings[row] = self._findings(row)
        # Time after a quiet tail stays unexamined until the next judgement shows otherwise.
        unexamined = [(start, length if stop == latest.length else stop) for start, stop in latest.unexamined]
        blanks = outside(self._stream.excerpt.spans, (0, length)).tolist()
        return replace(
            latest,
            verdicts=tuple(verdicts),
            scores=scores,
            findings=tuple(findings),
            unexamined=merged([*unexamined, *map(tuple, blanks)]),
            length=length,
            extent_s=(0.0, self._shot.time_at(length - 1)),
            source=None,
        )

    def _findings(self, row: int) -> tuple[Finding, ...]:
        spans: dict[tuple[Fault, int | None], list[Span]] = defaultdict(list)
        brief, slack = self._brief.get(row, []), 3 * self.length // BINS
        for fault, span in brief:
            spans[fault, None].append(span)
        for finding in self._diagnosed.get(row, ()):
            for start, stop in ((start, min(stop, self.length)) for start, stop in finding.spans):
                # The samples showed better than the bins what happened there.
                if not any(first - slack <= start and stop <= last + slack for _, (first, last) in brief):
                    spans[finding.fault, finding.partner].append((start, stop))
        return tuple(Finding.on(self._shot, fault, each, partner) for (fault, partner), each in spans.items())


def _continued(fault: Fault, span: Span, start: int, samples: NDArray[np.number]) -> Span:
    """A fault that lasted until `start` goes on in the `samples` from there; a held value until it changes."""
    if span[1] != start or fault is Fault.SPIKES:
        return span
    moved = (samples != samples[0]).nonzero()[0] if fault in (Fault.STUCK, Fault.DROPOUT) else np.empty(0)
    return span[0], start + (int(moved[0]) if len(moved) else len(samples))


def _open_ended(finding: Finding, length: int) -> Finding:
    """A fault that reached the end of the judged record is taken to last until the classifier finds otherwise."""
    return replace(finding, spans=tuple((start, stop if stop < length else 1 << 62) for start, stop in finding.spans))


def _log_odds(chance: Any) -> NDArray[np.float64]:
    chance = np.clip(chance, 1e-9, 1 - 1e-9)
    return np.log(chance / (1 - chance))
