"""What an input holds, and how it will be read."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from tdgs_pipeline.core.errors import InputError
from tdgs_pipeline.core.labels import CORRECT, INCORRECT, UNKNOWN
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.core.words import NUMBER
from tdgs_pipeline.reading.contents import Contents, Entry, open_contents
from tdgs_pipeline.reading.stored_labels import stored_labels


@dataclass(frozen=True)
class ArraySummary:
    """One array that will be judged.

    Attributes
    ----------
    time, time_unit
        Where the time comes from ("" if there is none), and its stored unit ("" if seconds are assumed).
    samples, start_s, end_s
        Of what will be judged, so within the window.
    rebinned
        Whether the channels have unequal times, and are put on shared bins.
    labels
        How many channels the file itself calls correct, incorrect and unknown.
    """

    shot: str
    array: str
    layout: str
    channels: tuple[str, ...]
    skipped: tuple[str, ...]
    samples: int
    start_s: float
    end_s: float
    time: str
    time_unit: str
    rebinned: bool
    labels: dict[str, int]


@dataclass(frozen=True)
class Unjudged:
    """Stored arrays that are not judged. Those whose paths differ only in numbers are one entry, with `*` for them."""

    path: str
    count: int
    shape: tuple[int, ...] | None
    reason: str


@dataclass(frozen=True)
class Inspection:
    """`problem` says why no array will be judged, and is "" if some will."""

    file: str
    arrays: tuple[ArraySummary, ...]
    other: tuple[Unjudged, ...]
    warnings: tuple[str, ...]
    problem: str


def inspect(path: Path | str, reading: Reading | None = None) -> Inspection:
    """Describe a file, or an IMAS or Zarr folder, without reading its samples.

    Raises
    ------
    InputError
        If it cannot be opened at all.
    """
    reading = reading or Reading()
    return describe(open_contents(Path(path), reading), reading)


def describe(contents: Contents, reading: Reading) -> Inspection:
    doubts = list(contents.doubts)
    arrays = tuple(_summary(entry, _label_counts(entry, contents, reading, doubts)) for entry in contents.entries)
    return Inspection(
        str(contents.around.tree.file), arrays, _unjudged(contents, reading), tuple(doubts), contents.problem
    )


def _summary(entry: Entry, labels: dict[str, int]) -> ArraySummary:
    shot, found = entry.shot, entry.found
    start, stop = shot.span
    layout = (
        "a series per channel" if found.own_paths else "(time, channel)" if found.is_time_first else "(channel, time)"
    )
    return ArraySummary(
        shot.id,
        shot.array,
        layout,
        shot.channels,
        tuple(found.channels[row] for row in entry.rows if row in entry.skipped),
        stop - start,
        shot.time_at(start),
        shot.time_at(stop - 1),
        entry.clock.source,
        entry.clock.unit if found.is_timed else "",
        entry.is_rebinned,
        labels,
    )


def _label_counts(entry: Entry, contents: Contents, reading: Reading, doubts: list[str]) -> dict[str, int]:
    try:
        labels = stored_labels(entry, contents.around, reading).incorrect.tolist()
    except InputError as error:  # labels that are broken do not keep a shot from being cleaned
        doubts.append(str(error).removeprefix(f"{entry.shot.file}: "))
        labels = [UNKNOWN] * len(entry.rows)
    return {"correct": labels.count(CORRECT), "incorrect": labels.count(INCORRECT), "unknown": labels.count(UNKNOWN)}


def _unjudged(contents: Contents, reading: Reading) -> tuple[Unjudged, ...]:
    around = contents.around
    judged = {node.path for entry in contents.entries for node in entry.found.nodes if node}
    alike = defaultdict(list)
    for path, node in around.nodes.items():
        if path not in judged:
            usual = "not selected" if reading.globs else "lone series" if node.ndim == 1 else "not read"
            reason = around.roles[path] or contents.findings.passed_over.get(path, usual)
            alike[NUMBER.sub("*", path), str(reason)].append(node)
    listed = [
        Unjudged(pattern if len(nodes) > 1 else nodes[0].path, len(nodes), max(node.shape for node in nodes), reason)
        for (pattern, reason), nodes in alike.items()
    ]
    for found, _ in contents.findings.arrays:
        shape = found.samples.shape[1:]
        listed += [Unjudged(f"{found.name}[{name}]", 1, shape, "column that is no channel") for name in found.left_out]
    return (*listed, *(Unjudged(path, 1, None, reason) for path, reason in around.tree.unread.items()))
