import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import gpuflow as gf
from gpuflow.kernels.runtime.arrays import backend
from tests.graphs import band, entries_of, from_pairs, grid, random_graph, stencil, with_wide_offsets


def colored(graph, **options):
    coloring = gf.verify(graph, gf.color_columns(graph, **options))
    colors, positions = coloring.colors.tolist(), {(row, col) for row, col, *_ in entries_of(graph)}
    assert len({(row, colors[col]) for row, col in positions}) == len(positions)
    return coloring


def greedy_in_natural_order(graph):
    rows_of, colors = [set() for _ in range(graph.shape[1])], []
    for row, col, *_ in entries_of(graph):
        rows_of[col].add(row)
    used = [set() for _ in range(graph.shape[0])]
    for rows in rows_of:
        taken = set().union(*(used[row] for row in rows))
        colors.append(min(set(range(len(taken) + 1)) - taken))
        for row in rows:
            used[row].add(colors[-1])
    return colors


@pytest.mark.filterwarnings("ignore:the dense row")
@given(rows=st.integers(1, 9), cols=st.integers(1, 80), entries=st.integers(0, 60), seed=st.integers(0, 99))
def test_columns_that_share_a_row_differ(device, rows, cols, entries, seed):
    colored(random_graph(rows, entries, seed, cols), effort=seed % 3, seed=seed, balance=seed % 2 == 1)


@pytest.mark.parametrize(("shape", "count"), [((0, 0), 0), ((3, 0), 0), ((0, 3), 1), ((2, 3), 1)])
def test_a_pattern_without_entries(device, shape, count):
    assert colored(from_pairs([], shape)).count == count


@pytest.mark.parametrize(("below", "above"), [(0, 0), (1, 1), (2, 5), (40, 50)])
def test_a_band_takes_as_many_colors_as_it_is_wide(device, below, above):
    assert colored(gf.Graph.from_scipy(band(300, below, above))).count == below + above + 1


def test_a_five_point_stencil_takes_five_colors_where_its_width_allows(device):
    assert colored(gf.Graph.from_scipy(grid(30, 32).to_scipy() + sp.eye_array(960))).count == 5


@pytest.mark.parametrize("shape", [(300, 500), (500, 200)])
def test_a_recovered_jacobian_equals_the_original(device, shape):
    jacobian = sp.random_array(shape, density=0.01, format="csr", rng=0)
    graph = gf.Graph.from_scipy(jacobian)
    coloring = colored(graph)
    assert coloring.count < 30
    seed = coloring.to("cpu").seed_matrix()
    for compressed in (jacobian @ seed, jacobian @ sp.csr_array(seed)):
        recovered = gf.recover_jacobian(graph, coloring, compressed)
        assert recovered.device == device
        assert entries_of(recovered) == entries_of(graph)
    assert coloring.seed_matrix().tolist() == seed.tolist()


def test_duplicates_in_the_pattern_do_not_double_the_jacobian(device):
    graph = from_pairs([(0, 1), (0, 0), (0, 1)], (1, 2))
    coloring = colored(graph)
    compressed = np.array([[2.0, 3.0]]) @ coloring.to("cpu").seed_matrix()
    assert entries_of(gf.recover_jacobian(graph, coloring, compressed)) == [(0, 0, 2.0), (0, 1, 3.0)]


@pytest.mark.parametrize("name", ["random", "holes", "chain"])
def test_the_default_is_never_worse_than_greedy_in_natural_order(device, name):
    rng = np.random.default_rng(0)
    if name == "random":
        graph = gf.simplify(random_graph(300, 2500, cols=700, skew=1.3))
    else:
        # The chain has more levels than a GPU takes.
        matrix = stencil((12, 11, 10), box=True) if name == "holes" else band(9000, 3, 3)
        graph = gf.Graph.from_scipy(matrix[rng.random(matrix.shape[0]) < 0.9][:, 5:])
    natural = greedy_in_natural_order(graph)
    assert colored(graph).count <= max(natural) + 1
    arguments = graph.indptr, graph.indices, *graph._columns(), int(np.diff(graph.indptr.tolist()).argmax())
    assert backend("color", graph.indptr).natural_first_fit_columns(*arguments).tolist() == natural


