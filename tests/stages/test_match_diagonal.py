"""`match` keeps a good diagonal."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import structural_rank

import gpuflow as gf
from tests.graphs import band, entries_of, from_pairs, random_graph, stencil, with_wide_offsets


def with_diagonal(rows, cols, entries, seed=0, share=1):
    """Unsorted rows with repeats, in which the diagonal comes last."""
    kept = np.flatnonzero(np.random.default_rng(seed).random(min(rows, cols)) < share).tolist()
    others = entries_of(random_graph(rows, entries, seed, cols, skew=3))
    return from_pairs([*others, *zip(kept * 2, kept * 2, strict=True)], (rows, cols))


def diagonal_of(graph):
    rows, cols = graph.shape
    return [row if row < cols else -1 for row in range(rows)]


@pytest.mark.parametrize("shape", [(3, 3), (300, 300), (200, 500), (500, 200)])
def test_a_full_diagonal_stays(device, shape):
    unsorted = with_diagonal(*shape, 1500)
    for graph in (unsorted, gf.simplify(unsorted), with_wide_offsets(unsorted)):
        assert gf.verify(graph, gf.match(graph)).row_to_col.tolist() == diagonal_of(graph)


def test_the_block_form_of_a_full_diagonal_is_a_symmetric_permutation(device):
    form = gf.dulmage_mendelsohn(with_diagonal(300, 300, 500))
    assert form.count > 1
    assert form.row_permutation.order.tolist() == form.col_permutation.order.tolist()


@pytest.mark.parametrize("matrix", [stencil((40, 50)), stencil((12, 13, 14), box=True), band(2000, 1, 2)])
def test_a_nearly_full_diagonal_moves_little(device, matrix):
    matrix, holes = matrix.tolil(), np.random.default_rng(0).choice(2000, 20, replace=False)
    matrix[holes, holes] = 0
    graph = gf.Graph.from_scipy(matrix.tocsr())
    mates = np.array(gf.verify(graph, gf.match(graph)).row_to_col.tolist())
    assert (mates != np.arange(len(mates))).sum() <= 3 * len(holes)


@pytest.mark.parametrize("empty_cols", [0, 40])
def test_the_cpu_moves_few_more_rows_than_it_must(empty_cols):
    rng, size = np.random.default_rng(0), 4000
    kept = np.flatnonzero(rng.random(size) < 0.99)
    rows, cols = np.r_[np.tile(np.arange(size), 4), kept], np.r_[rng.integers(0, size, 4 * size), kept]
    rows, cols = np.unique([rows[cols >= empty_cols], cols[cols >= empty_cols]], axis=1)
    graph = gf.Graph.from_edges(rows, cols, rows != cols, shape=(size, size), device="cpu")
    mates = gf.verify(graph, gf.match(graph)).row_to_col
    moved = (mates >= 0) & (mates != np.arange(size))
    assert moved.sum() <= 1.5 * gf.weighted_match(graph, objective="min_sum").weight


@given(rows=st.integers(1, 60), cols=st.integers(1, 60), entries=st.integers(0, 150), seed=st.integers(0, 999))
def test_a_matching_that_starts_from_the_diagonal_is_maximum(device, rows, cols, entries, seed):
    square = with_diagonal(rows, rows, entries, seed, 0.75)
    for graph in (with_diagonal(rows, cols, entries, seed, 0.75), square, gf.simplify(square, symmetric=True)):
        assert gf.verify(graph, gf.match(graph)).size == structural_rank(sp.csr_array(graph.to_scipy(copy=True)))


@pytest.mark.parametrize("shapes", [[(40, 40), (7, 7), (90, 90)], [(20, 50), (60, 30), (9, 9), (0, 4), (30, 70)]])
def test_each_graph_of_a_pack_keeps_its_own_diagonal(device, shapes):
    graphs = [with_diagonal(*shape, 4 * min(shape)) for shape in shapes]
    for others in ([], [random_graph(500, 900)]):
        packed = gf.pack([*others, *graphs])
        matchings = gf.unpack(packed, gf.verify(packed, gf.match(packed)))[len(others) :]
        assert [each.row_to_col.tolist() for each in matchings] == [diagonal_of(graph) for graph in graphs]
