"""The picture of routes."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gpuflow.data.checks import check_integer
from gpuflow.data.design import Design
from gpuflow.data.guides import Guides
from gpuflow.data.routes import Routes
from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.stages.plot import plot

_MAX_LABELS = 10
# Colors that stand out from the greys and reds of the congestion map.
_NET_COLORS = ("tab:blue", "tab:green", "tab:orange", "tab:purple", "tab:cyan", "tab:olive", "tab:pink", "tab:brown")


@plot.register(Routes)
def draw_routes(
    routes: Routes, figure: Any, *, nets: Iterable[int | str] | None = None, layers: Iterable[str] | None = None
) -> None:
    """A congestion map for each direction, or for each of the `layers`, with `nets` on top.

    A design from LEF and DEF gets all its layers by default. Maze routes get only nets: by default all.
    """
    chosen = None if nets is None else [_number_of(net, routes) for net in ([nets] if isinstance(nets, str) else nets)]
    shown: list[Array | None] = [None]
    if routes.design is None:
        panels = [figure.subplots()]
        panels[0].set(xlabel="x", ylabel="y", aspect="equal", title=f"{len(routes):,} nets, cost {routes.score:,}")
    else:
        masks = _panels_of(routes.design, layers)
        panels = _draw_congestion(routes, figure, masks)
        shown = [mask if title in routes.design.geometry.layer_names else None for title, mask in masks.items()]
    for panel in panels:
        panel.locator_params(integer=True, min_n_ticks=1)
    if chosen is None and routes.design is not None:
        return
    for panel, mask in zip(panels, shown, strict=True):
        _draw_nets(routes, chosen, panel, mask)
    if chosen and len(chosen) <= _MAX_LABELS:
        labels = [f"net {net}" if routes.design is None else routes.design.names[net].as_py() for net in chosen]
        handles = [panels[0].plot([], [], color=_NET_COLORS[at % len(_NET_COLORS)])[0] for at in range(len(chosen))]
        for text in figure.legend(handles, labels, loc="outside lower center", ncols=5).get_texts():
            text.set_parse_math(False)


@plot.register(Guides)
def draw_guides(guides: Guides, figure: Any, *, nets: Iterable[str] | None = None) -> None:
    """The rectangles of `nets`, by default of all, in a color for each layer."""
    from matplotlib.collections import PolyCollection

    rows, panel = guides.rectangles, figure.subplots()
    if nets is not None:
        numbers = {net: guides.names.index(net).as_py() for net in ([nets] if isinstance(nets, str) else nets)}
        if missing := [net for net, number in numbers.items() if number < 0]:
            raise InputError(f"there are no guides for a net named {missing[0]!r}")
        rows = rows[np.isin(rows[:, 0], list(numbers.values()))]
    for layer in np.unique(rows[:, 1]).tolist():
        corners = rows[rows[:, 1] == layer][:, [2, 3, 4, 3, 4, 5, 2, 5]].reshape(-1, 4, 2)
        style: dict[str, Any] = {"color": f"C{layer}", "alpha": 0.3, "label": guides.layer_names[layer]}
        panel.add_collection(PolyCollection(corners, **style))
    panel.set(xlabel="x", ylabel="y", aspect="equal", title=f"{len(rows):,} rectangles")
    panel.autoscale_view()
    for text in figure.legend(loc="outside right upper").get_texts() if len(rows) else ():
        text.set_parse_math(False)


def _number_of(net: int | str, routes: Routes) -> int:
    if not isinstance(net, str):
        return check_integer("a net to plot", net, 0, len(routes) - 1)
    number: int = routes._design("names").names.index(net).as_py()
    if number < 0:
        raise InputError(f"the design has no net named {net!r}")
    return number


def _panels_of(design: Design, layers: Iterable[str] | str | None) -> dict[str, Array]:
    """The title of each panel, and a mask of the layers that it sums."""
    names, directions = np.array(design.geometry.layer_names), np.array([*design.directions])
    if layers is None and design.format != "lefdef":
        return {f"Wires along {letter}": directions == letter for letter in "xy"}
    wired = list(dict.fromkeys(names[directions != "-"].tolist()))
    chosen = wired if layers is None else [layers] if isinstance(layers, str) else list(layers)
    if not chosen or not set(chosen) <= set(wired):
        raise InputError(f"layers is {layers!r}; name some of those with wires: {', '.join(wired)}")
    return {name: names == name for name in chosen}


def _draw_congestion(routes: Routes, figure: Any, masks: dict[str, Array]) -> list[Any]:
    from matplotlib import colormaps
    from matplotlib.collections import PolyCollection
    from matplotlib.colors import ListedColormap

    design, overflow = routes._design("congestion"), routes.overflow
    (xs, ys), units = _bounds_of(design), design.geometry.units_per_micron
    panels = _new_panels(figure, len(masks), (ys[-1] - ys[0]) / (xs[-1] - xs[0]))
    shades = ListedColormap(colormaps["Greys"](np.linspace(0, 0.8, 64))).with_extremes(bad="wheat")
    reds = ListedColormap(np.linspace((1, 0.6, 0.6), (1, 0, 0), 64))
    excess = {title: overflow[mask].sum(axis=0) for title, mask in masks.items()}
    worst = max(each.max() for each in excess.values())
    # An image has equal cells, so the last row and column are drawn without their remainder.
    extent = [edge for each in (xs, ys) for edge in (each[0], each[0] + (each[1] - each[0]) * (len(each) - 1))]
    style = {"origin": "lower", "interpolation": "nearest", "vmin": 0, "extent": extent}
    outlines = np.array(design.geometry.macros).reshape(-1, 4)[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)
    for panel, (title, mask) in zip(panels, masks.items(), strict=True):
        demand, capacity = (np.asarray(each)[mask].clip(0).sum(axis=0) for each in (routes.demand, design.capacity))
        share = np.divide(demand, capacity, out=np.full(demand.shape, np.nan), where=capacity > 0).clip(0, 1)
        letters = set(np.array([*design.directions])[mask].tolist())
        if letters in ({"x"}, {"y"}):  # No edge leaves the last cell, so that lacks no tracks.
            np.nan_to_num(share[-1] if "x" in letters else share[:, -1], copy=False)
        image = panel.imshow(share.T, cmap=shades, vmax=1, **style)
        hot = panel.imshow(np.where(excess[title] > 0, excess[title], np.nan).T, cmap=reds, vmax=worst or 1, **style)
        panel.set(xlabel="x (µm)" if units else "x", ylabel="y (µm)" if units else "y")
        panel.tick_params(labelbottom=True, labelleft=True)
        panel.set_title(title, parse_math=False)
        if units and len(outlines):
            panel.add_collection(PolyCollection(outlines / units, facecolors="none", edgecolors="navy", linewidths=0.6))
    if worst:
        label = "Overflow" + ", summed over layers" * any(mask.sum() > 1 for mask in masks.values())
        figure.colorbar(hot, ax=panels, shrink=0.8, pad=0.01, label=label)
    figure.colorbar(image, ax=panels, shrink=0.8, pad=0.02, label="Share of capacity in use (beige: no tracks)")
    figure.suptitle(f"Score {routes.score:,.0f}, total overflow {routes.total_overflow:,.10g}")
    return panels


def _new_panels(figure: Any, count: int, aspect: float) -> list[Any]:
    if count <= 2:
        is_wide = aspect < 2 / 3
        columns, size = 1 if is_wide else count, (10, 8.0) if is_wide else (13, 6.0)
    else:
        columns = min(count, max(round((1.7 * count * aspect) ** 0.5), 1))
        size = 15, float(np.clip(-(-count // columns) * (12 / columns * aspect + 0.7) + 0.5, 4, 15))
    figure.set_size_inches(size)
    panels = list(figure.subplots(-(-count // columns), columns, sharex=True, sharey=True, squeeze=False).flat)
    for unused in panels[count:]:
        unused.remove()
    return panels[:count]


def _bounds_of(design: Design) -> list[Array]:
    """The borders of the cells along x and y: in microns, or else such that each cell lies at its number."""
    if design.geometry.units_per_micron:
        return [design.geometry.microns(axis) for axis in "xy"]
    return [np.arange(cells + 1) - 0.5 for cells in design.shape[1:]]


def _draw_nets(routes: Routes, chosen: list[int] | None, panel: Any, layers: Array | None) -> None:
    """With a mask of `layers`, only the wires on those and the vias that reach them."""
    from matplotlib.collections import LineCollection

    places = np.arange(len(routes)) if chosen is None else np.full(len(routes), -1)
    if chosen is not None:
        places[chosen] = np.arange(len(chosen))

    def colors(nets: Array) -> list[str]:
        return [_NET_COLORS[place % len(_NET_COLORS)] for place in places[nets]]

    segments = routes.segments[places[routes.segments[:, 0]] >= 0]
    if layers is not None:
        lowest, highest = np.flatnonzero(layers)[[0, -1]]
        segments = segments[(segments[:, 1] <= highest) & (segments[:, 4] >= lowest)]
    ends = segments[:, [2, 3, 5, 6]].reshape(-1, 2, 2).astype(np.float64)
    if routes.design is not None:
        for axis, bounds in enumerate(_bounds_of(routes.design)):
            ends[:, :, axis] = ((bounds[:-1] + bounds[1:]) / 2)[segments[:, [2 + axis, 5 + axis]]]
    is_wire = segments[:, 1] == segments[:, 4]
    wires, vias = segments[is_wire], segments[~is_wire]
    panel.add_collection(LineCollection(list(ends[is_wire]), colors=colors(wires[:, 0])))
    panel.scatter(*ends[~is_wire, 0].T, s=6, c=colors(vias[:, 0]), marker="s")
    panel.autoscale_view()
