import numpy as np
import pytest

import gpuflow as gf
from tests.graphs import entries_of


@pytest.mark.parametrize("folder", ["galois", "ecl", "dimacs-sp", "dimacs-col", "pace", "mtx", "metis", "edgelist"])
def test_files_agree_with_the_manifest(device, real_graphs, folder):
    files = {path: entry for path, entry in real_graphs.items() if path.parent.name == folder}
    assert files
    for path, entry in files.items():
        if entry["format"].startswith("coordinates"):
            continue
        expected = entry["expected"]
        graph = gf.read_graph(path, weight_dtype=">u4" if ".big." in path.name else None)
        assert (graph.device, graph.shape) == (device, (expected["rows"], expected["cols"])), path
        assert graph.nnz == expected["expanded_entries"], path
        assert (graph.weights is not None) == ("weight_sum" in expected), path
        if (total := expected.get("weight_sum")) is not None:
            total = complex(*total) if isinstance(total, list) else total
            assert graph.to("cpu").weights.sum() == pytest.approx(total, rel=1e-11), path
        assert gf.simplify(graph).nnz == expected["distinct_entries"], path
        if "simple_edges" in expected:
            simple = gf.simplify(graph, symmetric=True, drop_loops=True).to("cpu")
            assert simple.nnz == 2 * expected["simple_edges"], path
            assert np.diff(simple.indptr).max() == expected["max_degree"], path


def test_a_stored_transpose(device, shared):
    graph, stored = (gf.read_graph(shared / f"data/graphs/galois/rmat10.{suffix}") for suffix in ("gr", "tgr"))
    assert sorted(entries_of(gf.transpose(graph))) == sorted(entries_of(stored))


def test_one_graph_in_several_formats(shared):
    for first, second in (("galois/rome99.gr", "dimacs-sp/rome99.gr"), ("ecl/school1.egr", "dimacs-col/school1.col")):
        graphs = (gf.read_graph(shared / "data/graphs" / name) for name in (first, second))
        assert sorted(entries_of(next(graphs))) == sorted(entries_of(next(graphs)))


def test_vertex_weights_and_distinct_ids(real_graphs):
    for path, entry in real_graphs.items():
        if sums := entry["expected"].get("vertex_weight_sums"):
            assert np.atleast_1d(gf.read_graph(path, device="cpu").vertex_weights.sum(axis=0)).tolist() == sums, path
        if distinct := entry["expected"].get("distinct_ids"):
            assert gf.read_graph(path, relabel=True).shape == (distinct, distinct), path


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("ispd_routing.gr", "read_design"),
        ("zero_based.gr", "line 3: expected a vertex from 1 to 14, but found '0'"),
        ("simple3d.graph", "line 1: the header promises 343 edges.*must end with 100"),
    ],
)
def test_irregular_files(shared, name, fault):
    with pytest.raises(gf.InputError, match=fault):
        gf.read_graph(shared / "data/graphs/irregular" / name)
