import gzip
from contextlib import nullcontext

import numpy as np
import pytest

import gpuflow as gf
from tests.graphs import entries_of, from_pairs, random_graph, with_wide_offsets

DIRECTED = ["dimacs", "mtx", "snap", "csv", "tsv", "edges", "smat", "parquet"]
UNDIRECTED = ["col", "pace", "metis"]
PATH = [(0, 1), (1, 0), (1, 2), (2, 1)]


@pytest.fixture
def round_trip(tmp_path, monkeypatch):
    monkeypatch.setattr("gpuflow.formats.graphs.edges._WRITE_ROWS", 50)
    return lambda graph, format, **options: gf.read_graph(
        gf.write_graph(graph, tmp_path / "g", format=format), format=format, **options
    )


@pytest.mark.parametrize("format", DIRECTED)
def test_entries_order_and_isolated_vertices_survive(device, round_trip, format):
    plain = random_graph(20, 200)
    graph = gf.Graph.from_csr([*plain.indptr.tolist(), 200], plain.indices, np.arange(200) * (2**55 + 1) - 2**62)
    back = round_trip(with_wide_offsets(graph), format)
    assert (back.shape, entries_of(back)) == ((21, 21), entries_of(graph))


@pytest.mark.parametrize("format", UNDIRECTED)
def test_undirected_graphs_survive(device, round_trip, format):
    pairs = [(a, b) for a, b in np.random.default_rng(0).integers(1, 20, (200, 2)).tolist() if a != b]
    pairs, loops = (list({tuple(sorted(pair)) for pair in pairs}), []) if format == "metis" else (pairs, [(3, 3)])
    graph = from_pairs(pairs + [pair[::-1] for pair in pairs] + loops, (22, 22))
    back = round_trip(with_wide_offsets(graph), format)
    assert (back.shape, sorted(entries_of(back))) == ((22, 22), sorted(entries_of(graph)))


@pytest.mark.parametrize("format", DIRECTED + UNDIRECTED)
@pytest.mark.parametrize("vertices", [0, 1, 3])
def test_graphs_without_edges(round_trip, format, vertices):
    with pytest.warns(gf.InputWarning, match="METIS itself refuses") if format == "metis" else nullcontext():
        back = round_trip(from_pairs([], (vertices, vertices)), format)
    assert (back.shape, back.nnz) == ((vertices, vertices), 0)


@pytest.mark.parametrize("format", ["mtx", "snap", "csv", "smat", "parquet"])
@pytest.mark.parametrize("dtype", ["f4", "f8", "?", "u4"])
def test_weights_keep_every_bit(round_trip, format, dtype):
    weights = np.array([0.1, 1 / 3, 3e38, np.inf] if dtype[0] == "f" else [0, 1, 2**32 - 1, 7]).astype(dtype)
    assert round_trip(from_pairs(PATH, weights=weights), format).weights.tolist() == weights.tolist()


@pytest.mark.parametrize("format", ["mtx", "parquet"])
@pytest.mark.parametrize("weights", [None, [1j, 2, 3, 4.5], np.array([2**64 - 1, 0, 1, 2], "u8")])
def test_rectangular_graphs_with_any_weights(round_trip, format, weights):
    graph = from_pairs(PATH, (4, 7), weights)
    back = round_trip(graph, format)
    assert (back.shape, entries_of(back)) == ((4, 7), entries_of(graph))


@pytest.mark.parametrize("vertex_weights", [[1, 0, 3, 4], [[1, 2], [3, 4], [5, 6], [7, 8]]])
@pytest.mark.parametrize("format", ["metis", "parquet"])
def test_vertex_weights(round_trip, format, vertex_weights):
    graph = from_pairs(PATH, (4, 4), [5, 5, 6, 6], vertex_weights=vertex_weights)
    back = round_trip(graph, format)
    assert (entries_of(back), back.vertex_weights.tolist()) == (entries_of(graph), vertex_weights)


