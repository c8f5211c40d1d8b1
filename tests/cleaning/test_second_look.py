"""The classifier's belief is given by hand here, so that nothing hangs on a model."""

from dataclasses import dataclass, field, replace
from itertools import permutations

import numpy as np
import pytest
import torch

from tdgs_pipeline import Fault, Shot, Verdict
from tdgs_pipeline.cleaning.clean import examine
from tdgs_pipeline.cleaning.closeup import Closeup
from tdgs_pipeline.cleaning.edges import step_place
from tdgs_pipeline.cleaning.inquiry import extent
from tdgs_pipeline.cleaning.second_look import find_faults
from tdgs_pipeline.core.excerpt import runs
from tdgs_pipeline.core.findings import union
from tdgs_pipeline.core.shot import ArraySamples
from tdgs_pipeline.similarity.compare import Comparison, Diagnosis
from tests.handmade import profile

ROW = 5
LASTING = (Fault.JUMP, Fault.GAIN, Fault.DRIFT)
LIMITED = (Fault.STUCK, Fault.DROPOUT, Fault.SPIKES, Fault.NOISE, Fault.PICKUP, Fault.GAP)


def plant(trace, fault, start, stop):
    """Returns the spans that were changed."""
    stop, rng = len(trace) if fault in LASTING else stop, np.random.default_rng(1)
    part = trace[start:stop]
    if fault == Fault.SPIKES:
        trace[[start, start + 1, stop - 1]] += 2
        return (start, start + 2), (stop - 1, stop)
    part[:] = {
        Fault.JUMP: part + 0.5,
        Fault.GAIN: part * 0.4,
        Fault.DRIFT: part + np.linspace(0, 1.5, len(part)),
        Fault.STUCK: part[0],
        Fault.DROPOUT: rng.normal(0, 0.01, len(part)),
        Fault.NOISE: part + rng.normal(0, 0.4, len(part)),
        Fault.PICKUP: part + 0.4 * np.cos(np.linspace(0, 30 * np.pi, len(part))),
        Fault.GAP: np.nan,
    }[fault]
    return ((start, stop),)


def findings_of(shot, fault, spans=None, rows=(ROW,), survey=None, **options):
    """When the classifier names `fault`, and marks every bin that the spans touch."""
    shot = shot if isinstance(shot, Shot) else Shot.from_array(shot)
    survey, count = survey or examine(shot, "cpu"), len(shot.channels)
    first, stop = survey.digest.bounds.T
    marked = np.any([(first < end) & (stop > start) for start, end in spans or [shot.span]], axis=0)
    kinds, bins = torch.tensor([9.0 * (kind == fault) for kind in Fault]), torch.tensor(np.where(marked, 5.0, -5.0))
    comparison = Comparison(
        np.full((count, count), fault == Fault.GAP, dtype=np.float32),
        np.zeros(count, dtype=bool),
        diagnosis=Diagnosis(lambda rows: kinds.repeat(len(rows), 1), lambda rows: bins.repeat(len(rows), 1)),
    )
    verdicts = [Verdict.INCORRECT if row in rows else Verdict.CORRECT for row in range(count)]
    return find_faults(shot, survey, comparison, verdicts, set(rows), {}, **options)[ROW]


