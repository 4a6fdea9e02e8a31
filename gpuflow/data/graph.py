"""The graph type."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
import pyarrow as pa

from gpuflow.data import edge_table, interop, meshes
from gpuflow.data.arrow import looks_stripped, warn_of_lost_metadata
from gpuflow.data.canonical import simplified
from gpuflow.data.checks import as_array, check_integer, first_true, index_vector, integer_vector
from gpuflow.data.device import Device, device_of, resolve_device, to_device
from gpuflow.data.ids import MAX_VERTICES as MAX_VERTICES
from gpuflow.data.ids import Ids, as_ids
from gpuflow.data.value import Value, read_only
from gpuflow.errors import InputError
from gpuflow.kernels.graph.inspection import Inspection
from gpuflow.kernels.runtime.arrays import Array, backend, finish, is_cuda, namespace, offset_dtype


class Structure(NamedTuple):
    """Properties of a graph's pattern, which one pass over its entries finds."""

    canonical: bool
    """Every row strictly ascends, so there are no duplicates either."""
    loop_free: bool
    self_transpose: bool
    """The graph is canonical, and its pattern is symmetric."""
    mirrored: bool = False
    """The graph is not canonical, but each entry has as many copies as its mirror image."""
    short_rows: bool = False
    """The graph is not canonical, but `sort_short_rows` can sort it."""

    @classmethod
    def of(cls, found: Inspection, shape: tuple[int, int]) -> Self:
        canonical, mirrored = found.ascending, found.mirrored and shape[0] == shape[1]
        if canonical:
            return cls(True, found.loop_free, mirrored)
        return cls(False, found.loop_free, False, mirrored=mirrored, short_rows=found.short_rows)


