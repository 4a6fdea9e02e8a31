"""Splitting routed trees into branches, and making a maze job of each branch that is to be rerouted.

A branch is a path whose ends are pins or junctions and whose inner nodes are neither. Removing it leaves two pieces of
its net, and any path between them reconnects it. The branches of one round never meet except at pins. So each junction
keeps two of its branches, no wire is left dangling, and the jobs of a net may run in any order.

Both ends of each step are numbered `2 * position + side`, and a node goes by the first of its ends.
"""

from typing import NamedTuple

import numpy as np

from gpuflow.kernels.maze.jobs import TILE, X, Y
from gpuflow.kernels.primitives.union_find import find_root, unite
from gpuflow.kernels.route.demand_cpu import overflows, price_of
from gpuflow.kernels.route.grid_state import CELL_MASK, NET_SHIFT, VIA, GridState, Shape
from gpuflow.kernels.route.selection import (
    CLOSED,
    EXCESS,
    EXPOSED,
    EXPOSED_END,
    LEAST_SIZE_CLASS,
    OVERFLOWING,
    Selection,
)
from gpuflow.kernels.route.steps_cpu import axis_of, lower_bound, meeting, node_at, point_of
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import as_int, inner, jit

_INNER, _PIN, _JUNCTION = range(3)
_STAYING_VIA, _STAYING_WIRE, _CHOSEN_WIRE = 1, 2, 4
# The columns of a branch. Its box becomes its window. `_WORST` has a weight above its worst step's cell.
_X0, _Y0, _X1, _Y1, _FIRST_END, _LAST_END, _LENGTH, _PRICE, _WORST, _MARGIN, _RANK = range(11)


class Plan(NamedTuple):
    """The jobs of some nets."""

    keys: Array
    """Ascending keys put large windows first, and branches with the same worst cell together."""
    windows: Array
    counts: Array
    """Rows of a job's source points, target points and old steps, and the room for its new steps."""
    points: Array
    exposures: Array
    """For each point 0, `EXPOSED` or `EXPOSED_END`."""
    old: Array
    """The positions of the old steps."""
    held: Array
    """Their lower ends. A via's lies outside the grid."""


class _Forest(NamedTuple):
    steps: Array
    node_of: Array
    """For each end."""
    branch_of: Array
    """For each step."""
    pieces: Array
    """A union-find forest of the nodes, joined by the steps that stay."""
    contacts: Array
    """For each node, bits for what touches it. A via counts only at its lower end."""


@jit
def plan(state: GridState, all_steps: Array, begin: int, end: int, pins: Array, nets: Array, rule: Selection) -> Plan:
    """The jobs that `rule` selects among the `nets` of a mask, in a range of steps that holds whole nets."""
    shape, places, count = state.wire.shape, np.empty(end - begin, np.int32), 0
    for place in range(begin, end):
        places[count] = place
        count += nets[all_steps[place] >> NET_SHIFT]
    steps = np.empty(count, np.int64)
    for at in range(count):
        steps[at] = all_steps[places[at]]
    node_of, pieces = np.empty(2 * count, np.int32), np.empty(2 * count, np.int32)
    forest = _Forest(steps, node_of, np.empty(count, np.int32), pieces, np.zeros(2 * count, np.uint8))
    roles = np.empty(2 * count, np.uint8)
    branches = np.empty((_link(forest, pins, shape, roles), _RANK + 1), np.int64)
    _describe(state, forest, roles, rule, branches)
    chosen = np.empty(len(branches), np.int64)
    chosen = chosen[: _choose(forest, roles, shape, rule, branches, np.zeros(2 * count, np.int64), chosen)]

    jobs = len(chosen)
    keys, windows, counts = np.empty(jobs, np.int64), np.empty((jobs, 4), np.int32), np.zeros((jobs, 4), np.int32)
    lists = np.empty((0, 3), np.int32), np.empty(0, np.uint8), np.empty(0, np.int32)
    used = taken = as_int(0)
    for job in range(jobs):
        branch = branches[chosen[job]]
        for column in range(4):
            windows[job, column] = branch[column]
        keys[job] = _key(branch, places[branch[_FIRST_END] >> 1], rule.seed)
        counts[job, 0], counts[job, 1] = _scan(forest, shape, branch, lists, as_int(0), as_int(0), as_int(0))
        counts[job, 2] = branch[_LENGTH]
        counts[job, 3] = 2 * (branch[_LENGTH] + 4 * branch[_MARGIN] + shape[0]) * rule.slack
        used, taken = used + counts[job, 0] + counts[job, 1], taken + counts[job, 2]
    points, old, held = np.empty((used, 3), np.int32), np.empty(taken, np.int32), np.empty((taken, 3), np.int32)
    exposures = np.empty(used, np.uint8)
    used = taken = as_int(0)
    for job in range(jobs):
        one, other = as_int(counts[job, 0]), as_int(counts[job, 1])
        # The smaller piece is the target, because its bounding box guides the search better.
        firsts = (used + other, used) if one < other else (used, used + one)
        _scan(forest, shape, branches[chosen[job]], (points, exposures, old), firsts[0], firsts[1], taken)
        counts[job, 0], counts[job, 1] = max(one, other), min(one, other)
        used, taken = used + one + other, taken + counts[job, 2]
    for at in range(taken):
        step, old[at] = steps[old[at]], places[old[at]]
        held[at, 0], x, held[at, Y] = point_of(step >> 2, shape)
        held[at, X] = -1 if axis_of(step) == VIA else x
    return Plan(keys, windows, counts, points, exposures, old, held)


