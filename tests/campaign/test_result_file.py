import shutil
from dataclasses import fields, replace
from pathlib import Path

import h5py
import numpy as np
import pytest

import tdgs_pipeline as tdgs
from tdgs_pipeline.core.errors import InputError
from tdgs_pipeline.core.findings import Event, Finding
from tdgs_pipeline.outputs.results import write_result

FORMAT_1 = Path(__file__).with_name("result_format_1.h5")
RESULT = tdgs.Result(
    channels=("a", "b/Größe", "c", ""),
    verdicts=tuple(map(tdgs.Verdict, ["correct", "incorrect", "missing", "correct"])),
    scores=np.array([0.25, 0.875, np.nan, 0.25]),
    similarity=np.array([[1, 0.125, np.nan, 0.75], [0.125, 1, np.nan, 0], [np.nan] * 4, [0.75, 0, np.nan, 1]], "f4"),
    findings=((), (Finding(tdgs.Fault.SPIKES, ((1, 2), (5, 8)), ((1.0, 1.0), (5.0, 7.0))),), (), ()),
    length=10,
    operating_point=tdgs.OperatingPoint(degree=0.9, cut=0.4),
    model="0123abcd",
    shot="007",
    array="/ece",
    file="März/007.h5",
)


def fields_of(result):
    return {field.name: getattr(result, field.name) for field in fields(result)}


def test_a_result_reads_back_as_it_was_written(tmp_path):
    second = Finding(tdgs.Fault.GAIN, ((7, 9),), ((7.0, 8.0),), partner=3)
    result = replace(
        RESULT,
        findings=((), (*RESULT.findings[1], second), (), ()),
        reason="no signal",
        window=(1, 9),
        extent_s=(1.0, 8.0),
        unexamined=((3, 4),),
        basis=("shot", "history", "list", "shot"),
        events=(Event("/ece", "b/Größe", 2, "broke", "007", tdgs.Fault.SPIKES),),
        signature={"levels": np.arange(4, dtype="f2")},
    )
    write_result(tmp_path / "result.h5", result, {})
    np.testing.assert_equal(fields_of(tdgs.read_result(tmp_path / "result.h5")), fields_of(result))
    with h5py.File(tmp_path / "result.h5") as file:
        assert file["validity_timed"][1].tolist() == [-1, -2, 0, -1, 0, -2, -2, -2, -2, -1]


def test_format_1_still_opens():
    np.testing.assert_equal(fields_of(tdgs.read_result(FORMAT_1)), fields_of(RESULT))


def test_a_newer_format_is_refused(tmp_path):
    newer = shutil.copy(FORMAT_1, tmp_path)
    with h5py.File(newer, "a") as file:
        file.attrs["format"] = 99
    with pytest.raises(InputError, match="format 99"):
        tdgs.read_result(newer)


@pytest.mark.parametrize(("name", "cause"), [("100.h5", "not a result file"), ("absent.h5", "no such file")])
def test_other_files_are_refused(shots, name, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        tdgs.read_result(shots / name)
