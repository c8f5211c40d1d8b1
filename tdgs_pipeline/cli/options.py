"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class RuleChoice(StrEnum):
    ABSOLUTE = "absolute"
    THRESHOLD = "threshold"


class DeviceChoice(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"


class UnlistedChoice(StrEnum):
    CORRECT = "correct"
    UNKNOWN = "unknown"


class MeasureChoice(StrEnum):
    E1 = "E1"
    E2 = "E2"
    E3 = "E3"
    E4 = "E4"


Paths = Annotated[list[str], Argument(metavar="PATH...", help="Files, folders to search, or addresses.")]
ModelFile = Annotated[Path | None, Option("--model", metavar="FILE", help="A model other than the bundled one.")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on standard output.")]
Force = Annotated[bool, Option("--force", help="Replace what would otherwise be kept.")]
Rule = Annotated[RuleChoice | None, Option("--rule", help="The judging rule, in place of the model's.")]
Degree = Annotated[float | None, Option("--degree", metavar="D", help="The threshold rule's degree, in (0, 1].")]
Device = Annotated[DeviceChoice, Option("--device", help="Where the model runs.")]
LabelFile = Annotated[Path | None, Option("--labels", metavar="CSV", help="Labels that override those in the shots.")]
Unlisted = Annotated[UnlistedChoice | None, Option("--unlisted", help="What the channels absent from the CSV are.")]
Require = Annotated[list[str] | None, Option("--require", metavar="'E3>=0.99'", help="A floor; may be repeated.")]
ModelFiles = Annotated[
    list[Path] | None, Option("--model", metavar="FILE", help="A model, or the word 'bundled'; may be repeated.")
]
Alone = Annotated[bool, Option("--alone", help="Judge each shot by itself, without the history of earlier ones.")]
Jobs = Annotated[
    int | None, Option("--jobs", metavar="N", min=1, help="Processes to use. For many files, one per core by default.")
]
