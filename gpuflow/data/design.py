"""A global routing problem."""

import dataclasses
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from gpuflow.data.arrow import from_column, pack_column, read_metadata, table_with_metadata, unpack_column
from gpuflow.data.checks import as_array, check_integer, first_true, index_vector, integer_vector
from gpuflow.data.cost_grid import check_layers, grid_column
from gpuflow.data.design_options import MAX_WIDTH, Geometry, from_options, to_rules
from gpuflow.data.device import resolve_device, to_device
from gpuflow.data.nets import Nets
from gpuflow.data.row_order import row_checksums
from gpuflow.data.value import Value
from gpuflow.errors import InputError
from gpuflow.kernels.route.grid_state import MAX_NETS
from gpuflow.kernels.route.metric import Metric, Rules
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, namespace, to_host

# Stored routes hold a design's metadata, so a new version of it is a new version of theirs too.
_VERSION = 1


class CheckedNames(NamedTuple):
    """Net names that a reader has found to be distinct words. The constructor skips its check, which is slow."""

    array: pa.Array


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Design(Value):
    """Nets that compete for the tracks of a layered grid."""

    capacity: Array
    """float64 `[layer, x, y]`, for the edge to the next cell in the layer's direction."""
    directions: str
    nets: Nets
    names: pa.Array
    net_ids: pa.Array
    """The number that follows each net's name in a solution of the 2008 syntax."""
    net_widths: Array
    metric: Metric
    """How routes are scored: an `OverflowLimit` or a `CongestionCost`."""
    geometry: Geometry
    format: str
    """The file format that the design comes from, which is the default for its solution."""

    def __init__(
        self,
        capacity: Any,
        directions: str,
        nets: Nets,
        *,
        format: str = "ispd2008",
        names: Any = None,
        net_ids: Any = None,
        net_widths: Any = None,
        device: str | None = None,
        **rules: Any,
    ) -> None:
        """`format` and `rules` set the metric and the geometry. Each rule is one number or a sequence."""
        capacity, target = as_array(capacity, "capacity"), resolve_device(device)
        check_layers("capacity", capacity.shape, directions)
        check_integer("the number of cells", capacity.size, 1, INT32_MAX)
        for letter, side in zip("xy", capacity.shape[1:], strict=True):
            if side > 1 and letter not in directions:
                raise InputError(f"directions is {directions!r}, so no wire can run along {letter}")
        if capacity.dtype.kind not in "iuf":
            raise InputError(f"capacity must hold real numbers, not {capacity.dtype}")
        capacity = to_device(namespace(capacity).ascontiguousarray(capacity, np.float64), target)
        if not namespace(capacity).isfinite(capacity).all():
            raise InputError("capacity must be finite")
        if not isinstance(nets, Nets):
            raise InputError(f"nets must be Nets, not {type(nets).__name__}")
        check_integer("the number of nets", len(nets), 0, MAX_NETS)
        names = _checked_names(names, len(nets))
        nets._check_inside(capacity.shape, lambda net: str(names[net]))
        widths = np.ones(len(nets), np.int32) if net_widths is None else net_widths
        widths = index_vector(widths, "net_widths", MAX_WIDTH + 1, target)
        ids = np.arange(len(nets)) if net_ids is None else integer_vector(net_ids, "net_ids", "cpu")
        for name, values in (("net_widths", widths), ("net_ids", ids)):
            if len(values) != len(nets):
                raise InputError(f"{name} has {len(values):,} values, but there are {len(nets):,} nets")
        metric, geometry = from_options(format, rules, capacity.shape, directions)
        if format != "ispd2008" and net_widths is not None and (widths != 1).any():
            raise InputError(f"the {format} format has no net_widths")
        state = {"capacity": capacity, "directions": directions, "nets": nets.to(target), "names": names}
        state |= {"net_ids": pa.array(ids.astype(np.int64)), "net_widths": widths}
        self.__setstate__({**state, "metric": metric, "geometry": geometry, "format": format})

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "rules" in state:  # A pickle of release 0.1.0.
            options = dict(vars(state.pop("rules")))
            format = state["format"] = options.pop("format")
            state["metric"], state["geometry"] = from_options(
                format, options, state["capacity"].shape, state["directions"]
            )
        super().__setstate__(state)

    @property
    def shape(self) -> tuple[int, int, int]:
        """The number of layers, and of cells along x and along y."""
        layers, width, height = self.capacity.shape
        return layers, width, height

    @property
    def rules(self) -> Rules:
        """The constructor's options, as they follow from the metric and the geometry."""
        return to_rules(self.format, self.metric, self.geometry)

    def to_arrow(self) -> pa.Table:
        """One row for each cell, in the order of the array: `capacity`. The nets are in the metadata."""
        columns = {"capacity": to_host(self.capacity).reshape(-1)}
        return table_with_metadata(columns, "Design", _VERSION, checksums=row_checksums(columns), **self._metadata())

    @classmethod
    def from_arrow(cls, table: pa.Table, *, device: str | None = None) -> Self:
        metadata = read_metadata(table, "Design", _VERSION)
        return cls._from_metadata(grid_column(table, "capacity", metadata), metadata, device)

    def _metadata(self) -> dict[str, Any]:
        """Everything but the capacities, as JSON."""
        arrays = {"offsets": self.nets.offsets, "pins": self.nets.pins, "groups": self.nets.groups}
        arrays |= {"names": self.names, "net_ids": self.net_ids, "net_widths": self.net_widths}
        packed = {name: pack_column(array) for name, array in arrays.items() if array is not None}
        return {"shape": self.shape, "directions": self.directions, "rules": dataclasses.asdict(self.rules), **packed}

    @classmethod
    def _from_metadata(cls, capacity: Array, metadata: dict[str, Any], device: str | None) -> Self:
        offsets, pins, groups, ids, widths = (
            from_column(unpack_column(metadata[name]), name) if name in metadata else None
            for name in ("offsets", "pins", "groups", "net_ids", "net_widths")
        )
        nets, names = Nets(offsets, pins, groups=groups, device=device), unpack_column(metadata["names"])
        options = {"names": names, "net_ids": ids, "net_widths": widths, **metadata["rules"]}
        return cls(capacity, metadata["directions"], nets, device=device, **options)

    def summary(self) -> dict[str, Any]:
        grid = "x".join(map(str, self.shape))
        return {"format": self.format, "grid": grid, "pins": len(self.nets.pins)}

    def __repr__(self) -> str:
        # `summary` omits the number of nets, because the summary of the routes has it.
        sizes = f"shape={self.shape}, nets={len(self.nets)}, pins={len(self.nets.pins)}"
        return f"Design(format={self.format!r}, {sizes}, device={self.device!r})"


