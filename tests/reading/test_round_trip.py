"""Any shot, written in any layout, reads back the same."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tdgs_pipeline.core.labels import Labels
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.labels.labelled import read_labelled
from tdgs_pipeline.outputs.plain import write_plain
from tests.reading.files import TIME, assert_its_machine_file_reads_it, noise, only_shot, times
from tests.reading.writers import KEEP_NAMES, WRITERS

# pandas takes columns with no number beside numbered ones for lone series, so every name has one.
NAMES = st.text("abXY =+/<'\"é通", max_size=5)


@st.composite
def shots(draw):
    count, length = draw(st.integers(3, 45)), draw(st.integers(8, 120))
    length += count == length
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    signals = rng.normal(size=(count, length)) * draw(st.sampled_from([1e-9, 1.0, 1e20]))
    signals[rng.random(count) < 0.2, length // 2 :] = np.nan
    signals[1] *= draw(st.sampled_from([1, 0, np.nan]))
    time = draw(st.sampled_from([-0.5, 0.0, 0.1, 30.0])) + np.arange(length) * draw(st.sampled_from([1e-6, 1e-3, 0.25]))
    stem = draw(NAMES).lstrip()
    return signals.astype(draw(st.sampled_from(["f4", "f8"]))), time, [f"{stem}{row}" for row in rng.permutation(count)]


@pytest.mark.parametrize("layout", WRITERS)
@settings(max_examples=4)
@given(shot=shots(), data=st.data())
def test_a_shot_reads_back_the_same(layout, shot, data, tmp_path_factory):
    signals, time, names = shot
    read = only_shot(WRITERS[layout](tmp_path_factory.mktemp("shot"), signals, time, names))

    np.testing.assert_array_equal(read.read(), signals)
    np.testing.assert_allclose(times(read), time, rtol=1e-9, atol=1e-12)
    assert read.read().dtype in (np.float32, np.float64)
    if layout in KEEP_NAMES:
        assert read.channels == tuple(names)
    top, left = data.draw(st.integers(0, len(names) - 1)), data.draw(st.integers(0, len(time) - 1))
    block = slice(top, top + 4), slice(left, None, data.draw(st.integers(1, 3)))
    np.testing.assert_array_equal(read.read(*block), signals[block])


@pytest.mark.parametrize("layout", WRITERS)
def test_the_printed_layout_reads_the_same_with_no_guess(layout, tmp_path):
    assert_its_machine_file_reads_it(WRITERS[layout](tmp_path, noise(4, 200), TIME, ["a1", "a2", "a3", "a4"]), tmp_path)


def test_the_plain_writer_keeps_samples_id_and_labels(tmp_path):
    signals = np.arange(12, dtype=np.float32).reshape(3, 4)
    spans = np.array([[np.nan, np.nan], [1, 2], [np.nan, np.nan]])
    labels = Labels(np.array([0, 1, -1], np.int8), (None, Fault.JUMP, None), spans)
    write_plain(tmp_path / "any.h5", Shot.from_array(signals, [0, 1, 2, 4], ["a/b", "..", "=1"], id="77"), labels)

    (read,) = read_labelled(tmp_path)

    assert (read.shot.id, read.shot.channels, times(read.shot).tolist()) == ("77", ("a/b", "..", "=1"), [0, 1, 2, 4])
    np.testing.assert_array_equal(read.shot.read(), signals)
    assert (read.labels.incorrect.tolist(), read.labels.faults) == ([0, 1, -1], labels.faults)
    np.testing.assert_array_equal(read.labels.spans_s, spans)
