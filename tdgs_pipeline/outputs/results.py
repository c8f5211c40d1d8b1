"""The result file: one array's verdicts with their evidence, in HDF5."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from tdgs_pipeline.core.errors import InputError, TdgsError
from tdgs_pipeline.core.findings import Event, Finding
from tdgs_pipeline.core.result import VALIDITY, Result
from tdgs_pipeline.core.settings import OperatingPoint
from tdgs_pipeline.core.verdict import Fault, Verdict
from tdgs_pipeline.outputs.hdf5 import add_attributes, add_datasets, as_stored_text, new_hdf5
from tdgs_pipeline.outputs.validity import write_validity
from tdgs_pipeline.reading.contents import OUTPUT_MARK
from tdgs_pipeline.reading.formats.links import open_for_reading

FORMAT = 2
_KIND = "result"
_NAMES = ("model", "shot", "array", "file")
_PLAIN_FIELDS = ("channels", "verdicts", "basis", "reason", "unexamined", "length", "window", "extent_s")


def write_result(path: Path, result: Result, provenance: Mapping[str, Any]) -> None:
    """Write a result atomically. It needs no source."""
    with new_hdf5(path, in_memory=True) as file:
        add_attributes(file.id, {OUTPUT_MARK: _KIND, "format": FORMAT, "provenance": json.dumps(provenance)})
        add_attributes(file.id, {name: getattr(result, name) for name in _NAMES} | vars(result.operating_point))
        datasets = {
            "details": np.bytes_(json.dumps(_details(result), default=np.generic.item)),
            "channels": as_stored_text(result.channels),
            "verdicts": as_stored_text(result.verdicts),
            "faults": as_stored_text([fault or "" for fault in result.faults]),
            "scores": result.scores,
            "similarity": result.similarity,
            "intervals": _interval_table(result),
        }
        add_datasets(file.id, datasets)
        if result.signature is not None:
            add_datasets(h5py.h5g.create(file.id, b"signature"), result.signature)
        write_validity(file, result)


def read_result(path: Path | str) -> Result:
    """Open a result file that `tdgs clean --out` wrote. The result has no `source`.

    Raises
    ------
    InputError
        If the file is not a result, is damaged, or has a newer format.
    """
    try:
        with open_for_reading(Path(path)) as file:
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


def _details(result: Result) -> dict[str, Any]:
    """All but the arrays, in one piece: each HDF5 object that is opened costs as much as parsing this."""
    return {name: getattr(result, name) for name in (*_NAMES, *_PLAIN_FIELDS)} | {
        "operating_point": result.operating_point.model_dump(),
        "findings": [[vars(finding) for finding in findings] for findings in result.findings],
        "events": [vars(event) for event in result.events],
    }


def _details_of_format_1(file: h5py.File) -> dict[str, Any]:
    verdicts = file["verdicts"].asstr()[()].tolist()
    findings: list[list[dict[str, Any]]] = [
        [{"fault": fault, "spans": [], "intervals": [], "partner": None}] if fault else []
        for fault in file["faults"].asstr()[()]
    ]
    for row, start, stop, first_s, last_s in file["intervals"][()].tolist():
        findings[row][0]["spans"].append((start, stop))
        findings[row][0]["intervals"].append((first_s, last_s))
    # The window shows only in the codes of a judged channel.
    codes, window = file["validity_timed"], None
    row = next((row for row, verdict in enumerate(verdicts) if verdict != Verdict.UNJUDGED), None)
    if row is not None and not (judged := codes[row] != VALIDITY[Verdict.UNJUDGED]).all():
        window = int(judged.argmax()), len(judged) - int(judged[::-1].argmax())
    return {name: file.attrs[name] for name in _NAMES} | {
        "channels": file["channels"].asstr()[()].tolist(),
        "verdicts": verdicts,
        "operating_point": {name: float(file.attrs[name]) for name in ("degree", "cut")},
        "findings": findings,
        "events": [],
        "length": codes.shape[1],
        "window": window,
    }


def _stored_result(file: h5py.File) -> Result:
    details = json.loads(file["details"][()]) if "details" in file else _details_of_format_1(file)
    signature = file.get("signature")
    return Result(
        scores=file["scores"][()],
        similarity=file["similarity"][()],
        signature=None if signature is None else {name: np.asarray(values[()]) for name, values in signature.items()},
        operating_point=OperatingPoint(**details.pop("operating_point")),
        findings=tuple(tuple(Finding(**typed(each)) for each in findings) for findings in details.pop("findings")),
        events=tuple(Event(**typed(event)) for event in details.pop("events")),
        **typed(details),
    )


def typed(fields: dict[str, Any]) -> dict[str, Any]:
    """Fields from JSON, with tuples for lists and members for the kinds of fault."""
    return {name: Fault(value) if name == "fault" and value else _as_tuples(value) for name, value in fields.items()}


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value
