import numpy as np
import pytest

from gpuflow.data.device import to_device
from gpuflow.kernels.runtime.arrays import backend


@pytest.mark.parametrize("row_count", [1, 254, 256, 1000, 70_000, pytest.param(40_000_000, marks=pytest.mark.large)])
@pytest.mark.parametrize("skew", [1, 8])
def test_grouping_by_row_is_a_stable_sort(device, row_count, skew):
    rows = np.r_[(np.random.default_rng(0).random(5000) ** skew * row_count).astype(np.int32), row_count - 1, 0]
    rows, places = (to_device(each.astype(np.int32), device) for each in (rows, np.arange(len(rows))))
    offsets, order, halves = backend("graph", rows).group_by_row(rows, row_count, places, places / 2)
    assert order.tolist() == (2 * halves).tolist() == np.argsort(rows.tolist(), kind="stable").tolist()
    assert (offsets[rows[order]] <= places).all()
    assert (places < offsets[rows[order] + 1]).all()
