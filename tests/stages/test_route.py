import dataclasses
import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse
import scipy.sparse.csgraph

import gpuflow as gf
from benchmarks.route_designs import mirrored, transposed, with_tracks


def nets_of(nets, **options):
    return gf.Nets(np.cumsum([0, *map(len, nets)]), [pin for net in nets for pin in net], **options)


def design_of(nets, capacity, directions="xy", **options):
    return gf.Design(capacity, directions, nets_of(nets), **options)


def random_nets(seed, count, side, most_pins=5, spread=7):
    rng = np.random.default_rng(seed)
    corners = rng.integers(0, side - spread + 1, (count, 2))
    points = [corner + rng.integers(0, spread, (rng.integers(2, most_pins + 1), 2)) for corner in corners]
    return [[(0, x, y) for x, y in net.tolist()] for net in points]


def routed(design, **options):
    return gf.verify(design, gf.route(design, **options))


def crowded_design(kind):
    nets = random_nets(1, 70, 16)
    if kind == "ispd2024":
        capacity = np.random.default_rng(2).choice([-0.5, 0, 1.5, 2, 3], (5, 16, 16), p=[0.02, 0.08, 0.3, 0.3, 0.3])
        rules = {"wire_cost": 0.5, "via_cost": 4, "overflow_weights": [9, 5, 6, 7, 8], "x_lengths": range(5, 20)}
        return design_of(nets, capacity, "-yxyx", format=kind, y_lengths=11, **rules)
    if kind == "ibm":
        return design_of(nets, np.full((2, 16, 16), 3), format=kind)
    return design_of(nets, np.full((4, 16, 16), 2) * [[[2]], [[2]], [[1]], [[1]]], "xyxy", layer_spacings=1)


@pytest.mark.large
@pytest.mark.parametrize("kind", ["ibm", "ispd2008"])
def test_negotiation_removes_the_overflow_that_patterns_leave(device, kind):
    design, rounds = crowded_design(kind), []
    assert routed(design, effort=0).total_overflow > 0
    routes = routed(design, progress=rounds.append)
    assert (routes.device, routes.total_overflow, routes.worst_edges().num_rows) == (device, 0, 0)
    assert (routes.demand <= routes.capacity).all()
    assert [rounds[0].name, rounds[1].name, rounds[-1].name[:8]] == ["patterns", "negotiation 1", "recovery"]
    assert routes.score <= min(each.score for each in rounds if each.total_overflow == 0)
    assert routes.score == routes.wirelength + routes.vias * (kind != "ibm")


@pytest.mark.large
def test_more_effort_lowers_the_smooth_score(device):
    design = crowded_design("ispd2024")
    quick, default, best = (routed(design, effort=effort).score for effort in range(3))
    assert quick > default > best


def test_routes_are_the_same_in_every_run_and_any_scratch_size(device):
    design = crowded_design("ispd2024")
    assert gf.route(design).to_arrow().equals(gf.route(design, scratch_bytes=1).to_arrow(), check_metadata=True)


@pytest.mark.parametrize("kind", ["ispd2008", "ispd2024"])
def test_routes_are_the_same_on_any_number_of_threads(monkeypatch, kind):
    nets, layers = random_nets(6, 3000, 100, spread=16), "xyxy" if kind == "ispd2008" else "-yxyx"
    design = design_of(nets, np.full((len(layers), 100, 100), 4), layers, format=kind, device="cpu")
    results = []
    for cores in (1, 5):
        monkeypatch.setattr(pa, "cpu_count", lambda cores=cores: cores)
        results.append(gf.route(design).to_arrow())
    assert results[0].equals(results[1], check_metadata=True)


@pytest.mark.large
@pytest.mark.parametrize("kind", ["ibm", "ispd2024"])
def test_a_design_is_routed_as_well_in_slices(device, monkeypatch, kind):
    whole = gf.route(crowded_design(kind), effort=2)
    monkeypatch.setattr("gpuflow.kernels.route.router._STEPS_AT_ONCE", 300)
    sliced = routed(crowded_design(kind), effort=2)
    assert sliced.score == pytest.approx(whole.score, rel=0.02)
    assert sliced.total_overflow == 0 or kind == "ispd2024"


@pytest.mark.large
def test_recovery_goes_on_until_the_score_has_converged(device):
    rounds = []
    routes = routed(bus_design(), progress=rounds.append)
    assert rounds[-1].score > 0.99 * rounds[-2].score
    assert routes.score < 1.015 * routed(bus_design(), effort=2).score


