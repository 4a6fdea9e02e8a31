"""How a batch calls each built-in graph stage once for many small items. See `PackedForm`."""

import os
import stat
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from gpuflow.data.canonical import simplified
from gpuflow.data.coloring import Coloring
from gpuflow.data.device import resolve_device
from gpuflow.data.graph import Graph
from gpuflow.data.matching import Matching
from gpuflow.data.packed import PackedGraph
from gpuflow.data.packing import packed_pattern, split_graph, split_grouping, split_matching
from gpuflow.data.value import upload_together
from gpuflow.engine.trace.plan import PackedForm
from gpuflow.errors import GpuflowError, VerificationError
from gpuflow.kernels.graph.parts import Parts
from gpuflow.kernels.runtime.arrays import Array, backend, is_cuda
from gpuflow.stages.color import color
from gpuflow.stages.graph_files import read_graph, read_where_quickest
from gpuflow.stages.match import match
from gpuflow.stages.simplify import simplify
from gpuflow.stages.verify import verify

Args = tuple[Any, ...]
Options = dict[str, Any]

# In entries, rows and columns. From about here on the kernels of one graph fill an H100. The CPU has fewer calls to
# save by packing, so its limit is far lower; that one is an estimate.
_MOST_SIZE_ON_GPU, _MOST_SIZE_ON_CPU = 1 << 21, 1 << 13
_MOST_FILE_BYTES = 8 << 20
# Files are uploaded in groups of this size, so that the host's copies stay in its cache and their memory is reused.
_UPLOAD_BYTES = 4 << 20
# Compressed files can make graphs of any size.
_MOST_READ_BYTES = 512 << 20


def _file_group(args: Args, options: Options) -> Hashable | None:
    if resolve_device(options.get("device")) != "cuda":
        return None
    try:
        (path,) = args
        found = os.stat(os.fspath(path))
    except (OSError, TypeError, ValueError):
        return None
    return "file" if stat.S_ISREG(found.st_mode) and found.st_size <= _MOST_FILE_BYTES else None


def _read_graphs(calls: list[Args], memo: dict[Any, Any], **options: Any) -> list[Graph | None]:
    graphs: list[Graph | None] = []
    on_host: dict[int, Graph] = {}
    read = uploaded = 0
    for (path,) in calls:
        try:
            graph = read_where_quickest(path, **options)
        except GpuflowError:
            graphs.append(None)
        else:
            read += graph.indptr.nbytes + graph.indices.nbytes + getattr(graph.weights, "nbytes", 0)
            if not is_cuda(graph.indptr):
                on_host[len(graphs)] = graph
            graphs.append(graph)
        is_last = len(graphs) == len(calls) or read > _MOST_READ_BYTES
        if on_host and (is_last or read - uploaded > _UPLOAD_BYTES):
            for place, moved in zip(on_host, upload_together(list(on_host.values())), strict=True):
                graphs[place] = moved
            on_host, uploaded = {}, read
        if is_last:
            break
    return graphs


def _graph_group(graph: Any, *, square: bool) -> Hashable | None:
    if type(graph) is not Graph:
        return None
    rows, cols = graph.shape
    gpu = graph.indices.device.id if is_cuda(graph.indices) else None
    is_small = len(graph.indices) + rows + cols <= (_MOST_SIZE_ON_CPU if gpu is None else _MOST_SIZE_ON_GPU)
    return (gpu, rows == cols) if is_small and (rows == cols or not square) else None


def _pack_once(calls: list[Args], memo: dict[Any, Any]) -> tuple[list[Graph], PackedGraph]:
    """The calls' graphs, and their pack. Successive stages mostly take the same graphs."""
    graphs = [args[0] for args in calls]
    key = tuple(map(id, graphs))
    if key not in memo:
        memo.clear()
        memo[key] = graphs, packed_pattern(graphs)  # Holding the graphs keeps their ids from being used again.
    return graphs, memo[key][1]


def _simplify_group(args: Args, options: Options) -> Hashable | None:
    group = _graph_group(args[0], square=True) if args else None
    return group and (group, None if args[0].weights is None else args[0].weights.dtype.str)


