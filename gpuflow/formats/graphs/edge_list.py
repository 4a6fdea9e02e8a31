"""Plain edge lists, as SNAP and spreadsheets have them: `source target [weight]` on each line."""

import functools
import re
from dataclasses import dataclass
from itertools import takewhile
from typing import IO, Any

import numpy as np
import pyarrow as pa

from gpuflow.data.arrow import to_column
from gpuflow.data.builders import GrowingArray, LabelNumbering
from gpuflow.data.edge_table import choose_columns, named_ends
from gpuflow.data.graph import Graph
from gpuflow.data.ids import MAX_VERTICES, RELABEL_ADVICE, take_ids, vertex_count
from gpuflow.errors import InputError
from gpuflow.formats.graphs.edges import ReadOptions, graph_of, real_weights, slices_of
from gpuflow.formats.text.blocks import BlockError, Line, Text, shown
from gpuflow.formats.text.delimited import Dialect, Row, is_number, parse_block, read_columns, sample_rows, write_rows
from gpuflow.formats.text.fields import Field, Integers, Labels
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.late import late_import

pc = late_import("pyarrow.compute")

_COMMENTS = "#%"
_HEADER_ADVICE = "header=True takes it for column names, header=False for an edge"


@dataclass(frozen=True)
class _Layout:
    dialect: Dialect
    width: int
    columns: list[int]
    labelled: bool
    """The vertices are not taken as numbers."""
    doubtful_header: Line | None
    """The first line, if it is read as an edge although it may hold column names."""


def read(text: Text, options: ReadOptions, *, may_be_counted: bool = False) -> Graph:
    comments = _COMMENTS if options.comments is None else options.comments
    declared = _declared_vertices(text, comments)
    dialect, rows = sample_rows(text, delimiter=options.delimiter, comments=comments, decimal=options.decimal)
    if not rows:
        if declared is None:
            raise InputError("expected an edge, but the file is empty or has only comments")
        return Graph.from_edges([], [], shape=(declared, declared), device=options.device)

    layout = _read_layout(text, dialect, rows, options)
    advice = "columns= says which columns to read"
    if "," not in (dialect.delimiter, dialect.decimal):
        advice += ", and decimal=',' takes a decimal comma"
    weight = dict.fromkeys(layout.columns[2:], options.weight_field(advice=advice))
    if layout.labelled:
        return _read_labelled(text, layout, weight, options, headless=declared is not None)
    vertex = Integers("a vertex", 0, MAX_VERTICES - 1, advice=RELABEL_ADVICE)
    columns = read_columns(text, dialect, layout.width, dict.fromkeys(layout.columns[:2], vertex) | weight)
    if may_be_counted and options.header is None and _first_edge_counts_the_rest(columns[0], columns[1]):
        raise rows[0].line.fault(
            f"{shown(rows[0].line.text)} may be an edge or the counts of vertices and edges; "
            "format='edges' takes it for counts, format='snap' for an edge"
        )
    vertices = vertex_count(columns[0], columns[1], options.relabel, declared or 0)
    return graph_of(columns, (vertices, vertices), options.device)


def _declared_vertices(text: Text, comments: str) -> int | None:
    """The count in SNAP's comment `# Nodes: 7115`. It is all that tells of isolated vertices after the last id."""
    for line in takewhile(lambda line: line.text[0] in comments, text.peek()):
        if found := re.match(r"#\s*Nodes:\s*([0-9]+)(\s|$)", line.text):
            return line.read_count(found[1], "vertices", MAX_VERTICES)
    return None


def _read_layout(text: Text, dialect: Dialect, rows: list[Row], options: ReadOptions) -> _Layout:
    """What the first `rows` tell of the table. Reads its header, if it has one."""
    rows = rows[_title_rows(rows, options) :]
    first = rows[0]
    if len(first.cells) < 2:
        raise first.line.fault(
            f"expected a source and a target, but found {shown(first.line.text)}; "
            "delimiter= says what parts them, and a title needs a '#' before it"
        )
    header = _has_header(rows, options)
    names = first.cells if header else [""] * len(first.cells)
    if header:
        text.skip_through(first.line)
    body = [row.cells for row in rows[bool(header) :] if len(row.cells) == len(names)]

    def holds_weights(at: int) -> bool:
        # A column without a name has no other purpose. NetworkX writes {} for an edge without data.
        return any(is_number(cells[at]) if header else cells[at] not in ("", "{}") for cells in body)

    columns = choose_columns(names, options.columns, holds_weights)
    numeric = [is_number(cells[at]) for cells in body for at in columns[:2]]
    # A word among numbers is more likely a fault than a label.
    labelled = 2 * sum(numeric) <= len(numeric) > 0 if options.relabel is None else options.relabel
    return _Layout(dialect, len(names), columns, labelled, first.line if header is None else None)


