"""The `.graph` format of METIS, Chaco and the 10th DIMACS Challenge.

After the header `vertices edges [fmt [ncon]]`, line `i` is `[size] [vertex weights] neighbor [edge weight] ...` for
vertex `i`, counted from 1. An empty line is an isolated vertex. The digits of `fmt` say which parts are there.
"""

import functools
import re
from dataclasses import dataclass
from itertools import pairwise
from typing import IO

import numpy as np
import pyarrow as pa

from gpuflow.data.builders import GrowingArray
from gpuflow.data.canonical import transposed
from gpuflow.data.checks import first_true
from gpuflow.data.graph import MAX_VERTICES, Graph
from gpuflow.errors import InputError, warn_of_input
from gpuflow.formats.graphs.edges import ReadOptions, check_undirected, integer_weights, slices_of
from gpuflow.formats.text.blocks import Line, Text
from gpuflow.formats.text.delimited import Dialect, parse_ragged_block, write_rows
from gpuflow.formats.text.fields import Field
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array
from gpuflow.kernels.runtime.late import late_import

pc = late_import("pyarrow.compute")

_DIALECT = Dialect(comments="%#")
_EXPECTED_HEADER = "the header 'VERTICES EDGES [FMT [NCON]]'"


@dataclass(frozen=True)
class _Header:
    line: Line
    vertices: int
    edges: int
    has_sizes: bool
    weights_per_vertex: int
    numbers_per_edge: int


@dataclass(frozen=True)
class _Body:
    numbers: Array
    offsets: Array
    """Where each vertex starts in `numbers`."""
    is_vertex: Array
    """For each line after the header, whether it is no comment."""
    header: _Header

    def fault(self, vertex: int, message: str) -> InputError:
        lines = np.append(np.flatnonzero(self.is_vertex), len(self.is_vertex))
        return InputError(f"line {self.header.line.number + 1 + lines[vertex]}: {message}")


def read(text: Text, options: ReadOptions) -> Graph:
    header = _read_header(text)
    body = _read_body(text, header, options.weight_field("a number"))
    numbers, vertices, step = body.numbers, header.vertices, header.numbers_per_edge
    # In the DIMACS Challenge, the hundreds digit adds no column and says that the header counts entries.
    counts_entries = header.has_sizes and len(numbers) == vertices * header.weights_per_vertex + header.edges * step
    leading = header.weights_per_vertex + (header.has_sizes and not counts_entries)

    lengths = np.diff(body.offsets)
    if (misfit := (lengths < leading) | ((lengths - leading) % step != 0)).any():
        vertex = first_true(misfit)
        parts = [f"{leading} for the vertex"] * (leading > 0) + [f"{step} for each neighbor"]
        raise body.fault(vertex, f"found {lengths[vertex]} numbers, but expected {' and '.join(parts)}")
    indptr = (body.offsets - leading * np.arange(vertices + 1)) // step
    if not counts_entries and indptr[-1] != 2 * header.edges:
        advice = "; a header that counts entries must end with 100" if indptr[-1] == header.edges else ""
        raise header.line.fault(
            f"the header promises {header.edges:,} edges, which are {2 * header.edges:,} neighbors, "
            f"but the file lists {indptr[-1]:,}{advice}"
        )

    vertex_weights = None
    if leading and vertices:
        of_vertices = body.offsets[:-1, None] + np.arange(leading)
        if header.weights_per_vertex:
            vertex_weights = _widened(numbers[of_vertices[:, -header.weights_per_vertex :]])
            vertex_weights = vertex_weights[:, 0] if header.weights_per_vertex == 1 else vertex_weights
        numbers = np.delete(numbers, of_vertices.reshape(-1))
    weights = _widened(numbers[1::2]) if step == 2 else None
    indices = _neighbors(numbers[::step], indptr, body)
    return Graph.from_csr(indptr, indices, weights, vertex_weights=vertex_weights, device=options.device)


def _read_header(text: Text) -> _Header:
    line = text.take(_EXPECTED_HEADER, _DIALECT.comments)
    words = line.text.split()
    if not 2 <= len(words) <= 4:
        raise line.unexpected(_EXPECTED_HEADER)
    vertices, edges = line.read_count(words[0], "vertices", MAX_VERTICES), line.read_count(words[1], "edges")
    if len(words) > 2 and not re.fullmatch("0*[01]{1,3}", words[2]):
        raise line.unexpected("a header whose third number is up to three digits 0 or 1")
    sizes, vertex_weights, edge_weights = (digit == "1" for digit in "".join(words[2:3]).zfill(3)[-3:])
    per_vertex = line.read_count(words[3], "weights per vertex", INT32_MAX) if len(words) > 3 else 0
    if per_vertex and not vertex_weights:
        raise line.fault(f"there are {per_vertex} weights per vertex, but the format {words[2]} has no tens digit")
    return _Header(line, vertices, edges, sizes, per_vertex or int(vertex_weights), 1 + edge_weights)


