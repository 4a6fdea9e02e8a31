"""A routing file as lines of numbers, with errors that name the file, the line and the net."""

import codecs
import os
import re
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import pyarrow as pa

from gpuflow.data.checks import first_true
from gpuflow.data.design import CheckedNames, first_repeat
from gpuflow.errors import InputError
from gpuflow.formats.files import PathLike, reading
from gpuflow.formats.text.blocks import shown
from gpuflow.formats.text.scanning import first_words, gather_integers, scan, sum_byte_weights
from gpuflow.kernels.maze.jobs import MAX_LAYERS, SIDE_BITS
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array

_LINE = re.compile(rb"[^\r\n]{0,200}")
_BLANK = re.compile(r"[\x00- ]")


class DesignText:
    """A routing file, or a piece of one. Line indices skip blank lines; only error messages use true line numbers."""

    def __init__(self, path: str, text: bytes, before: bytes | memoryview = b"") -> None:
        """`text` is whole lines of the file at `path`, and `before` is all that precedes them."""
        self.path, self.text, self._before = path, text, before
        self.data = np.frombuffer(text, np.uint8)
        self.heads = np.empty(0, np.int64)
        """The line on which each net begins, and the line after the last, as far as they are known."""

    @classmethod
    def read(cls, path: PathLike) -> Self:
        with reading(path) as file:
            text = file.read().removeprefix(codecs.BOM_UTF8)
        name = os.fspath(path)
        if b"\0" in text[:64]:
            raise InputError(f"{name}: expected UTF-8 text, but found zero bytes, as in a binary file or in UTF-16")
        return cls(name, text)

    def split(self, boundary: re.Pattern[bytes], min_bytes: int) -> Iterator["DesignText"]:
        """Split into pieces of at least `min_bytes`, each ending at a match of `boundary` or at the end of the file."""
        start = 0
        while found := boundary.search(self.text, start + min_bytes):
            yield DesignText(self.path, self.text[start : found.end()], memoryview(self.text)[:start])
            start = found.end()
        yield DesignText(self.path, self.text[start:], memoryview(self.text)[:start])

    def scan(self, punctuation: bytes = b"") -> None:
        self.lines = scan(self.text, punctuation)
        self.count = len(self.lines.numbers)

    def line(self, line: int) -> str:
        """The first 200 bytes of a line, stripped."""
        found = _LINE.match(self.text, self.lines.starts[line]) if line < self.count else None
        return found[0].strip().decode(errors="replace") if found else ""

    def fault(self, line: int, message: str) -> InputError:
        net = int(np.searchsorted(self.heads, line, side="right")) - 1
        within = f", net {_BLANK.split(self.line(self.heads[net]))[0]}" if 0 <= net < len(self.heads) - 1 else ""
        skipped = len(bytes(self._before).splitlines())
        place = f"line {skipped + self.lines.numbers[line]}" if line < self.count else "at its end"
        return InputError(f"{self.path}: {place}{within}: {message}")

    def unexpected(self, line: int, expected: str) -> InputError:
        return self.fault(line, f"expected {expected}, but found {shown(self.line(line))}")

    def require(self, good: Array, lines: Array, expected: str) -> None:
        if not good.all():
            raise self.unexpected(lines[first_true(~good)], expected)

    def word_counts(self, lines: Array) -> Array:
        return self.lines.offsets[lines + 1] - self.lines.offsets[lines]

    def sum_bytes(self, lines: Array, weights: Array) -> Array:
        """For each line, the sum of `weights[byte]` over its bytes."""
        return sum_byte_weights(self.data, self.lines.starts, lines, weights)

    def integers(self, lines: Array, count: int, expected: str, skip: int = 0) -> Array:
        """A row for each line, which must have `count` integers after `skip` other words."""
        self.require(self.word_counts(lines) == skip + count, lines, expected)
        return self.integer_rows(lines, count, expected, skip)

    def integer_rows(self, lines: Array, count: int, expected: str, skip: int = 0) -> Array:
        """Like `integers`, without checking the length of the lines. A repeated line gives its next integers."""
        rows = np.empty((len(lines), count), np.int64)
        if (good := gather_integers(self.lines, lines, skip, rows)) < len(lines):
            raise self.unexpected(lines[good], expected)
        return rows

    def header(self, line: int, keyword: str, count: int, low: int = 0, high: int = INT32_MAX) -> Array:
        """The `count` integers on a line that starts with `keyword`."""
        expected, words = f"{keyword!r} and {count} integer{'s' * (count > 1)}".removeprefix("'' and "), keyword.split()
        if line >= self.count or self.line(line).lower().split()[: len(words)] != words:
            raise self.unexpected(line, expected)
        values = self.integers(np.array([line]), count, expected, len(words))[0]
        if values.min() < low or values.max() > high:
            raise self.unexpected(line, f"values from {low:,} to {high:,}")
        return values

    def refuse_whole_design(self) -> None:
        if not self._before and re.match(r"grid\s+\d", self.line(0)):
            raise InputError(f"{self.path}: this is a whole design; only a .cap and a .net file are read together")

    def check_grid(self, layers: int, width: int, height: int) -> None:
        if layers > MAX_LAYERS or max(width, height) > 1 << SIDE_BITS or layers * width * height > INT32_MAX:
            limits = f"{MAX_LAYERS} layers, {1 << SIDE_BITS:,} cells a side and {INT32_MAX:,} in all"
            raise self.fault(0, f"{layers:,} layers of {width:,} by {height:,} cells are beyond the limits of {limits}")

    def check_inside(self, points: Array, shape: tuple[int, ...], lines: Array, what: str) -> None:
        unsigned = points.view(np.uint64)  # Negative values become the largest.
        if any(column.max(initial=0) >= side for column, side in zip(unsigned.T, shape, strict=True)):
            line = lines[first_true((unsigned >= shape).any(axis=1))]
            raise self.fault(line, f"the {what} {shown(self.line(line))} is outside the grid")

    def net_names(self) -> pa.Array:
        heads = self.heads[:-1]
        offsets, words = first_words(self.data, self.lines.starts[heads])
        raw = pa.Array.from_buffers(pa.large_binary(), len(heads), [None, *map(pa.py_buffer, (offsets, words.copy()))])
        try:
            return raw.cast(pa.large_string())
        except pa.ArrowInvalid:
            damaged = np.array([name.decode(errors="replace").encode() != name for name in raw.to_pylist()])
            raise self.fault(heads[first_true(damaged)], "the name is not UTF-8") from None


def distinct_names(pieces: Sequence[DesignText], names: Sequence[pa.Array]) -> CheckedNames:
    """The names of a whole file, from the `net_names` of each of its pieces."""
    joined = pa.concat_arrays(names)
    if (again := first_repeat(joined)) is not None:
        firsts = np.cumsum([0, *map(len, names)])
        piece = int(np.searchsorted(firsts, again, side="right")) - 1
        raise pieces[piece].fault(pieces[piece].heads[again - firsts[piece]], "an earlier net has the same name")
    return CheckedNames(joined)
