"""SNAP and CSV edge lists, and Arrow and Parquet tables of edges."""

import decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuflow as gf
from tests.formats.saving import HABITS, read
from tests.graphs import entries_of

PLAIN = "5 0 1.5\n0 2 -3\n0 2 0\n"
ENTRIES = [(0, 2, -3), (0, 2, 0), (5, 0, 1.5)]


def labelled_edges(graph):
    return [tuple(row.values()) for row in graph.to_arrow().to_pylist()]


@pytest.mark.parametrize("delimiter", [" ", ",", ";", "|", ", ", " ;"])
@pytest.mark.parametrize("top", ["", "# a comment\n% another\n", "source target weight\n", "a b c\n"])
def test_files_as_people_save_them(tmp_path, delimiter, top):
    for habit, save in HABITS.items():
        graph = read(tmp_path, "G.TXT", save((top + PLAIN).replace(" ", delimiter)))
        assert (graph.shape, entries_of(graph), graph.row_ids) == ((6, 6), ENTRIES, None), habit


@pytest.mark.parametrize(
    "text",
    [
        "Weight,Target,Source\n1.5,0,5\n-3,2,0\n0,2,0\n",
        '"from","to","w"\n"5","0","1.5"\n"0","2","-3"\n"0","2","0"\n',
        '"from" "to" "w"\n5 0 1.5\n0 2 -3\n0 2 0\n',
        ",a,b,c\n0,5,0,1.5\n1,0,2,-3\n2,0,2,0\n",
        "\ta\tb\tc\n0\t5\t0\t1.5\n1\t0\t2\t-3\n2\t0\t2\t0\n",
        ',,\nsrc,dst,weight\n5,0,1.5\n,,\n"","",""\n0,2,-3\n0,2,0\n,,\n',
        "5.000000e+00 0.000000e+00 1.5e+00\n0 2E0 -3\n0 2 0\n",
        "5,0,1.5,\n0,2,-3,\n0,2,0,\n",
        "5.0,0.0,15e-1\n+0,02,-3.\n0,2,+0\n",
        'id1,id2,note,Weight\n5,0,"one, ""two""\nthree",1.5\n0,2,5" disk,-3\n0,2,,0\n',
        "from node\tto node\tsome weight\n5\t0\t1.5\n0\t2\t-3\n0\t2\t0\n",
        "5\t0 1.5\n0 2\t\t-3\n# late comment\n0\t2\t0\n",
        "5 0 1.5 1999\n0 2 -3 2000\n0 2 0 2001\n",
        "My roads,,\n\nhere,there,km\n5,0,1.5\n0,2,-3\n0,2,0\n",
        "sep=;\nsource;target;weight\n5;0;1.5\n0;2;-3\n0;2;0\n",
    ],
)
def test_what_spreadsheets_and_scripts_write(device, tmp_path, text):
    graph = read(tmp_path, "g.csv", text)
    assert (graph.device, entries_of(graph)) == (device, ENTRIES)


@pytest.mark.parametrize("text", ["0 1 {}\n", "0,1,\n", "u,v,key\n0,1,0\n", "Source,Target,Type,Id\n0,1,Directed,7\n"])
def test_columns_that_are_no_weights(tmp_path, text):
    assert entries_of(read(tmp_path, "g.csv", text)) == [(0, 1)]


def test_weights_are_integers_until_one_is_not(tmp_path):
    lines = f"0 0 {2**62 + 1}\n" + "0 0 1\n" * 300_000
    assert read(tmp_path, "g.txt", lines).weights[0].item() == 2**62 + 1
    weights = read(tmp_path, "g.txt", lines + "0 0 0.5\n0 0 1e300\n").weights
    assert weights[-3:].tolist() == [1, 0.5, 1e300]


def test_snap_comment_keeps_isolated_vertices(tmp_path):
    assert read(tmp_path, "g", "# Nodes: 9 Edges: 1\n0\t1\n").shape == (9, 9)
    assert read(tmp_path, "g", "# Nodes: 2 Edges: 1\n3\t7\n").shape == (8, 8)


