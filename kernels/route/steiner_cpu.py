"""Rectilinear Steiner trees: a minimum spanning tree, improved by edge substitution.

A node is joined to the nearest point of some edge's bounding box, and the longest edge of the cycle that this closes
is dropped (Borah, Owens and Irwin, IEEE TCAD 1994). Steiner nodes take part too, and go when they stop branching.
"""

import numpy as np

from gpuflow.kernels.maze.jobs import LAYER, X, Y
from gpuflow.kernels.route.field import PART_PINS, STEINER, Trees
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import as_int, inner, jit

_PARENT, _DEGREE, _SPARE = 3, 4, 5
_ROOT, _UNUSED = -1, -2


def steiner_trees(pins: Array, offsets: Array) -> Trees:
    """A tree for each run of 2 to `PART_PINS` pins."""
    trees = Trees(np.zeros((2 * len(pins), 4), np.int32), offsets, np.empty(len(offsets) - 1, np.int32))
    _build_all(pins, trees, np.empty((2 * PART_PINS, 6), np.int64))
    return trees


@jit
def _build_all(pins: Array, trees: Trees, tree: Array) -> None:
    for part in range(len(trees.counts)):
        first, count = trees.offsets[part], as_int(trees.offsets[part + 1] - trees.offsets[part])
        _span(pins[first : first + count], tree)
        used, node, idle = count, as_int(0), 0
        while idle < used and count > 2:
            grown = _substitute(tree, used, node) if tree[node, _PARENT] != _UNUSED else 0
            used, idle = max(used, grown), 0 if grown else idle + 1
            node = (node + 1) % used
        trees.counts[part] = _write(tree, used, trees.nodes[2 * first :])


@inner
def _distance(tree: Array, a: int, b: int) -> int:
    length: int = abs(tree[a, X] - tree[b, X]) + abs(tree[a, Y] - tree[b, Y])
    return length


@inner
def _span(pins: Array, tree: Array) -> None:
    """Prim's algorithm. The spare column holds the distance to the tree, or -1 within it."""
    for node in range(len(pins)):
        for axis in range(3):
            tree[node, axis] = pins[node, axis]
        tree[node, _PARENT], tree[node, _DEGREE], tree[node, _SPARE] = _ROOT, 0, 1 << 40
    newest = as_int(0)
    for _ in range(len(pins) - 1):
        tree[newest, _SPARE], nearest = -1, -1
        for node in range(len(pins)):
            if _distance(tree, node, newest) < tree[node, _SPARE]:
                tree[node, _PARENT], tree[node, _SPARE] = newest, _distance(tree, node, newest)
            if tree[node, _SPARE] >= 0 and (nearest < 0 or tree[node, _SPARE] < tree[nearest, _SPARE]):
                nearest = node
        tree[nearest, _DEGREE] += 1
        tree[tree[nearest, _PARENT], _DEGREE] += 1
        newest = nearest


@inner
def _hang(tree: Array, node: int, parent: int, last: int) -> None:
    """Hang `node` from `parent`, turning round the path above it as far as `last` or the root."""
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
    """Make the best substitution for `node`. Returns 0 if none gains, else the number of rows in use."""
    root, never, x_axis, y_axis = as_int(_ROOT), as_int(_UNUSED), as_int(X), as_int(Y)
    _hang(tree, node, root, never)
    longest = 0
    for child in range(used):
        tree[child, _SPARE] = _distance(tree, child, tree[child, _PARENT]) if tree[child, _PARENT] >= 0 else 0
        longest = max(longest, tree[child, _SPARE])
    best_gain = split = dropped = as_int(0)
    for child in range(used):
        above = tree[child, _PARENT]
        if above < 0:
            continue
        reach = abs(_nearest_in_box(tree, node, child, x_axis) - tree[node, X])
        reach += abs(_nearest_in_box(tree, node, child, y_axis) - tree[node, Y])
        while above != node and longest - reach > best_gain:
            if tree[above, _SPARE] - reach > best_gain:
                best_gain, split, dropped = tree[above, _SPARE] - reach, child, above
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
    _hang(tree, tree[split, _PARENT], new, dropped)
    tree[split, _PARENT] = new
    _hang(tree, as_int(0), root, never)
    for end in loosened:
        tree[end, _DEGREE] -= 1
        if tree[end, LAYER] == STEINER and tree[end, _DEGREE] == 2:
            _dissolve(tree, used, end)
    return used


@inner
def _dissolve(tree: Array, used: int, node: int) -> None:
    for child in range(used):
        if tree[child, _PARENT] == node:
            tree[child, _PARENT] = tree[node, _PARENT]
    tree[node, _PARENT] = _UNUSED


@inner
def _write(tree: Array, used: int, nodes: Array) -> int:
    """Merge Steiner nodes with neighbors in the same place, and list the rest breadth first."""
    _hang(tree, as_int(0), as_int(_ROOT), as_int(_UNUSED))
    for node in range(used):
        above = tree[node, _PARENT]
        if above >= 0 and _distance(tree, node, above) == 0 and min(tree[node, LAYER], tree[above, LAYER]) == STEINER:
            tree[above, LAYER] = max(tree[node, LAYER], tree[above, LAYER])
            _dissolve(tree, used, node)
    tree[0, _SPARE], nodes[0, _PARENT], done, count = 0, _ROOT, 0, 1
    while done < count:
        node = tree[done, _SPARE]
        for axis in range(3):
            nodes[done, axis] = tree[node, axis]
        for child in range(used):
            if tree[child, _PARENT] == node:
                tree[count, _SPARE], nodes[count, _PARENT] = child, done
                count += 1
        done += 1
    return count
