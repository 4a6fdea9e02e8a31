"""Space-filling curves as finite automata, and look-up tables that advance them several levels at a time.

A level is one bit of each coordinate, which selects a corner (a quadrant or octant) of the current box. The automaton
outputs that corner's position along the curve, which is a digit of the code. Its next state is the orientation of the
curve inside that corner.
"""

import functools
from collections.abc import Callable
from itertools import accumulate, product
from operator import xor
from typing import Literal, NamedTuple

import numpy as np

from gpuflow.kernels.runtime.arrays import Array

Curve = Literal["hilbert", "morton"]

_Bits = tuple[int, ...]
_Frame = tuple[tuple[int, int], ...]
"""The curve's orientation: for each of its axes, the coordinate that runs along it, and whether it is mirrored."""


class Grid(NamedTuple):
    """A grid of `2**bits` cells per axis. With bounds it spans them. Without, coordinates are cell numbers."""

    bits: int
    lows: tuple[float, ...] | None = None
    highs: tuple[float, ...] | None = None

    @property
    def last_cell(self) -> int:
        return (1 << self.bits) - 1

    def spans(self) -> list[tuple[float, float, float]]:
        """The low end, the high end and the cells per unit of each axis. Empty without bounds."""
        ends = zip(self.lows or (), self.highs or (), strict=True)
        return [(low, high, self.last_cell / (high - low) if high > low else 0.0) for low, high in ends]


class Tables(NamedTuple):
    """`encode[state | corners]` is `next_state | digits`, and `decode[state | digits]` is `next_state | corners`.

    `corners` is `levels` bits of each coordinate side by side, the first coordinate's highest. States are stored
    shifted above those bits.
    """

    levels: int
    encode: Array
    decode: Array
    starts: tuple[int, ...]
    """`starts[k]` is the state to start in after padding with `k` levels of zeros: they lead to state 0, digits 0."""

    def plan(self, bits: int) -> tuple[int, int]:
        """The number of look-ups for coordinates of `bits` bits, and the state to start from."""
        return -(-bits // self.levels), self.starts[-bits % self.levels]


def _hilbert_level(frame: _Frame, corner: _Bits) -> tuple[_Bits, _Frame]:
    """One level of the curve of J. Skilling, "Programming the Hilbert curve" (2004).

    Corners are visited in Gray code order. Inside a corner, each set bit mirrors the first axis and each clear bit
    exchanges its axis with the first. An odd number of mirrorings runs the Gray code backwards.
    """
    seen = [corner[coordinate] ^ mirrored for coordinate, mirrored in frame]
    backwards = sum(mirrored for _, mirrored in frame) % 2
    inner = list(frame)
    for axis, bit in enumerate(seen):
        if bit:
            inner[0] = (inner[0][0], 1 - inner[0][1])
        else:
            inner[0], inner[axis] = inner[axis], inner[0]
    return tuple(bit ^ backwards for bit in accumulate(seen, xor)), tuple(inner)


def _morton_level(frame: _Frame, corner: _Bits) -> tuple[_Bits, _Frame]:
    return corner, frame


_LEVELS: dict[Curve, Callable[[_Frame, _Bits], tuple[_Bits, _Frame]]] = {
    "hilbert": _hilbert_level,
    "morton": _morton_level,
}


def _automaton(curve: Curve, dims: int) -> tuple[Array, Array]:
    """The digit and the next state for each state and corner. The curve starts in state 0."""
    corners = list(product((0, 1), repeat=dims))
    frames: list[_Frame] = [tuple((coordinate, 0) for coordinate in range(dims))]
    moves = []
    for frame in frames:  # The list grows as frames are reached.
        for corner in corners:
            digit, inner = _LEVELS[curve](frame, corner)
            if inner not in frames:
                frames.append(inner)
            moves.append((corners.index(digit), frames.index(inner)))
    digits, successors = np.array(moves).T.reshape(2, len(frames), len(corners))
    return _minimized(digits, successors)


def _minimized(digits: Array, successors: Array) -> tuple[Array, Array]:
    """Merge equivalent states, which halves those of the Hilbert curve."""
    classes = [0] * len(digits)
    while True:
        numbers: dict[tuple[int, ...], int] = {}
        behaviors = np.hstack([digits, np.take(classes, successors)]).tolist()
        finer = [numbers.setdefault(tuple(behavior), len(numbers)) for behavior in behaviors]
        if finer == classes:
            kept = [classes.index(number) for number in range(len(numbers))]
            return digits[kept], np.take(classes, successors[kept])
        classes = finer


@functools.cache
def tables(curve: Curve, dims: int, levels: int) -> Tables:
    digit_of, successor_of = _automaton(curve, dims)
    width = dims * levels
    first_states, corners = np.divmod(np.arange(len(digit_of) << width), 1 << width)
    states, digits = first_states, np.zeros_like(corners)
    for level in reversed(range(levels)):
        corner = sum((corners >> (axis * levels + level) & 1) << axis for axis in range(dims))
        states, digits = successor_of[states, corner], digits << dims | digit_of[states, corner]
    encode = (states << width | digits).astype(np.uint16)
    decode = np.empty_like(encode)
    decode[first_states << width | digits] = states << width | corners

    # Levels of zeros only rotate the axes, so they come back to state 0 after `dims` of them.
    cycle = [0]
    while len(cycle) < dims:
        cycle.append(int(successor_of[cycle[-1], 0]))
    return Tables(levels, encode, decode, tuple(cycle[-zeros % dims] << width for zeros in range(levels)))
