"""Random time courses, from which broad arrays and some faults are built."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import lfilter
from scipy.special import expit

Trace = NDArray[np.floating]
_SPLINE = np.array([[-1, 3, -3, 1], [3, -6, 3, 0], [-3, 0, 3, 0], [1, 4, 1, 0]]) / 4


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def either_sign(rng: Generator) -> int:
    return 1 if rng.random() < 0.5 else -1


def standardised(traces: Trace) -> Trace:
    centred = traces - traces.mean(-1, keepdims=True)
    return centred / (centred.std(-1, keepdims=True) + 1e-30)


def noise_level(trace: Trace) -> float:
    """The deviation of white noise, whose second differences have a mean magnitude of twice that."""
    return float(np.abs(np.diff(trace, 2)).mean()) / 2


def low_passed(traces: Trace, samples: float) -> Trace:
    """The response of a first-order filter with this time constant, settled on the first sample."""
    memory = np.exp(-1 / samples)
    return lfilter([1 - memory], [1, -memory], traces - traces[..., :1]) + traces[..., :1]


def wander(rng: Generator, length: int, knots: float, rows: int = 1) -> Trace:
    """(rows, length) smooth curves of about unit size: cubic B-splines on random knots."""
    position = np.linspace(0, knots, length) + rng.random()
    index = position.astype(np.intp)
    u = position - index
    values = rng.standard_normal((rows, index[-1] + 4))
    cubic, square, linear, constant = np.tensordot(_SPLINE, sliding_window_view(values, 4, axis=1), (1, 2))
    return ((cubic[:, index] * u + square[:, index]) * u + linear[:, index]) * u + constant[:, index]


def noise(rng: Generator, length: int, rows: int = 1) -> Trace:
    """(rows, length) stationary noise of unit variance and one random colour: white, red or ringing."""
    white = rng.standard_normal((rows, length + 32))
    colour = rng.random()
    if colour < 0.5:
        return white[:, 32:]
    if colour < 0.8:
        memory = rng.uniform(0.2, 0.93)
        poles = [1, -memory]
    else:
        radius, angle = rng.uniform(0.5, 0.97), rng.uniform(0.3, 3)
        poles = [1, -2 * radius * np.cos(angle), radius**2]
    return standardised(lfilter([1.0], poles, white)[:, 32:])


def red_noise(rng: Generator, length: int) -> Trace:
    if rng.random() < 0.5:
        return wander(rng, length, log_uniform(rng, 1.5, min(60, length / 2)))[0]
    walk = low_passed(rng.standard_normal(length) * (np.arange(length) > 0), log_uniform(rng, length / 150, length))
    return standardised(low_passed(walk, log_uniform(rng, 0.5, length / 50 + 1)) if rng.random() < 0.5 else walk)


def _clock(length: int) -> Trace:
    return np.linspace(0, 1, length)


def discharge(rng: Generator, length: int) -> Trace:
    """Rises from zero, holds a varying level, and may fall again."""
    t = _clock(length)
    rise = expit((t - rng.uniform(-0.05, 0.35)) / log_uniform(rng, 0.001, 0.08))
    fall = expit((rng.uniform(0.6, 1.15) - t) / log_uniform(rng, 0.0005, 0.06))
    return rise * fall * np.exp(rng.uniform(0, 0.5) * wander(rng, length, rng.uniform(1, 10))[0])


def stage(rng: Generator, length: int) -> Trace:
    """1 during one stage of the discharge and else 0, as before the plasma is diverted. It may switch at once."""
    t, start, duration = _clock(length), rng.uniform(-0.15, 0.9), log_uniform(rng, 0.12, 0.8)
    return expit((t - start) / log_uniform(rng, 0.001, 0.05)) * expit(
        (start + duration - t) / log_uniform(rng, 0.001, 0.05)
    )


def bump(rng: Generator, length: int) -> Trace:
    distance = (_clock(length) - rng.random()) / log_uniform(rng, 0.008, 0.25)
    return np.exp(-(np.abs(distance) ** rng.uniform(1, 4)))


def late_rise(rng: Generator, length: int) -> Trace:
    """Quiet at first, then grows until the record ends or nearly so, like a coil that is driven late."""
    start, stop = rng.uniform(0.15, 0.75), rng.uniform(0.8, 1.6)
    return np.sin(rng.uniform(1, 2.4) * np.clip((_clock(length) - start) / (stop - start), 0, 1)) ** rng.uniform(1, 2.5)


def steps(rng: Generator, length: int) -> Trace:
    """Held levels or straight ramps between a few moments, like heating and coil programmes."""
    moments = np.sort(rng.random(rng.integers(2, 9)))
    levels = np.r_[0, rng.random(len(moments))]
    if rng.random() < 0.4:
        return np.interp(_clock(length), moments, levels[:-1])
    return low_passed(levels[np.searchsorted(moments, _clock(length))], log_uniform(rng, 0.2, length / 30))


def bursts(rng: Generator, length: int) -> Trace:
    count = int(log_uniform(rng, 1, 80))
    kicks = np.zeros(length)
    first, last = np.sort(rng.integers(1, length, 2)) if rng.random() < 0.5 else (1, length - 1)
    kicks[rng.integers(first, last + 1, count)] = rng.lognormal(0, 0.5, count)
    response = low_passed(kicks, log_uniform(rng, 0.2, length / (8 * count) + 1))
    return response / response.max()


def phase(rng: Generator, length: int, most_cycles: float) -> Trace:
    """In radians, at a steady or wandering frequency."""
    pace = np.exp(rng.choice([0, 0.05, 0.4]) * wander(rng, length, 2)[0])
    return 2 * np.pi * (rng.random() + log_uniform(rng, 1.5, most_cycles) * np.cumsum(pace) / pace.sum())


def hum(rng: Generator, length: int) -> Trace:
    """A steady tone of about unit amplitude, at times with overtones."""
    angle = np.linspace(0, 2 * np.pi * log_uniform(rng, 7, max(8, length / 2.2)), length) + rng.uniform(0, 6.3)
    if rng.random() < 0.35:
        return (
            np.sin(angle)
            + rng.random() * np.sin(2 * angle + rng.uniform(0, 6.3))
            + rng.random() * np.sin(3 * angle) / 2
        )
    return np.sin(angle)


def periodic(rng: Generator, length: int) -> Trace:
    """A sine, a square wave or a sawtooth."""
    angle = phase(rng, length, min(300, length / 5))
    shape = rng.integers(3)
    return angle / np.pi % 2 - 1 if shape == 0 else np.tanh(8 * np.sin(angle)) if shape == 1 else np.sin(angle)


def activity(rng: Generator, length: int) -> Trace:
    """A positive envelope that peaks at 1, for modes and turbulence that come and go."""
    shape = rng.integers(4)
    if shape == 0:
        return bump(rng, length)
    if shape == 1:
        return np.minimum(discharge(rng, length), 1)
    level = np.maximum(wander(rng, length, rng.uniform(3, 25))[0] + rng.uniform(0, 2), 0) ** 2
    return level / (level.max() + 1e-9)


def broadband(rng: Generator, length: int) -> Trace:
    """Turbulence that channels see alike, steady or coming and going."""
    return noise(rng, length)[0] * (1 if rng.random() < 0.6 else activity(rng, length))


SOURCES: tuple[Callable[[Generator, int], Trace], ...] = (
    red_noise,
    red_noise,
    red_noise,
    discharge,
    bump,
    bump,
    late_rise,
    steps,
    bursts,
    periodic,
    broadband,
)


def source(rng: Generator, length: int) -> Trace:
    """Any one of the time courses above."""
    return SOURCES[rng.integers(len(SOURCES))](rng, length)
