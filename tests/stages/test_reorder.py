from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import random_array

import gpuflow as gf
from gpuflow.data.device import device_of
from gpuflow.kernels.runtime.arrays import to_host
from tests.curves import on
from tests.graphs import entries_of, from_pairs, grid, random_graph, with_wide_offsets


def shuffle(count, seed=0):
    return gf.Permutation(np.random.default_rng(seed).permutation(count))


def named_edges(graph):
    return sorted(zip(*graph.to_arrow().to_pydict().values(), strict=True))


def weighted(rows, cols):
    graph = random_graph(rows, 300, cols=cols)
    options = {"shape": graph.shape, "vertex_weights": np.arange(2.0 * rows).reshape(rows, 2)}
    return gf.Graph.from_csr(graph.indptr, graph.indices, np.arange(300), **options)


@pytest.mark.parametrize("permutation_device", ["cpu", None])
def test_arrays(device, permutation_device):
    matrix, permutation = np.arange(25.0).reshape(5, 5), shuffle(5).to(permutation_device or device)
    order = to_host(permutation.order)
    for axis, expected in (None, matrix[order]), ("cols", matrix[:, order]), ("both", matrix[order][:, order]):
        result = gf.reorder(on(device, matrix), permutation, axis=axis)
        assert (result.tolist(), device_of(result)) == (expected.tolist(), device)


def test_tables(device):
    permutation = gf.Permutation(on(device, [2, 0, 1]))
    table = pa.table({"name": ["007", None, "c"], "nested": [[1], [], None]}, metadata={"unit": "m"})
    expected = pa.table({"name": ["c", "007", None], "nested": [None, [1], []]}, metadata={"unit": "m"})
    assert gf.reorder(table, permutation).equals(expected, check_metadata=True)
    assert gf.reorder(table["name"], permutation).equals(expected["name"])
    assert gf.reorder(table.to_pandas(), permutation).index.tolist() == [2, 0, 1]


def test_string_views():
    table = pa.table({"name": pa.array(["a", None, "longer than twelve bytes"], pa.string_view())})
    for form in (table, table.to_batches()[0]):
        result = gf.reorder(form, gf.Permutation([2, 0, 1]))
        assert (type(result), result.schema) == (type(form), table.schema)
        assert result["name"].to_pylist() == ["longer than twelve bytes", "a", None]


@pytest.mark.parametrize("nest", [pa.list_, pa.large_list, lambda kind: pa.list_(kind, 1)])
def test_string_views_within_lists_and_structs(nest):
    rows = [[{"tag": "a"}], [{"tag": None}], [{"tag": "longer than twelve bytes"}]]
    table = pa.table({"tags": pa.array(rows, nest(pa.struct({"tag": pa.string_view()})))})
    result = gf.reorder(table, gf.Permutation([2, 0, 1]))
    assert (result.schema, result["tags"].to_pylist()) == (table.schema, [rows[2], rows[0], rows[1]])


@pytest.mark.parametrize(("axis", "cols", "count"), [(None, 20, 20), ("rows", 35, 20), ("cols", 35, 35)])
def test_graphs_keep_every_entry(device, axis, cols, count):
    graph, permutation = weighted(20, cols), shuffle(count)
    new = permutation.inverse.tolist()
    moved = [(r if axis == "cols" else new[r], c if axis == "rows" else new[c], w) for r, c, w in entries_of(graph)]
    for source in (graph, with_wide_offsets(graph)):
        result = gf.verify(graph, permutation, gf.reorder(source, permutation, axis=axis))
        assert entries_of(result) == sorted(moved)
        assert result.device == device
    rows = np.arange(20) if axis == "cols" else permutation.order
    assert result.vertex_weights[:, 0].tolist() == (2 * rows).tolist()
    assert named_edges(result) == named_edges(graph)


@pytest.mark.parametrize("size", [0, 3])
def test_graphs_without_entries(device, size):
    graph, permutation = from_pairs([], (size, size)), shuffle(size)
    assert gf.verify(graph, permutation, gf.reorder(graph, permutation)).indptr.tolist() == [0] * (size + 1)


@pytest.mark.parametrize("ids", [None, [f"v{i}" for i in range(30)], list(range(100, 130))])
def test_later_results_name_the_original_vertices(device, ids):
    mesh = grid(5, 6)
    graph = gf.Graph.from_csr(mesh.indptr, mesh.indices, row_ids=ids, col_ids=ids)
    twice = gf.reorder(gf.reorder(graph, shuffle(30)), shuffle(30, seed=1))
    edges = named_edges(graph)
    assert named_edges(twice) == edges
    color_of = dict(zip(*gf.color(twice).to_arrow().to_pydict().values(), strict=True))
    assert all(color_of[source] != color_of[target] for source, target in edges)
    pairs = gf.match(twice).to_arrow()
    assert len(pairs) == 30
    assert set(zip(pairs[0].to_pylist(), pairs[1].to_pylist(), strict=True)) <= set(edges)


