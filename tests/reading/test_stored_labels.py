import numpy as np
import pytest

from tdgs_pipeline.core.errors import InputError, TdgsWarning
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.labels.labelled import read_labelled
from tdgs_pipeline.reading.shots import read_shots
from tests.reading.files import TIME, hdf5, noise, plain
from tests.reading.writers import new_ids, put_ids

pytestmark = pytest.mark.filterwarnings("ignore:::imas", "ignore:numpy.ndarray size changed")


def labels_of(path, **reading):
    return [one.labels.incorrect.tolist() for one in read_labelled(path, Reading(**reading))]


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({}, [-1, -1, -1, -1]),
        ({"incorrect": [0, 1, -1, 0]}, [0, 1, -1, 0]),
        ({"incorrect": [False, True, False, False]}, [0, 1, 0, 0]),
        ({"incorrect": [[0.0], [1.0], [np.nan], [0.0]]}, [0, 1, -1, 0]),
        ({"validity": [0, 1, -1, -2]}, [0, 0, -1, 1]),
        ({"validity": [1, 1, 0, 1]}, [-1, -1, -1, -1]),
        ({"validity": [0, 0, 0, 0]}, [-1, -1, -1, -1]),
        ({"good_channels": [1, 2, 4]}, [0, 0, 1, 0]),
        ({"good_channels": [True, False, True, True]}, [0, 1, 0, 0]),
        ({"badChans": [0, 2]}, [1, 0, 1, 0]),
        ({"bad_channels": ["b"]}, [0, 1, 0, 0]),
        ({"bad_channels": np.zeros(0)}, [0, 0, 0, 0]),
        ({"good_channels_shot_prev": [1, 2, 4]}, [-1, -1, -1, -1]),
    ],
)
def test_labels_beside_the_array(tmp_path, more, expected):
    assert labels_of(plain(tmp_path / "a.h5", **more)) == [expected]


def test_each_shot_of_a_file_has_its_own(tmp_path):
    content = {"time": TIME, "1/ece": noise(3, 200), "1/incorrect": [1, 0, 0]}
    content |= {f"2/ch{row}": (noise(200), {"incorrect": row == 2}) for row in range(3)}

    assert labels_of(hdf5(tmp_path / "a.h5", content)) == [[1, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("stored", "cause"), [([0, 1], "2 labels"), ([0, 1, 2, 0], "only 1"), (list("abcd"), "numbers")]
)
def test_broken_labels_fail_their_file_alone_and_never_cleaning(tmp_path, stored, cause):
    broken, _ = plain(tmp_path / "1.h5", incorrect=stored), plain(tmp_path / "2.h5")
    errors = []

    assert [one.shot.id for one in read_labelled(tmp_path, on_error=errors.append)] == ["2"]
    assert [cause in str(error) for error in errors] == [True]
    assert len(read_shots(broken)) == 1
    with pytest.raises(InputError, match=cause):
        labels_of(broken)


@pytest.mark.parametrize("name", ["entry", "entry.nc"])
def test_imas_validity_over_time_outranks_the_scalar(tmp_path, name):
    codes = np.zeros((7, 200), np.int32)
    codes[:, 180:] = -2
    codes[1, 50:60], codes[2], codes[3, 20] = -2, -2, -1
    ids = new_ids("interferometer", TIME)
    ids.channel.resize(9)
    for row, channel in enumerate(ids.channel):
        channel.n_e_line.data, channel.n_e_line.validity = noise(200).astype(float), 0 if row == 8 else -2
        if row < 7:
            channel.n_e_line.validity_timed = codes[row]
    path = put_ids(tmp_path / name, ids)

    assert labels_of(path) == [[0, 1, 1, -1, 0, 0, 0, 1, 0]]
    assert labels_of(path, window_s=(0.2, None)) == [[0, 0, 1, 0, 0, 0, 0, 1, 0]]


def test_numbers_that_may_count_from_either_end_are_settled_by_the_machine_file(tmp_path):
    path = plain(tmp_path / "a.h5", bad_channels=[2], suspects=[1])

    with pytest.warns(TdgsWarning, match="count_from"):
        assert labels_of(path) == [[0, 1, 0, 0]]
    assert labels_of(path, count_from=0) == [[0, 0, 1, 0]]
    assert labels_of(path, count_from=1, bad_channels="suspects") == [[1, 0, 0, 0]]
    with pytest.raises(InputError, match="lists 9, which is no channel"):
        labels_of(plain(path, bad_channels=[9]))


def test_numbers_are_those_of_the_datasets(tmp_path):
    content = {f"ch{number:02}": noise(200) for number in (3, 5, 7)} | {"time": TIME, "bad_channels": [3]}

    assert labels_of(hdf5(tmp_path / "a.h5", content)) == [[1, 0, 0]]


@pytest.mark.parametrize(
    ("names", "labels", "labelled"),
    [
        (["signals", "sxr/data"], "incorrect", ["/signals"]),
        (["ece", "sxr/data"], "incorrect", ["/ece"]),
        (["ece_data", "sxr_data"], "sxr_incorrect", ["/sxr_data"]),
        (["4711/ece", "4712/ece"], "incorrect", ["/4711/ece", "/4712/ece"]),
    ],
)
def test_labels_reach_no_unrelated_array(tmp_path, names, labels, labelled):
    path = hdf5(tmp_path / "a.h5", {name: noise(4, 200) for name in names} | {"time": TIME, labels: [0, 1, 0, 0]})

    for reading in (Reading(), Reading(signals=names)):
        assert [one.shot.array for one in read_labelled(path, reading) if one.labels.incorrect[1] == 1] == labelled


def test_labels_that_fit_several_arrays_are_not_used(tmp_path):
    path = hdf5(
        tmp_path / "a.h5", {"ece": noise(4, 200), "sxr": noise(4, 200), "time": TIME, "incorrect": [0, 1, 0, 0]}
    )

    with pytest.warns(TdgsWarning, match="could label several"):
        assert labels_of(path, signals="sxr") == [[-1] * 4]


def test_imas_validity_on_a_time_of_its_own(tmp_path):
    ids = new_ids("soft_x_rays")
    ids.channel.resize(4)
    for row, channel in enumerate(ids.channel):
        channel.energy_band.resize(1)
        channel.brightness.data, channel.brightness.time = noise(1, 200).astype(float), TIME
        channel.validity_timed.data, channel.validity_timed.time = np.int32([0, -2 * (row == 1), 0]), [0.1, 0.2, 0.25]
    path = put_ids(tmp_path / "entry", ids)

    assert labels_of(path) == [[0, 1, 0, 0]]
    assert labels_of(path, window_s=(None, 0.199)) == [[0, 0, 0, 0]]


def test_an_empty_imas_channel_keeps_its_validity(tmp_path):
    ids = new_ids("interferometer", TIME)
    ids.channel.resize(4)
    for row, channel in enumerate(ids.channel):
        channel.n_e_line.validity = -2 * (row == 2)
        if row != 2:
            channel.n_e_line.data = noise(200).astype(float)

    assert labels_of(put_ids(tmp_path / "entry", ids)) == [[0, 0, 1, 0]]
