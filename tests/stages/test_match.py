import json
import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import fsspec
import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse as sp
from hypothesis import given
from typer.testing import CliRunner

import gpuflow as gf
from gpuflow.cli.main import app
from tests.graphs import clique, entries_of, from_pairs, grid, random_graph, star, with_wide_offsets
from tests.matchings import assert_maximum, flow_size, ladder, patterns, shuffled


def symmetric(graph):
    return gf.simplify(graph, symmetric=True)


def ring(size):
    rows = np.tile(np.arange(size), 2)
    return gf.Graph.from_edges(rows, (rows + np.repeat([2, 3], size)) % size)


def long_rows(seed):
    """Few leaves, rows long enough to be read in pieces, and unmatched vertices on both sides."""
    rng = np.random.default_rng(seed)
    sparse = np.stack([np.repeat(np.arange(700), 2), rng.integers(0, 700, 1400)], axis=1)
    hubs = np.stack([rng.integers(0, 4, 1600), rng.integers(0, 700, 1600)], axis=1)
    return shuffled(from_pairs(np.concatenate([sparse, hubs, hubs[:, ::-1]]), (700, 700)), seed)


def edges_as_listed(path, expected, first=1):
    """The edges of a DIMACS or PACE file, without any mirror images."""
    with fsspec.open(path, "rt", compression="infer") as file:
        ends = re.findall(r"^(?:[ae] )?(\d+) (\d+)", file.read(), re.MULTILINE)
    return from_pairs(np.array(ends, int) - first, (expected["rows"],) * 2)


def read_irregular(path, expected):
    """One of the two files that break their format's rules, so that `read_graph` refuses them."""
    if path.suffix == ".gr":
        return edges_as_listed(path, expected, first=0)
    lines = path.read_text().splitlines()[1:]
    return from_pairs([(row, int(col) - 1) for row, line in enumerate(lines) for col in line.split()])


CASES = {
    "nothing": lambda: from_pairs([], (0, 0)),
    "no rows": lambda: from_pairs([], (0, 5)),
    "no columns": lambda: from_pairs([], (5, 0)),
    "no entries": lambda: from_pairs([], (4, 7)),
    "one loop": lambda: from_pairs([(0, 0)]),
    "one entry many times": lambda: from_pairs([(1, 2)] * 500),
    "star": lambda: star(300),
    "two-way star": lambda: symmetric(star(300)),
    "clique": lambda: clique(70),
    "dense off the diagonal": lambda: from_pairs(np.argwhere(np.ones((150, 140))) + np.array([0, 200])),
    "triangle": lambda: shuffled(from_pairs(np.argwhere(np.tri(150)))),
    "even grid": lambda: grid(20, 30),
    "odd grid": lambda: grid(21, 31),
    "shuffled grid": lambda: shuffled(grid(30, 30)),
    "ring": lambda: shuffled(ring(500)),
    "wide": lambda: random_graph(300, 900, cols=700),
    "tall": lambda: random_graph(700, 900, cols=300),
    "hubs": lambda: random_graph(1000, 6000, skew=4),
    "long rows": lambda: long_rows(0),
    "symmetric with loops": lambda: symmetric(random_graph(801, 1500)),
}

RACES = {
    "shuffled grid": lambda: shuffled(grid(300, 301)),
    "odd grid": lambda: grid(201, 201),
    "random": lambda: random_graph(200_000, 600_000),
    "hubs": lambda: random_graph(50_000, 600_000, skew=3),
    "symmetric": lambda: symmetric(random_graph(100_000, 200_000)),
    "long rows": lambda: long_rows(1),
}


@pytest.mark.parametrize("case", CASES)
def test_the_matching_is_maximum(device, case):
    graph = CASES[case]()
    assert_maximum(graph, gf.verify(graph, gf.match(graph)))


@given(pattern=patterns())
def test_any_pattern(device, pattern):
    graph = from_pairs(*pattern)
    assert_maximum(graph, gf.match(graph))


@given(pattern=patterns())
def test_any_symmetric_pattern(device, pattern):
    graph = symmetric(from_pairs(pattern[0], (max(pattern[1]),) * 2))
    assert_maximum(graph, gf.match(graph))


@pytest.mark.parametrize("degree", [1, 2, 3, 4, 6])
def test_random_patterns_of_each_density(device, degree):
    for seed in range(4):
        graph = random_graph(900, 900 * degree, seed, cols=880 + 13 * seed)
        assert_maximum(graph, gf.match(graph))


@pytest.mark.parametrize("case", ["long rows", "odd grid", "tall"])
def test_wide_offsets(device, case):
    graph = with_wide_offsets(CASES[case]())
    assert_maximum(graph, gf.verify(graph, gf.match(graph)))


def test_the_ladder(device):
    graph = ladder(1000)
    assert gf.verify(graph, gf.match(graph)).size == 3001
    assert gf.match(shuffled(graph)).size == 3001