def _simplify_graphs(calls: list[Args], memo: dict[Any, Any], **options: Any) -> list[Graph]:
    graphs, packed = _pack_once(calls, memo)
    weights = None
    if graphs[0].weights is not None:
        weights = packed._row_parts.xp.concatenate([graph.weights for graph in graphs])
    whole = packed._with(weights=weights, _known_structure=packed._structure())
    simple = simplified(whole, **options)
    if simple is whole:
        return graphs
    if weights is not None and getattr(simple.weights, "dtype", None) != weights.dtype:
        return []  # A sum has widened the weights, which it must do only for its own graph.
    return split_graph(simple, packed._row_parts, graphs)


def _color_group(args: Args, options: Options) -> Hashable | None:
    by_parts = options.get("effort", 1) in (0, 1) and not options.get("balance")
    return _graph_group(args[0], square=True) if args and by_parts else None


def _color_graphs(calls: list[Args], memo: dict[Any, Any], **options: Any) -> list[Coloring]:
    graphs, packed = _pack_once(calls, memo)
    colors = color(packed, **options).colors
    counts = backend("color.recolor", colors).counts_of_parts(colors, packed._row_parts)
    ids = (graph.row_ids for graph in graphs)
    return split_grouping(Coloring, "colors", colors, packed._row_parts, counts, ids, kind="vertices")


def _match_group(args: Args, options: Options) -> Hashable | None:
    return _graph_group(args[0], square=False) if args else None


def _match_graphs(calls: list[Args], memo: dict[Any, Any], **options: Any) -> list[Matching]:
    graphs, packed = _pack_once(calls, memo)
    ids = ((graph.row_ids, graph.col_ids) for graph in graphs)
    return split_matching(match(packed, **options), packed._row_parts, packed._col_parts, ids)


def _verify_group(args: Args, options: Options) -> Hashable | None:
    """Only results that fit their graph, on its device and with its own ids, so that the rest is in their arrays."""
    if len(args) != 2 or options or not (group := _graph_group(args[0], square=False)):
        return None
    graph, result = args
    if type(result) is Coloring:
        array = result.colors
        fits = result.kind == "vertices" and result.ids is graph.row_ids and graph.shape == (len(array),) * 2
        fits = fits and result.count <= len(array)
    elif type(result) is Matching:
        array = result.row_to_col
        fits = result.shape == graph.shape and result.row_ids is graph.row_ids and result.col_ids is graph.col_ids
    else:
        return None
    return (group, type(result).__name__) if fits and is_cuda(array) == is_cuda(graph.indices) else None


def _verify_results(calls: list[Args], memo: dict[Any, Any]) -> list[Any]:
    """The results are joined into one of the pack, which is right exactly if all of them are."""
    packed, results = _pack_once(calls, memo)[1], [result for _, result in calls]
    rows, cols = packed._row_parts, packed._col_parts
    whole: Coloring | Matching
    if type(results[0]) is Coloring:
        # Each graph gets colors of its own, so that none can fill a gap in those of another.
        palettes = Parts.of_sizes([coloring.count for coloring in results], rows.xp)
        colors = _joined([coloring.colors for coloring in results], rows, palettes, lowest=0)
        whole = Coloring._assemble(colors=colors, count=palettes.total, ids=None, kind="vertices")
    else:
        row_to_col = _joined([matching.row_to_col for matching in results], rows, cols, lowest=-1)
        col_to_row = _joined([matching.col_to_row for matching in results], cols, rows, lowest=-1)
        sizes = [matching.size for matching in results]
        if rows.count(row_to_col >= 0) != sizes:
            raise VerificationError("a matching has another size than it states")
        whole = Matching._assemble(
            row_to_col=row_to_col, col_to_row=col_to_row, size=sum(sizes), row_ids=None, col_ids=None
        )
    verify(packed, whole)
    return results


def _joined(arrays: Sequence[Array], positions: Parts, ranges: Parts, *, lowest: int) -> Array:
    """The arrays end to end, with the values of each moved into its own range. Negative ones stay."""
    xp = positions.xp
    values = xp.concatenate(arrays)
    limits = positions.spread(ranges.starts[1:] - ranges.starts[:-1])
    if ((values < lowest) | (values >= limits)).any():
        raise VerificationError("a result has a value out of range")
    return xp.where(values < 0, values, values + positions.spread(ranges.starts)).astype(np.int32, copy=False)


read_graph._packed = PackedForm(_file_group, _read_graphs)
simplify._packed = PackedForm(_simplify_group, _simplify_graphs)
color._packed = PackedForm(_color_group, _color_graphs)
match._packed = PackedForm(_match_group, _match_graphs)
verify._packed = PackedForm(_verify_group, _verify_results)
