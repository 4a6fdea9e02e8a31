"""The pipelines of the commands `components` and `partition`. `reading` is passed to `read_graph`."""

from typing import Any

import pyarrow as pa

from gpuflow import components, partition, pipeline, read_graph, stage, summarize, verify, write_parquet
from gpuflow.data.device import resolve_device
from gpuflow.data.graph import Graph
from gpuflow.data.partition import Partition
from gpuflow.formats.files import PathLike, writing
from gpuflow.kernels.runtime.arrays import to_host
from gpuflow.paths import split_at_name
from gpuflow.pipelines.file_names import output_for, plain_name
from gpuflow.stages.graph_files import PathT


@pipeline
def components_file(
    path: PathLike, *, strong: bool = False, out: PathLike | None = None, device: str | None = None, **reading: Any
) -> pa.Table:
    """Read a graph, find its components, verify them, and return a row of figures. `out` gets the labels."""
    graph = read_graph(path, device=device, **reading)
    found = verify(graph, components(graph, strong=strong))
    if out is not None:
        write_parquet(found, output_for(path, out, ".components.parquet"))
    return summarize(path, graph, found, {"device": graph.device})


@pipeline
def partition_file(
    path: PathLike,
    *,
    parts: int,
    imbalance: float = 0.03,
    weighted: bool | None = None,
    connected: bool = False,
    effort: int = 1,
    seed: int = 0,
    part_file: bool = False,
    out: PathLike | None = None,
    device: str | None = None,
    **reading: Any,
) -> pa.Table:
    """Read a graph, partition it, verify the parts, and return a row of figures. `out` gets the labels."""
    graph = read_for_partition(path, weighted=weighted, device=device, **reading)
    counts = weighted or has_edge_weights(graph)
    found = partition(
        graph, parts=parts, imbalance=imbalance, weighted=counts, connected=connected, effort=effort, seed=seed
    )
    found = verify(graph, found)
    if out is not None:
        write_parquet(found, output_for(path, out, ".parts.parquet"))
    if part_file:
        write_part_file(found, part_file_for(path, parts, out))
    return summarize(path, graph, found, {"weighted": counts, "device": graph.device})


@stage
def read_for_partition(
    path: PathLike, *, weighted: bool | None, format: str | None = None, device: str | None = None, **options: Any
) -> Graph:
    """The graph, with its edge weights only if they count. Without `weighted`, those of a METIS file do."""
    from gpuflow.formats.graphs import edges, registry

    graph, format = registry.read(path, format, edges.ReadOptions.checked(device, **options))
    counts = format == "metis" if weighted is None else weighted
    return (graph if counts else graph._with(weights=None)).to(resolve_device(device))


@stage
def has_edge_weights(graph: Graph) -> bool:
    return graph.weights is not None


def part_file_for(path: PathLike, parts: int, out: PathLike | None) -> str:
    """`road.graph.part.8` for `road.graph.gz`, in the folder `out` or else beside the input."""
    ending = f".part.{parts}"
    return split_at_name(path)[0] + plain_name(path) + ending if out is None else output_for(path, out, ending)


@stage
def write_part_file(found: Partition, path: PathT) -> PathT:
    """A line for each vertex, with its part."""
    from gpuflow.formats.text.delimited import write_rows

    with writing(path) as file:
        write_rows(file, [to_host(found.labels)])
    return path
