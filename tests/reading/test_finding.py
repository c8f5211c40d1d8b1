"""HDF5 as people write it."""

import h5py
import numpy as np
import pytest

from tdgs_pipeline.core.errors import InputError, TdgsWarning
from tdgs_pipeline.reading.encoding import decoded
from tdgs_pipeline.reading.tree import Node
from tests.reading.files import TIME, arrays, assert_its_machine_file_reads_it, hdf5, noise, only_shot, plain, times

SIGNALS = noise(5, 200)
SCALES = np.arange(1, 6) / 8
DECOY_NAMES = """te_err dataError Teerr sigma uncertainty quality_flag mask R rho_tor_norm r_resonance frequency snr
calibration geometry/anything equilibrium/q pf_active/voltage coil_currents pf_coils/voltage power_nbi line_of_sight
dte freq_ghz psi_n delta_te te_sig te_errup plasma_contour te_fit chi2 voltage_set ece_gain probe_r sensor_positions"""


def series(pattern, count=5, **attrs):
    return {pattern.format(number): (noise(200, seed=number), attrs) for number in range(1, count + 1)}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "shot_99.h5"


@pytest.mark.parametrize(
    "content",
    [
        {"t": (TIME * 1e3, {"units": "msec"})},
        {"Time": (TIME * 1e6, {"Unit": "[\N{GREEK SMALL LETTER MU}s]"})},
        {"time": ((TIME * 1e9).round().astype(np.int64), {"units": "nanoseconds since 2024-01-01"})},
        {"time_ms": TIME * 1e3},
        {"time": (TIME / 3600, {"units": "h"})},
        {"time": (TIME / 60, {"units": "minute since 2024-01-01 00:00 (UTC)"})},
        {"time": (TIME * 10, {"units": "0.1 s"})},
        {"ece": (SIGNALS, {"fs": 1000}), "time": TIME * 1e3},
        {"ece": (SIGNALS, {"fs": 1, "fs_units": "kHz", "t0": 0.1}), "names": list("abcde")},
        {"ece": (SIGNALS, {"fs": 1000, "t0": 0.1}), "names": list("abcde"), "ip_reference": TIME * 7},
        {"ece": (SIGNALS, {"time_units": "ms"}), "time": TIME * 1e3},
        {"ece": (SIGNALS, {"fs": 1000, "t0": 0.1, "axes": "channel x time"}), "time": TIME[:50]},
        {"time": TIME * 1e3, "time_unit": "ms"},
        {"time": TIME[:, None]},
        {"time": np.tile(TIME, (5, 1))},
        {"axes/time": TIME},
        {"Zeit": TIME},
        {"time": (TIME * 1e3, {"long_name": "Time (ms)"})},
        {"time": (np.arange(200), {"scale": 1e-3, "offset": 0.1})},
        {"timebases/ece": TIME * 1e3, "timebases/sxr": TIME, "timebases": (None, {"units": "ms"})},
        {"dim/1": TIME, "dim/2": np.arange(5.0)},
        {"ece": (SIGNALS, {"fs": "1 kS/s", "t0": 0.1}), "sxr_time": TIME + 3, "names": list("abcde")},
        {"time": TIME + 1, "ece_time": TIME, "sxr_time": TIME + 2},
        {"ece": (SIGNALS, {"sample_rate": 1000, "start_time": 0.1, "dims": "channel, time"})},
        {"ece": (SIGNALS, {"fs_kHz": 1, "t0_ms": 100, "names": list("abcde")})},
        {"meta": (None, {"dt": "1 ms", "tStart": 0.1}), "names": list("abcde")},
        {"ece_fs": 1000.0, "sxr_fs": 5.0, "t0": 0.1, "names": list("abcde")},
    ],
)
@pytest.mark.filterwarnings("ignore:.*rises evenly")
def test_time_is_found_and_put_in_seconds(path, content):
    shot = only_shot(hdf5(path, {"ece": SIGNALS} | content))

    np.testing.assert_allclose(times(shot), TIME)
    np.testing.assert_array_equal(shot.read(), SIGNALS)
    assert_its_machine_file_reads_it(path, path.parent)


