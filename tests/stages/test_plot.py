import numpy as np
import pytest

import gpuflow as gf

image = pytest.importorskip("matplotlib.image")


def pixels_of(path, color):
    return int((abs(image.imread(path)[..., :3] - color).max(axis=2) < 0.02).sum())


def row_of_nets(tracks):
    nets = gf.Nets([0, 2, 4], [(0, 0, 0), (0, 5, 0)] * 2)
    return gf.route(gf.Design(np.full((1, 6, 1), tracks), "x", nets, names=["$clk^", "$a_$"]), effort=0)


def test_overflow_is_red_and_chosen_nets_are_drawn(device, tmp_path):
    red, blue = (1, 0, 0), (31 / 255, 119 / 255, 180 / 255)
    fits = gf.plot(row_of_nets(2), tmp_path / "fits.png")
    full = gf.plot(row_of_nets(1), tmp_path / "full.png", nets=["$a_$"])
    assert pixels_of(fits, red) == 0
    assert pixels_of(full, red) > 10_000
    assert pixels_of(fits, blue) == 0 < pixels_of(full, blue)


def test_maze_routes_as_svg(tmp_path):
    ones = np.ones((2, 5, 5), int)
    routes = gf.maze_route(gf.CostGrid(ones, ones, "xy"), gf.Nets([0, 2], [(0, 0, 0), (0, 4, 3)]))
    assert "LineCollection" in gf.plot(routes, tmp_path / "maze.svg").read_text()


def test_mistakes_are_named_and_write_nothing(tmp_path):
    routes = row_of_nets(2)
    with pytest.raises(gf.WiringError, match="but not Nets"):
        gf.plot(routes.design.nets, tmp_path / "a.png")
    with pytest.raises(gf.WiringError, match="colour"):
        gf.plot(routes, tmp_path / "a.png", colour=1)
    with pytest.raises(gf.InputError, match="suffix must be"):
        gf.plot(routes, tmp_path / "a.txt")
    with pytest.raises(gf.InputError, match="no net named 'b'"):
        gf.plot(routes, tmp_path / "a.png", nets=["b"])
    assert not list(tmp_path.iterdir())
