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
