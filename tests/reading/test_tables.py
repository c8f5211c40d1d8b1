import json
import tarfile
from zipfile import ZipFile

import netCDF4
import numpy as np
import omas
import pandas as pd
import pytest

from tdgs_pipeline import InputError, Reading, TdgsWarning, read_shots
from tdgs_pipeline.reading.search import find_inputs
from tests.reading.files import hdf5, noise, only_shot, times

NAMES = ("ch1", "ch2", "ch3", "ch4")
SIGNALS = noise(4, 40).astype(np.float64).round(4)
MS = 100 + np.arange(40) / 2
FRAME = pd.DataFrame({"time_ms": MS} | dict(zip(NAMES, SIGNALS, strict=True)))
CSV = FRAME.to_csv(index=False)
HEADER, _, BODY = CSV.partition("\n")
SAVED = {
    "commas": CSV,
    "semicolons, decimal comma": FRAME.to_csv(index=False, sep=";", decimal=","),
    "commas, quoted decimal comma": FRAME.to_csv(index=False, decimal=","),
    "tabs, from Windows": "\ufeff" + FRAME.to_csv(index=False, sep="\t", lineterminator="\r\n"),
    "aligned": FRAME.to_string(index=False),
    "spaces, decimal comma": CSV.replace(",", " ").replace(".", ","),
    "commented header": "# shot of 3 May\n# " + CSV.replace(",", " ").replace("time_ms", "time (ms)"),
    "titles and empty rows": "Bolometer 2024,,,,\n4711,,,,\n,,,,\n" + CSV.replace("\n", "\n\n,,,,\n", 9) + "\nEnd\n",
    "row of units": HEADER.replace("time_ms", "Time") + "\nms,W,-,-,-\n" + BODY,
    "trailing separators": CSV.replace("\n", ",\n"),
    "filtered index": FRAME.set_axis(FRAME.index * 2 + 7).to_csv(),
    "remarks": FRAME.assign(remark="fine, I think").to_csv(index=False),
    "a remark now and then": FRAME.assign(remark=["", "see log, p. 3"] + [""] * 38).to_csv(index=False),
    "time last": FRAME[[*NAMES, "time_ms"]].to_csv(index=False),
    "channels in rows": FRAME.set_index("time_ms").T.to_csv(index_label="time_ms"),
    "time as a row": FRAME.T.to_csv(header=False),
    "a row per sample": FRAME.melt("time_ms", var_name="channel").to_csv(index=False),
    "a time per channel": pd.concat([FRAME[["time_ms", name]] for name in NAMES], axis=1).to_csv(index=False),
}


def saved(folder, text, name="4711.csv"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


def assert_is_the_shot(shot, names=NAMES, signals=SIGNALS, time_s=MS / 1e3, id="4711"):
    assert (shot.id, shot.channels) == (id, names)
    np.testing.assert_array_equal(shot.read(), signals)
    np.testing.assert_allclose(times(shot), time_s)


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form):
    saved(tmp_path, SAVED[form])

    assert_is_the_shot(only_shot(tmp_path))


def test_numbers_as_headings_are_no_samples(tmp_path):
    path = saved(tmp_path, "time_ms,1,2,3,4\n" + BODY)

    assert_is_the_shot(only_shot(path), tuple("1234"))


def test_without_a_header_an_even_first_column_is_the_time(tmp_path):
    np.savetxt(tmp_path / "4711.dat", FRAME.to_numpy(), delimiter=",", header="ValName = 'a', 'b', 'c', 'd'\n[data]")

    with pytest.warns(TdgsWarning, match="first column in even steps"):
        assert_is_the_shot(only_shot(tmp_path, time_unit="ms"), tuple("1234"))


def test_dates_count_from_the_first(tmp_path):
    dated = FRAME.assign(time_ms=pd.Timestamp("2024-05-03") + pd.to_timedelta(MS, "ms"))
    path = saved(tmp_path, dated.rename(columns={"time_ms": "timestamp"}).to_csv(index=False))

    assert_is_the_shot(only_shot(path), time_s=(MS - MS[0]) / 1e3)


