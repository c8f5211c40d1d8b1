from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tdgs_pipeline.core.excerpt import Excerpt, runs
from tdgs_pipeline.core.shot import ArraySamples, Shot
from tdgs_pipeline.similarity.survey import survey
from tests.similarity.records import in_baseline, pulse


def surveyed(signals, time_s=None, **fields):
    return survey(replace(Shot.from_array(signals, time_s), **fields), torch.device("cpu"))


@given(st.integers(0, 999), st.sampled_from([0.001, 0.5, 0.999]))
def test_an_excerpt_reads_as_its_spans_joined(seed, share):
    rng = np.random.default_rng(seed)
    values, kept = np.arange(40_000).reshape(2, -1), rng.random(20_000) < share
    kept[[0, -1]] = True
    start, stop = np.sort(rng.choice(kept.sum() + 1, 2, replace=False)).tolist()
    read = Excerpt(ArraySamples(values), runs(kept)).read(slice(None), slice(start, stop))
    np.testing.assert_array_equal(read, values[:, kept][:, start:stop])


@pytest.mark.parametrize("length", [200, 3000, 200_000])
@pytest.mark.parametrize("fill", [-999, 1e30, 9.97e36, np.nan])
@pytest.mark.parametrize("filled_rows", [12, 8])
def test_a_shared_fill_value_is_left_out_to_the_sample(length, fill, filled_rows):
    signals, spans = pulse(12, length), ((0, 7), (length // 2, length // 2 + length // 9), (length - 3, length))
    for start, stop in spans:
        signals[:filled_rows, start:stop] = fill
    found = surveyed(signals)
    assert found.unexamined == spans
    assert not found.gaps.any()
    without = np.delete(signals, np.concatenate([np.arange(*span) for span in spans]), axis=1)
    np.testing.assert_array_equal(found.digest.mean, surveyed(without).digest.mean)


@pytest.mark.parametrize("fill", [-999, 0])
@pytest.mark.parametrize("every", [20, 777])
def test_single_filled_instants_are_left_out(fill, every):
    signals = pulse(8, 5000) + 1
    signals[:, ::every] = fill
    assert surveyed(signals).unexamined == tuple((index, index + 1) for index in range(0, 5000, every))


@pytest.mark.parametrize(("length", "start", "stop"), [(200, 90, 100), (2000, 1000, 2000), (300_000, 70_000, 70_600)])
@pytest.mark.parametrize("digits", [None, 300])
def test_time_frozen_in_all_channels_is_left_out(length, start, stop, digits):
    signals = pulse(8, length) if digits is None else (digits * pulse(8, length)).round().astype(np.int16)
    signals[:, start:stop] = signals[:, start - 1 : start]
    assert surveyed(signals).unexamined == ((start, stop),)


@pytest.mark.parametrize(
    "healthy",
    [
        pytest.param(lambda x: x, id="plain"),
        pytest.param(lambda x: (60 * x).round(), id="coarse"),
        pytest.param(lambda x: (150 * x).round()[:3], id="three coarse"),
        pytest.param(lambda x: x[:, ::10].repeat(10, axis=1), id="held"),
        pytest.param(lambda x: x.clip(0), id="rectified"),
        pytest.param(lambda x: np.random.default_rng(0).poisson(5 * x.clip(0) + 0.2), id="counted"),
        pytest.param(lambda x: x[:, : x.shape[1] // 2], id="only the rise"),
        pytest.param(lambda x: x[:, x.shape[1] // 2 :], id="only the fall"),
        pytest.param(lambda x: x[:, 2000:-2000] + 9 * (np.abs(np.arange(16_000) - 15_000) < 200), id="disruption"),
    ],
)
def test_measured_time_is_kept(healthy):
    assert surveyed(healthy(pulse(10, 20_000))).unexamined == ()


def test_a_fill_in_a_few_channels_stays_their_fault():
    signals = pulse(12, 2000)
    signals[:5, 800:900] = -999
    assert surveyed(signals).unexamined == ()


@pytest.mark.parametrize(("lead", "tail"), [(1000, 9000), (0, 20_000), (150_000, 50_000)])
@pytest.mark.parametrize("nuisance", [None, "hum", "spike", "faulty channel"])
def test_a_long_baseline_is_trimmed_to_a_margin(lead, tail, nuisance):
    record = in_baseline(pulse(10, 1000), lead, tail)
    if nuisance == "hum":
        record += 0.1 * np.sin(np.linspace(0, 200, record.shape[1]))
    if nuisance == "spike":
        record[:, -500] += 100
    if nuisance == "faulty channel":
        record[3] += np.linspace(0, 50, record.shape[1])
    start, stop = surveyed(record).digest.bounds[[0, -1], [0, 1]]
    assert lead - 400 <= start <= max(0, lead - 50)
    assert lead + 1050 <= stop <= lead + 1400


def test_noise_with_a_common_spike_has_no_signal_to_trim_to():
    record = in_baseline(np.linspace([1, 2], [3, 4], 10), 5000, 5000)
    assert surveyed(record).unexamined == ()


def test_skipped_rows_take_no_part():
    signals = pulse(9, 2000)
    signals[:5, 500:900] = np.nan
    found = surveyed(signals, skipped=frozenset(range(5)))
    assert (found.unexamined, found.varying.tolist(), found.missing.any()) == ((), [5, 6, 7, 8], False)


def test_spans_count_in_the_record_and_stay_in_the_window():
    signals = pulse(6, 2000)
    signals[:, :500] = -999
    assert surveyed(signals, window=(400, 1800)).unexamined == ((400, 500),)


@pytest.mark.parametrize("fast_from", [0, 2500, 4000])
def test_uneven_time_is_binned_by_time(fast_from):
    steps = np.insert(np.full(5000, 1e-3), fast_from, np.full(100_000, 1e-6))
    time = steps.cumsum()
    bounds = surveyed(pulse(4, len(time)), time).digest.bounds
    assert (time[bounds[:, 1] - 1] - time[bounds[:, 0]]).max() < 1.25 * time[-1] / 128


def test_a_pause_in_even_time_changes_no_bin():
    signals, time = pulse(4, 5000), np.r_[:2000, 90_000:93_000] * 1e-3
    np.testing.assert_array_equal(surveyed(signals, time).digest.bounds, surveyed(signals).digest.bounds)


@pytest.mark.parametrize("noise", [0.02, 0.3, 1.5])
@pytest.mark.parametrize("blank", ["fill", "freeze"])
def test_a_coarse_digitiser_is_not_taken_for_a_frozen_one(noise, blank):
    """In a level stretch each channel keeps one value for hundreds of samples, but they change in turns."""
    rng, time = np.random.default_rng(0), np.linspace(0, 1, 60_000)
    level = np.interp(time, [0, 0.02, 0.98, 1], [0, 300, 330, 0])
    signals = np.round(rng.uniform(0.5, 1, (40, 1)) * level + rng.normal(0, noise, (40, len(time))))
    assert surveyed(signals).unexamined == ()
    signals[:, 20_000:30_000] = -999 if blank == "fill" else signals[:, 20_000, None]
    if blank == "fill" or noise > 0.1:
        np.testing.assert_allclose(surveyed(signals).unexamined, [(20_000, 30_000)], atol=2)
