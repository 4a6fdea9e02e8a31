import json

import numpy as np
import pyarrow as pa
import pytest

import gpuflow as gf
from gpuflow.data.device import device_of
from gpuflow.kernels.runtime.arrays import to_host
from tests.curves import hilbert_code, morton_code, on, random_cells, stable_order

CURVES = {
    "hilbert": (gf.hilbert_encode, gf.hilbert_decode, hilbert_code),
    "morton": (gf.morton_encode, gf.morton_decode, morton_code),
}


def codes_by_rule(points, bits, lows, highs):
    last = 2**bits - 1
    scales = [last / (high - low) if high > low else 0 for low, high in zip(lows, highs, strict=True)]
    cells = np.clip((np.asarray(points, np.float64) - lows) * scales, 0, last).astype(np.int64)
    return [hilbert_code(cell, bits) for cell in cells.tolist()]


def test_golden_codes(device, shared):
    for case in json.loads((shared / "data/hilbert/golden.json").read_text())["sets"]:
        encode, decode, _ = CURVES[case["curve"]]
        options = {name: case[name] for name in ("bits", "axes", "batch", "bounds") if name in case}
        out_of_range = "clip" if "clipped" in case["name"] else "raise"
        codes = encode(on(device, case["points"]), out_of_range=out_of_range, **options)
        assert codes.tolist() == case["codes"], case["name"]
        if "bounds" not in case and "batch" not in case:
            assert decode(codes, dims=case["dims"], **options).tolist() == case["points"], case["name"]


@pytest.mark.large
@pytest.mark.parametrize(("dims", "most_bits"), [(2, 32), (3, 21)])
@pytest.mark.parametrize("curve", CURVES)
def test_every_width_follows_the_definition(device, curve, dims, most_bits):
    encode, decode, oracle = CURVES[curve]
    for bits in range(1, most_bits + 1):
        cells = [[0] * dims, [2**bits - 1] * dims, *random_cells(100, dims, bits).tolist()]
        codes = encode(on(device, cells), bits=bits)
        assert codes.tolist() == [oracle(cell, bits) for cell in cells]
        assert codes.dtype == (np.uint32 if dims * bits <= 32 else np.uint64)
        back = decode(codes, dims=dims, bits=bits)
        assert back.tolist() == cells
        assert back.dtype == (np.int32 if bits < 32 else np.uint32)
        assert device_of(codes) == device_of(back) == device


@pytest.mark.parametrize(("dims", "bits"), [(2, 7), (3, 5)])
def test_the_curve_visits_every_cell_by_single_steps(device, dims, bits):
    codes = np.arange(2 ** (dims * bits))
    cells = gf.hilbert_decode(on(device, codes), dims=dims, bits=bits)
    assert (abs(np.diff(to_host(cells), axis=0)).sum(axis=1) == 1).all()
    assert gf.hilbert_encode(cells, bits=bits).tolist() == codes.tolist()


@pytest.mark.parametrize("count", [0, 1, 31, 129, 1025, 4096, 8193])
def test_awkward_sizes(device, count):
    cells = random_cells(count, 3, 10, np.int32)
    codes = gf.hilbert_encode(on(device, cells), bits=10)
    assert codes[-40:].tolist() == [hilbert_code(cell, 10) for cell in cells[-40:].tolist()]
    back = gf.hilbert_decode(codes, dims=3, bits=10)
    assert back.shape == (count, 3)
    assert back.tolist() == cells.tolist()


@pytest.mark.parametrize("count", [0, 1])
def test_floats_without_extent(device, count):
    points = on(device, np.full((count, 2), 3.5))
    assert gf.hilbert_encode(points, bits=8).tolist() == [0] * count
    assert gf.hilbert_order(points).order.tolist() == [0] * count


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
def test_integer_types(device, dtype):
    cells = random_cells(50, 2, 7, dtype)
    assert gf.hilbert_encode(on(device, cells), bits=32).tolist() == [hilbert_code(c, 32) for c in cells.tolist()]
    codes = on(device, [0, 127], dtype)
    assert gf.morton_decode(codes, dims=2, bits=32).tolist() == [[0, 0], [7, 15]]
    if np.iinfo(dtype).min < 0:  # Seen as unsigned, -1 would be a cell or a code.
        with pytest.raises(gf.InputError, match="row 1 has -1 in column 0"):
            gf.hilbert_encode(on(device, [[0, 0], [-1, 0]], dtype), bits=32)
        with pytest.raises(gf.InputError, match="row 1 has the code -1"):
            gf.morton_decode(on(device, [0, -1], dtype), dims=2, bits=32)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i4"])
