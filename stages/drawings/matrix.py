"""The picture of a sparse pattern, before and after a permutation."""

from typing import Any

import numpy as np

from gpuflow.data.block_form import BlockForm
from gpuflow.data.coloring import Coloring
from gpuflow.data.graph import Graph, GraphLike, as_graph
from gpuflow.data.grouping import Grouping
from gpuflow.data.matching import Matching
from gpuflow.data.permutation import Permutation
from gpuflow.data.vertex_order import BandOrder, FillOrder, VertexOrder
from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.stages.plot import plot

# Fewer than a panel has pixels, so that no bin is lost when it is drawn.
_MAX_BINS = 400

Ordering = Permutation | Grouping | Matching | BlockForm


@plot.register(Graph)
def draw_matrix(graph: Graph, figure: Any, *, permutation: Ordering | None = None) -> None:
    rows, cols = graph._entry_rows(), graph.indices
    figure.suptitle(f"{graph.shape[0]:,} x {graph.shape[1]:,}, {graph.nnz:,} entries")
    if permutation is None:
        figure.set_size_inches(6, 6)
        _draw_entries(rows, cols, graph.shape, figure.subplots())
        return
    by_row, by_col = _sides(permutation, graph.shape)
    figure.set_size_inches(11, 6)
    before, after = figure.subplots(1, 2)
    _draw_entries(rows, cols, graph.shape, before)
    _draw_entries(rows if by_row is None else by_row.inverse[rows], by_col.inverse[cols], graph.shape, after)
    before.set_title("As given")
    after.set_title("Permuted")
    if isinstance(permutation, BlockForm):
        _outline_blocks(permutation, after)


@plot.register(BandOrder)
@plot.register(FillOrder)
def draw_vertex_order(order: VertexOrder, figure: Any, *, graph: GraphLike) -> None:
    draw_matrix(as_graph(graph).to("cpu"), figure, permutation=order)
    figure.axes[-1].set_title("Permuted: " + ", ".join(f"{name} {value:,}" for name, value in order.summary().items()))


def _sides(ordering: Ordering, shape: tuple[int, int]) -> tuple[Permutation | None, Permutation]:
    """The permutations of the rows and of the columns. A coloring of columns has none for the rows."""
    by_row: Permutation | None
    if isinstance(ordering, Matching | BlockForm):
        by_row, by_col = ordering.row_permutation, ordering.col_permutation
    elif isinstance(ordering, Coloring) and ordering.kind == "columns":
        by_row, by_col = None, ordering.permutation
    elif isinstance(ordering, Grouping):
        by_row = by_col = ordering.permutation
    else:
        by_row = by_col = ordering
    permuted = shape[0] if by_row is None else len(by_row), len(by_col)
    if permuted != shape:
        raise InputError(f"the matrix has the shape {shape}, but the permutation is for {permuted}")
    return by_row, by_col


def _draw_entries(rows: Array, cols: Array, shape: tuple[int, int], panel: Any) -> None:
    """Draw a 2D histogram of the entries, darker where there are more."""
    from matplotlib.colors import LinearSegmentedColormap

    height, width = (max(side, 1) for side in shape)
    down, across = min(height, _MAX_BINS), min(width, _MAX_BINS)
    bins = rows.astype(np.int64) * down // height * across + cols.astype(np.int64) * across // width
    counts = np.bincount(bins, minlength=down * across).reshape(down, across)
    shades = LinearSegmentedColormap.from_list("entries", ["cornflowerblue", "midnightblue"])
    extent = (-0.5, width - 0.5, height - 0.5, -0.5)
    aspect = "equal" if 1 / 4 <= height / width <= 4 else "auto"
    panel.imshow(np.ma.log(counts), cmap=shades, vmin=0, extent=extent, aspect=aspect, interpolation="nearest")
    panel.set(xlabel="column", ylabel="row")
    panel.locator_params(integer=True, min_n_ticks=1, nbins=6)


def _outline_blocks(form: BlockForm, panel: Any) -> None:
    from matplotlib.collections import PolyCollection

    tops, lefts = form.row_offsets - 0.5, form.col_offsets - 0.5
    sides = np.maximum(np.diff(tops), np.diff(lefts))
    blocks = np.flatnonzero(sides * _MAX_BINS >= 4 * max(form.shape))  # Outlines would hide smaller ones.
    corners: Array = np.stack([lefts[blocks[:, None] + [0, 1, 1, 0]], tops[blocks[:, None] + [0, 0, 1, 1]]], axis=2)
    panel.add_collection(PolyCollection(corners, facecolors="none", edgecolors="tab:red", linewidths=0.8))
    panel.set_title(f"Permuted: rank {form.rank:,}, {form.count:,} blocks")
