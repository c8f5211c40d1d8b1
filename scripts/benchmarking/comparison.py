"""Our models, the peers and a list of usual suspects, on the same labelled shots."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby

import numpy as np

import tdgs_pipeline as tdgs
from benchmarking.tally import Tally
from tdgs_pipeline.core.labels import CORRECT, INCORRECT, LabelledShot
from tdgs_pipeline.similarity.model import Model

USUAL_SUSPECTS = "Flag what was incorrect in most training shots"


def compare(shots: Sequence[LabelledShot], models: Mapping[str, Model], with_peers: bool) -> Iterator[dict]:
    for name, model in models.items():
        yield {"Detector": "tdgs", "Setting": name, **score_model(shots, model).cells()}
    yield {"Detector": USUAL_SUSPECTS, "Setting": "all other shots", **score_usual_suspects(shots, shots).cells()}
    if with_peers:
        yield from _best_of_each_peer(shots)


def score_model(shots: Sequence[LabelledShot], model: Model) -> Tally:
    tally = Tally()
    for labelled in shots:
        tally.add_result(labelled.labels.incorrect, tdgs.clean(labelled.shot, model))
    return tally


def score_usual_suspects(shots: Sequence[LabelledShot], training: Sequence[LabelledShot]) -> Tally:
    """Flag by channel name alone. A shot never votes on itself."""
    tally = Tally()
    for labelled in shots:
        votes = _votes([other for other in training if other is not labelled])
        tally.add(labelled.labels.incorrect, np.array([votes[name] > 0 for name in labelled.shot.channels]))
    return tally


def _votes(shots: Sequence[LabelledShot]) -> Counter[str]:
    votes: Counter[str] = Counter()
    for labelled in shots:
        names = np.array(labelled.shot.channels)
        votes.update(names[labelled.labels.incorrect == INCORRECT].tolist())
        votes.subtract(names[labelled.labels.incorrect == CORRECT].tolist())
    return votes


def _best_of_each_peer(shots: Sequence[LabelledShot]) -> Iterator[dict]:
    """Each peer in the setting that does best on these very shots, which flatters it."""
    from benchmarking.peers import variants

    for name, settings in groupby(sorted(variants().items()), key=lambda item: item[0][0]):
        tallies = {setting: _score_peer(shots, detector) for (_, setting), detector in settings}
        best = min(tallies, key=lambda setting: tallies[setting].errors)
        yield {"Detector": name, "Setting": best, **tallies[best].cells()}


def _score_peer(shots: Sequence[LabelledShot], detector: Callable[[np.ndarray], np.ndarray]) -> Tally:
    tally = Tally()
    for labelled in shots:
        signals, truth = labelled.shot.read(), labelled.labels.incorrect
        try:
            with warnings.catch_warnings(action="ignore"):
                tally.add(truth, detector(signals))
        except (ValueError, IndexError):  # the record is too short for its filters, or has too few channels
            tally.add(truth, np.zeros(len(truth), dtype=bool), answered=False)
    return tally
