"""Which samples must not be used, and the samples without them."""

from typing import Any

import numpy as np

from tdgs_pipeline.core.excerpt import tiles
from tdgs_pipeline.core.result import VALIDITY, Result
from tdgs_pipeline.core.verdict import Verdict
from tdgs_pipeline.reading.memory import as_given


def mask(result: Result) -> Any:
    """(N, T) on the source's own time base: true where a judged sample is faulty or absent.

    Unjudged samples, such as those outside the window, are false: `result.validity_timed() == -1` marks them.
    The mask has the type, axis order and coordinates that `clean` was given.
    """
    flags = np.zeros(result.require_source().samples.shape, dtype=bool)
    fill_mask(flags, result)
    return as_given(flags, result.require_source())


def masked(result: Result) -> Any:
    """A copy of the whole record, as it was given, with NaN in the faulty intervals. All else is unchanged."""
    signals = np.empty(result.require_source().samples.shape, dtype=masked_dtype(result))
    fill_masked(signals, result)
    return as_given(signals, result.require_source())


def masked_dtype(result: Result) -> np.dtype:
    """The source's own type, or for integers the smallest float that holds them."""
    stored = result.require_source().read(slice(0, 1), slice(0, 1)).dtype
    return stored if stored.kind == "f" else np.result_type(stored, np.float32)


def fill_mask(flags: Any, result: Result) -> None:
    """Set the mask, block by block, in an array or HDF5 dataset that is false so far."""
    shot = result.require_source()
    for rows, columns in tiles(shot.samples, shot.span):
        codes = result.validity_timed(rows, columns)
        unusable = ~np.isfinite(shot.read(rows, columns))
        unusable &= codes != VALIDITY[Verdict.UNJUDGED]
        unusable |= codes == VALIDITY[Verdict.INCORRECT]
        for row in np.flatnonzero(unusable.any(axis=1)):
            flags[rows.start + row, columns] = unusable[row]


def fill_masked(signals: Any, result: Result) -> None:
    """Copy the masked samples, block by block, into an array or HDF5 dataset."""
    shot = result.require_source()
    for rows, columns in tiles(shot.samples):
        block = shot.read(rows, columns).astype(signals.dtype, order="C")
        block[result.validity_timed(rows, columns) == VALIDITY[Verdict.INCORRECT]] = np.nan
        signals[rows, columns] = block
