"""Reading global routing cases: ISPD 2007/2008, the ISPD98 "ibm" text, and ISPD 2024."""

from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any

import numpy as np

from gpuflow.data.checks import first_true
from gpuflow.data.design import Design
from gpuflow.data.design_options import MAX_WIDTH
from gpuflow.data.device import Device
from gpuflow.data.nets import Nets
from gpuflow.errors import InputError
from gpuflow.formats.designs import net_file
from gpuflow.formats.designs.lines import DesignText, distinct_names
from gpuflow.formats.files import PathLike, suffix_of
from gpuflow.formats.text.blocks import shown
from gpuflow.formats.text.scanning import follow_counts, gather_pins
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.threads import map_parts, thread_count

_MAX_THREADS = 8
_CELLS_PER_THREAD = 1 << 18


def read(paths: Sequence[PathLike], device: Device) -> Design:
    if len(paths) == 1 and suffix_of(paths[0]) not in (".cap", ".net"):
        with ThreadPoolExecutor(1, "gpuflow-design") as pool:
            return _read_2008(DesignText.read(paths[0]), pool, device)
    if len(paths) != 2:
        raise InputError(f"a design is one .gr or ibm file, or a .cap and a .net file, but got {list(map(str, paths))}")
    swapped = suffix_of(paths[0]) == ".net" or suffix_of(paths[1]) == ".cap"
    cap_path, net_path = paths[::-1] if swapped else paths
    with ThreadPoolExecutor(min(thread_count(), _MAX_THREADS), "gpuflow-design") as pool:
        grid = pool.submit(lambda: _read_cap(DesignText.read(cap_path)))
        pieces = net_file.read_pieces(net_path, pool)
        naming = pool.submit(distinct_names, [piece.text for piece in pieces], [piece.names for piece in pieces])
        capacity, directions, rules = grid.result()
        nets = net_file.join(pieces, capacity.shape)
    return Design(capacity, directions, nets, format="ispd2024", names=naming.result(), device=device, **rules)


def _read_2008(text: DesignText, pool: Executor, device: Device) -> Design:
    text.scan()
    planar = len(text.line(0).split()) == 3
    width, height, layers = (*text.header(0, "grid", 2 if planar else 3, low=1).tolist(), 1)[:3]
    text.check_grid(layers, width, height)
    vertical, horizontal = text.header(1, "vertical capacity", layers), text.header(2, "horizontal capacity", layers)
    frame, line = np.array([0, 0, 1, 1]), 3
    if not planar:
        widths = text.header(3, "minimum width", layers, 1, MAX_WIDTH)
        spacings = text.header(4, "minimum spacing", layers, 0, MAX_WIDTH)
        text.header(5, "via spacing", layers)
        frame, line = text.header(6, "", 4, low=-(2**31)), 7
        if frame[2:].min() < 1:
            raise text.unexpected(6, "an origin and a tile of at least 1 by 1")
    net_ids, net_widths = _find_nets(text, line, planar)
    offsets, end = text.heads - text.heads[0] - np.arange(len(text.heads)), int(text.heads[-1])
    naming = pool.submit(lambda: distinct_names([text], [text.net_names()]))
    origin, tile, shape = np.array([(1, *frame[:2]), (1, *frame[2:]), (layers, width, height)])
    pins = np.empty((offsets[-1], 3), np.int32)
    if (wrong := gather_pins(text.lines, text.heads, origin, tile, shape, pins)) >= 0:
        text.integers(np.array([wrong]), 3 - planar, "a pin as 'x y'" if planar else "a pin as 'x y layer'")
        raise text.fault(wrong, f"the pin {shown(text.line(wrong))} is outside the grid")
    edges, changed = _read_adjustments(text, end, (layers, width, height))

    # A metal layer becomes one grid layer for each direction in which it has tracks.
    has_tracks = np.column_stack([horizontal, vertical]) > 0
    has_tracks[edges[changed > 0, 0], edges[changed > 0, 1]] = True
    has_tracks[-1] |= ~has_tracks.any(axis=0)
    held = [(level, axis) for level in range(layers) for axis in np.flatnonzero(has_tracks[level]).tolist() or [-1]]
    text.check_grid(len(held), width, height)
    capacity = np.zeros((len(held), width, height))
    for layer, (level, axis) in enumerate(held):
        if axis >= 0:
            capacity[layer] = (horizontal, vertical)[axis][level]
            mine = (edges[:, 0] == level) & (edges[:, 1] == axis)
            capacity[layer, edges[mine, 2], edges[mine, 3]] = changed[mine]
    held_levels = np.array([level for level, _ in held])
    pins[:, 0] = np.searchsorted(held_levels, np.arange(layers)).astype(np.int32)[pins[:, 0]]
    nets = Nets(offsets, pins, device="cpu")
    options: dict[str, Any] = {"format": "ibm"}
    if not planar:
        options = {"layer_widths": widths[held_levels], "layer_spacings": spacings[held_levels], "levels": held_levels}
        options |= {"origin": frame[:2], "tile": frame[2:], "net_widths": net_widths}
    directions = "".join("xy-"[axis] for _, axis in held)
    return Design(capacity, directions, nets, names=naming.result(), net_ids=net_ids, device=device, **options)