@dataclass(frozen=True, eq=False, repr=False)
class Graph(Value):
    """A directed graph, or the pattern and values of a sparse matrix, in compressed sparse rows.

    Row `r` has the columns `indices[indptr[r]:indptr[r + 1]]`. Entries may be unsorted or repeated, and the shape
    may be rectangular. A graph is checked once, when it is built, and must not change afterwards: it shares memory
    with the arrays that it was built from where it can.
    """

    shape: tuple[int, int]
    indptr: Array
    """Row offsets: int32, or int64 from 2**31 entries on."""
    indices: Array
    """The int32 column of each entry."""
    _: KW_ONLY
    weights: Array | None = None
    vertex_weights: Array | None = None
    """One value, or one row of values, for each row."""
    row_ids: Ids = None
    """The user's name for each row, which results carry into their tables. None where it is the row's number."""
    col_ids: Ids = None

    _portable_caches = ("_known_structure",)

    def __post_init__(self) -> None:
        device = device_of(self.indices)
        rows, cols = shape = _checked_shape(self.shape)
        pattern = _checked_pattern(self.indptr, self.indices, shape, device)
        row_ids = as_ids(self.row_ids, "row_ids", rows, device)
        same_ids = self.col_ids is self.row_ids and rows == cols
        checked = {
            "shape": shape,
            **pattern,
            "weights": _checked_weights(self.weights, "weights", len(pattern["indices"]), device),
            "vertex_weights": _checked_weights(self.vertex_weights, "vertex_weights", rows, device, max_dims=2),
            "row_ids": row_ids,
            "col_ids": row_ids if same_ids else as_ids(self.col_ids, "col_ids", cols, device),
        }
        self.__setstate__(checked)

    @classmethod
    def from_csr(
        cls,
        indptr: Any,
        indices: Any,
        weights: Any = None,
        *,
        shape: tuple[int, int] | None = None,
        vertex_weights: Any = None,
        row_ids: Any = None,
        col_ids: Any = None,
        device: str | None = None,
    ) -> Self:
        """A graph from row offsets and column indices. It is square unless `shape` says otherwise."""
        target = resolve_device(device)
        indptr = integer_vector(indptr, "indptr", target)
        return cls(
            (max(len(indptr) - 1, 0),) * 2 if shape is None else shape,
            indptr,
            integer_vector(indices, "indices", target),
            weights=weights,
            vertex_weights=vertex_weights,
            row_ids=row_ids,
            col_ids=col_ids,
        )

    @classmethod
    def from_edges(
        cls,
        sources: Any,
        targets: Any,
        weights: Any = None,
        *,
        shape: tuple[int, int] | None = None,
        vertex_weights: Any = None,
        row_ids: Any = None,
        col_ids: Any = None,
        device: str | None = None,
    ) -> Self:
        """A graph with one entry for each directed edge, in the given order within each row.

        Without `shape` it has as many vertices as ids, or else it is square and just large enough.

        The ends are vertex numbers, or text labels. Labels are looked up in `row_ids` (and `col_ids`) if these are
        given. Otherwise they are numbered in ascending order, and become the ids.
        """
        target = resolve_device(device)
        if labeled := edge_table.from_labels(sources, targets, row_ids, col_ids):
            if vertex_weights is not None and row_ids is None:
                raise InputError("the ends are text labels, so row_ids must say whose the vertex_weights are")
            return cls.from_edges(**labeled, weights=weights, shape=shape, vertex_weights=vertex_weights, device=target)
        if shape is None and row_ids is not None:
            shape = len(row_ids), len(row_ids if col_ids is None else col_ids)
        limits = (MAX_VERTICES, MAX_VERTICES) if shape is None else _checked_shape(shape)
        sources = index_vector(sources, "sources", limits[0], target)
        targets = index_vector(targets, "targets", limits[1], target)
        if len(sources) != len(targets):
            raise InputError(f"there are {len(sources):,} sources but {len(targets):,} targets")
        if shape is None:
            limits = (max(int(sources.max()), int(targets.max())) + 1 if len(sources) else 0,) * 2
        columns = (
            [targets] if weights is None else [targets, _checked_weights(weights, "weights", len(sources), target)]
        )
        return cls.from_csr(
            *backend("graph", sources).group_by_row(sources, limits[0], *columns),
            shape=limits,
            vertex_weights=vertex_weights,
            row_ids=row_ids,
            col_ids=col_ids,
            device=target,
        )

    @classmethod
    def from_cells(
        cls, cells: Any, *, dual: bool = False, common: int = 1, nodes: int | None = None, device: str | None = None
    ) -> Self:
        """The simple graph of a mesh's nodes, with an edge between any two of one cell.

        `cells` has the node numbers of each cell: a matrix, lists of any lengths, or several matrices such as meshio's
        `mesh.cells`. `nodes` is their count, if the last ones are in no cell. With `dual` the vertices are the cells,
        with an edge between two that share at least `common` nodes: 2 for the sides of triangles, 3 for tetrahedra.
        """
        offsets, members = meshes.flattened(cells, resolve_device(device))
        if nodes is None:
            nodes = min(max(int(members.max()) + 1, 0), MAX_VERTICES) if len(members) else 0
        members = index_vector(
            members, "the cells' nodes", check_integer("nodes", nodes, 0, MAX_VERTICES), device_of(members)
        )
        incidence = cls.from_csr(offsets, members, shape=(len(offsets) - 1, nodes), device=device)
        return meshes.adjacency(incidence, dual, common)

    @classmethod
    def from_scipy(cls, matrix: Any, *, row_ids: Any = None, col_ids: Any = None, device: str | None = None) -> Self:
        """A graph with the stored entries of a sparse matrix of SciPy or CuPy, zeros and duplicates included.

        It shares the arrays of a CSR matrix in canonical format, which must then not be changed.
        """
        if not hasattr(matrix, "tocoo"):
            raise InputError(f"from_scipy needs a sparse matrix, not {type(matrix).__name__}")
        if len(matrix.shape) != 2:
            raise InputError(f"a graph needs a sparse matrix with two dimensions, but the shape is {matrix.shape}")
        options = {"shape": matrix.shape, "row_ids": row_ids, "col_ids": col_ids, "device": device}
        if matrix.format != "csr":
            edges = matrix.tocoo()
            return cls.from_edges(edges.row, edges.col, edges.data, **options)
        graph = cls.from_csr(matrix.indptr, matrix.indices, matrix.data, **options)
        # The library may sort and merge its arrays in place at any time. Query its format only after validation.
        if graph.device == device_of(matrix.data) and not matrix.has_canonical_format:
            return graph._with(**{name: getattr(graph, name).copy() for name in ("indptr", "indices", "weights")})
        return graph

    from_cupy = from_scipy

    def to_scipy(self, *, copy: bool = False) -> Any:
        """A `scipy.sparse.csr_array` of the same entries. Those of a graph without weights are 1.

        It shares the read-only arrays of a host graph whose rows strictly ascend. With `copy` it may be changed.
        """
        return interop.to_scipy(self, copy)

    def to_cupy(self, *, copy: bool = False) -> Any:
        """A `cupyx.scipy.sparse.csr_matrix` of the same entries. CuPy needs integer weights to become float64.

        It shares the arrays of a GPU graph whose rows strictly ascend. Only with `copy` may it be changed.
        """
        return interop.to_cupy(self, copy)

    @classmethod
    def from_torch(cls, tensor: Any, *, device: str | None = None) -> Self:
        """A graph with the entries of a sparse tensor. It shares a CSR tensor's values and int32 indices."""
        return cls.from_csr(**interop.from_torch(tensor), device=device)

    def to_torch(self, *, copy: bool = False) -> Any:
        """A sparse CSR tensor on the graph's device. torch needs the entries to be merged as `simplify` does.

        It shares the arrays of a graph whose rows strictly ascend. Only with `copy` may it be changed.
        """
        return interop.to_torch(self, copy)

    @classmethod
    def from_networkx(cls, graph: Any, *, weight: str | None = "weight", device: str | None = None) -> Self:
        """A graph with the nodes as ids, and the attribute `weight` of edges and of nodes as weights.

        An undirected edge gives an entry in each direction. Nodes that are not all integers become text.
        """
        return cls.from_edges(**interop.from_networkx(graph, weight), device=device)

    def to_networkx(self, *, directed: bool = True) -> Any:
        """A `DiGraph`, or a `MultiDiGraph` if entries repeat. Unless `directed`, a `Graph` with repeats merged."""
        return interop.to_networkx(self, directed)

    @classmethod
    def from_arrow(
        cls,
        table: pa.Table,
        *,
        columns: edge_table.Columns | None = None,
        relabel: bool | None = None,
        bipartite: bool | None = None,
        shape: tuple[int, int] | None = None,
        device: str | None = None,
    ) -> Self:
        """The inverse of `to_arrow`. It takes any other table or frame of edges too, with the options of `read_graph`.

        `shape` is for a table of vertex numbers whose metadata does not tell it.
        """
        edges = edge_table.read(table, columns, relabel if shape is None else bool(relabel), bipartite)
        if all(each is None for each in (shape, columns, relabel, bipartite)) and looks_stripped(
            table, "source", "target"
        ):
            warn_of_lost_metadata(f"the graph gets the shape {edges['shape']}, unless shape= says otherwise")
        return cls.from_edges(**edges | ({} if shape is None else {"shape": shape}), device=device)

    def to_arrow(self) -> pa.Table:
        """One row for each entry: `source`, `target` and, if there are weights, `weight`."""
        return edge_table.write(self)

    @property
    def nnz(self) -> int:
        """The number of stored entries."""
        return len(self.indices)

    def summary(self) -> dict[str, Any]:
        return {"rows": self.shape[0], "cols": self.shape[1], "entries": self.nnz}

    def _entry_rows(self) -> Array:
        return backend("graph", self.indptr).entry_rows(self.indptr, self.nnz)

    def _structure(self) -> Structure:
        """Found when a GPU checks the graph, or else on first use."""
        if "_known_structure" not in self.__dict__:
            found = backend("graph", self.indptr).inspect(self.indptr, self.indices, self.shape[1])
            self.__dict__["_known_structure"] = Structure.of(found, self.shape)
        structure: Structure = self.__dict__["_known_structure"]
        return structure

    def _columns(self) -> tuple[Array, Array]:
        """The offsets and indices of the transposed pattern. Computed on first use, and cached."""
        if "_known_columns" not in self.__dict__:
            if self._structure().self_transpose:
                return self.indptr, self.indices
            grouped = backend("graph", self.indptr).group_by_row(self.indices, self.shape[1], self._entry_rows())
            self.__dict__["_known_columns"] = _complete(*grouped)
        columns: tuple[Array, Array] = self.__dict__["_known_columns"]
        return columns

    def _undirected(self) -> tuple[Array, Array]:
        """The offsets and indices of the simple undirected graph beneath a square one. Cached like `_columns`."""
        if "_known_undirected" not in self.__dict__:
            known = self._structure()
            if known.self_transpose and known.loop_free:
                return self.indptr, self.indices
            simple = simplified(self._with(weights=None, _known_structure=known), symmetric=True, drop_loops=True)
            self.__dict__["_known_undirected"] = _complete(simple.indptr, simple.indices)
        pattern: tuple[Array, Array] = self.__dict__["_known_undirected"]
        return pattern

    def _with(self, **changes: Any) -> Self:
        """Copy this graph with some fields replaced. Skips validation, and drops all that is cached."""
        return self._assemble(**{name: getattr(self, name) for name in self.__dataclass_fields__} | changes)


