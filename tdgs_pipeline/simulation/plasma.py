"""What a discharge looks like from a set of sightlines: profiles in space times its courses in time.

A sightline is a row of points x + iy in the poloidal plane: `points` is complex (N, P), and P = 1 for a local view.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from tdgs_pipeline.simulation.discharge import KNOTS, Discharge, meander
from tdgs_pipeline.simulation.waveforms import log_uniform

POINTS_PER_CHORD = 20


@dataclass(frozen=True)
class Response:
    """How peaked a quantity's profile is, and the largest relative change that each event makes in it."""

    peaking: float
    floor: float
    sawteeth: float
    edge_bursts: float
    pellets: float
    mode: float
    local_changes: float


def chords(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Points along straight lines."""
    return starts[:, None] + (ends - starts)[:, None] * np.linspace(0, 1, POINTS_PER_CHORD)


def fan(rng: Generator, channels: int) -> np.ndarray:
    """The chords of one pinhole camera at a random place on the wall."""
    pinhole = rng.uniform(1.3, 1.8) * np.exp(2j * np.pi * rng.random())
    angles = rng.normal(0, 0.08) + np.linspace(-1, 1, channels) * rng.uniform(0.25, 0.65) * rng.choice([-1, 1])
    direction = -pinhole / abs(pinhole) * np.exp(1j * angles)
    return chords(pinhole + 0.2 * direction, pinhole + 2.8 * direction)


def flux_coordinates(discharge: Discharge, points: np.ndarray) -> np.ndarray:
    """(N, P, KNOTS) positions whose modulus is the normalised radius and whose argument is the poloidal angle."""
    shape, points = discharge.shape, points[..., None]
    return (points.real - shape.x + 1j * (points.imag - shape.y) / shape.elongation) / shape.radius


def bump(distance: np.ndarray, width: float) -> np.ndarray:
    return np.exp(-np.minimum((distance / width) ** 2, 40))


def observe(
    rng: Generator, discharge: Discharge, points: np.ndarray, response: Response, weight: np.ndarray | float = 1.0
) -> np.ndarray:
    """The (N, T) mean along each sightline of a quantity that is one on the axis; `weight` is (N, P, KNOTS)."""
    position = flux_coordinates(discharge, points)
    radius = np.abs(position)
    inside = np.maximum(1 - radius**2, 0) ** (response.peaking * discharge.shape.peaking)
    floor = log_uniform(rng, response.floor / 10, response.floor)
    profile = (inside + floor / (1 + radius**4)) * weight

    # Perturbations are small, so one knot's geometry serves for them all.
    middle = KNOTS // 2
    position, radius, local = position[..., middle], radius[..., middle], profile[..., middle]

    def size(most: float) -> float:
        return most * log_uniform(rng, 0.1, 1)

    inversion, sawtooth_size = discharge.inversion_radius, size(response.sawteeth)
    island = size(response.mode) * bump(radius - discharge.mode_radius, rng.uniform(0.1, 0.3))
    if discharge.mode_number > 1:  # a tearing mode changes sign across its resonant surface
        island = island * np.tanh((radius - discharge.mode_radius) / 0.05)
    island = island * np.exp(1j * discharge.mode_number * np.angle(position))
    perturbations = [
        (sawtooth_size * np.maximum(1 - (radius / inversion) ** 2, 0), discharge.sawteeth),
        (sawtooth_size * 0.6 * bump(radius - 1.5 * inversion, 0.4 * inversion), discharge.heat_pulses),
        (size(response.edge_bursts) * bump(radius - 1, 0.3) * np.tanh((radius - 0.95) / 0.05), discharge.edge_bursts),
        (size(response.pellets) * (0.3 + bump(radius - rng.uniform(0.4, 0.9), 0.25)), discharge.pellets),
        (size(response.local_changes) * bump(radius - rng.uniform(0, 0.6), 0.25), discharge.heating),
        (size(response.local_changes) * bump(radius - rng.random(), 0.3) / 3, meander(rng, discharge.time, 100)),
        (island.real, discharge.mode.real),
        (island.imag, discharge.mode.imag),
    ]
    weights = np.column_stack([profile.mean(axis=1), *((local * where).mean(axis=1) for where, _ in perturbations)])
    return weights @ np.vstack([discharge.knot_weights, *(when for _, when in perturbations)])


def moving_source(rng: Generator, discharge: Discharge, points: np.ndarray, centre: complex) -> np.ndarray:
    """The (N, T) view, at most one, of a small radiating region that wanders about `centre`, like a strike point."""
    steps = rng.standard_normal(KNOTS) + 1j * rng.standard_normal(KNOTS)
    path = centre + np.cumsum(steps) * log_uniform(rng, 0.005, 0.1)
    view = bump(np.abs(points[..., None] - path), rng.uniform(0.1, 0.35)).mean(axis=1)
    return view / max(view.max(), 0.01) @ discharge.knot_weights
