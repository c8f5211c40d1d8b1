"""Labelled shots of a simulated diagnostic, in memory or as files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tdgs_pipeline.core.atomic import refuse_existing
from tdgs_pipeline.core.errors import UsageError
from tdgs_pipeline.core.labels import LabelledShot, Labels
from tdgs_pipeline.core.shot import MAX_CHANNELS, Shot
from tdgs_pipeline.outputs.plain import write_plain
from tdgs_pipeline.simulation import campaigns
from tdgs_pipeline.simulation.broad import broad_array
from tdgs_pipeline.simulation.diagnostics import DIAGNOSTICS
from tdgs_pipeline.simulation.faults import Planted, plant_faults

BROAD = "broad"
NAMES = (*DIAGNOSTICS, BROAD)
FIRST_SHOT = 10001
RECORD_S = 5.0
MAX_SAMPLES = 10_000_000
MAX_VALUES = 200_000_000  # a shot is built in memory


@dataclass(frozen=True)
class Simulation(Sequence[LabelledShot]):
    """Shots that are built when asked for, each from its own random stream, so that any number fits in memory."""

    diagnostic: str
    shots: int
    channels: int | None
    samples: int | None
    fault_share: float | None
    seed: int
    lasting_faults: int = 0

    def __post_init__(self) -> None:
        if self.diagnostic not in NAMES:
            raise UsageError(f"Unknown diagnostic {self.diagnostic!r}. Choose from {', '.join(NAMES)}.")
        _require_within("The number of shots", self.shots, 1, 1_000_000)
        _require_within("The number of channels", self.channels, 3, MAX_CHANNELS)
        _require_within("The number of samples", self.samples, 100, MAX_SAMPLES)
        _require_within("The share of faulty channels", self.fault_share, 0, 1)
        _require_within("The seed", self.seed, 0, 2**64 - 1)
        _require_within("The number of lasting faults", self.lasting_faults, 0, MAX_CHANNELS)
        if self.lasting_faults and (self.diagnostic == BROAD or self.shots < campaigns.FEWEST_SHOTS):
            raise UsageError(
                f"`lasting_faults=` needs a physical diagnostic and {campaigns.FEWEST_SHOTS} shots or more."
            )
        if (self.channels or 100) * (self.samples or 5000) > MAX_VALUES:
            raise UsageError(
                f"A simulated shot holds at most {MAX_VALUES:,} values. Ask for fewer channels or samples."
            )

    def __len__(self) -> int:
        return self.shots

    def __getitem__(self, index):  # type: ignore[no-untyped-def]
        numbers = self._numbers[index]
        return [self._shot(number) for number in numbers] if isinstance(numbers, range) else self._shot(numbers)

    def write(self, folder: Path | str, force: bool = False) -> None:
        """Write one plain shot file each. Without `force`, nothing is written if any of them exists."""
        paths = [Path(folder) / f"{self.diagnostic}_{number}.h5" for number in self._numbers]
        for path in paths:
            refuse_existing(path, force)
        for path, labelled in zip(paths, self, strict=True):
            write_plain(path, labelled.shot, labelled.labels)

    @property
    def _numbers(self) -> range:
        return range(FIRST_SHOT, FIRST_SHOT + self.shots)

    def _shot(self, number: int) -> LabelledShot:
        hardware, rng = (np.random.default_rng([stream, self.seed]) for stream in (0, number))
        if self.diagnostic == BROAD:
            healthy = broad_array(rng, self.channels, self.samples)
        else:
            healthy = DIAGNOSTICS[self.diagnostic](rng, self.channels, self.samples, hardware=hardware)
        planted = self._with_faults(healthy, number, rng)

        channels, samples = healthy.shape
        time_s = np.linspace(0, RECORD_S, samples, endpoint=False)
        spans_s = time_s[np.column_stack([planted.mask.argmax(axis=1), -1 - planted.mask[:, ::-1].argmax(axis=1)])]
        spans_s[~planted.incorrect] = np.nan
        names = [f"{self.diagnostic}_{row:02}" for row in range(1, channels + 1)]
        return LabelledShot(
            Shot.from_array(planted.signals.astype(np.float32), time_s, names, id=str(number)),
            Labels(planted.incorrect.astype(np.int8), planted.faults, spans_s),
        )

    def _with_faults(self, healthy: np.ndarray, number: int, rng: np.random.Generator) -> Planted:
        if not self.lasting_faults:
            return plant_faults(healthy, rng, share=self.fault_share)
        kinds, others = campaigns.in_turn(self.lasting_faults), np.ones(len(healthy), bool)
        lasting = campaigns.place_faults(kinds, others, np.random.default_rng([1, self.seed]))
        others[[row for fault in lasting for row in fault.rows]] = False
        planted = plant_faults(healthy, rng, share=self.fault_share or 0, rows=np.flatnonzero(others).tolist())
        if number - FIRST_SHOT not in campaigns.faulty_shots(self.shots):
            return planted
        faults = dict(enumerate(planted.faults)) | {row: each.fault for each in lasting for row in each.rows}
        signals = campaigns.with_faults(planted.signals, lasting)
        return Planted(signals, tuple(faults.values()), planted.mask | ~others[:, None])


def simulate(
    diagnostic: str = "interferometer",
    *,
    shots: int = 1,
    channels: int | None = None,
    samples: int | None = None,
    fault_share: float | None = None,
    seed: int = 0,
    lasting_faults: int = 0,
    out: Path | str | None = None,
    force: bool = False,
) -> Simulation:
    """Simulate shots with planted faults, and their labels.

    Parameters
    ----------
    diagnostic
        One of `NAMES`. The shots of a physical diagnostic come from one instrument, which the seed picks.
    channels, samples, fault_share
        Drawn at random when None. A `fault_share` of 0 gives healthy shots.
    lasting_faults
        How many faults last from the middle of the series until two shots before its end. They are, in turn: a gain of
        a half, three neighbours at a third, a reversed polarity, swapped cables. `fault_share` is then 0 by default.
    out
        A folder to write the shots to, in the plain layout. Existing files are replaced only with `force`.

    Returns
    -------
    A sequence of labelled shots, each with `.shot` and `.labels`.
    """
    simulation = Simulation(diagnostic, shots, channels, samples, fault_share, seed, lasting_faults)
    if out is not None:
        simulation.write(out, force)
    return simulation


def _require_within(what: str, value: float | None, low: int, high: int) -> None:
    if value is not None and not low <= value <= high:
        raise UsageError(f"{what} must be from {low} to {high:,}, not {value}.")
