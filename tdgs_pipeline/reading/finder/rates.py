"""Time from a rate or a step, and a start."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from tdgs_pipeline.core.timebase import UniformTime
from tdgs_pipeline.reading.finder.surroundings import fact_value
from tdgs_pipeline.reading.limits import LayoutError
from tdgs_pipeline.reading.tree import Node
from tdgs_pipeline.reading.units import HERTZ, SECONDS, plain_unit, unit_of

Facts = Mapping[str, Any]
TIME_UNIT_KEYS = ("timeunits", "timeunit", "tunits", "tunit")

_RATE = re.compile(r"(sampl(?:e|ing)(?:rate|freq|frequency)|fs|fsample|rate|srate|sfreq)(?:in)?([kmg]?hz)?")
_IN_SECONDS = r"(?:in)?([mun]?s|[mun]?sec|seconds)?"
_STEP = re.compile(rf"(dt|deltat|t(?:ime)?step|sampl(?:e|ing)(?:interval|period|time)|(?:x|wf)increment){_IN_SECONDS}")
_START = re.compile(rf"(starttime|t(?:ime)?(?:start|0|offset|begin)|start|xorigin|wfstartoffset){_IN_SECONDS}")
_WITH_UNIT = re.compile(r"\s*([-+]?[\d.]+(?:[eE][-+]?\d+)?)\s*([^\d\s]*)\s*")


def timing_facts(facts: Facts) -> Facts:
    """Those that may bear on time. A group can have thousands of others."""
    keys = (_RATE, _STEP, _START, re.compile("^t.*units?$"))
    return {key: fact for key, fact in facts.items() if any(pattern.search(key) for pattern in keys)}


def uniform_time(scopes: Iterable[Facts], prefix: str, time_unit: str | None) -> UniformTime | None:
    """From the nearest scope that gives each quantity. Keys may begin with `prefix`, as in `ece_fs`."""
    step = start = None
    for facts in scopes:
        stated = time_unit or next((plain_unit(str(fact_value(facts[k]))) for k in TIME_UNIT_KEYS if k in facts), "")
        if step is None and (rate := _quantity(facts, _RATE, prefix, HERTZ, "")) is not None:
            step = 1 / rate if rate else 0.0
        if step is None:
            step = _quantity(facts, _STEP, prefix, SECONDS, stated)
        if start is None:
            start = _quantity(facts, _START, prefix, SECONDS, stated)
    if step is not None and not step > 0:
        raise LayoutError("its sampling rate or step is not above zero.")
    return None if step is None else UniformTime(start or 0.0, step)


def has_start(facts: Facts) -> bool:
    return any(map(_START.fullmatch, facts))


def _quantity(facts: Facts, keys: re.Pattern[str], prefix: str, units: dict[str, float], default: str) -> float | None:
    for key in sorted(facts, key=lambda key: not key.startswith(prefix)):
        named = keys.fullmatch(key) or keys.fullmatch(key.removeprefix(prefix))
        given = named and _WITH_UNIT.fullmatch(str(fact_value(facts[key])))
        if not named or not given:
            continue
        own = unit_of(facts[key]) if isinstance(facts[key], Node) else ""
        beside = fact_value(facts.get(f"{key}units", facts.get(f"{key}unit", "")))
        unit = plain_unit(given[2]) or named[2] or own or plain_unit(str(beside)) or default
        if unit and unit not in units:
            raise LayoutError(f"{key} is in the unknown unit {unit!r}.")
        try:
            value = float(given[1]) * units.get(unit, 1.0)
        except ValueError:
            continue
        if math.isfinite(value):
            return value
    return None
