"""Shots in CSV and other tables of text."""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.spreadsheet import plain_id
from tdgs_pipeline.core.words import folded, words
from tdgs_pipeline.reading.formats.text import Columns, number, read_columns, seconds_between
from tdgs_pipeline.reading.limits import MAX_TEXT_FILE_BYTES, LayoutError, NoShotError
from tdgs_pipeline.reading.tree import Node, Tree, child_of
from tdgs_pipeline.reading.units import names_channels, names_shots, seconds_per_step

_ROW_NUMBERS = re.compile(r"|unnamed\d*|index|row|sample|no|nr")
_FEWEST_ROWS = 16


def fill_from_table(tree: Tree, stream: IO[bytes], size: int, is_wanted: bool = True) -> Tree:
    """Unless the file `is_wanted`, it must look like a record over time: a list of positions is no shot."""

    def accept(headings: list[str], rows: list[list[str]]) -> None:
        names = set(map(folded, headings))
        if "channel" in names and names & {"label", "verdict"}:
            raise NoShotError("is a label file, not a shot. Labels go after `labels=`.")
        if not (is_wanted or _looks_timed(headings, rows)):
            raise NoShotError("is a table with no time.")
        if size > MAX_TEXT_FILE_BYTES:
            raise LayoutError(f"is over the limit of {MAX_TEXT_FILE_BYTES >> 30} GiB for text. Save it as HDF5.")

    with io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape", newline="") as text:
        columns = read_columns(text, accept)
    if _has_channels_in_rows(columns):
        _add_rows(tree, columns)
    elif not columns.headings:
        _add_bare(tree, columns.values[:, ~np.isnan(columns.values).all(axis=0)], bool(columns.texts))
    else:
        _add_columns(tree, columns)
    return tree


def _looks_timed(headings: list[str], rows: list[list[str]]) -> bool:
    if any(map(seconds_per_step, [*headings, *(cells[0] for cells in rows)])):
        return len(rows) >= 3
    along_top = headings[1:] if headings and number(rows[-1][0]) is None else []
    times = [number(cell) for cell in along_top or (cells[0] for cells in rows)]
    # Whole numbers that rise could be those of channels or shots.
    return len(times) >= _FEWEST_ROWS and _is_clock(np.array(times, dtype=np.float64), allow_whole=bool(along_top))


def _is_clock(values: NDArray[np.float64], allow_whole: bool = True) -> bool:
    """Evenly rising, as far as rounding for print allows."""
    steps = np.diff(values)
    is_even = len(steps) > 1 and steps.min() > 0 and np.mean(abs(steps / np.median(steps) - 1) < 0.1) > 0.9
    return bool(is_even and (allow_whole or (values % 1).any()))


def _has_channels_in_rows(columns: Columns) -> bool:
    """Each row begins with a name of its own, and the headings, if any, are times."""
    names = columns.texts.get(0, [])
    is_numbered = all(number(columns.headings[at]) is not None for at in columns.numeric) if columns.headings else True
    is_wide = len(columns.numeric) >= _FEWEST_ROWS and not re.match(r"\d{4}-\d\d-\d\d", names[0] if names else "")
    return len(set(names)) == len(names) > 0 and is_numbered and is_wide


def _add_rows(tree: Tree, columns: Columns) -> None:
    names, values = columns.texts[0], columns.values.T
    if columns.headings:
        corner = columns.headings[0]
        names = [corner if seconds_per_step(corner) else "time", *names]
        values = np.column_stack([[number(columns.headings[at]) for at in columns.numeric], values])
    _add_table(tree, "/", names, values)


def _add_bare(tree: Tree, values: NDArray[np.float64], has_text: bool) -> None:
    """With no header, a first column that rises evenly shows that the rows are instants."""
    if has_text:
        raise LayoutError("has a column of text, but no header. Add a first row that names the columns.")
    is_timed = len(values) > values.shape[1] > 1 and _is_clock(values[:, 0])
    if values.shape[1] == 1:
        tree.add(Node.holding("/data", values[:, 0]))
    elif values.shape[1] == 2 and is_timed:
        _add_series(tree, "/", "time", values[:, 0], values[:, 1])
    else:
        tree.add(replace(Node.holding("/table", values), dims=("/sample", "/column") if is_timed else ()))


def _add_columns(tree: Tree, columns: Columns) -> None:
    names, values = _named_columns(columns)
    for at, name in enumerate(names):
        if seconds_per_step(name) and (absent := np.isnan(values[:, at])).any():
            raise LayoutError(f"line {columns.lines[int(absent.argmax())]} has no time. Fill it in, or delete the row.")
    shots, channels = (_key_column(columns, is_key) for is_key in (names_shots, names_channels))
    by_shot = _rows_by(shots) if shots else {"": slice(None)}
    for shot, rows in by_shot.items():
        group = child_of("/", shot.replace("/", "_")) if len(by_shot) > 1 else "/"
        tree.add_group(group, {"shot": shot} if shot else {})
        if channels:
            _add_stacked(tree, group, names, values[rows], np.array(channels)[rows].tolist())
        else:
            _add_table(tree, group, names, values[rows])


