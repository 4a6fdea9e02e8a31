"""Guides meet each demand of OpenROAD's `read_guides` and of TritonRoute, and `verify` notices when they do not."""

import pickle
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest

import gpuflow as gf
from gpuflow.kernels.runtime.arrays import namespace, to_host
from tests import chips
from tests.chips import GCELL, LAYERS, buffer, def_text, io_pin
from tests.stored.test_released_files import assert_same

SIZE = (12, 9)
PLACES, NETS = chips.random_netlist(150, SIZE)
CHIP = chips.placed(PLACES, NETS, SIZE, extra=700)


def guides_of(folder, text, effort=1, **options):
    design = chips.read(folder, text, **options)
    routes = gf.verify(design, gf.route(design, effort=effort))
    gf.verify(design, gf.read_guides(gf.write_routes(routes, folder / "top.guide")))
    return routes, chips.parse_guides(folder / "top.guide")


def cells_of(rectangle):
    x0, y0, x1, y1, layer = rectangle
    return {
        (LAYERS.index(layer), x, y) for x in range(x0 // GCELL, x1 // GCELL) for y in range(y0 // GCELL, y1 // GCELL)
    }


def cell(x, y, layer):
    return x * GCELL, y * GCELL, (x + 1) * GCELL, (y + 1) * GCELL, layer


def test_a_wire_and_its_stacks_have_a_rectangle_on_every_layer(tmp_path, device):
    _, guides = guides_of(tmp_path, def_text([buffer("a", 1, 2), buffer("b", 4, 2)], ["n ( a Y ) ( b A )"]))
    stacks = [cell(x, 2, layer) for x in (1, 4) for layer in LAYERS[:3]]
    assert sorted(guides["n"]) == sorted([*stacks, (1500, 3000, 7500, 4500, "m3")])


def test_guides_are_whole_gcells_cover_each_pin_on_its_layer_and_are_connected(tmp_path, device):
    _, guides = guides_of(tmp_path, CHIP)
    assert list(guides) == [net.split()[0] for net in NETS]
    xs, ys = ({*range(0, side * GCELL, GCELL), side * GCELL + 700} for side in SIZE)
    for net, rectangles in zip(NETS, guides.values(), strict=True):
        assert all({x0, x1} <= xs and {y0, y1} <= ys for x0, y0, x1, y1, _ in rectangles)
        areas = [cells_of(rectangle) for rectangle in rectangles]
        reached = areas.pop()
        while areas:
            near = {(layer + step, x, y) for layer, x, y in reached for step in (-1, 0, 1)}
            reached |= areas.pop(next(at for at, area in enumerate(areas) if area & near))
        assert {(0, *PLACES[int(word[1:])]) for word in net.split() if word[0] == "c"} <= reached


@pytest.mark.parametrize(
    ("layers", "stack"), [(("m1", "m5"), LAYERS[:2]), (("m2", "m5"), LAYERS[:2]), (("m4", "m5"), LAYERS[:4])]
)
def test_a_net_within_one_gcell_gets_a_stack_up_to_a_layer_for_wires(tmp_path, device, layers, stack):
    _, guides = guides_of(tmp_path, def_text([buffer("a", 3, 2)], ["n ( a Y ) ( a A )"]), layers=layers)
    assert guides == {"n": [cell(3, 2, layer) for layer in stack]}


def test_only_a_net_with_an_io_pin_above_the_top_layer_has_guides_there(tmp_path, device):
    pins = [io_pin("up", "m5", 0, 0), io_pin("p", "m5", 5, 5, "far"), io_pin("q", "m5", 5, 5, "far")]
    nets = [*NETS, "up ( PIN up ) ( c0 A )", "far ( PIN p ) ( PIN q )"]
    _, guides = guides_of(tmp_path, chips.placed(PLACES, nets, SIZE, pins=pins), layers=("m2", "m3"))
    above = {(net, box) for net, own in guides.items() for box in own if box[4] > "m3"}
    assert above == {(net, cell(at, at, layer)) for net, at in (("up", 0), ("far", 5)) for layer in ("m4", "m5")}


@pytest.mark.parametrize("effort", [0, 1])
def test_no_wire_leaves_its_layers_even_in_an_overfull_design(tmp_path, device, effort):
    options = {"layers": ("m2", "m3"), "clock_layers": ("m3", "m4"), "adjustment": 0.95}
    routes, guides = guides_of(tmp_path, CHIP, effort, **options)
    assert routes.total_overflow > 100
    used = {False: set(), True: set()}
    for net, rectangles in zip(NETS, guides.values(), strict=True):
        used["CLOCK" in net] |= {box[4] for box in rectangles if len(cells_of(box)) > 1}
    assert used == {False: {"m2", "m3"}, True: {"m3", "m4"}}
    assert all(box[4] != "m5" for own in guides.values() for box in own)


def test_a_clock_net_makes_way_for_a_signal_that_has_no_other(tmp_path, device):
    cells = [buffer("a", 0, 0), buffer("b", 3, 0)]
    nets = ["clk ( a A ) ( b A ) + USE CLOCK", "s ( a Y ) ( b Y )", "here ( a A ) ( a Y )"]
    options = {"layers": ("m2", "m3"), "clock_layers": ("m3", "m5"), "adjustment": 0.99}
    routes, guides = guides_of(tmp_path, def_text(cells, nets, size=(4, 1)), **options)
    assert routes.total_overflow == 0
    assert (0, 0, 6000, 1500, "m5") in guides["clk"]


@pytest.mark.parametrize("rows", [range(8), [7]])
@pytest.mark.parametrize(("layer", "ends"), [("m3", (0, 9)), ("m1", (9, 9))])
def test_one_gcell_is_the_commonest_width_and_height(tmp_path, device, rows, layer, ends):
    pins = [io_pin(f"p{y}_{at}", layer, x, y, f"n{y}") for y in rows for at, x in enumerate(ends)]
    text = def_text([], [f"n{y} ( PIN p{y}_0 ) ( PIN p{y}_1 )" for y in rows], pins=pins, extra=700)
    boxes = [box for own in guides_of(tmp_path, text)[1].values() for box in own]
    for axis in range(2):
        sides = Counter(box[axis + 2] - box[axis] for box in boxes)
        assert sides.pop(GCELL) > max(sides.values(), default=0)


def test_names_go_out_as_they_came_in_and_only_those_of_nets_to_route(tmp_path, device):
    names = ["bus[0]", r"ctrl.state\[1\]", "$abc$1/u2/n", "007", "1e3", "NETS", "größe", "a;b", "x#1"]
    nets = [f"{name} ( a Y ) ( b A )" for name in names]
    nets += ["lone ( a A )", "none", "done ( a A ) ( b Y ) + ROUTED m2 ( 0 0 ) ( * 900 )", "VDD ( a A ) ( b A )"]
    text = def_text([buffer("a", 1, 2), buffer("b", 4, 2)], nets, specialnets=["VDD ( * VDD ) + USE POWER"])
    with pytest.warns(UserWarning, match="also special get no guides: VDD"):
        routes, guides = guides_of(tmp_path, text)
    assert list(guides) == names
    assert routes.design.skipped.to_pylist() == ["lone", "none", "done", "VDD"]


def test_a_design_without_nets_has_an_empty_file(tmp_path, device):
    assert guides_of(tmp_path, def_text())[1] == {}


def test_dearer_vias_are_fewer(tmp_path, device):
    cheap, dear = (guides_of(tmp_path, CHIP, adjustment=0.7, via_cost=cost)[0] for cost in (0, 8))
    assert dear.vias < cheap.vias
    assert dear.score == dear.wirelength + 8 * dear.vias


GOOD = ["1500 3000 3000 4500 m1", "1500 3000 3000 4500 m2", "1500 3000 7500 4500 m3"]
GOOD += ["6000 3000 7500 4500 m2", "6000 3000 7500 4500 m1"]


@pytest.mark.parametrize(
    ("name", "lines", "fault"),
    [
        ("n", GOOD[1:], "net n has no guide over its pin on m1 in the gcell at x 1, y 2"),
        ("n", GOOD[:1] + GOOD[2:], "not connected"),
        ("n", [*GOOD[:2], "1500 3000 4500 4500 m3", "4500 3000 7500 4500 m3", *GOOD[3:]], "not connected"),
        ("n", [*GOOD, "0 9000 1500 10500 m3"], "not connected"),
        ("n", ["1500 3000 7500 4500 m1"], "several gcells outside its layers"),
        ("n", [*GOOD, "1500 3000 3000 4500 m5"], "on m5, which is unknown or above"),
        ("n", [*GOOD, "1500 3000 2900 4500 m2"], "not made of whole gcells"),
        ("n", [*GOOD, "1500 3000 16500 4500 m3"], "not made of whole gcells"),
        ("n", [], "net n has no guides"),
        ("lone", GOOD, "net n has no guides"),
        ("other", GOOD, "guides for other, which is no net"),
    ],
)
def test_verify_names_the_fault_of_guides(tmp_path, device, name, lines, fault):
    text = def_text([buffer("a", 1, 2), buffer("b", 4, 2)], ["n ( a Y ) ( b A )", "lone ( a A )"])
    design, path = chips.read(tmp_path, text, layers=("m2", "m4")), tmp_path / "top.guide"
    path.write_text("\n".join(["n", "(", *GOOD, "1500 1500 4500 6000 m4", ")"]))
    gf.verify(design, gf.read_guides(path))
    path.write_text("\n".join([name, "(", *lines, ")"]))
    with pytest.raises(gf.VerificationError, match=fault):
        gf.verify(design, gf.read_guides(path))


def test_verify_refuses_a_clock_on_the_layers_of_signals(tmp_path, device):
    plain, strict = (chips.read(tmp_path, CHIP, clock_layers=layers) for layers in (None, ("m4", "m5")))
    with pytest.raises(gf.VerificationError, match="has a wire outside its layers"):
        gf.verify(strict, gf.route(plain))


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("a\n(\n0 0 1 1 m1\n", "line 3: the guides of a are incomplete"),
        ("a\n0 0 1 1 m1\n)\nb\n(\n)\n", "line 2: expected '\\(' after the name"),
        ("a\n(\n0 0 1 m1\n)\n", "line 3: expected a rectangle"),
        ("a\n(\n0 0 1 m1\n0 0 1 1 m1\n)\n", "line 3: expected a rectangle"),
        ("a\n(\n5 0 1 1 m1\n)\n", "line 3: expected the lower left corner first"),
    ],
)
def test_a_bad_guide_file_names_the_line(tmp_path, text, fault):
    (tmp_path / "bad.guide").write_text(text)
    with pytest.raises(gf.InputError, match=f"bad.guide: {fault}"):
        gf.read_guides(tmp_path / "bad.guide")


