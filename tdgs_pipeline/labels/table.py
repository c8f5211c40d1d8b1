"""The rows of a label file, as a spreadsheet saves them."""

import re
from dataclasses import dataclass
from pathlib import Path

from tdgs_pipeline.core.errors import InputError
from tdgs_pipeline.core.labels import CORRECT, INCORRECT, UNKNOWN
from tdgs_pipeline.core.spreadsheet import plain_id, unescape_cell
from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.core.words import folded
from tdgs_pipeline.reading.listed_rows import listed_rows

LABELS = (
    dict.fromkeys(("correct", "good", "ok", "valid", "0"), CORRECT)
    | dict.fromkeys(("incorrect", "bad", "faulty", "invalid", "missing", "1", *Fault), INCORRECT)
    | dict.fromkeys(("unknown", "unjudged", "-1"), UNKNOWN)
)
_FAULTS = {str(fault): fault for fault in Fault}
_REQUIRED = ("shot", "channel", "label")
_COLUMNS = {*_REQUIRED, "array", "file", "number", "fault", "review", "samples"}
_EXPONENT = re.compile(r"[0-9](?:[.,][0-9]+)?[eE]\+[0-9]+")
_RANGE = re.compile(r"([0-9]{1,18})\s*(?:-|\.\.)\s*([0-9]{1,18})")


@dataclass(frozen=True, slots=True)
class Row:
    """`shot` is an id as `plain_id` spells it, or "*". `shots` is set if it is also an inclusive range.

    `number` is 0 if not given. A report page's download `is_reviewed`, and has the `checksum` of what was looked at.
    """

    line: int
    shot: str
    shots: range | None
    channel: str
    label: int
    array: str
    file: str
    number: int
    fault: Fault | None
    is_reviewed: bool
    checksum: str


def read_rows(path: Path) -> list[Row]:
    return [_row(cells, line, path) for line, cells in listed_rows(path, _REQUIRED, _COLUMNS, _column_names)]


def _column_names(cells: list[str]) -> list[str]:
    names = [folded(cell) for cell in cells]
    return names if "label" in names else ["label" if name == "verdict" else name for name in names]


def _row(cells: dict[str, str], line: int, path: Path) -> Row:
    where = f"{path}: line {line}"
    shot, channel, array, file = (unescape_cell(cells.get(name, "")) for name in ("shot", "channel", "array", "file"))
    word, number = plain_id(cells.get("label", "").lower()), plain_id(cells.get("number", ""))
    if not shot or not (channel or number):
        raise InputError(f"{where}: the {'channel' if shot else 'shot'} is empty. Fill it in on every row.")
    if word not in LABELS:
        raise InputError(f"{where}: the label {word!r} is not one of correct, incorrect and unknown (0, 1 and -1).")
    if _EXPONENT.fullmatch(shot):
        raise InputError(f"{where}: the shot {shot} may have lost digits. Format the column as text.")
    ends = None if file else _RANGE.fullmatch(plain_id(shot))
    if ends and int(ends[1]) > int(ends[2]):
        raise InputError(f"{where}: the range of shots {shot} runs backward. Write both ends in full.")
    is_incorrect = LABELS[word] == INCORRECT
    return Row(
        line,
        plain_id(shot),
        range(int(ends[1]), int(ends[2]) + 1) if ends else None,
        channel,
        LABELS[word],
        array,
        file,
        int(number) if number.isdecimal() else 0,
        _FAULTS.get(word) or _FAULTS.get(cells.get("fault", "").lower()) if is_incorrect else None,
        "review" in cells,
        cells.get("samples", "").removeprefix("k") if "review" in cells else "",
    )