def test_results_carry_text_labels(device, tmp_path):
    graph = read(tmp_path, "g.csv", 'from,to\nZoë, "Smith, J."\nNA,007\nNew York,Zoë\n')
    assert graph.row_ids.tolist() == graph.col_ids.tolist() == ["007", "NA", "New York", "Smith, J.", "Zoë"]
    assert entries_of(graph) == [(1, 0), (2, 4), (4, 3)]
    assert gf.color(graph.to("cpu")).to_arrow().column(0).to_pylist() == graph.row_ids.tolist()


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        (f"{10**12} 9\n-4 10\n", [-4, 9, 10, 10**12]),
        (f"{2**64 - 1} 9\n", [9, 2**64 - 1]),
        ("007 7\n", ["007", "7"]),
        (f"{10**30} 1\n", ["1", str(10**30)]),
        ("1 2\n2 3\n3 x\n", ["1", "2", "3", "x"]),
    ],
)
def test_relabel_keeps_ids_as_they_are_spelled(device, tmp_path, text, ids):
    graph = read(tmp_path, "g.txt", text, relabel=True)
    assert graph.row_ids.tolist() == ids
    assert {f"{a} {b}" for a, b in labelled_edges(graph)} == set(text.splitlines())


@pytest.mark.usefixtures("small_blocks")
def test_labels_over_many_blocks(tmp_path):
    pairs = [(f'v\n"{a}', f"v,{b}") for a, b in np.random.default_rng(0).integers(0, 60, (150, 2))]
    text = "source,target\n" + "".join('"{}","{}"\n'.format(a.replace('"', '""'), b) for a, b in pairs)
    assert sorted(labelled_edges(read(tmp_path, "g.csv", text))) == sorted(pairs)


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("a b\nb c\n", [("a", "b"), ("b", "c")]),
        ("a b 1\nc d 2\n", [("a", "b", 1), ("c", "d", 2)]),
        ("who whom times\nc d 2\n", [("c", "d", 2)]),
        ("1,apple\n2,pear\n", [("1", "apple"), ("2", "pear")]),
        ("New York\tRio\nRio\tLa Paz\n", [("New York", "Rio"), ("Rio", "La Paz")]),
        ("source,target\n", []),
    ],
)
def test_a_header_is_told_from_an_edge(tmp_path, text, edges):
    assert labelled_edges(read(tmp_path, "g.txt", text)) == edges


