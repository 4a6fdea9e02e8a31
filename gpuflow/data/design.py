"""A global routing problem."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from gpuflow.data.arrow import from_column, pack_column, read_metadata, table_with_metadata, unpack_column
from gpuflow.data.checks import as_array, check_integer, first_true, index_vector, integer_vector
from gpuflow.data.cost_grid import check_layers, grid_column
from gpuflow.data.design_options import MAX_WIDTH, Geometry, from_options, stored_options, to_rules
from gpuflow.data.device import Device, resolve_device, to_device
from gpuflow.data.nets import Nets
from gpuflow.data.placement import Placement
from gpuflow.data.row_order import row_checksums
from gpuflow.data.value import Value
from gpuflow.errors import InputError
from gpuflow.kernels.route.coverage import layer_classes
from gpuflow.kernels.route.grid_state import MAX_NETS
from gpuflow.kernels.route.metric import Metric, Rules
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, namespace, to_host

# Stored routes hold a design's metadata, so a new version of it is a new version of theirs too. Version 2 adds the
# format `lefdef` and the fields that may be None. A design without them is stored as version 1.
VERSION = 2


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
    net_layers: Array | None = None
    """int32 rows of the lowest and the highest layer for each net's wires. None allows every layer."""
    skipped: pa.Array | None = None
    """The names of the DEF file's other nets, which are special, wired already, or have fewer than two pins."""
    placement: Placement | None = None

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
        net_layers: Any = None,
        skipped: Any = None,
        placement: Placement | None = None,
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
        names = checked_names(names, len(nets))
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
        if net_layers is not None:
            state["net_layers"] = _checked_ranges(net_layers, len(nets), capacity.shape, directions, target)
        if skipped is not None:
            state["skipped"] = pa.array(skipped, pa.large_string())
        if placement is not None:
            if not isinstance(placement, Placement) or len(placement.owners) != len(nets.pins):
                raise InputError("placement must be that of a design with the same pins")
            state["placement"] = placement.to(target)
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

    def with_locations(self, locations: Any) -> Self:
        """This design with its components, and so their pins, at other locations. The capacity stays as it is.

        `locations` has rows of `x, y` like `placement.locations`. Arrays on the design's GPU do not leave it.
        A pin beyond the die counts as in the nearest cell.
        """
        if self.placement is None:
            raise InputError("this design has no components, because it was not read from a DEF file")
        xp, placement, pins = namespace(self.capacity), self.placement._at(locations), self.nets.pins.copy()
        points = placement._pin_points()
        for axis, bounds in enumerate((self.geometry.x_bounds, self.geometry.y_bounds)):
            cells = xp.searchsorted(xp.asarray(bounds, np.int64), xp.ascontiguousarray(points[:, axis]), side="right")
            pins[:, 1 + axis] = (cells - 1).clip(0, len(bounds) - 2)
        nets = Nets._assemble(offsets=self.nets.offsets, pins=pins, groups=self.nets.groups)
        return self._assemble(**self.__getstate__() | {"nets": nets, "placement": placement})

    def _layer_ranges(self) -> Array:
        """`net_layers`, or for each net the range of all layers with wires."""
        if self.net_layers is not None:
            return self.net_layers
        xp, wired = namespace(self.capacity), [at for at, letter in enumerate(self.directions) if letter != "-"] or [0]
        return xp.broadcast_to(xp.asarray([wired[0], wired[-1]], np.int32), (len(self.nets), 2))

    def _numbers_of(self, names: pa.Array) -> Array:
        """The number of the net with each of `names`, or -1, on the design's device."""
        import pyarrow.compute as pc

        if names.equals(self.names):
            return namespace(self.capacity).arange(len(names), dtype=np.int32)
        return to_device(pc.index_in(names, self.names).fill_null(-1).to_numpy(), self.device)

    def to_arrow(self) -> pa.Table:
        """One row for each cell, in the order of the array: `capacity`. The nets are in the metadata."""
        columns = {"capacity": to_host(self.capacity).reshape(-1)}
        return table_with_metadata(
            columns, "Design", self._version(), checksums=row_checksums(columns), **self._metadata()
        )

    @classmethod
    def from_arrow(cls, table: pa.Table, *, device: str | None = None) -> Self:
        metadata = read_metadata(table, "Design", VERSION)
        return cls._from_metadata(grid_column(table, "capacity", metadata), metadata, device)

    def _version(self) -> int:
        is_plain = all(part is None for part in (self.net_layers, self.skipped, self.placement))
        return 1 if is_plain and self.format != "lefdef" else 2

    def _metadata(self) -> dict[str, Any]:
        """Everything but the capacities, as JSON."""
        arrays = {"offsets": self.nets.offsets, "pins": self.nets.pins, "groups": self.nets.groups}
        arrays |= {"names": self.names, "net_ids": self.net_ids, "net_widths": self.net_widths}
        arrays |= {"net_layers": self.net_layers, "skipped": self.skipped}
        if self.placement is not None:
            arrays |= {f"placement_{name}": part for name, part in self.placement.__getstate__().items()}
        packed = {name: pack_column(array) for name, array in arrays.items() if array is not None}
        rules = stored_options(self.format, self.metric, self.geometry)
        return {"shape": self.shape, "directions": self.directions, "rules": rules, **packed}

    @classmethod
    def _from_metadata(cls, capacity: Array, metadata: dict[str, Any], device: str | None) -> Self:
        def array(name: str) -> Array | None:
            return from_column(unpack_column(metadata[name]), name) if name in metadata else None

        nets = Nets(array("offsets"), array("pins"), groups=array("groups"), device=device)
        options: dict[str, Any] = {name: array(name) for name in ("net_ids", "net_widths", "net_layers")}
        options |= {name: unpack_column(metadata[name]) for name in ("names", "skipped") if name in metadata}
        if "placement_names" in metadata:
            parts = (array(f"placement_{name}") for name in ("locations", "owners", "offsets"))
            options["placement"] = Placement(unpack_column(metadata["placement_names"]), *parts, device=device)
        return cls(capacity, metadata["directions"], nets, device=device, **options, **metadata["rules"])

    def summary(self) -> dict[str, Any]:
        grid = "x".join(map(str, self.shape))
        return {"format": self.format, "grid": grid, "pins": len(self.nets.pins)}

    def __repr__(self) -> str:
        # `summary` omits the number of nets, because the summary of the routes has it.
        sizes = f"shape={self.shape}, nets={len(self.nets)}, pins={len(self.nets.pins)}"
        return f"Design(format={self.format!r}, {sizes}, device={self.device!r})"


def _checked_ranges(given: Any, count: int, shape: tuple[int, ...], directions: str, device: Device) -> Array:
    ranges = as_array(given, "net_layers")
    if ranges.shape != (count, 2):
        raise InputError(f"net_layers must be {count:,} rows of the lowest and the highest layer, not {ranges.shape}")
    ranges = index_vector(ranges.reshape(-1), "net_layers.flat", shape[0], device).reshape(-1, 2)
    for low, high in layer_classes(ranges, shape[0]):
        needed = {letter for letter, side in zip("xy", shape[1:], strict=True) if side > 1}
        if low > high or not needed <= set(directions[low : high + 1]):
            raise InputError(f"net_layers has the range {low} to {high}, which lacks a layer along x or along y")
    return ranges


def checked_names(names: Any, count: int) -> pa.Array:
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
