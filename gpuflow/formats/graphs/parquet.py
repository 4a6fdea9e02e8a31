"""Parquet tables of edges."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from gpuflow.data import edge_table
from gpuflow.data.graph import Graph
from gpuflow.errors import InputError
from gpuflow.formats.graphs.binary import BinaryFile
from gpuflow.formats.graphs.edges import ReadOptions
from gpuflow.kernels.runtime.arrays import INT32_MAX

MAGIC = b"PAR1"


def read(file: BinaryFile, options: ReadOptions) -> Graph:
    try:
        # The metadata holds the ids of the vertices, and may be far larger than pyarrow expects.
        parquet = pq.ParquetFile(
            file.seekable(), thrift_string_size_limit=INT32_MAX, buffer_size=1 << 20, pre_buffer=False
        )

        def batches(names: list[str], rows: int) -> Iterator[pa.Table]:
            return (pa.Table.from_batches([batch]) for batch in parquet.iter_batches(rows, columns=names))

        edges = edge_table.read_batches(parquet.schema_arrow, batches, options.columns, options.relabel)
    except (pa.ArrowException, UnicodeDecodeError) as error:
        raise InputError(str(error)) from None
    pa.default_memory_pool().release_unused()
    return Graph.from_edges(**edges, device=options.device)


def write(file: IO[bytes], graph: Graph) -> None:
    pq.write_table(graph.to_arrow(), file)
