"""What the comments above an edge list declare, as SNAP and KONECT write them."""

import re
from itertools import takewhile
from typing import NamedTuple

from gpuflow.data.ids import MAX_VERTICES
from gpuflow.errors import warn_of_input
from gpuflow.formats.text.blocks import Line, Text

KONECT = re.compile(r"%\s*(?P<kind>bip|sym|asym)(\s+[a-z-]+)?\s*")
_KONECT_COUNTS = re.compile(r"%\s*([0-9]+)(?:\s+([0-9]+)\s+([0-9]+))?\s*")
_VERTICES = re.compile(r"#\s*Nodes:\s*([0-9]+)(\s|$)")
_COUNT = "([0-9]{1,3}(?:,[0-9]{3})+|[0-9]{1,18})"
# As in `# Nodes: 5 Edges: 7`, `# edges: 7` and `# 5 nodes, 7 edges`.
_EDGES = re.compile(
    rf"(?:^.|[0-9,;]|number of)\s*edges\s*[:=]\s*{_COUNT}\b|[0-9] (?:nodes|vertices)(?:,| and)? {_COUNT} edges",
    re.IGNORECASE,
)


class Declared(NamedTuple):
    vertices: int | None = None
    """From SNAP's `# Nodes: 7115`. It is all that tells of isolated vertices after the last id."""
    edges: int | None = None
    sides: tuple[int, int] | None = None
    """For a bipartite graph, the least number of rows and of columns."""
    last: Line | None = None
    """The last comment, which may hold the column names."""

    def check_edges(self, found: int) -> None:
        # More is no fault, since some files count an edge once and list it in both directions.
        if self.edges is not None and found < self.edges:
            warn_of_input(f"the header promises {self.edges:,} edges, but the file has {found:,}; it may be truncated")


def read_declared(text: Text, comments: str) -> Declared:
    """Look at the leading comments, without consuming them."""
    vertices = edges = sides = last = None
    for line in takewhile(lambda line: line.text[0] in comments, text.peek()):
        if vertices is None and (found := _VERTICES.match(line.text)):
            vertices = line.read_count(found[1], "vertices", MAX_VERTICES)
        if edges is None and (found := _EDGES.search(line.text)):
            edges = int((found[1] or found[2]).replace(",", ""))
        if (found := KONECT.fullmatch(line.text)) and found["kind"] == "bip":
            sides = 0, 0
        if last and KONECT.fullmatch(last.text) and (found := _KONECT_COUNTS.fullmatch(line.text)):
            edges = line.read_count(found[1], "edges")
            if sides and found[2]:  # KONECT's ids start at 1, and are taken as they are.
                rows, cols = (line.read_count(count, "vertices", MAX_VERTICES - 1) for count in found.groups()[1:])
                sides = rows + 1, cols + 1
        last = line
    return Declared(vertices, edges, sides, last)
