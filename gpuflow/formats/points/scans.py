"""What scanners and their programs add to columns of points: counts, and column names in a comment."""

import functools
from itertools import takewhile

import numpy as np

from gpuflow.errors import InputError
from gpuflow.formats.text.blocks import BlockError, Line, Text
from gpuflow.formats.text.delimited import Dialect, Row, is_number, parse_ragged_block
from gpuflow.formats.text.fields import Field
from gpuflow.kernels.runtime.arrays import Array


def skip_comments(text: Text) -> Line | None:
    """Consume the leading comments, which CloudCompare starts with `//`. Returns the last."""
    comments = list(takewhile(_is_comment, text.peek()))
    if comments:
        text.skip_through(comments[-1])
    return comments[-1] if comments else None


def _is_comment(line: Line) -> bool:
    text = line.text.lstrip()
    # A row of a CSV file may start with a network path.
    return text[0] in "#%" or (text.startswith("//") and not is_number(text.rpartition(",")[2]))


def commented_names(comment: Line | None, dialect: Dialect, width: int) -> list[str] | None:
    """The column names in a comment such as `//X Y Z` or `# id x y`, if they include the coordinates."""
    names = dialect.split(comment.text.strip().lstrip("#%/ ")) if comment else []
    return names if len(names) == width and {"x", "y"} <= {name.lower() for name in names} else None


def starts_with_count(rows: list[Row]) -> bool:
    """Whether the number of points stands above them, as in a `.pts` file."""
    count, *others = rows[0].cells
    below = rows[1].cells if len(rows) > 1 else []
    return count.isdecimal() and not any(others) and len(below) > 1 and all(map(is_number, below))


def read_counted(text: Text, dialect: Dialect, width: int, field: Field, columns: list[int]) -> Array:
    """Some columns of one or more scans, each of which starts with its number of points."""
    blocks = list(text.map_blocks(functools.partial(_parse_block, dialect, width, field, columns)))
    promised, found = sum(count for _, count in blocks), sum(len(points) for points, _ in blocks)
    if promised != found:
        raise InputError(f"the header promises {promised:,.0f} points, but the file has {found:,}")
    return np.concatenate([points for points, _ in blocks])


def _parse_block(
    dialect: Dialect, width: int, field: Field, columns: list[int], block: bytes
) -> tuple[tuple[Array, float], int]:
    (values, counts), lines = parse_ragged_block(dialect, field, block)
    if (ragged := np.flatnonzero((counts > 1) & (counts != width))).size:
        raise BlockError(int(ragged[0]), f"expected {width} fields, but found {counts[ragged[0]]}")
    counts = counts[counts > 0]
    starts = np.cumsum(counts) - counts
    return (values[starts[counts > 1, None] + columns], values[starts[counts == 1]].sum()), lines
