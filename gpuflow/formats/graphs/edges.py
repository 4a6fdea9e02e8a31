"""What the readers and writers of graph files share."""

import functools
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from gpuflow.data.canonical import transposed
from gpuflow.data.checks import first_true
from gpuflow.data.device import Device, resolve_device, to_device
from gpuflow.data.edge_columns import Columns
from gpuflow.data.graph import Graph
from gpuflow.errors import InputError
from gpuflow.formats.text.delimited import check_dialect_options, write_rows
from gpuflow.formats.text.fields import Field, Integers, Numbers, Reals
from gpuflow.kernels.runtime.arrays import Array, backend, namespace

_WRITE_ROWS = 1 << 20
_FEW = 1 << 16
_PART_ENTRIES = 1 << 22


class ReadOptions(NamedTuple):
    """The options of `read_graph`."""

    device: Device
    weight_dtype: np.dtype[Any] | None = None
    relabel: bool | None = None
    columns: Columns | None = None
    header: bool | None = None
    delimiter: str | None = None
    comments: str | None = None
    decimal: str = "."
    bipartite: bool | None = None

    @classmethod
    def checked(cls, device: str | None = None, weight_dtype: Any = None, **for_edge_lists: Any) -> Self:
        """The options as a user gave them."""
        options = cls(resolve_device(device), _checked_dtype(weight_dtype), **for_edge_lists)
        check_dialect_options(options.delimiter, options.comments, options.decimal)
        return options

    def weight_field(self, expected: str = "a weight", advice: str = "") -> Field:
        if self.weight_dtype is not None and self.weight_dtype.kind in "fc":
            return Reals(expected, advice=advice)
        if self.weight_dtype is not None and self.weight_dtype.name == "uint64":
            return Integers(expected, 0, 2**64 - 1, advice=advice)
        return Numbers(expected, advice=advice)


def _checked_dtype(weight_dtype: Any) -> np.dtype[Any] | None:
    if weight_dtype is None:
        return None
    try:
        dtype: np.dtype[Any] = np.dtype(weight_dtype)
    except (TypeError, ValueError) as error:
        raise InputError(f"weight_dtype: {error}") from None
    if dtype.kind not in "biufc":
        raise InputError(f"weight_dtype must be a type of number, not {dtype}")
    return dtype


def graph_of(
    columns: list[Array], shape: tuple[int, int], device: Device, mirror: Callable[[Array], Array] | None = None
) -> Graph:
    """The graph of the checked sources, targets and perhaps weights in `columns`, which is emptied to free them early.

    With `mirror`, each entry off the diagonal also stands for its reverse, whose weight is `mirror(weight)`.
    """
    for at in range(len(columns)):
        columns[at] = to_device(columns[at], device)
    if device == "cuda" and len(columns[0]) > _PART_ENTRIES and (mirror or (columns[0][:-1] > columns[0][1:]).any()):
        parts, most = functools.partial(_parts_of, columns, mirror), len(columns[0]) * (2 if mirror else 1)
        grouped = backend("graph", columns[0]).group_parts_by_row(parts, shape[0], most)
        columns.clear()
        return Graph.from_csr(*grouped, shape=shape, device=device)
    if mirror:
        join, stored, off_diagonal = namespace(columns[0]).concatenate, len(columns[0]), columns[0] != columns[1]
        columns[0] = join([columns[0], columns[1][off_diagonal]])
        columns[1] = join([columns[1], columns[0][:stored][off_diagonal]])
        columns[2:] = [join([weights, mirror(weights[off_diagonal])]) for weights in columns[2:]]
        del off_diagonal
    sources, *entries = columns
    is_sorted = (sources[:-1] <= sources[1:]).all()
    if device == "cpu" and max(len(sources), shape[0]) < _FEW:
        # NumPy spares a process that reads only small files from loading numba. It sorts 16-bit keys by radix.
        order = slice(None) if is_sorted else np.argsort(sources.astype(np.uint16), kind="stable")
        indptr = np.zeros(shape[0] + 1, np.int32)
        np.cumsum(np.bincount(sources, minlength=shape[0]), out=indptr[1:])
        graph = Graph.from_csr(indptr, *(column[order] for column in entries), shape=shape, device=device)
    elif is_sorted:
        indptr = backend("graph", sources).offsets_of_sorted(sources, shape[0])
        graph = Graph.from_csr(indptr, *entries, shape=shape, device=device)
    else:
        graph = Graph.from_edges(*columns, shape=shape, device=device)
    columns.clear()
    return graph


