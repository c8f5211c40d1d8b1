from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tdgs_pipeline import Fault, Verdict
from tdgs_pipeline.core.timebase import time_text
from tests.handmade import mixed_signals, result_of, shot_of


@pytest.fixture(scope="module")
def result():
    shot = shot_of(mixed_signals(5, 10), window=(1, 8))
    return result_of(shot, {1: [(2, 3), (6, 8)]}, {2: Verdict.MISSING, 3: Verdict.UNJUDGED, 4: Verdict.INCORRECT})


def test_validity_codes(result):
    assert result.validity.tolist() == [0, -2, -2, -1, -2]
    assert result.validity_timed().tolist() == [
        [-1, 0, 0, 0, 0, 0, 0, 0, -1, -1],
        [-1, 0, -2, 0, 0, 0, -2, -2, -1, -1],
        [-1, -2, -2, -2, -2, -2, -2, -2, -1, -1],
        [-1] * 10,
        [-1, -2, -2, -2, -2, -2, -2, -2, -1, -1],
    ]


@given(row=st.integers(0, 4), start=st.integers(0, 9), width=st.integers(1, 12))
def test_a_block_of_codes_is_that_part_of_the_whole(result, row, start, width):
    block = slice(row, row + 2), slice(start, start + width)
    np.testing.assert_array_equal(result.validity_timed(*block), result.validity_timed()[block])


def test_codes_need_no_samples(result):
    np.testing.assert_array_equal(replace(result, source=None).validity_timed(), result.validity_timed())


def test_the_spans_of_several_findings_are_joined():
    findings = {0: [(Fault.STUCK, [(4, 6)]), (Fault.SPIKES, [(1, 2), (5, 7)])]}
    result = result_of(shot_of(mixed_signals(5, 10)), findings=findings)
    assert (result.faults[0], result.spans[0]) == (Fault.STUCK, ((1, 2), (4, 7)))
    assert result.intervals[0] == ((0.001, 0.001), (0.004, 0.006))


@pytest.mark.parametrize(
    ("seconds", "step_s", "text"),
    [
        (1_700_000_000.001, 1e-3, "1700000000.001"),
        (1_700_000_000 + 7 * 1e-3, 0, "1700000000.007"),
        (0.1 + 0.2, 0, "0.3"),
        (1 / 3, 1e-3, "0.3333"),
        (1000.000002, 1e-6, "1000.000002"),
        (-1e-9, 1e-3, "0"),
        (2.5e-10, 0, "0.00000000025"),
        (1200, 100, "1200"),
    ],
)
def test_times_have_the_digits_that_they_need(seconds, step_s, text):
    assert time_text(seconds, step_s) == text


def test_to_xarray_is_indexed_by_name_and_survives_netcdf(result, tmp_path):
    xarray = pytest.importorskip("xarray")
    result.to_xarray().to_netcdf(tmp_path / "result.nc", engine="scipy")
    channel = xarray.load_dataset(tmp_path / "result.nc", engine="scipy").sel(channel="2")
    assert (channel.verdict, channel.fault, channel.validity, channel.shot) == ("incorrect", "jump", -2, "7")
    assert channel.interval_start.values.tolist() == [0.002, 0.006]
    assert channel.interval_end.values.tolist() == [0.002, 0.007]
    assert channel.validity_timed.sel(time=0.006) == -2


def test_to_xarray_needs_neither_faults_nor_samples():
    pytest.importorskip("xarray")
    dataset = replace(result_of(shot_of(mixed_signals())), source=None).to_xarray()
    assert dict(dataset.sizes) == {"channel": 8, "partner": 8, "interval": 0}


def test_repr_names_the_incorrect_channels(result):
    assert repr(result).splitlines() == [
        "Result of 'Shot 7 /signals': 5 channels, 1 correct, 2 incorrect, 1 missing, 1 unjudged",
        "  '2': score 0.900, jump, 0.002 to 0.002 s, 0.006 to 0.007 s",
        "  '5': score 0.900, incorrect",
    ]


def test_repr_stays_short():
    spikes = [(start, start + 1) for start in range(0, 100, 2)]
    lines = repr(result_of(shot_of(mixed_signals(100)), dict.fromkeys(range(40), spikes))).splitlines()
    assert lines[1].endswith("and 48 more")
    assert lines[13:] == ["  and 28 more"]
