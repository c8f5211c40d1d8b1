"""Draw the README's figure: a simulated shot with three planted faults, as the bundled model judges it.

python scripts/make_example_figure.py
"""

from pathlib import Path

import numpy as np

import tdgs_pipeline as tdgs
from tdgs_pipeline.simulation.diagnostics import DIAGNOSTICS
from tdgs_pipeline.simulation.faults import plant

FIGURE = Path(__file__).resolve().parents[1] / "docs" / "example.png"
FAULTS = {4: "jump", 11: "stuck", 18: "spikes"}
SEED = 5


def main() -> None:
    rng = np.random.default_rng(SEED)
    signals = DIAGNOSTICS["ece"](rng, channels=24, samples=4000)
    for row, kind in FAULTS.items():
        signals = plant(signals, row, kind, rng).signals
    names = [f"ece{number:02}" for number in range(1, len(signals) + 1)]
    result = tdgs.clean(tdgs.Shot.from_array(signals, np.arange(signals.shape[1]) / 2000, names, id="1 (simulated)"))
    print(result)
    tdgs.plot(result).savefig(FIGURE, dpi=110)


if __name__ == "__main__":
    main()
