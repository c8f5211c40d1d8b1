"""The index of an output folder, in SQLite: each question about one shot is answered without going over the others."""

import hashlib
import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from tdgs_pipeline.core.result import Result
from tdgs_pipeline.history.place import shot_order
from tdgs_pipeline.outputs.verdicts import Record
from tdgs_pipeline.reading.inputs import digest
from tdgs_pipeline.sweep.parts import Listing

FORMAT = 1
RECENT_CHECKPOINTS = 8
# Text from users is stored as JSON, since a file's name need not be valid Unicode.
_TABLES = """
CREATE TABLE arrays (key BLOB PRIMARY KEY, file TEXT, twin TEXT, is_owing INT, chain TEXT, receipt TEXT);
CREATE INDEX by_file ON arrays (file);
CREATE INDEX by_twin ON arrays (twin);
CREATE INDEX owing ON arrays (is_owing) WHERE is_owing;
CREATE TABLE texts (key BLOB PRIMARY KEY, record BLOB, rows BLOB);
CREATE TABLE in_csv (key BLOB PRIMARY KEY, size INT, checksum INT) WITHOUT ROWID;
CREATE TABLE checkpoints (key BLOB PRIMARY KEY, chain TEXT, is_kept INT, history BLOB);
CREATE TABLE notes (topic TEXT, name TEXT, note TEXT, PRIMARY KEY (topic, name));
CREATE TABLE changes (since TEXT PRIMARY KEY, key BLOB)
"""


@dataclass(frozen=True)
class Receipt:
    """Vouches for the result of one array.

    Attributes
    ----------
    stamp, settings
        Digests of the input's state, and of the model and settings.
    twin
        Equal for the same array of the same data at another address.
    token
        New each time that the array is judged.
    chain
        Stands for the tokens of this and all earlier arrays, as they were when history last revised the result.
    alone, known
        Whether the result is without history, and the digest of the list that it obeys.
    revision
        The `revision_of` the result that was written.
    outputs
        The copies and pages that were made, and whether each shows this revision.
    """

    file: str
    shot: str
    array: str
    stamp: str
    settings: str
    twin: str
    token: str
    chain: str = ""
    alone: bool = True
    known: str = ""
    revision: str = ""
    outputs: dict[str, bool] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def names(self) -> tuple[str, str, str]:
        return self.file, self.shot, self.array


class Texts(NamedTuple):
    """A result's JSON record and its rows of verdicts.csv, compressed."""

    record: bytes
    rows: bytes


