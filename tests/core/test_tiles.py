from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tdgs_pipeline.core.excerpt import tiles


@given(grain=st.tuples(st.integers(1, 9), st.integers(1, 90)), start=st.integers(0, 44), stop=st.integers(45, 90))
def test_tiles_cover_the_span_once_and_split_no_chunk(grain, start, stop):
    covered, chunks = np.zeros((9, 90), int), []
    with patch("tdgs_pipeline.core.excerpt.BLOCK_SAMPLES", 60):
        for tile in tiles(SimpleNamespace(shape=covered.shape, grain=grain), (start, stop)):
            covered[tile] += 1
            assert covered[tile].size <= max(60, grain[0] * grain[1])
            chunks += {(row // grain[0], column // grain[1]) for row, column in np.mgrid[tile].reshape(2, -1).T}
    assert (covered[:, start:stop] == 1).all()
    assert covered.sum() == 9 * (stop - start)
    assert len(chunks) == len(set(chunks))
