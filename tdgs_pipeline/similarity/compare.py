"""Run a classifier on the evidence of one shot."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.similarity import rows as by_rows
from tdgs_pipeline.similarity.distance_classifier import DistanceClassifier
from tdgs_pipeline.similarity.evidence import Evidence
from tdgs_pipeline.similarity.habits import Habits
from tdgs_pipeline.similarity.model import Classifier
from tdgs_pipeline.similarity.partners import CLOSEST

_PAIRS_AT_ONCE = 1 << 18
_KINDS = tuple(Fault)
_CERTAIN = 100.0
# More copies than this are how the array was made, as in a symmetric model without noise.
_MOST_COPIES = 0.35


class Diagnosis(NamedTuple):
    """From rows to the logits of each `Fault`, and to those of their affected bins, which cost far more."""

    kinds: Callable[[NDArray[np.intp]], Tensor]
    bins: Callable[[NDArray[np.intp]], Tensor]


@dataclass(frozen=True)
class Comparison:
    """Rows count within the evidence.

    Attributes
    ----------
    similarity
        (N, N) symmetric pair probabilities.
    copies
        (N,) of two channels with the same samples, the one that fits its place worse.
    has_signal, agrees
        Whether the array holds more than noise, and whether its channels saw one and the same discharge.
    diagnosis
        None if the classifier knows no kinds of fault.
    """

    similarity: NDArray[np.float32]
    copies: NDArray[np.bool_]
    has_signal: bool = True
    agrees: bool = True
    diagnosis: Diagnosis | None = None


def compare(classifier: Classifier, evidence: Evidence, habits: Habits | None) -> Comparison:
    everyone = torch.arange(len(evidence.rows), device=evidence.traces.mean.device)
    if isinstance(classifier, DistanceClassifier):
        similarity = _all_pairs(everyone, lambda rows: classifier.log_similarity(evidence.distances[rows]))
        return Comparison(similarity, np.zeros(len(everyone), dtype=bool))
    features, correlations = evidence.features.only(classifier.feature_names), evidence.correlations
    encoding = classifier.encode(features, evidence.familiarity(habits), correlations.new_ones(1, len(everyone)))
    copies = _copies(evidence, encoding.correct)
    condemned, agrees = dict[Fault, Tensor](), bool(encoding.agreement[0] > 0)
    if classifier.sweeps:
        correct = by_rows.without_edgeless_runs(encoding.correct)
        condemned = _condemned(by_rows.trusted_rows(correct), evidence, habits)
        encoding = encoding._replace(correct=by_rows.condemning(correct, torch.cat(list(condemned.values()))))
        agrees = agrees and not by_rows.are_strangers(evidence.traces, evidence.partners)

    def kinds(rows: NDArray[np.intp]) -> Tensor:
        logits = correlations.new_full((len(rows), len(_KINDS)), -_CERTAIN)
        logits[:, [_KINDS.index(kind) for kind in classifier.kind_names]] = classifier.kinds(encoding.state[rows])
        for kind, marked in condemned.items():
            logits[:, _KINDS.index(kind)].masked_fill_(torch.isin(everyone[rows], marked), _CERTAIN / 2)
        logits[:, _KINDS.index(Fault.DUPLICATE)].masked_fill_(copies[rows], _CERTAIN)
        return logits

    def bins(rows: NDArray[np.intp]) -> Tensor:
        logits = classifier.locate(features, encoding, everyone[rows])
        for marked in condemned.values():
            logits[torch.isin(everyone[rows], marked)] = _CERTAIN
        return logits

    return Comparison(
        _all_pairs(
            everyone,
            lambda rows: classifier.log_similarity(encoding, everyone[rows, None], everyone, correlations[rows]),
        ),
        copies.numpy(force=True),
        has_signal=bool(encoding.signal[0] > 0),
        agrees=agrees,
        diagnosis=Diagnosis(kinds, bins),
    )


def _condemned(trusted: Tensor, evidence: Evidence, habits: Habits | None) -> dict[Fault, Tensor]:
    """Those of the `trusted` rows that have a fault throughout. A device's habits know its strong channels better."""
    traces = evidence.traces
    return {
        Fault.POLARITY: by_rows.reversed_rows(trusted, traces, evidence.partners),
        Fault.JUMP: by_rows.displaced_rows(trusted, traces),
        Fault.GAIN: trusted[:0] if habits else by_rows.towering_rows(trusted, traces.log_size[:, 0]),
    }


def _copies(evidence: Evidence, correct: Tensor) -> Tensor:
    """The classifier may be unsure which of two is the copy, and clear both. But one of them is."""
    traces, twin = evidence.traces, evidence.partners.index[:, CLOSEST, 0]
    values = torch.cat([traces.mean, traces.step, traces.log_size, traces.zero], dim=1)
    later = twin < torch.arange(len(twin), device=twin.device)
    worse = torch.where(later, correct <= correct[twin], correct < correct[twin])
    copies = worse & ((values - values[twin]).abs().amax(1) < 1e-5)
    return copies & (copies.sum() < _MOST_COPIES * len(copies))


def _all_pairs(everyone: Tensor, log_similarity: Callable[[slice], Tensor]) -> NDArray[np.float32]:
    height = max(1, _PAIRS_AT_ONCE // len(everyone))
    logs = torch.cat([log_similarity(slice(top, top + height)) for top in range(0, len(everyone), height)])
    # Symmetric by construction, but for the rounding of matrix products.
    return torch.minimum(logs, logs.T).exp_().numpy(force=True)