@pytest.mark.parametrize(
    "decoy",
    [
        *({name: noise(5, 200)} for name in DECOY_NAMES.split()),
        {"ts_r": noise(5, 200), "ts_z": noise(5, 200), "ts_phi": noise(5, 200)},
        {"where": (noise(5, 200), {"units": "m"})},
        {"used": np.ones((5, 200), bool)},
        {"spectrum": noise(5, 200) * 1j},
        {"camera": noise(200, 8, 8)},
        {"chords": noise(5, 4)},
        {"maps/response": noise(5, 900)},
        series("PF{}"),
        series("i_coil_{}"),
        series("coil{}", units="kA"),
        series("ece{}_err"),
        series("gas_valve_{}"),
        series("fcoil{}"),
        series("gyrotron{}"),
        series("te_err/ch{}"),
        series("vloop{}", count=2),
        {"ip": noise(200), "bt": noise(200), "ne": noise(200)},
    ],
    ids=lambda decoy: next(iter(decoy)),
)
@pytest.mark.filterwarnings("ignore:.*could be signals")
def test_what_is_no_signal_is_not_judged(path, decoy):
    assert list(arrays(hdf5(path, {"te": SIGNALS, "time": TIME} | decoy))) == ["/te"]


@pytest.mark.parametrize(
    "name",
    [
        "T",
        "t_e",
        "X",
        "z",
        "time_traces",
        "faraday_angle",
        "angle",
        "phi",
        "phase",
        "data_set",
        "te_high_gain",
        "mirnov_coils",
        "good_shots/te",
        "b_r",
        "n",
        "te_calibrated",
        "z_eff",
        "gas_puff_imaging",
    ],
)
def test_signals_with_misleading_names_are_judged(path, name):
    assert list(arrays(hdf5(path, {name: SIGNALS, "t": TIME}))) == [f"/{name}"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (series("ece{}") | series("sxr{}", 3), {"/ece*": 5, "/sxr*": 3}),
        (series("cam1_ch{}") | series("cam2_ch{}") | series("cam3_ch{}"), {f"/cam{n}_ch*": 5 for n in (1, 2, 3)}),
        (series("los_{}") | series("B_t_{}"), {"/los_*": 5, "/B_t_*": 5}),
        (series("probe{}_v2"), {"/probe*_v2": 5}),
        (series("ECEI_L010{}/data"), {"/ECEI_L*/data": 5}),
        (series("ch{}/raw") | series("ch{}/te") | series("ch{}/te_error"), {"/ch*/raw": 5, "/ch*/te": 5}),
        (
            series("T{}") | series("phi{}", units="V") | series("mirnov_coil{}"),
            {"/T*": 5, "/phi*": 5, "/mirnov_coil*": 5},
        ),
        (series("ch{}") | {"ch6": np.zeros(0)} | series("471{}/ne"), {"/ch*": 6}),
        (series("a{}") | series("1/b{}") | series("2/b{}") | series("{}/ne", 2), {"/a*": 5, "/1/b*": 5, "/2/b*": 5}),
        (series("ch{}/sig") | {f"ch{n}/ends": noise(2, 3) for n in range(1, 6)}, {"/ch*/sig": 5}),
        (series("ch{}") | series("tcv/8500{}/ne"), {"/ch*": 5}),
        (series("channels/8500{}/ne"), {"/channels/*/ne": 5}),
        ({f"ch{n}": np.c_[TIME, noise(200)] for n in (1, 2, 3)}, {"/ch*/data": 3}),
    ],
)
def test_series_that_differ_in_one_number_are_an_array(path, content, expected):
    found = arrays(hdf5(path, {"time": TIME} | content))

    assert {name: shot.samples.shape for name, shot in found.items()} == {k: (n, 200) for k, n in expected.items()}
    assert_its_machine_file_reads_it(path, path.parent)


def test_channels_follow_their_numbers_and_each_has_its_own_time(path):
    own_times = {f"t{n}": TIME for n in range(1, 12)}
    shot = only_shot(hdf5(path, series("ch{}", 11) | own_times))

    assert shot.channels == tuple(f"ch{n}" for n in range(1, 12))
    np.testing.assert_array_equal(shot.read()[9], noise(200, seed=10))
    assert_its_machine_file_reads_it(path, path.parent)


def test_a_table_of_columns(path):
    table = np.rec.fromarrays([TIME, *SIGNALS], names=["time", *(f"ch{n}" for n in range(5))])

    np.testing.assert_array_equal(only_shot(hdf5(path, {"log": table})).read(), SIGNALS)


