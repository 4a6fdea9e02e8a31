"""Scanning the text of routing files, on the host."""

from typing import NamedTuple

import numpy as np

from gpuflow.kernels.runtime.arrays import INT32_MAX, Array
from gpuflow.kernels.runtime.jit import inner, jit
from gpuflow.kernels.runtime.threads import map_parts, thread_count

_LF, _CR, _SPACE, _PLUS, _MINUS, _POINT, _ZERO = b"\n\r +-.0"
_PART_BYTES = 3 << 18


class Lines(NamedTuple):
    """The lines of a text that hold any word."""

    numbers: Array
    """Counted from 1, blank lines included."""
    starts: Array
    """The position of each line's first non-blank byte."""
    offsets: Array
    """Where each line's words begin among `values`."""
    values: Array
    """Each word as a float64, or NaN if it is not a finite decimal number."""


def scan(text: bytes, punctuation: bytes = b"") -> Lines:
    """Split `text` into lines, and those into words at blanks and `punctuation`. Large texts take several threads."""
    separates = np.zeros(256, np.bool_)
    separates[: _SPACE + 1] = separates[list(punctuation)] = True
    cuts = [0]
    while thread_count() > 1 and (cut := text.find(b"\n", cuts[-1] + _PART_BYTES) + 1):
        cuts.append(cut)
    cuts.append(len(text))
    parts = map_parts(lambda at: _scan_part(memoryview(text)[cuts[at] : cuts[at + 1]], separates), len(cuts) - 1)
    if len(parts) == 1:
        return parts[0][0]
    sizes = [(len(part.numbers), len(part.values), breaks) for part, breaks in parts]
    lines, words, breaks = np.cumsum([(0, 0, 0), *sizes], axis=0).T
    numbers, starts, offsets = (np.empty(lines[-1] + extra, np.int64) for extra in (0, 0, 1))
    joined = Lines(numbers, starts, offsets, np.empty(words[-1]))
    joined.offsets[-1] = words[-1]

    def copy(at: int) -> None:
        part, rows = parts[at][0], slice(lines[at], lines[at + 1])
        np.add(part.numbers, breaks[at], out=joined.numbers[rows])
        np.add(part.starts, cuts[at], out=joined.starts[rows])
        np.add(part.offsets[:-1], words[at], out=joined.offsets[rows])
        joined.values[words[at] : words[at + 1]] = part.values

    map_parts(copy, len(parts))
    return joined


