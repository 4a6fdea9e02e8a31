import statistics

import numpy as np
import pytest
from hypothesis import given

import gpuflow as gf
from tests.graphs import clique, from_pairs, grid, random_graph, square_graphs, star, with_wide_offsets

SHAPES = {
    "grid": lambda: grid(70, 90),
    "hubs": lambda: random_graph(3000, 9000, skew=4),
    "scattered": lambda: random_graph(6000, 3500),
    "star": lambda: star(5000),
    "clique": lambda: clique(300),
    "path": lambda: grid(1, 3000),
}


def shuffled(graph):
    return gf.reorder(graph, gf.Permutation(np.random.default_rng(0).permutation(graph.shape[0])))


@given(pattern=square_graphs(14))
def test_the_figures_are_those_of_the_permuted_matrix(device, pattern):
    graph = from_pairs(*pattern)
    dense = graph.to_scipy().toarray().astype(bool)
    dense |= dense.T | np.eye(len(dense), dtype=bool)

    band = gf.verify(graph, gf.rcm_order(graph))
    rows, cols = np.nonzero(dense[np.ix_(*[band.order.tolist()] * 2)])
    assert (band.bandwidth, band.device) == (max(rows - cols, default=0), device)

    sparse = gf.verify(graph, gf.dissection_order(graph))
    factor = dense[np.ix_(*[sparse.order.tolist()] * 2)]
    for step in range(len(factor)):
        factor[step:, step:] |= np.outer(factor[step:, step], factor[step:, step])
    assert (sparse.fill, sparse.device) == (np.tril(factor).sum(), device)


@pytest.mark.parametrize("shape", SHAPES)
def test_rcm_is_the_same_on_both_back_ends(device, shape):
    graph = shuffled(SHAPES[shape]())
    expected = gf.rcm_order(graph.to("cpu")).order.tolist()
    assert gf.verify(graph, gf.rcm_order(graph)).order.tolist() == expected
    assert gf.rcm_order(with_wide_offsets(graph)).order.tolist() == expected


def test_rcm_finds_the_band_of_a_shuffled_strip(device):
    assert gf.rcm_order(shuffled(grid(8, 500))).bandwidth <= 9


def test_rcm_starts_from_the_periphery_even_if_the_least_degree_is_in_the_middle(device):
    pairs = [(vertex, vertex + step) for vertex in range(200) for step in (1, 2)]
    assert gf.rcm_order(from_pairs([*pairs, (100, 202)])).bandwidth <= 3


@pytest.mark.parametrize("shape", SHAPES)
def test_dissection_repeats(device, shape):
    graph = shuffled(SHAPES[shape]())
    found = gf.verify(graph, gf.dissection_order(graph, seed=3))
    assert gf.dissection_order(with_wide_offsets(graph), seed=3).order.tolist() == found.order.tolist()


def test_dissection_keeps_factors_sparse(device):
    assert gf.dissection_order(star(5000)).fill == 5001 + 5000
    graph = shuffled(grid(128, 128))
    fills = {gf.dissection_order(graph, seed=seed).fill for seed in (0, 2**64 - 1)}
    assert len(fills) == 2
    assert max(fills) < 400_000  # By rows it is 2.1 million.


@pytest.mark.large
def test_real_graphs(device, structures):
    bands, fills = [], []
    for graph, known in structures(device):
        bands.append(gf.verify(graph, gf.rcm_order(graph)).bandwidth / known["rcm"]["bandwidth"])
        if graph.shape[0] < 100_000:
            fills.append(gf.verify(graph, gf.dissection_order(graph)).fill / known["nd_fill"]["median"])
    assert statistics.geometric_mean(bands) < 1
    assert statistics.geometric_mean(fills) < 1.05


@pytest.mark.cuda
@pytest.mark.large
def test_no_real_graph_has_much_more_fill_than_by_metis(structures):
    for graph, known in structures("cuda"):
        assert gf.dissection_order(graph).fill <= 1.1 * known["nd_fill"]["median"], graph


def test_wrong_figures_are_refused(device):
    graph = star(3)
    assert gf.verify(graph, gf.FillOrder([0, 1, 2, 3], 10))
    with pytest.raises(gf.VerificationError, match="the fill is 10, not 7"):
        gf.verify(graph, gf.FillOrder([0, 1, 2, 3], 7))
    with pytest.raises(gf.VerificationError, match="the bandwidth is 2, not 3"):
        gf.verify(graph, gf.BandOrder([1, 0, 2, 3], 3))
    with pytest.raises(gf.VerificationError, match="does not fit"):
        gf.verify(graph, gf.BandOrder([0], 0))


def test_an_order_is_a_permutation(device):
    graph = shuffled(grid(5, 6))
    order = gf.rcm_order(graph)
    entries = gf.verify(graph, order, gf.reorder(graph, order)).to_scipy().tocoo()
    assert max(entries.row - entries.col) == order.bandwidth
