"""Files of points: text columns, DIMACS `.co`, Matrix Market arrays, `.npy`, Parquet, PLY, LAS and meshes."""

import functools
import io
import math
import numbers
import tokenize
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gpuflow.data.checks import check_choice, first_true
from gpuflow.data.frames import UNNAMED_INDEX
from gpuflow.data.graph import MAX_VERTICES
from gpuflow.data.points import as_points
from gpuflow.errors import InputError, warn_of_input
from gpuflow.formats import meshes
from gpuflow.formats.files import PathLike, reading_source
from gpuflow.formats.graphs import dimacs, matrix_market, parquet
from gpuflow.formats.graphs.binary import BinaryFile, check_size
from gpuflow.formats.graphs.edges import ReadOptions
from gpuflow.formats.points import las, ply, scans
from gpuflow.formats.points.point_file import Attributes, Cells, PointFile, choose_attributes, gathered
from gpuflow.formats.text.blocks import Text
from gpuflow.formats.text.delimited import Dialect, is_number, parse_block, read_columns, sample_rows
from gpuflow.formats.text.fields import BadCell, Field, Integers, Letter, Numbers, Reals
from gpuflow.kernels.runtime.arrays import Array

FORMATS = ("xyz", "xy", "csv", "co", "mtx", "npy", "parquet", "ply", "las", "laz", *meshes.FORMATS)
_BY_SUFFIX = {f".{name}": name for name in FORMATS if name != "inp"}
_BY_SUFFIX |= {".coords": "xyz", ".tsv": "csv", ".pq": "parquet"}
_SCANNER_SUFFIXES = (".pts", ".asc", ".xyzn", ".xyzi", ".xyzrgb")
SUFFIXES = (*_BY_SUFFIX, *_SCANNER_SUFFIXES, ".inp")
_BY_MAGIC = {
    las.MAGIC: "las",
    b"\x93NUMPY": "npy",
    parquet.MAGIC + b"\x15": "parquet",
    b"ply\n": "ply",
    b"ply\r": "ply",
}
_USUAL_NAMES = (("x", "y", "z"), ("x", "y"), ("lon", "lat"), ("lng", "lat"), ("long", "lat"), ("longitude", "latitude"))
_ROW_NAMES = ("", "id", "index", "unnamed: 0")

Columns = Sequence[str | int] | None


class TextOptions(NamedTuple):
    header: bool | None = None
    delimiter: str | None = None
    decimal: str = "."


def read(
    path: PathLike, format: str | None, columns: Columns, options: TextOptions, wanted: Attributes = ()
) -> PointFile:
    """The points in a file, as a contiguous matrix on the host, with the `wanted` attributes."""
    check_choice("format", format, [None, *FORMATS])
    with reading_source(path) as source:
        file = source.file
        head = file.read(8)
        if not head:
            raise InputError("the file is empty")
        format = format or next((name for magic, name in _BY_MAGIC.items() if head.startswith(magic)), None)
        suffix = source.suffix(_BY_SUFFIX)
        if format is None and suffix == ".ply" and b"ply" in head.lower():  # After a byte-order mark, or before blanks.
            format = "ply"
        format = format or meshes.format_of(head, suffix)
        if format in meshes.FORMATS:
            points = _from_mesh(meshes.read(head + file.read(), format), columns, wanted)
            if format == "msh" and set(points.attributes) - {"x", "y", "z", "gmsh:dim_tags"}:
                warn_of_input("meshio ignores the tags in $NodeData, so its rows are taken to be in the nodes' order")
            return points
        if format in ("las", "laz"):
            cloud = las.read(BinaryFile.of(file, head).content())
            return _from_named(las.names_of(cloud), functools.partial(las.column, cloud), columns, wanted, las=cloud)
        if format == "parquet":
            return _read_parquet(BinaryFile.of(file, head), columns, wanted)
        if format == "npy":
            return _from_matrix(_read_npy(head + file.read()), columns, wanted)
        if format == "ply":
            return _read_ply(BinaryFile.of(file, head), columns, wanted)
        text = Text(file, head)
        format = format or _text_format(text, suffix)
        if format in ("co", "mtx"):
            return _from_matrix(_read_dimacs(text) if format == "co" else _read_matrix_market(text), columns, wanted)
        return _read_delimited(text, format, columns, options, suffix in _SCANNER_SUFFIXES, wanted)


