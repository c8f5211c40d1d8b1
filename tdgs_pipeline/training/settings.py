"""The settings of a training run. configs/default.yaml explains each, and holds the defaults."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from tdgs_pipeline.core.errors import SettingsError
from tdgs_pipeline.core.settings import OperatingPoint, Settings, read_yaml
from tdgs_pipeline.similarity.model import Architecture
from tdgs_pipeline.training.checkpoints import KEPT_ROUNDS

# An installed package holds the folder. In a checkout it lies beside the package.
_PACKAGE = Path(__file__).parents[1]
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


class TrainingSettings(Settings):
    architecture: Architecture | None
    operating_point: OperatingPoint | None
    rounds: int = Field(ge=1)
    averaged_rounds: int = Field(ge=1, le=KEPT_ROUNDS)
    steps_per_round: int = Field(ge=1)
    channels_per_step: int = Field(ge=32, le=65536)
    repeats: int = Field(ge=1, le=100)
    learning_rate: float = Field(gt=0, le=1)
    simulated_share: float = Field(ge=0, lt=1)
    held_out_share: float = Field(gt=0, lt=1)
    most_shots: int = Field(ge=2)
    devices: int = Field(ge=1)
    workers: int = Field(ge=0)
    precision: Literal["32-true", "bf16-mixed"]


def load_settings(config: TrainingSettings | Path | str | None = None) -> TrainingSettings:
    """From a YAML file, or the name of a packaged one such as `distances`, over the defaults."""
    if isinstance(config, TrainingSettings):
        return config
    path = Path(config or "default")
    if not path.is_file() and path.stem == str(path):
        packaged = {each.stem: each for each in sorted(CONFIGS.glob("*.yaml"))}
        if path.stem not in packaged:
            raise SettingsError(f"{path}: is neither a file nor one of the packaged configs: {', '.join(packaged)}.")
        path = packaged[path.stem]
    return TrainingSettings.from_yaml(path, defaults=read_yaml(CONFIGS / "default.yaml"))
