"""Reading the `.net` file of an ISPD 2024 case, in pieces that are parsed in parallel."""

import re
from collections.abc import Sequence
from concurrent.futures import Executor
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuflow.data.checks import first_true
from gpuflow.data.nets import Nets
from gpuflow.formats.designs.lines import DesignText
from gpuflow.formats.files import PathLike
from gpuflow.kernels.runtime.arrays import Array

_PIECE_BYTES = 1 << 19
# The boundary between two nets. A file with other whitespace there is parsed as one piece.
_NET_END = re.compile(rb"\n\)\r?\n(?=[^\x00- ])")
_PIN_PUNCTUATION = b"()[],"
_PIN_FORM = "a pin as '[(layer, x, y), ...]' or ')'"
_BYTES = np.arange(256)
_IS_NONBLANK = (ord(" ") < _BYTES).astype(np.int64)
_PIN_END = 1 << 32
_BRACKET_WEIGHTS = (ord("(") == _BYTES) + (ord("]") == _BYTES) * _PIN_END


class Piece(NamedTuple):
    """Consecutive nets of a `.net` file."""

    text: DesignText
    names: pa.Array
    point_counts: Array
    points: Array
    point_lines: Array


def read_pieces(path: PathLike, pool: Executor) -> list[Piece]:
    return list(pool.map(_read_nets, DesignText.read(path).split(_NET_END, _PIECE_BYTES)))


def join(pieces: Sequence[Piece], shape: tuple[int, ...]) -> Nets:
    """The nets of all pieces, on the host. Their pins must lie in a grid of this shape."""
    for piece in pieces:
        piece.text.check_inside(piece.points, shape, piece.point_lines, "pin")
    offsets = np.concatenate([[0], *(piece.point_counts for piece in pieces)]).cumsum()
    points = np.concatenate([piece.points for piece in pieces], dtype=np.int32)
    skipped = accumulate((piece.text.count for piece in pieces[:-1]), initial=0)
    lines = np.concatenate([piece.point_lines + count for piece, count in zip(pieces, skipped, strict=True)])
    has_choices = (lines[1:] == lines[:-1]).any()
    return Nets(offsets, points, groups=lines if has_choices else None, device="cpu")


def _read_nets(text: DesignText) -> Piece:
    choices = _classify_lines(text)
    lines = np.flatnonzero(choices)
    counts = choices[lines]
    # Count the brackets. Otherwise three pairs could be read as two triples, or two pins as one pin's access points.
    text.require(text.sum_bytes(lines, _BRACKET_WEIGHTS) == counts + _PIN_END, lines, _PIN_FORM)
    point_lines = np.repeat(lines, counts)
    points = text.integer_rows(point_lines, 3, _PIN_FORM)
    names, heads = text.net_names(), text.heads[:-1]
    text.require(text.sum_bytes(heads, _IS_NONBLANK) == pc.binary_length(names).to_numpy(), heads, "a name of one word")
    return Piece(text, names, np.add.reduceat(choices, heads), points, point_lines)


def _classify_lines(text: DesignText) -> Array:
    """Find each net's first line, and return the number of points on each line."""
    text.scan(_PIN_PUNCTUATION)
    text.refuse_whole_design()
    firsts, counts = text.data[text.lines.starts], np.diff(text.lines.offsets)
    has_words, triples = counts > 0, counts // 3
    opens, closes = ((firsts == ord(bracket)) & ~has_words for bracket in "()")
    is_head = np.r_[True, closes[:-1]][: text.count]
    text.heads = np.r_[np.flatnonzero(is_head), text.count + 1]
    after_head = np.r_[False, is_head[:-1]][: text.count]
    is_pin = (firsts == ord("[")) & has_words & (3 * triples == counts) & ~is_head
    good = (is_head & has_words) | (~is_head & ((after_head & opens) | (~after_head & (closes | is_pin))))
    if not good.all():
        line = first_true(~good)
        raise text.unexpected(line, "a net's name" if is_head[line] else "'('" if after_head[line] else _PIN_FORM)
    if not text.count or not closes[-1]:
        raise text.unexpected(text.count, "')'" if text.count else "a net's name")
    return triples * is_pin
