import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse import csgraph

from gpuflow.data.device import to_device
from gpuflow.kernels.graph.sort_rows import sort_rows
from gpuflow.kernels.runtime.arrays import backend


@pytest.mark.parametrize("row_count", [1, 254, 256, 1000, 70_000, pytest.param(40_000_000, marks=pytest.mark.large)])
@pytest.mark.parametrize("skew", [1, 8])
def test_grouping_by_row_is_a_stable_sort(device, row_count, skew):
    rows = np.r_[(np.random.default_rng(0).random(5000) ** skew * row_count).astype(np.int32), row_count - 1, 0]
    rows, places = (to_device(each.astype(np.int32), device) for each in (rows, np.arange(len(rows))))
    offsets, order, halves = backend("graph", rows).group_by_row(rows, row_count, places, places / 2)
    assert order.tolist() == (2 * halves).tolist() == np.argsort(rows.tolist(), kind="stable").tolist()
    assert (offsets[rows[order]] <= places).all()
    assert (places < offsets[rows[order] + 1]).all()


@pytest.fixture(params=[(1, 0), (40, 30), (3000, 4000), (3000, 30_000)], ids=str)
def edges(request):
    """The number of vertices, the ends of random edges, and their matrix."""
    vertices, count = request.param
    sources, targets = np.random.default_rng(0).integers(0, vertices, (2, count), np.int32)
    return vertices, sources, targets, sp.csr_array((np.ones(count), (sources, targets)), shape=(vertices, vertices))


def test_sorted_rows_keep_duplicates_in_order(device, edges):
    vertices, sources, targets, _ = edges
    given = (to_device(each, device) for each in (sources, targets, np.arange(len(sources))))
    indptr, indices, order = sort_rows((vertices, vertices), *given)
    assert order.tolist() == np.lexsort((targets, sources)).tolist()
    assert indices.tolist() == targets[order.tolist()].tolist()
    assert np.diff(indptr.tolist()).tolist() == np.bincount(sources, minlength=vertices).tolist()


def test_bfs_levels_are_distances(device, edges):
    vertices, _, _, matrix = edges
    sources = np.arange(vertices) % 1000 == 0
    distances = csgraph.dijkstra(matrix, indices=np.flatnonzero(sources), unweighted=True, min_only=True)
    given = [to_device(each, device) for each in (matrix.indptr, matrix.indices, sources)]
    assert backend("graph", given[0]).bfs_levels(*given).tolist() == np.nan_to_num(distances, posinf=-1).tolist()


def test_components_are_named_by_their_least_vertex(device, edges):
    vertices, sources, targets, matrix = edges
    labels = csgraph.connected_components(matrix, directed=False)[1]
    given = to_device(sources, device), to_device(targets, device)
    found = backend("graph", given[0]).connected_components(vertices, *given)
    assert found.tolist() == np.unique(labels, return_index=True)[1][labels].tolist()


def test_strong_components_are_in_topological_order(device, edges):
    vertices, sources, targets, matrix = edges
    keep = np.arange(vertices) % 5 != 4
    given = [to_device(each, device) for each in (matrix.indptr, matrix.indices, keep)]
    labels, count = backend("graph.strong", given[0]).ordered_components(*given)
    labels = to_device(labels, "cpu")
    expected_count, expected = csgraph.connected_components(matrix[keep][:, keep], connection="strong")
    assert count == expected_count == len(set(zip(labels[keep], expected, strict=True))) == len(set(labels[keep]))
    assert (labels[sources] <= labels[targets])[keep[sources] & keep[targets]].all()
