"""Which row of a label file speaks of which channel."""

import os
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from functools import lru_cache
from itertools import product
from pathlib import Path

import numpy as np

from tdgs_pipeline.core.errors import InputError, TdgsWarning, UsageError
from tdgs_pipeline.core.labels import CORRECT, INCORRECT, UNKNOWN, LabelledShot, Labels
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.core.spreadsheet import plain_id
from tdgs_pipeline.core.words import NUMBER, counted
from tdgs_pipeline.labels.table import Row, read_rows

_UNLISTED = {"correct": CORRECT, "unknown": UNKNOWN}
# What a spreadsheet makes of a name such as 1-2, 1E5, MAR1 or +a: a date, a number, a truth value or an error.
_MANGLED = re.compile(
    r"[-+\d\s.,:/%]*(e[-+]?\d+|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[-\d\s.]*)?|true|false|#.*[?!]", re.I
)
Place = tuple[int, int]


class LabelFile:
    """A CSV of labels. It remembers which rows it has applied, so that `finish` can report the others.

    `inputs` are all the files that it will be applied to, as far as they are known.
    """

    def __init__(self, path: Path, unlisted: str | None, inputs: Iterable[Path | str]) -> None:
        if unlisted is not None and unlisted not in _UNLISTED:
            raise UsageError(f"`unlisted=` takes correct or unknown, not {unlisted!r}.")
        self.path, self.unlisted, self.rows = path, unlisted, read_rows(path)
        if unlisted is None and not any(row.label == CORRECT or row.is_reviewed for row in self.rows):
            raise UsageError(
                f'{path}: lists no correct channel. Say what the others are: `unlisted="correct"` or '
                '`unlisted="unknown"`.'
            )
        self._by_id: dict[tuple[str, str], list[Row]] = defaultdict(list)
        by_range: dict[range, list[Row]] = defaultdict(list)
        for row in self.rows:
            self._by_id[row.shot, row.file].append(row)
            if row.shots:
                by_range[row.shots].append(row)
        self._by_range = sorted(by_range.items(), key=lambda entry: -len(entry[0]))
        self._range_ends = np.reshape([(span.start, span.stop) for span, _ in self._by_range], (-1, 2)).T
        self._files = _Files({row.file for row in self.rows if row.file}, inputs)
        self._applied: set[int] = set()
        self._array_of: dict[tuple[int, str], str] = {}
        self._strays: dict[int, tuple[Row, str, tuple[str, ...]]] = {}
        self._cleared = self._outdated = 0
        self.wants_checksums = any(row.checksum for row in self.rows)

    def applied_to(self, stored: Sequence[LabelledShot]) -> list[LabelledShot]:
        """The arrays of one input, with their own labels overridden."""
        shots = [labelled.shot for labelled in stored]
        arrays_of = defaultdict(list)
        for at, shot in enumerate(shots):
            arrays_of[plain_id(shot.id)].append(at)
        chosen: list[dict[int, Row]] = [{} for _ in shots]
        for shot_id, arrays in arrays_of.items():
            ranked = self._ranked_rows(shot_id, shots[0].file, is_only_shot=len(arrays_of) == 1)
            for (at, channel), row in self._rows_by_place(ranked, _Names([shots[at] for at in arrays])).items():
                chosen[arrays[at]][channel] = row
        return [self._overridden(labelled, rows) for labelled, rows in zip(stored, chosen, strict=True)]

    def finish(self) -> None:
        """Only now is a channel known to be unknown, as one shot may be spread over several files."""
        for line, (row, shot_id, channels) in sorted(self._strays.items()):
            hint = "".join(f" Is it {name}?" for name in get_close_matches(row.channel, channels, 1))
            raise InputError(f"{self.path}: line {line}: shot {shot_id} has no channel {row.channel!r}.{hint}")
        if absent := [row for row in self.rows if row.line not in self._applied]:
            count = counted(len(absent), "row is", "rows are")
            first = f"the first on line {absent[0].line}, for shot {absent[0].shot} {absent[0].array}".rstrip()
            self._warn(f"{count} for shots or arrays that are not among the inputs ({first}).")
        if self._outdated:
            count = counted(self._outdated, "row")
            self._warn(f"left out {count} reviewed on other samples. Empty the column `samples` to keep them.")
        if self._cleared:
            count = counted(self._cleared, "label")
            self._warn(f'`unlisted="{self.unlisted}"` overrides {count} `incorrect` in the files of the shots.')

    def _warn(self, message: str) -> None:
        warnings.warn(f"{self.path}: {message}", TdgsWarning, stacklevel=4)

    def _ranked_rows(self, shot_id: str, file: str, is_only_shot: bool) -> list[tuple[float, list[Row]]]:
        """The rows for one shot of a file, with the number of shots that they speak of, from the most to the fewest."""
        spellings = self._files.spellings_of(file)

        def rows_of(*keys: tuple[str, str]) -> list[Row]:
            return [row for key in keys for row in self._by_id.get(key, ())]

        exact = rows_of(*((shot_id, spelling) for spelling in spellings))
        if not exact and is_only_shot:
            # The row names this very file, and took the shot's id from another part of its name.
            stem = Path(file).stem
            exact = rows_of(*product(dict.fromkeys(map(plain_id, [stem, *NUMBER.findall(stem)])), spellings))
        number = int(shot_id) if shot_id.isdecimal() and len(shot_id) <= 18 else -1
        starts, stops = self._range_ends
        ranges = (self._by_range[at] for at in np.flatnonzero((starts <= number) & (number < stops)))
        return [
            (np.inf, rows_of(*product("*", ["", *spellings]))),
            *((len(span), rows) for span, rows in ranges),
            (0, rows_of((shot_id, "")) + exact),
        ]

    def _rows_by_place(self, ranked: list[tuple[float, list[Row]]], names: "_Names") -> dict[Place, Row]:
        """A row for one shot outranks one for a range, a narrow range a wide one, and any range `*`."""
        taken: dict[Place, tuple[float, Row]] = {}
        for breadth, rows in ranked:
            for row in rows:
                if place := self._place(row, names):
                    rival_breadth, rival = taken.get(place, (-1, row))
                    if rival_breadth == breadth and rival.label != row.label:
                        raise InputError(
                            f"{self.path}: lines {rival.line} and {row.line} disagree on channel {row.channel!r} "
                            f"of shot {names.shots[0].id}."
                        )
                    taken[place] = breadth, row
        return {place: row for place, (_, row) in taken.items()}

    def _place(self, row: Row, names: "_Names") -> Place | None:
        """The row's one channel in this shot, if any."""
        shot_id, arrays = names.shots[0].id, names.arrays_called(row.array)
        places = names.places(row, arrays)
        if not places:
            if arrays and row.line not in self._applied:
                self._strays.setdefault(row.line, (row, shot_id, names.shots[arrays[0]].channels))
            return None
        among = {names.shots[at].array for at, _ in places}
        if not (row.array or row.file):  # the shot's other arrays may have come in other files
            among.add(self._array_of.setdefault((row.line, shot_id), min(among)))
        if len(places) > 1 or len(among) > 1:
            both = " and ".join(sorted(among))
            fix = f"is in {both}. Add an `array`" if len(among) > 1 else "is not unique. Add a `number`"
            raise InputError(f"{self.path}: line {row.line}: channel {row.channel!r} of shot {shot_id} {fix} column.")
        self._applied.add(row.line)
        self._strays.pop(row.line, None)
        return places[0]

    def _overridden(self, stored: LabelledShot, rows: dict[int, Row]) -> LabelledShot:
        before, count = stored.labels, len(stored.shot.channels)
        incorrect = before.incorrect.copy()
        if self.unlisted is not None:
            incorrect[:] = _UNLISTED[self.unlisted]
        faults = list(before.faults or [None] * count)
        for channel, row in rows.items():
            if row.checksum and stored.checksums and row.checksum != stored.checksums[channel]:
                self._outdated += 1
                incorrect[channel] = before.incorrect[channel]
            else:
                incorrect[channel], faults[channel] = row.label, row.fault or faults[channel]
        # A skipped channel is not judged, so it must count neither as a miss nor as a success.
        incorrect[list(stored.shot.skipped)] = UNKNOWN
        cleared = np.flatnonzero((before.incorrect == INCORRECT) & (incorrect != INCORRECT))
        self._cleared += len(set(cleared.tolist()) - rows.keys())
        still = incorrect == INCORRECT
        kinds = tuple(fault if keep else None for fault, keep in zip(faults, still, strict=True))
        spans = None if before.spans_s is None else np.where(still[:, None], before.spans_s, np.nan)
        return LabelledShot(stored.shot, Labels(incorrect, kinds if any(kinds) or before.faults else None, spans))


