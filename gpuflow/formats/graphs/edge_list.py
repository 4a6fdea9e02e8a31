"""Plain edge lists, as SNAP and spreadsheets have them: `source target [weight]` on each line."""

import functools
import re
from bisect import bisect_left
from collections.abc import Callable
from typing import IO, Any

import numpy as np
import pyarrow as pa

from gpuflow.data.arrow import to_column
from gpuflow.data.builders import EndNumbering, GrowingArray
from gpuflow.data.graph import Graph
from gpuflow.data.ids import MAX_VERTICES, RELABEL_ADVICE, shape_of_edges, take_ids
from gpuflow.errors import InputError, warn_of_input
from gpuflow.formats.graphs.edge_comments import Declared, read_declared
from gpuflow.formats.graphs.edge_dicts import parse_dict_block
from gpuflow.formats.graphs.edge_layout import HEADER_ADVICE, FirstRow, Layout, read_layout, warn_of_first_row
from gpuflow.formats.graphs.edges import ReadOptions, graph_of, real_weights, slices_of
from gpuflow.formats.graphs.gpu_text import read_columns_for
from gpuflow.formats.text.blocks import BlockError, Text, shown
from gpuflow.formats.text.delimited import SAMPLE_LINES, is_number, parse_block, sample_rows, write_rows
from gpuflow.formats.text.fields import Field, Integers, Labels
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.late import late_import

pc = late_import("pyarrow.compute")

_COMMENTS = "#%"
# Quoted integers are vertex numbers too, as long as that makes no vast graph.
_MAX_QUOTED_VERTEX = 1 << 28

_Parser = Callable[[bytes], tuple[list[Any], int]]


def read(text: Text, options: ReadOptions, *, may_be_counted: bool = False) -> Graph:
    comments = _COMMENTS if options.comments is None else options.comments
    declared = read_declared(text, comments)
    dialect, rows = sample_rows(text, delimiter=options.delimiter, comments=comments, decimal=options.decimal)
    if not rows:
        if declared.vertices is None:
            raise InputError("expected an edge, but the file is empty or has only comments")
        declared.check_edges(0)
        return Graph.from_edges([], [], shape=(declared.vertices,) * 2, device=options.device)

    layout = read_layout(text, dialect, rows, declared, options)
    advice = "columns= says which columns to read"
    if "," not in (layout.dialect.delimiter, dialect.decimal):
        advice += ", and decimal=',' takes a decimal comma"
    vertex = Labels("a vertex") if layout.labelled else Integers("a vertex", 0, MAX_VERTICES - 1, advice=RELABEL_ADVICE)
    fields: dict[int, Field] = dict.fromkeys(layout.columns[:2], vertex)
    fields |= dict.fromkeys(layout.columns[2:], options.weight_field(advice=advice))
    if layout.labelled:
        return _read_labelled(text, layout, fields, declared, options)
    if layout.has_dicts:
        columns = _read_with_dicts(text, _parser(layout, fields))
    else:
        columns = read_columns_for(options.device, text, layout.dialect, layout.width, fields)
    declared.check_edges(len(columns[0]))
    if layout.first_is is FirstRow.EDGE and options.header is None and declared.vertices is None:
        _check_first_edge_is_no_count(layout, columns, may_be_counted)
    return _graph_of_numbers(columns, layout, declared, options)


def _graph_of_numbers(columns: list[Array], layout: Layout, declared: Declared, options: ReadOptions) -> Graph:
    least = (declared.sides or (0, 0)) if layout.bipartite else (declared.vertices or 0,) * 2
    shape = shape_of_edges(columns[0], columns[1], options.relabel, layout.bipartite, least)
    return graph_of(columns, shape, options.device)


def _parser(layout: Layout, fields: dict[int, Field]) -> _Parser:
    if layout.has_dicts:
        return functools.partial(parse_dict_block, layout.weight_key, layout.dialect, fields)
    return functools.partial(parse_block, layout.dialect, layout.width, fields)


