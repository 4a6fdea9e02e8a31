from typing import Annotated, Any

import typer

from gpuflow.cli.common import DeviceOption, JsonOption, run_files
from gpuflow.pipelines.reorder import reorder_graph_file, reorder_table_file

app = typer.Typer()


@app.command()
def reorder(
    file: Annotated[
        str, typer.Argument(help="A table (Parquet, CSV, or a folder of Parquet), or with --points a graph.")
    ],
    output: Annotated[str, typer.Argument(help="Where the result goes. Its suffix names the format.")],
    points: Annotated[str | None, typer.Option(help="The coordinates of the graph's vertices.")] = None,
    points_output: Annotated[str | None, typer.Option(help="Write the reordered coordinates here.")] = None,
    order_output: Annotated[str | None, typer.Option(help="Write each vertex's old number here, as Parquet.")] = None,
    columns: Annotated[
        str | None, typer.Option(help="The coordinates' columns, such as lon,lat. By default, those with usual names.")
    ] = None,
    bits: Annotated[
        int | None, typer.Option(min=1, max=32, help="Bits for each axis. By default, all that help.")
    ] = None,
    device: DeviceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Put the rows of a table, or the vertices of a graph, in Hilbert order."""
    names = None if columns is None else [name.strip() for name in columns.split(",")]
    options: dict[str, Any] = {"columns": names, "bits": bits, "device": device, "as_json": as_json}
    if points is not None:
        options |= {"points_output": points_output, "order_output": order_output}
        run_files(reorder_graph_file, [(file, points, output)], **options)
    elif points_output or order_output:
        raise typer.BadParameter("--points-output and --order-output are for a graph, which needs --points")
    else:
        run_files(reorder_table_file, [(file, output)], **options)
