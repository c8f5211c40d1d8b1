"""The output folder: where each output lies, and the receipts that say which are finished."""

import hashlib
import json
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from tdgs_pipeline.cleaning import copies
from tdgs_pipeline.core.atomic import replacing
from tdgs_pipeline.core.errors import OutputError, TdgsError
from tdgs_pipeline.core.words import by_number
from tdgs_pipeline.outputs.verdicts import Record

RESULT, PAGE = "results", "report"
RECEIPT_FORMAT = 1
# At up to 4 bytes each, these leave room for the digest in a file name of 255 bytes.
_NAME_CHARACTERS = 56


@dataclass(frozen=True)
class Receipt:
    """Written after all of an input's outputs, so that it vouches for them.

    Attributes
    ----------
    stamp, linked, settings
        Digests of the input's state, of that of each file it links to, and of the model and settings.
    kinds
        The kinds of output that each of the `records` has.
    complete
        False if some of the input's arrays failed.
    """

    stamp: str | None
    linked: dict[str, str | None]
    settings: str
    kinds: list[str]
    records: list[Record]
    warnings: list[str]
    complete: bool
    format: int = RECEIPT_FORMAT


@dataclass(frozen=True)
class Folder:
    """What `--out` names. Any number of processes and runs may use it at once."""

    root: Path

    @property
    def state(self) -> Path:
        return self.root / ".tdgs"

    @property
    def campaign_page(self) -> Path:
        return self.root / "report.html"

    def output(self, kind: str, record: Record) -> Path:
        file, shot, array = record["file"], record["shot"], record["array"]
        stem = Path(file).stem
        words = [stem, "" if shot in stem else shot, "" if array == "/signals" else array]
        suffix = {RESULT: ".h5", PAGE: ".html"}.get(kind, f".{kind}.h5")
        return self.root / kind / f"{_readable(' '.join(words))}-{digest([file, shot, array])}{suffix}"

    def receipt(self, file: Path) -> Receipt | None:
        return _read_receipt(self._receipt_path(file))

    def receipts(self) -> Iterator[Receipt]:
        """Those of every run so far, in the order in which a search finds their inputs."""
        # Each is read twice, because those of a large archive do not fit in memory together.
        order = {
            path: [(by_number(part), part) for part in Path(receipt.records[0]["file"]).parts]
            for path in (self.state / "receipts").glob("*.json")
            if (receipt := _read_receipt(path))
        }
        return filter(None, map(_read_receipt, sorted(order, key=order.__getitem__)))

    def save_receipt(self, file: Path, receipt: Receipt) -> None:
        with replacing(self._receipt_path(file)) as partial:
            partial.write_text(json.dumps(vars(receipt)), encoding="ascii")

    def discard(self, file: Path, receipt: Receipt) -> None:
        """Remove an input's outputs and their receipt, and a campaign page that shows them."""
        if PAGE in receipt.kinds:
            self.campaign_page.unlink(missing_ok=True)
        for record in receipt.records:
            for kind in receipt.kinds:
                self.output(kind, record).unlink(missing_ok=True)
        self._receipt_path(file).unlink(missing_ok=True)

    @contextmanager
    def locked(self, file: Path | None = None) -> Iterator[None]:
        """Have the folder's shared files to oneself, or the outputs of one input."""
        # Inputs share 256 locks, so that lock files do not pile up.
        name = "folder" if file is None else digest(str(file))[:2]
        try:
            with FileLock(self.state / "locks" / f"{name}.lock"):
                yield
        except TdgsError:
            raise
        except OSError as error:
            raise OutputError(f"{self.root}: cannot be written: {error.strerror or error}.") from error

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Mark a run as alive. The last run to leave removes what killed processes left half written."""
        runs = self.state / "runs"
        alive = FileLock(runs / f"{secrets.token_hex(8)}.lock")
        with self.locked():
            alive.acquire()
        try:
            yield
        finally:
            with self.locked():
                alive.release()
                if all(map(_remove_if_free, list(runs.glob("*.lock")))):
                    for kind in (RESULT, PAGE, *copies.KINDS, self.state.name):
                        for partial in (self.root / kind).rglob(".*.partial"):
                            partial.unlink(missing_ok=True)

    def _receipt_path(self, file: Path) -> Path:
        return self.state / "receipts" / f"{_readable(file.stem)}-{digest(str(file))}.json"


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def _readable(text: str) -> str:
    """The part of a file name that is for people. The digest beside it keeps names apart."""
    return "_".join(re.findall(r"[^\W_]+", text))[:_NAME_CHARACTERS] or "shot"


def _read_receipt(path: Path) -> Receipt | None:
    try:
        receipt = Receipt(**json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return None
    return receipt if receipt.format == RECEIPT_FORMAT else None


def _remove_if_free(lock: Path) -> bool:
    try:
        with FileLock(lock, blocking=False):
            pass
    except Timeout:
        return False
    lock.unlink(missing_ok=True)
    return True