def _text_format(text: Text, suffix: str) -> str:
    first, problem = next(text.peek(), None), next(text.peek(dimacs.COMMENTS), None)
    if first and matrix_market.BANNER.match(first.text):
        return "mtx"
    if problem and problem.text.split()[0] == "p" and " " in problem.text:
        return "co"
    by_suffix = _BY_SUFFIX.get(suffix, "csv")
    if by_suffix in ("npy", "parquet", "ply", "las", "laz"):
        raise InputError(f"the file does not start as a {suffix} file does")
    return by_suffix


def choose_columns(names: Sequence[str], columns: Columns) -> list[int]:
    """The positions of `columns`, or else of those that hold coordinates by their `names`."""
    if columns is None:
        plain = [name.strip().lower() for name in names]
        for usual in _USUAL_NAMES:
            if all(plain.count(name) == 1 for name in usual):
                return [plain.index(name) for name in usual]
        chosen = [at for at, name in enumerate(plain) if name not in _ROW_NAMES and not UNNAMED_INDEX.fullmatch(name)]
        if len(chosen) not in (2, 3):
            raise InputError(f"it is not clear which of the columns {list(names)} are coordinates; give columns=")
        return chosen
    for column in columns:
        if not (0 <= int(column) < len(names) if isinstance(column, numbers.Integral) else names.count(column) == 1):
            raise InputError(f"there is no single column {column!r}; the columns are {list(names)}")
    chosen = [int(column) if isinstance(column, numbers.Integral) else names.index(column) for column in columns]
    if len(chosen) not in (2, 3) or len(set(chosen)) < len(chosen):
        raise InputError(f"columns is {columns!r}; it must be 2 or 3 different names or positions")
    return chosen


def _numbered(width: int) -> list[str]:
    return [str(at) for at in range(width)]


def _from_matrix(matrix: Array, columns: Columns, wanted: Attributes) -> PointFile:
    if matrix.ndim != 2 or matrix.dtype.kind not in "iuf":
        raise InputError(f"expected a matrix of real numbers, but found {matrix.dtype} of shape {matrix.shape}")
    if columns is None and matrix.shape[1] not in (2, 3):
        raise InputError(f"expected 2 or 3 columns, but the shape is {matrix.shape}; columns= chooses among more")
    matrix, names = matrix.astype(matrix.dtype.newbyteorder("="), copy=False), _numbered(matrix.shape[1])
    chosen = choose_columns(names, columns)
    coordinates = np.ascontiguousarray(matrix if columns is None else matrix[:, chosen])
    return gathered(coordinates, names, chosen, wanted, lambda at: matrix[:, at])


class _Coordinates(Numbers):
    def parse(self, cells: pa.Array) -> Array:
        try:
            return super().parse(cells)
        except BadCell as bad:  # Replace the base class's advice, which is about weights.
            raise BadCell(bad.row, bad.expected, self.advice) from None


def _read_delimited(
    text: Text, format: str, columns: Columns, options: TextOptions, is_scan: bool, wanted: Attributes
) -> PointFile:
    comment = scans.skip_comments(text) if not options.header else None
    dialect, rows = sample_rows(text, delimiter=options.delimiter, decimal=options.decimal)
    if not rows:
        raise InputError("expected a point, but the file is empty or has only comments")
    is_counted = not options.header and scans.starts_with_count(rows)
    line, first = rows[is_counted]
    if sum(map(bool, first)) < 2:
        raise line.unexpected("2 or 3 coordinates (a title needs a '#' before it)")
    header = not any(map(is_number, first)) if options.header is None else options.header
    names = [first[0].removeprefix("//"), *first[1:]] if header else scans.commented_names(comment, dialect, len(first))
    if header:
        text.skip_through(line)
    # Scanners add colors and normals after the coordinates.
    if columns is None and names is None and (format != "csv" or is_scan or is_counted):
        columns = range(min(2 if format == "xy" else 3, len(first)))
    chosen = choose_columns(names or _numbered(len(first)), columns)
    if columns is None and format == "xy" and not header:
        chosen = chosen[:2]
    advice = "columns= says which columns to read" + ", and decimal=',' takes a decimal comma" * (
        options.decimal == "."
    )
    kind = _Coordinates if format == "csv" else Reals
    names = names or _numbered(len(first))
    others = list(choose_attributes(names, chosen, wanted).values())
    if is_counted:
        values = scans.read_counted(text, dialect, len(first), Reals("a number", advice=advice), chosen + others)
        coordinates = np.ascontiguousarray(values[:, : len(chosen)])
        return gathered(coordinates, names, chosen, wanted, lambda at: values[:, (chosen + others).index(at)])
    fields: dict[int, Field] = {at: kind("a coordinate", advice=advice) for at in chosen}
    if not others:
        return PointFile(np.column_stack(read_columns(text, dialect, len(first), fields)))
    fields |= {at: Cells("an attribute") for at in others}
    blocks = list(text.map_blocks(functools.partial(parse_block, dialect, len(first), fields), quoted=dialect.quoted))
    parts = {at: [block[place] for block in blocks] for place, at in enumerate(fields)}
    coordinates = np.column_stack([np.concatenate(parts[at] or [[]]) for at in chosen])
    return gathered(
        coordinates, names, chosen, wanted, lambda at: pa.chunked_array(parts[at], pa.string()), is_text=True
    )


