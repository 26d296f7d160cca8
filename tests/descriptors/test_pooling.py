import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from hlf.descriptors.pooling import pool_regions


@given(st.integers(1, 5), st.integers(1, 5), st.integers(3, 20), st.integers(3, 20))
def test_a_region_is_the_mean_of_its_pixels_cells(rows, columns, height, width):
    random = np.random.default_rng(0)
    cells, labels = random.normal(size=(rows, columns, 2)), random.integers(0, 3, (height, width))
    members = [[] for _ in range(4)]
    for (y, x), label in np.ndenumerate(labels):
        members[label].append(cells[y * rows // height, x * columns // width])
    expected = [np.mean(vectors or [[np.nan, np.nan]], axis=0) for vectors in members]

    pooled = pool_regions(torch.tensor(cells)[None], torch.tensor(labels)[None], 4)

    np.testing.assert_allclose(pooled[0], expected, atol=1e-12)
