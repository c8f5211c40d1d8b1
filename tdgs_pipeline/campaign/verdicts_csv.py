"""verdicts.csv: every channel of every result in a folder, in the order of the shots. It is also a label file."""

import csv
import hashlib
import io
import json
import math
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

from tdgs_pipeline.campaign.folder import Folder
from tdgs_pipeline.campaign.ledger import Ledger
from tdgs_pipeline.core.atomic import replacing, reporting_failure
from tdgs_pipeline.core.errors import OutputError
from tdgs_pipeline.core.findings import Interval
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.spreadsheet import escape_cell
from tdgs_pipeline.core.timebase import time_text
from tdgs_pipeline.reading.inputs import digest

HEADER = b"file,shot,array,number,channel,verdict,score,fault,intervals,basis,model,settings\r\n"
# A file over this size has only its end rewritten, if no more than this much of it changes.
LARGE_BYTES = 4 << 20
_DEFAULT_READING = Reading().model_dump(mode="json")


def csv_rows(result: Result, provenance: Mapping[str, Any]) -> bytes:
    where = _cells(result.file, result.shot, result.array)
    made = _cells(result.model, _describe_settings(result, provenance))
    scores = ["" if math.isnan(score) else round(score, 6) for score in result.scores.tolist()]
    # The other cells hold only our own words and numbers, which need no quotes.
    columns = _numbered(result.channels), result.verdicts, scores, result.faults, result.intervals, result.basis
    return "".join(
        f"{where},{channel},{verdict!s},{score},{fault or ''},{_times(spans) if spans else ''},{basis},{made}\r\n"
        for channel, verdict, score, fault, spans, basis in zip(*columns, strict=True)
    ).encode(errors="backslashreplace")


class VerdictsCsv:
    """To be used under the folder's lock. A file that differs from what a run left is replaced only with `force`.

    Beside it lies a note of each size and CRC that count as ours. There are two while it is being written, so that
    a kill is not taken for an edit.
    """

    def __init__(self, folder: Folder, force: bool) -> None:
        self._path, self._force = folder.verdicts, force
        self._note, self._first_note = folder.state / "verdicts.json", folder.state / "verdicts.sha256"

    def check(self) -> tuple[int, int] | None:
        """Its size and CRC, if it is as a run left it."""
        if self._path.is_dir():
            raise OutputError(f"{self._path}: is a folder. Move it, or choose another `out=`.")
        if not self._path.exists():
            return None
        note: dict[str, Any] = {"whole": []}
        with suppress(FileNotFoundError, ValueError):
            note |= json.loads(self._note.read_bytes())
        size = self._path.stat().st_size
        if size > LARGE_BYTES and note.get("stat") == self._stat():
            return size, note["whole"][0][1]
        found = size, _checksum(self._path, size)
        if list(found) in note["whole"] or self._has_first_format():
            return found
        if (start := note.get("start")) and _checksum(self._path, start[0]) == start[1]:
            return found
        if not self._force:
            raise OutputError(f"{self._path}: has been edited, so it is kept. Move it, or give `force=True`.")
        return None

    def update(self, ledger: Ledger) -> None:
        found, last, kept = self.check(), ledger.csv_end(), ledger.csv_end(unchanged=True)
        if found and last and kept and found == last[1:] and kept[1] > max(LARGE_BYTES, found[0] - LARGE_BYTES):
            self._write_note(whole=[found], start=kept[1:])
            with reporting_failure(self._path), self._path.open("r+b") as stream:
                stream.seek(kept[1])
                written = _write_rows(stream, ledger, *kept)
                stream.truncate()
        else:
            with replacing(self._path) as partial:
                with partial.open("wb") as stream:
                    stream.write(HEADER)
                    written = _write_rows(stream, ledger, b"", len(HEADER), zlib.crc32(HEADER))
                self._write_note(whole=[written, found])
        self._write_note(whole=[written], stat=self._stat())

    def _write_note(self, **note: Any) -> None:
        with replacing(self._note) as partial:
            partial.write_text(json.dumps(note), encoding="ascii")

    def _stat(self) -> list[int]:
        state = self._path.stat()
        return [state.st_size, state.st_mtime_ns, state.st_ctime_ns]

    def _has_first_format(self) -> bool:
        if not self._first_note.exists():
            return False
        with self._path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest().encode() in self._first_note.read_bytes().split()


def _write_rows(stream: BinaryIO, ledger: Ledger, key: bytes, size: int, checksum: int) -> tuple[int, int]:
    written = size, checksum
    for rows, *end in ledger.csv_rows_after(key, size, checksum):
        stream.write(rows)
        written = end[0], end[1]
    return written


def _checksum(path: Path, size: int) -> int:
    checksum = 0
    with path.open("rb") as stream:
        while block := stream.read(min(LARGE_BYTES, size - stream.tell())):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _describe_settings(result: Result, provenance: Mapping[str, Any]) -> str:
    """Short, as it stands in every row. The result file has them in full."""
    reading = {key: value for key, value in provenance["reading"].items() if value != _DEFAULT_READING.get(key)}
    words = [f"degree={result.operating_point.degree:g}", f"cut={result.operating_point.cut:g}"]
    if window := reading.pop("window_s", None):
        ends = ("" if end is None else end if isinstance(end, str) else time_text(end) for end in window)
        words.append("window=" + ":".join(ends))
    if reading:
        words.append(f"reading={digest(reading)[:6]}")
    return " ".join(words + ["alone"] * provenance.get("alone", True))


def _cells(*texts: str) -> str:
    stream = io.StringIO()
    csv.writer(stream).writerow(map(escape_cell, texts))
    return stream.getvalue().removesuffix("\r\n")


@lru_cache(64)
def _numbered(channels: tuple[str, ...]) -> list[str]:
    return [_cells(str(number), name) for number, name in enumerate(channels, 1)]


def _times(intervals: Iterable[Interval]) -> str:
    return " ".join(f"[{time_text(first)} {time_text(last)}]" for first, last in intervals)
