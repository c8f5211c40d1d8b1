"""The result file: one array's verdicts with their evidence, in HDF5."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from tdgs_pipeline.core.atomic import replacing
from tdgs_pipeline.core.errors import InputError, TdgsError
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.settings import OperatingPoint
from tdgs_pipeline.core.verdict import Fault, Verdict
from tdgs_pipeline.outputs.plain import as_stored_text
from tdgs_pipeline.outputs.validity import write_validity
from tdgs_pipeline.reading.contents import OUTPUT_MARK

FORMAT = 1
_KIND = "result"
_NAMES = ("model", "shot", "array", "file")


def write_result(path: Path, result: Result, provenance: Mapping[str, Any]) -> None:
    """Write a result that still has its source, atomically."""
    with replacing(path) as partial, h5py.File(partial, "w") as file:
        file.attrs.update({OUTPUT_MARK: _KIND, "format": FORMAT, "provenance": json.dumps(provenance)})
        file.attrs.update({name: getattr(result, name).encode(errors="backslashreplace") for name in _NAMES})
        file.attrs.update(result.operating_point.model_dump())
        file["channels"] = as_stored_text(result.channels)
        file["verdicts"] = as_stored_text(result.verdicts)
        file["faults"] = as_stored_text([fault or "" for fault in result.faults])
        file["scores"] = result.scores
        file["similarity"] = result.similarity
        file["intervals"] = _interval_table(result)
        write_validity(file, result)


def read_result(path: Path | str) -> Result:
    """Open a result file that `tdgs clean --out` wrote. The result has no `source`.

    Raises
    ------
    InputError
        If the file is not a result, is damaged, or has a newer format.
    """
    try:
        with h5py.File(path, "r") as file:
            if str(file.attrs.get(OUTPUT_MARK)) != _KIND:
                raise InputError(f"{path}: is not a result file. Those lie in the `results` folder of --out.")
            if file.attrs["format"] > FORMAT:
                raise InputError(f"{path}: has result format {file.attrs['format']}. Upgrade tdgs-pipeline to read it.")
            return _stored_result(file)
    except TdgsError:
        raise
    except (OSError, KeyError, ValueError, TypeError, IndexError) as error:
        cause = "no such file" if isinstance(error, FileNotFoundError) else " ".join(str(error).split())
        raise InputError(f"{path}: cannot be read as a result: {cause}.") from error


def _interval_table(result: Result) -> np.ndarray:
    rows = [
        (row, *span, *interval)
        for row, (spans, intervals) in enumerate(zip(result.spans, result.intervals, strict=True))
        for span, interval in zip(spans, intervals, strict=True)
    ]
    return np.array(rows, dtype=[("row", "i8"), ("start", "i8"), ("stop", "i8"), ("first_s", "f8"), ("last_s", "f8")])


def _stored_result(file: h5py.File) -> Result:
    channels = tuple(file["channels"].asstr()[()])
    spans: list[list[tuple[int, int]]] = [[] for _ in channels]
    intervals: list[list[tuple[float, float]]] = [[] for _ in channels]
    for row, start, stop, first_s, last_s in file["intervals"][()].tolist():
        spans[row].append((start, stop))
        intervals[row].append((first_s, last_s))
    return Result(
        channels=channels,
        verdicts=tuple(map(Verdict, file["verdicts"].asstr()[()])),
        scores=file["scores"][()],
        similarity=file["similarity"][()],
        faults=tuple(Fault(fault) if fault else None for fault in file["faults"].asstr()[()]),
        spans=tuple(map(tuple, spans)),
        intervals=tuple(map(tuple, intervals)),
        operating_point=OperatingPoint(degree=float(file.attrs["degree"]), cut=float(file.attrs["cut"])),
        **{name: file.attrs[name] for name in _NAMES},
    )
