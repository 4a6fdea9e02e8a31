"""The DIMACS formats for shortest paths (`.gr`) and coloring (`.col`), and the PACE format (`.gr`) modelled on them.

All have `c` comments, one line `p KIND vertices edges`, and then a line for each edge, with vertices counted from 1.
"""

from dataclasses import dataclass
from typing import IO

import numpy as np

from gpuflow.data.graph import MAX_VERTICES, Graph
from gpuflow.formats.graphs.edges import (
    ReadOptions,
    check_undirected,
    graph_of,
    integer_weights,
    unchanged,
    write_edges,
)
from gpuflow.formats.graphs.gpu_text import read_columns_for
from gpuflow.formats.text.blocks import Text
from gpuflow.formats.text.delimited import Dialect
from gpuflow.formats.text.fields import Field, Integers, Letter

COMMENTS = "c#%"


@dataclass(frozen=True)
class Variant:
    name: str
    kinds: tuple[str, ...]
    """What the problem line may say. The first is standard."""
    letter: str
    """What an edge's line starts with."""
    directed: bool
    skipped: str = ""
    """The first letters of lines that hold no edge."""

    def read(self, text: Text, options: ReadOptions) -> Graph:
        expected = f"the problem line 'p {self.kinds[0]} VERTICES EDGES'"
        problem = text.take(expected, COMMENTS)
        words = problem.text.split()
        if len(words) != 4 or words[0] != "p" or words[1].lower() not in self.kinds:
            raise problem.unexpected(expected)
        vertices, edges = problem.read_count(words[2], "vertices", MAX_VERTICES), problem.read_count(words[3], "edges")

        dialect = Dialect(comments=COMMENTS + self.skipped)
        vertex = Integers("a vertex", 1, vertices, base=1)
        fields: list[Field] = [Letter(self.letter), vertex, vertex] if self.letter else [vertex, vertex]
        first = next(text.peek(dialect.comments), None)
        # Some coloring instances have weights, which their format does not provide for.
        if self.directed or (self.letter and first and len(first.text.split()) == 4):
            fields.append(options.weight_field())
        columns = read_columns_for(options.device, text, dialect, len(fields), dict(enumerate(fields)))
        problem.check_count(edges, len(columns[0]), "edges")
        return graph_of(columns, (vertices, vertices), options.device, None if self.directed else unchanged)

    def write(self, file: IO[bytes], graph: Graph) -> None:
        graph = graph.to("cpu")
        columns = [graph._entry_rows(), graph.indices]
        if self.directed:
            weights = np.ones(graph.nnz, np.int8) if graph.weights is None else graph.weights
            columns.append(integer_weights(weights, self.name))
        else:
            check_undirected(graph, self.name)
            once = columns[0] <= columns[1]
            columns = [column[once] for column in columns]
        file.write(f"p {self.kinds[0]} {graph.shape[0]} {len(columns[0])}\n".encode())
        write_edges(file, columns, base=1, letter=self.letter)


SHORTEST_PATH = Variant("DIMACS", ("sp",), "a", directed=True)
COLORING = Variant("DIMACS .col", ("edge", "edges", "col"), "e", directed=False, skipped="n")
PACE = Variant("PACE", ("tw",), "", directed=False)
