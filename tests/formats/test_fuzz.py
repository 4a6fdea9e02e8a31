"""Whatever the bytes are, a reader gives a sound graph or an InputError."""

import re
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpuflow as gf
from gpuflow.formats.text.grammar import count_plain_lines
from tests.formats.saving import read
from tests.formats.test_text_graphs import SAMPLES
from tests.graphs import entries_of, from_pairs

SEEDS = {name: text.encode() for name, (text, _) in SAMPLES.items()} | {
    "weights.graph": b"2 1 111 2\n1 3 0 2 7\n1 4 5 1 7\n",
    "array.mtx": b"%%MatrixMarket matrix array complex hermitian\n2 2\n1 0\n2 3\n4 0\n",
    "numbers.txt": b"# Nodes: 5\n0\t1\t2.5\n3\t0\t1\n",
    "labels.csv": b'from,to,weight\na,"b,\n""c",1\n"b",a,2\n',
    "headless.csv": b"a;b\nb;c\n",
    "pairs.edges": b"0 1\n1 2\n",
}
PIECES = [*(bytes([byte]) for byte in b'\n\r\t ,;"#%-+.019acep\0\xff\x0b\x1c'), b"9" * 25, b"nan", b"1e99", b"\xc2\xa0"]
EDITS = st.lists(
    st.tuples(st.integers(0, 4000), st.integers(0, 4), st.sampled_from([b"", *PIECES]) | st.binary(max_size=3)),
    min_size=1,
    max_size=5,
)


@pytest.fixture(scope="module")
def folder():
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def seed_of(folder, name):
    if name in SEEDS:
        return SEEDS[name]
    graph = from_pairs([(0, 1), (2, 0), (2, 2)], weights=[1, 2, 3], row_ids=list("abc"), col_ids=list("abc"))
    return gf.write_graph(graph, folder / name).read_bytes()


@pytest.mark.parametrize("name", [*SEEDS, "g.gr", "g.egr", "g.parquet", "g.mtx.gz"])
@settings(max_examples=100)
@given(edits=EDITS)
def test_damaged_files(folder, name, edits):
    content = bytearray(seed_of(folder, name))
    for position, length, piece in edits:
        start = position % (len(content) + 1)
        content[start : start + (length if name in SEEDS else len(piece))] = piece
    with suppress(gf.InputError):
        graph = read(folder, name, bytes(content), device="cpu")
        if graph.shape[0] < 1000:
            assert all(0 <= col < graph.shape[1] for _, col, *_ in entries_of(graph))


LABELS = st.text(st.sampled_from(list('ab7 \t\r\n",;|#%é\xa0')), min_size=1, max_size=4).map("{}x".format)


@pytest.mark.parametrize("name", ["g.csv", "g.tsv", "g.txt"])
@given(labels=st.lists(LABELS, min_size=2, max_size=5, unique=True))
def test_any_labels_survive_an_edge_list(folder, name, labels):
    pairs = [(at, at + 1) for at in range(len(labels) - 1)]
    graph = from_pairs(pairs, row_ids=labels, col_ids=labels)
    back = gf.read_graph(gf.write_graph(graph, folder / name))
    assert sorted(map(str, back.to_arrow().to_pylist())) == sorted(map(str, graph.to_arrow().to_pylist()))


@settings(max_examples=300)
@given(st.lists(st.sampled_from(["1", "23", "-", "+", ".", "e", " ", "\t", "\r", "x"]), max_size=6), st.integers(0, 9))
def test_the_guard_before_scipy_agrees_with_a_regular_expression(pieces, before):
    line = "7 " + "".join(pieces) + "\n"
    plain = re.fullmatch(r"7[ \t]+-?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?[ \t]*\r?\n", line)
    text = "1 2.5\n" * before + line + "3 4\n" * 5
    assert count_plain_lines(text.encode(), 1, 1) == (before + 6 if plain else None)
