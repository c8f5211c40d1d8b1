"""Feed shots with planted faults to `tdgs.Monitor`, and count how soon it flags them and how often it errs.

Each file is in the plain layout, with `incorrect`, `planted_fault` and `planted_span` (in seconds) per channel.
"""

import argparse
from pathlib import Path

import h5py
import numpy as np
from benchmarking.tables import print_table

import tdgs_pipeline as tdgs

BLOCKS, BLOCKS_ALLOWED = 50, 2
SUDDEN = ("jump", "stuck", "dropout")


def outcomes(path: Path, model: tdgs.Model) -> tuple[np.ndarray, ...]:
    """Whether each sudden fault was flagged in time, and each faulty and each healthy channel ever."""
    with h5py.File(path) as file:
        signals, labels, kinds = file["signals"][:], file["incorrect"][:], file["planted_fault"].asstr()[:]
        onsets = np.searchsorted(file["time"][:], file["planted_span"][:, 0])
    monitor, edges = tdgs.Monitor(model), np.linspace(0, signals.shape[1], BLOCKS + 1).astype(int)[1:-1]
    flags = np.array([monitor.update(block).incorrect for block in np.split(signals, edges, axis=1)])
    deadlines = np.minimum(np.searchsorted(edges, onsets, side="right") + BLOCKS_ALLOWED, BLOCKS - 1)
    in_time, ever = flags[deadlines, np.arange(len(labels))], flags.any(0)
    return in_time[(labels == 1) & np.isin(kinds, SUDDEN)], ever[labels == 1], ever[labels == 0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    model = tdgs.load_model()
    counted = zip(*(outcomes(path, model) for path in sorted(parser.parse_args().folder.glob("*.h5"))), strict=True)
    names = f"Jumps, stuck and dropouts, within {BLOCKS_ALLOWED} blocks", "Faulty, by the end", "Healthy, ever"
    rows = (
        {"Channels": name, "Flagged": int(flags.sum()), "Of": len(flags)}
        for name, flags in zip(names, map(np.concatenate, counted), strict=True)
    )
    print_table(f"Each shot in {BLOCKS} blocks", rows)


if __name__ == "__main__":
    main()
