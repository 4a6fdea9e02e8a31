"""The type of many graphs joined into one."""

import dataclasses
import functools
import json
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from gpuflow.data.arrow import pack_column, unpack_column
from gpuflow.data.graph import Graph
from gpuflow.errors import InputError
from gpuflow.kernels.graph.parts import Parts
from gpuflow.kernels.runtime.arrays import namespace

_BLOCKS = b"gpuflow_blocks"
_VERSION = 1


@dataclass(frozen=True, eq=False, repr=False, init=False)
class PackedGraph(Graph):
    """A block-diagonal graph that `pack` has made, and that remembers its blocks for `unpack`."""

    row_offsets: tuple[int, ...]
    """Graph `i` has the rows from `row_offsets[i]` up to `row_offsets[i + 1]`."""
    col_offsets: tuple[int, ...]
    _block_ids: dict[int, tuple[pa.Array | None, pa.Array | None]]
    """The row and column ids of those graphs that have any, by position."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise InputError("a PackedGraph is made by pack()")

    @functools.cached_property
    def _row_parts(self) -> Parts:
        return Parts(self.row_offsets, namespace(self.indptr))

    @functools.cached_property
    def _col_parts(self) -> Parts:
        return self._square_parts() or Parts(self.col_offsets, namespace(self.indptr))

    def _square_parts(self) -> Parts | None:
        """The vertices of each graph, if all are square."""
        return self._row_parts if self.row_offsets == self.col_offsets else None

    def _with(self, **changes: Any) -> Any:
        # Whatever is made from it may have other blocks.
        return Graph._assemble(**_fields_of(self) | changes)

    def to_arrow(self) -> pa.Table:
        """The table of edges of the whole, with the blocks in its metadata."""
        ids = {i: [None if side is None else pack_column(side) for side in both] for i, both in self._block_ids.items()}
        blocks = json.dumps({"version": _VERSION, "rows": self.row_offsets, "cols": self.col_offsets, "ids": ids})
        table = super().to_arrow()
        return table.replace_schema_metadata({**table.schema.metadata, _BLOCKS: blocks})

    @classmethod
    def from_arrow(cls, table: pa.Table, *, device: str | None = None, **options: Any) -> Self:
        graph = Graph.from_arrow(table, device=device, **options)
        try:
            blocks = json.loads(table.schema.metadata[_BLOCKS])
            if blocks["version"] > _VERSION:
                raise ValueError(f"format {blocks['version']}, but this gpuflow reads up to {_VERSION}")
            rows, cols = tuple(blocks["rows"]), tuple(blocks["cols"])
            ids = {int(i): tuple(side and unpack_column(side) for side in both) for i, both in blocks["ids"].items()}
            _check_blocks(graph.to("cpu"), rows, cols)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"the table is not that of a PackedGraph: {error!r}") from None
        return cls._assemble(**_fields_of(graph), row_offsets=rows, col_offsets=cols, _block_ids=ids)

    def summary(self) -> dict[str, Any]:
        return {"graphs": len(self.row_offsets) - 1, **super().summary()}


def _fields_of(graph: Graph) -> dict[str, Any]:
    return {field.name: getattr(graph, field.name) for field in dataclasses.fields(Graph)}


def _check_blocks(graph: Graph, rows: tuple[int, ...], cols: tuple[int, ...]) -> None:
    for offsets, count in zip((rows, cols), graph.shape, strict=True):
        if len(offsets) != len(rows) or (offsets[:1], offsets[-1:]) != ((0,), (count,)) or (np.diff(offsets) < 0).any():
            raise ValueError("its blocks do not fit its shape")
    if (np.searchsorted(rows, graph._entry_rows(), "right") != np.searchsorted(cols, graph.indices, "right")).any():
        raise ValueError("an edge leaves its block")