@pytest.mark.parametrize(
    ("name", "text", "message", "options", "edges"),
    [
        ("g.csv", "who,whom\na,b\n", "line 1: .*header=True", {"header": True}, [("a", "b")]),
        ("g.csv", "a,b\nc,d\n", "line 1: .*header=False", {"header": False}, [("a", "b"), ("c", "d")]),
        ("g.csv", "a,b\n#tag,a\n", "line 2: .*comments=''", {"comments": ""}, [("#tag", "a"), ("a", "b")]),
        ("g.csv", "a,b\nb,a\n#c,a\n", "line 3: .*comments='#'", {"comments": "#"}, [("a", "b"), ("b", "a")]),
        ("g.csv", "0;1;2,5\n", "line 1: .*decimal=','", {"decimal": ","}, [(0, 1, 2.5)]),
        ("g.csv", "0:1\n", "line 1: .*delimiter=", {"delimiter": ":"}, [(0, 1)]),
        ("g.csv", "0,1,road\n", "line 1: .*columns=", {"columns": (0, 1)}, [(0, 1)]),
        ("g.txt", f"0 1\n{10**12} 1\n", "line 2: .*relabel=True", {"relabel": True}, [(0, 1), (10**12, 1)]),
        ("g.txt", f"{10**9} 1\n", "1,000,000,001 vertices.*relabel=True", {"relabel": True}, [(10**9, 1)]),
        ("g.txt", "0 -1\n", "line 1: .*relabel=True", {"relabel": True}, [(0, -1)]),
        ("g.edges", "3 1\n0 2\n", "line 1: .*format='edges'", {"format": "edges"}, [(0, 2)]),
        ("g.edges", "3 1\n0 2\n", "line 1: .*format='snap'", {"format": "snap"}, [(0, 2), (3, 1)]),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(tmp_path, name, text, message, options, edges):
    with pytest.raises(gf.InputError, match=message):
        read(tmp_path, name, text)
    assert labelled_edges(read(tmp_path, name, text, **options)) == edges


def test_an_edges_file_of_bare_pairs(tmp_path):
    assert entries_of(read(tmp_path, "ego.edges", "3 7\n0 2\n")) == [(0, 2), (3, 7)]


def test_columns_by_name(tmp_path):
    assert entries_of(read(tmp_path, "g.csv", "t,a,b\n9,0,1\n", columns=["b", "a", "t"])) == [(1, 0, 9)]


@pytest.mark.parametrize(
    ("content", "options", "fault"),
    [
        ("# nothing\n", {}, "only comments"),
        ("0 1\n1 2\n2 x\n", {}, "line 3: expected a vertex .* but found 'x'"),
        ("0 x\n1 2\n", {}, "line 1: expected a vertex"),
        ("0 1\n1.000 2\n", {}, "line 2: expected a vertex"),
        ("0 1\n1.5e0 2\n", {}, "line 2: expected a vertex"),
        ("0,1\n#N/A,2\n", {}, "line 2: .*spreadsheet error #N/A"),
        ("0 1\n1 2 3\n", {}, "line 2: expected 2 fields, but found 3"),
        ("0,1,2\n1,2,\n", {}, "line 2: expected a weight, but found nothing"),
        ("a,b,w\n0,1,n/a\n1,2,3\n", {}, "line 2: expected a weight, but found 'n/a'"),
        ("a,b\nb,\n", {}, "line 2: expected a vertex, but found nothing"),
        (b"a,b\nb,Zo\xeb\n", {}, "line 2: expected text in UTF-8"),
        ('a,b\nb,"c\nc,d\n', {}, "line 2: a quote is opened"),
        ("0 1\n".encode("utf-16"), {}, "UTF-16"),
        ("a b\nb c\n", {"relabel": False}, "line 1: expected a vertex"),
        ("0;1;1.234,5\n", {"decimal": ","}, "line 1: expected a weight"),
        ("0 1\n", {"columns": (0, 2)}, "no column 2"),
        ("0 1\n", {"columns": (0, 0)}, "twice"),
        ("0 1\n", {"delimiter": "::"}, "one ASCII punctuation mark"),
    ],
)
def test_bad_lists(tmp_path, content, options, fault):
    with pytest.raises(gf.InputError, match=fault):
        read(tmp_path, "g.csv", content, **options)


@pytest.fixture(params=["arrow", "parquet"])
def from_table(request, tmp_path, monkeypatch):
    def through_parquet(table, **options):
        monkeypatch.setattr("gpuflow.data.edge_table._BATCH_ROWS", 1)
        pq.write_table(pa.table(table), tmp_path / "edges")
        return gf.read_graph(tmp_path / "edges", **options)

    def directly(table, **options):
        return gf.Graph.from_arrow(pa.table(table), **options)

    return directly if request.param == "arrow" else through_parquet


def test_tables_of_numbers(device, from_table):
    assert entries_of(from_table({"a": [5, 0, 0], "b": [0, 2, 2], "c": [1.5, -3, 0]})) == ENTRIES
    assert entries_of(from_table({"cost": [decimal.Decimal("2.5")], "To": [0], "From": [1]})) == [(1, 0, 2.5)]
    assert entries_of(from_table({"a": [1], "b": [0], "__index_level_0__": [9]})) == [(1, 0)]
    assert entries_of(from_table({"t": [4], "a": [1], "b": [0]}, columns=("b", "a"))) == [(0, 1)]


def test_tables_of_labels(device, from_table):
    graph = from_table({"a": pa.array(["x", "007", "x"]).dictionary_encode(), "b": ["7", "x", "007"]})
    assert (graph.row_ids.tolist(), entries_of(graph)) == (["007", "7", "x"], [(0, 2), (2, 1), (2, 0)])
    graph = from_table({"a": [10**12, 3], "b": pa.array([3, -1], pa.int8())}, relabel=True)
    assert (graph.row_ids.tolist(), entries_of(graph)) == ([-1, 3, 10**12], [(1, 0), (2, 1)])


@pytest.mark.parametrize(
    ("columns", "fault"),
    [
        ({"a": [0, 10**12], "b": [0, 0]}, "'a' has 1000000000000 in row 1.*relabel=True"),
        ({"a": [0, 0], "b": [0, None]}, "'b' has no value in row 1"),
        ({"a": [0.5], "b": [0]}, "'a' must hold integers or text"),
        ({"a": [0], "b": [0], "weight": ["heavy"]}, "'weight' must hold numbers"),
    ],
)
def test_bad_tables(from_table, columns, fault):
    with pytest.raises(gf.InputError, match=fault):
        from_table(columns)
