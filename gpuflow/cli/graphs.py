"""The commands that take graph files."""

from typing import Annotated, Any

import typer

from gpuflow.cli.options import Files, OutOption, ReadOptions, RunOptions, as_target
from gpuflow.cli.running import run_files
from gpuflow.pipelines.file_names import check_outputs
from gpuflow.pipelines.graph_files import color_file, convert_file, match_file
from gpuflow.pipelines.graph_info import describe_file


def color(
    files: Files,
    *,
    effort: Annotated[int, typer.Option(min=0, max=2, help="More effort gives fewer colors.")] = 1,
    seed: Annotated[int, typer.Option(min=0, help="Varies how ties are broken.")] = 0,
    out: OutOption = None,
    running: RunOptions,
    reading: ReadOptions,
) -> None:
    """Color graph files, verify the colors, and print a row for each file."""
    run_files(color_file, files, running, out=out, effort=effort, seed=seed, **reading.keywords())


def match(
    files: Files,
    *,
    rows: Annotated[
        int | None, typer.Option(min=0, help="Match the first ROWS vertices with the others, as in ECL-MM's files.")
    ] = None,
    drop_zeros: Annotated[bool, typer.Option("--drop-zeros", help="Do not count stored zeros as entries.")] = False,
    out: OutOption = None,
    running: RunOptions,
    reading: ReadOptions,
) -> None:
    """Match the rows of graph files with their columns, prove it maximum, and print a row for each file."""
    run_files(match_file, files, running, out=out, rows=rows, drop_zeros=drop_zeros, **reading.keywords())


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
