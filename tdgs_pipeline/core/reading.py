"""How files are to be read: what a machine file holds."""

import math
import re
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, field_validator

from tdgs_pipeline.core.settings import Settings

# As `time` or `laboratory`: there is none, so none is sought.
NONE = "none"
# A column's heading may have brackets of its own, as in `ends.csv[t_end [ms]]`.
_EVENT = re.compile(
    r"(?:(.*\S)\[((?:[^][]|\[[^][]*\])+)\]|(.+?))"
    r"(?:\s+in\s+([a-zµ]{1,3}))?"
    r"(?:\s*([-+])\s*([\d.]+(?:e-?\d+)?)\s*(s|ms|us|µs)?)?"
)
_NODE_PATH = re.compile(r"\\?[\w.:*?%~-]+", re.ASCII)


class Mdsplus(Settings):
    """Where a shot's signals are on an MDSplus server.

    Attributes
    ----------
    server
        `host`, `host:port` or `user@host:port`.
    nodes
        For each array, the paths of its channels' nodes, with wildcards if need be; or the path of one node that
        holds all channels.
    timeout_s
        How long to wait for any one answer.
    """

    server: str = Field(pattern=r"^(tcp6?://)?([\w.@-]+@)?\w[\w.-]*(:\d{1,5})?$")
    tree: str = Field(pattern=r"^\w+$")
    nodes: dict[str, tuple[str, ...]] = Field(min_length=1)
    timeout_s: float = Field(default=30, gt=0)

    @field_validator("nodes", mode="before")
    @classmethod
    def _by_array(cls, nodes: object) -> object:
        arrays = nodes if isinstance(nodes, dict) else {"channels": nodes}
        return {name: (paths,) if isinstance(paths, str) else paths for name, paths in arrays.items()}

    @field_validator("nodes")
    @classmethod
    def _are_paths(cls, nodes: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        for name, paths in nodes.items():
            if not paths or not re.fullmatch(r"[\w-]+", name):
                raise ValueError(f"the array {name!r} needs a name of one word, and at least one node")
            if wrong := [path for path in paths if not _NODE_PATH.fullmatch(path)]:
                raise ValueError(f"{wrong[0]!r} is not the path of a node; expressions are not evaluated")
        return nodes


def _listed(value: Any) -> Any:
    return () if value is None else (value,) if isinstance(value, str | int) else value


def _number_or_name(value: float | str) -> float | str:
    try:
        number = float(value)
    except ValueError:
        if not re.search(r"[^\W\d]", str(value)) or re.fullmatch(r"[-+\d.,]+\s*[mun]?s", str(value)):
            raise ValueError(f"{value!r} is no name, and no plain number such as 0.25") from None
        return str(value).strip()
    if not math.isfinite(number):
        raise ValueError("must be finite")
    return number


Patterns = Annotated[tuple[str, ...], BeforeValidator(_listed)]
NumberOrName = Annotated[float | str, AfterValidator(_number_or_name)]


class WindowEnd(NamedTuple):
    """An end that differs by shot: `/meta/DownTime - 30 ms`, or for a column of a `table`, `ends.csv[t] - 30 ms`.

    `/meta/DownTime in ms` gives the `unit` of the stored value, which is otherwise "".
    """

    name: str
    table: str | None
    unit: str
    margin_s: float

    @classmethod
    def parsed(cls, text: str) -> Self:
        if not (parts := _EVENT.fullmatch(text)):
            raise ValueError(f"{text!r} is not of the form NAME - 30 ms")
        table, column, name, stored_unit, sign, size, unit = parts.groups()
        margin_s = float(sign + size) * {None: 1, "s": 1, "ms": 1e-3}.get(unit, 1e-6) if sign else 0.0
        return cls(column or name, table, stored_unit or "", margin_s)


class ArrayOptions(Settings):
    """What a file does not say about an array, or says wrongly.

    A name is that of a dataset or an attribute: a path, or a name that is sought from the array upward.

    Attributes
    ----------
    time
        A name, in which `{n}` is the channel's number; a name for each channel; or one of the array's own columns.
    sample_rate, time_step, start_time
        A number or a name, for samples with no stored time. `rate_unit` and `time_unit` serve where it states no unit.
    skip, leave_out, groups
        Channels by name, by glob, or by 1-based number or range. Skipped ones keep their rows and are unjudged; those
        left out are no channels. Each group is judged by itself.
    good_channels, bad_channels
        The name of a list that labels the channels: by a flag for each, by name, or by number from `count_from`.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)

    axis_order: Literal["channel-first", "time-first"] | None = None
    time: str | tuple[str, ...] | None = None
    time_unit: Literal["s", "ms", "us", "µs", "ns", "ps", "min", "h", "d"] | None = None
    sample_rate: NumberOrName | None = None
    rate_unit: Literal["Hz", "kHz", "MHz"] | None = None
    time_step: NumberOrName | None = None
    start_time: NumberOrName | None = None
    names: str | None = None
    skip: Patterns = ()
    leave_out: Patterns | None = None
    groups: dict[str, Patterns] = {}  # noqa: RUF012
    good_channels: str | None = None
    bad_channels: str | None = None
    count_from: Literal[0, 1] | None = None

    @property
    def has_rate(self) -> bool:
        return self.sample_rate is not None or self.time_step is not None


class ArrayReading(ArrayOptions):
    """Options for the arrays that one glob names. Unless it is `optional`, some input of a run must have them."""

    signals: str
    optional: bool = False


class Reading(ArrayOptions):
    """A layout, in part or whole. What it leaves open is suggested. A trained model stores the one it was trained with.

    Attributes
    ----------
    signals, ignore
        Globs that name the arrays to read, and those not to. Without `signals` those of `arrays` serve, and without
        either all are read.
    window_s
        Each end is a time in seconds, the text of a `WindowEnd`, or None.
    shot_id
        A regular expression with one group, sought in the file's path followed by the array's.
    shot_id_from
        The attribute or dataset that holds the shot's id.
    laboratory
        The packaged machine file that lies under this one. By default it is recognised from the input.
    """

    signals: Patterns = ()
    ignore: Patterns = ()
    window_s: tuple[NumberOrName | None, NumberOrName | None] | None = None
    arrays: tuple[ArrayReading, ...] = ()
    shot_id: str | None = None
    shot_id_from: str | None = None
    laboratory: str | None = None
    mdsplus: Mdsplus | None = None

    @field_validator("window_s")
    @classmethod
    def _ordered(cls, window: tuple[float | str | None, ...] | None) -> Any:
        fixed = [end for end in window or () if isinstance(end, float)]
        if len(fixed) == 2 and fixed[0] >= fixed[1]:
            raise ValueError("the start must come before the end")
        for end in window or ():
            if isinstance(end, str):
                WindowEnd.parsed(end)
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

    @classmethod
    def from_yaml(cls, path: Path | str, defaults: dict[str, Any] | None = None) -> Self:
        return super().from_yaml(path, defaults).with_tables_in(Path(path).parent)

    def with_tables_in(self, folder: Path) -> Self:
        """With absolute paths for the window's tables, so that a worker or a stored model finds them too."""

        def anchored(end: float | str | None) -> float | str | None:
            table = isinstance(end, str) and WindowEnd.parsed(end).table
            return str(end).replace(table, str(folder.absolute() / table), 1) if table else end

        return self.model_copy(update={"window_s": self.window_s and tuple(map(anchored, self.window_s))})

    @property
    def globs(self) -> tuple[str, ...]:
        return self.signals or tuple(array.signals for array in self.arrays)

    def options_under(self, array: ArrayReading | None) -> ArrayOptions:
        """The options at the top level, under those that an entry of `arrays` gives."""
        if array is None:
            return self
        return self.model_copy(update=array.model_dump(exclude_defaults=True, exclude={"signals", "optional"}))
