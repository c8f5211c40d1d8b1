"""What a Python caller hands over, as a Shot; and arrays of that shot's shape, in the form that was handed over."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.errors import InputError, UsageError
from tdgs_pipeline.core.shot import ArraySamples, Shot
from tdgs_pipeline.core.words import as_text
from tdgs_pipeline.reading.units import names_shots, seconds_per, seconds_per_step

Restore = Callable[[NDArray[Any]], Any]
_TIME_FIRST = {None: None, "channel-first": False, "time-first": True}
_CF_PACKING = {"_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned"}


@dataclass(frozen=True, eq=False)
class GivenSamples(ArraySamples):
    """A caller's samples. `restore` puts any (channel, time) array of their shape into the caller's form."""

    restore: Restore


def as_shot(signals: Any, axis_order: str | None = None) -> Shot:
    """A Shot, an array or tensor, a pandas DataFrame, or an xarray DataArray or Dataset, as a Shot.

    `axis_order`, "channel-first" or "time-first", outranks what the names of the axes say.
    """
    if axis_order not in _TIME_FIRST:
        raise UsageError(f'`axis_order=` takes "channel-first" or "time-first", not {axis_order!r}.')
    time_first = _TIME_FIRST[axis_order]
    if isinstance(signals, Shot):
        return signals
    if isinstance(signals, str | PathLike):
        raise InputError(f"{signals}: is a path, not an array. Use tdgs.clean_files or tdgs.read_shots.")
    if _is_a(signals, "xarray", "Dataset"):
        return _from_dataset(signals, time_first)
    if _is_a(signals, "xarray", "DataArray"):
        return _from_data_array(signals, time_first)
    if _is_a(signals, "pandas", "DataFrame"):
        return _from_frame(signals, time_first)
    return _from_array(signals, time_first)


def as_given(values: NDArray[Any], shot: Shot) -> Any:
    """A (channel, time) array in the type, axis order and coordinates in which the shot was handed over."""
    return shot.samples.restore(values) if isinstance(shot.samples, GivenSamples) else values


def _is_a(signals: Any, library: str, kind: str) -> bool:
    """Imports nothing: a caller who holds such an object has loaded its library."""
    return library in sys.modules and isinstance(signals, getattr(sys.modules[library], kind))


def _restored_by(restore: Restore, shot: Shot) -> Shot:
    return replace(shot, samples=GivenSamples(shot.samples.read(slice(None), slice(None)), restore))


def _from_array(signals: Any, time_first: bool | None) -> Shot:
    is_tensor = _is_a(signals, "torch", "Tensor")
    if not is_tensor:
        try:
            signals = np.asanyarray(signals)
        except ValueError as error:
            raise InputError("The channels differ in length. Pad them with NaN.") from error
    if time_first is None:
        _refuse_if_time_first(signals)

    def restore(values: NDArray[Any]) -> Any:
        values = values.T if time_first else values
        if is_tensor:
            return sys.modules["torch"].from_numpy(values).to(signals.device)
        return np.ma.masked_invalid(values, copy=False) if np.ma.isMaskedArray(signals) else values

    return _restored_by(restore, Shot.from_array(signals.T if time_first and signals.ndim == 2 else signals))


def _refuse_if_time_first(signals: Any) -> None:
    """An array with more rows than columns may be either way round, so it is taken only if it looks channel first."""
    if signals.ndim != 2 or signals.shape[0] <= signals.shape[1]:
        return
    rows, columns = signals.shape
    is_far_taller = rows > 8 * columns or (rows > 1024 and rows > 2 * columns)
    if rows > 64 and (is_far_taller or _is_smooth_only_downward(Shot.from_array(signals[:1024, :1024]).read())):
        raise InputError(
            f"The array of shape ({rows}, {columns}) looks like (time, channel). If it is, pass "
            f'`axis_order="time-first"`. If it holds {rows} channels, pass `axis_order="channel-first"`.'
        )


def _is_smooth_only_downward(values: NDArray[Any]) -> bool:
    """In real arrays, neighbouring channels differ at least twice as much as neighbouring instants."""
    values = np.where(np.isfinite(values), values, 0).astype(np.float64)
    down, across = (np.abs(np.diff(values, axis=axis)).mean() for axis in (0, 1))
    return bool(across > max(1.5 * down, 0.3 * np.abs(values - np.median(values)).mean()))


def _from_dataset(dataset: Any, time_first: bool | None) -> Shot:
    """Its one matrix over time, or else its series as the channels."""
    real = {name: array for name, array in dataset.data_vars.items() if array.dtype.kind in "fiu"}
    matrices = [name for name, array in real.items() if array.ndim == 2]
    matrices = [name for name in matrices if _time_coordinates(real[name])] or matrices
    series = {name: array for name, array in real.items() if array.ndim == 1 and _time_coordinates(array)}
    if len(matrices) == 1 and len(series) < 3:
        names, shot = matrices, _from_data_array(dataset[matrices[0]], time_first)
        shot = replace(shot, array=str(matrices[0]))
    elif not matrices and len({array.dims for array in series.values()}) == 1:
        names = list(series)
        shot = _from_data_array(_unpacked(dataset[names]).to_dataarray("channel"), time_first=False)
    else:
        choices = [f"dataset[{name!r}]" for name in matrices[:6]] or ["dataset[[name, name, ...]]"]
        raise InputError(f"The Dataset does not hold exactly one array of channels. Pass {' or '.join(choices)}.")

    def restore(values: NDArray[Any]) -> Any:
        if matrices:
            arrays = [as_given(values, shot)]
        else:
            arrays = [_refilled(_unpacked(dataset[[name]])[name], row) for name, row in zip(names, values, strict=True)]
        return (dataset[names] if values.dtype == bool else dataset).assign(dict(zip(names, arrays, strict=True)))

    return _restored_by(restore, shot)


def _from_data_array(array: Any, time_first: bool | None) -> Shot:
    if array.ndim != 2:
        raise InputError(f"Signals must have a channel and a time dimension, not {array.dims}. Choose with .sel().")
    if _CF_PACKING & array.attrs.keys():
        array = _unpacked(array.to_dataset(name="signals"))["signals"].rename(array.name)
    times = _time_coordinates(array)
    if time_first is None and len(times) == 1:
        time_first = array.dims[0] in times
    elif time_first is None:
        _refuse_if_time_first(array.values)
    channel, time = array.dims[::-1] if time_first else array.dims
    clock = times.get(time, array[time] if time in array.coords else None)
    shot = Shot.from_array(
        array.values.T if time_first else array.values,
        None if clock is None else _seconds(clock.values, clock.name, clock.attrs.get("units")),
        [as_text(name) for name in array[channel].values.tolist()] if channel in array.coords else None,
    )
    return _restored_by(lambda values: _refilled(array, values.T if time_first else values), shot)


def _unpacked(dataset: Any) -> Any:
    """Fill values and scales that CF attributes still declare, applied."""
    return sys.modules["xarray"].decode_cf(dataset, decode_times=False, decode_timedelta=False)


def _refilled(array: Any, values: NDArray[Any]) -> Any:
    """The stored encoding is dropped, as it may have no room for NaN; and a mask has no unit."""
    refilled = array.copy(deep=False, data=values).drop_encoding()
    if values.dtype == bool:
        refilled.attrs = {}
    return refilled


def _time_coordinates(array: Any) -> dict[Any, Any]:
    """For each dimension that runs along time, its coordinate or None."""
    times: dict[Any, Any] = {name: None for name in array.dims if name == "t" or "time" in str(name).lower()}
    for name, coordinate in array.coords.items():
        is_declared = coordinate.attrs.get("axis") == "T" or seconds_per(str(coordinate.attrs.get("units")))
        is_time = seconds_per_step(name) or coordinate.dtype.kind in "mM" or (name in array.dims and is_declared)
        if coordinate.ndim == 1 and (is_time or name in times) and times.get(coordinate.dims[0]) is None:
            times[coordinate.dims[0]] = coordinate
    return times


def _from_frame(frame: Any, time_first: bool | None) -> Shot:
    """Each numeric column is a channel, but for those of the time and the shot."""
    if time_first is False or (time_first is None and _has_channels_in_rows(frame)):
        shot = _from_frame(frame.T, time_first=True)
        return _restored_by(lambda values: as_given(values, shot).T, shot)
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    columns = [frame.iloc[:, at] for at in range(frame.shape[1])]
    shots = next((column for column in levels + columns if names_shots(column.name)), None)
    if shots is not None and shots.nunique() > 1:
        raise InputError(f"The table holds {shots.nunique()} shots. Clean each of frame.groupby({shots.name!r}).")
    # Whole numbers in an index that is not called time are row numbers, with gaps once the table has been filtered.
    clocks = [column for column in levels + columns if _is_time(column)]
    clocks += [level for level in levels if level.dtype.kind == "f"]
    places = [
        at
        for at, column in enumerate(columns)
        if column.dtype.kind in "fiu" and not (_is_time(column) or names_shots(column.name))
    ]
    if mistyped := [column.name for column in columns if _is_mostly_numbers(column)]:
        raise InputError(f"The column {mistyped[0]!r} holds numbers as text. Convert it with pandas.to_numeric.")
    if not places:
        raise InputError("The table has no numeric column that could be a channel.")
    channels = frame.iloc[:, places]
    values = channels.to_numpy()
    shot = Shot.from_array(
        (channels.to_numpy(np.float64, na_value=np.nan) if values.dtype == object else values).T,
        _seconds(clocks[0].to_numpy("M8[ns]" if clocks[0].dtype.kind == "M" else None), clocks[0].name)
        if clocks
        else None,
        ["/".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in channels.columns],
        "" if shots is None or not len(shots) else as_text(shots.tolist()[0]),
    )

    def restore(values: NDArray[Any]) -> Any:
        pandas = sys.modules["pandas"]
        restored = pandas.DataFrame(False, frame.index, frame.columns) if values.dtype == bool else frame.copy()
        restored.isetitem(places, values.T)
        return restored

    return _restored_by(restore, shot)


def _is_time(column: Any) -> bool:
    return column.dtype.kind in "mM" or (column.dtype.kind in "fiu" and seconds_per_step(column.name) is not None)


def _is_mostly_numbers(column: Any) -> bool:
    if column.dtype.kind in "fiubmM" or names_shots(column.name):
        return False
    return bool(
        sys.modules["pandas"].to_numeric(column.iloc[:100].astype(object), errors="coerce").notna().mean() > 0.5
    )


def _has_channels_in_rows(frame: Any) -> bool:
    if _is_time(frame.index) or any(map(seconds_per_step, frame.columns)):
        return False
    if _is_time(frame.columns) or (frame.index.inferred_type == "string" and frame.columns.dtype.kind in "fiu"):
        return True
    if frame.columns.dtype.kind in "fiu" and frame.index.dtype.kind != "f" and frame.shape[1] > max(len(frame), 64):
        raise InputError(
            f"The table of shape {frame.shape} looks like (channel, time). If it is, pass "
            '`axis_order="channel-first"`. If its columns are the channels, pass `axis_order="time-first"`.'
        )
    return False


def _seconds(values: NDArray[Any], name: object, unit: object = None) -> NDArray[np.float64]:
    """Dates count from the first."""
    if values.dtype.kind == "O" and hasattr(values[0], "calendar"):  # CF's dates in other calendars
        values = (values - values[0]).astype("m8[us]")
    if values.dtype.kind in "mM":
        seconds = (values - values[0] if values.dtype.kind == "M" else values) / np.timedelta64(1, "s")
    elif values.dtype.kind not in "fiu":
        raise InputError(f"The time {name!r} must hold numbers or dates, not {values.dtype}.")
    elif (step := seconds_per(str(unit)) if unit else seconds_per_step(name) or 1.0) is None:
        raise InputError(f"The time {name!r} is in {unit!r}, which is no unit of time that is known. Give it in s.")
    else:
        seconds = values.astype(np.float64) * step
    if not (in_order := np.diff(seconds) >= 0).all():
        raise InputError(
            f"The time steps back or is absent at position {in_order.argmin() + 1}. Sort by it, and drop such rows."
        )
    return seconds
