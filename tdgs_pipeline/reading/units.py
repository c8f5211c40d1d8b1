"""Units, and what the heading of a column says that it holds."""

import re

from tdgs_pipeline.core.words import NUMBER, folded, vocabulary, words
from tdgs_pipeline.reading.tree import Node

_PREFIXES = {"": "", "m": "milli", "u": "micro", "n": "nano", "p": "pico"}
# These can be told for units inside a name too, as in `time_ms`.
SECONDS = {
    spelling: 1000.0**-power
    for power, (short, long) in enumerate(_PREFIXES.items())
    for spelling in (f"{short}s", f"{short}sec", f"{short}secs", f"{long}sec", f"{long}second", f"{long}seconds")
} | {"min": 60.0, "minutes": 60.0, "hours": 3600.0, "days": 86400.0}
_ALL_SECONDS = SECONDS | {"mins": 60.0, "minute": 60.0, "d": 86400.0, "day": 86400.0}
_ALL_SECONDS |= dict.fromkeys(("h", "hr", "hrs", "hour"), 3600.0)
_HERTZ = {"hz": 1.0, "khz": 1e3, "mhz": 1e6, "ghz": 1e9, "sps": 1.0, "ksps": 1e3, "msps": 1e6}
_HERTZ |= {"s/s": 1.0, "ks/s": 1e3, "ms/s": 1e6, "samples/s": 1.0, "1/s": 1.0, "s^-1": 1.0, "1/ms": 1e3}
_WITH_NUMBER = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*([^\d\s/][^\d]*)?")
_BRACKETED = re.compile(r"[\[(](.+)[\])]\s*$")
_TIME = vocabulary("t time times timebase timestamp")
_SHOT = vocabulary("shot pulse discharge shotnumber shotno shotnum shotid pulsenumber")
_CHANNEL = vocabulary("channel chord")
_NUMBER_OF = vocabulary("number no nr num id name")


def unit_of(node: Node) -> str:
    """The unit that a node's own attributes state, as `plain_unit` spells it; or ""."""
    keys = ("units", "unit", "dataunits", f"{node.name[:1].lower()}units")  # xdata has xunits, and zdata zunits
    return next((plain_unit(node.attrs[key]) for key in keys if isinstance(node.attrs.get(key), str)), "")


def plain_unit(text: str) -> str:
    """`ms` from `ms`, `[ms]`, `time (ms)` or `ms since 2024-01-01`. A compound unit keeps its operators."""
    text = re.split(r" (?:since|after|from) ", text)[0]
    bracketed = _BRACKETED.search(text)
    unit = (bracketed[1] if bracketed else text).strip()
    return unit.lower() if "/" in unit or "^" in unit or _WITH_NUMBER.fullmatch(unit) else folded(unit)


def unit_in_heading(heading: str) -> str:
    """`ms` from `t_end [ms]` or `t_end_ms`; or "". Outside brackets `min` is a minimum, as in `t_min`."""
    if _BRACKETED.search(heading):
        return plain_unit(heading)
    last = "".join(words(heading)[1:][-1:])
    return last if last in SECONDS and last != "min" else ""


def number_and_unit(value: object) -> tuple[float, str] | None:
    """From a number, or from text such as `1.5 kHz`."""
    parts = _WITH_NUMBER.fullmatch(str(value))
    return (float(parts[1]), plain_unit(parts[2] or "")) if parts else None


def seconds_per(unit: str) -> float | None:
    """The length of a unit such as `ms`, `0.1 s` or `hours since 2024-01-01`. None if it is unknown."""
    factor, plain = number_and_unit(plain_unit(unit)) or (1.0, plain_unit(unit))
    return factor * _ALL_SECONDS[plain] if plain in _ALL_SECONDS else None


def hertz_per(unit: str) -> float | None:
    return _HERTZ.get(plain_unit(unit))


def seconds_per_step(heading: object) -> float | None:
    """The unit of a time column: 1 for `time`, and 0.001 for `t_ms` or `Time [ms]`. None for any other column."""
    first, *rest = words(str(heading)) or ("",)
    if first not in _TIME or NUMBER.search(str(heading)):
        return None
    return seconds_per(rest[-1]) if rest else 1.0


def names_shots(heading: object) -> bool:
    return _names(heading, _SHOT)


def names_channels(heading: object) -> bool:
    return _names(heading, _CHANNEL)


def _names(heading: object, things: frozenset[str]) -> bool:
    first, *rest = words(str(heading)) or ("",)
    return first in things and set(rest) <= _NUMBER_OF and not NUMBER.search(str(heading))
