"""Each fault that needs no second channel, as a function from a healthy trace to a faulty one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.random import Generator

from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.simulation import waveforms
from tdgs_pipeline.simulation.waveforms import Trace, either_sign, log_uniform, noise_level


@dataclass(frozen=True)
class Healthy:
    """A finite trace, with the size that its fault is measured by and that of its sample-to-sample noise.

    `alone` is False when other channels get the same fault. What differs between them is drawn from `apart`.
    `times` are the first and the last share of the record between which a fault may set in.
    """

    values: Trace
    size: float
    noise: float
    alone: bool
    apart: Generator
    times: tuple[float, float]

    @classmethod
    def of(cls, values: Trace, alone: bool, apart: Generator, times: tuple[float, float]) -> "Healthy":
        # A few huge impulses would otherwise make every fault huge.
        usual = values.clip(*np.sort(values)[[len(values) // 200, -1 - len(values) // 200]])
        size = float(usual.std() if np.ptp(usual) else values.std()) or float(abs(values[0])) or 1.0
        return cls(values, size, min(size, noise_level(values)), alone, apart, times)

    def hiss(self, rng: Generator) -> Trace:
        """Noise of unit size. Channels with one fault mostly have their own."""
        shared = np.random.default_rng(rng.integers(2**62))
        return waveforms.noise(shared if rng.random() < 0.3 else self.apart, len(self))[0]

    def __len__(self) -> int:
        return len(self.values)

    def at(self, share: float) -> int:
        first, last = self.times
        return int(len(self) * (first + share * (last - first)))

    def replaced(self, span: slice, values: Trace | float) -> Trace:
        changed = self.values.copy()
        changed[span] = values
        return changed

    def plus(self, span: slice, addition: Trace) -> Trace:
        return self.replaced(span, self.values[span] + addition[span])


def _onset(rng: Generator, trace: Healthy) -> slice:
    return slice(trace.at(rng.uniform(0.05, 0.92)), len(trace))


def _interval(rng: Generator, trace: Healthy, shortest: float = 0.04) -> slice:
    width = log_uniform(rng, shortest, 0.55)
    start = rng.uniform(0.03, 0.97) * (1 - width)
    return slice(trace.at(start), max(trace.at(start) + 2, trace.at(start + width)))


def _any_span(rng: Generator, trace: Healthy, whole: float) -> slice:
    if rng.random() < whole:
        return slice(0, len(trace))
    return _onset(rng, trace) if rng.random() < 0.4 else _interval(rng, trace, 0.08)


def _height(trace: Healthy, rng: Generator, low: float, high: float, faintest: float) -> float:
    """Mostly `low` to `high` times the trace's size; at times far more, or less where the noise lets that show."""
    extent = rng.random()
    if extent < 0.12:
        return trace.size * high * log_uniform(rng, 1, rng.choice([100, 1e10]))
    if extent < 0.27 and len(trace) > 500:
        return float(np.clip(20 * trace.noise, trace.size * log_uniform(rng, faintest, low), trace.size * low))
    return trace.size * log_uniform(rng, low, high)


def _jump(trace: Healthy, rng: Generator) -> Trace:
    changed = trace.values.copy()
    height = _height(trace, rng, 0.5, 8, faintest=0.15)
    if rng.random() < 0.5:
        # Chords that lose the beam together lose different numbers of fringes.
        height *= trace.apart.choice([1, 1, 2, 3, -1, -2])
    for _ in range(rng.choice([1, 1, 1, 1, 1, 2, 2, 3, 8])):
        changed[_onset(rng, trace)] += either_sign(rng) * height * rng.uniform(0.8, 1.3)
    return changed


def _dead(trace: Healthy, rng: Generator) -> Trace:
    level = rng.choice([0, 0, trace.values[0], trace.size * rng.normal()])
    floor = rng.choice(
        [0, min(trace.noise, 0.3 * trace.size), trace.size * log_uniform(rng, 1e-4, 0.2)], p=(0.1, 0.3, 0.6)
    )
    humming = rng.random() < (0.2 if trace.alone else 0.6)
    hum = humming * trace.size * log_uniform(rng, 0.01, 1) * waveforms.hum(rng, len(trace))
    return level + floor * trace.hiss(rng) + hum


def _stuck(trace: Healthy, rng: Generator) -> Trace:
    span = _any_span(rng, trace, whole=0)
    rail = either_sign(rng) * _height(trace, rng, 1, 20, faintest=1) if rng.random() < 0.25 else 0
    return trace.replaced(span, trace.values[span.start] + rail)