def _read_body(text: Text, header: _Header, field: Field) -> _Body:
    numbers, all_counts = GrowingArray(np.int32), GrowingArray(np.int32)
    for values, counts in text.map_blocks(functools.partial(_parse_block, field)):
        numbers.extend(values)
        all_counts.extend(counts)
    counts = all_counts.finish()
    is_vertex = counts >= 0
    # Without its final newline, a file whose last vertex is isolated is one line short.
    counts = np.append(counts[is_vertex], np.int32(0))
    if len(counts) < header.vertices:
        header.line.check_count(header.vertices, len(counts) - 1, "vertices")
    offsets = np.zeros(header.vertices + 1, np.int64)
    np.cumsum(counts[: header.vertices], out=offsets[1:])
    body = _Body(numbers.finish(), offsets, is_vertex, header)
    if (surplus := counts[header.vertices :] > 0).any():
        message = f"expected the end of the file after the {header.vertices:,} vertices that the header promises"
        raise body.fault(header.vertices + first_true(surplus), f"{message}; an empty line counts as a vertex")
    return body


def _parse_block(field: Field, block: bytes) -> tuple[tuple[Array, Array], int]:
    (values, counts), lines = parse_ragged_block(_DIALECT, field, block)
    if values.dtype.kind != "f" and values.min(initial=0) >= -INT32_MAX and values.max(initial=0) <= INT32_MAX:
        values = values.astype(np.int32)
    return (values, counts), lines


def _widened(weights: Array) -> Array:
    return weights.astype(np.int64 if weights.dtype == np.int32 else weights.dtype)


def _neighbors(numbers: Array, indptr: Array, body: _Body) -> Array:
    vertices = body.header.vertices
    if len(numbers) and (numbers.dtype.kind == "f" or numbers.min() < 1 or numbers.max() > vertices):
        bad = ~((numbers >= 1) & (numbers <= vertices) & (numbers == numbers.round()))
        if bad.any():
            entry = first_true(bad)
            vertex = int(np.searchsorted(indptr, entry, "right")) - 1
            raise body.fault(vertex, f"expected a neighbor from 1 to {vertices:,}, but found {numbers[entry]}")
    indices = np.ascontiguousarray(numbers, np.int32)
    indices -= 1
    return indices


def write(file: IO[bytes], graph: Graph) -> None:
    graph = graph.to("cpu")
    if not graph._structure().loop_free:
        raise InputError("METIS files hold no loops; simplify(graph, drop_loops=True) removes them")
    weights = None if graph.weights is None else integer_weights(graph.weights, "METIS")
    check_undirected(graph, "METIS", with_weights=True)
    per_vertex = []
    if graph.vertex_weights is not None:
        per_vertex = list(np.atleast_2d(integer_weights(graph.vertex_weights, "METIS").T))
    _check_metis_accepts(graph, weights, per_vertex)
    header = f"{graph.shape[0]} {graph.nnz // 2}"
    if per_vertex or weights is not None:
        header += f" 0{bool(per_vertex):d}{weights is not None:d}" + f" {len(per_vertex)}" * (len(per_vertex) > 1)
    file.write(f"{header}\n".encode())

    first_rows = np.searchsorted(graph.indptr, [part.start for part in slices_of(graph.nnz)])
    for first, end in pairwise(np.unique([0, *first_rows, graph.shape[0]])):
        offsets = graph.indptr[first : end + 1]
        part = slice(offsets[0], offsets[-1])
        neighbors = _spelled([graph.indices[part] + 1] + ([] if weights is None else [weights[part]]))
        lines = pc.binary_join(pa.ListArray.from_arrays((offsets - offsets[0]).astype(np.int32), neighbors), " ")
        if per_vertex:
            lines = pc.ascii_rtrim_whitespace(_spelled([*(column[first:end] for column in per_vertex), lines]))
        write_rows(file, [lines], ",")


def _check_metis_accepts(graph: Graph, weights: Array | None, per_vertex: list[Array]) -> None:
    """Refuse what the format forbids. Warn of what only METIS itself cannot read, unlike Chaco and `read`."""
    if not graph._structure().canonical:
        ordered = transposed(graph._with(weights=None))
        rows = ordered._entry_rows()
        if ((ordered.indices[1:] == ordered.indices[:-1]) & (rows[1:] == rows[:-1])).any():
            raise InputError("METIS files hold no repeated edges; simplify(graph) merges them")
    if weights is not None and (weights <= 0).any():
        at = first_true(weights <= 0)
        advice = "; simplify(graph, drop_zeros=True) removes zeros" * bool(weights[at] == 0)
        raise InputError(f"METIS files hold positive edge weights, but weight {at} is {weights[at]}{advice}")
    if any(column.min(initial=0) < 0 for column in per_vertex):
        raise InputError("METIS files hold no negative vertex weights")
    if not graph.nnz:
        warn_of_input("METIS itself refuses a graph without edges")
    if any(int(column.max(initial=0)) > INT32_MAX for column in (*per_vertex, *([] if weights is None else [weights]))):
        warn_of_input(f"METIS reads weights above {INT32_MAX:,} only if it is built with 64-bit integers")


def _spelled(columns: list[Array]) -> pa.Array:
    """The values of each row of `columns`, with blanks between them."""
    return pc.binary_join_element_wise(*(pc.cast(column, pa.string()) for column in columns), " ")
