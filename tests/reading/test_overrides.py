"""--signals, --window and --machine."""

from pathlib import Path

import numpy as np
import pytest

from tdgs_pipeline.cli.reading_flags import ReadingFlags
from tdgs_pipeline.core.errors import InputError, SettingsError, TdgsWarning, UsageError
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.labels.labelled import read_labelled
from tdgs_pipeline.reading.shots import read_shots
from tests.reading.files import TIME, arrays, assert_its_machine_file_reads_it, hdf5, noise, only_shot, plain, times

EXAMPLE = Path(__file__).parents[2] / "configs/machine.yaml"
SIDES = ("east", "north", "west")


@pytest.fixture
def mixed(tmp_path):
    content = {"time": TIME, "ece/te": noise(5, 200), "ece/te_error": noise(5, 200), "ece/time": TIME}
    content |= {f"loops/{side}": noise(200) for side in (*SIDES, "east_err")}
    content |= {f"probes/{side}/{name}": noise(200) for side in SIDES for name in ("data", "gain")}
    content |= {f"{kind}{number}": noise(200) for kind in ("pf", "sxr") for number in range(1, 12)}
    return hdf5(tmp_path / "a.h5", content)


@pytest.mark.parametrize(
    ("glob", "array", "channels"),
    [
        ("te", "/ece/te", tuple("12345")),
        ("/ece", "/ece/te", tuple("12345")),
        ("/ece/*", "/ece/te", tuple("12345")),
        ("ece/te_error", "/ece/te_error", tuple("12345")),
        ("/loops/*", "/loops/*", SIDES),
        ("/probes/*", "/probes/*", SIDES),
        ("/probes/*/data", "/probes/*/data", SIDES),
        ("sxr[1-3]", "sxr[1-3]", ("sxr1", "sxr2", "sxr3")),
        ("pf*", "/pf*", tuple(f"pf{number}" for number in range(1, 12))),
    ],
)
def test_a_glob_names_one_array(mixed, glob, array, channels):
    shot = only_shot(mixed, signals=glob)

    assert (shot.array, shot.channels) == (array, channels)
    assert_its_machine_file_reads_it(mixed, mixed.parent, signals=glob)


def test_a_glob_keeps_shots_apart(tmp_path):
    content = {f"{shot}/{side}": noise(200) for shot in (4711, 4712) for side in SIDES}
    found = arrays(hdf5(tmp_path / "a.h5", content | {"time": TIME}), signals="/*/*")

    assert [(shot.id, shot.channels) for shot in found.values()] == [("4711", SIDES), ("4712", SIDES)]
    assert_its_machine_file_reads_it(tmp_path / "a.h5", tmp_path, signals="/*/*")


def test_a_glob_that_matches_nothing_is_named(mixed):
    with pytest.raises(InputError, match="no array of channels that matches bolo"):
        arrays(mixed, signals="bolo*")


@pytest.mark.parametrize(
    ("window", "span"),
    [((0.15, 0.2), (50, 101)), ((None, 0.1), (0, 1)), ((0.2505, None), (151, 200)), ((-5, 5), (0, 200))],
)
def test_the_window_is_closed_and_in_seconds(tmp_path, window, span):
    path = hdf5(tmp_path / "a.h5", {"ece": noise(4, 200), "time_ms": (TIME * 1e3).astype(np.float32)})

    assert only_shot(path, window_s=window).window == span


def test_a_window_beside_the_record_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"runs from 0.1 to 0.299 s, with no sample in the window"):
        only_shot(plain(tmp_path / "a.h5"), window_s=(100, 200))


def test_the_machine_settles_what_the_file_does_not(tmp_path):
    content = {"ece": noise(200, 200), "clock": noise(200) ** 0 * np.arange(200), "run/no": 12}
    options = {"axis_order": "time-first", "time": "clock", "time_unit": "ms", "shot_id_from": "run/no"}

    shot = only_shot(hdf5(tmp_path / "a.h5", content), **options)

    np.testing.assert_array_equal(shot.read(), noise(200, 200).T)
    assert (shot.id, times(shot)[-1]) == ("12", pytest.approx(0.199))