def _named_columns(columns: Columns) -> tuple[list[str], NDArray[np.float64]]:
    """The columns of numbers without those of row numbers and unused ones, and with dates as seconds."""
    names = [columns.headings[at] for at in columns.numeric]
    kept = []
    for at, name in enumerate(names):
        column = columns.values[:, at]
        if at == 0 and _ROW_NUMBERS.fullmatch(folded(name)) and not np.isnan(column).any():
            if not (column % 1).any():
                continue
            names[0] = name if any(map(seconds_per_step, names)) or not _is_clock(column) else "time"
        if name or not np.isnan(column).all():
            kept.append(at)
    values = columns.values if len(kept) == len(names) else columns.values[:, kept]
    names = [names[at] or f"column {columns.numeric[at] + 1}" for at in kept]
    for at, cells in columns.texts.items():
        heading = columns.headings[at]
        is_date = seconds_per_step(heading) or re.match(r"\d{4}-\d\d-\d\d[T ]\d", cells[0])
        if is_date and not any(map(seconds_per_step, names)):
            names, values = ["time [s]", *names], np.column_stack([seconds_between(cells, columns.lines), values])
        elif not (is_date or names_shots(heading) or names_channels(heading)):
            _refuse_if_numbers(cells, columns.lines, heading)
    return names, values


def _refuse_if_numbers(cells: list[str], lines: Sequence[int], heading: str) -> None:
    """Numbers with units or separators of thousands must not make a channel vanish as if it were a remark."""
    numbers = [at for at, cell in enumerate(cells[:100]) if re.fullmatch(r"[-+(]?\d[\d.,' \xa0\u202f]*\D{0,4}", cell)]
    if 2 * len(numbers) > len(cells[:100]) and (odd := [at for at in numbers if number(cells[at]) is None]):
        raise LayoutError(f"line {lines[odd[0]]}: {cells[odd[0]]!r} in the column {heading!r} is not a plain number.")


def _key_column(columns: Columns, is_key: Callable[[str], bool]) -> list[str]:
    for at, cells in columns.texts.items():
        if is_key(heading := columns.headings[at]):
            if "" in cells:
                raise LayoutError(
                    f"line {columns.lines[cells.index('')]}: {heading!r} is empty. Fill it in on every row."
                )
            spelled = {cell: plain_id(cell) for cell in set(cells)}
            return [spelled[cell] for cell in cells]
    return []


def _rows_by(keys: Iterable[str]) -> dict[str, Any]:
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        rows[key].append(row)
    return rows


def _add_table(tree: Tree, group: str, names: list[str], values: NDArray[np.float64]) -> None:
    """Several columns of time, as some instruments export, each serve the columns to their right."""
    clocks = [at for at, name in enumerate(names) if seconds_per_step(name)]
    if len(clocks) == 1 and len(names) == 2:
        _add_series(tree, group, names[clocks[0]], values[:, clocks[0]], values[:, 1 - clocks[0]])
    elif len(clocks) > 2 and clocks == list(range(0, len(names), 2)):
        tree.add_group(child_of(group, "table"), {"channelgroup": True})
        for at in clocks:
            _add_series(tree, child_of(group, f"table/{names[at + 1]}"), names[at], values[:, at], values[:, at + 1])
    else:
        time = _add_time(tree, group, names[clocks[0]], values[:, clocks[0]]) if clocks else ""
        others = [at for at in range(len(names)) if at not in clocks]
        headings = Node.holding(child_of(group, "columns"), np.array([names[at] for at in others]))
        table = Node.holding(child_of(group, "table"), values[:, others])
        tree.add(headings)
        tree.add(replace(table, attrs={"table": True}, dims=(time, headings.path)))


def _add_stacked(tree: Tree, group: str, names: list[str], values: NDArray[np.float64], channels: list[str]) -> None:
    """One row for each channel and instant. Each column of values is an array."""
    clock = next((at for at, name in enumerate(names) if seconds_per_step(name)), None)
    if clock is None:
        raise NoShotError("lists channels, but has no column of time.")
    for at in sorted(set(range(len(names))) - {clock}):
        array = child_of(group, names[at].replace("/", "_"))
        tree.add_group(array, {"channelgroup": True})
        for channel, rows in _rows_by(channels).items():
            place = child_of(array, channel.replace("/", "_"))
            _add_series(tree, place, names[clock], values[rows, clock], values[rows, at])


def _add_series(tree: Tree, group: str, heading: str, time: NDArray[np.float64], values: NDArray[np.float64]) -> None:
    tree.add(replace(Node.holding(child_of(group, "data"), values), dims=(_add_time(tree, group, heading, time),)))


def _add_time(tree: Tree, group: str, heading: str, values: NDArray[np.float64]) -> str:
    unit = words(heading)[1:]
    node = Node.holding(child_of(group, "time"), values)
    tree.add(replace(node, attrs={"axis": "T"} | ({"units": unit[-1]} if unit else {})))
    return node.path
