import numpy as np
import pytest
import torch
import xarray

import tdgs_pipeline as tdgs
from tdgs_pipeline.core.errors import InputError
from tdgs_pipeline.core.verdict import Fault, Verdict


def healthy(channels=12, samples=2000):
    rng, time, place = np.random.default_rng(0), np.linspace(0, 1, samples), np.linspace(0, 1, channels)[:, None]
    pulse = np.sin(np.pi * time) ** 0.5 * (1 + 0.2 * np.sin(23 * time) * np.cos(2 * place))
    return (1 + 0.5 * np.sin(3 * place)) * pulse + 0.01 * rng.standard_normal((channels, samples))


def with_jump(channels=12, samples=2000):
    signals = healthy(channels, samples)
    signals[2, samples // 2 :] += 1.5
    return signals


def flagged(result):
    return np.flatnonzero(result.incorrect).tolist()


def spoiled(kind):
    signals, rng, stretch = healthy(), np.random.default_rng(1), slice(600, 1100)
    trace = signals[5]
    match kind:
        case "jump":
            trace[600:] += 1
        case "gain":
            trace[600:] *= 0.4
        case "stuck":
            trace[stretch] = trace[600]
        case "dropout":
            trace[stretch] = 0.01 * rng.standard_normal(500)
        case "noise":
            trace[stretch] += 0.5 * rng.standard_normal(500)
        case "gap":
            trace[stretch] = np.nan
    return signals, (600, 2000 if kind in ("jump", "gain") else 1100)


@pytest.mark.parametrize("kind", ["jump", "gain", "stuck", "dropout", "noise", "gap"])
def test_a_plain_fault_is_found_named_and_located(kind):
    signals, span = spoiled(kind)
    result = tdgs.clean(tdgs.Shot.from_array(signals, 0.5 + np.arange(2000) / 1000))
    assert (flagged(result), result.faults[5]) == ([5], kind)
    np.testing.assert_allclose(result.spans[5], [span], atol=35)
    np.testing.assert_allclose(result.intervals[5], 0.5 + (np.array(result.spans[5]) - [0, 1]) / 1000)


def test_verdicts_follow_from_symmetric_pair_probabilities():
    result = tdgs.clean(with_jump())
    np.testing.assert_array_equal(result.similarity, result.similarity.T)
    best = np.where(np.eye(12, dtype=bool), 0, result.similarity).max(1).astype(float)
    np.testing.assert_array_equal(result.scores, 1 - best)
    np.testing.assert_array_equal(result.incorrect, best < result.operating_point.cut)
    assert tdgs.clean(with_jump(), rule="threshold", degree=0.05).incorrect.all()


@pytest.mark.parametrize(("factor", "dtype"), [(1e-9, "f4"), (1e20, "f4"), (1e37, "f4"), (1e-200, "f8"), (1e200, "f8")])
def test_the_unit_does_not_matter(factor, dtype):
    for signals in (with_jump(), with_jump(samples=150)):
        scaled = tdgs.clean((signals * factor).astype(dtype))
        np.testing.assert_allclose(scaled.scores, tdgs.clean(signals).scores, atol=1e-4)


@pytest.mark.parametrize(
    "form",
    [
        torch.from_numpy,
        lambda signals: torch.tensor(signals, requires_grad=True),
        np.asfortranarray,
        lambda signals: signals[:, ::-1].copy()[:, ::-1],
        lambda signals: np.broadcast_to(signals, signals.shape),
        lambda signals: (signals * 9000).astype(">i2"),
        np.ma.masked_invalid,
        np.ndarray.tolist,
        lambda signals: xarray.DataArray(signals.T, dims=["time", "chord"]),
    ],
)
def test_any_form_of_array_serves_and_is_left_alone(form):
    signals = with_jump()
    assert flagged(tdgs.clean(form(signals))) == [2]
    np.testing.assert_array_equal(signals, with_jump())


def test_a_data_array_lends_its_names_and_time():
    coords = {"chord": list("abcdefghijkl"), "time": ("time", np.arange(2000.0), {"units": "ms"})}
    result = tdgs.clean(xarray.DataArray(with_jump(), coords, dims=["chord", "time"]))
    assert result.channels[2] == "c"
    np.testing.assert_allclose(result.intervals[2], [(1, 2)], atol=0.03)


@pytest.mark.parametrize(("channels", "samples"), [(3, 2000), (4, 100), (300, 150), (6, 300_000)])
def test_any_size_serves(channels, samples):
    assert flagged(tdgs.clean(with_jump(channels, samples))) == [2]


def test_one_sample_among_a_million_is_seen():
    signals = healthy(5, 1_000_000)
    signals[3, 654_321] += 5
    result = tdgs.clean(signals)
    assert (flagged(result), result.faults[3]) == ([3], Fault.SPIKES)
    assert any(start <= 654_321 < stop for start, stop in result.spans[3])


def test_channels_with_one_fault_do_not_vouch_for_each_other():
    signals = healthy(24)
    signals[[1, 6, 11, 17, 20]] += 0.6 * np.sin(np.arange(2000) / 3)
    assert flagged(tdgs.clean(signals)) == [1, 6, 11, 17, 20]


def test_many_dead_channels_are_not_a_shot_without_plasma():
    signals = healthy(40)
    signals[:24] = 0.01 * np.random.default_rng(1).standard_normal((24, 2000))
    assert flagged(tdgs.clean(signals)) == list(range(24))


def test_missing_constant_and_short_channels():
    signals = healthy()
    signals[0], signals[4], signals[7, 1700:], signals[9, 77] = np.nan, 3.0, np.nan, np.inf
    result = tdgs.clean(signals)
    assert (result.verdicts[0], flagged(result), result.faults[4]) == (Verdict.MISSING, [4], Fault.DEAD)
    assert np.isnan(result.similarity[0]).all()
    assert len(result.good) == 10


def test_stray_holes_in_every_channel_are_no_gap():
    signals = healthy(20)
    signals[np.random.default_rng(0).random(signals.shape) < 0.03] = np.nan
    signals[6, 500:900] = np.nan
    result = tdgs.clean(signals)
    assert (flagged(result), result.faults[6]) == ([6], Fault.GAP)


def test_the_largest_floats_spoil_only_their_own_channel():
    signals = healthy()
    signals[6, 500:510] = 1.7e308
    assert flagged(tdgs.clean(signals)) == [6]


def test_padding_that_all_channels_share_is_ignored():
    padded = np.pad(with_jump(), ((0, 0), (5000, 60_000)), constant_values=np.nan)
    result = tdgs.clean(padded)
    assert flagged(result) == [2]
    assert result.spans[2][0][0] == pytest.approx(6000, abs=50)


@pytest.mark.parametrize(
    "signals",
    [healthy()[:2], healthy()[:, :5], np.zeros((8, 500)), np.random.default_rng(0).normal(size=(20, 3000))],
    ids=["two channels", "five samples", "all zero", "no plasma"],
)
def test_nothing_to_agree_on_is_unjudged(signals):
    result = tdgs.clean(signals)
    assert set(result.verdicts) == {Verdict.UNJUDGED}
    assert np.isnan(result.scores).all()


@pytest.mark.parametrize(
    "signals", [np.zeros(9), np.zeros((3, 0)), np.zeros((3, 9), complex), np.zeros((9000, 3)), "x"]
)
def test_what_is_no_array_of_channels_is_refused(signals):
    with pytest.raises(InputError):
        tdgs.clean(signals)


@pytest.mark.parametrize(("folder", "most_errors"), [("tcv", 18), ("planted", 5), ("vest", 1)])
def test_errors_on_real_shots(shared, folder, most_errors):
    errors = 0
    for labelled in tdgs.read_labelled(shared / "shots" / folder):
        result, truth = tdgs.clean(labelled.shot), labelled.labels.incorrect
        assert Verdict.UNJUDGED not in result.verdicts
        errors += ((result.flagged != truth) & (truth >= 0)).sum()
    assert errors <= most_errors


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("home", ["cpu", "cuda"])
def test_the_gpu_gives_the_verdicts_of_the_cpu(home):
    signals = with_jump(24, 200_000).astype(np.float32)
    signals[7, 50_000:90_000] = np.nan
    on_cpu, on_gpu = tdgs.clean(signals, device="cpu"), tdgs.clean(torch.tensor(signals, device=home), device="cuda")
    assert (on_gpu.verdicts, on_gpu.faults) == (on_cpu.verdicts, on_cpu.faults)
    np.testing.assert_allclose(on_gpu.scores, on_cpu.scores, atol=1e-3)


def test_spikes_amid_a_mode_that_all_channels_see_are_each_masked():
    rng, time = np.random.default_rng(0), np.arange(30_000)
    envelope = np.exp(-(((time - 18_000) / 2500) ** 2))
    signals = envelope * np.sin(0.05 * time + 0.3 * np.arange(12)[:, None]) + rng.normal(0, 0.002, (12, len(time)))
    spikes = [16_100, 17_003, 17_950, 18_777, 19_400]
    signals[4, spikes] += 0.7
    result = tdgs.clean(signals)
    assert np.flatnonzero(result.incorrect).tolist() == [4]
    assert result.spans[4] == tuple((at, at + 1) for at in spikes)


@pytest.mark.parametrize("window", ["1:2", (1,)])
def test_a_window_that_is_not_two_times_is_a_wrong_call(window):
    with pytest.raises(tdgs.UsageError, match="takes two times"):
        tdgs.clean(np.zeros((4, 100)), window=window)