def test_empty_cells_are_absent_samples(tmp_path):
    holed = FRAME.mask(FRAME < -1).assign(ch3=np.nan)

    for absent in ("", "NA", "#N/A"):
        shot = only_shot(saved(tmp_path, holed.to_csv(index=False, na_rep=absent)))
        assert_is_the_shot(shot, signals=holed[list(NAMES)].to_numpy().T)
    wide = only_shot(saved(tmp_path, holed.set_index("time_ms").T.to_csv(index_label="time_ms")))
    assert_is_the_shot(wide, signals=holed[list(NAMES)].to_numpy().T)


def test_a_shot_column_parts_the_shots(tmp_path):
    both = pd.concat([FRAME.assign(Shot=17), FRAME.assign(Shot=18, ch1=SIGNALS[1])])

    for table in both, both.sort_values("time_ms", kind="stable"):
        first, second = read_shots(saved(tmp_path, table.to_csv(index=False), "all.csv"))
        assert_is_the_shot(first, id="17")
        assert_is_the_shot(second, signals=SIGNALS[[1, 1, 2, 3]], id="18")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CSV + "120,1,2", "line 42 has 3 cells"),
        (CSV + "120,1,2,x3,4", "line 42: 'x3' is not a plain number"),
        (CSV + ",1,2,3,4", "line 42 has no time"),
        (CSV + "Mean,1,2,3,4", "line 42: 'Mean'"),
        (CSV + '120,"1,5",2,3,4', "has both 100.0 on line 2 and 1,5 on line 42"),
        ("time;a;b;c\n" + "".join(f"{at};1,{at}00;2;3\n" for at in range(9)), "decimals or thousands"),
        (FRAME.assign(ch2="1 200.5").to_csv(index=False), "'1 200.5' in the column 'ch2'"),
        (FRAME.assign(shot=["7"] + [""] * 39).to_csv(index=False), "line 3: 'shot' is empty"),
        (CSV.replace("ch1", "ch 1").replace(",", " "), "6 headings for 5 columns"),
        (CSV.replace("time_ms", "time_µs").encode("cp1252"), "CSV UTF-8"),
        (CSV.encode("utf-16"), "CSV UTF-8"),
        ("shot,channel,label\n1,1,0\n1,2,1\n", "is a label file"),
    ],
    ids=lambda value: "" if len(value) > 50 else value,
)
def test_what_is_unclear_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"4711.csv: .*{cause}"):
        read_shots(saved(tmp_path, text))


def test_a_search_takes_no_notes_or_labels_for_shots(tmp_path):
    others = {
        "labels.csv": "shot,channel,label\n" + "".join(f"{shot},{shot % 3},1\n" for shot in range(50)),
        "notes.txt": "Shots of 3 May\n4711 was good, 4712 had 2 faults\ncaf\xe9\n".encode("cp1252"),
        "positions.txt": pd.DataFrame(noise(40, 3)).to_csv(header=False, sep=" "),
        "logbook.csv": pd.DataFrame(noise(40, 4), columns=list("abcd")).rename_axis("shot").to_csv(),
        "settings.json": json.dumps({"gains": noise(4, 40).tolist()}),
        "verdicts.json": '{"shot": 1}\n{"shot": 2}\n',
        "empty.txt": "",
        "dump.dat": bytes(range(256)),
    }
    for name, text in others.items():
        saved(tmp_path, text, name)
    with ZipFile(tmp_path / "papers.zip", "w") as archive:
        archive.writestr("readme.txt", "Nothing here")
    saved(tmp_path, CSV)

    assert_is_the_shot(only_shot(tmp_path))


