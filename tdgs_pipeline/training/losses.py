"""What a classifier is trained to get right."""

import torch
from torch import Tensor
from torch.nn import functional

from tdgs_pipeline.core.labels import CORRECT, UNKNOWN
from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.similarity.distance_classifier import DistanceClassifier
from tdgs_pipeline.similarity.features import Features, feature_names
from tdgs_pipeline.similarity.model import Classifier
from tdgs_pipeline.training.examples import Tensors

_WEIGHTS = {"pairs": 0.5, "channels": 1.0, "kinds": 0.08, "intervals": 0.15, "signal": 0.1, "agreement": 0.1}
# One in this many channels of a batch has its fault located, which is the costliest head.
_LOCATED = 24


def losses(classifier: Classifier, batch: Tensors) -> dict[str, Tensor]:
    """The weighted terms, whose sum is minimised."""
    labels, others, weights = batch["labels"], batch["others"], batch["weights"] * (batch["labels"] != UNKNOWN)
    if isinstance(classifier, DistanceClassifier):
        return {"pairs": _pair_loss(classifier.log_similarity(batch["pairs"]), labels, others, weights)}
    device = labels.device.type
    courses = batch["courses"].to(
        torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32
    )
    every_feature = (courses, batch["summaries"], batch["link_features"], batch["links"])
    features = Features(*every_feature, feature_names()).only(classifier.feature_names)
    encoding = classifier.encode(features, batch["familiarity"], functional.one_hot(batch["array"]).T.float())
    rows = torch.arange(len(labels), device=labels.device)[:, None]
    kinds = _kind_numbers(classifier.kind_names).to(labels.device)[batch["kinds"]]
    located = torch.where(kinds == UNKNOWN, 2, batch["lots"]).argsort()[: len(labels) // _LOCATED]
    kind_logits, bin_logits = classifier.kinds(encoding.state), classifier.locate(features, encoding, located)
    terms = {
        "pairs": _pair_loss(classifier.log_similarity(encoding, rows, others, batch["pairs"]), labels, others, weights),
        "channels": _mean(_binary(encoding.correct, labels == CORRECT), weights),
        "kinds": _mean(functional.cross_entropy(kind_logits.float(), kinds.clamp(min=0), reduction="none"), kinds >= 0),
        "intervals": _mean(_binary(bin_logits, batch["affected"][located]).mean(1), kinds[located] >= 0),
        "agreement": _mean(_binary(encoding.agreement, batch["agrees"] > 0), batch["agrees"] != UNKNOWN),
        "signal": _mean(_binary(encoding.signal, batch["has_signal"] > 0), batch["has_signal"] != UNKNOWN),
    }
    return {name: term * _WEIGHTS[name] for name, term in terms.items()}


def _kind_numbers(known: tuple[Fault, ...]) -> Tensor:
    """The classifier's number for each `Fault`, and last for none. A kind that it lacks is `unknown` to it."""
    return torch.tensor([*(known.index(kind if kind in known else Fault.UNKNOWN) for kind in Fault), UNKNOWN])


def _pair_loss(log_similarity: Tensor, labels: Tensor, others: Tensor, weights: Tensor) -> Tensor:
    """A pair is similar when both channels are correct."""
    similar = (labels[:, None] == CORRECT) & (labels[others] == CORRECT)
    log_dissimilarity = (1e-7 - log_similarity.expm1()).log()
    return _mean(-torch.where(similar, log_similarity, log_dissimilarity), weights[:, None] * weights[others])


def _binary(logits: Tensor, truth: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits.float(), truth.float(), reduction="none")


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)