@runtime_checkable
class SparseMatrix(Protocol):
    """A sparse matrix or array of SciPy or CuPy."""

    def tocoo(self) -> Any: ...


GraphLike = Graph | SparseMatrix


def as_graph(graph: GraphLike) -> Graph:
    """A graph stage's argument as a `Graph`, on the device that it is on."""
    if isinstance(graph, Graph):
        return graph
    return Graph.from_scipy(graph, device=device_of(getattr(graph, "data", None)))


def _checked_shape(shape: Any) -> tuple[int, int]:
    if not isinstance(shape, tuple | list) or len(shape) != 2:
        raise InputError(f"shape is {shape!r}; it must be (rows, columns)")
    rows = check_integer("the number of rows", shape[0], 0, MAX_VERTICES)
    return rows, check_integer("the number of columns", shape[1], 0, MAX_VERTICES)


def _complete(*arrays: Array) -> tuple[Array, ...]:
    """Arrays that are fit to cache: read-only, and finished, since another stream may be next to read them."""
    if is_cuda(arrays[0]):
        finish(namespace(arrays[0]).cuda.get_current_stream())
    return tuple(map(read_only, arrays))


def _checked_pattern(indptr: Any, indices: Any, shape: tuple[int, int], device: Device) -> dict[str, Any]:
    """The fields `indptr` and `indices`. On a GPU one kernel checks both, and finds their structure on the way."""
    indices, indptr = integer_vector(indices, "indices", device), integer_vector(indptr, "indptr", device)
    if device == "cuda" and len(indptr) == shape[0] + 1 and indptr.itemsize >= 4 and indices.itemsize == 4:
        offsets, columns = (x if x.dtype.kind == "i" else x.view(f"i{x.itemsize}") for x in (indptr, indices))
        if (found := backend("graph", columns).inspect(offsets, columns, shape[1])).valid:
            offsets = offsets.astype(offset_dtype(len(columns)), copy=False)
            return {"indptr": offsets, "indices": columns, "_known_structure": Structure.of(found, shape)}
    indices = index_vector(indices, "indices", shape[1], device)
    return {"indptr": _checked_offsets(indptr, shape[0], len(indices), device), "indices": indices}


