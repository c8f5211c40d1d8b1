"""One array of one diagnostic, followed over its shots."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from tdgs_pipeline.core.findings import Event
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.signature import AMPLITUDES, SHAPE, TABLE
from tdgs_pipeline.core.verdict import Fault, Verdict
from tdgs_pipeline.history import learning, rule
from tdgs_pipeline.history.memory import Memory, Rows, Sighting
from tdgs_pipeline.history.place import Place, distinct
from tdgs_pipeline.history.revision import Suspicion

_EVENTS: dict[bool, Literal["broke", "recovered"]] = {True: "broke", False: "recovered"}


@dataclass
class Instrument:
    """`place` is that of its last shot. `channels` are all that it ever had, and name the rows of `memory`."""

    place: Place
    channels: tuple[str, ...]
    memory: Memory
    superseded: bool = False

    @classmethod
    def new(cls, place: Place) -> Self:
        return cls(place, distinct(place.channels), Memory.blank(len(place.channels)))

    def successor(self) -> Self:
        return replace(self, memory=self.memory.spread_over(len(self.memory), np.arange(len(self.memory))))

    def strangeness(self, result: Result) -> tuple[float, float] | None:
        sighting = self._sighting(result, self._rows_of(result))
        rows, block = next(self.memory.blocks())
        return None if sighting is None else rule.strangeness(block, sighting.of_rows(rows))

    def advance(self, result: Result) -> dict[int, Suspicion]:
        """Move on to the next shot, to which any list has been applied, and return suspicions by its rows."""
        self._admit(distinct(result.channels))
        memory, rows = self.memory, self._rows_of(result)
        cleared = np.zeros(len(memory), bool)
        if "list" in result.basis:
            cleared[rows] = result.having(Verdict.CORRECT) & (np.array(result.basis) == "list")
            memory.forget(cleared & ~memory.cleared)
            memory.ever_cleared[cleared] = True
        memory.cleared[rows] = cleared[rows]
        sighting, suspicions = self._sighting(result, rows), {}
        if sighting is None:
            return {}
        in_shot = dict(zip(rows.tolist(), range(len(rows)), strict=True))
        for block, remembered in memory.blocks():
            for row, suspicion in rule.advance(remembered, sighting.of_rows(block)).items():
                partner = None if suspicion.partner is None else in_shot[block.start + suspicion.partner]
                suspicions[in_shot[block.start + row]] = suspicion._replace(partner=partner)
        if cleared.any():
            # A change that the list calls correct is another recalibration.
            memory.forget(cleared & ((memory.log_gain != 0) | memory.reversed | (memory.swapped_with != 0)))
        return {row: suspicion for row, suspicion in suspicions.items() if result.basis[row] != "list"}

    def events(self, result: Result) -> tuple[Event, ...]:
        """Note the final verdicts, and return how they differ from the last. An unjudged channel keeps its state."""
        rows, flagged = self._rows_of(result), self.memory.flagged
        changed = np.flatnonzero((result.having(Verdict.CORRECT) == flagged[rows]) & ~result.having(Verdict.UNJUDGED))
        flagged[rows[changed]] ^= True
        return tuple(
            Event(result.array, result.channels[row], row + 1, _EVENTS[broke], result.shot, result.faults[row])
            for row, broke in zip(changed.tolist(), flagged[rows[changed]].tolist(), strict=True)
        )

    def _rows_of(self, result: Result) -> Rows:
        """In `memory`; -1 for a channel that is not there."""
        names = distinct(result.channels)
        if names == self.channels:
            return np.arange(len(names))
        rows = {name: row for row, name in enumerate(self.channels)}
        return np.array([rows.get(name, -1) for name in names])

    def _admit(self, names: tuple[str, ...]) -> None:
        """Put each new channel after the one that it follows in this shot."""
        if names == self.channels or set(names) <= set(self.channels):
            return
        order = {name: (row, 0) for row, name in enumerate(self.channels)}
        last = (-1, 0)
        for name in names:
            last = order.setdefault(name, (last[0], last[1] + 1))
        channels = tuple(sorted(order, key=order.__getitem__))
        old = np.flatnonzero([order[name][1] == 0 for name in channels])
        self.channels, self.memory = channels, self.memory.spread_over(len(channels), old)
        for _, block in self.memory.blocks():
            learning.make_room(block)

    def _sighting(self, result: Result, rows: Rows) -> Sighting | None:
        table = (result.signature or {}).get(TABLE)
        if table is None:
            return None
        # The last row takes the channels that the memory lacks.
        count, varying = len(self.memory) + 1, table[:, 0].astype(int)
        amplitudes, shapes = np.zeros((count, AMPLITUDES)), np.zeros((count, SHAPE), np.float32)
        amplitudes[rows[varying]], shapes[rows[varying]] = table[:, 1:-SHAPE], table[:, -SHAPE:]
        sound, miswired, wrong_gain = states = np.zeros((3, count), bool)
        sound[rows] = result.having(Verdict.CORRECT)
        for row, findings in enumerate(result.findings):
            if len(findings) == 1 and result.basis[row] != "list":
                miswired[rows[row]] = findings[0].fault in (Fault.POLARITY, Fault.SWAPPED)
                wrong_gain[rows[row]] = findings[0].fault == Fault.GAIN and _is_throughout(result, row)
        has_signature = np.zeros(count, bool)
        has_signature[rows[varying]] = np.isfinite(table).all(1)
        amplitudes[~has_signature] = shapes[~has_signature] = 0
        return Sighting(amplitudes, shapes, *(states & has_signature)).of_rows(slice(-1))


def _is_throughout(result: Result, row: int) -> bool:
    start, stop = result.span
    return sum(last - first for first, last in result.findings[row][0].spans) > (stop - start) / 2
