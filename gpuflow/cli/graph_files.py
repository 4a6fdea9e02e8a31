"""The commands `info` and `convert`."""

from typing import Annotated

import typer

from gpuflow import read_graph, simplify, write_graph
from gpuflow.cli.common import DeviceOption, Files, JsonOption, run_files
from gpuflow.stages.graph_info import describe_file

app = typer.Typer()

_PANEL = "Edge lists"
_Format = Annotated[str | None, typer.Option(help="The input's format. By default its content or suffix tells.")]
_WeightDtype = Annotated[str | None, typer.Option(help="The type of the weights, such as float32 or '>u4'.")]
_Relabel = Annotated[bool | None, typer.Option(help="Number the vertices densely.", rich_help_panel=_PANEL)]
_Columns = Annotated[
    str | None, typer.Option(help="SOURCE,TARGET or SOURCE,TARGET,WEIGHT: names or positions.", rich_help_panel=_PANEL)
]
_Header = Annotated[bool | None, typer.Option(help="The first row holds column names.", rich_help_panel=_PANEL)]
_Delimiter = Annotated[str | None, typer.Option(help="What parts the fields.", rich_help_panel=_PANEL)]
_Comments = Annotated[str | None, typer.Option(help="The characters that start a comment.", rich_help_panel=_PANEL)]
_Decimal = Annotated[str, typer.Option(help="The decimal sign of weights.", rich_help_panel=_PANEL)]


def _listed(columns: str | None) -> list[str | int] | None:
    return None if columns is None else [int(name) if name.isdecimal() else name for name in columns.split(",")]


@app.command()
def info(
    files: Files,
    format: _Format = None,
    weight_dtype: _WeightDtype = None,
    relabel: _Relabel = None,
    columns: _Columns = None,
    header: _Header = None,
    delimiter: _Delimiter = None,
    comments: _Comments = None,
    decimal: _Decimal = ".",
    device: DeviceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print the format, sizes, degrees, loops and symmetry of graph files, a row for each."""
    run_files(
        describe_file,
        files,
        device=device,
        as_json=as_json,
        format=format,
        weight_dtype=weight_dtype,
        relabel=relabel,
        columns=_listed(columns),
        header=header,
        delimiter=delimiter,
        comments=comments,
        decimal=decimal,
    )


@app.command()
def convert(
    source: Annotated[str, typer.Argument(metavar="IN", help="A path or URL.", show_default=False)],
    target: Annotated[str, typer.Argument(metavar="OUT", help="Its suffix names the format.", show_default=False)],
    to: Annotated[str | None, typer.Option(help="The output's format, such as dimacs or pace for .gr.")] = None,
    symmetric: Annotated[bool, typer.Option("--symmetric", help="Add missing reverse edges; merge repeats.")] = False,
    drop_loops: Annotated[bool, typer.Option("--drop-loops", help="Remove loops; merge repeats.")] = False,
    format: _Format = None,
    weight_dtype: _WeightDtype = None,
    relabel: _Relabel = None,
    columns: _Columns = None,
    header: _Header = None,
    delimiter: _Delimiter = None,
    comments: _Comments = None,
    decimal: _Decimal = ".",
    device: DeviceOption = None,
) -> None:
    """Write a graph file in another format."""
    graph = read_graph(
        source,
        device=device,
        format=format,
        weight_dtype=weight_dtype,
        relabel=relabel,
        columns=_listed(columns),
        header=header,
        delimiter=delimiter,
        comments=comments,
        decimal=decimal,
    )
    if symmetric or drop_loops:
        graph = simplify(graph, symmetric=symmetric, drop_loops=drop_loops)
    write_graph(graph, target, format=to)
    print(f"{target}: {graph.shape[0]} x {graph.shape[1]}, {graph.nnz} entries")
