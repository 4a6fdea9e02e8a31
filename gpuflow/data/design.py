"""A global routing problem."""

import dataclasses
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from gpuflow.data.arrow import from_column, pack_column, read_metadata, table_with_metadata, unpack_column
from gpuflow.data.checks import as_array, check_choice, check_integer, first_true, index_vector, integer_vector
from gpuflow.data.cost_grid import check_layers, grid_column
from gpuflow.data.device import resolve_device, to_device
from gpuflow.data.nets import Nets
from gpuflow.data.value import Value
from gpuflow.errors import InputError
from gpuflow.kernels.route.grid_state import MAX_NETS
from gpuflow.kernels.route.metric import Rules
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, namespace

# Stored routes hold a design's facts, and those hold the fields of `Rules`: a change to either is one to both formats.
_VERSION = 1
FORMATS = ("ispd2008", "ibm", "ispd2024")
MAX_WIDTH = 10_000


class CheckedNames(NamedTuple):
    """Distinct words, one for each net. A reader has checked them, and a second check is slow."""

    array: pa.Array


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Design(Value):
    """Nets that compete for the tracks of a layered grid. Its `format` decides the metric and the solution's syntax."""

    capacity: Array
    """float64 `[layer, x, y]`, for the edge to the next cell in the layer's direction."""
    directions: str
    nets: Nets
    names: pa.Array
    net_ids: pa.Array
    """The number that follows each net's name in a solution of the 2008 syntax."""
    net_widths: Array
    rules: Rules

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
        """`rules` may set the other fields of `Rules`, each to one number or to a sequence."""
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
        checked = _checked_rules(format, rules, capacity.shape, directions)
        if format != "ispd2008" and net_widths is not None and (widths != 1).any():
            raise InputError(f"the {format} format has no net_widths")
        state = {"capacity": capacity, "directions": directions, "nets": nets.to(target), "names": names}
        self.__setstate__({**state, "net_ids": pa.array(ids.astype(np.int64)), "net_widths": widths, "rules": checked})

    @property
    def shape(self) -> tuple[int, int, int]:
        """The number of layers, and of cells along x and along y."""
        layers, width, height = self.capacity.shape
        return layers, width, height

    @property
    def format(self) -> str:
        return self.rules.format

    def to_arrow(self) -> pa.Table:
        """One row for each cell, in the order of the array: `capacity`. The nets are in the metadata."""
        return table_with_metadata({"capacity": self.capacity.reshape(-1)}, "Design", _VERSION, **self._facts())

    @classmethod
    def from_arrow(cls, table: pa.Table, *, device: str | None = None) -> Self:
        metadata = read_metadata(table, "Design", _VERSION)
        return cls._from_facts(grid_column(table, "capacity", metadata), metadata, device)

    def _facts(self) -> dict[str, Any]:
        """All but the capacities, as JSON."""
        arrays = {"offsets": self.nets.offsets, "pins": self.nets.pins, "groups": self.nets.groups}
        arrays |= {"names": self.names, "net_ids": self.net_ids, "net_widths": self.net_widths}
        packed = {name: pack_column(array) for name, array in arrays.items() if array is not None}
        return {"shape": self.shape, "directions": self.directions, "rules": dataclasses.asdict(self.rules), **packed}

    @classmethod
    def _from_facts(cls, capacity: Array, facts: dict[str, Any], device: str | None) -> Self:
        offsets, pins, groups, ids, widths = (
            from_column(unpack_column(facts[name]), name) if name in facts else None
            for name in ("offsets", "pins", "groups", "net_ids", "net_widths")
        )
        nets, names = Nets(offsets, pins, groups=groups, device=device), unpack_column(facts["names"])
        options = {"names": names, "net_ids": ids, "net_widths": widths, **facts["rules"]}
        return cls(capacity, facts["directions"], nets, device=device, **options)

    def summary(self) -> dict[str, Any]:
        grid = "x".join(map(str, self.shape))
        return {"format": self.format, "grid": grid, "pins": len(self.nets.pins)}

    def __repr__(self) -> str:
        # A summary leaves the count of nets to the routes beside it.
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
    """The position of the first name that has come before."""
    repeats = names.dictionary_encode().indices.to_numpy() != np.arange(len(names))
    return first_true(repeats) if repeats.any() else None


def _checked_rules(format: str, given: dict[str, Any], shape: tuple[int, ...], directions: str) -> Rules:
    check_choice("format", format, FORMATS)
    layers, width, height = shape
    most = float(INT32_MAX)
    # Each rule's format, default, count, range and type.
    known: dict[str, tuple[str, Any, int | None, float, float, type]] = {
        "wire_cost": ("ispd2024", 1, None, 0, most, float),
        "via_cost": ("ispd2024", int(format != "ibm"), None, 0, most, float),
        "overflow_weights": ("ispd2024", 1, layers, 0, most, float),
        "x_lengths": ("ispd2024", 1, width - 1, 0, most, int),
        "y_lengths": ("ispd2024", 1, height - 1, 0, most, int),
        "layer_widths": ("ispd2008", 1, layers, 1, MAX_WIDTH, int),
        "layer_spacings": ("ispd2008", 0, layers, 0, MAX_WIDTH, int),
        "levels": ("ispd2008", range(layers), layers, 0, layers - 1, int),
        "origin": ("ispd2008", 0, 2, -most, most, int),
        "tile": ("ispd2008", 1, 2, 1, most, int),
    }
    for name in given:
        check_choice("an option", name, known)
    rules: dict[str, Any] = {}
    for name, (owner, default, count, low, high, kind) in known.items():
        values = as_array(given.get(name, default), name)
        fits = values.dtype.kind in "iuf" and values.shape in ((), (count,))
        if not (fits and ((values >= low) & (values <= high)).all() and (kind is float or not (values % 1).any())):
            wanted = f"one {'integer' if kind is int else 'number'}{'' if count is None else f' or {count:,}'}"
            raise InputError(f"{name} is {given[name]!r:.60}; it must be {wanted}, from {low:,.0f} to {high:,.0f}")
        if owner != format and (values != np.asarray(default)).any():
            raise InputError(f"the {format} format has no {name}")
        rules[name] = kind(values) if count is None else tuple(np.broadcast_to(values, count).astype(kind).tolist())
    if rules["levels"][0] != 0 or not set(np.diff(rules["levels"]).tolist()) <= {0, 1}:
        raise InputError(f"levels is {rules['levels']}; it must start at 0 and rise by 0 or 1")
    if format == "ibm" and sorted(directions) != ["x", "y"]:
        raise InputError(f"directions is {directions!r}, but the ibm format has one layer along x and one along y")
    if format == "ispd2024" and (directions[0] != "-" or "-" in directions[1:]):
        raise InputError(f"directions is {directions!r}, but in the ispd2024 format layer 0 alone has no wires")
    return Rules(format, **rules)
