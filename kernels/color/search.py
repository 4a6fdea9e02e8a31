"""The steps of each effort of coloring, on either back end. The graph is simple and symmetric."""

import math

import numpy as np

from gpuflow.kernels.color.balance import balance_classes
from gpuflow.kernels.color.lattice import lattice_coloring, periodic_if_grid
from gpuflow.kernels.color.limits import is_dense
from gpuflow.kernels.color.order import salt_of
from gpuflow.kernels.graph.parts import Parts
from gpuflow.kernels.runtime.arrays import Array, backend, namespace

# DSATUR is sequential, and its kernel keeps a key for each vertex in shared memory.
_DSATUR_VERTICES = 8192
# Iterated greedy runs as many passes as it takes to visit about this many entries, within these bounds.
_GREEDY_BUDGET, _MIN_PASSES, _MAX_PASSES = 2**27, 2, 200
# With an odd cycle, no coloring has fewer colors.
_ODD_CYCLE_COLORS = 3
# From this many vertices on, a periodic coloring is tried first, since an optimal one saves the greedy pass. Below it,
# that pass costs less than the host's search for a formula.
_LARGE_GRID = 4096


def color_vertices(
    indptr: Array, indices: Array, parts: Parts | None, *, effort: int, seed: int, balance: bool
) -> tuple[Array, int]:
    """The colors and their number. Up to effort 1, each of `parts` gets the colors that it would get alone."""
    salt = salt_of(seed)
    if effort == 0:
        colors, count = backend("color", indptr).largest_first(indptr, indices, salt, parts)
    elif parts is None:
        colors, count = _color_whole(indptr, indices, salt)
    else:
        colors, count = _color_parts(indptr, indices, salt, parts)
    if effort == 2:
        colors, count = fewest_colors(indptr, indices, colors, count, salt)
    if balance:
        balance_classes(indptr, indices, colors, count)
    return colors, count


def _color_whole(indptr: Array, indices: Array, salt: int) -> tuple[Array, int]:
    """The better of a periodic coloring, and greedy with one try at freeing the top color."""
    is_large = len(indptr) > _LARGE_GRID
    periodic = periodic_if_grid(indptr, indices) if is_large else None
    if periodic and periodic.is_optimal:
        return periodic.colors, periodic.color_count
    colors, count = backend("color", indptr).largest_first(indptr, indices, salt)
    if count <= 2:
        return colors, count
    periodic = periodic if is_large else periodic_if_grid(indptr, indices)
    if periodic and periodic.color_count < count:
        return periodic.colors, periodic.color_count
    recolor = backend("color.recolor", indptr)
    move = recolor.move_pair if is_dense(len(colors), len(indices)) else recolor.move_groups
    return colors, count - bool(move(indptr, indices, colors, count - 1))


def _color_parts(indptr: Array, indices: Array, salt: int, parts: Parts) -> tuple[Array, int]:
    """`_color_whole` for each part."""
    colors, count = backend("color", indptr).largest_first(indptr, indices, salt, parts)
    if count < 2:
        return colors, count
    recolor = backend("color.recolor", indptr)
    grids = backend("color.lattice", indptr).mirrored_parts(indptr, indices, parts)
    counts = recolor.counts_of_parts(colors, parts) if grids else []
    recolor.move_in_parts(indptr, indices, colors, parts)
    for part in grids:
        first, end = parts.offsets[part : part + 2]
        own = indptr[first : end + 1]
        is_large = len(own) > _LARGE_GRID
        periodic = lattice_coloring(own, indices, first=first) if is_large or counts[part] > 2 else None
        if periodic and (periodic.color_count < counts[part] or (is_large and periodic.is_optimal)):
            colors[first:end] = periodic.colors
    return colors, int(colors.max()) + 1


