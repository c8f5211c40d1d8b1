"""The columns of a table in text, as programs, spreadsheets and people write it."""

import csv
import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, islice, pairwise
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.reading.limits import LayoutError, NoShotError
from tdgs_pipeline.reading.units import names_channels, names_shots, seconds_per, seconds_per_step

_SEPARATORS = "\t;|, "
_HEAD_LINES, _HEAD_CHARACTERS, _SAMPLED_ROWS, _SAMPLED_CELLS = 400, 1 << 20, 24, 16
_BLOCK_CELLS = 1 << 16
_ABSENT = {"", "-", "--", "?", "na", "n/a", "#n/a", "null", "none", "missing"}
_IN_THOUSANDS = re.compile(r"\s*[-+]?[1-9][0-9]{0,2},[0-9]{3}\s*")
_UNDECODED = re.compile("[\udc80-\udcff]")
_COMMENT = "#%!"
_SETTING = re.compile(r" =|= |: ")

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
    texts: dict[int, list[str]]
    lines: Sequence[int]


def read_columns(stream: TextIO, accept: Callable[[list[str], list[list[str]]], None]) -> Columns:
    """`accept` is shown the headings and some early rows, so that it can refuse a file before all of it is read."""
    head = _head(stream)
    last = [line for line in head if line.strip(_SEPARATORS + "\r\n")][-_SAMPLED_ROWS:]
    separator = max(_SEPARATORS, key=lambda separator: _share_of_numbers(_split(last, separator)))
    sample = [cells for _, cells in _split(last, separator) if _is_data(cells)]
    if not sample:
        raise NoShotError("is not a table of numbers, nor in any other format that is read.")
    width = Counter(map(len, sample)).most_common(1)[0][0]
    sample = [cells for cells in sample if len(cells) == width]
    numeric = [at for at, cells in enumerate(zip(*sample, strict=True)) if _is_numeric(cells)]
    try:
        above, first_line = _above_the_numbers(_rows(head, separator), width, numeric)
        headings = _headings(above, sample, separator)
        accept(headings, sample)
        if _UNDECODED.search("".join(headings)):
            raise LayoutError("is not UTF-8 text. Save it as 'CSV UTF-8'.")
        body = _Body(headings, above[-3:], width, numeric)
        body.read(chain(head[first_line - 1 :], stream), separator, first_line)
    except csv.Error as error:
        raise LayoutError(f"is not a valid table: {error}.") from error
    return body.columns()


def seconds_between(dates: list[str], lines: Sequence[int]) -> NDArray[np.float64]:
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
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-").replace("D", "e"))
    except ValueError:
        return None if _is_filled(cell) else np.nan


def _head(stream: TextIO) -> list[str]:
    lines, size = [], 0
    for line in islice(stream, _HEAD_LINES):
        lines.append(line)
        if (size := size + len(line)) > _HEAD_CHARACTERS and len(lines) > 8:
            break
    return lines


