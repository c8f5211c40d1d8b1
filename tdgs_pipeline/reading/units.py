"""Units, as attributes and names spell them."""

import re

from tdgs_pipeline.core.words import folded
from tdgs_pipeline.reading.tree import Node

_PREFIXES = {"": "", "m": "milli", "u": "micro", "n": "nano"}
SECONDS = {
    spelling: 1000.0**-power
    for power, (short, long) in enumerate(_PREFIXES.items())
    for spelling in (f"{short}s", f"{short}sec", f"{short}secs", f"{long}sec", f"{long}second", f"{long}seconds")
} | {"min": 60.0, "minutes": 60.0, "hours": 3600.0, "days": 86400.0}
HERTZ = {"hz": 1.0, "khz": 1e3, "mhz": 1e6, "ghz": 1e9, "sps": 1.0, "ksps": 1e3, "msps": 1e6}
HERTZ |= {"s/s": 1.0, "ks/s": 1e3, "ms/s": 1e6, "samples/s": 1.0, "1/s": 1.0}


def unit_of(node: Node) -> str:
    """The unit that a node's own attributes state, `folded`; or ""."""
    keys = ("units", "unit", "dataunits", f"{node.name[:1].lower()}units")  # xdata has xunits, and zdata zunits
    return next((plain_unit(node.attrs[key]) for key in keys if isinstance(node.attrs.get(key), str)), "")


def plain_unit(text: str) -> str:
    """`ms` from `ms`, `[ms]`, `time (ms)` or `ms since 2024-01-01`. A compound unit keeps its operators."""
    bracketed = re.search(r"[\[(](.+)[\])]\s*$", text)
    unit = (bracketed[1] if bracketed else text).partition(" since ")[0].strip()
    return unit.lower() if "/" in unit or "^" in unit else folded(unit)


def seconds_per(unit: str) -> float | None:
    """The length of a unit as CF or a person spells it, such as `ms` or `hours since 2024-01-01`. None if unknown."""
    return SECONDS.get(plain_unit(unit))
