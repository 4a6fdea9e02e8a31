import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import block_diag, eye_array

import gpuflow as gf
from tests.graphs import clique, entries_of, from_pairs, grid, random_graph, star, with_wide_offsets


@pytest.fixture
def graphs(device):
    empty = from_pairs([], (0, 0))
    return [empty, grid(3, 4), clique(6), empty, from_pairs([], (3, 3)), star(40), random_graph(50, 200), empty]


def test_packed_graph_is_block_diagonal(graphs, device):
    packed = gf.pack(graphs)
    assert (isinstance(packed, gf.Graph), packed.device, packed.weights) == (True, device, None)
    assert (packed.indptr.dtype, packed.indices.dtype) == (np.int32, np.int32)
    assert packed.row_offsets == (0, 0, 12, 18, 18, 21, 62, 112, 112)
    assert (packed.to_scipy().toarray() == block_diag([graph.to_scipy() for graph in graphs]).toarray()).all()


def test_one_coloring_serves_all(graphs, device):
    packed = gf.pack(graphs)
    colorings = gf.unpack(packed, gf.color(packed))
    for graph, coloring in zip(graphs, colorings, strict=True):
        gf.verify(graph, coloring)
        assert (coloring.device, coloring.colors.dtype) == (device, np.int32)
    assert [colorings[i].count for i in (0, 2, 4, 5)] == [0, 6, 1, 2]


@pytest.mark.parametrize(("effort", "seed"), [(0, 0), (1, 0), (1, 2**63 + 5)])
@pytest.mark.parametrize("wide", [False, True])
def test_each_graph_gets_the_colors_that_it_gets_alone(graphs, effort, seed, wide):
    sizes = np.random.default_rng(0).integers(1, 900, 60).tolist()
    graphs += [random_graph(size, size * (1 + n % 12), n, skew=1 + n % 3) for n, size in enumerate(sizes)]
    graphs += [clique(140), star(600), grid(70, 90), gf.pack([clique(3)] * 4100)._with()]
    packed = gf.pack(graphs)
    if wide:
        packed = gf.PackedGraph._assemble(**packed.__getstate__() | {"indptr": packed.indptr.astype(np.int64)})
    whole = gf.verify(packed, gf.color(packed, effort=effort, seed=seed))
    on_host = [graph.to("cpu") for graph in graphs]
    alone = [gf.color(graph, effort=effort, seed=seed) for graph in on_host]
    assert whole.colors.tolist() == [color for each in alone for color in each.colors.tolist()]
    assert [part.count for part in gf.unpack(packed, whole)] == [each.count for each in alone]
    if effort:  # Both reductions have work to do.
        gains = [gf.color(g, effort=0, seed=seed).count > each.count for g, each in zip(on_host, alone, strict=True)]
        assert {graph.nnz > 6 * graph.shape[0] for graph, gain in zip(graphs, gains, strict=True) if gain} == {
            False,
            True,
        }


def test_one_coloring_of_columns_serves_rectangular_graphs(device):
    graphs = [random_graph(5, 12, cols=9), from_pairs([(0, 0), (0, 1)], (3, 2), col_ids=["x", "y"])]
    packed = gf.pack(graphs)
    _, named = map(gf.verify, graphs, gf.unpack(packed, gf.color_columns(packed)))
    assert (named.kind, named.count, named.ids.to_pylist()) == ("columns", 2, ["x", "y"])


def test_colors_that_a_graph_skips_are_closed_up(device):
    packed = gf.pack([grid(1, 3), grid(1, 2)])
    parts = gf.unpack(packed, gf.Coloring(np.array([3, 0, 3, 2, 1]), 4).to(device))
    assert [(part.colors.tolist(), part.count) for part in parts] == [([1, 0, 1], 2), ([1, 0], 2)]


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9), st.integers(0, 20)), max_size=6))
def test_one_matching_serves_rectangular_graphs(device, sizes):
    graphs = [random_graph(rows, entries * bool(rows * cols), entries, cols) for rows, cols, entries in sizes]
    packed = gf.pack(graphs)
    for graph, matching in zip(graphs, gf.unpack(packed, gf.match(packed)), strict=True):
        gf.Matching(matching.row_to_col, matching.col_to_row)
        assert (matching.shape, matching.size) == (graph.shape, gf.match(graph.to("cpu")).size)
        assert {pair for pair in enumerate(matching.row_to_col.tolist()) if pair[1] >= 0} <= set(entries_of(graph))


def test_a_star_coloring_stays_one(graphs):
    packed = gf.pack(graphs)
    parts = map(gf.verify, graphs, gf.unpack(packed, gf.color_hessian(packed)))
    assert [type(part) for part in parts] == [gf.StarColoring] * len(graphs)


