"""NetworkX's edge lists, in which a Python dict follows the two ends: `0 1 {'weight': 2.5}`."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from gpuflow.formats.text.delimited import Dialect, Row, parse_block
from gpuflow.formats.text.fields import Field

_LINE = r"""^(?P<ends>.*?)(?P<gap>[ \t,;|]+)\{(?P<items>(?:['"].*)?)\}\s*$"""
_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*["]"""
# Anything in a dict but its end: strings, other characters, and inner dicts to a depth of three.
_SKIPPED = rf"""(?:{_STRING}|[^'"{{}}])"""
for _ in range(3):
    _SKIPPED = rf"""(?:{_STRING}|[^'"{{}}]|\{{{_SKIPPED}*\}})"""


def without_dicts(dialect: Dialect, rows: list[Row], delimiter: str | None) -> tuple[Dialect, list[Row]] | None:
    """The dialect and the cells of the ends alone, if `rows` are of this kind."""
    first = rows[0].line.text.rstrip().endswith("}") and re.match(_LINE, rows[0].line.text)
    if not first:
        return None
    dialect = replace(dialect, delimiter=(delimiter or first["gap"]).strip(" ")[:1] or None)
    rows = [Row(row.line, dialect.split(re.sub(_LINE, r"\1", row.line.text))) for row in rows]
    return (dialect, rows) if len(rows[0].cells) == 2 else None


def parse_dict_block(
    key: str | None, dialect: Dialect, fields: Mapping[int, Field], block: bytes
) -> tuple[list[Any], int]:
    """The ends in `fields`, and the attribute `key` as field 2. That is 1 where it is missing, as in NetworkX.

    A block in which no edge has it gives booleans, so that the type of all weights tells whether any edge did.
    """
    delimiter = (dialect.delimiter or " ").encode()
    bare = block.replace(delimiter + b"{}\n", b"\n")
    block, weighted = _with_values(block, key, delimiter) if b"{" in bare else (bare, False)
    wanted = fields if weighted else {at: field for at, field in fields.items() if at != 2}
    columns, lines = parse_block(dialect, 2 + weighted, wanted, block)
    return columns if weighted else [*columns, np.ones(len(columns[0]), bool)], lines


def _with_values(block: bytes, key: str | None, delimiter: bytes) -> tuple[bytes, bool]:
    """`block` with the value of `key` in place of each dict; or with nothing there, if none has that key."""
    import pyarrow.compute as pc

    lines = pa.array(block.splitlines(), pa.binary())
    parts = pc.extract_regex(lines, _LINE)
    ends = pc.coalesce(pc.struct_field(parts, "ends"), lines)
    weighted = False
    if key is not None:
        # NumPy's scalars are printed as `np.float64(2.5)`.
        item = rf"""^{_SKIPPED}*?['"]{re.escape(key)}['"] *: *(?:np\.\w+\()?['"]?(?P<value>[^,)'"]*)"""
        values = pc.struct_field(pc.extract_regex(pc.struct_field(parts, "items"), item), "value")
        if weighted := values.null_count < len(values):
            joined = pc.binary_join_element_wise(ends, values.fill_null(b"1"), delimiter)
            ends = pc.if_else(pc.match_substring_regex(ends, r"\S"), joined, ends)
    return b"\n".join([*ends.to_pylist(), b""]), weighted
