"""The grid, the pins and the capacity that LEF and DEF files give."""

import re

import numpy as np
import pytest

import gpuflow as gf
from tests import chips
from tests.chips import CELLS, FULL, LAYERS, TECH, TWO, VIAS, buffer, def_text, io_pin
from tests.stored.test_released_files import assert_same

pytestmark = pytest.mark.usefixtures("on_the_host")


def pin_points(design):
    return design.placement._pin_points().tolist()


def tracks_lost(folder, cells=(), nets=(), library=CELLS, **sections):
    """For each `(layer, x, y)`, the tracks that its edge has fewer than on an empty die."""
    empty, full = (
        chips.read(folder, text, cells=library, layers=("m1", "m5")).capacity
        for text in (def_text(), def_text(cells, nets, **sections))
    )
    lost = empty - full
    return {(LAYERS[layer], x, y): lost[layer, x, y] for layer, x, y in np.argwhere(lost).tolist()}


def test_the_grid_starts_at_the_die_and_its_last_cells_take_the_remainder(tmp_path):
    design = chips.read(tmp_path, def_text(size=(3, 2), origin=(-700, 300), extra=1400))
    assert (design.geometry.x_bounds, design.geometry.y_bounds) == ((-700, 800, 2300, 5200), (300, 1800, 4700))
    assert (design.format, design.directions, design.geometry.layer_names) == ("lefdef", "-yxyx", LAYERS)
    assert design.capacity[1].tolist() == [[15, 0], [15, 0], [29, 0]]
    assert design.capacity[2].tolist() == [[15, 29], [15, 29], [0, 0]]


@pytest.mark.parametrize(
    ("steps", "layers", "side"),
    [
        ({"m2": [80], "m3": [200], "m4": [120]}, None, 1800),
        ({"m2": [80], "m3": [200], "m4": [120]}, ("m2", "m3"), 3000),
        ({"m2": [81], "m3": [81], "m4": [120]}, None, 1200),
        ({"m2": [200, 200, 200], "m3": [60], "m4": [120]}, None, 990),  # Interleaved, a mean pitch of 67.
    ],
)
def test_a_gcell_is_15_median_pitches(tmp_path, steps, layers, side):
    lines = [
        f"TRACKS {axis} {66 * at} DO {12000 // step} STEP {step} LAYER {layer} ;\n"
        for layer, own in steps.items()
        for at, step in enumerate(own)
        for axis in "XY"
    ]
    text = re.sub(r"(TRACKS.*\n)+", "".join([*lines, "GCELLGRID X 0 DO 3 STEP 5000 ;\n"]), def_text())
    assert chips.read(tmp_path, text, layers=layers).geometry.x_bounds[1] == side


def test_a_def_file_is_converted_to_the_finer_units_of_the_technology(tmp_path):
    """OpenROAD does that, and then reads guides in those units."""
    text = FULL.replace("+ USE POWER", "+ POLYGON m5 ( 0 0 ) ( 4000 * ) ( * 600 ) ( 0 * )")
    coarse = re.sub(r"(?<!DO )(?<=[ -])(\d+)0(?= )", r"\1", text)
    with pytest.warns(UserWarning, match=r"it has 100 units to the micron, and .*tech.lef has 1000"):
        design = chips.read(tmp_path, coarse)
    assert_same(design, chips.read(tmp_path, text))
    assert_same(design, chips.read(tmp_path, text, tech=TECH.replace("MICRONS 1000", "MICRONS 100")))


def test_without_tracks_the_pitches_give_them(tmp_path):
    with pytest.warns(UserWarning, match="there are no TRACKS"):
        design = chips.read(tmp_path, re.sub("TRACKS.*", "", FULL))
    assert_same(design, chips.read(tmp_path, FULL))


