"""What each effort does to color the columns of a matrix, on either back end. The rows strictly ascend."""

from collections.abc import Callable, Iterator

import numpy as np

from gpuflow.kernels.color.balance import balance_classes
from gpuflow.kernels.color.lattice import periodic_if_grid
from gpuflow.kernels.color.order import salt_of
from gpuflow.kernels.color.search import fewest_colors
from gpuflow.kernels.graph.sort_rows import sort_rows
from gpuflow.kernels.primitives.runs import run_starts
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, backend, namespace

_LONGEST_PERIOD = 62

Pattern = tuple[Array, Array]
"""Offsets and indices."""


def color_matrix_columns(
    by_row: Pattern, transpose: Callable[[], Pattern], cols: int, *, effort: int, seed: int, balance: bool
) -> tuple[Array, int]:
    """The colors and their number. `transpose` is called only if a formula does not reach the lower bound."""
    indptr, indices = by_row
    xp, salt = namespace(indptr), salt_of(seed)
    if len(indices) == 0:
        return xp.zeros(cols, np.int32), min(cols, 1)
    lengths = xp.diff(indptr)
    longest_row = int(lengths.argmax())
    lower_bound = int(lengths[longest_row])

    def candidates() -> Iterator[tuple[Array, int]]:
        yield from periodic_colorings(by_row, cols, lower_bound, lattices=effort >= 1)
        yield _counted(_greedy_colors(by_row, transpose(), lengths, longest_row, salt))
        if effort >= 1:
            yield _counted(backend("color", indptr).natural_first_fit_columns(*by_row, *transpose(), longest_row))

    colors, count = None, cols + 1
    for found in candidates():
        if found[1] < count:
            colors, count = found
        if count == lower_bound:
            break
    searches = effort == 2 and count > lower_bound
    if searches or balance:
        conflicts = _conflict_graph(by_row, cols)
        if searches:
            colors, count = fewest_colors(*conflicts, colors, count, salt, lower_bound)
        if balance:
            balance_classes(*conflicts, colors, count)
    return colors, count


def periodic_colorings(by_row: Pattern, cols: int, longest: int, *, lattices: bool) -> Iterator[tuple[Array, int]]:
    """Colorings of the columns by a formula, with their counts. `longest` is the length of the longest row."""
    is_square = len(by_row[0]) - 1 == cols
    if lattices and is_square and (found := periodic_if_grid(*by_row, columns=True)):
        yield found.colors, found.color_count
        if found.color_count == longest:
            return
    # No color is unused: each residue has a column, though perhaps one without entries.
    period = _shortest_period(*by_row, longest)
    yield namespace(by_row[0]).arange(cols, dtype=np.int32) % period, period


def _counted(colors: Array) -> tuple[Array, int]:
    return colors, int(colors.max()) + 1


def _shortest_period(indptr: Array, indices: Array, longest: int) -> int:
    """A small p such that no row has two columns that are equal modulo p.

    For bands and stencils p is close to the longest row's length, which parallel greedy coloring does not achieve.
    """
    begins, ends = indptr[:-1], indptr[1:]
    filled = ends > begins
    widest = int((indices[ends[filled] - 1] - indices[begins[filled]]).max()) + 1
    period: int = backend("color", indptr).least_period(indptr, indices, longest, min(widest, _LONGEST_PERIOD + 1))
    return period or widest


def _greedy_colors(by_row: Pattern, by_col: Pattern, lengths: Array, longest_row: int, salt: int) -> Array:
    """First-fit, starting with the columns whose rows hold the most entries."""
    (indptr, indices), (column_indptr, column_rows) = by_row, by_col
    xp, kernels = namespace(lengths), backend("color", lengths)
    running = xp.concatenate([xp.zeros(1, np.int64), xp.cumsum(lengths[column_rows], dtype=np.int64)])
    conflicts = xp.minimum(xp.diff(running[column_indptr]), INT32_MAX).astype(np.int32)

    # The longest row's columns all need different colors. Assigning those directly avoids quadratic work.
    numbered = indices[int(indptr[longest_row]) : int(indptr[longest_row + 1])]
    colors = xp.full(len(conflicts), -1, np.int32)
    colors[numbered] = xp.arange(len(numbered), dtype=np.int32)
    others = xp.flatnonzero(colors < 0).astype(np.int32)
    kernels.first_fit_columns(*by_row, *by_col, kernels.descending_order(others, conflicts[others], salt), colors)
    return colors


def _conflict_graph(by_row: Pattern, cols: int) -> Pattern:
    """The simple graph of the columns that share a row. The squared row lengths must sum to less than 2**31."""
    indptr, indices = by_row
    xp, csr = namespace(indptr), backend("graph", indptr)
    rows = csr.entry_rows(indptr, len(indices))
    # Each entry is paired with all the entries of its row.
    firsts = xp.concatenate([xp.zeros(1, np.int32), xp.cumsum(xp.diff(indptr)[rows], dtype=np.int32)])
    entries = csr.entry_rows(firsts, int(firsts[-1]))
    partners = xp.arange(len(entries), dtype=np.int32) + (indptr[rows] - firsts[:-1])[entries]
    offsets, targets, _ = sort_rows((cols, cols), indices[entries], indices[partners], None)
    sources = csr.entry_rows(offsets, len(targets))
    kept = run_starts(sources, targets) & (sources != targets)
    return csr.offsets_of_sorted(sources[kept], cols), targets[kept]
