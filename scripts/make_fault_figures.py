"""Draw the pictures of docs/faults.md: each kind of fault, planted in one simulated shot.

python scripts/make_fault_figures.py
"""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tdgs_pipeline.core.verdict import Fault, Verdict
from tdgs_pipeline.report.style import PARTNER_COLOURS, VERDICT_COLOURS
from tdgs_pipeline.simulation.diagnostics import DIAGNOSTICS
from tdgs_pipeline.simulation.faults import plant

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "faults"
SHOT_SEED, ROW = 5, 8
# A fault's size and time are drawn at random. These draws are typical, and readable at this size.
SEEDS = {
    "jump": 0, "stuck": 0, "dropout": 3, "spikes": 5, "noise": 3, "drift": 5, "pickup": 4, "gain": 5, "foreign": 4,
    "coarse": 0, "gap": 7, "unknown": 2, "duplicate": 1, "delay": 1, "slow": 3,
}  # fmt: skip


def draw(axes: Axes, healthy: np.ndarray, kind: Fault, seed: int) -> None:
    recorded = plant(healthy, ROW, kind, np.random.default_rng(seed)).signals
    if kind in (Fault.SWAPPED, Fault.DUPLICATE):
        partner = np.corrcoef(healthy, recorded[ROW])[-1, :-1].argmax()
        axes.plot(healthy[partner], color="0.8", linewidth=3.5)
    axes.plot(healthy[ROW], color=PARTNER_COLOURS[-1], linewidth=2, alpha=0.6)
    axes.plot(recorded[ROW], color=VERDICT_COLOURS[Verdict.INCORRECT], linewidth=1)
    axes.set_axis_off()


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    healthy = DIAGNOSTICS["bolometer"](np.random.default_rng(SHOT_SEED), channels=24, samples=400)
    for kind in Fault:
        figure = Figure(figsize=(2.6, 1), dpi=100)
        draw(figure.add_axes((0, 0, 1, 1)), healthy, kind, SEEDS.get(kind, 0))
        figure.savefig(FOLDER / f"{kind}.png")


if __name__ == "__main__":
    main()
