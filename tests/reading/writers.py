"""One shot in each layout, written by the library that laboratories use for it.

`WRITERS[name](folder, signals, time_s, names)` returns the path to read. Those in `KEEP_NAMES` store the names.
"""

import warnings

import h5py
import numpy as np

WRITERS = {}
KEEP_NAMES = set()


def writer(file_name, keeps_names=True):
    def register(write):
        def into(folder, signals, time_s, names):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                write(folder / file_name, signals, np.asarray(time_s), list(names))
            return folder / file_name

        WRITERS[write.__name__] = into
        if keeps_names:
            KEEP_NAMES.add(write.__name__)
        return write

    return register


@writer("plain.h5")
def plain(path, signals, time, names):
    with h5py.File(path, "w") as file:
        file.update(signals=signals, time=time, channels=names)


@writer("time_first.h5")
def time_first(path, signals, time, names):
    with h5py.File(path, "w") as file:
        stored = file.create_dataset("ece/Trad", data=signals.T, dtype=signals.dtype.newbyteorder(">"), compression=1)
        file["ece/tb"], file["ece/names"] = time * 1e3, names
        file["ece/tb"].attrs["units"] = "ms"
        file["ece/tb"].make_scale()
        stored.dims[0].attach_scale(file["ece/tb"])


@writer("zstd.h5")
def zstd(path, signals, time, names):
    import hdf5plugin

    with h5py.File(path, "w") as file:
        file.create_dataset("signals", data=signals, **hdf5plugin.Zstd())
        file.update(time=time, channels=names)


@writer("datasets.h5", keeps_names=False)
def dataset_per_channel(path, signals, time, names):
    with h5py.File(path, "w") as file:
        file.update({f"ch{number}": signal for number, signal in enumerate(signals, 1)}, time_us=time * 1e6)


@writer("groups.h5", keeps_names=False)
def group_per_channel(path, signals, time, names):
    with h5py.File(path, "w") as file:
        for number, signal in enumerate(signals, 1):
            group = file.create_group(f"tecef{number}")
            group.update(xdata=time * 1e3, zdata=signal)
            group["xdata"].attrs["xunits"] = "ms"


@writer("jddb.hdf5", keeps_names=False)
def jddb(path, signals, time, names):
    with h5py.File(path, "w") as file:
        for tag, signal in [("ip", signals[0]), *((f"sxr_cb_{at:03}", signal) for at, signal in enumerate(signals))]:
            file[f"data/{tag}"] = signal
            file[f"data/{tag}"].attrs.update(SampleRate=(len(time) - 1) / (time[-1] - time[0]), StartTime=time[0])


def _dataset(signals, time, names):
    import xarray

    coords = {"time": ("time", time, {"units": "s"}), "chord": np.array(names, dtype=object)}
    return xarray.Dataset({"brightness": (("chord", "time"), signals), "ip": ("time", signals[0])}, coords)


@writer("shot.nc")
def netcdf(path, signals, time, names):
    _dataset(signals, time, names).transpose().to_netcdf(path, encoding={"brightness": {"_FillValue": -9999.0}})


@writer("2.zarr")
def zarr_2(path, signals, time, names):
    encoding = {"brightness": {"_FillValue": -9999.0}}
    _dataset(signals, time, names).to_zarr(path, group="sxr", zarr_format=2, encoding=encoding)


@writer("3.zarr")
def zarr_3(path, signals, time, names):
    encoding = {"brightness": {"_FillValue": -9999.0}}
    _dataset(signals, time, names).transpose().to_zarr(path, group="sxr", zarr_format=3, encoding=encoding)


@writer("v5.mat")
def matlab_v5(path, signals, time, names):
    from scipy.io import savemat

    savemat(path, {"ece": {"te": signals, "t": time, "names": np.array(names, dtype=object)}}, do_compression=True)


@writer("v73.mat")
def matlab_v73(path, signals, time, names):
    import hdf5storage

    hdf5storage.savemat(str(path), {"te": signals, "t": time, "names": names}, store_python_metadata=False)


@writer("frame.h5")
def pandas_fixed(path, signals, time, names):
    import pandas

    pandas.DataFrame(signals.T, index=time, columns=names).to_hdf(path, key="ece")


@writer("shot.npz")
def npz(path, signals, time, names):
    np.savez(path, data=signals, t=time, names=names)


@writer("compressed.npz")
def npz_compressed(path, signals, time, names):
    np.savez_compressed(path, data=signals.T, t=time, names=names)


def put_ids(path, *filled):
    import imas

    with imas.DBEntry(str(path) if path.suffix == ".nc" else f"imas:hdf5?path={path}", "w") as entry:
        for ids in filled:
            entry.put(ids)
    return path


def new_ids(name, time=None):
    """An IDS with one time, or without `time` one for each signal."""
    import imas

    ids = imas.IDSFactory().new(name)
    ids.ids_properties.homogeneous_time = int(time is not None)
    if time is not None:
        ids.time = time
    return ids


@writer("imas")
def imas_hdf5(path, signals, time, names):
    ids = new_ids("magnetics")
    ids.b_field_pol_probe.resize(len(names))
    for probe, signal, name in zip(ids.b_field_pol_probe, signals, names, strict=True):
        probe.name, probe.field.data, probe.field.time = name, signal.astype(float), time
    put_ids(path, ids)


@writer("imas.nc")
def imas_netcdf(path, signals, time, names):
    ids = new_ids("polarimeter", time)
    ids.channel.resize(len(names))
    for channel, signal, name in zip(ids.channel, signals, names, strict=True):
        channel.name, channel.faraday_angle.data = name, signal.astype(float)
    put_ids(path, ids)


def new_ods(content):
    import omas

    ods = omas.ODS()
    for location, value in content.items():
        ods[location] = value
    return ods


@writer("omas.h5", keeps_names=False)
def omas_hdf5(path, signals, time, names):
    channels = {f"bolometer.channel.{at}.power.data": signal.astype(float) for at, signal in enumerate(signals)}
    new_ods({"bolometer.time": time, **channels}).save(str(path))
