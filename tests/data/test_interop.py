import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse
from scipy.sparse import csgraph

import gpuflow as gf
from tests.graphs import entries_of, from_pairs, grid

DENSE = np.array([[0, 2.0, 0], [3, 0, 4]])
ENTRIES = [(0, 1, 2), (1, 0, 3), (1, 2, 4)]


def messy():
    return from_pairs([(0, 2), (0, 1), (0, 2)], weights=[1.0, 0.0, 2.0])


@pytest.mark.parametrize("kind", ["csr_array", "csr_matrix", "csc_array", "coo_array", "lil_array", "dok_array"])
def test_every_scipy_format(device, kind):
    graph = gf.Graph.from_scipy(getattr(scipy.sparse, kind)(DENSE))
    assert (graph.device, graph.shape, sorted(entries_of(graph))) == (device, (2, 3), ENTRIES)
    assert np.array_equal(graph.to_scipy().toarray(), DENSE)


def test_scipy_shares_memory_both_ways():
    matrix = scipy.sparse.csr_array(DENSE)
    graph = gf.Graph.from_scipy(matrix, device="cpu")
    for part in ("indptr", "indices", "data"):
        assert np.shares_memory(getattr(graph.to_scipy(), part), getattr(matrix, part))
    graph.to_scipy(copy=True).data *= 2
    assert entries_of(graph) == ENTRIES


def test_scipy_works_on_the_shared_arrays():
    matrix = grid(3, 4).to("cpu").to_scipy()
    assert csgraph.connected_components(matrix)[0] == 1
    assert csgraph.dijkstra(matrix, indices=0)[-1] == 5
    assert csgraph.breadth_first_order(matrix, 0)[0].size == 12
    assert csgraph.minimum_spanning_tree(matrix).nnz == 11
    assert csgraph.reverse_cuthill_mckee(matrix).size == 12
    assert (csgraph.maximum_bipartite_matching(matrix) >= 0).all()
    assert (matrix @ matrix + matrix.T)[:2].max() == 3


def test_merging_in_scipy_leaves_the_graph_alone(device):
    graph = messy()
    matrix = graph.to_scipy()
    back = gf.Graph.from_scipy(matrix)
    matrix.sum_duplicates()
    assert entries_of(graph) == entries_of(back) == entries_of(messy())


def test_a_damaged_matrix_is_refused():
    matrix = scipy.sparse.csr_array(DENSE)
    matrix.indptr[1] = 10**9
    with pytest.raises(gf.InputError, match="offsets fall"):
        gf.Graph.from_scipy(matrix)


def test_stages_take_scipy_matrices(tmp_path):
    matrix = scipy.sparse.coo_array(DENSE)
    assert gf.transpose(matrix).device == "cpu"
    assert entries_of(gf.read_graph(gf.write_graph(matrix, tmp_path / "m.mtx"))) == ENTRIES
    assert gf.color(grid(3, 3).to_scipy()).count >= 2


@pytest.mark.cuda
def test_cupy_shares_memory_both_ways():
    matrix = pytest.importorskip("cupyx.scipy.sparse").csr_matrix(scipy.sparse.csr_matrix(DENSE))
    graph = gf.Graph.from_cupy(matrix)
    assert (graph.device, entries_of(graph)) == ("cuda", ENTRIES)
    for part in ("indptr", "indices", "data"):
        assert getattr(graph.to_cupy(), part).data.ptr == getattr(matrix, part).data.ptr
        assert getattr(graph.to_cupy(copy=True), part).data.ptr != getattr(matrix, part).data.ptr


@pytest.mark.cuda
def test_cupy_matrices_of_any_format_stay_on_the_gpu():
    pytest.importorskip("cupyx.scipy.sparse")
    matrix = from_pairs([entry[:2] for entry in ENTRIES], (2, 3), [2, 3, 4], device="cpu").to_cupy()
    for each in (matrix, matrix.tocoo(), matrix.tocsc()):
        result = gf.simplify(each)
        assert (result.device, entries_of(result)) == ("cuda", ENTRIES)
    graph = messy()
    graph.to_cupy().sum_duplicates()
    assert entries_of(graph) == entries_of(messy())


def test_torch_shares_memory_both_ways(torch, device):
    graph = gf.Graph.from_scipy(scipy.sparse.csr_array(DENSE))
    tensor = graph.to_torch()
    assert (tensor.layout, tensor.device.type) == (torch.sparse_csr, device)
    assert tensor.to_dense().tolist() == DENSE.tolist()
    back = gf.Graph.from_torch(tensor)
    assert (back.shape, entries_of(back)) == ((2, 3), ENTRIES)
    for part in ("crow_indices", "col_indices", "values"):
        assert getattr(back.to_torch(), part)().data_ptr() == getattr(tensor, part)().data_ptr()
        assert getattr(back.to_torch(copy=True), part)().data_ptr() != getattr(tensor, part)().data_ptr()


def test_torch_gets_merged_entries_and_gives_any_layout(torch, device):
    assert messy().to_torch().to_dense()[0].tolist() == [0, 0, 3]
    assert from_pairs([], (2, 2)).to_torch().to_dense().tolist() == [[0, 0], [0, 0]]
    dense = torch.tensor(DENSE, dtype=torch.bfloat16, device=device, requires_grad=True)
    assert entries_of(gf.Graph.from_torch(dense.to_sparse())) == ENTRIES
    with pytest.raises(gf.InputError, match="sparse tensor"):
        gf.Graph.from_torch(dense)


def test_networkx_keeps_labels_weights_and_isolated_nodes(device):
    nx = pytest.importorskip("networkx")
    source = nx.Graph([("b", "a", {"weight": 2.5}), ("a", "a")])
    source.add_node("alone", weight=7)
    graph = gf.Graph.from_networkx(source)
    assert (graph.row_ids.tolist(), graph.vertex_weights.tolist()) == (["b", "a", "alone"], [1, 1, 7])
    assert sorted(entries_of(graph)) == [(0, 1, 2.5), (1, 0, 2.5), (1, 1, 1)]
    back = graph.to_networkx(directed=False)
    assert (type(back), dict(back.nodes(data="weight"))) == (nx.Graph, {"b": 1, "a": 1, "alone": 7})
    assert list(back.edges(data="weight")) == [("b", "a", 2.5), ("a", "a", 1)]
    assert gf.Graph.from_networkx(source, weight=None).weights is None


def test_networkx_keeps_direction_and_duplicates(device):
    nx = pytest.importorskip("networkx")
    assert type(from_pairs([(1, 0)]).to_networkx()) is nx.DiGraph
    back = gf.Graph.from_networkx(messy().to_networkx())
    assert (sorted(entries_of(back)), back.row_ids) == (sorted(entries_of(messy())), None)
    assert gf.Graph.from_networkx(nx.grid_2d_graph(1, 2)).row_ids.tolist() == ["(0, 0)", "(0, 1)"]
    assert gf.Graph.from_networkx(nx.Graph([(1, "1")])).row_ids.tolist() == ["1", "'1'"]
    assert gf.Graph.from_networkx(nx.Graph()).shape == (0, 0)
    with pytest.raises(gf.InputError, match="same vertices"):
        from_pairs([], (2, 3)).to_networkx()


def test_optional_libraries_load_only_when_used():
    code = (
        "import sys, gpuflow as gf; gf.Graph.from_csr([0, 1], [0], device='cpu');"
        "print([name for name in ('torch', 'networkx', 'cupy', 'cupyx', 'scipy') if name in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"
