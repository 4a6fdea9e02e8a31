import numpy as np
import pytest

import gpuflow as gf
from gpuflow.data.device import device_of, to_device
from gpuflow.kernels.runtime.arrays import to_host
from gpuflow.pipelines import serialize_points

POINTS = (np.random.default_rng(0).random((700, 3)) * [4, 2, 1] - 1).astype(np.float32)
CLOUDS = np.random.default_rng(1).integers(0, 2, 700)
CELLS = ((POINTS.astype(float) - POINTS.min(axis=0)) / 0.3).astype(np.int32)


def expected(cells, batch, bits):
    curves = [(encode, axes) for encode in (gf.morton_encode, gf.hilbert_encode) for axes in ([0, 1, 2], [1, 0, 2])]
    code = np.stack([encode(cells[:, axes], bits=bits).astype(np.int64) for encode, axes in curves]) | batch << 3 * bits
    order = np.argsort(code, kind="stable")
    return {"code": code.tolist(), "order": order.tolist(), "inverse": np.argsort(order).tolist()}


def as_lists(result):
    return {name: part.tolist() for name, part in result.items()}


@pytest.mark.parametrize(("bits", "batch"), [(4, CLOUDS), (10, 0 * CLOUDS), (16, CLOUDS), (20, 7 * CLOUDS), (21, None)])
def test_an_array_gives_stable_orders_on_its_device(device, bits, batch):
    result = serialize_points(to_device(POINTS, device), batch, bits=bits, grid_size=0.3)
    assert {(device_of(part), part.dtype.name) for part in result.values()} == {(device, "int64")}
    assert as_lists(result) == expected(CELLS, 0 if batch is None else batch, bits)


@pytest.mark.parametrize("count", [300_001, pytest.param(1_100_000, marks=pytest.mark.large)])
@pytest.mark.parametrize("bits", [7, 21])
def test_many_points_that_fill_every_bit(device, count, bits):
    cells = np.random.default_rng(3).integers(0, 2**bits, (count, 4), np.int32)[:, 1:]
    result = {name: to_host(part) for name, part in serialize_points(to_device(cells, device), bits=bits).items()}
    assert np.array_equal(result["code"][1], gf.morton_encode(cells, bits=bits, axes=(1, 0, 2)))
    assert np.array_equal(result["code"][2], gf.hilbert_encode(cells, bits=bits))
    assert np.array_equal(result["order"][3], np.argsort(result["code"][3], kind="stable"))
    assert (np.take_along_axis(result["order"], result["inverse"], 1) == np.arange(count)).all()


def test_integers_are_cell_numbers(device):
    assert as_lists(serialize_points(to_device(CELLS + 3, device), bits=5)) == expected(CELLS + 3, 0, 5)


def test_an_array_and_its_file_agree(device, tmp_path):
    np.save(tmp_path / "cloud.npy", POINTS)
    table, result = serialize_points(tmp_path / "cloud.npy"), serialize_points(POINTS, device=device)
    assert table["hilbert_order"].to_pylist() == result["order"][2].tolist()
    assert table["z_trans_code"].to_pylist() == result["code"][1].tolist()


@pytest.mark.parametrize("count", [0, 1])
def test_hardly_any_points(device, count):
    assert serialize_points(to_device(POINTS[:count], device))["inverse"].tolist() == [[0] * count] * 4


def test_tensors_give_tensors(device, torch):
    points = torch.tensor(POINTS, device=device, requires_grad=True)
    result = serialize_points(points, batch=torch.tensor(CLOUDS, device=device), bits=9, grid_size=0.3)
    assert {(part.device, part.dtype) for part in result.values()} == {(points.device, torch.int64)}
    assert as_lists(result) == expected(CELLS, CLOUDS, 9)
    assert torch.equal(points[result["order"][3]][result["inverse"][3]], points)
    assert torch.equal(gf.reorder(points, result["order"][0]), points[result["order"][0]])


@pytest.mark.parametrize(
    ("points", "options", "fault"),
    [
        (POINTS[:, :2], {}, "a cloud needs 3"),
        (np.array([[0, 0, 0], [0, np.inf, 0]]), {}, "point 1 is not finite"),
        (np.full((2, 3), np.nan), {}, "point 0 is not finite"),
        (CELLS - 1, {}, "run from -1 to 12"),
        (POINTS, {"batch": CLOUDS[1:]}, "699 numbers"),
        (POINTS, {"batch": -CLOUDS}, "batch number -1"),
        (POINTS, {"batch": CLOUDS.astype(np.int8), "bits": 21}, "from 0 to 0"),
        (POINTS, {"grid_size": 0}, "above 0"),
        (POINTS, {"out": "orders"}, "needs a path"),
    ],
)
def test_bad_input(device, points, options, fault):
    with pytest.raises(gf.InputError, match=fault):
        serialize_points(to_device(points, device), **options)


def test_morton_order_sorts_the_morton_codes(device):
    points = to_device(POINTS, device)
    codes = to_host(gf.morton_encode(points, bits=3, batch=CLOUDS))
    assert gf.morton_order(points, bits=3, batch=CLOUDS).order.tolist() == np.argsort(codes, kind="stable").tolist()


@pytest.mark.parametrize("order_of", [gf.hilbert_order, gf.morton_order])
def test_cubic_cells_shorten_the_steps_in_a_flat_cloud(device, order_of):
    slab = np.random.default_rng(2).random((20_000, 3)) * [1000, 20, 5] + [0.1, -7, 1e6]
    points = to_device(slab, device)
    plain, cubic = (gf.verify(points, order_of(points, cubic=cubic)) for cubic in (False, True))
    steps = [np.linalg.norm(np.diff(gf.reorder(slab, each), axis=0), axis=1).mean() for each in (plain, cubic)]
    assert steps[1] < steps[0] / 5
    lows = slab.min(axis=0)
    by_hand = order_of(points, bits=6, bounds=[lows, lows + np.ptp(slab[:, 0])], out_of_range="clip")
    assert order_of(points, bits=6, cubic=True).order.tolist() == by_hand.order.tolist()
    with pytest.raises(gf.VerificationError, match="is put before"):
        gf.verify(points[::-1], cubic)