def write_channel(path, row):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".csv":
        FRAME[["time_ms", NAMES[row]]].to_csv(path, index=False)
    elif path.suffix == ".txt":
        np.savetxt(path, np.column_stack([MS / 1e3, SIGNALS[row]]))
    elif path.suffix == ".h5":
        hdf5(path, {"signal": SIGNALS[row], "time": (MS, {"units": "ms"})})
    else:
        np.save(path, SIGNALS[row])
        np.save(path.with_name("time_ms.npy"), MS)


@pytest.mark.parametrize("name", ["{}/{}.csv", "{}/{}.txt", "{}/{}.h5", "{}/{}.npy", "{}_{}.csv"])
def test_a_file_for_each_channel_makes_one_input(tmp_path, name):
    for shot in (4711, 4712):
        for row, channel in enumerate(NAMES):
            write_channel(tmp_path / name.format(shot, channel), row)

    first, second = read_shots(tmp_path)
    assert_is_the_shot(first)
    assert_is_the_shot(second, id="4712")
    assert first.array == second.array
    source, _ = find_inputs(sorted(file for file in tmp_path.rglob("*") if file.is_file())).inputs
    stamp = source.stamp()
    (tmp_path / name.format(4711, "ch4")).unlink()
    assert source.address == str(tmp_path / name.format(4711, "ch*")) and source.stamp() != stamp


def test_one_series_from_each_of_several_shots_is_no_array(tmp_path):
    for row in range(4):
        write_channel(tmp_path / f"shot_{row}.csv", row)
        write_channel(tmp_path / f"ip_{4711 + row}.csv", row)

    with pytest.raises(InputError, match="holds no shots"):
        read_shots(tmp_path)


def test_archives_are_read_as_they_are(tmp_path):
    with ZipFile(tmp_path / "4711.zip", "w") as zipped, tarfile.open(tmp_path / "4711.tar.gz", "w:gz") as tarred:
        for row, channel in enumerate(NAMES):
            write_channel(file := tmp_path / f"{channel}.csv", row)
            zipped.write(file, f"sxr/{file.name}")
            tarred.add(file, f"sxr/{file.name}")

    assert_is_the_shot(only_shot(tmp_path / "4711.zip"))
    assert_is_the_shot(only_shot(tmp_path / "4711.tar.gz"))


@pytest.mark.parametrize("format", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET"])
@pytest.mark.parametrize("length", [None, 40])
def test_classic_netcdf_reads_as_its_library_does(tmp_path, format, length):
    with netCDF4.Dataset(tmp_path / "a.nc", "w", format=format) as file:
        file.shot = 4711
        for name, size in ("time", length), ("channel", 4), ("letter", 5):
            file.createDimension(name, size)
        file.createVariable("channel", "S1", ("channel", "letter"))[:] = np.array(NAMES, "S5").view("S1").reshape(4, 5)
        time = file.createVariable("time", "f4", ("time",))
        time.units, time[:] = "ms", MS
        packed = file.createVariable("te", "i2", ("time", "channel"), fill_value=-999)
        packed.scale_factor = 0.25
        packed[:] = np.ma.masked_less(SIGNALS.T, -1)
        expected = packed[:].filled(np.nan).T

    assert_is_the_shot(only_shot(tmp_path / "a.nc"), signals=expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("objects_encode", [None, True])
def test_omas_json(tmp_path, objects_encode):
    ods = omas.ODS()
    ods["dataset_description.data_entry.pulse"] = 4711
    for row, name in enumerate(NAMES):
        ods[f"ece.channel.{row}.name"] = name
        ods[f"ece.channel.{row}.t_e.data"], ods[f"ece.channel.{row}.time"] = SIGNALS[row], MS / 1e3
    omas.save_omas_json(ods, str(tmp_path / "ods.json"), objects_encode)

    assert_is_the_shot(only_shot(tmp_path))
    (tmp_path / "ods.json").write_text((tmp_path / "ods.json").read_text()[:-50])
    with pytest.raises(InputError, match=r"ods\.json: is damaged"):
        read_shots(tmp_path, Reading())
