import json
import re
from pathlib import Path

import pytest
from matplotlib.figure import Figure

import gpuflow as gf
from gpuflow.stages.drawings.routes import draw_routes
from tests import chips

SIZE = (12, 9)
PLACES, NETS = chips.random_netlist(60, SIZE)
FILES = ("cells.lef", "top.def", "tech.lef")


def test_the_command_writes_the_guides_of_its_options_and_the_table_of_layers(device, command):
    paths = chips.save(".", chips.placed(PLACES, NETS, SIZE))
    flags = "--layers m1:m4 --clock-layers m3:m5 --adjustment 0.3 --adjustment m1:m2=0.9,m1=0.95 --via-cost 2"
    flags += " --region 0,0,6,6,*,0.5 --via-demand -o top.guide --plot map.png --json"
    status, out, err = command("route", *FILES, *flags.split())
    options = {"adjustment": {"*": 0.3, "m2": 0.9, "m1": 0.95}, "regions": [(0, 0, 6, 6, "*", 0.5)], "via_cost": 2}
    routes = gf.route(
        gf.read_design(*paths, layers=("m1", "m4"), clock_layers=("m3", "m5"), via_demand=True, **options)
    )
    assert (status, json.loads(out)["score"], Path("map.png").exists()) == (0, routes.score, True)
    assert Path("top.guide").read_text() == gf.write_routes(routes, Path("same.guide")).read_text()
    assert re.search(r"Layer +Resource +Demand +Usage \(%\) +Max H / Max V / Total Overflow", err)
    assert re.search(rf"\nm3 +{float(routes.capacity[2].sum()):g} +{float(routes.demand[2].sum()):g} ", err)


def test_overflow_is_shown_by_layer_name_and_in_microns(command):
    cells, nets = [chips.buffer("a", 0, 0), chips.buffer("b", 1, 0)], ["p ( a Y ) ( b A )", "q ( a A ) ( b Y )"]
    chips.save(".", chips.def_text(cells, [*nets, "lone"], size=(2, 1)))
    _, _, err = command("route", *FILES, "--layers", "m2:m3", "--adjustment", "0.99")
    assert "fewer than two pins): 1\n" in err
    assert "overflow at m3, (0.75, 0.75) um, along x: demand 2, capacity 1" in err
    assert re.search(r"\nTotal +1 +2 +200.00% +1 / +0 / +1\n", err)


def test_start_updates_a_guide_file_in_place(command):
    chips.save(".", chips.placed(PLACES, NETS, SIZE))
    command("route", *FILES, "-o", "top.guide")
    old = chips.parse_guides("top.guide")
    chips.save(".", chips.placed([[11 - PLACES[0][0], 8 - PLACES[0][1]], *PLACES[1:]], NETS, SIZE))
    assert command("route", *FILES, "-o", "top.guide", "--start", "top.guide")[0] == 0
    assert [net for net, boxes in chips.parse_guides("top.guide").items() if boxes != old[net]] == ["n0"]


@pytest.mark.parametrize("words", [["route", "--layers", "m2:m3"], ["run", "route_design"]])
def test_several_def_files_are_a_batch(command, words):
    chips.save(".", chips.placed(PLACES, NETS, (12, 9)))
    Path("other.def").write_text(chips.placed(PLACES, NETS[:9], SIZE))
    status, out, _ = command(*words, *FILES, "other.def", "-o", "out", "--json")
    assert (status, [json.loads(row)["nets"] for row in out.splitlines()]) == (0, [60, 9])
    assert [len(chips.parse_guides(f"out/{name}.def.guide")) for name in ("top", "other")] == [60, 9]


def test_quoted_globs_are_expanded(command):
    *_, top = chips.save(".", chips.placed(PLACES, NETS[:9], SIZE))
    for run in "ab":
        Path("runs", run).mkdir(parents=True)
        Path("runs", run, "top.def").write_text(top.read_text())
    status, out, _ = command("route", "*.lef", "runs/*/top.def", "--json")
    assert (status, [json.loads(row)["nets"] for row in out.splitlines()]) == (0, [9, 9])


@pytest.mark.parametrize(
    ("flags", "status", "fault"),
    [
        ("--layers m2", 2, "is not LOW:HIGH"),
        ("--adjustment m2=half", 2, "'half' is not a number"),
        ("--region 0,0,1,1", 2, "is not X0,Y0"),
        ("--layers m2:m9", 1, "unknown layer 'm9'"),
        ("--start gone.guide", 1, "gone.guide: no such file"),
        ("-o tech.lef", 1, "it would replace the input"),
        ("other.def --plot map.png", 1, "for one design"),
    ],
)
def test_a_mistake_gets_one_line(command, flags, status, fault):
    chips.save(".", chips.def_text())
    found, out, err = command("route", *FILES, *flags.split())
    assert (found, out, err.count("\n")) == (status, "", 1)
    assert fault in err


def test_the_picture_has_a_panel_for_each_layer_in_microns_with_macros_outlined(tmp_path):
    text = chips.def_text([chips.buffer("a", 0, 0), "ram RAM + FIXED ( 6000 6000 ) N"], ["n ( a Y ) ( ram D[0] )"])
    routes, figure = gf.route(chips.read(tmp_path, text, device="cpu")), Figure()
    draw_routes(routes, figure, nets=["n"])
    assert [panel.get_title() for panel in figure.axes[:4]] == ["m2", "m3", "m4", "m5"]
    panel = figure.axes[0]
    assert (panel.get_xlabel(), panel.images[0].get_extent()) == ("x (µm)", [0, 15, 0, 12])
    assert panel.collections[0].get_paths()[0].get_extents().extents.tolist() == [6, 6, 12, 10.5]
    assert [0.75, 0.75] in panel.collections[2].get_offsets().tolist()
    wires = routes.segments[routes.segments[:, 1] == routes.segments[:, 4]]
    drawn = [len(panel.collections[1].get_segments()) for panel in figure.axes[:4]]
    assert drawn == [(wires[:, 1] == layer).sum() for layer in range(1, 5)]
    assert not figure.axes[3].images[0].get_array().mask.any()  # Nothing on m5 lacks tracks.
    with pytest.raises(gf.InputError, match="name some of those with wires: m2, m3"):
        gf.plot(routes, tmp_path / "map.png", layers=["m1"])
    assert gf.plot(routes.guides, tmp_path / "guides.png", nets=["n"]).stat().st_size
