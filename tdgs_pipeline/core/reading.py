"""How files are to be read: what `--signals`, `--window` and `--machine` say."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, field_validator

from tdgs_pipeline.core.mdsplus import Mdsplus
from tdgs_pipeline.core.settings import Settings


def _listed(value: Any) -> Any:
    return () if value is None else (value,) if isinstance(value, str | int) else value


Patterns = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class ArrayOptions(Settings):
    """What a file does not say about an array, or says wrongly.

    Attributes
    ----------
    time, names
        The dataset that holds the time, or the channels' names: its name, or its path.
    skip, groups
        Channels by name, by glob, or by 1-based number or range. Skipped channels keep their rows and are read as
        missing. Each group is judged by itself.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)

    axis_order: Literal["channel-first", "time-first"] | None = None
    time: str | None = None
    time_unit: Literal["s", "ms", "us", "µs", "ns"] | None = None
    names: str | None = None
    skip: Patterns = ()
    groups: dict[str, Patterns] = {}  # noqa: RUF012


class ArrayReading(ArrayOptions):
    """Options for the arrays that one glob names."""

    signals: str


class Reading(ArrayOptions):
    """Overrides of what the reader finds by itself. A trained model stores the ones it was trained with.

    Attributes
    ----------
    signals
        Globs that name the arrays to read. Without them those of `arrays` serve, and without either all are read.
    shot_id
        A regular expression with one group, sought in the file's path followed by the array's.
    shot_id_from
        The attribute or dataset that holds the shot's id.
    """

    signals: Patterns = ()
    window_s: tuple[float | None, float | None] | None = None
    arrays: tuple[ArrayReading, ...] = ()
    shot_id: str | None = None
    shot_id_from: str | None = None
    mdsplus: Mdsplus | None = None

    @field_validator("window_s")
    @classmethod
    def _ordered(cls, window: tuple[float | None, float | None] | None) -> Any:
        if window and window[0] is not None and window[1] is not None and window[0] >= window[1]:
            raise ValueError("the start must come before the end")
        return window

    @field_validator("shot_id")
    @classmethod
    def _has_one_group(cls, pattern: str | None) -> str | None:
        try:
            if pattern is None or re.compile(pattern).groups == 1:
                return pattern
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from error
        raise ValueError("put one pair of parentheses around the id, as in 'run(\\d+)'")

    @property
    def globs(self) -> tuple[str, ...]:
        return self.signals or tuple(array.signals for array in self.arrays)

    def options_under(self, array: ArrayReading | None) -> ArrayOptions:
        """The options at the top level, under those that an entry of `arrays` gives."""
        return self.model_copy(update=array.model_dump(exclude_defaults=True, exclude={"signals"})) if array else self
