"""What healthy electronics do to a signal: noise, drift, bandwidth, gains, and the steps and rails of the digitiser."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from tdgs_pipeline.simulation import waveforms
from tdgs_pipeline.simulation.waveforms import Trace, log_uniform


@dataclass(frozen=True)
class Electronics:
    """Shares of a channel's variation, but for `gain_scatter`, which is the deviation of the gains' logarithms."""

    noise: float
    most_noise: float
    drift: float
    gain_scatter: float

    def record(self, signals: Trace, camera: NDArray[np.intp], hardware: Generator, rng: Generator) -> Trace:
        """Ideal (N, T) `signals` as they are stored. `hardware` draws what stays the same from shot to shot."""
        channels, samples = signals.shape
        size = signals[:, :: max(1, samples // 5000)].std(1, keepdims=True) + 1e-12 * (np.abs(signals).max() or 1)
        signals = signals + self._noise(size, camera, samples, hardware, rng)
        if rng.random() < 0.35:
            drift = waveforms.wander(rng, samples, log_uniform(rng, 0.7, 8), channels)
            # A drift that strong channels hide shows in the weak ones.
            reach = self.drift * log_uniform(rng, 0.02, 1) * np.maximum(size, np.median(size))
            signals += np.minimum(reach, 0.35 * size) * (drift - drift[:, :1])
        if hardware.random() < 0.2:
            signals = waveforms.low_passed(signals, 0.4 * (min(samples, 5000) / 80 + 2.5) ** hardware.random())
        signals *= (
            hardware.lognormal(0, self.gain_scatter, size.shape)
            ** hardware.uniform(0.3, 1.2, camera[-1] + 1)[camera, None]
        )
        if hardware.random() < 0.25:
            step = np.quantile(size, 0.2) * log_uniform(hardware, 0.001, 0.12)
            step = min(step, size.min())
            signals = np.round(signals / step) * step
        return signals

    def _noise(self, size: Trace, camera: NDArray[np.intp], samples: int, hardware: Generator, rng: Generator) -> Trace:
        # Noise is set by the amplifier, by the signal, or by both; weak channels keep some signal above it.
        level = self.noise * size * (np.median(size) / size) ** hardware.choice([0, 0.5, 1])
        level = level * hardware.lognormal(0, hardware.uniform(0, 0.7), camera[-1] + 1)[camera, None]
        level = np.minimum(level * hardware.lognormal(0, hardware.uniform(0, 0.5), size.shape), self.most_noise * size)
        noise = np.concatenate([waveforms.noise(rng, samples, rows) for rows in np.bincount(camera)])
        if rng.random() < 0.12:
            noise += rng.uniform(0.5, 1.5, size.shape) * log_uniform(rng, 0.2, 2) * waveforms.noise(rng, samples)
        return level * noise


def any_recording(signals: Trace, camera: NDArray[np.intp], rng: Generator) -> Trace:
    """(N, T) `signals` through random electronics and wiring. Rows of one `camera` share their electronics."""
    samples, size = signals.shape[1], signals.std(1, keepdims=True) + 1e-12
    if rng.random() < 0.02:
        return signals  # As in a model's output.
    if rng.random() < 0.25:
        signals = signals + _turbulence(size, samples, rng)
    if rng.random() < 0.25:
        signals = signals + supply_hum(size, camera, samples, rng)
    if rng.random() < 0.2:
        signals = signals + log_uniform(rng, 0.05, 10) * size * (rng.normal() + rng.standard_normal(size.shape))
    electronics = Electronics(
        noise=log_uniform(rng, 1e-4, 0.01) if rng.random() < 0.25 else log_uniform(rng, 0.01, 0.4),
        most_noise=rng.uniform(0.6, 1.4),
        drift=0.15,
        gain_scatter=log_uniform(rng, 0.01, 0.15) if rng.random() < 0.7 else rng.uniform(0.15, 0.6),
    )
    signals = electronics.record(signals, camera, rng, rng)
    if rng.random() < 0.15:
        signals = _brief_peaks_cut(signals, rng)
    if rng.random() < 0.04:
        signals[:, : int(samples * rng.uniform(0, 0.2))] = 0
        signals[:, int(samples * rng.uniform(0.75, 1.1)) :] = 0
    return any_wiring(signals, camera, rng)


def any_wiring(signals: Trace, camera: NDArray[np.intp], rng: Generator) -> Trace:
    """Now and then with mixed polarity, or with the rows in no spatial order."""
    signals, wiring = signals.copy(), rng.random()
    if wiring < 0.12:
        reversed_share = rng.uniform(min(0.5, max(0.15, 5 / len(signals))), 0.5)
        signals *= np.where(rng.random((len(signals), 1)) < reversed_share, -1, 1)
    elif wiring < 0.15:
        signals *= rng.choice([-1, 1], camera[-1] + 1)[camera, None]
    if rng.random() < 0.14:
        signals = signals[_other_order(len(signals), rng)]
    return signals if rng.random() < 0.85 else -signals


def _other_order(channels: int, rng: Generator) -> NDArray[np.intp]:
    """Rows in no spatial order: shuffled, interleaved, or sorted as text, with 10 before 2."""
    form, rows = rng.random(), np.arange(channels)
    if form < 0.7:
        return rng.permutation(rows)
    return np.argsort(rows * rng.integers(2, 5) % channels if form < 0.85 else (rows + 1).astype(str), kind="stable")


def _turbulence(size: Trace, samples: int, rng: Generator) -> Trace:
    """Fluctuations that come and go in all channels together, but agree only between nearby rows, if at all."""
    eddies = waveforms.noise(rng, samples, len(size) + 2)
    eddies = eddies[1:-1] + rng.choice([0, 0.7]) * (eddies[2:] + eddies[:-2])
    strength = log_uniform(rng, 0.03, 0.8) * np.exp(rng.uniform(0, 0.7) * waveforms.wander(rng, len(size), 4).T)
    return size * strength * waveforms.activity(rng, samples) * eddies


def supply_hum(size: Trace, camera: NDArray[np.intp], samples: int, rng: Generator) -> Trace:
    """Weak interference from power supplies, which every channel picks up to some degree."""
    angle = waveforms.phase(rng, samples, samples / 2) * 3
    lag = rng.choice([0, 3]) * rng.standard_normal(size.shape)
    share = np.minimum(log_uniform(rng, 0.01, 0.2) * rng.lognormal(0, rng.uniform(0.1, 0.6), size.shape), 0.35)
    if rng.random() < 0.4:
        # The same in all of a camera, so that it stands out where the signal fades.
        usual = np.array([np.median(size[camera == number]) for number in range(camera[-1] + 1)])[camera, None]
        size = np.minimum(usual, 1.2 * size / share)
    return share * size * (np.cos(lag) * np.sin(angle) + np.sin(lag) * np.cos(angle))


def _brief_peaks_cut(signals: Trace, rng: Generator) -> Trace:
    """Many channels touch their rail for an instant, and nobody discards them for it."""
    rail = np.quantile(np.abs(signals), 1 - log_uniform(rng, 0.001, 0.025), axis=1, keepdims=True)
    rail = np.maximum(rail, np.quantile(rail, rng.uniform(0, 0.6)))
    return np.clip(signals, -rail, rail)
