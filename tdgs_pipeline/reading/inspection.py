"""What an input holds, and how it will be read."""

import warnings
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tdgs_pipeline.core.errors import InputError, TdgsWarning
from tdgs_pipeline.core.labels import CORRECT, INCORRECT, UNKNOWN
from tdgs_pipeline.core.reading import ArrayOptions, Reading
from tdgs_pipeline.core.words import NUMBER, counted
from tdgs_pipeline.reading.contents import Contents, StoredArray
from tdgs_pipeline.reading.layout import ArrayLayout, Layout
from tdgs_pipeline.reading.search import find_inputs
from tdgs_pipeline.reading.suggestion.selection import Selection
from tdgs_pipeline.reading.suggestion.shot_ids import for_any_shot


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
    guessed
        The keys of a machine file whose values were guessed.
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
    guessed: tuple[str, ...]


@dataclass(frozen=True)
class Unjudged:
    """Stored arrays that are not judged. Those whose paths differ only in numbers are one entry, with `*` for them."""

    path: str
    count: int
    shape: tuple[int, ...] | None
    reason: str


@dataclass(frozen=True)
class Inspection:
    """How one input will be read.

    Attributes
    ----------
    problem, failures
        Why no array will be judged, or ""; and why each of some will not be, while others are.
    laboratory
        The packaged machine file that was applied, or "".
    machine_file
        The text of one that reads the input in just this way, with no guess.
    """

    file: str
    arrays: tuple[ArraySummary, ...]
    other: tuple[Unjudged, ...]
    warnings: tuple[str, ...]
    problem: str
    failures: tuple[str, ...]
    laboratory: str
    machine_file: str


def inspect(path: Path | str, reading: Reading | None = None) -> Inspection:
    """Describe one input, without reading its samples.

    Raises
    ------
    InputError
        If it cannot be opened at all.
    """
    reading = reading or Reading()
    inputs = find_inputs(path, reading).inputs
    if len(inputs) != 1:
        raise InputError(f"{path}: holds {counted(len(inputs), 'input')}. Name one.")
    return describe(inputs[0].open(reading), reading)


def describe(contents: Contents, reading: Reading) -> Inspection:
    file = str(contents.catalogue.tree.file)
    arrays, failures = [], []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", TdgsWarning)
        for array in contents.arrays:
            try:
                arrays.append(_summary(array))
            except InputError as error:
                failures.append(str(error).removeprefix(f"{file}: "))
    doubts = [*contents.doubts, *(str(warning.message).removeprefix(f"{file}: ") for warning in caught)]
    problem = contents.problem or ("" if arrays else failures.pop(0))
    return Inspection(
        file,
        tuple(arrays),
        _unjudged(contents, reading),
        tuple(dict.fromkeys(doubts)),
        problem,
        tuple(failure for failure in dict.fromkeys(failures) if failure != problem),
        contents.layout.laboratory,
        machine_file(contents.layout, reading, contents.arrays[0].stored_labels.selection) if arrays else "",
    )


def _summary(array: StoredArray) -> ArraySummary:
    shot, layout, clock = array.read(), array.layout, array.aligned.clock
    try:
        labels = array.labels().incorrect.tolist()
    except InputError as error:  # labels that are broken do not keep a shot from being cleaned
        warnings.warn(str(error), TdgsWarning, stacklevel=1)
        labels = [UNKNOWN] * len(shot.channels)
    matrix = "(time, channel)" if layout.options.axis_order == "time-first" else "(channel, time)"
    start, stop = shot.span
    return ArraySummary(
        shot.id,
        shot.array,
        matrix if layout.channels.matrix else "a series per channel",
        shot.channels,
        tuple(shot.channels[row] for row in sorted(shot.skipped)),
        stop - start,
        shot.time_at(start),
        shot.time_at(stop - 1),
        clock.source if clock else "",
        clock.unit if clock and "time_unit" not in layout.guessed else "",
        array.aligned.is_rebinned,
        {"correct": labels.count(CORRECT), "incorrect": labels.count(INCORRECT), "unknown": labels.count(UNKNOWN)},
        layout.guessed,
    )


def _unjudged(contents: Contents, reading: Reading) -> tuple[Unjudged, ...]:
    catalogue, layout = contents.catalogue, contents.layout
    judged = {node.path for array in layout.arrays if not array.problem for node in array.channels.stored}
    alike = defaultdict(list)
    for path, node in catalogue.nodes.items():
        if path not in judged:
            usual = "not selected" if reading.globs else "lone series" if node.ndim == 1 else "not read"
            alike[NUMBER.sub("*", path), layout.passed_over.get(path, usual)].append(node)
    listed = [
        Unjudged(pattern if len(nodes) > 1 else nodes[0].path, len(nodes), max(node.shape for node in nodes), reason)
        for (pattern, reason), nodes in alike.items()
    ]
    for array in layout.arrays:
        columns = (f"{array.channels.name}[{name}]" for name in array.options.leave_out or ())
        listed += [Unjudged(column, 1, None, "column that is no channel") for column in columns]
    return (*listed, *(Unjudged(path, 1, None, reason) for path, reason in catalogue.tree.unread.items()))


def machine_file(layout: Layout, reading: Reading, selection: Selection) -> str:
    """It reads the input exactly as the layout does. Shots that are laid out alike share an entry."""
    import yaml

    alike: dict[str, list[ArrayLayout]] = defaultdict(list)
    for array in layout.arrays:
        alike[for_any_shot(array.channels.glob, "[0-9]*")].append(array)
    entries: dict[str, dict[str, Any]] = {}
    for glob, arrays in alike.items():
        options = [
            array.options.model_dump(mode="json", include=set(ArrayOptions.model_fields), exclude_defaults=True)
            for array in arrays
        ]
        named = {channels.name for channels in selection.named_by(glob)}
        is_shared = named == {array.channels.name for array in arrays} and all(one == options[0] for one in options)
        for array, stated in zip(arrays, options, strict=True):
            entries.setdefault(glob if is_shared else array.channels.glob, stated)
    for_arrays = {*ArrayOptions.model_fields, "signals", "arrays"}
    content = reading.model_dump(mode="json", exclude=for_arrays, exclude_defaults=True)
    content["arrays"] = [{"signals": glob, **options} for glob, options in entries.items()]

    class Dumper(yaml.SafeDumper):
        def represent_compactly(self, entries: list[Any]) -> yaml.Node:
            is_flat = not any(isinstance(entry, dict) for entry in entries)
            return self.represent_sequence("tag:yaml.org,2002:seq", entries, flow_style=is_flat)

    Dumper.add_representer(list, Dumper.represent_compactly)
    return yaml.dump(content, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=120)
