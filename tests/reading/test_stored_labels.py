import numpy as np
import pytest

from tdgs_pipeline.core.errors import InputError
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
