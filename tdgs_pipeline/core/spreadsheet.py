"""Users' text in CSV cells: it stays text in a spreadsheet, and reads back as it was."""

import re
import unicodedata
from functools import lru_cache

# Apostrophes that the text itself begins with get one more, so that unescaping is never in doubt.
_FORMULA = re.compile(r"'*(\s*[=+\-@＝＋－＠]|[\t\r\n])")  # noqa: RUF001
_WHOLE = re.compile(r"\+?(-?)0*([0-9]+)(?:[.,]0{1,2})?")
_DASH = re.compile("[\u2010-\u2015\u2212]")
_IN_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}([,.' ])[0-9]{3}(?:\1[0-9]{3})*")


def escape_cell(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


@lru_cache(maxsize=1 << 14)
def plain_id(text: str) -> str:
    """A spreadsheet drops leading zeros and adds decimals or separators: 042 and 42.0 are 42, and 4,711 is 4711."""
    text = _DASH.sub("-", unicodedata.normalize("NFKC", text))
    if thousands := _IN_THOUSANDS.fullmatch(text):
        return text.replace(thousands[1], "")
    return whole[1] + whole[2] if (whole := _WHOLE.fullmatch(text)) else text
