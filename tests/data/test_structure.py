"""What one pass finds out about a graph, and what follows from it."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuflow as gf
from gpuflow.data.device import to_device
from gpuflow.data.graph import Structure
from gpuflow.kernels.graph.inspection import SHORT_ROW
from tests.graphs import entries_of

PAIRS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), max_size=12)


def graph_of(pairs, side, weights=None):
    return gf.Graph.from_edges([row for row, _ in pairs], [col for _, col in pairs], weights, shape=(side, side))


@given(pairs=PAIRS, mirror=st.booleans(), tidy=st.booleans())
def test_the_structure_is_what_counting_gives(device, pairs, mirror, tidy):
    pairs = pairs + [(col, row) for row, col in pairs if mirror]
    pairs = sorted(set(pairs)) if tidy else sorted(pairs, key=lambda pair: pair[0])
    canonical, loops = pairs == sorted(set(pairs)), sum(row == col for row, col in pairs)
    mirrored = Counter(pairs) == Counter((col, row) for row, col in pairs)
    assert graph_of(pairs, 4)._structure() == Structure(
        canonical=canonical,
        loop_free=not loops,
        self_transpose=canonical and mirrored,
        mirrored=mirrored and not canonical,
        short_rows=not canonical,
    )


def test_equal_degrees_and_sums_do_not_pass_for_symmetry(device):
    side = 1000
    ring = [(row, (row + step) % side) for row in range(side) for step in (-1, 1)]
    assert graph_of(sorted(ring), side)._structure().self_transpose
    for triangle in [(0, 10), (10, 20), (20, 0)], [(5, 900), (900, 400), (400, 5)]:
        assert not graph_of(sorted(ring + triangle), side)._structure().self_transpose


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("length", [SHORT_ROW, SHORT_ROW + 1])
def test_rows_on_either_side_of_the_short_length_are_sorted_and_merged(device, length, mirrored, weighted):
    pairs = [(0, col) for col in np.random.default_rng(0).integers(1, 200, length).tolist()]
    pairs += [(col, row) for row, col in pairs if mirrored]
    graph = graph_of(pairs, 200, np.arange(len(pairs)) if weighted else None)
    assert graph._structure()[-2:] == (mirrored, length == SHORT_ROW)
    sums = Counter()
    for weight, pair in enumerate(pairs):
        sums[pair] += weight
    assert entries_of(gf.simplify(graph)) == sorted((*pair, sums[pair]) if weighted else pair for pair in sums)


@pytest.mark.parametrize("dtype", ["i4", "u4", "i8", "u8"])
@pytest.mark.parametrize(
    ("indptr", "indices", "fault"),
    [
        ([0, 1, 2], [0, 2], r"indices\[1\] is 2"),
        ([0, 1, 2], [-1, 0], r"indices\[0\]"),
        ([0, 3, 2], [0, 1], "fall from 3 to 2 at row 1"),
        ([0, -1, 2], [0, 1], "the offsets fall"),
        ([-5, 0, 2], [0, 1], "the offsets"),
        ([1, 1, 2], [0, 1], "run from 1 to 2"),
        ([0, 1, 2**31 - 1], [0, 1], "run from 0 to 2,147,483,647"),
        ([0, 0, 1], [], "run from 0 to 1"),
        ([0], [0], r"indices\[0\]"),
    ],
)
def test_invalid_arrays_are_refused(device, dtype, indptr, indices, fault):
    arrays = to_device(np.array(indptr).astype(dtype), device), np.array(indices, "i8").astype(f"{dtype[0]}4")
    with pytest.raises(gf.InputError, match=fault):
        gf.Graph.from_csr(*arrays)


def test_the_simple_graph_beneath_is_made_once(device):
    graph = graph_of([(0, 2), (0, 1), (0, 1), (1, 1)], 3)
    assert [array.tolist() for array in graph._undirected()] == [[0, 2, 3, 4], [1, 2, 0, 0]]
    assert graph._undirected() is graph._undirected()