def _parts_of(columns: list[Array], mirror: Callable[[Array], Array] | None) -> Iterator[list[Array]]:
    """The entries in parts, and after them their mirror images."""
    starts = range(0, len(columns[0]), _PART_ENTRIES)
    parts = [[column[start : start + _PART_ENTRIES] for column in columns] for start in starts]
    yield from parts
    for sources, targets, *weights in parts if mirror else ():
        assert mirror
        kept = namespace(sources).flatnonzero(sources != targets)
        yield [targets[kept], sources[kept], *(mirror(each[kept]) for each in weights)]


def unchanged(weights: Array) -> Array:
    return weights


def exactly(values: Array, dtype: Any, demand: str) -> Array:
    """`values` as integers of `dtype`. The error for one that would change starts with `demand`."""
    if values.dtype == dtype:
        return values
    with np.errstate(invalid="ignore"):
        converted = values.real.astype(dtype)
    changed = converted != values
    if values.dtype.kind in "fc" and np.dtype(dtype).kind != "b":  # A cast may saturate, to a value that rounds back.
        changed |= values.real >= float(np.iinfo(dtype).max + 1)
    if changed.any():
        at = first_true(changed.reshape(-1))
        raise InputError(f"{demand}, but weight {at} is {values.reshape(-1)[at]}")
    return converted


def integer_weights(weights: Array, format_name: str) -> Array:
    demand = f"{format_name} files hold integer weights (Matrix Market and Parquet hold any)"
    return weights if weights.dtype.kind in "iu" else exactly(weights, np.int64, demand)


def real_weights(weights: Array, format_name: str) -> Array:
    """`weights` in a type whose text gives back the same values."""
    if weights.dtype.kind == "c":
        raise InputError(f"{format_name} files hold no complex weights; use Matrix Market or Parquet")
    return weights.astype({"f": np.float64, "b": np.uint8}.get(weights.dtype.kind, weights.dtype), copy=False)


def check_undirected(graph: Graph, format_name: str, *, with_weights: bool = False) -> None:
    """Refuse a host graph whose entries do not come in pairs of opposite direction."""
    if graph.weights is None or not with_weights:
        if graph._structure().self_transpose:
            return
        graph = graph._with(weights=None)
    reverse = transposed(graph)
    forward = transposed(reverse)
    if not (np.array_equal(forward.indptr, reverse.indptr) and np.array_equal(forward.indices, reverse.indices)):
        raise InputError(
            f"{format_name} files hold undirected graphs, but some edge has no reverse; "
            "simplify(graph, symmetric=True) adds those"
        )
    if forward.weights is not None and (forward.weights != reverse.weights).any():
        raise InputError(f"{format_name} files hold undirected graphs, but some edge and its reverse differ in weight")


def slices_of(count: int) -> Iterator[slice]:
    return (slice(start, start + _WRITE_ROWS) for start in range(0, count, _WRITE_ROWS))


def write_edges(file: IO[bytes], columns: list[Array], *, base: int = 0, letter: str = "") -> None:
    """Write a line for each source, target and perhaps weight, with vertices counted from `base`."""
    for part in slices_of(len(columns[0])):
        sources, targets, *weights = (column[part] for column in columns)
        letters = [pa.repeat(letter, len(sources))] if letter else []
        write_rows(file, [*letters, sources + base, targets + base, *weights])
