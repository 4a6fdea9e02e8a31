"""LEF, DEF and guide files as sequences of words, with errors that name the file and the line.

Each distinct word gets a number, so that a name is looked up once however often it occurs, and a section of a million
statements is parsed by operations on arrays.
"""

import codecs
import os
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuflow.data.checks import first_true
from gpuflow.errors import InputError
from gpuflow.formats.files import PathLike, reading
from gpuflow.formats.text.blocks import shown
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import as_int, as_unsigned, jit

MAX_COORDINATE = 1 << 30
NOT_A_NUMBER = -(1 << 31)
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?$"
_LF, _CR, _SPACE, _QUOTE, _HASH, _SEMICOLON, _BACKSLASH = b'\n\r "#;\\'
_HISTORY, _UPPER_CASE = tuple(b"HISTORY"), 0xDF
_TABLE_FULL, _OPEN_QUOTE = 1, 2


class Source(NamedTuple):
    path: str
    line_ends: Array
    """For each line, the number of words that begin on it or before it."""

    def fault(self, position: int, cause: str) -> InputError:
        """An error for the word at `position`, or for the last word if the file has fewer."""
        position = min(int(position), int(self.line_ends[-1]) - 1)
        return InputError(f"{self.path}: line {np.searchsorted(self.line_ends, position, side='right') + 1}: {cause}")


