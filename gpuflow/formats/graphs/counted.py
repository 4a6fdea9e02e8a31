"""Edge lists that start with their counts: `.edges` (`vertices edges`) and `.smat` (`rows columns entries`).

Each further line is `source target weight`, with vertices counted from 0.
"""

from dataclasses import dataclass, replace
from typing import IO

import numpy as np

from gpuflow.data.graph import MAX_VERTICES, Graph
from gpuflow.formats.graphs.edges import ReadOptions, graph_of, integer_weights, real_weights, write_edges
from gpuflow.formats.graphs.gpu_text import read_columns_for
from gpuflow.formats.text.blocks import Text
from gpuflow.formats.text.delimited import sample_rows
from gpuflow.formats.text.fields import Field, Integers


@dataclass(frozen=True)
class Variant:
    sides: tuple[str, ...]
    """What the first line counts before the entries."""

    def read(self, text: Text, options: ReadOptions) -> Graph:
        expected = f"the counts of {', '.join(self.sides)} and entries"
        dialect, rows = sample_rows(text)
        header = rows[0].line if rows else text.take(expected, dialect.comments)
        counts = [cell for cell in dialect.split(header.text) if cell]
        if not rows or len(counts) != len(self.sides) + 1:
            raise header.unexpected(expected)
        text.skip_through(header)
        sizes = [header.read_count(count, side, MAX_VERTICES) for count, side in zip(counts, self.sides, strict=False)]
        entries, shape = header.read_count(counts[-1], "entries"), (sizes[0], sizes[-1])

        fields: list[Field] = [Integers("a source", 0, shape[0] - 1), Integers("a target", 0, shape[1] - 1)]
        if len(rows) == 1 or len(rows[1].cells) != 2:
            fields.append(options.weight_field())
        columns = read_columns_for(
            options.device, text, replace(dialect, quoted=False), len(fields), dict(enumerate(fields))
        )
        header.check_count(entries, len(columns[0]), "entries")
        return graph_of(columns, shape, options.device)

    def write(self, file: IO[bytes], graph: Graph) -> None:
        graph = graph.to("cpu")
        weights = np.ones(graph.nnz, np.int8) if graph.weights is None else graph.weights
        weights = real_weights(weights, ".smat") if self is SMAT else integer_weights(weights, ".edges")
        file.write(" ".join(map(str, [*graph.shape[: len(self.sides)], graph.nnz])).encode() + b"\n")
        write_edges(file, [graph._entry_rows(), graph.indices, weights])


EDGES = Variant(("vertices",))
SMAT = Variant(("rows", "columns"))


def starts_with_counts(text: Text) -> bool:
    """Whether an `.edges` file is counted. Others of that name are plain edge lists."""
    rows = [[cell for cell in row.cells if cell] for row in sample_rows(text)[1][:2]]
    if not rows or len(rows[0]) != 2 or not all(cell.isdigit() for cell in rows[0]):
        return False
    return len(rows[1]) == 3 if len(rows) > 1 else rows[0][1] == "0"
