"""Results built by hand, for tests that must not depend on a model."""

from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from tdgs_pipeline import Fault, OperatingPoint, Result, Shot, Verdict


def mixed_signals(channels=8, samples=1000, seed=0, dtype=np.float32):
    """Channels that mix three sources, with 1% noise."""
    rng = np.random.default_rng(seed)
    sources = np.sin(np.outer([23, 57, 131], np.linspace(0, 1, samples)))
    return (rng.uniform(0.5, 1.5, (channels, 3)) @ sources + rng.normal(0, 0.01, (channels, samples))).astype(dtype)


def shot_of(signals, **fields):
    """Shot 7, at one sample per millisecond."""
    shot = Shot.from_array(signals, np.arange(signals.shape[1]) / 1000)
    return replace(shot, **{"id": "7", "array": "/signals", "file": "shots/7.h5"} | fields)


def result_of(shot, spans=None, verdicts=None):
    """The rows in `spans` have jumps there, the rows in `verdicts` are as given, and the rest are correct."""
    spans, rows = spans or {}, range(len(shot.channels))
    given = dict.fromkeys(spans, Verdict.INCORRECT) | (verdicts or {})
    judged = [given.get(row, Verdict.CORRECT) for row in rows]
    trust = np.array([{Verdict.CORRECT: 0.95, Verdict.INCORRECT: 0.1}.get(verdict, np.nan) for verdict in judged])
    return Result(
        channels=shot.channels,
        verdicts=tuple(judged),
        scores=1 - trust,
        similarity=np.outer(trust, trust).astype(np.float32),
        faults=tuple(Fault.JUMP if row in spans else None for row in rows),
        spans=tuple(tuple(spans.get(row, ())) for row in rows),
        intervals=tuple(
            tuple((shot.time_at(start), shot.time_at(stop - 1)) for start, stop in spans.get(row, ())) for row in rows
        ),
        operating_point=OperatingPoint(),
        shot=shot.id,
        array=shot.array,
        file=shot.file,
        source=shot,
    )


@contextmanager
def small_blocks(samples=999):
    """Makes a small shot take many blocks."""
    with (
        patch("tdgs_pipeline.core.shot.BLOCK_SAMPLES", samples),
        patch("tdgs_pipeline.core.tiles.BLOCK_SAMPLES", samples),
        patch("tdgs_pipeline.outputs.validity._CHUNK_SAMPLES", 300),
    ):
        yield
