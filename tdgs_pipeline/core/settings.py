"""The base of all settings, and the operating point of the judging rule."""

import re
from functools import cache
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tdgs_pipeline.core.errors import SettingsError, UsageError

PAPER_DEGREE = 0.9


class Settings(BaseModel):
    """Immutable settings that reject unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    @classmethod
    def from_yaml(cls, path: Path | str, defaults: dict[str, Any] | None = None) -> Self:
        try:
            return cls.model_validate((defaults or {}) | read_yaml(path))
        except ValidationError as error:
            raise SettingsError(f"{path}: {describe_invalid(error)}") from error


def read_yaml(path: Path | str) -> dict[str, Any]:
    import yaml

    try:
        with Path(path).open("rb") as stream:
            content = yaml.load(stream, _strict_loader())
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}.") from error
    except (yaml.YAMLError, ValueError) as error:
        raise SettingsError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict | None):
        raise SettingsError(f"{path}: expected lines of the form `key: value`.")
    return content or {}


@cache
def _strict_loader() -> Any:
    """YAML 1.1 reads 012 as 10, 1:20 as 80 and NO as false, and keeps only the last of a repeated key."""
    import yaml

    class Loader(yaml.SafeLoader):
        def construct_as_typed(self, node: yaml.ScalarNode) -> Any:
            """Text, unless it is the value's own spelling. A setting that wants a number converts it."""
            value = yaml.SafeLoader.yaml_constructors[node.tag](self, node)
            if isinstance(value, int | float) and re.fullmatch(r"[-+]?0+[1-7][0-7]+|.*:.*", node.value):
                where = f"line {node.start_mark.line + 1}"
                raise ValueError(f"{where}: YAML reads {node.value} as {value}. Put it in quotes: '{node.value}'.")
            is_plain = isinstance(value, int | float) and str(value).lower() == node.value.lower()
            return value if is_plain else node.value

        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
            earlier_keys = set()
            for key, _ in node.value:
                if str(key.value) in earlier_keys:
                    raise ValueError(f"line {key.start_mark.line + 1} repeats the key `{key.value}`")
                earlier_keys.add(str(key.value))
            return super().construct_mapping(node, deep)

    for kind in ("int", "float", "bool", "timestamp"):
        Loader.add_constructor(f"tag:yaml.org,2002:{kind}", Loader.construct_as_typed)
    return Loader


def describe_invalid(error: ValidationError) -> str:
    """Pydantic's findings on one line."""
    return "; ".join(
        f"{'.'.join(map(str, item['loc'])) or 'top level'}: "
        + ("unknown key" if item["type"] == "extra_forbidden" else item["msg"])
        for item in error.errors()
    )


class OperatingPoint(Settings):
    """How pair probabilities become verdicts. Degree 1 is the absolute rule."""

    degree: float = Field(default=1.0, gt=0, le=1)
    cut: float = Field(default=0.5, gt=0, le=1)

    def overridden(self, rule: str | None = None, degree: float | None = None) -> "OperatingPoint":
        """This point under the user's rule and degree. The cut stays."""
        if rule not in (None, "absolute", "threshold"):
            raise UsageError(f"Unknown rule {rule!r}. Choose absolute or threshold.")
        if degree is not None and not 0 < degree <= 1:
            raise UsageError(f"The degree must be above 0 and at most 1, not {degree}.")
        if rule == "absolute":
            if degree not in (None, 1):
                raise UsageError(f"The absolute rule has degree 1, not {degree}. Use the threshold rule.")
            degree = 1.0
        elif degree is None:
            degree = PAPER_DEGREE if rule == "threshold" and self.degree == 1 else self.degree
        return OperatingPoint(degree=degree, cut=self.cut)
