"""What training on a device's earlier shots gains on its later ones."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

import tdgs_pipeline as tdgs
from benchmarking.comparison import MODES, USUAL_SUSPECTS, score_model, score_usual_suspects, share
from benchmarking.tables import duration
from tdgs_pipeline.core.labels import CORRECT, INCORRECT, LabelledShot
from tdgs_pipeline.core.shot import ArraySamples, Shot
from tdgs_pipeline.similarity.model import Model


def learn(training: Sequence[LabelledShot], test: Sequence[LabelledShot]) -> Iterator[dict]:
    """Errors on `test`, and whether channels that were always faulty are cleared once they have been mended."""
    suspects = set.intersection(*(_faulty_names(labelled) for labelled in (*training, *test)))
    rng = np.random.default_rng(0)
    mended = [_mended(labelled, suspects, rng) for labelled in test]

    earlier = [labelled.shot for labelled in training]

    def rows(name: str, model: Model, took: str) -> Iterator[dict]:
        cleared = sum(len(suspects & _cleared_names(shot, model)) for shot in mended)
        for mode, alone in MODES.items():
            yield {
                "Detector": f"{name}, {mode}",
                **score_model([*earlier, *test], model, alone),
                "Mended channels judged correct": share(cleared, len(suspects) * len(test)) if alone else "-",
                "Training time": took,
            }

    yield from rows("tdgs, bundled", tdgs.load_model(), "-")
    for name, shots in (("with labels", training), ("without labels", earlier)):
        started = time.perf_counter()
        model = tdgs.train(shots).model
        yield from rows(f"tdgs, trained {name}", model, duration(time.perf_counter() - started))
    yield {"Detector": USUAL_SUSPECTS, **score_usual_suspects(test, training), "Mended": "-", "Training": "-"}


def _faulty_names(labelled: LabelledShot) -> set[str]:
    return {labelled.shot.channels[row] for row in np.flatnonzero(labelled.labels.incorrect == INCORRECT)}


def _cleared_names(shot: Shot, model: Model) -> set[str]:
    return {shot.channels[number - 1] for number in tdgs.clean(shot, model).good}


def _mended(labelled: LabelledShot, names: set[str], rng: np.random.Generator) -> Shot:
    """The named channels become the mean of the nearest correct channel on each side, plus noise like theirs."""
    shot = labelled.shot
    signals = np.array(shot.read(columns=slice(None)), dtype=np.float64)
    correct = np.flatnonzero(labelled.labels.incorrect == CORRECT)
    for row in sorted(map(shot.channels.index, names)):
        neighbours = signals[[*correct[correct < row][-1:], *correct[correct > row][:1]]]
        # For white noise, the median absolute second difference is 1.65 standard deviations.
        noise = np.nanmedian(np.abs(np.diff(neighbours, 2)), axis=1).mean() / 1.65
        signals[row] = neighbours.mean(axis=0) + rng.normal(0, noise, signals.shape[1])
    return replace(shot, samples=ArraySamples(signals))
