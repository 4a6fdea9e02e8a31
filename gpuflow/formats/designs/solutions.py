"""Writing global routes. Each solution format is one function, which takes a design of any format."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuflow.data.checks import check_choice
from gpuflow.data.design import Design
from gpuflow.data.guides import Guides
from gpuflow.formats.designs import guide_file
from gpuflow.formats.files import PathLike, writing
from gpuflow.formats.text.printing import Syntax, print_nets
from gpuflow.kernels.runtime.arrays import Array, to_host
from gpuflow.kernels.runtime.threads import thread_count

_CHUNK_NETS = 1 << 12
_MAX_THREADS = 8


def write(design: Design, segments: Array, path: PathLike, format: str | None) -> None:
    """Without `format`, the solution gets that of the design."""
    check_choice("format", format, [None, *_WRITERS])
    with writing(path) as file:
        _WRITERS[format or {"lefdef": "guide"}.get(design.format, design.format)](file, design, segments)


def _write_guides(file: IO[bytes], design: Design, segments: Array) -> None:
    xs, ys = design.geometry.x_bounds, design.geometry.y_bounds
    guide_file.write(file, Guides._covering(design, segments).to("cpu"), (xs[1] - xs[0], ys[1] - ys[0]))


def _write_ispd2008(file: IO[bytes], design: Design, segments: Array) -> None:
    """Points are the centers of cells, and layers count from 1."""
    bounds = map(np.array, (design.geometry.x_bounds, design.geometry.y_bounds))
    labels = [np.array(design.metric.levels) + 1, *(each[:-1] + np.diff(each) // 2 for each in bounds)]
    head = [design.names, " ", design.net_ids.cast(pa.large_string()), "\n"]
    _write_nets(file, head, Syntax.of("({},{},{})-({},{},{})\n", "!\n", labels), segments)


def _write_ispd2024(file: IO[bytes], design: Design, segments: Array) -> None:
    """Points are the numbers of cells, and layers count from 0."""
    labels = [np.array(design.metric.levels), *map(np.arange, design.shape[1:])]
    _write_nets(file, [design.names, "\n(\n"], Syntax.of("{} {} {} {} {} {}\n", ")\n", labels), segments)


_WRITERS: dict[str, Callable[[IO[bytes], Design, Array], None]] = {
    "ispd2008": _write_ispd2008,
    "ibm": _write_ispd2008,
    "ispd2024": _write_ispd2024,
    "guide": _write_guides,
}


def _write_nets(file: IO[bytes], head: list[pa.Array | str], syntax: Syntax, segments: Array) -> None:
    """For each net, write the concatenated parts of `head` and then its segments. The first part is an array."""
    segments = to_host(segments)
    parts = (pa.scalar(part, pa.large_string()) if isinstance(part, str) else part for part in (*head, ""))
    _, head_offsets, head_bytes = pc.binary_join_element_wise(*parts).buffers()
    heads, count = (np.frombuffer(head_offsets, np.int64), np.frombuffer(head_bytes or b"", np.uint8)), len(head[0])
    bounds = np.searchsorted(segments[:, 0], np.arange(0, count + _CHUNK_NETS, _CHUNK_NETS, dtype=np.int32))

    def print_chunk(chunk: int) -> Array:
        nets = range(chunk * _CHUNK_NETS, min((chunk + 1) * _CHUNK_NETS, count))
        return print_nets(syntax, *heads, nets, segments[bounds[chunk] : bounds[chunk + 1]])

    with ThreadPoolExecutor(min(thread_count(), _MAX_THREADS), "gpuflow-solution") as pool:
        for text in pool.map(print_chunk, range(len(bounds) - 1)):
            file.write(text.data)
