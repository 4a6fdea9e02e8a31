"""DIMACS, PACE, METIS, Matrix Market and the counted lists."""

import gzip
import io

import numpy as np
import pytest
import scipy.io

import gpuflow as gf
from tests.formats.saving import HABITS, read
from tests.graphs import entries_of

MM = "%%MatrixMarket matrix "
DIRECTED = [(0, 2, -7), (0, 1, 5), (2, 2, 0)]
UNDIRECTED = [(0, 1), (1, 2), (1, 0), (2, 2), (2, 1)]

SAMPLES = {
    "sp.gr": ("c roads\np sp 4 3\na 3 3 0\nc more\na 1 3 -7\na 1 2 5\n", DIRECTED),
    "tw.gr": ("c roads\np tw 4 3\n1 2\n2 3\nc more\n3 3\n", UNDIRECTED),
    "g.col": ("p edge 4 3\nn 1 9\ne 1 2\ne 2 3\ne 3 3\n", UNDIRECTED),
    "g.graph": ("% mesh\n4 2\n2\n3 1\n% more\n2\n\n", [(0, 1), (1, 2), (1, 0), (2, 1)]),
    "integer.mtx": (f"{MM}coordinate integer general\n% note\n4 4 3\n3 3 0\n1 3 -7\n1 2 5\n", DIRECTED),
    "real.mtx": (f"{MM}coordinate real general\n4 4 3\n3 3 0.\n% more\n1 3 -.7e1\n1 2 +5\n", DIRECTED),
    "pattern.mtx": (f"{MM}coordinate pattern symmetric\n4 4 3\n1 2\n2 3\n3 3\n", UNDIRECTED),
    "g.edges": ("4 3\n2 2 0\n0 2 -7\n0 1 5\n", DIRECTED),
    "g.smat": ("4 4 3\n2 2 0\n0 2 -7\n0 1 5\n", DIRECTED),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_files_as_people_save_them(device, tmp_path, name):
    text, entries = SAMPLES[name]
    for habit, save in HABITS.items():
        if (name, habit) != ("g.graph", "blank lines"):
            graph = read(tmp_path, name.upper(), save(text))
            assert (graph.device, graph.shape, entries_of(graph)) == (device, (4, 4), entries), habit


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("name", SAMPLES)
def test_blocks_may_end_anywhere(tmp_path, name):
    text, entries = SAMPLES[name]
    for habit in ("clean", "CRLF", "CR", "no final newline"):
        content = HABITS[habit](text).encode()
        assert entries_of(read(tmp_path, name, content)) == entries, habit
        assert entries_of(read(tmp_path, f"{name}.gz", gzip.compress(content))) == entries, habit


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("name", ["g.graph", "g.graph.gz"])
def test_a_line_beyond_the_limit(tmp_path, monkeypatch, name):
    monkeypatch.setattr("gpuflow.formats.text.blocks.MAX_LINE_BYTES", 100)
    content = b"2 500\n" + b"2 " * 1000
    with pytest.raises(gf.InputError, match="limit of 100 bytes"):
        read(tmp_path, name, gzip.compress(content) if name.endswith(".gz") else content)


@pytest.mark.parametrize("name", ["sp.gr", "tw.gr", "g.col", "integer.mtx"])
@pytest.mark.parametrize("suffix", ["", ".txt", ".egr"])
def test_content_decides_over_the_suffix(tmp_path, name, suffix):
    assert entries_of(read(tmp_path, f"g{suffix}", SAMPLES[name][0])) == SAMPLES[name][1]


@pytest.mark.parametrize("banner", ["%MatrixMarket", "%% MatrixMarket", "%%%matrixmarket"])
@pytest.mark.parametrize("name", ["g.mtx", "g.txt"])
def test_matrix_market_banners_with_other_percent_signs(tmp_path, name, banner):
    graph = read(tmp_path, name, f"{banner} matrix coordinate pattern symmetric \n4 4 1\n2 1\n")
    assert (graph.shape, entries_of(graph)) == ((4, 4), [(0, 1), (1, 0)])


def test_format_settles_what_the_content_cannot(tmp_path):
    text = "2 1\n2\n1\n"
    with pytest.raises(gf.InputError, match=r"line 1: .*format='snap'.*'metis'"):
        read(tmp_path, "g.dat", text)
    assert entries_of(read(tmp_path, "g.csv", text, format="metis")) == [(0, 1), (1, 0)]
    with pytest.raises(gf.InputError, match="use one of"):
        read(tmp_path, "g.csv", text, format="graphml")


@pytest.mark.parametrize(
    ("name", "text", "fault"),
    [
        ("g.gr", "grid 3 3 2\nvertical capacity 0 2\n", "read_design"),
        ("g.gr", "c x\np aux sp co 1\nv 1 2 3\n", "read_points"),
        ("g.gr", " \n\n", "empty"),
        ("g.gr", "c only\n", "line 1: expected a problem line"),
        ("g.gr", "c x\na 1 2 3\n", "line 2: expected a problem line"),
        ("g.gr", "p sp 2 two\n", "line 1: expected the number of edges, but found 'two'"),
        ("g.gr", "p sp 3000000000 0\n", "line 1: .*beyond the limit of 2,147,483,646"),
        ("g.gr", "p sp 2 999999999999\na 1 2 3\n", "line 1: .*promises 999,999,999,999 edges, but the file has 1"),
        ("g.gr", "p sp 2 0\na 1 2 3\n", "promises 0 edges, but the file has 1"),
        ("g.gr", "p sp 2 1\n\nc\na 0 2 3\n", "line 4: expected a vertex from 1 to 2, but found '0'"),
        ("g.gr", "p sp 2 1\na 1 4294967297 3\n", "line 2: expected a vertex from 1 to 2, but found '4294967297'"),
        ("g.gr", "p sp 2 1\na 1 2 x\n", "line 2: expected a weight, but found 'x'"),
        ("g.gr", "p sp 2 1\na 1 2\n", "line 2: expected 4 fields, but found 3"),
        ("g.gr", "p sp 2 1\ne 1 2 3\n", "line 2: expected a line that starts with 'a', but found 'e'"),
        ("g.gr", f"p sp 2 2\na 1 2 1\na 1 2 {10**30}\n", "line 3: expected an integer that fits int64.*weight_dtype"),
        ("g.gr", "p tw 2 1\n1 2.5\n", "line 2: expected a vertex"),
        ("g.col", "e 1 2\n", "line 1: expected the problem line"),
        ("g.col", "p edge 0 1\ne 1 1\n", "line 2: expected a vertex"),
        ("g.graph", "% only\n", "only comments"),
        ("g.graph", "2\n", "line 1: expected the header"),
        ("g.graph", "2 1 2\n", "digits 0 or 1"),
        ("g.graph", "2 1 1 2\n", "no tens digit"),
        ("g.graph", "2000000000 1\n2\n1\n", "line 1: .*promises 2,000,000,000 vertices, but the file has 2"),
        ("g.graph", "2 1\n2\n\n1\n", "line 4: expected the end of the file.*empty line"),
        ("g.graph", "2 2\n2\n1\n", "4 neighbors, but the file lists 2.*100"),
        ("g.graph", "2 1\n2\n%\n3\n", "line 4: expected a neighbor from 1 to 2, but found 3"),
        ("g.graph", "2 1\n0\n1\n", "line 2: expected a neighbor"),
        ("g.graph", "2 1\n1.5\n1\n", "line 2: expected a neighbor"),
        ("g.graph", "3 2\n2 3\n\n1 x\n", "line 4: expected a number, but found 'x'"),
        ("g.graph", "2 1 1\n2 5\n1\n", "line 3: found 1 numbers, but expected 2 for each neighbor"),
        ("g.graph", "2 0 10 2000000000\n1\n1\n", "line 2: found 1 numbers"),
        ("g.mtx", "2 2 0\n", "line 1: expected the banner"),
        ("g.mtx", f"{MM}coordinate reel general\n", "line 1: expected one of pattern"),
        ("g.mtx", f"{MM}array pattern general\n", "does not go with"),
        ("g.mtx", f"{MM}coordinate real general\n", "expected the sizes"),
        ("g.mtx", f"{MM}coordinate real symmetric\n2 3 0\n", "line 2: expected as many rows as columns"),
        ("g.mtx", f"{MM}coordinate real general\n2 2 99999999999\n1 1 1\n", "line 2: .*more than the file's 68 bytes"),
        ("g.mtx.gz", f"{MM}coordinate real general\n2 2 {10**18}\n1 1 1\n", "line 2: .*but the file has 1"),
        ("g.mtx", f"{MM}coordinate real general\n2 2 2\n1 1 1\n", "promises 2 entries, but the file has 1"),
        ("g.mtx", f"{MM}coordinate real general\n2 2 1\n1 1 1\n1 2 1\n", "promises 1 entries, but the file has 2"),
        ("g.mtx", f"{MM}coordinate real general\n%\n\n2 2 1\n1 3 1\n", "line 5: expected .*a column from 1 to 2"),
        ("g.mtx", f"{MM}coordinate real general\n2 2 1\n1 2 1,5\n", "line 3: expected a real number, but found '1,5'"),
        ("g.mtx", f"{MM}coordinate real general\n2 2 1\n1 2 1D3\n", "line 3: expected a real number"),
        ("g.mtx", f"{MM}coordinate real general\n2 2 1\n1 2 1e\n", "line 3: expected a real number"),
        ("g.mtx", f"{MM}coordinate real general\n2 2 1\n1 2.5 1\n", "line 3: expected a column"),
        ("g.mtx", f"{MM}coordinate real general\n2 2 1\n1 2 1 7\n", "line 3: expected 3 fields, but found 4"),
        ("g.mtx", f"{MM}coordinate real general\n{'%' * 70}\n2 2 1\n1 2 1\0\n", "line 4: expected a real number"),
        ("g.mtx", f"{MM}coordinate integer general\n2 2 1\n1 2 1.5\n", "line 3: expected an integer"),
        ("g.mtx", f"{MM}coordinate integer general\n2 2 1\n1 2 {2**63}\n", "line 3: expected an integer from"),
        ("g.mtx", f"{MM}coordinate integer skew-symmetric\n2 2 1\n2 1 {-(2**63)}\n", "does not fit int64"),
        ("g.mtx", f"{MM}coordinate pattern general\n2 2 1\n1 2 5\n", "line 3: expected 2 fields"),
        ("g.mtx", f"{MM}array real symmetric\n2 2\n1\n2\n", "promises 3 entries, but the file has 2"),
        ("g.edges", "2 2\n0 1 5\n", "promises 2 entries, but the file has 1"),
        ("g.edges", "2 1\n0 2 5\n", "line 2: expected a target from 0 to 1"),
        ("g.smat", "2 1\n0 1 5\n", "line 1: expected the counts of rows, columns and entries"),
    ],
)
def test_bad_files_are_named_with_the_line_and_the_fault(tmp_path, name, text, fault):
    content = gzip.compress(text.encode()) if name.endswith(".gz") else text
    with pytest.raises(gf.InputError, match=f"{name}: .*{fault}"):
        read(tmp_path, name, content)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("bad", ["1 9 1", "1 x 1", "1 1"])
@pytest.mark.parametrize(
    ("name", "header", "comment"),
    [("g.mtx", f"{MM}coordinate real general\n2 2 201\n", "%"), ("g.smat", "#\n2 2 201\n", "#")],
)
def test_a_late_fault_has_its_line(tmp_path, name, header, comment, bad):
    text = header + f"1 1 1\r\n\n{comment}\n" * 50 + "1 1 1\n" * 140 + f"{bad}\n" + "1 1 1\n" * 10
    with pytest.raises(gf.InputError, match="line 293: "):
        read(tmp_path, name, text)


@pytest.mark.parametrize(
    ("header", "lines", "weights", "vertex_weights"),
    [
        ("2 1 1", "2 7\n1 7", [7, 7], None),
        ("2 1 001", "2 0.5\n1 0.5", [0.5, 0.5], None),
        ("2 1 1", f"2 {2**62 + 1}\n1 {2**62 + 1}", [2**62 + 1] * 2, None),
        ("2 1 10", "3 2\n4 1", None, [3, 4]),
        ("2 1 011 2", "3 0 2 7\n4 5 1 7", [7, 7], [[3, 0], [4, 5]]),
        ("2 1 111", "9 3 2 7\n9 4 1 7", [7, 7], [3, 4]),
        ("2 1 100", "1 2\n2 1", None, None),
        ("2 2 100", "2\n1", None, None),
    ],
)
def test_metis_formats(device, tmp_path, header, lines, weights, vertex_weights):
    graph = read(tmp_path, "g.graph", f"{header}\n{lines}\n\n\n")
    assert (graph.indptr.tolist(), graph.indices.tolist()) == ([0, 1, 2], [1, 0])
    found = [None if part is None else part.tolist() for part in (graph.weights, graph.vertex_weights)]
    assert found == [weights, vertex_weights]


def test_a_metis_line_longer_than_a_block(tmp_path):
    leaves = 200_000
    hub = " ".join(map(str, range(2, leaves + 2)))
    graph = read(tmp_path, "g.graph", f"{leaves + 1} {leaves}\n{hub}\n" + "1\n" * leaves)
    assert graph.indices.tolist() == [*range(1, leaves + 1), *[0] * leaves]


@pytest.mark.parametrize("layout", ["coordinate", "array"])
@pytest.mark.parametrize(
    ("dtype", "symmetry"),
    [(dtype, symmetry) for dtype in ("i8", "f8", "c16") for symmetry in ("general", "symmetric", "skew-symmetric")]
    + [("c16", "hermitian"), ("u8", "general")],
)
def test_every_field_and_symmetry_of_matrix_market(device, tmp_path, layout, dtype, symmetry):
    real, imag = 100 * np.random.default_rng(0).random((2, 4, 4))
    matrix = (real + 1j * imag if dtype == "c16" else real).astype(dtype)
    images = {"symmetric": matrix.T, "skew-symmetric": -matrix.T, "hermitian": matrix.T.conj()}
    matrix = matrix[:3] if symmetry == "general" else matrix + images[symmetry]
    file = io.BytesIO()
    scipy.io.mmwrite(file, matrix if layout == "array" else scipy.sparse.coo_array(matrix), symmetry=symmetry)
    graph = read(tmp_path, "g.mtx", file.getvalue())
    assert graph.weights.dtype == dtype
    assert np.array_equal(graph.to_scipy().toarray(), matrix)


def test_matrix_market_keeps_zeros_duplicates_and_special_values(tmp_path):
    text = f"{MM}COORDINATE Real General\n1 2 5\n1 1 0\n1 1 inf\n1 2 NaN\n1 2 -1e999\n1 2 1e-999 "
    np.testing.assert_array_equal(read(tmp_path, "g.mtx", text).weights.tolist(), [0, np.inf, np.nan, -np.inf, 0])
    assert read(tmp_path, "g.mtx", f"{MM}array real general\n0 2\n").shape == (0, 2)


def test_a_coloring_instance_with_weights(tmp_path):
    assert entries_of(read(tmp_path, "g.col", "p col 2 1\ne 1 2 4\n")) == [(0, 1, 4), (1, 0, 4)]


def test_weight_dtype_converts_but_never_truncates(device, tmp_path):
    def weights(spelled, dtype):
        return read(tmp_path, "g.gr", f"p sp 1 1\na 1 1 {spelled}\n", weight_dtype=dtype).weights

    assert (weights(3, None).dtype, weights(3, "f4").dtype, weights(3.0, "u1").dtype) == ("i8", "f4", "u1")
    assert (weights(10**30, "f8").tolist(), weights(2**64 - 1, "u8").tolist()) == ([1e30], [2**64 - 1])
    for spelled, dtype in ((1.5, "i4"), (300, "u1"), (-1, "u4"), ("nan", "i8"), (2.0**63, "i8")):
        with pytest.raises(gf.InputError, match="but weight 0 is"):
            weights(spelled, dtype)


def test_an_option_of_edge_lists_is_not_ignored(tmp_path):
    with pytest.raises(gf.InputError, match="relabel= is an option for edge lists"):
        read(tmp_path, "g.gr", SAMPLES["sp.gr"][0], relabel=True)
