"""Broad random arrays: healthy channels that differ in every way we can think of.

The breadth of healthy behaviour, not its realism, decides how a model does on real shots.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from tdgs_pipeline.simulation import waveforms
from tdgs_pipeline.simulation.electronics import Electronics, any_recording
from tdgs_pipeline.simulation.waveforms import Trace, either_sign, log_uniform, wander


@dataclass(frozen=True)
class Geometry:
    """Rows in consecutive cameras. `place` runs from 0 to 1 across each camera, which has `size` rows."""

    rng: Generator
    camera: NDArray[np.intp]
    place: Trace
    size: NDArray[np.intp]

    @classmethod
    def draw(cls, rng: Generator, channels: int, cameras: int | None = None) -> "Geometry":
        if cameras is None:
            cameras = 1 if rng.random() < 0.35 else int(rng.integers(1, min(6, max(1, channels // 4)) + 1))
        sizes = 3 + rng.multinomial(max(0, channels - 3 * cameras), rng.dirichlet(np.full(cameras, 6.0)))
        camera = np.repeat(np.arange(cameras), sizes)[:channels]
        return cls(rng, camera, np.concatenate([np.linspace(0, 1, size) for size in sizes])[:channels], sizes[camera])

    def per_camera(self, low: float, high: float) -> Trace:
        return self.rng.uniform(low, high, self.camera[-1] + 1)[self.camera]

    def smooth(self, cycles: float) -> Trace:
        """A profile of about unit size, different in each camera."""
        waves = [np.cos(self.per_camera(0, 6.3 * cycles) * self.place + self.per_camera(0, 6.3)) for _ in range(2)]
        return waves[0] + waves[1]

    def seen_by_some(self) -> Trace:
        chosen = self.per_camera(0, 1)
        return np.where((chosen > 0.5) | (chosen == chosen.max()), chosen / chosen.max(), 0)

    def fading(self) -> Trace:
        """A factor that falls smoothly toward one end of some cameras, whose last chords miss the plasma."""
        place = np.where(self.per_camera(0, 1) < 0.5, self.place, 1 - self.place)
        depth = np.minimum(self.per_camera(-2, 4.5).clip(0), 0.45 * self.size)
        return np.exp(-depth * np.sin(np.pi / 2 * place ** self.per_camera(0.8, 2.5)) ** 2)

    def narrow(self, path: Trace, fewest_rows: float = 1) -> Trace:
        """(N, T) view of a source whose position follows `path`. It is a few rows wide, or fills part of a camera."""
        width = log_uniform(self.rng, fewest_rows, 4) / self.size
        if self.rng.random() < 0.3:
            width = np.maximum(self.per_camera(0.1, 0.6), 1 / self.size)
        centre = self.per_camera(0, 1)[:, None] + self.per_camera(-1, 1)[:, None] * path
        distance = ((self.place[:, None] - centre) / width[:, None]).astype(np.float32)
        return self.seen_by_some()[:, None] * np.exp(-np.minimum(distance**2, 50))


Family = Callable[[Geometry, int], Trace]


def broad_array(
    rng: Generator, channels: int | None = None, samples: int | None = None, family: Family | None = None
) -> Trace:
    """(N, T) healthy signals: random sources, seen through random geometry and random electronics."""
    channels = channels or int(log_uniform(rng, 3, 9) if rng.random() < 0.2 else log_uniform(rng, 8, 130))
    samples = samples or int(log_uniform(rng, 100, 400) if rng.random() < 0.4 else log_uniform(rng, 400, 5000))
    geometry = Geometry.draw(rng, channels)
    families = (_emission, _fields, _modes, _one_shape, flat_top)
    family = family or families[rng.choice(len(families), p=(0.5, 0.27, 0.1, 0.06, 0.07))]
    signals = family(geometry, samples)
    if rng.random() < 0.25:
        signals += _impulses(geometry, samples) * signals.std(1, keepdims=True)
    if rng.random() < 0.5:
        signals *= np.exp(geometry.per_camera(-1, 1) * rng.uniform(0, 1.5))[:, None]
    if rng.random() < 0.25:
        signals *= geometry.fading()[:, None]
    if rng.random() < 0.04:
        # Chords on both sides of a symmetric plasma.
        signals = signals + rng.choice([1, rng.uniform(0.7, 1)]) * signals[::-1]
    return any_recording(signals, geometry.camera, rng)


def voltage_array(rng: Generator, channels: int, samples: int) -> Trace:
    """(N, T) raw voltages of pickup coils: quiet, then restless while the plasma lasts, with a few huge impulses."""
    geometry = Geometry.draw(rng, channels)
    duration = log_uniform(rng, 0.15, 0.9)
    elapsed = (np.linspace(0, 1, samples) - rng.uniform(0, 1 - duration)) / duration
    with_plasma = np.sin(np.pi * elapsed.clip(0, 1) ** log_uniform(rng, 0.4, 2)) ** rng.uniform(0.3, 2)
    signals = np.zeros((channels, samples))
    for _ in range(rng.integers(1, 4)):
        count = int(rng.integers(2, 7))
        weights = np.stack([rng.normal() + geometry.smooth(rng.uniform(0.5, 3)) for _ in range(count)], 1)
        restless = weights @ waveforms.noise(rng, samples, count) / np.sqrt(2 * count)
        restless += log_uniform(rng, 0.05, 0.7) * waveforms.noise(rng, samples, channels)
        size = rng.lognormal(0, 0.6) * np.exp(rng.uniform(0.1, 0.9) * geometry.smooth(1.2))[:, None]
        signals += size * restless * (with_plasma * (0.15 + waveforms.activity(rng, samples)))
    size = np.median(signals.std(1)) / np.sqrt(duration)
    slow = waveforms.low_passed(_fields(geometry, samples), samples * 0.01) * np.clip(20 * elapsed + 1, 0, 1)
    signals += log_uniform(rng, 0.1, 3) * size * slow / (np.median(slow.std(1)) + 1e-30)
    if rng.random() < 0.8:
        signals += log_uniform(rng, 0.3, 5) * size * _impulses(geometry, samples, widest=6)
    electronics = Electronics(log_uniform(rng, 0.01, 0.2), 0.5, 0.03, log_uniform(rng, 0.02, 0.3))
    return electronics.record(signals, geometry.camera, rng, rng)


def coil_array(rng: Generator, channels: int, samples: int) -> Trace:
    """(N, T) quiet, smooth magnetic sensors, of which a few see a coil that the others do not."""
    geometry = Geometry.draw(rng, channels)
    signals = waveforms.low_passed(_fields(geometry, samples), samples * log_uniform(rng, 0.002, 0.05))
    signals += _near_a_coil(geometry, samples) * np.median(signals.std(1))
    electronics = Electronics(log_uniform(rng, 1e-4, 0.01), 0.4, 0.03, log_uniform(rng, 0.005, 0.1))
    return electronics.record(signals, geometry.camera, rng, rng)


def idle_array(rng: Generator, channels: int, samples: int) -> Trace:
    """(N, T) record of a shot without plasma: each channel's own noise, offset and drift."""
    signals = waveforms.noise(rng, samples, channels)
    if rng.random() < 0.15:
        signals = signals.cumsum(1)
    if rng.random() < 0.3:
        signals += log_uniform(rng, 0.1, 2) * wander(rng, samples, log_uniform(rng, 1, 10), channels)
    if rng.random() < 0.25:
        hum = np.sin(log_uniform(rng, 60 / samples, 3) * np.arange(samples))
        signals += rng.uniform(0, 0.7) * rng.uniform(0.3, 1, (channels, 1)) * hum
    signals *= rng.lognormal(0, rng.uniform(0, 0.7), (channels, 1))
    signals += rng.choice([0, 1, 30]) * rng.standard_normal((channels, 1))
    return np.round(signals / rng.uniform(0.3, 3)) if rng.random() < 0.25 else signals


