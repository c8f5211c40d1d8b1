"""Faults that can be undone, so that a channel keeps its own fluctuations."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tdgs_pipeline.cleaning import amounts
from tdgs_pipeline.cleaning.closeup import PARTNERS, Flags, Floats, course, inside, quantile, read_rows, ridge
from tdgs_pipeline.cleaning.masks import masked_dtype
from tdgs_pipeline.cleaning.regression import MIN_HEALTHY_SAMPLES
from tdgs_pipeline.cleaning.trends import UNSUSPECTED_SHIFT, UNSUSPECTED_TREND, Fit, shifts
from tdgs_pipeline.core.findings import Finding, Span, merged
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.verdict import Fault, Verdict

# The largest errors that are accepted: of the sum of the jumps against a typical one, of a factor, and of a lag.
_JUMP_ERROR, _GAIN_ERROR, _DELAY_ERROR = 0.1, 0.06, 0.15
_MOST_JUMPS, _LEAST_LIKENESS, _SWAP_LIKENESS = 2000, 0.3, 0.8
# Of a channel's range, in its worst stretch. Below this, a misfit against the correct channels is no sign of a fault.
_HARMLESS_MISFIT = 0.1
# Of that range too: what rounding may have cost, under an offset that was far larger than the signal.
_LOST_DIGITS = 0.003
_CHECKED_STRETCHES, _BINS = 32, 128


@dataclass(frozen=True)
class Correction:
    """What was done to the samples of `row` from `start` to `stop`, which is half-open.

    Attributes
    ----------
    amount
        For a jump, the offset that was subtracted. For gain and polarity, the factor that was divided by. For a
        delay, by how many samples the channel was late. For a swap, the row whose samples were taken.
    """

    row: int
    fault: Fault
    start: int
    stop: int
    amount: float


@dataclass(frozen=True, eq=False)
class Corrected:
    """A channel under some corrections. It has no values where a fault is left, or where nothing was judged."""

    result: Result
    row: int
    corrections: tuple[Correction, ...] = ()

    def _amount(self, fault: Fault, default: int) -> int:
        return next((int(each.amount) for each in self.corrections if each.fault == fault), default)

    @cached_property
    def _unusable(self) -> np.ndarray:
        result, undone = self.result, {each.fault for each in self.corrections}
        left = (each for each in result.findings[self._amount(Fault.SWAPPED, self.row)] if each.fault not in undone)
        spans = merged([*result.unexamined, *(span for finding in left for span in finding.spans)])
        return np.array(spans, dtype=np.int64).reshape(-1, 2)

    def read(self, columns: range) -> Floats:
        """Columns may lie outside the record."""
        source, lag = self._amount(Fault.SWAPPED, self.row), self._amount(Fault.DELAY, 0)
        stored, (start, stop) = np.arange(columns.start, columns.stop, columns.step) + lag, self.result.span
        first, last = stored.searchsorted((start, stop)).tolist()
        values = np.full(len(stored), np.nan)
        if last > first:
            wanted = slice(int(stored[first]), int(stored[last - 1]) + 1, columns.step)
            values[first:last] = self.result.require_source().read(slice(source, source + 1), wanted)[0]
        values[inside(self._unusable, stored) | np.isinf(values)] = np.nan
        for each in sorted(self.corrections, key=lambda each: each.fault != Fault.JUMP):
            part = slice(*stored.searchsorted((each.start, each.stop)))
            if each.fault == Fault.JUMP:
                values[part] -= each.amount
            elif each.fault in (Fault.GAIN, Fault.POLARITY):
                values[part] /= each.amount
        return values

    def with_more(self, fault: Fault, parts: list[tuple[Span, float]]) -> "Corrected":
        more = (Correction(self.row, fault, *span, float(amount)) for span, amount in parts)
        return replace(self, corrections=(*self.corrections, *more))


class Corrector:
    """Works on the (N, T) `sample` that the masked signals have at these `columns`."""

    def __init__(self, result: Result, sample: Floats, columns: range) -> None:
        self._result, self._sample, self._columns = result, sample, columns
        self._is_correct = result.having(Verdict.CORRECT)
        present = np.isfinite(sample).sum(axis=1) * self._is_correct
        self._steady = np.flatnonzero(self._is_correct & (present >= 0.9 * present.max()))

    def corrected(self, row: int) -> Corrected | None:
        """The channel with each fault undone that can be measured well, if it then agrees with the correct ones."""
        undoers = {
            Fault.SWAPPED: self._unswap,
            Fault.POLARITY: self._reverse,
            Fault.DELAY: self._advance,
            Fault.JUMP: self._subtract_jumps,
            Fault.GAIN: self._rescale,
        }
        findings = {finding.fault: finding for finding in self._result.findings[row] if finding.fault in undoers}
        if not findings or not len(self._steady):
            return None
        # Each amount is measured with the other faults that may yet be undone in view, and not masked.
        neutral = {Fault.SWAPPED: row, Fault.GAIN: 1, Fault.POLARITY: 1}
        pending = {fault: Correction(row, fault, 0, 0, neutral.get(fault, 0)) for fault in findings}
        channel = Corrected(self._result, row)
        for fault, undo in undoers.items():
            if fault in findings and (fault == Fault.SWAPPED or Fault.SWAPPED not in findings):
                in_view = replace(channel, corrections=(*channel.corrections, *pending.values()))
                channel = channel.with_more(fault, undo(in_view, findings[fault]))
                del pending[fault]
        return channel if channel.corrections and self._agrees(channel) else None

    def _closest(self, values: Floats) -> list[int]:
        means = _binned(np.concatenate([[values], self._sample[self._steady]]), _BINS)
        courses = course(means)
        return self._steady[np.argsort(-np.abs(courses[1:] @ courses[0]))[:PARTNERS]].tolist()

    def _adjacent(self, row: int, count: int) -> list[int]:
        return sorted(self._steady.tolist(), key=lambda other: abs(other - row))[:count]

    def _suits_its_place(self, before: Floats, after: Floats, row: int) -> bool:
        expected = self._sample[self._adjacent(row, 2)].mean(axis=0)
        return amounts.likeness(after, expected) > max(_LEAST_LIKENESS, amounts.likeness(before, expected))

    def _unswap(self, channel: Corrected, finding: Finding) -> list[tuple[Span, float]]:
        if finding.partner is None:
            return []
        parts = [(self._result.span, float(finding.partner))]
        other = Corrected(self._result, channel.row).with_more(Fault.SWAPPED, parts).read(self._columns)
        # The wrong partner would pass another sensor off as this one, so each neighbour must bear the trade out.
        if not all(
            amounts.likeness(other, self._sample[row]) > _SWAP_LIKENESS for row in self._adjacent(channel.row, 2)
        ):
            return []
        return parts * self._suits_its_place(channel.read(self._columns), other, channel.row)

    def _reverse(self, channel: Corrected, finding: Finding) -> list[tuple[Span, float]]:
        values, factor = channel.read(self._columns), -abs(finding.factor or 1)
        # A signal that was inverted about a pedestal would be moved far from its neighbours.
        level = amounts.finite_mean(self._sample[self._adjacent(channel.row, 2)].ravel())
        before, after = (np.nansum(np.square(each - level)) for each in (values / -factor, values / factor))
        is_sound = after < 2 * before and self._suits_its_place(values, values / factor, channel.row)
        return [(self._result.span, factor)] * bool(is_sound)

    def _advance(self, channel: Corrected, _: Finding) -> list[tuple[Span, float]]:
        columns, partners = self._columns, self._adjacent(channel.row, 4)
        channels = [channel, *(Corrected(self._result, row) for row in partners)]
        if len(partners) < 2 or len(columns) < MIN_HEALTHY_SAMPLES:
            return []

        def shifted(row: int, lag: int) -> Floats:
            return channels[row].read(range(columns.start + lag, columns.stop + lag, columns.step))

        lag = amounts.delay(np.concatenate([[shifted(0, 0)], self._sample[partners]]), columns.step, shifted)
        if not lag.error < _DELAY_ERROR * abs(lag.amount):
            return []
        after = shifted(0, int(lag.amount))
        before = np.where(np.isnan(after), np.nan, shifted(0, 0))
        return [(self._result.span, lag.amount)] * self._suits_its_place(before, after, channel.row)

    def _step_size(self, channel: Corrected, partners: list[int], at: int, others: list[int]) -> amounts.Estimate:
        start, stop = self._result.span
        room = min((abs(other - at) for other in others), default=stop)
        reach = max(160, 26 * min(room, amounts.WIDEST_MEAN))
        first, last = max(at - reach, start), min(at + reach, stop)
        samples = self._result.require_source().samples
        values = np.concatenate([[channel.read(range(first, last))], read_rows(samples, partners, slice(first, last))])
        values[np.isinf(values)] = np.nan
        # A partner with holes would cost more than it gives.
        values = values[(np.isnan(values) & ~np.isnan(values[0])).mean(axis=1) < 0.05]
        near = np.array([other - first for other in others if first < other < last], dtype=np.intp)
        return amounts.step_size(values, at - first, near) if first < at < last else amounts.Estimate(np.nan)

    def _edges(self, row: int) -> list[int]:
        lasting = (each for each in self._result.findings[row] if each.fault in (Fault.JUMP, Fault.GAIN))
        edges = {at for each in lasting for at in each.steps or each.spans[0]}
        return sorted(edges - set(self._result.span))

    def _subtract_jumps(self, channel: Corrected, finding: Finding) -> list[tuple[Span, float]]:
        steps, edges = finding.steps or (finding.spans[0][0],), self._edges(channel.row)
        if len(steps) > _MOST_JUMPS:
            return []
        partners = self._closest(channel.read(self._columns))
        sizes, errors = np.array(
            [self._step_size(channel, partners, at, [other for other in edges if other != at]) for at in steps]
        ).T
        parts, offset, doubt = [], 0.0, 0.0
        for at, following, size, error in zip(steps, [*steps[1:], self._result.span[1]], sizes, errors, strict=True):
            offset, doubt = offset + size, np.hypot(doubt, error)
            stop = next((min(end, following) for begin, end in finding.spans if begin <= at < end), None)
            if stop is None:
                # The channel is back at its true level.
                offset = doubt = 0.0
            elif doubt < _JUMP_ERROR * quantile(np.abs(sizes), 0.5):
                parts.append(((at, stop), offset))
            else:
                return []
        return parts

    def _rescale(self, channel: Corrected, finding: Finding) -> list[tuple[Span, float]]:
        values, span = channel.read(self._columns), finding.spans[0]
        if finding.factor:
            factor = amounts.Estimate(finding.factor, 0)
        elif span == self._result.span:
            sample = self._sample.copy()
            sample[channel.row] = values
            factor = amounts.gain_among_neighbours(sample, channel.row, self._is_correct)
        else:
            partners, during = self._closest(values), inside(np.array(finding.spans), np.array(self._columns))
            fitted = amounts.gain_during(np.concatenate([[values], self._sample[partners]]), during)
            step = self._step_size(channel, partners, span[0], [at for at in self._edges(channel.row) if at != span[0]])
            factor = amounts.best([fitted, self._gain_at_step(channel, partners, span, step)])
            # A step may be the edge of a brief fault, beyond which the channel is as it always was.
            if abs(np.log(fitted.amount / factor.amount)) > max(3 * fitted.error, abs(np.log(factor.amount)) / 2):
                return []
        is_clear = factor.error < min(_GAIN_ERROR, abs(np.log(factor.amount)) / 3)
        return [(each, factor.amount) for each in finding.spans] * bool(is_clear)

    def _gain_at_step(
        self, channel: Corrected, partners: list[int], span: Span, step: amounts.Estimate
    ) -> amounts.Estimate:
        """The factor that leaves no step at the onset, from two trials."""
        level = quantile(channel.read(range(span[0] - 2, span[0])), 0.5)
        trial = 1 + step.amount / level
        if not 0 < trial < np.inf:
            return amounts.Estimate(np.nan)
        others = [at for at in self._edges(channel.row) if at != span[0]]
        rest = self._step_size(channel.with_more(Fault.GAIN, [(span, trial)]), partners, span[0], others)
        # The step is linear in the inverse of the factor.
        slope = (rest.amount - step.amount) / (1 / trial - 1)
        factor = 1 / (1 / trial - rest.amount / slope)
        return amounts.Estimate(factor, abs(rest.error / slope * factor))

    def _agrees(self, channel: Corrected) -> bool:
        """Whether the corrected time fits the correct channels as the healthy time does, or as they fit each other."""
        values = channel.read(self._columns)
        table = np.concatenate([[values], self._sample[self._closest(values)]])
        complete = np.isfinite(table).all(axis=0)
        is_changed = ~np.isfinite(self._sample[channel.row, complete])
        table = table[:, complete]
        if table.shape[1] < MIN_HEALTHY_SAMPLES or not is_changed.any():
            return False
        table -= table.mean(axis=1, keepdims=True)
        ranges = np.ptp(np.quantile(table, [0.005, 0.995], axis=1), axis=0)
        offset = max((abs(each.amount) for each in channel.corrections if each.fault == Fault.JUMP), default=0)
        if not offset * np.finfo(masked_dtype(self._result)).eps < _LOST_DIGITS * ranges[0]:
            return False
        table /= np.where(ranges > 0, ranges, np.inf)[:, None]
        means = _binned(table, _BINS)
        bins = np.ones(_BINS, dtype=bool)
        if Fit(means, bins).strongest_trend(*UNSUSPECTED_TREND) or shifts(means, bins, UNSUSPECTED_SHIFT):
            return False

        def worst_misfit(row: int, when: Flags) -> float:
            partners = np.delete(table, [0, row], axis=0)
            misses = np.square(table[row] - ridge(partners, table[row]) @ partners)[when]
            stretches = max(1, min(_CHECKED_STRETCHES * len(misses) // len(when), len(misses) // 8))
            return float(np.sqrt(_binned(misses[None], stretches).max())) if len(misses) else 0.0

        of_partners = max(worst_misfit(row, is_changed) for row in range(1, min(len(table), 4)))
        allowed = max(_HARMLESS_MISFIT, 2 * worst_misfit(0, ~is_changed), 2.5 * of_partners * (len(table) > 2))
        return worst_misfit(0, is_changed) < allowed


def _binned(values: Floats, count: int) -> Floats:
    """The means of the finite values in equal stretches; fewer values than stretches are repeated."""
    starts, present = np.arange(count) * values.shape[1] // count, np.isfinite(values)
    return np.add.reduceat(np.where(present, values, 0), starts, axis=1) / np.add.reduceat(present, starts, 1, float)
