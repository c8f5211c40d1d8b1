"""The optimisation loop, on Lightning."""

import logging
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import lightning
import torch
from lightning.fabric.plugins.environments import LightningEnvironment
from numpy.random import Generator
from torch.utils.data import DataLoader

from tdgs_pipeline.core.errors import SettingsError
from tdgs_pipeline.similarity.model import Model
from tdgs_pipeline.training.checkpoints import Checkpoints
from tdgs_pipeline.training.examples import Case, Example
from tdgs_pipeline.training.losses import losses
from tdgs_pipeline.training.settings import TrainingSettings
from tdgs_pipeline.training.stream import Round

_WARM_UP_STEPS = 40
_DECAYING_SHARE = 0.7
_WEIGHT_DECAY = 0.05
# The weights for a device's habits start from zero, and have only a short run to grow in.
_FAMILIARITY_RATE = 0.02


class Fitting(lightning.LightningModule):
    """Trains a copy of the model's classifier from the last round in `checkpoints`, and leaves its results there."""

    def __init__(
        self,
        model: Model,
        draw_case: Callable[[Generator], Case],
        settings: TrainingSettings,
        seed: int,
        checkpoints: Checkpoints,
        progress: bool,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.classifier = deepcopy(model.classifier).train().requires_grad_(True)
        self.architecture, self.draw_case, self.settings, self.seed = model.architecture, draw_case, settings, seed
        self.checkpoints, self.progress = checkpoints, progress
        self.finished_before = max(checkpoints.rounds(), default=0)
        if self.finished_before:
            self.classifier.load_state_dict(checkpoints.weights(self.finished_before))

    def run(self, device: torch.device) -> None:
        if self.finished_before >= self.settings.rounds:
            return
        with _quiet_lightning():
            lightning.Trainer(
                accelerator=device.type,
                devices=[device.index] if device.index and self.settings.devices == 1 else self.settings.devices,
                strategy="ddp_spawn" if self.settings.devices > 1 else "auto",
                # Otherwise Lightning takes any Slurm job for a request to train across its tasks.
                plugins=[LightningEnvironment()],
                precision=self.settings.precision,
                max_epochs=self.settings.rounds - self.finished_before,
                reload_dataloaders_every_n_epochs=1,
                barebones=True,
            ).fit(self)

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        """Muon for the hidden matrices, where it needs far fewer steps than Adam, and Adam for the rest."""
        matrices, habits, rest = (list[torch.Tensor]() for _ in range(3))
        for name, parameter in self.classifier.named_parameters():
            hidden = parameter.ndim == 2 and min(parameter.shape) >= 16
            (habits if name == "from_familiarity" else matrices if hidden else rest).append(parameter)
        rate = self.settings.learning_rate
        groups: list[dict[str, Any]] = [{"params": rest}, {"params": habits, "lr": _FAMILIARITY_RATE}]
        optimisers: list[torch.optim.Optimizer] = [torch.optim.AdamW(groups, rate, (0.9, 0.98), weight_decay=0)]
        if matrices:
            optimisers.append(torch.optim.Muon(matrices, rate, _WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"))
        self.peak_rates = [[group["lr"] for group in optimiser.param_groups] for optimiser in optimisers]
        if self.finished_before:
            self.checkpoints.restore(self.finished_before, optimisers)
        return optimisers

    def train_dataloader(self) -> DataLoader[Example]:
        seed = (self.seed, self.finished_before + self.current_epoch, self.global_rank)
        batches = Round(self.draw_case, self.architecture, self.settings, seed)
        return DataLoader(batches, batch_size=None, num_workers=self.settings.workers)

    def on_fit_start(self) -> None:
        self.started, self.recent_loss = time.monotonic(), 0.0
        spare = (os.cpu_count() or 1) // self.settings.devices - self.settings.workers
        torch.set_num_threads(max(1, min(spare, torch.get_num_threads(), 8)))

    def training_step(self, batch: Example, batch_index: int) -> None:
        step = (self.finished_before + self.current_epoch) * self.settings.steps_per_round + batch_index
        left = 1 - step / (self.settings.rounds * self.settings.steps_per_round)
        pace = min(1, (step + 1) / _WARM_UP_STEPS, left / _DECAYING_SHARE)
        loss = torch.stack(list(losses(self.classifier, batch).values())).sum()
        if not loss.isfinite():
            raise SettingsError(f"Training diverged at step {step + 1}. Lower learning_rate in the config.")
        self.classifier.zero_grad()
        self.manual_backward(loss)
        torch.nn.utils.clip_grad_norm_(self.classifier.parameters(), 1.0)
        for optimiser, rates in zip(self.trainer.optimizers, self.peak_rates, strict=True):
            for group, rate in zip(optimiser.param_groups, rates, strict=True):
                group["lr"] = rate * pace
            optimiser.step()
        self.recent_loss += (loss.item() - self.recent_loss) / min(batch_index + 1, 200)
        if sys.stderr.isatty():
            self._tell_progress(batch_index + 1, end="\r")

    def on_train_epoch_end(self) -> None:
        if self.trainer.is_global_zero:
            finished = self.finished_before + self.current_epoch + 1
            self.checkpoints.save(finished, self.classifier, self.trainer.optimizers)
        self._tell_progress(self.settings.steps_per_round, end="\n")

    def _tell_progress(self, steps: int, end: str) -> None:
        if self.progress and self.trainer.is_global_zero:
            rounds = self.current_epoch + steps / self.settings.steps_per_round
            left_s = (time.monotonic() - self.started) * ((self.settings.rounds - self.finished_before) / rounds - 1)
            where = f"round {self.finished_before + self.current_epoch + 1} of {self.settings.rounds}"
            print(f"{where}: loss {self.recent_loss:.4f}, {left_s:5.0f} s left", end=end, file=sys.stderr, flush=True)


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
