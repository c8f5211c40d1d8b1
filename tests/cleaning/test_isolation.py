"""What must not influence a result: the caller's torch settings, and samples outside the window."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

import tdgs_pipeline as tdgs
from tdgs_pipeline.core.threads import _numpy_pools, one_numpy_thread
from tdgs_pipeline.similarity.device import full_precision


@pytest.fixture
def signals():
    return next(iter(tdgs.simulate("ece", channels=16, samples=1000, fault_share=0.2, seed=1))).shot.read().copy()


def test_the_callers_precision_is_neither_used_nor_changed(signals):
    expected = tdgs.clean(signals).similarity
    torch.backends.mkldnn.matmul.fp32_precision = "bf16"
    torch.set_default_dtype(torch.float64)
    try:
        with torch.autocast("cpu"):
            np.testing.assert_array_equal(tdgs.clean(signals).similarity, expected)
        assert (torch.get_default_dtype(), torch.backends.mkldnn.matmul.fp32_precision) == (torch.float64, "bf16")
    finally:
        torch.backends.mkldnn.matmul.fp32_precision = "none"
        torch.set_default_dtype(torch.float32)


def test_numpy_gets_its_threads_back_after_calls_that_overlap(signals):
    def threads():
        return [pool["num_threads"] for pool in threadpool_info() if pool.get("threading_layer") == "pthreads"]

    _numpy_pools.cache_clear()  # Other tests load SciPy's pool after the first call.
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as other_thread:
        before, first, second = threads(), one_numpy_thread(), one_numpy_thread()
        first.__enter__()
        other_thread.submit(second.__enter__).result()
        tdgs.clean(signals)
        assert threads() == [1] * len(before)
        first.__exit__(None, None, None)
        other_thread.submit(second.__exit__, None, None, None).result()
        assert threads() == before


def test_cuda_convolutions_leave_tf32_for_the_time_of_cleaning():
    with full_precision(torch.device("cuda")):
        assert torch.backends.cudnn.conv.fp32_precision == "ieee"
    assert torch.backends.cudnn.conv.fp32_precision == "tf32"


@pytest.mark.parametrize("outside", [np.nan, 1e30])
def test_samples_outside_the_window_influence_nothing(signals, outside):
    spoiled = np.full_like(signals, outside)
    spoiled[:, 200:800] = signals[:, 200:800]
    one, other = (tdgs.clean(replace(tdgs.Shot.from_array(each), window=(200, 800))) for each in (signals, spoiled))
    np.testing.assert_array_equal(one.similarity, other.similarity)
    np.testing.assert_array_equal(tdgs.mask(one), tdgs.mask(other))
    np.testing.assert_array_equal(*(tdgs.repair(result).signals[:, 200:800] for result in (one, other)))


def test_an_empty_channel_is_missing_in_a_record_too_short_to_judge(signals):
    signals[0] = np.nan
    assert tdgs.clean(signals[:3, :5]).verdicts == ("missing", "unjudged", "unjudged")


def test_a_precision_that_was_inherited_is_inherited_again(monkeypatch):
    monkeypatch.setattr(torch.backends, "fp32_precision", "tf32")
    tdgs.clean(tdgs.simulate()[0].shot, device="cpu")
    torch.backends.fp32_precision = "ieee"
    assert torch.backends.mkldnn.matmul.fp32_precision == "ieee"