def test_scaling_to_bounds(device, dtype):
    points = (np.random.default_rng(0).normal(size=(3000, 3)) * [10, 100, 1000]).astype(dtype)
    lows, highs = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    expected = codes_by_rule(points[:200], 21, lows, highs)
    for bounds in (lows + highs, (lows, highs), on(device, [lows, highs]), *([] if dtype == "i4" else [None])):
        assert gf.hilbert_encode(on(device, points), bits=21, bounds=bounds)[:200].tolist() == expected


def test_big_endian_and_long_double():
    points = np.array([[0, 1], [3, 2], [1, 0]])
    for dtype in (">i4", ">f8", np.longdouble):
        assert gf.hilbert_encode(points.astype(dtype), bits=2, bounds=[0, 0, 3, 3]).tolist() == [3, 11, 1]


def test_strides(device):
    wide = on(device, random_cells(3000, 6, 10, np.int32))
    for view in (wide[:, 1:4], wide[::-3, ::2], wide[:, ::-2], wide.T.copy().T[:, :3]):
        codes = gf.hilbert_encode(view, bits=10)
        assert codes.tolist() == gf.hilbert_encode(view.copy(), bits=10).tolist()
        assert gf.hilbert_decode(codes[::-2], dims=3, bits=10).tolist() == view[::-2].tolist()


@pytest.mark.parametrize("axes", [(1, 0, 2), (1, 2, 0), [2, 1, 0]])
def test_axes_permute(device, axes):
    cells = random_cells(40, 3, 10, np.int32)
    codes = gf.hilbert_encode(on(device, cells), bits=10, axes=axes)
    assert codes.tolist() == [hilbert_code(cell, 10) for cell in cells[:, axes].tolist()]
    assert gf.hilbert_decode(codes, dims=3, bits=10, axes=axes).tolist() == cells.tolist()


def test_bounds_follow_the_columns_when_axes_move(device):
    points = np.random.default_rng(0).random((40, 3)) * [1, 10, 100]
    expected = codes_by_rule(points[:, [2, 0]], 9, [0, 0], [100, 1])
    for bounds in ([0, 0, 0, 1, 10, 100], [0, 0, 100, 1]):
        assert gf.hilbert_encode(on(device, points), bits=9, axes=(2, 0), bounds=bounds).tolist() == expected
    swapped = gf.hilbert_encode(on(device, points[:, ::2]), bits=9, axes=(1, 0), bounds=[0, 0, 1, 100])
    assert swapped.tolist() == expected


def test_batch_goes_above_the_curve(device):
    rows = random_cells(40, 4, 10, np.int32)
    voxels = on(device, rows)
    expected = [number << 30 | hilbert_code(cell, 10) for number, *cell in rows.tolist()]
    for batch in (voxels[:, 0], rows[:, 0].tolist()):
        codes = gf.hilbert_encode(voxels[:, 1:], bits=10, batch=batch)
        assert codes.tolist() == expected
        assert codes.dtype == np.uint64


@pytest.mark.parametrize(("dims", "bits", "most"), [(3, 21, 1), (2, 32, 0), (3, 10, 2**34 - 1)])
def test_batch_numbers_never_wrap(device, dims, bits, most):
    points = on(device, np.zeros((2, dims), int))
    assert gf.hilbert_encode(points, bits=bits, batch=[0, most]).tolist() == [0, most << dims * bits]
    for bad in (most + 1, -1):
        with pytest.raises(gf.InputError, match=f"row 1 has the batch number {bad}, .* 0 to {most}$"):
            gf.hilbert_encode(points, bits=bits, batch=np.array([0, bad]), out_of_range="clip")


@pytest.mark.parametrize("row", [0, 255, 1300, 8200])
def test_the_first_bad_row_is_named(device, row):
    cells = random_cells(9000, 3, 10)
    cells[row, 2], cells[row + 1 :: 2, 0] = 2**32 + 5, -1
    with pytest.raises(gf.InputError, match=f"row {row} has {2**32 + 5} in column 2, out of range: .* 0 to 1023"):
        gf.hilbert_encode(on(device, cells), bits=10)
    codes = np.arange(9000)
    codes[row:] = 2**30
    with pytest.raises(gf.InputError, match=f"row {row} has the code {2**30}"):
        gf.hilbert_decode(on(device, codes), dims=3, bits=10)


