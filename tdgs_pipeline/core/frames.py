"""Results as pandas and xarray objects."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from tdgs_pipeline.core.errors import from_extra

if TYPE_CHECKING:
    import pandas
    import xarray

    from tdgs_pipeline.core.result import Result

# Verdicts and faults are objects, so that they stay members of their enums.
_TYPES = {
    "file": "str",
    "shot": "str",
    "array": "str",
    "number": "int64",
    "channel": "str",
    "verdict": "object",
    "score": "float64",
    "fault": "object",
    "intervals": "object",
}


def verdict_frame(results: Iterable["Result"]) -> "pandas.DataFrame":
    """One row per channel of each result, with the columns of verdicts.csv."""
    pandas = from_extra("pandas", "pandas", "to_dataframe")
    rows = [
        (result.file, result.shot, result.array, number, *channel)
        for result in results
        for number, channel in enumerate(
            zip(result.channels, result.verdicts, result.scores, result.faults, result.intervals, strict=True), 1
        )
    ]
    return pandas.DataFrame(rows, columns=list(_TYPES), dtype=object).astype(_TYPES)


def result_dataset(result: "Result", timed: bool) -> "xarray.Dataset":
    xarray = from_extra("xarray", "xarray", "to_xarray")
    bounds = np.full((len(result.channels), max(map(len, result.intervals)), 2), np.nan)
    for row, intervals in zip(bounds, result.intervals, strict=True):
        row[: len(intervals)] = np.reshape(intervals, (-1, 2))
    dataset = xarray.Dataset(
        {
            "verdict": ("channel", [str(verdict) for verdict in result.verdicts]),
            "incorrect": ("channel", result.incorrect),
            "score": ("channel", result.scores),
            "fault": ("channel", [str(fault or "") for fault in result.faults]),
            "validity": ("channel", result.validity),
            "similarity": (("channel", "partner"), result.similarity),
            "interval_start": (("channel", "interval"), bounds[..., 0], {"units": "s"}),
            "interval_end": (("channel", "interval"), bounds[..., 1], {"units": "s"}),
        },
        coords={"channel": list(result.channels), "partner": list(result.channels)},
        attrs={"shot": result.shot, "array": result.array, "file": result.file, "model": result.model}
        | result.operating_point.model_dump(),
    )
    if timed and result.source is not None:
        dataset.coords["time"] = ("time", result.source.time.read(0, result.source.samples.shape[1]), {"units": "s"})
        dataset["validity_timed"] = (("channel", "time"), result.validity_timed())
    return dataset
