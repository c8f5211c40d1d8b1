import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

import tdgs_pipeline as tdgs
from tdgs_pipeline.core.errors import InputError
from tdgs_pipeline.outputs.results import write_result

FORMAT_1 = Path(__file__).with_name("result_format_1.h5")
RESULT = tdgs.Result(
    channels=("a", "b/Größe", "c", ""),
    verdicts=tuple(map(tdgs.Verdict, ["correct", "incorrect", "missing", "correct"])),
    scores=np.array([0.25, 0.875, np.nan, 0.25]),
    similarity=np.array([[1, 0.125, np.nan, 0.75], [0.125, 1, np.nan, 0], [np.nan] * 4, [0.75, 0, np.nan, 1]], "f4"),
    faults=(None, tdgs.Fault.SPIKES, None, None),
    spans=((), ((1, 2), (5, 8)), (), ()),
    intervals=((), ((1.0, 1.0), (5.0, 7.0)), (), ()),
    operating_point=tdgs.OperatingPoint(degree=0.9, cut=0.4),
    model="0123abcd",
    shot="007",
    array="/ece",
    file="März/007.h5",
)


def test_a_result_reads_back_as_it_was_written(tmp_path):
    write_result(tmp_path / "result.h5", replace(RESULT, source=tdgs.Shot.from_array(np.zeros((4, 10)))), {})
    np.testing.assert_equal(vars(tdgs.read_result(tmp_path / "result.h5")), vars(RESULT))


def test_format_1_still_opens():
    np.testing.assert_equal(vars(tdgs.read_result(FORMAT_1)), vars(RESULT))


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
