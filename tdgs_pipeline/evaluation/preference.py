"""What a task fears: one measure to maximise, and floors on others."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.errors import UsageError
from tdgs_pipeline.evaluation.confusion import MEASURES

_OPPOSING = {"E1": "E3", "E2": "E1", "E3": "E1", "E4": "E3"}
_DEFAULT_FLOORS = {"E1": 0.5, "E3": 0.95}
_FLOOR = re.compile(r"\s*(E[1-4])\s*(?:>=|≥)\s*(\d+\.?\d*|\.\d+)\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Preference:
    measure: str
    floors: Mapping[str, float]

    @classmethod
    def parse(cls, prefer: str, require: str | Iterable[str] | None = None) -> "Preference":
        """Each of `require`, such as 'E3>=0.99', replaces only the floor of the measure it names. 0 lifts a floor."""
        measure = str(prefer).upper()
        if measure not in MEASURES:
            raise UsageError(f"Unknown measure {prefer!r}. Prefer one of {', '.join(MEASURES)}.")
        required = sorted(map(_parse_floor, [require] if isinstance(require, str) else require or ()))
        opposing = _OPPOSING[measure]
        floors = {opposing: _DEFAULT_FLOORS[opposing]} | dict(required)  # sorted, so a measure's highest floor holds
        return cls(measure, {name: floor for name, floor in sorted(floors.items()) if floor > 0})

    @property
    def opposing(self) -> str:
        return _OPPOSING[self.measure]

    def describe_floors(self) -> str:
        return ", ".join(f"{name} >= {floor:g}" for name, floor in self.floors.items()) or "no floor"

    def shortfall(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """How far (..., 4) values of E1-E4 fall below the floors in sum. An undefined value meets no floor."""
        floors = np.array([self.floors.get(name, 0.0) for name in MEASURES])
        return np.maximum(floors - np.nan_to_num(values), 0).sum(axis=-1)

    def trade_off(self, values: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The preferred and the opposing measure among (..., 4) values."""
        return values[..., MEASURES.index(self.measure)], values[..., MEASURES.index(self.opposing)]


def _parse_floor(text: str) -> tuple[str, float]:
    match = _FLOOR.fullmatch(text)
    if not match or float(match[2]) > 1:
        raise UsageError(f"Cannot read the floor {text!r}. Write it like 'E3>=0.99', in quotes, with a value up to 1.")
    return match[1].upper(), float(match[2])