def test_designs_routes_and_guides_are_stored_whole(tmp_path, device):
    cells = [*(buffer(f"c{at}", *place) for at, place in enumerate(PLACES)), "ram RAM + FIXED ( 3000 3000 ) N"]
    text = def_text(cells, [*NETS, "lone"], size=SIZE, extra=700)
    routes, _ = guides_of(tmp_path, text, clock_layers=("m4", "m5"), via_cost=2)
    for value, version in ((routes, 2), (routes.design, 2), (routes.guides, 1), (routes.design.placement, 1)):
        assert f'"version": {version}'.encode() in value.to_arrow().schema.metadata[b"gpuflow"]
        assert_same(type(value).from_arrow(pq.read_table(gf.write_parquet(value, tmp_path / "value.parquet"))), value)
        assert_same(pickle.loads(pickle.dumps(value.to("cpu"))), value)


def test_a_placer_gets_the_estimate_of_a_new_file_from_its_arrays(tmp_path, device):
    design = chips.read(tmp_path, CHIP)
    xp, shuffled = namespace(design.capacity), np.random.default_rng(1).permutation(PLACES)
    moved = design.with_locations(xp.asarray(shuffled * GCELL + 500.2, np.float32))
    expected = gf.route(chips.read(tmp_path, chips.placed(shuffled, NETS, SIZE, extra=700)), effort=0)
    estimate = gf.verify(moved, gf.route(moved, effort=0))
    assert estimate.device == device
    np.testing.assert_array_equal(to_host(estimate.demand), to_host(expected.demand))
    assert_same(design.with_locations(design.placement.locations), design)
    for wrong in (np.zeros((3, 2)), np.full((len(PLACES), 2), np.nan)):
        with pytest.raises(gf.InputError, match="locations must be"):
            design.with_locations(wrong)


