"""Parsing what routing needs of a LEF file: layers, vias and macros. Lengths stay in microns."""

import functools
import os
import threading
import time
from dataclasses import dataclass, field
from itertools import product

from gpuflow.formats.designs.lefdef.shapes import (
    Box,
    GeneratedVia,
    PlacedVia,
    Point,
    Shapes,
    bounding_box,
    path_boxes,
    polygon_boxes,
)
from gpuflow.formats.designs.words import Cursor, Source, Words, quoted
from gpuflow.formats.files import PathLike, locate

_NAMED_BLOCKS = ("SITE", "VIARULE", "ARRAY")
_PLAIN_BLOCKS = ("PROPERTYDEFINITIONS", "SPACING", "IRDROP", "NOISETABLE", "CORRECTIONTABLE")
# These matter to routing, and never occur within another statement.
_KEYWORDS = {"DATABASE", "TYPE", "DIRECTION", "PITCH", "OFFSET", "CLASS", "ORIGIN", "SIZE"}
_KEYWORDS |= {"PIN", "PORT", "OBS", "RECT", "POLYGON", "PATH", "END"}
# In a layer these matter too, but some of its rules have a clause that begins with the same word.
_LAYER_KEYWORDS = _KEYWORDS | {"SPACING", "SPACINGTABLE", "WIDTH"}
_RULES_WITH_WIDTH = ("MINIMUMCUT", "MINENCLOSEDAREA", "PROTRUSIONWIDTH", "ENCLOSURE", "PREFERENCLOSURE")
_CLAUSES = {rule: {"WIDTH"} for rule in _RULES_WITH_WIDTH}
_CLAUSES |= {rule: {"WIDTH", "SPACING"} for rule in ("SPACINGTABLE", "ARRAYSPACING")}
_MAX_REPEATS = 1 << 20
# File times advance in ticks, so a file that is younger than this may change again and keep its time.
_SETTLED_SECONDS = 0.05
_PARSING = threading.Lock()


@dataclass
class Layer:
    name: str
    position: int
    is_routing: bool = False
    direction: str = "-"
    width: float = 0
    spacing: float = 0
    """Between wires of the least width."""
    largest_spacing: float = 0
    pitch: Point | None = None
    offset: Point | None = None


@dataclass
class Macro:
    position: int
    obstructions: Shapes
    is_block: bool = False
    origin: Point = (0, 0)
    size: Point | None = None
    pins: dict[str, Shapes] = field(default_factory=dict)


@dataclass
class Lef:
    words: Words
    units: int | None = None
    """Database units to the micron."""
    layers: dict[str, Layer] = field(default_factory=dict)
    vias: dict[str, Shapes] = field(default_factory=dict)
    macros: dict[str, Macro | range] = field(default_factory=dict)
    """A design uses few of a library's macros, so each is only the span of its words until it is needed."""

    @property
    def source(self) -> Source:
        return self.words.source

    def macro(self, name: str) -> Macro:
        if isinstance(found := self.macros[name], range):
            cursor = Cursor(self.words, found.start, found.stop)
            found = self.macros[name] = _read_macro(cursor, cursor.take(), self)
        return found


def read_lef(path: PathLike) -> Lef:
    """The designs of a batch share their LEF files, so a process reads each only once while it is unchanged."""
    try:
        system, inner = locate(path)
        state = system.info(inner)
    except OSError:
        return _parse(path)  # It reports the fault.
    changed = state.get("mtime")
    if state["type"] != "file" or (isinstance(changed, float) and abs(time.time() - changed) < _SETTLED_SECONDS):
        return _parse(path)
    with _PARSING:
        return _parse_once(os.fspath(path), repr(state))


@functools.lru_cache(maxsize=256)
def _parse_once(path: str, state: str) -> Lef:
    return _parse(path)