@pytest.mark.parametrize("length", [300, 60_000])
@pytest.mark.parametrize("fault", [Fault.JUMP, Fault.GAIN, *LIMITED])
def test_an_edge_is_placed_to_the_sample(fault, length):
    signals = profile(samples=length)
    spans = plant(signals[ROW], fault, length * 3 // 10 + 1, length * 6 // 10 + 1)
    (finding,) = findings_of(signals, fault, spans)
    assert finding.fault == fault
    np.testing.assert_allclose(finding.spans, spans, atol=3 if fault in (Fault.NOISE, Fault.PICKUP) else 0)


@pytest.mark.parametrize("length", [3000, 30_000])
def test_every_clipped_sample_is_masked_and_no_other(length):
    signals = profile(samples=length)
    rail = np.quantile(signals[ROW], 0.7).astype("f4")
    signals[ROW] = signals[ROW].clip(None, rail)
    clipped = runs(signals[ROW] == rail).tolist()
    (finding,) = findings_of(signals, Fault.CLIP, clipped[::2])
    assert finding.fault == Fault.CLIP
    assert [list(span) for span in finding.spans] == clipped


@pytest.mark.parametrize("marks_both", [True, False])
@pytest.mark.parametrize(
    ("earlier", "later"), [*permutations(LIMITED, 2), *((first, second) for first in LIMITED for second in LASTING)]
)
def test_two_faults_are_each_named_and_placed(earlier, later, marks_both):
    signals = profile(samples=3000)
    truth = {earlier: plant(signals[ROW], earlier, 500, 900), later: plant(signals[ROW], later, 1700, 2200)}
    main = later if marks_both else earlier
    findings = findings_of(signals, main, [*truth[earlier], *truth[later]] if marks_both else truth[main])
    assert (findings[0].fault, {finding.fault for finding in findings}) == (main, set(truth))
    for finding in findings:
        np.testing.assert_allclose(finding.spans, truth[finding.fault], atol=200 if finding.fault == "drift" else 4)


@pytest.mark.parametrize("believed", [Fault.JUMP, Fault.GAIN])
def test_a_gain_that_passes_leaves_the_later_samples_alone(believed):
    signals = profile(samples=3000)
    signals[ROW, 900:1500] *= 3
    findings = findings_of(signals, believed, [(900, 3000)])
    assert [(each.fault, each.spans) for each in findings] == [(Fault.GAIN, ((900, 1500),))]


def test_the_faint_edge_of_a_passing_gain_is_found_where_the_signal_is_small():
    signals = profile(samples=3000, noise=0.0005)
    signals[ROW, 25:1500] *= 1.6
    findings = findings_of(signals, Fault.GAIN, [(1500, 3000)])
    assert [(each.fault, each.spans) for each in findings] == [(Fault.GAIN, ((25, 1500),))]


def test_two_jumps_that_leave_an_offset_are_no_passing_gain():
    signals = profile(samples=3000)
    signals[ROW, 900:] += 1
    signals[ROW, 1500:] -= 0.7
    assert [(each.fault, each.spans) for each in findings_of(signals, Fault.JUMP, [(900, 3000)])] == [
        (Fault.JUMP, ((900, 3000),))
    ]


@pytest.mark.parametrize(("level", "sizes"), [(40, (1, 1, -1)), (40, (1, -1, 1, -1)), (2, (1, 1, -1, -1))])
def test_fringes_that_are_lost_and_regained_are_no_passing_gain(level, sizes):
    signals, steps = profile(samples=3000) + level, (1800, 1830, 1860, 1890)[: len(sizes)]
    for at, size in zip(steps, sizes, strict=True):
        signals[ROW, at:] += size
    (finding,) = findings_of(signals, Fault.JUMP, [(1800, 3000)])
    assert (finding.fault, finding.steps) == (Fault.JUMP, steps)


def test_the_wrong_side_of_a_change_of_gain_is_the_one_unlike_the_adjacent_rows():
    signals = profile(samples=3000)
    signals[ROW, :1500] *= 3
    findings = findings_of(signals, Fault.GAIN, [(1500, 3000)])
    assert [(each.fault, each.spans) for each in findings] == [(Fault.GAIN, ((0, 1500),))]


@pytest.mark.parametrize("local", [Fault.JUMP, Fault.STUCK, Fault.SPIKES])
@pytest.mark.parametrize(("hidden", "factor"), [(Fault.GAIN, 3), (Fault.GAIN, 0.3), (Fault.POLARITY, -1)])
def test_a_local_fault_does_not_hide_one_throughout(local, hidden, factor):
    signals = profile(samples=3000)
    signals[ROW] *= factor
    findings = findings_of(signals, local, plant(signals[ROW], local, 2000, 2400))
    assert (findings[0].fault, findings[-1].fault, findings[-1].spans) == (local, hidden, ((0, 3000),))


def test_each_jump_is_listed_and_time_back_at_the_true_level_is_kept():
    signals = profile(samples=20_000)
    for at, size in ((3000, 1), (5000, -1), (9000, 1), (9400, 1)):
        signals[ROW, at:] += size
    (finding,) = findings_of(signals, Fault.JUMP, [(3000, 20_000)])
    assert (finding.steps, finding.spans) == ((3000, 5000, 9000, 9400), ((3000, 5000), (9000, 20_000)))


def test_jumps_under_an_oscillation_of_their_own_size_are_placed():
    signals = profile(samples=20_000)
    signals[ROW, 6000:15_000] += 0.5 * np.sin(np.arange(9000) / 1.7) * np.hanning(9000)
    signals[ROW, 9001:] += 0.6
    signals[ROW, 12_345:] += 0.6
    assert findings_of(signals, Fault.JUMP, [(8500, 20_000)])[0].steps == (9001, 12_345)


@pytest.mark.parametrize("seed", range(4))
def test_absent_samples_do_not_move_a_jump_that_lies_in_the_noise(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(0, 1, (3, 6000))
    values[0, 3200:] += 2
    values[rng.random(values.shape) < 0.05] = np.nan
    assert step_place(values, 2, 2000, 4000) == pytest.approx(3200, abs=8)


def test_what_all_channels_do_is_no_second_fault():
    signals = profile(samples=3000)
    signals[:, 2000:] *= 1.6
    signals[:, 2300] += 2
    signals[:, 2500:2700] += np.random.default_rng(0).normal(0, 0.4, 200)
    spans = plant(signals[ROW], Fault.STUCK, 500, 900)
    assert [(each.fault, each.spans) for each in findings_of(signals, Fault.STUCK, spans)] == [(Fault.STUCK, spans)]


def test_places_count_from_the_start_of_the_record():
    signals = profile(samples=3000)
    spans = plant(signals[ROW], Fault.JUMP, 1700, 0)
    signals[:, 1000:1200], signals[ROW, :300] = -999, 7
    (finding,) = findings_of(replace(Shot.from_array(signals), window=(300, 2800)), Fault.JUMP, spans)
    assert (finding.spans, finding.steps) == (((1700, 2800),), (1700,))


@dataclass(frozen=True, eq=False)
class Counted(ArraySamples):
    sizes: list = field(default_factory=list)

    def read(self, rows, columns):
        self.sizes.append(self.values[rows, columns].size)
        return self.values[rows, columns]


def test_little_of_a_long_record_is_read_again():
    signals = profile(32, 100_000)
    spans = plant(signals[ROW], Fault.DROPOUT, 30_000, 60_000)
    shot = replace(Shot.from_array(signals), samples=Counted(signals))
    survey = examine(shot, "cpu")
    shot.samples.sizes.clear()
    (rough,) = findings_of(shot, Fault.DROPOUT, spans, survey=survey, second_look=False)
    assert not shot.samples.sizes
    np.testing.assert_allclose(rough.spans, spans, atol=782)
    assert findings_of(shot, Fault.DROPOUT, spans, survey=survey)[0].spans == spans
    assert sum(shot.samples.sizes) < 0.03 * signals.size


def test_spikes_in_wide_bins_are_placed_from_the_samples_around_them():
    signals = profile(samples=1_000_000)
    places = np.arange(20_000, 1_000_000, 49_999)
    signals[ROW, places] += np.linspace(0.6, 3, len(places))
    spans = tuple((place, place + 1) for place in places.tolist())
    shot = replace(Shot.from_array(signals), samples=Counted(signals))
    survey = examine(shot, "cpu")
    shot.samples.sizes.clear()
    assert [each.spans for each in findings_of(shot, Fault.SPIKES, spans, survey=survey)] == [spans]
    assert sum(shot.samples.sizes) < 3 * len(places) * 1_000_000 / 128


@pytest.mark.parametrize("fault", [Fault.JUMP, Fault.DROPOUT, Fault.STUCK])
def test_edges_in_wide_bins_are_placed_without_the_partners_of_whole_bins(fault, monkeypatch):
    signals = profile(samples=1_000_000)
    spans = plant(signals[ROW], fault, 300_001, 600_001)
    read, extents = Closeup.read, []
    monkeypatch.setattr(Closeup, "read", lambda self, wanted: extents.append(extent(wanted)) or read(self, wanted))
    assert [each.spans for each in findings_of(signals, fault, spans)] == [spans]
    assert extents[0] < 4 * 1_000_000 / 128


def test_the_partner_of_a_swap_and_of_a_copy():
    signals = profile(16)
    signals[[ROW, 13]] = signals[[13, ROW]]
    assert findings_of(signals, Fault.SWAPPED, rows=(ROW, 13))[0].partner == 13
    assert [each.partner for each in findings_of(signals, Fault.SWAPPED, rows=(13,))] == [13]
    assert findings_of(profile(16), Fault.SWAPPED)[0].partner is None
    assert findings_of(signals, Fault.DUPLICATE)[0].partner is None
    signals[ROW] = signals[9]
    assert findings_of(signals, Fault.DUPLICATE)[0].partner == 9


@pytest.mark.parametrize("onset", [900, 1500])
@pytest.mark.parametrize("offset", [0, 0.5])
def test_the_edge_of_a_dropout_is_a_jump_only_if_the_level_stays_off(onset, offset):
    signals = profile(samples=3000)
    plant(signals[ROW], Fault.DROPOUT, 900, 1500)
    signals[ROW, 1500:] += offset
    findings = findings_of(signals, Fault.JUMP, [(onset, 3000)])
    assert union(findings)[0] == ((900, 3000 if offset else 1500),)


@pytest.mark.parametrize("integers", [False, True])
@pytest.mark.parametrize("fault", [Fault.NOISE, Fault.DROPOUT, Fault.STUCK])
def test_a_brief_fault_that_the_bins_take_for_spikes_keeps_its_name_and_place(fault, integers):
    signals, count = profile(samples=200_000), 12
    spans = plant(signals[ROW], fault, 90_000, 90_600)
    shot = Shot.from_array((signals * 100).astype(np.int16) if integers else signals)
    kinds, bins = torch.tensor([[9.0 * (kind == Fault.SPIKES) for kind in Fault]]), torch.full((1, 128), -5.0)
    bins[0, 100] = 5
    diagnosis = Diagnosis(lambda _: kinds, lambda _: bins)
    comparison = Comparison(np.zeros((count, count), np.float32), np.zeros(count, bool), diagnosis=diagnosis)
    verdicts = [Verdict.INCORRECT if row == ROW else Verdict.CORRECT for row in range(len(shot.channels))]
    (finding,) = find_faults(shot, examine(shot), comparison, verdicts, {ROW}, {ROW: {fault: spans}})[ROW]
    assert (finding.fault, finding.spans) == (fault, spans)
