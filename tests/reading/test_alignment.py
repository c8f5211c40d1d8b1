"""Channels of unequal length or rate."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tdgs_pipeline.core.errors import InputError
from tests.reading.files import hdf5, noise, only_shot, times


def channels(path, records):
    content = {}
    for row, (time, values) in enumerate(records):
        content |= {f"ch{row}/time": time, f"ch{row}/data": values}
    return hdf5(path, content)


def test_at_one_rate_samples_are_kept_exactly_and_judged_where_most_have_them(tmp_path):
    time, values = (np.arange(300) / 1000).astype(np.float32), noise(5, 300)
    spans = [slice(0, 300), slice(20, 280), slice(20, 280), slice(50, 280), slice(10, 200)]

    shot = only_shot(channels(tmp_path / "a.h5", [(time[s], row[s]) for s, row in zip(spans, values, strict=True)]))

    for row, span in zip(values, spans, strict=True):
        row[: span.start] = row[span.stop :] = np.nan
    np.testing.assert_array_equal(shot.read(), values[:, 20:280])
    np.testing.assert_array_equal(shot.read(columns=slice(None)), values)
    np.testing.assert_allclose(times(shot), time, atol=1e-7)


@given(st.lists(st.tuples(st.sampled_from([1, 2, 3, 2.5, 40]), st.floats(0, 0.05)), min_size=3, max_size=6))
def test_unequal_rates_leave_no_gap_and_no_held_value(tmp_path_factory, paces):
    clocks = [start + np.arange(0, 1, step / 2000) for step, start in paces]

    shot = only_shot(channels(tmp_path_factory.mktemp("a") / "a.h5", [(time, np.exp(time)) for time in clocks]))

    whole, (start, stop) = shot.read(columns=slice(None)), shot.span
    for line in whole:
        present = np.flatnonzero(~np.isnan(line))
        assert len(present) == present[-1] - present[0] + 1 > 0.85 * (stop - start)
        assert (np.diff(line[present]) > 0).all()
        np.testing.assert_allclose(line[present][1:-1], np.exp(times(shot))[present][1:-1], rtol=1e-3)
    np.testing.assert_allclose(shot.read(slice(1, 3), slice(7, 40, 2)), whole[1:3, 7:40:2], rtol=1e-12)


def test_faults_survive_rebinning(tmp_path):
    fine = np.arange(2000) / 2000
    spiked, stuck, holed = noise(3, 2000)
    spiked[1001], stuck[500:900] = 400, 0.3
    kept = (fine < 0.4) | (fine > 0.45)
    records = [(fine, spiked), (fine, stuck), (fine[kept], holed[kept]), (fine[::4], noise(500)), (fine, noise(2000))]

    values = only_shot(channels(tmp_path / "a.h5", records)).read()

    assert values.shape == (5, 500)
    assert values[0].max() > 90
    assert (values[1, 127:223] == np.float32(0.3)).all()
    assert np.isnan(values[2, 202:223]).all()
    assert not np.isnan(values[2, :199]).any()


def test_nothing_outside_the_window_reaches_it(tmp_path):
    clocks = [np.arange(0, 1, step) for step in (1e-4, 1e-3, 1e-3, 1e-3, 0.03)]
    records = [(time, np.where((time > 0.29999) & (time < 0.50001), 1.0, 1e6)) for time in clocks]

    values = only_shot(channels(tmp_path / "a.h5", records), window_s=(0.3, 0.5)).read()

    assert values.shape == (5, 201)
    assert np.nanmax(values) == 1


def test_channels_with_no_common_span_are_refused(tmp_path):
    records = [(row + np.arange(100) / 1000, noise(100)) for row in range(4)]

    with pytest.raises(InputError, match="share no span"):
        only_shot(channels(tmp_path / "a.h5", records))