@pytest.mark.large
def test_one_row_with_a_million_entries(device):
    # The other rows form rings of three, so no pair is forced, and the long row must end up outside the rings.
    rows = np.arange(999_999)
    sources = np.concatenate([rows, rows, np.full(1_000_001, 999_999)])
    targets = np.concatenate([rows, rows // 3 * 3 + (rows + 1) % 3, rows, [999_999, 999_999]])
    graph = shuffled(gf.Graph.from_edges(sources, targets))
    assert gf.verify(graph, gf.match(graph)).size == 1_000_000
    assert gf.verify(star(1_000_000), gf.match(star(1_000_000))).size == 1


@pytest.mark.large
@pytest.mark.cuda
@pytest.mark.parametrize("case", RACES)
def test_many_repeats_on_several_streams_agree(case):
    import cupy

    graph = RACES[case]().to("cuda")
    expected = gf.match(graph.to("cpu")).size

    def repeat(_):
        with cupy.cuda.Stream(non_blocking=True):
            return {gf.verify(graph, gf.match(graph)).size for _ in range(25)}

    assert gf.match(graph).size == expected
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(repeat, range(4))) == [{expected}] * 4


@pytest.mark.large
def test_every_size_in_the_manifest(device, real_graphs):
    checked = 0
    for path, entry in real_graphs.items():
        expected = entry.get("expected", {})
        if "max_matching" not in expected:
            continue
        graph = read_irregular(path, expected) if path.parent.name == "irregular" else gf.read_graph(path)
        assert gf.verify(graph, gf.match(graph)).size == expected["max_matching"], path
        assert gf.verify(graph, gf.dulmage_mendelsohn(graph)).rank == expected["max_matching"], path
        if "max_matching_zeros_dropped" in expected:
            assert gf.match(gf.simplify(graph, drop_zeros=True)).size == expected["max_matching_zeros_dropped"], path
        if "max_matching_as_listed" in expected:
            assert gf.match(edges_as_listed(path, expected)).size == expected["max_matching_as_listed"], path
        checked += 1
    assert checked >= 65


def test_a_stored_zero_is_an_edge(device):
    graph = from_pairs([(0, 0), (1, 1)], weights=[0.0, 2.0])
    assert gf.match(graph).size == 2
    assert gf.match(gf.simplify(graph, drop_zeros=True)).row_to_col.tolist() == [-1, 1]


def test_a_scipy_matrix_serves():
    matrix = sp.coo_array(([1, 1, 1], ([0, 0, 1], [0, 2, 0])), shape=(2, 3))
    assert gf.verify(matrix, gf.match(matrix)).row_to_col.tolist() == [2, 0]


@given(pattern=patterns())
def test_the_permutations_put_the_pairs_on_the_diagonal(device, pattern):
    graph = from_pairs(*pattern)
    matching = gf.match(graph)
    rows, cols = matching.row_permutation.order.tolist(), matching.col_permutation.order.tolist()
    assert (sorted(rows), sorted(cols)) == tuple(list(range(length)) for length in graph.shape)
    filled = graph.to_scipy().toarray()[rows][:, cols].diagonal() > 0
    assert filled.tolist() == [place < matching.size for place in range(min(graph.shape))]


def test_tables_carry_the_ids(device):
    graph = from_pairs([(0, 1), (2, 0)], (3, 2), row_ids=["ann", "bob", "=cy"], col_ids=[70, 50])
    table = gf.match(graph).to_arrow()
    assert table.to_pydict() == {"row": ["ann", "=cy"], "col": [50, 70]}
    back = gf.Matching.from_arrow(table.sort_by("col").take([1, 0]))
    assert (back.row_to_col.tolist(), back.col_to_row.tolist(), back.size) == ([1, -1, 0], [2, 0], 2)
    assert (back.row_ids.to_pylist(), back.col_ids.tolist(), back.device) == (["ann", "bob", "=cy"], [70, 50], device)


@given(pattern=patterns(6))
def test_a_matching_survives_arrow_and_pickle(device, pattern):
    matching = gf.match(from_pairs(*pattern))
    for back in (gf.Matching.from_arrow(matching.to_arrow()), pickle.loads(pickle.dumps(matching.to("cpu")))):
        assert back.row_to_col.tolist() == matching.row_to_col.tolist()
        assert (back.col_to_row.tolist(), back.size) == (matching.col_to_row.tolist(), matching.size)


def test_any_table_of_pairs_is_a_matching(device):
    assert gf.Matching.from_arrow(pa.table({"row": [2], "col": [1]})).row_to_col.tolist() == [-1, -1, 1]
    for rows, cols in (([0, 0], [0, 1]), ([0, 1], [1, 1]), ([0, None], [0, 1])):
        with pytest.raises(gf.InputError, match="repeated or missing"):
            gf.Matching.from_arrow(pa.table({"row": rows, "col": cols}))


@pytest.mark.parametrize(
    ("row_to_col", "col_to_row", "message"),
    [
        ([0, 0], [0], r"row_to_col\[1\] is 0, but col_to_row\[0\] is 0"),
        ([-1], [0], r"col_to_row\[0\] is 0, but row_to_col\[0\] is -1"),
        ([1], [0], r"row_to_col\[0\] is 1; it must be at least -1 and below 1"),
        ([-2], [-1], "at least -1"),
        ([0], [], "below 0"),
        ([0.0], [0], "integers"),
    ],
)
def test_mates_must_agree(row_to_col, col_to_row, message):
    with pytest.raises(gf.InputError, match=message):
        gf.Matching(row_to_col, col_to_row)


@pytest.mark.parametrize(
    ("matching", "message"),
    [
        (gf.Matching([0, -1], [0, -1]), "not maximum: an augmenting path ends in column 1"),
        (gf.Matching([-1, -1], [-1, -1]), "not maximum"),
        (gf.Matching([0, 1], [0, 1]), "row 1 is matched with column 1, but has no entry there"),
        (gf.Matching([0], [0]), "does not fit"),
    ],
)
def test_a_wrong_matching_is_refused(device, matching, message):
    graph = from_pairs([(0, 0), (0, 1), (1, 0)])
    with pytest.raises(gf.VerificationError, match=message):
        gf.verify(graph, matching)
    with pytest.raises(gf.InputError, match=message):
        gf.vertex_cover(graph, matching)


def test_verify_sees_a_matching_that_was_changed_afterwards(device):
    graph = from_pairs([(0, 0), (0, 1), (1, 0)])
    for row_to_col, col_to_row, message in (([1, 9], [1, 0], "below 2"), ([1, -1], [-1, 0], "the size is 2")):
        mates = np.array([1, 0], np.int32), np.array([1, 0], np.int32)
        matching = gf.Matching(*mates)
        mates[0][:], mates[1][:] = row_to_col, col_to_row
        with pytest.raises(gf.VerificationError, match=message):
            gf.verify(graph, matching)


@given(pattern=patterns())
def test_the_cover_holds_every_entry_and_is_least(device, pattern):
    graph = from_pairs(*pattern)
    matching = gf.match(graph)
    cover = gf.verify(graph, matching, gf.vertex_cover(graph, matching))
    rows, cols = cover.rows.tolist(), cover.cols.tolist()
    assert all(row in rows or col in cols for row, col in entries_of(graph))
    assert len(rows) + len(cols) == cover.size == flow_size(graph)
    back = gf.VertexCover.from_arrow(cover.to_arrow())
    assert (back.rows.tolist(), back.cols.tolist(), back.shape, back.device) == (rows, cols, graph.shape, device)


def test_a_cover_carries_the_ids(device):
    graph = from_pairs([(0, 0), (0, 1), (1, 2), (2, 2)], row_ids=[7, 8, 9], col_ids=["x", "y", "z"])
    table = gf.verify(graph, gf.vertex_cover(graph, gf.match(graph))).to_arrow()
    assert table.to_pydict() == {"row": [7, None], "col": [None, "z"]}
    assert gf.VertexCover.from_arrow(table).to_arrow().equals(table, check_metadata=True)


@pytest.mark.parametrize(
    ("cover", "message"),
    [
        (gf.VertexCover([1], [0], (2, 2)), r"misses the entry \(0, 1\)"),
        (gf.VertexCover([0, 1], [0], (2, 2)), "3 members, but the matching has 2 pairs"),
        (gf.VertexCover([0, 1], [], (2, 3)), "does not fit"),
    ],
)
def test_a_wrong_cover_is_refused(device, cover, message):
    with pytest.raises(gf.VerificationError, match=message):
        gf.verify(from_pairs([(0, 0), (0, 1), (1, 0)]), cover)


def test_the_command(device, tmp_path):
    both_ways = symmetric(from_pairs([(0, 2), (1, 3), (1, 4)], weights=[1, 0, 0]))
    path = str(gf.write_graph(both_ways, tmp_path / "halves.mtx"))
    for options, size in (([], 4), (["--rows", "2"], 2), (["--rows", "2", "--drop-zeros"], 1)):
        done = CliRunner().invoke(app, ["match", path, "--json", *options])
        row = json.loads(done.stdout)
        assert (done.exit_code, row["matched"], row["device"]) == (0, size, device)
    done = CliRunner().invoke(app, ["match", path, "--rows", "1"])
    assert done.exit_code == 1
    assert "joins two columns" in done.stderr


def test_ids_that_both_sides_share_are_stored_once(device):
    graph = gf.Graph.from_edges(np.arange(2000), np.arange(2000))
    shuffle = gf.Permutation(np.random.default_rng(0).permutation(2000))
    both, rows = (gf.match(gf.reorder(graph, shuffle, axis=axis)).to_arrow() for axis in ("both", "rows"))
    assert len(both.schema.metadata[b"gpuflow"]) <= len(rows.schema.metadata[b"gpuflow"])
    matching = gf.Matching.from_arrow(both)
    assert matching.row_ids.tolist() == matching.col_ids.tolist() == shuffle.order.tolist()