def _emission(geometry: Geometry, samples: int) -> Trace:
    """Positive signals with a peaked profile and local sources, as chords and radiometers see."""
    rng = geometry.rng
    main = waveforms.discharge(rng, samples) if rng.random() < 0.75 else np.exp(0.5 * waveforms.red_noise(rng, samples))
    if rng.random() < 0.07:
        # An alternating current makes one plasma after another.
        main = main * np.sin(waveforms.phase(rng, samples, 20)).clip(0) ** rng.uniform(0.3, 1)
    count = int(log_uniform(rng, 1, 14))
    courses = np.stack([waveforms.source(rng, samples) for _ in range(count)])
    courses /= np.abs(courses).max(1, keepdims=True) + 1e-9
    strengths = log_uniform(rng, 0.1, 1.5) * rng.lognormal(0, 0.8, count) / np.sqrt(count)
    weights = np.stack([rng.normal() + geometry.smooth(rng.uniform(0.3, 2)) * rng.random() for _ in range(count)], 1)
    modulation = (weights * strengths) @ courses
    profile = np.exp(rng.uniform(0, 1) * geometry.smooth(rng.uniform(0.3, 1.3)))[:, None]
    signals = profile * main * (modulation + np.sqrt(modulation**2 + 1))
    for _ in range(rng.choice([0, 0, 0, 1, 2, 3])):
        signals *= _other_stage(geometry, samples)
    for _ in range(rng.choice([0, 0, 1, 2, 3, 5])):
        moves = rng.random() < 0.6
        path = log_uniform(rng, 0.03, 0.5) * wander(rng, samples, rng.uniform(1, 6))[0] if moves else np.zeros(1)
        course = (waveforms.bump, waveforms.activity, waveforms.stage)[rng.integers(3)](rng, samples)
        course = course * (main if rng.random() < 0.6 else main.mean())
        signals += log_uniform(rng, 0.1, 4) * geometry.narrow(path) * course * profile
    if rng.random() < 0.3:
        signals += terminal_flash(geometry, samples) * profile
    return signals


