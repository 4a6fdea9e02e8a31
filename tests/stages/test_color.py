import dataclasses

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuflow as gf
from gpuflow.kernels.color.order import salt_of
from gpuflow.kernels.runtime.arrays import backend
from tests.graphs import clique, entries_of, from_pairs, grid, random_graph, star, with_wide_offsets

EFFORTS = [0, 1, 2]
GRAPHS = {
    "no vertices": lambda: from_pairs([], (0, 0)),
    "isolated vertices": lambda: from_pairs([], (5, 5)),
    "one loop": lambda: from_pairs([(0, 0)]),
    "one-way edges and duplicates": lambda: from_pairs([(0, 1), (0, 1), (2, 1), (2, 0), (3, 3), (6, 2)]),
    "grid": lambda: grid(37, 41),
    "random": lambda: random_graph(1500, 6000),
    "dense": lambda: random_graph(150, 4000),
    "hubs": lambda: random_graph(700, 6000, skew=4),
    "star": lambda: star(3000),
    "more colors than a state holds": lambda: clique(140),
}


def colored(graph, **options):
    """A coloring, checked here as well as by `verify`."""
    coloring = gf.verify(graph, gf.color(graph, **options))
    colors = coloring.colors.tolist()
    assert all(colors[row] != colors[col] for row, col, *_ in entries_of(graph) if row != col)
    assert set(colors) == set(range(coloring.count))
    assert coloring.device == graph.device
    return coloring


def simple(graph):
    return gf.simplify(graph, symmetric=True, drop_loops=True)


def cycle(length):
    return from_pairs([(vertex, (vertex + 1) % length) for vertex in range(length)])


@pytest.mark.parametrize("name", GRAPHS)
def test_more_effort_never_gives_more_colors(device, name):
    graph = GRAPHS[name]()
    counts = [colored(graph, effort=effort).count for effort in EFFORTS]
    assert counts == sorted(counts, reverse=True)


@given(pairs=st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=50), seed=st.integers(0, 2**64 - 1))
def test_any_small_graph_is_colored(device, pairs, seed):
    colored(from_pairs(pairs, (12, 12)), seed=seed, balance=seed % 2 == 1)


@pytest.mark.parametrize("seed", [0, 7])
def test_effort_0_is_first_fit_by_falling_degree(device, seed):
    graph = simple(random_graph(700, 6000, skew=4))
    colors, degrees = gf.color(graph, effort=0, seed=seed).colors.tolist(), np.diff(graph.indptr.tolist())
    seen_earlier = [set() for _ in colors]
    for row, col in entries_of(graph):
        if degrees[col] >= degrees[row]:
            seen_earlier[row].add(colors[col])
    assert all(seen >= set(range(color)) for color, seen in zip(colors, seen_earlier, strict=True))


@pytest.mark.cuda
@pytest.mark.parametrize("name", GRAPHS)
@pytest.mark.parametrize("wide", [False, True])
def test_the_gpu_gives_the_colors_of_the_cpu(name, wide):
    graph = simple(GRAPHS[name]().to("cuda"))
    graph = with_wide_offsets(graph) if wide else graph
    for options in ({"effort": 0}, {"effort": 0, "seed": 3}, {"effort": 1}, {"balance": True}):
        assert gf.color(graph, **options).colors.tolist() == gf.color(graph.to("cpu"), **options).colors.tolist()


@pytest.mark.cuda
@pytest.mark.large
@pytest.mark.parametrize(("entries", "skew"), [(1_000_000, 1), (4_000_000, 1), (4_000_000, 5)])
def test_timing_does_not_change_the_colors_of_a_large_graph(entries, skew):
    graph = simple(random_graph(400_000, entries, skew=skew).to("cuda"))
    for effort in (0, 1):
        expected = gf.color(graph.to("cpu"), effort=effort).colors
        assert all(np.array_equal(gf.color(graph, effort=effort).colors.get(), expected) for _ in range(20))
    assert (gf.verify(graph, gf.color(graph, effort=2)).colors == gf.color(graph, effort=2).colors).all()


@pytest.mark.large
def test_a_star_of_a_million_leaves_takes_two_colors(device):
    graph = star(1_000_000)
    assert gf.verify(graph, gf.color(graph)).count == 2


@pytest.mark.large
@pytest.mark.parametrize("effort", EFFORTS)
def test_a_clique_of_2000_takes_as_many_colors(device, effort):
    graph = clique(2000)
    assert gf.verify(graph, gf.color(graph, effort=effort)).count == 2000


def test_the_seed_changes_the_colors_and_nothing_else_does(device):
    graph = random_graph(300, 1200)
    for effort in EFFORTS:
        first, again, other = (gf.color(graph, effort=effort, seed=seed).colors.tolist() for seed in (1, 1, 2))
        assert first == again != other
    assert salt_of(2**63) != salt_of(0)