def _rows(lines: Iterable[str], separator: str, first_line: int = 1) -> Iterator[Row]:
    if separator == " ":
        lines = (" ".join(line.split()) for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return ((first_line - 1 + reader.line_num, cells) for cells in reader if any(cells))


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
    filled = [cell for cell in cells[:_SAMPLED_CELLS] if _is_filled(cell)]
    return bool(filled) and filled[0][0] not in _COMMENT and 2 * sum(map(_is_number, filled)) >= len(filled)


def _share_of_numbers(rows: list[Row]) -> tuple[bool, float]:
    """The right separator leaves the most cells readable, and leaves none that holds two numbers."""
    cells = [cell for _, row in rows for cell in row[:_SAMPLED_CELLS] if _is_filled(cell)]
    is_table = 2 * sum(len(row) > 1 and _is_data(row) for _, row in rows) > len(rows)
    return is_table, sum(map(_is_number, cells)) / max(len(cells), 1)


def _is_numeric(cells: Iterable[str]) -> bool:
    filled = [number(cell) is None for cell in cells if _is_filled(cell)]
    return 2 * sum(filled) <= len(filled)


def _above_the_numbers(rows: Iterable[Row], width: int, numeric: list[int]) -> tuple[list[list[str]], int]:
    """The rows of titles and header, and the line on which the numbers begin.

    A title or a header may consist largely of numbers too, but has words where the rows below have numbers.
    """
    above: list[list[str]] = []
    for (line, row), (_, below) in pairwise(chain(rows, [(0, [])])):
        if len(row) == width and _is_data(row):
            cells = [cell.strip() for cell in row]
            filled = [cell for cell in cells if cell]
            counts_columns = any(filled == list(map(str, range(first, first + len(filled)))) for first in (0, 1))
            is_lone = len(filled) == 1 < width and not _is_data(below)
            has_words = any(number(cells[at]) is None for at in numeric) and not _is_number(cells[0])
            heads_names = 0 not in numeric and (not cells[0] or names_channels(cells[0]) or seconds_per_step(cells[0]))
            if not (below and ((counts_columns and len(filled) > 2) or is_lone or has_words or heads_names)):
                return above, line
        above.append(row)
    raise NoShotError("has no row of numbers.")


def _headings(above: list[list[str]], sample: list[list[str]], separator: str) -> list[str]:
    """Of the last rows above the numbers, the one with the most different cells. Others may give units."""
    width = len(sample[0])
    used = width - (not any(cells[-1].strip() for cells in sample))
    rows = [_header_cells(cells, separator) for cells in above[-4:]]
    rows = [cells for cells in rows if cells and not _SETTING.search(" ".join(cells[:2]))]
    if separator == " " and all(cells[0].isdecimal() for cells in sample):  # R gives its row numbers no heading
        rows = [["", *cells] if len(cells) == width - 1 and _has_time(cells) else cells for cells in rows]
    fitting = [[*cells, ""][:width] for cells in rows if used <= len(cells) and not any(cells[width:])]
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


class _Body:
    """The rows below the header, as they are read."""

    def __init__(self, headings: list[str], header: list[list[str]], width: int, numeric: list[int]) -> None:
        keys = {at for at, name in enumerate(headings) if names_shots(name) or names_channels(name)}
        self._headings, self._header, self._width = headings, header, width
        self._numeric = [at for at in numeric if at not in keys]
        self._texts: dict[int, list[str]] = {at: [] for at in sorted(set(range(width)) - set(self._numeric))}
        self._values, self._lines, self._marks = array("d"), array("q"), _DecimalMarks()
        # Where times head the columns, a row with nothing but a name is a missing channel.
        self._is_wide = 0 in self._texts and width > _SAMPLED_CELLS and any(map(_is_number, headings[-1:]))
        self._first_word: dict[int, str] = {}
        if not self._numeric:
            raise NoShotError("has no column of numbers.")

    def read(self, lines: Iterator[str], separator: str, line: int) -> None:
        """NumPy reads a block of nothing but plain numbers several times as fast."""
        while not self._texts and (block := list(islice(lines, 1 + _BLOCK_CELLS // self._width))):
            if (values := _plain_numbers(block, separator)).shape == (len(block), self._width):
                if pointed := next(((line + at, text) for at, text in enumerate(block) if "." in text), None):
                    self._marks.note(pointed[1].split(separator.strip(" ") or None), pointed[0])
                self._values.frombytes(values.tobytes())
                self._lines.extend(range(line, line + len(block)))
            else:
                self._add(_rows(block, separator, line))
            line += len(block)
        self._add(_rows(lines, separator, line))

    def columns(self) -> Columns:
        """A column with words and no number holds remarks."""
        self._marks.check()
        values = np.frombuffer(self._values).reshape(-1, len(self._numeric))
        for at, where in self._first_word.items():
            if not np.isnan(values[:, at]).all():
                raise LayoutError(f"{where} is not a plain number. Correct it, or leave the cell empty.")
        numeric = [column for at, column in enumerate(self._numeric) if at not in self._first_word]
        values = np.delete(values, list(self._first_word), axis=1) if self._first_word else values
        return Columns(self._headings, numeric, values, self._texts, self._lines)

    def _add(self, rows: Iterable[Row]) -> None:
        for line, cells in rows:
            picked = [cells[at] for at in self._numeric if at < len(cells)]
            is_comment = cells[0].startswith(tuple(_COMMENT)) and number(cells[0]) is None
            is_note = not any(map(_is_number, picked)) and not (self._is_wide and len(cells) == self._width)
            if is_comment or is_note or cells in self._header:
                continue
            if len(cells) < self._width or any(map(str.strip, cells[self._width :])):
                raise LayoutError(f"line {line} has {len(cells)} cells, but the other rows have {self._width}.")
            try:
                self._values.fromlist(list(map(float, picked)))
            except ValueError:
                numbers = list(map(number, picked))
                for at in (at for at, value in enumerate(numbers) if value is None):
                    self._first_word.setdefault(at, f"line {line}: {picked[at].strip()!r}")
                    picked[at] = ""
                self._values.fromlist([np.nan if value is None else value for value in numbers])
            self._marks.note(picked, line)
            self._lines.append(line)
            for at, column in self._texts.items():
                column.append(cells[at].strip())


def _plain_numbers(lines: list[str], separator: str) -> NDArray[np.float64]:
    """Empty unless every cell is one."""
    if lines[0].strip():
        with suppress(ValueError):
            return np.loadtxt(lines, delimiter=separator.strip(" ") or None, comments=None, ndmin=2)
    return np.empty(0)


class _DecimalMarks:
    """A comma is read as the decimal mark. That is wrong if it may as well separate thousands."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}
        self._comma_is_decimal = False

    def note(self, cells: list[str], line: int) -> None:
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