def fewest_colors(
    indptr: Array, indices: Array, colors: Array, count: int, salt: int, lower_bound: int = 0
) -> tuple[Array, int]:
    """The best coloring found, and its count. At worst that is `colors`, which may change in place."""
    if count <= 2:
        return colors, count
    if (sides := backend("color.ordering", indptr).bipartition(indptr, indices)) is not None:
        return sides, 2
    search = _Search(indptr, indices, colors, count, salt, max(lower_bound, _ODD_CYCLE_COLORS))
    for step in (search.reduce, search.smallest_last, search.dsatur, search.iterated_greedy):
        if search.count > search.lower_bound:
            step()
    return search.colors, search.count


def iterated_greedy_passes(vertices: int, reads: int) -> int:
    """How many passes iterated greedy gets, if each reads this many entries."""
    return min(max(_GREEDY_BUDGET // (reads + 16 * vertices), _MIN_PASSES), _MAX_PASSES)


def class_priorities(number: int, count: int, random: np.random.Generator) -> Array:
    """The order of the classes in a pass of iterated greedy, as int32 keys that descend."""
    # Reversing the classes changes the most vertices, but on its own it soon repeats earlier colorings.
    return (np.arange(count) if number % 2 == 0 else random.permutation(count)).astype(np.int32)


class _Search:
    """The best coloring so far, and the steps that may improve it."""

    def __init__(self, indptr: Array, indices: Array, colors: Array, count: int, salt: int, lower_bound: int) -> None:
        self.graph = indptr, indices
        self.colors, self.count, self.salt, self.lower_bound = colors, count, salt, lower_bound
        self.xp = namespace(indptr)
        self.greedy, self.orders, self.recolor = (
            backend(name, indptr) for name in ("color", "color.ordering", "color.recolor")
        )
        self.vertices = self.xp.arange(len(colors), dtype=np.int32)

    def reduce(self) -> None:
        self.count = self._reduced(self.colors, self.count)

    def smallest_last(self) -> None:
        # A mesh peels from its border inwards, in a number of rounds that is a few times its width.
        exact_rounds = 1024 + 4 * math.isqrt(len(self.colors))
        self.rounds, self.limits = self.orders.peel(*self.graph, exact_rounds, 64)
        self.peel_order = self.greedy.descending_order(self.vertices, self.rounds, self.salt)
        self._try_order(self.peel_order)

    def dsatur(self) -> None:
        """Reorder the vertices that were peeled last by DSATUR, if they hold at least a 16th of the core's entries."""
        degrees = self.xp.diff(self.graph[0]).astype(np.int32)
        members, rest = self.peel_order[:_DSATUR_VERTICES], self.peel_order[_DSATUR_VERTICES:]
        if 16 * int(degrees[members].sum()) >= int((degrees * self._core()).sum()):
            members = self.greedy.descending_order(members, degrees[members], self.salt)
            self._try_order(self.xp.concatenate([self.orders.dsatur_order(*self.graph, members), rest]))

    def iterated_greedy(self) -> None:
        """Culberson's method: coloring class by class, in any order of the classes, never adds a color."""
        random = np.random.default_rng(self.salt)
        for number in range(iterated_greedy_passes(len(self.colors), len(self.graph[1]))):
            core_keys = self.xp.asarray(class_priorities(number, self.count, random))[self.colors]
            keys = self.xp.where(self._core(), core_keys, self.rounds - len(self.colors) - 1)
            self._try_order(self.greedy.descending_order(self.vertices, keys, self.salt))
            if self.count == self.lower_bound:
                return

    def _core(self) -> Array:
        """A mask of the vertices that may need the top color. The others never do in smallest-last order."""
        return self.limits >= self.count - 1

    def _try_order(self, order: Array) -> None:
        colors, count = self.greedy.first_fit(*self.graph, order)
        count = self._reduced(colors, count)
        if count <= self.count:
            self.colors, self.count = colors, count

    def _reduced(self, colors: Array, count: int) -> int:
        moves = self.recolor.move_groups, self.recolor.move_pair
        while count > self.lower_bound and any(move(*self.graph, colors, count - 1) for move in moves):
            count -= 1
        return count
