"""The window of one shot, whose ends may be stored in its file or in a table of shots."""

import math
from functools import lru_cache
from pathlib import Path

from tdgs_pipeline.core.reading import Reading, WindowEnd
from tdgs_pipeline.core.spreadsheet import plain_id
from tdgs_pipeline.core.words import folded, words
from tdgs_pipeline.reading.alignment import Window
from tdgs_pipeline.reading.clock import Clocks
from tdgs_pipeline.reading.formats.text import number
from tdgs_pipeline.reading.layout import ArrayLayout
from tdgs_pipeline.reading.limits import LayoutError
from tdgs_pipeline.reading.listed_rows import listed_rows
from tdgs_pipeline.reading.units import SECONDS, names_shots, seconds_per


def window_of(array: ArrayLayout, reading: Reading, clocks: Clocks, time_unit: str) -> Window:
    """An end that is stored without a unit is in that of the array's time. One that has no value is open."""

    def seconds(stated: float | str | None) -> float | None:
        if not isinstance(stated, str):
            return stated
        end = WindowEnd.parsed(stated)
        if end.table:
            time_s = _from_table(Path(end.table), end.name, array.shot_id)
        else:
            time_s = clocks.quantity(end.name, array.channels.home, seconds_per, time_unit)
        return time_s + end.margin_s if math.isfinite(time_s) else None

    first, last = reading.window_s or (None, None)
    return seconds(first), seconds(last)


def tables_of(reading: Reading) -> set[Path]:
    ends = (WindowEnd.parsed(end) for end in reading.window_s or () if isinstance(end, str))
    return {Path(end.table) for end in ends if end.table}


def _from_table(table: Path, column: str, shot: str) -> float:
    times_s = _column(table, column, table.stat().st_mtime_ns if table.exists() else 0)
    if plain_id(shot) not in times_s:
        raise LayoutError(f"shot {shot} is not in {table}. To judge all of it, give it a row with an empty cell.")
    return times_s[plain_id(shot)]


@lru_cache(maxsize=2)
def _column(table: Path, name: str, _stamp: int) -> dict[str, float]:
    """Seconds by shot."""

    def column_names(cells: list[str]) -> list[str]:
        return ["shot" if names_shots(cell) else name if folded(cell) == folded(name) else "" for cell in cells]

    unit = SECONDS.get("".join(words(name)[1:][-1:]), 1.0)
    times_s: dict[str, float] = {}
    for line, row in listed_rows(table, ("shot", name), (), column_names):
        shot, cell = plain_id(row.get("shot", "")), row.get(name, "")
        if (time := number(cell)) is None:
            raise LayoutError(f"{table}: line {line}: {cell!r} is not a plain number.")
        if shot in times_s:
            raise LayoutError(f"{table}: line {line} repeats shot {shot}.")
        times_s[shot] = time * unit
    return times_s
