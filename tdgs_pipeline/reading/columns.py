"""What the heading of a column says that it holds."""

from tdgs_pipeline.core.words import NUMBER, vocabulary, words
from tdgs_pipeline.reading.units import seconds_per

_TIME = vocabulary("t time times timebase timestamp")
_SHOT = vocabulary("shot pulse discharge shotnumber shotno shotnum shotid pulsenumber")
_CHANNEL = vocabulary("channel chord")
_NUMBER_OF = vocabulary("number no nr num id name")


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