@pytest.mark.large
def test_recovery_sees_the_stacked_vias_at_the_ends_of_a_path(device):
    # Pins crowd layer 1, so a wire that leaves a via stack there costs more than its own steps show.
    capacity = np.full((5, 24, 24), 6) * [[[0]], [[0.5]], [[1]], [[1]], [[1]]]
    rules = {"wire_cost": 5, "via_cost": 4, "overflow_weights": 5}
    rounds = []
    design = design_of(random_nets(8, 500, 24), capacity, "-yxyx", format="ispd2024", **rules)
    routed(design, effort=2, progress=rounds.append)
    assert rounds[0].score > rounds[1].score > rounds[2].score > rounds[3].score


@pytest.mark.parametrize("kind", ["ibm", "ispd2008", "ispd2024"])
def test_a_mirrored_or_transposed_design_gets_a_like_score(kind):
    design = crowded_design(kind).to("cpu")
    scores = [routed(vary(design), effort=0).score for vary in (mirrored, transposed)]
    assert scores == pytest.approx([routed(design, effort=0).score] * 2, rel=0.05)


@pytest.mark.large
def test_a_hopeless_design_ends_after_a_few_rounds(device):
    rounds = []
    routes = routed(design_of(random_nets(7, 100, 24, spread=24), np.ones((2, 24, 24))), progress=rounds.append)
    assert len(rounds) < 20
    assert routes.total_overflow <= rounds[0].total_overflow
    assert routes.worst_edges()["overflow"][0].as_py() == routes.max_overflow > 0


@pytest.mark.parametrize("seed", [0, 1, 2, 4, 5])
def test_a_small_design_without_a_spare_track_is_not_taken_for_hopeless(seed):
    rng, capacity, nets = np.random.default_rng(seed), np.zeros((2, 10, 10)), []
    for _ in range(20):  # The tracks are those of one Z or U shape for each net.
        (x0, y0), (x1, y1), (bend, _) = rng.integers(0, 10, (3, 2))
        nets.append([(0, x0, y0), (0, x1, y1)])
        capacity[0, min(x0, bend) : max(x0, bend), y0] += 1
        capacity[1, bend, min(y0, y1) : max(y0, y1)] += 1
        capacity[0, min(x1, bend) : max(x1, bend), y1] += 1
    assert routed(design_of(nets, capacity, format="ibm", device="cpu")).total_overflow == 0


@pytest.mark.cuda
@pytest.mark.large
def test_long_detours_are_nearly_as_short_as_at_effort_2(shared):
    design = with_tracks(gf.read_design(shared / "data/routing/ibm01.txt.xz", device="cpu"), 0.8).to("cuda")
    assert gf.route(design).score <= 1.008 * gf.route(design, effort=2).score


@pytest.mark.large
def test_the_overflow_of_a_nearly_routable_design_settles(shared):
    design = gf.read_design(shared / "data/routing/ibm04_2pin.txt.xz", device="cpu")
    assert routed(design).total_overflow <= 63  # NCTU-GR's.


def test_steiner_trees_are_near_the_optimum(device):
    nets = random_nets(3, 60, 200, most_pins=7, spread=200)
    routes = routed(design_of(nets, np.full((2, 200, 200), 99), format="ibm"), effort=0)
    best = [shortest_tree(np.array(net)[:, 1:]) for net in nets]
    assert all(
        cost == length for cost, length, net in zip(routes.costs.tolist(), best, nets, strict=True) if len(net) < 4
    )
    assert sum(best) <= routes.wirelength <= 1.01 * sum(best)


def shortest_tree(points):
    """Dreyfus and Wagner's exact algorithm, on the Hanan grid."""
    grid = np.array([(x, y) for x in set(points[:, 0]) for y in set(points[:, 1])])
    apart = abs(grid[:, None] - grid).sum(axis=2)
    best = {1 << bit: abs(grid - point).sum(axis=1) for bit, point in enumerate(points)}
    for subset in range(1, 1 << len(points)):
        if subset not in best:
            splits = [best[part] + best[subset ^ part] for part in range(1, subset) if part & subset == part]
            best[subset] = (np.min(splits, axis=0) + apart).min(axis=1)
    return best[(1 << len(points)) - 1].min()


def test_patterns_choose_the_free_layers_with_the_fewest_vias(device):
    capacity = np.ones((6, 9, 9))
    capacity[:2] = 0
    routes = routed(design_of([[(0, 1, 1), (0, 7, 6)]], capacity, "xyxyxy"), effort=0)
    assert (routes.total_overflow, routes.wirelength, routes.vias) == (0, 11, 6)


