import dataclasses
import statistics

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuflow as gf
from tests.graphs import clique, from_pairs, grid, random_graph, square_graphs, star, with_wide_offsets

SHAPES = {
    "grid": lambda: grid(60, 70),
    "hubs": lambda: random_graph(4000, 30_000, skew=4),
    "scattered": lambda: random_graph(6000, 2500),
    "star": lambda: star(5000),
    "clique": lambda: clique(150),
    "no edges": lambda: from_pairs([], (3000, 3000)),
}


def checked(graph, **options):
    return gf.verify(graph, gf.partition(graph, **options))


def weighing(graph, weights):
    return dataclasses.replace(graph, vertex_weights=weights)


@given(pattern=square_graphs(40, least=1), data=st.data())
def test_any_graph_has_any_number_of_parts(device, pattern, data):
    pairs, (size, _) = pattern
    parts, imbalance = data.draw(st.integers(1, size)), data.draw(st.sampled_from([0, 0.03, 1, 100]))
    found = checked(from_pairs(*pattern), parts=parts, imbalance=imbalance)
    labels = found.labels.tolist()
    assert (set(labels), found.device) == (set(range(parts)), device)
    assert max(np.bincount(labels)) <= max(-(-size // parts), (1 + imbalance) * size / parts)
    assert found.cut == len({frozenset(pair) for pair in pairs if labels[pair[0]] != labels[pair[1]]})


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("parts", "imbalance", "effort"), [(2, 0.03, 2), (7, 0, 1), (100, 0.03, 1)])
def test_results_are_balanced_and_repeat(device, shape, parts, imbalance, effort, capfd):
    graph, options = SHAPES[shape](), {"parts": parts, "imbalance": imbalance, "effort": effort}
    assert (
        checked(graph, **options).labels.tolist() == gf.partition(with_wide_offsets(graph), **options).labels.tolist()
    )
    assert capfd.readouterr() == ("", "")


def test_cuts_are_small_and_seeds_vary_them(device):
    graph = grid(128, 128)
    first, second = (checked(graph, parts=16, seed=seed) for seed in (0, 2**64 - 1))
    assert first.labels.tolist() != second.labels.tolist()
    assert max(first.cut, second.cut) < 1.25 * 6 * 128


@pytest.mark.large
def test_real_graphs(device, structures):
    ratios = [
        checked(graph, parts=parts).cut / known["cut"][str(parts)]["median"]
        for graph, known in structures(device)
        for parts in (8, 64)
    ]
    assert statistics.geometric_mean(ratios) < 1.05


@pytest.mark.cuda
@pytest.mark.large
def test_no_real_graph_is_bisected_much_worse_than_by_metis(structures):
    for graph, known in structures("cuda"):
        cuts = [gf.partition(graph, parts=2, seed=seed).cut for seed in range(3)]
        assert statistics.median(cuts) <= 1.05 * known["cut"]["2"]["median"], graph


@pytest.mark.cuda
def test_a_complete_graph_is_cut_along_its_light_edges():
    groups = np.random.default_rng(0).permutation(200) % 8
    rows, cols = np.triu_indices(200, 1)
    crosses = groups[rows] != groups[cols]
    graph = gf.Graph.from_edges(rows, cols, np.where(crosses, 1, 100), device="cuda")
    assert checked(graph, parts=8, weighted=True).cut == crosses.sum()


@pytest.mark.parametrize("scale", [1, 0.5, 1e-300, 2**50, np.uint64(2**54)])
def test_the_cut_avoids_heavy_edges(device, scale):
    ring = np.arange(2000)
    weights = np.where(ring % 1000 == 123, 1, 1000).astype(type(scale)) * scale
    graph = gf.Graph.from_edges(ring, np.roll(ring, -1), weights)
    assert checked(graph, parts=2, weighted=True).cut == pytest.approx(2 * scale, rel=1e-12, abs=0)
    assert checked(graph, parts=2).cut == 2


def test_duplicates_add_up_and_the_heavier_direction_counts(device):
    graph = from_pairs([(0, 1), (0, 1), (1, 0), (1, 1), (2, 1), (0, 2)], weights=np.uint8([200, 100, 250, 9, 7, 0]))
    assert checked(graph, parts=3, weighted=True).cut == 307


@pytest.mark.parametrize("connected", [False, True])
@pytest.mark.parametrize("kind", ["whole", "fractions", "huge", "column", "mostly zero", "zero"])
def test_vertex_weights_are_balanced(device, kind, connected):
    ramp = np.arange(2500)
    weights = {
        "whole": ramp,
        "fractions": ramp / 7e9,
        "huge": ramp << 50,
        "column": ramp[:, None],
        "mostly zero": ramp % 50 == 0,
        "zero": 0 * ramp,
    }[kind]
    found = checked(weighing(grid(50, 50), weights), parts=5, connected=connected)
    loads = np.bincount(found.labels.tolist(), weights.ravel().astype(float))
    assert loads.max() <= 1.03 * loads.mean() * (1 + 1e-9)


def test_a_vertex_that_nearly_fills_a_part_does_not_spoil_the_cut(device):
    weights = np.ones(3600, int)
    weights[0] = 220
    assert checked(weighing(grid(60, 60), weights), parts=16).cut < 1.25 * 6 * 60


def test_a_vertex_above_the_mean_of_a_part_does_not_spoil_the_cut():
    weights = np.ones(3600, int)
    weights[0] = 360
    assert checked(weighing(grid(60, 60), weights).to("cpu"), parts=16, imbalance=0.6).cut < 1.25 * 6 * 60


@pytest.mark.parametrize("seed", range(3))
def test_weights_that_are_mostly_zero_do_not_spoil_the_cut(seed):
    graph = weighing(grid(60, 60), np.random.default_rng(seed).random(3600) < 0.02).to("cpu")
    assert checked(graph, parts=16).cut < 1.5 * 6 * 60


def test_tiny_parts_hold_neighbors():
    ring = np.random.default_rng(0).permutation(1000)
    assert checked(gf.Graph.from_edges(ring, np.roll(ring, 1), device="cpu"), parts=500).cut == 500


def test_room_too_small_for_any_vertex_is_used_without_starting_afresh():
    weights = np.random.default_rng(0).integers(50, 100, 3600)
    assert checked(weighing(grid(60, 60), weights).to("cpu"), parts=36, imbalance=0).cut < 2 * 10 * 60


@pytest.mark.parametrize(("weights", "parts"), [([3, 2, 2, 3, 2], 2), ([0.2, 0.4, 0.3, 0.3, 0.6], 3)])
def test_tight_weights_are_packed(device, weights, parts):
    found = checked(weighing(grid(1, 5), weights), parts=parts, imbalance=0)
    assert found.imbalance == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_connected_parts_of_a_tree_are_found_if_there_are_any(device, seed):
    """Sixty random trees of ten vertices are joined into one, which has no other such parts."""
    rng, vertices = np.random.default_rng(seed), np.arange(1, 600)
    firsts = np.where(vertices % 10, vertices // 10 * 10, 0)
    names = rng.permutation(600)
    graph = gf.Graph.from_edges(names[vertices], names[rng.integers(firsts, vertices)])
    assert checked(graph, parts=60, imbalance=0, connected=True).cut == 59


def test_connected_parts_of_a_long_path(device):
    assert checked(grid(1, 3000), parts=300, connected=True).cut == 299


@pytest.mark.parametrize(("parts", "imbalance"), [(2, 0.03), (30, 0.03), (9, 0), (400, 0.25), (1600, 0)])
def test_connected_parts_of_a_grid(device, parts, imbalance):
    assert checked(grid(40, 40), parts=parts, imbalance=imbalance, connected=True).connected


def test_connected_parts_of_a_sparse_graph(device):
    graph = random_graph(3000, 5000)
    largest = max(gf.split(graph, gf.components(graph)), key=lambda part: part.shape)
    assert checked(largest, parts=12, connected=True).count == 12


def test_components_get_connected_parts_of_their_own(device):
    graph = from_pairs([(vertex, vertex + 1) for vertex in range(99) if vertex not in (0, 39)])
    labels = checked(graph, parts=7, imbalance=0.4, connected=True).labels.tolist()
    assert [len(set(labels[piece])) for piece in (np.s_[:1], np.s_[1:40], np.s_[40:])] in ([1, 2, 4], [1, 3, 3])


@pytest.mark.parametrize(
    ("make", "options", "fault"),
    [
        (lambda: star(2), {"parts": 4}, "4 parts need as many vertices, but the graph has 3"),
        (lambda: star(2), {"parts": 0}, "parts is 0"),
        (lambda: star(2), {"imbalance": float("nan")}, "imbalance is nan"),
        (lambda: star(2), {"effort": 3}, "effort is 3"),
        (lambda: star(2), {"weighted": True}, "the graph has none"),
        (lambda: weighing(star(2), [1, 10, 1]), {}, "vertex 1 weighs 10, but a part may weigh only 6"),
        (lambda: weighing(star(2), [1, 1, -1]), {}, r"vertex_weights\[2\] is -1"),
        (lambda: weighing(star(2), np.ones((3, 2))), {}, "one weight for each vertex, but the graph has 2"),
        (lambda: weighing(star(2), [10, 10, 10]), {}, "found no 2 parts that are balanced"),
        (lambda: from_pairs([(0, 1)], weights=[-2]), {"weighted": True}, r"weights\[0\] is -2"),
        (lambda: from_pairs([(0, 1)], weights=[np.inf]), {"weighted": True}, r"weights\[0\] is inf"),
        (lambda: from_pairs([(0, 1)], weights=[1j]), {"weighted": True}, "complex"),
        (lambda: star(20), {"connected": True}, "found no 2 parts that are connected and balanced"),
        (lambda: from_pairs([], (3, 3)), {"connected": True}, "cannot cover a graph of 3 components"),
        (lambda: from_pairs([(0, 1), (1, 2)], (4, 4)), {"connected": True}, "need 3 parts"),
    ],
)
def test_what_is_impossible_says_why(device, make, options, fault):
    with pytest.raises(gf.InputError, match=fault):
        gf.partition(make(), **{"parts": 2} | options)


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"count": 3}, "part 2 is empty"),
        ({"cut": 2}, "the cut is 1, not 2"),
        ({"weighted": True}, "the cut is 5, not 1"),
        ({"imbalance": 0.01}, "the imbalance is 0, not 0.01"),
        ({"labels": [0, 0, 0, 1], "imbalance": 0.5}, "part 0 weighs 3, but the limit is 2.06"),
        ({"labels": [0, 1, 1, 0], "cut": 2, "connected": True}, "part 0 is in 2 pieces"),
    ],
)
def test_wrong_partitions_are_refused(device, changes, fault):
    graph = from_pairs([(0, 1), (1, 2), (2, 3)], weights=[4, 5, 6])
    right = gf.verify(graph, gf.Partition([0, 0, 1, 1], 2, cut=1, imbalance=0))
    with pytest.raises(gf.VerificationError, match=fault):
        gf.verify(graph, dataclasses.replace(right, **changes))
