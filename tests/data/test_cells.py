import itertools

import numpy as np
import pytest

import gpuflow as gf
from gpuflow.data.device import to_device
from tests.graphs import entries_of


def pairs_in(cells):
    return sorted({pair for cell in cells for pair in itertools.permutations(set(cell), 2)})


@pytest.mark.parametrize("width", [1, 2, 3, 4, 8])
def test_both_graphs_by_their_definition(device, width):
    cells = np.random.default_rng(width).integers(0, 40, (60, width))
    graph = gf.Graph.from_cells(to_device(cells, device), nodes=45)
    assert (graph.shape, graph.device, graph.weights) == ((45, 45), device, None)
    assert entries_of(graph) == pairs_in(cells.tolist())
    for common in (1, 2, 3):
        dual = gf.Graph.from_cells(cells, dual=True, common=common)
        pairs = itertools.permutations(range(60), 2)
        assert entries_of(dual) == [(a, b) for a, b in pairs if len({*cells[a]} & {*cells[b]}) >= common]
        gf.verify(dual, gf.color(dual))


def test_cells_of_several_sizes(device):
    cells = [[0, 1, 2, 3], [2, 3, 4], [4, 5, 6]]
    for given in (cells, [np.array(cells[:1], np.uint64), np.array(cells[1:], np.int8)], [cells[:1], cells[1:]]):
        assert entries_of(gf.Graph.from_cells(given)) == pairs_in(cells)
        assert entries_of(gf.Graph.from_cells(given, dual=True, common=2)) == [(0, 1), (1, 0)]


def test_no_cells(device):
    assert gf.Graph.from_cells([]).shape == (0, 0)
    assert gf.Graph.from_cells(np.empty((0, 3), int), nodes=2).indptr.tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("cells", "options", "fault"),
    [
        ([[0, -1]], {}, "is -1, out of range"),
        ([[0, 2**40]], {}, "out of range"),
        ([[0, 3]], {"nodes": 3}, "is 3, out of range"),
        ([[0.5, 1]], {}, "must hold integers"),
        ([0, 1, 2], {}, "a row of nodes for each cell"),
        ([[0, 1]], {"common": 2}, "needs dual=True"),
    ],
)
def test_bad_cells(device, cells, options, fault):
    with pytest.raises(gf.InputError, match=fault):
        gf.Graph.from_cells(cells, **options)
