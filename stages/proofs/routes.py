"""Verifying routes."""

from typing import NamedTuple

import numpy as np

from gpuflow.data.checks import first_true
from gpuflow.data.cost_grid import CostGrid
from gpuflow.data.design import Design
from gpuflow.data.device import device_of, to_device
from gpuflow.data.guides import Guides
from gpuflow.data.nets import Nets
from gpuflow.data.routes import Routes
from gpuflow.errors import VerificationError
from gpuflow.kernels.route.metric import CongestionCost
from gpuflow.kernels.runtime.arrays import Array, histogram, namespace
from gpuflow.stages.proofs.connection import Shape, component_labels, pin_numbers, ravel
from gpuflow.stages.proofs.guides import prove_guides
from gpuflow.stages.verify import verify


class _Steps(NamedTuple):
    """Routes as unit steps between neighboring cells. Cells are positions in the flattened grid."""

    net: Array
    low: Array
    high: Array
    is_via: Array


@verify.register(Routes)
def prove_maze_routes(grid: CostGrid, nets: Nets, routes: Routes) -> None:
    nets._check_inside(grid.shape)
    xp = namespace(grid.wire)
    steps = _legal_steps(routes, len(nets), grid.shape, grid.directions)
    prices = xp.where(steps.is_via, grid.via.reshape(-1)[steps.low], grid.wire.reshape(-1)[steps.low])
    _refuse(prices < 0, steps.net, "takes a blocked step")
    routed = routes.costs >= 0
    _refuse(~routed[steps.net], steps.net, "is listed as unrouted, but has segments")
    _check_connected(nets, steps, grid.shape, routed)
    costs = _sum_by_net(prices, steps, len(nets))
    _refuse_costs(routed & (costs != routes.costs), costs, routes)
    if not routed.all():
        regions = _regions(grid)[ravel(nets.pins, grid.shape)]
        _refuse(~routed & _pins_connected(nets, regions), xp.arange(len(nets)), "is unrouted, but can be connected")


@verify.register(Routes)
def prove_global_routes(design: Design, routes: Routes) -> None:
    if routes.design is None or routes.design.shape != design.shape:
        raise VerificationError("the routes were not made by route() from a design of this shape")
    # The routes compute their overflow and score from the design that they hold, so that must be this one.
    same_rules = (routes.design.metric, routes.design.geometry) == (design.metric, design.geometry)
    if not same_rules or (routes.design.capacity != design.capacity).any():
        raise VerificationError("the routes were made for a design with other capacities or rules")
    xp, metric, count = namespace(design.capacity), design.metric, len(design.nets)
    steps = _legal_steps(routes, count, design.shape, design.directions)
    _check_connected(design.nets, steps, design.shape, xp.ones(count, np.bool_))
    layer, x, y = _unravel(steps.low, design.shape)
    if design.net_layers is not None:
        is_outside = (layer < design.net_layers[:, 0][steps.net]) | (layer > design.net_layers[:, 1][steps.net])
        _refuse(is_outside & ~steps.is_via, steps.net, "has a wire outside its layers")
    along_x = xp.asarray([letter == "x" for letter in design.directions])[layer]
    lengths = xp.where(along_x, xp.asarray([*metric.x_lengths, 0])[x], xp.asarray([*metric.y_lengths, 0])[y])
    vias = xp.asarray(np.diff([*metric.levels, 0]))[layer]
    costs = _sum_by_net(lengths * ~steps.is_via, steps, count) * metric.wire_cost
    costs += _sum_by_net(vias * steps.is_via, steps, count) * metric.via_cost
    _refuse_costs(abs(costs - routes.costs) > 1e-12 * costs, costs, routes)

    widths = xp.maximum(design.net_widths[steps.net], xp.asarray(metric.layer_widths)[layer])
    demand = xp.zeros(design.capacity.size)
    uses = (widths + xp.asarray(metric.layer_spacings)[layer]) * ~steps.is_via
    xp.add.at(demand, steps.low, uses.astype(np.float64))
    demand = demand.reshape(design.shape)
    if isinstance(metric, CongestionCost):
        _add_via_demand(demand, steps, design.directions)
    elif metric.via_demand:
        by_vias = xp.zeros(design.shape)
        _add_via_demand(by_vias, steps, design.directions)
        demand += by_vias * (design.capacity >= 1)
    if (wrong := (demand != routes.demand).reshape(-1)).any():
        edge = tuple(map(int, np.unravel_index(first_true(wrong), design.shape)))
        raise VerificationError(f"the edge at {edge} carries {float(demand[edge]):g}, which is not its stated demand")
    if design.format == "lefdef":
        prove_guides(design, Guides._covering(design, routes.segments))


def _add_via_demand(demand: Array, steps: _Steps, directions: str) -> None:
    """A via from a cell where its net has no wire takes one track, shared by the edges on either side."""
    xp, bases = namespace(demand), steps.net * demand.size
    wired = xp.concatenate([(bases + end)[~steps.is_via] for end in (steps.low, steps.high)] + [xp.asarray([2**62])])
    wired, starts = xp.sort(wired), (bases + steps.low)[steps.is_via]
    stacked = xp.zeros(demand.size)
    xp.add.at(stacked, starts[wired[xp.searchsorted(wired, starts)] != starts] % demand.size, 1.0)
    for layer, letter in enumerate(directions):
        here, edges = (
            each[layer] if letter == "x" else each[layer].T for each in (stacked.reshape(demand.shape), demand)
        )
        if letter != "-" and len(here) > 1:
            here[1:-1] /= 2
            edges[:-1] += here[:-1] + here[1:]


