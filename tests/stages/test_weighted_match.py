import dataclasses
import json
import os
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

import gpuflow as gf
from gpuflow.kernels.runtime.arrays import backend, to_host
from tests.graphs import band, from_pairs, stencil, with_wide_offsets

OBJECTIVES = ["min_sum", "max_sum", "max_product"]


def solved(matrix, objective="min_sum"):
    graph = matrix if isinstance(matrix, gf.Graph) else gf.Graph.from_scipy(sp.coo_array(matrix))
    matching = gf.verify(graph, gf.weighted_match(graph, objective=objective))
    assert matching.device == graph.device
    return matching.to("cpu")


def by_scipy(matrix, objective):
    """The size and the weight, from a dense assignment in which a missing entry costs more than all others."""
    entries, sign = sp.coo_array(matrix), 1 if objective == "min_sum" else -1
    terms = np.log(abs(entries.data)) if objective == "max_product" else entries.data
    missing = 4.0 * abs(terms).sum() + 1
    costs = np.full(matrix.shape, missing)
    costs[entries.row, entries.col] = sign * terms
    chosen = costs[linear_sum_assignment(costs)]
    return (chosen < missing).sum(), sign * chosen[chosen < missing].sum()


def with_values(pattern, values):
    matrix = sp.csr_array(pattern)
    return sp.csr_array((values(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape)


def assert_scaled(matrix, matching):
    scaled = abs(sp.diags_array(matching.row_scale) @ matrix @ sp.diags_array(matching.col_scale)).tocsr()
    assert scaled.max() <= 1 + 1e-7
    diagonal = scaled[matching.row_permutation.order][:, matching.col_permutation.order].diagonal()
    assert diagonal[: matching.size] == pytest.approx(1, abs=1e-7)


@pytest.mark.parametrize("objective", OBJECTIVES)
@given(rows=st.integers(1, 30), cols=st.integers(1, 30), top=st.sampled_from([0, 2, 1000]), seed=st.integers(0, 999))
def test_any_matrix_gets_the_best_matching_of_the_largest_size(device, objective, rows, cols, top, seed):
    rng = np.random.default_rng(seed)
    pattern = rng.random((rows, rows if seed % 3 == 0 else cols)) < rng.choice([0.05, 0.1, 0.4])
    matrix = with_values(pattern, lambda n: 2 * rng.integers(-top, top, n) + 1 if top else rng.normal(size=n))
    matching, (size, weight) = solved(matrix, objective), by_scipy(matrix, objective)
    assert (matching.size, matching.weight) == (size, pytest.approx(weight, abs=1e-7))
    assert isinstance(matching.weight, int) == (top > 0 and objective != "max_product")
    if objective == "max_product":
        assert_scaled(matrix, matching)


@pytest.mark.parametrize("shape", [(400, 400), (150, 500), (500, 150)])
@pytest.mark.parametrize("density", [0.004, 0.02, 1])
def test_larger_matrices_agree_with_scipy(device, shape, density):
    rng = np.random.default_rng(0)
    for values in (lambda n: rng.integers(1, 10**6, n), lambda n: rng.integers(1, 4, n), rng.random):
        matrix = with_values(rng.random(shape) < density, values)
        matching, (size, weight) = solved(matrix), by_scipy(matrix, "min_sum")
        assert (matching.size, matching.weight) == (size, pytest.approx(weight, abs=1e-6))


def test_the_auction_leaves_the_host_next_to_nothing(device):
    matrix = with_values(stencil((60, 50)), lambda n: np.random.default_rng(0).integers(0, 2**20, n))
    for graph in (gf.Graph.from_scipy(matrix), with_wide_offsets(gf.Graph.from_scipy(matrix))):
        epsilons = [4**power for power in range(9, -1, -1)]
        found = backend("assign", graph.indptr).auction(graph.indptr, graph.indices, graph.weights, 2**20, epsilons)
        prices, owners = map(to_host, found)
        cols = np.flatnonzero(owners >= 0)
        assert len(set(owners[cols])) == len(cols) > 2950
        cheapest = np.minimum.reduceat(matrix.data + prices[matrix.indices], matrix.indptr[:-1])
        assert (matrix[owners[cols], cols] + prices[cols] <= cheapest[owners[cols]] + 1).all()


def test_size_comes_before_weight(device):
    assert solved([[1, 100], [100, 0]]).weight == 200
    assert solved([[100, 1], [1, 0]], "max_sum").weight == 2


def test_integers_beyond_the_precision_of_floats_are_exact(device):
    small = np.random.default_rng(0).integers(1, 50, (40, 40))
    offsets = np.arange(40)[:, None] * 2**45
    assert solved(small + offsets).weight == int(by_scipy(small, "min_sum")[1]) + int(offsets.sum())


@pytest.mark.parametrize(("share", "penalty"), [(0.1, 1e30), (0.8, 1e30)])
def test_huge_penalties_do_not_blur_the_other_costs(device, share, penalty):
    rng = np.random.default_rng(0)
    costs = np.where(rng.random((100, 100)) < share, penalty, rng.random((100, 100)))
    assert solved(costs).weight == pytest.approx(costs[linear_sum_assignment(costs)].sum(), abs=1e-6)


@pytest.mark.parametrize("rows", [3000, 2900])
def test_rows_of_any_scale_and_ties_among_floats_leave_few_searches(device, monkeypatch, rows):
    from gpuflow.kernels.assign import paths

    rng, searches, augment = np.random.default_rng(0), [], paths._augment
    monkeypatch.setattr(paths, "_augment", lambda *args: (searches.append(len(args[7])), augment(*args)))
    monkeypatch.setattr(paths, "assign_by_paths", lambda *args: None)
    pattern = (sp.random_array((3000, 3000), density=0.002, rng=0) + sp.eye_array(3000)).tocsr()[:rows]
    solved(sp.diags_array(10 ** rng.uniform(-8, 8, rows)) @ with_values(pattern, rng.random))
    solved(with_values(pattern, lambda n: rng.integers(1, 4, n) / 3))
    assert max(searches) < 300


@pytest.mark.parametrize("scale", [1e-300, 1e-322])
def test_tiny_costs_are_as_exact_as_others(device, scale):
    costs = np.random.default_rng(0).integers(1, 1000, (100, 100))
    assert solved(costs * scale).weight / scale == pytest.approx(by_scipy(costs, "min_sum")[1])


@pytest.mark.parametrize("tall", [False, True])
def test_the_cpu_needs_no_auction_when_there_is_much_to_spare(monkeypatch, tall):
    monkeypatch.delattr("gpuflow.kernels.assign.cpu.auction")
    costs = np.random.default_rng(0).integers(1, 1000, (300, 100) if tall else (100, 300))
    assert solved(gf.Graph.from_scipy(sp.csr_array(costs), device="cpu")).weight == by_scipy(costs, "min_sum")[1]


def test_the_ties_of_a_convection_stencil_are_matched_together(monkeypatch):
    from gpuflow.kernels.assign import paths

    side, free_rows, search = 100, [], paths._search
    monkeypatch.setattr(paths, "_search", lambda *args: (free_rows.append((args[5] < 0).sum()), search(*args))[1])
    line = sp.diags_array([-6.0, 2, 4], offsets=[-1, 0, 1], shape=(side, side))
    matching = solved(gf.Graph.from_scipy(sp.kronsum(line, line), device="cpu"), "max_product")
    assert matching.weight == pytest.approx(side * side / 2 * np.log(6 * 4))
    assert free_rows[0] > side / 2
    assert free_rows[-1] < side / 10


@pytest.mark.parametrize("above", [0, 1])
def test_a_long_chain_of_rows_that_prefer_their_neighbors_column_ends(device, above):
    size = 20_000
    matrix = band(size, 1, above) * 10 - sp.eye_array(size, k=-1) * 9 + sp.eye_array(size, k=1) * 10 * above
    assert solved(matrix.astype(np.int64)).weight == 10 * size


def test_scales_are_no_larger_than_they_must_be(device):
    # Each row has one choice left in turn, and an auction's prices would grow along the chain.
    rng = np.random.default_rng(0)
    matrix = sp.diags_array([10.0 ** rng.uniform(0, 20, 999), np.full(1000, 1e20)], offsets=[-1, 0]).tocsr()
    matching = solved(matrix, "max_product")
    assert_scaled(matrix, matching)
    assert np.log(matching.row_scale.max() / matching.row_scale.min()) <= 30


def test_scales_that_no_float_holds_are_refused_when_asked_for(device):
    matching = solved(sp.diags_array([1e3, 1.0], offsets=[-1, 0], shape=(300, 300)), "max_product")
    assert matching.weight == 0
    with pytest.raises(gf.InputError, match="float64 cannot hold"):
        _ = matching.row_scale
    assert solved([[1.0]]).row_scale is None


def test_zeros_count_in_a_sum_but_not_in_a_product_and_repeats_add_up(device):
    graph = from_pairs([(0, 0), (1, 1), (1, 0), (1, 1)], weights=[0, 2, 1, 3])
    assert (solved(graph).size, solved(graph).weight) == (2, 5)
    assert (solved(graph, "max_product").size, solved(graph, "max_product").weight) == (1, pytest.approx(np.log(5)))


@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, np.int8, np.uint64, np.float32])
def test_any_real_type_serves(device, dtype):
    values = np.array([1, 127, 100, 0]).astype(dtype)
    graph = from_pairs([(0, 0), (0, 1), (1, 0), (1, 1)], weights=values)
    assert solved(graph, "max_sum").weight == int(values[1]) + int(values[2])
    assert solved(graph, "max_product").row_to_col.tolist() == [1, 0]


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_graphs_without_entries_or_weights(device, objective):
    for shape in ((0, 0), (2, 0), (2, 3)):
        assert solved(from_pairs([], shape), objective).weight == 0
    matching = solved(from_pairs([(0, 0), (0, 0), (1, 0), (2, 1)]), objective)
    assert (matching.size, matching.weight) == (2, 0 if objective == "max_product" else 2)


