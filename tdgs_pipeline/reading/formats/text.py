"""The columns of a table in text, as programs, spreadsheets and people write it."""

import csv
import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain, islice
from operator import itemgetter
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.reading.columns import names_channels, names_shots, seconds_per_step
from tdgs_pipeline.reading.limits import LayoutError, NoShotError
from tdgs_pipeline.reading.units import seconds_per

_SEPARATORS = "\t;|, "
_HEAD_LINES, _HEAD_CHARACTERS = 400, 1 << 20
_ABSENT = {"", "-", "--", "?", "na", "n/a", "#n/a", "null", "none", "missing"}
_RESPELLED = str.maketrans({",": ".", "\N{MINUS SIGN}": "-", "D": "e", "d": "e"})
_IN_THOUSANDS = re.compile(r"\s*[-+]?[1-9][0-9]{0,2},[0-9]{3}\s*")
_UNDECODED = re.compile("[\udc80-\udcff]")
_COMMENT = "#%!"

Row = tuple[int, list[str]]


@dataclass
class Columns:
    """A table, by the positions of its columns.

    Attributes
    ----------
    headings
        Empty if it has no header. That of a time ends with its unit, if a row of units gives one.
    numeric, values
        The columns of numbers, and their (row, column) values.
    texts
        The cells of the other columns, and of those that name shots or channels.
    lines
        The line of each row.
    """

    headings: list[str]
    numeric: list[int]
    values: NDArray[np.float64]
    texts: dict[int, list[str]] = field(default_factory=dict)
    lines: list[int] = field(default_factory=list)


def read_columns(stream: TextIO, accept: Callable[[list[str], list[list[str]]], None]) -> Columns:
    """`accept` is shown the headings and the first rows, so that it can refuse a file before all of it is read."""
    head = _head(stream)
    separator = max(_SEPARATORS, key=lambda separator: _share_of_numbers(_split(head, separator)))
    rows = _split(head, separator)
    widths = Counter(len(cells) for _, cells in rows if _is_data(cells))
    if not widths:
        raise NoShotError("is not a table of numbers, nor in any other format that is read.")
    width = widths.most_common(1)[0][0]
    start = _first_row(rows, width)
    above, sample = rows[:start], [cells for _, cells in rows[start:] if len(cells) == width and _is_data(cells)]
    headings = _headings([cells for _, cells in above], width, separator)
    accept(headings, sample)
    if _UNDECODED.search("".join(headings)):
        raise LayoutError("is not UTF-8 text. Save it as 'CSV UTF-8'.")
    header = [cells for _, cells in above[-3:]]
    body = (row for row in _rows(chain(head, stream), separator) if row[0] >= rows[start][0] and row[1] not in header)
    try:
        return _parsed(body, headings, sample)
    except csv.Error as error:
        raise LayoutError(f"is not a valid table: {error}.") from error


def seconds_between(dates: list[str], lines: list[int]) -> NDArray[np.float64]:
    """From the first of some dates in ISO form."""
    seconds = []
    for date, line in zip(dates, lines, strict=True):
        try:
            seconds.append((datetime.fromisoformat(date) - datetime.fromisoformat(dates[0])).total_seconds())
        except (ValueError, TypeError) as error:
            raise LayoutError(
                f"line {line}: the time {date!r} is neither a number nor a date such as 2024-01-31T12:00:00.25."
            ) from error
    return np.array(seconds)


def number(cell: str) -> float | None:
    """NaN for a cell that says that there is no value, and None for other text."""
    try:
        return float(cell.translate(_RESPELLED))
    except ValueError:
        return None if _is_filled(cell) else np.nan


def _head(stream: TextIO) -> list[str]:
    lines, size = [], 0
    for line in islice(stream, _HEAD_LINES):
        lines.append(line)
        if (size := size + len(line)) > _HEAD_CHARACTERS and len(lines) > 8:
            break
    return lines


def _rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    if separator == " ":
        lines = (" ".join(line.split()) for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, cells) for cells in reader if any(cells))


def _split(lines: list[str], separator: str) -> list[Row]:
    try:
        return list(_rows(lines, separator))
    except csv.Error:
        return []


def _is_filled(cell: str) -> bool:
    return cell.strip().lower() not in _ABSENT


def _is_number(cell: str) -> bool:
    return _is_filled(cell) and number(cell) is not None


def _is_data(cells: list[str]) -> bool:
    filled = [cell for cell in cells[:64] if _is_filled(cell)]
    return bool(filled) and filled[0][0] not in _COMMENT and 2 * sum(map(_is_number, filled)) >= len(filled)


def _share_of_numbers(rows: list[Row]) -> tuple[bool, float]:
    """The right separator leaves the most cells readable, and leaves none that holds two numbers."""
    rows = rows[-20:]
    cells = [cell for _, row in rows for cell in row[:64] if _is_filled(cell)]
    is_table = 2 * sum(len(row) > 1 and _is_data(row) for _, row in rows) > len(rows)
    return is_table, sum(map(_is_number, cells)) / max(len(cells), 1)


