"""What a Python caller hands over, as a Shot."""

from os import PathLike
from typing import Any

import numpy as np

from tdgs_pipeline.core.errors import InputError
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.reading.units import SECONDS, plain_unit


def as_shot(signals: Any) -> Shot:
    """A Shot, an `xarray.DataArray` with a time dimension on either axis, or a (channel, time) array or tensor."""
    if isinstance(signals, Shot):
        return signals
    if isinstance(signals, str | PathLike):
        raise InputError(f"{signals}: is a path, not an array. Use tdgs.clean_files or tdgs.read_shots.")
    if hasattr(signals, "dims") and hasattr(signals, "coords"):
        return _from_data_array(signals)
    if hasattr(signals, "columns"):
        raise InputError("A table does not say which axis is time. Pass a (channel, time) array: frame.to_numpy().T")
    return Shot.from_array(signals)


def _from_data_array(array: Any) -> Shot:
    if array.ndim != 2:
        raise InputError(f"Signals must have a channel and a time dimension, not {array.dims}.")
    timed = [
        name for name in array.dims if "time" in str(name).lower() or name == "t" or array[name].dtype.kind in "mM"
    ]
    array = array.transpose(..., timed[0]) if len(timed) == 1 else array
    channel, time = (array.coords.get(name) if name in array.coords else None for name in array.dims)
    names = None if channel is None else channel.values.astype(str).tolist()
    return Shot.from_array(array.values, None if time is None else _seconds(time), names)


def _seconds(time: Any) -> Any:
    if time.dtype.kind in "mM":
        return (time.values - time.values[0] if time.dtype.kind == "M" else time.values) / np.timedelta64(1, "s")
    return time.values * SECONDS.get(plain_unit(str(time.attrs.get("units", ""))), 1.0)
