import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

import gpuflow as gf


def uniform_grid(directions, width, height, wire=1, via=1):
    shape = (len(directions), width, height)
    return np.full(shape, wire), np.full(shape, via), directions


def random_grid(seed, directions, width, height, low=1, high=30, blocked=0.0):
    rng = np.random.default_rng(seed)
    prices = rng.integers(low, high, (2, len(directions), width, height))
    prices[rng.random(prices.shape) < blocked] = -1
    return *prices, directions


def random_nets(seed, shape, sizes):
    return np.random.default_rng(seed).integers(0, shape, (sum(sizes), 3)), np.r_[0, np.cumsum(sizes)]


def nets_of(*nets, groups=None):
    return gf.Nets(np.cumsum([0, *map(len, nets)]), [pin for net in nets for pin in net], groups=groups)


def routed(arrays, nets, **options):
    grid = gf.CostGrid(*arrays)
    return gf.verify(grid, nets, gf.maze_route(grid, nets, **options))


def shortest_paths(arrays, sources):
    """SciPy's distances from each source to every cell, -1 where there is no path."""
    wire, via, directions = arrays
    cells = np.arange(wire.size).reshape(wire.shape)
    edges = [(via[:-1], cells[:-1], cells[1:])]
    for layer, letter in enumerate(directions):
        if letter != "-":
            prices, ids = (each[layer] if letter == "x" else each[layer].T for each in (wire, cells))
            edges.append((prices[:-1], ids[:-1], ids[1:]))
    prices, one, other = (np.concatenate([edge[part].ravel() for edge in edges]) for part in range(3))
    graph = coo_array((prices[prices >= 0], (one[prices >= 0], other[prices >= 0])), shape=(wire.size,) * 2)
    distances = dijkstra(graph.tocsr(), directed=False, indices=cells[tuple(sources.T)])
    return np.where(np.isinf(distances), -1, distances).astype(np.int64).reshape(-1, *wire.shape)


@pytest.mark.parametrize(
    ("directions", "width", "height", "prices"),
    [
        ("x", 70, 1, {}),
        ("y", 3, 45, {}),
        ("yx", 1, 1, {}),
        ("xy", 41, 19, {"blocked": 0.2}),
        ("-yx", 17, 43, {"low": 0, "high": 2}),
        ("xy", 20, 20, {"low": 0, "high": 1}),
        ("xxy-y", 13, 12, {"blocked": 0.4}),
        ("yx", 37, 11, {"low": 2**30 - 50, "high": 2**30 + 50}),
        ("xy", 9, 9, {"low": 2**31 - 3, "high": 2**31}),
        ("xy" * 16, 9, 10, {"blocked": 0.1}),
    ],
)
def test_exact_two_pin_costs_equal_dijkstra(device, directions, width, height, prices):
    arrays = random_grid(1, directions, width, height, **prices)
    pins, offsets = random_nets(2, arrays[0].shape, [2] * 8)
    routes = routed(arrays, gf.Nets(offsets, pins), exact=True)
    expected = shortest_paths(arrays, pins[0::2])[(np.arange(8), *pins[1::2].T)]
    assert routes.device == device
    assert routes.costs.tolist() == expected.tolist()
    assert routes.unrouted.tolist() == np.flatnonzero(expected < 0).tolist()


def test_each_step_joins_the_nearest_pin(device):
    # Prices from a wide range leave no ties, so there is one right answer.
    arrays = random_grid(3, "xyx", 30, 26, high=10**5)
    pins, offsets = random_nets(4, arrays[0].shape, [3] * 6)
    routes = routed(arrays, gf.Nets(offsets, pins), exact=True)
    for net, cost in zip(pins.reshape(-1, 3, 3), routes.costs.tolist(), strict=True):
        first, *others = shortest_paths(arrays, net)
        near = int(first[tuple(net[2])] < first[tuple(net[1])])
        distance, from_near, from_far = first[tuple(net[1 + near])], others[near], others[1 - near]
        assert cost == distance + from_far[first + from_near == distance].min()


def test_corridors_cost_little_more_than_exact_search(device):
    wire, via, directions = random_grid(5, "-yx", 150, 101, low=10, high=14)
    wire[:, 35:65, 10:85] *= 9
    wire[:, 90:125, 40:] *= 9
    pins, offsets = random_nets(7, (1, 150, 101), [2, 3, 2, 5, 2, 4] * 2)
    quick, exact = (routed((wire, via, directions), gf.Nets(offsets, pins), exact=each) for each in (False, True))
    assert quick.score <= 1.02 * exact.score


