"""Tables of delimited text, for every format that has one.

pyarrow parses each block of lines, after a pass that normalizes its whitespace and comments if needed.
A reader typically goes::

    with reading(path) as file:
        text = Text(file)
        dialect, rows = sample_rows(text)
        if not any(map(is_number, rows[0].cells)):
            text.skip_through(rows[0].line)
        x, y = read_columns(text, dialect, len(rows[0].cells), {0: Reals("x"), 1: Reals("y")})
"""

import csv
import functools
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from gpuflow.data.builders import GrowingArray
from gpuflow.data.checks import first_true
from gpuflow.errors import InputError
from gpuflow.formats.text.blocks import BlockError, Line, Text, shown
from gpuflow.formats.text.fields import REAL, BadCell, Field, Labels, Reals
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.late import late_import

pc = late_import("pyarrow.compute")

SAMPLE_LINES = 100
DECIMAL_COMMA = re.compile(r"[+-]?[0-9][0-9.]*,[0-9]+([eE][+-]?[0-9]+)?")
_EMPTY_ROW = re.compile(r'([ \t,;|]|""(?!"))*')
_NUMBER = re.compile(REAL, re.ASCII)
# pyarrow reads hexadecimal integers, and lets those from 2^63 on wrap around.
_HUGE_HEXADECIMAL = re.compile(rb"0[xX][89a-fA-F][0-9a-fA-F]{15}\b")
_DELIMITERS = ("\t", ";", ",", "|", None)
# Spreadsheet error values. In the first column they would be mistaken for comments.
_SPREADSHEET_ERROR = re.compile(rb"#(?<![^\r\n]#)(DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!)(?=[\t,;|])")


@dataclass(frozen=True)
class Dialect:
    delimiter: str | None = None
    """None stands for runs of blanks and tabs."""
    comments: str = "#%"
    """The characters that start a comment line."""
    quoted: bool = False
    decimal: str = "."

    def split(self, line: str) -> list[str]:
        """The cells of one line."""
        if not (self.quoted and '"' in line):
            return [cell.strip() for cell in line.split(self.delimiter)]
        line = line if self.delimiter else " ".join(line.split())
        try:
            cells = next(csv.reader([line], delimiter=self.delimiter or " ", skipinitialspace=True))
        except csv.Error:
            cells = line.split(self.delimiter)
        return [cell.strip() for cell in cells]


class Row(NamedTuple):
    line: Line
    cells: list[str]


def is_number(cell: str) -> bool:
    """Whether `cell` is a number, with a decimal point or a decimal comma."""
    return _NUMBER.fullmatch(cell.replace(",", ".")) is not None


def sample_rows(
    text: Text, *, delimiter: str | None = None, comments: str = "#%", decimal: str = "."
) -> tuple[Dialect, list[Row]]:
    """Detect the table's dialect, and return its first rows unconsumed. A `delimiter` of `" "` means blanks."""
    lines = list(
        islice((line for line in _records(text, comments) if not _EMPTY_ROW.fullmatch(line.text)), SAMPLE_LINES)
    )
    dialect = Dialect(None if delimiter == " " else delimiter, comments, True, decimal)
    # If splitting at whitespace gives only numbers, accept any mix of tabs and spaces.
    if delimiter is None and not all(_NUMBER.fullmatch(cell) for line in lines for cell in line.text.split()):
        dialect = max((replace(dialect, delimiter=each) for each in _DELIMITERS), key=lambda d: _fit(d, lines))
        if dialect.delimiter == ",":
            others = (replace(dialect, delimiter=each) for each in ("|", None))
            dialect = next((other for other in others if _has_decimal_commas(other, lines)), dialect)
    rows = (Row(line, dialect.split(line.text)) for line in lines)
    return dialect, [row for row in rows if any(row.cells) or '"' in row.line.text]


def _records(text: Text, comments: str) -> Iterator[Line]:
    """The next lines, without comments. Lines that a quoted cell spans are joined, and get the last one's number."""
    lines = text.peek()
    for line in lines:
        if line.text.lstrip()[0] in comments:
            continue
        record, rest = line, islice(lines, SAMPLE_LINES)
        while _ends_within_quotes(record.text) and (more := next(rest, None)):
            record = more._replace(text=f"{record.text} {more.text}")
        yield record


