import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tdgs_pipeline.core.errors import UsageError
from tdgs_pipeline.core.settings import OperatingPoint
from tdgs_pipeline.core.verdict import Verdict
from tdgs_pipeline.judging import Ruling, dissimilar_needed, support


def test_the_ceiling_is_exact():
    assert dissimilar_needed(0.56, 26) == 14
    assert dissimilar_needed(0.9, 11) == 9
    assert dissimilar_needed(1, 11) == 10


@given(st.integers(2, 12), st.integers(1, 100), st.integers(1, 9), st.integers(0, 999))
def test_support_agrees_with_counting_dissimilar_pairs(count, percent, tenths, seed):
    pairs = np.random.default_rng(seed).integers(0, 11, (count, count)) / 10
    pairs = np.minimum(pairs, pairs.T)
    cut = tenths / 10
    dissimilar = ((pairs < cut) & ~np.eye(count, dtype=bool)).sum(1)
    expected = 100 * dissimilar >= percent * (count - 1)
    assert ((support(pairs, percent / 100) < cut) == expected).all()


def test_channels_outside_the_pairs_do_not_count():
    pairs = np.array([[1, 0.9, 0.2, np.nan], [0.9, 1, 0.1, np.nan], [0.2, 0.1, 1, np.nan], [np.nan] * 4])
    np.testing.assert_array_equal(support(pairs, 1), [0.9, 0.9, 0.2, np.nan])
    np.testing.assert_array_equal(support(pairs, 0.5), [0.2, 0.1, 0.1, np.nan])


@pytest.mark.parametrize(
    ("stored", "rule", "degree", "expected"),
    [(1, None, None, 1), (1, "threshold", None, 0.9), (0.7, "threshold", None, 0.7), (0.7, "absolute", None, 1)],
)
def test_rule_and_degree_override_the_model(stored, rule, degree, expected):
    assert OperatingPoint(degree=stored, cut=0.3).overridden(rule, degree) == OperatingPoint(degree=expected, cut=0.3)


@pytest.mark.parametrize(("rule", "degree"), [("absolute", 0.5), (None, 0), (None, 1.5), (None, np.nan), ("lax", 1)])
def test_impossible_overrides_are_refused(rule, degree):
    with pytest.raises(UsageError):
        OperatingPoint().overridden(rule, degree)


def test_a_doubted_channel_is_flagged_only_at_cuts_above_its_ceiling():
    ruling = Ruling(np.full(4, Verdict.CORRECT, dtype=object), np.zeros(4), np.ones((4, 4), np.float32), None)
    for cut, verdict in ((0.1, Verdict.CORRECT), (0.3, Verdict.INCORRECT)):
        doubted = ruling.doubting({2: 0.25}, OperatingPoint(cut=cut))
        assert doubted.verdicts.tolist() == [Verdict.CORRECT, Verdict.CORRECT, verdict, Verdict.CORRECT]
        assert doubted.scores.tolist() == [0, 0, 0.75, 0]
