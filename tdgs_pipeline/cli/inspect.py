"""`tdgs inspect`."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

import typer

from tdgs_pipeline.cli import options
from tdgs_pipeline.cli.terminal import printable, tell
from tdgs_pipeline.core.errors import InputError

if TYPE_CHECKING:
    from tdgs_pipeline.reading.inspection import ArraySummary, Inspection

_NAMES_SHOWN = 6


def inspect(
    paths: options.Paths,
    as_json: options.Json = False,
    signals: options.Signals = None,
    window: options.Window = None,
    machine: options.Machine = None,
) -> None:
    """Show what a file holds, and how it will be read."""
    from tdgs_pipeline.cli.inputs import reading_from
    from tdgs_pipeline.reading.contents import open_contents
    from tdgs_pipeline.reading.inspection import describe
    from tdgs_pipeline.reading.search import find_inputs

    reading, search = reading_from(signals, window, machine), find_inputs(paths)
    failed, skipped = False, search.skipped
    for source in search.inputs:
        try:
            contents = open_contents(source.path, reading)
            if contents.is_unrelated and not source.named:
                skipped += 1
                continue
            inspection = describe(contents, reading)
            print(json.dumps(asdict(inspection)) if as_json else "\n".join(map(printable, _lines(inspection))))
            if inspection.problem:
                raise InputError(f"{source.path}: {inspection.problem}")
        except InputError as error:
            tell(f"error: {error}")
            failed = True
    if skipped == search.skipped + len(search.inputs):
        raise InputError(f"{', '.join(map(str, paths))}: no shot was found ({skipped} skipped).")
    if skipped:
        tell(f"{skipped} skipped: not shots.")
    raise typer.Exit(int(failed))


def _lines(inspection: "Inspection") -> Iterator[str]:
    yield inspection.file
    for array in inspection.arrays:
        yield from _array_lines(array)
    if inspection.other:
        yield "  not judged"
        width = max(len(other.path) for other in inspection.other)
    for other in inspection.other:
        shape = " x ".join(map(str, other.shape or ()))
        size = shape if other.count == 1 else f"{other.count} of {shape or 1}"
        yield f"    {other.path:<{width}}  {size:<14}  {other.reason}"
    for warning in inspection.warnings:
        yield f"  warning: {warning}"


def _array_lines(array: "ArraySummary") -> Iterator[str]:
    yield f"  {array.array}  (shot {array.shot})"
    yield f"    samples   {len(array.channels)} channels x {array.samples:,}, stored as {array.layout}"
    yield f"    channels  {_some(array.channels)}"
    if array.skipped:
        yield f"    skipped   {_some(array.skipped)}"
    unit = f"in {array.time_unit}" if array.time_unit else "taken as seconds"
    source = f"{array.start_s:g} to {array.end_s:g} s, from {array.time}, {unit}"
    yield f"    time      {source if array.time else 'none: samples are counted from 0'}"
    if array.rebinned:
        yield "              the channels' times differ, so they are put on these shared bins"
    if array.labels["unknown"] < len(array.channels):
        yield f"    labels    {', '.join(f'{count} {label}' for label, count in array.labels.items() if count)}"


def _some(names: Sequence[str]) -> str:
    return ", ".join(names if len(names) <= _NAMES_SHOWN else [*names[: _NAMES_SHOWN - 2], "...", names[-1]])
