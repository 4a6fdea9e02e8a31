"""Which columns and rows of an edge list are edges. Any warning that a test does not expect fails it."""

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuflow as gf
from tests.formats.saving import HABITS, read
from tests.graphs import entries_of

RING = [(5, 6), (6, 7), (7, 5)]


def rows_of(graph):
    return sorted(tuple(row.values()) for row in graph.to_arrow().to_pylist())


def table_for(header, edges=RING):
    """Columns named by `header`, in which `<` marks the source and `>` the target. The others count the rows."""
    columns = {"<": [edge[0] for edge in edges], ">": [edge[1] for edge in edges]}
    return {name.lstrip("<>"): columns.get(name[:1], [100, 101, 102]) for name in header.split(",")}


def csv_of(table):
    return "".join(",".join(map(str, row)) + "\n" for row in [table, *zip(*table.values(), strict=True)])


NAMED = [
    "id,<u,>v",
    "osmid,oneway,lanes,<u,>v,key",
    "pathway_id,<from_stop_id,>to_stop_id,mode",
    "FID,<FNODE,>TNODE,LEN",
    "<:START_ID,:TYPE,>:END_ID",
    "role,>movieId:END_ID,<personId:START_ID",
    "ts,<payer,>payee,amount",
    "sent,>Recipient,<Sender",
    "start_time,end_time,start_station_name,<start_station_id,end_station_name,>end_station_id",
    "SrcPort,DstPort,<SrcIP,>DstIP",
    "name,<fromstop,>tostop",
    "year,<source_airport,>dest_airport",
    "id,<protein1,>protein2,score",
    "date,<team_a,>team_b",
    "edge_id,<start,>end",
    "<child,>parent",
    "<person,>friend,start_date",
    "<user1,>user2,from_web,to_web",
    "Unnamed: 0,<who,>whom",
    "Unnamed: 0,index,<who,>whom",
]


@pytest.mark.parametrize("header", NAMED)
def test_the_ends_are_found_by_their_names(tmp_path, header):
    for edges in (RING, [("a", "b"), ("b", "c"), ("c", "a")]):
        table = table_for(header, edges)
        for graph in (read(tmp_path, "g.csv", csv_of(table)), gf.Graph.from_arrow(pa.table(table))):
            assert [row[:2] for row in rows_of(graph)] == edges


@pytest.mark.parametrize(
    "header",
    [
        "<user,>item,rating,time",
        "<a,>b,c,d",
        "<V1,>V2,V3,V4",
        "<person,>friend,start,end",
        "<user,>item,start_time,end_time",
        "<place,>other,lat1,lat2",
        "<id,>who,whom",
        "<timestamp,>who,whom",
        "league,<team1,>team2",
    ],
)
def test_ends_that_are_in_doubt_are_named_in_a_warning(tmp_path, header):
    table = table_for(header)
    source, target = (name[1:] for name in header.split(",") if name[0] in "<>")
    pq.write_table(pa.table(table), tmp_path / "g.pq")
    (tmp_path / "g.csv").write_text(csv_of(table))
    for name in ("g.csv", "g.pq"):
        with pytest.warns(gf.InputWarning, match=f"{name}: .*'{source}' for the source, '{target}' for .*columns="):
            assert [row[:2] for row in rows_of(gf.read_graph(tmp_path / name))] == RING
        assert rows_of(gf.read_graph(tmp_path / name, columns=(source, target))) == RING


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("node1 node2\nnode2 node3\n", 2),
        ("id2\tid1\t5\nid1\tid3\t6\n", 2),
        ("u,v\nv,w\n", 2),
        ("u1,v1\n" + "u2,v2\n" * 150 + "u1,v2\n", 152),
        ("gene1,gene2\n" + "gene3,gene4\n" * 150 + "gene1,gene4\n", 152),
        ("parent child\nchild toy\n", 2),
        ("a 1\nb 2\n1 a\n", 3),
        ("node1,node2\nann,bob\n", 1),
        ("node1 node2\n1 2\n", 1),
        ("payer,payee\nann,bob\n", 1),
        ("id,u,v\ne1,ann,bob\n", 1),
        ("source target capacity\nsource a 5\na target 3\n", 2),
        ("source,target,2019\n0,1,5\n", 1),
    ],
)
def test_a_first_edge_is_no_header(tmp_path, text, edges):
    assert read(tmp_path, "g.txt", text).nnz == edges


def test_words_that_recur_below_numbers_are_an_edge(tmp_path):
    assert read(tmp_path, "g.txt", "a b\n1 2\n3 4\n5 6\nb a\n", relabel=True).nnz == 5