def _checked_offsets(values: Any, rows: int, entries: int, device: Device) -> Array:
    indptr = integer_vector(values, "indptr", device)
    if len(indptr) != rows + 1:
        raise InputError(f"{rows:,} rows need {rows + 1:,} offsets, but there are {len(indptr):,}")
    falls = indptr[1:] < indptr[:-1]
    if falls.any():
        row = first_true(falls)
        raise InputError(f"the offsets fall from {int(indptr[row]):,} to {int(indptr[row + 1]):,} at row {row:,}")
    first, last = int(indptr[0]), int(indptr[-1])
    if (first, last) != (0, entries):
        raise InputError(f"the offsets run from {first:,} to {last:,}, but must run from 0 to the {entries:,} entries")
    return indptr.astype(offset_dtype(entries), copy=False)


def _checked_weights(values: Any, name: str, count: int, device: Device, max_dims: int = 1) -> Array | None:
    if values is None:
        return None
    weights = as_array(values, name)
    if weights.dtype.kind not in "biufc" or weights.dtype.char in "gG":
        raise InputError(f"{name} must be numbers of at most 64 bits, not {weights.dtype}")
    if not 1 <= weights.ndim <= max_dims or len(weights) != count:
        raise InputError(f"{name} has shape {weights.shape}, but {count:,} values are needed")
    weights = to_device(weights, device)
    # numba has no half-precision type, and widening loses nothing.
    return namespace(weights).ascontiguousarray(weights, np.float32 if weights.dtype == np.float16 else None)
