"""Users' text in the cells of a CSV file, where a spreadsheet must not take it for a formula."""

import re

_NEEDS_QUOTE = re.compile(r"[=+\-@'\s]")


def as_text(cell: str) -> str:
    return f"'{cell}" if _NEEDS_QUOTE.match(cell) else cell


def from_text(cell: str) -> str:
    """Undo `as_text`. A cell from which a spreadsheet has dropped the quote stays as it is."""
    return cell[1:] if cell.startswith("'") and _NEEDS_QUOTE.match(cell, 1) else cell
