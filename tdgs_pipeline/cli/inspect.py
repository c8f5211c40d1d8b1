"""`tdgs inspect`."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from tdgs_pipeline.cli import options
from tdgs_pipeline.cli.reading_flags import ReadingFlags, with_reading_flags
from tdgs_pipeline.cli.terminal import printable, tell, with_flags
from tdgs_pipeline.core.errors import InputError, UsageError

if TYPE_CHECKING:
    from tdgs_pipeline.reading.inspection import ArraySummary, Inspection

_NAMES_SHOWN = 6


@with_reading_flags
def inspect(
    flags: ReadingFlags,
    paths: options.Paths,
    as_json: options.Json = False,
    as_yaml: Annotated[
        bool, typer.Option("--yaml", help="Print the machine file that reads PATH in just this way.")
    ] = False,
) -> None:
    """Show what a file holds, and how it will be read."""
    from tdgs_pipeline.reading.contents import unmatched_entries
    from tdgs_pipeline.reading.inspection import describe
    from tdgs_pipeline.reading.search import find_inputs

    if as_json and as_yaml:
        raise UsageError("Give --json or --yaml, not both.")
    reading = flags.over()
    search = find_inputs(paths, reading)
    failed, skipped, printed = False, search.skipped, set[str]()
    unmatched = {entry.signals for entry in reading.arrays}
    for source in search.inputs:
        try:
            contents = source.open(reading)
            unmatched &= contents.unmatched
            if contents.is_unrelated and not source.named:
                skipped += 1
                continue
            inspection = describe(contents, reading)
        except InputError as error:
            errors = [str(error)]
        else:
            errors = [f"{source.address}: {cause}" for cause in (inspection.problem, *inspection.failures) if cause]
            if as_yaml:
                _print_machine_file(inspection, printed)
            elif as_json:
                print(json.dumps(asdict(inspection)))
            else:
                print("\n".join(map(printable, _lines(inspection))))
        for message in errors:
            tell(f"error: {message}")
        failed |= bool(errors)
    if skipped == search.skipped + len(search.inputs):
        raise InputError(f"{', '.join(paths)}: no shot was found ({skipped} skipped).")
    if skipped:
        tell(f"{skipped} skipped: not shots.")
    if unmatched and not failed:
        raise InputError(unmatched_entries(unmatched))
    raise typer.Exit(int(failed))


def _print_machine_file(inspection: "Inspection", printed: set[str]) -> None:
    """Each layout once, headed by what was guessed."""
    if not inspection.machine_file or inspection.machine_file in printed:
        return
    guessed = dict.fromkeys(key for array in inspection.arrays for key in array.guessed)
    notes = [f"How {inspection.file} is read.", *([f"Guessed, so check: {', '.join(guessed)}."] if guessed else [])]
    lines = ["---"] * bool(printed) + [f"# {printable(with_flags(note))}" for note in (*notes, *inspection.warnings)]
    print(*lines, inspection.machine_file, sep="\n", end="")
    printed.add(inspection.machine_file)


def _lines(inspection: "Inspection") -> Iterator[str]:
    yield inspection.file + (
        f"  (with the packaged machine file {inspection.laboratory})" if inspection.laboratory else ""
    )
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
        yield f"  warning: {with_flags(warning)}"


def _array_lines(array: "ArraySummary") -> Iterator[str]:
    from tdgs_pipeline.core.timebase import extent_text

    yield f"  {array.array}  (shot {array.shot})"
    yield f"    samples   {len(array.channels)} channels x {array.samples:,}, stored as {array.layout}"
    yield f"    channels  {_some(array.channels)}"
    if array.skipped:
        yield f"    skipped   {_some(array.skipped)}"
    unit = f"in {array.time_unit}" if array.time_unit else "taken as seconds"
    source = f"{extent_text(array.start_s, array.end_s, array.samples)}, from {array.time}, {unit}"
    yield f"    time      {source if array.time else 'none: samples are counted from 0'}"
    if array.rebinned:
        yield "              the channels' times differ, so they are put on these shared bins"
    if array.labels["unknown"] < len(array.channels):
        yield f"    labels    {', '.join(f'{count} {label}' for label, count in array.labels.items() if count)}"
    if array.guessed:
        yield f"    guessed   {', '.join(array.guessed)}"


def _some(names: Sequence[str]) -> str:
    return ", ".join(names if len(names) <= _NAMES_SHOWN else [*names[: _NAMES_SHOWN - 2], "...", names[-1]])
