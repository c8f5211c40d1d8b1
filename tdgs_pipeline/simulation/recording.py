"""What healthy electronics do to a signal: gains, noise, filters, rails and steps of the digitiser."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from tdgs_pipeline.simulation import waveforms
from tdgs_pipeline.simulation.waveforms import Trace, log_uniform


def recorded(signals: Trace, camera: NDArray[np.intp], rng: Generator) -> Trace:
    """(N, T) `signals` as a random acquisition system stores them. Rows of one `camera` share electronics."""
    channels, samples = signals.shape
    size = signals.std(1, keepdims=True) + 1e-12
    signals = signals + _noise(size, camera, samples, rng)
    if rng.random() < 0.25:
        signals += _turbulence(size, samples, rng)
    if rng.random() < 0.35:
        drift = waveforms.wander(rng, samples, log_uniform(rng, 0.7, 8), channels)
        # A drift that strong channels hide shows in the weak ones.
        reach = np.minimum(log_uniform(rng, 0.003, 0.15) * np.maximum(size, np.median(size)), 0.35 * size)
        signals += reach * (drift - drift[:, :1])
    if rng.random() < 0.2:
        signals += _hum(size, samples, rng)
    if rng.random() < 0.2:
        signals = waveforms.low_passed(signals, log_uniform(rng, 0.4, samples / 200 + 1))
    signals *= rng.lognormal(
        0, log_uniform(rng, 0.01, 0.15) if rng.random() < 0.7 else rng.uniform(0.15, 0.6), size.shape
    )
    if rng.random() < 0.2:
        signals += log_uniform(rng, 0.05, 10) * size * (rng.normal() + rng.standard_normal(size.shape))
    if rng.random() < 0.15:
        signals = _brief_peaks_cut(signals, rng)
    if rng.random() < 0.25:
        step = np.quantile(size, 0.2) * log_uniform(rng, 0.001, 0.12)
        signals = np.round(signals / step) * step
    if rng.random() < 0.1:
        signals[:, : int(samples * rng.uniform(0, 0.2))] = 0
        signals[:, int(samples * rng.uniform(0.75, 1.1)) :] = 0
    if rng.random() < 0.12:
        signals *= rng.choice([-1, 1], size.shape)
    if rng.random() < 0.12:
        signals = rng.permutation(signals)
    return signals if rng.random() < 0.85 else -signals


def _noise(size: Trace, camera: NDArray[np.intp], samples: int, rng: Generator) -> Trace:
    share = log_uniform(rng, 1e-4, 0.01) if rng.random() < 0.25 else log_uniform(rng, 0.01, 0.4)
    # Noise is set by the amplifier, by the signal, or by both; weak channels keep some signal above it.
    level = share * size * (np.median(size) / size) ** rng.choice([0, 0.5, 1])
    level = level * rng.lognormal(0, rng.uniform(0, 0.7), camera[-1] + 1)[camera, None]
    level = np.minimum(level * rng.lognormal(0, rng.uniform(0, 0.5), size.shape), size * rng.uniform(0.6, 1.4))
    return level * np.concatenate([waveforms.noise(rng, samples, rows) for rows in np.bincount(camera)])


def _turbulence(size: Trace, samples: int, rng: Generator) -> Trace:
    """Fluctuations that come and go in all channels together, but agree only between nearby rows, if at all."""
    eddies = waveforms.noise(rng, samples, len(size) + 2)
    eddies = eddies[1:-1] + rng.choice([0, 0.7]) * (eddies[2:] + eddies[:-2])
    strength = log_uniform(rng, 0.03, 0.8) * np.exp(rng.uniform(0, 0.7) * waveforms.wander(rng, len(size), 4).T)
    return size * strength * waveforms.activity(rng, samples) * eddies


def _hum(size: Trace, samples: int, rng: Generator) -> Trace:
    """Weak interference from power supplies, which every channel picks up to some degree."""
    angle = waveforms.phase(rng, samples, samples / 2) * 3
    lag = rng.choice([0, 3]) * rng.standard_normal(size.shape)
    share = log_uniform(rng, 0.01, 0.2) * rng.lognormal(0, rng.uniform(0.1, 0.6), size.shape)
    return np.minimum(share, 0.35) * size * (np.cos(lag) * np.sin(angle) + np.sin(lag) * np.cos(angle))


def _brief_peaks_cut(signals: Trace, rng: Generator) -> Trace:
    """Many channels touch their rail for an instant, and nobody discards them for it."""
    rail = np.quantile(np.abs(signals), 1 - log_uniform(rng, 0.001, 0.025), axis=1, keepdims=True)
    rail = np.maximum(rail, np.quantile(rail, rng.uniform(0, 0.6)))
    return np.clip(signals, -rail, rail)
