"""An endless, seeded supply of fresh examples, cut into rounds of batches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from threadpoolctl import threadpool_limits
from torch.utils.data import IterableDataset, get_worker_info

from tdgs_pipeline.similarity.model import Architecture
from tdgs_pipeline.training.examples import Tensors, TrainingShot, make_batch, make_example
from tdgs_pipeline.training.settings import TrainingSettings

DrawShot = Callable[[Generator], TrainingShot]

# Repeats of an example are spread over about this many batches.
_MIXED_BATCHES = 80


@dataclass
class Round(IterableDataset[Tensors]):
    """The batches of one round, which depend only on `seed`, so that a resumed run sees what an unbroken one does."""

    draw_shot: DrawShot
    architecture: Architecture
    settings: TrainingSettings
    seed: tuple[int, ...]

    def __iter__(self) -> Iterator[Tensors]:
        worker = get_worker_info()
        number, workers = (worker.id, worker.num_workers) if worker else (0, 1)
        if worker:
            threadpool_limits(1)
        examples = self._examples(np.random.default_rng([*self.seed, number]))
        for _ in range(number, self.settings.steps_per_round, workers):
            chosen, channels = [], 0
            while channels < self.settings.channels_per_step:
                chosen.append(next(examples))
                channels += len(chosen[-1]["labels"])
            yield make_batch(chosen)

    def _examples(self, rng: Generator) -> Iterator[Tensors]:
        waiting: list[Tensors] = []
        room = self.settings.channels_per_step * min(_MIXED_BATCHES, 1 + self.settings.steps_per_round // 10)
        while True:
            while room > 0:
                if example := make_example(self.draw_shot(rng), self.architecture, rng):
                    waiting += [example] * self.settings.repeats
                    room -= len(example["labels"]) * self.settings.repeats
            chosen = waiting.pop(rng.integers(len(waiting)))
            room += len(chosen["labels"])
            yield chosen
