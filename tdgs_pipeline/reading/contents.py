"""All that is known of one input once it has been opened: its shots, and how they were found."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tdgs_pipeline.core.errors import InputError
from tdgs_pipeline.core.labels import UNKNOWN, Labels
from tdgs_pipeline.core.reading import ArrayOptions, Reading
from tdgs_pipeline.core.shot import Samples, Shot
from tdgs_pipeline.core.timebase import UniformTime
from tdgs_pipeline.core.words import folded
from tdgs_pipeline.reading.alignment import Rebinned, on_shared_time
from tdgs_pipeline.reading.channel_sets import rows_named, rows_of, split_into_groups
from tdgs_pipeline.reading.clock import Clock
from tdgs_pipeline.reading.finder.arrays import Findings, find_arrays
from tdgs_pipeline.reading.finder.found import Found
from tdgs_pipeline.reading.finder.roles import TIME_WORDS
from tdgs_pipeline.reading.finder.shapes import PLAIN_SIGNALS
from tdgs_pipeline.reading.finder.shot_ids import shot_id
from tdgs_pipeline.reading.finder.surroundings import Surroundings
from tdgs_pipeline.reading.formats.opening import open_tree
from tdgs_pipeline.reading.limits import LayoutError
from tdgs_pipeline.reading.samples import Picked
from tdgs_pipeline.reading.tree import Tree, name_of

OUTPUT_MARK = "tdgs_output"
# A time with no unit that runs past this is more likely in milliseconds than in seconds.
LONGEST_LIKELY_S = 100


@dataclass(frozen=True, eq=False)
class Entry:
    """A shot, with the stored array that it is made of: its `rows` of that array, of which some may be `skipped`."""

    shot: Shot
    found: Found
    clock: Clock
    rows: Sequence[int]
    skipped: frozenset[int]
    is_rebinned: bool
    around: Surroundings
    reading: Reading

    @property
    def name(self) -> str:
        return self.shot.array

    @property
    def shot_id(self) -> str:
        return self.shot.id

    @property
    def paths(self) -> tuple[str | None, ...]:
        nodes = self.found.nodes if self.found.own_paths else self.found.nodes * len(self.found.channels)
        return tuple(node.path if (node := nodes[row]) else None for row in self.rows)

    def read(self) -> Shot:
        return self.shot

    def labels(self) -> Labels:
        from tdgs_pipeline.reading.stored_labels import stored_labels

        labels = stored_labels(self, self.around, self.reading)
        labels.incorrect[list(self.shot.skipped)] = UNKNOWN
        return labels


@dataclass(frozen=True, eq=False)
class Contents:
    """The shots of one input, with the tree that they were found in.

    Attributes
    ----------
    doubts
        What the user should be warned of.
    problem
        Why there are no entries, or "".
    is_unrelated
        Whether a search should pass the input over: it holds no array of channels, or this package wrote it.
    """

    around: Surroundings
    findings: Findings = field(default_factory=Findings)
    entries: list[Entry] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    problem: str = ""
    is_unrelated: bool = False

    @property
    def arrays(self) -> list[Entry]:
        return self.entries

    @property
    def linked(self) -> list[Path]:
        """The other files that HDF5 links and storage lead to."""
        return sorted(self.around.tree.linked)


def open_contents(path: Path, reading: Reading) -> Contents:
    """Raises InputError only for an input that cannot be opened at all."""
    try:
        return contents_of(open_tree(path), reading)
    except LayoutError as error:
        raise InputError(f"{path}: {error}") from error


def contents_of(tree: Tree, reading: Reading) -> Contents:
    around = Surroundings(tree)
    output_kind = around.tree.groups["/"].get(folded(OUTPUT_MARK))
    if output_kind and PLAIN_SIGNALS not in around.nodes:
        return Contents(around, problem=f"is an output of tdgs ({output_kind}), not a shot.", is_unrelated=True)
    try:
        contents = _contents(
            around, reading.model_copy(update={"signals": (PLAIN_SIGNALS,)}) if output_kind else reading
        )
    except LayoutError as error:
        contents = Contents(around, problem=str(error))
    return replace(contents, is_unrelated=True) if output_kind else contents


def _contents(around: Surroundings, reading: Reading) -> Contents:
    findings = find_arrays(around, reading)
    unread = [f"{path} {reason}." for path, reason in around.tree.unread.items()]
    for path, message in zip(around.tree.unread, unread, strict=True):
        if not findings.arrays or name_of(path).lower() in TIME_WORDS:
            raise LayoutError(message)
    if not findings.arrays and not reading.globs and (signals := around.nodes.get(PLAIN_SIGNALS)):
        held = "text" if signals.is_text else signals.dtype
        raise LayoutError(f"{PLAIN_SIGNALS} must be (channel, time) real numbers, not {held} of shape {signals.shape}.")
    if not findings.arrays:
        wanted = f" that matches {' or '.join(reading.globs)}" if reading.globs else ""
        problem = f"holds no array of channels{wanted}. `tdgs inspect` lists what it holds, and --signals chooses."
        return Contents(around, findings, problem=problem, is_unrelated=True)
    entries = [entry for found, options in findings.arrays for entry in _entries(found, options, around, reading)]
    doubts = [*unread[:3], *([f"{len(unread) - 3} more are not read."] if len(unread) > 3 else [])]
    doubts += [doubt for found, _ in findings.arrays for doubt in found.doubts]
    doubts += [*findings.doubts, *dict.fromkeys(_time_doubts(entries)), *_unmatched(findings)]
    return Contents(around, findings, entries, doubts)


def _entries(found: Found, options: ArrayOptions, around: Surroundings, reading: Reading) -> Iterator[Entry]:
    samples, clock = aligned(found, found.samples, reading)
    window = _window(found, clock, reading)
    skipped = frozenset(rows_of(options.skip, found.channels))
    own_id = shot_id(found.home, around, reading)
    for group, rows in split_into_groups(options.groups or found.groups, found.channels).items():
        shot = Shot(
            Picked(samples, rows, clock.length) if len(rows) < len(found.channels) else samples,
            clock.time,
            tuple(found.channels[row] for row in rows),
            own_id,
            f"{found.name}:{group}" if group else found.name,
            str(around.tree.file),
            window,
            frozenset(at for at, row in enumerate(rows) if row in skipped),
        )
        yield Entry(shot, found, clock, rows, skipped, isinstance(samples, Rebinned), around, reading)


def aligned(found: Found, samples: Samples, reading: Reading) -> tuple[Samples, Clock]:
    """Samples that are stored like those of `found`, on its one time."""
    if found.is_timed:
        return on_shared_time(found.name, samples, found.clocks, reading.window_s)
    return samples, Clock(UniformTime(), samples.shape[1], "")


def _window(found: Found, clock: Clock, reading: Reading) -> tuple[int, int] | None:
    if reading.window_s is None:
        return None
    if not found.is_timed:
        raise LayoutError(f"{found.name} has no time, so --window cannot apply.")
    start, stop = clock.span_within(*reading.window_s)
    if start >= stop:
        raise LayoutError(f"{found.name} runs from {clock.first:g} to {clock.last:g} s, with no sample in --window.")
    return start, stop


def _time_doubts(entries: list[Entry]) -> Iterator[str]:
    for entry in entries:
        clock = entry.clock
        if not entry.found.is_timed:
            yield f"{entry.found.name} has no time, so its samples are counted as seconds from 0."
        elif not clock.unit and clock.last - clock.first > LONGEST_LIKELY_S and entry.found.name != PLAIN_SIGNALS:
            yield (
                f"{clock.source} has no unit, and is taken as seconds ({clock.first:g} to {clock.last:g}). "
                "If it is not, give --machine a YAML file with `time_unit: ms`."
            )


def _unmatched(findings: Findings) -> list[str]:
    """The machine file's channels that no array has. A misspelt name would otherwise do nothing, unseen."""
    matched: dict[str, bool] = {}
    for found, options in findings.arrays:
        for pattern in (*options.skip, *(pattern for group in options.groups.values() for pattern in group)):
            matched[pattern] = matched.get(pattern) or bool(rows_named(pattern, found.channels))
    absent = [pattern for pattern, present in matched.items() if not present]
    return [f"has no channel {', '.join(absent)}, which the machine file names."] if absent else []
