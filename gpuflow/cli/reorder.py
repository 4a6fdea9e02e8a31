from pathlib import Path
from typing import Annotated, Any

import typer

from gpuflow.cli.common import DeviceOption, JsonOption, ResumeOption, SchedulerOption, run_files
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
    decimal: Annotated[str, typer.Option(help="The decimal sign of coordinates in text.")] = ".",
    bits: Annotated[
        int | None,
        typer.Option(min=1, max=32, help="Cut each axis's range into 2**BITS cells. By default, all that help."),
    ] = None,
    device: DeviceOption = None,
    as_json: JsonOption = False,
    scheduler: SchedulerOption = None,
    resume: ResumeOption = None,
) -> None:
    """Put the rows of a table, or the vertices of a graph, in Hilbert order."""
    names = None if columns is None else [name.strip() for name in columns.split(",")]
    options: dict[str, Any] = {"columns": names, "decimal": decimal, "bits": bits, "device": device, "as_json": as_json}
    options |= {"output": _target(output), "scheduler": scheduler, "resume": resume}
    if points is not None:
        options |= {"points_output": _target(points_output), "order_output": _target(order_output)}
        run_files(reorder_graph_file, [(file, points)], **options)
    elif points_output or order_output:
        raise typer.BadParameter("--points-output and --order-output are for a graph, which needs --points")
    else:
        run_files(reorder_table_file, [file], **options)


def _target(name: str | None) -> Path | str | None:
    """A local name as a `Path`, which `run_files` makes absolute for workers that were started in another folder."""
    return name if name is None or "://" in name else Path(name)
