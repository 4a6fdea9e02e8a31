"""Finding the statements and sections of a DEF file, and parsing those that are short."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from gpuflow.data.checks import first_true
from gpuflow.errors import InputError
from gpuflow.formats.designs.lefdef.library import NOT_ROUTING, Library
from gpuflow.formats.designs.lefdef.shapes import (
    ORIENTATIONS,
    GeneratedVia,
    PlacedVia,
    Point,
    Shapes,
    bounding_box,
    polygon_boxes,
    shift,
    turn,
)
from gpuflow.formats.designs.words import MAX_COORDINATE, Cursor, Words, quoted
from gpuflow.formats.files import PathLike
from gpuflow.kernels.runtime.arrays import Array


class Key(IntEnum):
    """The words that the parsers of the long sections tell apart. The orientations come first, in their order."""

    N, W, S, E, FN, FW, FS, FE = range(8)
    SEMICOLON, DASH, PLUS, OPEN, CLOSE, STAR, END, PIN, SYNTHESIZED, USE, CLOCK, MUSTJOIN, SUBNET = range(8, 21)
    PLACED, FIXED, COVER, ROUTED, NOSHIELD, SHIELD, NEW, SHAPE, STYLE, MASK, TAPER, TAPERRULE = range(21, 33)
    RECT, POLYGON, VIA, VIRTUAL, DO = range(33, 38)
    OTHER = 255


_SYMBOLS = {"SEMICOLON": ";", "DASH": "-", "PLUS": "+", "OPEN": "(", "CLOSE": ")", "STAR": "*"}
# Keywords may have any case. Orientations and PIN stand where a name may, so they must be in capitals.
_SPELLINGS = {
    _SYMBOLS.get(key.name, spelling): key
    for key in Key
    if key != Key.OTHER
    for spelling in ([key.name] if key <= Key.FE or key == Key.PIN else [key.name, key.name.lower(), key.name.title()])
}
_SECTIONS = {"VIAS", "COMPONENTS", "PINS", "BLOCKAGES", "SPECIALNETS", "NETS", "PROPERTYDEFINITIONS", "FILLS"}
_SECTIONS |= {"STYLES", "NONDEFAULTRULES", "REGIONS", "PINPROPERTIES", "SLOTS", "SCANCHAINS", "GROUPS"}
_MAX_TRACKS = 1 << 24


class Items(NamedTuple):
    """The statements of a section, as the positions of the `-` and the `;` of each."""

    begins: Array
    ends: Array

    def owners(self, positions: Array) -> Array:
        return np.searchsorted(self.ends, positions)


class IoPin(NamedTuple):
    position: int
    net_position: int
    """That of its net's name, or 0."""
    rows: Array
    """Its placed shapes, as rows of `level, x0, y0, x1, y1`."""


