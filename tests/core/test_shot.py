import numpy as np
import pytest

from tdgs_pipeline.core.errors import UsageError
from tdgs_pipeline.core.shot import Shot, window_ends


@pytest.mark.parametrize("window", ["1:2", "12", 5, (1,), (1, 2, 3), ("a", 3), (np.nan, 3), {1, 2}, np.ones((2, 2))])
def test_a_window_is_two_times(window):
    with pytest.raises(UsageError, match=r"^`window=` takes two times.*\.$"):
        window_ends(window)


def test_the_ends_of_a_window_are_numbers_of_any_type():
    shot = Shot.from_array(np.zeros((3, 10)))

    assert shot.within(*window_ends(np.array([2, 5]))).span == (2, 6)
    assert shot.within(np.float32(2), None).span == (2, 10)
    with pytest.raises(UsageError):
        shot.within("a", 3)