def _dropout(trace: Healthy, rng: Generator) -> Trace:
    baseline = rng.choice(np.r_[0, trace.values[: len(trace) // 50 + 1].mean(), np.quantile(trace.values, 0.02)])
    floor = baseline + rng.choice([0, trace.noise, 0.01 * trace.size]) * rng.random() * trace.hiss(rng)
    if rng.random() < (0.3 if trace.alone else 0.6):
        floor = baseline + log_uniform(rng, 0.03, 0.45) * (trace.values - baseline)
    if rng.random() < (0.08 if trace.alone else 0.25):
        return _cut_off(trace, floor, rng)
    changed = trace.values.copy()
    for _ in range(rng.choice([1, 1, 1, 1, 2, 3])):
        span = _interval(rng, trace, 0.03) if rng.random() < 0.85 else _onset(rng, trace)
        changed[span] = floor[span]
    return changed


def _cut_off(trace: Healthy, floor: Trace, rng: Generator) -> Trace:
    """A dropout with soft edges, which lie a little differently in each channel, as in an ECE cut-off."""
    span, softness = _interval(rng, trace, 0.1), len(trace) * log_uniform(rng, 0.003, 0.04)
    shrink = rng.choice([0, 0.2]) * trace.apart.random() * (span.stop - span.start)
    depth = np.minimum(np.arange(len(trace)) - span.start, span.stop - np.arange(len(trace))) - shrink
    return trace.values + (depth / softness).clip(0, 1) * (floor - trace.values)


def _clip(trace: Healthy, rng: Generator) -> Trace:
    share = rng.uniform(0.07, 0.5)
    low, middle, high = np.quantile(trace.values, [share, 0.5, 1 - share])
    sides = rng.random()
    if sides < 0.35:
        return np.clip(trace.values, *np.quantile(trace.values, [share / 2, 1 - share / 2]))
    upward = trace.values.max() > -trace.values.min() if sides < 0.9 else middle < 0
    return np.minimum(trace.values, high) if upward else np.maximum(trace.values, low)


def _spikes(trace: Healthy, rng: Generator) -> Trace:
    count = int(log_uniform(rng, 1, min(40, len(trace) / 15 + 2)))
    height = max(_height(trace, rng, 2, 18, faintest=0.5), 7 * trace.noise)
    signs = rng.choice([-1, 1], count) if rng.random() < 0.6 else either_sign(rng)
    heights, starts = height * signs * rng.uniform(0.75, 1.4, count), rng.integers(trace.at(0), trace.at(1), size=count)
    changed = trace.values.copy()
    for offset in range(rng.choice([1, 1, 1, 1, 2, 3, min(12, 1 + len(trace) // 200)])):
        changed[np.minimum(starts + offset, len(trace) - 1)] += heights
    return changed


def _noise(trace: Healthy, rng: Generator) -> Trace:
    level = log_uniform(rng, 0.2, 3) if rng.random() < 0.8 else log_uniform(rng, 3, 100)
    audible = min(trace.noise * rng.uniform(5, 10), trace.size * rng.uniform(1, 3))
    level = max(trace.size * level, audible, 3 * trace.noise)
    hiss = trace.hiss(rng)
    if rng.random() < 0.2:
        hiss *= np.exp(0.6 * waveforms.wander(rng, len(trace), rng.uniform(3, 40))[0])
    return trace.plus(_any_span(rng, trace, whole=0.5), level * hiss)


def _drift(trace: Healthy, rng: Generator) -> Trace:
    # What sets in late, and in several channels at once, is a source that they see.
    start = rng.uniform(0, 0.5) if trace.alone and rng.random() < 0.2 else 0
    growth = np.maximum(np.linspace(-start / (1 - start), 1, len(trace)), 0) ** rng.choice(
        [1, rng.uniform(0.7, 2.1 if trace.alone else 1.4)]
    )
    if trace.alone and rng.random() < 0.25:
        growth *= 1 + 0.25 * waveforms.wander(rng, len(trace), 4)[0]
    return trace.values + either_sign(rng) * trace.size * log_uniform(rng, 1.5 + 4 * start, 12) * growth


def _pickup(trace: Healthy, rng: Generator) -> Trace:
    wave = waveforms.hum(rng, len(trace))
    level = log_uniform(rng, 0.45, 3) if rng.random() < 0.8 else log_uniform(rng, 3, 30)
    if rng.random() < 0.25:
        # A clock that leaks in: pulses every few samples.
        period = int(log_uniform(rng, 2, max(3, min(200, len(trace) / 8))))
        pulses = (np.arange(len(trace)) + rng.integers(period)) % period < rng.choice([1, period // 2])
        wave, level = either_sign(rng) * 2 * (pulses - pulses.mean()), log_uniform(rng, 0.2, 3)
    return trace.plus(_any_span(rng, trace, whole=0.8), max(level * trace.size, 2 * trace.noise) * wave)


def _gain(trace: Healthy, rng: Generator) -> Trace:
    if not trace.alone and rng.random() < 0.75:
        return trace.values * log_uniform(rng, 4, rng.choice([40, 40, 40, 1000])) ** either_sign(rng)
    if rng.random() < 0.45:
        span = _onset(rng, trace)
        return trace.replaced(span, trace.values[span] * log_uniform(rng, 1.45, 4) ** either_sign(rng))
    factor = log_uniform(rng, 2.2, 6) if rng.random() < 0.65 else log_uniform(rng, 6, rng.choice([40, 1e5]))
    return trace.values * factor ** (-1 if rng.random() < 0.6 else 1)


def _foreign(trace: Healthy, rng: Generator) -> Trace:
    origin = rng.random()
    if origin < 0.15:
        return np.roll(trace.values[:: either_sign(rng)], int(len(trace) * rng.uniform(0.2, 0.8)))
    other = waveforms.red_noise(rng, len(trace)) if origin < 0.65 else waveforms.source(rng, len(trace))
    size = trace.size * (1 if rng.random() < 0.6 else log_uniform(rng, 0.3, 20))
    hiss = rng.choice([0, min(trace.noise, 0.3 * trace.size)]) * rng.standard_normal(len(trace))
    return trace.values.mean() + size * waveforms.standardised(other) + hiss


def _coarse(trace: Healthy, rng: Generator) -> Trace:
    if rng.random() < 0.5:
        # One of the digitiser's higher bits never changes.
        weight = min(max(trace.size * log_uniform(rng, 0.15, 2), 5 * trace.noise), 2 * trace.size)
        bit = np.floor(trace.values / weight + 2 * rng.random()) % 2
        return trace.values + weight * (rng.integers(2) - bit)
    step = max(float(np.ptp(trace.values)) / log_uniform(rng, 1.5, 8), 0.5 * trace.size)
    origin = rng.choice([0, trace.values.min(), step * rng.random()])
    return origin + np.round((trace.values - origin) / step) * step


def _gap(trace: Healthy, rng: Generator) -> Trace:
    return trace.replaced(_interval(rng, trace), np.nan)


def _unknown(trace: Healthy, rng: Generator) -> Trace:
    """An amplifier that integrates, or a stretch stored backwards."""
    if rng.random() < 0.7:
        return waveforms.low_passed(trace.values, len(trace) * log_uniform(rng, 0.01, 1)) * log_uniform(rng, 4, 100)
    span = _interval(rng, trace, 0.35)
    return trace.replaced(span, trace.values[span][::-1])


def _polarity(trace: Healthy, rng: Generator) -> Trace:
    """Reversed before or after an offset was added."""
    return rng.choice([0, 0, 0, 0, 2 * trace.values[:3].mean(), 2 * trace.values.mean()]) - trace.values


def _delay(trace: Healthy, rng: Generator) -> Trace:
    """A trigger that came late or early."""
    lag = max(1, int(len(trace) * log_uniform(rng, 0.006, 0.2)))
    direction = 1 if rng.random() < 0.75 else -1
    modes: tuple[Literal["wrap", "edge", "reflect"], ...] = ("wrap", "edge", "reflect")
    return np.pad(trace.values[::direction], (lag, 0), modes[rng.integers(3)])[: len(trace)][::direction]


def _slow(trace: Healthy, rng: Generator) -> Trace:
    slowed = waveforms.low_passed(trace.values, max(1, len(trace) * log_uniform(rng, 0.008, 0.6)))
    return slowed + rng.choice([0, 0, min(trace.noise, 0.1 * trace.size)]) * trace.hiss(rng)


MAKERS: dict[Fault, Callable[[Healthy, Generator], Trace]] = {
    Fault.JUMP: _jump,
    Fault.DEAD: _dead,
    Fault.STUCK: _stuck,
    Fault.DROPOUT: _dropout,
    Fault.CLIP: _clip,
    Fault.SPIKES: _spikes,
    Fault.NOISE: _noise,
    Fault.DRIFT: _drift,
    Fault.PICKUP: _pickup,
    Fault.GAIN: _gain,
    Fault.FOREIGN: _foreign,
    Fault.COARSE: _coarse,
    Fault.GAP: _gap,
    Fault.UNKNOWN: _unknown,
    Fault.POLARITY: _polarity,
    Fault.DELAY: _delay,
    Fault.SLOW: _slow,
}
