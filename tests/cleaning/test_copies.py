from pathlib import Path

import h5py
import numpy as np
import pytest

import tdgs_pipeline as tdgs
from tdgs_pipeline.cleaning.copies import KINDS, write_copy
from tdgs_pipeline.core.labels import UNKNOWN
from tdgs_pipeline.labels.labelled import read_labelled
from tests.handmade import mixed_signals, result_of, shot_of, small_blocks


@pytest.fixture(params=["C", "F"])
def result(request):
    signals = np.array(mixed_signals(), order=request.param)
    signals[2] = signals[3, 500] = signals[3, 950] = np.nan
    return result_of(shot_of(signals, window=(100, 900)), {1: [(200, 350), (700, 900)]}, {2: tdgs.Verdict.MISSING})


def written(result, kind, folder):
    with small_blocks():
        write_copy(result, kind, folder / "copy.h5")
    with h5py.File(folder / "copy.h5") as file:
        return {name: dataset[()] for name, dataset in file.items()}


def test_the_mask_marks_faulty_and_absent_samples_inside_the_window(result, tmp_path):
    expected = np.zeros((8, 1000), dtype=bool)
    expected[1, 200:350] = expected[1, 700:900] = expected[2, 100:900] = expected[3, 500] = True
    file = written(result, "mask", tmp_path)
    np.testing.assert_array_equal(tdgs.mask(result), expected, strict=True)
    np.testing.assert_array_equal(file["mask"], expected, strict=True)
    np.testing.assert_array_equal(file["time"], np.arange(1000) / 1000)
    np.testing.assert_array_equal(file["validity_timed"], result.validity_timed(), strict=True)
    assert (file["unjudged"] == np.isin(np.arange(1000), np.r_[:100, 900:1000])).all()


def test_the_masked_copy_changes_only_the_faulty_intervals(result, tmp_path):
    before = result.source.samples.values.copy()
    expected = before.copy()
    expected[1, 200:350] = expected[1, 700:900] = np.nan
    assert written(result, "masked", tmp_path)["signals"].tobytes() == expected.tobytes()
    assert tdgs.masked(result).tobytes() == expected.tobytes()
    assert result.source.samples.values.tobytes() == before.tobytes()


def test_the_repaired_copy_is_the_repair(result, tmp_path):
    file, repair = written(result, "repaired", tmp_path), tdgs.repair(result)
    assert file["rebuilt"].sum() == 350
    np.testing.assert_array_equal(file["rebuilt"], repair.rebuilt)
    for name in ("signals", "rmse", "r2"):
        np.testing.assert_allclose(file[name], getattr(repair, name), atol=1e-6)
    assert file["refusal"][:3].tolist() == [b"", b"", b"no healthy samples"]


@pytest.mark.parametrize(("dtype", "largest"), [("i2", 2**15 - 1), ("u4", 2**32 - 1), (">f8", np.pi), ("f2", 0.5)])
def test_other_types_keep_their_values(dtype, largest, tmp_path):
    signals = np.full((3, 50), largest, dtype=dtype)
    copy = written(result_of(shot_of(signals), {0: [(0, 5)]}), "masked", tmp_path)["signals"]
    assert np.isnan(copy[0, :5]).all()
    assert set(copy[:, 5:].ravel().tolist()) == {largest}


@pytest.mark.parametrize("kind", ["masked", "repaired"])
def test_a_copy_is_a_shot_without_labels(result, kind, tmp_path):
    file = written(result, kind, tmp_path)
    (copy,) = read_labelled([tmp_path / "copy.h5"])
    assert (copy.shot.id, copy.shot.channels) == ("7", result.channels)
    np.testing.assert_array_equal(copy.shot.read(), file["signals"])
    assert (copy.labels.incorrect == UNKNOWN).all()


def test_a_copy_of_format_1_opens():
    (copy,) = read_labelled([Path(__file__).with_name("repaired_format_1.h5")])
    assert copy.shot.read().shape == (4, 100)


def test_an_unknown_kind_writes_nothing(result, tmp_path):
    with pytest.raises(tdgs.TdgsError, match="mask, masked, repaired"):
        write_copy(result, "fixed", tmp_path / "copy.h5")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", KINDS)
def test_a_copy_names_its_source(result, kind, tmp_path):
    written(result, kind, tmp_path)
    with h5py.File(tmp_path / "copy.h5") as file:
        assert (file.attrs["file"], file.attrs["array"], file.attrs["shot"]) == ("shots/7.h5", "/signals", "7")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("limit", [500, 9000])
def test_a_full_disk_is_an_error_and_leaves_nothing(result, kind, limit, tmp_path):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, before[1]))
    try:
        with pytest.raises(tdgs.TdgsError, match=r"copy\.h5: cannot be written: File too large"):
            written(result, kind, tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert not list(tmp_path.iterdir())
