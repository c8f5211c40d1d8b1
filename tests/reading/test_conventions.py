"""The field's formats, in more forms than the round trips write."""

import re
import struct
import sys
import warnings
import weakref

import numpy as np
import pytest

from tdgs_pipeline.core.errors import InputError, TdgsWarning
from tdgs_pipeline.reading.formats import imas, npz, unpacked
from tdgs_pipeline.reading.tree import groups_above
from tests.reading.files import TIME, arrays, assert_its_machine_file_reads_it, noise, only_shot, times
from tests.reading.writers import WRITERS, new_ids, new_ods, put_ids

SIGNALS = noise(4, 200).astype(float)


@pytest.fixture(autouse=True)
def _quiet_writers():
    """Only our own warnings fail these tests."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", module="tdgs_pipeline|tests")
        yield


@pytest.mark.parametrize("name", ["west/3/54178/0", "54178.nc"])
def test_an_imas_entry_with_several_diagnostics(tmp_path, name):
    magnetics, sxr, bolometer, coils = (
        new_ids(kind, TIME) for kind in ("magnetics", "soft_x_rays", "bolometer", "pf_active")
    )
    for structures in (magnetics.flux_loop, magnetics.ip, sxr.channel, coils.coil):
        structures.resize(4)
    bolometer.camera.resize(2)
    bolometer.camera[0].channel.resize(4)
    bolometer.camera[1].channel.resize(3)
    for row, signal in enumerate(SIGNALS):
        magnetics.ip[row].data = coils.coil[row].current.data = signal
        sxr.channel[row].energy_band.resize(2)
        sxr.channel[row].brightness.data = np.array([signal, -signal])
        bolometer.camera[0].channel[row].power.data = signal
        if row < 3:
            magnetics.flux_loop[row].flux.data = bolometer.camera[1].channel[row].power.data = signal
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)

    found = arrays(put_ids(tmp_path / name, magnetics, sxr, bolometer, coils))

    expected = {
        "/bolometer/camera/0/channel/*/power/data": SIGNALS,
        "/bolometer/camera/1/channel/*/power/data": SIGNALS[:3],
        "/magnetics/flux_loop/*/flux/data": np.r_[SIGNALS[:3], np.full((1, 200), np.nan)],
        "/soft_x_rays/channel/*/brightness/band_0/data": SIGNALS,
        "/soft_x_rays/channel/*/brightness/band_1/data": -SIGNALS,
    }
    np.testing.assert_equal({array: shot.read() for array, shot in found.items()}, expected)
    assert {(shot.id, shot.channels[0], shot.time_at(0)) for shot in found.values()} == {("54178", "1", 0.1)}
    assert_its_machine_file_reads_it(tmp_path / name, tmp_path)


@pytest.mark.parametrize("name", ["ods.h5", "ods.nc"])
def test_omas(tmp_path, name):
    content = {"dataset_description.data_entry.pulse": 39915, "soft_x_rays.time": TIME, "pf_active.time": TIME}
    for row, signal in enumerate(SIGNALS):
        content[f"pf_active.coil.{row}.current.data"] = signal
        content[f"soft_x_rays.channel.{row}.identifier"] = f"X{row}"
        if row != 2:
            content[f"soft_x_rays.channel.{row}.brightness.data"] = signal[None]
    new_ods(content).save(str(tmp_path / name))

    shot = only_shot(tmp_path / name)

    assert (shot.id, shot.channels) == ("39915", ("X0", "X1", "X2", "X3"))
    np.testing.assert_array_equal(shot.read(), np.where(np.arange(4)[:, None] == 2, np.nan, SIGNALS))


@pytest.mark.parametrize("version", ["5", "7.3"])
def test_matlab_struct_arrays_cells_and_char_matrices(tmp_path, version):
    import hdf5storage

    probes = np.zeros(4, dtype=[("name", object), ("t", object), ("y", object)])
    cells = np.empty(4, dtype=object)
    for row, signal in enumerate(SIGNALS):
        probes[row], cells[row] = (f"P{row}", TIME, signal), signal
    content = {"probes": probes, "loops": {"flux": cells, "time": TIME, "labels": np.array(list("wxyz"), dtype=object)}}
    hdf5storage.savemat(str(tmp_path / "a.mat"), content, fmt=version, store_python_metadata=False)

    found = arrays(tmp_path / "a.mat")

    assert {name: shot.channels for name, shot in found.items()} == {
        "/loops/flux/*": tuple("wxyz"),
        "/probes/*/y": ("P0", "P1", "P2", "P3"),
    }
    np.testing.assert_equal([shot.read() for shot in found.values()], [SIGNALS, SIGNALS])


@pytest.mark.parametrize("form", ["time column", "durations", "dates", "date column", "mixed", "transposed", "blosc"])
def test_pandas_frames(tmp_path, form):
    import pandas as pd

    names = ["c1", "c2", "c3", "c4"]
    frame = pd.DataFrame(SIGNALS.round(2).T.astype("f4").astype("f8"), index=TIME - 0.1, columns=names)
    durations = pd.to_timedelta(np.arange(200), unit="ms")
    stored = {
        "time column": frame.reset_index(drop=True).assign(time_ms=np.arange(200)),
        "durations": frame.set_index(durations),
        "dates": frame.set_index(pd.Timestamp("2024-05-01", tz="Europe/Paris") + durations),
        "date column": frame.reset_index(drop=True).assign(when=pd.Timestamp("2024-05-01") + durations),
        "mixed": frame.astype({"c2": "f4"}).assign(ip=1.0, ne=2.0, c1_err=0.1, note="text"),
        "transposed": frame.T,
        "blosc": frame,
    }[form]
    stored.to_hdf(tmp_path / "a.h5", key="ece", **{"complib": "blosc", "complevel": 5} if form == "blosc" else {})

    shot = only_shot(tmp_path / "a.h5")

    assert shot.channels == tuple(names)
    np.testing.assert_array_equal(shot.read(), frame.to_numpy().T)
    np.testing.assert_allclose(times(shot), TIME - 0.1, atol=1e-9)
    assert_its_machine_file_reads_it(tmp_path / "a.h5", tmp_path)


def test_netcdf_dimensions_settle_a_square_and_coordinates_are_no_signals(tmp_path):
    import xarray

    values = noise(200, 200).round(2)
    dataset = xarray.Dataset(
        {"te": (("tau", "chord"), values)},
        {"tau": ("tau", TIME * 1e3, {"units": "ms"}), "where": (("tau", "chord"), values + 1)},
    )
    dataset.to_netcdf(tmp_path / "a.nc", encoding={"te": {"dtype": "i2", "scale_factor": 0.01, "_FillValue": -32768}})

    shot = only_shot(tmp_path / "a.nc")

    np.testing.assert_allclose(shot.read(), values.T, atol=1e-6)
    np.testing.assert_allclose(times(shot), TIME)


@pytest.mark.parametrize("order", "CF")
def test_a_large_npz_member_is_read_in_place(tmp_path, monkeypatch, order):
    monkeypatch.setattr(npz, "LARGE_BYTES", 0)
    monkeypatch.delattr(npz.npy, "read_array")
    np.savez(tmp_path / "a.npz", np.asarray(SIGNALS, order=order), TIME)

    with pytest.warns(TdgsWarning, match="arr_1, which rises evenly"):
        shot = only_shot(tmp_path / "a.npz")

    np.testing.assert_array_equal(shot.read(slice(1, 3), slice(5, 50)), SIGNALS[1:3, 5:50])
    np.testing.assert_array_equal(times(shot), TIME)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    path = WRITERS["zarr_3"](tmp_path, SIGNALS, TIME, "abcd")
    monkeypatch.setitem(sys.modules, "zarr", None)

    with pytest.raises(InputError, match=r"tdgs-pipeline\[zarr\]"):
        arrays(path)


def test_a_frame_with_several_diagnostics_is_an_array_for_each(tmp_path):
    import pandas as pd

    names = [f"{diagnostic}{number}" for number in (1, 2, 3) for diagnostic in ("ece", "sxr")]
    values = noise(200, 6)
    pd.DataFrame(values, TIME, names).to_hdf(tmp_path / "frame.h5", key="df")

    found = arrays(tmp_path / "frame.h5")

    assert list(found) == ["/df:ece*", "/df:sxr*"]
    np.testing.assert_array_equal(found["/df:sxr*"].read(), values.T[1::2])
    assert_its_machine_file_reads_it(tmp_path / "frame.h5", tmp_path)


def test_a_variable_may_end_before_its_unlimited_dimension(tmp_path):
    import netCDF4

    with netCDF4.Dataset(tmp_path / "shot.nc", "w") as file:
        file.createDimension("time", None)
        file.createDimension("channel", 4)
        file.createVariable("time", "f8", ("time",))[:] = TIME
        file.createVariable("ece", "f4", ("time", "channel"))[:150] = noise(150, 4)

    shot = only_shot(tmp_path / "shot.nc")

    np.testing.assert_array_equal(shot.read(), noise(150, 4).T)
    np.testing.assert_array_equal(times(shot), TIME[:150])


@pytest.mark.parametrize(
    ("dtype", "fill", "attrs"),
    [
        ("f4", False, {}),
        ("i2", False, {}),
        ("i2", None, {"_Unsigned": "true", "scale_factor": 1e-3}),
        ("i2", -1, {"_Unsigned": "true", "scale_factor": 1e-3}),
        ("i2", 0, {}),
        ("f4", None, {"valid_range": np.float32([10, 50])}),
        ("i2", None, {"valid_max": np.int16(500), "scale_factor": 0.1}),
    ],
)
def test_netcdf_values_are_those_of_its_own_library(tmp_path, dtype, fill, attrs):
    import netCDF4

    values = np.ma.array(np.random.default_rng(0).uniform(0, 60, (4, 200)))
    values[2, 100] = values[2, 100] if "_Unsigned" in attrs and not fill else np.ma.masked
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        dims = [file.createDimension(*dim).name for dim in (("channel", 4), ("time", 200))]
        file.createVariable("time", "f8", "time")[:] = TIME
        file.createVariable("te", dtype, dims, fill_value=fill).setncatts(attrs)
        file["te"][:] = values
        expected = file["te"][:].astype(float).filled(np.nan)

    np.testing.assert_allclose(only_shot(tmp_path / "a.nc").read(), expected)


def test_an_index_of_row_numbers_with_gaps_is_no_time(tmp_path):
    import pandas as pd

    frame = pd.DataFrame(SIGNALS.T).add_prefix("c").assign(time=TIME).query("c0 > -1")
    frame.to_hdf(tmp_path / "a.h5", key="ece")

    shot = only_shot(tmp_path / "a.h5")

    assert len(shot.channels) == 4
    np.testing.assert_array_equal(times(shot), frame["time"])


@pytest.mark.parametrize("version", ["5", "7.3"])
def test_matlab_versions_agree_on_axes_and_logicals(tmp_path, version):
    import hdf5storage

    content = {"te": SIGNALS, "image": SIGNALS.reshape(2, 2, 200), "t": TIME, "lit": SIGNALS > 0}
    hdf5storage.savemat(str(tmp_path / "a.mat"), content, fmt=version, store_python_metadata=False)

    with pytest.warns(TdgsWarning, match="could be signals: /image [^/]*$"):
        assert list(arrays(tmp_path / "a.mat")) == ["/te"]
    for name in ("te", "image"):
        shot = only_shot(tmp_path / "a.mat", signals=name, axis_order="channel-first")
        np.testing.assert_array_equal(shot.read(), SIGNALS)


def test_matlab_objects_do_not_spoil_their_file(tmp_path):
    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    def string_object(name):
        reference = element(6, struct.pack("<II", 13, 0)) + element(5, struct.pack("<ii", 1, 1)) + element(1, b"")
        names = b"".join(element(1, text) for text in (name, b"MCOS", b"string"))
        return element(
            14, element(6, struct.pack("<II", 17, 0)) + names + element(14, reference + element(6, bytes(4)))
        )

    path = WRITERS["matlab_v5"](tmp_path, SIGNALS, TIME, "abcd")
    path.write_bytes(path.read_bytes() + string_object(b"who") + string_object(b"why"))

    with pytest.warns(TdgsWarning, match="/wh. is a MATLAB object"):
        np.testing.assert_array_equal(only_shot(path).read(), SIGNALS)


@pytest.mark.parametrize("layout", ["matlab_v5", "npz_compressed"])
def test_open_files_do_not_all_stay_in_memory(tmp_path, monkeypatch, layout):
    monkeypatch.setattr(unpacked, "KEPT_BYTES", 0)
    (tmp_path / "b").mkdir()
    first = only_shot(WRITERS[layout](tmp_path, SIGNALS, TIME, "abcd"))
    block = first.read()
    while isinstance(block.base, np.ndarray):
        block = block.base
    held = weakref.ref(block)
    del block

    only_shot(WRITERS[layout](tmp_path / "b", -SIGNALS, TIME, "abcd")).read()

    assert held() is None
    np.testing.assert_array_equal(first.read(), SIGNALS)


def test_what_imas_measures_is_in_the_data_dictionary_and_has_its_time_where_we_look():
    from imas.dd_zip import dd_etree

    fields = {}
    for version in ("3.42.0", "4.1.1"):
        for ids in dd_etree(version).iterfind("IDS"):
            if ids.get("name") in imas.DIAGNOSTICS:
                fields |= {f"{ids.get('name')}/{field.get('path')}": field for field in ids.iter("field")}

    for channel, quantities in imas.MEASURED.items():
        assert fields[re.sub("/[*#]", "", channel)].get("data_type") == "struct_array"
        for path in (re.sub("/[*#]", "", f"{channel}/{quantity}") for quantity in quantities.split()):
            path += "/data" * (f"{path}/data" in fields)
            field = fields[path]
            declared = re.sub(r"\(i\d\)", "", field.get(f"coordinate{field.get('data_type')[4]}"))
            nearest = (f"{group[1:]}/{name}" for group in groups_above(f"/{path}") for name in imas.TIME_NAMES)
            assert next(filter(fields.__contains__, nearest)).partition("/")[2] == declared.lstrip("/"), path


@pytest.mark.parametrize("name", ["entry", "entry.nc"])
def test_imas_channels_are_those_of_the_dictionary(tmp_path, name):
    neutrons, sxr = new_ids("neutron_diagnostic", TIME), new_ids("soft_x_rays", TIME)
    neutrons.detector.resize(4)
    sxr.channel.resize(4)
    for row, (detector, channel) in enumerate(zip(neutrons.detector, sxr.channel, strict=True)):
        detector.mode.resize(5)
        detector.mode[0].neutron_flux, detector.mode[0].counting.time = SIGNALS[row], TIME + 5
        detector.supply_high_voltage.voltage_set.data = TIME * 0
        channel.energy_band.resize(2 if row else 1)
        channel.brightness.data = np.tile(SIGNALS[row], (len(channel.energy_band), 1))

    found = arrays(put_ids(tmp_path / name, neutrons, sxr))

    assert {name: (shot.channels, shot.time_at(0)) for name, shot in found.items()} == {
        "/neutron_diagnostic/detector/*/mode/0/neutron_flux": (tuple("1234"), 0.1),
        "/soft_x_rays/channel/*/brightness/band_0/data": (tuple("1234"), 0.1),
        "/soft_x_rays/channel/*/brightness/band_1/data": (tuple("234"), 0.1),
    }