def test_the_example_machine_file(tmp_path):
    names = [f"U{row}" for row in range(20)] + ["L1", "x", "L2", "L3"]
    bolometer = {"bolometer/power": noise(24, 200), "bolometer/chord_names": names, "other": noise(4, 200)}
    path = plain(tmp_path / "ece_4711_v2.h5", incorrect=[0, 0, 1, 0], **bolometer)

    read = {one.shot.array: one for one in read_labelled(path, Reading.from_yaml(EXAMPLE))}

    assert list(read) == ["/bolometer/power:upper", "/bolometer/power:lower", "/bolometer/power", "/signals"]
    np.testing.assert_array_equal(read["/bolometer/power:lower"].shot.read(), noise(24, 200)[[20, 22, 23]])
    signals = read["/signals"]
    assert (signals.shot.id, signals.shot.channels) == ("4711", tuple("abcd"))
    assert np.isnan(signals.shot.without_skipped().read()).all(axis=1).tolist() == [True, False, False, False]
    assert signals.labels.incorrect.tolist() == [-1, 0, 1, 0]


def test_a_misspelt_channel_in_the_machine_file_is_reported(tmp_path):
    with pytest.warns(TdgsWarning, match="has no channel bb,"):
        only_shot(plain(tmp_path / "a.h5"), skip=["a", "bb"])


def test_flags_override_the_machine_file_which_overrides_the_model():
    stored = Reading(signals="old", window_s=(1, 2))

    assert ReadingFlags().over(stored) == stored
    assert ReadingFlags(["new"], "-1:").over(stored) == Reading(signals="new", window_s=(-1, None))
    assert ReadingFlags(window=":", machine=EXAMPLE).over(stored) == Reading.from_yaml(EXAMPLE).model_copy(
        update={"window_s": None}
    )


@pytest.mark.parametrize("window", ["1", "2:1", "5ms:", "1:2:3", "nan:1", "0,1:0,5"])
def test_a_bad_window_is_a_wrong_call(window):
    with pytest.raises(UsageError, match="--window takes T0:T1"):
        ReadingFlags(window=window).over()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("axis: time", "unknown key"),
        ("window_s: [2, 1]", "before the end"),
        ("shot_id: '\\d+'", "parentheses"),
        ("skip: [012]", "reads 012 as 10. Put it in quotes"),
        ("skip: [1:20]", "reads 1:20 as 80"),
        ("skip: [3]\nskip: [5]", "line 2 repeats the key `skip`"),
    ],
)
def test_a_bad_machine_file_is_named(tmp_path, text, cause):
    (tmp_path / "m.yaml").write_text(text)

    with pytest.raises(SettingsError, match=f"m.yaml: .*{cause}"):
        ReadingFlags(machine=tmp_path / "m.yaml").over()


def test_names_in_a_machine_file_stay_as_they_are_typed(tmp_path):
    (tmp_path / "m.yaml").write_text("skip: [007, 1.10, NO, '1:2', 2024-01-31]\nwindow_s: [1e-3, null]")
    reading = Reading.from_yaml(tmp_path / "m.yaml")

    assert reading == Reading(skip=["007", "1.10", "NO", "1:2", "2024-01-31"], window_s=(0.001, None))


def test_flags_settle_the_unit_and_the_axes_also_over_entries(tmp_path):
    path = hdf5(tmp_path / "a.h5", {"ece": noise(200, 200), "time": TIME * 1e3})
    stored = Reading(arrays=[{"signals": "ece", "time_unit": "us"}])

    (shot,) = read_shots(path, ReadingFlags(time_unit="ms", axis_order="time-first").over(stored))

    np.testing.assert_array_equal(shot.read(), noise(200, 200).T)
    np.testing.assert_allclose(times(shot), TIME)
    with pytest.raises(UsageError, match="--time-unit"):
        ReadingFlags(time_unit="ticks").over()


