"""Matrix Market `.mtx` files, in both layouts and with every field and symmetry."""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO

import numpy as np

from gpuflow.data.checks import first_true
from gpuflow.data.graph import MAX_VERTICES, Graph
from gpuflow.errors import InputError
from gpuflow.formats.delimited import Dialect, gather, parse_block
from gpuflow.formats.edges import ReadOptions, graph_of, unchanged
from gpuflow.formats.fields import Field, Integers, Reals
from gpuflow.formats.text import Line, Text
from gpuflow.kernels.arrays import Array

BANNER = "%%matrixmarket"
_DIALECT = Dialect(comments="%")
_VALUES: dict[str, list[Field]] = {
    "pattern": [],
    "integer": [Integers("an integer", -(2**63), 2**63 - 1)],
    "unsigned-integer": [Integers("an integer", 0, 2**64 - 1)],
    "real": [Reals("a real number")],
    "double": [Reals("a real number")],
    "complex": [Reals("a real part"), Reals("an imaginary part")],
}
_MIRRORS: dict[str, Callable[[Array], Array] | None] = {
    "general": None,
    "symmetric": unchanged,
    "skew-symmetric": operator.neg,
    "hermitian": operator.methodcaller("conj"),
}


@dataclass(frozen=True)
class _Header:
    sizes: Line
    dense: bool
    field: str
    symmetry: str
    shape: tuple[int, int]
    entries: int


def read(text: Text, options: ReadOptions) -> Graph:
    header = _read_header(text)
    columns = _read_body(text, header)
    if header.field == "complex":
        columns[-2:] = [np.stack(columns[-2:], axis=1).view(np.complex128).reshape(-1)]
    if header.dense:
        columns[:0] = _dense_positions(header)
    if header.symmetry == "skew-symmetric" and header.field == "integer" and (columns[2] == -(2**63)).any():
        raise InputError(f"the negative of value {first_true(columns[2] == -(2**63)) + 1} does not fit int64")
    return graph_of(columns, header.shape, options.device, _MIRRORS[header.symmetry])


def _read_header(text: Text) -> _Header:
    expected = "the banner '%%MatrixMarket matrix LAYOUT FIELD SYMMETRY'"
    banner = text.take(expected)
    words = banner.text.lower().split()
    if len(words) != 5 or words[:2] != [BANNER, "matrix"]:
        raise banner.unexpected(expected)
    layout, field, symmetry = words[2:]
    for word, choices in ((layout, ("coordinate", "array")), (field, _VALUES), (symmetry, _MIRRORS)):
        if word not in choices:
            raise banner.fault(f"expected one of {', '.join(choices)}, but found {word!r}")
    dense, skew = layout == "array", symmetry == "skew-symmetric"
    if (field == "pattern" and (dense or skew)) or (field == "unsigned-integer" and skew):
        raise banner.fault(f"the field {field} does not go with {layout} {symmetry}")

    expected = "the sizes 'ROWS COLUMNS'" if dense else "the sizes 'ROWS COLUMNS ENTRIES'"
    sizes = text.take(expected, _DIALECT.comments)
    words = sizes.text.split()
    if len(words) != 3 - dense:
        raise sizes.unexpected(expected)
    rows, cols = sizes.read_count(words[0], "rows", MAX_VERTICES), sizes.read_count(words[1], "columns", MAX_VERTICES)
    if symmetry != "general" and rows != cols:
        raise sizes.unexpected(f"as many rows as columns in a {symmetry} matrix")
    if dense:
        entries = rows * cols if symmetry == "general" else rows * (rows - 1 if skew else rows + 1) // 2
    else:
        entries = sizes.read_count(words[2], "entries")
    return _Header(sizes, dense, field, symmetry, (rows, cols), entries)


def _read_body(text: Text, header: _Header) -> list[Array]:
    position = [Integers("a row", 1, header.shape[0], base=1), Integers("a column", 1, header.shape[1], base=1)]
    fields = dict(enumerate([*([] if header.dense else position), *_VALUES[header.field]]))
    columns = gather(text.map_blocks(functools.partial(parse_block, _DIALECT, len(fields), fields)), fields)
    header.sizes.check_count(header.entries, len(columns[0]), "entries")
    return columns


def _dense_positions(header: _Header) -> list[Array]:
    """The row and the column of each value in the array layout, which goes column by column."""
    if header.symmetry == "general":
        cols, rows = np.divmod(np.arange(header.entries), max(header.shape[0], 1))
    else:
        cols, rows = np.triu_indices(header.shape[0], header.symmetry == "skew-symmetric")
    return [rows.astype(np.int32), cols.astype(np.int32)]


def write(file: IO[bytes], graph: Graph) -> None:
    from scipy.io import mmwrite
    from scipy.sparse import coo_array

    graph = graph.to("cpu")
    if graph.weights is None:
        field, values = "pattern", np.ones(graph.nnz)
    elif graph.weights.dtype.kind in "fc":
        field = "real" if graph.weights.dtype.kind == "f" else "complex"
        values = graph.weights.astype(np.result_type(graph.weights, np.float64), copy=False)
    elif graph.weights.max(initial=0).item() >= 2**63:
        field, values = "unsigned-integer", graph.weights
    else:
        field, values = "integer", graph.weights.astype(np.int64, copy=False)
    if graph.nnz == 0:  # SciPy would call it real, whatever the field.
        file.write(f"%%MatrixMarket matrix coordinate {field} general\n{graph.shape[0]} {graph.shape[1]} 0\n".encode())
    else:
        matrix = coo_array((values, (graph._entry_rows(), graph.indices)), graph.shape)
        mmwrite(file, matrix, field=field, symmetry="general")