@pytest.mark.parametrize(
    ("text", "message", "edges", "options"),
    [
        ("from to\nto be\n", "line 1: .*for an edge.*header=", 2, {"header": False}),
        ("node1,node2\nnode3,node4\n", "line 1: .*for an edge.*header=", 2, {"header": False}),
        ("from,to\nto,be\n", "line 1: .*for column names.*header=", 1, {"header": True}),
        ("src dst\n" + "a b\n" * 150 + "b src\n", "for column names", 151, {"header": True}),
        ("src dst 5\na b 6\n", "for column names", 1, {"header": True}),
        ("# id u v\n0 5 6\n", r"columns=\(1, 2\)", 1, {"columns": (1, 2)}),
        ("4 3\n0 1\n1 2\n2 3\n", "may count the vertices and the edges; header=", 4, {"header": False}),
        ("5 5 3\n1 2 1\n2 3 1\n5 1 1\n", "may count", 4, {"header": False}),
        ("0 1 0\n1 0 1\n0 1 0\n", "adjacency matrix", 3, {"columns": (0, 1, 2)}),
        ("0 4 2 0\n1 0 3 9\n0 1 0 7\n5 1 2 0\n", "adjacency matrix", 4, {"columns": (0, 1, 2)}),
        ("a,b,c\n0,1,0\n1,0,1\n0,1,0\n", "adjacency matrix", 3, {"columns": (0, 1, 2)}),
        (",weld,paint,cut\nann,1,0,1\nbob,0,1,0\n", "adjacency matrix", 2, {"columns": (1, 2)}),
        ("Main St 1,5\nOak Av 2,7\nOak Av 2,5\n", "decimal=','", 3, {"delimiter": ","}),
    ],
)
def test_a_guess_that_is_in_doubt_warns_until_an_option_settles_it(tmp_path, text, message, edges, options):
    with pytest.warns(gf.InputWarning, match=f"g.txt: .*{message}"):
        assert read(tmp_path, "g.txt", text).nnz == edges
    assert read(tmp_path, "g.txt", text, **options).nnz == edges


@pytest.mark.parametrize(
    ("name", "top"),
    [
        ("g.txt", "# Nodes: 5 Edges: 1,005\n"),
        ("g.txt", "# nodes: 5\n# edges: 5\n"),
        ("g.txt", "% 5 vertices and 5 edges\n"),
        ("out.g", "% asym unweighted\n% 5 5 5\n"),
        ("g.edges", "5 5\n"),
    ],
)
def test_a_file_that_is_shorter_than_its_header_says_warns(tmp_path, name, top):
    with pytest.warns(gf.InputWarning, match="has (only )?3"):
        read(tmp_path, name, top + "1 2\n2 3\n3 4\n")


def test_a_warning_that_is_made_an_error_is_an_input_error(tmp_path):
    with pytest.raises(gf.InputError, match=r"g\.txt: the header promises 2 edges, but the file has 1"):
        read(tmp_path, "g.txt", "# Nodes: 3 Edges: 2\na b\n")


@pytest.mark.parametrize("delimiter", [" ", "\t", "|", ";"])
@pytest.mark.parametrize("vertices", ["012", "abc"])
def test_a_decimal_comma_is_no_delimiter(tmp_path, delimiter, vertices):
    text = "{0} {1} 1,5\n{1} {2} -2,5\n".format(*vertices).replace(" ", delimiter)
    with pytest.raises(gf.InputError, match="decimal=','"):
        read(tmp_path, "g.txt", text)
    assert entries_of(read(tmp_path, "g.txt", text, decimal=",")) == [(0, 1, 1.5), (1, 2, -2.5)]


def test_decimal_commas_between_commas_need_quotes(tmp_path):
    assert entries_of(read(tmp_path, "g.csv", '0,1,"1,5"\n', decimal=",")) == [(0, 1, 1.5)]
    with pytest.warns(gf.InputWarning, match="needs quotes"):
        read(tmp_path, "g.csv", "0,1,1,5\n", decimal=",")


def test_hexadecimal_weights_do_not_wrap_around(tmp_path):
    assert read(tmp_path, "g.txt", "0 1 0x1F\n1 2 -3\n").weights.tolist() == [31, -3]
    with pytest.raises(gf.InputError, match="line 2: expected a weight"):
        read(tmp_path, "g.txt", "1 2 3\n0 1 0xFFFFFFFFFFFFFFFF\n")


@pytest.mark.parametrize("size", [2, 3, 5, 120])
@pytest.mark.parametrize("corner", [",", "name,", ""])
@pytest.mark.parametrize("label", ["v{}", "{}"])
def test_a_matrix_with_labels_is_refused(tmp_path, size, corner, label):
    labels = [label.format(at) for at in range(size)]
    rows = "".join(f"{name},{','.join(['2'] * size)}\n" for name in labels)
    with pytest.raises(gf.InputError, match="this is an adjacency matrix"):
        read(tmp_path, "g.csv", f"{corner}{','.join(labels)}\n{rows}")


@pytest.mark.parametrize("size", [4, 120])
def test_a_matrix_under_column_numbers_is_refused_or_doubted(tmp_path, size):
    np.savetxt(tmp_path / "g.csv", [range(size), *np.eye(size, k=1)], "%d", ",")
    with pytest.raises(gf.InputError, match="adjacency matrix"):
        gf.read_graph(tmp_path / "g.csv")