def test_costs_near_the_limit_do_not_wrap_in_a_large_net(device):
    routes = routed(uniform_grid("xy", 90, 30, 2**30, 2**30), nets_of([(0, 0, 0), (1, 89, 29)]))
    assert routes.costs.tolist() == [(89 + 29 + 1) * 2**30]


def test_nets_with_no_pin_one_pin_or_repeated_pins(device):
    nets = nets_of([], [(0, 1, 1)], [(0, 2, 2)] * 3, [(0, 0, 0), (0, 3, 0), (0, 0, 0), (0, 3, 0), (0, 1, 0)], [])
    routes = routed(uniform_grid("xy", 5, 5), nets)
    assert routes.costs.tolist() == [0, 0, 0, 3, 0]
    assert (routes.wirelength, routes.vias, len(routes.unrouted)) == (3, 0, 0)


def test_no_nets(device):
    assert routed(uniform_grid("x", 4, 4), nets_of()).to_arrow().num_rows == 0


def test_segments_are_straight_runs_with_the_lower_end_first(device):
    routes = routed(uniform_grid("--x", 80, 1), nets_of([(0, 75, 0), (2, 2, 0)]))
    assert routes.to_arrow().column_names == ["net", "l1", "x1", "y1", "l2", "x2", "y2"]
    assert sorted(routes.segments.tolist()) == [[0, 0, 75, 0, 2, 75, 0], [0, 2, 2, 0, 2, 75, 0]]


def test_serpentine_of_200_bends(device):
    wire, via, directions = uniform_grid("xy", 4, 101)
    wire[1] = -1
    wire[1, 3, 0::2] = wire[1, 0, 1::2] = 1
    routes = routed((wire, via, directions), nets_of([(0, 0, 0), (0, 3, 100)]))
    assert (routes.wirelength, routes.vias) == (101 * 3 + 100, 200)


def test_window_grows_to_pass_a_wall(device):
    wire, via, directions = uniform_grid("xy", 6, 200)
    wire[0, 2, :190] = -1
    routes = routed((wire, via, directions), nets_of([(1, 1, 5), (1, 4, 5)], [(0, 0, 0), (0, 1, 0)]))
    assert routes.costs.tolist() == [2 * 185 + 3 + 2, 1]


def test_a_corridor_that_is_a_dead_end_is_left(device):
    wire, via, directions = uniform_grid("xy", 70, 40)
    # Each tile keeps a free track, but they do not meet until y = 39.
    wire[0, 35, 0::2] = wire[0, 36, 1:39:2] = wire[1, 36] = -1
    assert routed((wire, via, directions), nets_of([(1, 0, 0), (1, 69, 0)])).costs.tolist() == [69 + 2 * 39 + 2]


@pytest.mark.parametrize("walled", [0, 2])
def test_walled_in_pin_is_reported(device, walled):
    wire, via, directions = uniform_grid("xy", 90, 60)
    pins = [(0, 10, 10), (0, 14, 12), (0, 20, 11)]
    _, x, y = pins[walled]
    wire[0, x - 1 : x + 1, y] = via[0, x, y] = -1
    routes = routed((wire, via, directions), nets_of([(0, 0, 0), (0, 2, 0)], pins, [(1, 0, 0), (1, 0, 3)]))
    assert routes.costs.tolist() == [2, -1, 3]
    assert routes.unrouted.tolist() == [1]


def test_one_point_of_a_pin_is_enough(device):
    nets = nets_of([(0, 0, 0), (0, 12, 0), (0, 9, 0), (0, 19, 0)], groups=[7, 3, 7, 3])
    assert routed(uniform_grid("x", 20, 1), nets).segments.tolist() == [[0, 0, 9, 0, 0, 12, 0]]


def test_the_points_of_a_pin_are_not_connected_to_each_other(device):
    nets = nets_of([(0, 1, 0), (0, 17, 0), (0, 0, 0), (0, 19, 0)], groups=[0, 0, 1, 2])
    assert routed(uniform_grid("x", 20, 1), nets).costs.tolist() == [19]


def test_nearest_points_that_lead_nowhere_are_passed_over(device):
    pins = [(0, 0, 0), (0, 0, 1), (0, 1, 0), (0, 5, 1), (0, 9, 1), (0, 9, 2)]
    assert routed(uniform_grid("x", 10, 3), nets_of(pins, groups=[0, 0, 1, 1, 2, 2])).costs.tolist() == [9]


