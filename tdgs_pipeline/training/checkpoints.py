"""The state of a run after each round, as Fabric saves and loads it: in safetensors files, so nothing is unpickled."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from lightning.fabric.plugins import CheckpointIO
from torch import Tensor

from tdgs_pipeline.core.atomic import replacing
from tdgs_pipeline.core.errors import ModelError, OutputError

KEPT_ROUNDS = 3


@dataclass(frozen=True)
class Checkpoints(CheckpointIO):
    """The last few rounds of the run that `signature` identifies."""

    folder: Path
    signature: str

    def create(self) -> None:
        """Fail now, and not after the first round, if nothing can be written here."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise OutputError(f"{self.folder}: cannot be written: {error.strerror}.") from error

    def rounds(self) -> list[int]:
        return sorted(int(path.stem.removeprefix("round-")) for path in self.folder.glob("round-*[0-9].safetensors"))

    def path(self, finished: int) -> Path:
        return self.folder / f"round-{finished}.safetensors"

    def weights(self, finished: int, averaged: int = 1) -> dict[str, Tensor]:
        """The mean of so many rounds up to `finished`, rounded to half precision, which halves the model's file."""
        rounds = [number for number in self.rounds() if finished - averaged < number <= finished]
        states = [self.load_checkpoint(self.path(number))["classifier"] for number in rounds]
        return {name: torch.stack([state[name] for state in states]).mean(0).half().float() for name in states[0]}

    def remove(self) -> None:
        for finished in self.rounds():
            self.remove_checkpoint(self.path(finished))
        if self.folder.is_dir() and not any(self.folder.iterdir()):
            self.folder.rmdir()

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Path | str, storage_options: Any = None) -> None:
        """The nested state is stored as JSON, in which each tensor stands as its name."""
        tensors: dict[str, Tensor] = {}

        def set_aside(tensor: Tensor) -> dict[str, str]:
            name = str(len(tensors))
            tensors[name] = tensor.contiguous()
            return {"tensor": name}

        metadata = {"run": self.signature, "state": json.dumps(checkpoint, default=set_aside)}
        with replacing(Path(path)) as partial:
            partial.write_bytes(safetensors.torch.save(tensors, metadata))
        for finished in self.rounds()[:-KEPT_ROUNDS]:
            self.remove_checkpoint(self.path(finished))

    def load_checkpoint(self, path: Path | str, map_location: Any = None, weights_only: Any = None) -> dict[str, Any]:
        def restored(stored: dict[str, Any]) -> Any:
            if stored.keys() == {"tensor"}:
                return file.get_tensor(stored["tensor"]).clone()
            # An optimiser numbers its parameters, and JSON has only text for keys.
            return {int(key) if key.isdigit() else key: value for key, value in stored.items()}

        try:
            with safetensors.safe_open(path, framework="pt") as file:
                metadata = file.metadata() or {}
                if metadata.get("run") == self.signature:
                    return json.loads(metadata["state"], object_hook=restored)
        except (safetensors.SafetensorError, OSError, KeyError, ValueError) as error:
            raise ModelError(f"{path}: the checkpoint cannot be read ({error}).") from error
        raise ModelError(f"{path}: belongs to a run with other shots, labels, settings, seed, model or release.")

    def remove_checkpoint(self, path: Path | str) -> None:
        Path(path).unlink(missing_ok=True)
