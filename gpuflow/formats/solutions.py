"""Writing global routes in the syntax of their design's format."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuflow.data.design import Design
from gpuflow.formats.files import PathLike, writing
from gpuflow.kernels.arrays import Array
from gpuflow.kernels.route.text import print_nets

_CHUNK_NETS = 1 << 11
_MOST_THREADS = 8
_FILE_ORDER = [2, 3, 1, 5, 6, 4]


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

    def spell(chunk: int) -> Array:
        first, last = chunk * _CHUNK_NETS, min((chunk + 1) * _CHUNK_NETS, count)
        mine = segments[bounds[chunk] : bounds[chunk + 1]]
        nets, rows = mine[:, 0], np.ascontiguousarray(mine[:, _FILE_ORDER], np.int64)
        if not rules.smooth:
            rows[:, 2::3] = np.array(rules.levels)[rows[:, 2::3]] + 1
            for axis, (origin, tile) in enumerate(zip(rules.origin, rules.tile, strict=True)):
                rows[:, axis::3] = origin + rows[:, axis::3] * tile + tile // 2
            has_length = (rows[:, 2] != rows[:, 5]) | (mine[:, 1] == mine[:, 4])
            nets, rows = nets[has_length], rows[has_length]
        offsets = np.searchsorted(nets, np.arange(first, last + 1))
        return print_nets((heads[0][first : last + 1], heads[1]), rows, offsets, template, closer)

    with writing(path) as file, ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS), "gpuflow-solution") as pool:
        for text in pool.map(spell, range(len(bounds) - 1)):
            file.write(text.data)