class Ledger:
    """One transaction's view. Arrays lie in the order of their shots, under their `key_of`."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run = connection.execute

    @property
    def format(self) -> int:
        return self._run("PRAGMA user_version").fetchone()[0]

    def create(self) -> None:
        for statement in (*_TABLES.split(";"), f"PRAGMA user_version = {FORMAT}"):
            self._run(statement)

    def is_empty(self) -> bool:
        return not self._value("SELECT 1 FROM arrays")

    def note(self, topic: str, name: str = "") -> Any:
        stored = self._value("SELECT note FROM notes WHERE topic = ? AND name = ?", topic, json.dumps(name))
        return stored and json.loads(stored)

    def notes(self, topic: str) -> list[tuple[str, Any]]:
        rows = self._run("SELECT name, note FROM notes WHERE topic = ?", [topic])
        return [(json.loads(name), json.loads(note)) for name, note in rows]

    def set_note(self, topic: str, name: str, note: Any) -> None:
        if note:
            self._run("REPLACE INTO notes VALUES (?, ?, ?)", (topic, json.dumps(name), json.dumps(note)))
        else:
            self._run("DELETE FROM notes WHERE topic = ? AND name = ?", (topic, json.dumps(name)))

    def listing(self, file: str) -> tuple[Listing | None, str]:
        """What an input held when it was last opened, and the settings that it was opened with."""
        if not (note := self.note("listing", file)):
            return None, ""
        fields, settings = note
        return Listing(**fields | {"arrays": list(map(tuple, fields["arrays"]))}), settings

    def receipt(self, key: bytes) -> Receipt | None:
        return next((receipt for _, receipt in self._receipts("key = ?", key)), None)

    def receipts_of(self, file: str) -> dict[bytes, Receipt]:
        return dict(self._receipts("file = ?", json.dumps(file)))

    def receipts_after(self, key: bytes) -> list[tuple[bytes, Receipt]]:
        return list(self._receipts("key > ? ORDER BY key", key))

    def twins(self, twins: Iterable[str]) -> dict[bytes, Receipt]:
        return {key: receipt for twin in twins for key, receipt in self._receipts("twin = ?", twin)}

    def owing(self) -> dict[bytes, Receipt]:
        """Those with a copy or a page that is out of date."""
        return dict(self._receipts("is_owing"))

    def put(self, key: bytes, receipt: Receipt, texts: Texts | None = None) -> None:
        is_owing = not all(receipt.outputs.values())
        row = key, json.dumps(receipt.file), receipt.twin, is_owing, receipt.chain, json.dumps(vars(receipt))
        self._run("REPLACE INTO arrays VALUES (?, ?, ?, ?, ?, ?)", row)
        self._note_change("history", key)
        if texts:
            self._run("REPLACE INTO texts VALUES (?, ?, ?)", (key, *texts))
            self._note_change("csv", key)

    def remove(self, key: bytes) -> None:
        for table, since in (("arrays", "history"), ("texts", "csv")):
            self._run(f"DELETE FROM {table} WHERE key = ?", [key])
            self._note_change(since, key)

    def records(self) -> Iterator[tuple[Record, Receipt]]:
        """All that is needed is fetched at once, so they may be gone over after the transaction."""
        rows = self._run("SELECT record, receipt FROM arrays JOIN texts USING (key) ORDER BY key").fetchall()
        return ((json.loads(zlib.decompress(record)), Receipt(**json.loads(receipt))) for record, receipt in rows)

    def first_outdated(self, seed: str) -> bytes | None:
        """The first array whose verdicts were not made from just the arrays that now lie before it."""
        start = self._first_change("history") if self.note("seed") == seed else b""
        if start is None:
            return None
        chain = self._value("SELECT chain FROM arrays WHERE key < ? ORDER BY key DESC", start) or seed
        outdated = None
        for key, receipt in self._receipts("key >= ? ORDER BY key", start):
            if receipt.chain != (chain := linked(chain, receipt)):
                outdated = key
                break
        self.set_note("seed", "", seed)
        self._run("REPLACE INTO changes VALUES ('history', ?)", [outdated])
        return outdated

    def rewind(self, key: bytes) -> tuple[bytes, str, bytes] | None:
        """The key, chain and stored history of the last checkpoint before an array. Later ones are dropped."""
        self._run("DELETE FROM checkpoints WHERE key >= ?", [key])
        query = "SELECT key, chain, history FROM checkpoints CROSS JOIN arrays USING (key, chain) ORDER BY key DESC"
        return self._run(f"{query} LIMIT 1").fetchone()

    def put_checkpoint(self, key: bytes, chain: str, history: bytes, is_kept: bool) -> None:
        self._run("REPLACE INTO checkpoints VALUES (?, ?, ?, ?)", (key, chain, is_kept, history))
        recent = f"SELECT key FROM checkpoints WHERE NOT is_kept ORDER BY key DESC LIMIT {RECENT_CHECKPOINTS}"
        self._run(f"DELETE FROM checkpoints WHERE NOT is_kept AND key NOT IN ({recent})")

    def csv_end(self, unchanged: bool = False) -> tuple[bytes, int, int] | None:
        """The key of the last array in verdicts.csv, or of the last before any change; the size and CRC up to there."""
        change = self._first_change("csv") if unchanged else None
        where, bound = ("1", ()) if change is None else ("key < ?", (change,))
        return self._run(f"SELECT * FROM in_csv WHERE {where} ORDER BY key DESC LIMIT 1", bound).fetchone()

    def csv_rows_after(self, key: bytes, size: int, checksum: int) -> Iterator[tuple[bytes, int, int]]:
        """Each later array's rows, with the size and CRC of the file up to their end, which are noted."""
        self._run("DELETE FROM in_csv WHERE key > ?", [key])
        self._run("DELETE FROM changes WHERE since = 'csv'")
        for later, packed in self._run("SELECT key, rows FROM texts WHERE key > ? ORDER BY key", [key]):
            rows = zlib.decompress(packed)
            size, checksum = size + len(rows), zlib.crc32(rows, checksum)
            self._run("INSERT INTO in_csv VALUES (?, ?, ?)", (later, size, checksum))
            yield rows, size, checksum

    def _receipts(self, where: str, *values: object) -> Iterator[tuple[bytes, Receipt]]:
        rows = self._run(f"SELECT key, receipt FROM arrays WHERE {where}", values)
        return ((key, Receipt(**json.loads(receipt))) for key, receipt in rows)

    def _value(self, query: str, *values: object) -> Any:
        return (self._run(f"{query} LIMIT 1", values).fetchone() or [None])[0]

    def _first_change(self, since: str) -> bytes | None:
        return self._value("SELECT key FROM changes WHERE since = ?", since)

    def _note_change(self, since: str, key: bytes) -> None:
        earliest = "min(coalesce(key, excluded.key), excluded.key)"
        self._run(f"INSERT INTO changes VALUES (?, ?) ON CONFLICT (since) DO UPDATE SET key = {earliest}", (since, key))


def key_of(file: str, shot: str, array: str) -> bytes:
    """Bytes that sort as `shot_order` does."""
    return _sortable(shot_order(shot, file, array))


def linked(chain: str, receipt: Receipt) -> str:
    return hashlib.sha256((chain + receipt.token).encode()).hexdigest()[:16]


def twins_of(file: str, shot: str, array: str, content_mark: str | None) -> tuple[str, str]:
    """An array's twin, and the one it has where only its file's name is known."""
    by_name = digest([Path(file).name, shot, array])
    return digest([content_mark or file, shot, array]), by_name


def revision_of(result: Result) -> str:
    """Changes with anything that history or a list can change."""
    findings = [(row, vars(finding)) for row, found in enumerate(result.findings) for finding in found]
    said = [result.model, result.verdicts, result.basis, findings, list(map(vars, result.events))]
    text = json.dumps(said, default=lambda number: number.item())
    return hashlib.sha256(text.encode() + result.scores.tobytes()).hexdigest()[:16]


def _sortable(value: Any) -> bytes:
    if isinstance(value, str):
        return value.encode(errors="surrogatepass") + b"\0"
    if isinstance(value, int):
        return value.to_bytes(2)
    return b"".join(b"\1" + _sortable(part) for part in value) + b"\0"
