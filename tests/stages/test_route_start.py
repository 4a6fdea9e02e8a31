"""Rerouting after an edit."""

import numpy as np
import pytest

import gpuflow as gf
from gpuflow.kernels.runtime.arrays import to_host
from tests import chips

SIZE = (24, 20)
PLACES, NETS = chips.random_netlist(600, SIZE, seed=3)
OPTIONS = {"adjustment": 0.65, "clock_layers": ("m3", "m5")}


def wires_by_name(routes):
    segments, names = to_host(routes.segments), routes.design.names.to_pylist()
    found = {name: set() for name in names}
    for net, *ends in segments[segments[:, 1] == segments[:, 4]].tolist():
        found[names[net]].add(tuple(ends))
    return found


def changed_nets(old, new):
    before, after = wires_by_name(old), wires_by_name(new)
    return {name for name in after if before.get(name) != after[name]}


@pytest.fixture(params=["routes", "guides"])
def reroute(request, tmp_path, device):
    """Routes one DEF file, and then another from the first one's solution."""

    def run(text, first=None, later=None):
        first = OPTIONS | (first or {})
        old = gf.route(chips.read(tmp_path, chips.placed(PLACES, NETS, SIZE), **first))
        start = old if request.param == "routes" else gf.write_routes(old, tmp_path / "old.guide")
        design = chips.read(tmp_path, text, **first | (later or {}))
        return old, gf.verify(design, gf.route(design, start=start))

    return run


@pytest.mark.parametrize("adjustment", [0.65, 0.9])
def test_without_an_edit_nothing_changes_even_if_overflow_is_left(reroute, adjustment):
    old, new = reroute(chips.placed(PLACES, NETS, SIZE), {"adjustment": adjustment})
    assert (old.total_overflow > 0) == (adjustment == 0.9)
    assert (changed_nets(old, new), new.score, new.total_overflow) == (set(), old.score, old.total_overflow)


def test_old_overflow_is_not_negotiated_again(tmp_path, device):
    design, rounds = chips.read(tmp_path, chips.placed(PLACES, NETS, SIZE), adjustment=0.9), []
    old = gf.route(design)
    for start in (old, old.guides):
        assert gf.route(design, start=start, progress=rounds.append).total_overflow == old.total_overflow > 100
    assert not rounds


def test_fewer_tracks_are_new_overflow(reroute):
    old, new = reroute(chips.placed(PLACES, NETS, SIZE), {"adjustment": 0}, {"adjustment": 0.65})
    assert (old.demand - new.capacity).clip(0, None).sum() > 100
    assert new.total_overflow == 0


def test_moving_one_pin_changes_its_net_and_hardly_another(reroute):
    old, new = reroute(chips.placed([[23 - PLACES[0][0], 19 - PLACES[0][1]], *PLACES[1:]], NETS, SIZE))
    assert "n0" in changed_nets(old, new)
    assert len(changed_nets(old, new)) < 6
    assert new.total_overflow == 0


def test_nets_are_matched_by_name(reroute):
    old, new = reroute(chips.placed(PLACES, [*NETS[:20:-1], "added ( c0 A ) ( c1 Y )"], SIZE))
    assert changed_nets(old, new) == {"added"}


def test_the_branch_to_a_pin_that_is_gone_is_removed(reroute):
    net = next(at for at, text in enumerate(NETS) if text.count("(") == 4 and at % 10)
    old, new = reroute(chips.placed(PLACES, [*NETS[:net], NETS[net].rpartition("(")[0], *NETS[net + 1 :]], SIZE))
    assert changed_nets(old, new) <= {f"n{net}"}
    assert new.costs[net] < old.costs[net]


@pytest.mark.parametrize("height", [1500, 3000])
def test_a_new_blockage_moves_the_nets_that_it_must(reroute, height):
    blockages = [
        f"LAYER {layer} RECT ( 15000 {15000 - height // 2} ) ( 18000 {15000 + height // 2} )" for layer in ("m3", "m5")
    ]
    old, new = reroute(chips.placed(PLACES, NETS, SIZE, blockages=blockages))
    assert (old.demand > new.capacity).any()
    assert new.total_overflow == 0
    assert 0 < len(changed_nets(old, new)) < 60


def test_nets_on_a_layer_that_is_no_longer_allowed_move(reroute):
    text, first = chips.placed(PLACES, NETS, SIZE), {"adjustment": {"m3": 0.7}, "clock_layers": None}
    old, new = reroute(text, first, {"layers": ("m2", "m4"), "adjustment": 0})
    on_top = {name for name, wires in wires_by_name(old).items() if any(wire[0] == 4 for wire in wires)}
    assert on_top
    assert on_top <= changed_nets(old, new)
    assert len(changed_nets(old, new)) < 300


def test_a_start_on_another_grid_is_refused(reroute):
    with pytest.raises(gf.InputError, match=r"another grid|not made of this design's gcells"):
        reroute(chips.placed(PLACES, NETS, SIZE, origin=(-700, 0)))


@pytest.mark.parametrize(("format", "directions"), [("ispd2008", "xyxy"), ("ispd2024", "-yxy")])
def test_a_design_from_arrays_starts_from_its_routes(device, format, directions):
    pins = np.random.default_rng(0).integers((1, 20, 20), size=(300, 3))
    moved = np.vstack([pins[:-1], (0, 19 - pins[-1, 1], 19 - pins[-1, 2])])
    first, second = (
        gf.Design(np.full((4, 20, 20), 6), directions, gf.Nets(np.arange(0, 301, 3), each), format=format)
        for each in (pins, moved)
    )
    old = gf.route(first)
    assert changed_nets(old, gf.verify(second, gf.route(second, start=old))) == {"net99"}
