"""Symbolic Cholesky factorization on the host, for the verifier. It shares nothing with the count in fill.py."""

import numpy as np

from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import jit


@jit
def factor_entries(indptr: Array, indices: Array) -> int:
    """The entries of the factor, with its diagonal, given each column's rows in the lower triangle.

    A column of the factor has its own rows, and those that earlier columns hand on: each hands its rows to the first.
    """
    size = len(indptr) - 1
    nothing = np.empty(0, np.int32)
    handed, first_child, sibling = [nothing] * size, np.full(size, -1, np.int32), np.empty(size, np.int32)
    seen_in, rows, total = np.full(size, -1, np.int32), np.empty(size, np.int32), size
    for col in range(size):
        count, parent, child, source = 0, size, first_child[col], indices[indptr[col] : indptr[col + 1]].copy()
        while True:
            for row in source:
                if row > col and seen_in[row] != col:
                    seen_in[row], rows[count], parent = col, row, min(parent, row)
                    count += 1
            if child < 0:
                break
            source, handed[child] = handed[child], nothing
            child = sibling[child]
        total += count
        if count:
            handed[col], sibling[col], first_child[parent] = rows[:count].copy(), first_child[parent], col
    return total
