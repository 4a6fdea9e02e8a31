"""Choosing the format of a graph file."""

import functools
import os
import re
from collections.abc import Callable
from typing import IO, Any, NamedTuple

from gpuflow.data.checks import check_choice
from gpuflow.data.graph import Graph
from gpuflow.errors import InputError
from gpuflow.formats import meshes
from gpuflow.formats.files import PathLike, is_parquet_folder, reading_named, reading_source, suffix_of, writing
from gpuflow.formats.graphs import counted, dimacs, ecl, edge_list, galois, matrix_market, metis, npz, parquet
from gpuflow.formats.graphs.binary import BinaryFile
from gpuflow.formats.graphs.edge_comments import KONECT
from gpuflow.formats.graphs.edges import ReadOptions, exactly
from gpuflow.formats.text.blocks import Text, shown
from gpuflow.formats.text.delimited import is_number
from gpuflow.paths import announce

_HEAD_BYTES = 64
# Up to these sizes the host builds and checks a graph sooner than the GPU's dozens of calls would.
SMALL_TEXT_BYTES, SMALL_BINARY_BYTES = 1 << 18, 1 << 22
_TABLE_OPTIONS = ("relabel", "columns", "bipartite")
_LIST_OPTIONS = (*_TABLE_OPTIONS, "header", "delimiter", "comments", "decimal")


class _Format(NamedTuple):
    read: Callable[[Any, ReadOptions], Graph]
    write: Callable[[IO[bytes], Graph], None]
    suffixes: tuple[str, ...] = ()
    binary: bool = False
    rectangular: bool = False
    options: tuple[str, ...] = ()


def _edge_list(delimiter: str, with_header: bool, *suffixes: str) -> _Format:
    write = functools.partial(edge_list.write, delimiter, with_header)
    return _Format(edge_list.read, write, suffixes, options=_LIST_OPTIONS)


FORMATS = {
    "galois": _Format(galois.read, galois.write, (".gr", ".sgr", ".csgr", ".tgr"), binary=True),
    "ecl": _Format(ecl.read, ecl.write, (".egr",), binary=True),
    "dimacs": _Format(dimacs.SHORTEST_PATH.read, dimacs.SHORTEST_PATH.write, (".dimacs",)),
    "col": _Format(dimacs.COLORING.read, dimacs.COLORING.write, (".col", ".clq")),
    "pace": _Format(dimacs.PACE.read, dimacs.PACE.write),
    "metis": _Format(metis.read, metis.write, (".graph", ".mgraph", ".metis", ".chaco")),
    "mtx": _Format(matrix_market.read, matrix_market.write, (".mtx", ".mm"), rectangular=True),
    "snap": _edge_list("\t", False, ".txt", ".el", ".wel", ".edgelist", ".snap"),
    "csv": _edge_list(",", True, ".csv"),
    "tsv": _edge_list("\t", True, ".tsv"),
    "edges": _Format(counted.EDGES.read, counted.EDGES.write, (".edges",)),
    "smat": _Format(counted.SMAT.read, counted.SMAT.write, (".smat",), rectangular=True),
    "npz": _Format(npz.read, npz.write, (".npz",), binary=True, rectangular=True),
    "parquet": _Format(parquet.read, parquet.write, (".parquet", ".pq"), True, True, _TABLE_OPTIONS),
}
_BY_SUFFIX = {suffix: name for name, format in FORMATS.items() for suffix in format.suffixes}
_BY_PROBLEM = {
    kind: name
    for name, variant in (("dimacs", dimacs.SHORTEST_PATH), ("col", dimacs.COLORING), ("pace", dimacs.PACE))
    for kind in variant.kinds
}
_MESHES = (*meshes.FORMATS, "ply")
_COMPRESSIONS = {b"\x1f\x8b\x08": ".gz", b"\xfd7zXZ": ".xz", b"PK\x03\x04": ".zip", b"\x28\xb5\x2f\xfd": ".zst"}


def read(path: PathLike, format: str | None, options: ReadOptions) -> tuple[Graph, str]:
    """The graph in a file, and the name of its format. That of a small file is left on the host."""
    check_choice("format", format, [None, *FORMATS, *_MESHES])
    if format in (None, "parquet") and is_parquet_folder(path):
        announce(os.fspath(path), writes=False)
        with reading_named(os.fspath(path)):
            _check_options(options, "parquet", _TABLE_OPTIONS)
            return _with_weight_dtype(parquet.read_folder(path, options), options), "parquet"
    with reading_source(path) as opened:
        file, suffix = opened.file, opened.suffix(_BY_SUFFIX)
        head = file.read(_HEAD_BYTES)
        if not head:
            raise InputError("the file is empty")
        mesh = format or ("ply" if head.startswith((b"ply\n", b"ply\r")) else meshes.format_of(head, suffix))
        if mesh in _MESHES:
            _check_options(options, mesh, ())
            return _read_mesh(file, head, mesh, options), mesh
        source: BinaryFile | Text
        if FORMATS[format].binary if format else _is_binary(head, suffix):
            source = BinaryFile.of(file, head)
            name = format or _binary_format(head, source.size, suffix)
        else:
            source = Text(file, head)
            name = format or _text_format(source, suffix)
        if options.device != "cpu" and source.is_within(
            SMALL_TEXT_BYTES if isinstance(source, Text) else SMALL_BINARY_BYTES
        ):
            options = options._replace(device="cpu")
        _check_options(options, name, FORMATS[name].options)
        if isinstance(source, Text) and (format, name, suffix) == (None, "snap", ".edges"):
            graph = edge_list.read(source, options, may_be_counted=True)
        else:
            graph = FORMATS[name].read(source, options)
        return _with_weight_dtype(graph, options), name