@inner
def _link(forest: _Forest, pins: Array, shape: Shape, roles: Array) -> int:
    """Find each end's node and its role, and number the branches. Returns their count."""
    steps, node_of, branch_of, pieces, _ = forest
    pin = as_int(0)
    for end in range(len(node_of)):
        at, node = end >> 1, node_at(steps[end >> 1], end & 1, shape)
        if end & 1 == 0:
            branch_of[at] = at
        degree, first = meeting(steps, at, node, shape)
        node_of[end], pieces[end] = first, end
        if first == end:
            pin = lower_bound(pins, pin, node)
            roles[end] = _PIN if pin < len(pins) and pins[pin] == node else _INNER if degree == 2 else _JUNCTION
        elif roles[first] == _INNER:
            unite(branch_of, at, first >> 1)
    count = 0
    for at in range(len(steps)):  # A parent comes before its child, so it holds its branch's number by now.
        is_root = branch_of[at] == at
        branch_of[at] = count if is_root else branch_of[branch_of[at]]
        count += is_root
    return count


@inner
def _describe(state: GridState, forest: _Forest, roles: Array, rule: Selection, branches: Array) -> None:
    steps, node_of, branch_of, _, _ = forest
    for row in range(len(branches)):
        for column in range(branches.shape[1]):
            branches[row, column] = CELL_MASK if column in (_X0, _Y0, _FIRST_END) else 0
    for at in range(len(steps)):
        step, branch = steps[at], branches[branch_of[at]]
        _, x, y = point_of(step >> 2, state.wire.shape)
        branch[_X0], branch[_X1] = min(branch[_X0], x), max(branch[_X1], x + (step & 3 == X))
        branch[_Y0], branch[_Y1] = min(branch[_Y0], y), max(branch[_Y1], y + (step & 3 == Y))
        for end in range(2 * at, 2 * at + 2):
            if roles[node_of[end]] != _INNER:
                branch[_FIRST_END], branch[_LAST_END] = min(branch[_FIRST_END], end), end
        weight = price = price_of(state, step)
        if rule.kind == OVERFLOWING:
            weight = overflows(state, step)
        elif rule.kind == CLOSED:
            weight = axis_of(step) != VIA and state.capacity.flat[step >> 2 & CELL_MASK] == np.inf
        branch[_LENGTH], branch[_PRICE] = branch[_LENGTH] + 1, branch[_PRICE] + price
        branch[_WORST] = max(branch[_WORST], weight << 31 | step >> 2 & CELL_MASK)


@inner
def _margin(steps: Array, shape: Shape, rule: Selection, branch: Array) -> int:
    """The margin of a branch's window, or 0 if it is not worth a search."""
    if rule.kind != EXCESS:
        return rule.margin if branch[_WORST] >> 31 else 0
    _, x0, y0 = point_of(node_at(steps[branch[_FIRST_END] >> 1], branch[_FIRST_END] & 1, shape), shape)
    _, x1, y1 = point_of(node_at(steps[branch[_LAST_END] >> 1], branch[_LAST_END] & 1, shape), shape)
    width, height = abs(x1 - x0), abs(y1 - y0)
    excess = branch[_PRICE] - (width + height) * rule.least_wire
    margin, wider, gain = 0, rule.margin, rule.min_gain
    while wider <= rule.max_margin and excess >= (width + 2 * wider) * (height + 2 * wider) * shape[0] * gain:
        margin, wider, gain = wider, 2 * wider, rule.widening_gain
    return margin