def _scan_part(text: memoryview, separates: Array) -> tuple[Lines, int]:
    """The lines of a text, and the number of its line breaks."""
    data = np.frombuffer(b"".join([text, b"  "]), np.uint8)
    # Allocating the upper bounds is free, because pages that are never written are never mapped.
    numbers, starts, offsets = (np.empty(len(data) // 2 + 1, np.int64) for _ in range(3))
    values = np.empty(len(data) // 2)
    count, breaks = _scan(data, separates, numbers, starts, offsets, values)
    return Lines(numbers[:count], starts[:count], offsets[: count + 1], values[: offsets[count]]), breaks


@jit
def _scan(
    data: Array, separates: Array, numbers: Array, starts: Array, offsets: Array, values: Array
) -> tuple[int, int]:
    one = np.uint64(1)  # Unsigned indices avoid numba's check for negative ones.
    at, number, lines, words, fresh = np.uint64(0), 1, 0, 0, True
    while at < len(data) - 1:
        byte = data[at]
        if byte > _SPACE and fresh:
            numbers[lines], starts[lines], offsets[lines] = number, at, words
            lines, fresh = lines + 1, False
        if separates[byte]:
            at += one
            if byte == _LF or (byte == _CR and data[at] != _LF):
                number, fresh = number + 1, True
            continue
        start, value = at, 0.0
        while _ZERO <= data[at] <= _ZERO + 9:
            value = 10 * value + (data[at] - _ZERO)
            at += one
        if not separates[data[at]]:
            while not separates[data[at]]:
                at += one
            value = _decimal(data[start : at + one])
        values[words] = value
        words += 1
    offsets[lines] = words
    return lines, number - 1


@inner
def _decimal(word: Array) -> float:
    """`word` ends with a separator. The result is correctly rounded up to 15 digits and a power of ten of 22."""
    at = int(word[0] == _MINUS or word[0] == _PLUS)
    value, digits, power, fraction = 0.0, 0, 0.0, False
    while _ZERO <= word[at] <= _ZERO + 9 or (word[at] == _POINT and not fraction):
        if word[at] == _POINT:
            fraction = True
        else:
            value, digits, power = 10 * value + (word[at] - _ZERO), digits + 1, power - fraction
        at += 1
    if word[at] | 32 == ord("e"):
        sign, exponent = -1 if word[at + 1] == _MINUS else 1, 0.0
        first = at = at + 1 + int(word[at + 1] == _MINUS or word[at + 1] == _PLUS)
        while _ZERO <= word[at] <= _ZERO + 9:
            exponent, at = 10 * exponent + (word[at] - _ZERO), at + 1
        power, digits = power + sign * exponent, digits * (at > first)
    value = value * 10.0**power if power >= 0 else value / 10.0**-power
    if not digits or at != len(word) - 1 or not value < np.inf:
        return np.nan
    return float(-value if word[0] == _MINUS else value)


@jit
def follow_counts(lines: Lines, first: int, nets: int) -> Array:
    """The header line of each net, then the line after the last net. A header's third word counts its pin lines.

    The list stops early at a header without such a count, or at the end of the text.
    """
    heads, line = np.empty(min(nets, len(lines.numbers)) + 1, np.int64), first
    for net in range(len(heads)):
        heads[net] = line
        if line >= len(lines.numbers) or lines.offsets[line + 1] - lines.offsets[line] < 3:
            return heads[: net + 1]
        count = lines.values[lines.offsets[line] + 2]
        if not 0 <= count < len(lines.numbers) - line:
            return heads[: net + 1]
        line += 1 + int(count)
    return heads


@jit
def gather_integers(scanned: Lines, lines: Array, skip: int, rows: Array) -> int:
    """Fill each of `rows` from its line, after `skip` words, or after the row before if that has the same line.

    Returns how many rows come before the first word that is not a 32-bit integer.
    """
    values, offsets, word = scanned.values, scanned.offsets, 0
    for row, line in enumerate(lines):
        if row == 0 or line != lines[row - 1]:
            word = offsets[line] + skip
        for column in range(rows.shape[1]):
            if not abs(values[word]) <= INT32_MAX or values[word] != int(values[word]):
                return row
            rows[row, column] = values[word]
            word += 1
    return len(lines)


@jit
def gather_pins(scanned: Lines, heads: Array, origin: Array, tile: Array, shape: Array, pins: Array) -> int:
    """Fill `pins` with rows of `layer, x, y` in cells, from the lines `x y` or `x y layer` between the `heads`.

    The other three arrays have that order too. Returns -1, or the first line that is not integers within the grid.
    """
    values, offsets, row = scanned.values, scanned.offsets, 0
    for net in range(len(heads) - 1):
        for line in range(heads[net] + 1, heads[net + 1]):
            for word in range(3):
                axis = (word + 1) % 3
                value = values[offsets[line] + word] if offsets[line] + word < offsets[line + 1] else origin[axis]
                cell = np.floor((value - origin[axis]) / tile[axis])
                if not (abs(value) <= INT32_MAX and value == np.floor(value) and 0 <= cell < shape[axis]):
                    return line
                pins[row, axis] = cell
            row += 1
    return -1


@jit
def sum_byte_weights(data: Array, starts: Array, lines: Array, weights: Array) -> Array:
    """For each of `lines`, the sum of the `weights` of its bytes."""
    sums = np.empty(len(lines), np.int64)
    for place, line in enumerate(lines):
        total = 0
        for at in range(np.uint64(starts[line]), np.uint64(starts[line + 1] if line + 1 < len(starts) else len(data))):
            total += weights[data[at]]
        sums[place] = total
    return sums


@jit
def first_words(data: Array, starts: Array) -> tuple[Array, Array]:
    """The offsets and the bytes of the words at `starts`."""
    offsets, words, size = np.zeros(len(starts) + 1, np.int64), np.empty(len(data), np.uint8), 0
    for word, start in enumerate(starts):
        for at in range(start, len(data)):
            if data[at] <= _SPACE:
                break
            words[size] = data[at]
            size += 1
        offsets[word + 1] = size
    return offsets, words[:size]