@pytest.mark.parametrize("format", ["snap", "csv", "tsv", "parquet"])
@pytest.mark.parametrize("ids", [["a", "b", "c"], [" a", '#"b', "c,\td\n;"], ["007", "1", "2"], [-5, 7, 10**12]])
def test_ids(round_trip, format, ids):
    relabel = True if format != "parquet" and ids[0] in ("007", -5) else None
    back = round_trip(from_pairs(PATH, row_ids=ids, col_ids=ids), format, relabel=relabel)
    assert (entries_of(back), back.row_ids.tolist()) == (PATH, ids)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.dimacs", "p sp 4 4\na 1 2 5\na 2 1 5\na 2 3 6\na 3 2 6\n"),
        ("g.col", "p edge 4 2\ne 1 2\ne 2 3\n"),
        ("g.graph", "4 2 001\n2 5\n1 5 3 6\n2 6\n\n"),
        ("g.txt", "# Nodes: 4 Edges: 4\n# FromNodeId\tToNodeId\tWeight\n0\t1\t5\n1\t0\t5\n1\t2\t6\n2\t1\t6\n"),
        ("g.edges", "4 4\n0 1 5\n1 0 5\n1 2 6\n2 1 6\n"),
        ("g.smat", "4 4 4\n0 1 5\n1 0 5\n1 2 6\n2 1 6\n"),
    ],
)
def test_the_standard_syntax(tmp_path, name, text):
    assert gf.write_graph(from_pairs(PATH, (4, 4), [5, 5, 6, 6]), tmp_path / name).read_text() == text


def test_metis_weights_beyond_32_bits_warn(round_trip):
    with pytest.warns(gf.InputWarning, match="64-bit"):
        assert round_trip(from_pairs(PATH[:2], weights=[2**31] * 2), "metis").weights.tolist() == [2**31] * 2


def test_a_csv_file_is_plain(tmp_path):
    assert gf.write_graph(from_pairs([(0, 1)]), tmp_path / "g.csv").read_text() == "source,target\n0,1\n"


@pytest.mark.parametrize(
    ("name", "pairs", "options", "fault"),
    [
        ("g.col", [(0, 1)], {}, "symmetric=True"),
        ("g.graph", [(0, 1), (0, 1), (1, 0)], {}, "symmetric=True"),
        ("g.graph", [(0, 0)], {}, "drop_loops=True"),
        ("g.graph", [(0, 1), (1, 0)], {"weights": [1, 2]}, "differ in weight"),
        ("g.graph", [(0, 1), (0, 2), (0, 1), (1, 0), (1, 0), (2, 0)], {}, "repeated edges"),
        ("g.graph", [(0, 1), (1, 0)], {"weights": [0, 0]}, "positive.*drop_zeros=True"),
        ("g.graph", [(0, 1), (1, 0)], {"weights": [-2, -2]}, "positive"),
        ("g.graph", [(0, 1), (1, 0)], {"vertex_weights": [1, -1]}, "negative vertex weights"),
        ("g.csv", [(0, 1)], {"row_ids": ["a", "b"], "col_ids": ["x", "y"]}, "isolated"),
        ("g.dimacs", [(0, 1)], {"weights": [0.5]}, "integer weights"),
        ("g.csv", [(0, 1)], {"weights": [1j]}, "complex"),
        ("g.csv", [(0, 1)], {"shape": (2, 3)}, "square"),
        ("g.csv", [(0, 1)], {"row_ids": ["a", "b", "c"]}, "isolated"),
        ("g.csv", [(0, 1)], {"row_ids": ["a", ""]}, "empty label"),
        ("g.xlsx", [(0, 1)], {}, "format="),
    ],
)
def test_what_would_change_is_refused(tmp_path, name, pairs, options, fault):
    with pytest.raises(gf.InputError, match=f"cannot write .*{name}: .*{fault}"):
        gf.write_graph(from_pairs(pairs, **options), tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("compression", ["", ".gz", ".bz2", ".xz", ".zip"])
@pytest.mark.parametrize("suffix", [".gr", ".mtx", ".csv", ".parquet"])
def test_urls_and_compression(tmp_path, suffix, compression):
    graph = from_pairs(PATH, weights=[1, 2, 3, 4])
    for folder in (f"memory://{tmp_path.name}/new [1]", f"file://{tmp_path}/new [1]"):
        back = gf.read_graph(gf.write_graph(graph, f"{folder}/g*{suffix}{compression}"))
        assert entries_of(back) == entries_of(graph)


def test_files_that_cannot_be_read(tmp_path):
    (tmp_path / "cut.txt.gz").write_bytes(gzip.compress(b"0 1\n" * 100)[:-9])
    (tmp_path / "packed.txt").write_bytes(gzip.compress(b"0 1\n"))
    (tmp_path / "empty.zip").write_bytes(b"PK\x05\x06" + bytes(18))
    faults = {"missing.gr": "no such file", "": "folder has no", "cut.txt.gz": "ended", "packed.txt": r"end with \.gz"}
    for name, fault in (faults | {"empty.zip": "archive is empty"}).items():
        with pytest.raises(gf.InputError, match=f"{name}: .*{fault}"):
            gf.read_graph(tmp_path / name)
    with pytest.raises(gf.InputError, match="nosuch"):
        gf.read_graph("nosuch://g.gr")
