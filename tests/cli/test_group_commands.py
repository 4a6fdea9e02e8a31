import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import gpuflow as gf
from tests.graphs import entries_of, from_pairs

# A ring whose vertices weigh 3, 1, 1 and 1, and whose edges 5, 6, 7 and 8.
RING = "4 4 11\n3 2 5 4 8\n1 1 5 3 6\n1 2 6 4 7\n1 3 7 1 8\n"


def test_components(device, command):
    file = gf.write_graph(from_pairs([(0, 1), (1, 0), (1, 2)], (4, 4)), "a.mtx")
    assert json.loads(command("components", file, "--json")[1])["components"] == 2
    assert json.loads(command("components", file, "--json", "--strong", "-o", "out")[1])["strong_components"] == 3
    assert pq.read_table("out/a.mtx.components.parquet")["component"].to_pylist() == [0, 0, 1, 2]


@pytest.mark.parametrize(
    ("name", "flags", "cut"),
    [("ring.graph", [], 13), ("ring.graph", ["--no-weighted"], 2), ("ring.pq", [], 2), ("ring.pq", ["--weighted"], 13)],
)
def test_only_the_edge_weights_of_a_metis_file_count_by_default(device, command, name, flags, cut):
    Path("ring.graph").write_text(RING)
    gf.write_graph(gf.read_graph("ring.graph"), "ring.pq")
    status, out, err = command("partition", name, "--parts", 2, "--json", *flags)
    assert (status, err, json.loads(out)["cut"], json.loads(out)["weighted"]) == (0, "", cut, cut == 13)


def test_the_part_file_goes_beside_the_input_or_into_the_folder(device, command):
    Path("ring.graph").write_text(RING)
    file = gf.write_graph(gf.read_graph("ring.graph"), "in/ring.graph.gz")
    assert command("partition", file, "--parts", 2, "--part-file")[0] == 0
    assert command("partition", file, "--parts", 2, "--part-file", "-o", "out")[0] == 0
    text = Path("in/ring.graph.part.2").read_text()
    assert text == Path("out/ring.graph.part.2").read_text()
    assert text in ("0\n1\n1\n1\n", "1\n0\n0\n0\n")
    assert gf.Partition.from_arrow(pq.read_table("out/ring.graph.parts.parquet")).cut == 13


def test_too_many_parts_get_one_line(command):
    Path("ring.graph").write_text(RING)
    status, _, err = command("partition", "ring.graph", "--parts", 5)
    assert (status, len(err.splitlines())) == (1, 1)
    assert "5 parts need as many vertices" in err


@pytest.mark.parametrize(
    ("by", "figures"), [("rcm", {"bandwidth_before": 3, "bandwidth": 2}), ("dissection", {"fill": 7})]
)
def test_reorder_by_an_order_for_solvers(device, command, by, figures):
    graph = from_pairs([(0, 3), (0, 1), (0, 2)])
    gf.write_graph(graph, "a.mtx")
    status, out, err = command("reorder", "a.mtx", "b.mtx", "--by", by, "--order-output", "order.pq", "--json")
    assert (status, err) == (0, "")
    assert figures.items() <= json.loads(out).items()
    order = gf.Permutation(pq.read_table("order.pq")["order"])
    assert entries_of(gf.read_graph("b.mtx")) == entries_of(gf.reorder(graph, order))


def test_reorder_by_reports_a_bad_file_or_option_in_one_line(command):
    for options, expected, fault in [
        ([], 1, "a.mtx"),
        (["--bits=3"], 2, "Hilbert"),
        (["--points-output=p"], 2, "--points"),
    ]:
        status, _, err = command("reorder", "a.mtx", "b.mtx", "--by=rcm", *options)
        assert (status, len(err.splitlines()), fault in err) == (expected, 1, True)