def test_clipping(device):
    cells = on(device, [[-5, 3], [8, 7], [2**40, -(2**40)]])
    expected = [hilbert_code(cell, 3) for cell in ([0, 3], [7, 7], [7, 0])]
    assert gf.hilbert_encode(cells, bits=3, out_of_range="clip").tolist() == expected
    points = on(device, [[0.0, 3.0], [7.0, 7.0], [np.inf, -np.inf]])
    assert gf.hilbert_encode(points, bits=3, bounds=[0, 0, 7, 7], out_of_range="clip").tolist() == expected
    own_bounds = gf.hilbert_encode(points, bits=3, out_of_range="clip")
    assert own_bounds.tolist() == [hilbert_code(cell, 3) for cell in ([0, 0], [7, 7], [7, 0])]
    with pytest.raises(gf.InputError, match="row 2 has inf in column 0"):
        gf.hilbert_encode(points, bits=3)
    with pytest.raises(
        gf.InputError, match=r"row 1 has 7\.0 in column 1, out of range: the bounds run from 0.0 to 6.5"
    ):
        gf.hilbert_encode(points, bits=3, bounds=[0, 0, 7, 6.5])


@pytest.mark.parametrize("out_of_range", ["raise", "clip"])
@pytest.mark.parametrize("bounds", [None, [0, 0, 1, 1]])
def test_nan_is_always_refused(device, bounds, out_of_range):
    points = on(device, [[0, 0], [1, np.nan], [np.nan, 1]])
    with pytest.raises(gf.InputError, match="row 1 has NaN in column 1"):
        gf.hilbert_encode(points, bits=3, bounds=bounds, out_of_range=out_of_range)


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        ([[1, 2, 3]], {"bits": 22}, "bits .* from 1 to 21"),
        ([[1, 2]], {"bits": 0}, "bits .* from 1 to 32"),
        ([1, 2, 3], {}, r"shape \(n, 2\) or \(n, 3\), not \(3,\)"),
        ([[1, 2, 3, 4]], {}, "there are 4; choose them with axes="),
        ([[1j, 2]], {}, "integers or floats, not complex"),
        ([[1, 2]], {"axes": (0, 0)}, "different column numbers"),
        ([[1, 2]], {"axes": (0, 2)}, "from 0 to 1"),
        ([[1, 2]], {"bounds": [0, 0, 1]}, "xmin, ymin, xmax, ymax"),
        ([[1, 2]], {"bounds": [0, 5, 1, 4]}, "bounds of column 1 are 5.0 and 4.0"),
        ([[1, 2]], {"bounds": [0, 0, np.nan, 4]}, "bounds of column 0"),
        ([[-1e308, 0], [1e308, 0]], {}, "too wide"),
        ([[1, 2]], {"batch": [1, 2]}, "batch has 2 numbers, but there are 1 points"),
        ([[1, 2]], {"batch": [0.5]}, "batch must hold integers"),
        ([[1, 2]], {"out_of_range": "wrap"}, "out_of_range is 'wrap'"),
        (pa.table({"x": [1, None], "y": [1, 2]}), {}, "row 1 has no value in column 'x'"),
        (pa.table({"x": ["1"], "y": [1]}), {}, "column 'x' must hold numbers, not string"),
        (pa.table({"x": [1], "y": [99]}), {}, "row 0 has 99 in column 'y'"),
    ],
)
def test_bad_input_is_explained(points, options, message):
    with pytest.raises(gf.InputError, match=message):
        gf.hilbert_encode(points, **{"bits": 4} | options)


def test_decoding_lists():
    assert gf.hilbert_decode([0, 2**64 - 1], dims=2, bits=32).tolist() == [[0, 0], [2**32 - 1, 0]]
    with pytest.raises(gf.InputError, match="codes must hold integers"):
        gf.hilbert_decode([1.0], dims=2, bits=4)
    with pytest.raises(gf.InputError, match="but dims is 3"):
        gf.hilbert_decode([1], dims=3, bits=4, axes=(0, 1))