class _Names:
    """The channels of one shot's arrays: by their exact names, and as a person or a spreadsheet may respell them."""

    def __init__(self, shots: list[Shot]) -> None:
        self.shots = shots
        self._called = {"": list(range(len(shots)))}
        for at, shot in enumerate(shots):
            if shot.array:
                self._called.setdefault(shot.array, []).append(at)
        self._spelled: dict[tuple[int, Callable[[str], str]], dict[str, list[Place]]] = {}

    def arrays_called(self, name: str) -> list[int]:
        """By the full name, or else by some of its steps: `ece` for `/ece/channel/*/t_e/data`."""
        if name not in self._called:
            steps = f"/{name.strip('/').casefold()}/"
            paths = (f"/{shot.array.replace(':', '/')}/".casefold() for shot in self.shots)
            self._called[name] = [at for at, path in enumerate(paths) if steps in path]
        return self._called[name]

    def places(self, row: Row, arrays: list[int]) -> list[Place]:
        numbered = [(at, row.number - 1) for at in arrays if 0 < row.number <= len(self.shots[at].channels)]
        exact, loose = (
            [place for at in arrays for place in self._by_name(at, spell).get(spell(row.channel), ())]
            for spell in (str, _loosely)
        )
        agreed = [place for place in numbered if place in loose]
        return agreed or exact or loose or (numbered if _MANGLED.fullmatch(row.channel) else [])

    def _by_name(self, at: int, spell: Callable[[str], str]) -> dict[str, list[Place]]:
        if (at, spell) not in self._spelled:
            places = self._spelled[at, spell] = defaultdict(list)
            for channel, name in enumerate(self.shots[at].channels):
                places[spell(name)].append((at, channel))
        return self._spelled[at, spell]