class DefFile:
    def __init__(self, path: PathLike) -> None:
        self.words = words = Words(path)
        self.keys = np.array([*_SPELLINGS.values(), Key.OTHER], np.uint8)[words.index_in(_SPELLINGS)][words.ids]
        """The `Key` of each word."""
        self._semicolons = np.flatnonzero(self.keys == Key.SEMICOLON.value)
        self._statements: dict[str, list[tuple[int, int]]] = {"UNITS": [], "DIEAREA": [], "TRACKS": []}
        self._sections: dict[str, list[tuple[int, int]]] = {name: [] for name in _SECTIONS}
        self._find_parts()

    def _find_parts(self) -> None:
        words, at = self.words, 0
        closers = np.flatnonzero(self.keys[:-1] == Key.END.value)
        while at < len(words):
            keyword = words.text(at).upper()
            if keyword == "END":
                if (closed := words.text(at + 1).upper()) == "DESIGN":
                    return
                if closed in _SECTIONS - {"PROPERTYDEFINITIONS"}:
                    raise words.fault(at, f"END {closed} closes no section; does the statement before it lack a ';'?")
                at += 2
            elif keyword in _SECTIONS:
                ends = closers[(closers > at) & (words.ids[closers + 1] == words.ids[at])]
                ends = ends[(self.keys[ends - 1] == Key.SEMICOLON) | (ends == at + 1)] if len(ends) > 1 else ends
                if not len(ends):
                    raise words.fault(len(words), f"the file ends without END {keyword}; is it truncated?")
                self._sections[keyword].append((at, int(ends[0])))
                at = int(ends[0]) + 2
            elif keyword == "BEGINEXT":
                is_end = words.index_in(["ENDEXT"])[words.ids[at:]] == 0
                at = at + first_true(is_end) + 1 if is_end.any() else len(words)
            elif keyword in ("MACRO", "LAYER"):
                raise words.fault(at, f"{keyword} belongs in a LEF file, but this one was taken for DEF by its name")
            else:
                following = np.searchsorted(self._semicolons, at)
                end = int(self._semicolons[following]) + 1 if following < len(self._semicolons) else len(words)
                self._statements.get(keyword, []).append((at + 1, end))
                at = end
        raise words.fault(at, "the file ends without END DESIGN; is it truncated?")

    def items(self, section: str) -> Items:
        """The count after the section's name is ignored, since it is often wrong."""
        begins, ends = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for begin, end in self._sections[section]:
            own = self._semicolons[slice(*np.searchsorted(self._semicolons, (begin, end)))]
            if not len(own) or own[-1] != end - 1:
                raise self.words.unexpected(end, "';'")
            if own[0] > begin + 2:
                raise self.words.unexpected(begin + 2, "';'")
            filled = np.diff(own) > 1
            begins.append(own[:-1][filled] + 1)
            ends.append(own[1:][filled])
        items = Items(np.concatenate(begins), np.concatenate(ends))
        self.require(items.begins, Key.DASH, f"'-' to begin an entry of {section}")
        self.words.require(items.ends > items.begins + 1, items.ends, "a name")
        dashes = self.find(items, Key.DASH)
        self.words.require(items.begins[items.owners(dashes)] == dashes, dashes, "';' before the next entry")
        return items

    def find(self, items: Items, key: Key) -> Array:
        """The positions of a word within a section."""
        if not len(items.begins):
            return items.begins
        found = items.begins[0] + np.flatnonzero(self.keys[items.begins[0] : items.ends[-1]] == key.value)
        is_split = (items.begins[1:] != items.ends[:-1] + 1).any()
        return found[found >= items.begins[items.owners(found)]] if is_split else found

    def require(self, positions: Array, key: Key, expected: str) -> None:
        self.words.require(self.keys.take(positions, mode="clip") == key.value, positions, expected)

    def _cursors(self, section: str) -> Iterator[Cursor]:
        """A cursor after the `-` of each entry. The caller leaves it after the `;`."""
        begins, ends = self.items(section)
        if len(begins):
            cursor = Cursor(self.words, begins[0], ends[-1] + 1)
            for begin in begins.tolist():
                while cursor.position < begin:
                    cursor.take()
                yield cursor

    def _statement(self, keyword: str) -> Cursor:
        if not self._statements[keyword]:
            raise InputError(f"{self.words.source.path}: there is no {keyword} statement")
        return Cursor(self.words, *self._statements[keyword][-1])

    def units(self) -> int:
        cursor = self._statement("UNITS")
        cursor.expect("DISTANCE")
        cursor.expect("MICRONS")
        if (units := round(cursor.number())) < 1:
            raise cursor.unexpected("at least 1 unit to the micron")
        return units

    def die(self, library: Library) -> list[Point]:
        """Two corners, or a polygon."""
        cursor = self._statement("DIEAREA")
        points: list[Point] = [library.from_def(*point) for point in cursor.points(2)]
        x0, y0, x1, y1 = bounding_box(points)
        if x0 == x1 or y0 == y1:
            raise cursor.fault("the DIEAREA is empty")
        if max(-x0, -y0, x1, y1) >= MAX_COORDINATE:
            raise cursor.fault(f"the DIEAREA reaches beyond {MAX_COORDINATE:,} database units")
        return points

    def tracks(self, library: Library) -> list[list[range]]:
        """For each level, the patterns of the tracks that run in the layer's direction."""
        patterns: list[list[range]] = [[] for _ in library.layers]
        for span in self._statements["TRACKS"]:
            cursor = Cursor(self.words, *span)
            if (axis := cursor.take().upper()) not in ("X", "Y"):
                raise cursor.unexpected("X or Y")
            start = round(cursor.number() * library.def_scale)
            cursor.expect("DO")
            count = round(cursor.number())
            cursor.expect("STEP")
            step = round(cursor.number() * library.def_scale)
            if not 0 <= count <= _MAX_TRACKS or step < (count > 1):
                raise cursor.fault(f"expected up to {_MAX_TRACKS:,} tracks and a STEP of at least 1")
            while cursor.peek() != ";" and cursor.take().upper() != "LAYER":
                pass
            while (name := cursor.take()) != ";":
                level = library.level_of(name, self.words.source, cursor.position)
                if count and level != NOT_ROUTING and library.layers[level].direction == ("x" if axis == "Y" else "y"):
                    patterns[level].append(range(start, start + count * (step or 1), step or 1))
        return patterns

    def vias(self) -> dict[str, Shapes]:
        vias = {}
        for cursor in self._cursors("VIAS"):
            shapes, generated = Shapes(self.words.source, in_microns=False), GeneratedVia()
            vias[cursor.take()] = shapes
            for keyword in _options(cursor):
                generated.read(keyword, cursor)
                if keyword in ("RECT", "POLYGON"):
                    _read_patch(cursor, shapes, keyword)
            shapes.patches += generated.pads()
        return vias

    def io_pins(self, library: Library) -> dict[str, IoPin]:
        pins: dict[str, IoPin] = {}
        for cursor in self._cursors("PINS"):
            name, position, net = cursor.take(), cursor.position, 0
            ports = [Shapes(self.words.source, in_microns=False)]
            places: dict[int, tuple[Point, int]] = {}
            for keyword in _options(cursor):
                if keyword == "NET":
                    cursor.take()
                    net = cursor.position
                elif keyword == "PORT":
                    ports.append(Shapes(self.words.source, in_microns=False))
                elif keyword in ("LAYER", "POLYGON"):
                    _read_patch(cursor, ports[-1], keyword)
                elif keyword == "VIA":
                    ports[-1].vias.append(PlacedVia(cursor.take(), cursor.position, _next_points(cursor, 1)[0]))
                elif keyword in ("PLACED", "FIXED", "COVER"):
                    point, orientation = cursor.points(1)[0], cursor.take()
                    if orientation not in ORIENTATIONS:
                        raise cursor.unexpected("an orientation")
                    places[len(ports) - 1] = point, ORIENTATIONS.index(orientation)
            rows = [pins[name].rows if name in pins else np.empty((0, 5), np.int64)]
            for port, (point, turned) in places.items():
                rows.append(shift(turn(library.rows_of(ports[port]), turned), *library.from_def(*point)))
            pins[name] = IoPin(position, net, np.concatenate(rows))
        return pins

    def blockages(self, library: Library) -> Array:
        """Rows of `level, x0, y0, x1, y1`. Blockages of placement, fills and slots take no tracks."""
        shapes = Shapes(self.words.source, in_microns=False)
        for cursor in self._cursors("BLOCKAGES"):
            if cursor.accept("PLACEMENT"):
                continue
            cursor.expect("LAYER")
            boxes, blocks_wires = shapes.start_patch(cursor), True
            while (keyword := cursor.take().upper()) != ";":
                if keyword == "COMPONENT":
                    cursor.take()
                elif keyword in ("FILLS", "SLOTS"):
                    blocks_wires = False
                elif keyword in ("RECT", "POLYGON"):
                    boxes += (
                        polygon_boxes(cursor.points(3)) if keyword == "POLYGON" else [bounding_box(cursor.points(2))]
                    )
            if not blocks_wires:
                boxes.clear()
        return library.rows_of(shapes)

    def numbered(self, positions: Array, kind: str) -> Array:
        """For each word of the vocabulary, which of the names at `positions` it is, or -1. They must be distinct."""
        ids, numbers = self.words.ids[positions], np.full(len(self.words.vocabulary), -1, np.int32)
        numbers[ids] = np.arange(len(ids))
        if (repeated := numbers[ids] != np.arange(len(ids))).any():
            again = positions[numbers[ids[first_true(repeated)]]]
            raise self.words.fault(again, f"there is already a {kind} named {quoted(self.words.text(again))}")
        return numbers


def _options(cursor: Cursor) -> Iterator[str]:
    """The keyword after each `+` of an entry. Values that the caller leaves are skipped."""
    while (word := cursor.take()) != ";":
        if word == "+" and cursor.peek() != ";":
            yield cursor.take().upper()


def _next_points(cursor: Cursor, least: int) -> list[Point]:
    """Points, after any mask or spacing."""
    while cursor.accept("+") or cursor.peek().upper() in ("MASK", "SPACING", "DESIGNRULEWIDTH"):
        cursor.take()
        cursor.number()
    return cursor.points(least)


def _read_patch(cursor: Cursor, shapes: Shapes, keyword: str) -> None:
    boxes = shapes.start_patch(cursor)
    boxes += polygon_boxes(_next_points(cursor, 3)) if keyword == "POLYGON" else [bounding_box(_next_points(cursor, 2))]
