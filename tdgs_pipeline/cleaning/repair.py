"""Faulty intervals rebuilt from the correct channels, or left as NaN where that cannot be done well."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.cleaning.masks import fill_masked, masked_dtype
from tdgs_pipeline.cleaning.predictor import NO_HEALTHY_SAMPLES, Attempt, Predictor, attempt
from tdgs_pipeline.cleaning.regression import Floats
from tdgs_pipeline.core.result import VALIDITY, Result
from tdgs_pipeline.core.shot import BLOCK_SAMPLES
from tdgs_pipeline.core.verdict import Verdict
from tdgs_pipeline.reading.memory import as_given

_FITTED_SAMPLES = 8192


@dataclass(frozen=True, eq=False)
class Quality:
    """How well each channel can be rebuilt.

    Attributes
    ----------
    rmse, r2
        (N,) on held-out healthy samples, with the RMSE in the channel's unit. NaN where nothing was fitted.
    refusals
        Why an incorrect or missing channel was not rebuilt. Empty for every other channel.
    """

    rmse: Floats
    r2: Floats
    refusals: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Repair(Quality):
    """(N, T) `signals` over the whole record, and (N, T) `rebuilt`, true for each sample that was not measured."""

    signals: NDArray[np.floating]
    rebuilt: NDArray[np.bool_]


def repair(result: Result) -> Repair:
    """Rebuild the faulty intervals of each incorrect channel by regression on the correct channels.

    The fit uses the channel's healthy samples inside the window. What cannot be rebuilt well is NaN, with the
    reason in `refusals`. Every other sample is unchanged.
    """
    shot = result.require_source()
    signals, rebuilt = np.empty(shot.samples.shape, masked_dtype(result)), np.zeros(shot.samples.shape, dtype=bool)
    fill_masked(signals, result)
    quality = rebuild(signals, rebuilt, result)
    return Repair(**vars(quality), signals=as_given(signals, shot), rebuilt=as_given(rebuilt, shot))


def rebuild(signals: Any, rebuilt: Any, result: Result) -> Quality:
    """Fill the masked `signals` in place and set `rebuilt`, block by block. Each is an array or an HDF5 dataset."""
    attempts = _attempts(signals, result)
    predictors = {channel: own.predictor for channel, own in enumerate(attempts) if own.predictor}
    for channel in predictors.keys() - _fill(signals, rebuilt, result, predictors):
        attempts[channel] = replace(attempts[channel], refusal="its partners have no samples there")
    rmse, r2, refusals = zip(*((own.rmse, own.r2, own.refusal) for own in attempts), strict=True)
    return Quality(np.array(rmse), np.array(r2), refusals)


def _attempts(signals: Any, result: Result) -> list[Attempt]:
    """One per channel, fitted on evenly spaced samples of the window."""
    attempts = [Attempt(refusal=NO_HEALTHY_SAMPLES if flagged else "") for flagged in result.flagged]
    if result.incorrect.any():
        start, stop = result.require_source().span
        step = math.ceil((stop - start) / min(_FITTED_SAMPLES, BLOCK_SAMPLES // len(attempts)))
        sample = np.asarray(signals[:, start:stop:step], dtype=np.float64)
        correct = result.having(Verdict.CORRECT)
        for channel in np.flatnonzero(result.incorrect).tolist():
            # Spans are sorted and apart, so a column is inside one when an odd number of their bounds precede it.
            faulty = np.searchsorted(np.ravel(result.spans[channel]), range(start, stop, step), "right") % 2 == 1
            attempts[channel] = attempt(sample, channel, faulty, correct)
    return attempts


def _fill(signals: Any, rebuilt: Any, result: Result, predictors: dict[int, Predictor]) -> set[int]:
    """Write the predictions wherever all of a channel's partners have samples. Returns the channels that got any."""
    filled = set()
    for columns in result.require_source().column_blocks():
        faulty = result.validity_timed(columns=columns) == VALIDITY[Verdict.INCORRECT]
        gaps = {channel: faulty[channel] for channel in predictors if faulty[channel].any()}
        if not gaps:
            continue
        block = signals[:, columns]
        absent = ~np.isfinite(block)
        incomplete = absent.any(axis=1)
        known = block.astype(np.float64)
        known[absent] = 0
        products = np.tensordot([predictors[channel].weights for channel in gaps], known, axes=1)
        for (channel, gap), own in zip(gaps.items(), products, strict=True):
            predictor = predictors[channel]
            gap &= ~absent[incomplete & predictor.weights.any(axis=0)].any(axis=0)
            if gap.any():
                signals[channel, columns] = np.where(gap, predictor.combine(own).astype(block.dtype), block[channel])
                rebuilt[channel, columns] = gap
                filled.add(channel)
    return filled
