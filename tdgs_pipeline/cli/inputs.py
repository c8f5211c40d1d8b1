"""From `--machine` and the flags that override it to the way that files are read."""

import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tdgs_pipeline.core.errors import UsageError
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.core.settings import describe_invalid


def reading_from(
    signals: list[str] | None,
    window: str | None,
    machine: Path | None,
    stored: Reading | None = None,
    *,
    time_unit: str | None = None,
    axis_order: str | None = None,
) -> Reading:
    """The flags, over the machine file, over the reading that a model was trained with."""
    reading = _machine(machine) if machine else stored or Reading()
    flags = {"signals": signals, "time_unit": time_unit, "axis_order": axis_order and str(axis_order)}
    try:
        given = Reading.model_validate({key: value for key, value in flags.items() if value})
    except ValidationError as error:
        raise UsageError(f"--{describe_invalid(error).replace('_', '-', 1)}.") from error
    update: dict[str, Any] = given.model_dump(exclude_defaults=True)
    # A flag outranks the machine file's entries too.
    overridden = {key: None for key in update if key != "signals"}
    update["arrays"] = tuple(entry.model_copy(update=overridden) for entry in reading.arrays)
    if window is not None:
        update["window_s"] = _window(window)
    return reading.model_copy(update=update)


def _machine(machine: Path) -> Reading:
    from tdgs_pipeline.reading.suggestion.laboratories import packaged

    is_packaged = not machine.is_file() and str(machine) in packaged()
    return Reading(laboratory=str(machine)) if is_packaged else Reading.from_yaml(machine)


def _window(text: str) -> tuple[float | str | None, float | str | None] | None:
    ends = [end.strip() or None for end in re.split(r":(?!\\)", text)]  # not the colon of a drive on Windows
    try:
        window = Reading.model_validate({"window_s": ends}).with_tables_in(Path()).window_s
    except ValidationError:
        raise UsageError(
            "--window takes T0:T1 in seconds, with T0 before T1, such as 0.1:0.5, 0.1: or :/meta/DownTime-0.03, "
            f"but not {text!r}."
        ) from None
    return window if any(ends) else None