def recolored(pairs, colors, move):
    graph = simple(from_pairs(pairs))
    colors = gf.Coloring(np.array(colors), max(colors) + 1).to(graph.device).colors.copy()
    freed = getattr(backend("color.recolor", colors), move)(graph.indptr, graph.indices, colors, int(colors.max()))
    return freed, colors.tolist()


@pytest.mark.parametrize("move", ["move_pair", "move_groups"])
def test_a_move_keeps_its_direction(device, move):
    # Vertex 1 could not go from color 0 to 1, because of vertex 3. Vertex 2 can go from 1 to 0.
    assert recolored([(0, 1), (0, 2), (1, 3)], [2, 0, 1, 1], move) == (True, [1, 0, 0, 1])


def test_groups_make_different_moves_where_no_one_pair_serves(device):
    pairs, colors = [(0, 1), (0, 2), (1, 3), (4, 5), (4, 6), (6, 7)], [2, 0, 1, 1, 2, 0, 1, 0]
    assert recolored(pairs, colors, "move_pair") == (False, colors)
    assert recolored(pairs, colors, "move_groups") == (True, [1, 0, 0, 1, 0, 1, 1, 0])


def test_groups_whose_rings_touch_do_not_move_to_one_color(device):
    # Apart, the neighbors 1 and 3 would both move to color 2.
    pairs, colors = [(0, 1), (2, 3), (1, 3), (2, 4), (4, 5), (4, 6)], [3, 0, 3, 1, 0, 1, 2]
    freed, after = recolored(pairs, colors, "move_groups")
    assert freed
    assert all(after[a] != after[b] for a, b in pairs)


def test_effort_1_frees_a_color_on_some_sparse_and_some_dense_graphs(device):
    for vertices, entries in ((400, 1200), (200, 8000)):
        graphs = [simple(random_graph(vertices, entries, seed, skew=2)) for seed in range(10)]
        saved = [gf.color(graph, effort=0).count - colored(graph).count for graph in graphs]
        assert 1 in saved
        assert set(saved) <= {0, 1}


@pytest.mark.parametrize("move", ["move_pair", "move_groups"])
@pytest.mark.parametrize(("tops", "tried"), [(4096, True), (4097, False)])
def test_a_top_color_with_many_vertices_is_left_alone(device, move, tops, tried):
    assert recolored([(0, 2 + top) for top in range(tops)], [0, 1] + [2] * tops, move)[0] == tried


def test_effort_2_gives_any_bipartite_graph_two_colors(device):
    rng = np.random.default_rng(0)
    graph = from_pairs(rng.permutation(2000)[rng.integers(0, 1000, (2500, 2)) + np.array([0, 1000])])
    assert gf.color(graph).count > 2
    assert colored(graph, effort=2).count == 2
    assert colored(with_wide_offsets(simple(graph)), effort=2).count == 2
    assert colored(cycle(1001), effort=2).count == 3


def test_effort_2_finds_a_planted_coloring(device):
    pairs = np.random.default_rng(1).integers(0, 120, (5000, 2))
    graph = from_pairs(pairs[pairs[:, 0] % 7 != pairs[:, 1] % 7])
    assert gf.color(graph).count > 9
    assert colored(graph, effort=2).count == 7


def test_effort_2_needs_no_more_colors_than_the_best_greedy_orders_on_real_graphs(real_graphs):
    names = {"rome99.big.gr", "school1.egr", "DSJC125.5.col", "le450_5a.col", "queen8_8.col", "Erdos971.mtx"}
    counts, best_greedy = [], []
    for path, entry in real_graphs.items():
        if path.name in names:
            graph = gf.read_graph(path, device="cpu")
            counts.append(gf.verify(graph, gf.color(graph, effort=2)).count)
            orders = ("largest_first", "smallest_last", "dsatur")
            best_greedy.append(min(entry["expected"][f"colors_{order}"] for order in orders))
    assert len(counts) == len(names)
    assert sum(counts) <= sum(best_greedy)


@pytest.mark.parametrize("exact_rounds", [0, 10**6])
def test_peeling_leaves_no_vertex_more_neighbors_than_its_limit(device, exact_rounds):
    graph = simple(from_pairs([*entries_of(clique(6)), *((vertex, vertex + 1) for vertex in range(5, 400))]))
    rounds, limits = (
        a.tolist() for a in backend("color.ordering", graph.indptr).peel(graph.indptr, graph.indices, exact_rounds, 8)
    )
    left = np.bincount([row for row, col in entries_of(graph) if rounds[col] >= rounds[row]], minlength=len(rounds))
    assert (left <= limits).all()
    assert max(limits) == 5
    assert max(rounds) > 390 if exact_rounds else max(rounds) < 5