def bus_design():
    """60 wires along one row of 6 tracks, which they may leave freely. Every other one has a stub in the middle."""
    nets = [[(0, 2, 20), (0, 57, 20), *[(0, 30, 21)] * (net % 2)] for net in range(60)]
    capacity = np.full((3, 60, 40), 6) * [[[0]], [[20]], [[1]]]
    return design_of(nets, capacity, "-yx", format="ispd2024", wire_cost=5, via_cost=4, overflow_weights=5)


def test_patterns_spread_a_bus_over_several_rows(device):
    routes = routed(bus_design(), effort=0)
    assert routes.demand[2, 15].max() <= 12


def test_smooth_metric_of_one_known_route(device):
    # The pin on top forces a via through layer 1, at the border, where it takes a whole track.
    capacity = np.full((3, 3, 2), 2.0)
    design = design_of([[(0, 0, 0), (2, 2, 0)]], capacity, "-yx", format="ispd2024", wire_cost=3, via_cost=4)
    routes = routed(design)
    assert (routes.demand[1, 0, 0], routes.demand[2, :, 0].tolist(), routes.demand.sum()) == (1, [1, 1, 0], 3)
    assert routes.score == pytest.approx(2 * 3 + 2 * 4 + 3 * np.exp(-0.5) + 9 * np.exp(-1))


def test_a_far_detour_is_found(device):
    capacity = np.ones((2, 5, 90))
    capacity[0, 2, :88] = 0
    routes = routed(design_of([[(0, 1, 1), (0, 4, 1)]], capacity, format="ibm"))
    assert (routes.total_overflow, routes.wirelength) == (0, 3 + 2 * 87)


@pytest.mark.parametrize("effort", [0, 1])
def test_a_closed_edge_is_avoided_at_any_price(device, effort):
    capacity = np.full((2, 7, 300), 9)
    capacity[0, 2:4], capacity[0, 2:4, -1] = 0, 1  # A thick wall, with one track at its far end.
    nets = [[(0, 1, 1), (0, 5, 1)]] * 3 + [[(0, 1, 3), (0, 5, 2), (0, 5, 4), (0, 0, 4)]]
    routes = routed(design_of(nets, capacity, format="ibm"), effort=effort)
    assert (routes.closed_edges_used, routes.total_overflow) == (0, 6)


def test_an_enclosed_pin_crosses_the_fewest_closed_edges(device):
    capacity = np.full((4, 30, 30), 2)
    capacity[:2, 5:20, 5:20] = capacity[2:] = 0
    routes = routed(design_of([[(0, 7, 12), (0, 28, 12)], [(3, 1, 12), (3, 25, 12)]], capacity, "xyxy"))
    assert (routes.closed_edges_used, routes.total_overflow, routes.demand[2:].sum()) == (2, 2, 0)


@pytest.mark.parametrize("effort", [0, 1])
def test_a_pin_is_reached_at_a_point_that_no_closed_edges_enclose(device, effort):
    capacity = np.full((2, 12, 12), 2)
    capacity[:, 3:6, 3:6] = 0  # No open edge leads to (5, 5), the nearer point of the first net's pin.
    nets = [[(0, 5, 5), (0, 1, 5), (0, 9, 5)], [], [(0, 0, 0), (0, 7, 0), (0, 9, 0)], [(0, 5, 4), (0, 9, 4)]]
    design = gf.Design(capacity, "xy", nets_of(nets, groups=[0, 0, 1, 0, 0, 1, 0, 1]))
    assert routed(design, effort=effort).closed_edges_used == 1  # The last net has no other way.


def test_only_a_net_without_an_open_way_crosses_a_closed_edge(device):
    rng = np.random.default_rng(0)
    capacity = 50 * (rng.random((2, 9, 9)) < 0.55)
    lattice = scipy.sparse.lil_array((81, 81))
    for layer, x, y in np.argwhere(capacity):
        if (x, y)[layer] < 8:
            lattice[9 * x + y, 9 * x + y + (9, 1)[layer]] = 1
    regions = scipy.sparse.csgraph.connected_components(lattice, directed=False)[1].reshape(9, 9)
    choices = rng.integers(0, 9, (60, 3, 3, 2))  # The points of each pin of each net.
    open_nets = [net for net in choices if set.intersection(*({regions[x, y] for x, y in pin} for pin in net))]
    nets = [[(0, x, y) for x, y in net.reshape(-1, 2)] for net in open_nets]
    design = gf.Design(capacity, "xy", nets_of(nets, groups=[0, 0, 0, 1, 1, 1, 2, 2, 2] * len(nets)))
    assert len(nets) > 10
    assert routed(design).closed_edges_used == 0


