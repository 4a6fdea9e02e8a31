"""Counting the entries of a Cholesky factor without forming it, in parallel steps that suit either back end.

Row i of the factor is the union of the paths in the elimination tree from the row's entries up to i. With the entries
in preorder, each adds the path up to its common ancestor with the one before (Gilbert, Ng and Peyton, 1994).
"""

import itertools

import numpy as np

from gpuflow.kernels.runtime.arrays import Array, backend, namespace


def count_fill(indptr: Array, indices: Array, order: Array) -> int:
    """The entries of the factor, with its diagonal, if a simple symmetric graph is eliminated in `order`."""
    xp, graph, size = namespace(order), backend("graph", order), len(order)
    if len(indices) == 0:
        return size
    places = xp.empty_like(order)
    places[order] = xp.arange(size, dtype=np.int32)
    rows, cols = places.take(graph.entry_rows(indptr, len(indices))), places.take(indices)
    below = cols < rows
    rows, cols = rows[below], cols[below]
    del places, below
    depths, preorder = _depths_and_preorder(backend("dissection", order).elimination_tree(size, rows, cols))
    depths[preorder] = depths.copy()

    offsets, rows = graph.group_by_row(preorder.take(cols), size + 1, preorder.take(rows))
    offsets, cols = graph.group_by_row(rows, size + 1, graph.entry_rows(offsets, len(rows)))
    del preorder, rows
    # A row's first entry follows the diagonal, which is its ancestor.
    before, has_entries = xp.roll(cols, 1), xp.flatnonzero(offsets[1:] > offsets[:-1])
    before[offsets.take(has_entries)] = has_entries
    # The shallowest vertex after `before`, up to the entry, is a child of their common ancestor.
    return size + len(cols) + int(depths.take(cols).sum(dtype=np.int64)) - _sum_of_minima(depths, before + 1, cols + 1)


def _depths_and_preorder(parents: Array) -> tuple[Array, Array]:
    """For a tree whose root is its last vertex, and its own parent."""
    xp, graph, root = namespace(parents), backend("graph", parents), len(parents) - 1
    vertices = xp.arange(root, dtype=np.int32)
    offsets, children = graph.group_by_row(parents[:-1], root + 1, vertices)
    # The Euler tour: step v enters vertex v, and step root + 1 + v leaves it. The tour ends by leaving the root.
    leave = root + 1
    following = xp.concatenate([vertices + leave, xp.full(1, 0, np.int32), parents + leave])
    inner = xp.flatnonzero(offsets[1:] > offsets[:-1])
    following[inner] = children.take(offsets.take(inner))
    siblings = xp.flatnonzero(parents.take(children[1:]) == parents.take(children[:-1]))
    following[children.take(siblings) + leave] = children.take(siblings + 1)
    del vertices, offsets, children, inner, siblings
    # Pointer jumping counts the entering steps from each step to the end, and in the upper half of the word all steps.
    counts = xp.full(2 * leave, 1 << 32, np.int64)
    counts[:leave] += 1
    counts[-1] = 0
    for _ in range((2 * leave).bit_length()):
        counts += counts.take(following)
        following = following.take(following)
    del following
    entering, steps = counts[:leave] & 0xFFFFFFFF, counts[:leave] >> 32
    del counts
    return (steps - 2 * entering + 1).astype(np.int32), (leave - entering).astype(np.int32)


def _sum_of_minima(values: Array, starts: Array, ends: Array) -> int:
    """The sum of the minima of `values[start:end]`. Two windows whose width is a power of two cover each range."""
    xp, total = namespace(values), 0
    offsets, starts, ends = backend("graph", values).group_by_row(
        xp.log2(ends - starts + 0.5).astype(np.int32), len(values).bit_length(), starts, ends
    )
    for power, (first, last) in enumerate(itertools.pairwise(offsets.tolist())):
        width = 1 << power
        total += xp.minimum(values.take(starts[first:last]), values.take(ends[first:last] - width)).sum(dtype=np.int64)
        values = xp.minimum(values[:-width], values[width:])
    return int(total)
