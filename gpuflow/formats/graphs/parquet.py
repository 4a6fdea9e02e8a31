"""Parquet tables of edges."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa

from gpuflow.data import edge_table, large_metadata
from gpuflow.data.graph import Graph
from gpuflow.errors import InputError
from gpuflow.formats.graphs.binary import BinaryFile
from gpuflow.formats.graphs.edges import ReadOptions
from gpuflow.kernels.runtime.arrays import INT32_MAX
from gpuflow.kernels.runtime.late import late_import

pq = late_import("pyarrow.parquet")

MAGIC = b"PAR1"


def read(file: BinaryFile, options: ReadOptions) -> Graph:
    try:
        # Files of version 1 hold the vertex ids in their metadata, which may exceed pyarrow's default limit.
        parquet = pq.ParquetFile(
            file.seekable(), thrift_string_size_limit=INT32_MAX, buffer_size=1 << 20, pre_buffer=False
        )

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


def write(file: IO[bytes], graph: Graph) -> None:
    pq.write_table(large_metadata.move_to_column(graph.to_arrow()), file)
