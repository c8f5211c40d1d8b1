"""The second look at one flagged channel: every fault that it has, by name, with its edges.

Faults are peeled off in the order of their certainty, and the samples of each are kept from the later searches. A
fault of the kind that the classifier suspects is accepted on less evidence than any other.
"""

from functools import cached_property

import numpy as np

from tdgs_pipeline.cleaning.closeup import READ_WHOLE, Closeup, Flags, Floats, Outline, quantile
from tdgs_pipeline.cleaning.edges import Steps, change_point, flats, robust_weights
from tdgs_pipeline.cleaning.suspicion import BRIEF, LASTING, NOWHERE, THROUGHOUT, Suspicion, spans_of
from tdgs_pipeline.cleaning.trends import SUSPECTED_TREND, UNSUSPECTED_TREND, Fit
from tdgs_pipeline.core.excerpt import Spans, joined, outside, runs
from tdgs_pipeline.core.shot import BLOCK_SAMPLES
from tdgs_pipeline.core.verdict import Fault

_FLAT_KINDS = (Fault.STUCK, Fault.DROPOUT, Fault.CLIP)
_RESTLESS_KINDS = (Fault.NOISE, Fault.PICKUP)
# Such a channel holds nothing of its own that a further fault could spoil.
_BEYOND_USE = (Fault.DEAD, Fault.FOREIGN, Fault.COARSE, Fault.DUPLICATE, Fault.SLOW)
_SHORT_RECORD = 512
# How far, in bins, an edge may lie from where the classifier puts it.
_SLACK = 3
# A leap against the steps nearby, the partners' steps at that instant, and the channel's size.
_SUSPECTED_LEAP, _UNSUSPECTED_LEAP = (4.5, 1.5, 0.04), (8.0, 4.0, 0.25)
_SUSPECTED_FLAT, _UNSUSPECTED_FLAT = 12.0, 30.0
_LONGEST_SPIKE, _MOST_FLATS = 24, 256
_LOUD, _LOUD_SIZE, _SHORTEST_NOISE, _PROBE_LAG = 3.0, 0.06, 16, 5
_MOST_TRENDS = 3
_CLEAR_CHANGE = 0.1


Found = dict[Fault, Spans]


def as_suspected(suspicion: Suspicion, gaps: Flags, outline: Outline) -> Found:
    """What can be said without reading a sample."""
    is_located = len(suspicion.spans) and suspicion.fault != Fault.UNKNOWN
    found = {suspicion.fault: suspicion.spans if is_located else np.array([[0, outline.length]])}
    return found | {Fault.GAP: spans_of(gaps, outline.bounds)} if gaps.any() else found


def deserves_examination(suspicion: Suspicion, row: int, gaps: Flags, outline: Outline) -> bool:
    """Archives hold thousands of short shots, so a short channel that is all masked anyway needs a hint of more."""
    if suspicion.fault in _BEYOND_USE or not len(outline.correct):
        return False
    is_whole = suspicion.fault in THROUGHOUT or _extent(suspicion.spans) == outline.length
    if outline.length > _SHORT_RECORD or not is_whole or suspicion.fault in (*_FLAT_KINDS, Fault.JUMP, Fault.SPIKES):
        return True
    leaps = outline.leap[row]
    is_lone = leaps > _UNSUSPECTED_LEAP[0] * quantile(leaps, 0.5) * outline.liveliness
    return bool(gaps.any() or is_lone.any() or np.count_nonzero(outline.repeated[row] == 1) > _SLACK)


