import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tdgs_pipeline.reading.formats import chunk_cache
from tdgs_pipeline.reading.formats.chunk_cache import CachedChunks

VALUES = np.arange(7 * 23).reshape(7, 23)


def choices(size):
    ends = st.none() | st.integers(-size - 2, size + 2)
    return st.integers(-size, size - 1) | st.builds(slice, ends, ends, st.sampled_from([None, 1, 3]))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.tuples(st.integers(1, 8), st.integers(1, 25)), st.lists(st.tuples(choices(7), choices(23)), max_size=6))
def test_any_reads_give_what_the_array_holds_and_may_be_changed(chunks, indices):
    fetch = CachedChunks(lambda index: VALUES[index].copy(), VALUES.shape, chunks, 8)
    for index in indices * 2:
        block = np.asarray(fetch(index))
        np.testing.assert_array_equal(block, VALUES[index], strict=True)
        block[...] = -1


def test_chunks_are_decoded_once_until_others_take_their_room():
    reads = []
    fetch = CachedChunks(lambda index: reads.append(index) or VALUES[index], VALUES.shape, (2, 10), 8)
    for index in [np.s_[:4, :], np.s_[4:, :], np.s_[:, 5:15], np.s_[6, 22]]:
        fetch(index)
    assert len(reads) == 2
    large = np.broadcast_to(np.int8(0), (2, chunk_cache.KEPT_BYTES // 2))
    CachedChunks(large.__getitem__, large.shape, (1, large.shape[1]), 1)(np.s_[:, :1])
    fetch(np.s_[6, 22])
    assert len(reads) == 3


def test_chunks_beyond_the_room_are_not_read_whole():
    reads = []
    CachedChunks(reads.append, (1000, 10**6), (1000, 100), 4)(np.s_[0, :])
    assert reads == [np.s_[0, :]]
