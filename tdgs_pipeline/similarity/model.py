"""A model, and its one safetensors file. Nothing in it is code or a pickle."""

import hashlib
import json
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

import safetensors.torch
import torch
from pydantic import Field, ValidationError, field_validator
from torch import Tensor

from tdgs_pipeline.core.atomic import replacing
from tdgs_pipeline.core.errors import ModelError
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.core.settings import OperatingPoint, Settings, describe_invalid
from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.similarity import format_1
from tdgs_pipeline.similarity.context_classifier import ContextClassifier
from tdgs_pipeline.similarity.distance_classifier import DistanceClassifier
from tdgs_pipeline.similarity.features import FeatureNames, feature_names
from tdgs_pipeline.similarity.habits import GAINS, Habits

FORMAT = 2
BUNDLED = Path(__file__).with_name("bundled.safetensors")
_HEADER_KEY = "tdgs"

Classifier = ContextClassifier | DistanceClassifier


class Architecture(Settings):
    """`context` sees each channel among the others; `distances` sees only the distances of one pair."""

    classifier: Literal["context", "distances"] = "context"
    width: int = Field(default=32, ge=8, le=256, multiple_of=8)
    sweeps: int = Field(default=2, ge=0, le=8)

    def build(
        self, seed: int = 0, features: FeatureNames | None = None, kinds: Sequence[Fault] = tuple(Fault)
    ) -> Classifier:
        """With random weights, and without disturbing the caller's random numbers. By default on every feature."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            built: Classifier = (
                ContextClassifier(self.width, self.sweeps, features or feature_names(), kinds)
                if self.classifier == "context"
                else DistanceClassifier(self.width)
            )
        return built.float().eval().requires_grad_(False)


class _Header(Settings):
    format: int
    architecture: Architecture
    features: dict[str, tuple[str, ...]]
    kinds: tuple[Fault, ...]
    operating_point: OperatingPoint
    reading: Reading | None
    arrays: list[tuple[str, tuple[str, ...]]]
    training_shots: list[str]
    provenance: dict[str, Any]

    @field_validator("reading")
    @classmethod
    def _names_no_server(cls, reading: Reading | None) -> Reading | None:
        """Only an address that the user gave is contacted, never one that came with a model."""
        return reading and reading.model_copy(update={"mdsplus": None})


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A pair classifier with its operating point.

    Attributes
    ----------
    habits
        What is normal for each array that it was trained on.
    reading
        How its training shots were read.
    training_shots
        Their `Shot.fingerprint`s.
    """

    architecture: Architecture
    classifier: Classifier
    operating_point: OperatingPoint = field(default_factory=OperatingPoint)
    habits: tuple[Habits, ...] = ()
    reading: Reading | None = None
    training_shots: frozenset[str] = frozenset()
    provenance: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Model {self.fingerprint}: {self.architecture.classifier} classifier, {self.operating_point}>"

    @cached_property
    def fingerprint(self) -> str:
        """Changes with anything that can change a verdict."""
        names = [(habits.array, habits.channels) for habits in self.habits]
        digest = hashlib.sha256(json.dumps([self.operating_point.model_dump(), names]).encode())
        for _, tensor in sorted(self._tensors().items()):
            digest.update(tensor.numpy().tobytes())
        return digest.hexdigest()[:16]

    def with_operating_point(self, point: OperatingPoint, **provenance: Any) -> "Model":
        return replace(self, operating_point=point, provenance=self.provenance | provenance)

    def classifier_on(self, device: torch.device) -> Classifier:
        if device.type == "cpu":
            return self.classifier
        if device not in self._copies:
            self._copies[device] = deepcopy(self.classifier).to(device)
        return self._copies[device]

    def __getstate__(self) -> dict[str, Any]:
        """A job takes the model to its worker, but not the copies on this machine's GPUs."""
        return {name: value for name, value in vars(self).items() if name != "_copies"}

    def save(self, path: Path | str) -> None:
        context = self.classifier if isinstance(self.classifier, ContextClassifier) else None
        header = _Header(
            format=FORMAT,
            architecture=self.architecture,
            features=context.feature_names._asdict() if context else {},
            kinds=context.kind_names if context else (),
            operating_point=self.operating_point,
            reading=self.reading,
            arrays=[(habits.array, habits.channels) for habits in self.habits],
            training_shots=sorted(self.training_shots),
            provenance=self.provenance,
        )
        metadata = {_HEADER_KEY: json.dumps(header.model_dump(mode="json"), sort_keys=True)}
        tensors = {name: _compact(tensor) for name, tensor in self._tensors().items()}
        with replacing(Path(path)) as partial:
            partial.write_bytes(safetensors.torch.save(tensors, metadata))

    @cached_property
    def _copies(self) -> dict[torch.device, Classifier]:
        return {}

    def _tensors(self) -> dict[str, Tensor]:
        tensors = dict(self.classifier.state_dict())
        for number, habits in enumerate(self.habits):
            tensors |= {f"habits.{number}.partners": habits.partners, f"habits.{number}.usual": habits.usual}
        return {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}


