"""Healthy records of any length."""

import numpy as np
from scipy.signal import lfilter


def pulse(channels, samples, seed=0, noise=0.01):
    """A smooth profile that rises, wanders and falls."""
    rng, time = np.random.default_rng(seed), np.linspace(0, 1, samples)
    level, tilt = (np.interp(time, np.linspace(0, 1, 60), knots) for knots in rng.standard_normal((2, 60)))
    radius = np.linspace(-1, 1, channels)[:, None]
    signals = (
        (1.2 - radius**2) * np.clip(np.minimum(time, 1 - time) / 0.05, 0, 1) * (1 + 0.1 * level + 0.05 * radius * tilt)
    )
    return (signals + noise * rng.standard_normal(signals.shape)).astype(np.float32)


def with_bursts_and_pellets(signals, seed):
    """Turbulent bursts that fade inward from the edge, and pellets that a few inner channels see."""
    rng, (channels, samples) = np.random.default_rng(seed), signals.shape
    rows = np.arange(channels)[:, None]
    edge = np.exp(-rows / rng.uniform(0.5, 2)), rng.choice([3, 30, 300]), rng.choice([1, 5, 50, 300])
    core = np.exp(-0.5 * ((rows - rng.integers(channels)) / rng.uniform(0.6, 2)) ** 2), 5, rng.choice([20, 2000, 20000])
    for profile, count, decay in (edge, core):
        kicks = np.zeros(samples)
        kicks[rng.integers(samples // 10, 9 * samples // 10, count)] = rng.uniform(0.2, 1.2, count)
        turbulence = 1 + rng.choice([0, 0.3]) * rng.standard_normal(signals.shape)
        signals = signals + profile * lfilter([1], [1, -np.exp(-1 / decay)], kicks) * turbulence
    return signals.astype(np.float32)


def in_baseline(signals, lead, tail, seed=0, noise=0.01):
    record = noise * np.random.default_rng(seed).standard_normal((len(signals), lead + signals.shape[1] + tail))
    record[:, lead : lead + signals.shape[1]] = signals
    return record
