"""`verify` accepts a result only for the vertices that it names."""

import numpy as np
import pyarrow as pa
import pytest

import gpuflow as gf


def path_of(ids):
    return gf.Graph.from_edges([0, 1], [1, 2], shape=(3, 3), row_ids=ids, col_ids=ids)


def cover(graph):
    return gf.vertex_cover(graph, gf.match(graph))


SOLVERS = [gf.color, gf.color_columns, gf.match, gf.dulmage_mendelsohn, cover]
TEXT = pa.array(["a", "b", "c"])


@pytest.mark.parametrize("solve", SOLVERS, ids=lambda solve: solve.__name__)
@pytest.mark.parametrize(
    ("own", "other", "message"),
    [
        (TEXT, ["x", "y", "z"], "number 0 is 'x', but 'a'"),
        (TEXT, pa.array(["c", "b", "a"], pa.large_string()), "another order"),
        (None, [2, 1, 0], "another order"),
        ([1, 2, 3], ["1", "2", "3"], "for other"),
        ([-1, 2, 3], np.array([2**64 - 1, 2, 3], np.uint64), "for other"),
    ],
)
def test_a_result_for_other_ids_is_refused(device, solve, own, other, message):
    with pytest.raises(gf.VerificationError, match=message):
        gf.verify(path_of(own), solve(path_of(other)))


@pytest.mark.parametrize("solve", SOLVERS, ids=lambda solve: solve.__name__)
def test_the_type_of_equal_ids_does_not_matter(device, solve):
    texts = [TEXT.cast(pa.large_string()), TEXT.cast(pa.string_view()), TEXT.dictionary_encode()]
    pairs = [*((TEXT, text) for text in texts), (None, [0, 1, 2]), ([5, 6, 7], np.array([5, 6, 7], np.uint64))]
    for own, other in pairs:
        result = solve(path_of(other))
        assert gf.verify(path_of(own), result) is result


def test_a_graph_is_not_taken_for_points(device):
    graph = path_of(None)
    with pytest.raises(gf.WiringError, match="after points"):
        gf.verify(graph, gf.color(graph).permutation)


def test_an_order_with_options_is_not_called_wrong():
    points = np.random.default_rng(0).random((50, 2))
    with pytest.raises(gf.InputError, match="cannot be checked"):
        gf.verify(points, gf.hilbert_order(points, axes=(1, 0)))
