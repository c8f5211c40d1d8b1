"""Ideal signals of the diagnostics that look into the plasma. Each returns (channels, T) in physical units."""

import numpy as np
from numpy.random import Generator

from tdgs_pipeline.simulation.discharge import Discharge, meander
from tdgs_pipeline.simulation.plasma import Response, chords, fan, flux_coordinates, moving_source, observe
from tdgs_pipeline.simulation.waveforms import log_uniform, low_passed

DENSITY = Response(peaking=0.7, floor=0.2, sawteeth=0.15, edge_bursts=0.5, pellets=0.8, mode=0.15, local_changes=0.3)
TEMPERATURE = Response(peaking=1.5, floor=0.1, sawteeth=0.5, edge_bursts=0.6, pellets=-0.5, mode=0.2, local_changes=0.5)
X_RAYS = Response(peaking=2.5, floor=0.05, sawteeth=0.9, edge_bursts=2.0, pellets=0.6, mode=0.6, local_changes=1.0)
RADIATION = Response(peaking=0.5, floor=0.8, sawteeth=0.3, edge_bursts=3.0, pellets=2.0, mode=0.1, local_changes=1.5)


def interferometer(hardware: Generator, rng: Generator, discharge: Discharge, channels: int) -> np.ndarray:
    """Line-integrated density along horizontal chords."""
    return observe(rng, discharge, _horizontal_chords(hardware, channels), DENSITY) * (
        discharge.density * log_uniform(hardware, 1e19, 2e20)
    )


def polarimeter(hardware: Generator, rng: Generator, discharge: Discharge, channels: int) -> np.ndarray:
    """Faraday rotation along horizontal chords: density times the field along the beam, so odd about the axis."""
    points = _horizontal_chords(hardware, channels)
    position = flux_coordinates(discharge, points)
    field_along_beam = position.imag / (np.abs(position) ** 2 + rng.uniform(0.05, 0.5))
    degrees = log_uniform(hardware, 0.5, 10) * hardware.choice([-1, 1])
    return observe(rng, discharge, points, DENSITY, field_along_beam) * (
        degrees * discharge.density * discharge.current
    )


def ece(hardware: Generator, rng: Generator, discharge: Discharge, channels: int) -> np.ndarray:
    """Electron temperature along the midplane, at radii set by equally spaced cyclotron frequencies."""
    inner, outer = hardware.uniform(-0.8, 0.1), hardware.uniform(0.6, 1.0)
    major_radius = 3
    x = 1 / np.linspace(1 / (major_radius + outer), 1 / (major_radius + inner), channels) - major_radius
    return _temperature(rng, discharge, x + 1j * hardware.normal(0, 0.05))


def ece_imaging(hardware: Generator, rng: Generator, discharge: Discharge, channels: int) -> np.ndarray:
    """Electron temperature on a small grid, row by row. Each row has its own antenna and gain."""
    columns = min(8, int(np.ceil(np.sqrt(channels))))
    row, column = np.divmod(np.arange(channels), columns)
    x = hardware.uniform(-0.4, 0.45) + column / columns * hardware.uniform(0.15, 0.45)
    y = (row / row.max() - 0.5) * hardware.uniform(0.2, 0.9)
    row_gains = hardware.lognormal(0, hardware.uniform(0, 0.25), row.max() + 1)
    return _temperature(rng, discharge, x + 1j * y) * row_gains[row, None]


def soft_x_ray(hardware: Generator, rng: Generator, discharge: Discharge, channels: int) -> np.ndarray:
    """Brightness of the hot core, seen by one or more pinhole cameras."""
    points, gains = _cameras(hardware, channels)
    emission = discharge.density ** rng.uniform(1, 2) * discharge.temperature ** rng.uniform(0.5, 1.5)
    brightness = observe(rng, discharge, points, X_RAYS)
    brightness *= emission * np.sqrt(discharge.impurities) + rng.uniform(0, 0.15) * discharge.flash
    return brightness * (gains * log_uniform(hardware, 10, 1e4))


def bolometer(hardware: Generator, rng: Generator, discharge: Discharge, channels: int) -> np.ndarray:
    """Radiation from the bulk, the divertor and a patch at the edge, seen by one or more cameras of slow foils."""
    points, gains = _cameras(hardware, channels)
    power = discharge.density * (0.5 + discharge.heating)
    brightness = observe(rng, discharge, points, RADIATION) * (power * discharge.impurities + discharge.flash)
    divertor = complex(hardware.uniform(-0.5, 0.3), -hardware.uniform(0.7, 1.2))
    edge_patches = 0.8 * np.exp(2j * np.pi * rng.random(rng.integers(0, 3)))
    for centre in (divertor, *edge_patches):
        course = np.exp(rng.uniform(0.1, 0.9) * meander(rng, discharge.time))
        course = power * (course + log_uniform(rng, 0.3, 5) * discharge.edge_bursts) + rng.random() * discharge.flash
        brightness += moving_source(rng, discharge, points, centre) * (course * log_uniform(rng, 0.05, 2))
    return low_passed(brightness, log_uniform(hardware, 0.1, 3)) * (gains * log_uniform(hardware, 1e4, 1e6))


def _horizontal_chords(rng: Generator, channels: int) -> np.ndarray:
    heights = 1j * np.linspace(1, -1, channels) * rng.uniform(0.45, 0.95)
    return chords(heights + 1.1, heights - 1.1)


def _temperature(rng: Generator, discharge: Discharge, places: np.ndarray) -> np.ndarray:
    return observe(rng, discharge, places[:, None], TEMPERATURE) * (discharge.temperature * log_uniform(rng, 300, 8000))


def _cameras(rng: Generator, channels: int) -> tuple[np.ndarray, np.ndarray]:
    """The chords of up to five cameras, and the (N, 1) gain of each chord's camera."""
    count = rng.integers(1, min(5, max(1, channels // 6)) + 1)
    sizes = [len(part) for part in np.array_split(np.arange(channels), count)]
    gains = np.repeat(rng.lognormal(0, rng.uniform(0, 0.4), count), sizes)
    return np.vstack([fan(rng, size) for size in sizes]), gains[:, None]