def test_wide_nets_take_more_capacity(device):
    nets = [[(0, 0, 2), (0, 7, 2)]] * 3
    routes = routed(design_of(nets, np.full((2, 8, 5), 4), net_widths=[3, 1, 1], layer_spacings=1))
    assert routes.total_overflow == 0
    assert routes.demand[0, 3].sum() == 4 + 2 + 2


def test_one_point_of_a_pin_is_enough(device):
    nets = nets_of([[(0, 0, 0), (0, 6, 0), (0, 8, 0)]], groups=[1, 1, 2])
    assert routed(gf.Design(np.ones((1, 9, 1)), "x", nets)).wirelength == 2


@pytest.mark.parametrize("nets", [[], [[]], [[(0, 1, 1)], [(1, 2, 2)] * 2], [[(0, 1, 1), (1, 1, 1)], []]])
def test_nets_that_need_no_wire(device, nets, tmp_path):
    routes = routed(design_of(nets, np.ones((2, 3, 3))))
    assert (len(routes), routes.wirelength, routes.total_overflow) == (len(nets), 0, 0)
    assert gf.write_routes(routes, tmp_path / "out").read_text().count("!") == len(nets)


@pytest.mark.large
def test_100_nets_leave_a_box_with_40_tracks(device):
    capacity = np.full((2, 15, 15), 40)
    capacity[0, [4, 9], 5:10] = capacity[1, 5:10, [4, 9]] = 2
    nets = [[(0, 5 + net % 5, 5 + net // 5 % 5), (0, net % 15, 14 * (net % 2))] for net in range(100)]
    routes = routed(design_of(nets, capacity, format="ibm"))
    assert routes.total_overflow == 60
    assert set(routes.worst_edges(100)["capacity"].to_pylist()) == {2}


@pytest.mark.large
@pytest.mark.parametrize(("kind", "directions"), [("ispd2008", "x"), ("ispd2024", "-x")])
def test_many_nets_through_one_edge(device, kind, directions):
    count = 2000 if kind == "ispd2024" else 200
    capacity = np.zeros((len(directions), 2, 1))
    routes = routed(design_of([[(0, 0, 0), (0, 1, 0)]] * count, capacity, directions, format=kind))
    assert np.isfinite(routes.score)
    edge = {"layer": len(directions) - 1, "x": 0, "y": 0, "direction": "x", "demand": count, "capacity": 0}
    assert routes.worst_edges().to_pylist() == [edge | {"overflow": count}]


@pytest.mark.parametrize("pins", [300, pytest.param(20_000, marks=pytest.mark.large)])
def test_clock_net_is_one_short_tree(device, pins):
    side = 4 * int(pins**0.5)
    points = np.random.default_rng(4).integers(0, (1, side, side), (pins, 3))
    routes = routed(gf.Design(np.ones((2, side, side)), "xy", gf.Nets([0, pins], points), format="ibm"))
    assert routes.total_overflow == 0
    assert routes.wirelength < 0.8 * side * pins**0.5  # A shortest tree has about 0.71, a spanning tree 0.81.


def test_design_and_routes_survive_arrow(device):
    design = crowded_design("ispd2024")
    routes = gf.route(design, effort=0)
    again = gf.Routes.from_arrow(routes.to_arrow())
    assert gf.verify(gf.Design.from_arrow(design.to_arrow()), again).score == routes.score
    assert again.design.rules == design.rules


def test_verify_finds_faults(device):
    design = design_of([[(0, 0, 0), (0, 3, 0)]], np.ones((2, 4, 4)))
    routes = gf.route(design)
    for segments, costs, demand, fault in [
        ([[0, 0, 0, 0, 0, 2, 0]], [2], routes.demand, "does not connect"),
        (routes.segments, [4], routes.demand, "costs 3"),
        (routes.segments, [3], 0 * routes.demand, r"edge at \(0, 0, 0\) carries 1"),
    ]:
        with pytest.raises(gf.VerificationError, match=fault):
            gf.verify(design, gf.Routes(segments, costs, design, demand))


@pytest.mark.parametrize(("tracks", "rules"), [(0, {}), (5, {"tile": (2, 2)})])
def test_verify_refuses_the_routes_of_another_design(device, tracks, rules):
    nets = gf.Nets([0, 2], [(0, 0, 0), (0, 3, 0)])
    routes = gf.route(gf.Design(np.full((2, 4, 2), 5), "xy", nets))
    with pytest.raises(gf.VerificationError, match="other capacities or rules"):
        gf.verify(gf.Design(np.full((2, 4, 2), tracks), "xy", nets, **rules), routes)


@pytest.mark.cuda
def test_too_little_memory_is_a_clear_error():
    import cupy

    design = gf.Design(np.ones((2, 900, 900)), "xy", nets_of(random_nets(5, 3, 900)), device="cuda")
    pool = cupy.cuda.MemoryPool()
    pool.set_limit(1 << 20)
    with cupy.cuda.using_allocator(pool.malloc), pytest.raises(gf.GpuflowError, match="too little memory"):
        gf.route(design)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"directions": "xx"}, "no wire can run along y"),
        ({"capacity": np.full((2, 3, 3), np.nan)}, "finite"),
        ({"capacity": np.ones((2, 3, 2)), "names": ["clk", "rst"]}, "net rst has a pin"),
        ({"names": ["a", "a"]}, "two nets are named 'a'"),
        ({"names": ["a", "b c"]}, "not one word"),
        ({"format": "ispd2024"}, "layer 0 alone"),
        ({"via_cost": 3}, "format has no via_cost"),
        ({"layer_widths": [1, 2, 3]}, "one integer or 2"),
        ({"colour": 1}, "an option is 'colour'"),
    ],
)
def test_bad_designs_are_refused(options, message):
    with pytest.raises(gf.InputError, match=message):
        design_of([[(0, 0, 0)], [(0, 2, 2)]], **{"capacity": np.ones((2, 3, 3)), **options})


