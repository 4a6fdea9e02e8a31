"""Real LEF and DEF files, with OpenROAD's guides for them, before an independent judge."""

import functools
import json
import runpy

import numpy as np
import pytest

import gpuflow as gf
from gpuflow.kernels.runtime.arrays import to_host
from tests.stages.test_route_start import changed_nets


@pytest.fixture(scope="module")
def judge(shared):
    return runpy.run_path(str(shared / "tools/check_guides.py"))


@functools.cache
def case_of(folder, name):
    case = next(case for case in json.loads((folder / "manifest.json").read_text())["cases"] if case["name"] == name)
    return case, [folder / file["file"] for file in (case["def"], *case["lef"])]


def read(shared, name, withheld):
    """`withheld` is the share on each layer from the bottom. The last one repeats."""
    case, paths = case_of(shared / "data/lefdef", name)
    adjustment = {"*": withheld[-1], **dict(zip(case["facts"]["layers"], withheld, strict=False))}
    return case, paths, gf.read_design(*paths, adjustment=adjustment)


@pytest.mark.parametrize(
    ("name", "withheld"),
    [
        ("gcd_nangate45", (1, 0)),
        ("gcd_nangate45", (1, 0.9, 0.9, 1)),
        ("uart_sky130hd", (1, 0.3)),
        ("macro_sky130hd", (1, 0)),
        ("prerouted_sky130hs", (1, 0.8, 0.7, 0.5)),
        ("blockage_asap7", (1, 0)),
        ("ispd18_sample", (1, 0)),
        ("ispd18_test1", (1, 0)),
    ],
)
def test_guides_have_no_open_net_and_beat_the_references(shared, judge, tmp_path, device, name, withheld):
    case, (top, *lefs), design = read(shared, name, withheld)
    facts, (low, high) = case["facts"], design.geometry.x_bounds[:2]
    assert (list(design.shape[1:]), high - low) == (facts["openroad_grid"], facts["openroad_gcell"])
    assert (len(design.nets), len(design.placement.names)) == (facts["nets_to_route"], facts["components"])
    guides = gf.write_routes(gf.verify(design, gf.route(design)), tmp_path / "top.guide")
    report = judge["judge"](judge["read_guides"](guides), judge["read_design"](top, lefs), list(withheld))
    assert not any(report[key] for key in ("open_nets", "unknown_nets", "off_grid_rectangles", "wrong_way_gcells"))
    for reference in case["references"]:
        if reference["reduce"] == ",".join(map(str, withheld)):
            theirs = reference["check_guides"]
            assert report["wirelength_gcells"] + report["vias"] < theirs["wirelength_gcells"] + theirs["vias"]
            assert report["overflow"] <= theirs["overflow"]


def test_without_obstacles_the_capacity_is_that_of_openroads_log(shared, device):
    for withheld, reference in (((1, 0), 0), ((1, 0.9, 0.9, 1), 2)):
        case, _, design = read(shared, "gcd_nangate45", withheld)
        assert design.capacity.sum() == case["references"][reference]["log"]["capacity"]


@pytest.mark.parametrize("name", ["gcd_nangate45", "uart_sky130hd", "prerouted_sky130hs", "blockage_asap7"])
def test_openroads_guides_verify_and_serve_as_a_start(shared, device, name):
    case, _, design = read(shared, name, (1, 0))
    reference = case["references"][0]
    guides = gf.verify(design, gf.read_guides(shared / "data/lefdef" / reference["file"]))
    routes = gf.verify(design, gf.route(design, start=guides))
    assert routes.wirelength == pytest.approx(reference["check_guides"]["wirelength_gcells"], rel=0.01)


def test_moving_one_cell_changes_under_a_hundredth_of_the_nets(shared, device):
    _, _, design = read(shared, "uart_sky130hd", (1, 0.3))
    old, random = gf.route(design), np.random.default_rng(0)
    for cell in random.choice(to_host(design.placement.owners), 3):
        locations = to_host(design.placement.locations).copy()
        locations[cell] = random.integers((400_000, 700_000))
        moved = design.with_locations(locations)
        new = gf.verify(moved, gf.route(moved, start=old))
        assert 0 < len(changed_nets(old, new)) < len(old) / 100
        assert new.total_overflow == 0
