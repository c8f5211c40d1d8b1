"""What healthy electronics do to a signal: calibration scatter, noise, offsets, bandwidth and digitising."""

import numpy as np
from numpy.random import Generator

from tdgs_pipeline.simulation.waveforms import log_uniform, low_passed

# Beyond this share of a channel's own variation, noise would make it a fault.
MOST_NOISE = 0.4


def acquire(
    hardware: Generator, rng: Generator, ideal: np.ndarray, noise_range: tuple[float, float], gain_scatter: float
) -> np.ndarray:
    """Record ideal (N, T) signals. `noise_range` bounds the noise, as a share of a typical channel's variation."""
    channels, samples = ideal.shape
    variation = ideal[:, :: max(1, samples // 500)].std(axis=1, keepdims=True)
    own_share = hardware.random()  # amplifier noise is the same for all; noise from the plasma follows the signal
    level = log_uniform(hardware, *noise_range) * variation**own_share * np.median(variation) ** (1 - own_share)
    level *= hardware.lognormal(0, hardware.uniform(0.03, 0.4), (channels, 1))
    level = np.minimum(level, MOST_NOISE * variation)

    signals = level * _noise(rng, channels, samples)
    signals += ideal
    if rng.random() < 0.5:
        offset, drift = rng.standard_normal((2, channels, 1)) * variation * log_uniform(rng, 0.001, 0.03)
        signals += offset + drift * np.linspace(0, 1, samples)
    if hardware.random() < 0.25:
        signals = low_passed(signals, log_uniform(hardware, 0.4, 4))
    if hardware.random() < 0.2:
        step = level.min() * hardware.uniform(0.3, 2)
        signals = np.round(signals / step) * step
    signals *= hardware.lognormal(0, log_uniform(hardware, gain_scatter / 10, gain_scatter), (channels, 1))
    return signals


def _noise(rng: Generator, channels: int, samples: int) -> np.ndarray:
    """Noise of about unit size: white or coloured, and at times with a part that all channels share."""
    noise = rng.standard_normal((channels, samples), dtype=np.float32)
    if rng.random() < 0.4:
        memory = log_uniform(rng, 0.5, 10)
        noise[:, 0] /= np.sqrt(2 * memory)
        noise = low_passed(noise, memory) * np.sqrt(2 * memory)
    if rng.random() < 0.3:
        hum = np.sin(np.arange(samples) * log_uniform(rng, 0.03, 2))
        shared = hum if rng.random() < 0.4 else rng.standard_normal(samples)
        noise += rng.uniform(0.5, 1.5, (channels, 1)) * log_uniform(rng, 0.2, 2) * shared
    return noise
