"""Printing routes as text, on the host."""

from typing import Any, NamedTuple, Self

import numpy as np

from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import as_unsigned, inner, jit

# A segment's columns in the order of every format: x, y and layer of either end.
_COLUMNS = (2, 3, 1, 5, 6, 4)


class Syntax(NamedTuple):
    """Text is held as rows of bytes, padded with zeros."""

    words: Array
    """`[field, value]`: the text of each value of each of a line's six numbers, with its trailing separator."""
    opener: Array
    closer: Array
    levels: Array

    @classmethod
    def of(cls, template: str, closer: str, numbers: list[Array]) -> Self:
        """`template` has a `{}` for each field. `numbers` has what the file calls each layer, each x and each y."""
        labels = np.stack([np.resize(each, max(map(len, numbers))) for each in numbers])
        opener, *following = template.encode().split(b"{}")
        spelled = labels.astype(f"S{len(str(abs(labels).max())) + 1}")
        pairs = zip(_COLUMNS, following, strict=True)
        words = np.stack([np.strings.add(spelled[(column - 1) % 3], text) for column, text in pairs])
        opening, closing = (np.frombuffer(text, np.uint8) for text in (opener + b"\0", closer.encode() + b"\0"))
        return cls(words.view(np.uint8).reshape(*words.shape, -1), opening, closing, labels[0])


def print_nets(syntax: Syntax, head_offsets: Array, heads: Array, nets: range, segments: Array) -> Array:
    """For each of `nets` its head, a line for each of its `segments`, and the closer."""
    line = len(syntax.opener) + len(_COLUMNS) * syntax.words.shape[2]
    size = head_offsets[nets.stop] - head_offsets[nets.start] + len(nets) * len(syntax.closer) + len(segments) * line
    text = np.empty(size, np.uint8)
    return text[: _print_nets(syntax, head_offsets, heads, nets.start, nets.stop, segments, text)]


@jit
def _print_nets(*arguments: Any) -> int:
    # The loop is in an `@inner` function, which has no reference counting. Here, each row view of `words` would
    # atomically update one count that all threads share.
    return _print_each(*arguments)


@inner
def _print_each(
    syntax: Syntax, head_offsets: Array, heads: Array, first: int, last: int, segments: Array, text: Array
) -> int:
    words, opener, closer, levels = syntax
    size, row = as_unsigned(0), 0
    for net in range(first, last):
        for at in range(head_offsets[net], head_offsets[net + 1]):
            text[size] = heads[at]
            size += as_unsigned(1)
        while row < len(segments) and segments[row, 0] == net:
            low, high = segments[row, 1], segments[row, 4]
            if low == high or levels[low] != levels[high]:  # Skip vias within one metal layer.
                size = _append(text, size, opener)
                for field, column in enumerate(_COLUMNS):
                    size = _append(text, size, words[field, segments[row, column]])
            row += 1
        size = _append(text, size, closer)
    return int(size)


@inner
def _append(text: Array, size: int, padded: Array) -> int:
    for byte in padded:
        text[size] = byte
        size += as_unsigned(byte != 0)
    return size
