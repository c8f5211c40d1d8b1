"""Faults undone where that can be done, the rest rebuilt from the correct channels, or else left as NaN."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tdgs_pipeline.cleaning.closeup import Floats, examined, inside
from tdgs_pipeline.cleaning.corrections import Corrected, Correction, Corrector
from tdgs_pipeline.cleaning.masks import fill_masked, masked_dtype
from tdgs_pipeline.cleaning.predictor import NO_HEALTHY_SAMPLES, Attempt, Predictor, attempt
from tdgs_pipeline.cleaning.regression import units_of
from tdgs_pipeline.core.result import VALIDITY, Result
from tdgs_pipeline.core.shot import BLOCK_SAMPLES
from tdgs_pipeline.core.verdict import Verdict
from tdgs_pipeline.reading.memory import as_given

_FITTED_SAMPLES = 8192


@dataclass(frozen=True, eq=False)
class Quality:
    """What was done to each channel.

    Attributes
    ----------
    rmse, r2
        (N,) of the rebuilding, on held-out healthy samples, with the RMSE in the channel's unit. NaN where nothing
        was fitted.
    refusals
        Why faulty samples of an incorrect or missing channel were not rebuilt. Empty for every other channel.
    corrections
        The faults that were undone, and by how much.
    """

    rmse: Floats
    r2: Floats
    refusals: tuple[str, ...]
    corrections: tuple[Correction, ...]


@dataclass(frozen=True, eq=False)
class Repair(Quality):
    """Three arrays over the whole record, of the type, axis order and coordinates that `clean` was given.

    Attributes
    ----------
    corrected
        True for each sample that was measured, and has had a fault undone.
    rebuilt
        True for each sample that was not measured.
    """

    signals: Any
    corrected: Any
    rebuilt: Any


def repair(result: Result) -> Repair:
    """Undo jumps, a wrong gain, polarity, a swap or a delay, and rebuild other faulty samples by regression.

    Only the correct channels inside the window are drawn on. What cannot be done well is NaN, with the reason in
    `refusals`. Every other sample is unchanged.
    """
    shot = result.require_source()
    signals = np.empty(shot.samples.shape, masked_dtype(result))
    corrected, rebuilt = np.zeros((2, *signals.shape), dtype=bool)
    fill_masked(signals, result)
    quality = fill_repaired(signals, corrected, rebuilt, result)
    arrays = {"signals": signals, "corrected": corrected, "rebuilt": rebuilt}
    return Repair(**vars(quality), **{name: as_given(values, shot) for name, values in arrays.items()})


def fill_repaired(signals: Any, corrected: Any, rebuilt: Any, result: Result) -> Quality:
    """Fill the masked `signals` in place and set the flags, block by block. Each is an array or an HDF5 dataset."""
    attempts = [Attempt(refusal=NO_HEALTHY_SAMPLES if flagged else "") for flagged in result.flagged]
    corrections: list[Correction] = []
    if rows := np.flatnonzero(result.incorrect).tolist():
        sample, columns = _sample(signals, result)
        # Samples may be of any size, and whatever is not finite leads to a refusal.
        with np.errstate(all="ignore"):
            corrector = Corrector(result, sample, columns)
            channels = [channel for row in rows if (channel := corrector.corrected(row))]
        for channel in channels:
            corrections += channel.corrections
            sample[channel.row] = channel.read(columns)
            if _write_corrected(signals, corrected, channel):
                rows.remove(channel.row)
                attempts[channel.row] = Attempt()
        judged = ~inside(np.array(result.unexamined, dtype=np.int64), np.array(columns))
        sample, indices, correct = sample[:, judged], np.array(columns)[judged], result.having(Verdict.CORRECT)
        sample /= (units := units_of(sample))
        for row in rows:
            faulty = inside(np.array(result.spans[row], dtype=np.int64), indices) & ~np.isfinite(sample[row])
            attempts[row] = attempt(sample, row, faulty, correct).in_units(units[:, 0], row)
    predictors = {row: tried.predictor for row, tried in enumerate(attempts) if tried.predictor}
    for row in predictors.keys() - _write_rebuilt(signals, rebuilt, result, predictors):
        attempts[row] = replace(attempts[row], refusal="its partners have no samples there")
    rmse, r2, refusals = zip(*((tried.rmse, tried.r2, tried.refusal) for tried in attempts), strict=True)
    return Quality(np.array(rmse), np.array(r2), refusals, tuple(corrections))


def _sample(signals: Any, result: Result) -> tuple[Floats, range]:
    """(N, T) evenly spaced samples, NaN in unexamined time, and their columns."""
    spans = examined(result.require_source(), result.unexamined).spans
    start, stop = (int(spans[0, 0]), int(spans[-1, 1])) if len(spans) else result.span
    step = math.ceil((stop - start) / min(_FITTED_SAMPLES, BLOCK_SAMPLES // len(result.channels)))
    sample = np.array(signals[:, start:stop:step], dtype=np.float64)
    sample[np.isinf(sample) | ~inside(spans, np.arange(start, stop, step))] = np.nan
    return sample, range(start, stop, step)


def _write_corrected(signals: Any, corrected: Any, channel: Corrected) -> bool:
    """Returns whether that has undone all of the channel's faulty samples."""
    row, (start, stop), is_whole = channel.row, channel.result.span, True
    for first in range(start, stop, BLOCK_SAMPLES):
        columns = slice(first, min(first + BLOCK_SAMPLES, stop))
        faulty = channel.result.validity_timed(slice(row, row + 1), columns)[0] == VALIDITY[Verdict.INCORRECT]
        if faulty.any():
            values = channel.read(range(columns.start, columns.stop)).astype(signals.dtype)
            signals[row, columns] = np.where(faulty, values, signals[row, columns])
            corrected[row, columns] = undone = faulty & np.isfinite(values)
            is_whole &= bool((undone == faulty).all())
    return is_whole


def _write_rebuilt(signals: Any, rebuilt: Any, result: Result, predictors: dict[int, Predictor]) -> set[int]:
    """Write the predictions wherever all of a channel's partners have samples. Returns the rows that got any."""
    filled: set[int] = set()
    for columns in result.require_source().column_blocks() if predictors else ():
        faulty = result.validity_timed(columns=columns) == VALIDITY[Verdict.INCORRECT]
        gaps = {row: faulty[row] for row in predictors if faulty[row].any()}
        if not gaps:
            continue
        block = signals[:, columns]
        absent = ~np.isfinite(block)
        incomplete = absent.any(axis=1)
        known = block.astype(np.float64)
        known[absent] = 0
        products = np.tensordot([predictors[row].weights for row in gaps], known, axes=1)
        for (row, gap), product in zip(gaps.items(), products, strict=True):
            predictor = predictors[row]
            gap &= absent[row] & ~absent[incomplete & predictor.weights.any(axis=0)].any(axis=0)
            if gap.any():
                signals[row, columns] = np.where(gap, predictor.combine(product).astype(block.dtype), block[row])
                rebuilt[row, columns] = gap
                filled.add(row)
    return filled
