"""A random tokamak discharge: everything about it that depends on time.

Time runs from 0 to 1 over the record, and lengths are in units of the vessel's half width.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from tdgs_pipeline.simulation.waveforms import log_uniform, low_passed

KNOTS = 10


class Shape(NamedTuple):
    """The plasma's cross-section at each knot of its slow evolution; every field is (KNOTS,)."""

    x: np.ndarray
    y: np.ndarray
    radius: np.ndarray
    elongation: np.ndarray
    peaking: np.ndarray


@dataclass(frozen=True)
class Discharge:
    """Time courses of order one, each (T,), that a diagnostic weights by what its channels see."""

    time: np.ndarray
    current: np.ndarray
    density: np.ndarray
    temperature: np.ndarray
    heating: np.ndarray
    impurities: np.ndarray
    sawteeth: np.ndarray
    heat_pulses: np.ndarray
    edge_bursts: np.ndarray
    pellets: np.ndarray
    flash: np.ndarray
    mode: np.ndarray  # complex: amplitude and phase of the rotating mode
    mode_number: int
    mode_radius: float
    inversion_radius: float
    shape: Shape
    knot_weights: np.ndarray  # (KNOTS, T): how much of each knot's shape the plasma has


def meander(rng: Generator, time: np.ndarray, most_turns: float = 40) -> np.ndarray:
    """A random course of order one: a few ramps with rounded corners."""
    turns = int(log_uniform(rng, 3, most_turns))
    course = np.interp(time, np.linspace(0, 1, turns), rng.standard_normal(turns))
    return low_passed(course, len(time) / turns * rng.uniform(0.05, 0.6))


def random_discharge(
    rng: Generator, samples: int, *, disruption: bool | None = None, edge_bursts: bool | None = None
) -> Discharge:
    """Draw a discharge. `disruption` and `edge_bursts` force these events on or off; None leaves them to chance."""
    disruption = rng.random() < 0.3 if disruption is None else disruption
    edge_bursts = rng.random() < 0.4 if edge_bursts is None else edge_bursts
    time = np.linspace(0, 1, samples)

    # Many records start after the breakdown, or stop before the end.
    start = rng.uniform(0.01, 0.3) if rng.random() < 0.65 else rng.uniform(-0.5, 0)
    end = rng.uniform(0.6, 0.98) if disruption or rng.random() < 0.65 else rng.uniform(1, 1.5)
    rise, fall = (log_uniform(rng, 0.03, 0.5) * (end - start) for _ in range(2))
    ramp_up = np.sin(np.pi / 2 * np.clip((time - start) / rise, 0, 1))
    if disruption:
        since_end = np.maximum(time - end, 0) / max(log_uniform(rng, 0.002, 0.04), 1 / samples)
        ramp_down, thermal_quench = _decay(since_end), _decay(8 * since_end)
        flash = (since_end > 0) * _decay(2 * since_end)
    else:
        ramp_down, thermal_quench = np.sin(np.pi / 2 * np.clip((end - time) / fall, 0, 1)), np.ones(samples)
        flash = np.zeros(samples)
    alive = ramp_up * ramp_down
    burn_through = (time > start) * _decay(np.abs(time - start) / (0.2 * rise)) * (rng.random() < 0.4)

    heating = low_passed(_heating_steps(rng, time), samples * log_uniform(rng, 0.001, 0.04))
    pellets = _pulses(rng, samples, log_uniform(rng, 1, 15), 0.8) * _phase(rng, time) * (rng.random() < 0.25)
    sawteeth, heat_pulses = _sawteeth(rng, time) * (rng.random() < 0.55)
    bursts = _pulses(rng, samples, log_uniform(rng, 6, min(300, samples / 8)), 0.25) * _phase(rng, time) * edge_bursts

    def vary(most: float) -> np.ndarray:
        return np.exp(log_uniform(rng, most / 15, most) * meander(rng, time))

    # A disruption throws the plasma to its last knot.
    progress = np.clip((time - max(start, 0)) / (min(end, 1) - max(start, 0)), 0, 1) * (KNOTS - 2)
    progress = progress + disruption * (1 - ramp_down)
    return Discharge(
        time=time,
        current=alive * vary(0.15) * (1 + 0.15 * flash),
        density=alive ** rng.uniform(0.4, 1.5) * vary(0.4) * (1 + rng.uniform(-0.15, 0.5) * heating),
        temperature=alive ** rng.uniform(0.7, 2) * vary(0.25) * (1 + rng.uniform(0, 1) * heating) * thermal_quench,
        heating=heating,
        impurities=vary(0.8),
        sawteeth=sawteeth,
        heat_pulses=heat_pulses,
        edge_bursts=bursts,
        pellets=pellets,
        flash=flash * log_uniform(rng, 1, 20) + burn_through * rng.uniform(0, 1.5),
        mode=_rotating_mode(rng, time, locks_at=end if disruption else None) * (rng.random() < 0.45),
        mode_number=int(rng.integers(1, 5)),
        mode_radius=rng.uniform(0.2, 0.8),
        inversion_radius=rng.uniform(0.15, 0.55),
        shape=_random_shape(rng, disruption),
        knot_weights=np.maximum(0, 1 - np.abs(progress - np.arange(KNOTS)[:, None])),
    )