@pytest.mark.parametrize(
    ("orientation", "in_macro", "of_io"),
    [
        ("N", (100, 750), (30, 10)),
        ("W", (3750, 100), (-10, 30)),
        ("S", (5900, 3750), (-30, -10)),
        ("E", (750, 5900), (10, -30)),
        ("FN", (5900, 750), (-30, 10)),
        ("FW", (750, 100), (10, 30)),
        ("FS", (100, 3750), (30, -10)),
        ("FE", (3750, 5900), (-10, -30)),
    ],
)
def test_pins_in_all_orientations(tmp_path, orientation, in_macro, of_io):
    pins = [f"p + NET n + LAYER m2 ( 0 0 ) ( 60 20 ) + PLACED ( 500 700 ) {orientation}"]
    text = def_text([f"ram RAM + PLACED ( 2000 3000 ) {orientation}"], ["n ( ram D[0] ) ( PIN p )"], pins=pins)
    design, expected = chips.read(tmp_path, text), np.add([in_macro, of_io], [(2000, 3000), (500, 700)])
    assert pin_points(design) == expected.tolist()
    assert design.nets.pins.tolist() == np.column_stack([(2, 1), expected // 1500]).tolist()
    assert design.geometry.macros == ((2000, 3000, *((6500, 9000) if orientation[-1] in "WE" else (8000, 7500))),)


def test_a_pin_is_reached_at_its_large_shapes_on_its_highest_allowed_layer(tmp_path):
    ports = "+ PORT + LAYER m2 ( 0 0 ) ( 900 900 ) + LAYER m5 ( 0 0 ) ( 9 9 ) + FIXED ( 0 0 ) N"
    for x, side in ((-800, 100), (3000, 80), (6000, 20)):
        ports += f" + PORT + LAYER m3 MASK 1 SPACING 5 ( 0 0 ) ( {side} {side} ) + FIXED ( {x} 4000 ) N"
    design = chips.read(
        tmp_path, def_text(TWO, ["n ( a Y ) ( PIN p )"], pins=[f"p + NET n {ports}"]), layers=("m2", "m4")
    )
    assert (design.nets.pins.tolist(), design.nets.groups.tolist()) == ([[0, 1, 2], [2, 0, 2], [2, 2, 2]], [0, 1, 1])


def test_a_pin_is_also_reached_where_most_of_its_rectangles_lie(tmp_path):
    shapes = "".join(
        f" + LAYER m2 ( {x} 0 ) ( {x + side} 40 )" for x, side in ((0, 900), (3000, 40), (3100, 40), (5000, 9))
    )
    design = chips.read(
        tmp_path, def_text(TWO, ["n ( PIN p ) ( a Y )"], pins=[f"p + NET n {shapes} + FIXED ( 0 0 ) N"])
    )
    assert design.nets.pins.tolist() == [[1, 0, 0], [1, 2, 0], [0, 1, 2]]


@pytest.mark.parametrize(
    "net", ["n ( a A ) ( b A ) ( PIN n )", "n ( * A ) ( PIN n )", "n ( a A + SYNTHESIZED ) ( b A ) + SOURCE NETLIST"]
)
def test_ways_to_list_the_pins_of_a_net(tmp_path, net):
    design = chips.read(tmp_path, def_text(TWO, [net, "MUSTJOIN ( a Y )"], pins=[io_pin("n", "m2", 7, 7)]))
    assert sorted(design.nets.pins.tolist()) == [[0, 1, 2], [0, 4, 2], [1, 7, 7]]


# On m3, tracks lie at y = 50, 150 and so on, and need 60 from an obstacle. Edge 1 reaches from x = 2250 to 3750.
STRIPE = {("m3", 1, 0): 4, ("m3", 2, 0): 4}


@pytest.mark.parametrize(
    ("section", "entry", "lost"),
    [
        ("blockages", "LAYER m3 RECT ( 3000 400 ) ( 4000 600 )", STRIPE),
        ("blockages", "LAYER m3 + COMPONENT a + SPACING 10 RECT ( 4000 600 ) ( 3000 400 )", STRIPE),
        (
            "blockages",
            "LAYER m3 POLYGON ( 3000 400 ) ( 4000 * ) ( * 600 ) ( 3100 * ) ( * 900 ) ( 3000 * )",
            STRIPE | {("m3", 1, 0): 7},
        ),
        ("blockages", "LAYER m3 RECT ( 2250 410 ) ( 3750 590 )", {("m3", 1, 0): 2}),
        ("blockages", "LAYER m3 + FILLS RECT ( 3000 400 ) ( 4000 600 )", {}),
        ("blockages", "LAYER v3 RECT ( 3000 400 ) ( 4000 600 )", {}),
        ("blockages", "PLACEMENT + PARTIAL 50 RECT ( 3000 400 ) ( 4000 600 )", {}),
        ("pins", "VDD + NET VDD + SPECIAL + LAYER m3 ( 0 0 ) ( 1000 200 ) + FIXED ( 3000 400 ) N", STRIPE),
        ("pins", "VDD + NET VDD + VIA via23 ( 0 0 ) + FIXED ( 3000 500 ) N", {("m3", 1, 0): 6}),
        ("specialnets", "VDD + ROUTED m3 200 + SHAPE STRIPE ( 2250 500 ) ( 5250 * )", STRIPE),
        ("specialnets", "VDD + FIXED m3 200 ( 3700 500 100 ) ( 3000 * ) + USE POWER", STRIPE),
        ("specialnets", "VDD + SHIELD n m3 200 + STYLE 1 ( 3000 500 ) MASK 2 ( 4000 500 )", STRIPE),
        ("specialnets", "VDD + ROUTED + SHAPE RING + RECT m3 + MASK 1 ( 3000 400 ) ( 4000 600 )", STRIPE),
        ("specialnets", "VDD + SHIELD n + SHAPE RING + MASK 2 + RECT m3 ( 3000 400 ) ( 4000 600 )", STRIPE),
        ("specialnets", "VDD + POLYGON m3 ( 3000 400 ) ( 4000 * ) ( * 600 ) ( 3000 * )", STRIPE),
        (
            "specialnets",
            "VDD + ROUTED m3 200 ( 3000 500 ) ( 3700 * ) ( * 700 )",
            {("m3", 1, 0): 5, ("m3", 2, 0): 5},
        ),
        ("specialnets", "VDD + ROUTED m2 0 ( 3000 500 ) via23", {("m3", 1, 0): 6}),
        ("specialnets", "VDD + ROUTED m2 0 ( 3000 500 ) pads", {("m3", 1, 0): 6}),
        ("specialnets", "VDD + ROUTED m2 0 ( 3000 500 ) made", {("m3", 1, 0): 6}),
        ("specialnets", "VDD + ROUTED m2 0 ( 3000 500 ) via23 E", {("m3", 1, 0): 2}),
        (
            "specialnets",
            "VDD + ROUTED m2 0 ( 3000 500 ) via23 DO 2 BY 1 STEP 3000 0",
            {("m3", 1, 0): 6, ("m3", 3, 0): 6},
        ),
        ("specialnets", "VDD + VIA via23 + MASK 001 E ( 3000 500 ) ( 6000 * )", {("m3", 1, 0): 2, ("m3", 3, 0): 2}),
        ("nets", "n + ROUTED m3 TAPER ( 3000 450 ) ( 3740 * )", {("m3", 1, 0): 1, ("m3", 2, 0): 1}),
        ("nets", "n + ROUTED m3 ( 3000 450 ) ( 3740 * 0 ) VIRTUAL ( 9000 * )", {("m3", 1, 0): 1}),
        ("nets", "n + FIXED m2 ( 3000 450 ) via23 E ( 4000 * )", {("m3", 1, 0): 1, ("m3", 2, 0): 1}),
        ("nets", "n + ROUTED m2 ( 0 0 ) ( * 9 ) NEW m3 ( 3000 500 ) RECT ( 0 -100 1000 100 )", STRIPE),
        ("nets", "n + SUBNET s ( a A ) ROUTED m3 ( 3000 450 ) ( 3100 * )", {("m3", 1, 0): 1}),
    ],
)
def test_obstacles_close_the_tracks_that_they_come_near(tmp_path, section, entry, lost):
    assert tracks_lost(tmp_path, vias=VIAS, **{section: [entry]}) == lost


@pytest.mark.parametrize(
    "shapes",
    [
        "RECT 3 0.4 4 0.6 ;",
        "RECT MASK 1 ( 4 .6 ) ( 3 4e-1 );",
        "POLYGON 3 0.4 4 0.4 4 0.6 3 0.6 ;",
        "WIDTH 0.2 ; PATH 3.1 0.5 3.9 0.5 ;",
        "PATH 3.02 0.42 3.98 0.42 3.98 0.58 3.02 0.58 ;",
        "RECT ITERATE 3 0.4 3.1 0.4 DO 2 BY 3 STEP 0.9 0.1 ;",
        "VIA 3 0.5 short ; VIA 4 0.5 short ;",
    ],
)
def test_the_shapes_of_lef(tmp_path, shapes):
    via = "VIA short VIARULE r ; CUTSIZE .1 .1 ; LAYERS m3 v3 v4 ; CUTSPACING 0 0 ; ENCLOSURE 0 .05 0 0 ; END short\n"
    library = f"{via}MACRO M SIZE 9 BY 9 ; OBS LAYER OVERLAP ; RECT 0 0 9 9 ; LAYER m3 SPACING 0 ; {shapes} END END M"
    assert tracks_lost(tmp_path, ["m M + PLACED ( 0 0 ) N"], library=library) == STRIPE


def test_a_pin_may_have_the_name_of_its_macro(tmp_path):
    cells = CELLS.replace("PIN A", "PIN BUF").replace("END A", "END BUF")
    assert len(chips.read(tmp_path, def_text(TWO, ["n ( a Y ) ( b BUF )"]), cells=cells).nets.pins) == 2


def test_the_pins_of_cells_are_obstacles(tmp_path):
    assert tracks_lost(tmp_path, [buffer("a", 1, 2)]) == {("m1", 0, 2): 4, ("m1", 1, 2): 4}


def test_a_block_closes_the_layer_between_its_obstructions_and_opens_a_way_to_its_pin(tmp_path):
    text = def_text([*TWO, "ram RAM + FIXED ( 6000 6000 ) N"], ["n ( a Y ) ( ram D[0] )"])
    design = chips.read(tmp_path, text, adjustment=0.5)
    assert not design.capacity[1:3, 5:7, 4:6].any()
    assert (design.capacity[3:, 5:7, 4:6] == 7).all()
    assert design.capacity[2, 2:5, 4].tolist() == [7, 1, 0]


def test_a_block_keeps_the_largest_spacing(tmp_path):
    table = "SPACINGTABLE PARALLELRUNLENGTH 0 1 WIDTH 0 0.04 0.04 WIDTH 1 0.04 0.3 ;"
    text = def_text(["ram RAM + FIXED ( 6000 6000 ) N"])
    plain, wide = (chips.read(tmp_path, text, tech=tech) for tech in (TECH, TECH.replace("SPACING 0.04 ;", table)))
    assert (plain.capacity[2, 5, 3], wide.capacity[2, 5, 3]) == (14, 12)


def test_a_die_that_is_a_polygon_has_no_tracks_outside(tmp_path):
    corners = "( 0 0 ) ( 15000 0 ) ( 15000 6000 ) ( 6000 6000 ) ( 6000 12000 ) ( 0 12000 )"
    capacity = chips.read(tmp_path, re.sub("DIEAREA.*", f"DIEAREA {corners} ;", def_text())).capacity
    assert not capacity[:, 4:, 4:].any()
    assert (capacity[1:, :3, :7] == 15).all()


def test_adjustments_by_layer_and_by_region(tmp_path):
    def tracks(**options):
        return chips.read(tmp_path, def_text(), **options).capacity

    assert tracks(adjustment=0.3)[:, 0, 0].tolist() == [0, 10, 10, 10, 10]
    assert tracks(adjustment={"m3": 0.99, ("m3", "m4"): 1, "*": 0.2})[:, 0, 0].tolist() == [0, 12, 1, 0, 12]
    assert tracks(layers=("m1", "m2"), clock_layers=None)[:, 0, 0].tolist() == [15, 15]
    lost = tracks(adjustment=0.2) - tracks(adjustment=0.2, regions=[(3, 1.5, 4.5, 3, "m3", 0.5)])
    assert (np.argwhere(lost).tolist(), lost.max()) == ([[2, 1, 1], [2, 2, 1]], 6)


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"layers": ("m2", "M9")}, "layers names the unknown layer 'M9'; the routing layers are m1, m2, m3, m4, m5"),
        ({"layers": ("m3", "m2")}, "m3 lies above m2"),
        ({"layers": "m2"}, "the lowest and the highest layer"),
        ({"layers": ("m2", "m2")}, "the layers m2 to m2 have no horizontal tracks"),
        ({"clock_layers": ("m3", "m4"), "adjustment": {"m4": 1}}, "the clock_layers m3 to m4 have no vertical"),
        ({"adjustment": 30}, "adjustment is 30; it must be a share"),
        ({"adjustment": {"v1": 0.5}}, "unknown layer 'v1'"),
        ({"regions": [(0, 0, 1, 1, 0.5)]}, "each must be"),
        ({"via_cost": -1}, "via_cost is -1"),
    ],
)
def test_bad_options(tmp_path, options, fault):
    with pytest.raises(gf.InputError, match=fault):
        chips.read(tmp_path, FULL, **options)


