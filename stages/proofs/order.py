"""Verifying Hilbert orders and reordered graphs."""

from typing import Any

import numpy as np

from gpuflow.data.array_interop import on_stream_of
from gpuflow.data.arrow import to_column
from gpuflow.data.checks import first_true
from gpuflow.data.device import device_of, to_device
from gpuflow.data.graph import Graph, GraphLike, as_graph
from gpuflow.data.grid import cubic_grid, fitted_grid
from gpuflow.data.ids import comparable, id_column
from gpuflow.data.permutation import Permutation
from gpuflow.data.points import Points, as_points
from gpuflow.errors import InputError, VerificationError, WiringError
from gpuflow.kernels.runtime.arrays import Array, namespace
from gpuflow.stages.verify import verify

_SCOPE = (
    "verify(points, permutation) proves only the order of hilbert_order(points) without options; "
    "one made with bits, bounds, axes or batch may differ and still be right, "
    "as may a Morton or cubic order that was stored"
)


class _BeyondScope(InputError, VerificationError):
    """The order may well be right. It is a `VerificationError` too, for programs that catch one here."""


@verify.register(Permutation)
def prove_hilbert_order(points: Any, permutation: Permutation) -> None:
    """Check that `permutation` is the order of `points` along its curve, by the curve's definition."""
    if isinstance(points, Graph):
        raise WiringError("verify() takes a Permutation after points, or as (graph, permutation, reordered graph)")
    with on_stream_of(points):
        try:
            checked = as_points(points)
        except InputError as error:
            raise InputError(f"{error}. {_SCOPE}") from None
        if len(permutation) != checked.size:
            raise VerificationError(f"the permutation has {len(permutation):,} items for {checked.size:,} points")
        if checked.size == 0:
            return
        order = to_device(permutation.order, device_of(checked.columns[0]))
        xp = namespace(order)
        if (wrong := xp.sort(order) != xp.arange(len(order), dtype=np.int32)).any():
            raise VerificationError(
                f"the order is no permutation: it lacks or repeats an item near {first_true(wrong)}"
            )
        curve, cubic = vars(permutation).get("_curve", ("hilbert", False))
        codes = (_codes_by_definition if curve == "hilbert" else _interleaved)(*_cells(checked, cubic))[order]
        falls = (codes[1:] < codes[:-1]) | ((codes[1:] == codes[:-1]) & (order[1:] < order[:-1]))
        if falls.any() and vars(permutation).get("_made_with_options"):
            raise _BeyondScope(f"this order cannot be checked: {_SCOPE}")
        if falls.any():
            earlier, later = order[first_true(falls) :][:2].tolist()
            raise VerificationError(
                f"point {earlier} is put before point {later}, against the default {curve.title()} order. {_SCOPE}"
            )


def _cells(points: Points, cubic: bool) -> tuple[list[Array], int]:
    values = [column.astype(np.float64) for column in points.columns]
    xp = namespace(values[0])
    for column in values:
        if not xp.isfinite(column).all():
            raise VerificationError(f"point {first_true(~xp.isfinite(column))} is not finite, so it has no place")
    axes, grid = fitted_grid([(float(v.min()), float(v.max())) for v in values], points.are_integers, None)
    values = [values[axis] for axis in axes]
    for axis, (low, _, scale) in enumerate((cubic_grid(grid) if cubic else grid).spans()):
        values[axis] = xp.minimum((values[axis] - low) * scale, grid.last_cell)
    return [column.astype(np.uint64) for column in values], grid.bits


def _interleaved(cells: list[Array], bits: int) -> Array:
    codes = namespace(cells[0]).zeros_like(cells[0])
    for level in reversed(range(bits)):
        for column in cells:
            codes = codes << 1 | column >> level & 1
    return codes


def _codes_by_definition(cells: list[Array], bits: int) -> Array:
    """Skilling's transform: mirror and exchange the lower bits level by level, then undo the Gray code."""
    codes = namespace(cells[0]).zeros_like(cells[0])
    for level in reversed(range(bits)):
        below = (1 << level) - 1
        for axis in range(len(cells)):
            bit = cells[axis] >> level & 1
            codes = codes << 1 | (codes ^ bit) & 1
            exchanged = (cells[0] ^ cells[axis]) & below * (1 - bit)
            cells[axis] = cells[axis] ^ exchanged
            cells[0] = cells[0] ^ exchanged ^ below * bit
    return codes


@verify.register(Graph)
def prove_reordering(graph: GraphLike, permutation: Permutation, reordered: Graph) -> None:
    """Check that `reordered` is `graph` with its rows, its columns or both permuted. Its ids tell which."""
    graph = as_graph(graph)
    if (graph.shape, graph.nnz) != (reordered.shape, reordered.nnz):
        raise VerificationError(f"{reordered} has not the shape and the entries of {graph}")
    row_order = _applied_order(graph.row_ids, reordered.row_ids, graph.shape[0], permutation, "rows")
    col_order = _applied_order(graph.col_ids, reordered.col_ids, graph.shape[1], permutation, "columns")
    if row_order is None and col_order is None and not _is_identity(permutation):
        raise VerificationError("neither rows nor columns have moved, by their ids")

    rows = reordered._entry_rows() if row_order is None else row_order[reordered._entry_rows()]
    cols = reordered.indices if col_order is None else col_order[reordered.indices]
    xp = namespace(rows)
    before = graph._entry_rows().astype(np.int64) << 32 | graph.indices
    after = rows.astype(np.int64) << 32 | cols
    old, new = xp.argsort(before, kind="stable"), xp.argsort(after, kind="stable")
    if (differs := before[old] != after[new]).any():
        row, column = divmod(min(int(keys[first_true(differs)]) for keys in (before[old], after[new])), 1 << 32)
        raise VerificationError(f"the original entry ({row}, {column}) is lost or added")
    _check_moved("weights", graph.weights, old, reordered.weights, new)
    everything = slice(None)
    vertices = everything if row_order is None else row_order
    _check_moved("vertex weights", graph.vertex_weights, vertices, reordered.vertex_weights, everything)


def _is_identity(permutation: Permutation) -> bool:
    return bool((permutation.order[1:] > permutation.order[:-1]).all())


def _applied_order(old_ids: Any, new_ids: Any, count: int, permutation: Permutation, what: str) -> Array | None:
    """The permutation's order if it was applied to the ids, or None if they are unchanged."""
    old, new = comparable(id_column(old_ids, count), id_column(new_ids, count))
    if new.equals(old):
        return None
    if len(permutation) != count or not new.equals(old.take(to_column(permutation.order))):
        raise VerificationError(f"the ids of the {what} have not moved by the permutation")
    return permutation.order


def _check_moved(what: str, old: Array | None, old_order: Any, new: Array | None, new_order: Any) -> None:
    if old is None and new is None:
        return
    if old is None or new is None or old.shape != new.shape:
        raise VerificationError(f"the {what} are lost or added")
    old, new = old[old_order], new[new_order]
    if ((old != new) & ((old == old) | (new == new))).any():  # NaN equals NaN here.
        raise VerificationError(f"the {what} have not moved with their owners")
