from unittest import mock

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from shardwright.core import recipes


@given(st.sets(st.integers(0, 29), min_size=1), st.integers(1, 9))
def test_coalescing_in_place_keeps_the_samples_and_leaves_no_neighbours(chosen, piece):
    locator, samples = recipes.Locator([10, 20]), np.array(sorted(chosen))
    with mock.patch.object(recipes, "PIECE_RUNS", piece):
        joined = recipes.coalesce(locator.runs(samples, 3))
    assert locator.samples(joined).tolist() == sorted(chosen)
    assert (joined["length"] == 3 * joined["count"]).all()
    assert len(joined) == sum(n == 10 or n - 1 not in chosen for n in chosen)