def _other_stage(geometry: Geometry, samples: int) -> Trace:
    """A factor: for a time the plasma has another shape, which brightens some parts of each camera and dims others."""
    rng = geometry.rng
    profile = rng.normal(0, 0.5) + geometry.per_camera(-0.5, 0.5) + 0.7 * geometry.smooth(rng.uniform(0.3, 1.5))
    return 1 + np.expm1(log_uniform(rng, 0.25, 1.5) * profile)[:, None] * waveforms.stage(rng, samples)


def terminal_flash(geometry: Geometry, samples: int) -> Trace:
    """A brief, huge emission at the record's start or end, as at breakdown or a disruption."""
    rng = geometry.rng
    moment = (samples - 1) * rng.choice([1, 1, rng.uniform(0.6, 1), rng.uniform(0, 0.1)])
    flash = np.exp(-np.minimum(((np.arange(samples) - moment) / log_uniform(rng, 0.5, samples / 60 + 1)) ** 2, 50))
    return log_uniform(rng, 0.5, 25) * np.exp(rng.uniform(0.1, 0.9) * geometry.smooth(1.5))[:, None] * flash


def _fields(geometry: Geometry, samples: int) -> Trace:
    """Sums of sources with weights of either sign, as magnetic sensors see."""
    rng = geometry.rng
    count = int(log_uniform(rng, 2, 25))
    courses = waveforms.standardised(np.stack([waveforms.source(rng, samples) for _ in range(count)]))
    if rng.random() < 0.5:
        courses = waveforms.low_passed(courses, samples * log_uniform(rng, 0.005, 0.2))
        courses = (courses - courses[:, :1]) / (courses.std(1, keepdims=True) + 1e-9)
    if rng.random() < 0.4:
        courses *= np.clip((np.linspace(0, 1, samples) - rng.uniform(0, 0.4, (count, 1))) * rng.uniform(3, 30), 0, 1)
    variety, cycles = log_uniform(rng, 0.03, 1.5), rng.uniform(0.3, 1.5)
    weights = np.stack([geometry.per_camera(-1.5, 1.5) + variety * geometry.smooth(cycles) for _ in range(count)], 1)
    weights += log_uniform(rng, 0.003, 0.25) * rng.standard_normal(weights.shape)
    if rng.random() < 0.3:
        # Sensors at mirrored places see one source alike, and unlike the rows beside them.
        weights[:, rng.integers(min(count, 4))] += rng.uniform(0.2, 1) * (geometry.smooth(3) > rng.uniform(0, 1))
    signals = (weights * np.arange(1, count + 1) ** -rng.uniform(0.3, 2)) @ courses
    # No sensor sits so exactly on a null that it sees next to nothing.
    size = signals.std(1, keepdims=True) + 1e-9
    signals *= (np.median(size) / size) ** rng.uniform(0.3, 0.8)
    for _ in range(rng.choice([0, 0, 1, 2])):
        local = geometry.narrow(np.zeros(1)) * waveforms.source(rng, samples)
        signals += either_sign(rng) * log_uniform(rng, 0.03, 0.8) * np.median(size) * local
    if len(signals) >= 12 and rng.random() < 0.35:
        # The plasma current itself, which the nearest sensors see far better, and which may end at once.
        distance = (geometry.place - geometry.per_camera(0.1, 0.9)) / np.maximum(
            geometry.per_camera(0.1, 0.4), 1.5 / geometry.size
        )
        current = waveforms.stage(rng, samples) * np.exp(0.5 * wander(rng, samples, rng.uniform(2, 12))[0])
        nearness = geometry.seen_by_some() * np.exp(-(distance**2))
        signals += either_sign(rng) * log_uniform(rng, 0.5, 6) * np.median(size) * nearness[:, None] * current
    if len(signals) >= 6 and rng.random() < 0.4:
        signals += _near_a_coil(geometry, samples) * np.median(size)
    return np.gradient(signals, axis=1) if rng.random() < 0.12 else signals