def test_a_first_column_of_times_is_no_channel(path):
    with pytest.warns(TdgsWarning, match="which axis|first column"):
        shot = only_shot(hdf5(path, {"dump": np.c_[TIME, SIGNALS.T]}))

    np.testing.assert_array_equal(shot.read(), SIGNALS)
    np.testing.assert_array_equal(times(shot), TIME)
    assert_its_machine_file_reads_it(path, path.parent)


def test_integers_are_unpacked_and_their_fill_value_is_nan(path):
    counts = np.arange(1000, dtype=">i2").reshape(200, 5)
    attrs = {"scale": [1, 2, 3, 4, 5], "offset": 0.5, "_FillValue": 7}

    values = only_shot(hdf5(path, {"adc": (counts, attrs), "time": TIME})).read()

    expected = np.where(counts == 7, np.nan, counts * np.arange(1, 6) + 0.5)
    np.testing.assert_array_equal(values, expected.T)


@pytest.mark.parametrize(
    "packing",
    [
        {"adc/scales": SCALES, "adc/offset": 0.5},
        {"adc": (None, {"scale": SCALES, "offset": 0.5})},
        {f"adc/ch{row}": (None, {"gain": scale, "offset": 0.5}) for row, scale in enumerate(SCALES)},
    ],
)
def test_each_series_of_integers_gets_its_own_scale(path, packing):
    counts = (SIGNALS * 1000).astype(np.int16)
    content = {f"adc/ch{row}/raw": line for row, line in enumerate(counts)}

    values = only_shot(hdf5(path, content | packing | {"time": TIME})).read()

    np.testing.assert_array_equal(values, counts * SCALES[:, None] + 0.5)


def test_a_rate_in_the_root_does_not_make_short_lists_signals(path):
    lists = {f"k{number}": noise(5) for number in range(4)} | {"ends": noise(5, 4)}

    assert list(arrays(hdf5(path, series("ch{}") | lists, fs=1000))) == ["/ch*"]


def test_a_rate_in_the_root_does_not_make_positions_signals(path):
    with pytest.warns(TdgsWarning, match="could be signals: /sensors"):
        assert list(arrays(hdf5(path, series("ch{}") | {"sensors": noise(64, 3)}, fs=1000))) == ["/ch*"]


def test_unnamed_times_of_channels_are_no_array(path):
    shot = only_shot(hdf5(path, series("ch{}/data") | {f"ch{number}/dim0": TIME for number in range(1, 6)}))

    np.testing.assert_array_equal(times(shot), TIME)


def test_rows_of_variable_length_are_channels(path):
    with h5py.File(path, "w") as file:
        for name, rows in (("ece", SIGNALS), ("time", [TIME] * 5)):
            ragged = file.create_dataset(name, (5,), h5py.vlen_dtype(rows[0].dtype))
            for row, length in enumerate((200, 150, 200, 0, 200)):
                ragged[row] = rows[row][:length]
    expected = SIGNALS.copy()
    expected[1, 150:] = expected[3] = np.nan

    shot = only_shot(path)

    np.testing.assert_array_equal(shot.read(), expected)
    np.testing.assert_array_equal(times(shot), TIME)


def test_a_plain_block_is_the_stored_one():
    node = decoded(Node.holding("/ece", SIGNALS))

    assert np.shares_memory(node[1:3], SIGNALS)


@pytest.mark.parametrize(
    ("dtype", "fill", "attrs", "root"),
    [("f8", -9e40, {}, {}), ("f4", 1e30, {"missing_value": 1e30}, {}), ("f4", -9999, {}, {"fill_value": -9999})],
)
def test_fill_values_are_nan_and_large_values_are_kept(path, dtype, fill, attrs, root):
    stored = (SIGNALS * 1e20).astype(dtype)
    stored[2, 150:] = fill

    values = only_shot(hdf5(path, {"ne": (stored, attrs), "time": TIME}, **root)).read()

    np.testing.assert_array_equal(values, np.where(stored == stored[2, -1], np.nan, stored))


def test_a_padded_time_ends_the_record(path):
    shot = only_shot(hdf5(path, {"ece": SIGNALS, "time": np.where(np.arange(200) < 150, TIME, np.nan)}))

    np.testing.assert_array_equal(shot.read(), SIGNALS[:, :150])