def _find_nets(text: DesignText, line: int, planar: bool) -> tuple[Array, Array]:
    """Set `text.heads`, and return the nets' ids and widths."""
    promised = int(text.header(line, "num net", 1)[0])
    heads = follow_counts(text.lines, line + 1, promised)
    form = "a net as 'name id pins'" if planar else "a net as 'name id pins width'"
    text.heads = heads
    # A wrong pin count misaligns all later nets, so report the first line that has the wrong number of words.
    counts = np.diff(text.lines.offsets[heads[0] : heads[-1] + 1])
    counts[heads[:-1] - heads[0]] -= 1
    if (wrong := counts != 3 - planar).any():
        first = heads[0] + first_true(wrong)
        raise text.unexpected(first, form if first in heads else f"one of its pins, in {3 - planar} numbers")
    if len(heads) <= promised:
        last = int(heads[-1])
        if last == text.count:
            raise text.fault(line, f"the header promises {promised:,} nets, but the file has {len(heads) - 1:,}")
        raise text.unexpected(last, f"{form} with that many pins after it")
    numbers = text.integers(heads[:-1], 2 if planar else 3, form, skip=1)
    widths = np.ones(promised, np.int64) if planar else numbers[:, 2]
    text.require((widths >= 0) & (widths <= MAX_WIDTH), heads, f"a width from 0 to {MAX_WIDTH:,}")
    return numbers[:, 0], widths


def _read_adjustments(text: DesignText, line: int, shape: tuple[int, int, int]) -> tuple[Array, Array]:
    """Rows of `layer, axis, x, y`, where axis 0 is x, and the capacity of each of those edges."""
    lines = np.arange(line + 1, text.count)
    if line < text.count:
        expected = "the number of capacity adjustments, since the header promises no more nets"
        promised = int(text.integers(np.array([line]), 1, expected)[0, 0])
        if promised != len(lines):
            raise text.fault(line, f"{promised:,} capacity adjustments are promised, but {len(lines):,} follow")
    rows = text.integers(lines, 7, "a capacity adjustment as 'x1 y1 layer x2 y2 layer capacity'")
    one, other = rows[:, [2, 0, 1]] - [1, 0, 0], rows[:, [5, 3, 4]] - [1, 0, 0]
    for end in (one, other):
        text.check_inside(end, shape, lines, "capacity adjustment")
    gaps, low = abs(one - other), np.minimum(one, other)
    is_edge = (gaps[:, 0] == 0) & (gaps[:, 1] + gaps[:, 2] == 1) & (rows[:, 6] >= 0)
    text.require(is_edge, lines, "neighboring cells of one layer and a capacity of at least 0")
    return np.column_stack([low[:, 0], gaps[:, 2], low[:, 1:]]), rows[:, 6]


def _read_cap(text: DesignText) -> tuple[Array, str, dict[str, Any]]:
    text.scan()
    text.refuse_whole_design()
    layers, width, height = text.header(0, "", 3, low=1).tolist()
    text.check_grid(layers, width, height)
    _check_cap_lines(text, layers, width, height)
    values, plane = text.lines.values, 3 + width * height
    start = 3 + layers + width + height

    def check(good: Array, first: int, expected: str) -> None:
        if not good.all():
            word = first + first_true(~good)
            line = int(np.searchsorted(text.lines.offsets, word, side="right")) - 1
            raise text.fault(line, f"expected {expected} as word {word - text.lines.offsets[line] + 1}")

    def turn_layer(layer: int) -> bool:
        """Copy a layer's rows to `capacity`. Returns whether all its words but the name are numbers."""
        capacity[layer] = table[layer, 3:].reshape(height, width).T
        return not np.isnan(table[layer, 1:]).any()

    table, capacity = values[start:].reshape(layers, plane), np.empty((layers, width, height))
    check(~np.isnan(values[:start]), 0, "a number")
    for layer, is_good in enumerate(map_parts(turn_layer, layers, capacity.size // _CELLS_PER_THREAD)):
        if not is_good:
            check(~np.isnan(table[layer, 1:]), start + layer * plane + 1, "a number")
    costs, lengths = values[3 : 5 + layers], values[5 + layers : start]
    check((values[3:start] >= 0) & (values[3:start] < 2**31), 3, "a number from 0 to 2,147,483,647")
    check(lengths % 1 == 0, 5 + layers, "a whole length")
    for layer in range(layers):
        check(np.isin(table[layer, 1:2], (0, 1)), start + layer * plane + 1, "the direction 0 or 1")
    directions = "-" + "".join("xy"[int(axis)] for axis in table[1:, 1])
    rules = {"wire_cost": costs[0], "via_cost": costs[1], "overflow_weights": costs[2:]}
    rules |= {"x_lengths": lengths[: width - 1], "y_lengths": lengths[width - 1 :]}
    for letter, side in zip("xy", (width, height), strict=True):
        if side > 1 and letter not in directions:
            raise text.fault(0, f"no layer above the first runs along {letter}")
    return capacity, directions, rules


def _check_cap_lines(text: DesignText, layers: int, width: int, height: int) -> None:
    """Check the length of each line. The total count of words would not reveal a transposed or misaligned table."""
    # How many lines come next, the words on each, and what they are. A side of one cell has no line of lengths.
    runs = [(1, 3, "the grid"), (1, 2 + layers, f"the wire cost, the via cost and {layers} overflow weights")]
    for letter, side in zip("xy", (width, height), strict=True):
        runs += [(int(side > 1), side - 1, f"{side - 1:,} edge lengths along {letter}")]
    runs += [
        (1, 3, "a layer as 'name direction min_length'"),
        (height, width, f"a row of {width:,} capacities"),
    ] * layers
    run_of_line = np.repeat(np.arange(len(runs)), [lines for lines, _, _ in runs])
    wanted = np.array([words for _, words, _ in runs])[run_of_line]
    found = np.r_[np.diff(text.lines.offsets), 0][: len(wanted)]
    if (wrong := found != wanted[: len(found)]).any():
        line = first_true(wrong)
        raise text.fault(line, f"expected {runs[run_of_line[line]][2]}, but found {found[line]:,} words")
    if text.count > len(wanted):
        raise text.unexpected(len(wanted), f"the end after {layers} layers")