def _ends_within_quotes(line: str) -> bool:
    return '"' in line and "" in re.findall(r'(?:^|(?<=[ \t,;|]))"(?:[^"]|"")*+("?)', line)


def _fit(dialect: Dialect, lines: list[Line]) -> tuple[int, int]:
    """Score `dialect`: how many lines get the same number of cells, then how few cells keep a stray delimiter."""
    rows = [dialect.split(line.text) for line in lines]
    agreeing = max((count for width, count in Counter(map(len, rows)).items() if width > 1), default=0)
    unquoted = (row for row, line in zip(rows, lines, strict=True) if '"' not in line.text)
    return agreeing, -sum(cell != cell.strip(",;|") for row in unquoted for cell in row)


def _has_decimal_commas(dialect: Dialect, lines: list[Line]) -> bool:
    """Whether rows such as `0 1 2,5`, which commas would split evenly too, are in `dialect`."""
    rows = []
    for line in lines:
        rows.append(cells := dialect.split(line.text))
        if not 1 < len(cells) == len(rows[0]) or not all(
            DECIMAL_COMMA.fullmatch(cell) for cell in cells if "," in cell
        ):
            return False
    if dialect.decimal == "," or all(is_number(cell) for cells in rows for cell in cells):
        return True
    # Labels may have blanks and end with a number, as in `Route 66,7`. But ends of edges occur on both sides.
    return len(rows[0]) > 2 and not {cells[0] for cells in rows}.isdisjoint(cells[1] for cells in rows)


def read_columns(text: Text, dialect: Dialect, width: int, fields: Mapping[int, Field]) -> list[Array]:
    """Read the rest of `text` as rows of `width` cells. Gives an array for each of `fields`, by its cell's position."""
    blocks = text.map_blocks(functools.partial(parse_block, dialect, width, fields), quoted=dialect.quoted)
    first = list(islice(blocks, 2))
    if len(first) == 1:
        return [np.require(values, requirements="W") for values in first[0]]
    columns = [GrowingArray(empty.dtype) for empty in _no_rows(fields)]
    for block in chain(first, blocks):
        for column, values in zip(columns, block, strict=True):
            column.extend(values)
    return [column.finish() for column in columns]


def parse_block(dialect: Dialect, width: int, fields: Mapping[int, Field], block: bytes) -> tuple[list[Any], int]:
    """The values of `fields` in a block of rows of `width` cells, and the block's number of lines."""
    # Fast path: if every cell must be a number, pyarrow fails on any block that needs normalizing.
    if len(fields) == width and not any(isinstance(field, Labels) for field in fields.values()):
        guess = replace(dialect, delimiter=dialect.delimiter or ("\t" if b"\t" in block[:80] else " "), quoted=False)
        with suppress(pa.ArrowInvalid, BadCell):
            columns = _parse_typed(block, guess, width, fields)
            return columns, len(columns[0])

    from gpuflow.formats.text.normalize import OPEN_QUOTE, normalize

    if "#" in dialect.comments and b"#" in block and (found_error := _SPREADSHEET_ERROR.search(block)):
        line = len(block[: found_error.start()].splitlines())
        raise BlockError(line, f"expected a value, but found the spreadsheet error {found_error[0].decode()}")
    strict, counts = normalize(block, dialect.delimiter, dialect.comments, dialect.quoted, dialect.delimiter or " ")
    if counts[-1] == OPEN_QUOTE:
        raise BlockError(len(counts) - 1, "a quote is opened, but not closed")
    ragged = (counts != width) & (counts > 0)
    if ragged.any():
        line = first_true(ragged)
        found = shown(block.splitlines()[line].decode(errors="replace"))
        raise BlockError(line, f"expected {width} fields, but found {counts[line]}: {found}")
    return _parse_strict(strict, dialect, width, fields, np.minimum(counts, 1)), len(counts)


def parse_ragged_block(dialect: Dialect, field: Field, block: bytes) -> tuple[tuple[Array, Array], int]:
    """All values in a block with how many each line has (-1 for a comment), and the block's number of lines."""
    from gpuflow.formats.text.normalize import normalize

    strict, counts = normalize(block, dialect.delimiter, dialect.comments, False, "\n")
    return (_parse_strict(strict, dialect, 1, {0: field}, counts)[0], counts), len(counts)