class Examination:
    """Of one row, whose bins with `gaps` and `brief` faults are known."""

    def __init__(self, outline: Outline, row: int, suspicion: Suspicion, gaps: Flags, brief: Found) -> None:
        self._outline, self._row, self._suspicion, self._gaps, self._brief = outline, row, suspicion, gaps, brief
        self._kind, self._length = suspicion.fault, outline.length
        self._whole = np.array([[0, self._length]])
        self._rough = suspicion.spans if len(suspicion.spans) else self._whole
        self._is_located = _extent(self._rough) < self._length
        self._suspect = outline.bins_of(self._rough)
        self._slack = _SLACK * outline.bin_width
        self._closeup = Closeup(outline, row, self._suspect, keeps_signal=self._kind not in (*_FLAT_KINDS, Fault.GAP))
        self.found: Found = {}
        self.jumps: list[int] = []
        self._leaps: list[int] = []

    def run(self) -> tuple[Found, list[int]]:
        """The spans of each fault, the main one first, and the column of each jump."""
        wanted = self._worth_reading() if self._length > READ_WHOLE else self._whole
        if _extent(wanted) > BLOCK_SAMPLES:
            return self._brief | as_suspected(self._suspicion, self._gaps, self._outline), []
        self._closeup.read(wanted)
        self._find_gaps()
        self._find_flats()
        # A late channel's pellets would pass for jumps, since its partners have theirs at other times.
        if self._kind != Fault.DELAY:
            self._leaps = self._find_dropouts(self._find_spikes())
        if self._brief:
            self._adopt_brief()
        if self._kind != Fault.DELAY:
            self._find_noise()
            self._find_still_stretches()
            self._find_lasting()
        self._settle()
        return self.found, self.jumps

    def _add(self, fault: Fault, spans: Spans) -> None:
        if len(spans):
            self.found[fault] = joined(np.concatenate([self.found.get(fault, NOWHERE), spans]))

    def _so_far(self) -> Spans:
        return joined(np.concatenate([NOWHERE, *self.found.values()]))

    def _worth_reading(self) -> Spans:
        """The edges of what is suspected, and the bins whose statistics hint at an edge."""
        outline, closeup, row = self._outline, self._closeup, self._row
        leaps = outline.leap[closeup.rows] / closeup.sizes
        _, _, smallest = _SUSPECTED_LEAP if self._kind in (Fault.JUMP, Fault.SPIKES) else _UNSUSPECTED_LEAP
        hinted = (leaps[0] > smallest) & (outline.leap[row] > 7 * outline.step[row])
        hinted &= leaps[0] > np.fmin.reduce(leaps[1:], initial=np.inf) * 1.5
        repeated = outline.repeated[row]
        flat = outline.high[row] == outline.low[row]
        beside_flat = np.convolve(flat, [1, 1, 1], "same") > 0
        hinted |= ~flat & (beside_flat | (repeated > 3 * quantile(repeated, 0.5) + 6 / outline.bin_width))
        hinted |= self._gaps & (outline.present[row] > 0)
        if self._kind == Fault.CLIP:
            high, low = outline.high[row], outline.low[row]
            hinted |= ~flat & ((high == np.fmax.reduce(high)) | (low == np.fmin.reduce(low)))
        wanted = [outline.bounds[hinted] + [-_LONGEST_SPIKE, _LONGEST_SPIKE]]
        if self._is_located and self._kind == Fault.SPIKES:
            wanted.append(self._rough + np.array([-_LONGEST_SPIKE, _LONGEST_SPIKE]))
        elif self._is_located and self._kind not in (Fault.DRIFT, Fault.CLIP, Fault.GAP):
            for start, stop in self._rough.tolist():
                margin = self._margin(start, stop)
                inner = [edge for edge in (start, stop) if 0 < edge < self._length]
                wanted += [np.array([[edge - margin, edge + margin]]) for edge in inner]
        return joined(np.concatenate(wanted).clip(0, self._length))

    def _margin(self, start: int, stop: int) -> int:
        return max(8, min(self._slack, 2 * (stop - start)))

    def _adopt_brief(self) -> None:
        """But for those at the edge of a longer fault, which makes the healthy samples beside it look noisy."""
        long = self._rough[np.diff(self._rough)[:, 0] > 2 * self._slack].ravel()
        edges = long[(long > 0) & (long < self._length), None] + np.array([-self._slack, self._slack])
        taken = joined(np.concatenate([edges, self._so_far() + np.array([-_LONGEST_SPIKE, _LONGEST_SPIKE])]))
        for fault, spans in self._brief.items():
            self._add(fault, spans[_overlaps(spans, taken) == 0])

    def _find_gaps(self) -> None:
        if self._gaps.any():
            absent = self._closeup.spans_at(runs(np.isnan(self._closeup.raw)))
            bins = spans_of(self._gaps, self._outline.bounds)
            self._add(Fault.GAP, absent[_overlaps(absent, bins) > 0] if len(absent) else bins)

    def _find_flats(self) -> None:
        closeup = self._closeup
        if not (flat := flats(closeup)):
            return
        spans, raw = closeup.spans_at(flat.places), closeup.raw
        suspected = (_overlaps(spans, self._rough) > 0) & (self._kind in _FLAT_KINDS)
        chosen = flat.surprise > np.where(suspected, _SUSPECTED_FLAT, _UNSUSPECTED_FLAT)
        levels = raw[flat.places[:, 0]]
        for rail in (np.fmin.reduce(raw), np.fmax.reduce(raw)):
            on_rail = levels == rail
            if on_rail.any() and self._is_clipped(rail, flat.places[on_rail], (chosen & on_rail).any()):
                self._add(Fault.CLIP, closeup.spans_at(runs(raw == rail)))
                chosen &= ~on_rail
        for index in np.flatnonzero(chosen)[np.argsort(-flat.surprise[chosen])][:_MOST_FLATS].tolist():
            if fault := self._name_flat(*flat.places[index].tolist(), suspected[index]):
                self._add(fault, spans[index : index + 1])

    def _is_clipped(self, rail: float, places: Spans, is_surprising: bool) -> bool:
        """Whether the channel runs into its highest or lowest value, without a leap, and stays there."""
        values = self._closeup.values[0]
        level, touches = values[places[0, 0]], len(runs(self._closeup.raw == rail))
        first, stop = places[np.diff(places)[:, 0].argmax()].tolist()
        entry, leave, usual = self._approach(first, stop)
        if self._kind == Fault.CLIP:
            # Many detectors never read below their baseline.
            spans = self._closeup.spans_at(places)
            is_floor = self._is_baseline(level, 0.25) and _overlaps(spans, self._rough).sum() < 0.5 * _extent(spans)
            return not is_floor and (touches > 1 or max(entry, leave) < 5 * usual)
        is_gentle = max(entry, leave) <= 3 * usual
        return is_surprising and is_gentle and touches > 1 and not self._is_baseline(level, 1.5)

    def _approach(self, first: int, stop: int) -> tuple[float, float, float]:
        """The steps into and out of a flat stretch, and the larger steps near it."""
        values = self._closeup.values[0]
        before, after = (
            np.abs(np.diff(side)) for side in (values[max(first - 16, 0) : first + 1], values[stop - 1 : stop + 16])
        )
        usual = quantile(np.concatenate([before[:-1], after[1:], [0]]), 0.9)
        return np.nansum(before[-1:]), np.nansum(after[:1]), usual

    def _name_flat(self, first: int, stop: int, suspected: bool) -> Fault | None:
        """By how the value is reached and left. None if the channel may as well have been at rest."""
        values = self._closeup.values
        level, (entry, leave, usual) = values[0, first], self._approach(first, stop)
        around = values[1:, max(first - 2, 0) : stop + 2]
        movement = quantile(np.ptp(values[1:, first:stop], axis=1), 0.5)
        partners_leap = np.fmax.reduce(np.abs(np.diff(around[:, [0, 1, 2, -3, -2, -1]])[:, [0, 1, 3, 4]]), axis=None)
        is_abrupt, is_baseline = entry > 3 * usual, self._is_baseline(level, max(entry, leave, 0.25))
        leap = max(entry, leave) if max(entry, leave) > 3 * max(usual, partners_leap) else 0
        is_common = np.count_nonzero(values[0] == level) > stop - first + 16 and is_baseline
        if max(leap, movement - 4 * usual * is_common) < (0.3 if is_common and not suspected else 0.02):
            return None if is_common or not suspected else self._kind
        if is_abrupt and leave > 3 * usual and stop - first <= _LONGEST_SPIKE and not is_baseline:
            return Fault.SPIKES
        if level == 0 or (is_abrupt and self._is_baseline(level, entry)):
            return Fault.DROPOUT
        return self._kind if is_baseline and suspected and self._kind != Fault.CLIP else Fault.STUCK

    def _is_baseline(self, values: Floats | float, fall: float, noise: float = 0.0) -> bool:
        bases = 0, self._closeup.means[0, 0]
        distances = (quantile(np.abs(np.atleast_1d(values) - base), 0.9) for base in bases)
        return any(distance < 0.2 * fall + 4.5 * noise for distance in distances)

    @cached_property
    def _steps(self) -> Steps:
        excluded = np.zeros(len(self._closeup.raw), dtype=bool)
        for start, stop in self._closeup.columns.searchsorted(self._so_far()).tolist():
            excluded[start:stop] = True
        return Steps(self._closeup, excluded)

    def _find_spikes(self) -> dict[int, bool]:
        """Returns the places of the leaps that do not come back, and whether each is a fault even by itself."""
        steps, closeup = self._steps, self._closeup
        sizes = np.abs(steps.unexplained)
        places = np.flatnonzero(sizes > np.maximum(_SUSPECTED_LEAP[0] * steps.usual, _SUSPECTED_LEAP[2]))
        if not len(places):
            return {}
        sizes, usual, partners = sizes[places], steps.usual[places], steps.of_partners(places)
        plain, faint = (
            (sizes > nearby * usual) & (sizes > shared * partners) & (sizes > smallest)
            for nearby, shared, smallest in (_UNSUSPECTED_LEAP, _SUSPECTED_LEAP)
        )
        reach = 3 if self._kind == Fault.DROPOUT else min(_LONGEST_SPIKE, max(3, self._length // 50))
        excursions, counter = steps.returns(places, reach)
        widths = excursions[:, 1] - excursions[:, 0]
        is_spike = (widths > 0) & ((widths <= 3) | (counter > 0.5) | (self._kind == Fault.SPIKES))
        columns = closeup.columns[places + 1]
        suspected = _overlaps(columns[:, None] + [-self._slack, self._slack], self._rough) > 0
        if self._kind == Fault.SPIKES:
            # Beside a clear spike, the partners' own activity is no excuse.
            top = sizes[is_spike & faint].max(initial=0)
            spikes = is_spike & (plain | (faint & (sizes > 0.3 * top) & (suspected | (sizes > 0.5 * top))))
        else:
            spikes = is_spike & plain
        self._add(Fault.SPIKES, closeup.spans_at(excursions[spikes].clip(0, len(closeup.raw))))
        lasting = plain
        if self._kind in (Fault.JUMP, Fault.GAIN, Fault.DROPOUT):
            top = sizes[~is_spike & faint].max(initial=0)
            lasting = plain | (faint & suspected & (sizes > 0.3 * top))
        sharp = (sizes > 15 * usual) & (sizes > 6 * partners)
        if self._kind == Fault.JUMP:
            lasting = lasting | sharp
        lasting = lasting & ~is_spike
        if self._kind == Fault.SPIKES:
            # Spikes that overlap are hard to pair, so a leap among them must prove that it lasts.
            for index in np.flatnonzero(lasting)[:_MOST_FLATS].tolist():
                place = int(places[index])
                if not steps.lasts(place, 4 * reach):
                    lasting[index] = False
                    self._add(Fault.SPIKES, closeup.spans_at(steps.disturbed(place, 4 * reach)))
        kept = lasting | (sharp & ~plain & ~is_spike)
        return dict(zip(places[kept].tolist(), lasting[kept].tolist(), strict=True))

    def _find_dropouts(self, is_fault: dict[int, bool]) -> list[int]:
        """Returns the leaps that are no edge of one."""
        closeup, steps = self._closeup, self._steps
        leaps, rest, offset, index = list(is_fault), [], 0.0, 0
        may_last = self._suspect[-1] if self._kind == Fault.DROPOUT else self._kind not in LASTING
        while index < len(leaps):
            leap, is_last = leaps[index], index == len(leaps) - 1
            size = steps.unexplained[leap]
            stretch = closeup.values[0, leap + 1 : None if is_last else leaps[index + 1] + 1]
            may_be = abs(offset + size) > 0.3 * abs(size) and not (is_last and not may_last)
            may_be &= any(is_fault[edge] for edge in leaps[index : index + 2])
            if may_be and self._is_baseline(stretch, abs(size), steps.usual[leap] / 2):
                self._add(Fault.DROPOUT, closeup.spans_at(np.array([[leap + 1, leap + 1 + len(stretch)]])))
                index += 2
            else:
                rest += [leap] * is_fault[leap]
                offset, index = offset + size, index + 1
        return rest

    def _find_still_stretches(self) -> None:
        """Suspected ones that neither hold one value nor lie between two leaps."""
        kind, spans = self._kind, self._rough
        if kind not in (Fault.DROPOUT, Fault.STUCK) or not self._is_located:
            return
        spans = spans[_overlaps(spans, self._so_far()) == 0]
        if kind in self.found:
            spans = spans[_overlaps(spans, self._suspicion.certain) > self._slack]
        for span in spans:
            means = self._closeup.means[0, self._outline.bins_of(span[None])]
            if quantile(means, 0.75) - quantile(means, 0.25) < 0.1:
                fault = Fault.DROPOUT if self._is_baseline(quantile(means, 0.5), 0.25) else kind
                self._add(fault, self._sharpened(*span.tolist(), fault))

    def _apart(self, leaps: list[int]) -> list[int]:
        """Those that touch no fault found so far."""
        columns = self._closeup.columns[np.array(leaps, dtype=np.intp) + 1]
        touching = _overlaps(columns[:, None] + [-2, 2], self._so_far())
        return [leap for leap, touches in zip(leaps, touching, strict=True) if not touches]

    def _is_explained(self, spans: Spans) -> Flags:
        """Whether the faults found so far, as coarsely as the classifier sees them, cover most of each."""
        near = joined(self._so_far() + np.array([-self._slack, self._slack]))
        return _overlaps(spans, near) > 0.8 * (spans[:, 1] - spans[:, 0])

    def _sharpened(self, start: int, stop: int, fault: Fault) -> Spans:
        """A span with each edge moved to where the channel's level or variance clearly changes."""

        def series(first: int, last: int) -> Floats:
            values = self._closeup.between(first, last)
            if fault not in _RESTLESS_KINDS:
                return values[0]
            rest = values[0] - self._steps.weights @ values[1:]
            return np.diff(rest, prepend=np.nan) if fault == Fault.NOISE else rest

        margin = self._margin(start, stop)
        earliest, latest = max(start - margin, 0), min(stop + margin, self._length)
        if latest - earliest > BLOCK_SAMPLES and margin > BLOCK_SAMPLES // 4:
            return np.array([[start, stop]])
        inside = min(start + margin, (start + stop) // 2), max(stop - margin, (start + stop) // 2)
        if stop - start <= margin:
            # The fault may fill only a part of its span.
            around = series(earliest, latest)
            oddness = np.nan_to_num(np.abs(around - quantile(around, 0.5)))[start - earliest : stop - earliest].cumsum()
            width = min(16, (stop - start) // 2)
            if width:
                core = start + int((oddness[width:] - oddness[:-width]).argmax()) + 1
                inside = core + width, core
        edges = [start, stop]
        for side, (first, last) in enumerate([(earliest, inside[0]), (inside[1], latest)]):
            if 0 < edges[side] < self._length:
                place, clarity = change_point(series(first, last))
                if clarity > _CLEAR_CHANGE:
                    edges[side] = first + place
        return np.array([edges if edges[0] < edges[1] else [start, stop]])

    def _find_noise(self) -> None:
        """Where the channel moves far more than elsewhere, and than its partners do, in a way of its own."""
        outline, is_suspected = self._outline, self._kind in _RESTLESS_KINDS
        if is_suspected and not self._is_located and not self._leaps and (len(self._suspicion.spans) or not self.found):
            self._add(self._kind, self._whole)
            return
        unrest, of_partners = _unrest(self._closeup)
        loud = unrest > np.maximum(_LOUD_SIZE, 2 * of_partners)
        if not is_suspected and np.count_nonzero(loud) < 3:
            return
        # A probe is compared with a later one, so an edge shows in the bin before it too.
        edges = np.concatenate([self._so_far(), self._closeup.columns[self._leaps, None] + np.array([0, 2])])
        clean = ~outline.bins_of(edges - np.array([outline.bin_width, 0]))
        # A dropout or a low gain is calmer than health.
        calm = np.fmax(*(quantile(unrest[bins], 0.3) for bins in (clean, clean & ~self._suspect)))
        loud &= clean & (unrest > _LOUD * calm)
        cores = [(first, stop) for first, stop in joined(runs(loud), _SLACK).tolist() if loud[first:stop].sum() >= 3]
        bins = np.zeros_like(loud)
        for first, stop in cores:
            wide = joined(runs(clean & (unrest > max(0.4 * quantile(unrest[first:stop], 0.5), 1.5 * calm))), _SLACK)
            for begin, end in wide[(wide[:, 0] < stop) & (wide[:, 1] > first)].tolist():
                bins[begin:end] = True
        if is_suspected:
            # The classifier marks the bins of any other fault as well.
            suspect = self._suspect & clean
            bins |= suspect & (unrest > 0.12 * quantile(unrest[suspect], 0.8))
        spans = spans_of(bins, outline.bounds, _SLACK)
        for start, stop in spans[~self._is_explained(spans)].tolist():
            fault = self._name_stretch(start, stop)
            if is_suspected and _overlaps(np.array([[start, stop]]), self._rough)[0]:
                fault = fault if fault and len(spans) > 1 else self._kind
            if fault:
                self._add(fault, self._sharpened(start, stop, fault))

    def _name_stretch(self, start: int, stop: int) -> Fault | None:
        """Pickup if a few frequencies hold most of what the partners do not explain, and noise if it is white."""
        stop = min(stop, start + max(READ_WHOLE, min(16 * self._outline.bin_width, BLOCK_SAMPLES // 16)))
        values = self._closeup.between(start, stop)
        rest = values[0] - self._steps.weights @ values[1:]
        rest = np.nan_to_num(rest - quantile(rest, 0.5))
        if len(rest) < _SHORTEST_NOISE:
            return None
        # The lowest frequencies hold what the partners miss of any healthy channel.
        power = np.abs(np.fft.rfft(rest * np.hanning(len(rest)))[3:]) ** 2
        peak = int(power.argmax())
        if peak and power[max(peak - 2, 0) : peak + 3].sum() > (0.5 + 4 / len(power)) * power.sum():
            return Fault.PICKUP
        return Fault.NOISE if power[len(power) // 2 :].sum() > 0.3 * power.sum() else None

    def _find_lasting(self) -> None:
        outline, closeup, kind = self._outline, self._closeup, self._kind
        leaps = self._apart(self._leaps)
        self.jumps = [int(closeup.columns[leap + 1]) for leap in leaps]
        usable = ~outline.bins_of(self._so_far())
        if np.count_nonzero(usable) < 8:
            return
        onset = self._suspected_onset()
        known = [self._step_at(column) for column in self.jumps[:32]]
        if (
            kind in (Fault.JUMP, Fault.GAIN)
            and 0 < onset < self._length
            and min(self.jumps, default=np.inf) > onset + 2 * self._slack
        ):
            column, clarity = self._level_change(onset, usable, known)
            if clarity > _CLEAR_CHANGE or not self.jumps:
                self.jumps.insert(0, column if clarity > _CLEAR_CHANGE else max(onset - outline.bin_width, 0))
                known.append(self._step_at(self.jumps[0]))
        if self.jumps and self._is_gain(self.jumps[0], usable):
            self._add(Fault.GAIN, np.array([[self.jumps.pop(0), self._length]]))
        elif kind != Fault.DRIFT and len(self.jumps) <= 32:
            self._find_trends(usable, known)
        if kind == Fault.DRIFT or (kind == Fault.GAIN and not onset):
            self._add(kind, np.array([[onset if onset < self._length else self._rough[0, 0], self._length]]))
        self._add(Fault.JUMP, self._offset_spans(leaps))

    def _suspected_onset(self) -> int:
        """Of a lasting fault. Where an earlier fault has drawn it forward, the next start of certain bins, if any."""
        onset, found, certain = int(self._rough[0, 0]), self._so_far(), self._suspicion.certain
        near = found[np.abs(found[:, 0] - onset) <= self._slack]
        if not onset or not len(near):
            return onset
        return int(min(certain[certain[:, 0] > near[0, 1], 0], default=self._length))

    def _step_at(self, column: int) -> Floats:
        """The bin means of a unit step."""
        starts, stops = self._outline.bounds.T
        return np.minimum(np.maximum((stops - column) / (stops - starts), 0), 1)

    def _level_change(self, near: int, usable: Flags, known: list[Floats]) -> tuple[int, float]:
        fit = Fit(self._closeup.means[: len(self._closeup.rows)], usable, [*known, self._step_at(near)])
        margin = min(max(8, self._slack), BLOCK_SAMPLES // 2)
        first = max(near - margin, 0)
        values = self._closeup.between(first, min(near + margin, self._length))
        place, clarity = change_point(values[0] - fit.weights @ values[1:])
        return first + place, clarity

    def _is_gain(self, column: int, usable: Flags) -> bool:
        """Whether the channel was multiplied there, and not shifted. In doubt the classifier is believed."""
        if self._kind == Fault.JUMP and len(self.jumps) > 1:
            return False
        means, step = self._closeup.means, self._step_at(column)
        others = [self._step_at(later) for later in self.jumps[1:32]]
        shifted = Fit(means, usable, [step, *others])
        expected = shifted.weights @ means[1:]
        expected += quantile((means[0] - expected)[usable & (step == 0)], 0.5)
        scaled = Fit(means, usable, [step * expected, *others])
        odds = {Fault.JUMP: 0.05, Fault.GAIN: 20 if self._is_located else 1}.get(self._kind, 0.5)
        return scaled.misfit < odds * shifted.misfit and np.isfinite(expected).any()

    def _find_trends(self, usable: Flags, known: list[Floats]) -> None:
        outline, certain = self._outline, self._suspicion.certain
        for _ in range(_MOST_TRENDS):
            is_suspected = (
                not self.jumps and usable[-_SLACK:].all() and self._length in certain[:, 1] and certain[-1, 0]
            )
            fit = Fit(self._closeup.means, usable, known)
            if not (trend := fit.strongest_trend(*(SUSPECTED_TREND if is_suspected else UNSUSPECTED_TREND))):
                return
            column = int(outline.bounds[trend.onset, 0])
            if trend.fault == Fault.DRIFT:
                # A drift that gathers pace began before the ramp that fits it best.
                self._add(Fault.DRIFT, np.array([[max(column - (self._length - column) // 8, 0), self._length]]))
                return
            column, _ = self._level_change(column, usable, known)
            self.jumps = sorted({*self.jumps, column})
            known.append(self._step_at(column))

    def _offset_spans(self, leaps: list[int]) -> Spans:
        """From the first jump on, but for the times in which later ones have undone it exactly."""
        if len(self.jumps) < 2 or len(leaps) != len(self.jumps):
            return np.array([[self.jumps[0], self._length]]) if self.jumps else NOWHERE
        sizes = self._steps.unexplained[leaps]
        is_off = np.abs(sizes.cumsum()) > np.minimum(3 * self._steps.usual[leaps], 0.05 * np.abs(sizes))
        return np.array([self.jumps, [*self.jumps[1:], self._length]]).T[is_off]

    def _settle(self) -> None:
        """Put the main fault first, and keep what the classifier suspects and nothing has explained."""
        kind = self._kind
        if kind not in self.found:
            spans = self._suspicion.spans
            rest = spans[~self._is_explained(spans)]
            if len(rest) or kind in THROUGHOUT or not self.found:
                self._add(kind, rest if len(rest) and kind != Fault.UNKNOWN else self._whole)
            else:
                kind = max(self.found, key=lambda fault: _overlaps(self.found[fault], self._rough).sum())
        self.found = {kind: self.found[kind]} | self.found
        # The classifier takes a jump to last, even where another has undone it.
        certain = np.minimum(self._suspicion.certain, min(self.jumps, default=self._length))
        if len(certain) and _overlaps(certain, self._so_far()).sum() < _extent(certain) - self._slack:
            covered = joined(self._so_far() + np.array([-self._slack, self._slack])).clip(0, self._length)
            rest = outside(
                joined(np.concatenate([covered, outside(joined(certain), (0, self._length))])), (0, self._length)
            )
            for start, stop in rest[np.diff(rest)[:, 0] > self._slack].tolist():
                fault = self._name_stretch(start, stop) or (
                    kind if kind in (*BRIEF, *_RESTLESS_KINDS) else Fault.UNKNOWN
                )
                self._add(fault, np.array([[max(start - self._slack, 0), min(stop + self._slack, self._length)]]))


def _unrest(closeup: Closeup) -> tuple[Floats, Floats]:
    """For each bin, how far the channel moves between probes in a way of its own, and how far its partners move."""
    probes = closeup.outline.probes[closeup.rows]
    values = probes.reshape(len(probes), -1) / closeup.sizes
    moves = values[:, _PROBE_LAG:] - values[:, :-_PROBE_LAG]
    moves = np.concatenate([moves, moves[:, -_PROBE_LAG:]], axis=1)
    moves[~np.isfinite(moves)] = 0
    moves[0] -= robust_weights(moves[:, ::2]) @ moves[1:]
    sizes = np.abs(moves).reshape(probes.shape) @ np.full(probes.shape[2], 1 / probes.shape[2])
    return sizes[0], sizes[1:].sum(axis=0) / (len(sizes) - 1)


def _extent(spans: Spans) -> int:
    return int((spans[:, 1] - spans[:, 0]).sum())


def _overlaps(spans: Spans, others: Spans) -> Floats:
    """How many columns of each span lie in the `others`, which are in order and apart."""
    if not len(others):
        return np.zeros(len(spans))
    before = np.concatenate([[0], (others[:, 1] - others[:, 0]).cumsum()]).repeat(2)[1:-1]
    covered = np.interp(spans, others.ravel(), before)
    return covered[:, 1] - covered[:, 0]
