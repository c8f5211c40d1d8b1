"""The packaged machine files."""

from pathlib import Path

import numpy as np
import pytest

import tdgs_pipeline as tdgs
from tdgs_pipeline.cli.reading_flags import ReadingFlags
from tests.reading.files import TIME, assert_its_machine_file_reads_it, hdf5, noise, only_shot, times

UNEVEN = TIME**2


def channels(pattern, **attrs):
    return {pattern.format(number): (noise(200, seed=number), attrs) for number in range(1, 5)}


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("jddb", channels("data/ts{}", SampleRate=1, StartTime=0, Dim=UNEVEN), UNEVEN),
        ("jddb", channels("data/ts{}", SampleRate=1000, StartTime=0.1), TIME),
        (
            "kstar-ecei",
            channels("ECEI/ECEI_GT010{}/Voltage") | {"ECEI": (None, {"SampleRate": [1], "TriggerTime": [0.1, 10, 9]})},
            TIME,
        ),
        ("mdsh5", channels("4711/ECE/T{}/data") | {f"4711/ECE/T{n}/dim0": UNEVEN for n in range(1, 5)}, UNEVEN),
        (
            "mdsh5",
            {"4711/TS/TE/data": noise(200, 4), "4711/TS/TE/dim0": np.arange(4), "4711/TS/TE/dim1": UNEVEN},
            UNEVEN,
        ),
        (
            "tcv",
            {"shot_data/bolo_data": noise(200, 4), "shot_data/bolo_time": TIME, "shot_data/q_liuqe": noise(9, 200)},
            TIME,
        ),
    ],
)
def test_a_laboratory_is_recognised(tmp_path, name, content, expected):
    path = hdf5(tmp_path / "a.h5", content)

    shot = only_shot(path)

    assert (tdgs.inspect(path).laboratory, shot.samples.shape) == (name, (4, 200))
    np.testing.assert_allclose(times(shot), expected)
    assert_its_machine_file_reads_it(path, tmp_path)


def test_fair_mast_has_its_own_codes_and_groups(tmp_path):
    import xarray

    path, values = tmp_path / "30420.nc", (("bolometer_channel", "time"), noise(4, 200))
    validity = ("bolometer_channel", [1, 0, 1, 1])
    xarray.Dataset({"power": values, "validity": validity}, {"time": TIME}).to_netcdf(path, group="bolometer")
    xarray.Dataset({"qpsi_c": values}, {"time": TIME}).to_netcdf(path, "a", group="efm")

    (labelled,) = tdgs.read_labelled(path)

    assert (labelled.shot.array, labelled.labels.incorrect.tolist()) == ("/bolometer/power", [0, 1, 0, 0])
    assert_its_machine_file_reads_it(path, tmp_path)


def test_a_laboratory_may_be_named_or_declined_and_yields_to_a_stated_unit(tmp_path):
    path = hdf5(tmp_path / "a.h5", channels("ch{}", SampleRate=1000, TriggerTime=0.1))
    assert times(tdgs.read_shots(path, ReadingFlags(machine=Path("kstar-ecei")).over())[0])[1] == pytest.approx(
        0.100001
    )

    path = hdf5(
        tmp_path / "b.h5", channels("ECEI/ch{}") | {"ECEI": (None, {"SampleRate": "1000 Hz", "TriggerTime": 0.1})}
    )
    assert times(only_shot(path))[1] == pytest.approx(0.101)
    assert times(only_shot(path, laboratory="none"))[1] == pytest.approx(0.001)
