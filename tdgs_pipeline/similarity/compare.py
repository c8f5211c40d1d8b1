"""Run a classifier on the evidence of one shot."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tdgs_pipeline.similarity.distance_classifier import DistanceClassifier
from tdgs_pipeline.similarity.evidence import Evidence
from tdgs_pipeline.similarity.habits import Habits
from tdgs_pipeline.similarity.model import Classifier

SIMILAR = 0.5
_PAIRS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Comparison:
    """Rows count within the evidence.

    Attributes
    ----------
    similarity
        (N, N) symmetric pair probabilities.
    has_signal
        Whether the array holds more than noise.
    diagnose
        From rows to the logits of their kind of fault and of their affected bins, where the classifier knows them.
    """

    similarity: NDArray[np.float32]
    has_signal: bool = True
    diagnose: Callable[[NDArray[np.intp]], tuple[Tensor, Tensor]] | None = None

    @property
    def finds_agreement(self) -> bool:
        """Whether there is anything to judge by, at any operating point."""
        return self.has_signal and bool(np.triu(self.similarity, 1).max() >= SIMILAR)


def compare(classifier: Classifier, evidence: Evidence, habits: Habits | None) -> Comparison:
    everyone = torch.arange(len(evidence.rows), device=evidence.traces.mean.device)
    if isinstance(classifier, DistanceClassifier):
        return Comparison(_all_pairs(everyone, lambda rows: classifier.log_similarity(evidence.distances[rows])))
    features, correlations = evidence.features, evidence.correlations
    encoding = classifier.encode(features, evidence.familiarity(habits), correlations.new_ones(1, len(everyone)))
    return Comparison(
        _all_pairs(
            everyone,
            lambda rows: classifier.log_similarity(encoding, everyone[rows, None], everyone, correlations[rows]),
        ),
        has_signal=bool(encoding.signal[0] > 0),
        diagnose=lambda rows: classifier.diagnose(features, encoding, everyone[rows]),
    )


def _all_pairs(everyone: Tensor, log_similarity: Callable[[slice], Tensor]) -> NDArray[np.float32]:
    height = max(1, _PAIRS_AT_ONCE // len(everyone))
    logs = torch.cat([log_similarity(slice(top, top + height)) for top in range(0, len(everyone), height)])
    # Symmetric by construction, but for the rounding of matrix products.
    return torch.minimum(logs, logs.T).exp_().numpy(force=True)