@inner
def _choose(
    forest: _Forest, roles: Array, shape: Shape, rule: Selection, branches: Array, highest: Array, chosen: Array
) -> int:
    """Choose the wanted branches that have the highest random rank at their junctions. Returns their count."""
    steps, node_of, branch_of, pieces, contacts = forest
    for row in range(len(branches)):
        branch = branches[row]
        branch[_MARGIN] = _margin(steps, shape, rule, branch)
        if branch[_MARGIN]:
            mixed = (steps[branch[_FIRST_END] >> 1] + rule.seed * 0x632BE59BD9B4E019) * 0x2545F4914F6CDD1D
            branch[_RANK] = ((mixed ^ mixed >> 32) * 0x2545F4914F6CDD1D >> 32 & CELL_MASK) | 1
            for column in range(_FIRST_END, _LAST_END + 1):
                highest[node_of[branch[column]]] = max(highest[node_of[branch[column]]], branch[_RANK])
    count = 0
    for row in range(len(branches)):
        branch = branches[row]
        for column in range(_FIRST_END, _LAST_END + 1):
            if roles[node_of[branch[column]]] != _PIN and highest[node_of[branch[column]]] != branch[_RANK]:
                branch[_MARGIN] = 0
        margin = branch[_MARGIN]
        if margin:
            branch[_X0], branch[_X1] = max(branch[_X0] - margin, 0), min(branch[_X1] + margin + 1, shape[X])
            branch[_Y0], branch[_Y1] = max(branch[_Y0] - margin, 0), min(branch[_Y1] + margin + 1, shape[Y])
            chosen[count], count = row, count + 1
    for at in range(len(steps)):
        low, high, axis = as_int(node_of[2 * at]), as_int(node_of[2 * at + 1]), axis_of(steps[at])
        stays = not branches[branch_of[at], _MARGIN]
        if stays:
            unite(pieces, low, high)
        if axis != VIA:
            contacts[low] |= _STAYING_WIRE if stays else _CHOSEN_WIRE
            contacts[high] |= _STAYING_WIRE if stays else _CHOSEN_WIRE
        elif stays:
            contacts[low] |= _STAYING_VIA
    return count


@inner
def _key(branch: Array, place: int, seed: int) -> int:
    tiles = ((branch[_X1] - branch[_X0] + TILE - 1) // TILE) * ((branch[_Y1] - branch[_Y0] + TILE - 1) // TILE)
    size_class = LEAST_SIZE_CLASS
    while 1 << size_class < tiles:
        size_class += 1
    shuffled = (place + seed * 7919) * 0x2C1B3C6D & (1 << 27) - 1
    return 31 - size_class << 58 | (branch[_WORST] & CELL_MASK) << 27 | shuffled  # type: ignore[no-any-return]


@inner
def _scan(
    forest: _Forest, shape: Shape, branch: Array, lists: Array, one: int, other: int, taken: int
) -> tuple[int, int]:
    """List the points of a branch's two pieces within its window, from rows `one` and `other` on, and its own steps.

    `lists` takes the points, their exposures and the steps; if it is empty, this only counts. Returns the next rows.
    """
    steps, node_of, branch_of, pieces, contacts = forest
    points, exposures, old = lists
    at, writes = branch[_FIRST_END] >> 1, len(old) > 0
    own, net = branch_of[at], steps[at] >> NET_SHIFT << NET_SHIFT
    first_piece = find_root(pieces, as_int(node_of[branch[_FIRST_END]]))
    last_piece = find_root(pieces, as_int(node_of[branch[_LAST_END]]))
    for layer in range(shape[0]):
        at = lower_bound(steps, at, net + ((layer * shape[X] + max(branch[_X0] - 1, 0)) * shape[Y] << 2))
        while at < len(steps) and steps[at] < net + ((layer * shape[X] + branch[_X1]) * shape[Y] << 2):
            if writes and branch_of[at] == own:
                old[taken], taken = at, taken + 1
            for end in range(2 * at, 2 * at + 2):
                piece = find_root(pieces, end) if node_of[end] == end else -1
                if piece != first_piece and piece != last_piece:
                    continue
                point = point_of(node_at(steps[at], end & 1, shape), shape)
                if branch[_X0] <= point[X] < branch[_X1] and branch[_Y0] <= point[Y] < branch[_Y1]:
                    is_end = end in (as_int(node_of[branch[_FIRST_END]]), as_int(node_of[branch[_LAST_END]]))
                    is_exposed = contacts[end] == _STAYING_VIA | _CHOSEN_WIRE * is_end
                    for row in (one if piece == first_piece else other, other if piece == last_piece else one):
                        if writes:
                            points[row, 0], points[row, X], points[row, Y] = point
                            exposures[row] = (EXPOSED_END if is_end else EXPOSED) * is_exposed
                    one, other = one + (piece == first_piece), other + (piece == last_piece)
            at += 1
    return one, other
