"""The window of one shot, whose ends may be stored in its file or in a table of shots."""

import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from tdgs_pipeline.core.reading import Reading, WindowEnd
from tdgs_pipeline.core.spreadsheet import plain_id
from tdgs_pipeline.core.timebase import extent_text
from tdgs_pipeline.core.words import as_text, folded
from tdgs_pipeline.reading.alignment import Window
from tdgs_pipeline.reading.clock import Clock, Clocks
from tdgs_pipeline.reading.formats.text import number
from tdgs_pipeline.reading.layout import ArrayLayout
from tdgs_pipeline.reading.limits import LayoutError
from tdgs_pipeline.reading.listed_rows import listed_rows
from tdgs_pipeline.reading.units import names_shots, seconds_per, unit_in_heading

# A time so many times the record's largest is likelier to be in a smaller unit than to be that late.
_FAR = 10


def window_of(array: ArrayLayout, reading: Reading, clocks: Clocks, running: Sequence[Clock]) -> Window:
    """An end without a unit is in that of the array's time, or in a table in seconds. One without a value is open."""

    def seconds(stated: float | str | None) -> float | None:
        if not isinstance(stated, str):
            return stated
        end = WindowEnd.parsed(stated)
        if end.table:
            value, stored_unit = _from_table(Path(end.table), end.name, array.shot_id)
        else:
            value, stored_unit = clocks.stated_quantity(end.name, array.channels.home)
        if not math.isfinite(value):
            return None
        unit = end.unit or stored_unit or ("s" if end.table else running[0].unit)
        if not (size := seconds_per(unit)):
            raise LayoutError(f"{end.name} is in the unknown unit {unit!r}. {_how_to_state_unit(end)}")
        if not (end.unit or stored_unit):
            _check_near_record(end, value, unit, value * size, array, running)
        return value * size + end.margin_s

    first, last = reading.window_s or (None, None)
    return seconds(first), seconds(last)


def _check_near_record(
    end: WindowEnd, value: float, unit: str, time_s: float, array: ArrayLayout, running: Sequence[Clock]
) -> None:
    """Milliseconds that are taken for seconds would leave the window open, and a disruption in it."""
    first_s, last_s = min(clock.first for clock in running), max(clock.last for clock in running)
    if abs(time_s) > _FAR * max(abs(first_s), abs(last_s)):
        covered = extent_text(first_s, last_s, max(clock.length for clock in running))
        raise LayoutError(
            f"{end.name} is {as_text(value)} with no unit, which in {unit} lies far outside {array.channels.name} "
            f"({covered}). {_how_to_state_unit(end)}"
        )


def _how_to_state_unit(end: WindowEnd) -> str:
    source = f"{Path(end.table).name}[{end.name}]" if end.table else end.name
    return f"State its unit in `window_s=`, as in '{source} in ms'."


def tables_of(reading: Reading) -> set[Path]:
    ends = (WindowEnd.parsed(end) for end in reading.window_s or () if isinstance(end, str))
    return {Path(end.table) for end in ends if end.table}


def _from_table(table: Path, column: str, shot: str) -> tuple[float, str]:
    times, unit = _column(table, column, table.stat().st_mtime_ns if table.exists() else 0)
    if plain_id(shot) not in times:
        raise LayoutError(f"shot {shot} is not in {table}. To judge all of it, give it a row with an empty cell.")
    return times[plain_id(shot)], unit


@lru_cache(maxsize=2)
def _column(table: Path, name: str, _stamp: int) -> tuple[dict[str, float], str]:
    """The times by shot, and the unit that their heading states, however `name` spells it."""
    headings: list[str] = []

    def column_names(cells: list[str]) -> list[str]:
        headings.extend(cell for cell in cells if folded(cell) == folded(name))
        return ["shot" if names_shots(cell) else name if folded(cell) == folded(name) else "" for cell in cells]

    times: dict[str, float] = {}
    for line, row in listed_rows(table, ("shot", name), (), column_names):
        shot, cell = plain_id(row.get("shot", "")), row.get(name, "")
        if (time := number(cell)) is None:
            raise LayoutError(f"{table}: line {line}: {cell!r} is not a plain number.")
        if shot in times:
            raise LayoutError(f"{table}: line {line} repeats shot {shot}.")
        times[shot] = time
    return times, unit_in_heading(headings[-1]) or unit_in_heading(name)
