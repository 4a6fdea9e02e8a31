"""The nets of a DEF file, and the points at which a route may reach their pins."""

import warnings
from typing import NamedTuple

import numpy as np

from gpuflow.data.checks import first_true
from gpuflow.formats.designs.lefdef.components import Components
from gpuflow.formats.designs.lefdef.def_file import DefFile, IoPin, Items, Key
from gpuflow.formats.designs.lefdef.library import Master
from gpuflow.formats.designs.lefdef.shapes import turn_points
from gpuflow.formats.designs.words import quoted
from gpuflow.kernels.primitives.runs import run_starts
from gpuflow.kernels.runtime.arrays import Array

IO = -1
"""In place of a component: the pin is one of the design's own."""
_SPELLING = str.maketrans("<{(>})", "[[[]]]", "\\")


class Terminals(NamedTuple):
    """The pins of nets, by net."""

    nets: Array
    components: Array
    positions: Array
    """Of each pin's name in the file."""

    def where(self, chosen: Array) -> "Terminals":
        return Terminals(*(column[chosen] for column in self))


class AccessPoints(NamedTuple):
    """The centers of the rectangles of each terminal, in the order of the terminals."""

    terminals: Array
    levels: Array
    x: Array
    y: Array
    is_large: Array

    def where(self, chosen: Array) -> "AccessPoints":
        return AccessPoints(*(column[chosen] for column in self))


def net_items(file: DefFile) -> Items:
    """The entries of NETS that are nets."""
    begins, ends = file.items("NETS")
    is_net = file.keys[begins + 1] != Key.MUSTJOIN
    return Items(begins[is_net], ends[is_net])


def clock_nets(file: DefFile, items: Items) -> Array:
    found, is_clock = file.find(items, Key.CLOCK), np.zeros(len(items.begins), np.bool_)
    is_clock[items.owners(found[(file.keys[found - 1] == Key.USE) & (file.keys[found - 2] == Key.PLUS)])] = True
    return is_clock


def read_terminals(file: DefFile, items: Items, components: Components, io_pins: dict[str, IoPin]) -> Terminals:
    words, keys = file.words, file.keys
    options, stops = file.find(items, Key.PLUS), items.ends.copy()
    options = options[keys[options + 1] != Key.SYNTHESIZED]
    np.minimum.at(stops, items.owners(options), options)
    opens = file.find(items, Key.OPEN)
    nets = items.owners(opens)
    opens, nets = opens[opens < stops[nets]], nets[opens < stops[nets]]
    closes = opens + 3 + 2 * (keys[opens + 3] == Key.PLUS)
    file.require(closes, Key.CLOSE, "a pin as '( instance pin )'")
    # After the name and after each pin comes another pin, or the end of the list.
    for following, stop in ((items.begins + 2, stops), (closes + 1, stops[nets])):
        words.require((keys[following] == Key.OPEN) | (following == stop), following, "a pin as '( instance pin )'")

    owners = file.numbered(components.positions, "component")[words.ids[opens + 1]]
    is_io, is_every = keys[opens + 1] == Key.PIN, keys[opens + 1] == Key.STAR
    if (unknown := (owners < 0) & ~is_io & ~is_every).any():
        name = opens[first_true(unknown)] + 1
        raise words.fault(name, f"unknown instance {quoted(words.text(name))}: it is not in COMPONENTS")
    listed = Terminals(nets, np.where(is_io, IO, owners), opens + 2)
    added = [_unlisted_io_pins(file, items, listed.where(is_io), io_pins)]
    for net, _, position in zip(*listed.where(is_every), strict=True):
        has_pin = [_find_pin(master, words.text(position)) is not None for master in components.masters]
        found = np.flatnonzero(np.array(has_pin, np.bool_)[components.master_of])
        added.append(Terminals(np.full(len(found), net), found, np.full(len(found), position)))
    joined = Terminals(*map(np.concatenate, zip(listed.where(~is_every), *added, strict=True)))
    return joined.where(np.argsort(joined.nets, kind="stable"))


def _unlisted_io_pins(file: DefFile, items: Items, listed: Terminals, io_pins: dict[str, IoPin]) -> Terminals:
    """A pin belongs to the net that it names, whether or not the net lists it."""
    words, net_of = file.words, file.numbered(items.begins + 1, "net")
    known = set(words.texts(words.ids[listed.positions]))
    pins = [pin for name, pin in io_pins.items() if name not in known and pin.net_position]
    nets = net_of[words.ids[np.array([pin.net_position for pin in pins], np.int64)]]
    return Terminals(nets, np.full(len(pins), IO), np.array([pin.position for pin in pins], np.int64)).where(nets >= 0)


def _find_pin(master: Master, name: str) -> Array | None:
    """LEF and DEF files may differ in their brackets for bus bits, and in what they escape."""
    if name in master.pins:
        return master.pins[name]
    plain = name.translate(_SPELLING)
    return next((rows for pin, rows in master.pins.items() if pin.translate(_SPELLING) == plain), None)


