"""Names as people write them: their words, their numbers and their order."""

import re
import unicodedata
from functools import lru_cache

NUMBER = re.compile(r"([0-9]+)")
_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Z]?[^\W\d_A-Z]+|[A-Z]")


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """Only the letters and digits, in lower case: `SampleRate` and `sample_rate` are one key."""
    return "".join(filter(str.isalnum, _plain(name).lower()))


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """The words of `TeError2` or `te_error_2` in lower case, without the numbers."""
    return tuple(word.lower() for word in _WORD.findall(_plain(name)))


def by_number(name: str) -> list[str | tuple[int, str]]:
    """A sort key that puts ch2 before ch10."""
    parts = NUMBER.split(name)
    return [(len(part.lstrip("0")), part.lstrip("0")) if index % 2 else part for index, part in enumerate(parts)]


def as_text(value: object) -> str:
    """Stored text or a stored number as a string; whole numbers have no decimals."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    raw = value if isinstance(value, bytes) else str(value).encode(errors="surrogateescape")
    return raw.decode(errors="backslashreplace").replace("\0", "")


def counted(count: int, noun: str, plural: str = "") -> str:
    """`1 shot`, `1,200 shots`. Give `plural` where it is not the noun and an s."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).replace("\N{GREEK SMALL LETTER MU}", "u")


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())
