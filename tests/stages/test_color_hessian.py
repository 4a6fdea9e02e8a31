import numpy as np
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import gpuflow as gf
from tests.graphs import band, entries_of, from_pairs, random_graph, star, stencil

PATH = [(0, 1), (1, 2), (2, 3)]


def has_path_in_two_colors(graph, colors):
    neighbors = [set() for _ in colors]
    for row, col, *_ in entries_of(graph):
        if row != col:
            neighbors[row].add(col)
            neighbors[col].add(row)
    paths = (
        (a, b, c, d) for b, own in enumerate(neighbors) for c in own for a in own - {c} for d in neighbors[c] - {b}
    )
    return any(colors[a] == colors[c] and colors[b] == colors[d] for a, b, c, d in paths)


def arrow(size):
    matrix = band(size, 1, 1).tolil()
    matrix[-1, :] = matrix[:, -1] = 1
    return matrix.tocsr()


@given(entries=st.integers(0, 50), effort=st.integers(0, 1), seed=st.integers(0, 99))
def test_no_path_of_four_vertices_has_two_colors(device, entries, effort, seed):
    graph = random_graph(14, entries, seed)
    coloring = gf.verify(graph, gf.color_hessian(graph, effort=effort, seed=seed))
    assert not has_path_in_two_colors(graph, coloring.colors.tolist())


def test_verify_accepts_exactly_the_star_colorings(device):
    outcomes = set()
    for seed in range(40):
        graph = random_graph(9, 9, seed)
        plain = gf.color(graph)
        coloring = gf.StarColoring(plain.colors, plain.count)
        outcomes.add(is_wrong := has_path_in_two_colors(graph, plain.colors.tolist()))
        if is_wrong:
            with pytest.raises(gf.VerificationError, match="middle of a path of four"):
                gf.verify(graph, coloring)
        else:
            gf.verify(graph, coloring)
    assert outcomes == {False, True}
    with pytest.raises(gf.VerificationError, match="are neighbors"):
        gf.verify(from_pairs(PATH), gf.StarColoring([0, 0, 1, 2], 3))


@pytest.mark.parametrize("size", [5, 64, 1001])
def test_a_tridiagonal_matrix_with_a_dense_border_takes_at_most_five_colors(device, size):
    graph = gf.Graph.from_scipy(arrow(size))
    assert all(gf.verify(graph, gf.color_hessian(graph, seed=seed)).count <= 5 for seed in range(5))


def test_a_hub_costs_no_quadratic_work(device):
    graph = star(300_000)
    assert gf.verify(graph, gf.color_hessian(graph)).count == 2


@pytest.mark.parametrize(("matrix", "most"), [(band(200, 1, 1), 3), (stencil((13, 11)), 5), (stencil((7, 6, 9)), 7)])
def test_a_stencil_takes_no_more_colors_than_its_columns(device, matrix, most):
    graph = gf.Graph.from_scipy(matrix)
    assert gf.verify(graph, gf.color_hessian(graph)).count <= most


def test_more_effort_gives_fewer_colors(device):
    graph = random_graph(300, 1500, skew=2)
    low, default, high = (gf.verify(graph, gf.color_hessian(graph, effort=effort)).count for effort in range(3))
    assert low >= default >= high
    assert low > high


@pytest.mark.parametrize("size", [0, 3])
def test_a_pattern_without_edges(device, size):
    graph = from_pairs([], (size, size))
    coloring = gf.verify(graph, gf.color_hessian(graph))
    assert coloring.count == min(size, 1)
    assert gf.recover_hessian(graph, coloring, np.zeros((size, coloring.count))).nnz == 0


@pytest.mark.parametrize("pattern", [arrow(60), sp.random_array((200, 200), density=0.02, rng=0)])
def test_a_recovered_hessian_is_exact_from_either_triangle(device, pattern):
    lower = sp.tril(pattern, format="csr")
    lower.data = np.random.default_rng(0).normal(size=lower.nnz)
    hessian = (lower + sp.tril(lower, -1).T).tocsr()
    for given_part in (hessian, lower, lower.T):
        graph = gf.Graph.from_scipy(given_part)
        coloring = gf.color_hessian(graph)
        recovered = gf.recover_hessian(graph, coloring, hessian @ coloring.to("cpu").seed_matrix())
        assert recovered.device == device
        assert entries_of(recovered) == entries_of(gf.simplify(gf.Graph.from_scipy(hessian)))


def test_noisy_products_still_give_a_symmetric_hessian(device):
    graph = gf.Graph.from_scipy(arrow(30))
    coloring = gf.color_hessian(graph)
    noise = np.random.default_rng(0).random((30, coloring.count))
    recovered = gf.recover_hessian(graph, coloring, noise).to_scipy()
    assert (recovered != recovered.T).nnz == 0


def test_what_does_not_fit_is_refused(device):
    path = from_pairs(PATH)
    with pytest.raises(gf.InputError, match=r"a Hessian is square, but the shape is \(2, 3\)"):
        gf.color_hessian(from_pairs([], (2, 3)))
    with pytest.raises(gf.InputError, match="effort is 3"):
        gf.color_hessian(path, effort=3)
    with pytest.raises(gf.InputError, match="no star coloring of this pattern: vertices 1 and 2"):
        gf.recover_hessian(path, gf.Coloring([0, 1, 0, 1], 2), np.ones((4, 2)))
    with pytest.raises(gf.InputError, match=r"in the shape \(4, 3\)"):
        gf.recover_hessian(path, gf.color_hessian(path), np.ones((4, 2)))


def test_the_table_gives_the_coloring_back_in_any_order(device, tmp_path):
    names = [f"x{vertex}" for vertex in range(40)]
    graph = from_pairs(entries_of(random_graph(40, 90)), row_ids=names, col_ids=names)
    coloring = gf.color_hessian(graph)
    table = pq.read_table(gf.write_parquet(coloring, tmp_path / "colors.parquet"))
    back = gf.StarColoring.from_arrow(table.take(np.random.default_rng(0).permutation(40)))
    assert type(back) is gf.StarColoring
    assert gf.verify(graph, back).colors.tolist() == coloring.colors.tolist()
    assert back.summary() == {"hessian_colors": coloring.count}


@pytest.mark.cuda
@pytest.mark.parametrize("effort", [0, 1])
def test_the_gpu_gives_the_colors_of_the_cpu(effort):
    graph = random_graph(20_000, 100_000, skew=2).to("cuda")
    expected = gf.color_hessian(graph.to("cpu"), effort=effort).colors.tolist()
    assert gf.color_hessian(graph, effort=effort).colors.tolist() == expected
