"""The mix of simulated shots that models learn from."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from tdgs_pipeline.core.labels import UNKNOWN
from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.simulation.broad import broad_array, idle_array
from tdgs_pipeline.simulation.diagnostics import DIAGNOSTICS
from tdgs_pipeline.simulation.faults import Planted, plant_faults
from tdgs_pipeline.simulation.waveforms import Trace, log_uniform
from tdgs_pipeline.training.examples import TrainingShot

# Shares of the cases, or of those of their kind.
_PHYSICAL_SHARE, _WINDOWED_SHARE = 0.25, 0.15
_LONG_SHARE, _SHORT_SHARE, _LONG = 0.05, 0.025, 5000
_IDLE_SHARE, _MOSTLY_DEAD_SHARE, _RAGGED_SHARE = 0.025, 0.02, 0.03


def healthy_array(rng: Generator) -> Trace:
    channels = samples = None
    size = rng.random()
    if size < _LONG_SHARE:
        channels, samples = int(log_uniform(rng, 4, 24)), int(log_uniform(rng, _LONG, 60_000))
        if rng.random() < 0.08:
            channels, samples = min(channels, 11), 5 * samples
    elif size < _LONG_SHARE + _SHORT_SHARE:
        channels, samples = int(log_uniform(rng, 3, 40)), int(log_uniform(rng, 40, 130))
    if rng.random() < _PHYSICAL_SHARE:
        signals = list(DIAGNOSTICS.values())[rng.integers(len(DIAGNOSTICS))](rng, channels, samples)
        if rng.random() < _WINDOWED_SHARE:
            start = int(signals.shape[1] * rng.uniform(0.1, 0.45))
            return signals[:, start : start + max(36, int(signals.shape[1] * rng.uniform(0.2, 0.5)))]
        return signals
    return broad_array(rng, channels, samples)


def simulated_case(rng: Generator) -> TrainingShot:
    if rng.random() < _IDLE_SHARE:
        idle = idle_array(rng, int(log_uniform(rng, 3, 64)), int(log_uniform(rng, 60, 12_000)))
        planted = plant_faults(idle, rng, share=rng.choice([0, 0.1]))
        return replace(TrainingShot.of_planted(planted), labels=np.full(len(idle), UNKNOWN, np.int8), has_signal=False)
    signals = healthy_array(rng)
    planted = _with_faults((signals / np.abs(signals).max()).astype(np.float32), rng)
    if rng.random() < _RAGGED_SHARE:
        # Records that start late or end early are healthy.
        for row in np.flatnonzero((rng.random(len(signals)) < 0.2) & ~planted.incorrect):
            cut = int(signals.shape[1] * log_uniform(rng, 0.02, 0.45)) + 1
            planted.signals[row, slice(cut) if rng.random() < 0.3 else slice(-cut, None)] = np.nan
    return TrainingShot.of_planted(planted)


def _with_faults(signals: Trace, rng: Generator) -> Planted:
    channels, samples = signals.shape
    if channels >= 10 and rng.random() < _MOSTLY_DEAD_SHARE:
        # Whole cameras switched off must not pass for a shot without plasma.
        first = int(rng.integers(channels))
        rows = (first + np.arange(int(channels * rng.uniform(0.3, 0.8)))) % channels
        return plant_faults(signals, rng, share=1, kinds=[Fault.DEAD], rows=rows.tolist())
    # Spikes are the one fault that gets harder to see as the record grows.
    return plant_faults(signals, rng, kinds=[Fault.SPIKES] if samples > _LONG and rng.random() < 0.3 else None)
