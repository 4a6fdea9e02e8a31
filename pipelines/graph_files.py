"""The pipelines of the commands that take graph files. `reading` is passed to `read_graph`."""

from typing import Any

import pyarrow as pa

from gpuflow import (
    Coloring,
    biadjacency,
    color,
    color_columns,
    color_hessian,
    match,
    pipeline,
    read_graph,
    simplify,
    summarize,
    verify,
    weighted_match,
    write_graph,
    write_parquet,
)
from gpuflow.formats.files import PathLike
from gpuflow.pipelines.file_names import output_for


@pipeline
def color_file(
    path: PathLike,
    *,
    kind: str = "vertices",
    effort: int = 1,
    seed: int = 0,
    balance: bool = False,
    out: PathLike | None = None,
    device: str | None = None,
    **reading: Any,
) -> pa.Table:
    """Read a graph, color it, verify the colors, and return a row of figures. `out` gets the colors."""
    graph = read_graph(path, device=device, **reading)
    if kind == "hessian":
        coloring: Coloring = color_hessian(graph, effort=effort, seed=seed)
    else:
        coloring = (color_columns if kind == "columns" else color)(graph, effort=effort, seed=seed, balance=balance)
    coloring = verify(graph, coloring)
    if out is not None:
        write_parquet(coloring, output_for(path, out, ".colors.parquet"))
    return summarize(path, graph, coloring, {"device": graph.device})


@pipeline
def match_file(
    path: PathLike,
    *,
    objective: str | None = None,
    rows: int | None = None,
    drop_zeros: bool = False,
    out: PathLike | None = None,
    device: str | None = None,
    **reading: Any,
) -> pa.Table:
    """Read a graph, match its rows with its columns, prove that, and return a row of figures. `out` gets the pairs."""
    graph = read_graph(path, device=device, **reading)
    if drop_zeros:
        graph = simplify(graph, drop_zeros=True)
    if rows is not None:
        graph = biadjacency(graph, rows=rows)
    matching = verify(graph, match(graph) if objective is None else weighted_match(graph, objective=objective))
    if out is not None:
        write_parquet(matching, output_for(path, out, ".matching.parquet"))
    return summarize(path, graph, matching, {"device": graph.device})


@pipeline
def convert_file(
    path: PathLike,
    output: PathLike,
    *,
    to: str | None = None,
    symmetric: bool = False,
    drop_loops: bool = False,
    device: str | None = None,
    **reading: Any,
) -> pa.Table:
    """Read a graph, write it in the format `to` or that of the suffix, and return a row of figures."""
    graph = read_graph(path, device=device, **reading)
    if symmetric or drop_loops:
        graph = simplify(graph, symmetric=symmetric, drop_loops=drop_loops)
    return summarize(write_graph(graph, output, format=to), graph)
