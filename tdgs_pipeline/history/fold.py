"""Results in, in the order of their shots; revised results out."""

import io
import json
from dataclasses import replace
from typing import Self
from zipfile import BadZipFile

import numpy as np

from tdgs_pipeline.core.errors import InputError
from tdgs_pipeline.core.findings import Event
from tdgs_pipeline.core.labels import UNKNOWN, Labels
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.verdict import Verdict
from tdgs_pipeline.history import revision
from tdgs_pipeline.history.instrument import Instrument
from tdgs_pipeline.history.known import KnownList

# Raise this with any change to the rule or to what it remembers: stored histories are then built again.
VERSION = 1
MAX_INSTRUMENTS = 256


class History:
    """What earlier shots have shown of each instrument. Its size does not grow with their number.

    With `alone`, nothing is remembered, and only the `known` list is applied.
    """

    def __init__(self, known: KnownList | None = None, alone: bool = False) -> None:
        self._known, self._alone = known, alone
        self._instruments: list[Instrument] = []

    def judge(self, result: Result) -> Result:
        """Revise the next result in `shot_order`, and remember it. An earlier revision of it is undone first."""
        original = revision.alone(result)
        listed = self._known.labels_of(original) if self._known else Labels.unknown(len(original.channels))
        rows = np.flatnonzero(listed.incorrect != UNKNOWN).tolist()
        revised = revision.reversible(revision.obeying(original, listed), original, rows)
        if self._alone:
            return revised
        latest = Instrument.of(original)
        instrument = self._instrument_like(latest)
        places = instrument.follow(latest)
        broken = instrument.memory.get("broken", np.zeros(0, bool))
        broken = instrument.memory["broken"] = np.pad(broken, (0, len(instrument.channels) - len(broken)))
        now = np.where(revised.having(Verdict.UNJUDGED), broken[places], revised.flagged)
        events = tuple(_event(revised, row, now[row]) for row in np.flatnonzero(now != broken[places]).tolist())
        broken[places] = now
        return replace(revised, events=events) if events else revised

    def to_bytes(self) -> bytes:
        names = [(each.array, each.file, each.shot, each.channels) for each in self._instruments]
        arrays = {f"{at} {key}": held for at, each in enumerate(self._instruments) for key, held in each.memory.items()}
        arrays["header"] = np.frombuffer(json.dumps([VERSION, names]).encode(), np.uint8)
        stream = io.BytesIO()
        np.savez(stream, allow_pickle=False, **arrays)
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, stored: bytes, known: KnownList | None = None) -> Self:
        """Raises `InputError` if the bytes are damaged, or come from another version of the rule."""
        history = cls(known)
        try:
            arrays = dict(np.load(io.BytesIO(stored), allow_pickle=False))
            version, names = json.loads(arrays.pop("header").tobytes())
            if version != VERSION:
                raise InputError(f"The stored history has version {version}, not {VERSION}.")
            history._instruments = [Instrument(array, file, shot, tuple(rest)) for array, file, shot, rest in names]
            for name, held in arrays.items():
                at, key = name.split()
                history._instruments[int(at)].memory[key] = held
        except (BadZipFile, EOFError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"The stored history cannot be read: {error}") from error
        return history

    def _instrument_like(self, latest: Instrument) -> Instrument:
        """The list is kept with the most recently used instrument last."""
        kin = [(kinship, at) for at, each in enumerate(self._instruments) if (kinship := each.kinship(latest))]
        self._instruments.append(self._instruments.pop(max(kin)[1]) if kin else replace(latest))
        del self._instruments[:-MAX_INSTRUMENTS]
        return self._instruments[-1]


def _event(result: Result, row: int, broke: bool) -> Event:
    event = "broke" if broke else "recovered"
    return Event(result.array, result.channels[row], row + 1, event, result.shot, result.faults[row])  # type: ignore[arg-type]
