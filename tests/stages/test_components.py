import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given

import gpuflow as gf
from tests.graphs import from_pairs, random_graph, square_graphs, with_wide_offsets


@given(pattern=square_graphs(12))
def test_components_are_the_classes_of_mutual_reach(device, pattern):
    graph, size = from_pairs(*pattern), pattern[1][0]
    steps = np.eye(size, dtype=bool) | graph.to_scipy().toarray().astype(bool)
    for strong in (False, True):
        reach = np.linalg.matrix_power(steps if strong else steps | steps.T, size)
        least = [row.argmax() for row in reach & reach.T]
        found = gf.verify(graph, gf.components(graph, strong=strong))
        assert found.labels.tolist() == np.unique(least, return_inverse=True)[1].tolist()
        assert (found.count, found.device) == (len(set(least)), device)


@pytest.mark.parametrize("strong", [False, True])
@pytest.mark.parametrize(("entries", "skew"), [(8_000, 1), (30_000, 1), (60_000, 4)])
def test_random_graphs(device, strong, entries, skew):
    graph = random_graph(20_000, entries, skew=skew)
    found = gf.verify(graph, gf.components(graph, strong=strong))
    assert gf.components(with_wide_offsets(graph), strong=strong).labels.tolist() == found.labels.tolist()


@pytest.mark.large
@pytest.mark.parametrize("shuffle", [False, True])
def test_long_chains_and_cycles(device, shuffle):
    size = 100_000
    ids = np.random.default_rng(0).permutation(size) if shuffle else np.arange(size)
    for sources, targets, count in [
        (ids[:-1], ids[1:], size),
        (ids, np.roll(ids, 1), 1),
        (np.r_[ids[:-1], ids[1::2]], np.r_[ids[1:], ids[::2]], size // 2),
    ]:
        graph = gf.Graph.from_edges(sources, targets)
        assert gf.verify(graph, gf.components(graph, strong=True)).count == count
        assert gf.components(graph).count == 1


def test_a_stored_zero_is_an_edge():
    assert gf.components(sp.csr_array(([0.0], [1], [0, 1, 1]), shape=(2, 2))).count == 1


def test_groups_and_summary(device):
    found = gf.components(from_pairs([(0, 3), (4, 3)]))
    assert (found.permutation.order.tolist(), found.offsets.tolist()) == ([0, 3, 4, 1, 2], [0, 3, 4, 5])
    assert found.summary() == {"components": 3, "largest_component": 3}


@pytest.mark.parametrize(
    ("labels", "count", "strong", "fault"),
    [
        ([0, 0, 0], 1, False, "vertex 2 is in component 1, not in 0"),
        ([0, 1, 2], 3, False, "vertex 1 is in component 0, not in 1"),
        ([1, 1, 0], 2, False, "vertex 0 is in component 0, not in 1"),
        ([0, 0, 1], 2, True, "vertex 1 is in component 1, not in 0"),
        ([0, 0, 1], 3, False, "the count is 3"),
        ([0, 0], 1, False, "does not fit"),
    ],
)
def test_wrong_components_are_refused(device, labels, count, strong, fault):
    with pytest.raises(gf.VerificationError, match=fault):
        gf.verify(from_pairs([(0, 1)], (3, 3)), gf.Components(labels, count, strong=strong))


def test_real_graphs(device, structures):
    for graph, known in structures(device):
        for kind in ("weak", "strong"):
            summary = gf.components(graph, strong=kind == "strong").summary()
            assert list(summary.values()) == [known[kind]["count"], known[kind]["largest"]]
