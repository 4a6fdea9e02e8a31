import pickle

import numpy as np
import pyarrow as pa
import pytest

import gpuflow as gf
from tests.graphs import entries_of, from_pairs, random_graph, with_wide_offsets


def test_from_csr_keeps_unsorted_and_repeated_entries(device):
    graph = gf.Graph.from_csr([0, 3, 3, 4], [2, 0, 2, 1], [1.5, 0, 2, 3])
    assert (graph.device, graph.shape, graph.nnz) == (device, (3, 3), 4)
    assert entries_of(graph) == [(0, 2, 1.5), (0, 0, 0), (0, 2, 2), (2, 1, 3)]
    assert graph.indptr.dtype == graph.indices.dtype == np.int32


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u4", "i8", "u8", ">i4"])
def test_indices_of_any_integer_type(device, dtype):
    graph = gf.Graph.from_csr(np.array([0, 1, 2], dtype), np.array([100, 0], dtype), shape=(2, 1000))
    assert entries_of(graph) == [(0, 100), (1, 0)]


@pytest.mark.parametrize(
    ("indptr", "indices", "options", "fault"),
    [
        ([0, 2, 1, 2], [0, 1], {}, "fall from 2 to 1 at row 1"),
        ([1, 2], [0, 0], {}, "run from 1 to 2"),
        ([0, 1], [0, 0], {}, "to the 2 entries"),
        ([0, 2**32 + 1], [0], {}, "to the 1 entries"),
        ([], [], {}, "need 1 offsets"),
        ([0, 1, 2], [0, 2], {}, r"indices\[1\] is 2"),
        ([0, 1, 2], [-1, 0], {}, r"indices\[0\] is -1"),
        ([0, 1], [2**32], {}, "4294967296"),
        ([0, 1], [0.0], {}, "must hold integers"),
        ([0, 1], [[0]], {}, "one dimension"),
        ([0, 1], [0], {"shape": (1, 0)}, "out of range"),
        ([0, 1], [0], {"shape": (1, 2**31)}, "number of columns"),
        ([0, 1], [0], {"shape": 1}, "rows, columns"),
        ([0, 1], [0], {"weights": [1, 2]}, "1 values are needed"),
        ([0, 1], [0], {"weights": ["a"]}, "must be numbers"),
        ([0, 1], [0], {"vertex_weights": [1, 2]}, "vertex_weights"),
        ([0, 1, 1], [0], {"row_ids": ["a", "a"]}, "distinct"),
        ([0, 1, 1], [0], {"col_ids": ["a"]}, "2 are needed"),
    ],
)
def test_bad_arrays_are_refused(device, indptr, indices, options, fault):
    with pytest.raises(gf.InputError, match=fault):
        gf.Graph.from_csr(indptr, indices, **options)


@pytest.mark.parametrize("count", [1, 31, 513, 5000])
def test_from_edges_keeps_the_order_within_rows(device, count):
    pairs = np.random.default_rng(count).integers(0, 40, (count, 2)) * 3
    graph = from_pairs(pairs, weights=np.arange(count))
    assert graph.shape == (pairs.max() + 1,) * 2
    assert entries_of(graph) == sorted(((*pair, i) for i, pair in enumerate(pairs.tolist())), key=lambda e: e[0])


def test_from_edges_without_edges(device):
    assert gf.Graph.from_edges([], []).shape == (0, 0)
    assert gf.Graph.from_edges([], [], shape=(3, 2)).indptr.tolist() == [0, 0, 0, 0]


def test_from_edges_checks_lengths_and_ranges(device):
    with pytest.raises(gf.InputError, match="2 sources but 1 targets"):
        gf.Graph.from_edges([0, 1], [0])
    with pytest.raises(gf.InputError, match=r"sources\[0\] is 2"):
        gf.Graph.from_edges([2], [0], shape=(2, 5))
    with pytest.raises(gf.InputError, match=r"targets\[0\] is 1000000000000"):
        gf.Graph.from_edges([0], [10**12])


def test_host_arrays_are_shared_and_read_only():
    indices = np.array([1, 0], np.int32)
    graph = gf.Graph.from_csr([0, 1, 2], indices, device="cpu")
    assert np.shares_memory(graph.indices, indices)
    with pytest.raises(ValueError, match="read-only"):
        graph.indices[0] = 7


