"""The mix of simulated shots that models learn from."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from tdgs_pipeline.core.labels import UNKNOWN
from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.simulation.broad import broad_array, coil_array, flat_top, idle_array, voltage_array
from tdgs_pipeline.simulation.cameras import camera_array
from tdgs_pipeline.simulation.diagnostics import DIAGNOSTICS
from tdgs_pipeline.simulation.faults import Planted, plant_faults
from tdgs_pipeline.simulation.lookalikes import quiet_time, shared_interference, with_local_physics
from tdgs_pipeline.simulation.waveforms import Trace, log_uniform
from tdgs_pipeline.training.examples import TrainingShot

# Shares of the cases, or of those of their kind.
_PHYSICAL_SHARE, _WINDOWED_SHARE = 0.25, 0.15
_LONG_SHARE, _SHORT_SHARE, _LONG = 0.05, 0.025, 5000
_IDLE_SHARE, _MOSTLY_DEAD_SHARE, _RAGGED_SHARE = 0.025, 0.02, 0.03
_LARGE_BOARD_SHARE, _CROWDED_SHARE, _RESTLESS_SHARE = 0.05, 0.38, 0.21
_UNRELATED_SHARE, _INTERFERED_SHARE, _PADDED_SHARE, _OVERSAMPLED_SHARE = 0.025, 0.2, 0.09, 0.08
_LASTING = (Fault.JUMP, Fault.GAIN)


def healthy_array(rng: Generator, channels: int | None = None, samples: int | None = None) -> Trace:
    size = 1 if channels else rng.random()
    if size < _LONG_SHARE:
        channels, samples = int(log_uniform(rng, 4, 24)), int(log_uniform(rng, _LONG, 60_000))
        if rng.random() < 0.08:
            channels, samples = min(channels, 11), 5 * samples
    elif size < _LONG_SHARE + _SHORT_SHARE:
        channels, samples = int(log_uniform(rng, 3, 40)), int(log_uniform(rng, 40, 130))
    if rng.random() < _PHYSICAL_SHARE:
        signals = list(DIAGNOSTICS.values())[rng.integers(len(DIAGNOSTICS))](rng, channels, samples)
        if rng.random() < _WINDOWED_SHARE:
            start = int(signals.shape[1] * rng.uniform(0.1, 0.45))
            signals = signals[:, start : start + max(36, int(signals.shape[1] * rng.uniform(0.2, 0.5)))]
    else:
        signals = broad_array(rng, channels, samples)
    return with_local_physics(signals, rng)


def unrelated_rows(rng: Generator) -> Trace:
    """An array whose rows come from many different discharges."""
    channels, samples = int(log_uniform(rng, 4, rng.choice([16, 40, 120]))), int(log_uniform(rng, 100, 1200))
    count, instrument = min(channels, int(rng.integers(7, 17))), int(rng.integers(2**62))
    if rng.random() < 0.45:
        diagnostic = list(DIAGNOSTICS.values())[rng.integers(len(DIAGNOSTICS))]
        shots = [diagnostic(rng, channels, samples, hardware=np.random.default_rng(instrument)) for _ in range(count)]
    else:
        make = camera_array if rng.random() < 0.55 else broad_array
        shots = [make(rng, max(16, channels), min(samples, 400)) for _ in range(count)]
        shots = [shot / np.median(shot.std(1) + 1e-30) * np.sign(shot.mean()) for shot in shots]
    rows = np.arange(channels)
    places = rows if rng.random() < 0.6 else rng.permutation(rows)
    return np.stack(shots)[rows % count if rng.random() < 0.5 else rng.permutation(rows % count), places]


def simulated_case(rng: Generator) -> TrainingShot:
    if rng.random() < _LARGE_BOARD_SHARE:
        return TrainingShot.of_planted(_large_board(rng))
    if rng.random() < _CROWDED_SHARE:
        return TrainingShot.of_planted(_with_artefacts(_crowded(rng), rng, padded_share=3 * _PADDED_SHARE))
    if rng.random() < _RESTLESS_SHARE:
        return TrainingShot.of_planted(_restless(rng))
    if rng.random() < _IDLE_SHARE:
        idle = idle_array(rng, int(log_uniform(rng, 3, 64)), int(log_uniform(rng, 60, 12_000)))
        planted = plant_faults(idle, rng, share=rng.choice([0, 0.1]))
        return replace(_unlabelled(planted), has_signal=False)
    if rng.random() < _UNRELATED_SHARE:
        planted = plant_faults(unrelated_rows(rng), rng, share=0)
        return replace(_unlabelled(planted), agrees=False)
    signals = healthy_array(rng)
    planted = _with_artefacts(_with_faults(_scaled(signals), rng), rng, _PADDED_SHARE)
    if rng.random() < _RAGGED_SHARE:
        # Records that start late or end early are healthy.
        for row in np.flatnonzero((rng.random(len(signals)) < 0.2) & ~planted.incorrect):
            cut = int(signals.shape[1] * log_uniform(rng, 0.02, 0.45)) + 1
            planted.signals[row, slice(cut) if rng.random() < 0.3 else slice(-cut, None)] = np.nan
    return TrainingShot.of_planted(planted)


def _large_board(rng: Generator) -> Planted:
    """A large array, mostly with a board whose channels keep a plausible shape, and some lone faults of such kinds."""
    make = camera_array if rng.random() < 0.5 else healthy_array
    signals = make(rng, int(rng.uniform(36, 130)), int(log_uniform(rng, 130, 700)))
    board = int(rng.uniform(5, min(34, len(signals) / 3))) if rng.random() < 0.75 else 0
    kinds = [Fault.GAIN, Fault.DROPOUT, *([Fault.DELAY, Fault.JUMP] if rng.random() < 0.3 else [])]
    share = board / len(signals) + rng.uniform(0, 0.04)
    return plant_faults(_scaled(signals), rng, share, kinds, board=board)


def _crowded(rng: Generator) -> Planted:
    """Arrays whose healthy parts differ as much as a faulty board does. In the cameras, some channels are weak."""
    if rng.random() < 0.25:
        coils = coil_array(rng, int(log_uniform(rng, 8, 64)), int(log_uniform(rng, 300, 2000)))
        return plant_faults(_scaled(coils), rng, board=None if rng.random() < 0.4 else 0)
    cameras = camera_array(rng, int(log_uniform(rng, 32, 130)), int(log_uniform(rng, 130, 500)))
    if rng.random() < 0.15:
        cameras = cameras[:: len(cameras) // rng.integers(8, 17)]
    cameras = _scaled(with_local_physics(cameras, rng))
    board = int(rng.uniform(3, min(30, 3 + len(cameras) / 5))) if rng.random() < 0.25 else 0
    planted = plant_faults(cameras, rng, board / len(cameras) + rng.uniform(0, 0.08), board=board)
    faults, rows = list(planted.faults), rng.integers(len(cameras), size=rng.integers(4))
    gains = [log_uniform(rng, 0.2, 0.45) for _ in rows]
    if rng.random() < 0.15:
        # A failing connector takes most of the signal from several channels close together.
        rows = (rng.integers(len(cameras)) + rng.integers(1, 5, rng.integers(2, 6)).cumsum()) % len(cameras)
        gains = [log_uniform(rng, 1e-3, 0.15) for _ in rows]
    for row, gain in zip(rows, gains, strict=True):
        if faults[row] is None:
            planted.signals[row] *= gain
            planted.mask[row], faults[row] = True, Fault.GAIN
    return replace(planted, faults=tuple(faults))


def _restless(rng: Generator) -> Planted:
    """Arrays whose healthy channels are mostly noise or bursts, with faults that look much like those."""
    if rng.random() < 0.55:
        signals = voltage_array(rng, int(log_uniform(rng, 8, 64)), int(log_uniform(rng, 1000, 8000)))
    else:
        signals = broad_array(rng, int(log_uniform(rng, 12, 100)), int(log_uniform(rng, 400, 3000)), flat_top)
    if rng.random() < 0.3:
        return plant_faults(_scaled(signals), rng)
    kinds = [
        Fault.SPIKES,
        Fault.SPIKES,
        Fault.NOISE,
        Fault.DROPOUT,
        Fault.STUCK,
        *(_LASTING if rng.random() < 0.6 else ()),
    ]
    return plant_faults(_scaled(signals), rng, rng.uniform(0.02, 0.16), kinds, board=0)


def _scaled(signals: Trace) -> Trace:
    return (signals / np.abs(signals).max()).astype(np.float32)


def _with_artefacts(planted: Planted, rng: Generator, padded_share: float) -> Planted:
    if rng.random() < padded_share and planted.signals.shape[1] < _LONG:
        planted = _padded(planted, rng)
    if rng.random() < _INTERFERED_SHARE:
        planted.signals[:] += shared_interference(np.nan_to_num(planted.signals).clip(-9, 9), rng)
    if rng.random() < _OVERSAMPLED_SHARE and planted.signals.size < 30_000:
        planted = _oversampled(planted, rng)
    return planted


def _oversampled(planted: Planted, rng: Generator) -> Planted:
    """Recorded faster than the amplifiers follow, or put on a finer time later. No edge is sudden then."""
    factor = int(log_uniform(rng, 2, 17))
    signals = np.repeat(planted.signals, factor, axis=1)
    if rng.random() < 0.85:
        following = np.concatenate([signals[:, factor:], signals[:, -factor:]], axis=1)
        signals += (following - signals) * (np.arange(signals.shape[1], dtype=np.float32) % factor / factor)
    if rng.random() < 0.5:
        digit = np.float32(np.quantile(np.nan_to_num(planted.signals).clip(-9, 9).std(1), 0.3) + 1e-9)
        digit *= np.float32(log_uniform(rng, 0.003, 0.1))
        signals = np.round(signals / digit + rng.choice([0, 0, 0.5]) * rng.standard_normal(signals.shape, np.float32))
    return Planted(signals, planted.faults, np.repeat(planted.mask, factor, axis=1))


def _unlabelled(planted: Planted) -> TrainingShot:
    return replace(TrainingShot.of_planted(planted), labels=np.full(len(planted.faults), UNKNOWN, np.int8))


def _padded(planted: Planted, rng: Generator) -> Planted:
    """With a quiet lead-in and tail, which the survey may or may not find long enough to trim."""
    added = int(planted.signals.shape[1] * log_uniform(rng, 0.15, 6))
    quiet, lead = quiet_time(np.nan_to_num(planted.signals), added, rng), int(rng.integers(added + 1))
    signals = np.hstack([quiet[:, :lead], planted.signals, quiet[:, lead:]], dtype=np.float32)
    return Planted(signals, planted.faults, np.pad(planted.mask, ((0, 0), (lead, added - lead))))


def _with_faults(signals: Trace, rng: Generator) -> Planted:
    channels, samples = signals.shape
    if channels >= 10 and rng.random() < _MOSTLY_DEAD_SHARE:
        # Whole cameras switched off must not pass for a shot without plasma.
        first = int(rng.integers(channels))
        rows = (first + np.arange(int(channels * rng.uniform(0.3, 0.8)))) % channels
        return plant_faults(signals, rng, share=1, kinds=[Fault.DEAD], rows=rows.tolist())
    # Spikes are the one fault that gets harder to see as the record grows.
    return plant_faults(signals, rng, kinds=[Fault.SPIKES] if samples > _LONG and rng.random() < 0.3 else None)
