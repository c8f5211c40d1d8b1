"""The outputs that cover a whole folder, whichever runs filled it: verdicts.csv and the campaign page."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from tdgs_pipeline.campaign.folder import PAGE, Folder
from tdgs_pipeline.core.atomic import replacing
from tdgs_pipeline.core.errors import OutputError
from tdgs_pipeline.outputs.verdicts import write_verdicts

_VERDICTS = "verdicts.csv"
_CHECKSUMS = "verdicts.sha256"


def check_verdicts(folder: Folder, force: bool) -> None:
    """Refuse early what `update_verdicts` would refuse at the end."""
    with folder.locked():
        _replaceable_checksums(folder, force)


def update_verdicts(folder: Folder, force: bool) -> None:
    """Rewrite verdicts.csv from the receipts, unless a person has edited it."""
    with folder.locked():
        draft = folder.state / ".verdicts.partial"
        write_verdicts(draft, (record for receipt in folder.receipts() for record in receipt.records))
        # The old and the new file both count as ours, so that a kill between the two renames is not taken for an edit.
        checksums = [_checksum(draft), *_replaceable_checksums(folder, force)]
        with replacing(folder.state / _CHECKSUMS) as partial:
            partial.write_text("\n".join(checksums), encoding="ascii")
        draft.replace(folder.root / _VERDICTS)


def update_campaign_page(folder: Folder, failures: Sequence[str]) -> None:
    from tdgs_pipeline.report.campaign_page import Entry, write_campaign_page

    with folder.locked():
        entries = (
            Entry(
                shot=record["shot"],
                array=record["array"],
                file=record["file"],
                channels=tuple(channel["name"] for channel in record["channels"]),
                verdicts=[channel["verdict"] for channel in record["channels"]],
                faults=[channel["fault"] for channel in record["channels"]],
                page=folder.output(PAGE, record),
            )
            for receipt in folder.receipts()
            if PAGE in receipt.kinds
            for record in receipt.records
        )
        write_campaign_page(entries, folder.campaign_page, failures)


def _replaceable_checksums(folder: Folder, force: bool) -> list[str]:
    """The checksum of verdicts.csv if it is as a run left it. Any other file in its place needs `force`."""
    verdicts, ours = folder.root / _VERDICTS, folder.state / _CHECKSUMS
    if verdicts.is_dir():
        raise OutputError(f"{verdicts}: is a folder. Move it, or choose another --out.")
    if not verdicts.exists():
        return []
    checksum = _checksum(verdicts)
    if ours.exists() and checksum.encode() in ours.read_bytes().split():
        return [checksum]
    if not force:
        raise OutputError(f"{verdicts}: has been edited, so it is kept. Move it, or use --force to replace it.")
    return []


def _checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
