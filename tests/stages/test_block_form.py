from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from hypothesis import given

import gpuflow as gf
from tests.graphs import from_pairs, random_graph, with_wide_offsets
from tests.matchings import flow_size, patterns, shuffled


def blocks_of(form):
    rows, cols = form.row_permutation.order.tolist(), form.col_permutation.order.tolist()
    bounds = zip(pairwise(form.row_offsets.tolist()), pairwise(form.col_offsets.tolist()), strict=True)
    return [(set(rows[top:bottom]), set(cols[left:right])) for (top, bottom), (left, right) in bounds]


def form_of(rows, cols, row_offsets, col_offsets):
    return gf.BlockForm(gf.Permutation(rows), gf.Permutation(cols), row_offsets, col_offsets)


def test_a_matrix_with_every_part(device):
    wide, tall = [(4, 0), (4, 5), (4, 1)], [(0, 4), (5, 4)]
    square = [(1, 1), (1, 2), (3, 1), (3, 2), (3, 3), (2, 3), (2, 4)]
    form = gf.dulmage_mendelsohn(from_pairs(wide + square + tall))
    assert blocks_of(form) == [({4}, {0, 5}), ({1, 3}, {1, 2}), ({2}, {3}), ({0, 5}, {4})]
    assert (form.underdetermined, form.square, form.overdetermined) == (
        np.s_[0:1, 0:2],
        np.s_[1:4, 2:5],
        np.s_[4:6, 5:6],
    )
    assert (form.rank, form.count, form.device) == (5, 4, device)


@given(pattern=patterns(10))
def test_any_pattern(device, pattern):
    pairs, shape = pattern
    graph = from_pairs(pairs, shape)
    form = gf.verify(graph, gf.dulmage_mendelsohn(graph)).to("cpu")
    rows, cols = form.row_permutation.order, form.col_permutation.order
    permuted = graph.to_scipy().toarray()[rows][:, cols]
    for row, col in zip(form.row_offsets, form.col_offsets, strict=True):
        assert not permuted[row:, :col].any()
    assert form.rank == flow_size(graph)

    # The coarse parts hold exactly the rows and columns that some maximum matching does without.
    for axis, part in enumerate((rows[form.overdetermined[0]], cols[form.underdetermined[1]])):
        without = [from_pairs(pairs[pairs[:, axis] != vertex], shape) for vertex in range(shape[axis])]
        assert sorted(part) == [vertex for vertex, rest in enumerate(without) if flow_size(rest) == form.rank]
    square = permuted[form.square]
    assert square.diagonal().all()
    odd_blocks = sum(form.rank < length for length in shape)
    assert nx.number_strongly_connected_components(nx.DiGraph(square)) == form.count - odd_blocks


@given(pattern=patterns(8))
def test_a_form_survives_arrow(device, pattern):
    form = gf.dulmage_mendelsohn(from_pairs(*pattern))
    back = gf.BlockForm.from_arrow(form.to_arrow())
    assert back.row_permutation.order.tolist() == form.row_permutation.order.tolist()
    assert back.col_permutation.order.tolist() == form.col_permutation.order.tolist()
    assert (blocks_of(back), back.device) == (blocks_of(form), device)


def test_the_table_carries_the_ids(device):
    graph = from_pairs([(1, 0)], (2, 2), row_ids=["p", "q"], col_ids=[10, 20])
    table = gf.dulmage_mendelsohn(graph).to_arrow()
    assert table.to_pydict() == {"block": [0, 1, 2], "row": [None, "q", "p"], "col": [20, 10, None]}
    assert gf.BlockForm.from_arrow(table).to_arrow().equals(table, check_metadata=True)
    assert gf.BlockForm.from_arrow(table.take([2, 1, 0])).to_arrow()["block"] == table["block"]


def test_a_triangular_matrix_keeps_its_order(device):
    form = gf.dulmage_mendelsohn(from_pairs([(0, 0), (0, 3), (1, 1), (2, 2), (2, 3), (3, 3)]))
    assert form.row_permutation.order.tolist() == form.col_permutation.order.tolist() == [0, 1, 2, 3]


@pytest.mark.large
def test_a_deep_chain_needs_no_recursion(device):
    steps = np.arange(20_000)
    chain = shuffled(gf.Graph.from_edges(np.r_[steps, steps[:-1]], np.r_[steps, steps[1:]]))
    assert gf.verify(chain, gf.dulmage_mendelsohn(chain)).count == len(steps)


def test_wide_offsets_give_the_same_blocks(device):
    graph = random_graph(500, 1500)
    wide, narrow = (blocks_of(gf.dulmage_mendelsohn(each)) for each in (with_wide_offsets(graph), graph))
    assert len(wide) == len(narrow)
    assert all(block in narrow for block in wide)


@pytest.mark.parametrize(
    ("pairs", "form", "message"),
    [
        ([(0, 0), (1, 1), (1, 0)], ([0, 1], [0, 1], [0, 1, 2], [0, 1, 2]), r"\(1, 0\) lies below"),
        ([(0, 1), (1, 1)], ([0, 1], [0, 1], [0, 1, 2], [0, 1, 2]), "row 0 has no entry on its block's diagonal"),
        ([(0, 0), (0, 1), (1, 1)], ([0, 1], [0, 1], [0, 2], [0, 2]), "block 0 can be split"),
        ([(0, 1)], ([0], [0, 1], [0, 1], [0, 2]), "block 0 can be split"),
        ([(0, 0)], ([0, 1], [0], [0, 2], [0, 1]), "block 0 can be split"),
    ],
)
def test_a_wrong_form_is_refused(device, pairs, form, message):
    form = form_of(*form)
    with pytest.raises(gf.VerificationError, match=message):
        gf.verify(from_pairs(pairs, form.shape), form)
    with pytest.raises(gf.VerificationError, match="does not fit"):
        gf.verify(from_pairs(pairs, (3, 3)), form)


@pytest.mark.parametrize(
    ("row_offsets", "col_offsets", "message"),
    [
        ([0, 1], [0, 2], "row_offsets must ascend from 0 to 2"),
        ([], [0, 2], "row_offsets must ascend"),
        ([0, 1, 2], [0, 2], "2 blocks"),
        ([0, 2, 2], [0, 1, 2], "block 0 is 2 x 1"),
        ([0, 0, 2], [0, 0, 2], "block 0 is 0 x 0"),
    ],
)
def test_offsets_must_fit(row_offsets, col_offsets, message):
    with pytest.raises(gf.InputError, match=message):
        form_of([0, 1], [0, 1], row_offsets, col_offsets)
