import os
import signal
import sys
import warnings

import h5py
import numpy as np
import pytest

from tdgs_pipeline.core.errors import InputError, TdgsWarning
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.reading.search import find_inputs
from tdgs_pipeline.sweep.sweep import sweep

SHOTS = [str(shot) for shot in range(50000, 50030)]


@pytest.fixture
def inputs(tmp_path):
    """A file of many shots, one with no array, one that is damaged, and one of a single shot."""
    signals, time = np.random.default_rng(0).normal(size=(4, 100)), np.linspace(0, 1, 100)
    for name, shots in [("a.h5", SHOTS), ("b.h5", []), ("d.h5", ["60000"])]:
        with h5py.File(tmp_path / name, "w") as file:
            for shot in shots:
                file.create_group(shot).update(ece=signals, time=time)
    (tmp_path / "c.h5").write_text("not HDF5")
    return find_inputs(tmp_path).inputs


def shot_id(array):
    warnings.warn("once", TdgsWarning, stacklevel=1)
    if array.shot_id == "50011":
        raise InputError("A chunk is damaged.")
    return array.read().id


@pytest.mark.parametrize("jobs", [1, 2])
def test_values_keep_their_order_and_an_error_fails_only_its_array(inputs, jobs):
    counts = []
    with pytest.warns(TdgsWarning) as caught:
        swept = list(sweep(inputs, Reading(), shot_id, jobs=jobs, progress=lambda *count: counts.append(count)))
    assert [each.values for each in swept] == [SHOTS[:11] + SHOTS[12:], [], [], ["60000"]]
    assert [[failure.shot for failure in each.failures] for each in swept] == [["50011"], [], [""], []]
    assert (len(caught), len(counts), counts[-1]) == (1, 7, (33, 33))


def crash(array):
    if array.shot_id in ("50002", "50020"):
        os.kill(os.getpid(), signal.SIGKILL)
    return array.shot_id


@pytest.mark.skipif(sys.platform != "linux", reason="a spawned worker cannot import this module")
def test_an_array_that_kills_its_worker_fails_alone(inputs):
    swept = next(sweep(inputs, Reading(), crash, jobs=2))
    assert sorted(failure.shot for failure in swept.failures) == ["50002", "50020"]
    assert len(swept.values) == 28


def test_an_input_that_changes_while_it_is_read_fails(inputs):
    (swept,) = sweep(inputs[-1:], Reading(), lambda array: os.utime(inputs[-1].path, (1, 1)))
    assert (swept.values, "changed while" in swept.failures[0].message) == ([], True)


@pytest.mark.skipif(sys.platform != "linux", reason="only there are workers forked")
@pytest.mark.usefixtures("ctrl_c_raises")
def test_ctrl_c_at_the_moment_of_a_fork_is_not_lost(inputs):
    signals = [signal.SIGINT]
    os.register_at_fork(after_in_parent=lambda: signals and signal.raise_signal(signals.pop()))
    with pytest.raises(KeyboardInterrupt):
        list(sweep(inputs[2:], Reading(), crash, jobs=2))