def _parse(path: PathLike) -> Lef:
    words = Words(path)
    cursor, lef = Cursor(words, 0, len(words)), Lef(words)
    while cursor:
        word = cursor.take()
        keyword = word.upper()
        if keyword == "UNITS":
            _read_units(cursor, lef)
        elif keyword == "LAYER":
            layer = _read_layer(cursor)
            lef.layers.setdefault(layer.name, layer)
        elif keyword == "VIA":
            _read_via(cursor, lef)
        elif keyword == "MACRO":
            name = cursor.take()
            lef.macros.setdefault(name, _skip_macro(cursor, name))
        elif keyword == "NONDEFAULTRULE":
            _read_vias_of_rule(cursor, lef)
        elif keyword in _NAMED_BLOCKS or keyword in _PLAIN_BLOCKS:
            _skip_block(cursor, cursor.take() if keyword in _NAMED_BLOCKS else word)
        elif keyword == "BEGINEXT":
            cursor.skip_past("ENDEXT")
        elif keyword == "END":  # Libraries may be concatenated, so more may follow.
            cursor.expect("LIBRARY")
        elif keyword in ("DESIGN", "COMPONENTS"):
            raise cursor.fault(f"{keyword} belongs in a DEF file, but this one was taken for LEF by its name")
        elif keyword != ";" and not cursor.seek(";"):
            raise cursor.fault(f"{quoted(word)} begins no complete statement; is it truncated, or no LEF file?")
    return lef


def _skip_block(cursor: Cursor, name: str) -> None:
    while not (cursor.take().upper() == "END" and cursor.accept(name.upper())):
        pass


def _next_statement(cursor: Cursor, block: str | None) -> str:
    """The keyword of the next statement, or nothing after the `END` of the block, which repeats its name if any."""
    while (keyword := cursor.take().upper()) == ";":
        pass
    if keyword != "END":
        return keyword
    if block is not None:
        cursor.expect(block)
    return ""


def _read_units(cursor: Cursor, lef: Lef) -> None:
    while keyword := _next_statement(cursor, "UNITS"):
        if keyword == "DATABASE":
            cursor.expect("MICRONS")
            lef.units = round(cursor.number())
        cursor.end_statement(_KEYWORDS)


def _read_layer(cursor: Cursor) -> Layer:
    layer = Layer(cursor.take(), cursor.position)
    plain: list[float] = []
    conditional: list[float] = []
    while keyword := _next_statement(cursor, layer.name):
        clauses = _CLAUSES.get(keyword, set())
        if keyword == "TYPE":
            layer.is_routing = cursor.accept("ROUTING")
        elif keyword == "DIRECTION":
            layer.direction = "x" if cursor.accept("HORIZONTAL") else "y" if cursor.accept("VERTICAL") else "-"
        elif keyword == "WIDTH":
            layer.width = cursor.number()
        elif keyword in ("PITCH", "OFFSET"):
            x = cursor.number()
            setattr(layer, keyword.lower(), (x, cursor.number() if cursor.at_number() else x))
        elif keyword == "SPACING":
            value = cursor.number()
            (plain if cursor.peek() == ";" else conditional).append(value)
        elif keyword == "SPACINGTABLE" and (cursor.accept("PARALLELRUNLENGTH") or cursor.accept("TWOWIDTHS")):
            plain += _read_spacing_table(cursor)
            clauses = set()
        elif keyword in ("ACCURRENTDENSITY", "DCCURRENTDENSITY"):
            cursor.take()
            if not cursor.at_number():  # A table, which has a WIDTH statement of its own.
                cursor.skip_past("TABLEENTRIES")
        cursor.end_statement(_LAYER_KEYWORDS - clauses)
    layer.spacing, layer.largest_spacing = min(plain or conditional, default=0), max(plain + conditional, default=0)
    return layer


def _read_spacing_table(cursor: Cursor) -> list[float]:
    spacings = []
    while cursor.at_number():
        cursor.take()
    while cursor.accept("WIDTH"):
        cursor.number()
        if cursor.accept("PRL"):
            cursor.number()
        while cursor.at_number():
            spacings.append(cursor.number())
    return spacings


def _read_via(cursor: Cursor, lef: Lef) -> None:
    name, shapes, generated = cursor.take(), Shapes(lef.source, in_microns=True), GeneratedVia()
    while cursor.accept("DEFAULT") or cursor.accept("GENERATED") or cursor.accept("TOPOFSTACKONLY"):
        pass
    while keyword := _next_statement(cursor, name):
        generated.read(keyword, cursor)
        _read_shape(keyword, cursor, shapes, None)
        cursor.end_statement(_KEYWORDS)
    shapes.patches += generated.pads()
    lef.vias.setdefault(name, shapes)


