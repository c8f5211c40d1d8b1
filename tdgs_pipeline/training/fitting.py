"""The optimisation loop, on Lightning Fabric, which brings the devices, the precision and the checkpoints."""

import logging
import os
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import torch
from lightning.fabric import Fabric
from lightning.fabric.plugins.environments import LightningEnvironment
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.optim import AdamW, Muon, Optimizer
from torch.optim.lr_scheduler import LambdaLR
from torch.utils.data import DataLoader
from tqdm import tqdm

from tdgs_pipeline.core.errors import SettingsError
from tdgs_pipeline.core.interrupts import end_with_parent
from tdgs_pipeline.similarity.model import Classifier, Model
from tdgs_pipeline.training.checkpoints import Checkpoints
from tdgs_pipeline.training.losses import losses
from tdgs_pipeline.training.settings import TrainingSettings
from tdgs_pipeline.training.stream import DrawShot, Round

_WARM_UP_STEPS = 40
_DECAYING_SHARE = 0.7
_WEIGHT_DECAY = 0.05
# The weights for a device's habits start from zero, and have only a short run to grow in.
_FAMILIARITY_RATE = 0.08
_MOST_THREADS = 8


@dataclass(frozen=True)
class Fitting:
    """Trains a copy of the model's classifier from the last round in `checkpoints`, and leaves its results there."""

    model: Model
    draw_shot: DrawShot
    settings: TrainingSettings
    seed: int
    checkpoints: Checkpoints
    progress: bool

    def run(self, device: torch.device) -> None:
        with _quiet_lightning():
            Fabric(
                accelerator=device.type,
                devices=[device.index] if device.index and self.settings.devices == 1 else self.settings.devices,
                strategy="ddp_spawn" if self.settings.devices > 1 else "auto",
                # Without its plain environment, Lightning takes any Slurm job for a request to train across its tasks.
                plugins=[LightningEnvironment(), self.checkpoints],
                precision=self.settings.precision,
            ).launch(self._fit)

    def _fit(self, fabric: Fabric) -> None:
        settings = self.settings
        spare = (os.cpu_count() or 1) // settings.devices - settings.workers
        torch.set_num_threads(max(1, min(spare, torch.get_num_threads(), _MOST_THREADS)))
        classifier = deepcopy(self.model.classifier).train().requires_grad_(True)
        objective = fabric.setup_module(_Objective(classifier))
        optimisers = _optimisers(classifier, settings.learning_rate)
        schedules = [LambdaLR(optimiser, lambda step: _pace(step, settings)) for optimiser in optimisers]
        state: dict[str, Any] = {"classifier": classifier}
        for number, (optimiser, schedule) in enumerate(zip(optimisers, schedules, strict=True)):
            state |= {f"optimiser {number}": optimiser, f"schedule {number}": schedule}
        if resumed := max(self.checkpoints.rounds(), default=0):
            fabric.load(self.checkpoints.path(resumed), state)

        telling, started = self.progress and fabric.is_global_zero, time.monotonic()
        for finished in range(resumed, settings.rounds):
            where, loss_sum = f"round {finished + 1} of {settings.rounds}", 0.0
            batches = self._batches(finished, fabric.global_rank)
            for batch in tqdm(batches, where, settings.steps_per_round, leave=False, disable=None if telling else True):
                loss = objective(batch)
                if not loss.isfinite():
                    raise SettingsError(f"Training diverged in {where}. Lower learning_rate in the config.")
                classifier.zero_grad()
                fabric.backward(loss)
                nn.utils.clip_grad_norm_(classifier.parameters(), 1.0)
                for optimiser, schedule in zip(optimisers, schedules, strict=True):
                    optimiser.step()
                    schedule.step()
                loss_sum += loss.item()
            fabric.save(self.checkpoints.path(finished + 1), state)
            if telling:
                left_s = (time.monotonic() - started) * (settings.rounds - finished - 1) / (finished + 1 - resumed)
                print(f"{where}: loss {loss_sum / settings.steps_per_round:.4f}, {left_s:.0f} s left", file=sys.stderr)

    def _batches(self, finished: int, rank: int) -> Iterator[dict[str, NDArray[Any]]]:
        batches = Round(self.draw_shot, self.model.architecture, self.settings, (self.seed, finished, rank))
        yield from DataLoader(
            batches, None, num_workers=self.settings.workers, collate_fn=_as_arrays, worker_init_fn=end_with_parent
        )


class _Objective(nn.Module):
    """The loss as one forward pass, which is what Fabric casts and keeps in step across devices."""

    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, arrays: dict[str, NDArray[Any]]) -> Tensor:
        """Takes arrays, because Fabric would round tensors to the mixed precision."""
        device = next(self.parameters()).device
        batch = {name: torch.from_numpy(values).to(device) for name, values in arrays.items()}
        return torch.stack(list(losses(self.classifier, batch).values())).sum()


def _as_arrays(batch: Any) -> dict[str, NDArray[Any]]:
    """A worker sends arrays through a pipe. Tensors need shared memory, and where that runs out the loader hangs."""
    return {name: tensor.numpy() for name, tensor in batch.items()}


def _optimisers(classifier: Classifier, rate: float) -> list[Optimizer]:
    """Muon for the hidden matrices, where it needs far fewer steps than Adam, and Adam for the rest."""
    matrices, habits, rest = (list[Tensor]() for _ in range(3))
    for name, parameter in classifier.named_parameters():
        hidden = parameter.ndim == 2 and min(parameter.shape) >= 16
        (habits if name == "from_familiarity" else matrices if hidden else rest).append(parameter)
    groups: list[dict[str, Any]] = [{"params": rest}, {"params": habits, "lr": _FAMILIARITY_RATE}]
    adam = AdamW(groups, rate, (0.9, 0.98), weight_decay=0)
    return [adam, Muon(matrices, rate, _WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw")] if matrices else [adam]


def _pace(step: int, settings: TrainingSettings) -> float:
    """The share of the peak learning rate: a short rise, a plateau, and a linear fall to zero."""
    left = 1 - step / (settings.rounds * settings.steps_per_round)
    return min(1, (step + 1) / _WARM_UP_STEPS, left / _DECAYING_SHARE)


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Its tips and hardware notes speak of arguments that our users do not have."""
    loggers = [logging.getLogger(name) for name in ("lightning.pytorch", "lightning.fabric")]
    levels, threads = [logger.level for logger in loggers], torch.get_num_threads()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        try:
            for logger in loggers:
                logger.setLevel(logging.ERROR)
            yield
        finally:
            torch.set_num_threads(threads)
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