def test_random_nets_with_groups_and_blockages(device):
    arrays = random_grid(8, "xyx", 40, 37, low=0, high=5, blocked=0.35)
    pins, offsets = random_nets(9, arrays[0].shape, [2, 4, 6, 12, 30] * 3)
    routes = routed(arrays, gf.Nets(offsets, pins, groups=np.arange(len(pins)) // 2))
    assert 0 < len(routes.unrouted) < len(routes)


@pytest.mark.large
def test_net_of_20000_pins(device):
    pins, offsets = random_nets(10, (1, 220, 220), [20_000])
    routes = routed(random_grid(11, "xy", 220, 220, high=4), gf.Nets(offsets, pins))
    assert len(routes.unrouted) == 0
    assert routes.wirelength < 2 * 20_000


@pytest.mark.parametrize("shape", [(10_000, 3), (3, 10_000)])
def test_10000_cells_a_side(device, shape):
    routes = routed(uniform_grid("xy", *shape), nets_of([(0, 0, 0), (1, shape[0] - 1, shape[1] - 1)]))
    assert routes.costs.tolist() == [9_999 + 2 + 1]


def test_scratch_size_and_chunks_do_not_change_the_routes(device):
    arrays = random_grid(12, "xy", 70, 50, high=4)
    pins, offsets = random_nets(13, arrays[0].shape, [2, 3, 4] * 4)
    grid, nets = gf.CostGrid(*arrays), gf.Nets(offsets, pins)
    whole = gf.maze_route(grid, nets).to_arrow()
    chunks = gf.maze_route.map([(grid, chunk) for chunk in nets.split(3)]).compute()
    assert len(chunks) == 3
    assert gf.Routes.concat(chunks).to_arrow().equals(whole, check_metadata=True)
    assert gf.maze_route(grid, nets, scratch_bytes=1).to_arrow().equals(whole)


@pytest.mark.parametrize("pin", [(2, 0, 0), (0, 5, 0), (0, 0, -1), (0, 0, 2**40)])
def test_pin_outside_the_grid_names_its_net(device, pin):
    with pytest.raises(gf.InputError, match=r"net 2 has a pin .* outside"):
        gf.maze_route(gf.CostGrid(*uniform_grid("xy", 5, 5)), nets_of([(0, 0, 0)], [], [(0, 1, 1), pin]))


@pytest.mark.parametrize(
    ("segments", "cost", "fault"),
    [
        ([[0, 0, 0, 0, 2, 0]], 2, "does not connect"),
        ([[0, 0, 0, 0, 1, 0], [0, 2, 0, 0, 3, 0]], 2, "does not connect"),
        ([[0, 0, 0, 0, 3, 0]], 4, "costs 3"),
        ([[0, 0, 0, 0, 5, 0]], 5, "leaves the grid"),
        ([[0, 0, 0, 0, 4, 0]], 4, "blocked"),
        ([[0, 0, 0, 0, 3, 0], [0, 0, 0, 0, 0, 1]], 4, "direction"),
        ([[0, 0, 0, 0, 3, 0], [0, 0, 2, 0, 1, 2]], 4, "stray"),
        ([[0, 0, 0, 0, 3, 0]], -1, "has segments"),
        ([], -1, "can be connected"),
    ],
)
def test_verify_finds_faults(device, segments, cost, fault):
    wire, via, directions = uniform_grid("xy", 5, 5)
    wire[0, 3, 0] = -1
    routes = gf.Routes(np.array([[0, *row] for row in segments], int).reshape(-1, 7), [cost])
    with pytest.raises(gf.VerificationError, match=fault):
        gf.verify(gf.CostGrid(wire, via, directions), nets_of([(0, 0, 0), (0, 3, 0)]), routes)


@pytest.mark.parametrize("shape", [(2, 36_000, 10), (2, 10, 36_000)])
def test_verify_proves_a_net_unroutable_on_a_long_grid(device, shape):
    """One wire here crosses 36,000 others, which must not take as many rounds."""
    wire, via = np.ones(shape, np.int32), np.ones(shape, np.int32)
    nets = gf.Nets([0, 2], [(0, 0, 0), (0, shape[1] - 1, shape[2] - 1)])
    unrouted = gf.Routes(np.empty((0, 7), np.int32), np.array([-1]))
    with pytest.raises(gf.VerificationError, match="can be connected"):
        gf.verify(gf.CostGrid(wire, via, "xy"), nets, unrouted)
    wire[:, -2:, -2:] = via[:, -1, -1] = -1
    gf.verify(gf.CostGrid(wire, via, "xy"), nets, unrouted)