def _near_a_coil(geometry: Geometry, samples: int) -> Trace:
    """A smooth source that few sensors see, in mirrored pairs that see it almost alike."""
    rng, channels = geometry.rng, len(geometry.place)
    pairs = int(rng.integers(1, min(4, channels // 4) + 1))
    half = rng.uniform(0.2, 1, pairs)
    weights = np.zeros(channels)
    weights[: 2 * pairs] = np.r_[half, half[::-1]] * rng.lognormal(0, log_uniform(rng, 0.005, 0.2), 2 * pairs)
    weights = np.roll(weights, rng.integers(channels)) if rng.random() < 0.7 else rng.permutation(weights)
    course = (waveforms.late_rise, waveforms.late_rise, waveforms.bump, waveforms.steps)[rng.integers(4)](rng, samples)
    course = waveforms.low_passed(course, samples * log_uniform(rng, 0.01, 0.1))
    return either_sign(rng) * log_uniform(rng, 0.5, 6) * weights[:, None] * course


def _modes(geometry: Geometry, samples: int) -> Trace:
    """Travelling waves that come and go, over an optional slow signal."""
    rng = geometry.rng
    signals = np.zeros((len(geometry.place), samples))
    for _ in range(rng.integers(1, 5)):
        angle = waveforms.phase(rng, samples, samples / 3)
        envelope = rng.lognormal(0, 0.5) * (waveforms.activity(rng, samples) if rng.random() < 0.85 else 1)
        lag = 2 * np.pi * rng.uniform(0, 4) * geometry.place * (1 - 1 / geometry.size) + geometry.per_camera(0, 6.3)
        size = np.exp(rng.uniform(0, 0.5) * geometry.smooth(1))[:, None]
        signals += size * np.c_[np.cos(lag), np.sin(lag)] @ (np.stack([np.cos(angle), np.sin(angle)]) * envelope)
    if rng.random() < 0.4:
        slow = _fields(geometry, samples)
        signals += slow * log_uniform(rng, 0.1, 3) * signals.std() / (slow.std() + 1e-30)
    return signals


def _one_shape(geometry: Geometry, samples: int) -> Trace:
    """One time course in every channel, perhaps arriving a little later in each."""
    rng = geometry.rng
    course = waveforms.standardised(waveforms.source(rng, samples))
    for _ in range(rng.integers(3)):
        course += log_uniform(rng, 0.1, 1) * waveforms.standardised(waveforms.source(rng, samples))
    delays = (geometry.place * samples * rng.choice([0, 0, 0.005, 0.03])).astype(np.intp)
    delayed = course[np.maximum(np.arange(samples) - delays[:, None], 0)]
    return (delayed + rng.choice([0, 2, 10])) * np.exp(rng.uniform(0, 0.4) * geometry.smooth(1))[:, None]


def flat_top(geometry: Geometry, samples: int) -> Trace:
    """A short window on a steady plasma: a profile of levels, and fluctuations that many channels barely show."""
    rng = geometry.rng
    levels = np.exp(rng.uniform(0.2, 1.2) * geometry.smooth(rng.uniform(0.3, 1)))[:, None]
    shared = (_fields, _modes, _emission)[rng.integers(3)](geometry, samples)
    shared = waveforms.standardised(shared) * np.exp(rng.uniform(0, 1) * geometry.smooth(1.2))[:, None]
    shared *= log_uniform(rng, 0.6, 3) / (np.quantile(shared.std(1), 0.8) + 1e-9)
    hiss = waveforms.noise(rng, samples, len(levels) + 1)
    hiss = hiss[1:] + rng.choice([0, 0.5]) * hiss[:-1]
    if rng.random() < 0.3:
        # Counting noise has a long upper tail.
        hiss += rng.uniform(0.05, 0.2) * (hiss**2 - 1)
    return levels + log_uniform(rng, 0.005, 0.6) * levels ** rng.uniform(0.2, 1) * (shared + hiss)


def _impulses(geometry: Geometry, samples: int, widest: float = np.inf) -> Trace:
    """A few sharp events that reach all channels at once, each with a size and shape of its own."""
    rng = geometry.rng
    events = np.zeros((len(geometry.place), samples))
    strength = log_uniform(rng, 0.5, 8) * (samples / 200) ** 0.4
    for _ in range(rng.integers(1, 7)):
        width = int(log_uniform(rng, 1, min(widest, samples / 100 + 2)))
        start = rng.integers(samples - width)
        ringing = rng.standard_normal(width) + rng.uniform(0, 1) * rng.standard_normal((len(events), width))
        size = strength * rng.lognormal(0, 0.7) * np.exp(rng.uniform(0.2, 1) * geometry.smooth(1.5))
        size *= rng.lognormal(0, rng.choice([0, 0, 0.7]), len(size))
        events[:, start : start + width] += size[:, None] * ringing * np.exp(-np.linspace(0, 3, width))
    return events