def _title_rows(rows: list[Row], options: ReadOptions) -> int:
    """How many rows stand above the column names and are too short to be edges."""
    titles = len(list(takewhile(lambda row: sum(map(bool, row.cells)) < 2, rows)))
    return titles if titles < len(rows) and _has_header(rows[titles:], options) else 0


def _has_header(rows: list[Row], options: ReadOptions) -> bool | None:
    """None if the first rows do not tell."""
    if options.header is not None:
        return options.header
    first, *others = (row.cells for row in rows)
    if named_ends(first) or any(isinstance(column, str) for column in options.columns or ()):
        return True
    if any(map(is_number, first)):
        return False
    if len(first) > 2 and "weight" in map(str.lower, first):
        return True
    # A column of numbers has a word at its top.
    for name, *cells in zip(first, *(cells for cells in others if len(cells) == len(first)), strict=True):
        if name and 2 * sum(map(is_number, cells)) > len(cells):
            return True
    return None


def _first_edge_counts_the_rest(sources: Array, targets: Array) -> bool:
    return 0 < len(sources) - 1 == targets[0] and bool(max(sources[1:].max(), targets[1:].max()) < sources[0])


def _read_labelled(
    text: Text, layout: _Layout, weight: dict[int, Field], options: ReadOptions, *, headless: bool
) -> Graph:
    fields = dict.fromkeys(layout.columns[:2], Labels("a vertex")) | weight
    parse = functools.partial(_parse_labelled, layout, fields, options.comments is None)
    numbering, weights = LabelNumbering(pa.large_string()), GrowingArray(bool)
    for sources, targets, *values in text.map_blocks(parse, quoted=True):
        numbering.extend(sources, targets)
        if values:
            weights.extend(values[0])
    sources, targets, labels = numbering.finish(spelled_integers=True)
    # Column names would be labels that occur nowhere else.
    if layout.doubtful_header and not headless:
        first = [sources[0], targets[0]]
        if first[0] != first[1] and not any((ends[1:] == end).any() for ends in (sources, targets) for end in first):
            line = layout.doubtful_header
            raise line.fault(f"{shown(line.text)} may be column names or an edge; {_HEADER_ADVICE}")
    all_weights = weights.finish() if weight else None
    return Graph.from_edges(sources, targets, all_weights, row_ids=labels, col_ids=labels, device=options.device)


def _parse_labelled(
    layout: _Layout, fields: dict[int, Field], doubt_comments: bool, block: bytes
) -> tuple[list[Any], int]:
    if doubt_comments and (b"#" in block or b"%" in block):
        for comment in re.finditer(rb"^[#%][^\s#%][^\r\n]*", block, re.MULTILINE):
            line = comment[0].decode(errors="replace")
            if len(layout.dialect.split(line)) == layout.width and block.count(b'"', 0, comment.start()) % 2 == 0:
                advice = f"comments='' takes it for an edge, comments={line[0]!r} for a comment"
                number = len(block[: comment.start()].splitlines())
                raise BlockError(number, f"{shown(line)} may be a comment or an edge; {advice}")
    return parse_block(layout.dialect, layout.width, fields, block)


def write(delimiter: str, with_header: bool, file: IO[bytes], graph: Graph) -> None:
    graph = graph.to("cpu")
    sources, vertices = graph._entry_rows(), graph.shape[0]
    on_an_edge = np.zeros(vertices, bool)
    on_an_edge[sources] = on_an_edge[graph.indices] = True
    labels = [to_column(ids) for ids in (graph.row_ids, graph.col_ids) if ids is not None]
    if labels and not on_an_edge.all():
        raise InputError("an edge list would lose the ids of isolated vertices; use Parquet")
    spelled = [each.cast(pa.large_string()) for each in labels if not pa.types.is_integer(each.type)]
    if any(pc.any(pc.equal(each, "")).as_py() for each in spelled):
        raise InputError("an edge list cannot hold an empty label; use Parquet")
    quoted = any(pc.any(pc.match_substring_regex(each, r'[\s\pZ\pC",;|#%]')).as_py() for each in spelled)
    weights = [] if graph.weights is None else [real_weights(graph.weights, "edge list")]

    # Other programs expect no comment in a CSV file, so it has one only if vertices would be lost without.
    if not with_header or (vertices and not on_an_edge[-1]):
        file.write(f"# Nodes: {vertices} Edges: {graph.nnz}\n".encode())
    names = ["source", "target", "weight"] if with_header else ["# FromNodeId", "ToNodeId", "Weight"]
    file.write(delimiter.join(names[: 2 + len(weights)]).encode() + b"\n")
    for part in slices_of(graph.nnz):
        ends = [take_ids(graph.row_ids, sources[part]), take_ids(graph.col_ids, graph.indices[part])]
        write_rows(file, ends + [column[part] for column in weights], delimiter, quoted=quoted)
