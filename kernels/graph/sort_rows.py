"""Building CSR with ascending rows, on either back end."""

from gpuflow.kernels.runtime.arrays import Array, backend


def sort_rows(shape: tuple[int, int], rows: Array, cols: Array, values: Array | None) -> tuple[Array, Array, Array]:
    """The offsets, columns and values of entries given in any order. Duplicates stay, and keep their order."""
    graph, carried = backend("graph", rows), [] if values is None else [values]
    offsets, rows, *carried = graph.group_by_row(cols, shape[1], rows, *carried)
    indptr, indices, *carried = graph.group_by_row(rows, shape[0], graph.entry_rows(offsets, len(rows)), *carried)
    return indptr, indices, carried[0] if carried else None
