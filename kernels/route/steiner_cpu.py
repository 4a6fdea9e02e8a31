"""Rectilinear Steiner trees: a minimum spanning tree, improved by edge substitution.

A node is joined to the nearest point of some edge's bounding box, and the longest edge of the cycle that this closes
is dropped (Borah, Owens and Irwin, IEEE TCAD 1994). Steiner nodes take part too, and are removed at degree 2.
"""

import numpy as np

from gpuflow.kernels.maze.jobs import LAYER, X, Y
from gpuflow.kernels.route.grid_state import STEINER, SUBNET_PINS, Trees
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import as_int, inner, jit
from gpuflow.kernels.runtime.threads import map_parts

_PARENT, _DEGREE, _SCRATCH = 3, 4, 5
_ROOT, _UNUSED = -1, -2
_PART_SUBNETS = 2048


def steiner_trees(pins: Array, offsets: Array) -> Trees:
    """A tree for each run of 2 to `SUBNET_PINS` pins."""
    trees = Trees(np.zeros((2 * len(pins), 4), np.int32), offsets, np.empty(len(offsets) - 1, np.int32))
    map_parts(lambda part: _build_part(pins, trees, part * _PART_SUBNETS), -(-len(trees.counts) // _PART_SUBNETS))
    return trees


@jit
def _build_part(pins: Array, trees: Trees, begin: int) -> None:
    _build_each(pins, trees, begin, np.empty((2 * SUBNET_PINS, 6), np.int64))


@inner
def _build_each(pins: Array, trees: Trees, begin: int, tree: Array) -> None:
    for subnet in range(begin, min(begin + _PART_SUBNETS, len(trees.counts))):
        first, count = trees.offsets[subnet], as_int(trees.offsets[subnet + 1] - trees.offsets[subnet])
        _spanning_tree(pins[first : first + count], tree)
        used, node, idle = count, as_int(0), 0
        while idle < used and count > 2:
            grown = _substitute(tree, used, node) if tree[node, _PARENT] != _UNUSED else 0
            used, idle = max(used, grown), 0 if grown else idle + 1
            node = (node + 1) % used
        trees.counts[subnet] = _write(tree, used, trees.nodes[2 * first :])


@inner
def _distance(tree: Array, a: int, b: int) -> int:
    length: int = abs(tree[a, X] - tree[b, X]) + abs(tree[a, Y] - tree[b, Y])
    return length


@inner
def _spanning_tree(pins: Array, tree: Array) -> None:
    """Prim's algorithm. The scratch column holds the distance to the tree, or -1 within it."""
    for node in range(len(pins)):
        for axis in range(3):
            tree[node, axis] = pins[node, axis]
        tree[node, _PARENT], tree[node, _DEGREE], tree[node, _SCRATCH] = _ROOT, 0, 1 << 40
    newest = as_int(0)
    for _ in range(len(pins) - 1):
        tree[newest, _SCRATCH], nearest = -1, -1
        for node in range(len(pins)):
            if _distance(tree, node, newest) < tree[node, _SCRATCH]:
                tree[node, _PARENT], tree[node, _SCRATCH] = newest, _distance(tree, node, newest)
            if tree[node, _SCRATCH] >= 0 and (nearest < 0 or tree[node, _SCRATCH] < tree[nearest, _SCRATCH]):
                nearest = node
        tree[nearest, _DEGREE] += 1
        tree[tree[nearest, _PARENT], _DEGREE] += 1
        newest = nearest


@inner
def _reroot(tree: Array, node: int, parent: int, last: int) -> None:
    """Make `node` a child of `parent`, and reverse the edges from `node` up to `last` or the root."""
    while node != _ROOT and parent != last:
        above, tree[node, _PARENT] = tree[node, _PARENT], parent
        node, parent = above, node


@inner
def _nearest_in_box(tree: Array, node: int, child: int, axis: int) -> int:
    a, b = tree[child, axis], tree[tree[child, _PARENT], axis]
    nearest: int = min(max(tree[node, axis], min(a, b)), max(a, b))
    return nearest


@inner
def _substitute(tree: Array, used: int, node: int) -> int:
    """Make the best substitution for `node`. Returns 0 if none shortens the tree, else the number of rows in use."""
    root, unused, x_axis, y_axis = as_int(_ROOT), as_int(_UNUSED), as_int(X), as_int(Y)
    _reroot(tree, node, root, unused)
    longest = 0
    for child in range(used):
        tree[child, _SCRATCH] = _distance(tree, child, tree[child, _PARENT]) if tree[child, _PARENT] >= 0 else 0
        longest = max(longest, tree[child, _SCRATCH])
    best_gain = split = dropped = as_int(0)
    for child in range(used):
        above = tree[child, _PARENT]
        if above < 0:
            continue
        reach = abs(_nearest_in_box(tree, node, child, x_axis) - tree[node, X])
        reach += abs(_nearest_in_box(tree, node, child, y_axis) - tree[node, Y])
        while above != node and longest - reach > best_gain:
            if tree[above, _SCRATCH] - reach > best_gain:
                best_gain, split, dropped = tree[above, _SCRATCH] - reach, child, above
            above = tree[above, _PARENT]
    if best_gain == 0:
        return 0

    new = as_int(0)
    while new < used and tree[new, _PARENT] != _UNUSED:
        new += 1
    used = max(used, new + 1)
    tree[new, X], tree[new, Y] = _nearest_in_box(tree, node, split, x_axis), _nearest_in_box(tree, node, split, y_axis)
    tree[new, LAYER], tree[new, _PARENT], tree[new, _DEGREE] = STEINER, node, 3
    tree[node, _DEGREE] += 1
    loosened = dropped, tree[dropped, _PARENT]
    _reroot(tree, tree[split, _PARENT], new, dropped)
    tree[split, _PARENT] = new
    _reroot(tree, as_int(0), root, unused)
    for end in loosened:
        tree[end, _DEGREE] -= 1
        if tree[end, LAYER] == STEINER and tree[end, _DEGREE] == 2:
            _splice_out(tree, used, end)
    return used


@inner
def _splice_out(tree: Array, used: int, node: int) -> None:
    for child in range(used):
        if tree[child, _PARENT] == node:
            tree[child, _PARENT] = tree[node, _PARENT]
    tree[node, _PARENT] = _UNUSED


@inner
def _write(tree: Array, used: int, nodes: Array) -> int:
    """Merge Steiner nodes with neighbors in the same place, and list the rest breadth first."""
    _reroot(tree, as_int(0), as_int(_ROOT), as_int(_UNUSED))
    for node in range(used):
        above = tree[node, _PARENT]
        if above >= 0 and _distance(tree, node, above) == 0 and min(tree[node, LAYER], tree[above, LAYER]) == STEINER:
            tree[above, LAYER] = max(tree[node, LAYER], tree[above, LAYER])
            _splice_out(tree, used, node)
    tree[0, _SCRATCH], nodes[0, _PARENT], done, count = 0, _ROOT, 0, 1
    while done < count:
        node = tree[done, _SCRATCH]
        for axis in range(3):
            nodes[done, axis] = tree[node, axis]
        for child in range(used):
            if tree[child, _PARENT] == node:
                tree[count, _SCRATCH], nodes[count, _PARENT] = child, done
                count += 1
        done += 1
    return count
