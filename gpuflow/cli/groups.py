"""The commands that divide the vertices of graph files into groups."""

from typing import Annotated, Any

import typer

from gpuflow.cli.options import Files, OutOption, ReadOptions, RunOptions
from gpuflow.cli.running import run_files
from gpuflow.pipelines.file_names import check_outputs
from gpuflow.pipelines.group_files import components_file, part_file_for, partition_file


def components(
    files: Files,
    *,
    strong: Annotated[bool, typer.Option("--strong", help="Paths must follow the edges, and go both ways.")] = False,
    out: OutOption = None,
    running: RunOptions,
    reading: ReadOptions,
) -> None:
    """Find the connected components of graph files, verify them, and print a row for each file."""
    run_files(components_file, files, running, out=out, strong=strong, **reading.keywords())


def partition(
    files: Files,
    *,
    parts: Annotated[int, typer.Option(min=1, help="How many parts.", show_default=False)],
    imbalance: Annotated[float, typer.Option(min=0, help="By what share a part may exceed the mean weight.")] = 0.03,
    weighted: Annotated[
        bool | None, typer.Option(help="Count edge weights in the cut. By default those of METIS files count.")
    ] = None,
    connected: Annotated[bool, typer.Option("--connected", help="Make each part connected.")] = False,
    effort: Annotated[int, typer.Option(min=1, max=2, help="More effort gives a smaller cut.")] = 1,
    seed: Annotated[int, typer.Option(min=0, help="Varies the result.")] = 0,
    part_file: Annotated[
        bool, typer.Option("--part-file", help="Write FILE.part.K as gpmetis does: beside FILE, or else in --out.")
    ] = False,
    out: OutOption = None,
    running: RunOptions,
    reading: ReadOptions,
) -> None:
    """Divide graph files into balanced parts, verify them, and print a row for each file."""
    if part_file:
        check_outputs([part_file_for(file, parts, out) for file in files], files)
    options: dict[str, Any] = {"imbalance": imbalance, "weighted": weighted, "connected": connected, "effort": effort}
    options |= {"parts": parts, "seed": seed, "part_file": part_file}
    run_files(partition_file, files, running, out=out, **options, **reading.keywords())
