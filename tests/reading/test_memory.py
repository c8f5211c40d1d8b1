import subprocess
import sys
from pathlib import Path

import cftime
import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr

import tdgs_pipeline as tdgs
from tdgs_pipeline.core.frames import verdict_frame
from tdgs_pipeline.reading.memory import as_given, as_shot
from tests.handmade import mixed_signals, result_of, shot_of

SIGNALS = mixed_signals(4, 300)
NAMES, MS = list("abcd"), np.arange(300.0)
FRAME = pd.DataFrame(SIGNALS.T, columns=NAMES)
ARRAY = xr.DataArray(SIGNALS, {"chord": NAMES, "time": ("time", MS, {"units": "ms"})}, name="ne", attrs={"units": "V"})
LABELLED = {
    "time column": FRAME.assign(time=MS / 1e3, note="x", shot=7),
    "unit in the heading": FRAME.assign(**{"Time [ms]": MS}),
    "filtered index": FRAME.assign(t_ms=MS).set_axis(np.arange(300) * 3 + 5),
    "time index": FRAME.set_axis(pd.Index(MS.astype(int), name="time_ms")),
    "unnamed times": FRAME.set_axis(MS / 1e3),
    "dates": FRAME.set_axis(pd.date_range("2024-01-01", periods=300, freq="ms", tz="CET")),
    "two levels": FRAME.assign(shot=7, time=MS / 1e3).set_index(["shot", "time"]),
    "channels in rows": FRAME.set_axis(MS / 1e3).T,
    "array": ARRAY,
    "array, time first": ARRAY.T,
    "array, time by its unit": ARRAY.rename(time="x").T,
    "array, time beside its dimension": ARRAY.assign_coords(sample=("time", MS)).swap_dims(time="sample").T,
    "dataset": xr.Dataset({"ne": ARRAY.T, "ip": ARRAY[0].drop_vars("chord")}),
    "dataset of series": ARRAY.to_dataset("chord"),
}


@pytest.mark.parametrize("name", LABELLED)
def test_labelled_data_lends_its_names_and_time_and_comes_back_as_given(name):
    given = LABELLED[name]
    shot = as_shot(given)

    assert shot.channels == tuple(NAMES)
    np.testing.assert_array_equal(shot.read(), SIGNALS)
    np.testing.assert_allclose(shot.time.read(0, 300), MS / 1e3)
    restored = as_given(SIGNALS.copy(), shot)
    assert type(restored) is type(given) and restored.equals(given)
    np.testing.assert_array_equal(as_shot(as_given(2 * SIGNALS, shot)).read(), 2 * SIGNALS)
    np.testing.assert_array_equal(as_shot(given).read(), SIGNALS)


def test_a_mask_fits_what_it_was_made_for():
    flags = SIGNALS > 1
    frame = LABELLED["time column"]
    blanked = frame.mask(as_given(flags, as_shot(frame)))

    assert blanked.isna().sum().tolist() == [*flags.sum(axis=1), 0, 0, 0]
    assert ARRAY.T.where(~as_given(flags, as_shot(ARRAY.T))).isnull().sum() == flags.sum()
    assert as_given(flags, as_shot(ARRAY)).attrs == {} and ARRAY.attrs == {"units": "V"}


def test_row_numbers_are_no_time():
    assert as_shot(FRAME[FRAME.index % 3 > 0]).time.read(0, 3).tolist() == [0, 1, 2]


def test_absent_values_of_pandas_and_cf_are_nan():
    frame = FRAME.astype("Float32").mask(FRAME > 1)
    packed = ARRAY.where(ARRAY <= 1, -999).assign_attrs(_FillValue=-999)

    for given in frame, packed:
        np.testing.assert_array_equal(as_shot(given).read(), np.where(SIGNALS > 1, np.nan, SIGNALS))


@pytest.mark.parametrize(
    ("time", "step_s"),
    [
        (("time", MS, {"units": "hours since 2024-01-01"}), 3600),
        (("time", MS, {"units": "microseconds"}), 1e-6),
        (MS.astype("m8[ms]"), 1e-3),
        (cftime.num2date(MS, "seconds since 2024-01-01", "noleap"), 1),
    ],
)
def test_the_units_of_cf(time, step_s):
    np.testing.assert_allclose(as_shot(ARRAY.assign_coords(time=time)).time.read(0, 300), MS * step_s)


@pytest.mark.parametrize("form", [np.asarray, torch.from_numpy, np.ma.masked_invalid, xr.DataArray])
def test_a_time_first_array_is_read_when_told_and_refused_otherwise(form):
    given = form(SIGNALS.T)
    shot = as_shot(given, "time-first")
    restored = as_given(SIGNALS, shot)

    np.testing.assert_array_equal(shot.read(), SIGNALS)
    assert type(restored) is type(given) and restored.shape == given.shape
    assert len(as_shot(given, "channel-first").channels) == 300
    with pytest.raises(tdgs.InputError, match='axis_order="time-first"'):
        as_shot(given)


def test_a_nearly_square_array_is_refused_only_if_time_runs_downward():
    assert len(as_shot(mixed_signals(400, 300)).channels) == 400
    with pytest.raises(tdgs.InputError, match="looks like"):
        as_shot(mixed_signals(400, 900).T)


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        (xr.Dataset({"ne": ARRAY, "te": ARRAY}), r"Pass dataset\['ne'\] or dataset\['te'\]"),
        (FRAME.assign(shot=MS // 100), r"3 shots.*groupby\('shot'\)"),
        (FRAME.assign(time=MS[::-1]), "steps back"),
        (FRAME.astype({"b": str}), "'b' holds numbers as text"),
        (pd.DataFrame(SIGNALS), 'axis_order="channel-first"'),
        (ARRAY.assign_coords(time=("time", MS, {"units": "months"})), "'months'"),
        (ARRAY.expand_dims("shot"), r"\.sel"),
    ],
)
def test_what_is_unclear_says_what_to_do(given, advice):
    with pytest.raises(tdgs.InputError, match=advice):
        as_shot(given)


def test_results_as_a_table():
    result = result_of(shot_of(SIGNALS), {1: [(10, 21)]})
    frame = verdict_frame([result, result])

    assert frame.shape[0] == 8 and frame.number.tolist() == [1, 2, 3, 4] * 2
    row = frame.iloc[1]
    assert row.verdict is tdgs.Verdict.INCORRECT and row.fault is tdgs.Fault.JUMP
    assert (row.shot, row.channel, row.score, row.intervals) == ("7", "2", 0.9, ((0.01, 0.02),))
    assert list(verdict_frame([]).columns) == list(frame.columns)


def test_every_public_name_loads_but_only_when_used():
    code = "import sys, tdgs_pipeline; print({'torch', 'numpy'} & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=Path(__file__).parents[2])

    assert done.stdout == "set()\n"
    assert all(getattr(tdgs, name).__name__ == name for name in tdgs.__all__)