def test_what_is_known_of_a_graph_stays_true(device):
    graph = grid(4, 4)
    for axis in ("both", "rows", "cols"):
        result = gf.reorder(graph, shuffle(16), axis=axis)
        assert result._structure() == gf.Graph.from_csr(result.indptr, result.indices)._structure()


def test_permutations_of_colorings_and_matchings(device):
    graph = grid(5, 6)
    coloring = gf.color(graph)
    blocks = gf.reorder(graph, coloring.permutation).to_scipy()
    offsets = coloring.offsets.tolist()
    assert all(blocks[start:end, start:end].nnz == 0 for start, end in pairwise(offsets))
    graph = random_graph(20, 40, cols=25)
    matching = gf.match(graph)
    rows_moved = gf.reorder(graph, matching.row_permutation, axis="rows")
    assert gf.reorder(rows_moved, matching.col_permutation, axis="cols").to_scipy().diagonal()[: matching.size].all()


def test_scipy_matrices():
    matrix, permutation = random_array((9, 9), density=0.4, rng=0).tocsr(), shuffle(9)
    expected = matrix.toarray()[permutation.order][:, permutation.order]
    assert np.array_equal(gf.reorder(matrix, permutation).to_scipy().toarray(), expected)


def test_in_a_pipeline(device):
    @gf.pipeline
    def colored(graph, points):
        permutation = gf.verify(points, gf.hilbert_order(points))
        ordered = gf.verify(graph, permutation, gf.reorder(graph, permutation))
        return gf.verify(ordered, gf.color(ordered)).to_arrow()

    points = on(device, [[0, 0], [0, 1], [1, 0], [1, 1]])
    assert colored.lazy(grid(2, 2), points).compute()["vertex"].to_pylist() == [0, 1, 3, 2]


@pytest.mark.parametrize(
    ("value", "axis", "message"),
    [
        (np.zeros(4), None, "3 items, but there are 4 rows"),
        (np.zeros((3, 2)), "both", "3 items, but there are 2 columns"),
        (np.zeros(3), "cols", "has no columns"),
        (np.zeros(3), "x", "axis is 'x'"),
        (pa.table({"a": [1]}), None, "3 items, but there are 1 rows"),
        (pa.table({"a": [1, 2, 3]}), "cols", "for a table"),
        (random_array((3, 4)), None, "axis='rows' or axis='cols'"),
        (random_array((3, 4)), "cols", "3 items, but there are 4 columns"),
    ],
)
def test_misfits_are_explained(value, axis, message):
    with pytest.raises(gf.InputError, match=message):
        gf.reorder(value, shuffle(3), axis=axis)


def test_swapped_arguments_are_a_wiring_error():
    with pytest.raises(gf.WiringError, match="needs an array, a table or a Graph"):
        gf.reorder(shuffle(3), np.zeros(3))
    with pytest.raises(gf.WiringError, match="not a Permutation"):
        gf.reorder(shuffle(3), shuffle(3))


def test_verify_finds_a_wrong_reordering(device):
    graph, permutation = weighted(20, 20), shuffle(20)
    right = gf.reorder(graph, permutation)
    wrong = {
        "neither rows nor columns": graph,
        "ids of the rows": gf.reorder(graph, shuffle(20, seed=1)),
        "is lost or added": right._with(indices=(right.indices + 1) % 20),
        "the weights have not moved": right._with(weights=graph.weights),
        "the weights are lost": right._with(weights=None),
        "vertex weights have not moved": right._with(vertex_weights=graph.vertex_weights),
        "has not the shape": grid(2, 2),
    }
    for message, result in wrong.items():
        with pytest.raises(gf.VerificationError, match=message):
            gf.verify(graph, permutation, result)


def test_a_mask_moves_along_and_masked_points_are_refused():
    points = np.ma.masked_equal([[1, 2], [3, 9]], 9)
    assert gf.reorder(points, gf.Permutation([1, 0])).tolist() == [[3, None], [1, 2]]
    with pytest.raises(gf.InputError, match="row 1 of points has a masked value"):
        gf.hilbert_order(points)
    assert len(gf.hilbert_order(points[:1])) == 1


def test_a_pandas_series_keeps_its_type_and_index():
    series = pytest.importorskip("pandas").Series([2**60 + 1, None], dtype="Int64", index=["a", "b"])
    assert gf.reorder(series, gf.Permutation([1, 0])).to_dict() == {"b": None, "a": 2**60 + 1}


def test_verify_explains_that_it_proves_no_order_made_with_options():
    points = np.random.default_rng(0).random((50, 4))
    with pytest.raises(gf.VerificationError, match="made with bits"):
        gf.verify(points[:, :2], gf.hilbert_order(points[:, :2], bits=2))
    with pytest.raises(gf.InputError, match="without options"):
        gf.verify(points, gf.hilbert_order(points, axes=(0, 1)))
