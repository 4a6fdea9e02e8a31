"""Writing global routes in the syntax of their design's format."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuflow.data.design import Design
from gpuflow.formats.files import PathLike, writing
from gpuflow.formats.text.printing import Syntax, print_nets
from gpuflow.kernels.runtime.arrays import Array

_CHUNK_NETS = 1 << 12
_MOST_THREADS = 8


def write(design: Design, segments: Array, path: PathLike) -> None:
    """`segments` are on the host."""
    rules, count = design.rules, len(design.nets)
    if rules.smooth:
        head, template, closer = [design.names, "\n(\n"], "{} {} {} {} {} {}\n", ")\n"
    else:
        numbers = design.net_ids.cast(pa.large_string())
        head, template, closer = [design.names, " ", numbers, "\n"], "({},{},{})-({},{},{})\n", "!\n"
    parts = (pa.scalar(part, pa.large_string()) if isinstance(part, str) else part for part in (*head, ""))
    _, head_offsets, head_bytes = pc.binary_join_element_wise(*parts).buffers()
    heads = np.frombuffer(head_offsets, np.int64), np.frombuffer(head_bytes or b"", np.uint8)
    bounds = np.searchsorted(segments[:, 0], np.arange(0, count + _CHUNK_NETS, _CHUNK_NETS, dtype=np.int32))

    # What the file calls each layer, x and y.
    labels = np.tile(np.arange(max(design.shape)), (3, 1))
    if not rules.smooth:
        labels[0, : len(rules.levels)] = np.array(rules.levels) + 1
        for row, origin, tile in zip(labels[1:], rules.origin, rules.tile, strict=True):
            row[:] = origin + row * tile + tile // 2
    syntax = Syntax.of(template, closer, labels)

    def spell(chunk: int) -> Array:
        nets = range(chunk * _CHUNK_NETS, min((chunk + 1) * _CHUNK_NETS, count))
        return print_nets(syntax, *heads, nets, segments[bounds[chunk] : bounds[chunk + 1]])

    with writing(path) as file, ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS), "gpuflow-solution") as pool:
        for text in pool.map(spell, range(len(bounds) - 1)):
            file.write(text.data)
