"""Pictures of groups and orders on the coordinates of their vertices."""

from typing import Any

import numpy as np

from gpuflow.data.checks import first_true
from gpuflow.data.coloring import Coloring
from gpuflow.data.components import Components
from gpuflow.data.graph import GraphLike, as_graph
from gpuflow.data.grouping import Grouping
from gpuflow.data.partition import Partition
from gpuflow.data.permutation import Permutation
from gpuflow.data.points import as_points
from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import Array, to_host
from gpuflow.stages.plot import plot

# Beyond these counts the marks only overlap: points are sampled evenly, and edges are omitted.
_MAX_POINTS = 200_000
_MAX_EDGES = 100_000
_MAX_BARS = 256
# The total area of all dots in a panel, in square points.
_DOTTED_AREA = 70_000


@plot.register(Coloring)
def draw_coloring(coloring: Coloring, figure: Any, *, points: Any = None, graph: GraphLike | None = None) -> None:
    figure.suptitle(f"{len(coloring.colors):,} {coloring.kind} in {coloring.count:,} colors")
    _draw_groups(coloring, figure, points, graph).set(xlabel="color", ylabel=coloring.kind)


@plot.register(Components)
def draw_components(components: Components, figure: Any, *, points: Any = None, graph: GraphLike | None = None) -> None:
    kind = "strong" if components.strong else "weak"
    figure.suptitle(f"{len(components.labels):,} vertices in {components.count:,} {kind} components")
    _draw_groups(components, figure, points, graph).set(xlabel="component", ylabel="vertices")


@plot.register(Partition)
def draw_partition(partition: Partition, figure: Any, *, points: Any = None, graph: GraphLike | None = None) -> None:
    figure.suptitle(f"{partition.count:,} parts: cut {partition.cut:,.10g}, imbalance {partition.imbalance:.1%}")
    _draw_groups(partition, figure, points, graph).set(xlabel="part", ylabel="vertices")


def _draw_groups(grouping: Grouping, figure: Any, points: Any, graph: GraphLike | None) -> Any:
    """Draw each vertex in the color of its group, and the groups' sizes. Returns the panel of the sizes."""
    palette = _palette(grouping.count)
    if points is None:
        if graph is not None:
            raise InputError("plot draws the edges of graph= only together with points=")
        sizes_panel = figure.subplots()
    else:
        figure.set_size_inches(10, 7)
        panel, sizes_panel = figure.subplots(1, 2, width_ratios=(3, 1))
        places = _projected(points, len(grouping.labels), panel)
        if graph is not None:
            _draw_edges(graph, places, panel)
        shown = _sample(len(places))
        area = np.clip(_DOTTED_AREA / max(len(shown), 1), 1, 120)
        panel.scatter(*places[shown].T, s=area, c=palette[grouping.labels[shown]], linewidths=0, zorder=2)
    sizes = np.bincount(grouping.labels, minlength=grouping.count)
    largest = np.argsort(-sizes, kind="stable")[:_MAX_BARS] if len(sizes) > _MAX_BARS else np.arange(len(sizes))
    if len(largest) < len(sizes):
        sizes_panel.set_title(f"The {_MAX_BARS} largest, by size")
    sizes_panel.bar(np.arange(len(largest)), sizes[largest], color=palette[largest])
    sizes_panel.locator_params(integer=True, min_n_ticks=1)
    return sizes_panel


@plot.register(Permutation)
def draw_order(permutation: Permutation, figure: Any, *, points: Any) -> None:
    from matplotlib.collections import LineCollection

    figure.set_size_inches(8, 7)
    panel = figure.subplots()
    shown = _sample(len(permutation))
    places = _projected(points, len(permutation), panel)[permutation.order[shown]]
    width = np.clip(80 / max(len(shown), 1) ** 0.5, 0.3, 2)
    steps: Array = np.stack([places[:-1], places[1:]], axis=1)
    curve = LineCollection(steps, array=shown[:-1], cmap="turbo", linewidths=width)
    panel.add_collection(curve)
    panel.autoscale_view()
    figure.colorbar(curve, ax=panel, shrink=0.8, label="Position in the order")
    figure.suptitle(f"The order of {len(permutation):,} points")


def _palette(count: int) -> Array:
    from matplotlib import colormaps

    if count <= 10:
        return colormaps["tab10"](np.arange(count))
    return colormaps["hsv"](np.arange(count) * (5**0.5 - 1) / 2 % 1)  # Golden-ratio steps never repeat a hue.


def _sample(count: int) -> Array:
    return np.linspace(0, count, min(count, _MAX_POINTS), endpoint=False).astype(np.int64)


def _projected(points: Any, count: int, panel: Any) -> Array:
    """Project the points onto their two widest axes, and label the panel with those."""
    given = as_points(points)
    if given.size != count:
        raise InputError(f"plot needs {count:,} points, but there are {given.size:,}")
    places = np.column_stack([to_host(column) for column in given.columns]).astype(np.float64)
    if (not_finite := ~np.isfinite(places).all(axis=1)).any():
        raise InputError(f"row {first_true(not_finite)} of the points is not finite")
    axes = sorted(np.argsort(-np.ptp(places, axis=0), kind="stable")[:2]) if count else [0, 1]
    names = ["xyz"[label] if isinstance(label, int) and label < 3 else label for label in given.labels]
    panel.set_xlabel(names[axes[0]], parse_math=False)
    panel.set_ylabel(names[axes[1]], parse_math=False)
    panel.set_aspect("equal", adjustable="datalim")
    return places[:, axes]


def _draw_edges(value: GraphLike, places: Array, panel: Any) -> None:
    from matplotlib.collections import LineCollection

    graph = as_graph(value).to("cpu")
    if graph.shape != (len(places),) * 2:
        raise InputError(f"the graph has the shape {graph.shape}, but there are {len(places):,} points")
    if graph.nnz <= _MAX_EDGES:
        ends: Array = np.stack([places[graph._entry_rows()], places[graph.indices]], axis=1)
        panel.add_collection(LineCollection(ends, colors="0.75", linewidths=0.4, zorder=1))
