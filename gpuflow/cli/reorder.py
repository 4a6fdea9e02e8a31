from enum import StrEnum
from typing import Annotated, Any

import typer

from gpuflow.cli.options import RunOptions, as_target, listed
from gpuflow.cli.running import run_files
from gpuflow.errors import InputError
from gpuflow.pipelines.file_names import check_outputs, is_same_file
from gpuflow.pipelines.reorder import reorder_graph_file, reorder_table_file


class Order(StrEnum):
    hilbert = "hilbert"
    rcm = "rcm"
    dissection = "dissection"


def reorder(
    file: Annotated[
        str, typer.Argument(help="A table, a folder of Parquet or a point file; or with --points or --by a graph.")
    ],
    output: Annotated[str, typer.Argument(help="Where the result goes. Its suffix names the format.")],
    *,
    by: Annotated[
        Order, typer.Option(help="For a graph: rcm narrows its band, and dissection lessens fill.")
    ] = Order.hilbert,
    points: Annotated[str | None, typer.Option(help="The coordinates of the graph's vertices.")] = None,
    points_output: Annotated[str | None, typer.Option(help="Write the reordered coordinates here.")] = None,
    order_output: Annotated[str | None, typer.Option(help="Write each vertex's old number here, as Parquet.")] = None,
    columns: Annotated[
        str | None, typer.Option(help="The coordinates' columns, such as lon,lat. By default, those with usual names.")
    ] = None,
    decimal: Annotated[str, typer.Option(help="The decimal sign of coordinates in text.")] = ".",
    bits: Annotated[
        int | None,
        typer.Option(min=1, max=32, help="Cut each axis's range into 2**BITS cells. By default, all that help."),
    ] = None,
    cubic: Annotated[bool, typer.Option("--cubic", help="Make cells cubes, as suits a long or flat cloud.")] = False,
    running: RunOptions,
) -> None:
    """Put the rows of a table, or the vertices of a graph, in Hilbert order, or a graph in one for solvers."""
    if by != Order.hilbert and (bits is not None or cubic):
        raise typer.BadParameter("--bits and --cubic are for the Hilbert order")
    options: dict[str, Any] = {
        "output": as_target(output),
        "columns": listed(columns),
        "decimal": decimal,
        "bits": bits,
        "cubic": cubic,
    }
    if points is not None or (by != Order.hilbert and not points_output):
        options |= {"by": by.value, "points_output": as_target(points_output), "order_output": as_target(order_output)}
        _check_graph_outputs(file, points, output, points_output, order_output)
        if points is None:
            run_files(reorder_graph_file, [file], running, points_path=None, **options)
        else:
            run_files(reorder_graph_file, [(file, points)], running, **options)
    elif points_output or order_output:
        raise typer.BadParameter("--points-output and --order-output are for a graph, which needs --points")
    else:
        run_files(reorder_table_file, [file], running, **options)


def _check_graph_outputs(
    graph: str, points: str | None, output: str, points_output: str | None, order_output: str | None
) -> None:
    """The graph and its coordinates may each replace their own file, if they can still be matched afterwards."""
    check_outputs([output, points_output, order_output])
    check_outputs([output, order_output], [points] if points else [])
    check_outputs([points_output, order_output], [graph])
    if points and is_same_file(graph, output) and not (points_output or order_output):
        raise InputError(f"{graph} would no longer fit {points}; give --points-output, or another name for the output")
