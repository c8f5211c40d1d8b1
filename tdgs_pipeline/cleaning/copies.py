"""The files of `clean --write`: a mask, a masked copy or a repaired copy of one array."""

from pathlib import Path

import h5py

from tdgs_pipeline.cleaning.masks import fill_mask, fill_masked, masked_dtype
from tdgs_pipeline.cleaning.repair import rebuild
from tdgs_pipeline.core.atomic import replacing
from tdgs_pipeline.core.errors import UsageError
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.outputs.plain import as_stored_text, fill_axes
from tdgs_pipeline.outputs.validity import create_flags, write_unjudged, write_validity
from tdgs_pipeline.reading.contents import OUTPUT_MARK

KINDS = ("mask", "masked", "repaired")
FORMAT = 1
# Room for one chunk of flags in each of hundreds of channels, so that blocks in time order compress each only once.
_CHUNK_CACHE = {"rdcc_nbytes": 128 << 20, "rdcc_nslots": 100_003}


def write_copy(result: Result, kind: str, path: Path | str) -> None:
    """Write one of KINDS over the whole record, block by block and atomically."""
    if kind not in KINDS:
        raise UsageError(f"Cannot write {kind!r}. Choose from {', '.join(KINDS)}.")
    shot = result.require_source()
    shape = shot.samples.shape
    with replacing(Path(path)) as partial, h5py.File(partial, "w", **_CHUNK_CACHE) as file:
        file.attrs.update({OUTPUT_MARK: kind, "format": FORMAT, "model": result.model})
        file.attrs.update(result.operating_point.model_dump())
        fill_axes(file, shot)
        write_unjudged(file, result)
        if kind == "mask":
            fill_mask(create_flags(file, "mask", shape), result)
            write_validity(file, result)  # Not in the copies, where it would be read as labels.
        else:
            fill_masked(file.create_dataset("signals", shape, masked_dtype(result)), result)
        if kind == "repaired":
            quality = rebuild(file["signals"], create_flags(file, "rebuilt", shape), result)
            file.update(rmse=quality.rmse, r2=quality.r2, refusal=as_stored_text(quality.refusals))
