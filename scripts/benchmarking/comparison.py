"""Our models, the peers and a list of usual suspects, on the same labelled shots."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby

import numpy as np

import tdgs_pipeline as tdgs
from tdgs_pipeline.core.labels import CORRECT, INCORRECT, UNKNOWN, LabelledShot
from tdgs_pipeline.evaluation.confusion import Confusion, count_verdicts
from tdgs_pipeline.similarity.model import Model

USUAL_SUSPECTS = "Flag what was incorrect in most training shots"
MODES = {"with history": False, "alone": True}


def compare(shots: Sequence[LabelledShot], models: Mapping[str, Model], with_peers: bool) -> Iterator[dict]:
    for name, model in models.items():
        for mode, alone in MODES.items():
            yield {"Detector": f"tdgs, {mode}", "Setting": name, **score_model(shots, model, alone)}
    yield {"Detector": USUAL_SUSPECTS, "Setting": "all other shots", **score_usual_suspects(shots, shots)}
    if with_peers:
        yield from _best_of_each_peer(shots)


def cells(counts: Confusion, unjudged: int = 0) -> dict[str, object]:
    """`unjudged` counts the labelled channels that got no answer. They are not flagged."""
    return {
        "Errors": counts.errors,
        "False alarms": share(counts.RW, counts.healthy),
        "Misses": share(counts.WR, counts.faulty),
        "Unjudged": share(unjudged, sum(counts)),
    }


def share(count: int, total: int) -> str:
    return f"{count:,} of {total:,} ({count / total:.2%})" if total else "-"


def score_model(shots: Iterable, model: Model, alone: bool) -> dict[str, object]:
    """Shots without labels only add to the history."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The figures leave out")
        evaluation = tdgs.evaluate(shots, model, alone=alone)
    return cells(evaluation.confusion, evaluation.unjudged)


def score_usual_suspects(shots: Sequence[LabelledShot], training: Sequence[LabelledShot]) -> dict[str, object]:
    """Flag by channel name alone. A shot never votes on itself."""
    counts = []
    for labelled in shots:
        votes = _votes([other for other in training if other is not labelled])
        flagged = np.array([votes[name] > 0 for name in labelled.shot.channels])
        counts.append(count_verdicts(flagged, labelled.labels.incorrect))
    return cells(Confusion.total(counts))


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
        scores = {setting: _score_peer(shots, detector) for (_, setting), detector in settings}
        best = min(scores, key=lambda setting: scores[setting]["Errors"])
        yield {"Detector": name, "Setting": best, **scores[best]}


def _score_peer(shots: Sequence[LabelledShot], detector: Callable[[np.ndarray], np.ndarray]) -> dict[str, object]:
    counts, unjudged = [], 0
    for labelled in shots:
        truth = labelled.labels.incorrect
        try:
            with warnings.catch_warnings(action="ignore"):
                flagged = detector(labelled.shot.read())
        except (ValueError, IndexError):  # the record is too short for its filters, or has too few channels
            flagged = np.zeros(len(truth), dtype=bool)
            unjudged += np.count_nonzero(truth != UNKNOWN)
        counts.append(count_verdicts(flagged, truth))
    return cells(Confusion.total(counts), unjudged)
