"""The points of a file together with their other attributes."""

import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from gpuflow.data.arrow import to_column
from gpuflow.errors import InputError
from gpuflow.formats.text.fields import REAL, Labels
from gpuflow.kernels.runtime.arrays import Array

Attributes = Sequence[str | int] | Literal[True]
"""The names or positions of some columns, or True for all but the coordinates."""


@dataclass(frozen=True)
class PointFile:
    coordinates: Array
    attributes: dict[str, Any] = field(default_factory=dict)
    """A host array or an Arrow column for each name."""
    names: Sequence[str] = "xyz"
    """What the file calls the coordinates."""
    is_text: bool = False
    """The attributes are the cells of a text file, as they are spelled."""
    other_content: Sequence[str] = ()
    """What a PLY file has besides, such as faces."""
    las: Any = None
    """The whole content of a LAS file."""

    def in_axis_order(self) -> "PointFile":
        """With coordinates that the file calls x, y and z in that order, so that writing them swaps none."""
        names = [name.lower() for name in self.names]
        if names == sorted(names) or not set(names) <= set("xyz"):
            return self
        order = sorted(range(len(names)), key=names.__getitem__)
        return replace(self, coordinates=self.coordinates[:, order], names=[self.names[at] for at in order])

    def table(self, *, as_spelled: bool = False) -> pa.Table:
        """The coordinates, which are called x, y and z unless an attribute is, and then the attributes."""
        axes = "xyz"[: self.coordinates.shape[1]]
        names = self.names if {name.lower() for name in self.attributes} & set(axes) else axes
        others = [each if isinstance(each, pa.ChunkedArray) else to_column(each) for each in self.attributes.values()]
        if self.is_text and not as_spelled:
            others = list(map(_as_numbers, others))
        return pa.table([*self.coordinates.T, *others], names=[*names, *self.attributes])


def choose_attributes(names: Sequence[str], coordinates: Sequence[int], wanted: Attributes) -> dict[str, int]:
    """The position of each wanted column that is no coordinate, by a name that no other has."""
    if isinstance(wanted, str):
        wanted = [wanted]
    chosen: dict[str, int] = {}
    for column in range(len(names)) if wanted is True else wanted:
        is_position = isinstance(column, numbers.Integral)
        if not (0 <= int(column) < len(names) if is_position else names.count(column) == 1):
            raise InputError(f"there is no single attribute {column!r}; the columns are {list(names)}")
        at = int(column) if is_position else names.index(column)
        if at not in coordinates:
            chosen[names[at] if names.count(names[at]) == 1 else f"{names[at]}_{at}"] = at
    return chosen


def gathered(
    coordinates: Array,
    names: Sequence[str],
    chosen: Sequence[int],
    wanted: Attributes,
    column_at: Callable[[int], Any],
    **rest: Any,
) -> PointFile:
    """For a file whose columns are `names`, and whose `coordinates` are those at `chosen`."""
    attributes = {name: column_at(at) for name, at in choose_attributes(names, chosen, wanted).items()}
    return PointFile(coordinates, attributes, [names[at] for at in chosen], **rest)


class Cells(Labels):
    """Any text, also none."""

    def accept(self, values: pa.Array) -> pa.Array:
        return values


def _as_numbers(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells as numbers, if all are numbers or empty and none would lose digits, as `007` would."""
    filled = pc.if_else(pc.equal(cells, ""), None, cells)

    def all_match(pattern: str) -> bool:
        return bool(pc.all(pc.match_substring_regex(filled, f"^({pattern})$")).as_py())

    if pc.any(pc.match_substring_regex(filled, r"^(-?0[0-9]|\+[0-9]+$)")).as_py():
        return cells
    try:
        if all_match("-?[0-9]+"):
            return filled.cast(pa.int64())
        return filled.cast(pa.float64()) if all_match(REAL) else cells
    except pa.ArrowInvalid:  # An integer of over 64 bits.
        return cells
