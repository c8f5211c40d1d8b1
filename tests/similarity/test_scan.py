from dataclasses import dataclass, field, replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tdgs_pipeline.core.excerpt import Excerpt
from tdgs_pipeline.core.shot import ArraySamples
from tdgs_pipeline.similarity import scan as scan_module
from tdgs_pipeline.similarity.cells import BINS, probe_instants
from tdgs_pipeline.similarity.scan import even_bins

CPU = torch.device("cpu")


@dataclass
class Chunked:
    values: np.ndarray
    grain: tuple
    sizes: list = field(default_factory=list)

    @property
    def shape(self):
        return self.values.shape

    def read(self, rows, columns):
        self.sizes.append(self.values[rows, columns].size)
        return self.values[rows, columns]


def scan(samples, span, device):
    excerpt = Excerpt(samples, np.array([span]))
    edges = even_bins(excerpt.shape[1])
    digest = scan_module.scan(excerpt, edges, probe_instants(edges), device).merged(edges).digest()
    return replace(digest, bounds=excerpt.spans_in_record(digest.bounds))


def assert_same(one, other):
    for name, values in one.statistics().items():
        np.testing.assert_allclose(values, other.statistics()[name], rtol=1e-9, atol=1e-9, err_msg=name)


@given(st.sampled_from([2, 17, 129, 130, 200, 1000, 140_000]), st.booleans(), st.integers(0, 99))
def test_statistics_equal_their_definitions(length, holes, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(2, length + 5)).round(1)
    if holes:
        values[1, rng.random(length + 5) < 0.3] = rng.choice([np.nan, np.inf, -np.inf])
    digest = scan(ArraySamples(values), (3, length + 3), CPU)
    assert digest.bounds.shape == (BINS, 2)
    assert (digest.bounds[0, 0], digest.bounds[-1, 1]) == (3, length + 3)
    row = np.where(np.isfinite(values[1]), values[1], np.nan)
    for number in rng.integers(BINS, size=8):
        start, stop = np.maximum(digest.bounds[number], 4)
        samples, steps = row[start:stop], np.abs(np.diff(row[start - 1 : stop]))
        samples, steps = samples[np.isfinite(samples)], steps[np.isfinite(steps)]
        found = {name: statistic[1, number].numpy() for name, statistic in digest.statistics().items()}
        assert found["present"] == pytest.approx(len(samples) / (stop - start))
        assert all(np.isnan(probe) or probe in samples for probe in found["probes"])
        if len(samples):
            expected = samples.mean(), samples.max(), samples.min()
            assert (found["mean"], found["high"], found["low"]) == pytest.approx(expected)
        if len(steps):
            expected = steps.mean(), steps.max(), (steps == 0).mean()
            assert (found["step"], found["leap"], found["repeated"]) == pytest.approx(expected)


@pytest.mark.parametrize("grain", [(1, 1), (40, 1), (3, 700), (1, 150_001)])
def test_blocks_are_bounded_and_change_nothing(monkeypatch, grain):
    values = np.random.default_rng(0).normal(size=(40, 150_001))
    whole = scan(ArraySamples(values), (0, 150_001), CPU)
    monkeypatch.setattr(scan_module, "BLOCK_SAMPLES", 100_000)
    stored = Chunked(np.asfortranarray(values) if grain[1] == 1 < grain[0] else values, grain)
    assert_same(scan(stored, (0, 150_001), CPU), whole)
    assert max(stored.sizes) < 200_000
    assert sum(stored.sizes) < 1.01 * values.size


def test_many_channels_stored_time_first_give_the_same_digest():
    values = np.random.default_rng(0).normal(size=(66_000, 200)).T
    assert_same(*(scan(ArraySamples(stored), (0, 66_000), CPU) for stored in (values, values.copy())))


def test_float32_sums_that_overflow_are_redone():
    values = np.full((1, 20_000), 3e38, dtype=np.float32)
    np.testing.assert_allclose(scan(ArraySamples(values), (0, 20_000), CPU).mean, 3e38, rtol=1e-6)