@lru_cache(maxsize=1 << 14)
def _loosely(name: str) -> str:
    return plain_id(" ".join(name.casefold().split()))


class _Files:
    """Which entries of the `file` column mean which input. The archive may have been moved, so ends of paths count."""

    def __init__(self, spellings: set[str], inputs: Iterable[Path | str]) -> None:
        known = {_in_full(path) for path in inputs} if spellings else set()
        inputs_ending = Counter(end for path in known for end in _ends(path))
        self._by_end: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for spelling in sorted(spellings):
            ends = _ends(spelling)
            if _in_full(spelling) in known:
                ends = _ends(_in_full(spelling))[:1]
            elif known:
                # Only the closest inputs are meant; and a path that is merely like several means none of them.
                closest = next((end for end in ends if end in inputs_ending), ())
                ends = [closest] if inputs_ending[closest] == 1 or closest in ends[:1] else []
            for end in ends:
                self._by_end[end].append(spelling)

    def spellings_of(self, file: str) -> list[str]:
        return next((self._by_end[end] for end in _ends(_in_full(file)) if end in self._by_end), [])


def _in_full(path: Path | str) -> str:
    return os.path.normpath(Path(path).absolute())


def _ends(path: str) -> list[tuple[str, ...]]:
    """From the whole path to its last step."""
    steps = tuple(step for step in re.split(r"[/\\]", path) if step not in ("", "."))
    return [steps[start:] for start in range(len(steps))]
