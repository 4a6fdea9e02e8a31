import pickle

import numpy as np
import pyarrow as pa
import pytest

import gpuflow as gf

ONES = np.ones((2, 3, 4), np.int64)
PINS = [(0, 0, 0), (1, 2, 3), (0, 1, 1), (0, 2, 1), (1, 1, 1)]


def test_values_survive_arrow(device):
    grid = gf.CostGrid(np.arange(24).reshape(2, 3, 4), -ONES, "xy")
    nets = gf.Nets([0, 2, 2, 5, 5], PINS, groups=[0, 1, 4, 5, 4])
    for value in (grid, nets, gf.maze_route(grid, nets)):
        table = value.to_arrow()
        again = type(value).from_arrow(table)
        assert again.device == device
        assert again.to_arrow().equals(table, check_metadata=True)


def test_nets_come_from_a_plain_table(device):
    nets = gf.Nets.from_arrow(pa.table({"net": [2, 0, 2], "layer": [0, 0, 1], "x": [1, 2, 3], "y": [4, 5, 6]}))
    assert nets.offsets.tolist() == [0, 1, 1, 3]
    assert nets.pins.tolist() == [[0, 2, 5], [0, 1, 4], [1, 3, 6]]


@pytest.mark.parametrize("parts", [1, 2, 100])
def test_split_keeps_every_net_in_order(device, parts):
    chunks = gf.Nets([0, 0, 2, 2, 5, 5], PINS, groups=range(5)).split(parts)
    assert min(parts, 2) <= len(chunks) <= parts
    assert [size for chunk in chunks for size in np.diff(chunk.offsets.tolist())] == [0, 2, 0, 3, 0]
    assert [tuple(pin) for chunk in chunks for pin in chunk.pins.tolist()] == PINS
    assert [group for chunk in chunks for group in chunk.groups.tolist()] == list(range(5))


def test_a_very_negative_price_stays_blocked(device):
    assert gf.CostGrid(ONES * -(2**32) + 1, ONES, "xy").wire.max() < 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gf.CostGrid(ONES[0], ONES[0], "x"), "indexed"),
        (lambda: gf.CostGrid(ONES, ONES[:1], "xy"), "via has shape"),
        (lambda: gf.CostGrid(ONES, ONES, "xz"), "directions"),
        (lambda: gf.CostGrid(ONES, ONES, "x"), "each of the 2 layers"),
        (lambda: gf.CostGrid(ONES / 2, ONES, "xy"), "integers"),
        (lambda: gf.CostGrid(ONES, ONES << 31, "xy"), r"via\[0, 0, 0\] is 2,147,483,648"),
        (lambda: gf.CostGrid(np.ones((33, 1, 1), int), np.ones((33, 1, 1), int), "x" * 33), "limit is 32"),
        (lambda: gf.Nets([0, 4], PINS), "offsets must run"),
        (lambda: gf.Nets([0, 3, 2, 5], PINS), "net 1 ends before"),
        (lambda: gf.Nets([0, 1], [(1, 2)]), "rows of"),
        (lambda: gf.Nets([0, 5], PINS, groups=[1]), "groups has 1"),
        (lambda: gf.Routes([[0, 0, 0, 0, 0, 1, 1]], [1]), "exactly one coordinate"),
        (lambda: gf.Routes([[1, 0, 0, 0, 0, 1, 0]], [1]), "out of range"),
        (lambda: gf.Design(ONES, "xy", gf.Nets([0, 5], PINS), net_ids=[1, 2]), "net_ids has 2 values"),
        (lambda: gf.Routes.concat([]), "one or more"),
    ],
)
def test_bad_arrays_are_refused(device, make, message):
    with pytest.raises(gf.InputError, match=message):
        make()


def test_a_design_shows_its_sizes(device):
    design = gf.Design(ONES, "xy", gf.Nets([0, 2, 5], PINS))
    assert repr(design) == f"Design(format='ispd2008', shape=(2, 3, 4), nets=2, pins=5, device={device!r})"


def test_a_design_that_was_pickled_with_its_rules_loads(monkeypatch):
    design = gf.Design(ONES, "xy", gf.Nets([0, 2, 5], PINS), origin=(5, -5), tile=(2, 3), layer_widths=[1, 2])
    state = {name: part for name, part in vars(design).items() if name not in ("metric", "geometry", "format")}
    monkeypatch.setattr(gf.Design, "__getstate__", lambda self: state | {"rules": self.rules})
    loaded = pickle.loads(pickle.dumps(design))
    assert (loaded.format, loaded.metric, loaded.geometry) == (design.format, design.metric, design.geometry)
