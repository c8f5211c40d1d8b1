"""Which copies and pages are to be written: those asked for, and those that history has put out of date."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tdgs_pipeline.campaign.folder import IMAS
from tdgs_pipeline.campaign.ledger import Receipt
from tdgs_pipeline.campaign.store import Store
from tdgs_pipeline.campaign.tasks import Copy, ImasCopy
from tdgs_pipeline.core.errors import TdgsWarning
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.reading.inputs import Input, LocalInput
from tdgs_pipeline.sweep.parts import Listing, Part


def plan_copies(store: Store, sources: Mapping[str, Input], kinds: Sequence[str], for_all: bool) -> list[Copy]:
    """`kinds` are for the run's `sources`. With `for_all`, the outdated outputs of other inputs are written too."""
    with store.transaction() as ledger:
        owing = dict.fromkeys(receipt.file for receipt in ledger.owing().values() if for_all or receipt.file in sources)
        files = [*sources, *(file for file in owing if file not in sources)] if kinds else owing
        stored = {file: (*ledger.listing(file), ledger.receipts_of(file).values()) for file in files}
    copies = []
    for file, (listing, settings, receipts) in stored.items():
        # Only an address that the user gave is contacted.
        source = sources.get(file) or (LocalInput(file) if Path(file).is_absolute() else None)
        is_there = source and listing and (file in sources or listing.describes(source))
        made_from = (listing.state, settings) if listing and is_there else None
        usable = [receipt for receipt in receipts if (receipt.stamp, receipt.settings) == made_from]
        if source and listing and usable:
            copies += _copies_of(store, source, listing, usable, kinds if file in sources else ())
        for receipt in receipts:
            if (receipt.stamp, receipt.settings) != made_from and (outdated := store.lacking(receipt, ())):
                store.put_outputs([receipt], outdated, None)
                message = f"{file}: its verdicts have changed. Clean it again, to renew its copies and pages."
                warnings.warn(message, TdgsWarning, stacklevel=2)
    return copies


def _copies_of(
    store: Store, source: Input, listing: Listing, usable: list[Receipt], asked: Sequence[str]
) -> list[Copy]:
    assert store.folder is not None and store.staging is not None
    positions = {names: position for position, names in enumerate(listing.arrays)}
    receipts = {positions[receipt.shot, receipt.array]: receipt for receipt in usable}
    lacking = {position: store.lacking(receipt, asked) for position, receipt in sorted(receipts.items())}
    kinds = {position: [kind for kind in due if kind != IMAS] for position, due in lacking.items()}
    reading = Reading.model_validate(store.provenance(usable[0].settings)["reading"])
    common: dict[str, Any] = {"reading": reading, "folder": store.folder, "staging": store.staging}
    copies = [
        Copy(
            **vars(part) | common,
            receipts={position: receipts[position] for position in part.positions},
            kinds={position: kinds[position] for position in part.positions},
        )
        for part in Part.covering(source, listing, [position for position, due in kinds.items() if due])
    ]
    if any(IMAS in due for due in lacking.values()):
        (part,) = Part.covering(source, listing, [min(receipts)])
        copies.append(ImasCopy(**vars(part) | common, receipts=receipts, kinds={min(receipts): [IMAS]}))
    return copies
