"""The grid of gcells, and the tracks that obstacles leave free on each of its edges."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuflow.formats.designs.lefdef.library import Library, Master
from gpuflow.formats.designs.lefdef.shapes import Box, turn
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import as_unsigned, inner, jit

_PITCHES_PER_GCELL = 15


class Obstacles(NamedTuple):
    """Sets of shapes, and the places at which each set is repeated."""

    shapes: Array
    """Rows of `level, x0, y0, x1, y1`."""
    sets: Array
    """The set of each shape, ascending."""
    places: Array
    """Rows of `set, x, y`."""

    @classmethod
    def repeated(cls, kinds: Sequence[Array], kind_of: Array, orientations: Array, points: Array) -> "Obstacles":
        """Each of the `points` gets the shapes of one of the `kinds`, turned about it."""
        used, set_of = np.unique(kind_of.astype(np.int64) * 8 + orientations, return_inverse=True)
        sets = [turn(kinds[each // 8], each % 8) for each in used.tolist()]
        owners = np.repeat(np.arange(len(sets)), [len(rows) for rows in sets])
        return cls(np.concatenate([np.empty((0, 5), np.int64), *sets]), owners, np.column_stack([set_of, points]))

    @classmethod
    def single(cls, shapes: Array) -> "Obstacles":
        return cls(shapes, np.zeros(len(shapes), np.int64), np.zeros((1, 3), np.int64))


def patterns_from_pitches(library: Library, die: Box) -> list[list[range]]:
    """For each level, the tracks that its PITCH and OFFSET in the LEF file give."""
    patterns: list[list[range]] = []
    for layer in library.layers:
        axis = int(layer.direction == "x")
        step = library.scaled(layer.pitch[axis]) if layer.pitch and layer.direction != "-" else 0
        offset = library.scaled(layer.offset[axis]) if layer.offset else step // 2
        patterns.append([range(int(die[axis]) + offset % step, int(die[axis + 2]), step)] if step > 0 else [])
    return patterns


def track_positions(patterns: list[range]) -> Array:
    return np.unique(np.concatenate([np.empty(0, np.int64), *(np.arange(p.start, p.stop, p.step) for p in patterns)]))


def gcell_side(patterns: list[list[range]], top: int) -> int:
    """OpenROAD's rule: by the median pitch of the second to the fourth layer, or by that of a lower top layer."""
    deciding = [own for own in patterns[1:4] if own] if top >= 3 else []
    pitches = sorted(map(_pitch, deciding or [next(own for own in patterns[top::-1] if own)]))
    return _PITCHES_PER_GCELL * pitches[len(pitches) // 2]


def _pitch(patterns: list[range]) -> int:
    positions = track_positions(patterns)
    pitch = patterns[0].step if len(patterns) == 1 else -(-int(positions[-1] - positions[0]) // len(positions))
    return max(pitch - pitch % 2, 1)


def gcell_bounds(low: int, high: int, side: int) -> Array:
    """The last gcell takes the remainder."""
    return np.append(low + side * np.arange(max((high - low) // side, 1)), high)


def obstacles_of(master: Master, library: Library) -> Array:
    """Its obstructions and pins. A block's keep the largest spacing, and close a layer between two obstructed ones."""
    rows = np.concatenate([master.obstructions, *master.pins.values()])
    if not master.is_block:
        return rows
    by_level = [master.obstructions[master.obstructions[:, 0] == level] for level in range(len(library.layers))]
    parts = [rows]
    for level in range(1, len(by_level) - 1):
        few, many = sorted((by_level[level - 1], by_level[level + 1]), key=len)
        for row in few:
            low, high = np.maximum(many[:, 1:3], row[1:3]), np.minimum(many[:, 3:], row[3:])
            parts.append(np.column_stack([np.full(len(many), level), low, high])[(low < high).all(axis=1)])
    rows = np.concatenate(parts)
    # `free_tracks` keeps the least spacing from every obstacle.
    extra = np.array([library.scaled(layer.largest_spacing - layer.spacing) for layer in library.layers])
    return rows + extra[rows[:, :1]] * (0, -1, -1, 1, 1)


def free_tracks(
    level: int, library: Library, patterns: list[range], obstacles: Sequence[Obstacles], bounds: tuple[Array, Array]
) -> Array:
    """`[x, y]`: the tracks on which a wire from this gcell's center to the next keeps its spacing from obstacles."""
    layer = library.layers[level]
    order = slice(None) if layer.direction == "x" else slice(None, None, -1)
    along, across = bounds[order]
    tracks = track_positions(patterns)
    tracks = tracks[(tracks >= across[0]) & (tracks < across[-1])]
    margin = library.scaled(layer.width) // 2 + library.scaled(layer.spacing)
    centers = (along[:-1] + along[1:]) // 2
    blocked = np.zeros((len(centers) - 1, len(tracks)), np.bool_)
    for shapes, sets, places in obstacles:
        own = shapes[:, 0] == level
        if own.any() and len(places):
            boxes = shapes[own, 1:].reshape(-1, 2, 2)[:, :, order].reshape(-1, 4) + np.array([0, -margin, 0, margin])
            offsets = np.searchsorted(sets[own], np.arange(places[:, 0].max() + 2))
            kinds, x, y = (np.ascontiguousarray(each) for each in (places[:, 0], *places[:, 1:].T[order]))
            _block(np.ascontiguousarray(boxes), offsets, kinds, x, y, centers, tracks, blocked)
    free = np.zeros((len(centers), len(across) - 1), np.int32)
    _count_free(blocked, np.searchsorted(tracks, across), free)
    return free if layer.direction == "x" else free.T


@inner
def _count_below(ascending: Array, value: int) -> int:
    low, high = 0, len(ascending)
    while low < high:
        middle = low + high >> 1
        low, high = (middle + 1, high) if ascending[as_unsigned(middle)] < value else (low, middle)
    return low


@jit
def _block(
    boxes: Array,
    offsets: Array,
    sets: Array,
    along: Array,
    across: Array,
    centers: Array,
    tracks: Array,
    blocked: Array,
) -> None:
    """Coordinates are along the tracks, then across them. A box blocks what lies strictly inside it."""
    for place in range(len(sets)):
        for box in range(offsets[sets[place]], offsets[sets[place] + 1]):
            first = _count_below(tracks, across[place] + boxes[box, 1] + 1)
            last = _count_below(tracks, across[place] + boxes[box, 3])
            begin = max(_count_below(centers, along[place] + boxes[box, 0] + 1) - 1, 0)
            for edge in range(begin, min(_count_below(centers, along[place] + boxes[box, 2]), len(blocked))):
                for track in range(first, last):
                    blocked[as_unsigned(edge), as_unsigned(track)] = True


@jit
def _count_free(blocked: Array, cuts: Array, free: Array) -> None:
    for edge in range(len(blocked)):
        for row in range(len(cuts) - 1):
            count = 0
            for track in range(cuts[row], cuts[row + 1]):
                count += not blocked[edge, as_unsigned(track)]
            free[edge, row] = count
