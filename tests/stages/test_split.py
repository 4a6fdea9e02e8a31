import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuflow as gf
from tests.graphs import entries_of, from_pairs, grid, square_graphs, with_wide_offsets


@given(pattern=square_graphs(12), count=st.integers(1, 4), halo=st.sampled_from([0, 1, 2, 100]))
def test_each_graph_has_its_group_then_its_halo_and_all_their_entries(device, pattern, count, halo):
    pairs, (size, _) = pattern
    graph = from_pairs(*pattern, weights=np.arange(len(pairs)), vertex_weights=10 * np.arange(size))
    labels = np.random.default_rng(len(pairs)).integers(0, count, size)
    plain = nx.empty_graph(size)
    plain.add_edges_from(pairs)
    parts = gf.split(graph, gf.Components(labels, count), halo=halo)
    assert len(parts) == count
    for label, part in enumerate(parts):
        layers = list(nx.bfs_layers(plain, np.flatnonzero(labels == label).tolist()))[: halo + 1]
        ids = [vertex for layer in layers for vertex in sorted(layer)]
        assert (part.row_ids.tolist(), part.shape, part.device) == (ids, (len(ids),) * 2, device)
        assert part.vertex_weights.tolist() == [10 * vertex for vertex in ids]
        expected = [entry for entry in entries_of(graph) if entry[0] in ids and entry[1] in ids]
        assert sorted((ids[row], ids[col], weight) for row, col, weight in entries_of(part)) == sorted(expected)


def test_ids_are_kept(device):
    graph = from_pairs([(0, 2)], row_ids=["a", "b", "c"], col_ids=[7, 8, 9])
    first, second = gf.split(graph, gf.components(graph))
    assert first.to_arrow().to_pydict() == {"source": ["a"], "target": [9]}
    assert (second.row_ids.to_pylist(), second.col_ids.tolist()) == (["b"], [8])


@pytest.mark.parametrize("halo", [0, 1])
def test_the_parts_are_ready_for_map(device, halo):
    graph = with_wide_offsets(grid(30, 31))
    parts = gf.split(graph, gf.partition(graph, parts=5), halo=halo)
    for stage in (gf.rcm_order, gf.components):
        for part, result in zip(parts, stage.map(parts).compute(), strict=True):
            gf.verify(part, result)
    assert (sum(part.shape[0] for part in parts) > graph.shape[0]) == bool(halo)


def test_groups_of_something_else_are_refused(device):
    graph = from_pairs([(0, 1)], row_ids=[5, 6])
    for grouping, fault in [
        (gf.Components([0], 1), "labels for 1 vertices, but the graph has 2"),
        (gf.Components([0, 0], 1, ids=[6, 5]), "another order"),
        (gf.color_columns(graph), "the coloring is of columns"),
    ]:
        with pytest.raises(gf.InputError, match=fault):
            gf.split(graph, grouping)
    with pytest.raises(gf.InputError, match="halo is -1"):
        gf.split(graph, gf.color(graph), halo=-1)
