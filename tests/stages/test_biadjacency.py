import pytest
from hypothesis import given

import gpuflow as gf
from tests.graphs import entries_of, from_pairs
from tests.matchings import assert_maximum, patterns


@given(pattern=patterns(8))
def test_an_edge_counts_in_either_direction(device, pattern):
    pairs, (rows, cols) = pattern
    forward = [(row, rows + col) for row, col in pairs]
    edges = forward[::2] + [edge[::-1] for edge in forward[1::2] + forward[::3]]
    matrix = gf.biadjacency(from_pairs(edges, (rows + cols,) * 2), rows=rows)
    expected = sorted(set(map(tuple, pairs.tolist())))
    assert (matrix.shape, entries_of(matrix)) == ((rows, cols), expected)
    assert entries_of(gf.transpose(matrix)) == sorted(entry[::-1] for entry in expected)
    assert_maximum(matrix, gf.match(matrix))


def test_weights_and_ids_are_kept(device):
    ids = ["a", "b", "x", "y"]
    graph = from_pairs([(0, 3), (3, 0), (2, 1)], (4, 4), [5, 5, 7], row_ids=ids, col_ids=ids, vertex_weights=range(4))
    matrix = gf.biadjacency(graph, rows=2)
    assert matrix.to_arrow().to_pydict() == {"source": ["a", "b"], "target": ["y", "x"], "weight": [5, 7]}
    assert matrix.vertex_weights.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("pairs", "shape", "rows", "message"),
    [
        ([(0, 1)], (4, 4), 2, "from vertex 0 to 1 joins two rows"),
        ([(3, 3)], (4, 4), 2, "from vertex 3 to 3 joins two columns"),
        ([], (4, 4), 5, "rows is 5"),
        ([], (4, 3), 2, "square"),
    ],
)
def test_other_graphs_are_refused(device, pairs, shape, rows, message):
    with pytest.raises(gf.InputError, match=message):
        gf.biadjacency(from_pairs(pairs, shape), rows=rows)


def test_a_file_made_for_ecl_mm(device, shared):
    matrix = gf.biadjacency(gf.read_graph(shared / "data/graphs/ecl/Erdos971.bipartite.egr"), rows=472)
    assert gf.verify(matrix, gf.match(matrix)).size == 414