def _read_dimacs(text: Text) -> Array:
    expected = "the problem line 'p aux sp co VERTICES'"
    problem = text.take(expected, dimacs.COMMENTS)
    *words, last = problem.text.lower().split()
    if words != ["p", "aux", "sp", "co"]:
        raise problem.unexpected(expected)
    count = problem.read_count(last, "vertices", MAX_VERTICES)
    fields = [Letter("v"), Integers("a vertex", 1, count, base=1), _Coordinates("an x"), _Coordinates("a y")]
    vertices, *coordinates = read_columns(text, Dialect(comments=dimacs.COMMENTS), 4, dict(enumerate(fields)))
    problem.check_count(count, len(vertices), "vertices")
    rows = np.full(count, -1)
    rows[vertices] = np.arange(count)
    if (rows < 0).any():
        raise InputError(f"vertex {first_true(rows < 0) + 1} has no coordinates, and another has them twice")
    return np.column_stack(coordinates)[rows]


def _read_matrix_market(text: Text) -> Array:
    banner = next(text.peek(), None)
    if banner and "coordinate" in banner.text.lower().split():
        raise banner.fault("this is a sparse matrix, for read_graph; points have the layout 'array'")
    return matrix_market.read(text, ReadOptions("cpu")).to_scipy().toarray()


def _read_npy(content: bytes) -> Array:
    npy, file = np.lib.format, io.BytesIO(content)
    try:
        # NumPy allocates all that the header promises before it reads any.
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
        size = file.tell() + math.prod(shape) * dtype.itemsize
        if len(content) < size and not dtype.hasobject:
            check_size(len(content), (size,), f"{dtype} values of shape {shape}")
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)
    except (SyntaxError, TypeError, OverflowError, tokenize.TokenError):
        raise InputError("the .npy header is damaged") from None
    except ValueError as error:
        raise InputError(str(error)) from None


def _read_parquet(file: BinaryFile, columns: Columns, wanted: Attributes) -> PointFile:
    try:
        source = pq.ParquetFile(file.seekable())
        names = source.schema_arrow.names
        chosen = choose_columns(names, columns)
        own = [names[at] for at in chosen]
        coordinates = np.column_stack(as_points(source.read(own), own).columns)
        return gathered(coordinates, names, chosen, wanted, lambda at: source.read([names[at]]).column(0))
    except pa.ArrowException as error:
        raise InputError(str(error)) from None


def _read_ply(file: BinaryFile, columns: Columns, wanted: Attributes) -> PointFile:
    properties, rest = ply.read_vertices(file.content())
    names = sorted(properties, key=lambda name: {"x": 0, "y": 1, "z": 2}.get(name, 3))
    return _from_named(names, properties.__getitem__, columns, wanted, other_content=rest)


def _from_mesh(mesh: Any, columns: Columns, wanted: Attributes) -> PointFile:
    # An OBJ file may have colors after the coordinates.
    data = dict(zip([*"xyz", *_numbered(mesh.points.shape[1])[3:]], mesh.points.T, strict=False))
    for name, values in mesh.point_data.items():
        is_vector = values.size == len(values)
        data[f"{name}_data" if name.lower() in ("x", "y", "z") else name] = values.reshape(
            -1 if is_vector else (len(values), -1)
        )
    return _from_named(list(data), data.__getitem__, columns or range(min(mesh.points.shape[1], 3)), wanted)


def _from_named(
    names: list[str], column: Callable[[str], Array], columns: Columns, wanted: Attributes, **rest: Any
) -> PointFile:
    def native(at: int) -> Array:
        values = column(names[at])
        return values.astype(values.dtype.newbyteorder("="), copy=False)

    chosen = choose_columns(names, columns)
    if several := [names[at] for at in chosen if columns and native(at).ndim > 1]:
        raise InputError(f"{several[0]!r} has several numbers for each point, so it is no coordinate")
    return gathered(np.column_stack(list(map(native, chosen))), names, chosen, wanted, native, **rest)
