"""Results in, in the order of their shots; revised results out."""

import io
import json
from dataclasses import astuple, replace
from functools import partial
from typing import Self
from zipfile import BadZipFile

import numpy as np

from tdgs_pipeline.core.errors import InputError
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.threads import one_numpy_thread
from tdgs_pipeline.history import revision
from tdgs_pipeline.history.instrument import Instrument
from tdgs_pipeline.history.known import KnownList
from tdgs_pipeline.history.memory import Memory
from tdgs_pipeline.history.place import Kinship, Place, locate
from tdgs_pipeline.history.rule import STRANGE

# Raise this with any change to the rule or to what it remembers: stored histories are then built again.
VERSION = 5
# Those used longest ago are forgotten first.
MAX_INSTRUMENTS = 256


class History:
    """What earlier shots have shown of each instrument. Its size does not grow with their number.

    With `alone`, nothing is remembered, and only the `known` list is applied.
    """

    def __init__(self, known: KnownList | None = None, alone: bool = False) -> None:
        self._known, self._alone = known, alone
        self._instruments: list[Instrument] = []

    @one_numpy_thread()
    def judge(self, result: Result) -> Result:
        """Revise the next result in `shot_order`, and remember it. An earlier revision of it is undone first."""
        original = revision.alone(result)
        listed = self._known.labels_of(original) if self._known else None
        if self._alone:
            return revision.reversible(revision.obeying(original, listed), original)
        place = Place(original.shot, original.file, original.array, original.channels)
        instrument = locate(self._instruments, place, partial(Instrument.new, place), partial(_continues, original))
        del self._instruments[:-MAX_INSTRUMENTS]
        suspicions = instrument.advance(revision.obeying(original, listed))
        revised = revision.obeying(revision.suspected(original, suspicions), listed)
        revised = revision.reversible(revised, original, suspicions)
        events = instrument.events(revised)
        return replace(revised, events=events) if events else revised

    def to_bytes(self) -> bytes:
        names = [(astuple(each.place), each.channels, each.superseded) for each in self._instruments]
        arrays = {"header": np.frombuffer(json.dumps([VERSION, names]).encode(), np.uint8)}
        for at, instrument in enumerate(self._instruments):
            arrays |= {f"{at}/{name}": held for name, held in vars(instrument.memory).items()}
        stream = io.BytesIO()
        np.savez(stream, **arrays)  # type: ignore[arg-type]
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, stored: bytes, known: KnownList | None = None) -> Self:
        """Raises `InputError` if the bytes are damaged, or come from another version of the rule."""
        history = cls(known)
        try:
            arrays = np.load(io.BytesIO(stored), allow_pickle=False)
            version, names = json.loads(arrays["header"].tobytes())
            if version != VERSION:
                raise InputError(f"The stored history has version {version}, not {VERSION}.")
            for at, ((shot, file, array, last_channels), channels, superseded) in enumerate(names):
                memory = Memory.blank(len(channels))
                for name, held in vars(memory).items():
                    held[:] = arrays[f"{at}/{name}"]
                place = Place(shot, file, array, tuple(last_channels))
                history._instruments.append(Instrument(place, tuple(channels), memory, superseded))
        except (BadZipFile, EOFError, LookupError, NotImplementedError, OSError, TypeError, ValueError) as error:
            raise InputError(f"The stored history cannot be read: {error}") from error
        return history


def _continues(result: Result, instrument: Instrument, kinship: Kinship) -> bool:
    """Other numbers in a path are taken for another day unless the signals deny it. Other words need their support."""
    strangeness = instrument.strangeness(result)
    if strangeness is None:
        return kinship == Kinship.OTHER_NUMBERS
    now, usual = strangeness
    if kinship == Kinship.OTHER_NUMBERS:
        return now < 2 * STRANGE or not usual
    return now < min(STRANGE, max(STRANGE / 3, 2 * usual))
