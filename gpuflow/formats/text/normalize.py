"""Preparing lines of text for a table parser."""

import numpy as np

from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import jit

NO_ROW = -1
"""In place of a field count: the line is a comment, or continues a quoted field."""
OPEN_QUOTE = -2
"""In place of a field count: the line opens a quoted field that never ends."""

_ORDINARY, _BLANK, _DELIMITER, _LINE_END = range(4)
_LF, _CR, _QUOTE = b'\n\r"'


def normalize(text: bytes, delimiter: str | None, comments: str, quoted: bool, joiner: str) -> tuple[Array, Array]:
    """The rows of `text`, which ends with a line feed, in strict form; and the number of fields on each of its lines.

    Fields are separated by `delimiter`, or by runs of blanks if it is None. In strict form they are stripped, and
    separated by `joiner`. Comments are dropped, and so are empty rows, which count as 0 fields.
    """
    kinds = np.full(256, _ORDINARY, np.uint8)
    kinds[list(b" \t\f\v")] = _BLANK
    kinds[[_LF, _CR]] = _LINE_END
    if delimiter:
        kinds[ord(delimiter)] = _DELIMITER
    starts_comment = np.zeros(256, np.bool_)
    starts_comment[list(comments.encode())] = True
    strict, counts = np.empty(len(text), np.uint8), np.empty(len(text), np.int32)
    size, lines = _normalize(
        np.frombuffer(text, np.uint8), kinds, starts_comment, bool(delimiter), quoted, ord(joiner), strict, counts
    )
    return strict[:size], counts[:lines].copy()


@jit
def _normalize(
    text: Array,
    kinds: Array,
    starts_comment: Array,
    delimited: bool,
    quoted: bool,
    joiner: int,
    strict: Array,
    counts: Array,
) -> tuple[int, int]:
    # The final line feed stops every scan but that of a quoted field, and no step writes more than it reads.
    # Unsigned indices avoid numba's check for negative ones.
    one = np.uint64(1)
    at = size = np.uint64(0)
    inside_field = _BLANK if delimited else _ORDINARY
    line = 0
    while at < len(text):
        while kinds[text[at]] == _BLANK:
            at += one
        first_line, row_start, count, filled = line, size, 0, False
        if starts_comment[text[at]]:
            count = NO_ROW
            while kinds[text[at]] != _LINE_END:
                at += one
        while count != NO_ROW:
            if quoted and text[at] == _QUOTE:
                opening, closed = at, False
                while not closed or text[at] == _QUOTE:
                    byte = strict[size] = text[at]
                    at, size = at + one, size + one
                    if at == len(text):
                        counts[first_line] = OPEN_QUOTE
                        return int(row_start), first_line + 1
                    if byte == _QUOTE and at > opening + one:
                        closed = not closed
                    elif byte == _LF or (byte == _CR and text[at] != _LF):
                        line += 1
                        counts[line] = NO_ROW
                filled |= bool(at > opening + one + one)
            start, byte = size, text[at]
            while kinds[byte] <= inside_field:
                strict[size] = byte
                at, size = at + one, size + one
                byte = text[at]
            while delimited and size > start and kinds[strict[size - one]] == _BLANK:
                size -= one
            filled |= bool(size > start)
            count += 1
            strict[size] = joiner
            size += one
            if kinds[byte] == _LINE_END:
                break
            at += one
            while kinds[text[at]] == _BLANK:
                at += one
            if not delimited and kinds[text[at]] == _LINE_END:
                break
        if filled:
            strict[size - one] = _LF
        else:
            size, count = row_start, min(count, 0)
        counts[first_line] = count
        line += 1
        if text[at] == _CR and text[at + one] == _LF:
            at += one
        at += one
    return int(size), line
