"""The files of `clean --write`: a mask, a masked copy or a repaired copy of one array."""

from dataclasses import astuple
from pathlib import Path

import numpy as np

from tdgs_pipeline.cleaning.masks import fill_mask, fill_masked, masked_dtype
from tdgs_pipeline.cleaning.repair import fill_repaired
from tdgs_pipeline.core.errors import UsageError
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.outputs.hdf5 import as_stored_text, new_hdf5, storable
from tdgs_pipeline.outputs.plain import fill_axes
from tdgs_pipeline.outputs.validity import create_flags, write_unjudged, write_validity
from tdgs_pipeline.reading.contents import OUTPUT_MARK

KINDS = ("mask", "masked", "repaired")
FORMAT = 2
_CORRECTION = [("row", "i8"), ("fault", "S16"), ("start", "i8"), ("stop", "i8"), ("amount", "f8")]


def write_copy(result: Result, kind: str, path: Path | str) -> None:
    """Write one of KINDS over the whole record, block by block and atomically."""
    if kind not in KINDS:
        raise UsageError(f"Cannot write {kind!r}. Choose from {', '.join(KINDS)}.")
    shot = result.require_source()
    shape = shot.samples.shape
    with new_hdf5(path) as file:
        file.attrs.update({OUTPUT_MARK: kind, "format": FORMAT, "model": result.model})
        file.attrs.update(result.operating_point.model_dump())
        file.attrs.update(file=storable(result.file), array=storable(result.array))
        fill_axes(file, shot)
        write_unjudged(file, result)
        if kind == "mask":
            fill_mask(create_flags(file, "mask", shape), result)
            write_validity(file, result)  # Not in the copies, where it would be read as labels.
        else:
            fill_masked(file.create_dataset("signals", shape, masked_dtype(result)), result)
        if kind == "repaired":
            corrected, rebuilt = (create_flags(file, name, shape) for name in ("corrected", "rebuilt"))
            quality = fill_repaired(file["signals"], corrected, rebuilt, result)
            file.update(rmse=quality.rmse, r2=quality.r2, refusal=as_stored_text(quality.refusals))
            file["corrections"] = np.array([astuple(each) for each in quality.corrections], dtype=_CORRECTION)
