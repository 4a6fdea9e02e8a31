"""The picture of routes."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gpuflow.data.checks import check_integer
from gpuflow.data.routes import Routes
from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.stages.plot import plot

_MAX_LABELS = 10
# Colors that stand out from the greys and reds of the congestion map.
_NET_COLORS = ("tab:blue", "tab:green", "tab:orange", "tab:purple", "tab:cyan", "tab:olive", "tab:pink", "tab:brown")


@plot.register(Routes)
def draw_routes(routes: Routes, figure: Any, *, nets: Iterable[int | str] | None = None) -> None:
    """A congestion map for each direction, with `nets` on top. Maze routes get only nets: by default all."""
    chosen = None if nets is None else [_number_of(net, routes) for net in ([nets] if isinstance(nets, str) else nets)]
    if routes.design is None:
        panels = [figure.subplots()]
        panels[0].set(xlabel="x", ylabel="y", aspect="equal", title=f"{len(routes):,} nets, cost {routes.score:,}")
    else:
        panels = _draw_congestion(routes, figure)
    for panel in panels:
        panel.locator_params(integer=True, min_n_ticks=1)
    if chosen is None and routes.design is not None:
        return
    for panel in panels:
        _draw_nets(routes, chosen, panel)
    if chosen and len(chosen) <= _MAX_LABELS:
        labels = [f"net {net}" if routes.design is None else routes.design.names[net].as_py() for net in chosen]
        handles = [panels[0].plot([], [], color=_NET_COLORS[at % len(_NET_COLORS)])[0] for at in range(len(chosen))]
        for text in figure.legend(handles, labels, loc="outside lower center", ncols=5).get_texts():
            text.set_parse_math(False)


def _number_of(net: int | str, routes: Routes) -> int:
    if not isinstance(net, str):
        return check_integer("a net to plot", net, 0, len(routes) - 1)
    number: int = routes._design("names").names.index(net).as_py()
    if number < 0:
        raise InputError(f"the design has no net named {net!r}")
    return number


def _draw_congestion(routes: Routes, figure: Any) -> list[Any]:
    from matplotlib import colormaps
    from matplotlib.colors import ListedColormap

    design, overflow = routes._design("congestion"), routes.overflow
    _, width, height = design.shape
    is_wide = width > 1.5 * height
    figure.set_size_inches((10, 8) if is_wide else (13, 6))
    panels = list(figure.subplots(*((2, 1) if is_wide else (1, 2)), sharex=True, sharey=True))
    shades = ListedColormap(colormaps["Greys"](np.linspace(0, 0.8, 64))).with_extremes(bad="wheat")
    reds = ListedColormap(np.linspace((1, 0.6, 0.6), (1, 0, 0), 64))
    excess = {letter: overflow[[each == letter for each in design.directions]].sum(axis=0) for letter in "xy"}
    worst = max(each.max() for each in excess.values())
    for panel, letter in zip(panels, "xy", strict=True):
        layers = np.array([each == letter for each in design.directions])
        demand, capacity = (np.asarray(each)[layers].clip(0).sum(axis=0) for each in (routes.demand, design.capacity))
        share = np.divide(demand, capacity, out=np.full(demand.shape, np.nan), where=capacity > 0).clip(0, 1)
        style = {"origin": "lower", "interpolation": "nearest", "vmin": 0}
        image = panel.imshow(share.T, cmap=shades, vmax=1, **style)
        hot = panel.imshow(np.where(excess[letter] > 0, excess[letter], np.nan).T, cmap=reds, vmax=worst or 1, **style)
        panel.set(xlabel="x", ylabel="y", title=f"Wires along {letter}")
    if worst:
        figure.colorbar(hot, ax=panels, shrink=0.8, pad=0.01, label="Overflow, summed over layers")
    figure.colorbar(image, ax=panels, shrink=0.8, pad=0.02, label="Share of capacity in use (beige: no tracks)")
    figure.suptitle(f"Score {routes.score:,.0f}, total overflow {routes.total_overflow:,.10g}")
    return panels


def _draw_nets(routes: Routes, chosen: list[int] | None, panel: Any) -> None:
    from matplotlib.collections import LineCollection

    places = np.arange(len(routes)) if chosen is None else np.full(len(routes), -1)
    if chosen is not None:
        places[chosen] = np.arange(len(chosen))

    def colors(nets: Array) -> list[str]:
        return [_NET_COLORS[place % len(_NET_COLORS)] for place in places[nets]]

    segments = routes.segments[places[routes.segments[:, 0]] >= 0]
    wires, vias = segments[segments[:, 1] == segments[:, 4]], segments[segments[:, 1] != segments[:, 4]]
    panel.add_collection(LineCollection(wires[:, [2, 3, 5, 6]].reshape(-1, 2, 2), colors=colors(wires[:, 0])))
    panel.scatter(vias[:, 2], vias[:, 3], s=6, c=colors(vias[:, 0]), marker="s")
    panel.autoscale_view()