def test_dsatur_follows_saturation(device):
    graph = simple(from_pairs([(0, 4), (4, 3), (0, 3), (3, 1), (2, 5)]))
    members = gf.Permutation(np.arange(5)).to(device).order
    assert backend("color.ordering", members).dsatur_order(graph.indptr, graph.indices, members).tolist() == [
        0,
        3,
        4,
        1,
        2,
    ]


@pytest.mark.parametrize(
    "graph", [lambda: random_graph(3000, 9000), lambda: from_pairs(entries_of(clique(50)), (2000, 2000))]
)
def test_balance_evens_out_the_classes_and_adds_no_color(device, graph):
    graph = graph()
    plain, balanced = colored(graph), colored(graph, balance=True)
    assert balanced.count == plain.count
    share = -(-graph.shape[0] // plain.count)
    assert np.diff(plain.offsets.tolist()).max() > 1.3 * share
    assert np.diff(balanced.offsets.tolist()).max() == share


def test_permutation_and_offsets_group_the_vertices_by_color(device):
    coloring = colored(random_graph(200, 600))
    colors, order, offsets = (
        array.tolist() for array in (coloring.colors, coloring.permutation.order, coloring.offsets)
    )
    assert order == sorted(range(200), key=colors.__getitem__)
    assert offsets == [sum(color < bound for color in colors) for bound in range(coloring.count + 1)]


@pytest.mark.parametrize("ids", [None, [30, 10, 20], ["007", "b", "1e3"]])
def test_the_table_names_the_vertices_and_gives_the_coloring_back(device, ids):
    coloring = gf.color(from_pairs([(0, 1), (1, 2)], row_ids=ids, col_ids=ids))
    table = coloring.to_arrow()
    assert table.to_pydict() == {"vertex": ids or [0, 1, 2], "color": [1, 0, 1]}
    assert gf.Coloring.from_arrow(table).to_arrow().equals(table, check_metadata=True)
    if ids is None:
        assert gf.Coloring.from_arrow(table.sort_by("color")).colors.tolist() == [1, 0, 1]


def test_vertex_numbers_with_gaps_become_ids(device):
    own = pa.table({"vertex": [10, 30, 20], "color": [0, 1, 0]})
    part = gf.color(cycle(6)).to_arrow().slice(2)
    for table in (own, part):
        assert gf.Coloring.from_arrow(table).to_arrow().to_pydict() == table.to_pydict()


@pytest.mark.parametrize(
    ("colors", "count", "fault"),
    [
        ([0, 1, 1], 2, "vertices 1 and 2 are neighbors, but both have color 1"),
        ([0, 2, 0], 3, "color 1 is not used"),
        ([0, 1], 2, "2 vertices do not fit"),
    ],
)
def test_verify_names_the_fault(device, colors, count, fault):
    with pytest.raises(gf.VerificationError, match=fault):
        gf.verify(from_pairs([(0, 1), (1, 2), (2, 2)]), gf.Coloring(np.array(colors), count))


def test_verify_looks_at_every_part_of_a_large_graph(device, monkeypatch):
    monkeypatch.setattr("gpuflow.stages.proofs.coloring._CHUNK_ENTRIES", 7)
    graph = from_pairs([(0, leaf) for leaf in range(1, 30)] + [(vertex, vertex + 1) for vertex in range(30, 60)])
    coloring = gf.verify(graph, gf.color(graph))
    for row, col in entries_of(graph):
        colors = coloring.to("cpu").colors.copy()
        colors[col] = colors[row]
        with pytest.raises(gf.VerificationError):
            gf.verify(graph, dataclasses.replace(coloring, colors=colors))


def test_bad_arguments_are_named(device):
    with pytest.raises(gf.InputError, match=r"square graph, but the shape is \(2, 3\)"):
        gf.color(from_pairs([], (2, 3)))
    for name, value in (("effort", 3), ("effort", -1), ("seed", -1)):
        with pytest.raises(gf.InputError, match=f"{name} is {value}"):
            gf.color(cycle(3), **{name: value})
    with pytest.raises(gf.InputError, match=r"colors\[1\] is 2"):
        gf.Coloring(np.array([0, 2]), 2)


def test_verify_says_when_the_table_of_a_coloring_with_ids_was_sorted(device):
    graph = gf.Graph.from_edges([0, 1], [1, 2], row_ids=["a", "b", "c"])
    table = gf.color(graph).to_arrow()
    gf.verify(graph, gf.Coloring.from_arrow(table))
    gf.verify(graph, gf.Coloring.from_arrow(table.sort_by("color")))
    stripped = table.sort_by("color").replace_schema_metadata()
    gf.verify(graph, gf.Coloring.from_arrow(stripped, ids=graph.row_ids))
    with pytest.raises(gf.VerificationError, match="in another order"):
        gf.verify(graph, gf.Coloring.from_arrow(stripped))