def access_points(
    file: DefFile, terminals: Terminals, is_routed: Array, components: Components, io_pins: dict[str, IoPin], top: int
) -> AccessPoints:
    """Those of the terminals that are routed, which are numbered among themselves. All must exist."""
    words, is_io = file.words, terminals.components == IO
    master_of = np.append(components.master_of, len(components.masters))[terminals.components]
    kinds = master_of.astype(np.int64) << 32 | words.ids[terminals.positions]
    _, firsts, kind_of = np.unique(kinds, return_index=True, return_inverse=True)
    is_needed = np.bincount(kind_of[is_routed], minlength=len(firsts)) > 0
    tables, above = [np.empty((0, 4), np.int64)], ""
    for kind, first in enumerate(firsts.tolist()):
        position = terminals.positions[first]
        name = words.text(position)
        if is_io[first]:
            rows, owner = io_pins[name].rows if name in io_pins else None, "the design"
        else:
            master = components.masters[master_of[first]]
            rows, owner = _find_pin(master, name), f"the master {master.name}"
        if rows is None:
            raise words.fault(position, f"unknown pin {quoted(name)}: {owner} has none of that name")
        if is_needed[kind] and not len(rows):
            lack = "is not placed, or has" if is_io[first] else "has"
            position = io_pins[name].position if is_io[first] else position
            raise words.fault(position, f"the pin {quoted(name)} of {owner} {lack} no shape on a routing layer")
        tables.append(_centers(rows, top) if is_needed[kind] else tables[0])
        if is_needed[kind] and not is_io[first] and tables[-1][0, 0] > top:
            above = f"the pin {name} of {owner} lies above the allowed layers"
    if above:
        warnings.warn(f"{words.source.path}: {above}, and TritonRoute refuses guides up there", stacklevel=2)

    offsets, table = np.cumsum([len(points) for points in tables]), np.concatenate(tables)
    kind_of, owners = kind_of[is_routed], terminals.components[is_routed]
    counts = np.diff(offsets)[kind_of]
    terminal = np.repeat(np.arange(len(counts)), counts)
    rows, owners = np.arange(len(terminal)) + (offsets[kind_of] - counts.cumsum() + counts)[terminal], owners[terminal]
    # The shapes of the design's own pins are placed already, so `IO` selects an entry that does nothing.
    x, y = turn_points(table[:, 1][rows], table[:, 2][rows], np.append(components.orientations, 0)[owners])
    dx, dy = (np.append(components.origins[:, axis], 0)[owners] for axis in range(2))
    return AccessPoints(terminal, table[:, 0][rows], x + dx, y + dy, table[:, 3][rows] > 0)


def _centers(rows: Array, top: int) -> Array:
    """Rows of `level, x, y, is_large`, for a pin's rectangles on its highest layer up to `top`."""
    levels = rows[:, 0]
    rows = rows[levels == (levels[levels <= top].max() if levels.min() <= top else levels.min())]
    areas = (rows[:, 3] - rows[:, 1]) * (rows[:, 4] - rows[:, 2])
    return np.column_stack([rows[:, 0], (rows[:, 1:3] + rows[:, 3:]) // 2, areas >= areas.max() / 2])


def in_gcells(points: AccessPoints, bounds: tuple[Array, Array]) -> tuple[AccessPoints, Array]:
    """One point for each gcell through which a pin may be reached, and those gcells as rows of `layer, x, y`.

    A detailed router needs room for a via, so a guide that meets only a pin's fringe might not count as covering it.
    A gcell serves if it has the center of a large rectangle, or the most centers, which is OpenROAD's own choice.
    """
    x, y = (
        ((values - own[0]) // (own[1] - own[0])).clip(0, len(own) - 2).astype(np.int32)
        for values, own in zip((points.x, points.y), bounds, strict=True)
    )
    # Most pins lie in one gcell. They get their first large rectangle, and need no vote.
    rows, (is_chosen, is_spread) = np.flatnonzero(points.is_large), np.zeros((2, len(x)), np.bool_)
    is_chosen[rows[run_starts(points.terminals[rows])]] = True
    is_spread[points.terminals[(run_starts(x) | run_starts(y)) & ~run_starts(points.terminals)]] = True
    rows = np.flatnonzero(is_spread[points.terminals])
    keys = points.terminals[rows].astype(np.int64) << 31 | x[rows] * (len(bounds[1]) - 1) + y[rows]
    order = np.argsort(keys, kind="stable")
    rows, starts = rows[order], np.flatnonzero(run_starts(keys[order]))
    firsts, is_pin_start = rows[starts], run_starts(points.terminals[rows[starts]])
    votes = np.diff(starts, append=len(rows)) << 32 | len(x) - firsts  # On a tie, the earlier rectangle wins.
    most = np.maximum.reduceat(votes, np.flatnonzero(is_pin_start))[is_pin_start.cumsum() - 1]
    large = np.maximum.reduceat(np.where(points.is_large[rows], rows, -1), starts)
    is_chosen[rows] = False
    is_chosen[np.where(large >= 0, large, firsts)[(large >= 0) | (votes == most)]] = True
    chosen = np.flatnonzero(is_chosen)
    return points.where(chosen), np.column_stack([points.levels[chosen], x[chosen], y[chosen]])
