import numpy as np

from tdgs_pipeline.core.checksums import channel_checksums
from tests.handmade import mixed_signals, shot_of, small_blocks


def test_a_checksum_follows_its_channel_into_another_array():
    signals = mixed_signals(3, 5000)
    regrouped = np.asfortranarray(np.pad(signals[::-1], ((0, 0), (7, 9)), constant_values=np.nan), dtype=np.float64)
    with small_blocks():
        moved = channel_checksums(shot_of(regrouped, channels=("3", "2", "1"), window=(100, 200), file="other.h5"))
    assert moved[::-1] == channel_checksums(shot_of(signals))


def test_one_sample_or_the_name_changes_it():
    signals = mixed_signals(3, 5000)
    before = channel_checksums(shot_of(signals))
    signals[0, 1234] += 1e-3
    after = channel_checksums(shot_of(signals, channels=("1", "b", "3")))
    assert [old == new for old, new in zip(before, after, strict=True)] == [False, False, True]


def test_its_value_is_the_one_in_stored_reviews():
    assert channel_checksums(shot_of(np.arange(10.0)[None])) == ["T6lRb3"]
