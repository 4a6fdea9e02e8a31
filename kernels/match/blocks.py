"""The irreducible blocks of a matched matrix, on the host: Tarjan's strong components, without recursion."""

import numpy as np

from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import jit


@jit
def triangular_blocks(indptr: Array, indices: Array, col_to_row: Array, wanted: Array) -> tuple[Array, int]:
    """A block number for each `wanted` row, and the number of blocks.

    A row depends on the wanted mates of its columns, whose blocks never have a lower number than its own.
    """
    rows = len(wanted)
    block = np.full(rows, -1, np.int32)
    visit = np.full(rows, -1, np.int32)  # When the search came to each row.
    earliest = np.empty(rows, np.int32)  # The earliest visit to an unfinished row that each is known to lead to.
    cursor = indptr[:-1].copy()
    path, unfinished = np.empty(rows, np.int32), np.empty(rows, np.int32)
    visits = depth = waiting = count = 0
    for start in range(rows - 1, -1, -1):  # From the end, so that a triangular matrix keeps its order.
        if wanted[start] and visit[start] < 0:
            path[0], depth = start, 1
        while depth:
            row = path[depth - 1]
            if visit[row] < 0:
                visit[row] = earliest[row] = visits
                unfinished[waiting] = row
                visits += 1
                waiting += 1
            while cursor[row] < indptr[row + 1]:
                mate = col_to_row[indices[cursor[row]]]
                if mate >= 0 and wanted[mate] and block[mate] < 0:
                    if visit[mate] < 0:
                        path[depth] = mate  # This entry is read again on the way back.
                        depth += 1
                        break
                    earliest[row] = min(earliest[row], earliest[mate])
                cursor[row] += 1
            else:
                depth -= 1
                if earliest[row] == visit[row]:
                    while block[row] < 0:
                        waiting -= 1
                        block[unfinished[waiting]] = count
                    count += 1
    # A block is finished after all that it depends on.
    for row in range(rows):
        block[row] = count - 1 - block[row]
    return block, count