class Words:
    """A file without its comments. A quoted string is one word, with its quotes, and so is a `;` that ends a word.

    A HISTORY statement is free text up to its `;`, so `#` and `"` mean nothing in it.
    """

    def __init__(self, path: PathLike) -> None:
        name = os.fspath(path)
        with reading(path) as file:
            text = file.read().removeprefix(codecs.BOM_UTF8) + b"\n\n"
        if b"\0" in text[:64]:
            raise InputError(f"{name}: expected UTF-8 text, but found zero bytes, as in a binary file or in UTF-16")
        data, size = np.frombuffer(text, np.uint8), len(text)
        # Allocating the upper bounds is free, because pages that are never written are never mapped.
        ids, letters = np.empty(size, np.int32), np.empty(size, np.uint8)
        line_ends, slots, fault = np.empty(size, np.int64), 1 << max(size // 64, 1 << 10).bit_length(), _TABLE_FULL
        while fault == _TABLE_FULL:
            table, offsets = np.zeros(slots, np.uint64), np.zeros(slots, np.int64)
            count, distinct, lines, fault = _split(data, table, offsets, letters, ids, line_ends)
            slots *= 4
        line_ends[lines] = count
        self.source = Source(name, line_ends[: lines + 1].copy())
        self.fault = self.source.fault
        if fault == _OPEN_QUOTE:
            raise self.fault(count, "the file ends inside the quoted text that begins here; is it truncated?")
        self.ids = ids[:count]
        """Each word of the file, as its position in `vocabulary`."""
        buffers = [None, pa.py_buffer(offsets[: distinct + 1]), pa.py_buffer(letters[: offsets[distinct]])]
        self.vocabulary = pa.Array.from_buffers(pa.large_binary(), distinct, buffers)
        self._initials = letters[offsets[:distinct]]

    def __len__(self) -> int:
        return len(self.ids)

    def text(self, position: int) -> str:
        return _decoded(self.vocabulary[self.ids[position]].as_py()) if position < len(self) else ""

    def texts(self, ids: Array) -> list[str]:
        distinct, inverse = np.unique(ids, return_inverse=True)
        decoded = [_decoded(word) for word in self.vocabulary.take(distinct).to_pylist()]
        found: list[str] = np.array(decoded, object)[inverse].tolist()
        return found

    def index_in(self, names: Iterable[str]) -> Array:
        """For each word of the vocabulary, its position among `names`, or -1."""
        wanted = pa.array([name.encode(errors="surrogateescape") for name in names], pa.large_binary())
        return pc.index_in(self.vocabulary, wanted).fill_null(-1).to_numpy()

    def names(self, positions: Array) -> pa.Array:
        """The words at `positions`, byte for byte."""
        words = self.vocabulary.take(self.ids[positions])
        try:
            return words.cast(pa.large_string())
        except pa.ArrowInvalid:
            valid = [word.decode(errors="ignore").encode() == word for word in words.to_pylist()]
            raise self.unexpected(positions[valid.index(False)], "a name in UTF-8") from None

    @cached_property
    def values(self) -> Array:
        """Each word of the vocabulary as the nearest integer, or `NOT_A_NUMBER`."""
        maybe = np.flatnonzero(np.isin(self._initials, list(b"+-.0123456789")))
        numbers = maybe[pc.match_substring_regex(self.vocabulary.take(maybe), _NUMBER).to_numpy(zero_copy_only=False)]
        found = self.vocabulary.take(numbers).cast(pa.large_string()).cast(pa.float64()).to_numpy()
        values = np.full(len(self.vocabulary), NOT_A_NUMBER, np.int32)
        values[numbers] = np.where(abs(found) < MAX_COORDINATE, np.rint(found), NOT_A_NUMBER)
        return values

    def integers(self, positions: Array) -> Array:
        values = self.values[self.ids[positions]]
        self.require(values != NOT_A_NUMBER, positions, f"a number below {MAX_COORDINATE:,}")
        return values

    def require(self, good: Array, positions: Array, expected: str) -> None:
        if not good.all():
            raise self.unexpected(positions.reshape(-1)[first_true(~good.reshape(-1))], expected)

    def unexpected(self, position: int, expected: str) -> InputError:
        return self.fault(position, f"expected {expected}, but found {quoted(self.text(position))}")


class Cursor:
    """Takes the words of a small part of a file one at a time."""

    def __init__(self, words: Words, begin: int, end: int) -> None:
        self.words, self._begin, self._at = words, int(begin), 0
        self._texts = words.texts(words.ids[begin:end])

    def __bool__(self) -> bool:
        return self._at < len(self._texts)

    @property
    def position(self) -> int:
        """That of the word that was taken last."""
        return self._begin + self._at - 1

    def peek(self) -> str:
        return self._texts[self._at] if self._at < len(self._texts) else ""

    def take(self) -> str:
        if self._at == len(self._texts):
            is_last = self.position + 1 >= len(self.words)
            raise self.fault("the file ends early; is it truncated?" if is_last else "the statement is incomplete")
        self._at += 1
        return self._texts[self._at - 1]

    def accept(self, keyword: str) -> bool:
        """Take the next word if it is `keyword`."""
        found = self.peek().upper() == keyword
        self._at += found
        return found

    def expect(self, keyword: str) -> None:
        if self.take().upper() != keyword.upper():
            raise self.unexpected(quoted(keyword))

    def skip_past(self, word: str = ";") -> None:
        if not self.seek(word):
            self._at = len(self._texts)
            self.take()  # It reports the end.

    def end_statement(self, keywords: set[str]) -> None:
        """Skip past the next `;`. A line on the way that begins with one of `keywords` shows that a `;` is missing."""
        first = self._at
        self.skip_past()
        for at in range(first, self._at):
            if self._texts[at] in keywords and self._begin + at in self.words.source.line_ends:
                raise self.words.fault(self._begin + at - 1, f"expected ';' before {quoted(self._texts[at])}")

    def seek(self, word: str) -> bool:
        """Skip past the next `word`, if there is one."""
        try:
            self._at = self._texts.index(word, self._at) + 1
        except ValueError:
            return False
        return True

    def previous(self) -> str:
        """The word before the one that was taken last."""
        return self._texts[self._at - 2]

    def number(self) -> float:
        word = self.take()
        try:
            if abs(value := float(word)) < MAX_COORDINATE:
                return value
        except ValueError:
            pass
        raise self.unexpected(f"a number below {MAX_COORDINATE:,}")

    def numbers(self, count: int) -> list[float]:
        return [self.number() for _ in range(count)]

    def at_number(self) -> bool:
        word = self.peek()
        return word[:1].isdigit() or (word[:1] in "-+." and len(word) > 1)

    def points(self, least: int) -> list[tuple[float, float]]:
        """At least `least` points, with or without parentheses. A `*` repeats the last point's coordinate."""
        points: list[tuple[float, float]] = []
        while (enclosed := self.accept("(")) or len(points) < least or self.at_number():
            x = points[-1][0] if points and self.accept("*") else self.number()
            y = points[-1][1] if points and self.accept("*") else self.number()
            points.append((x, y))
            if enclosed:
                self.expect(")")
        return points

    def fault(self, cause: str) -> InputError:
        return self.words.fault(self.position, cause)

    def unexpected(self, expected: str) -> InputError:
        return self.words.unexpected(self.position, expected)


def quoted(word: str) -> str:
    """A word for an error message. Backslashes, which are common in names, stay single."""
    return shown(word).replace("\\\\", "\\")


def _decoded(word: bytes) -> str:
    return word.decode(errors="surrogateescape")


@jit
def _split(
    data: Array, table: Array, offsets: Array, letters: Array, ids: Array, line_ends: Array
) -> tuple[int, int, int, int]:
    """Returns the numbers of words, distinct words and lines, and a fault or 0. `data` ends with two line feeds.

    `table` is a hash table whose entries are the upper half of a word's hash, and the word's id plus 1.
    """
    one, half, mask, last = as_unsigned(1), as_unsigned(32), as_unsigned(len(table) - 1), as_unsigned(len(data) - 1)
    at, count, distinct, lines = as_unsigned(0), 0, 0, 0
    starts_statement = in_history = False
    while at < last:
        byte = data[at]
        if byte <= _SPACE:
            at += one
            if byte == _LF or (byte == _CR and data[at] != _LF):
                line_ends[lines], lines = count, lines + 1
            continue
        start = at
        if byte == _HASH and not in_history:
            while data[at] != _LF and data[at] != _CR:
                at += one
            continue
        if byte == _QUOTE and not in_history:
            at += one
            while at < last and data[at] != _QUOTE:
                if data[at] == _LF or (data[at] == _CR and data[at + one] != _LF):
                    line_ends[lines], lines = count + 1, lines + 1
                at += one + as_unsigned(data[at] == _BACKSLASH and data[at + one] > _SPACE)
            if at >= last:
                return count + 1, distinct, lines, _OPEN_QUOTE
            at += one
        else:
            while data[at] > _SPACE:
                at += one
            if data[at - one] == _SEMICOLON and at - start > one and data[at - one - one] != _BACKSLASH:
                at -= one
        code = at - start
        if starts_statement and code == len(_HISTORY):
            in_history = True
            for place in range(len(_HISTORY)):
                in_history &= data[start + as_unsigned(place)] & _UPPER_CASE == _HISTORY[place]
        starts_statement = byte == _SEMICOLON and code == one
        in_history &= not starts_statement
        for place in range(start, at):
            code = code * as_unsigned(257) + as_unsigned(data[place])
        code *= as_unsigned(0x9E3779B97F4A7C15)
        code = (code ^ code >> half) * as_unsigned(0x9E3779B97F4A7C15) >> half
        slot, found = code & mask, -1
        while table[slot] and found < 0:
            if table[slot] >> half == code:
                found = as_int(table[slot] - (code << half)) - 1
                first = as_unsigned(offsets[found])
                same = as_unsigned(offsets[found + 1]) - first == at - start
                for place in range(at - start if same else as_unsigned(0)):
                    same &= letters[first + place] == data[start + place]
                found = found if same else -1
            slot = slot + one & mask
        if found < 0:
            if 2 * distinct > len(table):
                return count, distinct, lines, _TABLE_FULL
            found, distinct, first = distinct, distinct + 1, as_unsigned(offsets[distinct])
            for place in range(at - start):
                letters[first + place] = data[start + place]
            table[slot], offsets[distinct] = code << half | as_unsigned(distinct), first + at - start
        ids[count], count = found, count + 1
    return count, distinct, lines, 0