def _first_row(rows: list[Row], width: int) -> int:
    """A title or a header may consist largely of numbers too, but has words where the rows below have numbers."""
    candidates = [at for at, (_, cells) in enumerate(rows) if len(cells) == width and _is_data(cells)]
    numeric = _numeric_columns([rows[at][1] for at in candidates])
    for at in candidates[:-1]:
        cells = [cell.strip() for cell in rows[at][1]]
        counted = [cell for cell in cells if cell]
        counts_columns = len(counted) > 2 and any(counted == list(map(str, range(n, n + len(counted)))) for n in (0, 1))
        is_lone = len(counted) == 1 < width and at + 1 not in candidates
        has_words = sum(number(cells[column]) is None for column in numeric) > 0 and not _is_number(cells[0])
        heads_names = 0 not in numeric and (not cells[0] or names_channels(cells[0]) or seconds_per_step(cells[0]))
        if not (counts_columns or is_lone or has_words or heads_names):
            return at
    return candidates[-1]


def _numeric_columns(sample: list[list[str]]) -> list[int]:
    columns = zip(*sample[-50:], strict=True)
    return [at for at, cells in enumerate(columns) if 2 * sum(number(cell) is None for cell in cells) < len(cells)]


def _headings(above: list[list[str]], width: int, separator: str) -> list[str]:
    """Of the last rows above the numbers, the one with the most different cells. Others may give units."""
    rows = [_header_cells(cells, separator) for cells in above[-4:]]
    # R leaves out the heading of its row names.
    rows = [["", *cells] if len(cells) == width - 1 > 2 and separator == " " else cells for cells in rows]
    fitting = [(cells + [""] * width)[:width] for cells in rows if width - 1 <= len(cells) and not any(cells[width:])]
    fitting = [cells for cells in fitting if 2 * sum(map(bool, cells)) > width or _has_time(cells)]
    if not fitting:
        if timed := next((cells for cells in rows if len(cells) > 2 and seconds_per_step(cells[0])), None):
            raise LayoutError(f"has {len(timed)} headings for {width} columns. Put names with spaces in quotes.")
        return []
    names = max(fitting, key=lambda cells: (_has_time(cells), len(set(cells) - {""}), -fitting.index(cells)))
    for at, name in enumerate(names):
        units = [cells[at] for cells in fitting if cells is not names and seconds_per(cells[at])]
        if units and seconds_per_step(name):
            names[at] = f"{name} [{units[0].strip('[]()')}]"
    return names


def _has_time(cells: list[str]) -> bool:
    return any(map(seconds_per_step, cells))


def _header_cells(cells: list[str], separator: str) -> list[str]:
    cells = [cell.strip() for cell in (cells[0].lstrip(_COMMENT), *cells[1:])]
    if separator != " ":
        return cells
    joined: list[str] = []
    for cell in filter(None, cells):
        if cell[0] in "[(" and joined and joined[-1][-1] not in "])":
            joined[-1] += f" {cell}"
        else:
            joined.append(cell)
    return joined


def _parsed(rows: Iterable[Row], headings: list[str], sample: list[list[str]]) -> Columns:
    width = len(sample[0])
    keys = {at for at, name in enumerate(headings) if names_shots(name) or names_channels(name)}
    numeric = [at for at in _numeric_columns(sample) if at not in keys]
    texts: dict[int, list[str]] = {at: [] for at in sorted(set(range(width)) - set(numeric))}
    if not numeric:
        raise NoShotError("has no column of numbers.")
    pick = itemgetter(*numeric) if len(numeric) > 1 else lambda cells: (cells[numeric[0]],)
    values, lines, marks = array("d"), [], _DecimalMarks()
    for line, cells in rows:
        try:
            picked = pick(cells)
            numbers = list(map(float, picked))
        except (ValueError, IndexError):
            if cells[0].startswith(tuple(_COMMENT)) and number(cells[0]) is None:
                continue
            if not any(_is_number(cells[at]) for at in numeric if at < len(cells)):
                continue  # a note
            picked, numbers = (), []
        if len(cells) < width or (len(cells) > width and any(map(str.strip, cells[width:]))):
            raise LayoutError(f"line {line} has {len(cells)} cells, but the other rows have {width}.")
        if not numbers:
            picked = pick(cells)
            numbers = [_number_in(cell, line) for cell in picked]
        marks.note(picked, line)
        values.extend(numbers)
        lines.append(line)
        for at, column in texts.items():
            column.append(cells[at].strip())
    marks.check()
    return Columns(headings, numeric, np.frombuffer(values).reshape(-1, len(numeric)), texts, lines)


def _number_in(cell: str, line: int) -> float:
    if (value := number(cell)) is None:
        raise LayoutError(f"line {line}: {cell.strip()!r} is not a plain number. Correct it, or leave the cell empty.")
    return value


class _DecimalMarks:
    """A comma is read as the decimal mark. That is wrong if it may as well separate thousands."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}
        self._comma_is_decimal = False

    def note(self, cells: tuple[str, ...], line: int) -> None:
        text = "".join(cells)
        for mark in ".,":
            if mark not in self._first and mark in text:
                self._first[mark] = f"{next(cell for cell in cells if mark in cell).strip()} on line {line}"
        if not self._comma_is_decimal and "," in text:
            self._comma_is_decimal = any("," in cell and not _IN_THOUSANDS.fullmatch(cell) for cell in cells)

    def check(self) -> None:
        if len(self._first) == 2:
            both = " and ".join(self._first.values())
            raise LayoutError(f"has both {both}. Save it with one decimal mark, and no separator of thousands.")
        if "," in self._first and not self._comma_is_decimal:
            raise LayoutError(f"the comma in {self._first[',']} may mark decimals or thousands. Save it with points.")