def test_moving_and_pickling_keep_everything(device):
    graph = from_pairs(
        [(0, 1), (1, 1)], (2, 3), [1j, 2], row_ids=[7, 5], col_ids=["a", "b", "c"], vertex_weights=[4, 5]
    )
    assert graph.to(device) is graph
    for copy in (graph.to("cpu").to(device), pickle.loads(pickle.dumps(graph.to("cpu")))):
        assert copy.to_arrow().equals(graph.to_arrow(), check_metadata=True)


@pytest.mark.parametrize("dtype", [None, "?", "i1", "u8", "f4", "f8", "c8", "c16"])
def test_arrow_round_trip(device, dtype):
    weights = None if dtype is None else np.array([3, 0, 1]).astype(dtype)
    graph = from_pairs([(2, 1), (0, 4), (2, 1)], (4, 6), weights, vertex_weights=np.arange(8).reshape(4, 2))
    back = gf.Graph.from_arrow(graph.to_arrow())
    assert (back.shape, back.device, entries_of(back)) == ((4, 6), device, entries_of(graph))
    assert back.vertex_weights.tolist() == [[0, 1], [2, 3], [4, 5], [6, 7]]
    assert dtype is None or back.weights.dtype == dtype


@pytest.mark.parametrize("ids", [[10**12, -4, 7], ["007", "", "é"]])
def test_arrow_tables_show_ids_and_keep_isolated_vertices(device, ids):
    graph = from_pairs([(2, 0)], (3, 3), row_ids=ids, col_ids=ids)
    table = graph.to_arrow()
    assert table.to_pylist() == [{"source": ids[2], "target": ids[0]}]
    back = gf.Graph.from_arrow(table)
    assert (entries_of(back), back.row_ids.tolist(), back.col_ids.tolist()) == ([(2, 0)], ids, ids)


def test_arrow_round_trip_without_entries(device):
    assert gf.Graph.from_arrow(from_pairs([], (2, 5)).to_arrow()).shape == (2, 5)


def test_from_arrow_finds_the_ends_by_name(device):
    table = pa.table({"weight": [0.5], "dst": [2], "src": [1]})
    assert entries_of(gf.Graph.from_arrow(table)) == [(1, 2, 0.5)]


def test_from_arrow_refuses_other_tables(device):
    with pytest.raises(gf.InputError, match="no value in row 1"):
        gf.Graph.from_arrow(pa.table({"source": [0, None], "target": [1, 1]}))
    with pytest.raises(gf.InputError, match="a source and a target"):
        gf.Graph.from_arrow(pa.table({"source": [0]}))
    newer = pa.table({"source": [0], "target": [1]}, metadata={"gpuflow": '{"type": "Graph", "version": 99}'})
    with pytest.raises(gf.InputError, match="format 99"):
        gf.Graph.from_arrow(newer)


@pytest.mark.parametrize("wide", [False, True])
def test_every_entry_finds_its_row_among_hubs_and_empty_rows(device, wide):
    graph = random_graph(3000, 4000, skew=6)
    table = (with_wide_offsets(graph) if wide else graph).to_arrow()
    assert list(zip(*table.to_pydict().values(), strict=True)) == entries_of(graph)


@pytest.mark.parametrize(
    ("name", "build"),
    [
        ("sources", lambda values: gf.Graph.from_edges(values, [1, 0])),
        ("weights", lambda values: gf.Graph.from_edges([0, 1], [1, 0], values)),
        ("indices", lambda values: gf.Graph.from_csr([0, 1, 2], values)),
        ("cells", lambda values: gf.Graph.from_cells(np.ma.column_stack([[2, 2], values]))),
    ],
)
def test_what_lies_under_a_mask_is_never_read(name, build):
    assert build(np.ma.masked_equal([0, 1], 9)).nnz == build(np.array([0, 1])).nnz
    with pytest.raises(gf.InputError, match=f"row 1 of {name} has a masked value"):
        build(np.ma.masked_equal([0, 1], 1))


@pytest.mark.parametrize(("library", "dtype"), [("polars", float), ("pandas", "Float64"), ("pandas", "int64[pyarrow]")])
def test_a_null_weight_is_refused_and_does_not_become_nan(library, dtype):
    series = pytest.importorskip(library).Series
    assert gf.Graph.from_edges([0, 1], [1, 0], series([2, 3], dtype=dtype)).weights.tolist() == [2, 3]
    with pytest.raises(gf.InputError, match="'weights' has no value in row 1"):
        gf.Graph.from_edges([0, 1], [1, 0], series([2, None], dtype=dtype))
