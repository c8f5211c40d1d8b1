import itertools
import json
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tdgs_pipeline as tdgs
from tdgs_pipeline.evaluation.confusion import MEASURES

recalls = st.sampled_from([0.0, 1.0]) | st.floats(0.01, 0.99)


def values(form):
    return [getattr(form, name) for name in MEASURES]


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ((5, 3, 0.7, 0.9, 1), (0.6561000000, 0.8571428571, 0.9271000000, 0.8017353204)),
        ((11, 9, 0.6, 0.95, 1), (0.5987369392, 0.9955743476, 0.9994085376, 0.9180862002)),
        ((11, 9, 0.6, 0.95, 0.9), (0.9138616441, 0.9632347851, 0.9922487296, 0.9810737245)),
        ((26, 20, 0.8, 0.6, 0.56), (0.7322821734, 0.9869162102, 0.9970875868, 0.9254546787)),
        ((50, 10, 0.5, 0.99, 1), (0.6111172395, 0.9994657787, 0.9986934145, 0.3909967317)),
    ],
)
def test_reference_values(setting, expected):
    assert values(tdgs.measures(*setting)) == pytest.approx(expected, abs=1e-10)


@given(st.integers(2, 5), st.data(), recalls, recalls, st.sampled_from([0.25, 0.5, 0.7, 1.0]))
def test_probabilities_match_an_enumeration_of_all_pair_outcomes(channels, data, q2, q3, degree):
    correct = data.draw(st.integers(0, channels))
    pairs = list(itertools.combinations(range(channels), 2))
    rates = [1 - q2 if second < correct else q3 for _, second in pairs]
    needed = math.ceil(Fraction(str(degree)) * (channels - 1))
    expected = dict.fromkeys(("WW", "WR", "RW", "RR"), 0.0)
    for outcome in itertools.product((False, True), repeat=len(pairs)):
        chance = math.prod(rate if dissimilar else 1 - rate for rate, dissimilar in zip(rates, outcome, strict=True))
        for channel in range(channels):
            count = sum(channel in pair for pair in itertools.compress(pairs, outcome))
            expected["WR"[channel < correct] + "WR"[count < needed]] += chance / channels
    assert tdgs.measures(channels, correct, q2, q3, degree).probabilities == pytest.approx(expected, abs=1e-12)


def test_ratios_survive_when_both_of_their_counts_underflow():
    form = tdgs.measures(10_000, 9_000, q2=0.5, q3=0.5)
    assert form.probabilities["WW"] == form.probabilities["RW"] == 0
    assert values(form) == pytest.approx([0, 0.1, 1, 0.9], abs=1e-9)


def test_large_arrays_keep_their_precision():
    found = tdgs.measures(10_000, 5_000, q2=0.9, q3=0.999).E1
    assert found == pytest.approx(0.999**9_999, rel=1e-9)
    # The count of an incorrect channel is symmetric about 4999.5.
    found = tdgs.measures(10_000, 5_000, q2=0.9, q3=0.5, degree=0.5).E1
    assert found == pytest.approx(0.5, rel=1e-9)


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ((4, 4, 0.5, 0.5), [None, 0, 0.875, 1]),
        ((4, 0, 0.5, 0.5), [0.125, 1, None, 0]),
        ((4, 1, 1, 1), [1, 0.75, 0, None]),
        ((4, 2, 1, 0), [0, None, 1, 0.5]),
        ((4, 2, 1, 1), [1, 1, 1, 1]),
    ],
)
def test_edges(setting, expected):
    assert values(tdgs.measures(*setting)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("channels", "correct", "e4_follows"), [(11, 9, None), (50, 40, "Q3"), (21, 4, "Q3"), (11, 2, "Q3")]
)
def test_e4_follows_q3_for_many_channels_or_many_faults(channels, correct, e4_follows):
    assert tdgs.measures(channels, correct, 0.6, 0.9).stand_ins == {
        "E1": "Q3",
        "E2": None,
        "E3": None,
        "E4": e4_follows,
    }


def test_a_measure_that_is_flat_or_falls_has_no_stand_in():
    assert tdgs.measures(11, 11, 0.6, 0.9).stand_ins == {"E1": None, "E2": None, "E3": "Q2", "E4": None}
    assert tdgs.measures(11, 1, 0.6, 0.9).stand_ins["E3"] is None


def test_the_surface_has_q2_first():
    surface = tdgs.measures(5, 3, 0, 0).surface(np.array([0.7, 0.9]))
    assert surface[0, 1] == pytest.approx(values(tdgs.measures(5, 3, 0.7, 0.9)))


def test_command_prints_json_and_draws(tdgs_command, tmp_path):
    plot = tmp_path / "measures.png"
    run = tdgs_command("measures", "--channels", 5, "--correct", 5, "--q2", 0.5, "--q3", 1, "--json", "--plot", plot)
    printed = json.loads(run.out)
    assert [printed[name] for name in MEASURES] == pytest.approx([None, 0, 0.9375, 1])
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_command_prints_a_table(tdgs_command):
    run = tdgs_command("measures", "--channels", 5, "--correct", 3, "--q2", 0.7, "--q3", 0.9)
    assert "0.6561" in run.out
    assert "E1 follows Q3" in run.out


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--channels", 1, "number of channels"),
        ("--channels", 10**9, "number of channels"),
        ("--correct", 6, "correct channels"),
        ("--q2", "nan", "Q2"),
        ("--q3", 95, "Q3"),
        ("--degree", 0, "degree"),
        ("--plot", "shot.h5", ".png"),
    ],
)
def test_a_wrong_call_names_its_cause(tdgs_command, option, value, cause):
    run = tdgs_command("measures", "--channels", 5, "--correct", 3, "--q2", 0.7, "--q3", 0.9, option, value)
    assert (run.status, run.out) == (2, "")
    assert cause in run.err
