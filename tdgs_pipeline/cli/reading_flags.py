"""`--machine` and the flags that override it, which every command that reads shots takes."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from tdgs_pipeline.core.errors import UsageError

if TYPE_CHECKING:
    from tdgs_pipeline.core.reading import Reading


class AxisOrderChoice(StrEnum):
    CHANNEL_FIRST = "channel-first"
    TIME_FIRST = "time-first"


@dataclass(frozen=True)
class ReadingFlags:
    signals: Annotated[list[str] | None, Option(metavar="GLOB", help="Read these datasets; may be repeated.")] = None
    window: Annotated[
        str | None, Option(metavar="T0:T1", help="Judge only this time: seconds, or as in :/meta/DownTime-0.03.")
    ] = None
    machine: Annotated[
        Path | None, Option(metavar="YAML", help="How this machine's files are read: a file or a packaged name.")
    ] = None
    time_unit: Annotated[str | None, Option(metavar="UNIT", help="The stored time's unit: s, ms, us, ...")] = None
    axis_order: Annotated[AxisOrderChoice | None, Option(help="Which axis of a 2-D array is time.")] = None

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def over(self, stored: "Reading | None" = None) -> "Reading":
        """The flags, over the machine file, over the reading that a model was trained with."""
        from pydantic import ValidationError

        from tdgs_pipeline.core.reading import Reading
        from tdgs_pipeline.core.settings import describe_invalid

        reading = _machine(self.machine) if self.machine else stored or Reading()
        flags = {"signals": self.signals, "time_unit": self.time_unit, "axis_order": str(self.axis_order or "")}
        try:
            given = Reading.model_validate({key: value for key, value in flags.items() if value})
        except ValidationError as error:
            raise UsageError(f"--{describe_invalid(error).replace('_', '-', 1)}.") from error
        update: dict[str, Any] = given.model_dump(exclude_defaults=True)
        # A flag outranks the machine file's entries too.
        overridden = {key: None for key in update if key != "signals"}
        update["arrays"] = tuple(entry.model_copy(update=overridden) for entry in reading.arrays)
        if self.window is not None:
            update["window_s"] = _window(self.window)
        return reading.model_copy(update=update)


def with_reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer each of the flags in place of the command's parameter `flags`, which it has no way to group."""
    signature, flags = inspect.signature(command), inspect.signature(ReadingFlags).parameters

    @wraps(command)
    def gathering(**options: Any) -> None:
        command(flags=ReadingFlags(**{name: options.pop(name) for name in flags}), **options)

    parameters = [each for each in signature.parameters.values() if each.name != "flags"] + list(flags.values())
    gathering.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    gathering.__annotations__ = {each.name: each.annotation for each in parameters}
    return gathering


def _machine(machine: Path) -> "Reading":
    from tdgs_pipeline.core.reading import Reading
    from tdgs_pipeline.reading.suggestion.laboratories import packaged

    is_packaged = not machine.is_file() and str(machine) in packaged()
    return Reading(laboratory=str(machine)) if is_packaged else Reading.from_yaml(machine)


def _window(text: str) -> tuple[float | str | None, float | str | None] | None:
    from pydantic import ValidationError

    from tdgs_pipeline.core.reading import Reading

    ends = [end.strip() or None for end in re.split(r":(?!\\)", text)]  # not the colon of a drive on Windows
    try:
        window = Reading.model_validate({"window_s": ends}).with_tables_in(Path()).window_s
    except ValidationError:
        raise UsageError(
            "--window takes T0:T1 in seconds, with T0 before T1, such as 0.1:0.5, 0.1: or :/meta/DownTime-0.03, "
            f"but not {text!r}."
        ) from None
    return window if any(ends) else None
