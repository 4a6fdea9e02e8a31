import numpy as np
import pytest

import gpuflow as gf
from tests.graphs import clique, from_pairs, grid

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


def figure_of(value, monkeypatch, tmp_path, **options):
    """The figure that `plot` would save."""
    figures = []
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda figure, *_, **__: figures.append(figure))
    gf.plot(value, tmp_path / "unused.png", **options)
    return figures[0]


def test_a_coloring_puts_each_color_on_its_vertex(device, monkeypatch, tmp_path):
    graph, points = grid(3, 4), np.argwhere(np.ones((3, 4)))
    flat_in_3d = np.insert(points, 1, 7, axis=1)
    panel, sizes = figure_of(gf.color(graph, effort=2), monkeypatch, tmp_path, points=flat_in_3d, graph=graph).axes
    edges, dots = panel.collections
    assert (len(edges.get_segments()), dots.get_offsets().tolist()) == (graph.nnz, points.tolist())
    assert (panel.get_xlabel(), panel.get_ylabel()) == ("x", "z")
    like_the_first = (dots.get_facecolors() == dots.get_facecolors()[0]).all(axis=1)
    assert like_the_first.tolist() == (points.sum(axis=1) % 2 == 0).tolist()
    assert [bar.get_height() for bar in sizes.patches] == [6, 6]


def test_a_hilbert_order_is_drawn_in_unit_steps(device, monkeypatch, tmp_path):
    points = np.random.default_rng(0).permutation(np.argwhere(np.ones((8, 8))))
    (way,) = figure_of(gf.hilbert_order(points).to(device), monkeypatch, tmp_path, points=points).axes[0].collections
    assert abs(np.diff(way.get_segments(), axis=1)).sum(axis=(1, 2)).tolist() == [1] * 63


@pytest.mark.parametrize("solve", [gf.match, gf.dulmage_mendelsohn])
def test_a_matrix_is_drawn_before_and_after(device, monkeypatch, tmp_path, solve):
    matrix = from_pairs([(0, 2), (1, 0), (2, 1)], (3, 3))
    figure = figure_of(matrix, monkeypatch, tmp_path, permutation=solve(matrix))
    before, after = (~panel.images[0].get_array().mask for panel in figure.axes)
    assert (before.tolist(), after.tolist()) == (np.eye(3)[[2, 0, 1]].tolist(), np.eye(3).tolist())


def test_a_timeline_has_a_bar_for_each_stage_that_ran(device, monkeypatch, tmp_path):
    both = gf.pipeline(lambda graph: (gf.color(graph), gf.match(graph)))
    figure = figure_of(both.map([clique(3), clique(4), clique(5)]).compute(), monkeypatch, tmp_path)
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["color", "match"]
    assert [len(bars.get_paths()) for bars in figure.axes[0].collections] == [3, 3]


def test_empty_and_odd_values_are_drawn(tmp_path):
    empty, wide = from_pairs([], (0, 0)), from_pairs([(0, 5), (1, 5), (1, 900)], (2, 1000))
    for value, options in [
        (empty, {}),
        (gf.color(empty), {"points": np.empty((0, 2)), "graph": empty}),
        (gf.color(clique(12)), {}),
        (gf.hilbert_order(np.ones((1, 2))), {"points": np.ones((1, 2))}),
        (wide.to("cpu").to_scipy(), {"permutation": gf.color_columns(wide)}),
    ]:
        assert pixels_of(gf.plot(value, tmp_path / "a.png", **options), (0, 0, 0))


@pytest.mark.parametrize(
    ("value", "options", "fault"),
    [
        (gf.Permutation([1, 0]), {}, "missing a required .*argument: 'points'"),
        (gf.Permutation([1, 0]), {"points": np.ones((3, 2))}, "needs 2 points, but there are 3"),
        (gf.Permutation([1, 0]), {"points": [(0, 0), (np.nan, 1)]}, "row 1 .* not finite"),
        (gf.Graph.from_edges([0], [2], device="cpu"), {"permutation": gf.Permutation([1, 0])}, r"is for \(2, 2\)"),
        (gf.Results([]), {}, "no stage ran"),
    ],
)
def test_what_does_not_fit_is_refused(tmp_path, value, options, fault):
    with pytest.raises(gf.GpuflowError, match=fault):
        gf.plot(value, tmp_path / "a.png", **options)