def _sum_by_net(values: Array, steps: _Steps, net_count: int) -> Array:
    xp = namespace(values)
    totals = xp.concatenate([xp.zeros(1, np.int64), values.cumsum(dtype=np.int64)])
    return xp.diff(totals[xp.searchsorted(steps.net, xp.arange(net_count + 1))])


def _refuse_costs(wrong: Array, costs: Array, routes: Routes) -> None:
    if wrong.any():
        net = first_true(wrong)
        raise VerificationError(f"net {net} costs {costs[net].item()}, not {routes.costs[net].item()} as stated")


def _unravel(cells: Array, shape: Shape) -> tuple[Array, Array, Array]:
    return cells // (shape[1] * shape[2]), cells // shape[2] % shape[1], cells % shape[2]


def _refuse(faulty: Array, nets: Array, fault: str) -> None:
    if faulty.any():
        raise VerificationError(f"net {int(nets[first_true(faulty)])} {fault}")


def _legal_steps(routes: Routes, net_count: int, shape: Shape, directions: str) -> _Steps:
    if len(routes) != net_count:
        raise VerificationError(f"there are routes for {len(routes):,} nets, but {net_count:,} nets")
    xp = namespace(routes.segments)
    net, low, high = routes.segments[:, 0].astype(np.int64), routes.segments[:, 1:4], routes.segments[:, 4:]
    if not len(net):
        return _Steps(net, net, net, net > 0)
    _refuse(((low < 0) | (high >= xp.asarray(shape))).any(axis=1), net, "leaves the grid")
    spans = high - low
    axis, lengths = spans.argmax(axis=1), spans.sum(axis=1)
    _refuse(((spans != 0).sum(axis=1) != 1) | (lengths < 0), net, "has a segment that is not straight")
    allowed = xp.asarray(["-xy".index(letter) for letter in directions])
    _refuse((axis != 0) & (axis != allowed[low[:, 0]]), net, "has a wire that is not in its layer's direction")
    ends = lengths.cumsum()
    index = xp.arange(int(ends[-1]))
    segment = xp.searchsorted(ends, index, side="right")
    stride = xp.asarray([shape[1] * shape[2], shape[2], 1])[axis[segment]]
    cell = ravel(low, shape)[segment] + stride * (index - (ends - lengths)[segment])
    return _Steps(net[segment], cell, cell + stride, axis[segment] == 0)


def _check_connected(nets: Nets, steps: _Steps, shape: Shape, routed: Array) -> None:
    xp, cells, count = namespace(steps.net), shape[0] * shape[1] * shape[2], len(steps.net)
    pin_nets = to_device(nets._row_nets(), device_of(steps.net)).astype(np.int64)
    keys = [steps.net * cells + steps.low, steps.net * cells + steps.high, pin_nets * cells + ravel(nets.pins, shape)]
    nodes, node = xp.unique(xp.concatenate(keys), return_inverse=True)
    components = component_labels(len(nodes), node[:count], node[count : 2 * count])
    every = xp.arange(len(nets))
    _refuse(routed & ~_pins_connected(nets, components[node[2 * count :]]), every, "does not connect its pins")
    labels = components[node[:count]]
    _refuse(
        (labels[1:] != labels[:-1]) & (steps.net[1:] == steps.net[:-1]),
        steps.net,
        "has a stray piece",
    )


def _pins_connected(nets: Nets, components: Array) -> Array:
    """For each net, whether all its pins touch one component, given that of each row of `nets.pins`."""
    xp = namespace(components)
    common = xp.diff(nets.offsets) == 0
    if not len(components):
        return common
    pin_nets, pin = pin_numbers(nets)
    degrees = histogram(pin_nets, len(nets))
    span = int(components.max()) + 1
    touches = xp.unique(pin * span + components)
    pairs, reached = xp.unique(pin_nets[touches // span] * span + touches % span, return_counts=True)
    common[(pairs // span)[reached == degrees[pairs // span]]] = True
    return common


def _regions(grid: CostGrid) -> Array:
    """The connected component of each cell, through steps that are not blocked."""
    xp = namespace(grid.wire)
    runs, count = xp.empty(grid.shape, np.int64), 0
    for layer, letter in enumerate(grid.directions):
        wire, run = (each[layer].T if letter == "x" else each[layer] for each in (grid.wire, runs))
        begins = xp.ones(wire.shape, np.bool_)
        if letter != "-":
            begins[:, 1:] = wire[:, :-1] < 0
        run[...] = begins.cumsum().reshape(wire.shape) + (count - 1)
        count = int(run[-1, -1]) + 1
    is_open = grid.via[:-1] >= 0
    return component_labels(count, runs[:-1][is_open], runs[1:][is_open])[runs.reshape(-1)]