def _decay(elapsed: np.ndarray) -> np.ndarray:
    return np.exp(-np.minimum(elapsed, 40))  # the cap keeps slow subnormal numbers out


def _phase(rng: Generator, time: np.ndarray) -> np.ndarray:
    """A soft gate around the part of the record in which an instability is active."""
    first, last = rng.uniform(-0.3, 0.45), rng.uniform(0.55, 1.3)
    return np.clip(np.minimum(time - first, last - time) / log_uniform(rng, 0.005, 0.2), 0, 1)


def _heating_steps(rng: Generator, time: np.ndarray) -> np.ndarray:
    switches = np.sort(rng.random(rng.integers(0, 7)))
    power = rng.random(len(switches) + 1)[np.searchsorted(switches, time)]
    if rng.random() < 0.15:
        power *= np.where(time * log_uniform(rng, 4, 40) % 1 < 0.5, 1, rng.random())
    return power


def _pulses(rng: Generator, samples: int, count: float, longest: float) -> np.ndarray:
    """About `count` unequal pulses of height near one, each decaying over at most `longest` of their spacing."""
    spacing = samples / count
    gaps = spacing * rng.lognormal(0, rng.uniform(0.02, 0.6), int(2 * count) + 2)
    onsets = (np.cumsum(gaps) - gaps[0] * rng.random()).astype(int)
    onsets = onsets[onsets < samples]
    kicks = np.zeros(samples)
    kicks[onsets] = rng.lognormal(0, rng.uniform(0.05, 0.5), len(onsets))
    memory = np.exp(-1 / (spacing * log_uniform(rng, longest / 12, longest)))
    return lfilter([1], [1, -memory], kicks + 1e-20)


def _sawteeth(rng: Generator, time: np.ndarray) -> np.ndarray:
    """The core's slow rise and sudden crash, and the delayed pulse that each crash sends outward."""
    samples = len(time)
    period = log_uniform(rng, max(5, samples / 400), samples / 5)
    cycle = np.cumsum(np.exp(0.2 * meander(rng, time)) / period) % 1
    core = (cycle ** rng.uniform(0.5, 1) - 0.5) * _phase(rng, time)
    return np.stack([core, -low_passed(core, period * rng.uniform(0.02, 0.3))])


def _rotating_mode(rng: Generator, time: np.ndarray, locks_at: float | None) -> np.ndarray:
    samples = len(time)
    frequency = log_uniform(rng, 8 / samples, 0.25) * np.exp(log_uniform(rng, 0.01, 0.3) * meander(rng, time))
    amplitude = _phase(rng, time) * np.exp(0.5 * meander(rng, time))
    if locks_at is not None:
        rotating = np.clip((locks_at - time) / rng.uniform(0.03, 0.3), 0, 1)
        frequency, amplitude = frequency * rotating, amplitude + (1 - rotating)
    return amplitude * np.exp(2j * np.pi * np.cumsum(frequency))


def _random_shape(rng: Generator, disruption: bool) -> Shape:
    def walk(most: float) -> np.ndarray:
        path = np.cumsum(rng.standard_normal(KNOTS))
        return (path - path.mean()) * log_uniform(rng, most / 20, most)

    x, y = rng.normal(0, 0.05) + walk(0.06), rng.normal(0, 0.08) + walk(0.1)
    radius = rng.uniform(0.75, 1) * np.exp(walk(0.05))
    radius[0] *= rng.uniform(0.6, 1)
    if disruption:
        x[-1] -= rng.uniform(0, 0.4)
        y[-1] += rng.uniform(-0.8, 0.8)
    return Shape(x, y, radius, rng.uniform(1, 1.7) * np.exp(walk(0.05)), log_uniform(rng, 0.6, 1.8) * np.exp(walk(0.2)))