def _checked_names(names: Any, count: int) -> pa.Array:
    import pyarrow.compute as pc

    if isinstance(names, CheckedNames):
        return names.array
    if names is None:
        text, nothing = (pa.scalar(each, pa.large_string()) for each in ("net", ""))
        return pc.binary_join_element_wise(text, pa.array(np.arange(count)).cast(pa.large_string()), nothing)
    try:
        names = (names if isinstance(names, pa.Array) else pa.array(list(names))).cast(pa.large_string())
    except (pa.ArrowException, TypeError) as error:
        raise InputError(f"names must be text: {error}") from None
    if len(names) != count:
        raise InputError(f"names has {len(names):,} values, but there are {count:,} nets")
    is_word = pc.match_substring_regex(names, r"^[^\x00- ]+$").fill_null(False).to_numpy(zero_copy_only=False)
    if not is_word.all():
        raise InputError(f"net {first_true(~is_word)} is named {names[first_true(~is_word)].as_py()!r}, not one word")
    if (again := first_repeat(names)) is not None:
        raise InputError(f"two nets are named {names[again].as_py()!r}")
    return names


def first_repeat(names: pa.Array) -> int | None:
    """The position of the first name that repeats an earlier one, or None."""
    repeats = names.dictionary_encode().indices.to_numpy() != np.arange(len(names))
    return first_true(repeats) if repeats.any() else None
