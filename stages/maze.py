"""Maze routing on a grid of fixed costs."""

from gpuflow.data.checks import check_integer
from gpuflow.data.cost_grid import CostGrid
from gpuflow.data.nets import Nets
from gpuflow.data.routes import Routes
from gpuflow.engine.trace.stage import stage
from gpuflow.kernels.maze.jobs import SCRATCH_BYTES
from gpuflow.kernels.maze.plan import make_grid, route_nets


@stage
def maze_route(grid: CostGrid, nets: Nets, *, exact: bool = False, scratch_bytes: int = SCRATCH_BYTES) -> Routes:
    """Route each net as a cheap tree, by repeatedly connecting the nearest pin. Nets do not affect each other.

    A net is searched near its pins, and further out only if it cannot be connected there. With `exact` every search
    covers the whole grid, so a net of two pins gets a cheapest path. Nets that cannot be connected are listed in
    `unrouted`. The search runs where `grid` lives, and uses `scratch_bytes` of memory, or what the largest net needs.

    Complexity: for each pin, O(w log w) on the CPU for a search window of w cells. A GPU takes O(w) for each sweep, and
    about one sweep for each bend of the path.

    >>> import numpy as np
    >>> import gpuflow as gf
    >>> prices = np.ones((2, 8, 8), int)
    >>> nets = gf.Nets([0, 2], [(0, 1, 1), (0, 5, 4)])  # Pins are (layer, x, y).
    >>> routes = gf.maze_route(gf.CostGrid(prices, prices, "xy"), nets)
    >>> routes.wirelength, routes.vias, routes.costs.tolist()
    (7, 2, [9])
    """
    scratch_bytes = check_integer("scratch_bytes", scratch_bytes, 1, 2**63 - 1)
    nets = nets.to("cpu")
    nets._check_inside(grid.shape)
    trees = route_nets(make_grid(grid.wire, grid.via, grid.directions), nets._netlist(), exact, scratch_bytes)
    return Routes._assemble(segments=trees.segments, costs=trees.costs)
