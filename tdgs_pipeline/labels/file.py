"""Which row of a label file speaks of which channel."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import get_close_matches
from itertools import takewhile
from pathlib import Path

import numpy as np

from tdgs_pipeline.core.errors import InputError, TdgsWarning, UsageError
from tdgs_pipeline.core.labels import CORRECT, INCORRECT, UNKNOWN, LabelledShot, Labels
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.labels.table import Row, plain_id, read_rows

_UNLISTED = {"correct": CORRECT, "unknown": UNKNOWN}
# What a spreadsheet makes of a name such as 1-2, 1E5, MAR1 or +a: a date, a number, a truth value or an error.
_MANGLED = re.compile(
    r"[-+\d\s.,:/%]*(e[-+]?\d+|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[-\d\s.]*)?|true|false|#.*[?!]", re.I
)
Place = tuple[int, int]


class LabelFile:
    """A CSV of labels. It remembers which rows it has applied, so that `finish` can report the others."""

    def __init__(self, path: Path, unlisted: str | None, inputs: Iterable[Path]) -> None:
        if unlisted is not None and unlisted not in _UNLISTED:
            raise UsageError(f"--unlisted takes correct or unknown, not {unlisted!r}.")
        self.path, self.unlisted, self.rows = path, unlisted, read_rows(path)
        if unlisted is None and not any(row.label == CORRECT for row in self.rows):
            raise UsageError(
                f"{path}: lists no correct channel. Say what the others are: --unlisted correct or --unlisted unknown."
            )
        self._by_id: dict[str, list[Row]] = defaultdict(list)
        self._by_range: dict[range, list[Row]] = defaultdict(list)
        for row in self.rows:
            self._by_id[row.shot].append(row)
            if row.shots:
                self._by_range[row.shots].append(row)
        self._inputs = set(map(_in_full, inputs))
        self._applied: set[int] = set()
        self._strays: dict[int, tuple[Row, str, tuple[str, ...]]] = {}
        self._cleared = 0

    def applied_to(self, stored: Sequence[LabelledShot]) -> list[LabelledShot]:
        """The arrays of one input, with their own labels overridden."""
        shots = [labelled.shot for labelled in stored]
        arrays_of = defaultdict(list)
        for at, shot in enumerate(shots):
            arrays_of[plain_id(shot.id)].append(at)
        chosen: list[dict[int, Row]] = [{} for _ in shots]
        for shot_id, arrays in arrays_of.items():
            for (at, channel), row in self._rows_by_place(shot_id, [shots[at] for at in arrays]).items():
                chosen[arrays[at]][channel] = row
        return [self._overridden(labelled, rows) for labelled, rows in zip(stored, chosen, strict=True)]

    def finish(self) -> None:
        """Only now is a channel known to be unknown, as one shot may be spread over several files."""
        for line, (row, shot_id, channels) in sorted(self._strays.items()):
            if line not in self._applied:
                hint = "".join(f" Is it {name}?" for name in get_close_matches(row.channel, channels, 1))
                raise InputError(f"{self.path}: line {line}: shot {shot_id} has no channel {row.channel!r}.{hint}")
        if absent := [row for row in self.rows if row.line not in self._applied]:
            count = "1 row is" if len(absent) == 1 else f"{len(absent)} rows are"
            first = f"the first on line {absent[0].line}, for shot {absent[0].shot} {absent[0].array}".rstrip()
            self._warn(f"{count} for shots or arrays that are not among the inputs ({first}).")
        if self._cleared:
            self._warn(f"--unlisted {self.unlisted} overrides {self._cleared} labels `incorrect` in the shots' files.")

    def _warn(self, message: str) -> None:
        warnings.warn(f"{self.path}: {message}", TdgsWarning, stacklevel=4)

    def _rows_by_place(self, shot_id: str, shots: list[Shot]) -> dict[Place, Row]:
        """A row for one shot outranks one for a range, a narrow range a wide one, and any range `*`."""
        number = int(shot_id) if shot_id.isdecimal() else -1
        ranges = sorted((span for span in self._by_range if number in span), key=len, reverse=True)
        ranked = [(np.inf, self._by_id.get("*", []))]
        ranked += [(len(span), self._by_range[span]) for span in ranges] + [(0, self._by_id.get(shot_id, []))]
        names = _Names(shots)
        taken: dict[Place, tuple[float, Row]] = {}
        for breadth, rows in ranked:
            for row in _for_file(rows, shots[0].file, self._inputs):
                for place in self._places(row, shots, names):
                    rival_breadth, rival = taken.get(place, (-1, row))
                    if rival_breadth == breadth and rival.label != row.label:
                        raise InputError(
                            f"{self.path}: lines {rival.line} and {row.line} disagree on channel {row.channel!r} "
                            f"of shot {shots[0].id}."
                        )
                    taken[place] = breadth, row
        return {place: row for place, (_, row) in taken.items()}

    def _places(self, row: Row, shots: list[Shot], names: "_Names") -> list[Place]:
        """The row's one channel in this shot, or none."""
        arrays = _arrays_called(row.array, shots)
        if not arrays:
            return []
        places = names.places(row, arrays)
        if len(places) > 1:
            among = sorted({shots[at].array for at, _ in places})
            fix = f"is in {' and '.join(among)}. Add an `array`" if len(among) > 1 else "is not unique. Add a `number`"
            raise InputError(
                f"{self.path}: line {row.line}: channel {row.channel!r} of shot {shots[0].id} {fix} column."
            )
        if places:
            self._applied.add(row.line)
            self._strays.pop(row.line, None)
        elif row.line not in self._applied:
            self._strays.setdefault(row.line, (row, shots[0].id, shots[arrays[0]].channels))
        return places

    def _overridden(self, stored: LabelledShot, rows: dict[int, Row]) -> LabelledShot:
        own, count = stored.labels, len(stored.shot.channels)
        incorrect = own.incorrect.copy() if self.unlisted is None else np.full(count, _UNLISTED[self.unlisted], np.int8)
        faults = list(own.faults or [None] * count)
        for channel, row in rows.items():
            incorrect[channel], faults[channel] = row.label, row.fault or faults[channel]
        cleared = np.flatnonzero((own.incorrect == INCORRECT) & (incorrect != INCORRECT))
        self._cleared += len(set(cleared.tolist()) - rows.keys())
        still = incorrect == INCORRECT
        kinds = tuple(fault if keep else None for fault, keep in zip(faults, still, strict=True))
        spans = None if own.spans_s is None else np.where(still[:, None], own.spans_s, np.nan)
        return LabelledShot(stored.shot, Labels(incorrect, kinds if any(kinds) or own.faults else None, spans))