def _check_options(options: ReadOptions, format: str, allowed: tuple[str, ...]) -> None:
    for option in _LIST_OPTIONS:
        if getattr(options, option) not in (None, False, ".") and option not in allowed:
            raise InputError(f"{option}= is an option for edge lists, but the format is {format}")


def _read_mesh(file: IO[bytes], head: bytes, format: str, options: ReadOptions) -> Graph:
    if format == "ply":
        from gpuflow.formats.points import ply

        nodes, cells = ply.read_faces(BinaryFile.of(file, head).content())
    else:
        nodes, cells = meshes.read_cells(file, head, format)
    if not any(map(len, cells)):
        raise InputError("the file has points but no cells or faces; read it with read_points")
    return Graph.from_cells(cells, nodes=nodes, device=options.device)


def _is_binary(head: bytes, suffix: str) -> bool:
    if head.startswith((b"\xff\xfe", b"\xfe\xff")) and suffix != ".egr" and head[8:12] != bytes(4):
        raise InputError("the file is UTF-16 text; save it as UTF-8")
    # The headers of Galois and ECL files always have a zero byte.
    return b"\0" in head or head.startswith(parquet.MAGIC + b"\x15")


def _binary_format(head: bytes, size: int, suffix: str) -> str:
    """The format by content. The suffix only decides which reader explains a damaged file."""
    if ecl.recognizes(head, size):
        return "ecl"
    if head.startswith(parquet.MAGIC):
        return "parquet"
    if npz.recognizes(head):
        return "npz"
    if galois.recognizes(head):
        return "galois"
    for magic, wanted in _COMPRESSIONS.items():
        if head.startswith(magic):
            needs = "fsspec needs a package that unpacks it" if suffix == wanted else f"its name must end with {wanted}"
            raise InputError(f"the file is compressed, so {needs}")
    if suffix in _BY_SUFFIX and FORMATS[_BY_SUFFIX[suffix]].binary:
        return _BY_SUFFIX[suffix]
    raise InputError("the file is neither UTF-8 text nor a Galois, ECL, .npz or Parquet file")


def _text_format(text: Text, suffix: str) -> str:
    first = next(text.peek(), None)
    if first is None:
        raise InputError("the file is empty")
    if matrix_market.BANNER.match(first.text):
        return "mtx"
    if re.fullmatch(r"\s*grid(\s+[0-9]+){3}\s*", first.text):
        raise InputError("this is an ISPD routing problem, not a graph; read it with read_design")
    by_suffix = _BY_SUFFIX.get(suffix)
    problem = next(text.peek(dimacs.COMMENTS), first)
    words = problem.text.lower().split()
    if words[:4] == ["p", "aux", "sp", "co"]:
        raise InputError("this file holds DIMACS coordinates, not a graph; read it with read_points")
    if len(words) > 3 and words[0] == "p" and words[1] in _BY_PROBLEM:
        return _BY_PROBLEM[words[1]]

    if KONECT.fullmatch(first.text) and by_suffix in (None, "edges"):  # Its files are called out.NAME.
        return "snap"
    if by_suffix == "edges" and not counted.starts_with_counts(text):
        return "snap"
    if by_suffix and not FORMATS[by_suffix].binary:
        return by_suffix
    if suffix == ".gr" and not is_number(words[0]):
        raise problem.unexpected("a problem line such as 'p sp VERTICES EDGES' or 'p tw VERTICES EDGES'")
    if by_suffix in ("parquet", "npz"):
        raise InputError(f"the file does not start as a {suffix} file does; if it is text, give format=")
    if not by_suffix and re.search(r"[,;]|\}$", problem.text):
        return "csv"
    if not by_suffix and first.text.startswith("#"):
        return "snap"
    raise problem.fault(
        f"neither the suffix nor {shown(problem.text)} tells the format; give format='snap' for an edge list, "
        "or 'metis', 'edges' or 'smat'"
    )


def _with_weight_dtype(graph: Graph, options: ReadOptions) -> Graph:
    if options.weight_dtype is None or graph.weights is None:
        return graph
    dtype = options.weight_dtype.newbyteorder("=")
    if dtype.kind == "f" and graph.weights.dtype.kind == "c":
        raise InputError(f"the weights are complex, so weight_dtype cannot be {dtype}")
    if dtype.kind in "fc":
        return graph._with(weights=graph.weights.astype(dtype, copy=False))
    return graph._with(weights=exactly(graph.weights, dtype, f"weight_dtype is {dtype}"))


def write(graph: Graph, path: PathLike, format: str | None) -> None:
    check_choice("format", format, [None, *FORMATS])
    name = format or _BY_SUFFIX.get(suffix_of(path))
    if name is None:
        raise InputError(f"cannot write {path}: the suffix is none of {', '.join(_BY_SUFFIX)}; give format=")
    with writing(path) as file:
        if graph.shape[0] != graph.shape[1] and not FORMATS[name].rectangular:
            raise InputError(f"the {name} format holds square graphs only, but the shape is {graph.shape}")
        FORMATS[name].write(file, graph)