def test_layer_usage_adds_up(tmp_path, device):
    routes, _ = guides_of(tmp_path, chips.placed(PLACES, NETS, SIZE), 0, adjustment=0.9)
    usage = routes.layer_usage().to_pydict()
    assert (usage["layer"], usage["capacity"]) == (list(LAYERS), [0, 12 * 8, 11 * 9, 12 * 8, 11 * 9])
    assert (sum(usage["demand"]), sum(usage["total_overflow"])) == (routes.wirelength, routes.total_overflow)


def test_a_via_through_a_layer_takes_half_a_track_on_either_side(tmp_path, device):
    text = def_text([buffer("a", 1, 2), buffer("b", 4, 2)], ["n ( a Y ) ( b A )"])
    expected = np.zeros((5, 10, 8))
    expected[2, 1:4, 2], expected[1, [1, 4], 1:3] = 1, 0.5
    np.testing.assert_array_equal(to_host(guides_of(tmp_path, text, via_demand=True)[0].demand), expected)


@pytest.mark.parametrize("clock_layers", [None, ("m4", "m5")])
def test_negotiation_makes_room_for_vias(tmp_path, device, clock_layers):
    blockages = ["LAYER m2 RECT ( 3000 3000 ) ( 6000 6000 )"]
    text = chips.placed(PLACES, NETS, SIZE, blockages=blockages)
    options = {"adjustment": {"m2": 0.6, "*": 0.65}, "via_demand": True, "clock_layers": clock_layers}
    first, last = (guides_of(tmp_path, text, effort, **options)[0] for effort in (0, 1))
    assert last.total_overflow < first.total_overflow / 2
    assert last.closed_edges_used == 0
    assert last.demand.sum() > last.wirelength
