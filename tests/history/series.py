"""Series of shots that each pass by themselves, so that what is found comes from history and from no model."""

from dataclasses import replace

import numpy as np

from tdgs_pipeline import Verdict
from tdgs_pipeline.cleaning.clean import examine
from tdgs_pipeline.history.fold import History
from tdgs_pipeline.similarity.evidence import Evidence
from tdgs_pipeline.similarity.signature import signature_of
from tests.handmade import result_of, shot_of

CHANNELS = 24


def plasma(number, channels=CHANNELS, instrument=0, gain_scatter=0.03):
    """Two moving peaks, whose places and widths differ from shot to shot, seen by chords of fixed gain."""
    rng = np.random.default_rng([instrument, number])
    gains = np.random.default_rng(instrument).lognormal(0, gain_scatter, (channels, 1))
    place, time = np.linspace(-1, 1, channels)[:, None], np.linspace(0, 1, 256)
    signals = 0.1
    for _ in range(2):
        centre = rng.normal(0, 0.2) + 0.2 * np.sin(rng.uniform(3, 20) * time)
        course = 1 + 0.3 * np.sin(rng.uniform(10, 60) * time)
        signals = signals + course * np.exp(-(((place - centre) / rng.uniform(0.4, 0.8)) ** 2))
    signals = signals * np.clip(8 * np.minimum(time, 1 - time) - 0.4, 0, 1) + rng.normal(0, 0.003, (channels, 256))
    return gains * signals * rng.uniform(1, 100)


def passed(signals, number, file="shots/{}.h5", names=None, **how):
    """The result of a shot in which, but for `how`, every channel was found correct."""
    shot = shot_of(signals, id=str(number), file=file.format(number))
    shot = replace(shot, channels=tuple(names)) if names else shot
    signature = signature_of(Evidence.of(examine(shot, "cpu"), shot.channels))
    return replace(result_of(shot, signature=signature, **how), source=None)


def scaled(signals, rows, factor):
    changed = signals.copy()
    changed[rows] *= factor
    return changed


def series(shots, change=None, during=(), file="shots/{}.h5", **instrument):
    signals = ((number, plasma(number, **instrument)) for number in shots)
    return [passed(change(each) if number in during else each, number, file) for number, each in signals]


def judged(results, history=None):
    history = history or History()
    return [history.judge(result) for result in results]


def flags(results):
    """The shots in which each row is incorrect."""
    found = {}
    for result in results:
        for row in np.flatnonzero(result.having(Verdict.INCORRECT)).tolist():
            found.setdefault(row, []).append(int(result.shot))
    return found


def events(results):
    return [(event.number - 1, event.event, int(event.shot), event.fault) for each in results for event in each.events]