@pytest.mark.parametrize(
    ("weight", "objective", "message"),
    [
        (np.nan, "min_sum", r"the entry \(1, 2\) is NaN"),
        (complex(1, np.nan), "max_product", r"the entry \(1, 2\) is NaN"),
        (-np.inf, "max_sum", r"the entry \(1, 2\) is infinite"),
        (complex(1.5e308, 1.5e308), "max_product", r"the entry \(1, 2\) is infinite"),
        (1j, "max_sum", "needs real weights"),
        (2**62, "min_sum", "use float weights"),
        (-1e305, "min_sum", "scale the weights down"),
        (1, "best", "objective is 'best'"),
    ],
)
def test_bad_input_is_named(device, weight, objective, message):
    with pytest.raises(gf.InputError, match=message):
        gf.weighted_match(from_pairs([(0, 0), (1, 2)], weights=[1, weight]), objective=objective)


def test_verify_names_the_fault(device):
    graph = gf.Graph.from_scipy(sp.coo_array([[1, 5, 9], [4, 2, 9]]))
    right = gf.WeightedMatching(
        [0, 1], [0, 1, -1], objective="min_sum", weight=3, row_duals=[1, 2], col_duals=[0, 0, 0]
    )
    gf.verify(graph, right)
    for changes, fault in [
        ({"weight": 2}, "the weight is 2, but the pairs' terms add up to 3"),
        ({"row_duals": [2, 2]}, r"\(0, 0\) with the term 1 is better than the sum of its duals, 2"),
        ({"row_to_col": [1, 0], "col_to_row": [1, 0, -1], "weight": 9}, r"\(0, 1\) with the term 5 is a pair, but not"),
        ({"col_duals": [0, 0, -1]}, "column 2 is unmatched, but another column has a worse dual"),
        ({"row_to_col": [0, -1], "col_to_row": [0, -1, -1], "weight": 1}, "not maximum"),
        ({"row_duals": [1.0, 2.0]}, "need integer duals"),
        ({"objective": "max_sum"}, "is better than"),
    ]:
        with pytest.raises(gf.VerificationError, match=fault):
            gf.verify(graph, dataclasses.replace(right, **changes))


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("ids", [{}, {"row_ids": list("dcbae"), "col_ids": [9, 7, 8, 1]}])
def test_the_table_gives_the_matching_back_in_any_order(device, tmp_path, objective, ids):
    graph = from_pairs([(0, 3), (1, 3), (2, 0), (2, 1), (4, 2)], (5, 4), [3, 8, 2, 5, 7], **ids)
    matching = gf.weighted_match(graph, objective=objective)
    table = pq.read_table(gf.write_parquet(matching, tmp_path / "pairs.parquet"))
    back = gf.verify(graph, gf.WeightedMatching.from_arrow(table.take([2, 0, 1])))
    assert back.to_arrow().equals(matching.to_arrow(), check_metadata=True)
    assert gf.Matching.from_arrow(table).row_to_col.tolist() == matching.row_to_col.tolist()
    with pytest.raises(gf.InputError, match="2 of the 3 pairs"):
        gf.WeightedMatching.from_arrow(table.slice(1))
    with pytest.raises(gf.InputError, match="not that of a WeightedMatching"):
        gf.WeightedMatching.from_arrow(gf.match(graph).to_arrow())


def test_a_batch_resumes_with_the_types_of_its_results(device, tmp_path):
    graphs = [from_pairs([(0, 0), (0, 1), (1, 0)], (2, 2), [1, 2, weight]) for weight in (3, 4)]
    for _ in range(2):
        matchings = gf.weighted_match.map(graphs, objective="max_sum").compute(resume=tmp_path)
        colorings = gf.color_hessian.map(graphs).compute(resume=tmp_path)
        assert [gf.verify(*pair).weight for pair in zip(graphs, matchings, strict=True)] == [5, 6]
        assert [type(coloring) for coloring in colorings] == [gf.StarColoring] * 2


def test_real_matrices_get_their_known_optima_and_a_scaling(device, real_graphs):
    folder = Path(os.environ["GPUFLOW_SHARED"]) / "data/graphs"
    for name, expected in json.loads((folder / "structure.json").read_text())["matrices"].items():
        graph = gf.read_graph(folder / name)
        matching = solved(graph, "max_product")
        assert (matching.size, matching.weight) == (
            expected["matched"],
            pytest.approx(expected["sum_log_abs"], abs=1e-5),
        )
        assert_scaled(graph.to_scipy(), matching)
