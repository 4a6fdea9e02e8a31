"""Parquet tables of edges, in one file or in the parts of a folder."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa

from gpuflow.data import edge_table, large_metadata
from gpuflow.data.edge_columns import WEIGHT_NAMES, named_ends
from gpuflow.data.frames import index_names
from gpuflow.data.graph import Graph
from gpuflow.errors import InputError, warn_of_input
from gpuflow.formats.files import PathLike, locate
from gpuflow.formats.graphs.binary import BinaryFile
from gpuflow.formats.graphs.edges import ReadOptions
from gpuflow.kernels.runtime.arrays import INT32_MAX
from gpuflow.kernels.runtime.late import late_import

pq = late_import("pyarrow.parquet")

MAGIC = b"PAR1"
_PART_SUFFIXES = (".parquet", ".parq", ".pq")
# These table formats keep the files of deleted and replaced rows, and only their log tells which files count.
_TABLE_LOG = re.compile(r"/(_delta_log/|\.hoodie/|metadata/[^/]*\.metadata\.json$)")


def read(file: BinaryFile, options: ReadOptions) -> Graph:
    try:
        parquet = _opened(file.seekable())
        schema, is_empty = parquet.schema_arrow, False
        if large_metadata.is_moved(schema):
            column = parquet.iter_batches(columns=[large_metadata.COLUMN])
            chunks = (chunk for batch in column for chunk in batch.columns)
            schema, is_empty = large_metadata.restore_schema(schema, chunks)

        def batches(names: list[str], rows: int) -> Iterator[pa.Table]:
            if not is_empty:
                yield from (pa.Table.from_batches([batch]) for batch in parquet.iter_batches(rows, columns=names))

        edges = edge_table.read_batches(schema, batches, options.columns, options.relabel, options.bipartite)
    except (pa.ArrowException, UnicodeDecodeError) as error:
        raise InputError(str(error)) from None
    pa.default_memory_pool().release_unused()
    return Graph.from_edges(**edges, device=options.device)


def _opened(file: Any) -> Any:
    # Files of version 1 hold the vertex ids in their metadata, which may exceed pyarrow's default limit.
    return pq.ParquetFile(file, thrift_string_size_limit=INT32_MAX, buffer_size=1 << 20, pre_buffer=False)


def parts_of(system: Any, root: str) -> list[str]:
    """The Parquet files in and below a folder, in natural order, without those that start with `.` or `_`."""
    found = system.find(root, detail=True)
    if any(_TABLE_LOG.search(file, len(root)) for file in found):
        warn_of_input("the folder is a Delta, Hudi or Iceberg table; all its files are read, with any deleted rows")
    visible = [file for file in found if not re.search("/[._]", file[len(root) :])]
    if link := next((file for file in visible if found[file].get("islink") and system.isdir(file)), None):
        warn_of_input(f"{link} is a link to a folder, which is not followed")
    if not (files := [file for file in visible if file.lower().endswith(_PART_SUFFIXES)]):
        raise InputError(f"the folder has no file that ends with {', '.join(_PART_SUFFIXES)}")
    return sorted(files, key=lambda file: re.sub("[0-9]+", lambda number: number[0].zfill(20), file))


def read_folder(path: PathLike, options: ReadOptions) -> Graph:
    """The edges of all parts as one graph."""
    system, inner = locate(path)
    root = inner.rstrip("/")
    files = {file: file[len(root) + 1 :] for file in parts_of(system, root)}
    schemas = {}
    for file, name in files.items():
        with _part(system, file, name) as part:
            schemas[file] = part.schema_arrow
    schema = _joined(list(schemas.values()))
    if options.columns is None:
        _check_folder_keys(schema.names, re.findall(r"([^/]+)=[^/]*/", next(iter(files.values()))))

    def batches(names: list[str], rows: int) -> Iterator[pa.Table]:
        wanted = pa.schema([schema.field(name).with_nullable(True) for name in names])
        for file, name in files.items():
            with _part(system, file, name) as part:
                if part.metadata.num_rows and (missing := set(names) - set(schemas[file].names)):
                    raise InputError(f"it has no column {missing.pop()!r}, which other parts have")
                for batch in part.iter_batches(rows, columns=names):
                    yield pa.Table.from_batches([batch]).select(names).cast(wanted)

    edges = edge_table.read_batches(schema, batches, options.columns, options.relabel, options.bipartite)
    return Graph.from_edges(**edges, device=options.device)


@contextmanager
def _part(system: Any, file: str, name: str) -> Iterator[Any]:
    try:
        with system.open(file, "rb") as opened:
            yield _opened(opened)
    except (InputError, pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(f"{name}: {error}") from None


def _joined(schemas: list[pa.Schema]) -> pa.Schema:
    """The columns of all parts. gpuflow's metadata counts only if all have the same, and so are pieces of one table."""
    if any(map(large_metadata.is_moved, schemas)):
        raise InputError("a part has large metadata in a column; read that file by itself")
    try:
        schema = pa.unify_schemas([pa.schema(map(_plain, each)) for each in schemas], promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"the parts differ in their columns: {error}") from None
    entries = {(each.metadata or {}).get(b"gpuflow") for each in schemas}
    if len(entries) == 1 and None not in entries:
        return schema.with_metadata(schemas[0].metadata)
    return schema.with_metadata({"pandas": json.dumps({"index_columns": index_names(schemas[0])})})


def _plain(field: pa.Field) -> pa.Field:
    """Writers differ in whether they mark a column as a dictionary, or text as views."""
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    return field.with_type(pa.large_string() if kind == pa.string_view() else kind)


def _check_folder_keys(columns: list[str], keys: list[str]) -> None:
    """Subfolders such as `day=3` give no column, which matters if theirs would be an end or the weight."""
    names = [*columns, *(key for key in keys if key not in columns)]
    advice = "is only in the names of the subfolders; give Graph.from_arrow the whole table"
    if (ends := named_ends(names)) and (last := max(ends.source, ends.target)) >= len(columns):
        raise InputError(f"{names[last]!r} {advice}")
    if (weight := next((name for name in names if name.lower() in WEIGHT_NAMES), None)) and weight not in columns:
        warn_of_input(f"{weight!r} {advice}")


def write(file: IO[bytes], graph: Graph) -> None:
    pq.write_table(large_metadata.move_to_column(graph.to_arrow()), file)
