"""The geometry that LEF and DEF share: orientations, polygons, paths and the pads of vias."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gpuflow.formats.designs.words import Cursor, Source
from gpuflow.kernels.runtime.arrays import Array

Point = tuple[float, float]
Box = tuple[float, float, float, float]
"""The lower left and the upper right corner."""

ORIENTATIONS = ("N", "W", "S", "E", "FN", "FW", "FS", "FE")
# For each orientation, the matrix that maps a point, by rows.
_MATRICES = np.array(
    [
        (1, 0, 0, 1),
        (0, -1, 1, 0),
        (-1, 0, 0, -1),
        (0, 1, -1, 0),
        (-1, 0, 0, 1),
        (0, 1, 1, 0),
        (1, 0, 0, -1),
        (0, -1, -1, 0),
    ],
    np.int32,
).T.copy()
_VIA_PARAMETERS = {"CUTSIZE": 2, "CUTSPACING": 2, "ENCLOSURE": 4, "ROWCOL": 2, "ORIGIN": 2, "OFFSET": 4}


@dataclass
class Patch:
    """Rectangles on one layer, with the position of the layer's name in the file."""

    layer: str
    position: int
    boxes: list[Box] = field(default_factory=list)
    center_lines: list[Box] = field(default_factory=list)
    """Of paths that have the layer's width, which another file may give."""


class PlacedVia(NamedTuple):
    name: str
    position: int
    point: Point


@dataclass
class Shapes:
    """The geometry of a pin, an obstruction or a via. Layers and vias go by name until all files are read."""

    source: Source
    in_microns: bool
    patches: list[Patch] = field(default_factory=list)
    vias: list[PlacedVia] = field(default_factory=list)

    def start_patch(self, cursor: Cursor) -> list[Box]:
        """Take a layer's name, and return the list for its rectangles."""
        self.patches.append(Patch(cursor.take(), cursor.position))
        return self.patches[-1].boxes


class GeneratedVia:
    """A via that is given by the parameters of its array of cuts, not by rectangles."""

    def __init__(self) -> None:
        self._layers: list[tuple[str, int]] = []
        self._values = {name: [float(name == "ROWCOL")] * count for name, count in _VIA_PARAMETERS.items()}

    def read(self, keyword: str, cursor: Cursor) -> None:
        """Take the values that follow `keyword`, if it is a parameter."""
        if keyword == "LAYERS":
            self._layers = [(cursor.take(), cursor.position) for _ in range(3)][::2]
        elif keyword in _VIA_PARAMETERS:
            self._values[keyword] = cursor.numbers(_VIA_PARAMETERS[keyword])

    def pads(self) -> list[Patch]:
        values = {name: np.array(each) for name, each in self._values.items()}
        cuts, pads = values["ROWCOL"][::-1], []
        half = (cuts * values["CUTSIZE"] + (cuts - 1) * values["CUTSPACING"]) / 2
        for side, (layer, position) in enumerate(self._layers):
            center = values["ORIGIN"] + values["OFFSET"].reshape(2, 2)[side]
            reach = half + values["ENCLOSURE"].reshape(2, 2)[side]
            pads.append(Patch(layer, position, [bounding_box([center - reach, center + reach])]))
        return pads


def turn_points(x: Array, y: Array, orientations: Array | int) -> tuple[Array, Array]:
    """Points turned about the origin. An orientation is a position in `ORIENTATIONS`."""
    a, b, c, d = _MATRICES[:, orientations]
    return a * x + b * y, c * x + d * y


def turn(rows: Array, orientations: Array | int) -> Array:
    """Rows of `layer, x0, y0, x1, y1`, turned about the origin."""
    (x0, y0), (x1, y1) = (turn_points(rows[:, at], rows[:, at + 1], orientations) for at in (1, 3))
    return np.column_stack([rows[:, 0], np.minimum(x0, x1), np.minimum(y0, y1), np.maximum(x0, x1), np.maximum(y0, y1)])


def shift(rows: Array, x: int, y: int) -> Array:
    return rows + np.array([0, x, y, x, y])


def bounding_box(points: Sequence[Point]) -> Box:
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def grown(box: Box, margin: float) -> Box:
    return box[0] - margin, box[1] - margin, box[2] + margin, box[3] + margin


def path_boxes(points: Sequence[Point], width: float) -> list[Box]:
    return [grown(bounding_box(ends), width / 2) for ends in (pairwise(points) if len(points) > 1 else [points])]


def polygon_boxes(*outlines: Sequence[Point]) -> list[Box]:
    """Horizontal slabs that cover what lies within an odd number of `outlines`. Exact unless an edge is slanted."""
    edges = [(a, b) for outline in outlines for a, b in pairwise([*outline, outline[0]]) if a[1] != b[1]]
    boxes = []
    for low, high in pairwise(sorted({y for outline in outlines for _, y in outline})):
        crossings = sorted(
            sorted(x0 + (x1 - x0) * (y - y0) / (y1 - y0) for y in (low, high))
            for (x0, y0), (x1, y1) in edges
            if min(y0, y1) <= low and high <= max(y0, y1)
        )
        sides = zip(crossings[::2], crossings[1::2], strict=True)
        boxes += [(left[0], low, right[1], high) for left, right in sides if left[0] < right[1]]
    return boxes