def _read_vias_of_rule(cursor: Cursor, lef: Lef) -> None:
    name = cursor.take()
    while keyword := _next_statement(cursor, name):
        if keyword == "VIA":
            _read_via(cursor, lef)
        elif keyword in ("LAYER", "SPACING"):
            _skip_block(cursor, cursor.take() if keyword == "LAYER" else keyword)
        else:
            cursor.end_statement(_KEYWORDS)


def _skip_macro(cursor: Cursor, name: str) -> range:
    first, depth = cursor.position, 1
    while depth:  # A pin may have the name of its macro.
        if not cursor.seek(name):
            raise cursor.words.fault(first, f"the macro {quoted(name)} has no END; is the file truncated?")
        depth += {"PIN": 1, "END": -1}.get(cursor.previous().upper(), 0)
    return range(first, cursor.position + 1)


def _read_macro(cursor: Cursor, name: str, lef: Lef) -> Macro:
    macro = Macro(cursor.position, Shapes(lef.source, in_microns=True))
    while keyword := _next_statement(cursor, name):
        if keyword == "PIN":
            pin = cursor.take()
            shapes = macro.pins.setdefault(pin, Shapes(lef.source, in_microns=True))
            while keyword := _next_statement(cursor, pin):
                if keyword == "PORT":
                    _read_shapes(cursor, shapes)
                else:
                    cursor.end_statement(_KEYWORDS)
        elif keyword == "OBS":
            _read_shapes(cursor, macro.obstructions)
        elif keyword == "DENSITY":
            cursor.skip_past("END")
        elif keyword == "TIMING":
            _skip_block(cursor, keyword)
        else:
            if keyword == "CLASS":
                macro.is_block = cursor.accept("BLOCK")
            elif keyword == "ORIGIN":
                macro.origin = cursor.points(1)[0]
            elif keyword == "SIZE":
                width = cursor.number()
                cursor.expect("BY")
                macro.size = width, cursor.number()
            cursor.end_statement(_KEYWORDS)
    return macro


def _read_shapes(cursor: Cursor, shapes: Shapes) -> None:
    width = None
    while keyword := _next_statement(cursor, None):
        if keyword in ("WIDTH", "LAYER"):
            width = cursor.number() if keyword == "WIDTH" else None
        _read_shape(keyword, cursor, shapes, width)
        cursor.end_statement(_KEYWORDS)


def _read_shape(keyword: str, cursor: Cursor, shapes: Shapes, path_width: float | None) -> None:
    """Add what a statement draws, if anything, and leave its `;`."""
    if keyword == "LAYER":
        shapes.start_patch(cursor)
    if keyword not in ("RECT", "POLYGON", "PATH", "VIA"):
        return
    repeats = cursor.accept("ITERATE")
    if cursor.accept("MASK"):
        cursor.number()
    repeats |= cursor.accept("ITERATE")
    points = cursor.points({"RECT": 2, "POLYGON": 3}.get(keyword, 1))
    if keyword == "VIA":
        name, position, (x, y) = cursor.take(), cursor.position, points[0]
        moves = _read_repeats(cursor) if repeats else [(0.0, 0.0)]
        shapes.vias += [PlacedVia(name, position, (x + dx, y + dy)) for dx, dy in moves]
    elif not shapes.patches:
        raise cursor.fault(f"{keyword} comes before any LAYER")
    else:
        boxes: list[Box] = [bounding_box(points)]
        if keyword != "RECT":
            boxes = polygon_boxes(points) if keyword == "POLYGON" else path_boxes(points, path_width or 0)
        if repeats:
            moves = _read_repeats(cursor)
            boxes = [(x0 + dx, y0 + dy, x1 + dx, y1 + dy) for x0, y0, x1, y1 in boxes for dx, dy in moves]
        patch = shapes.patches[-1]
        (patch.center_lines if keyword == "PATH" and path_width is None else patch.boxes).extend(boxes)
    if cursor.peek() != ";":
        cursor.expect(";")


def _read_repeats(cursor: Cursor) -> list[Point]:
    cursor.expect("DO")
    columns = int(cursor.number())
    cursor.expect("BY")
    rows = int(cursor.number())
    cursor.expect("STEP")
    dx, dy = cursor.numbers(2)
    if min(columns, rows) < 1 or columns * rows > _MAX_REPEATS:
        raise cursor.fault(f"a shape is repeated {columns:,} by {rows:,} times; the limit is 1 to {_MAX_REPEATS:,}")
    return [(column * dx, row * dy) for column, row in product(range(columns), range(rows))]
