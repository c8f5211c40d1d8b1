"""The inputs of the speed benchmark, drawn from the run's seed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np

import tdgs_pipeline as tdgs
from tdgs_pipeline.core.shot import Shot

SMALL = (32, 1000)
LARGE = (64, 500_000)


@dataclass(frozen=True)
class Workbench:
    """A scratch folder and a seed. Long records and campaigns are `shrink` times smaller than asked for."""

    folder: Path
    seed: int
    shrink: int = 1
    _names: Iterator[int] = field(default_factory=count)

    def fresh_path(self, suffix: str = "") -> Path:
        """A path that is not in use, so that no run resumes an earlier one."""
        return self.folder / f"{next(self._names)}{suffix}"

    def length(self, samples: int) -> int:
        return max(samples // self.shrink, min(samples, 5000))

    def shot(self, channels: int, samples: int) -> Shot:
        return self._simulate(1, channels, samples)[0].shot

    def signals(self, channels: int, samples: int) -> np.ndarray:
        """As `shot`, without the gaps that the peers cannot take."""
        return np.nan_to_num(self.shot(channels, samples).read())

    def campaign(self, shots: int, size: tuple[int, int] = SMALL) -> Path:
        """A folder of labelled shots, written on first use."""
        folder = self.folder / f"{shots}_shots_of_{size[0]}_by_{size[1]}"
        if not folder.exists():
            self._simulate(max(shots // self.shrink, min(shots, 10)), *size).write(folder)
        return folder

    def _simulate(self, shots: int, channels: int, samples: int):
        size = {"channels": channels, "samples": self.length(samples)}
        return tdgs.simulate("ece", shots=shots, fault_share=0.1, seed=self.seed, **size)
