"""Results built by hand, for tests that must not depend on a model."""

from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from tdgs_pipeline import Fault, OperatingPoint, Result, Shot, Verdict
from tdgs_pipeline.core.findings import Finding


def mixed_signals(channels=8, samples=1000, seed=0, dtype=np.float32):
    """Channels that mix three sources, with 1% noise."""
    rng = np.random.default_rng(seed)
    sources = np.sin(np.outer([23, 57, 131], np.linspace(0, 1, samples)))
    return (rng.uniform(0.5, 1.5, (channels, 3)) @ sources + rng.normal(0, 0.01, (channels, samples))).astype(dtype)


def profile(channels=12, samples=2000, noise=0.01):
    """A discharge whose profile varies smoothly from channel to channel, and wanders in time."""
    rng, time, place = np.random.default_rng(0), np.linspace(0, 1, samples), np.linspace(-1, 1, channels)[:, None]
    height, tilt, width = (np.interp(time, np.linspace(0, 1, 60), knots) for knots in rng.standard_normal((3, 60)))
    pulse = np.clip(np.minimum(time, 1 - time) / 0.05, 0, 1) * (1.2 - 0.7 * place**2)
    signals = pulse * (1 + 0.1 * height + 0.08 * place * tilt + 0.05 * place**2 * width)
    return (signals + rng.normal(0, noise, signals.shape)).astype(np.float32)


def shot_of(signals, **fields):
    """Shot 7, at one sample per millisecond."""
    shot = Shot.from_array(signals, np.arange(signals.shape[1]) / 1000)
    return replace(shot, **{"id": "7", "array": "/signals", "file": "shots/7.h5"} | fields)


def result_of(shot, spans=None, verdicts=None, findings=None, **fields):
    """The rows in `spans` have jumps there, the rows in `verdicts` are as given, and the rest are correct.

    `findings` maps further rows to lists of (fault, spans) or (fault, spans, partner); spans of None are the whole
    window. `fields` are set as given.
    """
    rows = range(len(shot.channels))
    faulty = {row: [(Fault.JUMP, where)] for row, where in (spans or {}).items()} | (findings or {})
    given = dict.fromkeys(faulty, Verdict.INCORRECT) | (verdicts or {})
    judged = [given.get(row, Verdict.CORRECT) for row in rows]
    trust = np.array([{Verdict.CORRECT: 0.95, Verdict.INCORRECT: 0.1}.get(verdict, np.nan) for verdict in judged])
    result = Result(
        channels=shot.channels,
        verdicts=tuple(judged),
        scores=1 - trust,
        similarity=np.outer(trust, trust).astype(np.float32),
        findings=tuple(tuple(Finding.on(shot, *each) for each in faulty.get(row, ())) for row in rows),
        operating_point=OperatingPoint(),
        shot=shot.id,
        array=shot.array,
        file=shot.file,
        source=shot,
    )
    return replace(result, **fields)


def with_finding(result, row, **fields):
    """The result with these fields set in the main finding of a row."""
    main, *others = result.findings[row]
    changed = (replace(main, **fields), *others)
    return replace(result, findings=(*result.findings[:row], changed, *result.findings[row + 1 :]))


@contextmanager
def small_blocks(samples=999):
    """Makes a small shot take many blocks."""
    with (
        patch("tdgs_pipeline.core.shot.BLOCK_SAMPLES", samples),
        patch("tdgs_pipeline.core.excerpt.BLOCK_SAMPLES", samples),
        patch("tdgs_pipeline.outputs.validity._CHUNK_SAMPLES", 300),
    ):
        yield