def test_options_that_cannot_apply_are_not_ignored_in_silence(tmp_path):
    with pytest.raises(gf.InputError, match="adjustment is an option for LEF and DEF"):
        gf.read_design("case.gr", adjustment=0.3)
    with pytest.warns(UserWarning, match="no net to route has USE CLOCK"):
        chips.read(tmp_path, def_text(), clock_layers=("m3", "m5"))
    with pytest.warns(UserWarning, match=r"D\[0\] of the master RAM lies above the allowed layers"):
        chips.read(tmp_path, FULL, layers=("m1", "m2"))
    with pytest.warns(UserWarning, match=r"the region \[3000.0, .*is outside the die"):
        chips.read(tmp_path, FULL, regions=[(3000, 3000, 6000, 6000, "m2", 0.5)])
    with pytest.warns(UserWarning, match="m4 has no TRACKS"):
        chips.read(tmp_path, FULL.replace("m4 m5", "m5"))
    with pytest.warns(UserWarning, match="m2 has no horizontal or vertical DIRECTION"):
        chips.read(tmp_path, FULL, tech=TECH.replace("VERTICAL", "DIAG45", 1))


def test_pins_outside_the_die_get_a_warning(tmp_path):
    cells, pins = [buffer("idle", -5, 2), buffer("a", 1, 2), buffer("b", 40, 2)], [io_pin("n", "m2", 0, -1)]
    with pytest.warns(UserWarning, match="top.def: line 10: 'b' lies outside the die, as do 1 more"):
        chips.read(tmp_path, def_text(cells, ["n ( a Y ) ( b A )"], pins=pins))
