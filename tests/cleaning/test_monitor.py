import pickle

import numpy as np
import pytest
import torch

import tdgs_pipeline as tdgs
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.core.verdict import Fault, Verdict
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