def _read_blocks(text: Text, parse: _Parser, add_ends: Callable[[Any, Any], None]) -> list[Array]:
    """Give the ends in each block to `add_ends`. The result has the weights, if any edge has one."""
    weights = GrowingArray(bool)
    for sources, targets, *values in text.map_blocks(parse, quoted=True):
        add_ends(sources, targets)
        if values:
            weights.extend(values[0])
    return [column for column in [weights.finish()] if column.dtype != bool]


def _read_with_dicts(text: Text, parse: _Parser) -> list[Array]:
    sources, targets = GrowingArray(np.int32), GrowingArray(np.int32)

    def add_ends(new_sources: Array, new_targets: Array) -> None:
        sources.extend(new_sources)
        targets.extend(new_targets)

    weights = _read_blocks(text, parse, add_ends)
    return [sources.finish(), targets.finish(), *weights]


def _check_first_edge_is_no_count(layout: Layout, columns: list[Array], may_be_counted: bool) -> None:
    """Some lists start with `vertices edges`, or with `rows columns entries`."""
    first, others = layout.first.cells, len(columns[0]) - 1
    if not others or layout.columns[:2] != [0, 1] or len(first) > 3 or not all(map(str.isdecimal, first)):
        return
    *sides, edges = map(int, first)
    is_short = may_be_counted and others < edges <= sides[0] * (sides[-1] - 1)
    if not is_short and (edges != others or (others < 3 and not may_be_counted)):
        return
    excess = max(int(columns[0][1:].max()) - sides[0], int(columns[1][1:].max()) - sides[-1])
    line = layout.first.line
    if may_be_counted and excess < 0 and len(first) == 2 and not is_short:
        raise line.fault(
            f"{shown(line.text)} may be an edge or the counts of vertices and edges; "
            "format='edges' takes it for counts, format='snap' for an edge"
        )
    if excess < (0 if is_short else 1):  # Ids may count from 1.
        warn_of_input(
            f"line {line.number}: {shown(line.text)} is taken for an edge, but may count the vertices and the edges"
            f"{f', of which the file has only {others:,}' * is_short}; header=True skips it, header=False confirms it"
        )


def _read_labelled(
    text: Text, layout: Layout, fields: dict[int, Field], declared: Declared, options: ReadOptions
) -> Graph:
    parse = _parser(layout, fields)
    if options.comments is None:
        parse = functools.partial(_parse_doubting_comments, layout, parse)
    numbering = EndNumbering([pa.large_string()] * (1 + layout.bipartite))
    weights = _read_blocks(text, parse, numbering.extend)
    sources, targets, row_ids, col_ids = numbering.finish(spelled_integers=True)
    declared.check_edges(len(sources))
    _confirm_first_row(layout, sources, targets, row_ids, col_ids)
    if options.relabel is None and _are_vertex_numbers(row_ids) and _are_vertex_numbers(col_ids):
        ends = [ids.to_numpy().astype(np.int32)[at] for ids, at in ((row_ids, sources), (col_ids, targets))]
        return _graph_of_numbers(ends + weights, layout, declared, options)
    return Graph.from_edges(sources, targets, *weights, row_ids=row_ids, col_ids=col_ids, device=options.device)


def _are_vertex_numbers(ids: pa.Array) -> bool:
    return pa.types.is_integer(ids.type) and len(ids) > 0 <= ids[0].as_py() <= ids[-1].as_py() < _MAX_QUOTED_VERTEX


def _confirm_first_row(layout: Layout, sources: Array, targets: Array, row_ids: pa.Array, col_ids: pa.Array) -> None:
    """Column names are words that occur nowhere else."""
    if layout.first_is is FirstRow.LIKELY_NAMES:
        names = [layout.first.cells[at] for at in layout.columns[:2]]
        if any(_has_label(ids, name) for ids in (row_ids, col_ids) for name in names):
            warn_of_first_row(layout.first, "column names")
    elif layout.first_is is FirstRow.LIKELY_EDGE:
        pairs = [(sources, sources[0]), (targets, targets[0])]
        if not layout.bipartite:
            pairs += [(sources, targets[0]), (targets, sources[0])]
        is_loop = not layout.bipartite and sources[0] == targets[0]
        if not is_loop and not any((ends[1:] == end).any() for ends, end in pairs):
            line = layout.first.line
            raise line.fault(f"{shown(line.text)} may be column names or an edge; {HEADER_ADVICE}")


