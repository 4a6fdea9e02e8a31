"""A finite automaton that checks that a block of text has only lines of well-formed numbers, at over 2 GB/s."""

import functools

import numpy as np

from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import jit

_DIGITS = "0123456789"
_INTEGER = {"start": {"-": "sign", _DIGITS: "whole"}, "sign": {_DIGITS: "whole"}, "whole": {_DIGITS: "whole"}}
_REAL = {
    "start": {"-": "sign", _DIGITS: "whole", ".": "point"},
    "sign": {_DIGITS: "whole", ".": "point"},
    "whole": {_DIGITS: "whole", ".": "fraction", "eE": "e"},
    "point": {_DIGITS: "fraction"},
    "fraction": {_DIGITS: "fraction", "eE": "e"},
    "e": {"+-": "exponent sign", _DIGITS: "exponent"},
    "exponent sign": {_DIGITS: "exponent"},
    "exponent": {_DIGITS: "exponent"},
}
_COMPLETE = ("whole", "fraction", "exponent")
# A state is the offset of its row in the table. Row 0 is the error state, which is never left.
_LINE_START = 256
# Each transition depends on the previous load. To hide that latency, several parts of the block are interleaved.
_CHAINS = 6


def count_plain_lines(text: bytes, integers: int, reals: int) -> int | None:
    """The number of lines, if each has `integers` integers and then `reals` reals, separated by blanks. Else None."""
    starts = [0, *(text.index(b"\n", len(text) * part // _CHAINS) + 1 for part in range(1, _CHAINS)), len(text)]
    array = np.frombuffer(text, np.uint8)
    accepted = _accepts(array, np.array(starts), _automaton(integers, reals))
    return int(np.count_nonzero(array == ord("\n"))) if accepted else None


@functools.cache
def _automaton(integers: int, reals: int) -> Array:
    """The next state for each state and byte."""
    numbers = [_INTEGER] * integers + [_REAL] * reals
    line_end = {"\n": (0, "start"), "\r": (len(numbers), "return")}
    moves: dict[tuple[int, str], dict[str, tuple[int, str]]] = {}
    for at, number in enumerate(numbers):
        for state, steps in number.items():
            moves[at, state] = {characters: (at, to) for characters, to in steps.items()}
            if state in _COMPLETE:
                moves[at, state] |= {" \t": (at + 1, "start")} | (line_end if at == len(numbers) - 1 else {})
        moves[at, "start"][" \t"] = at, "start"
    moves[len(numbers), "start"] = {" \t": (len(numbers), "start")} | line_end
    moves[len(numbers), "return"] = {"\n": (0, "start")}

    offsets = {state: 256 * row for row, state in enumerate(moves, 1)}
    table = np.zeros(256 * (len(moves) + 1), np.uint32)
    for origin, choices in moves.items():
        for characters, target in choices.items():
            table[[offsets[origin] + byte for byte in characters.encode()]] = offsets[target]
    return table


@jit
def _accepts(text: Array, starts: Array, table: Array) -> bool:
    parts = [text[starts[part] : starts[part + 1]] for part in range(_CHAINS)]
    shortest = min([len(part) for part in parts])
    a, b, c, d, e, f = parts
    start = np.uint32(_LINE_START)
    states = (start, start, start, start, start, start)
    for at in range(shortest):
        states = (
            table[states[0] + a[at]],
            table[states[1] + b[at]],
            table[states[2] + c[at]],
            table[states[3] + d[at]],
            table[states[4] + e[at]],
            table[states[5] + f[at]],
        )
    for part in range(_CHAINS):
        state = states[part]
        for byte in parts[part][shortest:]:
            state = table[state + byte]
        if state != _LINE_START:
            return False
    return True
