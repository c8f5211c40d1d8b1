"""The window of one shot, whose ends may be stored in its file or in a table of shots."""

import math
from functools import lru_cache
from pathlib import Path

from tdgs_pipeline.core.reading import Reading, WindowEnd
from tdgs_pipeline.core.spreadsheet import plain_id
from tdgs_pipeline.core.words import folded, words
from tdgs_pipeline.reading.alignment import Window
from tdgs_pipeline.reading.clock import Clocks
from tdgs_pipeline.reading.columns import names_shots
from tdgs_pipeline.reading.formats.text import number, read_columns
from tdgs_pipeline.reading.layout import ArrayLayout
from tdgs_pipeline.reading.limits import MAX_TEXT_FILE_BYTES, LayoutError
from tdgs_pipeline.reading.units import SECONDS, seconds_per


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
    try:
        stat = table.stat()
        if stat.st_size > MAX_TEXT_FILE_BYTES:
            raise LayoutError(f"is over the limit of {MAX_TEXT_FILE_BYTES >> 30} GiB for text.")
        times_s = _column(table, column, stat.st_mtime_ns)
    except (OSError, LayoutError) as error:
        raise LayoutError(f"{table}: {getattr(error, 'strerror', None) or error}") from error
    if plain_id(shot) not in times_s:
        raise LayoutError(f"shot {shot} is not in {table}. To judge all of it, give it a row with an empty cell.")
    return times_s[plain_id(shot)]


@lru_cache(maxsize=2)
def _column(table: Path, name: str, _stamp: int) -> dict[str, float]:
    """Seconds by shot."""
    with table.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as stream:
        columns = read_columns(stream, lambda headings, rows: None)
    shots = next((at for at, heading in enumerate(columns.headings) if names_shots(heading)), None)
    at = next((at for at, heading in enumerate(columns.headings) if folded(heading) == folded(name)), None)
    if shots is None or at is None:
        raise LayoutError(f"needs a header with the columns shot and {name}.")
    times = map(number, columns.texts[at]) if at in columns.texts else columns.values[:, columns.numeric.index(at)]
    unit = SECONDS.get("".join(words(name)[1:][-1:]), 1.0)
    times_s: dict[str, float] = {}
    for shot, time, line in zip(columns.texts[shots], times, columns.lines, strict=True):
        if time is None or plain_id(shot) in times_s:
            raise LayoutError(f"line {line} has no number under {name}, or repeats shot {shot}.")
        times_s[plain_id(shot)] = float(time) * unit
    return times_s
