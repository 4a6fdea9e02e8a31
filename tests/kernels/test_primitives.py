import numpy as np
import pytest

from gpuflow.kernels.primitives.runs import reduce_by_key, run_starts
from gpuflow.kernels.runtime.arrays import backend
from tests.curves import on


@pytest.mark.parametrize("count", [0, 1, 33, 4096, 8193, 20_000])
@pytest.mark.parametrize(("dtype", "bits"), [("i4", 0), ("u4", 1), ("i4", 17), ("u4", 32), ("u8", 41), ("u8", 64)])
def test_sorting_pairs_is_stable(device, count, dtype, bits, monkeypatch):
    random = np.random.default_rng(count)
    keys, values = random.integers(0, 2**bits, count, dtype), random.integers(-9, 9, count, np.int32)
    keys[random.random(count) < 0.3] = 2**bits - 1  # The key that also pads the last tile.
    order = np.argsort(keys, kind="stable")
    kernels = backend("primitives", on(device, keys))
    monkeypatch.setattr(kernels, "MIN_RADIX_KEYS", 1, raising=False)
    assert kernels.sort_pairs(on(device, keys.copy()), None, bits, False)[1].tolist() == order.tolist()
    pairs = kernels.sort_pairs(on(device, keys.copy()), on(device, values.copy()), bits)
    assert [each.tolist() for each in pairs] == [keys[order].tolist(), values[order].tolist()]


def test_a_run_ends_where_any_column_changes(device):
    keys = [on(device, np.array(column)) for column in ([1, 1, 1, 2, 1], [5, 5, 6, 6, 6])]
    assert run_starts(*keys).tolist() == [True, False, True, True, True]
    assert run_starts(keys[0][:0]).tolist() == []
    reduced = reduce_by_key(keys, on(device, np.array([100, 100, 1, 2, 3], np.int8)))
    assert [each.tolist() for each in reduced] == [[1, 1, 2, 1], [5, 6, 6, 6], [200, 1, 2, 3]]
    with pytest.raises(OverflowError):
        reduce_by_key(keys, on(device, np.full(5, 2**62)))