@pytest.mark.large
@pytest.mark.parametrize(
    ("files", "rival", "allowance"),
    [("ibm03.txt", 146_788, 1.015), ("nvdla_m.gr", 229_529, 1.015), ("nvdla_m.cap nvdla_m.net", 1_960_318, 0.968)],
)
def test_real_cases_under_the_judge(device, shared, tmp_path, files, rival, allowance):
    paths = [shared / f"data/routing/{name}.xz" for name in files.split()]
    routes = routed(gf.read_design(*paths))
    command = [sys.executable, shared / "tools/score_routes.py", *paths, gf.write_routes(routes, tmp_path / "out")]
    verdict = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    for figure in ("wirelength", "vias", "total_overflow", "max_overflow", "score"):
        assert getattr(routes, figure) == pytest.approx(verdict[figure], abs=1e-3, rel=0)
    assert routes.score <= allowance * rival
    assert routes.total_overflow == 0 or routes.design.format == "ispd2024"


def test_a_capacity_beyond_float32_is_no_limit(device):
    routes = routed(design_of([[(0, 0, 0), (0, 3, 0)]] * 5, np.full((2, 4, 4), 1e300)))
    assert (routes.wirelength, routes.total_overflow) == (15, 0)


def test_any_design_is_written_in_any_format(device, tmp_path):
    nets = [[(0, 0, 1), (0, 2, 1)]]
    routes = routed(design_of(nets, np.ones((2, 3, 2)), origin=(100, -10), tile=(10, 4)))
    assert routes.design.geometry.x_bounds == (100, 110, 120, 130)
    assert gf.write_routes(routes, tmp_path / "a").read_text() == "net0 0\n(105,-4,1)-(125,-4,1)\n!\n"
    assert gf.write_routes(routes, tmp_path / "a", format="ispd2024").read_text() == "net0\n(\n0 1 0 2 1 0\n)\n"
    routes = routed(design_of(nets, np.ones((3, 3, 2)), directions="-xy", format="ispd2024"))
    assert "(0,1,2)-(2,1,2)\n" in gf.write_routes(routes, tmp_path / "a", format="ispd2008").read_text()
    with pytest.raises(gf.InputError, match="format is 'def'"):
        gf.write_routes(routes, tmp_path / "b", format="def")


def test_the_router_follows_the_metric_and_not_the_format(device):
    # No contest format has both a limit on overflow and edges of unequal length.
    design = design_of([[(0, 0, 1), (0, 3, 1)]] * 2, np.ones((2, 4, 3)))
    metric = dataclasses.replace(design.metric, x_lengths=(10, 10, 10), y_lengths=(50, 7), via_cost=3)
    rounds = []
    design = design._assemble(**vars(design) | {"metric": metric, "format": "other"})
    routes = gf.verify(design, gf.route(design, progress=rounds.append))
    assert (routes.total_overflow, routes.wirelength, routes.vias) == (0, 74, 4)
    assert routes.score == rounds[-1].score == 86
