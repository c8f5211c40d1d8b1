"""Draw the README's figure: a simulated shot with three planted faults, as the bundled model judges it.

python scripts/make_example_figure.py
"""

from pathlib import Path

import numpy as np

import tdgs_pipeline as tdgs
from tdgs_pipeline.simulation.diagnostics import DIAGNOSTICS
from tdgs_pipeline.simulation.faults import plant

FIGURE = Path(__file__).resolve().parents[1] / "docs" / "example.png"
# By row: the kind, and the seed of a size and time that are readable in the figure.
FAULTS = {4: ("jump", 0), 11: ("stuck", 0), 18: ("spikes", 7)}
SHOT_SEED = 14


def main() -> None:
    signals = DIAGNOSTICS["ece"](np.random.default_rng(SHOT_SEED), channels=24, samples=4000)
    for row, (kind, seed) in FAULTS.items():
        signals = plant(signals, row, kind, np.random.default_rng(seed)).signals
    names = [f"ece{number:02}" for number in range(1, len(signals) + 1)]
    result = tdgs.clean(tdgs.Shot.from_array(signals, np.arange(signals.shape[1]) / 2000, names, id="1 (simulated)"))
    print(result)
    tdgs.plot(result).savefig(FIGURE, dpi=110)


if __name__ == "__main__":
    main()
