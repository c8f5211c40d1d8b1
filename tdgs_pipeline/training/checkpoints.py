"""The state of a run after each round. Safetensors files, so that resuming unpickles nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from tdgs_pipeline.core.atomic import replacing
from tdgs_pipeline.core.errors import ModelError, OutputError

KEPT_ROUNDS = 3


@dataclass(frozen=True)
class Checkpoints:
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

    def save(self, finished: int, classifier: nn.Module, optimisers: Sequence[torch.optim.Optimizer]) -> None:
        tensors = {f"weights/{name}": tensor for name, tensor in classifier.state_dict().items()}
        for number, optimiser in enumerate(optimisers):
            for parameter, state in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser{number}/{parameter}/{name}": tensor for name, tensor in state.items()}
        with replacing(self._path(finished)) as partial:
            partial.write_bytes(safetensors.torch.save(tensors, {"signature": self.signature}))
        self._path(finished - KEPT_ROUNDS).unlink(missing_ok=True)

    def weights(self, finished: int) -> dict[str, Tensor]:
        return self._section(finished, "weights")

    def restore(self, finished: int, optimisers: Sequence[torch.optim.Optimizer]) -> None:
        for number, optimiser in enumerate(optimisers):
            stored = optimiser.state_dict()
            for key, tensor in self._section(finished, f"optimiser{number}").items():
                parameter, name = key.split("/")
                stored["state"].setdefault(int(parameter), {})[name] = tensor
            optimiser.load_state_dict(stored)

    def remove(self) -> None:
        for finished in self.rounds():
            self._path(finished).unlink()
        if self.folder.is_dir() and not any(self.folder.iterdir()):
            self.folder.rmdir()

    def _path(self, finished: int) -> Path:
        return self.folder / f"round-{finished}.safetensors"

    def _section(self, finished: int, section: str) -> dict[str, Tensor]:
        path, prefix = self._path(finished), f"{section}/"
        try:
            with safetensors.safe_open(path, framework="pt") as file:
                if (file.metadata() or {}).get("signature") != self.signature:
                    raise ModelError(f"{path}: belongs to a run with other shots, labels, settings, seed or model.")
                names = [name for name in file.keys() if name.startswith(prefix)]  # noqa: SIM118
                return {name.removeprefix(prefix): file.get_tensor(name).clone() for name in names}
        except (safetensors.SafetensorError, OSError) as error:
            raise ModelError(f"{path}: the checkpoint cannot be read ({error}).") from error
