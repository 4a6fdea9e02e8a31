"""Matrix Market `.mtx` files, in both layouts and with every field and symmetry.

SciPy parses the coordinate layout's values. It reads `1,5` as 1, overlooks surplus fields and crashes on some line
ends, so it is only shown text that is proved well-formed. Patterns and the array layout are plain tables:
SciPy would double a pattern's memory with a column of ones, and fills up a short array with zeros. So are integers
on their way to the GPU, which parses them itself.
"""

import io
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import IO

import numpy as np

from gpuflow.data.checks import first_true
from gpuflow.data.device import Device
from gpuflow.data.graph import MAX_VERTICES, Graph
from gpuflow.errors import InputError
from gpuflow.formats.graphs.edges import ReadOptions, graph_of, real_weights, unchanged, write_edges
from gpuflow.formats.graphs.gpu_text import read_columns_for
from gpuflow.formats.text.blocks import Line, Text
from gpuflow.formats.text.delimited import Dialect, parse_block
from gpuflow.formats.text.fields import Field, Integers, Reals
from gpuflow.kernels.runtime.arrays import Array

# The Network Repository's files have one percent sign.
BANNER = re.compile(
    r"\s*(%%matrixmarket(?=\s|$)|%+\s*matrix ?market(?=\s+matrix\s+(coordinate|array)\s))", re.IGNORECASE
)
_DIALECT = Dialect(comments="%")
# Loading SciPy and numba takes longer than pyarrow does for a smaller matrix.
_MIN_SCIPY_ENTRIES = 1 << 16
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

    def fields(self) -> dict[int, Field]:
        position = [Integers("a row", 1, self.shape[0], base=1), Integers("a column", 1, self.shape[1], base=1)]
        return dict(enumerate([*([] if self.dense else position), *_VALUES[self.field]]))


def read(text: Text, options: ReadOptions) -> Graph:
    header = _read_header(text)
    for_the_gpu = header.field == "integer" and options.device == "cuda"
    if header.dense or header.field == "pattern" or for_the_gpu or header.entries < _MIN_SCIPY_ENTRIES:
        columns = _read_table(text, header, options.device)
    else:
        columns = _read_with_scipy(text, header)
    if header.symmetry == "skew-symmetric" and header.field == "integer" and (columns[2] == -(2**63)).any():
        raise InputError(f"the negative of value {first_true(columns[2] == -(2**63)) + 1} does not fit int64")
    return graph_of(columns, header.shape, options.device, _MIRRORS[header.symmetry])


def _read_header(text: Text) -> _Header:
    expected = "the banner '%%MatrixMarket matrix LAYOUT FIELD SYMMETRY'"
    banner = text.take(expected)
    words = BANNER.sub("", banner.text, 1).lower().split()
    if not BANNER.match(banner.text) or len(words) != 4 or words[0] != "matrix":
        raise banner.unexpected(expected)
    layout, field, symmetry = words[1:]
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
    if text.size is not None and entries > text.size // 2:
        raise sizes.fault(f"the header promises {entries:,} entries, more than the file's {text.size:,} bytes can hold")
    return _Header(sizes, dense, field, symmetry, (rows, cols), entries)


def _read_table(text: Text, header: _Header, device: Device) -> list[Array]:
    fields = header.fields()
    columns = read_columns_for("cpu" if header.dense else device, text, _DIALECT, len(fields), fields)
    header.sizes.check_count(header.entries, len(columns[0]), "entries")
    if header.field == "complex":
        columns[-2:] = [np.stack(columns[-2:], axis=1).view(np.complex128).reshape(-1)]
    return [*_dense_positions(header), *columns] if header.dense else columns


def _read_with_scipy(text: Text, header: _Header) -> list[Array]:
    from scipy.io import mmread

    stream = _WellFormed(text, header)
    try:
        matrix = mmread(stream, spmatrix=False)
    except (ValueError, OverflowError, MemoryError) as error:
        stream.finish()
        found = re.fullmatch(r"Line (\d+): (.*?)\.?", str(error))
        if found is None:
            raise
        rows, cols = header.shape
        expected = f"a row from 1 to {rows:,}, a column from 1 to {cols:,} and a value that fits 64 bits"
        raise InputError(f"line {found[1]}: expected {expected}, but found: {found[2].lower()}") from None
    stream.finish()
    return [matrix.row, matrix.col, matrix.data]


class _WellFormed:
    """The file as SciPy gets to see it: general, of well-formed lines, and with the same line numbers."""

    def __init__(self, text: Text, header: _Header) -> None:
        self._header, self._entries = header, 0
        self._fault: Exception | None = None
        banner = f"%%MatrixMarket matrix coordinate {header.field} general\n" + "%\n" * (header.sizes.number - 2)
        start = f"{banner}{header.shape[0]} {header.shape[1]} {header.entries}\n".encode()
        # SciPy holds the GIL between reads, so few blocks pay: on 16 cores, twice the size saved an eighth.
        self._blocks = chain([(start, 0)], text.map_blocks(self._checked, scale=2))

    def read(self, _: int = -1) -> bytes:
        """The next block, of whatever size. No exception may cross SciPy's C++, so a fault ends the stream instead."""
        try:
            block, entries = next(self._blocks, (b"", 0))
        except Exception as fault:
            self._fault = fault
            return b""
        self._entries += entries
        return block

    def finish(self) -> None:
        """Raise what was wrong with the text, if anything."""
        while self.read():
            pass
        if self._fault:
            raise self._fault
        self._header.sizes.check_count(self._header.entries, self._entries, "entries")

    def _checked(self, block: bytes) -> tuple[tuple[bytes, int], int]:
        from gpuflow.formats.text.grammar import count_plain_lines

        fields = self._header.fields()
        reals = sum(isinstance(field, Reals) for field in fields.values())
        if lines := count_plain_lines(block, len(fields) - reals, reals):
            return (block, lines), lines
        columns, lines = parse_block(_DIALECT, len(fields), fields, block)
        rewritten = io.BytesIO()
        write_edges(rewritten, columns, base=1)
        return (rewritten.getvalue() + b"\n" * (lines - len(columns[0])), len(columns[0])), lines


def _dense_positions(header: _Header) -> list[Array]:
    """The row and the column of each value in the array layout, which goes column by column."""
    if header.symmetry == "general":
        cols, rows = np.divmod(np.arange(header.entries), max(header.shape[0], 1))
    else:
        cols, rows = np.triu_indices(header.shape[0], header.symmetry == "skew-symmetric")
    return [rows.astype(np.int32), cols.astype(np.int32)]


def write(file: IO[bytes], graph: Graph) -> None:
    graph = graph.to("cpu")
    weights = graph.weights
    parts: list[Array]
    if weights is None:
        field, parts = "pattern", []
    elif weights.dtype.kind in "fc":
        field, parts = ("real", [weights]) if weights.dtype.kind == "f" else ("complex", [weights.real, weights.imag])
    else:
        field, parts = "unsigned-integer" if weights.max(initial=0).item() >= 2**63 else "integer", [weights]
    sizes = f"{graph.shape[0]} {graph.shape[1]} {graph.nnz}"
    file.write(f"%%MatrixMarket matrix coordinate {field} general\n{sizes}\n".encode())
    values = [real_weights(part, "Matrix Market") for part in parts]
    write_edges(file, [graph._entry_rows(), graph.indices, *values], base=1)
