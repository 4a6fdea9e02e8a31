"""Greedy coloring on the CPU."""

import itertools

import numpy as np

from gpuflow.kernels.color.order import HUB_DEGREE, LANE_BITS, RUN_BITS, id_bits
from gpuflow.kernels.graph.parts import Parts
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import inner, jit


def largest_first(indptr: Array, indices: Array, salt: int, parts: Parts | None = None) -> tuple[Array, int]:
    """Color a simple symmetric graph by first-fit, in the order of order.py. Returns the colors and their number.

    With `parts`, a vertex's id is its number within its own part.
    """
    offsets = (0, len(indptr) - 1) if parts is None else parts.offsets
    bits = np.array([id_bits(stop - start) for start, stop in itertools.pairwise(offsets)], np.int64)
    order, hub_count = _by_degree(indptr, np.array(offsets, np.int64), bits, salt)
    if hub_count:
        hubs = order[:hub_count]
        own_ids = hubs if parts is None else hubs - parts.starts[parts.part_of[hubs]]
        hubs[:] = hubs[np.argsort(_sort_codes(own_ids, indptr[hubs + 1] - indptr[hubs], salt))]
    return first_fit(indptr, indices, order)


def descending_order(vertices: Array, keys: Array, salt: int) -> Array:
    """Sort `vertices` by descending int32 `keys`. A hash breaks ties, which keeps dependency chains short."""
    return vertices[np.argsort(_sort_codes(vertices, keys, salt))]


def _sort_codes(vertices: Array, keys: Array, salt: int) -> Array:
    scrambled = (vertices.view(np.uint32) ^ np.uint32(salt)) * np.uint32(0x2C1B3C6D)
    scrambled = (scrambled ^ scrambled >> 16) * np.uint32(0x297A2D39)
    return (scrambled ^ scrambled >> 16) - (keys.astype(np.int64) << 32)


@inner
def _reverse(field: int, bits: int) -> int:
    reverse = 0
    for bit in range(bits):
        reverse |= (field >> bit & 1) << (bits - 1 - bit)
    return reverse


@jit
def _by_degree(indptr: Array, offsets: Array, bits: Array, salt: int) -> tuple[Array, int]:
    """Counting-sort the vertices by degree. Hubs come first, and are not yet sorted. Also returns their number."""
    vertices = len(indptr) - 1
    cursors = np.zeros(HUB_DEGREE + 2, np.int64)
    for vertex in range(vertices):
        cursors[1 + max(HUB_DEGREE - (indptr[vertex + 1] - indptr[vertex]), 0)] += 1
    cursors = np.cumsum(cursors)
    hub_count = cursors[1]

    within_run = np.empty(1 << RUN_BITS, np.int64)
    for place in range(len(within_run)):
        within_run[place] = _reverse(place >> LANE_BITS, RUN_BITS - LANE_BITS) << LANE_BITS | _reverse(place, LANE_BITS)
    order = np.empty(vertices, np.int32)
    for part in range(len(bits)):
        first, last, flipped = offsets[part], offsets[part + 1], salt & ((1 << bits[part]) - 1)
        for run in range(1 << (bits[part] - RUN_BITS)):
            high = _reverse(run, bits[part] - RUN_BITS) << RUN_BITS
            for place in range(len(within_run)):
                vertex = first + ((high | within_run[place]) ^ flipped)
                if vertex < last:
                    group = max(HUB_DEGREE - (indptr[vertex + 1] - indptr[vertex]), 0)
                    order[cursors[group]] = vertex
                    cursors[group] += 1
    return order, hub_count


@jit
def first_fit(indptr: Array, indices: Array, order: Array) -> tuple[Array, int]:
    """Give each vertex in turn the lowest color that no neighbor has. Returns the colors and their number."""
    colors = np.full(len(order), -1, np.int32)
    # Slot c + 1 holds the last vertex with a neighbor of color c. Uncolored neighbors go to slot 0, saving a branch.
    seen_by = np.full(len(order) + 2, -1, np.int32)
    count = 0
    for vertex in order:
        for neighbor in indices[indptr[vertex] : indptr[vertex + 1]]:
            seen_by[colors[neighbor] + 1] = vertex
        color = 0
        while seen_by[color + 1] == vertex:
            color += 1
        colors[vertex] = color
        count = max(count, color + 1)
    return colors, count


@jit
def first_fit_columns(
    indptr: Array, indices: Array, column_indptr: Array, column_rows: Array, order: Array, colors: Array
) -> None:
    """Give each column of `order` in turn the lowest color not used in its rows. Exactly these start as -1."""
    seen_by = np.full(len(colors) + 2, -1, np.int32)
    for column in order:
        for row in column_rows[column_indptr[column] : column_indptr[column + 1]]:
            for other in indices[indptr[row] : indptr[row + 1]]:
                seen_by[colors[other] + 1] = column
        color = 0
        while seen_by[color + 1] == column:
            color += 1
        colors[column] = color


@jit
def natural_first_fit_columns(
    indptr: Array, indices: Array, column_indptr: Array, column_rows: Array, longest_row: int
) -> Array:
    """The colors of `first_fit_columns` in ascending order of all columns. The rows must ascend.

    The longest row's colors are kept in a table, since reading it for each of its columns would take quadratic time.
    """
    colors = np.empty(len(column_indptr) - 1, np.int32)
    seen_by, in_longest = np.full(len(colors) + 1, -1, np.int32), np.zeros(len(colors) + 1, np.bool_)
    lowest_free = 0
    for column in range(len(colors)):
        is_member = False
        for row in column_rows[column_indptr[column] : column_indptr[column + 1]]:
            is_member |= row == longest_row
            entry = indptr[row]
            while row != longest_row and indices[entry] < column:
                seen_by[colors[indices[entry]]] = column
                entry += 1
        color = lowest_free if is_member else 0
        while seen_by[color] == column or (is_member and in_longest[color]):
            color += 1
        colors[column] = color
        in_longest[color] |= is_member
        while in_longest[lowest_free]:
            lowest_free += 1
    return colors


@jit
def least_period(indptr: Array, indices: Array, low: int, high: int) -> int:
    """The least period from `low` below `high` modulo which the columns of every row differ, else 0. At most 62."""
    for period in range(low, high):
        row = clash = 0
        while row < len(indptr) - 1 and not clash:
            residues = 0
            for column in indices[indptr[row] : indptr[row + 1]]:
                clash |= residues >> column % period & 1
                residues |= 1 << column % period
            row += 1
        if not clash:
            return period
    return 0
