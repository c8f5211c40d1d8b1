"""A CSV that lists something by shot, as a spreadsheet saves it: under a header, perhaps below a title."""

import csv
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TextIO

from tdgs_pipeline.core.errors import InputError
from tdgs_pipeline.reading.limits import MAX_LABEL_FILE_BYTES

_LINES_ABOVE_HEADER = 20
Naming = Callable[[list[str]], list[str]]


def listed_rows(
    path: Path, required: Sequence[str], optional: Collection[str], column_names: Naming
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line and its cells by column. `column_names` spells a header's cells as the columns are spelled."""
    try:
        if path.stat().st_size > MAX_LABEL_FILE_BYTES:
            raise InputError(f"{path}: is over the limit of {MAX_LABEL_FILE_BYTES >> 30} GiB for a list.")
        with path.open(encoding="utf-8-sig", newline="") as stream:
            wanted = {*required, *optional}
            header_line, delimiter, header = _find_header(stream, path, required, column_names)
            if twice := sorted(name for name in wanted if header.count(name) > 1):
                raise InputError(f"{path}: line {header_line}: has two columns called {twice[0]}.")
            reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True)
            for cells in reader:
                row = {name: cell.strip() for name, cell in zip(header, cells, strict=False) if name in wanted}
                is_note = len(cells) > 0 and cells[0].startswith("#") and not row.get(required[-1])
                if any(row.values()) and not is_note and column_names(cells) != header:
                    yield header_line + reader.line_num, row
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except csv.Error as error:
        raise InputError(f"{path}: is not valid CSV: {error}.") from error


def _find_header(
    stream: TextIO, path: Path, required: Sequence[str], column_names: Naming
) -> tuple[int, str, list[str]]:
    """The header's line, and the delimiter that splits it into the required columns."""
    for line, text in enumerate(islice(stream, _LINES_ABOVE_HEADER), 1):
        for delimiter in ",;\t|":
            header = column_names(next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), []))
            if set(header) >= set(required):
                return line, delimiter, header
    raise InputError(f"{path}: has no header row with the columns {', '.join(required[:-1])} and {required[-1]}.")
