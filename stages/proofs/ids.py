"""Verifying that a result speaks of the vertices of its graph."""

from typing import Any

from gpuflow.data.graph import Graph
from gpuflow.data.ids import Ids, comparable, id_column
from gpuflow.errors import VerificationError


def check_ids(given: Ids, own: Ids, count: int, what: str) -> None:
    """Raise unless a result's `given` ids for `count` positions are the graph's `own`. None goes by position."""
    if given is None or given is own:
        return
    found, expected = comparable(id_column(given, count), id_column(own, count))
    if found.equals(expected) or not count:
        return
    if found.type == expected.type and found.sort().equals(expected.sort()):
        raise VerificationError(f"the result lists the {what} in another order than the graph does")
    pairs = zip(found, expected, strict=True)
    place, (one, other) = next((place, pair) for place, pair in enumerate(pairs) if pair[0] != pair[1])
    raise VerificationError(
        f"the result is for other {what}: number {place} is {one.as_py()!r}, but {other.as_py()!r} in the graph"
    )


def check_row_and_col_ids(graph: Graph, result: Any) -> None:
    """For a result of the graph's shape, with `row_ids` and `col_ids`."""
    check_ids(result.row_ids, graph.row_ids, graph.shape[0], "rows")
    check_ids(result.col_ids, graph.col_ids, graph.shape[1], "columns")
