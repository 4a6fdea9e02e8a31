"""The wires and vias that a DEF file already has, in SPECIALNETS and in NETS."""

from typing import NamedTuple

import numpy as np

from gpuflow.formats.designs.lefdef.def_file import DefFile, Items, Key
from gpuflow.formats.designs.lefdef.library import NOT_ROUTING, Library
from gpuflow.formats.designs.lefdef.shapes import polygon_boxes
from gpuflow.formats.designs.words import MAX_COORDINATE, NOT_A_NUMBER, Cursor, quoted
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import as_int, inner, jit

_UNKNOWN = -2
_MAX_VIA_ARRAY = 1 << 24
_BAD_LAYER, _BAD_VIA, _BAD_POINT, _BAD_WIDTH, _BAD_ARRAY = range(1, 6)
_EXPECTED = {
    _BAD_POINT: "a point as '( x y )'",
    _BAD_WIDTH: "the width of a special wire",
    _BAD_ARRAY: f"'DO columns BY rows STEP x y', for up to {_MAX_VIA_ARRAY:,} vias",
}
# What the words that come next belong to.
_NOTHING, _PATH, _VIA_LIST = range(3)


class Wiring(NamedTuple):
    boxes: Array
    """Rows of `level, x0, y0, x1, y1`."""
    vias: Array
    """Rows of `via, orientation, x, y`."""
    is_wired: Array
    """For each net."""


class _Tables(NamedTuple):
    """The first three are indexed by the vocabulary."""

    values: Array
    """In database units."""
    levels: Array
    vias: Array
    via_levels: Array
    """The lowest and the highest level of each via."""
    widths: Array
    def_scale: int


