"""What looks like a fault and is none: things that few channels see, and artefacts that all of them share."""

import numpy as np
from numpy.random import Generator

from tdgs_pipeline.simulation import waveforms
from tdgs_pipeline.simulation.waveforms import Trace, either_sign, log_uniform, noise_level

_SPARSE = 24


def with_local_physics(signals: Trace, rng: Generator) -> Trace:
    """Healthy (N, T) signals, to which some of these are added by chance."""
    signals = signals.astype(np.float64)
    while rng.random() < 0.24 and len(signals) > 4:
        signals += _local_source(signals, rng)
    if len(signals) <= _SPARSE and rng.random() < 0.2:
        _strike_one_sensor(signals, rng)
    if len(signals) > 5 and rng.random() < 0.15:
        _wire_differences(signals, rng)
    return signals


def shared_interference(signals: Trace, rng: Generator) -> Trace:
    """Hum or spikes that reach every channel behind its sensor, and so the dead ones too."""
    channels, samples = signals.shape
    size = signals.std(1, keepdims=True)
    coupling = np.median(size) * rng.lognormal(0, rng.choice([0, 0, 0.1, 0.3]), (channels, 1))
    if rng.random() < 0.15:
        coupling = np.clip(size, coupling / 10, coupling * 10)
    if rng.random() < 0.6:
        return coupling * log_uniform(rng, 0.05, 1.8) * waveforms.hum(rng, samples)
    spikes = np.zeros(samples)
    for start in rng.integers(samples, size=rng.choice([1, 1, 1, 2, 4, 8])):
        spikes[start : start + int(log_uniform(rng, 1, 2 + samples / 150))] = either_sign(rng) * rng.uniform(0.5, 1)
    return coupling * log_uniform(rng, 3, rng.choice([100, 1e5])) * spikes


def quiet_time(signals: Trace, samples: int, rng: Generator) -> Trace:
    """(N, samples) of each channel's first level, and noise like its own."""
    level = np.median(signals[:, :3], axis=1, keepdims=True)
    steps = np.median(np.abs(np.diff(signals[:, :4000])), axis=1, keepdims=True)
    return level + steps * rng.uniform(0.4, 1.2) * rng.standard_normal((len(signals), samples))


def _local_source(signals: Trace, rng: Generator) -> Trace:
    """Bursts, a glow or a mode that a few neighbours see. Unlike a board's fault, it fades from row to row."""
    channels, samples = signals.shape
    centre = rng.uniform(0, channels - 1) if rng.random() < 0.85 else rng.choice([0.0, channels - 1])
    width = log_uniform(rng, 0.7, max(2.5, channels / 12))
    distance = np.abs(np.arange(channels) - centre) / width
    profile = np.exp(-0.5 * distance**2) if rng.random() < 0.8 else np.exp(-distance)
    form = rng.random()
    if form < 0.65:
        course = waveforms.bursts(rng, samples) * (1 + rng.choice([0, 0, 0.3]) * rng.standard_normal(signals.shape))
    elif form < 0.9:
        course = (waveforms.stage if width > 1.3 and rng.random() < 0.6 else waveforms.bump)(rng, samples)
    else:
        course = waveforms.activity(rng, samples) * np.sin(waveforms.phase(rng, samples, samples / 4)) / 2
    middle = signals[round(centre)]
    sign = np.sign(middle.mean()) if rng.random() < 0.7 else either_sign(rng)
    extent = np.ptp(signals, axis=1, keepdims=True) if rng.random() < 0.25 else np.ptp(middle)
    return sign * log_uniform(rng, 0.15, 2.5) * extent * profile[:, None] * course


def _strike_one_sensor(signals: Trace, rng: Generator) -> None:
    """In a sparse array, a disruption that all channels notice can be far stronger at one of them."""
    steps = np.abs(np.diff(signals))
    shared = np.median(steps / (steps.mean(1, keepdims=True) + 1e-300), axis=0)
    moment, row = int(shared.argmax()), rng.integers(len(signals))
    if shared[moment] > 7:
        elapsed = np.arange(signals.shape[1] - moment - 1) / log_uniform(rng, 0.5, 1 + signals.shape[1] / 150)
        ringing = np.exp(-np.minimum(elapsed, 50)) * np.cos(rng.choice([0, 3]) * elapsed)
        signals[row, moment + 1 :] += either_sign(rng) * log_uniform(rng, 0.3, 4) * np.ptp(signals[row]) * ringing


def _wire_differences(signals: Trace, rng: Generator) -> None:
    """Differential loops: a few rows that hold the small difference of two others. Only quiet sensors allow that."""
    channels = len(signals)
    count, gain = int(rng.integers(1, channels // 3 + 1)), rng.choice([1, log_uniform(rng, 1, 6)])
    rows = np.arange(channels - count, channels) if rng.random() < 0.7 else rng.permutation(channels)[:count]
    others = np.delete(signals, rows, axis=0)
    mirrored, reference = rng.random() < 0.4, rng.integers(len(others)) if rng.random() < 0.4 else None
    for row, first in zip(rows, np.sort(rng.permutation(len(others))[:count]), strict=True):
        difference = others[first] - others[reference or (-1 - first if mirrored else first - 1)]
        if (
            0 < noise_level(difference) < 0.03 * difference.std()
            and abs(np.corrcoef(difference, others[first])[0, 1]) < 0.95
        ):
            signals[row] = gain * (
                difference + rng.random() * noise_level(difference) * rng.standard_normal(len(difference))
            )
