import pickle

import numpy as np
import pytest
import torch

import tdgs_pipeline as tdgs
from tdgs_pipeline.cleaning.conviction import Conviction
from tdgs_pipeline.cleaning.fault_log import FaultLog
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.settings import OperatingPoint
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.core.verdict import Fault, Verdict
from tdgs_pipeline.similarity import coarsening
from tdgs_pipeline.similarity.stream import Stream
from tdgs_pipeline.similarity.survey import survey
from tests.similarity.records import in_baseline, pulse


def blocks_of(signals, size):
    return [signals[:, left : left + size] for left in range(0, signals.shape[1], size)]


def fed(signals, size, **options):
    monitor = tdgs.Monitor(**options)
    return [monitor.update(block) for block in blocks_of(signals, size)]


def streamed(signals, size):
    stream = Stream(len(signals))
    for block in blocks_of(signals, size):
        stream.extend(block, set())
    return stream


@pytest.mark.parametrize("size", [17, 300])
def test_a_short_stream_has_the_digest_of_the_whole_record(size):
    signals = pulse(5, 900).astype(float)
    whole = survey(Shot.from_array(signals), torch.device("cpu")).digest
    for name, values in streamed(signals, size).survey().digest.statistics().items():
        np.testing.assert_allclose(values, whole.statistics()[name], atol=1e-12, err_msg=name)


def test_a_long_stream_loses_no_sample_and_does_not_grow():
    signals = pulse(4, 400_000).astype(float)
    short, long = streamed(signals[:, :50_000], 3000), streamed(signals, 3000)
    short.survey()
    digest = long.survey().digest
    expected = [signals[:, max(start, 1) : stop].mean(1) for start, stop in digest.bounds]
    np.testing.assert_allclose(digest.mean.T, expected, atol=1e-12)
    assert len(pickle.dumps(long)) < 1.5 * len(pickle.dumps(short))


def test_a_fault_is_flagged_soon_and_stays_flagged():
    signals = pulse(12, 3000)
    signals[4, 1500:1800] = 0
    results = fed(signals, 100, channels=list("abcdefghijkl"), sample_rate=1000)
    flagged = [np.flatnonzero(result.incorrect).tolist() for result in results]
    assert (flagged[:15], flagged[17:]) == ([[]] * 15, [[4]] * 13)
    assert (results[-1].channels[4], len(results[-1].good)) == ("e", 11)
    np.testing.assert_allclose(results[-1].intervals[4], [(1.5, 1.8)], atol=0.1)


def test_a_whole_record_in_one_block_is_judged():
    signals = pulse(12, 3000)
    signals[4, 1000:2000] = 0
    assert np.flatnonzero(fed(signals, 3000)[0].incorrect).tolist() == [4]


def test_a_brief_fault_across_blocks_is_placed_to_the_sample():
    signals = pulse(8, 200_000)
    signals[2, 149_800:171_000] = signals[2, 149_799]
    result = fed(signals, 10_000)[-1]
    assert (np.flatnonzero(result.incorrect).tolist(), result.faults[2]) == ([2], Fault.STUCK)
    np.testing.assert_allclose(result.spans[2], [(149_800, 171_000)], atol=1)


def test_it_is_unjudged_until_there_is_signal_and_then_forgets_the_wait():
    signals = in_baseline(pulse(12, 3000), 30_000, 0)
    signals[7, 31_200:] += 1
    monitor = tdgs.Monitor()
    for block in [signals[:, :1], signals[:, 1:5], *blocks_of(signals[:, 5:30_000], 5000)]:
        result = monitor.update(block)
        assert set(result.verdicts) == {Verdict.UNJUDGED} and result.reason
    *_, result = map(monitor.update, blocks_of(signals[:, 30_000:], 200))
    assert np.flatnonzero(result.incorrect).tolist() == [7]
    assert (result.validity_timed()[:, :25_000] == -1).all()
    assert (result.validity_timed()[0, 30_000:] == 0).all()


def test_filled_and_frozen_time_is_unexamined():
    signals = pulse(8, 3000)
    signals[:, :250], signals[:, 1000], signals[:, 2000:] = -999, -999, signals[:, 1999:2000]
    result = fed(signals, 100)[-1]
    assert (result.unexamined, result.incorrect.any()) == (((0, 250), (1000, 1001), (2000, 3000)), False)


def test_the_block_may_be_used_again():
    signals, monitor, buffer = pulse(6, 600), tdgs.Monitor(), np.empty((6, 10), dtype=np.float32)
    for block in blocks_of(signals, 10):
        buffer[:] = block
        result = monitor.update(buffer)
    np.testing.assert_array_equal(result.scores, fed(signals, 10)[-1].scores)


def test_a_wrong_block_is_refused_and_changes_nothing():
    monitor = tdgs.Monitor()
    monitor.update(pulse(6, 100))
    with pytest.raises(tdgs.InputError, match="100 channels, but the monitor 6"):
        monitor.update(pulse(6, 100).T)
    assert monitor.update(pulse(6, 100)).length == 200
    with pytest.raises(tdgs.UsageError, match="sample_rate"):
        tdgs.Monitor(sample_rate=0)


