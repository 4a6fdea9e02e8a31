"""The options of `read_design` that choose layers and withhold tracks."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import Array


class Options(NamedTuple):
    """As the user gave them."""

    layers: Any = None
    clock_layers: Any = None
    adjustment: Any = 0.0
    regions: Any = ()
    via_cost: Any = 1
    via_demand: Any = False


class Region(NamedTuple):
    box: Array
    """`x0, y0, x1, y1` in microns."""
    levels: range
    share: float


def layer_range(option: str, given: Any, names: list[str]) -> range:
    if isinstance(given, str) or not isinstance(given, Sequence) or len(given) != 2:
        raise InputError(f"{option} is {given!r}; it must be the names of the lowest and the highest layer")
    low, high = (_level(option, name, names) for name in given)
    if low > high:
        raise InputError(f"{option} is {given!r}, but {given[0]} lies above {given[1]}")
    return range(low, high + 1)


def shares_withheld(adjustment: Any, names: list[str]) -> Array:
    """The share of each level. Where keys of the dict overlap, that for fewer layers counts."""
    given, shares = adjustment if isinstance(adjustment, Mapping) else {"*": adjustment}, np.zeros(len(names))
    entries = [(_levels("adjustment", key, names), _share("adjustment", share)) for key, share in given.items()]
    for levels, share in sorted(entries, key=lambda entry: -len(entry[0])):
        shares[levels] = share
    return shares


def checked_regions(regions: Any, names: list[str]) -> list[Region]:
    checked = []
    for region in regions:
        is_whole = isinstance(region, Sequence) and len(region) == 6
        if not is_whole or not all(isinstance(each, Real) and math.isfinite(each) for each in region[:4]):
            raise InputError(f"regions has {region!r}; each must be (x0, y0, x1, y1, layer, adjustment), in microns")
        box = np.sort(np.array(region[:4], np.float64).reshape(2, 2), axis=0).reshape(-1)
        checked.append(Region(box, _levels("a region", region[4], names), _share("a region's adjustment", region[5])))
    return checked


def withhold(tracks: Array, share: float) -> Array:
    """OpenROAD's rule: round down, but leave an edge its last track unless all are withheld."""
    return np.maximum(np.floor(tracks * (1 - share) + 1e-9), (tracks > 0) & (share < 1))


def _levels(option: str, given: Any, names: list[str]) -> range:
    """Those of a name, of a pair of the lowest and the highest, or of `*`."""
    if not isinstance(given, str):
        return layer_range(option, given, names)
    return range(len(names)) if given == "*" else layer_range(option, (given, given), names)


def _level(option: str, name: Any, names: list[str]) -> int:
    if name not in names:
        raise InputError(f"{option} names the unknown layer {name!r}; the routing layers are {', '.join(names)}")
    return names.index(name)


def _share(option: str, share: Any) -> float:
    if not isinstance(share, Real) or not 0 <= float(share) <= 1:
        raise InputError(f"{option} is {share!r}; it must be a share of the tracks, from 0 to 1")
    return float(share)
