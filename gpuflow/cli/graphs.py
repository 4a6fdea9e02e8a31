"""The commands that take graph files."""

from enum import StrEnum
from typing import Annotated, Any

import typer

from gpuflow.cli.options import Files, OutOption, ReadOptions, RunOptions, as_target
from gpuflow.cli.running import run_files
from gpuflow.pipelines import analyze_matrix
from gpuflow.pipelines.file_names import check_outputs
from gpuflow.pipelines.graph_files import color_file, convert_file, match_file
from gpuflow.pipelines.graph_info import describe_file

Kind = StrEnum("Kind", "vertices columns hessian")
Objective = StrEnum("Objective", "min_sum max_sum max_product")
DropZerosOption = Annotated[bool, typer.Option("--drop-zeros", help="Do not count stored zeros as entries.")]


def color(
    files: Files,
    *,
    kind: Annotated[
        Kind, typer.Option(help="Color a graph's vertices, a Jacobian's columns, or a Hessian.")
    ] = Kind.vertices,
    effort: Annotated[int, typer.Option(min=0, max=2, help="More effort gives fewer colors.")] = 1,
    seed: Annotated[int, typer.Option(min=0, help="Varies how ties are broken.")] = 0,
    balance: Annotated[bool, typer.Option("--balance", help="Even out the sizes of the color classes.")] = False,
    out: OutOption = None,
    running: RunOptions,
    reading: ReadOptions,
) -> None:
    """Color graph files, verify the colors, and print a row for each file."""
    if balance and kind is Kind.hessian:
        raise typer.BadParameter("--balance does not go with --kind hessian")
    options: dict[str, Any] = reading.keywords() | {"effort": effort, "seed": seed, "balance": balance}
    run_files(color_file, files, running, out=out, kind=kind.value, **options)


def match(
    files: Files,
    *,
    objective: Annotated[
        Objective | None, typer.Option(help="Find the best matching by the entries' values, and prove that too.")
    ] = None,
    rows: Annotated[
        int | None, typer.Option(min=0, help="Match the first ROWS vertices with the others, as in ECL-MM's files.")
    ] = None,
    drop_zeros: DropZerosOption = False,
    out: OutOption = None,
    running: RunOptions,
    reading: ReadOptions,
) -> None:
    """Match the rows of graph files with their columns, prove it maximum, and print a row for each file."""
    options: dict[str, Any] = reading.keywords() | {"rows": rows, "drop_zeros": drop_zeros}
    run_files(match_file, files, running, out=out, objective=objective.value if objective else None, **options)


def analyze(files: Files, *, drop_zeros: DropZerosOption = False, out: OutOption = None, running: RunOptions) -> None:
    """Print the structural rank, blocks, Jacobian colors and stored zeros of matrix files, a row for each."""
    run_files(analyze_matrix, files, running, out=out, drop_zeros=drop_zeros)


def info(files: Files, *, out: OutOption = None, running: RunOptions, reading: ReadOptions) -> None:
    """Print the format, sizes, degrees, loops and symmetry of graph files, a row for each."""
    run_files(describe_file, files, running, out=out, **reading.keywords())


def convert(
    source: Annotated[str, typer.Argument(metavar="IN", help="A path or URL.", show_default=False)],
    target: Annotated[str, typer.Argument(metavar="OUT", help="Its suffix names the format.", show_default=False)],
    *,
    to: Annotated[str | None, typer.Option(help="The output's format, such as dimacs or pace for .gr.")] = None,
    symmetric: Annotated[bool, typer.Option("--symmetric", help="Add missing reverse edges; merge repeats.")] = False,
    drop_loops: Annotated[bool, typer.Option("--drop-loops", help="Remove loops; merge repeats.")] = False,
    running: RunOptions,
    reading: ReadOptions,
) -> None:
    """Write a graph file in another format."""
    options: dict[str, Any] = reading.keywords() | {"to": to, "symmetric": symmetric, "drop_loops": drop_loops}
    check_outputs([target], [source])
    run_files(convert_file, [source], running, output=as_target(target), **options)
