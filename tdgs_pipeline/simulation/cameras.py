"""Large arrays of several cameras, which see a few bright regions of the plasma in very different proportions."""

import numpy as np
from numpy.random import Generator

from tdgs_pipeline.simulation import waveforms
from tdgs_pipeline.simulation.broad import Geometry, terminal_flash
from tdgs_pipeline.simulation.electronics import Electronics, any_wiring, supply_hum
from tdgs_pipeline.simulation.waveforms import Trace, log_uniform, wander


def camera_array(rng: Generator, channels: int, samples: int) -> Trace:
    """(N, T) healthy signals. Half a camera may be dark in one stage of the discharge and bright in another."""
    geometry = Geometry.draw(rng, channels, cameras=int(rng.integers(1, channels // 16 + 1)))
    flicker = log_uniform(rng, 0.01, 0.2) * waveforms.noise(rng, samples)[0] + rng.uniform(
        0, 0.4
    ) * waveforms.red_noise(rng, samples)
    main = waveforms.discharge(rng, samples) if rng.random() < 0.6 else np.ones(samples)
    stages = [waveforms.stage(rng, samples) for _ in range(rng.integers(1, 4))]
    courses = [1 - stages[0] if rng.random() < 0.7 else 1, *stages, waveforms.activity(rng, samples)]
    signals, cycles = np.zeros((channels, samples)), rng.uniform(0.5, 2)
    common = np.exp(rng.uniform(0, 0.7) * geometry.smooth(cycles)) * geometry.fading() ** rng.random()
    for course in courses:
        profile = (
            common * np.exp(rng.uniform(0.1, 0.7) * geometry.smooth(cycles)) * geometry.fading() ** rng.uniform(0, 0.9)
        )
        peaks = np.ones((channels, 1))
        for _ in range(rng.integers(3)):
            path = log_uniform(rng, 0.01, 0.2) * wander(rng, samples, rng.uniform(1, 5))[0]
            peaks = peaks + log_uniform(rng, 0.3, 5) * geometry.narrow(path, fewest_rows=0.5)
        variation = np.exp(flicker + rng.uniform(0, 0.3) * waveforms.red_noise(rng, samples))
        signals += rng.lognormal(0, 0.7) * profile[:, None] * peaks * (main * course * variation)
    if rng.random() < 0.5:
        signals += terminal_flash(geometry, samples) * signals.mean(1, keepdims=True)
    if rng.random() < 0.5:
        signals += supply_hum(signals.std(1, keepdims=True) + 1e-12, geometry.camera, samples, rng)
    electronics = Electronics(log_uniform(rng, 0.01, 0.15), rng.uniform(0.6, 1.2), 0.1, log_uniform(rng, 0.02, 0.2))
    recorded = electronics.record(signals, geometry.camera, rng, rng)
    return any_wiring(recorded, geometry.camera, rng) if rng.random() < 0.6 else recorded
