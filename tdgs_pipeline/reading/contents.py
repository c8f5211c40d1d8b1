"""One input once it has been opened: its arrays, each of which is read, and can fail, by itself."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from tdgs_pipeline.core.errors import InputError, TdgsWarning
from tdgs_pipeline.core.labels import UNKNOWN, Labels
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.core.timebase import UniformTime
from tdgs_pipeline.core.words import folded
from tdgs_pipeline.reading.alignment import Rebinned, on_shared_time
from tdgs_pipeline.reading.catalogue import Catalogue
from tdgs_pipeline.reading.clock import Clock, Clocks
from tdgs_pipeline.reading.layout import ArrayLayout, Layout, rows_named, rows_of, split_into_groups
from tdgs_pipeline.reading.limits import LayoutError
from tdgs_pipeline.reading.record import Record, read_record
from tdgs_pipeline.reading.samples import Picked
from tdgs_pipeline.reading.shapes import PLAIN_SIGNALS
from tdgs_pipeline.reading.stored_labels import StoredLabels
from tdgs_pipeline.reading.suggestion.roles import TIME_WORDS
from tdgs_pipeline.reading.suggestion.shot_ids import for_any_shot
from tdgs_pipeline.reading.suggestion.suggest import suggest
from tdgs_pipeline.reading.tree import Tree, name_of
from tdgs_pipeline.reading.windows import tables_of, window_of

OUTPUT_MARK = "tdgs_output"
# A time with no unit that runs past this is more likely in milliseconds than in seconds.
LONGEST_LIKELY_S = 100
_UNREAD_SHOWN = 3


@dataclass(frozen=True, eq=False)
class Aligned:
    """All the channels of a stored array as one shot. `clock` is None if they have no time."""

    shot: Shot
    record: Record
    clock: Clock | None
    is_rebinned: bool = False


@dataclass(frozen=True, eq=False)
class StoredArray:
    """An array of channels, or one `group` of them. Listing it has read no samples."""

    layout: ArrayLayout
    reading: Reading
    clocks: Clocks
    stored_labels: StoredLabels
    group: str = ""
    group_rows: Sequence[int] | None = None

    @property
    def name(self) -> str:
        return f"{self.layout.channels.name}:{self.group}" if self.group else self.layout.channels.name

    @property
    def shot_id(self) -> str:
        return self.layout.shot_id

    @property
    def paths(self) -> tuple[str, ...]:
        """For each channel, where in the tree its samples are, or would be."""
        return tuple(self.layout.channels.path_of(self.aligned.record.rows[row]) for row in self._rows)

    def read(self) -> Shot:
        """Raises InputError for this array alone."""
        whole, rows = self.aligned.shot, self._rows
        skipped = rows_of(self.layout.options.skip, whole.channels)
        return replace(
            whole,
            samples=whole.samples if self.group_rows is None else Picked(whole.samples, rows, whole.samples.shape[1]),
            channels=whole.channels if self.group_rows is None else tuple(whole.channels[row] for row in rows),
            array=self.name,
            skipped=frozenset(at for at, row in enumerate(rows if skipped else ()) if row in skipped),
        )

    def labels(self) -> Labels:
        """Those that the file holds. A skipped channel counts neither as a find nor as a false alarm."""
        with _named(self.clocks.catalogue.tree.file):
            labels = self.stored_labels.of(self.layout, self.aligned.record, self.aligned.shot, self._rows)
        labels.incorrect[list(self.read().skipped)] = UNKNOWN
        return labels

    @property
    def _rows(self) -> Sequence[int]:
        return range(len(self.aligned.shot.channels)) if self.group_rows is None else self.group_rows

    @cached_property
    def aligned(self) -> Aligned:
        layout, name, file = self.layout, self.layout.channels.name, self.clocks.catalogue.tree.file
        with _named(file):
            if layout.problem:
                raise LayoutError(layout.problem)
            record = read_record(self.clocks, layout.channels, layout.options)
            shot = Shot(record.samples, UniformTime(), record.names, layout.shot_id, name, str(file))
            if not (running := list(filter(None, record.clocks))):
                if self.reading.window_s:
                    raise LayoutError(f"{name} has no time, so `window_s=` cannot apply.")
                return Aligned(shot, record, None)
            window_s = window_of(layout, self.reading, self.clocks, running)
            samples, clock, span, is_mended = on_shared_time(name, record.samples, record.clocks, window_s)
            shot = replace(shot, samples=samples, time=clock.time, window=None if span == (0, clock.length) else span)
            shot = shot.within(*window_s) if self.reading.window_s else shot
        for doubt in _time_doubts(layout, clock, is_mended):
            warnings.warn(f"{file}: {for_any_shot(name)} {doubt}", TdgsWarning, stacklevel=4)
        return Aligned(shot, record, clock, isinstance(samples, Rebinned))


@dataclass(frozen=True, eq=False)
class Contents:
    """The arrays of one input, with the layout that they follow.

    Attributes
    ----------
    doubts
        What the user should be warned of, in words that are the same for like inputs.
    problem
        Why no array can be read, or "".
    is_unrelated
        Whether a search should pass the input over: it holds no array of channels, or this package wrote it.
    linked
        The other files that its shots depend on.
    """

    catalogue: Catalogue
    layout: Layout = field(default_factory=Layout)
    arrays: Sequence[StoredArray] = ()
    doubts: Sequence[str] = ()
    problem: str = ""
    is_unrelated: bool = False
    linked: Sequence[Path] = ()

    @property
    def is_growing(self) -> bool:
        return self.catalogue.tree.is_growing

    @property
    def unmatched(self) -> frozenset[str]:
        return self.layout.unmatched


def contents_of(tree: Tree, reading: Reading) -> Contents:
    with _named(tree.file):
        return _contents(tree, reading)


def _contents(tree: Tree, reading: Reading) -> Contents:
    catalogue = Catalogue(tree)
    output_kind = tree.groups["/"].get(folded(OUTPUT_MARK))
    if output_kind and PLAIN_SIGNALS not in catalogue.nodes:
        return Contents(catalogue, problem=f"is an output of tdgs ({output_kind}), not a shot.", is_unrelated=True)
    if output_kind:
        reading = reading.model_copy(update={"signals": (PLAIN_SIGNALS,)})
    clocks = Clocks(catalogue)
    layout, selection = suggest(clocks, reading)
    if problem := _problem(catalogue, layout, reading):
        return Contents(catalogue, layout, problem=problem, is_unrelated=bool(output_kind))
    if not layout.arrays:
        wanted = f" that matches {' or '.join(reading.globs)}" if reading.globs else ""
        problem = f"holds no array of channels{wanted}. `tdgs inspect` lists what it holds, and `signals=` chooses."
        return Contents(catalogue, layout, problem=problem, is_unrelated=True)

    labels = StoredLabels(selection, clocks)
    arrays, matched = [], dict[str, bool]()
    for array in layout.arrays:
        arrays += _in_groups(StoredArray(array, reading, clocks, labels), matched)
    unread = list(
        dict.fromkeys(f"{for_any_shot(path)} {why}." for path, why in tree.unread.items() if not reading.globs)
    )
    doubts = [*unread[:_UNREAD_SHOWN], *["more is not read: see `tdgs inspect`."] * (len(unread) > _UNREAD_SHOWN)]
    if absent := [pattern for pattern, is_present in matched.items() if not is_present]:
        doubts.append(f"has no channel {', '.join(absent)}, which the machine file names.")
    linked = sorted(tree.linked | tables_of(reading))
    return Contents(catalogue, layout, arrays, [*doubts, *layout.doubts], "", bool(output_kind), linked)


def unmatched_entries(globs: Iterable[str]) -> str:
    """The error of a run in which no input had these entries of `arrays`."""
    listed = ", ".join(sorted(globs))
    return f"No input has {listed}, which the machine file names. Correct the entry, or give it `optional: true`."


def _problem(catalogue: Catalogue, layout: Layout, reading: Reading) -> str:
    """Why nothing can be read of an input that is not simply unrelated, or ""."""
    is_timed = any(not array.problem and array.options.time != "none" for array in layout.arrays)
    for path, why in catalogue.tree.unread.items():
        if not layout.arrays or (name_of(path).lower() in TIME_WORDS and not is_timed):
            return f"{path} {why}."
    if not layout.arrays and not reading.globs and (signals := catalogue.nodes.get(PLAIN_SIGNALS)):
        held = "text" if signals.is_text else signals.dtype
        return f"{PLAIN_SIGNALS} must be (channel, time) real numbers, not {held} of shape {signals.shape}."
    return layout.arrays[0].problem if layout.arrays and all(array.problem for array in layout.arrays) else ""


def _in_groups(whole: StoredArray, matched: dict[str, bool]) -> list[StoredArray]:
    """Notes in `matched` which of the machine file's channels exist: a misspelt one would do nothing, unseen."""
    layout, options = whole.layout, whole.layout.options
    if layout.problem or not (options.groups or options.skip):
        return [whole]
    try:
        names = read_record(whole.clocks, layout.channels, options).names
    except (LayoutError, InputError):  # reading the array will report it
        return [whole]
    present = set(names)
    for pattern in (*options.skip, *(pattern for group in options.groups.values() for pattern in group)):
        matched[pattern] = matched.get(pattern) or pattern in present or bool(rows_named(pattern, names))
    groups = split_into_groups(options.groups, names).items()
    return [replace(whole, group=group, group_rows=rows if len(rows) < len(names) else None) for group, rows in groups]


def _time_doubts(layout: ArrayLayout, clock: Clock, is_mended: bool) -> Iterator[str]:
    if is_mended:
        yield "has a time that steps back or lacks values. Those samples are spread evenly between their neighbours."
    if {"time_unit", "rate_unit"} & set(layout.guessed) and clock.last - clock.first > LONGEST_LIKELY_S:
        lasts = f"and lasts over {LONGEST_LIKELY_S} s if that is taken as"
        if "time_unit" in layout.guessed:
            yield f'has a time with no unit, {lasts} seconds. Say which it is: `time_unit="ms"`, or s, us or ns.'
        else:
            yield f"has a rate with no unit, {lasts} Hz. Say which it is in the machine file: `rate_unit: kHz`."


@contextmanager
def _named(file: Path | str) -> Iterator[None]:
    try:
        yield
    except (LayoutError, InputError) as error:
        if str(error).startswith(f"{file}: "):
            raise
        raise InputError(f"{file}: {error}") from error