def test_a_link_to_an_array_is_not_judged_twice(path):
    assert len(arrays(plain(path, again=h5py.SoftLink("/signals"), loop=h5py.SoftLink("/")))) == 1


@pytest.mark.parametrize(
    ("array", "more", "expected"),
    [
        ("ece", {}, "99"),
        ("ece", {"info/shotNumber": 4711.0}, "4711"),
        ("camera1/data", {}, "99"),
        ("4712/camera1/data", {"shot": 4711}, "4712"),
        ("shots/7/ece", {}, "7"),
        ("d3d_170001/ece", {}, "170001"),
        ("shot_12", {}, "12"),
        ("shot_12/ece", {"shot_12/pulse": "A-12"}, "A-12"),
    ],
)
def test_shot_ids(path, array, more, expected):
    assert only_shot(hdf5(path, {array: SIGNALS, "time": TIME} | more)).id == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("85166/bolo.h5", "85166"),
        ("85166/raw/sxr_cam2.h5", "85166"),
        ("shot_12/cam2.h5", "12"),
        ("85166_v2.h5", "85166"),
        ("12_v2.h5", "12"),
        ("85166_20240131_cam2.h5", "85166"),
        ("shot12_5000Hz.h5", "12"),
        ("20180920.017.h5", "20180920.017"),
        ("20250312.9.h5", "20250312.9"),
        ("shot_20250312.10.h5", "20250312.10"),
        ("85166_20250312.2.h5", "85166"),
        ("2024/ece_12.h5", "12"),
        ("85000/85166.h5", "85166"),
        ("ece.h5", "ece"),
    ],
)
def test_shot_ids_from_paths(tmp_path, name, expected):
    assert only_shot(plain(tmp_path / name)).id == expected


@pytest.mark.filterwarnings("ignore:.*which axis")
@pytest.mark.parametrize("form", ["matrix", "T{}", "ch{}"])
def test_a_channel_that_ramps_is_no_time(path, form):
    signals = np.vstack([np.linspace(0, 50, 200), SIGNALS])
    content = {"flux": signals} if form == "matrix" else {form.format(n): row for n, row in enumerate(signals, 1)}

    shot = only_shot(hdf5(path, content, sample_rate=1000, start_time=0.1))

    np.testing.assert_array_equal(shot.read(), signals)
    np.testing.assert_allclose(times(shot), TIME)


@pytest.mark.filterwarnings("ignore:.*which axis")
@pytest.mark.parametrize("more", [{"time": TIME}, {"fs": 1000, "channels": list("abcde")}, {"fs": 1000}])
def test_signals_may_be_time_first(path, more):
    np.testing.assert_array_equal(only_shot(hdf5(path, {"signals": SIGNALS.T} | more)).read(), SIGNALS)


def test_a_step_back_at_a_join_keeps_every_sample(path):
    time = np.r_[TIME[:100], TIME[95:195]]

    with pytest.warns(TdgsWarning, match="steps back"):
        shot = only_shot(hdf5(path, {"ece": SIGNALS, "time": time}))

    np.testing.assert_array_equal(shot.read(), SIGNALS)
    np.testing.assert_array_equal(np.delete(times(shot), range(100, 105)), np.delete(time, range(100, 105)))
    assert (np.diff(times(shot)) > 0).all()


def test_names_lose_their_padding(path):
    assert only_shot(plain(path, np.array([b" a", b"b  ", b"c\0x"]))).channels == tuple("abc")


def test_each_array_of_a_group_finds_its_own_time(path):
    content = {
        f"{name}{end}": value
        for at, name in enumerate(["qa", "qb"])
        for end, value in (("", SIGNALS), ("_time", TIME + at))
    }

    assert [shot.time_at(0) for shot in arrays(hdf5(path, content)).values()] == [0.1, 1.1]


