"""Ideal signals of magnetic sensors on the wall. Each returns (channels, T) in physical units."""

import numpy as np
from numpy.random import Generator

from tdgs_pipeline.simulation.discharge import Discharge, meander
from tdgs_pipeline.simulation.waveforms import log_uniform, low_passed


def mirnov(hardware: Generator, rng: Generator, discharge: Discharge, channels: int) -> np.ndarray:
    """The field's rate of change around the wall: rotating modes, bursts and turbulence over the slow equilibrium."""
    samples = len(discharge.time)
    angles = 2 * np.pi * (hardware.random() + np.linspace(0, hardware.uniform(0.3, 1), channels, endpoint=False))
    places = _wall(angles)
    events = discharge.edge_bursts + np.abs(np.gradient(discharge.sawteeth)) + discharge.flash / 3
    envelope = discharge.current * (log_uniform(rng, 0.05, 1) + 2 * events) + discharge.flash / 3

    waves = rng.integers(2, 7)
    turbulence = low_passed(rng.standard_normal((2 * waves, samples)), log_uniform(rng, 0.3, 5)) * envelope
    patterns = np.exp(1j * np.outer(angles, rng.integers(0, 7, waves))) * rng.lognormal(-1, 0.5, waves)
    mode = np.exp(1j * discharge.mode_number * (angles + rng.uniform(0, 0.5) * np.sin(angles)))
    rotating = discharge.mode * discharge.current
    weights = np.column_stack([patterns.real, patterns.imag, mode.real, mode.imag])
    rate = weights @ np.vstack([turbulence, rotating.real, rotating.imag])
    rate *= 1 + hardware.uniform(0, 0.7) * np.cos(angles)[:, None]  # stronger on the outboard side

    slow = np.gradient(_plasma_part(discharge, places, 1j * places / np.abs(places)), axis=1)
    rate += slow * (log_uniform(rng, 0.1, 10) / np.abs(slow).max())
    return rate * (_polarities(hardware, channels) * log_uniform(hardware, 1, 300))


def magnetic_probes(hardware: Generator, rng: Generator, discharge: Discharge, channels: int) -> np.ndarray:
    """The integrated field along one direction at each probe, from the coils, the vessel and the plasma."""
    places, tangents, groups = _wall_groups(hardware, channels)
    turns = hardware.choice([1, 1, -1, 1j, -1j], groups.max() + 1)  # wound backwards, or facing the plasma
    field = _equilibrium(hardware, rng, discharge, places, tangents * turns[groups])
    ripple = np.exp(1j * discharge.mode_number * np.angle(places))[:, None] * (discharge.mode * discharge.current)
    field += log_uniform(rng, 0.0005, 0.03) * ripple.real
    return field * (_polarities(hardware, channels) * log_uniform(hardware, 0.01, 0.5))


def flux_loops(hardware: Generator, rng: Generator, discharge: Discharge, channels: int) -> np.ndarray:
    """The poloidal flux through loops on the wall, which grows with a loop's radius."""
    places, _, _ = _wall_groups(hardware, channels)
    area = (hardware.uniform(1.6, 4) + places.real[:, None]) ** hardware.uniform(0.5, 1.5)
    return _equilibrium(hardware, rng, discharge, places, None) * (
        area * _polarities(hardware, channels) * log_uniform(hardware, 0.003, 1)
    )


def _wall(angles: np.ndarray) -> np.ndarray:
    return 1.3 * np.cos(angles) + 1.9j * np.sin(angles)


def _wall_groups(rng: Generator, channels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sensors in up to four rows along the wall: their places, the wall's direction there, and their row."""
    count = rng.integers(1, min(4, max(1, channels // 3)) + 1)
    groups = np.sort(np.concatenate([np.repeat(np.arange(count), 3), rng.integers(0, count, channels - 3 * count)]))
    arcs = [np.linspace(-1, 1, size) * rng.uniform(0.3, 2.8 / count) for size in np.bincount(groups)]
    angles = np.concatenate(arcs) + 2 * np.pi * (groups / count + rng.integers(2) / 2)
    tangents = _wall(angles + np.pi / 2)
    return _wall(angles), tangents / np.abs(tangents), groups


def _polarities(rng: Generator, channels: int) -> np.ndarray:
    flipped_share = rng.choice([0, 0, 0, 0.5, 1])
    return np.where(rng.random((channels, 1)) < flipped_share, -1.0, 1.0)


def _coupling(places: np.ndarray, directions: np.ndarray | None, filaments: np.ndarray) -> np.ndarray:
    """(N, filaments) field along `directions`, or flux when there are none, of unit currents of finite width."""
    apart = places[:, None] - filaments
    distance_squared = np.abs(apart) ** 2 + 0.1
    if directions is None:
        return 0.5 * np.log1p(9 / distance_squared)
    return (1j * apart * directions.conj()[:, None]).real / distance_squared


def _plasma_part(discharge: Discharge, places: np.ndarray, directions: np.ndarray | None) -> np.ndarray:
    axis = discharge.shape.x + 1j * discharge.shape.y
    current = discharge.current * (1 + 0.01 * (discharge.sawteeth - discharge.edge_bursts))
    return _coupling(places, directions, axis) @ (discharge.knot_weights * current)


def _equilibrium(
    hardware: Generator, rng: Generator, discharge: Discharge, places: np.ndarray, directions: np.ndarray | None
) -> np.ndarray:
    samples = len(discharge.time)
    pairs = hardware.integers(2, 7)
    coils = hardware.uniform(1.15, 1.6, pairs) * _wall(np.pi * hardware.random(pairs))
    solenoid = -1.6 + 1j * np.linspace(-1, 1, 12) * hardware.uniform(1, 2.5)
    imbalance = hardware.normal(1, 0.2, pairs)
    coupling = np.column_stack(
        [
            _coupling(places, directions, solenoid).mean(axis=1) * log_uniform(hardware, 1, 10),
            _coupling(places, directions, coils) + imbalance * _coupling(places, directions, coils.conj()),
        ]
    )
    currents = np.vstack([_coil_current(rng, discharge) for _ in range(pairs + 1)])
    # The vessel's eddy currents delay what the coils do, differently at each sensor.
    delayed = low_passed(currents, samples * log_uniform(hardware, 0.003, 0.1))
    shielded = np.clip(hardware.uniform(0, 0.7) + hardware.uniform(0, 0.3) * np.cos(np.angle(places))[:, None], 0, 1)
    vacuum = np.hstack([coupling * (1 - shielded), coupling * shielded]) @ np.vstack([currents, delayed])
    return _plasma_part(discharge, places, directions) + vacuum * log_uniform(hardware, 0.1, 3)


def _coil_current(rng: Generator, discharge: Discharge) -> np.ndarray:
    """A capacitor bank's swing, a programmed waveform, or feedback that follows the plasma current."""
    time, supply = discharge.time, rng.integers(3)
    if supply == 0:
        elapsed = np.maximum(time - rng.uniform(-0.1, 0.4), 0)
        current = np.sin(elapsed * log_uniform(rng, 3, 20)) * np.exp(-elapsed * rng.uniform(0, 6))
    elif supply == 1:
        corners = rng.integers(3, 9)
        current = np.interp(time, np.sort(rng.random(corners)), np.r_[0, rng.normal(0, 0.7, corners - 2), 0])
    else:
        current = -low_passed(discharge.current, len(time) * 0.01) * (0.5 + 0.1 * meander(rng, time))
    return current * rng.lognormal(0, 0.5)
