import numpy as np
import pytest

from gpuflow.kernels.runtime.arrays import backend
from tests.curves import on


@pytest.mark.parametrize("count", [0, 1, 33, 4096, 8193, 20_000])
@pytest.mark.parametrize(("dtype", "bits"), [("u4", 1), ("u4", 17), ("u4", 32), ("u8", 41), ("u8", 64)])
def test_the_order_is_stable(device, count, dtype, bits):
    random = np.random.default_rng(count)
    keys = random.integers(0, 2**bits, count, dtype)
    keys[random.random(count) < 0.3] = 2**bits - 1  # The key that also pads the last tile.
    given = on(device, keys.copy())
    kernels = backend("sort", given)
    order = (kernels.radix_order if device == "cuda" else kernels.stable_order)(given, bits)
    assert order.tolist() == np.argsort(keys, kind="stable").tolist()