def test_the_plain_layout_settles_a_square_and_allows_one_channel(path):
    np.testing.assert_array_equal(
        only_shot(hdf5(path, {"signals": noise(200, 200), "time": TIME})).read(), noise(200, 200)
    )
    assert only_shot(plain(path, ["only"])).channels == ("only",)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"ece": noise(200, 200), "time": TIME}, "ambiguous.*axis_order="),
        ({"ece": noise(40, 60)}, "ambiguous.*axis_order="),
        ({"ece": SIGNALS, "time": TIME[:190]}, "/ece has 200 samples but /time has 190"),
        ({"a/x": SIGNALS, "a/time": TIME, "b/x": SIGNALS, "b/time": TIME[1:]}, "/b/x has 200 samples but /b/time"),
        ({"ece": SIGNALS, "time_a": TIME, "time_b": TIME + 1}, "could have the time"),
        ({"ece": SIGNALS, "time": (TIME, {"units": "ticks"})}, "unknown unit.*time_unit"),
        ({"ece": SIGNALS, "time": TIME[::-1]}, "/time falls"),
        ({"ece": SIGNALS, "time": np.zeros(200)}, "/time does not advance"),
        ({"signals": SIGNALS, "time": TIME, "channels": list("abc")}, "5 channels but /channels has 3"),
        ({"signals": SIGNALS * 1j, "time": TIME}, "real numbers, not complex64"),
        (series("ch{}", SampleRate=0.0), "rate or step is not above zero"),
    ],
)
def test_what_cannot_be_told_is_refused(path, content, cause):
    with pytest.raises(InputError, match=cause):
        arrays(hdf5(path, content))


@pytest.mark.parametrize(
    ("content", "doubt"),
    [
        ({"ece": SIGNALS, "names": list("abcde")}, "has no time"),
        ({"ece": SIGNALS, "sxr": noise(4, 190), "time": TIME}, r"could be signals: /sxr \(has no time"),
        ({"ece/te": SIGNALS, "ece/time": TIME} | series("sxr/ch{}"), r"could be signals: /sxr/ch\* \(has no time"),
        ({"ece": SIGNALS, "time": TIME * 1e3}, "taken as seconds.*time_unit="),
        (series("ch{}", fs=1), "taken as Hz.*rate_unit"),
        ({"ece": (SIGNALS, {"fs": 77}), "time": TIME}, "a rate that time contradicts"),
        ({"ece": SIGNALS, "time": TIME, "depth": SIGNALS}, "could be signals: /depth .*signals="),
        ({"ece": SIGNALS, "time": TIME} | {f"loops/{side}": noise(200) for side in "ewn"}, "could be signals: /loops/"),
        (series("ch{}") | {"ch6": noise(150), "time": TIME}, "taken to end early"),
    ],
)
def test_what_is_assumed_is_said(path, content, doubt):
    with pytest.warns(TdgsWarning, match=doubt):
        only_shot(hdf5(path, content))
    assert_its_machine_file_reads_it(path, path.parent)


def test_the_grain_follows_the_storage(path):
    with h5py.File(path, "w") as file:
        file.update(rows=SIGNALS, columns=SIGNALS.T, time=TIME)
        file.create_dataset("chunked", data=SIGNALS.T, chunks=(50, 2))

    assert {k: v.samples.grain for k, v in arrays(path).items()} == {
        "/rows": (1, 1),
        "/columns": (5, 1),
        "/chunked": (2, 50),
    }


def test_the_file_is_closed_with_its_last_shot(path):
    shot = only_shot(plain(path))
    shot.read()
    del shot

    h5py.File(path, "w").close()
    assert path.stat().st_size < 2000


def test_shots_stacked_on_a_third_axis(path):
    stack = noise(3, 5, 200)
    content = {"te": stack, "te_err": stack, "shots": [7, 8, 12], "time": TIME + np.arange(3)[:, None]}

    found = arrays(hdf5(path, content)).values()

    assert [(shot.id, shot.time_at(0)) for shot in found] == [("7", 0.1), ("8", 1.1), ("12", 2.1)]
    np.testing.assert_array_equal([shot.read() for shot in found], stack)


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 0, 1)])
def test_an_imaging_array_is_read_when_it_is_named(path, axes):
    image = noise(4, 3, 200)

    shot = only_shot(hdf5(path, {"ecei": image.transpose(axes), "time": TIME}), signals="ecei")

    np.testing.assert_array_equal(shot.read(), image.reshape(12, 200))
    np.testing.assert_array_equal(shot.read(slice(4, 8), slice(9, 20)), image.reshape(12, 200)[4:8, 9:20])
