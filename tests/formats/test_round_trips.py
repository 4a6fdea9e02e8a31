"""Seeded property tests: what each writer writes, its reader gives back at default options and without a warning."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import gpuflow as gf
from gpuflow.formats import tables
from gpuflow.formats.graphs.registry import FORMATS
from gpuflow.stages.point_files import write_points
from tests.graphs import entries_of

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
WORDS = (
    "source target from to node1 node2 u v weight 007 7 0 -1 1.0 1e3 1,5 0x1F nan NA null #N/A {} {'a':1} p c % // é"
)
labels = st.one_of(
    st.sampled_from(WORDS.split()),
    st.text(" \t\r\n,;|\"'#%{}\\01a\ufeff\u2028", min_size=1, max_size=4),
    st.text(st.characters(codec="utf-8", min_codepoint=1), min_size=1, max_size=3),
)
integers = st.integers(-(2**63), 2**63 - 1)
reals = st.floats(allow_nan=False)


@st.composite
def labelled_edges(draw):
    vertices = st.sampled_from(draw(st.lists(labels, min_size=1, max_size=5, unique=True)))
    weights = draw(st.sampled_from([(), (integers,), (reals,)]))
    return draw(st.lists(st.tuples(vertices, vertices, *weights), min_size=1, max_size=6))


def as_text(graph):
    """The edges with their ids spelled out, for a list of text cannot tell the label "7" from the number."""
    rows = (tuple(row.values()) for row in graph.to_arrow().to_pylist())
    return sorted((str(source), str(target), *weight) for source, target, *weight in rows)


@pytest.mark.parametrize("suffix", [".txt", ".csv", ".tsv", ".parquet", ".csv.zip"])
@seeded
@given(edges=labelled_edges())
@example(edges=[("node1", "node2"), ("node2", "node3")])
@example(edges=[("source", "target"), ("a", "b")])
@example(edges=[("a", "b"), ("1", "2"), ("3", "4")])
@example(edges=[("007", "7")])
@example(edges=[(" ", ",")])
def test_graphs_with_awkward_labels(tmp_path, suffix, edges):
    graph = gf.Graph.from_arrow(pa.table(list(zip(*edges, strict=True)), ["from", "to", "weight"][: len(edges[0])]))
    assert as_text(gf.read_graph(gf.write_graph(graph, tmp_path / f"g{suffix}"))) == sorted(edges)


@pytest.mark.parametrize("format", FORMATS)
@settings(seeded, max_examples=20)
@given(data=st.data())
def test_every_graph_format(tmp_path, format, data):
    is_undirected, size = format in ("col", "pace", "metis"), data.draw(st.integers(2, 6))
    pairs = st.tuples(st.integers(0, size - 1), st.integers(0, size - 1))
    if is_undirected:
        pairs = data.draw(st.sets(pairs.filter(lambda pair: pair[0] < pair[1]), min_size=1))
    else:
        pairs = data.draw(st.lists(pairs, min_size=1, max_size=6))
    edges = [pair if format in ("col", "pace") else (*pair, data.draw(st.integers(1, 2**31 - 1))) for pair in pairs]
    edges += [(target, source, *weight) for source, target, *weight in edges if is_undirected]
    graph = gf.Graph.from_edges(*map(list, zip(*edges, strict=True)), shape=(size, size))
    suffix = (*FORMATS[format].suffixes, ".gr")[0]
    back = gf.read_graph(gf.write_graph(graph, tmp_path / f"g{suffix}", format=format))
    assert (back.shape, sorted(entries_of(back))) == (graph.shape, sorted(edges))


@pytest.mark.parametrize("suffix", [".xyz", ".csv", ".tsv", ".npy", ".parquet", ".npy.gz"])
@settings(seeded, max_examples=20)
@given(data=st.data())
def test_points(tmp_path, suffix, data):
    number = data.draw(st.sampled_from([st.integers(-(2**53), 2**53), reals]))
    points = data.draw(st.lists(st.tuples(*[number] * data.draw(st.integers(2, 3))), min_size=1, max_size=5))
    back = gf.read_points(write_points(np.array(points), tmp_path / f"p{suffix}"))
    assert list(map(tuple, back.tolist())) == points


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet"])
@seeded
@given(rows=st.lists(st.tuples(labels, labels), min_size=1, max_size=4))
def test_tables_of_awkward_text(tmp_path, suffix, rows):
    table = pa.table(list(zip(*rows, strict=True)), ["name", "note"])
    tables.write(tables.TableFile(table, None), tmp_path / f"t{suffix}")
    assert tables.read(tmp_path / f"t{suffix}").table.to_pylist() == table.to_pylist()
