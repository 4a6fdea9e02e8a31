import itertools

import numpy as np
import pytest

import gpuflow as gf
from tests.graphs import clique, entries_of, from_pairs, grid, random_graph, star, with_wide_offsets


def simplified_by_hand(entries, symmetric, drop_loops, drop_zeros):
    merged = {}
    for row, col, *weight in entries:
        merged[row, col] = merged.get((row, col), 0) + sum(weight or [1])
    merged = {(r, c): w for (r, c), w in merged.items() if not (drop_loops and r == c) and not (drop_zeros and w == 0)}
    if symmetric:
        merged = {(c, r): w for (r, c), w in merged.items()} | merged
    return [(*position, weight)[: len(entries[0])] for position, weight in sorted(merged.items())]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("wide", [False, True])
def test_every_combination_of_options(device, weighted, wide):
    rng = np.random.default_rng(1)
    messy = from_pairs(rng.integers(0, 30, (700, 2)), (33, 33), rng.integers(-1, 2, 700) if weighted else None)
    for graph in (messy, gf.simplify(messy), gf.simplify(messy, symmetric=True)):
        for flags in itertools.product([False, True], repeat=3):
            options = dict(zip(("symmetric", "drop_loops", "drop_zeros"), flags, strict=True))
            result = gf.simplify(with_wide_offsets(graph) if wide else graph, **options)
            assert (result.device, result.shape) == (device, (33, 33))
            assert entries_of(result) == simplified_by_hand(entries_of(graph), *flags), options


@pytest.mark.parametrize("wide", [False, True])
def test_a_simple_graph_is_returned_as_it_is(device, wide):
    for known in (grid(20, 30), clique(40), from_pairs([], (3, 3)), from_pairs([], (0, 0))):
        graph = with_wide_offsets(known) if wide else gf.Graph.from_csr(known.indptr, known.indices)
        assert gf.simplify(graph, symmetric=True, drop_loops=True, drop_zeros=True) is graph


@pytest.mark.parametrize("missing", [0, 1, 700, 1559])
def test_one_missing_direction_is_found(device, missing):
    entries = entries_of(clique(40))
    graph = from_pairs(entries[:missing] + entries[missing + 1 :])
    assert entries_of(gf.simplify(graph, symmetric=True)) == entries


def test_as_many_entries_above_the_diagonal_as_below_is_not_symmetry(device):
    assert entries_of(gf.simplify(from_pairs([(0, 1), (2, 0)]), symmetric=True)) == [(0, 1), (0, 2), (1, 0), (2, 0)]


def test_a_star_gains_its_way_back(device):
    assert np.diff(gf.simplify(star(3000), symmetric=True).indptr.tolist()).tolist() == [3000] + [1] * 3000


def test_dropping_every_entry(device):
    graph = from_pairs([(1, 1), (1, 1), (0, 0)], weights=[1.0, 2.0, 3.0])
    assert gf.simplify(graph, symmetric=True, drop_loops=True, drop_zeros=True).indptr.tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("dtype", "parts", "total", "result_dtype"),
    [
        ("i1", [100, 27], 127, "i1"),
        ("i1", [100, 100], 200, "i8"),
        ("u4", [2**32 - 1, 1], 2**32, "u8"),
        ("i8", [2**62, 2**62 - 1], 2**63 - 1, "i8"),
        ("?", [True, True], True, "?"),
        ("f4", [2.0**24, 1, 1], 2.0**24, "f4"),
        ("c8", [1 + 2j, 3 - 1j], 4 + 1j, "c8"),
    ],
)
def test_sums_of_duplicates(device, dtype, parts, total, result_dtype):
    merged = gf.simplify(from_pairs([(0, 1)] * len(parts), weights=np.array(parts, dtype)))
    assert (merged.weights.tolist(), merged.weights.dtype) == ([total], result_dtype)


@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_a_sum_beyond_64_bits_is_refused(device, dtype):
    with pytest.raises(gf.InputError, match="64 bits"):
        gf.simplify(from_pairs([(0, 1)] * 2, weights=np.full(2, np.iinfo(dtype).max, dtype)))


def test_a_rectangular_graph(device):
    graph = from_pairs([(1, 4), (1, 1), (1, 4)], (2, 5), row_ids=["a", "b"])
    assert entries_of(gf.simplify(graph, drop_loops=True)) == [(1, 4)]
    assert gf.simplify(graph).row_ids.tolist() == ["a", "b"]
    with pytest.raises(gf.InputError, match="square"):
        gf.simplify(graph, symmetric=True)


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("shape", [(50, 50), (7, 900), (900, 7)])
def test_transpose_keeps_duplicates_in_order(device, shape, wide):
    plain = random_graph(shape[0], 1500, cols=shape[1], skew=2)
    for graph in (plain, gf.Graph.from_csr(plain.indptr, plain.indices, np.arange(1500), shape=shape)):
        result = gf.transpose(with_wide_offsets(graph) if wide else graph)
        assert result.shape == shape[::-1]
        assert entries_of(result) == sorted((col, row, *weight) for row, col, *weight in entries_of(graph))


def test_transpose_moves_the_weights_of_a_symmetric_pattern(device):
    assert entries_of(gf.transpose(from_pairs([(0, 1), (1, 0)], weights=[5, 6]))) == [(0, 1, 6), (1, 0, 5)]


def test_transpose_swaps_ids(device):
    result = gf.transpose(from_pairs([], (1, 2), row_ids=["r"], col_ids=[8, 9]))
    assert (result.row_ids.tolist(), result.col_ids.tolist(), result.indptr.tolist()) == ([8, 9], ["r"], [0, 0, 0])
