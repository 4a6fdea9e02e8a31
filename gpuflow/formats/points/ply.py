"""The vertices and faces of a PLY file.

A header lists elements, each with a count and with properties that are numbers or lists of numbers. The rows of each
element follow, as text or packed. No library serves: trimesh and meshio refuse lists of varying length among the
vertices, miniply rounds to float32, and plyfile, which is under the GPL, reads a stream a value at a time, which
takes 5 s for a million points.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any, Literal, NamedTuple

import numpy as np

from gpuflow.errors import InputError, warn_of_input
from gpuflow.formats.text.blocks import Line
from gpuflow.kernels.runtime.arrays import Array

_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"}
_TYPES |= {"double": "f8", "float16": "f2", "float32": "f4", "float64": "f8"}
_TYPES |= {f"{kind}{8 * size}": f"{kind[0]}{size}" for kind in ("int", "uint") for size in (1, 2, 4, 8)}
_CORNER_NAMES = ("vertex_indices", "vertex_index")
_HEADER_END = re.compile(rb"(?<=[\r\n])[ \t]*end_header[ \t]*")


class _Property(NamedTuple):
    name: str
    type: str
    length_type: str | None
    """For a list, the type of the length that comes before its values."""


class _Element(NamedTuple):
    name: str
    rows: int
    properties: list[_Property]

    @property
    def scalars(self) -> list[_Property]:
        return [each for each in self.properties if not each.length_type]

    def truncated(self, found: int) -> InputError:
        name = "vertices" if self.name == "vertex" else f"of the element {self.name!r}"
        return InputError(f"the PLY file is damaged: it promises {self.rows:,} {name}, but the file has {found:,}")


def read_vertices(content: bytearray) -> tuple[dict[str, Array], list[str]]:
    """Each property of the vertices that is no list, by its name; and the names of the lists and other elements."""
    order, elements, vertices, start = _layout(content)
    if order == "=":
        columns = _read_text(bytes(memoryview(content)[start:]), elements, vertices)
    else:
        columns = _read_binary(content, start, order, elements, vertices)
    rest = [each.name for each in vertices.properties if each.length_type]
    rest += [each.name for each in elements if each.rows and each is not vertices]
    return {each.name: column for each, column in zip(vertices.scalars, columns, strict=True)}, rest


def read_faces(content: bytearray) -> tuple[int, list[Any]]:
    """The number of vertices, and the faces as `Graph.from_cells` takes them."""
    order, elements, vertices, start = _layout(content)
    faces = next((each for each in elements if each.name == "face" and each.rows), None)
    if faces is None:
        return vertices.rows, []
    lists = [at for at, each in enumerate(faces.properties) if each.length_type and each.name in _CORNER_NAMES]
    if not lists:
        raise InputError(f"the faces of the PLY file have no list {' or '.join(_CORNER_NAMES)}")
    before = elements[: elements.index(faces)]
    if order == "=":
        lines = [line for line in bytes(memoryview(content)[start:]).splitlines() if line.strip()]
        return vertices.rows, [_text_lists(lines[sum(each.rows for each in before) :][: faces.rows], faces, lists[0])]
    for element in before:
        start = _read_rows(content, start, order, element, False)[1]
    rows = _read_rows(content, start, order, faces, False)[0]
    if rows is None:
        return vertices.rows, [list(_binary_lists(content, start, order, faces, lists[0]))]
    corners = np.frombuffer(rows[f"list{lists[0]}"].tobytes(), order + faces.properties[lists[0]].type)
    return vertices.rows, [corners.reshape(faces.rows, -1)]


def _text_lists(rows: list[bytes], element: _Element, wanted: int) -> list[list[int]]:
    """The list that is property number `wanted`, for each row."""
    if len(rows) < element.rows:
        raise element.truncated(len(rows))
    lists = []
    for number, row in enumerate(rows):
        words, at = row.split(), 0
        try:
            for each in element.properties[:wanted]:
                at += 1 + (int(words[at]) if each.length_type else 0)
            lists.append([int(words[at + 1 + place]) for place in range(int(words[at]))])
        except (ValueError, IndexError):
            raise InputError(f"the PLY file is damaged in {element.name} {number}") from None
    return lists


def _binary_lists(content: bytearray, at: int, order: str, element: _Element, wanted: int) -> Iterator[Any]:
    """Like `_text_lists`, for rows that are known to lie within `content`."""
    byte_order: Literal["little", "big"] = "little" if order == "<" else "big"
    steps = [(np.dtype(order + each.type), np.dtype(each.length_type or "V0").itemsize) for each in element.properties]
    for _ in range(element.rows):
        for number, (kind, length_size) in enumerate(steps):
            length = int.from_bytes(content[at : at + length_size], byte_order) if length_size else 1
            if number == wanted:
                yield np.frombuffer(content, kind, length, at + length_size).tolist()
            at += length_size + length * kind.itemsize


def holds(column: Array) -> bool:
    """Whether PLY has a type for these numbers."""
    return column.dtype.kind == "f" or column.itemsize < 8 or bool((abs(column.astype(np.float64)) < 2**53).all())


def write_vertices(file: IO[bytes], properties: dict[str, Array]) -> None:
    """Write a binary file of vertices alone."""
    types = {name: _type_for(column) for name, column in properties.items()}
    rows = np.rec.fromarrays(list(properties.values()), [(name, "<" + _TYPES[kind]) for name, kind in types.items()])
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {len(rows)}"]
    lines += [f"property {kind} {name}" for name, kind in types.items()]
    file.write("\n".join([*lines, "end_header\n"]).encode())
    file.write(rows.tobytes())


def _type_for(column: Array) -> str:
    """One of the eight types that every reader knows."""
    if column.dtype.kind != "f" and column.itemsize == 8:
        return "int" if (column == column.astype(np.int32)).all() else "double"
    return next((name for name in list(_TYPES)[:8] if _TYPES[name] == column.dtype.str[1:]), "double")


def _layout(content: bytearray) -> tuple[str, list[_Element], _Element, int]:
    """The byte order, the elements, that of the vertices, and where the rows start."""
    end = _HEADER_END.search(content)
    if not end:
        raise InputError("the PLY file is damaged: its header has no line 'end_header'")
    order, elements = _read_header(bytes(content[: end.start()]))
    vertices = next((each for each in elements if each.name == "vertex" and each.scalars), None)
    if vertices is None:
        raise InputError("the PLY file has no element 'vertex' with coordinates")
    # Binary data may start with a line feed, so only a header with CRLF ends with two bytes.
    start = end.end() + (2 if content.startswith(b"\r\n", end.end()) and content[end.start() - 1] != 13 else 1)
    return order, elements, vertices, start


def _read_header(header: bytes) -> tuple[str, list[_Element]]:
    order, elements = None, list[_Element]()
    for number, text in enumerate(header.splitlines()[1:], 2):
        line = Line(number, text.decode(errors="replace").strip(), 0)
        match line.text.split():
            case ["format", name, *_] if name.lower() in _BYTE_ORDERS:
                order = _BYTE_ORDERS[name.lower()]
            case ["element", name, count]:
                elements.append(_Element(name, line.read_count(count, f"rows of {name}"), []))
            case ["property", kind, name] if elements and kind in _TYPES:
                elements[-1].properties.append(_Property(name, _TYPES[kind], None))
            case ["property", "list", length, *_] if "f" in _TYPES.get(length, ""):
                raise line.unexpected("a list whose length is an integer")
            case ["property", "list", length, kind, name] if elements and {length, kind} <= _TYPES.keys():
                elements[-1].properties.append(_Property(name, _TYPES[kind], _TYPES[length]))
            case ["format" | "element" | "property" as keyword, *_]:  # Any other line is a comment.
                raise line.unexpected(f"a PLY {keyword}")
    if order is None:
        raise InputError("the PLY file is damaged: its header has no line 'format'")
    return order, elements


def _read_text(body: bytes, elements: list[_Element], vertices: _Element) -> list[Array]:
    lines = [line for line in body.splitlines() if line.strip()]
    before = sum(each.rows for each in elements[: elements.index(vertices)])
    rows = lines[before : before + vertices.rows]
    if len(rows) < vertices.rows:
        raise vertices.truncated(len(rows))
    try:
        if vertices.scalars != vertices.properties:
            rows = [b" ".join(_without_lists(iter(row.split()), vertices)) for row in rows]
        values = np.loadtxt(rows, comments=None, ndmin=2) if rows else np.empty((0, len(vertices.scalars)))
    except ValueError as error:
        raise InputError(f"the PLY file is damaged among its vertices: {str(error).partition(';')[0]}") from None
    if values.shape != (len(rows), len(vertices.scalars)):
        raise InputError(f"the PLY file is damaged: each vertex should have {len(vertices.scalars)} numbers")
    if len(lines) != (promised := sum(each.rows for each in elements)):
        warn_of_input(f"the header promises {promised:,} rows in all, but the file has {len(lines):,}")
    # Some programs declare integers and write fractions.
    with np.errstate(invalid="ignore", over="ignore"):
        typed = [column.astype(each.type) for column, each in zip(values.T, vertices.scalars, strict=True)]
    return [a if a.dtype.kind == "f" or (a == b).all() else b for a, b in zip(typed, values.T, strict=True)]


def _without_lists(words: Iterator[bytes], element: _Element) -> Iterator[bytes]:
    for each, word in zip(element.properties, words, strict=False):
        if each.length_type:
            list(islice(words, int(word)))
        else:
            yield word


def _read_binary(
    content: bytearray, start: int, order: str, elements: list[_Element], vertices: _Element
) -> list[Array]:
    for element in elements:
        rows, start = _read_rows(content, start, order, element, element is vertices)
        if element is vertices:
            columns = [rows[name] for name in rows.dtype.names if name.startswith("scalar")]
    if content[start:].strip(b"\0 \r\n"):
        raise InputError(f"the PLY file is damaged: it has {len(content) - start:,} bytes more than its header says")
    return columns


def _read_rows(content: bytearray, start: int, order: str, element: _Element, wanted: bool) -> tuple[Array, int]:
    """The rows of an element as records, if they are `wanted`, and where they end."""
    # Mostly all lists are as long as those of the first row, and the rows are one array.
    fields: list[tuple[str, Any]] = []
    for at, each in enumerate(element.properties):
        if each.length_type:
            offset, length_type = start + np.dtype(fields).itemsize, np.dtype(order + each.length_type)
            has_row = element.rows and offset + length_type.itemsize <= len(content)
            length = int(np.frombuffer(content, length_type, 1, offset)[0]) if has_row else 0
            size = min(max(length, 0) * np.dtype(each.type).itemsize, len(content))
            fields += [(f"length{at}", length_type), (f"list{at}", f"V{size}")]
        else:
            fields.append((f"scalar{at}", order + each.type))
    record = np.dtype(fields)
    end = start + element.rows * record.itemsize
    if not fields:
        return None, start
    if end <= len(content):
        rows = np.frombuffer(content, record, element.rows, start)
        if all((rows[name] == rows[name][:1]).all() for name, _ in fields if name.startswith("length")):
            return rows, end
    if element.scalars == element.properties:
        raise element.truncated(max(len(content) - start, 0) // record.itemsize)
    scalars, end = _skip_lists(content, start, order, element)
    return np.frombuffer(scalars, [each for each in fields if each[0].startswith("scalar")]) if wanted else None, end


def _skip_lists(content: bytearray, at: int, order: str, element: _Element) -> tuple[bytearray, int]:
    """The rows from byte `at` on without their lists, and where they end."""
    steps = [
        (np.dtype(each.type).itemsize, np.dtype(each.length_type).itemsize if each.length_type else 0)
        for each in element.properties
    ]
    scalars = bytearray()
    byte_order: Literal["little", "big"] = "little" if order == "<" else "big"
    for row in range(element.rows):
        for size, length_size in steps:
            if length_size:
                at += length_size + size * int.from_bytes(content[at : at + length_size], byte_order)
            else:
                scalars += content[at : at + size]
                at += size
        if at > len(content):
            raise element.truncated(row)
    return scalars, at
