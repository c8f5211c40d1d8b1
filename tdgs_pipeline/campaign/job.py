"""What travels to a worker, and what comes back."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tdgs_pipeline.campaign.folder import Folder
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.settings import OperatingPoint
from tdgs_pipeline.similarity.model import Model


@dataclass(frozen=True)
class Outcome:
    """What became of one input. With neither results nor errors, it held no array and was skipped."""

    results: tuple[Result, ...] = ()
    errors: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    resumed: bool = False


@dataclass(frozen=True)
class Job:
    """All that a worker needs. `kinds` are the outputs to write into `folder` for each array."""

    model: Model
    operating_point: OperatingPoint
    reading: Reading
    device: str
    folder: Folder | None
    kinds: tuple[str, ...]

    @cached_property
    def settings(self) -> dict[str, Any]:
        """All that a result depends on, apart from its input."""
        from importlib.metadata import version

        return {
            "version": version("tdgs-pipeline"),
            "model": self.model.fingerprint,
            "operating_point": self.operating_point.model_dump(mode="json"),
            "reading": self.reading.model_dump(mode="json"),
        }