@pytest.mark.parametrize("strong", [False, True])
def test_each_graph_gets_the_components_that_it_gets_alone(graphs, strong):
    graphs.insert(2, from_pairs([(0, 2), (2, 0), (2, 3)], (4, 4), row_ids=list("abcd"), col_ids=list("abcd")))
    packed = gf.pack(graphs)
    for graph, part in zip(graphs, gf.unpack(packed, gf.components(packed, strong=strong)), strict=True):
        assert part.to_arrow().equals(gf.components(graph, strong=strong).to_arrow(), check_metadata=True)


def test_ids_come_back_also_through_arrow(device):
    named = from_pairs([(0, 1)], (2, 2), row_ids=["a", "b"], col_ids=[7, 9])
    packed = gf.PackedGraph.from_arrow(gf.pack([grid(1, 2), named]).to_arrow())
    assert gf.unpack(packed, gf.color(packed))[1].to_arrow()["vertex"].to_pylist() == ["a", "b"]
    assert gf.unpack(packed, gf.match(packed))[1].to_arrow().to_pylist() == [{"row": "a", "col": 9}]


def test_weights_and_other_kinds_of_input(device):
    weighted = from_pairs([(0, 1)], (2, 2), [0.5], vertex_weights=[1, 2])
    assert entries_of(gf.pack([weighted, with_wide_offsets(from_pairs([(0, 0)]))])) == [(0, 1, 0.5), (2, 2, 1)]
    assert gf.pack(iter([weighted, weighted])).vertex_weights.tolist() == [1, 2, 1, 2]
    assert entries_of(gf.pack([eye_array(1), eye_array(1)])) == [(0, 0, 1), (1, 1, 1)]


def test_array_is_split_by_rows(device):
    parts = gf.unpack(gf.pack([grid(1, 2), grid(1, 1)]), np.array([5, 6, 7]))
    assert [part.tolist() for part in parts] == [[5, 6], [7]]


def test_no_graphs(device):
    packed = gf.pack([])
    assert (packed.shape, gf.unpack(packed, gf.color(packed))) == ((0, 0), [])


def test_in_a_pipeline(graphs):
    @gf.pipeline
    def counts(first, second):
        packed = gf.pack([gf.transpose(first), second])
        return gf.unpack(packed, gf.verify(packed, gf.color(packed)))[1].count

    assert counts(graphs[1], graphs[2]) == 6


def test_graph_made_from_a_packed_one_is_plain(graphs):
    packed = gf.pack(graphs)
    assert {type(gf.transpose(packed)), type(gf.simplify(packed, symmetric=True))} == {gf.Graph}
    assert packed.to("cpu").row_offsets == packed.row_offsets


def test_refusals(device):
    packed = gf.pack([grid(1, 2), grid(1, 2)])
    with pytest.raises(gf.InputError, match="is a str"):
        gf.pack(["a.egr"])
    with pytest.raises(gf.InputError, match="but the limit is"):
        gf.pack([from_pairs([], (1, 2**30))] * 2)
    with pytest.raises(gf.InputError, match=r"shape \(3, 3\)"):
        gf.unpack(packed, gf.color(grid(1, 3)))
    with pytest.raises(gf.InputError, match="leaves its block"):
        gf.unpack(packed, gf.match(from_pairs([(0, 3)], (4, 4))))
    with pytest.raises(gf.InputError, match="leaves its block"):
        gf.unpack(packed, gf.components(grid(1, 4)))
    with pytest.raises(gf.InputError, match=r"use weighted_match\.map"):
        gf.unpack(packed, gf.weighted_match(packed, objective="min_sum"))
    with pytest.raises(gf.InputError, match="but got a PackedGraph"):
        gf.unpack(packed, packed)
    with pytest.raises(gf.WiringError, match="needs PackedGraph"):
        gf.unpack(grid(1, 2), gf.color(grid(1, 2)))
    lopsided = gf.pack([from_pairs([], (1, 2)), from_pairs([], (2, 1))])
    with pytest.raises(gf.InputError, match="square"):
        gf.unpack(lopsided, gf.color(lopsided))
    crossing = packed.to_arrow().set_column(1, "target", [[3, 0, 3, 2]])
    for table in (grid(1, 2).to_arrow(), crossing):
        with pytest.raises(gf.InputError, match="not that of a PackedGraph"):
            gf.PackedGraph.from_arrow(table)


@pytest.mark.cuda
def test_graphs_on_two_devices_are_refused():
    with pytest.raises(gf.InputError, match="one device"):
        gf.pack([grid(1, 2).to("cpu"), grid(1, 2).to("cuda")])
