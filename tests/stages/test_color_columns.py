import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import gpuflow as gf
from tests.graphs import entries_of, from_pairs, grid, random_graph, with_wide_offsets


def colored(graph):
    coloring = gf.verify(graph, gf.color_columns(graph))
    colors, positions = coloring.colors.tolist(), {(row, col) for row, col, *_ in entries_of(graph)}
    assert len({(row, colors[col]) for row, col in positions}) == len(positions)
    return coloring


def band(size, below, above):
    return sp.diags_array([1.0] * (below + above + 1), offsets=range(-below, above + 1), shape=(size, size)).tocsr()


@given(rows=st.integers(1, 9), cols=st.integers(1, 80), entries=st.integers(0, 60), seed=st.integers(0, 99))
def test_columns_that_share_a_row_differ(device, rows, cols, entries, seed):
    colored(random_graph(rows, entries, seed, cols))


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
