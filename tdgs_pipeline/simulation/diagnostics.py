"""Healthy signals of physical diagnostics, by name."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from tdgs_pipeline.simulation import magnetics, profile_diagnostics
from tdgs_pipeline.simulation.discharge import Discharge, random_discharge
from tdgs_pipeline.simulation.electronics import Electronics
from tdgs_pipeline.simulation.waveforms import log_uniform


@dataclass(frozen=True)
class Diagnostic:
    """One kind of instrument. A call records a random discharge with it."""

    ideal: Callable[[Generator, Generator, Discharge, int], np.ndarray]
    channel_range: tuple[int, int]
    noise_range: tuple[float, float]
    gain_scatter: float

    def __call__(
        self,
        rng: Generator,
        channels: int | None = None,
        samples: int | None = None,
        *,
        disruption: bool | None = None,
        edge_bursts: bool | None = None,
        hardware: Generator | None = None,
    ) -> np.ndarray:
        """Return healthy (channels, samples) signals in physical units. Whatever is None is drawn at random.

        `hardware` draws the instrument itself (geometry, gains, noise levels), and `rng` the discharge. Calls whose
        `hardware` is seeded alike give shots of one instrument.
        """
        hardware = hardware or rng
        channels = channels or round(log_uniform(hardware, *self.channel_range))
        samples = samples or round(log_uniform(rng, 200, 3000))
        discharge = random_discharge(rng, samples, disruption=disruption, edge_bursts=edge_bursts)
        ideal = self.ideal(hardware, rng, discharge, channels)
        noise, scatter = log_uniform(hardware, *self.noise_range), self.gain_scatter * log_uniform(hardware, 0.1, 1)
        electronics = Electronics(noise=noise, most_noise=0.4, drift=0.03, gain_scatter=scatter)
        return electronics.record(ideal, np.zeros(channels, np.intp), hardware, rng)


DIAGNOSTICS: dict[str, Diagnostic] = {
    "interferometer": Diagnostic(profile_diagnostics.interferometer, (11, 11), (0.001, 0.08), 0.05),
    "polarimeter": Diagnostic(profile_diagnostics.polarimeter, (11, 11), (0.005, 0.2), 0.08),
    "ece": Diagnostic(profile_diagnostics.ece, (12, 64), (0.005, 0.2), 0.2),
    "ece_imaging": Diagnostic(profile_diagnostics.ece_imaging, (16, 64), (0.02, 0.35), 0.25),
    "soft_x_ray": Diagnostic(profile_diagnostics.soft_x_ray, (10, 64), (0.002, 0.3), 0.15),
    "bolometer": Diagnostic(profile_diagnostics.bolometer, (12, 80), (0.002, 0.25), 0.15),
    "mirnov": Diagnostic(magnetics.mirnov, (8, 40), (0.01, 0.3), 0.2),
    "magnetic_probes": Diagnostic(magnetics.magnetic_probes, (8, 64), (0.0001, 0.03), 0.1),
    "flux_loops": Diagnostic(magnetics.flux_loops, (6, 32), (0.0001, 0.01), 0.05),
}