def test_effort_saves_colors_the_seed_varies_them_and_balance_evens_them_out(device):
    graph = gf.simplify(
        from_pairs([(entry // 5, col) for entry, col in enumerate(np.random.default_rng(0).integers(0, 400, 2000))])
    )
    low, default, high = (colored(graph, effort=effort) for effort in range(3))
    assert low.count >= default.count > high.count
    assert colored(graph, seed=1).colors.tolist() != default.colors.tolist()
    balanced = colored(graph, balance=True)
    assert balanced.count == default.count
    assert np.ptp(np.diff(balanced.offsets.tolist())) < np.ptp(np.diff(default.offsets.tolist())) / 2


def test_effort_2_reaches_the_best_of_colpack_on_real_matrices(real_graphs):
    targets = {"bayer10": 29, "west0479": 12, "whitaker3": 11, "Franz6_id1959_aug": 18, "bcsstk13": 103}
    for path in real_graphs:
        if target := targets.pop(path.name.split(".")[0], None):
            graph = gf.read_graph(path, device="cpu")
            assert gf.verify(graph, gf.color_columns(graph, effort=2)).count <= target, path.name
    assert not targets


def test_too_many_pairs_for_effort_2_are_refused(device):
    with pytest.raises(gf.InputError, match="row 0 alone has 50,000 entries"):
        gf.color_columns(gf.Graph.from_edges([0] * 50_000, range(50_000)), effort=2)


def test_the_warning_says_when_the_rows_are_far_cheaper(device):
    blocks = from_pairs([(col // 50, col) for col in range(500)], (10, 500))
    with pytest.warns(UserWarning, match="forces 50 of the 50 colors.*The rows take only 1:"):
        colored(blocks)
    assert colored(gf.transpose(blocks)).count == 1


def test_a_dense_row_is_named_in_a_warning(device):
    # More colors than the 1,024 that a warp looks at in one go: the last column sees all of the dense row's.
    pairs = [(1, col) for col in range(1100)] + [(col + 2, end) for col in range(1100) for end in (col, 2000)]
    with pytest.warns(UserWarning, match="dense row 1 forces 1,100 of the 1,101 colors"):
        colored(from_pairs(pairs))


def test_a_dense_row_among_few_rows_is_named_too(device):
    with pytest.warns(UserWarning, match="dense row 2 forces 100 of the 100 colors, where the other rows average 1 "):
        colored(from_pairs([(0, 0), (1, 1), *((2, col) for col in range(100))], (3, 100)))


def test_a_recovered_jacobian_has_weights_that_a_graph_can_hold(device):
    graph = from_pairs([(0, 0)])
    assert gf.recover_jacobian(graph, colored(graph), np.ones((1, 1), np.float16)).weights.dtype == np.float32
    with pytest.raises(gf.InputError, match="at most 64 bits"):
        gf.recover_jacobian(graph.to("cpu"), colored(graph), np.ones((1, 1), np.longdouble))


@pytest.mark.cuda
def test_the_gpu_gives_the_colors_of_the_cpu():
    graph = gf.simplify(random_graph(900, 5000, cols=1200).to("cuda"))
    expected = gf.color_columns(graph.to("cpu")).colors.tolist()
    assert gf.color_columns(graph).colors.tolist() == expected
    assert gf.color_columns(with_wide_offsets(graph)).colors.tolist() == expected


def test_the_table_remembers_that_these_are_columns(device):
    graph = from_pairs([(0, 0), (0, 2)], (1, 3), col_ids=["x", "y", "z"])
    table = gf.color_columns(graph).to_arrow()
    assert table["column"].to_pylist() == ["x", "y", "z"]
    assert gf.verify(graph, gf.Coloring.from_arrow(table)).kind == "columns"


def test_a_coloring_or_a_product_that_does_not_fit_is_refused(device):
    path = gf.Graph.from_scipy(band(4, 1, 1))
    with pytest.raises(gf.VerificationError, match="columns 0 and 2 share row 1, but both have color 0"):
        gf.verify(path, gf.Coloring(np.array([0, 1, 0, 1]), 2, kind="columns"))
    with pytest.raises(gf.InputError, match="not one of this pattern's columns"):
        gf.recover_jacobian(path, gf.color(path), np.ones((4, 2)))
    with pytest.raises(gf.InputError, match=r"in the shape \(4, 3\).*in the shape \(3, 4\)"):
        gf.recover_jacobian(path, gf.color_columns(path), np.ones((3, 4)))