@pytest.mark.parametrize(
    ("more", "window", "span"),
    [
        ({"meta/DownTime": 0.25}, ":/meta/DownTime-0.03", (0, 121)),
        ({"meta": (None, {"DownTime": 0.25})}, "0.11:/meta/DownTime - 30 ms", (10, 121)),
        ({"t_on": (150, {"units": "ms"}), "t_off_ms": 200}, "t_on+0.01:t_off_ms", (60, 101)),
        ({"end": np.nan}, ":end-0.03", (0, 200)),
    ],
)
def test_a_window_from_the_shots_own_file(tmp_path, more, window, span):
    assert read_shots(plain(tmp_path / "a.h5", **more), ReadingFlags(window=window).over())[0].span == span


def test_stacked_shots_each_have_their_window(tmp_path):
    content = {"te": noise(2, 5, 200), "shot": [7, 8], "end": [150, 200], "time": (TIME * 1e3, {"units": "ms"})}

    assert [shot.span for shot in arrays(hdf5(tmp_path / "a.h5", content), window_s=(None, "end")).values()] == [
        (0, 51),
        (0, 101),
    ]


@pytest.mark.parametrize("table", ["shot,end_ms\n7,250\n8,\n", "Ends\n\nShot;End (ms);why\r\n007;250,0;VDE\r\n8;;\r\n"])
def test_a_window_from_a_table(tmp_path, table):
    (tmp_path / "ends.csv").write_text(table)
    (tmp_path / "m.yaml").write_text("window_s: [null, 'ends.csv[end_ms] - 30 ms']")
    reading = Reading.from_yaml(tmp_path / "m.yaml")

    assert [read_shots(plain(tmp_path / f"{shot}.h5"), reading)[0].span for shot in (7, 8)] == [(0, 121), (0, 200)]
    with pytest.raises(InputError, match=r"shot 9 is not in .*ends\.csv"):
        read_shots(plain(tmp_path / "9.h5"), reading)


@pytest.mark.parametrize(
    ("heading", "cell", "end"),
    [
        ("t_min", 0.25, "ends.csv[t_min]"),
        ("t_end [ms]", 250, "ends.csv[t_end [ms]]"),
        ("t_end [ms]", 260, "ends.csv[t_end [ms]] - 10 ms"),
        ("t [min]", 0.25 / 60, "ends.csv[t_min]"),
        ("t_end", 260, "ends.csv[t_end] in ms - 0.01"),
    ],
)
def test_the_unit_of_a_column(tmp_path, heading, cell, end):
    (folder := tmp_path / "run[1]").mkdir()
    (folder / "ends.csv").write_text(f"shot,{heading}\n7,{cell}\n")
    reading = Reading(window_s=(None, end)).with_tables_in(folder)

    assert read_shots(plain(tmp_path / "7.h5"), reading)[0].span == (0, 151)


@pytest.mark.parametrize(
    ("value", "end", "stop"),
    [(250, "end in ms - 30 ms", 121), (0.4, "end", 200), (250, "end in s", 200), ((250, {"units": "s"}), "end", 200)],
)
def test_an_end_may_lie_past_the_record_if_its_unit_is_plain(tmp_path, value, end, stop):
    assert only_shot(plain(tmp_path / "a.h5", end=value), window_s=(None, end)).span == (0, stop)


@pytest.mark.parametrize("window", [":end - 30 ms", "end:", "start:", ":ends.csv[end]", ":ends.csv[t [ticks]]"])
def test_an_end_in_a_doubtful_unit_is_refused(tmp_path, monkeypatch, window):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ends.csv").write_text("shot,end,t [ticks]\n7,250,0.2\n")

    with pytest.raises(InputError, match=r"(250 with no unit.*0\.1 to 0\.299 s|unit 'ticks').* in ms'"):
        read_shots(plain(tmp_path / "7.h5", end=250, start=-250), ReadingFlags(window=window).over())