class _Names:
    """The channels of one shot's arrays: by their exact names, and as a person or a spreadsheet may respell them."""

    def __init__(self, shots: list[Shot]) -> None:
        self._counts = [len(shot.channels) for shot in shots]
        self._spellings: list[tuple[Callable[[str], str], dict[str, list[Place]]]] = [
            (spell, defaultdict(list)) for spell in (str, _loosely)
        ]
        for at, shot in enumerate(shots):
            for channel, name in enumerate(shot.channels):
                for spell, places in self._spellings:
                    places[spell(name)].append((at, channel))

    def places(self, row: Row, arrays: list[int]) -> list[Place]:
        numbered = [(at, row.number - 1) for at in arrays if row.number and row.number <= self._counts[at]]
        named = [
            [place for place in places.get(spell(row.channel), ()) if place[0] in arrays]
            for spell, places in self._spellings
        ]
        agreed = [place for place in numbered if place in named[-1]]
        return agreed or named[0] or named[1] or (numbered if _MANGLED.fullmatch(row.channel) else [])


def _loosely(name: str) -> str:
    return plain_id(" ".join(name.casefold().split()))


def _arrays_called(name: str, shots: list[Shot]) -> list[int]:
    """By the full name, or else by some of its steps: `ece` for `/ece/channel/*/t_e/data`."""
    exact = [at for at, shot in enumerate(shots) if not name or shot.array == name]
    steps = f"/{name.strip('/').casefold()}/"
    return exact or [at for at, shot in enumerate(shots) if steps in f"/{shot.array.replace(':', '/')}/".casefold()]


def _in_full(path: Path | str) -> str:
    return os.path.normpath(Path(path).absolute())


def _for_file(rows: list[Row], file: str, inputs: set[str]) -> Iterator[Row]:
    """Of the rows that name a file, those whose path ends most like this one: the archive may have been moved."""
    own = _in_full(file)

    def likeness(named: str) -> int:
        if _in_full(named) in inputs:
            return len(own) * (_in_full(named) == own)
        pairs = zip(re.split(r"[/\\]", named.rstrip("/\\"))[::-1], Path(own).parts[::-1], strict=False)
        return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))

    scores = {named: likeness(named) for named in {row.file for row in rows if row.file}}
    best = max([1, *scores.values()])
    return (row for row in rows if not row.file or scores[row.file] == best)
