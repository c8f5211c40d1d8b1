"""Simulated cases at the edges of what the method is meant for."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice

import numpy as np
from numpy.random import Generator

from benchmarking.comparison import score_model
from tdgs_pipeline.similarity.model import Model
from tdgs_pipeline.simulation.broad import idle_array
from tdgs_pipeline.simulation.diagnostics import DIAGNOSTICS, Diagnostic
from tdgs_pipeline.simulation.fault_kinds import MAKERS
from tdgs_pipeline.simulation.faults import plant, plant_faults

SignalsAndTruth = tuple[np.ndarray, np.ndarray]
SEED = 20_000


def _random_faults(
    rng: Generator, diagnostic: Diagnostic, share: float, channels: int | None = None, samples: int | None = None
) -> SignalsAndTruth:
    planted = plant_faults(diagnostic(rng, channels, samples), rng, share)
    return planted.signals, planted.incorrect


def _one_fault_in(rng: Generator, diagnostic: Diagnostic, faulty: int, channels: int) -> SignalsAndTruth:
    rows = rng.choice(channels, faulty, replace=False).tolist()
    planted = plant(diagnostic(rng, channels), rows, str(rng.choice(list(MAKERS))), rng)
    return planted.signals, planted.incorrect


def _three_spikes(rng: Generator, diagnostic: Diagnostic, samples: int) -> SignalsAndTruth:
    signals, row = diagnostic(rng, 11, samples), rng.integers(11)
    signals[row, rng.integers(samples, size=3)] += np.ptp(signals[row]) * rng.choice([-1, 1], 3)
    return signals, np.arange(11) == row


def _violent(rng: Generator, diagnostic: Diagnostic) -> SignalsAndTruth:
    signals = diagnostic(rng, disruption=True, edge_bursts=True)
    return signals, np.zeros(len(signals), dtype=bool)


def _no_plasma(rng: Generator, _: Diagnostic) -> SignalsAndTruth:
    signals = idle_array(rng, int(rng.integers(8, 65)), int(rng.integers(200, 3000)))
    return signals, np.ptp(signals, axis=1) == 0


# Each case: how a shot is made, and the number of shots relative to the other cases.
CASES: dict[str, tuple[Callable[[Generator, Diagnostic], SignalsAndTruth], float]] = {
    "10% of the channels faulty": (partial(_random_faults, share=0.1), 1),
    "40% of the channels faulty": (partial(_random_faults, share=0.4), 1),
    "The same fault in 5 of 24 channels": (partial(_one_fault_in, faulty=5, channels=24), 1),
    "3 channels, one faulty": (partial(_one_fault_in, faulty=1, channels=3), 1),
    "4 channels, one faulty": (partial(_one_fault_in, faulty=1, channels=4), 1),
    "100 samples, 10% faulty": (partial(_random_faults, share=0.1, samples=100), 1),
    "11 x 5,000,000 samples, 20% faulty": (partial(_random_faults, share=0.2, channels=11, samples=5_000_000), 0.02),
    "Three one-sample spikes in 11 x 2,500,000": (partial(_three_spikes, samples=2_500_000), 0.02),
    "Healthy, with a disruption and edge bursts": (_violent, 2),
    "No plasma (should be unjudged)": (_no_plasma, 1),
}


def stress(model: Model, shots: int) -> Iterator[dict]:
    """The physical diagnostics take turns within each case."""
    for number, (name, (make, relative_count)) in enumerate(CASES.items()):
        rng = np.random.default_rng([SEED, number])
        if diagnostics := list(islice(cycle(DIAGNOSTICS.values()), round(shots * relative_count))):
            yield {"Case": name, **score_model(map(partial(make, rng), diagnostics), model, alone=True)}
