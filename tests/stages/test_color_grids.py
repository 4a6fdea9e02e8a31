"""Optimal colors on bands and stencils in their natural numbering."""

import itertools

import numpy as np
import pytest
import scipy.sparse as sp

import gpuflow as gf
from gpuflow.kernels.color.lattice import lattice_coloring
from gpuflow.kernels.runtime.arrays import backend
from tests.graphs import band, random_graph, stencil, with_wide_offsets

SIDES = [*itertools.product((2, 3, 10), (2, 7)), (1, 9), (2, 5, 3), (5, 2, 7), (3, 6, 2), (7, 1, 6), (6, 7, 9)]


def count_of(stage, matrix, **options):
    graph = gf.Graph.from_scipy(matrix)
    return gf.verify(graph, stage(graph, **options)).count


@pytest.mark.parametrize("unknowns", [1, 3])
@pytest.mark.parametrize("box", [False, True])
def test_a_stencil_takes_the_colors_of_its_largest_clique(device, box, unknowns):
    for sides in SIDES:
        nodes = 2 ** sum(side > 1 for side in sides) if box else 2
        assert count_of(gf.color, stencil(sides, box=box, unknowns=unknowns)) == nodes * unknowns, sides


@pytest.mark.parametrize("unknowns", [1, 3])
@pytest.mark.parametrize("box", [False, True])
def test_the_columns_of_a_stencil_take_a_color_for_each_point(device, box, unknowns):
    for sides in [(3, 4), (10, 7), (11, 30), (3, 5, 4), (7, 6, 8)]:
        points = 3 ** len(sides) if box else 2 * len(sides) + 1
        assert count_of(gf.color_columns, stencil(sides, box=box, unknowns=unknowns)) == points * unknowns, sides


@pytest.mark.parametrize("width", [2, 20, 100])
def test_a_band_takes_one_color_more_than_its_half_width(device, width):
    assert count_of(gf.color, band(701, width, width)) == width + 1


@pytest.mark.parametrize(("box", "count"), [(False, 6), (True, 24)])
def test_the_unknowns_may_be_numbered_one_field_after_another(device, box, count):
    assert count_of(gf.color, sp.kron(np.ones((3, 3)), stencil((6, 5, 7), box=box), "csr")) == count


@pytest.mark.parametrize("sides", [(30, 20), (6, 14)])
def test_a_periodic_five_point_stencil_with_even_sides_takes_two_colors(device, sides):
    rings = [band(side, 1, 1) + sp.eye_array(side, k=side - 1) for side in sides]
    assert count_of(gf.color, sp.kronsum(*rings, "csr")) == 2


def test_a_formula_that_fails_far_from_the_corner_is_not_used(device):
    matrix = stencil((30, 30), box=True).tolil()
    matrix[400, 460] = matrix[460, 400] = matrix[439, 499] = matrix[499, 439] = 1
    assert count_of(gf.color, matrix.tocsr()) > 4
    assert count_of(gf.color_columns, matrix.tocsr()) > 9
    graph = gf.Graph.from_scipy(matrix.tocsr())
    assert lattice_coloring(graph.indptr, graph.indices, columns=True) is None


def test_a_formula_counts_as_optimal_only_beside_a_clique_of_its_size(device):
    def periodic(matrix):
        graph = gf.simplify(gf.Graph.from_scipy(matrix), drop_loops=True)
        return lattice_coloring(graph.indptr, graph.indices)

    for matrix in (stencil((5, 6, 7), box=True), stencil((9, 8), unknowns=3), band(90, 5, 5)):
        assert periodic(matrix).is_optimal
    without_triangles = sp.diags_array([1.0] * 4, offsets=[-4, -1, 1, 4], shape=(40, 40)).tocsr()
    found = periodic(without_triangles)
    assert (found.color_count, found.is_optimal) == (3, False)


def test_a_large_grid_is_colored_without_greedy(device, monkeypatch):
    monkeypatch.delattr(backend("color", gf.Graph.from_edges([0], [1]).indptr), "largest_first")
    assert count_of(gf.color, stencil((17, 18, 19), box=True)) == 8


def test_each_graph_of_a_pack_gets_the_colors_of_a_single_call(device):
    matrices = stencil((7, 9), box=True), band(90, 5, 5), stencil((5, 6, 7), box=True), stencil((7, 5), unknowns=2)
    matrices += stencil((8, 8), box=True), stencil((64, 64), box=True), band(3, 1, 1)  # Greedy is optimal too.
    graphs = [gf.Graph.from_scipy(matrix) for matrix in matrices]
    graphs[1:1] = random_graph(50, 200), random_graph(0, 0), random_graph(1, 1)
    packed = gf.pack(graphs)
    whole = gf.verify(packed, gf.color(packed))
    assert whole.count == 8
    alone = [gf.color(graph.to("cpu")).colors.tolist() for graph in graphs]
    assert [coloring.colors.tolist() for coloring in gf.unpack(packed, whole)] == alone


@pytest.mark.cuda
@pytest.mark.parametrize("stage", [gf.color, gf.color_columns, gf.color_hessian])
def test_the_gpu_gives_the_colors_of_the_cpu(stage):
    for matrix in (stencil((11, 9, 10), box=True, unknowns=2), stencil((31, 17)), band(500, 20, 20)):
        graph = gf.simplify(gf.Graph.from_scipy(matrix, device="cuda"), drop_loops=stage is gf.color)
        expected = stage(graph.to("cpu")).colors.tolist()
        assert stage(graph).colors.tolist() == stage(with_wide_offsets(graph)).colors.tolist() == expected