@pytest.mark.parametrize(("samples", "size"), [(5000, 100), (100_000, 5000)])
def test_a_channel_that_starts_late_is_not_flagged(samples, size):
    signals = pulse(8, samples)
    signals[3, : samples // 10] = np.nan
    results = fed(signals, size)
    assert (results[0].verdicts[3], results[-1].verdicts[3]) == (Verdict.MISSING, Verdict.CORRECT)
    assert not any(result.incorrect.any() for result in results)


@pytest.mark.parametrize(
    ("gap", "size"), [((20_000, 25_000), 5000), ((22_003, 40_000), 5000), ((20_001, 20_700), 2000)]
)
def test_absent_samples_are_a_gap_at_once_and_no_others_are_blamed(gap, size):
    signals = pulse(8, 40_000)
    signals[3, slice(*gap)] = np.nan
    results = fed(signals, size)
    for result in results[gap[0] // size :]:
        np.testing.assert_array_equal(result.validity_timed() == -2, np.isnan(signals[:, : result.length]))
    assert [finding.fault for finding in results[-1].findings[3]] == [Fault.GAP]


def test_a_gap_is_followed_through_small_blocks_and_stray_absences_are_none():
    signals = pulse(8, 1200)
    signals[3, 1003:1100], signals[5, [50, 70, 90, 110, 1049]] = np.nan, np.nan
    result = fed(signals, 7)[-1]
    assert (result.spans[3], np.flatnonzero(result.incorrect).tolist()) == (((1003, 1100),), [3])


def test_channels_that_end_in_turn_stay_invalid():
    signals = pulse(8, 40_000)
    signals[:3, 10_000:], signals[3:5, 25_000:] = np.nan, np.nan
    validity = fed(signals, 5000)[-1].validity_timed()
    assert (validity[np.isnan(signals)] < 0).all() and (validity[:5, :10_000] == 0).all()


def test_endless_spikes_are_covered_by_a_bounded_number_of_spans():
    log, spikes = FaultLog(), np.arange(0, 5_000_000, 700)
    for spike in spikes.tolist():
        log.show({Fault.SPIKES: [(spike, spike + 1)]}, settled=max(0, spike - 4096))
    (finding,) = log.findings(5_000_000, 1.0)
    starts, stops = np.array(finding.spans).T
    assert len(starts) <= 1024 and (spikes < stops[starts.searchsorted(spikes, side="right") - 1]).all()
    assert finding.spans[-5:] == tuple((spike, spike + 1) for spike in spikes[-5:])


def test_endless_fills_are_covered_by_a_bounded_number_of_spans(monkeypatch):
    monkeypatch.setattr(coarsening, "_MOST_SPANS", 16)
    monkeypatch.setattr(coarsening, "_STRETCHES", 8)
    signals, fills = pulse(8, 80_000), np.arange(10_000, 70_000, 700)
    signals[:, fills], signals[2, 75_000:75_100] = -999, 0
    result = fed(signals, 2000)[-1]
    assert len(result.unexamined) < 25 and (result.validity_timed()[:, fills] == -1).all()
    assert (result.unexamined[-1], result.spans[2]) == ((fills[-1], fills[-1] + 1), ((75_000, 75_100),))


def weighed(scores):
    """Whether each run convicts the middle one of three channels, and whether it leaves that in doubt."""
    conviction, point, outcomes = Conviction(3), OperatingPoint(cut=0.15), []
    for number, score in enumerate(scores, 1):
        verdicts = (Verdict.CORRECT, Verdict.INCORRECT if score > 0.85 else Verdict.CORRECT, Verdict.CORRECT)
        run = Result(("a", "b", "c"), verdicts, np.array([0, score, 0]), np.eye(3, dtype=np.float32), point)
        outcomes.append((conviction.weigh(run, 1 / number, np.zeros(3, dtype=bool))[1], conviction.doubted[1]))
    return np.array(outcomes).T


def test_lasting_evidence_adds_up_across_lapses_but_a_misleading_start_does_not():
    assert weighed([0.97, 0.97, 0.97, 0.8] * 5)[0].any()
    assert not weighed([0.97] * 5 + [0.01] * 20)[0].any()


def test_a_score_near_the_cut_does_not_make_the_verdict_flicker():
    _, doubted = weighed([0.5, 0.9, 0.8, 0.9, 0.5, 0.1, 0.9, 0.1, 0.1, 0.5])
    assert doubted.tolist() == [False] + [True] * 7 + [False] * 2


def test_a_channel_that_is_faulty_from_the_start_is_flagged():
    signals = pulse(12, 3000)
    signals[5] *= -1
    assert np.flatnonzero(fed(signals, 100)[-1].incorrect).tolist() == [5]
