"""Reading and writing route guides, in the syntax of the ISPD 2018 contest, which OpenROAD uses too."""

from concurrent.futures import ThreadPoolExecutor
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuflow.data.device import Device
from gpuflow.data.guides import Guides
from gpuflow.formats.designs.words import NOT_A_NUMBER, Words
from gpuflow.formats.files import PathLike
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.threads import thread_count

_CHUNK_RECTANGLES = 1 << 16
_MAX_THREADS = 8
_RECTANGLE = "a rectangle as 'x0 y0 x1 y1 layer', or ')'"


def read(path: PathLike, device: Device) -> Guides:
    words = Words(path)
    marks = words.index_in("()")[words.ids]
    opens, closes = np.flatnonzero(marks == 0), np.flatnonzero(marks == 1)
    heads = np.append(0, closes + 1)
    count = min(len(opens), len(closes))
    words.require(opens[:count] == heads[:count] + 1, heads[:count] + 1, "'(' after the name of a net")
    counts = (closes[:count] - opens[:count] + 3) // 5
    nets = np.repeat(np.arange(count), counts)
    starts = (opens[:count] + 1 - 5 * (counts.cumsum() - counts))[nets] + 5 * np.arange(len(nets))
    corners = words.values[words.ids.take(starts[:, None] + np.arange(4), mode="clip")]
    words.require((starts + 4 < closes[nets]) & (corners != NOT_A_NUMBER).all(axis=1), starts, _RECTANGLE)
    if heads[count] < len(words):
        raise words.fault(
            len(words), f"the guides of {words.text(heads[count])} are incomplete; is the file truncated?"
        )
    words.require((corners[:, :2] < corners[:, 2:]).all(axis=1), starts, "the lower left corner first")
    # A net may have several blocks.
    _, firsts, net_of = np.unique(words.ids[heads[:count]], return_index=True, return_inverse=True)
    _, layer_firsts, layers = np.unique(words.ids[starts + 4], return_index=True, return_inverse=True)
    layer_names = words.names(starts[layer_firsts] + 4).to_pylist()
    rows = np.column_stack([net_of[nets], layers, corners])
    return Guides(words.names(heads[firsts]), layer_names, rows, device=device)


def write(file: IO[bytes], guides: Guides, gcell: tuple[int, int]) -> None:
    """`guides` are on the host. A net without rectangles is left out."""
    rows = _with_commonest_size(guides.rectangles, gcell)
    is_first = np.diff(rows[:, 0], prepend=-1) != 0
    is_last = np.roll(is_first, -1)
    layer_names, nothing = pa.array(guides.layer_names, pa.large_string()), _text("")

    def print_chunk(begin: int) -> pa.Buffer:
        part = slice(begin, begin + _CHUNK_RECTANGLES)
        nets, layers, *corners = np.ascontiguousarray(rows[part].T)
        numbers = (pa.array(column).cast(pa.large_string()) for column in corners)
        lines = pc.binary_join_element_wise(*numbers, layer_names.take(layers), _text(" "))
        heads = pc.binary_join_element_wise(
            guides.names.take(pa.array(nets, mask=~is_first[part])), _text("\n(\n"), nothing
        )
        tails = pc.if_else(is_last[part], _text("\n)\n"), _text("\n"))
        _, offsets, text = pc.binary_join_element_wise(heads, lines, tails, nothing, null_handling="replace").buffers()
        return text[: np.frombuffer(offsets, np.int64)[len(nets)]]

    with ThreadPoolExecutor(min(thread_count(), _MAX_THREADS), "gpuflow-guides") as pool:
        for text in pool.map(print_chunk, range(0, len(rows), _CHUNK_RECTANGLES)):
            file.write(text)
    pa.default_memory_pool().release_unused()  # Otherwise the pool keeps more than the file's size.


def _text(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())


def _with_commonest_size(rows: Array, gcell: tuple[int, int]) -> Array:
    """OpenROAD takes the commonest width and height for the gcell's. Where they are not, repeat a covered gcell."""
    sides, missing = [rows[:, 4 + axis] - rows[:, 2 + axis] for axis in range(2)], 0
    for own, side in zip(sides, gcell, strict=True):
        others = np.unique(own[own != side], return_counts=True)[1]
        missing = max(missing, others.max(initial=-1) + 1 - (len(own) - others.sum()))
    if missing <= 0:
        return rows
    # The last row and column of gcells are larger, so take the rectangle that starts farthest from them.
    chosen = int(np.argmax((rows[:, 2:4] + 2 * np.array(gcell) <= rows[:, 4:].max(axis=0)).sum(axis=1)))
    return np.insert(rows, np.full(missing, chosen), [*rows[chosen, :4], *(rows[chosen, 2:4] + gcell)], axis=0)
