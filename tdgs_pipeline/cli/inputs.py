"""From `--signals`, `--window` and `--machine` to the way that files are read."""

import math
from pathlib import Path

from tdgs_pipeline.core.errors import UsageError
from tdgs_pipeline.core.reading import Reading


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
    reading = Reading.from_yaml(machine) if machine else stored or Reading()
    if signals:
        reading = reading.model_copy(update={"signals": tuple(signals)})
    if window is not None:
        reading = reading.model_copy(update={"window_s": _parse_window(window)})
    given = {"time_unit": time_unit, "axis_order": axis_order and str(axis_order)}
    return reading.model_copy(update={key: value for key, value in given.items() if value})


def _parse_window(text: str) -> tuple[float | None, float | None] | None:
    wrong = UsageError(f"--window takes T0:T1 in seconds, with T0 before T1, such as 0.1:0.5 or 0.1: but not {text!r}.")
    try:
        first, last = (float(end) if end.strip() else None for end in text.split(":"))
    except ValueError:
        raise wrong from None
    ends = [end for end in (first, last) if end is not None]
    if not all(map(math.isfinite, ends)) or (len(ends) == 2 and ends[0] >= ends[1]):
        raise wrong
    return (first, last) if ends else None