@pytest.mark.parametrize("size", [4, 120])
@pytest.mark.parametrize("number", ["%d", "%.18e"])
def test_a_bare_matrix_is_refused(tmp_path, size, number):
    np.savetxt(tmp_path / "g.txt", np.eye(size, k=1), number)
    with pytest.raises(gf.InputError, match="this is an adjacency matrix"):
        gf.read_graph(tmp_path / "g.txt")


@pytest.mark.parametrize("text", ["0 1 1\n1 2 1\n2 0 1\n", "0 1 5 90\n1 2 6 91\n2 3 7 92\n3 0 8 93\n"])
def test_as_many_edges_as_columns_are_no_matrix(tmp_path, text):
    assert read(tmp_path, "g.txt", text).nnz == text.count("\n")


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
@pytest.mark.parametrize("vertices", [range(4), ["node1", "node2", "é", "x"]])
def test_networkx_edge_lists(tmp_path, delimiter, vertices):
    a, b, c, d = vertices
    edges = [
        (a, b, {}),
        (a, c, {"note": "it's {'weight': 9}, \"x", "inner": {"weight": 8}, "weight": np.float64(2.5), "cost": 3}),
        (b, c, {"weight": -4}),
        (c, d, {"path": [1, 2], "cost": 7}),
    ]
    text = "\n".join([*nx.generate_edgelist(nx.DiGraph(edges), delimiter), ""])
    ends = [edge[:2] for edge in edges]
    for columns, weights in ((None, [1, 2.5, -4, 1]), ((0, 1, "cost"), [1, 3, 1, 7])):
        expected = sorted((*pair, weight) for pair, weight in zip(ends, weights, strict=True))
        for habit in ("clean", "CRLF", "no final newline", "blank lines"):
            assert rows_of(read(tmp_path, "g.edgelist", HABITS[habit](text), columns=columns)) == expected, habit
    assert rows_of(read(tmp_path, "g", text, columns=(0, 1))) == sorted(ends)


@pytest.mark.usefixtures("small_blocks")
def test_a_networkx_list_has_weights_if_any_edge_has_one(tmp_path):
    plain = "0 1 {}\n0 1 {'kind': 'road'}\n" * 55
    assert read(tmp_path, "g.txt", plain).weights is None
    assert read(tmp_path, "g.txt", plain + "1 2 {'weight': 7}\n1 0\n").weights.tolist() == [1] * 110 + [7, 1]


@pytest.mark.parametrize(
    ("edges", "options", "shape"),
    [
        ([("ann", "weld"), ("bob", "ann"), ("cy", "weld")], {}, (3, 2)),
        ([(7, "paint"), (9, "weld"), (10, "weld")], {}, (3, 2)),
        ([(0, 1), (1, 0), (4, 1)], {}, (5, 2)),
        ([(0, 1), (1, 0), (4, 1)], {"relabel": True}, (3, 2)),
    ],
)
def test_two_sides_have_ids_of_their_own(device, tmp_path, edges, options, shape):
    table = table_for("<worker,>job", edges)
    pq.write_table(pa.table(table), tmp_path / "g.pq")
    options = options | {"bipartite": True}
    graphs = [read(tmp_path, "g.csv", csv_of(table), **options), gf.read_graph(tmp_path / "g.pq", **options)]
    for graph in [*graphs, gf.Graph.from_arrow(pa.table(table), **options)]:
        assert (graph.shape, rows_of(graph)) == (shape, edges)


@pytest.mark.parametrize(
    ("name", "top", "shape"),
    [
        ("out.jobs", "% bip unweighted\n% 2 3 5\n", (4, 6)),
        ("g.edges", "%bip\n", (3, 5)),
        ("g.txt", ":START_ID(Worker) :END_ID(Job)\n", (3, 5)),
    ],
)
def test_a_file_may_declare_two_sides(tmp_path, name, top, shape):
    graph = read(tmp_path, name, top + "1 1 \n2 4 \n")
    assert (graph.shape, entries_of(graph)) == (shape, [(1, 1), (2, 4)])
    assert gf.read_graph(tmp_path / name, bipartite=False).shape == (5, 5)


@pytest.mark.parametrize(
    ("text", "advice", "options"),
    [
        ("0 -> 1\n1 -> 2\n", "columns=", {"columns": (0, 2)}),
        ("0 -- 1\n1 -- 2\n", "columns=", {"columns": (0, 2)}),
        ("0: 1\n1: 2\n", "delimiter=':'", {"delimiter": ":"}),
    ],
)
def test_marks_between_the_ends_are_not_taken_for_labels_in_silence(tmp_path, text, advice, options):
    (path := tmp_path / "edges.txt").write_text(text)
    with pytest.raises(gf.InputWarning, match=advice):
        gf.read_graph(path)
    assert entries_of(gf.read_graph(path, **options)) == [(0, 1), (1, 2)]