def _no_rows(fields: Mapping[int, Field]) -> list[Any]:
    columns = (field.accept(pa.nulls(0, field.arrow_type)) for field in fields.values())
    return [column for column in columns if column is not None]


def _parse_typed(strict: Array | bytes, dialect: Dialect, width: int, fields: Mapping[int, Field]) -> list[Any]:
    typed = _read_csv(strict, dialect, width, {at: field.arrow_type for at, field in fields.items()})
    if _may_have_wrapped(typed, strict):
        raise BadCell(0, "a decimal integer")
    columns = (field.accept(values) for field, values in zip(fields.values(), typed, strict=True))
    return [column for column in columns if column is not None]


def _may_have_wrapped(columns: list[pa.Array], strict: Array | bytes) -> bool:
    """The tests go from the cheapest to the dearest."""
    wide = [each for each in columns if each.type == pa.int64()]
    text = bytes(strict) if wide else b""
    if b"x" not in text and b"X" not in text:
        return False
    return any(np.from_dlpack(each).min(initial=0) < 0 for each in wide) and bool(_HUGE_HEXADECIMAL.search(text))


def _parse_strict(
    strict: Array, dialect: Dialect, width: int, fields: Mapping[int, Field], rows_per_line: Array
) -> list[Any]:
    if not len(strict):
        return _no_rows(fields)
    try:
        return _parse_typed(strict, dialect, width, fields)
    except (pa.ArrowInvalid, BadCell):
        columns = []
        untyped = _read_csv(strict, dialect, width, dict.fromkeys(fields, pa.binary()))
        for field, cells in zip(fields.values(), untyped, strict=True):
            try:
                columns.append(field.parse(with_decimal_points(cells, dialect) if isinstance(field, Reals) else cells))
            except BadCell as bad:
                line = np.searchsorted(np.cumsum(np.maximum(rows_per_line, 0)), bad.row, "right")
                found = shown(cells[bad.row].as_py().decode(errors="replace"))
                advice = f"; {bad.advice}" if bad.advice else ""
                raise BlockError(int(line), f"expected {bad.expected}, but found {found}{advice}") from None
    return [column for column in columns if column is not None]


def with_decimal_points(cells: pa.Array, dialect: Dialect) -> pa.Array:
    """Replace the decimal sign with a point. If that sign is a comma, a cell that has a point becomes invalid."""
    if dialect.decimal == ".":
        return cells
    return pc.replace_substring(pc.replace_substring(cells, ".", "?"), dialect.decimal, ".")


def _read_csv(strict: Array | bytes, dialect: Dialect, width: int, types: Mapping[int, pa.DataType]) -> list[pa.Array]:
    table = pyarrow.csv.read_csv(
        pa.BufferReader(pa.py_buffer(strict)),
        pyarrow.csv.ReadOptions(column_names=[*map(str, range(width))], use_threads=False, block_size=len(strict) + 8),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.delimiter or " ",
            quote_char=dialect.quoted and '"',
            newlines_in_values=dialect.quoted,
            ignore_empty_lines=False,
        ),
        pyarrow.csv.ConvertOptions(
            column_types={str(at): arrow_type for at, arrow_type in types.items()},
            include_columns=[*map(str, types)],
            null_values=[],
            decimal_point=dialect.decimal,
        ),
        memory_pool=pa.system_memory_pool(),  # The default pool keeps several MB for each thread.
    )
    return [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]


def check_dialect_options(delimiter: str | None, comments: str | None, decimal: str) -> None:
    """Validate the options that describe a text table."""
    if delimiter is not None and not re.fullmatch(r'(?!["\w.+-])[\t -~]', delimiter):
        raise InputError(f"delimiter is {delimiter!r}; it must be a blank, a tab or one ASCII punctuation mark")
    if comments is not None and not re.fullmatch(r"[!-~]*", comments):
        raise InputError(f"comments is {comments!r}; it must list the ASCII characters that start a comment line")
    if decimal not in (".", ","):
        raise InputError(f"decimal is {decimal!r}; use '.' or ','")


def write_rows(file: IO[bytes], columns: list[Any], delimiter: str = " ", *, quoted: bool = False) -> None:
    """Write host arrays as the columns of a table. With `quoted`, every text cell is quoted."""
    style = "needed" if quoted else "none"
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style=style)
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(pa.table(columns, names=[*map(str, range(len(columns)))]), sink, options)
    file.write(sink.getvalue())