def load_model(path: Path | str | None = None) -> Model:
    """Open a model file, or the bundled model for None or "bundled".

    Raises ModelError for a file that is not a sound model.
    """
    if path is None or (str(path) == "bundled" and not Path(path).is_file()):
        return _bundled()
    if not Path(path).is_file():
        raise ModelError(f"{path}: {'is a folder, not a model file' if Path(path).is_dir() else 'no such file'}.")
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            header = _header(path, file.metadata() or {})
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, OSError) as error:
        raise ModelError(f"{path}: not a readable safetensors model file ({error}).") from error
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ModelError(f"{path}: the model is damaged: some of its weights are not finite.")
    if header.format == 1:
        tensors = format_1.upgraded_tensors(tensors)
    features = FeatureNames(*(header.features.get(kind, ()) for kind in FeatureNames._fields))
    if header.architecture.classifier == "context" and not (all(features) and header.kinds):
        raise ModelError(f"{path}: the model's settings are damaged: they name no features or no kinds.")
    classifier = header.architecture.build(features=features, kinds=header.kinds)
    try:
        habits = tuple(_habits(number, *array, tensors) for number, array in enumerate(header.arrays))
        classifier.load_state_dict(tensors)
    except (KeyError, ValueError, RuntimeError) as error:
        raise ModelError(f"{path}: the model is damaged: its tensors do not fit its settings.") from error
    shots = frozenset(header.training_shots)
    return Model(
        header.architecture, classifier, header.operating_point, habits, header.reading, shots, header.provenance
    )


def as_model(model: Model | Path | str | None) -> Model:
    return model if isinstance(model, Model) else load_model(model)


@cache
def _bundled() -> Model:
    return load_model(BUNDLED)


def _compact(tensor: Tensor) -> Tensor:
    """In half precision where that loses nothing, as for the weights that training leaves."""
    return tensor.half() if tensor.is_floating_point() and tensor.half().float().equal(tensor) else tensor


def _header(path: Path | str, metadata: dict[str, str]) -> _Header:
    try:
        stored = json.loads(metadata[_HEADER_KEY])
        number = stored["format"]
    except (KeyError, TypeError, ValueError) as error:
        raise ModelError(f"{path}: a safetensors file, but not a tdgs model.") from error
    if number not in (1, FORMAT):
        raise ModelError(f"{path}: has model format {number}, which this version cannot read. Upgrade tdgs-pipeline.")
    try:
        return _Header.model_validate(format_1.upgraded_header(stored) if number == 1 else stored)
    except ValidationError as error:
        raise ModelError(f"{path}: the model's settings are damaged: {describe_invalid(error)}") from error
    except (KeyError, TypeError) as error:
        raise ModelError(f"{path}: the model's settings are damaged: they name no architecture.") from error


def _habits(number: int, array: str, channels: tuple[str, ...], tensors: dict[str, Tensor]) -> Habits:
    partners, usual = tensors.pop(f"habits.{number}.partners").long(), tensors.pop(f"habits.{number}.usual").float()
    count, group = partners.shape
    if count != len(channels) or usual.shape != (count, group, 2 * GAINS + 1) or partners.max() >= count:
        raise ValueError(f"habits of {array}")
    return Habits(array, channels, partners, usual)