def test_arrow_in_arrow_out():
    cells = random_cells(30, 3, 7)
    expected = [hilbert_code(cell, 7) for cell in cells.tolist()]
    table = pa.table({"x": cells[:, 0].astype(np.int8), "y": cells[:, 1].astype(np.uint64), "z": cells[:, 2]})
    forms = [
        table,
        pa.concat_tables([table[:7], table[7:]]),
        table.to_batches()[0],
        table.to_struct_array(),
        pa.FixedSizeListArray.from_arrays(cells.ravel(), 3),
    ]
    for points in forms:
        assert gf.hilbert_encode(points, bits=7).equals(pa.array(expected, pa.uint32()))
    labeled = table.add_column(0, "name", pa.array(["a"] * 30)).select(["z", "name", "y", "x"])
    assert gf.hilbert_encode(labeled, bits=7, axes=["x", "y", "z"]).to_pylist() == expected
    assert gf.hilbert_decode(pa.chunked_array([expected]), dims=3, bits=7).to_pydict() == table.to_pydict()
    assert len(gf.hilbert_encode(table[:0], bits=7)) == 0


@pytest.mark.parametrize(("dims", "bits"), [(3, 2), (3, 10), (3, 21), (2, 16), (2, 32)])
def test_order_is_the_stable_order_of_the_codes(device, dims, bits):
    points = on(device, np.tile(random_cells(2500, dims, bits), (2, 1)))
    permutation = gf.hilbert_order(points, bits=bits)
    assert permutation.order.tolist() == stable_order(gf.hilbert_encode(points, bits=bits))
    assert (permutation.device, permutation.order.dtype) == (device, np.int32)
    assert permutation.inverse[permutation.order].tolist() == list(range(5000))


@pytest.mark.parametrize(
    "place",
    [
        pytest.param(lambda cells: cells, id="cells"),
        pytest.param(lambda cells: cells - 7, id="negative"),
        pytest.param(lambda cells: cells + 2**45, id="far"),
        pytest.param(lambda cells: cells * 2**50, id="sparse"),
        pytest.param(lambda cells: cells * [1e-9, 3e4] - 1, id="floats"),
        pytest.param(lambda cells: np.insert(cells * 0.5, 1, 9.0, axis=1), id="flat"),
    ],
)
def test_order_chooses_a_grid_that_keeps_neighbors_together(device, place):
    cells = np.random.default_rng(0).permutation(np.indices((32, 32)).reshape(2, -1).T)
    points = on(device, place(cells))
    permutation = gf.verify(points, gf.hilbert_order(points))
    assert (abs(np.diff(cells[to_host(permutation.order)], axis=0)).sum(axis=1) == 1).all()


def test_an_outlier_does_not_merge_the_other_points(device):
    points = np.random.default_rng(0).random((2000, 3))
    points[0] = 1e4
    order = to_host(gf.hilbert_order(on(device, points)).order)
    assert np.linalg.norm(np.diff(points[order[order > 0]], axis=0), axis=1).mean() < 0.15


def test_order_keeps_batches_apart(device):
    points = on(device, np.random.default_rng(0).random((500, 3)))
    batch = np.random.default_rng(1).integers(0, 8, 500)
    for bits, used in ((None, 20), (4, 4)):
        expected = stable_order(gf.hilbert_encode(points, bits=used, batch=batch))
        assert gf.hilbert_order(points, bits=bits, batch=batch).order.tolist() == expected


@pytest.mark.large
@pytest.mark.cuda
def test_order_of_millions_equals_the_cpu():
    points = np.random.default_rng(0).random((5_000_003, 3), np.float32)
    for bits in (6, None):
        on_gpu = gf.hilbert_order(on("cuda", points), bits=bits)
        assert np.array_equal(to_host(on_gpu.order), gf.hilbert_order(points, bits=bits).order)


def test_verify_finds_a_wrong_order(device):
    points = on(device, np.tile(np.random.default_rng(0).random((50, 3)), (2, 1)))
    order = to_host(gf.verify(points, gf.hilbert_order(points)).order)
    for place in (0, 1):  # Two equal points, then two different ones.
        wrong = order.copy()
        wrong[[place, place + 1]] = order[[place + 1, place]]
        with pytest.raises(gf.VerificationError, match=f"point {wrong[place]} is put before point {order[place]}"):
            gf.verify(points, gf.Permutation(wrong))
    with pytest.raises(gf.VerificationError, match="100 items for 99 points"):
        gf.verify(points[1:], gf.Permutation(order))