def _has_label(ascending: pa.Array, label: str) -> bool:
    if pa.types.is_integer(ascending.type):
        return False
    at = bisect_left(ascending, label, key=lambda each: each.as_py())
    return at < len(ascending) and bool(ascending[at].as_py() == label)


def _parse_doubting_comments(layout: Layout, parse: _Parser, block: bytes) -> tuple[list[Any], int]:
    if b"#" in block or b"%" in block:
        for comment in re.finditer(rb"^[#%][^\s#%][^\r\n]*", block, re.MULTILINE):
            line = comment[0].decode(errors="replace")
            fits = line.endswith("}") if layout.has_dicts else len(layout.dialect.split(line)) == layout.width
            if fits and block.count(b'"', 0, comment.start()) % 2 == 0:
                advice = f"comments='' takes it for an edge, comments={line[0]!r} for a comment"
                number = len(block[: comment.start()].splitlines())
                raise BlockError(number, f"{shown(line)} may be a comment or an edge; {advice}")
    return parse(block)


def write(delimiter: str, with_header: bool, file: IO[bytes], graph: Graph) -> None:
    graph = graph.to("cpu")
    sources, vertices = graph._entry_rows(), graph.shape[0]
    row_ids, col_ids = (None if ids is None else _spelled(to_column(ids)) for ids in (graph.row_ids, graph.col_ids))
    is_source, is_target = np.zeros((2, vertices), bool)
    is_source[sources] = is_target[graph.indices] = True
    on_an_edge = is_source | is_target
    has_two_sides = row_ids is not None and col_ids is not None and not row_ids.equals(col_ids)
    if not (row_ids is col_ids is None or (is_source & is_target if has_two_sides else on_an_edge).all()):
        raise InputError("an edge list would lose the ids of isolated vertices; use Parquet")

    def ends_of(part: slice) -> list[Any]:
        return [take_ids(row_ids, sources[part]), take_ids(col_ids, graph.indices[part])]

    labels = [ids for ids in (row_ids, col_ids) if ids is not None and not pa.types.is_integer(ids.type)]
    quoted = bool(labels) and _need_quotes(labels, ends_of(slice(SAMPLE_LINES)), with_header)
    weights = [] if graph.weights is None else [real_weights(graph.weights, "edge list")]

    # Other programs expect no comment in a CSV file, so it has one only if vertices would be lost without.
    if not with_header or (vertices and not on_an_edge[-1]):
        file.write(f"# Nodes: {vertices} Edges: {graph.nnz}\n".encode())
    names = ["source", "target", "weight"] if with_header else ["# FromNodeId", "ToNodeId", "Weight"]
    file.write(delimiter.join(names[: 2 + len(weights)]).encode() + b"\n")
    for part in slices_of(graph.nnz):
        write_rows(file, ends_of(part) + [column[part] for column in weights], delimiter, quoted=quoted)


def _spelled(ids: pa.Array) -> pa.Array:
    return ids if pa.types.is_integer(ids.type) else ids.cast(pa.large_string())


def _need_quotes(labels: list[pa.Array], first_ends: list[Any], with_header: bool) -> bool:
    """Whether bare labels would be split, or taken for comments, column names or numbers. Refuses what quotes lose."""

    def any_label(pattern: str) -> bool:
        return any(pc.any(pc.match_substring_regex(each, pattern)).as_py() for each in labels)

    if any_label(r'^$|[\s\pZ\pC",;|#%]' + "|^(source|target)$" * with_header):
        if any_label(r"^$|\x00"):
            raise InputError("an edge list cannot hold an empty label, or one with a zero byte; use Parquet")
        return True
    cells = [str(cell) for ends in first_ends for cell in ends.tolist()]
    return 3 * sum(map(is_number, cells)) > len(cells) and any_label(r"[^0-9]|^0.|.{9}")
