"""Everything that a classifier is shown of one shot, alike in training and in cleaning."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tdgs_pipeline.similarity.distance_classifier import distances_between
from tdgs_pipeline.similarity.features import Features, describe
from tdgs_pipeline.similarity.features.summaries import log_sizes
from tdgs_pipeline.similarity.habits import FAMILIARITY, Habits
from tdgs_pipeline.similarity.partners import Partners, find_partners
from tdgs_pipeline.similarity.survey import Survey
from tdgs_pipeline.similarity.traces import Traces, normalise


@dataclass(frozen=True)
class Evidence:
    """Of the varying `rows` of a shot, of which there must be two. Each part is worked out when first asked for."""

    rows: NDArray[np.intp]
    channels: tuple[str, ...]
    traces: Traces

    @classmethod
    def of(cls, survey: Survey, channels: tuple[str, ...]) -> "Evidence":
        rows = survey.varying
        return cls(rows, tuple(channels[row] for row in rows), normalise(survey.digest.of_rows(rows), survey.samples))

    @cached_property
    def partners(self) -> Partners:
        return find_partners(self.traces)

    @cached_property
    def sizes(self) -> Tensor:
        return log_sizes(self.traces, self.partners)

    @cached_property
    def distances(self) -> Tensor:
        return distances_between(self.traces)

    @cached_property
    def features(self) -> Features:
        return describe(self.traces, self.partners, self.sizes)

    def familiarity(self, habits: Habits | None) -> Tensor:
        if habits is None:
            return self.sizes.new_zeros(len(self.rows), FAMILIARITY)
        return habits.familiarity(self.channels, self.sizes, self.partners.correlation)

    @cached_property
    def correlations(self) -> Tensor:
        """(N, N, 2) the pair's own part of the context classifier's input."""
        return torch.stack([self.partners.correlation, self.partners.fast_correlation], dim=2).abs_()