class WiringReader:
    def __init__(self, file: DefFile, library: Library) -> None:
        self._file, self._library, words = file, library, file.words
        numbers = words.index_in(library.vias)
        self.pads = [np.empty((0, 5), np.int64)] * len(library.vias)
        """The shapes of each via that the file mentions."""
        via_levels, vias = np.full((len(self.pads), 2), NOT_ROUTING, np.int64), list(library.vias.values())
        for via in numbers[numbers >= 0].tolist():
            rows = self.pads[via] = library.rows_of(vias[via])
            if len(rows):
                via_levels[via] = rows[:, 0].min(), rows[:, 0].max()
        levels = np.array([*library.levels.values(), _UNKNOWN], np.int32)[words.index_in(library.levels)]
        widths = np.array([library.scaled(layer.width) for layer in library.layers] + [0], np.int64)
        values, scale = words.values, library.def_scale
        if scale > 1:
            scaled = values.astype(np.int64) * scale
            values = np.where(abs(scaled) < MAX_COORDINATE, scaled, NOT_A_NUMBER).astype(np.int32)
        self._tables = _Tables(values, levels, numbers.copy(), via_levels, widths, scale)

    def read(self, items: Items, special: bool) -> Wiring:
        words, is_wired = self._file.words, np.zeros(len(items.begins), np.bool_)
        most = int((items.ends - items.begins).sum())
        boxes, vias, polygons = (
            np.empty((most // 4, 5), np.int64),
            np.empty((most, 8), np.int32),
            np.empty((most, 2), np.int64),
        )
        arguments = self._file.keys, words.ids, self._tables, *items, special, is_wired
        fault, at, *counts = _read_paths(*arguments, boxes, vias, polygons)
        if fault in _EXPECTED:
            raise words.unexpected(at, _EXPECTED[fault])
        if fault:
            kind, where = ("layer", "no LEF file") if fault == _BAD_LAYER else ("via", "neither VIAS nor a LEF file")
            raise words.fault(at, f"unknown {kind} {quoted(words.text(at))}: {where} defines it")
        parts = [boxes[: counts[0]]]
        for begin, end in polygons[: counts[2]].tolist():
            level = self._tables.levels[words.ids[begin]]
            cursor = Cursor(words, begin + (4 if self._file.keys[begin + 1] == Key.PLUS else 1), end)
            slabs = polygon_boxes([self._library.from_def(*point) for point in cursor.points(3)])
            parts.append(np.array([(level, *box) for box in slabs], np.int64).reshape(-1, 5))
        return Wiring(np.concatenate(parts), _spread_arrays(vias[: counts[1]]), is_wired)


def _spread_arrays(arrays: Array) -> Array:
    """A row for each via, from rows of `via, orientation, x, y, columns, rows, dx, dy`."""
    counts = arrays[:, 4] * arrays[:, 5]
    if (counts == 1).all():
        return arrays[:, :4].astype(np.int64)
    vias = np.repeat(arrays, counts, axis=0).astype(np.int64)
    places = np.arange(len(vias)) - np.repeat(counts.cumsum() - counts, counts)
    vias[:, 2:4] += np.column_stack(np.divmod(places, vias[:, 5])) * vias[:, 6:]
    return vias[:, :4]


@inner
def _point(keys: Array, ids: Array, values: Array, at: int, x: int, y: int) -> tuple[int, int, int, int]:
    """Reads `( x y [extension] )` after the point `x, y`. The last result is the position after it, or -1."""
    if keys[at] != Key.OPEN:
        return x, y, NOT_A_NUMBER, -1
    x = x if keys[at + 1] == Key.STAR else values[ids[at + 1]]
    y = y if keys[at + 2] == Key.STAR else values[ids[at + 2]]
    if x == NOT_A_NUMBER or y == NOT_A_NUMBER:
        return x, y, NOT_A_NUMBER, -1
    extension = values[ids[at + 3]]
    at += 3 + (extension != NOT_A_NUMBER)
    return x, y, extension, at + 1 if keys[at] == Key.CLOSE else -1


@inner
def _add_box(boxes: Array, count: int, level: int, x0: int, y0: int, x1: int, y1: int) -> int:
    boxes[count, 0], boxes[count, 1], boxes[count, 2] = level, min(x0, x1), min(y0, y1)
    boxes[count, 3], boxes[count, 4] = max(x0, x1), max(y0, y1)
    return count + 1


@inner
def _add_via(vias: Array, count: int, via: int, orientation: int, x: int, y: int) -> int:
    vias[count, 0], vias[count, 1], vias[count, 2], vias[count, 3] = via, orientation, x, y
    vias[count, 4], vias[count, 5], vias[count, 6], vias[count, 7] = 1, 1, 0, 0
    return count + 1


@jit
def _read_paths(
    keys: Array,
    ids: Array,
    tables: _Tables,
    begins: Array,
    ends: Array,
    special: bool,
    is_wired: Array,
    boxes: Array,
    vias: Array,
    polygons: Array,
) -> tuple[int, int, int, int, int]:
    """Returns a fault or 0, its position, and the numbers of boxes, vias and polygons.

    A polygon is the span of its words. Looking ahead is safe for four words past a `;`, which are at least the `END`
    of the section and of the design.
    """
    values, levels, via_numbers, via_levels, widths, def_scale = tables
    none = as_int(NOT_A_NUMBER)
    box_count = via_count = polygon_count = level = width = via = orientation = as_int(0)
    for net in range(len(begins)):
        at, end, state, in_subnet = begins[net] + 2, ends[net], _NOTHING, False
        x = y = reach = none
        while at < end:
            key, after_plus = keys[at], keys[at - 1] == Key.PLUS
            has_status = Key.FIXED <= key <= Key.SHIELD and (after_plus or in_subnet)
            if key == Key.PLUS or (state == _PATH and key == Key.TAPER):
                at += 1
            elif has_status or (state == _PATH and key == Key.NEW):
                at, state = at + 1 + (key == Key.SHIELD), _NOTHING
                if at < end and keys[at] != Key.PLUS:  # Otherwise the status is that of the shapes that follow.
                    level = levels[ids[at]]
                    if level == _UNKNOWN:
                        return _BAD_LAYER, at, 0, 0, 0
                    width = values[ids[at + 1]] if special else widths[level]
                    if width < 0:
                        return _BAD_WIDTH, at + 1, 0, 0, 0
                    at, state, x, y, is_wired[net] = at + 1 + special, _PATH, none, none, True
            elif state != _NOTHING and (Key.SHAPE <= key <= Key.MASK or key == Key.TAPERRULE):
                at += 2
            elif after_plus and (key == Key.RECT or key == Key.POLYGON):
                first, level, state = at + 1, levels[ids[at + 1]], _NOTHING
                if level == _UNKNOWN:
                    return _BAD_LAYER, first, 0, 0, 0
                at = min(first + (4 if keys[first + 1] == Key.PLUS else 1), end)
                x0, y0, _, following = _point(keys, ids, values, at, none, none)
                x, y, points = x0, y0, 1
                while following >= 0 and keys[following] == Key.OPEN:
                    at, points = following, points + 1
                    x, y, _, following = _point(keys, ids, values, at, x, y)
                if following < 0 or points < 2:
                    return _BAD_POINT, max(at, following), 0, 0, 0
                at = following
                if key == Key.RECT:
                    box_count = _add_box(boxes, box_count, level, x0, y0, x, y)
                else:
                    polygons[polygon_count, 0], polygons[polygon_count, 1] = first, at
                    polygon_count += 1
            elif after_plus and key == Key.VIA:
                via, orientation, state, x, y = via_numbers[ids[at + 1]], as_int(0), _VIA_LIST, none, none
                if via < 0:
                    return _BAD_VIA, at + 1, 0, 0, 0
                at += 2
            elif after_plus:
                at, state, in_subnet = at + 1, _NOTHING, key == Key.SUBNET
            elif state == _NOTHING:
                at += 1
            elif state == _VIA_LIST and key <= Key.FE:
                at, orientation = at + 1, as_int(keys[at])
            elif key == Key.OPEN or key == Key.VIRTUAL or state == _VIA_LIST:
                x0, y0, reach0 = x, y, reach
                x, y, reach, following = _point(keys, ids, values, at + (key == Key.VIRTUAL), x, y)
                if following < 0:
                    return _BAD_POINT, at, 0, 0, 0
                at, half = following, width // 2
                if reach == none:  # A special wire ends at its point, and a regular one half its width later.
                    reach = as_int(0) if special else half
                if state == _VIA_LIST:
                    via_count = _add_via(vias, via_count, via, orientation, x, y)
                elif x0 != none and key == Key.OPEN:
                    low, high = (reach0, reach) if x0 + y0 < x + y else (reach, reach0)
                    left, right = (low, high) if y0 == y else (half, half)
                    below, above = (low, high) if x0 == x and y0 != y else (half, half)
                    x1, y1 = max(x0, x) + right, max(y0, y) + above
                    box_count = _add_box(boxes, box_count, level, min(x0, x) - left, min(y0, y) - below, x1, y1)
                    reach = max(reach, half) if special else reach  # The next segment fills the corner.
            elif x == none:
                return _BAD_POINT, at, 0, 0, 0
            elif key == Key.RECT:
                if at + 6 >= end or keys[at + 1] != Key.OPEN or keys[at + 6] != Key.CLOSE:
                    return _BAD_POINT, at + 1, 0, 0, 0
                x0, y0, x1, y1 = values[ids[at + 2]], values[ids[at + 3]], values[ids[at + 4]], values[ids[at + 5]]
                if min(x0, y0, x1, y1) == none:
                    return _BAD_POINT, at + 1, 0, 0, 0
                at, box_count = at + 7, _add_box(boxes, box_count, level, x + x0, y + y0, x + x1, y + y1)
            else:
                via, is_turned = via_numbers[ids[at]], keys[at + 1] <= Key.FE
                if via < 0:
                    return _BAD_VIA, at, 0, 0, 0
                orientation = as_int(keys[at + 1] if is_turned else 0)
                at, via_count = at + 1 + is_turned, _add_via(vias, via_count, via, orientation, x, y)
                if keys[at] == Key.DO:
                    if at + 6 >= end:
                        return _BAD_ARRAY, at, 0, 0, 0
                    columns, rows = values[ids[at + 1]] // def_scale, values[ids[at + 3]] // def_scale
                    dx, dy = values[ids[at + 5]], values[ids[at + 6]]
                    if min(columns, rows) < 1 or columns * rows > _MAX_VIA_ARRAY or min(dx, dy) == none:
                        return _BAD_ARRAY, at, 0, 0, 0
                    vias[via_count - 1, 4], vias[via_count - 1, 5] = columns, rows
                    vias[via_count - 1, 6], vias[via_count - 1, 7] = dx, dy
                    at += 7
                # The path goes on from the via's other layer.
                level = via_levels[via, 1] if level == via_levels[via, 0] else via_levels[via, 0]
                width = width if special else widths[level]
                reach = as_int(0) if special else width // 2
    return 0, 0, box_count, via_count, polygon_count
